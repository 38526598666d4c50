"""Large arrays: their rows and names, those that ranks repeat, how they scale, and their NUMA nodes."""
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import (
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    Report,
    Running,
    ask,
    go,
    line_of,
    memtrace,
    mpirun,
    profile,
    read_whole,
    report_when,
    show,
    wait_until,
)
from own_kernel import on_own_kernel
from viewing import exported

ARRAYS = PROGRAMS / "arrays"


def rows_at(sites: list[dict], program: str, mark: str) -> list[tuple[float, str | None]]:
    line = line_of(program, mark)
    rows = [(site["at_peak"] / MIB, site["label"]) for site in sites if site["line"] == line]
    return sorted(rows, key=lambda row: (-row[0], row[1] or ""))


def once_named(label: str, *command: object) -> None:
    job = Running(*memtrace(*command))
    report_when(lambda report: any(site["label"] == label for site in report.sites))
    go()
    job.wait()


def test_each_array_of_one_statement_has_its_row_and_its_module_variable() -> None:
    once_named("waves::hpsi", PROGRAMS / "arrays_fortran")
    sites = ask("peak")["sites"]
    assert rows_at(sites, "arrays.f90", "module arrays") == [
        (40, "waves::table"),
        (8, "waves::hpsi"),
        (8, "waves::psi"),
    ]
    assert rows_at(sites, "arrays.f90", "local arrays") == [(4, None), (4, None)]
    text = show("peak")
    assert text.count("array waves::table") == 2 and "array 2 of 2" in text

    tree = [(row["depth"], row["function"], round(row["total"] / MIB)) for row in ask("peak", OUTPUT, "--tree")["tree"]]
    assert [row for row in tree if row[2] > 0][-3:] == [(1, "arrays", 64), (2, "waves::set_up", 56), (2, "solve", 8)]
    assert "56.0 MiB 87% 56.0 MiB waves::set_up" in show("peak", OUTPUT, "--tree")


def test_a_variable_names_only_what_it_points_to() -> None:
    once_named("aligned", ARRAYS, "names")
    sites = Report().sites
    assert rows_at(sites, "arrays.c", "make array") == [(6, "table"), (4, "field"), (2, None)]
    assert rows_at(sites, "arrays.c", "aligned") == [(3, "aligned")]
    assert rows_at(sites, "arrays.c", "leaked") == [(5, None)]


def replicated_when(condition: Callable[[dict], bool]) -> None:
    def holds() -> bool:
        found = ask("peak")["replicated"] if Path(OUTPUT).exists() else []
        return condition({array["label"]: array for array in found if array["compared"] == array["bytes"]})

    wait_until(holds, "arrays that were read in full")


def test_only_arrays_with_the_same_contents_on_every_rank_are_replicated() -> None:
    job = Running(*mpirun(3, *memtrace(ARRAYS, "replicas")))
    replicated_when(lambda arrays: {"table", "parting", "sparse", "coefficients"} <= arrays.keys())
    Path("part").touch()
    replicated_when(lambda arrays: "parting" not in arrays)
    go()
    job.wait()

    peak = ask("peak")
    assert [(array["label"], array["kind"], array["bytes"]) for array in peak["replicated"]] == [
        ("table", "heap", 6 * MIB),
        ("coefficients", "static", 2 * MIB),
        ("sparse", "heap", MIB),
    ]
    assert peak["replicated"][0]["saving"] == 12 * MIB and peak["saving"] == pytest.approx(18 * MIB, rel=0.01)
    assert [array["label"] for array in peak["zeros"]] == ["zeros"]
    assert "One copy for each node would save 18.0 MiB" in show("peak") and "would save 18.0 MiB" in show("top")
    assert [(row["label"], int(row["saving_bytes"])) for row in exported("replicas") if row["contents"] == "alike"] == [
        (array["label"], array["saving"]) for array in peak["replicated"]
    ]
    # What no other rank can hold is never read in full.
    arrays = read_whole()["arrays"]
    assert set(arrays[arrays["name"] == b"field"]["whole_hash"]) == {-1}
    assert ask("peak", OUTPUT, "--ranks", 1)["replicated"] == []


def on_ranks(ranks: int, more: int = 0) -> str:
    file = f"{ranks}-{more}.h5"
    job = Running(*mpirun(ranks, MEMTRACE, "-o", file, ARRAYS, "scaling", more))
    whole = ranks * (24 + more + 96 / ranks + 2 * ranks) * MIB
    report_when(lambda report: report["nodes"][0]["peak"] > whole and report.sites[0]["label"], file)
    go()
    job.wait()
    Path("go").unlink()
    return file


def test_runs_on_more_ranks_sort_sites_by_how_they_scale_and_are_no_regression() -> None:
    two, four = on_ranks(2), on_ranks(4)
    diff = ask("diff", two, four, "--check", "--mem-limit", "490M")
    prediction = ask("predict", two, four, "--param", "ranks", "--at", 8, "--limit", "490M")
    for scaling in (diff["scaling"], prediction["scaling"]):
        found = {site["label"]: (site["trend"], site["bytes"]) for site in scaling["sites"] if site["label"]}
        assert found == {
            "buffers": ("grows", [4 * MIB, 8 * MIB]),
            "table": ("stays", [24 * MIB, 24 * MIB]),
            "field": ("shrinks", [48 * MIB, 24 * MIB]),
        }
        # With MPI's own 2 to 9 MiB for each rank, 8 ranks take 432 to 488 MiB, and 9 take over 490.
        assert scaling["ranks_on_one_node"] == 8
    assert "can hold about 8 ranks" in show("diff", two, four, "--mem-limit", "490M")
    assert not ask("diff", four, two)["regression"]
    assert ask("diff", two, on_ranks(3, more=120), "--check", status=1)["regression"]


def test_a_machine_with_one_numa_node_has_no_figures_for_it() -> None:
    if Path("/sys/devices/system/node/node1").exists():
        pytest.skip("this machine has several")
    go()
    assert profile(ARRAYS, "names").ranks[0]["numa"] is None


NUMA_SCRIPT = """
echo 0 >/proc/sys/kernel/numa_balancing
for core in 0 1; do "$1" -q -o $core.h5 "$2" numa $core & done
for core in 0 1; do
  until [ -e ready.$core ] && [ -e $core.h5 ]; do sleep 1; done
  "$1" ctl snapshot $core.h5 || true  # it may give up waiting for so slow a commit
  cp /proc/$(cat ready.$core)/numa_maps $core.txt
done
touch go
wait
"""


@pytest.mark.full
def test_arrays_on_another_numa_node_are_named() -> None:
    on_own_kernel(NUMA_SCRIPT, MEMTRACE, ARRAYS)
    for home in (0, 1):
        pages = [word.split("=") for word in Path(f"{home}.txt").read_text().split()]
        local, remote = (
            sum(4096 * int(each[1]) for each in pages if each[0] == f"N{node}") for node in (home, 1 - home)
        )
        numa = Report(file=f"{home}.h5").ranks[0]["numa"]
        assert numa == {
            "local": pytest.approx(local, rel=0.02),
            "remote": pytest.approx(remote, rel=0.02),
            "nodes": str(home),
        }
        table, mixed = ask("peak", f"{home}.h5")["remote_arrays"]
        assert (table["label"], table["line"], table["remote"]) == ("table", line_of("arrays.c", "remote"), 48 * MIB)
        assert (mixed["label"], mixed["remote"]) == ("mixed", pytest.approx(8 * MIB, rel=0.3))

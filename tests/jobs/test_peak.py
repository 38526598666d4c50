"""`memtrace peak` and `memtrace predict`, against programs whose parts are known, and against real tools."""
import os
import re
from pathlib import Path

import pytest
from cases import lammps
from harness import (
    EXAMPLES,
    MEMTRACE,
    MIB,
    MPI_C,
    OUTPUT,
    PROGRAMS,
    RUNTIME,
    Report,
    Running,
    ask,
    go,
    memtrace,
    mpirun,
    profile,
    ready,
    run,
    show,
    wait_until,
)

RESIDENT = PROGRAMS / "resident"


def mebibytes(size):
    return pytest.approx(size * MIB, rel=0.05)


def hold_until_read(*arguments, output=OUTPUT, waiters=1, at_least=0):
    """Runs a program that waits at its peak, until a reading of its parts is that high."""
    job = Running(MEMTRACE, "-o", output, *arguments)
    for number in range(waiters):
        ready(number)
    wait_until(Path(output).exists)

    def is_read():
        show("ctl", "snapshot", output)
        rank = ask("peak", output)["ranks"][0]
        return (rank["parts_total"] or 0) > at_least and rank["parts_total"] == pytest.approx(rank["peak"], rel=0.04)

    wait_until(is_read)
    go()
    job.wait()
    for name in ("go", "ready.0"):
        os.remove(name)


def test_each_part_is_right_and_they_add_up():
    Path("input").write_bytes(bytes(64 * MIB))
    hold_until_read(RESIDENT, "parts", waiters=2, at_least=390 * MIB)
    result = ask("peak")
    (rank,) = result["ranks"]
    known = {
        "heap": 112,
        "allocator": 40,
        "mapped": 80,
        "stacks": 24,
        "static": 48,
        "shared": 36,
        "children": 56,
    }
    assert {name: rank["parts"][name] for name in known} == {name: mebibytes(size) for name, size in known.items()}
    assert rank["reclaimable"] == mebibytes(64)
    assert 0 < rank["parts"]["memtrace"] < 8 * MIB and sum(rank["parts"].values()) == rank["parts_total"]
    assert [rank["peak"], result["nodes"][0]["peak"]] == [mebibytes(sum(known.values()))] * 2
    assert rank["peak"] * 1.1 < result["recommended_mem"] < rank["peak"] * 1.4 and rank["swap"] == 0
    reserved = next(site for site in result["sites"] if site["function"] == "reserve_untouched")
    assert (reserved["at_peak"], reserved["resident"]) == (1024 * MIB, pytest.approx(16 * MIB, abs=2 * MIB))
    assert re.match(r"The job needs [34]\d\d MiB on its node, at .* Ask Slurm for --mem=\d+M\.", show("peak"))
    assert "held by the allocator (derived)" in show("peak")


def test_the_three_numbers_of_one_command_are_explained_and_match_the_real_tools():
    program = EXAMPLES / "three_numbers"
    profile("--exact", program)
    result = ask("peak")
    assert result["nodes"][0]["peak"] == mebibytes(1401)
    assert result["other_tools"] == {
        "time": mebibytes(601),
        "massif": mebibytes(20),
        "top": mebibytes(201),
        "slurm": mebibytes(1403),
    }
    assert [process["at_tree_peak"] for process in result["processes_at_peak"]] == [
        mebibytes(size) for size in (600, 600, 201)
    ]
    assert result["largest_process"]["sites"][0]["function"] == "sort_a_part"

    timed = Running("/usr/bin/time", "-f", "%M", program)
    massif = run("valgrind", "--tool=massif", "--massif-out-file=massif.%p", program)
    assert result["other_tools"]["time"] == pytest.approx(int(timed.wait().stderr) * 1024, rel=0.05)
    heap = max(map(int, re.findall(r"mem_heap_B=(\d+)", Path(f"massif.{massif.pid}").read_text())))
    assert result["other_tools"]["massif"] == pytest.approx(heap, rel=0.05)


def test_a_spike_between_two_readings_is_caught_and_attributed():
    profile("--interval", "10s", RESIDENT, "spike")
    result = ask("peak")
    assert result["ranks"][0]["peak"] == mebibytes(105) and result["sites"][0]["function"] == "spike_once"


def test_a_short_lived_grandchild_is_named_and_its_parents_size_is_not_the_shells():
    report = profile(RESIDENT, "grandchild")
    result = ask("peak")
    largest = result["largest_process"]
    assert (largest["rss"], largest["sites"][0]["function"]) == (mebibytes(122), "hold_heap")
    assert largest["pid"] != report.ranks[0]["pid"] and result["ranks"][0]["peak"] == mebibytes(163)
    (shell,) = [process for process in report.ranks[0]["other_processes"] if process["command"] == "sh"]
    assert shell["peak"]["rss"] < 8 * MIB


def test_a_parent_that_is_ending_at_a_reading_still_counts_beside_its_childs_peak():
    # A reading falls into the parent's last milliseconds in about one run of six.
    for number in range(15):
        run(MEMTRACE, "-o", f"{number}.h5", RESIDENT, "grandchild")
        assert ask("peak", f"{number}.h5")["ranks"][0]["peak"] == pytest.approx(162 * MIB, rel=0.025)


def test_a_shared_window_counts_once_on_its_node():
    job = Running(*mpirun(2, *memtrace(MPI_C, "window")))
    ready(0), ready(1)
    wait_until(Path(OUTPUT).exists)
    wait_until(
        lambda: all(rank["parts"]["shared"] for rank in ask("peak")["ranks"])
        and ask("peak")["nodes"][0]["peak"] > 64 * MIB
    )
    go()
    job.wait()
    result = ask("peak")
    assert result["nodes"][0]["peak"] < 100 * MIB and result["other_tools"]["top"] > 64 * MIB
    assert any(site["via"] == "MPI_Win_allocate_shared" and site["kind"] == "shared" for site in result["sites"])


def test_without_pidfd_the_end_of_a_preloaded_rank_is_still_noticed():
    old_kernel = ["strace", "-f", "-o", "trace", "-e", "trace=pidfd_open", "-e", "inject=pidfd_open:error=ENOSYS"]
    run(*mpirun(1, *old_kernel, "-E", f"LD_PRELOAD={RUNTIME}", RESIDENT, "hold", 50), env={"MEMTRACE_OUTPUT": OUTPUT})
    assert "ENOSYS" in Path("trace").read_text() and Report().ends() == [("exit", 0)]
    assert ask("peak")["other_tools"]["time"] == pytest.approx(54 * MIB, rel=0.1)


def scaled_runs(power, sizes=(500, 1000, 2000)):
    for size in sizes:
        hold_until_read("--tag", f"n={size:,}", RESIDENT, "scaled", size, power, output=f"{size}.h5")
    return [f"{size}.h5" for size in sizes]


@pytest.mark.parametrize("power, model", [(1, "linear"), (2, "quadratic"), (3, "cubic")])
def test_the_peak_at_eight_times_the_size_is_predicted_from_behind_a_large_constant(power, model):
    files = scaled_runs(power)
    (real,) = scaled_runs(power, [16000])
    truth = Report(file=real)["nodes"][0]["peak"]
    result = ask("predict", *files, "--param", "n", "--at", "16,000", "--limit", truth)
    assert (result["model"], result["at"], result["sites"][0]["function"]) == (model, 16000, "hold_heap")
    assert result["peak"] == pytest.approx(truth, rel=0.1) and result["low"] <= truth <= result["high"]
    assert result["largest_that_fits"] == pytest.approx(16000, rel=0.1)


def test_too_few_runs_a_missing_tag_or_a_poor_fit_gets_a_message_and_no_number():
    files = scaled_runs(0, (500, 2500, 3100, 4000))
    assert "only 2 of the 3" in show("predict", *files[:2], files[0], "--param", "n", status=2)
    assert "500.h5 has no tag cells" in show("predict", *files, "--param", "cells", status=2)
    assert "fit no model" in show("predict", *files, "--param", "n", status=2)
    assert "--at: 'many'" in show("predict", *files, "--param", "n", "--at", "many", status=2)


@pytest.mark.full
def test_lammps_with_a_growing_box():
    for side in (8, 11, 14, 16, 20, 25, 32, 40, 80, 128):
        command = lammps("melt", r"0 10 0 10 0 10", f"0 {side} " * 3)(Path())
        Path("in.lammps").write_text(re.sub(r"run\s+250", "run 25", Path("in.lammps").read_text()))
        tags = ["--tag", f"side={side}", "--tag", f"atoms={4 * side**3}"]
        run(*mpirun(2, MEMTRACE, "-o", f"{side}.h5", *tags, *command), timeout=600)
    for parameter, at, side in (("atoms", 4 * 80**3, 80), ("side", 128, 128)):
        result = ask("predict", "20.h5", "25.h5", "32.h5", "40.h5", "--param", parameter, "--at", at)
        truth = Report(file=f"{side}.h5")["nodes"][0]["peak"]
        print(f"{parameter}: predicted {result['peak']} ({result['low']} to {result['high']}), measured {truth}")
        assert result["peak"] == pytest.approx(truth, rel=0.1)
    # LAMMPS makes room for 16,384 atoms at a time, so these small boxes show no trend.
    assert "fit no model" in show(
        "predict", "8.h5", "11.h5", "14.h5", "16.h5", "--param", "side", "--at", 128, status=2
    )

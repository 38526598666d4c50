"""memtrace does not change the memory that it measures. The truth is the kernel's, from a run without it."""
import os
import re
from collections import Counter
from pathlib import Path

import footprint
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
    profile,
    read_whole,
    ready,
    run,
    wait_until,
)


def resident_of_file(pid, name):
    return sum(map(int, re.findall(rf"(?s)/{name}\n.*?\nRss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text()))) * 1024


def test_no_page_of_a_large_program_becomes_resident_by_being_profiled_or_attached_to():
    program = footprint.build_large_code()
    job = Running(program, "wait")
    pid = ready()
    alone = resident_of_file(pid, "large_code")
    run(MEMTRACE, "attach", "--pid", pid, "--duration", "0.5", "-o", "attached.h5")
    assert Report(file="attached.h5").totals("main")[0] > 0
    assert 0 < resident_of_file(pid, "large_code") <= alone + MIB / 4
    os.remove("ready.0")
    profiled = Running(*memtrace(program, "wait"))
    assert resident_of_file(ready(), "large_code") <= alone + MIB / 4
    go()
    job.wait(), profiled.wait()
    assert Report().site("hold_a_block")["line"] == line_of("large_code.c", "hold")


def test_a_large_program_without_a_build_id_is_named_from_its_own_copy_and_not_from_another_build():
    for folder, functions in (("same", 1000), ("other", 1001)):
        os.mkdir(folder)
        footprint.build_large_code(f"{folder}/app", f'-DFUNCTIONS="{functions}"')
    run("strip", "same/app", "-o", "app")
    for folder, functions in (("other", set()), ("same", {"hold_a_block"})):
        sites = profile("--force", "--search-dir", folder, "./app").sites
        assert {site["function"] for site in sites if site["module"] == "app"} - {None} == functions


def test_what_memtrace_holds_is_its_own_and_no_part_of_the_need():
    command = [PROGRAMS / "resident", "tiny_blocks"]
    job = Running(*command)
    alone_rss, alone_pss = footprint.rss_and_pss([ready()])
    os.remove("ready.0")
    profiled = Running(*memtrace("--exact", *command))
    added = footprint.rss_and_pss([ready()])[0] - alone_rss
    assert added > 20 * MIB
    wait_until(
        lambda: Path(OUTPUT).exists() and (ask("peak")["ranks"][0]["parts_total"] or 0) > alone_pss + added * 0.9
    )
    go()
    job.wait(), profiled.wait()
    result = ask("peak")
    (rank,) = result["ranks"]
    assert [result["nodes"][0]["peak"], rank["peak"]] == [pytest.approx(alone_pss, abs=1.5 * MIB)] * 2
    assert rank["parts"]["memtrace"] == pytest.approx(added, abs=1.5 * MIB) and rank["parts_below_peak"] < 3 * MIB


@pytest.mark.full
@pytest.mark.parametrize("name", [*footprint.CODES, "pytorch_training"])
def test_nearly_all_of_a_real_codes_peak_has_an_owner(name):
    footprint.profiled(getattr(footprint, name)())
    result = ask("peak")
    for rank in result["ranks"]:
        shares = Counter(carried=rank["parts_carried"] / rank["peak"])
        for owner in rank["owners"]:
            shares[owner["owner"]] += owner["resident"] / rank["peak"]
        print(f"{name}, {rank['peak'] / MIB:.1f} MiB:", ", ".join(f"{key} {part:.1%}" for key, part in shares.items()))
        assert shares["unknown"] < 0.03
    # OpenBLAS reserves more than the whole job touches.
    assert result["sites"][0]["at_peak"] < sum(rank["peak"] for rank in result["ranks"])


@pytest.mark.full
@pytest.mark.parametrize("name", footprint.CODES)
def test_a_real_code_has_the_memory_and_the_answer_that_it_has_alone(name):
    code = footprint.CODES[name]()
    alone = footprint.measure(code)
    assert alone.result
    for options in ([], ["--exact"]):
        ours = footprint.profiled(code, *options)
        assert ours.result == alone.result
        assert footprint.need() == pytest.approx(alone.pss, abs=alone.pss * 0.03 + 3 * MIB * len(alone.rss))
        added, allowed = ours.added_to(alone)
        if options:  # --exact has no budget, but says what it takes
            assert added <= read_whole()["processes"]["own_bytes"].max() + 2 * MIB
        else:
            report = Report()
            assert added <= allowed and report.job["complete"]
            assert any(code.site in (site["function"] or "") for site in report.sites)

    ours = footprint.attached(code, alone)
    added, allowed = ours.added_to(alone)
    assert ours.result == alone.result and added <= allowed
    assert {kind for kind, _ in Report().ends()} == {"detached"} and Report().sites

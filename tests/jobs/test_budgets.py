"""Whatever a program does, memtrace's memory and time inside it stay bounded, and what matters is still named."""
import sys
from pathlib import Path

import pytest
from harness import MIB, PROGRAMS, Report, line_of, memtrace, profile, report_when, run

DEMANDING = PROGRAMS / "demanding"
LARGE = 600 << 10


@pytest.mark.parametrize(
    "before, options, most",
    [("", [], 32 * MIB), ("ulimit -v 42000;", [], 5 * MIB), ("", ["--mem-limit", "100M"], 6 * MIB)],
)
def test_stacks_that_hold_nothing_are_folded_and_a_new_leak_gets_its_whole_stack(before, options, most):
    report = profile(*options, "sh", "-c", f"{before} exec {DEMANDING} many_stacks 100000 mappings")
    assert report.ranks[0]["overhead"]["bytes"] < most and "no room" not in report.warnings
    assert report.totals("map_nothing") == (100_000, 100_000 * 4096, 0)
    site = report.site("leak_late")
    assert (site["line"], site["live"]) == (line_of("demanding.c", "leak_late"), 50 * LARGE)
    assert site["stack"][-1]["function"] == "main"


def behind_wrapper(*arguments):
    run(*memtrace(DEMANDING, *arguments))
    return Report("--skip-frame", "wrapper")


@pytest.mark.parametrize("scenario, threads", [("one_thread", 1), ("two_threads", 2)])
def test_a_hot_site_is_counted_exactly_and_a_block_that_lasts_or_makes_the_peak_is_named(scenario, threads):
    rounds = 20_000_000
    report = behind_wrapper(scenario, rounds, LARGE)
    assert report.totals("churns") == (threads * rounds, threads * rounds * LARGE, threads * 20 * LARGE)
    assert report.totals("looks_alike") == (threads, threads * MIB, threads * MIB)
    assert report.totals("spikes") == (threads, threads * MIB, 0)
    assert sum(site["at_peak"] for site in report.sites) == report.ranks[0]["peak"]["heap"]
    assert report.ranks[0]["overhead"]["cpu_s"] < 1.5, "the runtime's own count: few were recorded in full"
    if threads == 1:
        assert report.ranks[0]["peak"]["heap"] == 20 * LARGE + 2 * MIB and report.site("spikes")["at_peak"] == MIB


def test_a_hot_site_of_middling_blocks_is_within_its_error():
    site = behind_wrapper("one_thread", 20_000_000, 100_000).site("churns")
    assert abs(site["allocations"] - 20_000_000) <= 3 * site["allocations_error"] < 200_000


@pytest.mark.parametrize("end, status", [("freed", 0), ("killed", -9)])
def test_a_block_that_grows_at_a_hot_site_is_the_peak_to_the_byte(end, status):
    steps = 10_000_000
    run(*memtrace(DEMANDING, "growing", steps, end), status=status)
    report = report_when(lambda report: report.job["complete"])
    site = report.site("grows")
    assert (site["allocations"], site["live"]) == (steps, MIB + steps if end == "killed" else 0)
    assert site["at_peak"] == report.ranks[0]["peak"]["heap"] == MIB + steps


def test_hot_blocks_of_all_sizes_are_followed_to_their_frees_on_any_thread():
    report = behind_wrapper("scattered", 3_000_000)
    site = report.site("churns")
    assert abs(site["allocations"] - 3_000_000) <= 3 * site["allocations_error"] < 300_000
    assert (site["live"], report.warnings) == (0, "")


def test_a_hot_site_tells_lines_of_python_apart():
    script = """import numpy
def churn():
    return numpy.empty(100_000)
def keep():
    return numpy.empty(100_000)
kept = []
for step in range(1_000_000):
    churn()
    if step % 100_000 == 99_999:
        kept.append(keep())
import os
os._exit(0)
"""
    Path("arrays.py").write_text(script)
    report = profile(sys.executable, "arrays.py")
    assert report.totals("keep")[2] // 800_000 in (10, 11), "and a sample of the small blocks"
    assert report.site("keep")["line"] == 5 and report.totals("churn")[2] < 800_000

"""With --exact the figures are the truth, and without it they are within their stated errors."""
import re

import pytest
from harness import KNOWN, MIB, PROGRAMS, Report, line_of, profile, run

PAGE = 4096


@pytest.mark.parametrize("mode", [["--exact"], []])
def test_counts_and_bytes_equal_the_known_totals(mode):
    report = profile(*mode, KNOWN, "totals")
    assert report.totals("keep_ten") == (10, 10_000, 10_000)
    assert report.totals("churn") == (5000, 1_000_000, 0)
    heap = report.ranks[0]["heap"]
    assert (heap["allocations"], heap["allocated"], heap["live"]) == (5011, 1_010_000 + 64 * MIB, 10_000)
    assert heap["exact"] and heap["allocated_error"] == 0
    site = report.site("keep_ten")
    assert site["file"].endswith("/known.c") and site["line"] == line_of("known.c", "keep_ten")
    assert [frame["function"] for frame in site["stack"]] == ["keep_ten", "totals", "main"]


def test_a_brief_spike_is_the_peak_and_is_attributed():
    report = profile(KNOWN, "totals")
    peak = report.ranks[0]["peak"]
    assert peak["heap"] == 64 * MIB + 10_000
    assert [report.site(name)["at_peak"] for name in ("spike", "keep_ten", "churn")] == [64 * MIB, 10_000, 0]
    for figure in (peak["rss"], peak["pss"], peak["tree_pss"], report["nodes"][0]["peak"]):
        assert 62 * MIB < figure < 70 * MIB


def test_threads_that_trade_blocks_are_counted_exactly_and_sum_to_the_peak():
    report = profile("--exact", KNOWN, "threads")
    assert report.totals("trade_blocks") == (200_000, 110_000_000, 0)
    assert sum(site["at_peak"] for site in report.sites) == report.ranks[0]["peak"]["heap"]
    assert report.warnings == ""


def test_hot_stacks_that_look_alike_on_the_stack_are_told_apart():
    profile("--exact", KNOWN, "look_alikes")
    report = Report("--skip-frame", "in_the_end", "--skip-frame", "stretches")
    assert (report.totals("by_short_way")[0], report.totals("by_long_way")[0]) == (100_000, 200_000)


def test_each_allocating_function_counts_once():
    assert profile("--exact", KNOWN, "functions").totals("each_function") == (7, 311, 311)


def test_failed_and_empty_reallocs_leave_the_totals_right():
    report = profile("--exact", KNOWN, "glibc_edges")
    assert report.totals("odd_reallocs") == (4, 3137, 3100)
    assert report.totals("page_rounded") == (1, 8, 8)


def test_mappings_are_split_replaced_and_moved():
    report = profile(KNOWN, "mappings")
    live = {site["function"]: site["live"] // PAGE for site in report.sites if site["kind"] == "mapped"}
    assert live == {"map_hundred": 74, "map_over": 5, "map_to_move": 0, "move_mapping": 30}
    assert report.ranks[0]["peak"]["mapped"] == 109 * PAGE


def test_totals_agree_with_valgrind_on_a_real_program():
    command = ["cmake", "-E", "capabilities"]
    log = run("valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no", *command).stderr.replace(",", "")
    allocations, allocated = map(int, re.search(r"usage: (\d+) allocs \d+ frees (\d+) bytes", log).groups())
    heap = profile("--exact", *command).ranks[0]["heap"]
    assert allocations > 2000
    # Each tool adds variables to the environment, which the program copies.
    assert heap["allocations"] == pytest.approx(allocations, rel=0.002)
    assert heap["allocated"] == pytest.approx(allocated, rel=0.002)


def test_a_fixed_interval_gives_estimates_with_errors_and_large_blocks_exactly():
    report = profile("--sample", "4K", KNOWN, "totals")
    churn = report.site("churn")
    assert 0 < churn["allocated_error"] < 250_000
    assert abs(churn["allocated"] - 1_000_000) < 3 * churn["allocated_error"]
    assert (report.site("spike")["allocated"], report.site("spike")["allocated_error"]) == (64 * MIB, 0)
    assert not report.ranks[0]["heap"]["exact"]


def test_auto_turns_to_sampling_under_heavy_allocation():
    site = profile(KNOWN, "many_small", 50_000_000).site("churn")
    assert 0 < site["allocations_error"] < 2_500_000
    assert abs(site["allocations"] - 50_000_000) < 3 * site["allocations_error"]


def test_millions_of_live_blocks_are_estimated_in_bounded_memory():
    report = profile(KNOWN, "many_live", 3_000_000)
    site = report.site("keep_tiny")
    assert abs(site["live"] - 144_000_000) < 3 * site["live_error"] < 30_000_000
    assert report.ranks[0]["overhead"]["bytes"] < 4 * MIB


def test_a_site_is_the_users_line_not_the_containers():
    site = profile(PROGRAMS / "known_cxx", "containers").site("solver::Grid::refine")
    assert (site["line"], site["at_peak"]) == (line_of("known_cxx.cpp", "refine"), 800_000)
    assert site["via"].startswith("std::vector<double") and site["component"] == "app"


def test_skip_frame_moves_the_site_outward():
    profile(KNOWN, "totals")
    site = Report("--skip-frame", "keep_*").site("totals")
    assert (site["via"], site["live"]) == ("keep_ten", 10_000)

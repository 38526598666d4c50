"""Regions from each source, and what a program was doing at its peak."""
import gzip
import json
import signal
import sys
from pathlib import Path

import harness
import pytest
from harness import BUILD, MEMTRACE, MIB, OUTPUT, Report, Running, ask, go, memtrace, profile, read_whole, ready
from harness import SOURCE, report_when, run, show
from viewing import exported

sys.path.append(str(SOURCE / "tests/suite"))
import footprint  # noqa: E402

FRAMEWORKS = BUILD / "tests/frameworks"
REGIONS = FRAMEWORKS / "regions"
ODD_NAME = '<b>"out put\x1b'


def figures(report):
    """Calls, peak and net of each path, with the sizes in MiB."""
    return {
        "/".join(region["path"]): (region["calls"], round(region["peak"] / MIB), round(region["net"] / MIB))
        for region in report["regions"]
    }


def python(script, *options):
    return profile(*options, sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "include"})


def test_nested_regions_have_their_calls_peak_and_net_and_the_peak_names_its_region():
    run(REGIONS, "nested")
    report = profile(REGIONS, "nested")
    assert [(each["name"], each["calls"], each["peak"], each["net"]) for each in report["regions"]] == [
        ("setup", 1, 20 * MIB, 20 * MIB),
        ("solve", 1, 53 * MIB, 3 * MIB),
        ("fft", 3, 48 * MIB, 3 * MIB),
        (ODD_NAME, 1, 0, -20 * MIB),
    ]
    assert report.totals("take") == (8, 107 * MIB, 3 * MIB) and len(report.sites_in("take")) == 1
    assert ask("peak")["region"] == ["solve", "fft"] and "It peaked in region solve / fft." in show("peak")
    assert "fft 3 48.0 MiB +3.0 MiB" in show("report") and "\x1b" not in show("report")

    assert ("solve / fft", "3", str(48 * MIB)) in [
        (row["region"], row["calls"], row["peak_bytes"]) for row in exported("regions")
    ]
    run(MEMTRACE, "export", OUTPUT, "--format", "pprof", "-o", "profile")
    assert b"solve / fft" in gzip.decompress(Path("profile").read_bytes())
    run(MEMTRACE, "export", OUTPUT, "--format", "perfetto", "-o", "trace.json")
    bands = [event for event in json.loads(Path("trace.json").read_text()) if event["args"].get("event") == "region"]
    (solve,) = [band for band in bands if band["name"] == "solve"]
    ffts = [band for band in bands if band["name"] == "fft"]
    assert solve["dur"] >= 600_000 and sum(band["args"]["calls"] for band in ffts) == 3
    assert all(solve["ts"] <= band["ts"] and band["ts"] + band["dur"] <= solve["ts"] + solve["dur"] for band in ffts)


def test_each_thread_has_its_own_regions_and_one_with_none_works_for_the_main_threads():
    report = profile(REGIONS, "threads")
    assert figures(report) == {
        "left": (1, 4, 4),
        "left/inner": (1, 4, 4),
        "right": (1, 5, 5),
        "right/inner": (1, 5, 5),
        "parallel": (1, 8, 8),
    }
    assert report["unmatched_pops"] == 1


@pytest.mark.parametrize("names, paths", [("same", 2), ("numbered", 18), ("distinct", 1024)])
def test_a_million_regions_take_bounded_memory(names, paths):
    few = profile(REGIONS, "many", 10, names).ranks[0]["overhead"]["bytes"]
    report = profile("--force", REGIONS, "many", 1_000_000, names)
    assert len(report["regions"]) == paths and figures(report)["loop"] == (1, 2, 2)
    assert report.ranks[0]["overhead"]["bytes"] - few < MIB and len(read_whole()["region_bands"]) <= 512 + paths
    assert ("more regions or labels than are kept" in report.warnings) == (names == "distinct")
    if names != "distinct":
        assert sum(region["calls"] for region in report["regions"]) == 1_000_001
        assert report["regions"][-1]["name"] == ("empty" if names == "same" else "step #")


def test_unmatched_pops_are_counted_and_deep_or_unended_regions_harm_nothing():
    report = profile(REGIONS, "unbalanced")
    deep = {"/".join(["deep"] * depth): (1, 1, 1) for depth in range(1, 33)}
    assert figures(report) == {"(unnamed)": (1, 1, 1), **deep, "never ended": (1, 3, 3)}
    assert report["unmatched_pops"] == 5 and "5 pops had no push" in show("report")


def test_a_forked_child_has_regions_of_its_own_and_may_end_its_parents():
    report = profile(REGIONS, "forks")
    assert figures(report) == {"parent": (1, 0, 0), "child": (1, 5, 5)} and report["unmatched_pops"] == 0


def test_blocks_that_come_too_fast_to_record_stay_in_their_regions():
    report = profile(REGIONS, "churns")
    assert figures(report) == {"even": (750000, 1, 0), "odd": (750000, 2, 0)}
    assert [region["net"] for region in report["regions"]] == [0, 0]


def test_a_leak_names_the_region_in_which_its_line_grows():
    job = Running(*memtrace(REGIONS, "leaks"))
    report_when(lambda report: report["leaks"])
    go()
    job.wait()
    (leak,) = Report()["leaks"]
    assert (leak["function"], leak["region"]) == ("take", ["step #", "halo"])
    assert "It grows in region step # / halo." in job.stderr


def test_the_peak_is_where_the_pages_were_touched():
    job = Running(*memtrace(REGIONS, "late"))
    ready(0)
    report_when(lambda report: report.ranks and report.ranks[0]["end_s"] > 0.5 and len(report["regions"]) == 2)
    go()
    ready(1)
    report_when(lambda report: report.ranks[0]["peak"]["rss"] > 100 * MIB)
    go()
    job.wait()
    peak = ask("peak")
    assert (peak["region"], peak["way_up"]["region"]) == (["fill"], ["allocate"])


def test_a_refusal_names_its_region_and_a_killed_program_keeps_its_open_ones():
    profile(REGIONS, "refused", status=-signal.SIGABRT)
    assert ask("oom")["region"] == ["solve", "factor"] and "It was in region solve / factor." in show("oom")
    report = profile("--force", REGIONS, "killed", status=-signal.SIGKILL)
    assert figures(report) == {"setup": (1, 1, 1), "solve": (1, 8, 8)}
    assert list(read_whole()["regions"]["open"]) == [0, 1]


def test_without_annotations_the_peak_has_its_call_path_and_what_each_call_added():
    profile(REGIONS, "plain")
    peak = ask("peak")
    steps = [(step["function"], step["line"], step["bytes"]) for step in peak["way_up"]["steps"][1:]]

    def line(mark):
        return harness.line_of("../frameworks/regions.c", mark)

    assert steps == [
        ("plain", line("solve"), 30 * MIB),
        ("solve", line("transform"), 10 * MIB),
        ("transform", line("scratch"), 50 * MIB),
    ]
    assert peak["region"] == [] and "+30.0 MiB plain" in show("peak") and "every region" not in show("peak")


def test_fortran_has_regions():
    run(FRAMEWORKS / "regions_fortran")
    report = profile(FRAMEWORKS / "regions_fortran")
    assert figures(report) == {"solve": (1, 8, 0), "solve/fft": (1, 8, 8), "solve/(unnamed)": (1, 0, 0)}


def test_python_has_regions_which_an_exception_ends():
    script = """
import contextlib, memtrace
@memtrace.region("läd")
def load():
    return bytearray(6 << 20)
memtrace.region_push("main")
with contextlib.suppress(KeyError), memtrace.region("fails"):
    raise KeyError
kept = load(), load()
memtrace.region_pop()
"""
    run(sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "include"})
    assert figures(python(script)) == {"main": (1, 12, 12), "main/fails": (1, 0, 0), "main/läd": (2, 6, 12)}


def test_nvtx_ranges_are_regions_unless_the_user_has_a_tool_of_their_own():
    if not (FRAMEWORKS / "nvtx").exists():
        pytest.skip("NVTX's header was not found at build time")
    report = profile(FRAMEWORKS / "nvtx")
    inner = {f"ascii/{name}": (1, size, size) for name, size in (("wide", 2), ("described", 3), ("registered", 4))}
    assert figures(report) == {"ascii": (1, 10, 10), **inner} and report["unmatched_pops"] == 1
    job = run(*memtrace("--force", FRAMEWORKS / "nvtx"), env={"NVTX_INJECTION64_PATH": FRAMEWORKS / "libusers_tool.so"})
    assert job.stdout == "tool: nvtx\n" and not Report()["regions"]
    assert not profile("--force", "--no-frameworks", FRAMEWORKS / "nvtx")["regions"]


def test_roctx_ranges_are_regions_and_a_pop_ends_only_those_of_its_own_kind():
    report = python(
        f"""
import ctypes, memtrace
roctx = ctypes.CDLL("{FRAMEWORKS}/libroctx_stand_in.so")
assert [roctx.roctxRangePushA(b"outer"), roctx.roctxRangePushA(b"inner")] == [0, 1]
memtrace.region_pop()
kept = bytearray(6 << 20)
assert [roctx.roctxRangePop(), roctx.roctxRangePop()] == [1, 0]
"""
    )
    assert figures(report) == {"outer": (1, 6, 6), "outer/inner": (1, 6, 6)} and report["unmatched_pops"] == 1


@pytest.mark.full
def test_itt_tasks_are_regions_and_its_pause_still_works():
    folder, _ = footprint.from_conda_forge("ittapi-static")
    run("cc", "-g", f"-I{folder}/include", SOURCE / "tests/frameworks/itt.c", folder / "lib/libittnotify.a", "-ldl")
    report = profile("./a.out")
    assert figures(report) == {"outer": (1, 3, 3), "outer/inner": (10000, 2, 2), "outer/(unnamed)": (1, 0, 0)}
    assert report["unmatched_pops"] == 0
    report = profile("--force", "--no-frameworks", "./a.out")
    assert not report["regions"] and report.totals("keep")[1] == 3 * MIB

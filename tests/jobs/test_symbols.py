"""Names are right or absent, never wrong."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import (
    AWKWARD,
    KNOWN,
    MEMTRACE,
    OUTPUT,
    PROGRAMS,
    Report,
    Running,
    go,
    line_of,
    memtrace,
    profile,
    ready,
    report_when,
    run,
)

PLUGIN_A, PLUGIN_B = PROGRAMS / "libplugin_a.so", PROGRAMS / "libplugin_b.so"


def test_a_call_that_ends_its_function_has_its_own_line():
    caller = profile(KNOWN, "last_call").site("never_returns")["stack"][1]
    assert (caller["function"], caller["line"]) == ("ends_in_call", line_of("known.c", "last_call"))


def test_a_stripped_library_gives_offsets_not_the_nearest_export():
    run("strip", PLUGIN_A, "-o", "libstripped.so")
    site = profile(AWKWARD, "plugin", "./libstripped.so").site(None)
    assert (site["module"], site["live"], site["stack"][1]["function"]) == ("libstripped.so", 1000, "plugin_allocate")
    text = run(MEMTRACE, "report", OUTPUT).stdout
    assert re.search(r"libstripped\.so\+0x[0-9a-f]+", text) and "no lines in libstripped.so" in text


@pytest.mark.parametrize("route", ["debuglink", "build id", "unstripped copy", "compressed"])
def test_debug_information_is_found_elsewhere(route):
    Path("debug").mkdir()
    run("objcopy", "--compress-debug-sections" if route == "compressed" else "--strip-all", KNOWN, "known")
    if route == "debuglink":
        run("objcopy", "--only-keep-debug", KNOWN, "known.debug")
        run("objcopy", "--add-gnu-debuglink=known.debug", "known")
    elif route == "build id":
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", KNOWN).stdout)[1]
        Path(f"debug/.build-id/{build_id[:2]}").mkdir(parents=True)
        run("objcopy", "--only-keep-debug", KNOWN, f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    elif route == "unstripped copy":
        shutil.copy(KNOWN, "debug")
    site = profile("--search-dir", "debug", "./known", "totals").site("keep_ten")
    assert site["line"] == line_of("known.c", "keep_ten")


def test_a_fixed_address_program_without_a_build_id_is_named():
    assert profile(PROGRAMS / "known_without_id", "totals").site("keep_ten")["line"] == line_of("known.c", "keep_ten")


def test_clang_writes_no_address_table_and_is_named_all_the_same():
    if shutil.which("clang") is None:
        pytest.skip("clang is not installed")
    run("clang", "-O2", "-g", "-w", Path(__file__).parents[1] / "programs/known.c", "-o", "known", "-pthread")
    assert {site["line"] for site in profile("./known", "totals").sites_in("keep_ten")} == {
        line_of("known.c", "keep_ten")
    }


def test_a_library_rebuilt_during_the_run_never_gives_the_new_names():
    shutil.copy(PLUGIN_A, "libplugin.so")
    job = Running(*memtrace(AWKWARD, "late_plugin_call", "./libplugin.so"))
    ready()
    os.replace(shutil.copy(PLUGIN_B, "new.so"), "libplugin.so")
    go()
    job.wait()
    (site,) = [site for site in Report().sites if site["module"] == "libplugin.so"]
    assert site["live"] == 1000 and site["function"] in ("first_plugin", None)


def test_a_deleted_program_is_named_from_the_running_process():
    shutil.copy(KNOWN, "known")
    job = Running(*memtrace("sh", "-c", "exec 3< known; rm known; exec /proc/self/fd/3 stages"))
    assert report_when(lambda report: report.sites_in("first_stage")).site("first_stage")["line"] > 0
    go()
    job.wait()


def test_a_library_in_another_mount_namespace_is_named(namespaces):
    Path("private").mkdir()
    script = f"mount -t tmpfs tmpfs private; cp {PLUGIN_A} private; exec {AWKWARD} plugin private/libplugin_a.so wait"
    job = Running(*memtrace(*namespaces, "--mount", "sh", "-ec", script))
    assert report_when(lambda report: report.sites_in("first_plugin")).site("first_plugin")["live"] == 1000
    go()
    job.wait()


def test_addresses_reused_after_dlclose_are_not_misnamed():
    report = profile("--exact", AWKWARD, "swap_plugins", PLUGIN_A, PLUGIN_B)
    assert report.totals("first_plugin") == (3, 3000, 3000) and report.totals("other_plugin") == (3, 9000, 9000)
    for name in ("first_plugin", "other_plugin"):
        assert [frame["function"] for frame in report.site(name)["stack"]][-2:] == ["swap_plugins", "main"]


def test_generated_code_is_a_frame_without_a_module():
    stack = profile(AWKWARD, "generated_code").site("allocate_once")["stack"]
    assert (stack[1]["function"], stack[1]["module"]) == (None, None)


def test_deep_recursion_is_cut_marked_and_counted():
    site = profile(KNOWN, "deep").site("recurse")
    assert (site["live"], site["stack_cut"], len(site["stack"])) == (777, True, 256)


def test_a_huge_template_name_is_stored_whole_and_shown_short():
    report = profile(PROGRAMS / "known_cxx", "long_name")
    (name,) = [site["function"] for site in report.sites if site["live"] == 999]
    assert name.startswith("solver::with_long_name<") and name.count("PairOfTypes") == 511 and len(name) > 20_000
    assert max(map(len, run(MEMTRACE, "report", OUTPUT).stdout.splitlines())) < 200


def test_a_name_cannot_steer_the_terminal():
    summary = run(
        *memtrace(PROGRAMS / "known_cxx", "hostile_name", b"\xff\x1b".decode(errors="surrogateescape"))
    ).stderr
    for text in (summary, run(MEMTRACE, "report", OUTPUT).stdout):
        assert r"evil\x1b[31m<b>" in text and "\x1b" not in text
    assert "evil\x1b[31m<b>" in Report().sites[0]["function"]

"""Programs that have broken other profilers. Each also checks, from inside, that it was not harmed."""
import os
import shutil
from pathlib import Path

import pytest
from harness import (
    AWKWARD,
    KNOWN,
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    RUNTIME,
    Report,
    Running,
    go,
    memtrace,
    profile,
    ready,
    report_when,
    run,
)

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
ONCE = (1, 4321, 4321)


def awkward(*arguments, **options):
    return profile("--exact", AWKWARD, *arguments, **options)


def test_allocations_before_our_constructor_and_inside_dlsym_are_served():
    report = profile("--exact", "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{PROGRAMS}/libearly.so" exec {KNOWN} functions')
    assert report.totals("early_constructor") == (1, 2468, 0)


def test_thousands_of_small_threads_cost_no_memory():
    assert awkward("short_threads").totals("allocate_in_destructor") == (3000, 165_000, 0)


def test_a_coroutine_with_a_tiny_stack_is_recorded():
    assert awkward("coroutine").totals("in_coroutine") == ONCE


def test_cxx_loaded_by_c_unwinds_and_binds_as_it_would_alone():
    assert awkward("load_cxx", PROGRAMS / "libcxx_plugin.so").totals("Counted::Counted") == (3, 12, 0)


def test_malloc_does_not_become_a_cancellation_point():
    assert awkward("pending_cancel").totals("allocate_once") == ONCE


def test_a_program_that_closes_all_descriptors_keeps_its_files():
    assert awkward("closed_descriptors").totals("allocate_once") == (2, 8642, 8642)


def test_forks_under_threads_do_not_deadlock_or_write_to_the_parents_ledger():
    report = awkward("forks")
    assert report.totals("allocate_in_child")[:2] == (101, 101 * 999)
    assert report.ranks[0]["heap"]["live"] < 999 and report.ends() == [("exit", 0)]


def test_the_loaders_locks_are_never_waited_for():
    assert awkward("loader_locks", PROGRAMS / "libplugin_a.so").totals("allocate_once")[0] == 301


def test_dlopen_still_searches_its_callers_runpath():
    assert awkward("plugin", "libplugin_a.so").totals("first_plugin") == (1, 1000, 1000)


def test_errno_handlers_and_sleeps_are_untouched():
    assert awkward("errno_and_signals").totals("errno_and_signals")[2] == 0


def test_a_process_whose_first_thread_has_exited_is_still_followed():
    job = Running(*memtrace(AWKWARD, "main_thread_exits"))
    report_when(lambda report: report.job["duration_s"] > 0.3 and report.ends() == [("running", None)])
    go()
    job.wait()
    assert Report().totals("allocate_once") == ONCE


@pytest.mark.parametrize("allocator", ["", *ALLOCATORS])
@pytest.mark.parametrize("scenario", ["operators", "bad_alloc"])
def test_each_form_of_new_counts_once_with_any_allocator(allocator, scenario):
    if (allocator, scenario) == ("libmimalloc.so.2", "bad_alloc"):
        pytest.skip("mimalloc aborts instead of throwing")
    report = profile("--exact", PROGRAMS / "known_cxx", scenario, env={"LD_PRELOAD": allocator})
    assert report.totals("solver::each_new") == (10, 992, 496)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_another_allocator_is_chained_to_and_its_mappings_do_not_count_twice(allocator):
    report = profile("--exact", KNOWN, "totals", env={"LD_PRELOAD": allocator})
    assert report.totals("spike") == (1, 64 * MIB, 0) and report.totals("churn") == (5000, 1_000_000, 0)
    assert report.ranks[0]["peak"]["mapped"] == 0


def test_a_second_copy_of_the_runtime_counts_nothing():
    copy = shutil.copy(RUNTIME, Path.cwd() / "libcopy.so")
    report = profile("--exact", "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{copy}" exec {KNOWN} totals')
    assert report.totals("keep_ten") == (10, 10_000, 10_000)


def test_address_sanitizer_still_starts_and_reports():
    alone = run(PROGRAMS / "known_asan", "totals", status=1)
    job = run(*memtrace("--exact", PROGRAMS / "known_asan", "totals"), status=1)
    leak = "Direct leak of 10000 byte(s) in 10 object(s)"
    assert leak in alone.stderr and leak in job.stderr
    assert report_when(lambda report: report.job["complete"]).totals("keep_ten") == (10, 10_000, 10_000)


def test_a_static_program_has_process_figures_and_says_why():
    job = Running(*memtrace(PROGRAMS / "known_static", "stages"))
    report_when(lambda report: (report.ranks[0]["peak"]["rss"] or 0) > 16 * MIB)
    go()
    job.wait()
    report = Report()
    assert report.ranks[0]["peak"]["heap"] is None and "static or setuid" in report.warnings


@pytest.mark.usefixtures("root")
def test_a_setuid_program_runs_as_its_owner():
    program = shutil.copy("/usr/bin/id", "id")
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    alone = run("./id", "-u").stdout
    if alone != "65534\n":
        pytest.skip("this folder is mounted nosuid")
    assert run(*memtrace("./id", "-u")).stdout == alone and "static or setuid" in Report().warnings


def test_a_private_allocators_growth_is_unattributed():
    report = profile(KNOWN, "private_heap")
    assert report.ranks[0]["peak"]["rss"] > 80 * MIB and "unattributed" in report.warnings


def test_a_tight_address_space_limit_is_enough():
    report = profile("--exact", "sh", "-c", f"ulimit -v 12000; exec {KNOWN} functions")
    assert report.totals("each_function") == (7, 311, 311)


@pytest.mark.parametrize("limit", ["-f 0", "-f 20", "-v 150000"])
def test_limits_on_the_whole_command_do_not_harm_the_program(limit):
    run("bash", "-c", f'ulimit {limit}; set -o pipefail; "$@" 2>&1', "-", *memtrace("-q", AWKWARD, "many_stacks", 12))


def test_limits_lowered_midway_lose_stacks_but_no_counts():
    report = awkward("lowered_limits")
    assert report.ranks[0]["heap"]["allocations"] == 4097 and "no room for more call stacks" in report.warnings


@pytest.mark.parametrize("size, warned", [("64k", False), ("1100k", True)])
def test_a_tiny_dev_shm_loses_no_counts(namespaces, size, warned):
    script = f'mount -t tmpfs -o size={size} tmpfs /dev/shm; "$@"'
    run(*namespaces, "--mount", "sh", "-ec", script, "-", *memtrace("--exact", AWKWARD, "many_stacks", 14))
    report = Report()
    assert report.ranks[0]["heap"]["allocations"] == 1 << 14 and ("/dev/shm" in report.warnings) == warned


def test_a_program_that_overwrites_its_ledger_goes_on_and_is_reported():
    job = Running(*memtrace(AWKWARD, "scribble"))
    ready()
    report_when(lambda report: report.sites_in("allocate_once"))
    go()
    job.wait()
    assert Report().totals("allocate_once") == ONCE
    assert "overwrote memtrace's records" in run(MEMTRACE, "report", OUTPUT).stdout

"""MPI's objects, memtrace.h, the Fortran module, and `memtrace diff`."""
import shutil
from pathlib import Path

import pytest
from harness import BUILD, MIB, MPI_C, OUTPUT, PROGRAMS, ask, line_of, mpirun, profile, run, show

ANNOTATED, OBJECTS = PROGRAMS / "annotated", PROGRAMS / "mpi_objects"
MAKERS = "Comm_split Group_incl Type_contiguous Recv_init Win_create Info_create Op_create File_open Alloc_mem".split()


def objects(report):
    """How many each call made, and how many are left."""
    sites = [site for site in report.sites if site["kind"] == "mpi_object"]
    return {site["stack"][0]["function"][4:]: (site["allocations"], site["count"]) for site in sites}


@pytest.mark.parametrize("tool", ["", PROGRAMS / "libpmpi_tool.so"])
def test_each_kind_of_object_is_counted_once_by_the_users_call(tool):
    report = profile(OBJECTS, ranks=2, env={"LD_PRELOAD": tool})
    assert objects(report) == {name: (20, 6) for name in MAKERS} | {"Comm_group": (20, 0)}
    assert {site["function"] for site in report.sites if site["kind"] == "mpi_object"} == {"make_each"}


@pytest.mark.parametrize("mode", ["--exact", "--sample=auto"])
def test_requests_end_however_they_are_completed_and_are_sampled_when_many(mode):
    (site,) = [site for site in profile(mode, OBJECTS, "requests", ranks=1).sites if site["kind"] == "mpi_object"]
    assert site["count"] == 0 and abs(site["allocations"] - 180000) <= 3 * site["allocations_error"]
    assert (site["allocations_error"] == 0) == (mode == "--exact")


def test_a_handle_that_another_thread_is_given_during_the_call_that_ends_it_stays_recorded():
    report = profile("--exact", PROGRAMS / "mpi_threads", ranks=1)
    assert objects(report) == {"Recv_init": (100, 100), "Irecv": (100, 0), "Grequest_start": (100, 0)}


def test_mpi_pcontrol_pauses_and_resumes():
    assert objects(profile(OBJECTS, "pcontrol", ranks=2))["Type_contiguous"] == (10, 2)


def test_fortran_has_marks_and_objects():
    run(*mpirun(2, PROGRAMS / "annotated_fortran"))
    report = profile(PROGRAMS / "annotated_fortran", ranks=2)
    assert objects(report) == {"Comm_dup": (60, 20), "Ibarrier": (60, 6)}
    assert line_of("annotated.f90", "dup") in [site["line"] for site in report.sites if site["kind"] == "mpi_object"]
    first = ask("diff", OUTPUT, "--marks", "before:after")["sites"][0]
    assert (first["line"], first["before"], first["after"]) == (line_of("annotated.f90", "field"), 0, 16_000_000)


@pytest.mark.parametrize("compiler", [["cc", "-std=c89"], ["cc", "-no-pie", "-fno-pie"], ["c++", "-x", "c++"]])
def test_the_header_needs_no_library_and_does_nothing_without_memtrace(compiler):
    Path("a.c").write_text('#include <memtrace.h>\nint main(void) { memtrace_mark("a"); return dlerror() != 0; }\n')
    run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", BUILD / "include", "a.c")
    run("./a.out")
    assert [mark["name"] for mark in profile("./a.out").ranks[0]["marks"]] == ["a"]


@pytest.mark.parametrize("scenario, allocations", [("pauses", 2), ("itt", 1)])
def test_a_pause_records_nothing_new_and_still_sees_frees(scenario, allocations):
    report = profile(ANNOTATED, scenario)
    assert report.totals("seen") == (allocations, allocations * 7000, 7000) and not report.sites_in("hidden")


def test_a_pools_blocks_are_charged_to_its_callers_and_not_added_to_the_heap():
    run(ANNOTATED, "pool")
    report = profile(ANNOTATED, "pool")
    assert (report.totals("make_node"), report.totals("make_edge")) == ((1000, 100000, 75000), (1000, 300000, 30000))
    assert (report.site("make_node")["kind"], report.site("make_node")["via"]) == ("pool", "take_from_pool")
    assert report.ranks[0]["peak"]["heap"] == 4 * MIB


def test_diff_of_two_marks():
    assert "more marks than are kept" in profile(ANNOTATED, "marks").warnings

    def changes(marks, *options, status=0):
        result = ask("diff", OUTPUT, "--marks", marks, *options, status=status)
        return {site["function"]: (site["before"], site["after"]) for site in result["sites"]}

    assert changes("setup:solve: done", "--check") == {"read_mesh": (MIB, 5 * MIB), "make_scratch": (8 * MIB, 0)}
    assert changes("step:step#16") == {"read_mesh": (5 * MIB + 1000, 5 * MIB + 16000)}
    assert changes("start:end", "--check", status=1) == {"read_mesh": (0, 5 * MIB + 1000000)}
    error = show("diff", OUTPUT, "--marks", "setup:sovle", status=2)
    assert "no mark 'sovle'" in error and "solve: done" in error
    assert "say what to compare" in show("diff", OUTPUT, status=2)


def test_diff_of_two_ranks():
    profile(MPI_C, "plain", ranks=4)
    result = ask("diff", OUTPUT, "--ranks", "0:3", "--check", status=1)
    first = result["sites"][0]
    assert result["regression"] and (first["function"], first["before"], first["after"]) == (
        "hold_by_rank",
        MIB,
        4 * MIB,
    )
    assert not ask("diff", OUTPUT, "--ranks", "3:0", "--check")["regression"]
    assert "no rank 7" in show("diff", OUTPUT, "--ranks", "0:7", status=2)


def test_diff_of_two_builds_matches_by_name_and_allows_for_sampling():
    def record(name, lines, size, function="fill", sample="auto"):
        body = f"void {function}(void) {{ for (int i = 0; i < 100000; ++i) kept = malloc({size}); }}"
        Path("a.c").write_text(
            "#include <stdlib.h>\nvoid* kept;" + "\n" * lines + body + f"int main() {{ {function}(); }}"
        )
        run("cc", "-g", "a.c")
        profile("--sample", sample, "./a.out")
        shutil.move(OUTPUT, name)

    record("old.h5", 1, 100, sample="4K")
    record("new.h5", 9, 200, sample="4K")
    record("renamed.h5", 9, 100, "fill_all", sample="4K")
    record("coarse.h5", 1, 100, sample="256K")
    (site,) = ask("diff", "old.h5", "new.h5", "--check", status=1)["sites"]
    assert (site["function"], site["line"]) == ("fill", 11) and site["after"] == pytest.approx(
        2 * site["before"], rel=0.15
    )
    assert "Regression from old.h5 to new.h5" in show("diff", "old.h5", "new.h5")
    assert "No regression" in show("diff", "old.h5", "new.h5", "--check", "--threshold", "50M")
    assert "No regression" in show("diff", "old.h5", "renamed.h5", "--check")
    (site,) = ask("diff", "old.h5", "coarse.h5")["sites"]
    assert site["regression"] == (
        site["after"] - site["before"] - MIB > (site["after_error"] ** 2 + site["before_error"] ** 2) ** 0.5
    )

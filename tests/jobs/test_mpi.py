"""Real MPI jobs, in each language and through each way in."""
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    MEMTRACE,
    MIB,
    MPI_C,
    OUTPUT,
    PROGRAMS,
    RUNTIME,
    Report,
    Running,
    go,
    job_folder,
    line_of,
    memtrace,
    mpirun,
    on_two_hosts,
    profile,
    ready,
    report_when,
    run,
    wait_until_nothing_runs,
)


def assert_phases_in_order(report):
    for rank in report.ranks:
        times = [rank["start_s"], *rank["phases"].values(), rank["end_s"]]
        assert len(times) == 6 and times == sorted(times)


def assert_each_rank_holds_its_share(report, ranks):
    site = report.site("hold_by_rank")
    assert (site["ranks"], site["line"]) == (list(range(ranks)), line_of("mpi_c.c", "hold"))
    assert site["live"] == sum(range(1, ranks + 1)) * MIB


def test_four_ranks_make_one_file_and_one_summary():
    job = run(*mpirun(4, MEMTRACE, "--tag", "n=10", MPI_C, "plain"))
    (file,) = Path().glob("*.h5")
    assert re.fullmatch(r"memtrace\.mpi_c\.\d+\.h5", file.name)
    assert job.stdout == "sum 6\n"
    assert job.stderr.count("memtrace:") == 1 and "4 ranks on 1 node" in job.stderr and f"Wrote {file}" in job.stderr

    report = Report(file=file)
    assert report.job["complete"] and report.job["mode"] == "run" and report.job["tags"] == {"n": "10"}
    assert report.job["command"] == [str(MPI_C), "plain"] and report.ends() == [("exit", 0)] * 4
    assert_each_rank_holds_its_share(report, 4)
    assert_phases_in_order(report)
    assert report.totals("hold_before_init") == (4, 4 * 123456, 4 * 123456)
    assert report.totals("hold_after_finalize") == (4, 4 * 654321, 4 * 654321)
    assert Report("--ranks", "2", file=file).site("hold_by_rank")["live"] == 3 * MIB

    wait_until_nothing_runs()
    assert not job_folder(file).exists() and not list(Path().glob(".memtrace*"))


def test_an_empty_program_has_only_mpis_own_memory_folded_into_its_call():
    report = profile(MPI_C, "empty", ranks=2)
    assert {site["component"] for site in report.sites} == {"mpi"}
    assert (report.sites[0]["function"], report.sites[0]["via"]) == ("main", "MPI_Init")
    assert report.sites[0]["allocations"] > 10_000 and len(report.sites) < 300
    text = run(MEMTRACE, "report", OUTPUT).stdout
    assert "MPI itself" in text and "MPI_Init" not in text


@pytest.mark.parametrize("interface", ["header", "module", "f08"])
def test_fortran_names_read_as_written(interface):
    report = profile(PROGRAMS / f"mpi_fortran_{interface}", ranks=2)
    (relax,) = [site for site in report.sites_in("grid::relax") if site["via"] is None]
    assert (relax["line"], relax["allocations"], relax["live"]) == (line_of("mpi_fortran.F90", "relax"), 4, 3_200_000)
    assert report.totals("legacy") == (2, 80_000, 80_000)
    assert 48_000 in [site["live"] for site in report.sites_in("heat") if site["component"] == "app"]
    assert sum(site["allocations"] > 10_000 for site in report.sites) == 1
    assert_phases_in_order(report)


MPI4PY = "from mpi4py import MPI; import numpy\na = numpy.ones(1 << 22)\nprint(MPI.COMM_WORLD.allreduce(1))"


def test_mpi4py_loads_mpi_late_and_locally():
    job = run(*mpirun(2, *memtrace(sys.executable, "-c", MPI4PY)))
    report = Report()
    assert job.stdout.replace("\n", "") == "22" and report.warnings == ""
    assert (report.sites[0]["component"], report.sites[0]["at_peak"]) == ("numpy", 64 * MIB)
    assert_phases_in_order(report)


def test_preloading_alone_starts_the_agents():
    job = run(*mpirun(3, "-x", f"LD_PRELOAD={RUNTIME}", MPI_C, "plain"), env={"MEMTRACE_OUTPUT": OUTPUT})
    report = Report()
    assert report.job["complete"] and report.job["mode"] == "preload" and report.ends() == [("exit", 0)] * 3
    assert job.stdout == "sum 3\n" and job.stderr.count("memtrace:") == 1
    assert_each_rank_holds_its_share(report, 3)


def test_a_preloaded_mpirun_does_not_pose_as_a_rank():
    run(*mpirun(2, sys.executable, "-c", MPI4PY), env={"LD_PRELOAD": RUNTIME})
    (file,) = Path().glob("*.h5")
    assert Report(file=file).ends() == [("exit", 0)] * 2


def test_a_preloaded_program_with_no_launcher_starts_at_mpi_init():
    run(MPI_C, "plain", env={"LD_PRELOAD": RUNTIME, "MEMTRACE_OUTPUT": OUTPUT})
    assert_each_rank_holds_its_share(report_when(lambda report: report.job["complete"]), 1)


@pytest.mark.parametrize("setting", [{"MEMTRACE_SAMPLE": "lots"}, {"MEMTRACE_OUTPUT": "/nowhere/job.h5"}])
def test_a_bad_setting_with_a_preloaded_runtime_is_only_a_warning(setting):
    job = run(*mpirun(3, "-x", f"LD_PRELOAD={RUNTIME}", MPI_C, "plain"), env=setting)
    assert job.stdout.startswith("sum") and job.stderr.count("runs unprofiled") == 1
    assert next(iter(setting.values())) in job.stderr and not list(Path().glob("*.h5"))
    assert "spool" not in job.stderr


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_preloaded_job_in_a_read_only_folder_runs_unprofiled_and_leaves_nothing(namespaces, hosts):
    Path("fixed").mkdir()
    script = f"""for host in node1 node2; do $CLUSTER_RSH $host "mount -t tmpfs -o ro tmpfs $PWD/fixed"; done
        mpirun --wdir "$PWD/fixed" -n {2 * hosts} -x LD_PRELOAD={RUNTIME} {MPI_C} plain
        for host in node1 node2; do $CLUSTER_RSH $host 'find $TMPDIR -name "*.spool"'; done"""
    job = on_two_hosts(script).wait()
    assert job.stderr.count("Read-only file system") == job.stderr.count("runs unprofiled") == hosts
    assert job.stdout.startswith("sum") and "spool" not in job.stdout + job.stderr


def test_where_rank_zero_alone_cannot_write_the_merge_command_works(namespaces):
    script = f"""mpirun -n 4 -x LD_PRELOAD={RUNTIME} -x MEMTRACE_OUTPUT=/nowhere/job.h5 {MPI_C} plain 2>said
        merge=$(grep -m1 'memtrace merge' said)
        $CLUSTER_RSH node2 "cd /proc; {MEMTRACE.parent}/${{merge#    }}; cp \\$TMPDIR/job.h5 $PWD" """
    on_two_hosts(script).wait()
    assert [rank["rank"] for rank in Report().ranks] == [2, 3] and "unprofiled on this rank" in Path("said").read_text()


def test_under_a_script_the_rank_is_the_process_that_calls_mpi_init():
    report = profile("sh", "-c", f"ls > /dev/null; {MPI_C} plain; true", ranks=2)
    for rank in report.ranks:
        assert rank["command"] == "mpi_c"
        assert {other["command"] for other in rank["other_processes"]} == {"sh", "ls"}
    assert_phases_in_order(report)


def test_a_script_may_run_memtrace_twice_in_each_rank():
    run(*mpirun(2, "sh", "-c", f"{MEMTRACE} -o a.h5 true; {MEMTRACE} -o b.h5 {MPI_C} plain"))
    assert Report(file="a.h5").job["complete"] and Report(file="a.h5").job["command"] == ["true"]
    assert_each_rank_holds_its_share(Report(file="b.h5"), 2)


def test_memtrace_before_mpirun_says_where_it_belongs():
    assert "Put memtrace after the launcher" in profile(*mpirun(2, MPI_C, "plain")).warnings


@pytest.mark.parametrize("order", ["tool last", "tool first"])
def test_another_pmpi_tool_works_too(order):
    libraries = [RUNTIME, PROGRAMS / "libpmpi_tool.so"][:: 1 if order == "tool last" else -1]
    preload = "LD_PRELOAD={}:{}".format(*libraries)
    job = run(*mpirun(2, "-x", preload, MPI_C, "plain"), env={"MEMTRACE_OUTPUT": OUTPUT})
    assert job.stdout.count("tool: init") == job.stdout.count("tool: finalize") == 2
    assert_phases_in_order(Report())


def test_ucx_and_its_own_mmap_hooks_work_too():
    variables = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
    report = profile("--exact", MPI_C, "ucx", ranks=2, env=variables | {"UCX_TLS": "self,sm"})
    assert_each_rank_holds_its_share(report, 2)
    (mapped,) = [site for site in report.sites_in("map_under_ucx") if site["kind"] == "mapped" and not site["via"]]
    assert (mapped["allocated"], mapped["live"]) == (4 * MIB, 2 * MIB)


def test_a_shared_window_counts_once_on_its_node():
    job = Running(*mpirun(4, *memtrace(MPI_C, "window")))
    report_when(lambda report: [rank["peak"]["rss"] > 64 * MIB for rank in report.ranks] == [True] * 4)
    go()
    job.wait()
    assert 64 * MIB < Report()["nodes"][0]["peak"] < 125 * MIB


@pytest.mark.parametrize(
    "scenario, end, verdict",
    [
        ("abort", ("exit", 7), "Rank 1 exited with status 7"),
        ("kill", ("signal", 9), "Rank 1 was killed by signal 9"),
        ("no_finalize", ("exit", 0), "Rank 1 exited without MPI_Finalize"),
    ],
)
def test_a_failed_job_ends_as_without_memtrace_and_keeps_every_rank(scenario, end, verdict):
    alone = run(*mpirun(3, MPI_C, scenario, 1), status=None)
    run(*mpirun(3, *memtrace(MPI_C, scenario, 1)), status=alone.status)
    report = report_when(lambda report: report.job["complete"])
    assert alone.status != 0 and report.ends()[1] == end
    assert_each_rank_holds_its_share(report, 3)
    assert verdict in run(MEMTRACE, "report", OUTPUT).stdout


def test_interrupting_mpirun_leaves_a_complete_file():
    job = Running(*mpirun(2, *memtrace(MPI_C, "wait")))
    ready(0), ready(1)
    os.kill(job.pid, signal.SIGINT)
    job.wait(status=None)
    assert_each_rank_holds_its_share(report_when(lambda report: report.job["complete"]), 2)


def test_spawned_ranks_make_a_job_of_their_own():
    run(*mpirun(2, "-x", f"LD_PRELOAD={RUNTIME}", MPI_C, "spawn"))
    wait_until_nothing_runs()
    reports = [Report(file=file) for file in Path().glob("*.h5")]
    assert sorted(report.job["command"][1] for report in reports) == ["plain", "spawn"]
    assert all(report.job["complete"] for report in reports)


def test_a_program_without_a_build_id_is_named_and_matched_across_ranks():
    assert_each_rank_holds_its_share(profile(PROGRAMS / "mpi_c_without_id", "plain", ranks=2), 2)

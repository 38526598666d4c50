"""One test for each row of the table in docs/reference/faults.md. Those that need two hosts are in test_hosts.py."""
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    KNOWN,
    MEMTRACE,
    MIB,
    MPI_C,
    OUTPUT,
    Report,
    Running,
    forget_ledgers,
    go,
    helper,
    job_folder,
    kill_all,
    memtrace,
    mpirun,
    own_processes,
    read_whole,
    report_when,
    run,
    wait_until,
    wait_until_nothing_runs,
)

RANKS = [0, 1, 2]


def start_waiting_job(*prefix, file=OUTPUT):
    job = Running(*prefix, *mpirun(3, MEMTRACE, "-o", file, MPI_C, "wait"))
    if not prefix:
        report_when(lambda report: [site["ranks"] for site in report.sites_in("hold_by_rank")] == [RANKS], file)
    return job


def finish(job):
    go()
    assert job.wait().stdout == "sum 3\n"
    return job


def leading_rank():
    inode = (job_folder() / "leader.lock").stat().st_ino
    pid = int(re.search(rf"FLOCK +ADVISORY +WRITE (\d+) \S+:{inode} ", Path("/proc/locks").read_text())[1])
    return int(own_processes()[pid][1]["OMPI_COMM_WORLD_RANK"])


def run_printed_merge(job):
    (command,) = re.findall(r"^ +memtrace (merge .*)$", job.stderr, re.MULTILINE)
    run(MEMTRACE, *shlex.split(command))


def assert_nothing_is_lost(report):
    assert report.job["complete"] and report.ends() == [("exit", 0)] * 3
    assert (report.site("hold_late")["ranks"], report.site("hold_late")["live"]) == (RANKS, 9 * MIB)


@pytest.mark.parametrize("role", ["agent", "leader"])
def test_a_killed_agent_costs_only_its_own_ranks_later_history(role):
    job = start_waiting_job()
    victim = leading_rank() if role == "leader" else (leading_rank() + 1) % 3
    os.kill(helper("agent", victim), signal.SIGKILL)
    assert "agent was killed" in finish(job).stderr
    wait_until_nothing_runs()
    report = Report()
    assert f"rank {victim} outlived memtrace's agent" in report.warnings and not report.job["complete"]
    assert report.site("hold_by_rank")["ranks"] == RANKS and report.ends() == [("exit", 0)] * 3
    assert (report.site("hold_late")["ranks"], report.site("hold_late")["live"]) == (RANKS, 9 * MIB)
    assert not job_folder().exists()


def test_a_frozen_agent_does_not_hold_the_job_and_delivers_when_thawed():
    job = start_waiting_job()
    frozen = helper("agent", (leading_rank() + 1) % 3)
    os.kill(frozen, signal.SIGSTOP)
    assert "does not answer" in finish(job).stderr
    assert not Report().job["complete"]
    os.kill(frozen, signal.SIGCONT)
    wait_until_nothing_runs()
    for spool in Path().glob("*.spool"):
        run(MEMTRACE, "merge", spool, "-o", OUTPUT)
    assert Report().site("hold_late")["ranks"] == RANKS


@pytest.mark.parametrize("victim, number", [("aggregator", "KILL"), ("aggregator", "STOP"), ("leader", "STOP")])
def test_without_the_aggregator_the_data_is_spooled_and_merged(victim, number):
    job = start_waiting_job()
    rank = leading_rank()
    os.kill(helper("agent", rank) if victim == "leader" else helper("aggregator", 0), signal.Signals[f"SIG{number}"])
    finish(job)
    assert not Report().job["complete"]
    forget_ledgers()
    kill_all(own_processes())
    run_printed_merge(job)
    if victim == "leader":
        assert f"the data of rank {rank} stops early" in Report().warnings
        assert Report().site("hold_late")["ranks"] == [other for other in RANKS if other != rank]
    else:
        assert_nothing_is_lost(Report())


def test_killing_everything_leaves_the_last_commit_and_the_next_job_cleans_up():
    job = start_waiting_job()
    forget_ledgers()
    kill_all(own_processes())
    job.wait(status=None)
    wait_until_nothing_runs()
    read_whole()
    report = Report()
    assert report.site("hold_by_rank")["live"] == 6 * MIB and "memtrace was killed too" in report.warnings
    run(MEMTRACE, "-o", "next.h5", "true")
    assert not job_folder().exists() and not list(Path().glob(".memtrace*"))


def test_a_suspended_job_is_not_taken_for_lost():
    job = start_waiting_job()
    everyone = list(own_processes())
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for pid in everyone:
            os.kill(pid, number)
    finish(job)
    assert_nothing_is_lost(Report())


def test_when_rank_zero_ends_first_the_last_rank_prints_the_summary():
    job = Running(*mpirun(3, *memtrace(MPI_C, "end_first", 0)))
    report_when(lambda report: report.ends() == [("exit", 0), ("running", None), ("running", None)])
    wait_until(lambda: [name for name, _ in own_processes().values()].count("memtrace") == 2, "rank 0 to leave")
    assert finish(job).stderr.count("memtrace: 3 ranks") == 1 and Report().job["complete"]


def test_ranks_that_do_not_run_under_memtrace_are_listed_as_missing():
    job = run(*mpirun(2, *memtrace(MPI_C, "plain")), ":", "-n", 1, MPI_C, "plain")
    report = Report()
    assert job.stdout == "sum 3\n" and "2 of 3 ranks" in job.stderr
    assert report.job["missing_ranks"] == [2] and "no data from rank 2" in report.warnings


def test_without_rank_zero_the_merge_makes_the_file():
    job = run(*mpirun(1, MPI_C, "plain"), ":", "-n", 2, *memtrace(MPI_C, "plain"))
    assert job.stdout == "sum 3\n" and not Path(OUTPUT).exists()
    run_printed_merge(job)
    assert Report().job["missing_ranks"] == [0] and Report().site("hold_by_rank")["live"] == 5 * MIB


def test_when_the_output_folder_goes_away_the_spool_is_elsewhere():
    Path("out").mkdir()
    job = start_waiting_job(file="out/job.h5")
    os.rename("out", "moved")
    assert "No such file or directory" in finish(job).stderr
    run_printed_merge(job)
    assert_nothing_is_lost(Report())


def test_a_full_disk_keeps_the_last_commit_and_spools_the_rest(namespaces):
    Path("disk").mkdir()
    script = """mount -t tmpfs -o size=1m tmpfs disk; "$@" &
                until [ -e disk/job.h5 ]; do sleep 0.02; done
                # A commit that is under way frees its predecessor's space.
                until ! ls disk/.*.draft && [ "$(stat -f -c %a disk)" = 0 ]; do
                    cat /dev/zero >> disk/filler
                done > log 2>&1
                touch go
                wait $!; cp disk/job.h5 last.h5"""
    job = start_waiting_job(*namespaces, "--mount", "sh", "-c", script, "-", file="disk/job.h5").wait()
    assert job.stdout == "sum 3\n" and "No space left on device" in job.stderr
    read_whole("last.h5")
    run_printed_merge(job)
    assert_nothing_is_lost(Report())


def test_two_jobs_that_name_one_output_get_a_file_each():
    jobs = [Running(*memtrace("--tag", f"job={number}", KNOWN, "stages")) for number in range(2)]
    wait_until(Path("job.1.h5").exists)
    go()
    assert sum("this result is job.1.h5" in job.wait().stderr for job in jobs) == 1
    assert {Report(file=file).job["tags"]["job"] for file in (OUTPUT, "job.1.h5")} == {"0", "1"}


def test_runs_that_share_a_key_keep_their_spools_and_files_apart(monkeypatch):
    monkeypatch.setenv("MEMTRACE_JOB_ID", f"nightly-{os.getpid()}")
    monkeypatch.setenv("MEMTRACE_JOB_RANK", "OMPI_COMM_WORLD_RANK")
    monkeypatch.setenv("MEMTRACE_JOB_SIZE", "OMPI_COMM_WORLD_SIZE")
    for name in ("first", "second"):
        job = run(*mpirun(1, MPI_C, "plain"), ":", "-n", 1, *memtrace("--tag", f"run={name}", MPI_C, "plain"))
        wait_until_nothing_runs()
    run(*mpirun(2, *memtrace("--tag", "run=third", MPI_C, "plain")))
    (command,) = re.findall(r"^ +memtrace (merge .*)$", job.stderr, re.MULTILINE)
    run("sh", "-c", f'"$0" {command}', MEMTRACE)
    (spool,) = Path().glob("*.spool")
    assert "from another job" in run(MEMTRACE, "merge", spool, "-o", OUTPUT, status=2).stderr
    run(MEMTRACE, "merge", spool / "rank-1.part", "-o", OUTPUT)
    tags = [Report(file=file).job["tags"]["run"] for file in (OUTPUT, "job.1.h5", "job.2.h5")]
    assert tags == ["third", "second", "first"]


def test_an_installation_without_its_helpers_still_runs_the_program():
    for folder in ("bin", "lib"):
        shutil.copytree(MEMTRACE.parents[1] / folder, folder)
    job = run("bin/memtrace", "sh", "-c", "echo fine; exit 3", status=3)
    assert job.stdout == "fine\n" and "runs unprofiled" in job.stderr

"""Ranks that see other folders and pids than memtrace does, as in a container. test_apptainer.py has real ones."""
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    BUILD,
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    RUNTIME,
    Report,
    Running,
    go,
    line_of,
    memtrace,
    mpirun,
    own_processes,
    ready,
    report_when,
    run,
    wait_until,
    wait_until_nothing_runs,
)

OWN_SHM = "mount -t tmpfs tmpfs /dev/shm"
# The program is then at a path where memtrace finds no file.
OWN_PROGRAM = f"mkdir -p image; mount -t tmpfs tmpfs image; cp {PROGRAMS}/attached image"
NO_MEMTRACE = f"mount -t tmpfs tmpfs {BUILD}/lib"


def start(namespaces, *steps, options=(), program="image/attached leak"):
    """The job, and our pid for its program."""
    job = Running(*namespaces, "--mount", *options, "sh", "-ec", "; ".join([OWN_PROGRAM, *steps, f"exec {program}"]))
    ready()
    return job, next(pid for pid, (name, _) in own_processes().items() if name == "attached")


def record(pid):
    Path(OUTPUT).unlink(missing_ok=True)
    command = Running(MEMTRACE, "attach", "--pid", pid, "-o", OUTPUT)
    report_when(lambda report: report.sites_in("keep_a_block"))
    os.killpg(command.pid, signal.SIGINT)
    said = command.wait().stderr
    site = Report().site("keep_a_block")
    assert site["line"] == line_of("attached.c", "keep") and site["allocated"] % 50000 == 0
    assert Report().ranks[0]["pid"] == pid and Report().ranks[0]["peak"]["rss"] > 30 * MIB
    return said


@pytest.mark.parametrize("options", [[], ["--pid", "--fork", "--mount-proc"]], ids=["our pids", "its own pids"])
def test_an_attach_reaches_a_rank_with_its_own_dev_shm_and_none_of_our_files(namespaces, options):
    job, pid = start(namespaces, OWN_SHM, NO_MEMTRACE, options=options)
    for _ in range(2):
        assert "static" not in record(pid)
    wait_until(lambda: not list(Path(f"/proc/{pid}/root/dev/shm").glob("*/*")), "its /dev/shm to be emptied")
    go()
    job.wait()


def test_a_dormant_runtime_is_woken_there(namespaces):
    job, pid = start(namespaces, OWN_SHM, program=f"env LD_PRELOAD={RUNTIME} MEMTRACE_DORMANT=1 image/attached leak")
    assert "No rank was paused" in record(pid)
    go()
    job.wait()


def test_a_rank_with_no_place_for_the_library_is_refused_with_the_remedy(namespaces):
    job, pid = start(
        namespaces, "mount -t tmpfs -o noexec tmpfs /dev/shm", "mount -t tmpfs -o ro tmpfs /tmp", NO_MEMTRACE
    )
    assert "bind memtrace's folder into the container" in run(MEMTRACE, "attach", "--pid", pid, status=2).stderr
    go()
    job.wait()


def test_a_program_in_a_pid_namespace_has_its_resident_memory(namespaces):
    job = Running(*memtrace(*namespaces, "--pid", "--fork", PROGRAMS / "resident", "hold_and_wait", 40))
    report_when(lambda report: (report.ranks[0]["peak"]["tree_pss"] or 0) > 40 * MIB)
    go()
    job.wait()
    assert Report().site("hold_heap")["live"] == 40 * MIB


def test_a_program_that_cannot_see_its_folder_is_not_called_static(namespaces):
    script = f"{OWN_SHM}; exec env LD_PRELOAD=$0 {PROGRAMS}/resident hold_and_wait 20"
    shutil.copy(RUNTIME, ".")
    job = Running(*memtrace(*namespaces, "--mount", "sh", "-ec", script, Path.cwd() / RUNTIME.name))
    ready()
    report_when(lambda report: "could not make its ledger" in report.warnings)
    go()
    assert "static" not in job.wait().stderr


def test_ranks_that_each_have_their_own_dev_shm_still_make_one_file(namespaces):
    """As memtrace inside an image, under --contain. They meet over TCP, so the job has a network of its own."""
    rank = ["unshare", "--mount", "sh", "-ec", f'{OWN_SHM}; APPTAINER_CONTAINER=/app.sif exec "$@"', "-"]
    job = mpirun(2, *rank, *memtrace(PROGRAMS / "resident", "hold", 5))
    said = run(*namespaces, "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "-", *job).stderr
    report = Report()
    assert report.job["complete"] and report.site("hold_heap")["ranks"] == [0, 1]
    assert "do not share /dev/shm" in said
    wait_until_nothing_runs()

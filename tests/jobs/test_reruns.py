"""Runs that have the key of one that was killed with its memtrace, as a requeued Slurm job has."""
import fcntl
import shutil
from pathlib import Path

from cluster import Cluster
from harness import (
    MEMTRACE,
    MIB,
    OUTPUT,
    Report,
    ask,
    go,
    kill_all,
    memtrace,
    mpirun,
    on_two_hosts,
    own_processes,
    report_when,
    wait_until,
    wait_until_nothing_runs,
)
from killing import KILL_THE_JOB, RESIDENT, TAKE, Node, burst_and_die, die_unseen, freeze, hidden_files, wait_until_calm

NIGHTLY = {"MEMTRACE_JOB_ID": "nightly", "MEMTRACE_JOB_RANK": "OMPI_COMM_WORLD_RANK", "MEMTRACE_JOB_SIZE": "2"}
LATER = "job.1.h5"


def start_again(node):
    job = node.start(*mpirun(2, *memtrace(RESIDENT, "burst", 0)), env=NIGHTLY)
    report_when(lambda report: len(report.ranks) == 2, file=LATER)
    return job


def end(job):
    Path("end").touch()
    job.wait()
    wait_until_nothing_runs()
    assert Report(file=LATER).job["complete"]


def test_the_dead_run_is_completed_while_the_later_one_runs(node):
    die_unseen(node, ranks=2, env=NIGHTLY)
    (folder,) = node.shm.glob("*/*/")
    with open(folder / "recovery.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        job = start_again(node)
        assert node.ask("oom")["collection"] == "dead"
    wait_until(lambda: len(list(node.shm.glob("*/*/"))) == 1, "the recovery")
    assert node.ask("oom")["collection"] == "ended" and node.ask("oom", LATER)["collection"] == "running"
    end(job)
    assert Report().site("take_one")["live"] == 300 * MIB and not node.ledgers() and not hidden_files()


def test_a_later_run_elsewhere_is_not_taken_for_the_dead_one_and_keeps_its_rescue(node, namespaces):
    node.start(*mpirun(2, *memtrace("--mem-limit", "320M", RESIDENT, "burst", 150)), env=NIGHTLY)
    wait_until_calm(2)
    freeze("memtrace-aggreg")
    go()
    wait_until(lambda: (node.ask("oom")["danger"] or {}).get("used", 0) > 300 * MIB, "a rescue")
    burst_and_die(2)

    other = Node(namespaces, "other")
    job = start_again(other)
    assert [place.ask("oom")["collection"] for place in (node, other)] == ["dead", "dead"]
    assert "does not answer" in other.say("ctl", "stop", OUTPUT, status=2)
    end(job)
    result = other.ask("oom")
    assert (result["verdict"], result["sites"][0]["line"]) == ("host_heap", TAKE)
    node.say("recover", OUTPUT)
    assert Report().site("take_one")["live"] == 300 * MIB and not hidden_files()


def test_the_later_run_can_be_reached_after_the_dead_one_is_cleaned_up(node, namespaces):
    die_unseen(node, ranks=2, env=NIGHTLY)
    other = Node(namespaces, "other")
    job = start_again(other)
    assert "Recovered ranks 0-1" in node.say("recover", OUTPUT) and node.ask("oom")["collection"] == "ended"
    wait_until(lambda: list(Path().glob(".memtrace*.rendezvous")), "the address")
    assert node.ask("oom", LATER)["collection"] == "running"
    end(job)
    assert not hidden_files()


def test_a_node_that_starts_first_does_not_stay_with_the_dead_aggregator(namespaces):
    script = """
        on() { "$CLUSTER_RSH" "$1" "cd $PWD; MEMTRACE_JOB_ID=nightly MEMTRACE_JOB_SIZE=2 MEMTRACE_JOB_RANK=$2 $3"; }
        on node1 0 "$1 -o job.h5 $2 burst 0" &
        until [ -e ready.0 ] && [ -e job.h5 ]; do sleep 0.02; done
        kill_the_job
        on node2 1 "$1 -o job.h5 $2 burst 0" & both=$!
        until on node2 1 'ls /dev/shm/*/*/rendezvous' 2>/dev/null; do sleep 0.02; done
        on node1 0 "$1 -o job.h5 $2 burst 0" & both+=" $!"
        wait $both"""
    job = on_two_hosts(KILL_THE_JOB + script, MEMTRACE, RESIDENT)
    wait_until(Path(LATER).exists)
    go()
    Path("end").touch()
    job.wait()
    report = Report(file=LATER)
    assert report.job["complete"] and [rank["host"] for rank in report.ranks] == ["node1", "node2"]


def test_slurm_requeues_a_job_that_was_killed_with_its_memtrace(namespaces):
    slurm = Cluster()
    late = "[ $SLURM_RESTART_COUNT$SLURM_PROCID != 10 ] || until [ -e ready.1 ]; do sleep 0.02; done"
    Path("task").write_text(f"{late}; exec memtrace -o {OUTPUT} ./resident burst 20\n")
    shutil.copy(RESIDENT, ".")
    job = slurm.submit("--requeue -N2", "srun sh task; until [ -e end ]; do sleep 0.02; done")
    wait_until_calm(2)
    kill_all([pid for pid, (name, _) in own_processes().items() if name.startswith(("memtrace", "resident"))])
    slurm.run(f"scontrol requeue {job}; while squeue -h -t CG | grep -q .; do sleep 0.1; done", user=0)
    Path("ready.1").unlink()
    slurm.run(f"scontrol update job={job} StartTime=now+2", user=0)  # a node refuses it within the same second
    report_when(lambda report: len(report.ranks) == 2, file=LATER)
    wait_until(lambda: ask("oom")["collection"] == "ended", "the recovery")
    go()
    Path("end").touch()
    slurm.wait_until_idle()
    assert Report(file=LATER).job["complete"] and Report(file=LATER).site("take_one")["live"] == 40 * MIB
    assert Report().ends() == [("lost", None)] * 2 and Report().site("hold_heap")["live"] == 16 * MIB

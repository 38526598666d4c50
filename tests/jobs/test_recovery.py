"""Jobs that are killed together with memtrace. test_kernel.py has the same deaths at the hands of a real kernel."""
import json
import os
import shutil
import signal
from pathlib import Path

import h5py
import pytest
from harness import (
    MEMTRACE,
    MIB,
    OUTPUT,
    RUNTIME,
    Report,
    go,
    helper,
    kill_all,
    memtrace,
    mpirun,
    on_two_hosts,
    own_processes,
    ready,
    run,
    wait_until,
    wait_until_nothing_runs,
)
from killing import KILL_THE_JOB, RESIDENT, TAKE, Node, burst_and_die, die_unseen, freeze, hidden_files, wait_until_calm


def test_danger_outlives_the_aggregator_and_oom_tells_the_dead_job_from_the_running_one(node, namespaces):
    node.start(*memtrace("--mem-limit", "160M", RESIDENT, "burst", 150))
    wait_until_calm()
    login = Node(namespaces, "login")
    for place in (node, login):
        result = place.ask("oom")
        assert (result["verdict"], result["collection"], result["recover"]) == ("unknown", "running", None)
    freeze("memtrace-aggreg")
    go()
    wait_until(lambda: (node.ask("oom")["danger"] or {}).get("used", 0) > 150 * MIB, "a rescue")
    assert "still running" in node.say("oom", OUTPUT) and "under the limit of 160 MiB" in node.say("oom", OUTPUT)
    burst_and_die()

    for place in (node, login):
        result = place.ask("oom")
        assert (result["verdict"], result["certain"], result["collection"]) == ("host_heap", False, "dead")
        assert (result["limit"], result["host"]) == (160 * MIB, os.uname().nodename)
        assert result["sites"][0]["line"] == result["recent_growth"][0]["line"] == TAKE
    text = node.say("oom", OUTPUT)
    assert "the data stops at the limit" in text and f"memtrace recover {OUTPUT}" in text
    (row,) = node.ask("jobs")["jobs"]
    assert (row["verdict"], row["collection"]) == ("oom", "dead") and "(dead)" in node.say("top", OUTPUT)
    assert "No leak" not in node.say("leaks", OUTPUT, "--check", status=3)


def test_danger_that_has_passed_is_no_verdict_and_a_clean_end_leaves_nothing(node):
    script = f"{RESIDENT} burst 150; {RESIDENT} burst 0"
    job = node.start(*memtrace("--mem-limit", "160M", "sh", "-c", script + "; exec cat"), stdin=-1)
    go()
    wait_until(lambda: Path(OUTPUT).exists() and node.ask("oom")["danger"], "danger")
    Path("end").touch()
    wait_until(lambda: not node.ask("oom")["danger"], "calm")
    assert list(Path().glob(".memtrace*.rescue/*"))
    job.process.stdin.close()
    job.wait()
    assert node.ask("oom")["verdict"] == "none" and not hidden_files()


def test_recover_adds_every_block_and_twice_is_as_once(node):
    die_unseen(node, "--mem-limit", "330M", ranks=2)
    result = node.ask("oom")
    assert (result["verdict"], result["collection"]) == ("unknown", "dead") and not Report().sites_in("take_one")
    assert "Recovered ranks 0-1" in node.say(*result["recover"]["command"][1:])
    report = Report()
    assert (report.site("take_one")["live"], report.site("take_one")["line"]) == (300 * MIB, TAKE)
    assert report.site("hold_heap")["live"] == 16 * MIB and not report.job["complete"]
    assert [gap["kind"] for gap in report["gaps"]] == ["recovered"] and not hidden_files() and not node.ledgers()
    result = node.ask("oom")
    assert (result["verdict"], result["certain"], result["collection"]) == ("host_heap", False, "ended")
    assert result["recent_growth"][0]["line"] == TAKE and result["recover"] is None
    assert "No leak" not in node.say("leaks", OUTPUT, "--check", status=3)

    before = Path(OUTPUT).read_bytes()
    assert "Nothing to recover" in node.say("recover", OUTPUT) and Path(OUTPUT).read_bytes() == before


@pytest.mark.parametrize("key", [None, "nightly"])
def test_the_next_job_recovers_before_it_cleans_up(node, key):
    named = {"MEMTRACE_JOB_ID": key, "MEMTRACE_JOB_RANK": "OMPI_COMM_WORLD_RANK", "MEMTRACE_JOB_SIZE": "2"}
    die_unseen(node, ranks=2, env=named if key else {})
    node.start(*mpirun(2, *memtrace("true")), env=named if key else {}).wait()
    wait_until_nothing_runs()
    assert Report().site("take_one")["live"] == 300 * MIB and Report(file="job.1.h5").job["complete"]
    assert not node.ledgers() and not hidden_files() and node.ask("oom")["verdict"] == "unknown"


def test_the_next_job_does_not_bring_back_a_file_that_was_moved_but_its_ledgers_follow_it(node):
    die_unseen(node)
    os.rename(OUTPUT, "crash.h5")
    node.start(*memtrace("true")).wait()
    wait_until_nothing_runs()
    assert sorted(path.name for path in Path().glob("*.h5")) == ["crash.h5", OUTPUT] and Report().job["complete"]
    assert Report(file="crash.h5").site("take_one")["live"] == 150 * MIB
    node.say("recover", "crash.h5")
    assert Report(file="crash.h5").site("take_one")["live"] == 150 * MIB and not hidden_files()


def test_a_file_that_was_never_written_is_made_and_a_damaged_ledger_is_a_gap(node):
    die_unseen(node, ranks=2)
    os.unlink(OUTPUT)
    damaged = max(node.ledgers(), key=lambda path: path.parent.name)
    os.truncate(damaged, 20_000)
    assert "no killed job" in node.say("recover", "other.h5", status=2)
    node.say("recover", OUTPUT)
    report = Report()
    assert (report.site("take_one")["ranks"], report.site("take_one")["live"]) == ([0], 150 * MIB)
    assert {gap["kind"] for gap in report["gaps"]} == {"recovered", "ledger_overwritten"}


def test_recover_harms_no_live_job_even_if_its_helpers_are_dead(node):
    variables = {"MEMTRACE_OUTPUT": OUTPUT, "MEMTRACE_JOB_RANK": 0, "MEMTRACE_JOB_SIZE": 1}
    job = node.start("env", f"LD_PRELOAD={RUNTIME}", RESIDENT, "burst", 20, env=variables)
    wait_until_calm()
    assert "still running" in node.say("recover", OUTPUT)
    kill_all([helper("agent", 0), helper("aggregator", 0)])
    wait_until(lambda: list(own_processes()) == [job.pid])
    assert "still running" in node.say("recover", OUTPUT) and node.ledgers()
    go()
    Path("end").touch()
    job.wait()
    node.say("recover", OUTPUT)
    assert Report().site("take_one")["live"] == 20 * MIB and Report().ends() == [("exit", 0)]


def test_a_rank_that_could_only_spool_its_end_is_added_too(node):
    node.start(*mpirun(2, *memtrace(RESIDENT, "burst", 20)))
    wait_until_calm(2)
    kill_all([helper("aggregator", 0)])
    os.kill(helper("agent", 0), signal.SIGSTOP)
    go()
    Path("end").touch()
    wait_until(lambda: ready(100) and not list(node.shm.glob("*/*/rank-1")), "rank 1 to spool")
    kill_all(own_processes())
    wait_until_nothing_runs()
    node.say("recover", OUTPUT)
    report = Report()
    assert report.site("take_one")["live"] == 40 * MIB and report.ends() == [("exit", 0)] * 2
    assert [(gap["kind"], gap["ranks"]) for gap in report["gaps"]] == [("recovered", [0])]


def test_a_ledger_outlives_an_agent_that_has_read_its_end_but_not_delivered_it(node):
    node.start(*memtrace(RESIDENT, "burst", 20))
    wait_until_calm()
    agent = helper("agent", 0)
    freeze("memtrace-aggreg")
    go()
    Path("end").touch()
    wait_until(lambda: ".ledger" not in run("ls", "-l", f"/proc/{agent}/fd", status=None).stdout, "the last reading")
    burst_and_die()
    node.say("recover", OUTPUT)
    assert Report().site("take_one")["live"] == 20 * MIB and Report().ends() == [("exit", 0)]


def test_a_file_that_lacks_only_its_last_commit_is_finished(node):
    job = node.start(*memtrace(RESIDENT, "burst", 20))
    wait_until_calm()
    (rank,) = node.shm.glob("*/*/rank-0")
    shutil.copytree(rank, "kept", symlinks=True)
    go()
    Path("end").touch()
    job.wait()
    wait_until_nothing_runs()
    # As if all had been killed between the commit of its end and the agent's hearing of that.
    shutil.copytree("kept", rank, symlinks=True)
    with h5py.File(OUTPUT, "r+") as file:
        file.attrs.modify("finished", 0)
    node.say("recover", OUTPUT)
    assert node.ask("oom")["collection"] == "ended" and not hidden_files() and not node.ledgers()
    assert Report().site("take_one")["live"] == 20 * MIB and Report().job["complete"]


def test_an_exec_and_a_child_that_no_agent_saw_are_recovered(node):
    script = f"{RESIDENT} hold_and_wait 8; {RESIDENT} hold 3; exec {RESIDENT} burst 30"
    node.start(*memtrace("sh", "-c", script))
    wait_until_calm()
    freeze("memtrace-agent", "memtrace-aggreg")
    burst_and_die()
    node.say("recover", OUTPUT)
    report = Report()
    assert report.site("take_one")["live"] == 30 * MIB and report.site("hold_heap")["allocated"] == 19 * MIB
    assert report.ranks[0]["heap"]["live"] >= 38 * MIB


@pytest.mark.parametrize(
    "state, verdict, certain", [("OUT_OF_MEMORY", "host_heap", True), ("TIMEOUT", "unknown", False)]
)
def test_slurms_accounting_has_the_last_word(node, state, verdict, certain):
    step = {"JOB_ID": 77, "STEP_ID": 0, "STEPID": 0, "PROCID": 0, "STEP_NUM_TASKS": 1, "JOB_NODELIST": "cn1"}
    variables = {f"SLURM_{name}": value for name, value in step.items()}
    # Under a batch system the aggregator listens on TCP, so the job has a network of its own.
    node.prefix.insert(node.prefix.index("--mount"), "--net")
    die_unseen(node, "--mem-limit", "160M", env=variables)
    node.say("recover", OUTPUT)
    Path("bin").mkdir()
    Path("bin/sacct").write_text(f"#!/bin/sh\necho '77|FAILED|cn1'; echo '77.0|{state}|cn1'; echo '77.1|RUNNING|cn1'\n")
    os.chmod("bin/sacct", 0o755)
    result = node.ask("oom", env={"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"})
    assert (result["verdict"], result["certain"], result["slurm_state"]) == (verdict, certain, state)


def test_each_node_adds_its_own_ranks_at_the_same_time(namespaces):
    script = """
        mpirun -n 4 "$1" -o job.h5 "$2" burst 20 &
        until [ -e ready.103 ] && [ -e ready.102 ] && [ -e ready.101 ] && [ -e ready.100 ]; do sleep 0.02; done
        kill_the_job
        "$1" oom job.h5 --json >before.json
        for host in node1 node2; do "$CLUSTER_RSH" $host "$1 recover $PWD/job.h5" & both+=" $!"; done
        wait $both"""
    job = on_two_hosts(KILL_THE_JOB + script, MEMTRACE, RESIDENT)
    wait_until_calm(4)
    freeze("memtrace-agent", "memtrace-aggreg")
    go()
    job.wait()
    assert json.loads(Path("before.json").read_text())["recover"]["hosts"] == ["node1", "node2"]
    shutil.copy(OUTPUT, "alone.h5")
    assert not hidden_files() and Report(file="alone.h5").site("take_one")["live"] == 80 * MIB

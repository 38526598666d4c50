"""Large programs and large jobs."""
from pathlib import Path

import h5py
import pytest
from harness import BUILD, KNOWN, MEMTRACE, MIB, MPI_C, OUTPUT, PROGRAMS, Report, Running, ask, forget_ledgers
from harness import kill_all, memtrace, on_two_hosts, own_processes, profile, ready, run, show, wait_until

ON_HOSTS = pytest.mark.usefixtures("namespaces")
ELSEWHERE = 'mpirun -n 4 -x MEMTRACE_RSH="$CLUSTER_RSH" "$1" -v --aggregator-host "$3" -o {} "$2" {}'


def assert_whole(report):
    assert report.job["complete"] and report.site("hold_by_rank")["live"] == 10 * MIB


def test_a_thousand_threads_are_counted_exactly_in_bounded_memory():
    report = profile("--exact", KNOWN, "many_threads", 1000)
    assert report.totals("hold_in_thread") == (100_000, 100_000_000, 100_000_000)
    assert report.ranks[0]["overhead"]["bytes"] < 32 * MIB and report.warnings == ""


@pytest.mark.full
@pytest.mark.parametrize("mode, most", [([], 4 * MIB), (["--exact"], 1024 * MIB)])
def test_fifty_million_live_blocks_are_estimated_and_the_report_says_so(mode, most):
    report = profile(*mode, KNOWN, "many_live", 50_000_000)
    site = report.site("keep_tiny")
    assert abs(site["live"] - 2_400_000_000) < 3 * site["live_error"] < 240_000_000
    assert report.ranks[0]["overhead"]["bytes"] < most and not report.ranks[0]["heap"]["exact"]
    assert ("too many live blocks" in report.warnings) == bool(mode)


@pytest.mark.full
@pytest.mark.parametrize("stacks", [1_000_000, 2_000_000])
def test_a_million_stacks_are_kept_and_those_beyond_are_counted_without_one(stacks):
    report = profile("--exact", KNOWN, "many_stacks", stacks)
    assert report.job["complete"] and report.ranks[0]["heap"]["live"] == 24 * stacks
    assert report.site("branch")["allocations"] == pytest.approx(min(stacks, 1 << 20), abs=16)
    assert ("no room for more call stacks" in report.warnings) == (stacks > 1 << 20)
    assert report.ranks[0]["overhead"]["bytes"] < 768 * MIB


def test_real_ranks_of_a_huge_job_are_outlines_unless_they_differ_or_are_asked_for():
    def whole_after_snapshot(*chosen):
        run(MEMTRACE, "ctl", "snapshot", OUTPUT, *chosen)
        with h5py.File(OUTPUT) as job:
            return set(job["processes"]["rank"]) if len(job["ranks"]) == 6 else set()

    def ranks_that_leak():
        whole = whole_after_snapshot()
        leaks = [leak["ranks"] for leak in ask("leaks")["leaks"] if leak["function"] == "keep_a_block"]
        return leaks == [[4, 5]] and len(whole) == 2 and whole

    for rank in range(6):
        program = [PROGRAMS / "gapped", "calm"] if rank < 4 else [PROGRAMS / "attached", "leak", "none"]
        Running(*memtrace(*program), env={"MEMTRACE_JOB_RANK": rank, "MEMTRACE_JOB_SIZE": 20_000, "MEMTRACE_JOB_ID": 1})
    ready()
    wait_until(Path(OUTPUT).exists)
    whole = wait_until(ranks_that_leak)
    report = Report()
    assert report.site("hold")["live"] == 4 * 4 * MIB and "4 of 6 ranks are stored in outline" in report.warnings
    stacks = run(MEMTRACE, "export", OUTPUT, "--format", "folded", "-o", "-").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in stacks if ";hold (" in line) == report.site("hold")["at_peak"]
    outline = min({0, 1, 2, 3} - whole)
    assert report.ranks[outline]["like"] in whole and len({rank["pid"] for rank in report.ranks}) == 6
    assert Report("--ranks", str(outline)).site("hold")["live"] == 4 * MIB
    assert outline in whole_after_snapshot("--ranks", outline)
    forget_ledgers()
    kill_all(own_processes())


@ON_HOSTS
@pytest.mark.full
@pytest.mark.parametrize("ranks", [10_000, 100_000])
def test_a_small_leak_on_one_of_very_many_ranks_is_found_with_its_line(ranks):
    on_two_hosts('"$@"', BUILD / "libexec/memtrace/memtrace-load-generator", ranks, 1, OUTPUT, 2500).wait()
    (leak,) = ask("leaks")["leaks"]
    assert (leak["ranks"], leak["line"], leak["bytes_per_s"]) == ([7], 4711, pytest.approx(2048, rel=0.05))


@ON_HOSTS
@pytest.mark.full
@pytest.mark.parametrize("nodes", [1, 313])
def test_nodes_that_fill_among_ten_thousand_ranks_are_named_though_all_is_killed_at_once(nodes):
    generator = BUILD / "libexec/memtrace/memtrace-load-generator"
    job = on_two_hosts('"$@"', generator, 10_000, 1, OUTPUT, 2500, nodes, env={"CLUSTER_TIMEOUT": 600}).wait(
        timeout=600
    )
    print(job.stdout, job.stderr)
    result = ask("oom")
    assert (result["verdict"], result["certain"], result["collection"]) == ("host_heap", False, "dead")
    assert result["host"] == "node0312" or nodes > 1
    assert result["used"] > 0.99 * result["limit"] and result["sites"][0]["stack"][0]["offset"] == 4712


@ON_HOSTS
def test_each_node_reads_the_rendezvous_and_connects_once():
    script = 'mpirun -n 8 --map-by node strace -ff -qq -ttt -o "$PWD/trace" -e openat,connect "$1" -o job.h5 true'
    on_two_hosts(script, MEMTRACE).wait()
    assert len(Report().ranks) == 8
    calls = run("sh", "-c", "grep '' trace.*").stdout.splitlines()
    reads = {}
    for call in calls:
        if "/.memtrace." in call and '.rendezvous", O_RDONLY' in call and "= -1" not in call:
            reader, moment = call.split()[0].split(":")
            reads.setdefault(reader, []).append(float(moment))
    # Only a leader reads it, and again only after a second without an answer.
    assert 1 <= len(reads) <= 2
    assert all(later - earlier > 0.9 for each in reads.values() for earlier, later in zip(each, each[1:]))
    # A node whose leader has ended takes another, which connects anew.
    assert 1 <= len([call for call in calls if "10.77.0.1" in call]) <= 4


@ON_HOSTS
@pytest.mark.parametrize("host", ["login", "node2"])
def test_the_aggregator_runs_on_the_host_that_is_named(host):
    script = f"""echo 'ls /dev/shm/memtrace-*/*/aggregator*' > look
        sleep infinity & echo $! > "$CLUSTER_DIR/login.pid"
        printf '#!/bin/sh\\numask 0; exec "%s" "$@"' "$CLUSTER_RSH" > rsh; chmod +x rsh; umask 027
        {ELSEWHERE.replace("$CLUSTER_RSH", "$PWD/rsh").format("job.h5", "wait")} &
        until [ -e ready.3 ] && [ -e job.h5 ]; do sleep 0.02; done
        for host in login node1 node2; do
            if "$CLUSTER_RSH" $host "sh $PWD/look" > /dev/null; then echo $host >> listeners; fi
        done
        touch go; wait $!"""
    job = on_two_hosts(script, MEMTRACE, MPI_C, host).wait()
    assert_whole(Report())
    assert open("listeners").read() == f"{host}\n" and Report().warnings == "" and "4 ranks on 2 nodes" in job.stderr
    assert Path(OUTPUT).stat().st_mode & 0o777 == 0o640  # by the job's umask, and not that of a login there


@ON_HOSTS
@pytest.mark.parametrize(
    "host, folder, words", [("absent", ".", "cannot reach absent"), ("node2", "$CLUSTER_LOCAL", "does not share")]
)
def test_an_aggregator_that_cannot_move_stays_and_says_why(host, folder, words):
    script = f"""{ELSEWHERE.format(f"{folder}/moved.h5", "plain")}
        "$CLUSTER_RSH" node1 "cd $PWD; cp {folder}/moved.h5 job.h5" """
    assert words in " ".join(on_two_hosts(script, MEMTRACE, MPI_C, host).wait().stderr.split())
    assert_whole(Report())


def test_the_aggregators_host_must_be_one():
    assert "is not one host" in run(MEMTRACE, "--aggregator-host", "cn[1-2]", "true", status=2).stderr
    assert "where it is typed" in run(MEMTRACE, "attach", "--pid", 1, "--aggregator-host", "cn1", status=2).stderr


@ON_HOSTS
def test_an_aggregator_that_is_short_of_descriptors_says_so_and_nothing_is_lost():
    script = """mpirun -n 4 prlimit --nofile=64 "$1" -o job.h5 sh -c 'until [ -e go ]; do sleep 0.05; done' &
        until "$1" report job.h5 | grep -q 'may open only'; do sleep 0.1; done; touch go; wait $!"""
    job = on_two_hosts(script, MEMTRACE).wait()
    assert "may open only 64 files" in show("report") and "memtrace merge" in job.stderr
    run("sh", "-c", '"$0" merge *.spool -o job.h5', MEMTRACE)
    assert Report().ends() == [("exit", 0)] * 4

"""Jobs on two test hosts, which are network namespaces."""
import re
from pathlib import Path

import pytest
from harness import MEMTRACE, MIB, MPI_C, OUTPUT, Report, go, on_two_hosts, ready, report_when, run, wait_until

pytestmark = pytest.mark.usefixtures("namespaces")
PROFILE = 'mpirun -n 4 "$1" -o job.h5 "$2"'
AFTER = 'after() { until [ -e "$1" ]; do sleep 0.02; done; };'


def assert_whole(report):
    assert report.job["complete"]
    assert [rank["host"] for rank in report.ranks] == ["node1", "node1", "node2", "node2"]
    assert [(node["host"], node["ranks"]) for node in report["nodes"]] == [("node1", [0, 1]), ("node2", [2, 3])]
    assert report.site("hold_by_rank")["live"] == 10 * MIB


def test_hosts_meet_through_a_shared_folder():
    job = on_two_hosts(f"{PROFILE} plain", MEMTRACE, MPI_C).wait()
    assert_whole(Report())
    assert job.stderr.count("memtrace:") == 1 and "4 ranks on 2 nodes" in job.stderr


def test_a_shared_folder_needs_no_mpi():
    on_two_hosts(PROFILE, MEMTRACE, "hostname").wait()
    assert [rank["host"] for rank in Report().ranks] == ["node1", "node1", "node2", "node2"]


def test_hosts_with_no_shared_folder_meet_through_pmix():
    script = """mpirun -n 4 "$1" -o "$CLUSTER_LOCAL/job.h5" "$2" plain
                "$CLUSTER_RSH" node1 "cp $CLUSTER_LOCAL/job.h5 $PWD"
                "$CLUSTER_RSH" node2 "ls -A $CLUSTER_LOCAL" """
    assert on_two_hosts(script, MEMTRACE, MPI_C).wait().stdout == "sum 6\n"
    assert_whole(Report())


def test_unreachable_interfaces_are_passed_over():
    script = f"""
        "$CLUSTER_RSH" node1 'ip link add dead0 type veth peer name dead1; ip addr add 10.98.0.1/24 dev dead0
                              ip addr add 10.99.0.1/24 dev dead1; ip link set dead0 up; ip link set dead1 up'
        "$CLUSTER_RSH" node2 'ip route add 10.98.0.0/24 via 10.77.0.99'
        export OMPI_MCA_btl_tcp_if_include=10.77.0.0/24 OMPI_MCA_oob_tcp_if_include=10.77.0.0/24
        {PROFILE} plain"""
    on_two_hosts(script, MEMTRACE, MPI_C).wait()
    assert_whole(Report())


def test_hosts_whose_clocks_differ_share_one_time_line():
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("this kernel has no time namespaces")
    Path("shifted").write_text('[ "$(hostname)" = node1 ] || set -- unshare --time --monotonic 86400 "$@"; exec "$@"')
    on_two_hosts('mpirun -n 4 sh shifted "$1" -o job.h5 "$2" plain', MEMTRACE, MPI_C).wait()
    report = Report()
    assert_whole(report)
    # No rank returns from MPI_Init before every rank has called it.
    called, returned = ([rank["phases"][f"mpi_init_{at}_s"] for rank in report.ranks] for at in ("called", "returned"))
    assert max(called) < min(returned) + 0.1 and report.job["duration_s"] < 100


def test_a_cut_network_is_healed_with_nothing_lost():
    script = f"""{AFTER} {PROFILE} wait &
                 after cut; ip link set v2 down; after heal; ip link set v2 up; wait $!"""
    job = on_two_hosts(script, MEMTRACE, MPI_C)
    report_when(lambda report: len(report.ranks) == 4)
    ready(3)
    Path("cut").touch()
    wait_until(lambda: len(list(Path().glob("*.spool/*.part"))) == 2, "node2's spools")
    Path("heal").touch()
    wait_until(lambda: not list(Path().glob("*.spool")), "the spools to go")
    go()
    job.wait()
    assert_whole(Report())
    assert Report().site("hold_late")["ranks"] == [0, 1, 2, 3]


def test_when_rank_zeros_node_is_lost_the_others_data_is_merged():
    script = f"""{AFTER} {PROFILE} wait &
        after lose
        node1=$(readlink "/proc/$(cat "$CLUSTER_DIR/node1.pid")/ns/uts")
        lost=$(for p in /proc/[0-9]*; do [ "$(readlink "$p/ns/uts")" != "$node1" ] || echo "${{p#/proc/}}"; done)
        kill -STOP $lost; kill -KILL $lost; after finish"""
    job = on_two_hosts(script, MEMTRACE, MPI_C)
    report_when(lambda report: [site["ranks"] for site in report.sites_in("hold_by_rank")] == [[0, 1, 2, 3]])
    Path("lose").touch()
    wait_until(lambda: list(Path().glob("*.spool/announced")) and len(list(Path().glob("*.spool/*.part"))) == 2)
    (spool,) = Path().glob("*.spool")
    run(MEMTRACE, "merge", spool, "-o", OUTPUT)
    Path("finish").touch()
    job.wait()
    report = Report()
    # The second of node2's agents may not yet have spooled its rank's end.
    assert re.search(r"data of ranks (0-1|0-2|0-1,3) stops early", report.warnings) and not report.job["complete"]
    assert report.site("hold_by_rank")["live"] == 10 * MIB


@pytest.mark.parametrize("name", ["LOGIN", "localhost", "Login.cluster.example."])
def test_a_node_is_chosen_by_any_of_its_names(name):
    on_two_hosts('"$@"', MEMTRACE, "-o", OUTPUT, "--nodes", name, "true").wait()
    assert [rank["host"] for rank in Report().ranks] == ["login"]


def test_nodes_that_have_no_rank_are_named():
    job = on_two_hosts('"$@"', MEMTRACE, "--nodes", "node2", "echo", "fine").wait()
    assert job.stdout == "fine\n" and "--nodes does not choose login" in job.stderr
    job = on_two_hosts('mpirun -n 4 "$@"', MEMTRACE, "--nodes", "nod2", "true").wait()
    assert job.stderr.count("--nodes names nod2, where no rank") == 1 and not list(Path().glob("*.h5"))
    on_two_hosts('mpirun -n 4 "$@"', MEMTRACE, "-o", OUTPUT, "--nodes", "NODE2,nod1", MPI_C, "plain").wait()
    assert Report().job["chosen_ranks"] == [2, 3] and "--nodes names nod1, where no rank" in Report().warnings

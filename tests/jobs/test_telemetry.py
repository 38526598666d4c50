"""Host telemetry against known loads."""
import os
import signal
from pathlib import Path

import pytest
from harness import MEMTRACE, MIB, OUTPUT, PROGRAMS, Report, Running, go, memtrace, mpirun, on_two_hosts, profile, ready
from harness import report_when, run, show
from pytest import approx

LOADED = PROGRAMS / "loaded"


def gauges(report, name):
    return [gauge for gauge in report["telemetry"]["gauges"] if gauge["name"] == name]


def gauge(report, name):
    (found,) = gauges(report, name)
    return found


def calls(report, name):
    return [row for row in report["telemetry"]["os_calls"] if row["call"] == name]


def test_nothing_is_recorded_unless_it_is_asked_for():
    assert not any(profile(LOADED, "waits")["telemetry"].values())


@pytest.mark.parametrize("hertz", [1, 50])
def test_a_ranks_cpu_memory_and_writes_are_counted_once_with_its_childs(hertz):
    report = profile("--host-sys", " CPU, mem,disk,", f"--host-sys-usage-freq={hertz}", LOADED, "works", "a", "b")
    cpu = gauge(report, "cpu")
    assert 0.97 < cpu["mean"] / 100 * (cpu["to_s"] - cpu["from_s"]) < 1.4
    assert cpu["count"] <= hertz * report.job["duration_s"] + 3
    assert gauge(report, "io_written")["total"] == approx(32 * MIB, rel=0.01)
    in_memory = run("stat", "-f", "-c", "%T", ".").stdout.strip() == "tmpfs"
    # The file system's own blocks count too. A child that was counted twice would add 16 MiB.
    assert 0 <= gauge(report, "disk_written")["total"] / MIB + 0.5 - (0 if in_memory else 32) < 12
    assert hertz == 1 or 128 * MIB < gauge(report, "memory")["max"] < 150 * MIB
    assert "32.0 MiB" in show("report")


def test_bytes_sent_on_loopback_are_counted_once_for_the_node(namespaces):
    command = memtrace("--host-sys", "network", LOADED, "sends", 64)
    job = Running(*namespaces, "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-", *command)
    report_when(lambda report: report.ranks and report.job["duration_s"] > 0.1 and Path("ready.0").exists())
    go()
    job.wait()
    for name in ("net_sent", "net_received"):
        assert (gauge(Report(), name)["subject"], gauge(Report(), name)["total"]) == ("lo", approx(64 * MIB, rel=0.02))


def test_sleeps_and_lock_waits_are_timed_for_each_thread():
    report = profile("--host-sys", "osrt", LOADED, "waits")
    (sleeps,), (unlinks,) = calls(report, "nanosleep"), calls(report, "unlink")
    assert (sleeps["count"], sleeps["thread"], unlinks["count"]) == (5, report.ranks[0]["pid"], 1000)
    assert 0.04 <= sleeps["min_s"] <= sleeps["mean_s"] <= sleeps["max_s"]
    blocked, free = calls(report, "pthread_mutex_lock")
    assert blocked["thread"] != sleeps["thread"] == free["thread"] and blocked["total_s"] >= sleeps["total_s"]
    slow = [call for call in report["telemetry"]["slow_calls"] if call["call"] == "nanosleep"]
    assert sum(call["seconds"] for call in slow) == approx(sleeps["total_s"])
    assert all(0 < call["time_s"] < report.job["duration_s"] for call in slow)


def test_the_calls_of_threads_beyond_the_limit_are_summed():
    rows = calls(profile("--host-sys", "osrt", LOADED, "many_threads", 1500), "getppid")
    assert sum(row["count"] for row in rows) == 1500 and [row["thread"] for row in rows].count(None) == 1


def test_an_mpi_job_gives_the_same_result_with_its_calls_timed():
    command = [PROGRAMS / "mpi_soak", 1]
    go()
    report = profile("--host-sys", "osrt,cpu", *command, ranks=2)
    assert {row["rank"] for row in calls(report, "pthread_create")} == {0, 1}


def test_every_process_of_the_node_is_read_whatever_its_name():
    name = "a) R 1 (b\tc"
    neighbour = Running(LOADED, "is_named", name)
    ready()
    job = Running(MEMTRACE, "system", "-o", OUTPUT)
    report_when(lambda report: report["telemetry"]["processes"])
    run("sh", "-c", "for i in $(seq 200); do /bin/true; done")  # they vanish under the scan
    go()
    ready(1)

    def neighbour_in(report):
        return next(process for process in report["telemetry"]["processes"] if process["pid"] == neighbour.pid)

    report_when(lambda report: neighbour_in(report)["cpu_s"] > 0.45)
    os.kill(job.pid, signal.SIGINT)
    job.wait()
    report = Report()
    assert (report.job["mode"], report.job["complete"], report.warnings) == ("system", True, "")
    seen = neighbour_in(report)
    assert (seen["command"], seen["cpu_s"], seen["rss"]) == (name, approx(0.55, abs=0.1), approx(66 * MIB, rel=0.05))
    total = int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    assert gauge(report, "node_mem_total")["last"] == total
    shares = [each["mean"] for each in report["telemetry"]["gauges"] if each["name"].startswith("node_cpu_")]
    assert sum(shares) == approx(100) and gauge(report, "node_cpu_user")["mean"] > 0
    assert "a) R 1 (b\\x09c" in show("report", OUTPUT, "--all")


def test_system_follows_one_process_and_times_its_calls_by_an_attach():
    neighbour = Running(LOADED, "is_named", "one")
    ready()
    run(MEMTRACE, "system", "-o", OUTPUT, "--host-sys-pid", neighbour.pid, "--sys-period=0.3")
    report = Report()
    assert [process["pid"] for process in report["telemetry"]["processes"]] == [neighbour.pid]
    assert gauge(report, "memory")["mean"] == approx(66 * MIB, rel=0.05)
    job = Running(MEMTRACE, "system", "-o", "calls.h5", "--host-sys-pid", neighbour.pid, "--host-sys", "osrt")
    report_when(lambda report: calls(report, "usleep"), "calls.h5")
    os.kill(job.pid, signal.SIGINT)
    job.wait()
    go()
    ready(1)


def test_system_under_mpirun_records_each_node_once(namespaces):
    command = [MEMTRACE, "system", "-o", OUTPUT, "--duration", "1", "--host-sys-usage", "mem"]
    on_two_hosts('mpirun -n 3 "$@"', *command).wait()
    assert sorted(each["host"] for each in gauges(Report(), "node_mem_total")) == ["node1", "node2"]


def test_another_agent_takes_over_the_node_when_its_watcher_ends():
    # Rank 0 is the watcher, as rank 1 starts only once there is a file.
    late = f'until [ "$OMPI_COMM_WORLD_RANK" = 0 ] || [ -e {OUTPUT} ]; do sleep 0.05; done; exec "$@"'
    program = 'until [ -e "end.$OMPI_COMM_WORLD_RANK" ]; do sleep 0.05; done'
    job = Running(*mpirun(2, "sh", "-c", late, "-", *memtrace("--host-sys-usage", "mem", "sh", "-c", program)))
    report_when(lambda report: len(report.ranks) == 2)
    Path("end.0").touch()
    report_when(lambda report: gauge(report, "node_mem_total")["to_s"] > report.ranks[0]["end_s"] + 1)
    Path("end.1").touch()
    job.wait()


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--host-sys-usage-freq", "51"], "'51' is not a whole number from 1 to 50"),
        (["--host-sys", "cpu,gpu"], "'gpu' is not a probe"),
        (["--host-sys-usage", "disk"], "choose from cpu, mem"),
        (["--host-sys", "cpu"], "--host-sys needs a process"),
        (["--host-sys-pid", "4194305"], "there is no process 4194305"),
        (["--devices", "metal"], "'metal' is neither a driver nor"),
    ],
)
def test_a_bad_option_is_named(arguments, words):
    assert words in show("system", *arguments, status=2)
    assert not list(Path().glob("*.h5"))

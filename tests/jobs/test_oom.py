"""`memtrace oom`: real refusals and real kills. Control groups are folders that look like them, unless
MEMTRACE_TEST_CGROUP names a real one that the test may make a group in."""
import os
import signal
from pathlib import Path

import pytest
from harness import (
    MIB,
    MPI_C,
    OUTPUT,
    PROGRAMS,
    Report,
    Running,
    ask,
    go,
    line_of,
    memtrace,
    mpirun,
    profile,
    ready,
    report_when,
    run,
    show,
    wait_until,
    wait_until_nothing_runs,
)

RESIDENT = PROGRAMS / "resident"
LIMITED = ["prlimit", f"--as={400 * MIB}", "--core=0"]


def verdict(result):
    return result["verdict"], result["limit_source"], result["limit"], result["requested"]


@pytest.mark.parametrize(
    "command, call, size, source, mark",
    [
        ([*LIMITED, RESIDENT, "refused", 8 * MIB], "malloc", 8 * MIB, "resident.c", "refused"),
        ([*LIMITED, RESIDENT, "refused", 900], "malloc", 900, "resident.c", "refused"),
        ([RESIDENT, "refused", 900, "by itself"], "malloc", 900, "resident.c", "refused"),
        ([*LIMITED, RESIDENT, "mapping_refused"], "mmap", 64 * MIB, "resident.c", "map"),
        ([*LIMITED, PROGRAMS / "refused_cxx"], "malloc", 32 * MIB, "refused.cpp", "frames"),
        ([*LIMITED, PROGRAMS / "refused_fortran"], "malloc", 1_600_000_000, "refused.f90", "field"),
    ],
)
def test_a_refusal_under_ulimit_has_its_size_its_line_and_its_limit(command, call, size, source, mark):
    job = run(*memtrace(*command), status=None)
    result = ask("oom")
    assert verdict(result) == ("host_mapped" if call == "mmap" else "host_heap", "rlimit_as", 400 * MIB, size)
    failure = result["failure"]
    assert (result["rank"], failure["call"], failure["line"], result["survived"]) == (
        0,
        call,
        line_of(source, mark),
        [],
    )
    assert (
        "Out of memory" in job.stderr and "Next: memtrace oom" in job.stderr and "ulimit -v of 400 MiB" in show("oom")
    )
    if size < 400 * MIB:
        assert failure["virtual"] > 300 * MIB and result["components"]["app"] > 250 * MIB
        assert result["sites"][0]["line"] == failure["line"] and result["overhead"] > 0


def test_a_failure_that_the_program_survives_is_a_note_and_an_absurd_size_suggests_a_bug():
    profile(RESIDENT, "absurd", -8)
    result = ask("oom")
    (note,) = result["survived"]
    assert (result["verdict"], note["function"], note["absurd"]) == ("none", "try_size", True)
    profile("--force", RESIDENT, "absurd", -8, "crash", status=-signal.SIGSEGV)
    assert ask("oom")["verdict"] == "host_heap" and "AddressSanitizer" in show("oom")


def test_the_rank_that_was_refused_is_told_from_those_that_the_launcher_ended():
    profile("prlimit", f"--as={8 << 30}", MPI_C, "refused", 2, ranks=4, status=None)
    report = report_when(lambda report: report.job["complete"])
    result = ask("oom")
    assert (result["verdict"], result["rank"], result["ended_by_launcher"]) == ("host_heap", 2, [0, 1, 3])
    assert [rank["end"]["cause"] for rank in report.ranks] == ["launcher", "launcher", None, "launcher"]


def test_too_many_mappings_names_that_limit():
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    if limit > 1_100_000:
        pytest.skip("vm.max_map_count is too high to reach")
    profile(RESIDENT, "too_many_mappings", status=1)
    result = ask("oom")
    assert verdict(result) == ("host_mapped", "max_map_count", limit, 4096) and result["failure"]["function"] == "map"


def in_own_mounts(namespaces, script, *command):
    return Running(*namespaces, "--mount", "sh", "-ec", script + '; exec "$@"', "-", *command)


@pytest.mark.parametrize(
    "command, function",
    [(memtrace(RESIDENT, "fill_shm"), "map"), (mpirun(2, *memtrace(MPI_C, "window")), "share_window")],
)
def test_a_window_that_fills_dev_shm_names_that_limit_and_the_site(namespaces, command, function):
    in_own_mounts(namespaces, "ulimit -c 0; mount -t tmpfs -o size=32m tmpfs /dev/shm", *command).wait(None)
    report_when(lambda report: report.job["complete"])
    result = ask("oom")
    assert verdict(result)[:3] == ("host_mapped", "dev_shm", 32 * MIB)
    assert (result["failure"] or result["sites"][0])["function"] == function


def test_a_sigkill_that_the_kernel_did_not_count_is_no_oom_kill_and_near_the_limit_is_unknown():
    job = Running(*memtrace(RESIDENT, "hold_and_wait", 100))
    report_when(lambda report: report.sites_in("hold_heap") and report.ranks[0]["peak"]["rss"] > 100 * MIB)
    assert ask("oom")["verdict"] == "unknown" and "still running" in show("oom")
    os.kill(ready(), signal.SIGKILL)
    job.wait(-signal.SIGKILL)
    assert (ask("oom")["verdict"], ask("oom")["rank"], Report().ends()) == ("none", 0, [("signal", 9)])
    assert verdict(ask("oom", OUTPUT, "--mem-limit", "110M")) == ("unknown", "given", 110 * MIB, None)


class Group:
    """A folder with the files of a cgroup, which a job sees in the place of its own."""

    def __init__(self, version, limit):
        self.version = version
        self.folder = Path("cgroup/memory" if version == 1 else "cgroup")
        self.folder.mkdir(parents=True)
        (self.folder / "memory.stat").write_text(f"inactive_file {30 * MIB}\ntotal_inactive_file {30 * MIB}\n")
        (self.folder / ("memory.limit_in_bytes" if version == 1 else "memory.max")).write_text(f"{limit}\n")
        self.count_kills(5)

    def count_kills(self, count):
        Path("count").write_text(f"under_oom 0\noom_kill {count}\n")
        os.rename("count", self.folder / ("memory.oom_control" if self.version == 1 else "memory.events"))

    def run(self, namespaces, *command):
        return in_own_mounts(namespaces, "mount --rbind cgroup /sys/fs/cgroup", *command)

    def kill(self, pid):
        self.count_kills(6)
        os.kill(pid, signal.SIGKILL)


@pytest.fixture
def group():
    """Of the version that this machine has, since /proc/PID/cgroup says which. The unit tests cover both."""
    return Group(1 if ":memory:" in Path("/proc/self/cgroup").read_text() else 2, 200 * MIB)


def test_a_kill_that_the_cgroup_counted_is_an_oom_kill_of_that_rank_alone(namespaces, group):
    job = group.run(namespaces, *mpirun(4, *memtrace(MPI_C, "wait")))
    report_when(lambda report: len(report.sites_in("hold_by_rank")) and len(report.ranks) == 4)
    group.kill(ready(3))
    job.wait(None)
    report = report_when(lambda report: report.job["complete"])
    result = ask("oom")
    assert verdict(result) == ("host_heap", "cgroup", 200 * MIB, None) and report["nodes"][0]["limit"] == 200 * MIB
    assert (result["rank"], result["ended_by_launcher"]) == (3, [0, 1, 2]) and report.ends()[3] == ("oom", 9)
    assert (
        "hold_by_rank" in [site["function"] for site in result["recent_growth"]]
        and result["components"]["app"] > 10 * MIB
    )
    assert ask("peak")["ranks"][0]["page_cache"] == 30 * MIB and "the kernel killed rank 3" in " ".join(
        job.stderr.split()
    )


def test_another_process_that_took_the_memory_is_named(namespaces, group):
    Running(RESIDENT, "hold_and_wait", 150, 1)
    (group.folder / "cgroup.procs").write_text(f"{ready(1)}\n")
    job = group.run(namespaces, *memtrace("sh", "-c", f"{RESIDENT} hold_and_wait 20; exit $?"))
    report_when(lambda report: report.sites_in("hold_heap"))
    group.kill(ready())
    job.wait(137)
    result = ask("oom")
    assert result["verdict"] == "other_process" and result["other_processes"][0]["pid"] == ready(1)
    assert f"resident (pid {ready(1)}), which is not part of the job" in job.stderr


def test_with_no_counter_a_sigkill_is_unknown(namespaces):
    Path("vmstat").touch()
    script = "mount -t tmpfs tmpfs /sys/fs/cgroup; mount --bind vmstat /proc/vmstat"
    job = in_own_mounts(namespaces, script, *memtrace(RESIDENT, "hold_and_wait", 10))
    os.kill(ready(), signal.SIGKILL)
    job.wait(-signal.SIGKILL)
    assert ask("oom")["verdict"] == "unknown" and "count of OOM kills could not be read" in show("oom")


def test_it_warns_once_while_the_job_runs():
    job = Running(*mpirun(2, *memtrace("--mem-limit", "400M", RESIDENT, "grow")))
    wait_until(lambda: "limit of 400 MiB is reached in about" in job.stderr)
    report_when(lambda report: report["nodes"][0]["peak"] > 300 * MIB)
    go()
    assert job.wait().stderr.count("is reached in about") == 1


def test_a_real_cgroup_limit():
    if "MEMTRACE_TEST_CGROUP" not in os.environ:
        pytest.skip("set MEMTRACE_TEST_CGROUP to a memory cgroup that this user may make a group in")
    folder = Path(os.environ["MEMTRACE_TEST_CGROUP"]) / f"memtrace-test-{os.getpid()}"
    folder.mkdir()
    try:
        for name, value in (("max", 200 * MIB), ("limit_in_bytes", 200 * MIB), ("swap.max", 0), ("swappiness", 0)):
            if (folder / f"memory.{name}").exists():
                (folder / f"memory.{name}").write_text(str(value))
        run(
            "sh",
            "-c",
            f'echo $$ >{folder}/cgroup.procs; exec "$@"',
            "-",
            *memtrace(RESIDENT, "grow"),
            status=-signal.SIGKILL,
        )
        assert verdict(ask("oom")) == ("host_heap", "cgroup", 200 * MIB, None)
    finally:
        wait_until_nothing_runs()
        folder.rmdir()

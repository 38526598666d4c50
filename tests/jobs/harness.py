"""Runs real jobs under memtrace, in a folder of the test's own, and reads their files as a user would."""
import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMTRACE_BUILD", SOURCE / "build"))
MEMTRACE = BUILD / "bin/memtrace"
RUNTIME = BUILD / "lib/libmemtrace.so"
PROGRAMS = BUILD / "tests/programs"
KNOWN, AWKWARD, MPI_C = (PROGRAMS / name for name in ("known", "awkward", "mpi_c"))
EXAMPLES, SUITE = BUILD / "examples", BUILD / "tests/suite"
OUTPUT = "job.h5"
MIB = 1 << 20
TIMEOUT_S = 120


class Running:
    """A command in a session of its own. Its output goes to files, so that nothing waits on a pipe."""

    count = 0

    def __init__(self, *command, env=None, **options):
        Running.count += 1
        self.streams = [Path(f"{name}.{Running.count}.txt").resolve() for name in ("stdout", "stderr")]
        with self.streams[0].open("w") as out, self.streams[1].open("w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, "start_new_session": True} | options
            environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
            self.process = subprocess.Popen([str(word) for word in command], env=environment, **options)
        self.pid = self.process.pid

    @property
    def stdout(self):
        return self.streams[0].read_text(errors="replace")

    @property
    def stderr(self):
        return self.streams[1].read_text(errors="replace")

    def wait(self, status=0, timeout=TIMEOUT_S):
        self.status = self.process.wait(timeout)
        assert status is None or self.status == status, self.stderr
        return self


def run(*command, status=0, timeout=TIMEOUT_S, **options):
    return Running(*command, **options).wait(status, timeout)


def memtrace(*arguments):
    return [MEMTRACE, "-o", OUTPUT, *arguments]


def mpirun(ranks, *command):
    return ["mpirun", "-n", ranks, *command]


def wait_until(condition, what="a condition"):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def ready(number=0):
    """The pid of the process that has reached announce_and_wait."""
    path = Path(f"ready.{number}")
    wait_until(path.exists, path)
    return int(path.read_text())


def go():
    Path("go").touch()


class Report(dict):
    def __init__(self, *options, file=OUTPUT):
        super().__init__(json.loads(subprocess.check_output([MEMTRACE, "report", file, "--json", "--all", *options])))
        self.job, self.ranks, self.sites = self["job"], self["ranks"], self["sites"]
        self.warnings = "\n".join(self.job["warnings"])

    def sites_in(self, function):
        return [site for site in self.sites if site["function"] == function]

    def site(self, function):
        (site,) = self.sites_in(function)
        return site

    def totals(self, function):
        """Allocations, bytes allocated and bytes live, over all lines of the function."""
        return tuple(sum(site[key] for site in self.sites_in(function)) for key in ("allocations", "allocated", "live"))

    def ends(self):
        return [(rank["end"]["kind"], rank["end"]["code"]) for rank in self.ranks]


def ask(command, *arguments, status=0):
    """The JSON of a command that reads job files."""
    return json.loads(run(MEMTRACE, command, *(arguments or [OUTPUT]), "--json", status=status).stdout)


def show(command, *arguments, status=0):
    """What such a command prints, on either stream, as one line."""
    done = run(MEMTRACE, command, *(arguments or [OUTPUT]), status=status)
    return " ".join((done.stdout + done.stderr).split())


def profile(*arguments, ranks=None, **options):
    command = memtrace(*arguments)
    run(*(mpirun(ranks, *command) if ranks else command), **options)
    return Report()


def report_when(condition, file=OUTPUT):
    """The first published report that meets the condition."""

    def attempt():
        report = Report(file=file) if Path(file).exists() else None
        return report if report and condition(report) else None

    return wait_until(attempt, f"a commit of {file}")


def attach_until(condition, *options, file=OUTPUT):
    """The report of an attach that lasts until it meets the condition, as a job's pace follows the machine's load."""
    Path(file).unlink(missing_ok=True)
    command = Running(MEMTRACE, "attach", "-o", file, *options)
    report_when(condition, file)
    os.kill(command.pid, signal.SIGINT)
    command.wait()
    return Report(file=file)


def line_of(program, mark):
    lines = (SOURCE / "tests/programs" / program).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"line: {mark}"))


def read_whole(file=OUTPUT):
    """Every table, through h5py, with the references between them checked."""
    with h5py.File(file, "r") as job:
        assert job.attrs["format"] == "memtrace"
        tables = {name: table[:] for name, table in job.items()}
    assert len(tables) >= 16
    for table, column, target in (
        ("usage", "process", "processes"),
        ("usage", "stack", "frames"),
        ("frames", "location", "locations"),
        ("samples", "series", "series"),
        ("symbols", "function", "names"),
        ("ranks", "node", "nodes"),
    ):
        assert (tables[table][column] < len(tables[target])).all()
    return tables


def own_processes():
    """The name and variables of each live process that this test started, by pid. They inherit its mark."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (folder / "environ").read_bytes().decode(errors="replace").split("\0")
            variables = dict(word.partition("=")[::2] for word in words)
            if variables.get("TEST_MARK") == os.environ["TEST_MARK"] and int(folder.name) != os.getpid():
                found[int(folder.name)] = (folder / "comm").read_text().strip(), variables
    return found


def helper(name, rank):
    """The pid of a rank's "agent" or "aggregator"."""

    def find():
        for pid, (command, variables) in own_processes().items():
            if command == f"memtrace-{name}"[:15] and variables.get("OMPI_COMM_WORLD_RANK", "0") == str(rank):
                return pid

    return wait_until(find, f"the {name} of rank {rank}")


def kill_all(pids):
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def wait_until_nothing_runs():
    wait_until(lambda: not own_processes(), "memtrace's processes to end")


def job_folder(file=OUTPUT):
    with h5py.File(file, "r") as job:
        return Path(f"/dev/shm/memtrace-{os.geteuid()}") / job.attrs["job_key"]


def forget_ledgers():
    """As on a node that is lost whole. Otherwise any later job of this user, as another test's, would recover them."""
    for remains in job_folder().glob("rank-*/remains"):
        remains.unlink()


def on_two_hosts(script, *arguments, **options):
    """Starts a shell script on the login host of two test hosts. "$@" is the arguments."""
    return Running(SOURCE / "tests/cluster/hosts.sh", "bash", "-ec", script, "-", *arguments, **options)

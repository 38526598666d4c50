"""Kills a job together with its memtrace, on a node of the test's own."""
import json
import os
import signal
from pathlib import Path

from harness import (
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    Running,
    go,
    kill_all,
    line_of,
    memtrace,
    mpirun,
    own_processes,
    ready,
    report_when,
    wait_until_nothing_runs,
)

RESIDENT = PROGRAMS / "resident"
TAKE = line_of("resident.c", "take")
# For a script on the test hosts. In their pid namespace, all processes are the test's.
KILL_THE_JOB = """kill_the_job() {
    all=$(grep -lE '^(memtrace|resident|orted|mpirun)' /proc/[0-9]*/comm | cut -d/ -f3)
    kill -STOP $all; kill -KILL $all
    for pid in $all; do while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.02; done; done
}"""


class Node:
    """A /dev/shm of the test's own, so that no other test's job comes upon the ledgers."""

    def __init__(self, namespaces, name):
        self.shm = Path(name).resolve()
        self.shm.mkdir()
        self.prefix = [*namespaces, "--mount", "sh", "-ec", 'mount --bind "$0" /dev/shm; exec "$@"', self.shm]

    def start(self, *command, **options):
        return Running(*self.prefix, *command, **options)

    def say(self, *words, status=0, **options):
        done = self.start(MEMTRACE, *words, **options).wait(status)
        return " ".join((done.stdout + done.stderr).split())

    def ask(self, command, file=OUTPUT, **options):
        return json.loads(self.start(MEMTRACE, command, file, "--json", **options).wait().stdout)

    def ledgers(self):
        return list(self.shm.glob("*/*/rank-*/*.ledger"))


def wait_until_calm(ranks=1):
    report_when(lambda report: [site["live"] for site in report.sites_in("hold_heap")] == [ranks * 8 * MIB])


def freeze(*names):
    for pid, (name, _) in own_processes().items():
        if name in names:
            os.kill(pid, signal.SIGSTOP)


def burst_and_die(ranks=1):
    go()
    for rank in range(ranks):
        ready(100 + rank)
    kill_all(own_processes())
    wait_until_nothing_runs()


def die_unseen(node, *options, ranks=1, **more):
    """The program takes 150 MiB of which no helper sees anything."""
    command = memtrace(*options, RESIDENT, "burst", 150)
    node.start(*(mpirun(ranks, *command) if ranks > 1 else command), **more)
    wait_until_calm(ranks)
    freeze("memtrace-agent", "memtrace-aggreg")
    burst_and_die(ranks)


def hidden_files():
    return list(Path().glob(".memtrace*"))

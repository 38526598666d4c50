"""Ways to measure on a noisy machine: paired turns, and CPU time and memory over whole process trees."""
import contextlib
import ctypes
import os
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

TURN_NS = 4e6


def adopt_orphans():
    """memtrace's helpers detach, so they are counted only if they come to this process."""
    pr_set_child_subreaper = 36
    ctypes.CDLL(None).prctl(pr_set_child_subreaper, 1, 0, 0, 0)


def reap_all():
    """Waits for every child and orphan. Returns CPU seconds and peak RSS by name, each with its waited-for children."""
    cpu, rss = Counter(), Counter()
    with contextlib.suppress(ChildProcessError):
        while True:
            pid = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT).si_pid
            name = Path(f"/proc/{pid}/comm").read_text().strip()
            _, status, usage = os.wait4(pid, 0)
            if status != 0 and not name.startswith("heaptrack"):
                raise RuntimeError(f"{name} ended with wait status {status}")
            cpu[name] += usage.ru_utime + usage.ru_stime
            rss[name] = max(rss[name], usage.ru_maxrss * 1024)
    return cpu, rss


def start(command, **options):
    """The caller reaps it, with reap_all."""
    process = subprocess.Popen([str(word) for word in command], text=True, **({"stderr": subprocess.DEVNULL} | options))
    process.returncode = 0
    return process


def run(command, text=""):
    """Returns the wall seconds until all that it started has ended, and their CPU seconds by name."""
    began = time.perf_counter()
    process = start(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    process.stdin.write(text)
    process.stdin.close()
    cpu, _ = reap_all()
    return time.perf_counter() - began, cpu


def alternate(commands, text="", pairs=5):
    """The median of the paired wall ratios, and the first command's median seconds."""
    walls = [[run(command, text)[0] for command in commands] for _ in range(pairs)]
    return statistics.median(b / a for a, b in walls), statistics.median(a for a, _ in walls)


def descendants(root=None):
    """The pid and name of every process under the root, which is this process unless given."""
    found, parents = [], [root or os.getpid()]
    while parents:
        with contextlib.suppress(OSError):
            parent = parents.pop()
            for children in Path(f"/proc/{parent}/task").glob("*/children"):
                parents += map(int, children.read_text().split())
            found.append((parent, Path(f"/proc/{parent}/comm").read_text().strip()))
    return found[1:]


def pss(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def high_water_marks():
    """Follows every descendant to its end. Returns the last VmHWM that was seen, by pid and name.

    A process's rusage would not do: it has that of its parent before the exec, and those of its children.
    """
    peaks, alive = {}, True
    while alive:
        alive = False
        for pid, _ in descendants():
            with contextlib.suppress(OSError, KeyError):
                status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
                peaks[pid, status["Name"].strip()] = int(status["VmHWM"].split()[0]) * 1024
                alive = True
        time.sleep(0.005)
    reap_all()
    return peaks


def own_cpu(pid):
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) * 1e-9


def cpu_of(*names):
    """The CPU seconds so far of each descendant with one of these names, by pid."""
    found = {}
    for pid, name in descendants():
        with contextlib.suppress(OSError):
            if name in names:
                found[pid] = own_cpu(pid)
    return found


class Worker:
    """A process that does as many rounds as it is told, and says how long they took."""

    def __init__(self, command, cores):
        self.process = start(["taskset", "-c", cores, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def turn(self, rounds):
        print(rounds, file=self.process.stdin, flush=True)
        return float(next(line for line in self.process.stdout if line.strip().isdigit()))  # heaptrack talks too

    def cpu(self):
        """The CPU seconds of its whole tree and, under memtrace, of the helpers that have left it."""
        tree = dict(descendants(self.process.pid))
        if "signal-witness" in tree.values():
            tree |= {pid: name for pid, name in descendants() if name.startswith("memtrace-")}
        return sum(map(own_cpu, {self.process.pid, *tree}))

    def work_for(self, seconds):
        """Returns how many rounds make one turn."""
        self.turn(1)  # waits until it has started
        rounds, deadline = 1, time.monotonic() + seconds
        while time.monotonic() < deadline:
            rounds = max(1, min(rounds * 4, int(rounds * TURN_NS / self.turn(rounds))))
        return rounds


def paired_ratios(commands, cores, lives=5, turns=60, warm_rounds=0):
    """Each command's time as a ratio to the first's, and the first's nanoseconds a round.

    The processes stay alive and take turns. Where its code and heap happen to lie moves a process by several percent,
    so this is the median over several lives of each life's median.
    """
    ratios, base_ns = {name: [] for name in commands}, []
    for _ in range(lives):
        workers = {name: Worker(command, cores) for name, command in commands.items()}
        for name, worker in workers.items():
            if warm_rounds:
                worker.turn(warm_rounds)
            worker.work_for(2 if name.startswith("memtrace") else 0.1)  # long enough to spend its starting credit
        rounds = next(iter(workers.values())).work_for(0.1)
        times = [[worker.turn(rounds) for worker in workers.values()] for _ in range(turns)]
        for column, name in enumerate(workers):
            ratios[name].append(statistics.median(row[column] / row[0] for row in times))
        base_ns.append(statistics.median(row[0] for row in times) / rounds)
        for worker in workers.values():
            worker.process.stdin.close()
        reap_all()
    return {name: statistics.median(values) for name, values in ratios.items()}, statistics.median(base_ns)


def cpu_per_round(commands, turns=600):
    """Each command's CPU nanoseconds a round, over all of its processes. They take turns, and start-up is left out."""
    workers = [Worker(command, "0") for command in commands]
    rounds = min(worker.work_for(1.5) for worker in workers)
    before = [worker.cpu() for worker in workers]
    for _ in range(turns):
        for worker in workers:
            worker.turn(rounds)
    spent = [(worker.cpu() - start) / (turns * rounds) * 1e9 for worker, start in zip(workers, before)]
    for worker in workers:
        worker.process.stdin.close()
        worker.process.stdout.read()
    reap_all()
    return spent

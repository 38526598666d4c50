"""What following a device's calls, and timing the operating system's, costs each of them."""
import os
import re
import shutil
import statistics
import subprocess

from budget_parts import KIB, against_none
from setting import BUILD, LOOP, MEMTRACE, say

MOST_THREADS = 64  # of loop.c


def in_turns(commands, turns, warm_turns=0):
    """Each command's median time for a step, and its median ratio to the first's. They stay alive and take turns."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    running = {name: subprocess.Popen([str(word) for word in command], **pipes) for name, command in commands.items()}
    times = {name: [] for name in commands}
    for _ in range(warm_turns):
        running["memtrace"].stdin.write(b"x")
        running["memtrace"].stdout.readline()
    for turn in range(turns):
        for name, process in list(running.items())[:: 1 if turn % 2 else -1]:
            process.stdin.write(b"x")
            while not re.fullmatch(rb"[\d.]+\n|", line := process.stdout.readline()):  # a vendor's tool talks too
                pass
            times[name].append(float(line))
    for process in running.values():
        process.communicate()
    first = next(iter(times.values()))
    return {
        name: (statistics.median(each), statistics.median(map(float.__truediv__, each, first)))
        for name, each in times.items()
    }


def compare(work, target, commands, lives=5, **options):
    runs = [in_turns(commands, **options) for _ in range(lives)]
    figures = {name: [statistics.median(run[name][part] for run in runs) for part in (0, 1)] for name in commands}
    ratios = ", ".join(f"{name} {ratio:.3f}x" for name, (_, ratio) in list(figures.items())[1:])
    say(work, f"{ratios} of {figures['no profiler'][0]:,.0f} ns", target)
    return figures


def opencl():
    loop = ["taskset", "-c", "0", BUILD / "tests/devices/loop_opencl", 100]
    commands = {"no profiler": loop, "its twin": loop, "memtrace": MEMTRACE + loop}
    compare("PoCL, while the starting credit lasts", "no target", commands, lives=3, turns=200)
    compare("PoCL, credit spent", "at most 1.05x", commands, lives=3, turns=400, warm_turns=2000)


def cuda():
    if subprocess.run(": < /dev/nvidiactl", shell=True, capture_output=True).returncode != 0:
        return say("CUDA", "skipped: there is no NVIDIA GPU here")
    loop = [BUILD / "tests/devices/loop_gpu", 500]
    commands = {"no profiler": loop, "its twin": loop, "memtrace": MEMTRACE + loop}
    compare("CUDA", "at most 1.10x", commands, lives=3, turns=100)
    for name, *options in (["compute-sanitizer"], ["nsys", "profile", "-t", "cuda", "--cuda-memory-usage=true"]):
        if shutil.which(name):
            compare("CUDA", "no target", {"no profiler": loop, name: [name, *options, *loop]}, lives=1, turns=40)


def all_cores():
    """A machine with a GPU is the likeliest to have many."""
    cores = sorted(os.sched_getaffinity(0))[:MOST_THREADS]
    for kind, size, target in (("tight", 64, 1.15), ("pool", 64, 1.15), ("tight", 600 * KIB, 1.3)):
        command = [LOOP, kind, len(cores), 0, size]
        work = f"{kind}{'' if size == 64 else f', {size:,} bytes'}, {len(cores)} thread(s)"
        against_none(work, command, ",".join(map(str, cores)), f"at most {target}x", lives=3)


def os_calls():
    loop = [BUILD / "tests/programs/loaded", "calls_in_turns"]
    pinned = ["taskset", "-c", "0"]
    figures = compare(
        "getppid",
        "no target",
        {
            "no profiler": pinned + loop,
            "memtrace": pinned + MEMTRACE + loop,
            "osrt": pinned + MEMTRACE + ["--host-sys", "osrt"] + loop,
            "strace -c": pinned + ["strace", "-c", "-o", "/dev/null"] + loop,
        },
        turns=50,
    )
    share = (figures["osrt"][1] - 1) / (figures["strace -c"][1] - 1)
    say("What osrt adds, of what strace -c adds", f"{share:.4f}", "at most 0.05")


PARTS = [opencl, cuda, all_cores, os_calls]

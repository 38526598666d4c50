"""Usage: device_parts.py BUILD [PART...]   Benchmarks of devices and of host telemetry. It prints figures and judges none."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
MEMTRACE = [BUILD / "bin/memtrace", "-q", "--force", "-o", "bench.h5"]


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
            while (line := process.stdout.readline()).startswith(b"="):  # compute-sanitizer's own
                pass
            times[name].append(float(line))
    for process in running.values():
        process.communicate()
    first = next(iter(times.values()))
    return {
        name: (statistics.median(each), statistics.median(map(float.__truediv__, each, first)))
        for name, each in times.items()
    }


def compare(commands, lives=5, **options):
    runs = [in_turns(commands, **options) for _ in range(lives)]
    figures = {name: [statistics.median(run[name][part] for run in runs) for part in (0, 1)] for name in commands}
    for name, (nanoseconds, ratio) in figures.items():
        print(f"  {name:20} {nanoseconds:10.0f} ns  {ratio:.3f}x")
    return figures


def opencl():
    loop = ["taskset", "-c", "0", BUILD / "tests/devices/loop_opencl", 100]
    commands = {"no profiler": loop, "its twin": loop, "memtrace": MEMTRACE + loop}
    print(" while the starting credit records each of PoCL's own heap blocks")
    compare(commands, lives=3, turns=200)
    print(" once it is spent")
    compare(commands, lives=3, turns=400, warm_turns=2000)


def cuda():
    if not Path("/dev/nvidiactl").exists():
        return print("  skipped: there is no NVIDIA GPU here")
    loop = [BUILD / "tests/devices/loop_gpu", 500]
    commands = {"no profiler": loop, "its twin": loop, "memtrace": MEMTRACE + loop}
    compare(commands | {"compute-sanitizer": ["compute-sanitizer", *loop]}, lives=3, turns=40)


def os_calls():
    loop = [BUILD / "tests/programs/loaded", "calls_in_turns"]
    pinned = ["taskset", "-c", "0"]
    figures = compare(
        {
            "no profiler": pinned + loop,
            "memtrace": pinned + MEMTRACE + loop,
            "osrt": pinned + MEMTRACE + ["--host-sys", "osrt"] + loop,
            "strace -c": pinned + ["strace", "-c", "-o", "/dev/null"] + loop,
        },
        turns=50,
    )
    print(f"  osrt adds {(figures['osrt'][1] - 1) / (figures['strace -c'][1] - 1):.4f} of what strace -c adds")


def agents_cpu_s(mark):
    seconds = 0
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text().startswith("memtrace") and mark.encode() in (
                folder / "environ"
            ).read_bytes():
                seconds += sum(int(each.read_text().split()[0]) for each in folder.glob("task/*/schedstat")) / 1e9
        except OSError:
            continue
    return seconds


def telemetry():
    """The CPU time of all of memtrace's processes, from the 10th second of a 2-rank job to the 40th."""
    everything = ["--host-sys", "cpu,mem,disk,network", "--host-sys-usage", "cpu,mem"]
    for name, options in {"without telemetry": [], "at 50 Hz": everything}.items():
        mark = f"{os.getpid()}-{len(options)}"
        environment = os.environ | {
            "BENCH_MARK": mark,
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }
        job = subprocess.Popen(
            ["mpirun", "--oversubscribe", "-n", "2", *MEMTRACE, *options, "sleep", "42"], env=environment
        )
        time.sleep(10)
        before = agents_cpu_s(mark)
        time.sleep(30)
        print(f"  {name:20} {(agents_cpu_s(mark) - before) / 30:.2%} of a core")
        job.wait()


PARTS = {part.__name__: part for part in (opencl, cuda, os_calls, telemetry)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for chosen in sys.argv[2:] or PARTS:
            print(chosen, flush=True)
            PARTS[chosen]()

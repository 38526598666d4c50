"""Measures memtrace against no profiler, a bare pass-through and heaptrack. docs/performance.md gives the method.

Usage: bench.py BUILD_FOLDER [PART...]. It prints figures and judges none: a timed test would be flaky.
"""
import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import measure

HERE = Path(__file__).resolve().parent
BUILD = Path(sys.argv[1]).resolve()
MEMTRACE = [BUILD / "bin/memtrace", "--force", "-o", "bench.h5"]
LOOP = BUILD / "tests/bench/loop"
PROGRAMS = BUILD / "tests/programs"
PYTHON = [sys.executable, HERE / "python_loop.py"]
MIB = 1 << 20


def say(work, result, target):
    print(f"{work:<44} {result}   [{target}]", flush=True)


def report():
    return json.loads(subprocess.check_output([BUILD / "bin/memtrace", "report", "bench.h5", "--json"]))


def side_by_side(work, command, cores, target):
    commands = {
        "none": command,
        "control": command,
        "pass-through": ["env", f"LD_PRELOAD={BUILD}/tests/bench/libpass_through.so", *command],
        "memtrace": [*MEMTRACE, *command],
    }
    ratios, base_ns = measure.paired_ratios(commands, cores)
    others = f"pass-through {ratios['pass-through']:.3f}x, control {ratios['control']:.3f}x, none {base_ns:.1f} ns"
    say(work, f"{ratios['memtrace']:.3f}x ({others})", target)


def alternate(commands, text="", pairs=5):
    """The median of the paired wall ratios, and the first command's median seconds."""
    walls = [[measure.run(command, text)[0] for command in commands] for _ in range(pairs)]
    return statistics.median(b / a for a, b in walls), statistics.median(a for a, _ in walls)


def loops():
    for ballast, target in ((0, "at most 1.15x"), (1_000_000, "at most 1.25x")):
        for kind in ("tight", "pool"):
            for threads, cores in ((1, "0"), (2, "0,1")):
                work = f"{kind}, {threads} thread(s), {ballast:,} other blocks"
                side_by_side(work, [LOOP, kind, threads, ballast], cores, target)


def python():
    side_by_side("Python, credit spent", PYTHON, "0", "at most 1.05x")
    ratio, seconds = alternate([PYTHON, [*MEMTRACE, *PYTHON]], "10000\n")
    say("Python, whole run", f"{ratio:.2f}x of {seconds:.1f} s", "no target")


def exact():
    for name, command in (("tight", [LOOP, "tight", 1, 0]), ("pool", [LOOP, "pool", 1, 0]), ("Python", PYTHON)):
        commands = [command, [*MEMTRACE, "--exact", *command], ["heaptrack", "-o", "peer", *command]]
        none, ours, peer = measure.cpu_per_round(commands)
        start_up = " and ".join(f"{sum(measure.run(each)[1].values()):.2f}" for each in commands[1:])
        detail = f"adds {ours - none:,.0f} ns a round, heaptrack {peer - none:,.0f}; start-up {start_up} CPU-s"
        say(f"--exact, {name}", f"{(ours - none) / (peer - none):.2f} ({detail})", "at most 0.6")


def lammps_command(steps):
    text = Path("/usr/share/lammps/examples/melt/in.melt").read_text().replace("0 10 0 10 0 10", "0 20 0 20 0 20")
    Path("in.melt").write_text(re.sub(r"run\s+250", f"run {steps}", text))
    return ["lmp", "-in", "in.melt", "-log", "none"]


def hpcc_command(order):
    text = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    Path("hpccinf.txt").write_text(re.sub(r"2( +Ps)", r"1\1", re.sub(r"1000( +Ns)", rf"{order}\1", text)))
    return ["hpcc"]


def sized_for(seconds, make_command, trial, power):
    took = measure.run(["mpirun", "-n", 2, *make_command(trial)])[0]
    return make_command(int(trial * (seconds / took) ** (1 / power)))


def real_codes():
    for name, make_command, trial, power in (("LAMMPS", lammps_command, 600, 1), ("HPCC", hpcc_command, 3000, 2.5)):
        command = sized_for(60, make_command, trial, power)
        plain = measure.run(["mpirun", "-n", 2, *command])[0]
        began = time.perf_counter()
        measure.start(["mpirun", "-n", 2, *MEMTRACE, *command], stdout=subprocess.DEVNULL)
        supervisors = {}
        while not supervisors or any(Path(f"/proc/{pid}").exists() for pid in supervisors):
            with contextlib.suppress(OSError):
                supervisors |= {pid: measure.own_cpu(pid) for pid, n in measure.descendants() if n == "memtrace"}
            time.sleep(0.25)
        cpu, _ = measure.reap_all()
        wall = time.perf_counter() - began
        summary = sum(measure.run([BUILD / "bin/memtrace", "report", "--summary", "bench.h5"])[1].values())
        parts = {
            "agents and symbolizer": cpu["memtrace-agent"],
            "aggregator": cpu["memtrace-aggreg"],
            "supervisors": sum(supervisors.values()) + summary,
            "in the program": sum(rank["overhead"]["cpu_s"] for rank in report()["ranks"]),
        }
        detail = ", ".join(f"{part} {seconds:.2f} s" for part, seconds in parts.items())
        share = sum(parts.values()) / cpu["mpirun"]
        say(f"{name}, 2 ranks, {wall:.0f} s", f"{share:.2%} ({detail}; wall {wall / plain:.2f}x)", "under 2%")


def empty_job():
    job = ["mpirun", "-n", 4]
    ratio, seconds = alternate(
        [[*job, PROGRAMS / "mpi_c", "empty"], [*job, *MEMTRACE, PROGRAMS / "mpi_c", "empty"]], pairs=11
    )
    say("Empty 4-rank job, to the last process's end", f"{ratio:.2f}x of {seconds:.2f} s", "at most 2x")


def memory():
    measure.start(["mpirun", "-n", 4, *MEMTRACE, *lammps_command(1500)], stdout=subprocess.DEVNULL)
    helpers = aggregator = 0
    time.sleep(1)
    while "lmp" in dict(processes := measure.descendants()).values():
        with contextlib.suppress(OSError, StopIteration):
            ours = [pid for pid, name in processes if name in ("memtrace", "signal-witness", "memtrace-agent")]
            helpers = max(helpers, sum(map(measure.pss, ours)) / 4)
            aggregator = max([aggregator] + [measure.pss(pid) for pid, name in processes if name == "memtrace-aggreg"])
        time.sleep(0.5)
    measure.reap_all()
    ledger = max(rank["overhead"]["bytes"] for rank in report()["ranks"])
    detail = f"ledger and tables {ledger / MIB:.1f}; the job's aggregator {aggregator / MIB:.1f}"
    say("PSS per rank, LAMMPS on 4 ranks", f"{(helpers + ledger) / MIB:.1f} MiB ({detail})", "under 12 MiB")


def file_size():
    sizes = []
    for pairs in (1_000, 100_000):
        process = measure.start([*MEMTRACE, LOOP, "pool", 1, 0], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        for _ in range(100):
            print(pairs, file=process.stdin, flush=True)
            time.sleep(0.05)
        process.stdin.close()
        measure.reap_all()
        sizes.append(Path("bench.h5").stat().st_size)
    say("File size, 100 times the allocations", f"{sizes[1] / sizes[0]:.2f}x of {sizes[0]:,} bytes", "at most 1.2x")


def scale():
    if "CLUSTER_DIR" not in os.environ:
        subprocess.run(
            [HERE.parent / "cluster/two-hosts.sh", sys.executable, __file__, BUILD, "scale"],
            check=True,
            env=os.environ | {"CLUSTER_TIMEOUT": "400"},
        )
        return
    began = time.perf_counter()
    measure.start([BUILD / "libexec/memtrace/memtrace-load-generator", 1000, 120, "scale.h5"])
    cpu, rss = measure.reap_all()
    wall = time.perf_counter() - began
    detail = f"{rss['memtrace-aggreg'] / MIB:.0f} MiB, file {Path('scale.h5').stat().st_size / MIB:.0f} MiB"
    say(
        f"Aggregator, 1,000 ranks, {wall:.0f} s",
        f"{cpu['memtrace-aggreg'] / wall:.3f} of a core ({detail})",
        "under 0.1",
    )


PARTS = {part.__name__: part for part in (loops, python, exact, real_codes, empty_job, memory, file_size, scale)}

if __name__ == "__main__":
    measure.adopt_orphans()
    os.environ["PYTHONMALLOC"] = "malloc"
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["OMPI_ALLOW_RUN_AS_ROOT"] = os.environ["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1"
    os.environ["OMPI_MCA_rmaps_base_oversubscribe"] = "1"
    os.environ["OMPI_MCA_hwloc_base_binding_policy"] = "none"
    folder = tempfile.mkdtemp()
    os.chdir(folder)
    try:
        for name in sys.argv[2:] or PARTS:
            PARTS[name]()
    finally:
        shutil.rmtree(folder)

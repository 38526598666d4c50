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
import slurm_parts

HERE = Path(__file__).resolve().parent
BUILD = Path(sys.argv[1]).resolve()
MEMTRACE = [BUILD / "bin/memtrace", "--force", "-o", "bench.h5"]
LOOP = BUILD / "tests/bench/loop"
PROGRAMS = BUILD / "tests/programs"
PYTHON = [sys.executable, HERE / "python_loop.py"]
MIB = 1 << 20
PASS_THROUGH = ["env", f"LD_PRELOAD={BUILD}/tests/bench/libpass_through.so"]
DORMANT = ["env", f"LD_PRELOAD={BUILD}/lib/libmemtrace.so", "MEMTRACE_DORMANT=1"]
ATTACH = [BUILD / "bin/memtrace", "attach", "--force", "-o", "bench.h5"]
ATTACHED = ["sh", "-c", f'(sleep 0.05; exec {" ".join(map(str, ATTACH))} --pid $$ >&2) & exec "$@"', "-"]


def say(work, result, target):
    print(f"{work:<44} {result}   [{target}]", flush=True)


def report():
    return json.loads(subprocess.check_output([BUILD / "bin/memtrace", "report", "bench.h5", "--json"]))


def side_by_side(work, command, cores, target, profiler=MEMTRACE):
    commands = {
        "none": command,
        "control": command,
        "pass-through": [*PASS_THROUGH, *command],
        "memtrace": [*profiler, *command],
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


def attached():
    for kind in ("tight", "pool"):
        side_by_side(f"Attached, {kind}", [LOOP, kind, 1, 0], "0", "at most 1.15x", ATTACHED)
    side_by_side("Attached, Python, credit spent", PYTHON, "0", "at most 1.05x", ATTACHED)


def resting():
    ways = {"floor": PASS_THROUGH, "control": PASS_THROUGH, "paused": [*MEMTRACE, "--start-paused"], "dormant": DORMANT}
    for kind in ("tight", "pool"):
        ratios, _ = measure.paired_ratios({name: [*way, LOOP, kind, 1, 0] for name, way in ways.items()}, "0", lives=9)
        result = ", ".join(f"{name} {ratios[name]:.3f}x" for name in ("paused", "dormant", "control"))
        say(f"Against the pass-through, {kind}", result, "at most 1.03x")


def attach_pause():
    def longest_pause_ms(attach):
        program = measure.Worker([BUILD / "tests/bench/gap"], "0,1")
        program.turn(0)
        profiler = measure.start([*attach, program.process.pid], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        time.sleep(3)
        longest = program.turn(0)
        program.process.stdin.close()
        os.waitpid(profiler.pid, 0)
        measure.reap_all()
        return longest / 1e6

    ways = ([*ATTACH, "--duration", "1", "--pid"], ["heaptrack", "-o", "peer", "-p"], ["echo"])
    ours, peer, none = map(statistics.median, zip(*([longest_pause_ms(way) for way in ways] for _ in range(5))))
    detail = f"{ours:.1f} ms, heaptrack {peer:.0f} ms, no profiler {none:.1f} ms"
    say("Longest pause that the program sees", f"{ours / peer:.3f} ({detail})", "at most 0.1")


def ping_pong():
    command = [
        "mpirun",
        "-n",
        "2",
        "--mca",
        "mpi_yield_when_idle",
        "0",
        *MEMTRACE,
        "-q",
        BUILD / "tests/bench/ping_pong",
    ]
    ratio, nanoseconds, wrapped = sorted(tuple(map(float, subprocess.check_output(command).split())) for _ in range(5))[
        2
    ]
    measure.reap_all()
    assert wrapped
    say("MPI_Isend ping-pong, objects tracked", f"{ratio:.3f}x of {nanoseconds:.0f} ns", "at most 1.05x")


def large_process():
    program = BUILD / "tests/bench/large"
    workers = [measure.Worker(command, "0,1") for command in ([program], [*MEMTRACE, program])]
    rounds = min(worker.work_for(0.1) for worker in workers)
    none, ours = map(sum, zip(*([worker.turn(rounds) for worker in workers] for _ in range(5000))))
    for worker in workers:
        worker.process.stdin.close()
    cpu, _ = measure.reap_all()
    say(
        "8 GiB in 10,000 mappings, all turns summed",
        f"{ours / none:.3f}x (agent {cpu['memtrace-agent']:.2f} CPU-s)",
        "at most 1.02x",
    )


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


def moved_to_test_hosts(part):
    """The load generator uses TCP, so its parts run again in a network of their own."""
    if "CLUSTER_DIR" in os.environ:
        return False
    command = [HERE.parent / "cluster/two-hosts.sh", sys.executable, __file__, BUILD, part]
    subprocess.run(command, check=True, env=os.environ | {"CLUSTER_TIMEOUT": "600"})
    return True


def analysis():
    if moved_to_test_hosts("analysis"):
        return
    for ranks in (1000, 10000):
        measure.start([BUILD / "libexec/memtrace/memtrace-load-generator", ranks, 1, f"{ranks}.h5", 2500])
        measure.reap_all()
        with open("leaks.json", "w") as output:
            measure.start([BUILD / "bin/memtrace", "leaks", "--json", f"{ranks}.h5"], stdout=output)
        cpu, rss = measure.reap_all()
        found = [leak["ranks"] for leak in json.loads(Path("leaks.json").read_text())["leaks"]]
        detail = f"file {Path(f'{ranks}.h5').stat().st_size / MIB:.0f} MiB, leaks on {found}"
        say(
            f"memtrace leaks, {ranks:,} ranks",
            f"{cpu['memtrace']:.1f} CPU-s, {rss['memtrace'] / MIB:.0f} MiB ({detail})",
            "linear; 1 GiB",
        )


def scale():
    if moved_to_test_hosts("scale"):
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


def dormant_start():
    slurm_parts.dormant_start(BUILD, say)


PARTS = {
    part.__name__: part
    for part in (
        loops,
        python,
        exact,
        real_codes,
        empty_job,
        memory,
        file_size,
        scale,
        analysis,
        ping_pong,
        attached,
        resting,
        dormant_start,
        attach_pause,
        large_process,
    )
}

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

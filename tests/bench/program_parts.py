"""What memtrace costs inside a program, against no profiler, a bare pass-through and heaptrack."""
import os
import statistics
import subprocess
import sys
import time

import measure
from setting import BUILD, COMMAND, HERE, LOOP, MEMTRACE, footprint, say

PYTHON = [sys.executable, HERE / "python_loop.py"]
PASS_THROUGH = ["env", f"LD_PRELOAD={BUILD}/tests/bench/libpass_through.so"]
DORMANT = ["env", f"LD_PRELOAD={BUILD}/lib/libmemtrace.so", "MEMTRACE_DORMANT=1"]
ATTACH = [COMMAND, "attach", "--force", "-o", "bench.h5"]
ATTACHED = ["sh", "-c", f'(sleep 0.05; exec {" ".join(map(str, ATTACH))} --pid $$ >&2) & exec "$@"', "-"]


def side_by_side(work, command, cores, target, profiler=MEMTRACE):
    commands = {
        "none": command,
        "control": command,
        "pass-through": [*PASS_THROUGH, *command],
        "memtrace": [*profiler, *command],
    }
    ratios, base_ns = measure.paired_ratios(commands, cores)
    others = f"pass-through {ratios['pass-through']:.3f}x, control {ratios['control']:.3f}x, none {base_ns:.1f} ns"
    over_floor = ratios["memtrace"] / ratios["pass-through"]
    say(work, f"{ratios['memtrace']:.3f}x, {over_floor:.3f}x the pass-through ({others})", target)


def loops():
    for ballast, target in ((0, "at most 1.15x, and 1.05x"), (1_000_000, "at most 1.25x")):
        for kind in ("tight", "pool"):
            for threads, cores in ((1, "0"), (2, "0,1")):
                work = f"{kind}, {threads} thread(s), {ballast:,} other blocks"
                side_by_side(work, [LOOP, kind, threads, ballast], cores, target)


def python():
    side_by_side("Python, credit spent", PYTHON, "0", "at most 1.05x")
    ratio, seconds = measure.alternate([PYTHON, [*MEMTRACE, *PYTHON]], "10000\n")
    say("Python, whole run", f"{ratio:.2f}x of {seconds:.1f} s", "no target")


def beside_jemalloc():
    """All on jemalloc, whose own sampler takes a stack for each 512 KiB."""
    plain = ["env", "LD_PRELOAD=libjemalloc.so.2"]
    ways = {"none": plain, "its sampler": [*plain, "MALLOC_CONF=prof:true"], "memtrace": [*plain, *MEMTRACE]}
    for kind in ("tight", "pool"):
        ratios, base_ns = measure.paired_ratios({name: [*way, LOOP, kind, 1, 0] for name, way in ways.items()}, "0")
        detail = f"its sampler {ratios['its sampler']:.3f}x, none {base_ns:.1f} ns"
        say(f"On jemalloc, {kind}", f"{ratios['memtrace']:.3f}x ({detail})")


def beside_memray():
    folder, _ = footprint.from_conda_forge("memray")
    interpreter, script = folder / "bin/python", PYTHON[1]
    memray = [interpreter, "-m", "memray", "run", "-q", "-f", "--no-compress", "--aggregate", "-o"]
    ways = {
        "none": [interpreter],
        "memtrace": [*MEMTRACE, interpreter],
        "memray": [*memray, "python.bin"],
        "memray --native": [*memray, "native.bin", "--native"],
    }
    ratios, _ = measure.paired_ratios({name: [*way, script] for name, way in ways.items()}, "0", lives=3)
    say("Python, beside memray", ", ".join(f"{name} {ratios[name]:.2f}x" for name in list(ways)[1:]))
    ways["memtrace"] = [*MEMTRACE, "--exact", interpreter]
    none, *others = measure.cpu_per_round([[*way, script] for way in ways.values()], turns=100)
    result = ", ".join(f"{name} {each / none:.2f}x" for name, each in zip(list(ways)[1:], others))
    say("The same with --exact, in CPU time", result)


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


def bundle():
    archive = BUILD / "bundle.tar.gz"
    if not archive.exists():
        return say("The bundle", f"not measured: run share/packaging/bundle.sh {archive}")
    os.makedirs("bundle", exist_ok=True)
    subprocess.run(["tar", "-xf", archive, "-C", "bundle", "--strip-components=1"], check=True)
    ours, its = MEMTRACE, [os.path.abspath("bundle/bin/memtrace"), *MEMTRACE[1:]]
    for kind, options in (("tight", []), ("pool", []), ("tight", ["--exact"])):
        ways = {"memtrace": ours, "memtrace again": ours, "memtrace's bundle": its}
        commands = {name: [*way, *options, LOOP, kind, 1, 0] for name, way in ways.items()}
        _, control, ratio = measure.paired_ratios(commands, "0")[0].values()
        say(" ".join(["The bundle,", kind, *options]), f"{ratio:.3f}x this build (control {control:.3f}x)", "1x")
    ratio, seconds = measure.alternate([[*ours, "/bin/true"], [*its, "/bin/true"]], pairs=21)
    say("The bundle, a whole job of /bin/true", f"{ratio:.2f}x of {seconds * 1e3:.0f} ms", "1x")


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
        say(f"--exact, {name}", f"{(ours - none) / (peer - none):.2f} ({detail})", "at most 0.25")


def start_up_s(command, variables):
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    os.waitpid(os.posix_spawn(command[0], command, variables, file_actions=silent), 0)
    return time.perf_counter() - began


def dormant_start(turns=2000):
    dormant = {"MEMTRACE_DORMANT": "1"}
    kinds = {
        "none": dormant,
        "control": dormant,
        "pass-through": dormant | {"LD_PRELOAD": f"{BUILD}/tests/bench/libpass_through.so"},
        "memtrace": dormant | {"LD_PRELOAD": f"{BUILD}/lib/libmemtrace.so"},
    }
    for command, target in ((["/bin/true"], "at most 1.5x"), (["/bin/ls", "/"], "no target")):
        times = [[start_up_s(command, variables) for variables in kinds.values()] for _ in range(turns)]
        ratio = {name: statistics.median(row[column] / row[0] for row in times) for column, name in enumerate(kinds)}
        none_us = statistics.median(row[0] for row in times) * 1e6
        others = f"pass-through {ratio['pass-through']:.2f}x, control {ratio['control']:.2f}x, none {none_us:.0f} us"
        say(f"Start-up of {command[0]}, dormant", f"{ratio['memtrace']:.2f}x ({others})", target)


def regions():
    program = BUILD / "tests/bench/empty_regions"
    works = {"An empty region": ["solve"], "One with a number, of 200": [f"step {number}" for number in range(200)]}
    for work, names in works.items():
        with_ns, without_ns = (subprocess.check_output([*way, program, *names], text=True) for way in (MEMTRACE, []))
        say(work, f"{with_ns.strip()} ns ({without_ns.strip()} ns without memtrace)", "under 100 ns")


PARTS = [
    loops,
    python,
    beside_jemalloc,
    beside_memray,
    exact,
    attached,
    resting,
    bundle,
    dormant_start,
    attach_pause,
    ping_pong,
    large_process,
    regions,
]

"""What memtrace's own processes cost beside a job."""
import contextlib
import re
import subprocess
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import h5py
import measure
from setting import COMMAND, LOOP, MEMTRACE, MIB, PROGRAMS, ask, footprint, say

HELPERS = ("memtrace", "signal-witness", "memtrace-agent", "memtrace-aggreg")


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


def cpu_share(name, launcher, command, target):
    began = time.perf_counter()
    measure.start([*launcher, *MEMTRACE, *command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    supervisors = {}
    while not supervisors or any(Path(f"/proc/{pid}").exists() for pid in supervisors):
        supervisors |= measure.cpu_of("memtrace")
        time.sleep(0.25)
    cpu, _ = measure.reap_all()
    wall = time.perf_counter() - began
    summary = sum(measure.run([COMMAND, "report", "--summary", "bench.h5"])[1].values())
    ranks = ask("report")["ranks"]
    parts = {
        "agents and symbolizer": cpu.pop("memtrace-agent"),
        "aggregator": cpu.pop("memtrace-aggreg"),
        "supervisors": sum(supervisors.values()) + summary,
        "in the program": sum(rank["overhead"]["cpu_s"] for rank in ranks),
    }
    with h5py.File("bench.h5") as job:
        surveys_s = job["surveys"]["cpu_s"].sum()
    detail = ", ".join(f"{part} {seconds:.2f} s" for part, seconds in parts.items())
    result = f"{sum(parts.values()) / cpu.total():.2%} ({detail}; surveys were {surveys_s:.2f} s of the agents')"
    say(f"{name}, {len(ranks)} rank(s), {wall:.0f} s", result, target)


def real_codes():
    for name, make_command, trial, power in (("LAMMPS", lammps_command, 600, 1), ("HPCC", hpcc_command, 3000, 2.5)):
        cpu_share(name, ["mpirun", "-n", 2], sized_for(60, make_command, trial, power), "0.5%")


def large_codes():
    for name, make in (
        ("Quantum ESPRESSO", partial(footprint.quantum_espresso, cutoff=150, threshold=1e-12)),
        ("OpenFOAM", partial(footprint.openfoam, seconds=10)),
        ("PyTorch training", footprint.pytorch_training),
    ):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            code = make()
            cpu_share(name, ["env", "-u", "PYTHONMALLOC", *code.launcher], code.command, "1%")


def empty_job():
    job = ["mpirun", "-n", 4]
    ratio, seconds = measure.alternate(
        [
            [*job, PROGRAMS / "mpi_c", "empty"],
            [*job, COMMAND, "--force", "-o", "bench.h5", PROGRAMS / "mpi_c", "empty"],
        ],
        pairs=11,
    )
    say("Empty 4-rank job, to the last process's end", f"{ratio:.2f}x of {seconds:.2f} s", "at most 1.2x")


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
    ledger = max(rank["overhead"]["bytes"] for rank in ask("report")["ranks"])
    detail = f"ledger and tables {ledger / MIB:.1f}; the job's aggregator {aggregator / MIB:.1f}"
    say("PSS per rank, LAMMPS on 4 ranks", f"{(helpers + ledger) / MIB:.1f} MiB ({detail})", "under 8 MiB")


def added_memory():
    for name, make in {"large_code": footprint.large_code, **footprint.CODES}.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            code = make()
            alone = footprint.measure(code)
            say(f"{name}, alone", f"RSS {alone.rss[-1] / MIB:.1f} MiB, needs {alone.pss / MIB:.1f}")
            for options in ([], ["--exact"]):
                added, allowed = footprint.profiled(code, *options).added_to(alone)
                result = f"RSS {added / MIB:+.1f} MiB, said to need {footprint.need() / MIB:.1f}"
                say(" ".join([name, *options]), result, "no target" if options else f"at most +{allowed / MIB:.1f}")
            if name in footprint.CODES:
                added, allowed = footprint.attached(code, alone).added_to(alone)
                say(f"{name}, attached and detached", f"RSS {added / MIB:+.1f} MiB", f"at most +{allowed / MIB:.1f}")
            measure.reap_all()


def crowded_helpers():
    for work, arguments in (
        ("100,000 stacks that hold nothing", [1, 100_000, 600 << 10, "free"]),
        ("20,000 that hold 600 KiB, with marks", [1, 20_000, 600 << 10, "mark"]),
        ("32 processes with 2,000 such stacks", [32, 2_000, 600 << 10, "hold"]),
    ):
        command = [COMMAND, "--force", "-o", "bench.h5", PROGRAMS / "crowded", *arguments]
        supervisor = measure.start(command).pid
        peaks = measure.high_water_marks()
        found = "found" if any(leak["function"] == "leak" for leak in ask("leaks")["leaks"]) else "MISSED"
        names = {"memtrace-agent": "agent", "memtrace-aggreg": "aggregator", "memtrace-symbol": "symbolizer"}
        most = Counter()
        for (pid, name), peak in peaks.items():
            part = ("supervisor" if pid == supervisor else "summary") if name == "memtrace" else names.get(name)
            most[part] = max(most[part], peak)
        detail = ", ".join(f"{part} {most[part] / MIB:.0f}" for part in [*names.values(), "summary", "supervisor"])
        say(work, f"MiB of RSS: {detail}; its leak is {found}", "agent under 64")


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


def shares_of_a_core(names, after_s, for_s):
    time.sleep(after_s)
    before = measure.cpu_of(*names)
    time.sleep(for_s)
    after = measure.cpu_of(*names)
    return [(after[pid] - seconds) / for_s for pid, seconds in before.items()]


def settled_agent():
    measure.start(["mpirun", "-n", 2, *MEMTRACE, *sized_for(130, lammps_command, 600, 1)], stdout=subprocess.DEVNULL)
    shares = shares_of_a_core(["memtrace-agent"], 60, 30)
    measure.reap_all()
    say(
        "LAMMPS's agents, after a minute",
        " and ".join(f"{share:.3%}" for share in sorted(shares)),
        "under 0.2% of a core",
    )


def telemetry():
    everything = ["--host-sys", "cpu,mem,disk,network", "--host-sys-usage", "cpu,mem"]
    shares = []
    for options in ([], everything):
        measure.start(["mpirun", "-n", 2, *MEMTRACE, *options, "sleep", 42])
        shares.append(sum(shares_of_a_core(HELPERS, 10, 30)))
        measure.reap_all()
    detail = f"the probes add {shares[1] - shares[0]:.2%} to {shares[0]:.2%}"
    say("Telemetry of 2 ranks and their node, 50 Hz", f"{shares[1]:.2%} of a core in all ({detail})", "under 2%")


PARTS = [real_codes, large_codes, settled_agent, telemetry, empty_job, memory, added_memory, crowded_helpers, file_size]

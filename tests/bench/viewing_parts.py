"""The HTML report, the exports and `top`, on a large simulated job."""
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy
from setting import BUILD, COMMAND, GENERATOR, HERE, MEMTRACE, MIB, PROGRAMS, say

ACTIONS = {
    "choose a leak": "document.querySelector('#leak-0').click()",
    "choose a rank": "set('#rank', Math.floor(ranks * Math.random()))",
    "all ranks": "document.querySelector('#all-ranks').click()",
    "sum by node": "document.querySelector('#by-node').click()",
    "growth or peak": "set('#mode', turn % 2 ? 'peak' : 'growth')",
    "search": "set('#search', 'function_' + turn, 'input')",
    "sort": "document.querySelector('#sort-live').click()",
}
UNTIL_PAINTED = """const [turn, ranks, done] = arguments;
const set = (selector, value, event = 'change') =>
    Object.assign(document.querySelector(selector), {value}).dispatchEvent(new Event(event));
const began = performance.now();
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));"""


def make_job(ranks):
    """The generator has only 17 different ranks, which would compress too well. So each gets noise of its own."""
    generator = [GENERATOR, str(ranks), "1", Path.cwd() / "job.h5", "2500"]
    subprocess.run(
        [HERE.parent / "cluster/hosts.sh", *generator],
        check=True,
        env=os.environ | {"CLUSTER_TIMEOUT": "600"},
        capture_output=True,
    )
    chance = numpy.random.default_rng(1)
    with h5py.File("job.h5", "r+") as job:
        samples, usage = job["samples"][:], job["usage"][:]
        series = job["series"][:]
        is_level = (series["rank"] != 7) | (series["process"] == -1)  # all but the leak
        samples["max"] *= numpy.where(is_level[samples["series"]], chance.integers(500, 1000, len(samples)), 1000)
        samples["max"] = numpy.maximum(samples["max"] // 1000, samples["min"])
        for column in ("live", "at_peak"):
            usage[column] += chance.integers(0, 1 << 20, len(usage))
        job["samples"][:], job["usage"][:] = samples, usage


def cost(*arguments):
    """CPU seconds, and peak RSS. A child of this process would inherit its peak, so `time` starts the command."""
    command = ["/usr/bin/time", "-f", "%U %S %M", COMMAND, *arguments]
    said = subprocess.run(command, check=True, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr
    user, system, kibibytes = map(float, said.split()[-3:])
    return user + system, kibibytes * 1024


def commands():
    base_s, base_bytes = cost("leaks", "job.h5")
    print(f"{'leaks':<18} {base_s:.1f} CPU-s, {base_bytes / MIB:.0f} MiB")
    exports = {
        form: ["export", "--format", form, "-o", form] for form in ("csv", "perfetto", "pprof", "folded", "massif")
    }
    for name, arguments in ({"job.html": ["report", "--html", "job.html"], "top": ["top"]} | exports).items():
        seconds, peak = cost(*arguments, "job.h5")
        size = sum(path.stat().st_size for path in (Path(name), *Path(name).glob("*")) if path.is_file())
        print(
            f"{name:<18} {seconds / base_s:.1f}x the time, {peak / base_bytes:.2f}x the memory, {size / 1e6:.1f} MB",
            flush=True,
        )


def page(ranks):
    sys.path.append(str(HERE.parent / "jobs"))
    from browser import chromium

    with chromium() as browser:
        browser.get("about:blank")
        began = time.perf_counter()
        browser.open("job.html")
        print(f"{'open':<18} {time.perf_counter() - began:.1f} s")
        for name, action in ACTIONS.items():
            times = [browser.execute_async_script(UNTIL_PAINTED % action, turn, ranks) for turn in range(8)]
            print(f"{name:<18} median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms", flush=True)
        print("complaints:", browser.complaints())


def viewing(ranks=10_000):
    make_job(ranks)
    commands()
    page(ranks)


def copies(source, folder, count):
    os.mkdir(folder)
    for number in range(count):
        os.link(source, f"{folder}/{number}.h5")


def many_jobs(counts=(1000, 10_000)):
    """Links to one real job's file. Each is read and analysed anew."""
    jobs = {
        "1 rank": [*MEMTRACE, PROGRAMS / "known", "functions"],
        "4 MPI ranks with a leak": ["mpirun", "-n", "4", *MEMTRACE, BUILD / "examples/halo_leak"],
    }
    outputs = ["--json", "--csv", "jobs.csv", "--html", "jobs.html", "--prometheus", "jobs.prom"]
    for name, command in jobs.items():
        subprocess.run(command, check=True, capture_output=True)
        for count in counts:
            copies("bench.h5", "runs", count)
            began = time.perf_counter()
            seconds, peak = cost("jobs", "runs", *outputs)
            wall = time.perf_counter() - began
            cores = min(8, len(os.sched_getaffinity(0)))
            figures = f"{wall:.1f} s on {cores} cores, {seconds:.1f} CPU-s, largest process {peak / MIB:.0f} MiB"
            say(f"jobs, {count:,} files of {name}", figures, "30 s and 500 MiB for 10,000")
            shutil.rmtree("runs")


PARTS = [viewing, many_jobs]

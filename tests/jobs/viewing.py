"""The jobs that the tests of the views share."""
import csv
import functools
import os
import runpy
import signal
import sys
from pathlib import Path

from harness import (
    BUILD,
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    SOURCE,
    SUITE,
    Report,
    Running,
    go,
    memtrace,
    mpirun,
    report_when,
    run,
)

ODDLY_NAMED = SOURCE / "tests/programs/oddly_named.py"
RESIDENT = PROGRAMS / "resident"
NAMES = runpy.run_path(str(ODDLY_NAMED))["NAMES"]
SHOWN_NAMES = [name.replace("\n", "\\x0a").replace("\x1b", "\\x1b") for name in NAMES]
HOST_KINDS = ("heap", "mapped", "pinned", "shared")
DEVICE_PEAK = (300 + 24 + 4) * MIB  # a context, device blocks and managed ones


def odd_job(*arguments):
    return mpirun(4, *memtrace("--exact", "--mem-limit", "1G", sys.executable, "-IS", ODDLY_NAMED, *arguments))


@functools.cache
def _bytes_of_job():
    Path(OUTPUT).unlink(missing_ok=True)  # or the job would write beside it
    run(*odd_job(400))
    return Path(OUTPUT).read_bytes()


def leaking_job():
    """Four ranks, of which rank 2 leaks in keep_halo. It runs once, and each test gets a copy of its file."""
    Path(OUTPUT).write_bytes(_bytes_of_job())
    return Report()


def many_jobs():
    """Fills the folder runs: three that hold 16, 16 and 48 MiB, one that runs out, one that fails, and 40 that leak."""
    Path("runs/leaks").mkdir(parents=True)
    for number in range(40):
        Path(f"runs/leaks/leak{number}.h5").write_bytes(_bytes_of_job())
    Path(OUTPUT).unlink(missing_ok=True)
    request = {"SLURM_MEM_PER_CPU": 512, "SLURM_CPUS_ON_NODE": 4}
    for name, build, size in (("small", "a", 16), ("again", "a", 16), ("large", "b", 48)):
        run(MEMTRACE, "-o", f"runs/{name}.h5", "--tag", f"build={build}", RESIDENT, "hold", size, env=request)
    limited = ["prlimit", f"--as={400 * MIB}", "--core=0", RESIDENT, "refused", 8 * MIB]
    run(MEMTRACE, "-o", "runs/refused.h5", *limited, status=None)
    run(MEMTRACE, "-o", "runs/failed.h5", RESIDENT, "unknown", status=98)


@functools.cache
def _bytes_of_slow_jobs():
    """They mostly sleep, so they run side by side."""
    on_device = on_stand_in_device("device.h5", "leaks", 0)
    jobs = {
        "freed": Running(MEMTRACE, "-o", "freed.h5", SUITE / "freed_at_exit"),
        "killed": Running(MEMTRACE, "-o", "killed.h5", "--mem-limit", "1G", RESIDENT, "grow"),
        "device": Running(*on_device),
    }
    killed = report_when(lambda report: report["leaks"], "killed.h5")
    os.kill(killed.ranks[0]["pid"], signal.SIGKILL)
    for job in jobs.values():
        job.wait(None)
    report_when(lambda report: report.job["complete"], "killed.h5")
    return {name: Path(f"{name}.h5").read_bytes() for name in jobs}


def slow_job(name):
    """A leak that is `freed` at the end, that is `killed`, or that is on a `device`."""
    Path(OUTPUT).write_bytes(_bytes_of_slow_jobs()[name])
    return Report()


def table(name):
    with open(f"out/{name}.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def exported(name):
    run(MEMTRACE, "export", OUTPUT, "--format", "csv", "-o", "out")
    return table(name)


def total(report, figure, kinds=HOST_KINDS):
    return sum(site[figure] for site in report.sites if site["kind"] in kinds)


def on_stand_in_device(output=OUTPUT, *scenario):
    """The command of a job whose one rank holds known blocks on a stand-in for an Ascend device."""
    devices = BUILD / "tests/devices"
    variables = [f"LD_LIBRARY_PATH={devices}/stand_ins", f"STAND_IN_FOLDER={Path.cwd()}"]
    return ["env", *variables, MEMTRACE, "-o", output, devices / "on_ascend", *(scenario or ["known"])]


def device_job():
    """It runs until the driver's count of it has been stored."""
    job = Running(*on_stand_in_device())
    report_when(
        lambda report: report["devices"]
        and report["devices"][0]["peak"] == DEVICE_PEAK
        and report["devices"][0]["unexplained"]
    )
    go()
    job.wait()
    return Report()


def loaded_job():
    probes = ["--host-sys", "cpu,mem,disk,network,osrt", "--host-sys-usage", "cpu,mem"]
    run(*memtrace(*probes, PROGRAMS / "loaded", "works", "a", "b"))
    return Report()


def gauge(report, name):
    return next(each for each in report["telemetry"]["gauges"] if each["name"] == name)

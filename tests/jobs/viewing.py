"""The jobs that the tests of the views share."""
import functools
import runpy
import sys
from pathlib import Path

from harness import BUILD, MIB, OUTPUT, PROGRAMS, SOURCE, Report, Running, go, memtrace, mpirun, report_when, run

ODDLY_NAMED = SOURCE / "tests/programs/oddly_named.py"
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


def total(report, figure, kinds=HOST_KINDS):
    return sum(site[figure] for site in report.sites if site["kind"] in kinds)


def on_stand_in_device():
    """The command of a job whose one rank holds known blocks on a stand-in for an Ascend device."""
    devices = BUILD / "tests/devices"
    variables = [f"LD_LIBRARY_PATH={devices}/stand_ins", f"STAND_IN_FOLDER={Path.cwd()}"]
    return ["env", *variables, *memtrace(devices / "on_ascend", "known")]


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

"""Files of every format version keep opening, and parts of different releases say so when they meet."""
import json
from pathlib import Path

import h5py
import pytest
from harness import (
    KNOWN,
    MEMTRACE,
    OUTPUT,
    SOURCE,
    Report,
    Running,
    ask,
    go,
    job_folder,
    memtrace,
    mpirun,
    profile,
    report_when,
    run,
    show,
    wait_until,
)

FORMATS = SOURCE / "tests/formats"
SAMPLES = sorted(FORMATS.glob("*.h5"))


def as_it_was(now, then):
    """`now`, less the fields that have been added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_it_was(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_it_was, now, then))
    return pytest.approx(now) if isinstance(now, float) else now


def assert_as_listed(path):
    with h5py.File(path) as file:
        listing = (FORMATS / f"version-{file.attrs['format_version']}.schema").read_text().splitlines()
        rows = [line.split() for line in listing if " = " not in line]
        for name, table in file.items():
            assert list(table.dtype.names) == [row[1] for row in rows if row[0] == name]
        attributes = {row[1] for row in rows if row[0] == "/"}
        assert set(file.attrs) == attributes | {"format", "format_version", "finished"}
        return file.attrs["format_version"]


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
def test_a_file_of_each_format_version_still_gives_its_report(file):
    assert_as_listed(file)
    expected = json.loads(file.with_suffix(".json").read_text())
    assert as_it_was(ask("report", file), expected) == expected
    for command in ("report", "leaks", "peak", "oom"):
        assert show(command, file)
    run(MEMTRACE, "merge", file, "-o", OUTPUT)
    assert Report()["gaps"] == Report(file=file)["gaps"]


def test_the_peak_of_version_1_still_counts_memtraces_own_memory_once():
    rank = ask("peak", FORMATS / "version-1.h5")["ranks"][2]
    assert rank["parts"]["memtrace"] > 0 and rank["parts_total"] + rank["parts_below_peak"] == rank["peak"]


def test_a_new_file_is_as_listed_and_its_version_has_a_sample():
    profile(KNOWN, "functions")
    assert FORMATS / f"version-{assert_as_listed(OUTPUT)}.h5" in SAMPLES


def test_a_file_from_a_later_release_says_so():
    profile("true")
    with h5py.File(OUTPUT, "r+") as file:
        file.attrs.modify("format_version", file.attrs["format_version"] + 1)
    assert "is from a later release of memtrace" in show("leaks", status=2)


def test_a_spool_of_another_release_says_so():
    Path("rank-0.part").write_bytes(b"memtrace spool\n\x08\x01")
    assert "spooled by another version" in show("merge", "rank-0.part", "-o", OUTPUT, status=2)


@pytest.mark.parametrize(
    "variables, key",
    [
        (
            "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2 "
            "PMIX_NAMESPACE=77 OMPI_MCA_orte_precondition_transports=ab-cd",
            "adb56f11cb0a56b6",
        ),
        (
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=5 SLURM_STEP_ID=1 SLURM_CLUSTER_NAME=c",
            "16ba03e34e7f76ef",
        ),
    ],
)
def test_a_job_has_the_key_that_the_first_release_gave_it(variables, key):
    """Parts of different releases find each other by it."""
    Running("env", *variables.split(), *memtrace(KNOWN, "stages"))
    report_when(lambda report: report.ranks)
    assert job_folder().name == key


def test_an_agent_and_ctl_say_that_their_aggregator_is_of_another_release():
    late = ["sh", "-c", 'until [ -e late ]; do sleep 0.02; done; exec "$@"', "-"]
    job = Running(*mpirun(1, *memtrace(KNOWN, "stages")), ":", "-n", 1, *late, *memtrace(KNOWN, "stages"))
    report_when(lambda report: report.ranks)
    for rendezvous in (job_folder() / "rendezvous", *Path().glob(".memtrace.*.rendezvous")):
        rendezvous.write_bytes(rendezvous.read_bytes() + b"\x40\x63")  # the last value of a field wins: protocol 99
    Path("late").touch()
    wait_until(lambda: "is of another version of memtrace than rank" in job.stderr)
    assert "runs under another version" in show("ctl", "status", OUTPUT, status=2)
    go()
    job.wait()

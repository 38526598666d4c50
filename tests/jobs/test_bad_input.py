"""Bad input gets one message with its cause and remedy, and nothing is lost."""
import os
import random
from pathlib import Path

import h5py
import pytest
from harness import KNOWN, MEMTRACE, OUTPUT, SOURCE, Report, memtrace, mpirun, profile, run

TOUCH = ["touch", "started"]


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["./absent"], 127, "cannot run './absent': No such file"),
        (["/etc/passwd"], 126, "Permission denied"),
        (["--bogus", *TOUCH], 2, "unknown option --bogus"),
        (["--sample", "12 parsecs", *TOUCH], 2, "--sample: '12 parsecs' is not a size"),
        (["--sample", "0", *TOUCH], 2, "not between 1 and 1G"),
        (["--tag", "novalue", *TOUCH], 2, "is not a tag"),
        (["--exact"], 2, "no program to run"),
    ],
)
def test_bad_usage_is_said_once_and_the_program_does_not_start(arguments, status, cause):
    job = run(*mpirun(4, MEMTRACE, *arguments), status=status)
    assert job.stderr.count("memtrace: error") == job.stderr.count(cause) == job.stderr.count("To mend it") == 1
    assert not Path("started").exists() and not list(Path().glob("*.h5"))


@pytest.mark.parametrize("output", ["/nowhere/job.h5", "/dev/null", "/proc/job.h5", "x" * 300])
def test_an_output_that_cannot_be_written_stops_rank_zero_first(output):
    job = run(MEMTRACE, "--force", "-o", output, *TOUCH, status=2)
    assert "cannot write" in job.stderr and not Path("started").exists()


def test_an_earlier_result_is_kept_unless_forced():
    Path(OUTPUT).write_text("precious")
    job = run(*memtrace(KNOWN, "functions"))
    assert Path(OUTPUT).read_text() == "precious" and "this result is job.1.h5" in job.stderr
    assert Report(file="job.1.h5").job["complete"]
    assert profile("--force", KNOWN, "functions").job["complete"]


def test_variables_set_options_and_flags_win():
    variables = {"MEMTRACE_OUTPUT": "other.h5", "MEMTRACE_EXACT": "Yes", "MEMTRACE_TAG": "a=1, b = 2\r"}
    report = profile("--sample", " 1.5 kiB", "true", env=variables)
    assert (report.job["sampling"], report.job["tags"]) == ("1536", {"a": "1", "b": "2"})
    run(MEMTRACE, "true", env=variables)
    assert Report(file="other.h5").job["sampling"] == "exact"


def test_the_file_holds_no_secrets():
    profile("true", env={"API_TOKEN": "hunter2", "OMP_NUM_THREADS": "3"})
    with h5py.File(OUTPUT) as file:
        assert file["environment"][:].tolist() == [(b"OMP_NUM_THREADS", b"3")]
    assert b"hunter2" not in Path(OUTPUT).read_bytes()


def edit(change):
    def damage(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return damage


def claim_many_samples(file):
    file.create_dataset("samples", (1 << 29,), file.pop("samples").dtype, chunks=True)


def point_past_the_frames(file):
    rows = file["usage"][:]
    rows["stack"] = 1 << 30
    file["usage"][:] = rows


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_text(""), "is not a memtrace job file"),
        (lambda path: path.write_text("rank,bytes\n0,12\n"), "is not a memtrace job file"),
        (lambda path: h5py.File(path, "w").close(), "is not a memtrace job file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-2000]), "cut short or damaged"),
        (lambda path: os.truncate(path, 17 << 30), "larger than the 16 GiB"),
        (edit(lambda file: file.attrs.modify("format_version", 99)), "has format version 99"),
        (edit(lambda file: file.pop("frames")), "its table frames"),
        (edit(claim_many_samples), "its table samples"),
        (edit(point_past_the_frames), "a reference between its tables"),
    ],
)
def test_a_bad_file_gets_a_plain_error(damage, cause):
    profile(KNOWN, "functions")
    damage(Path(OUTPUT))
    job = run("prlimit", f"--as={256 << 20}", MEMTRACE, "report", OUTPUT, status=2)
    assert cause in job.stderr and len(job.stderr.splitlines()) == 2 and job.stdout == ""


def test_random_damage_never_crashes_the_reader():
    whole, chance = (SOURCE / "tests/formats/version-1.h5").read_bytes(), random.Random(1)
    statuses = set()
    for _ in range(120):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        Path(OUTPUT).write_bytes(damaged)
        statuses.add(run(MEMTRACE, "report", OUTPUT, status=None).status)
    assert statuses == {0, 2}


def test_an_unknown_rank_is_named():
    profile("true")
    assert "no rank 3" in run(MEMTRACE, "report", OUTPUT, "--ranks", "0,3", status=2).stderr


def test_merge_refuses_what_is_not_of_one_job():
    for name in ("a.h5", "b.h5"):
        run(MEMTRACE, "-o", name, "true")
    Path("bad.part").write_text("junk")
    assert "from another job" in run(MEMTRACE, "merge", "a.h5", "b.h5", "-o", OUTPUT, status=2).stderr
    assert "not a whole spool file" in run(MEMTRACE, "merge", "bad.part", "-o", OUTPUT, status=2).stderr
    assert not Path(OUTPUT).exists()

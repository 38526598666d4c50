"""The job file is whole at every moment, and a job writes only its own."""
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    KNOWN,
    MEMTRACE,
    OUTPUT,
    Report,
    Running,
    go,
    helper,
    memtrace,
    profile,
    read_whole,
    run,
    wait_until,
    wait_until_nothing_runs,
)

# Every call by which the writer changes the disk.
CHANGES = ["write", "pwrite64", "fsync", "ftruncate", "rename", "link", "unlink"]


def test_a_writer_killed_before_any_of_its_writes_leaves_a_whole_file():
    profile(KNOWN, "totals")
    kills = 0
    for earlier, call in itertools.product((True, False), CHANGES):
        for nth in itertools.count(1):
            Path("out.h5").unlink(missing_ok=True)
            if earlier:
                shutil.copy(OUTPUT, "out.h5")
            kill = ["strace", "-o", "/dev/null", "-e", f"inject={call}:error=EIO:signal=KILL:when={nth}"]
            writer = run(*kill, MEMTRACE, "merge", OUTPUT, "-o", "out.h5", status=None)
            if earlier or Path("out.h5").exists():
                assert len(read_whole("out.h5")["usage"]) == 3
            if writer.status == 0:
                break
            assert writer.status == -9
            kills += 1
    assert kills >= 8


def test_a_slow_copy_across_several_commits_is_whole():
    job = Running(*memtrace(KNOWN, "stages"))
    wait_until(Path(OUTPUT).exists)
    with open(OUTPUT, "rb", buffering=0) as source, open("copy.h5", "wb") as copy:
        piece = os.fstat(source.fileno()).st_size // 3 + 1
        for _ in range(3):
            seen = Path(OUTPUT).stat().st_mtime_ns
            copy.write(source.read(piece))
            wait_until(lambda: Path(OUTPUT).stat().st_mtime_ns != seen, "the next commit")
    go()
    job.wait()
    assert len(read_whole("copy.h5")["ranks"]) == 1 and not Report(file="copy.h5").job["complete"]
    assert 'DATASET "usage"' in run("h5dump", "copy.h5").stdout


def tags_by_file():
    return {file.name: Report(file=file).job["tags"]["run"] for file in Path().glob("*.h5")}


def start_and_freeze_aggregator(*options):
    job = Running(*memtrace("--tag", "run=first", *options, KNOWN, "stages"))
    wait_until(Path(OUTPUT).exists)
    aggregator = helper("aggregator", 0)
    os.kill(aggregator, signal.SIGSTOP)
    return job, aggregator


@pytest.mark.parametrize("first, removes", [([], False), (["--force"], False), ([], True)])
def test_a_late_commit_leaves_a_reruns_file_alone(first, removes):
    job, aggregator = start_and_freeze_aggregator(*first)
    if removes:
        os.unlink(OUTPUT)
    run(*memtrace("--tag", "run=second", *([] if removes else ["--force"]), KNOWN, "totals"))
    os.kill(aggregator, signal.SIGCONT)
    go()
    assert "another result has taken the name job.h5 meanwhile, so this one is job.1.h5" in job.wait().stderr
    wait_until_nothing_runs()
    assert tags_by_file() == {OUTPUT: "second", "job.1.h5": "first"}


def test_a_job_keeps_its_name_when_its_file_is_copied_back_or_removed():
    job, aggregator = start_and_freeze_aggregator()
    shutil.copy(OUTPUT, "copy")
    os.rename("copy", OUTPUT)
    copied = Path(OUTPUT).stat().st_mtime_ns
    os.kill(aggregator, signal.SIGCONT)
    wait_until(lambda: Path(OUTPUT).stat().st_mtime_ns != copied, "the next commit")
    os.unlink(OUTPUT)
    go()
    job.wait()
    assert tags_by_file() == {OUTPUT: "first"} and Report().job["complete"]


def test_the_supervisor_prints_the_summary_without_opening_the_file():
    job = run("strace", "-o", "calls", "-e", "trace=open,openat", *memtrace(KNOWN, "totals"))
    assert job.stderr == run(MEMTRACE, "report", "--summary", OUTPUT).stdout and "Wrote job.h5" in job.stderr
    assert "openat" in Path("calls").read_text() and OUTPUT not in Path("calls").read_text()

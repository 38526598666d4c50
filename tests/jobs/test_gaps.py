"""No false all-clear: where something was not seen, every verdict says so. A healthy job has no gaps."""
import os

import signal
from pathlib import Path

import h5py
import pytest
from harness import (
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    Report,
    Running,
    ask,
    forget_ledgers,
    go,
    helper,
    kill_all,
    memtrace,
    mpirun,
    own_processes,
    ready,
    report_when,
    run,
    show,
    wait_until_nothing_runs,
)

GAPPED, STATIC = PROGRAMS / "gapped", PROGRAMS / "known_static"


def wait_until_judged(ranks=1):
    """Until each rank has been recorded for long enough for a verdict."""

    def recorded_s(rank):
        return rank["end_s"] - max([rank["start_s"], *(pause["to_s"] for pause in rank["pauses"])])

    report_when(lambda report: len(report.ranks) == ranks and min(map(recorded_s, report.ranks)) > 3.5)


def finish(job, ranks=1):
    wait_until_judged(ranks)
    go()
    job.wait()


def assert_incomplete(kind, ranks, remedy):
    result = ask("leaks", OUTPUT, "--check", status=3)
    assert (result["verdict"], result["leaks"], result["gaps"]) == ("incomplete", [], Report()["gaps"])
    (gap,) = result["gaps"]
    assert (gap["kind"], gap["ranks"], gap["could_hide_leak"]) == (kind, ranks, True)
    for text in (show("leaks"), show("report")):
        assert "No leak" not in text and "Incomplete" in text and remedy in text
    assert show("leaks").count(remedy) == show("report").count(remedy) == 1
    compared = ask("diff", OUTPUT, OUTPUT, "--check", status=3)
    assert (compared["verdict"], compared["gaps"][0]["kind"]) == ("incomplete", kind)
    assert "No regression" not in show("diff", OUTPUT, OUTPUT)
    return gap


def assert_clear(*options):
    result = ask("leaks", OUTPUT, "--check", *options)
    assert (result["verdict"], result["gaps"]) == ("none", [])
    assert ask("diff", OUTPUT, OUTPUT, "--check", *options)["verdict"] == "none"


def as_version_1():
    with h5py.File(OUTPUT, "r+") as file:
        del file["gaps"]
        file.attrs.modify("format_version", 1)


def test_a_job_that_was_killed_whole():
    job = Running(*memtrace("--tag", "n=1", GAPPED, "calm"))
    wait_until_judged()
    forget_ledgers()
    kill_all(own_processes())
    job.wait(status=None)
    gap = assert_incomplete("unfinished", [0], "Ask again when it has ended")
    assert (gap["from_s"], gap["to_s"]) == (Report().ranks[0]["end_s"], None)
    assert "not whole" in show("predict", OUTPUT, "--param", "n", status=2) and ask("oom")["verdict"] == "unknown"
    assert "No regression" in show("diff", OUTPUT, "--marks", "held:after", "--check")
    show("diff", OUTPUT, "--marks", "after:end", "--check", status=3)
    show("diff", OUTPUT, "--marks", "before:end", "--check", status=1)
    run(MEMTRACE, "merge", OUTPUT, "-o", OUTPUT)
    assert_incomplete("rank_lost", [0], "memtrace merge")


def test_a_job_that_lost_a_rank():
    job = Running(*mpirun(3, *memtrace(GAPPED, "calm")))
    wait_until_judged(3)
    os.kill(helper("agent", 2), signal.SIGKILL)
    go()
    job.wait()
    wait_until_nothing_runs()
    assert_incomplete("recovered", [2], "recovered to the last recorded block")
    assert_clear("--ranks", "0,1")
    show("diff", OUTPUT, "--ranks", "0:1", "--check")
    show("diff", OUTPUT, "--ranks", "0:2", "--check", status=3)


def test_a_job_that_lost_its_aggregator_until_its_spool_is_merged():
    job = Running(*memtrace(GAPPED, "calm"))
    wait_until_judged()
    os.kill(helper("aggregator", 0), signal.SIGKILL)
    go()
    job.wait()
    assert_incomplete("unfinished", [0], "memtrace merge")
    run(MEMTRACE, "merge", *Path().glob("*.spool"), "-o", OUTPUT)
    assert_clear()


@pytest.mark.parametrize("mib", [160, 0])
def test_a_pause_is_a_gap_only_if_the_job_grew_in_it(mib):
    job = Running(*memtrace(GAPPED, "paused", mib))
    ready(1)
    report_when(lambda report: report.ranks and report.ranks[0]["pauses"])
    Path("resume").touch()
    ready()
    finish(job)
    if mib == 0:
        return assert_clear()
    gap = assert_incomplete("paused", [0], "Record that part of the run too")
    assert Report().ranks[0]["pauses"] == [{"from_s": gap["from_s"], "to_s": gap["to_s"]}]
    assert float(gap["text"].split("up to ")[1].split(" MiB")[0]) == pytest.approx(160, rel=0.25)
    assert_clear("--threshold", str(200 * MIB))


def test_so_is_one_that_falls_between_two_readings():
    job = Running(*memtrace("--interval", "0.2", GAPPED, "brief_pause"))
    report_when(lambda report: report.ranks and report.ranks[0]["pauses"])
    finish(job)
    assert_incomplete("paused", [0], "Record that part of the run too")


def test_a_full_ledger_in_either_format_version():
    finish(Running(*memtrace("--exact", "prlimit", f"--fsize={256 << 10}", GAPPED, "many_stacks")))
    assert_incomplete("no_room_for_stacks", [0], "Check the space in /dev/shm")
    as_version_1()
    assert assert_incomplete("no_room_for_stacks", [0], "Check the space in /dev/shm")["from_s"] is None


@pytest.mark.parametrize(
    "command, kind, remedy",
    [
        ([STATIC, "stages"], "no_ledger", "link it dynamically"),
        (["env", STATIC, "stages"], "no_runtime", "link it dynamically"),
        (["sh", "-c", f"env -u LD_PRELOAD {GAPPED} calm; true"], "no_runtime", "pass LD_PRELOAD on"),
    ],
)
def test_a_program_that_the_runtime_is_not_in(command, kind, remedy):
    job = Running(*memtrace(*command))
    if kind == "no_runtime":
        report_when(lambda report: len(report["gaps"]) == 2)
    finish(job)
    assert_incomplete(kind, [0], remedy)
    if kind == "no_ledger":
        as_version_1()
        with h5py.File(OUTPUT, "r+") as file:
            none = file["warnings"][:0]  # that version had other words, and not always room for them
            del file["warnings"]
            file["warnings"] = none
        assert_incomplete(kind, [0], remedy)


def test_a_prediction_from_runs_with_a_gap_says_so():
    files = [f"{size}.h5" for size in (20, 40, 80)]
    for file in files:
        size = Path(file).stem
        job = Running(MEMTRACE, "-o", file, "--tag", f"n={size}", PROGRAMS / "resident_static", "hold_and_wait", size)
        report_when(lambda report: report.ranks and (report.ranks[0]["peak"]["rss"] or 0) > int(size) * MIB, file)
        go()
        job.wait()
        Path("go").unlink()
    result = ask("predict", *files, "--param", "n", "--at", "160")
    assert (result["verdict"], [gap["file"] for gap in result["gaps"]]) == ("incomplete", files)
    assert result["peak"] == pytest.approx(160 * MIB, rel=0.05)
    assert "Incomplete" in show("predict", *files, "--param", "n")


def test_a_job_that_its_user_bounded_has_no_gaps():
    job = Running(*mpirun(3, *memtrace("--ranks", "0,2", "--duration", "3.5", GAPPED, "calm")))
    report_when(lambda report: report.job["complete"])
    assert_clear()
    go()
    job.wait()


def test_nor_has_one_that_was_attached_to_and_left():
    job = Running(PROGRAMS / "attached", "turnover")
    run(MEMTRACE, "attach", "--pid", ready(), "--duration", "3.5", "-o", OUTPUT)
    assert_clear()
    go()
    job.wait()

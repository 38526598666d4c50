"""`memtrace leaks`, on some of the scored suite's programs. tests/suite/score.py runs them all."""
import sys
from pathlib import Path

import pytest
from cases import CASES
from harness import (
    MIB,
    OUTPUT,
    PROGRAMS,
    Report,
    Running,
    ask,
    go,
    line_of,
    memtrace,
    mpirun,
    profile,
    report_when,
    run,
    show,
)

BY_NAME = {case.name: case for case in CASES}


def leaks_of(name, *options, status=0):
    case = BY_NAME[name]
    job = run(*mpirun(case.ranks, *memtrace(*options, *case.command(Path()))), status=status)
    result = ask("leaks")
    assert case.mistake_in(result) is None
    return result, job


@pytest.mark.parametrize("name", ["history_vector", "recursion", "python_objects", "sawtooth", "moves_between_sites"])
def test_the_verdict_is_right(name):
    result, _ = leaks_of(name)
    assert result["verdict"] == ("leak" if BY_NAME[name].leaking else "none")
    assert len({leak["line"] for leak in result["leaks"]}) <= 1


def test_a_leak_has_its_figures_and_leads_every_view_and_can_be_checked_and_suppressed():
    result, job = leaks_of("even_ranks", "--mem-limit", "2G")
    (leak,) = result["leaks"]
    report = Report()
    assert report["leaks"] == [leak] and report.sites[leak["site"]]["line"] == leak["line"]
    assert (leak["pattern"], leak["common"], leak["confidence"]) == ("subset", "the even ranks", "high")
    assert (leak["live"], leak["count"], leak["block_size"]) == (500 * 32768, 500, 32768)
    assert leak["hosts"] == [report.ranks[0]["host"]] and leak["stack"][-1]["function"] == "main"
    begin, end = result["window_s"]
    assert leak["bytes_per_s"] == pytest.approx(250 * 32768 / (end - begin), rel=0.2)
    room = 2048 * MIB - report["nodes"][0]["peak"]
    assert leak["seconds_to_limit"] == pytest.approx(room / (2 * leak["bytes_per_s"]), rel=0.05)
    for text in (job.stderr, show("report"), show("leaks")):
        assert "Leak on ranks 0,2 (the even ranks): +" in text and "reaches the limit of 2.0 GiB in about" in text

    show("leaks", OUTPUT, "--check", status=1)
    assert "No leak" in show("leaks", OUTPUT, "--check", "--threshold", "100 MB")
    assert "No leak" in show("leaks", OUTPUT, "--check", "--ranks", "1,3")
    Path("lsan.supp").write_bytes(b"# known\r\n\r\n  leak: even_ranks.c \r\n")
    assert "No leak, and 1 suppressed" in show("leaks", OUTPUT, "--check", "--suppressions", "lsan.supp")
    Path("lsan.supp").write_text(f"leak:even_ranks.c:{leak['line']}\nleak:even_ranks.c:{leak['line']}0\n")
    unmatched = f"lsan.supp:2: leak:even_ranks.c:{leak['line']}0"
    assert f"{unmatched} matches nothing" in show("leaks", OUTPUT, "--check", "--suppressions", "lsan.supp")
    assert ask("leaks", OUTPUT, "--suppressions", "lsan.supp")["unmatched_suppressions"] == [unmatched]
    Path("lsan.supp").write_text("leak:a\nrace:b\n")
    assert "lsan.supp:2: 'race:b'" in show("leaks", OUTPUT, "--suppressions", "lsan.supp", status=2)
    assert "cannot read gone.supp" in show("leaks", OUTPUT, "--suppressions", "gone.supp", status=2)
    assert "no rank 9" in show("leaks", OUTPUT, "--ranks", "9", status=2)


def test_a_killed_job_names_its_leak_in_the_summary():
    result, job = leaks_of("killed", status=None)
    assert result["leaks"][0]["pattern"] == "outlier" and "Leak on rank 2 only" in job.stderr


def test_a_running_job_is_too_short_to_tell_at_first_and_then_judged():
    job = Running(*memtrace(PROGRAMS / "resident", "grow"))
    report_when(lambda report: report["leaks"])
    assert ask("leaks")["leaks"][0]["function"] == "hold_heap" and not Report().job["complete"]
    go()
    job.wait()
    profile("--force", PROGRAMS / "resident", "hold", "1")
    assert ask("leaks") | {"verdict": "too_short", "window_s": None, "leaks": []} == ask("leaks")
    assert "Too short to tell" in show("leaks", OUTPUT, "--check", status=3)


def test_a_leak_of_the_last_tenth_is_found_with_its_start_and_its_present_rate():
    profile(PROGRAMS / "late_leak", 20)
    result = ask("leaks")
    (leak,), end = result["leaks"], result["window_s"][1]
    assert (leak["line"], leak["count"]) == (line_of("late_leak.c", "leak"), 200)
    assert leak["bytes_per_s"] * (end - leak["since_s"]) == pytest.approx(200 * 102400, rel=0.25)
    assert "Evidence: blocks from every period since" in show("leaks")


def test_a_rise_that_has_only_begun_is_never_called_no_leak():
    job = run(*memtrace(PROGRAMS / "late_leak", 5))
    result = ask("leaks")
    (rise,) = result["too_young"] + result["leaks"]
    assert rise["line"] == line_of("late_leak.c", "leak") and result["verdict"] in ("too_short", "leak")
    for text in (job.stderr, show("report"), show("leaks")):
        assert "late_leak.c" in text and "No leak" not in text


def test_the_blocks_that_each_batch_leaves_behind_are_found():
    profile(PROGRAMS / "slow_saw")
    (leak,) = ask("leaks")["leaks"]
    assert (leak["line"], leak["count"], leak["live"]) == (line_of("slow_saw.c", "leak"), 20, 10 * MIB)


def test_a_leak_outlives_an_exec_and_is_not_added_to_that_of_a_later_process():
    script = (
        "import os, sys, time\nkept = []\nfor _ in range(200):\n kept.append(bytearray(1 << 18)); time.sleep(0.02)\n"
    )
    Path("restart.py").write_text(script + "os.execvp(sys.argv[1], sys.argv[1:])")
    profile(sys.executable, "restart.py", sys.executable, "restart.py", "true")
    (leak,) = ask("leaks")["leaks"]
    assert (leak["line"], leak["live"]) == (4, pytest.approx(50 * MIB, rel=0.1))


def test_leaked_communicators_are_forecast_by_their_count():
    (leak,) = leaks_of("communicator_leak")[0]["leaks"]
    assert (leak["via"], leak["count"], leak["limit_source"]) == ("MPI_Comm_dup", 4 * 450, "communicators")
    assert leak["seconds_to_limit"] == pytest.approx((65535 - 450) / leak["count_per_s"]) and leak["bytes_per_s"] > 0


def test_a_backlog_of_messages_is_mpis_own_pool_and_blames_no_call():
    (leak,) = leaks_of("backlog")[0]["leaks"]
    assert leak["component"] == "mpi" and "unexpected messages" in leak["note"]
    assert not [frame for frame in leak["stack"] if frame["module"] == "backlog"]


def test_imbalance_and_blocks_that_did_not_grow_are_listed_apart():
    result, _ = leaks_of("rank_0_holds_more")
    (extra,) = result["imbalance"]["sites"]
    assert (result["imbalance"]["rank"], extra["extra"], extra["ranks"]) == (
        0,
        96 * MIB,
        [0],
    ) and "unfreed" not in result
    assert [site["live"] for site in ask("leaks", OUTPUT, "--unfreed")["unfreed"][:2]] == [96 * MIB, 16 * MIB]
    assert "Imbalance" in show("leaks")


def test_the_sites_with_the_most_short_lived_blocks_are_listed_on_request():
    profile("--exact", sys.executable, "-c", "for i in range(50000):\n bytes(1000)")
    first = ask("leaks", OUTPUT, "--churn")["churn"][0]
    assert (first["line"], first["allocations"], first["count"]) == (2, pytest.approx(50000, abs=100), 0)


def test_resident_growth_that_no_site_explains_is_reported_with_a_cause():
    script = "import ctypes, time\nlibc = ctypes.CDLL(None)\nlibc.sbrk.restype = ctypes.c_void_p\n"
    profile(
        sys.executable,
        "-c",
        script + "for _ in range(200):\n ctypes.memset(libc.sbrk(1 << 18), 1, 1 << 18); time.sleep(0.02)",
    )
    (leak,) = ask("leaks")["leaks"]
    assert (leak["kind"], leak["site"], leak["function"]) == ("resident", None, None)
    assert leak["live"] == pytest.approx(50 * MIB, rel=0.2)

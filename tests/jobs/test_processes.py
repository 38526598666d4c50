"""A rank's whole process tree, over time."""
import h5py
import numpy
from harness import KNOWN, MIB, OUTPUT, PROGRAMS, Report, Running, go, memtrace, profile, read_whole, ready, report_when


def test_a_forked_child_has_its_own_sites_and_shares_pages_once():
    job = Running(*memtrace(KNOWN, "forked_child"))
    child = ready()
    report_when(lambda report: report.ranks[0]["peak"]["tree_pss"] > 58 * MIB)
    go()
    job.wait()
    report = Report()
    (other,) = report.ranks[0]["other_processes"]
    assert (other["pid"], other["end"]["code"], other["peak"]["heap"]) == (child, 5, 20 * MIB)
    assert report.ranks[0]["peak"]["heap"] == 40 * MIB
    assert report.totals("hold_in_parent") == (1, 40 * MIB, 40 * MIB)
    assert report.ranks[0]["peak"]["tree_pss"] < 66 * MIB


def test_memory_lost_to_an_exec_is_not_live():
    report = profile(KNOWN, "exec_self")
    assert report.totals("hold_before_exec") == (1, 5 * MIB, 0)
    assert report.ranks[0]["heap"]["live"] == 10_000
    assert [other["end"]["kind"] for other in report.ranks[0]["other_processes"]] == ["exec"]


def test_short_children_are_summed_by_command():
    report = profile("sh", "-c", f"for i in $(seq 40); do {KNOWN} functions; done")
    (summed,) = [other for other in report.ranks[0]["other_processes"] if other["command"] == "known"]
    assert (summed["count"], summed["peak"]["heap"]) == (40, 311)
    assert report.totals("each_function") == (280, 40 * 311, 0)


def test_a_static_child_has_process_figures():
    job = Running(*memtrace("sh", "-c", f"{PROGRAMS}/known_static stages; true"))

    def has_child(report):
        others = report.ranks[0]["other_processes"]
        return [other for other in others if other["command"] == "known_static" and other["peak"]["rss"] > 16 * MIB]

    assert has_child(report_when(has_child))[0]["peak"]["heap"] is None
    go()
    job.wait()


def test_a_long_interval_means_no_reading_until_the_end():
    profile("--interval", "10m", "sleep", "0.5")
    tables = read_whole()
    assert max(numpy.bincount(tables["samples"]["series"])) <= 2 and Report().job["complete"]


def test_series_follow_the_program_and_add_up():
    job = Running(*memtrace(KNOWN, "stages"))
    live = report_when(lambda report: report.sites_in("first_stage") and report.job["duration_s"] > 0.3)
    assert not live.job["complete"] and live.ends() == [("running", None)] and "had not ended" in live.warnings
    go()
    job.wait()

    tables = read_whole()
    with h5py.File(OUTPUT) as file:
        subjects = h5py.check_enum_dtype(file["series"].dtype["subject"])

    def histories(subject):
        ids = numpy.flatnonzero(tables["series"]["subject"] == subjects[subject])
        return [tables["samples"][tables["samples"]["series"] == id] for id in ids]

    (total,) = histories("total")
    assert 16 * MIB in total["min"] and total["max"][-1] == 48 * MIB
    assert sorted(history["max"][-1] for history in histories("stack")) == [16 * MIB, 32 * MIB]
    for subject in ("rss", "pss", "tree_pss"):
        (history,) = histories(subject)
        assert (numpy.diff(history["time_s"]) > 0).all()
        assert any(15 * MIB < value < 20 * MIB for value in history["min"]) and history["max"].max() > 47 * MIB
    assert len(histories("swap")) == 1

"""Frame rules in a file of the user's."""
import os
from pathlib import Path

from harness import KNOWN, MEMTRACE, OUTPUT, Report, memtrace, run, show


def functions(*options):
    return {site["function"] for site in Report(*options).sites}


def test_rules_beside_the_code_serve_the_summary_and_every_reading(monkeypatch):
    Path("memtrace.rules").write_bytes(b"\xef\xbb\xbf# ours\r\nfunction spike skip\r\n")
    Path("build").mkdir()
    monkeypatch.chdir("build")
    summary = run(*memtrace(KNOWN, "totals")).stderr
    assert "spike" in functions("--rules", os.devnull) and "spike" not in functions()
    assert " main " in summary and " spike " not in summary

    Path("mine.rules").write_text("function spike library sums\n")
    Path("undo.rules").write_text("function spike user\n")
    monkeypatch.setenv("MEMTRACE_RULES", "mine.rules")
    assert "sums" in {site["component"] for site in Report().sites}
    assert "spike" in functions("--rules", "mine.rules", "--rules", "undo.rules")


def test_a_bad_line_is_an_error_with_its_number_and_stops_only_a_job_that_names_the_file():
    Path("memtrace.rules").write_text("# ours\nfunction a skip\nfunction b hide\n")
    error = "memtrace.rules:3: 'hide' is not skip, user or library"
    summary = run(*memtrace(KNOWN, "totals")).stderr
    assert error in summary and "Wrote job.h5" in summary
    assert error in show("report", status=2)
    assert error in run(MEMTRACE, "--rules", "memtrace.rules", "true", status=2).stderr
    assert "cannot read gone" in show("peak", OUTPUT, "--rules", "gone", status=2)

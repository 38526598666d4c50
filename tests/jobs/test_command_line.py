"""Help, suggestions, colour, progress and pipes; and the manual page and completions, which must follow the help."""
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import h5py
import numpy
import pytest
from harness import BUILD, MEMTRACE, OUTPUT, SOURCE, Report, Running, run
from viewing import leaking_job


def commands():
    return ["run", *re.findall(r"^  (\w+)  ", run(MEMTRACE, "--help").stdout, re.MULTILINE)]


def flags_in(help_text):
    return {flag for names in re.findall(r"^  (-\S+)", help_text, re.MULTILINE) for flag in names.split(",")}


def complete(*words):
    script = (
        'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _memtrace "$1" "${!#}"; echo "${COMPREPLY[@]}"'
    )
    return set(
        run("bash", "-c", script, "-", SOURCE / "share/completions/memtrace.bash", MEMTRACE, *words).stdout.split()
    )


def on_terminal(*arguments, status=0, **variables):
    command = shlex.join(map(str, [MEMTRACE, *arguments]))
    return run(
        "script", "-qec", command, "/dev/null", env={"TERM": "xterm", "NO_COLOR": ""} | variables, status=status
    ).stdout


def test_every_command_has_examples_and_every_flag_is_in_the_manual_and_completes():
    manual = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", BUILD / "share/memtrace.1")
    assert manual.stderr == "" and "MEMTRACE_OUTPUT" in manual.stdout
    sections = dict(re.findall(r"^   (\w+)\n((?:\n|    .*\n)+)", manual.stdout, re.MULTILINE))
    assert list(sections) == commands() and len(sections) >= 16 and complete("") == set(sections)
    for command, section in sections.items():
        text = run(MEMTRACE, command, "--help").stdout
        assert text == run(MEMTRACE, "help", command).stdout
        assert flags_in(text) == complete(command, "-") and flags_in(text) <= set(re.findall(r"-[-\w]+", section))
        examples = re.findall(rf"memtrace {command} ([^|\n]*)", text.partition("Examples:")[2])
        assert examples or command == "run"
        assert set(re.findall(r" (-[-\w]+)", " " + " ".join(examples))) <= flags_in(text)


def test_completion_knows_values_orders_and_where_the_program_begins():
    assert complete("export", "job.h5", "--format", "p") == {"perfetto", "pprof"}
    assert complete("export", "--format", "=", "m") == {"massif", "msprof"}
    assert complete("ctl", "") == set(
        re.findall(r"\w+", run(MEMTRACE, "ctl", "-h").stdout.split(":")[1].split(".")[0])
    ) - {"or"}
    assert "mpirun" in complete("-o", "job.h5", "mpir") and complete("--exa") == {"--exact"}
    assert complete("./app", "--exa") == complete("report", "jo") == complete("-o", "") == set()


@pytest.mark.parametrize(
    "arguments, status, meant",
    [
        (["reprot", OUTPUT], 127, "`memtrace report`"),
        (["leak", OUTPUT], 127, "`memtrace leaks`"),
        (["help", "exprt"], 2, "`memtrace export`"),
        (["--exatc", "true"], 2, "--exact"),
        (["--ouput=a.h5", "true"], 2, "--output"),
        (["report", OUTPUT, "--htlm", "a.html"], 2, "--html"),
        (["report", OUTPUT, "--rank", "2"], 2, "--ranks"),
        (["export", OUTPUT, "--fromat", "csv"], 2, "--format"),
        (["leaks", "--JSON", OUTPUT], 2, "--json"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(arguments, status, meant):
    assert f"write {meant} if you meant that" in run(MEMTRACE, *arguments, status=status).stderr


def test_a_program_whose_name_is_near_a_commands_still_runs():
    os.symlink("/bin/true", "leak")
    run(MEMTRACE, "leak", env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "MEMTRACE_OUTPUT": OUTPUT})
    assert Report().job["command"] == ["leak"]
    assert "meant" not in run(MEMTRACE, "report", OUTPUT, "--bogus", status=2).stderr


def test_the_summary_stays_under_20_lines_however_much_there_is_to_say():
    shutil.copy(SOURCE / "tests/formats/version-2.h5", OUTPUT)
    brief = run(MEMTRACE, "report", "--summary", OUTPUT).stdout.splitlines()
    with h5py.File(OUTPUT, "r+") as file:
        rows = numpy.array([(-1, f"trouble {number}") for number in range(40)], file["warnings"].dtype)
        del file["warnings"]
        file["warnings"] = rows
    lines = run(MEMTRACE, "report", "--summary", OUTPUT).stdout.splitlines()
    assert len(lines) == 19 and lines[:4] == brief[:4] and "more in the file" in lines[-2] and "Next:" in lines[-1]


def test_colour_and_progress_are_for_a_terminal_only():
    leaking_job()
    piped = run(MEMTRACE, "leaks", OUTPUT, env={"TERM": "xterm"})
    assert "\x1b" not in piped.stdout and piped.stderr == ""
    coloured = on_terminal("leaks", OUTPUT)
    assert "\x1b[1;31mLeak on rank 2 only\x1b[m" in coloured and f"Reading {OUTPUT}" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).endswith(piped.stdout)
    assert "\x1b[1" not in on_terminal("leaks", OUTPUT, NO_COLOR="1") + on_terminal("leaks", OUTPUT, "--json")
    assert "\x1b" not in on_terminal("leaks", OUTPUT, TERM="dumb")
    assert "\x1b[31m" in on_terminal("leaks", "absent", status=2)
    assert "\x1b[31m" not in on_terminal("leaks", "absent", status=2, NO_COLOR="1")
    assert "Reading 1 file: 100%" in on_terminal("jobs", OUTPUT)
    assert "Writing ranks: 100%" in on_terminal("export", OUTPUT, "--format", "perfetto", "-o", "trace.json")


@pytest.mark.parametrize("arguments", [["report", OUTPUT], ["--help"], ["export", OUTPUT, "--format=folded", "-o-"]])
def test_a_closed_pipe_ends_quietly_even_where_its_signal_is_ignored(arguments):
    leaking_job()
    reader, writer = os.pipe()
    os.close(reader)
    command = Running(MEMTRACE, *arguments, stdout=writer, restore_signals=False)
    os.close(writer)
    assert command.wait(-signal.SIGPIPE).stderr == ""

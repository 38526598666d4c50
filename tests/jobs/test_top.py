"""`memtrace top`, in a real terminal."""
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MEMTRACE, MIB, OUTPUT, Running, go, helper, memtrace, report_when, run, wait_until
from viewing import RESIDENT, SHOWN_NAMES, device_job, leaking_job, odd_job


class Tmux:
    """A server of the test's own, whose shell writes the command's status and then the terminal's modes."""

    def __init__(self, *command):
        script = f"{shlex.join(map(str, command))}; echo $? > status.txt; stty -a > modes; mv modes modes.txt; read x"
        self("-f", "/dev/null", "-u", "new-session", "-d", "-x", 110, "-y", 30, "sh", "-c", script)

    def __call__(self, *words):
        return subprocess.check_output(["tmux", "-S", "tmux.socket", *map(str, words)], text=True)

    def shows(self, pattern, *options):
        def look():
            self.screen = self("capture-pane", "-p", *options)
            return re.search(pattern, self.screen, re.MULTILINE)

        return wait_until(look, pattern)

    def ends_with(self, status):
        wait_until(Path("modes.txt").exists)
        assert int(Path("status.txt").read_text()) == status and " icanon " in Path("modes.txt").read_text()


def top(*variables):
    return Tmux("env", "-u", "NO_COLOR", "LC_ALL=C.UTF-8", *variables, MEMTRACE, "top", OUTPUT)


def test_it_follows_a_job_through_a_resize_to_its_end():
    job = Running(*odd_job())
    report_when(lambda report: len(report.ranks) == 4)
    terminal = top()
    terminal.shows(r"^Leak on rank 2 only")
    terminal.shows(r"^> +2 .* \+[\d.]+ [KM]iB/s +running +[ ▁-█]+█")
    terminal.shows(r"of the limit of 1.0 GiB, full in [\d.]+ (s|min)")
    terminal.shows(r"sites of rank 2\n.* \+[\d.]+ [KM]iB/s +heap +keep_halo +oddly_named.py:\d+")

    terminal("send-keys", "r", "End", "Up", "Up")
    terminal.shows(r"^ +0 .*\n> +1 (.*\n)+.*sites of rank 1")
    terminal.shows(re.escape(SHOWN_NAMES[2]))
    for width, height in ((4, 2), (60, 11)):
        terminal("resize-window", "-x", width, "-y", height)
    terminal.shows(r"\d to \d of 4 ranks\n(.*\n)+q quit.*\n\Z")
    terminal("resize-window", "-x", 140, "-y", 40)
    terminal.shows(r"[▁-█]{50}")

    go()
    job.wait()
    terminal.shows(r"\(ended\)(.*\n)+(.* exit 0 .*\n){4}(.*\n)+The collection has ended")
    terminal("send-keys", "q")
    terminal.ends_with(0)


@pytest.mark.parametrize("variable, has_colour", [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_it_outlives_its_file_and_leaves_the_terminal_as_it_was(variable, has_colour):
    leaking_job()
    terminal = top(variable)
    terminal.shows("sites of rank 2", "-e")
    assert ("31m" in terminal.screen.split("Leak on")[0]) == has_colour
    Path(OUTPUT).unlink()
    terminal.shows(r"sites of rank 2(.*\n)+.*No such file")
    terminal("send-keys", "q")
    terminal.ends_with(0)


def test_near_a_limit_it_shows_what_the_agents_store_beside_the_file():
    job = Running(*memtrace("--mem-limit", "160M", RESIDENT, "burst", 150))
    report_when(lambda report: report.sites_in("hold_heap"))
    aggregator = helper("aggregator", 0)
    os.kill(aggregator, signal.SIGSTOP)
    terminal = top()
    terminal.shows("sites of rank 0")
    go()
    terminal.shows(r"1[45]\d MiB .* take_one")
    os.kill(aggregator, signal.SIGCONT)
    Path("end").touch()
    job.wait()


def test_without_a_terminal_it_prints_one_snapshot():
    report = leaking_job()
    text = run(MEMTRACE, "top", OUTPUT, env={"LC_ALL": "C"}).stdout
    assert "\x1b" not in text and "█" not in text and len(re.findall(r"exit 0 +[ _.:=+*#-]+$", text, re.MULTILINE)) == 4
    assert re.search(rf"^> +2 .* {report.ranks[2]['peak']['tree_pss'] / MIB:.1f} MiB", text, re.MULTILINE)
    assert re.search(rf"{report.site('keep_halo')['live'] / MIB:.1f} MiB .* keep_halo", text)


def test_it_shows_the_ranks_devices_and_its_sites_there():
    device_job()
    text = run(MEMTRACE, "top", OUTPUT).stdout
    assert re.search(r"ascend device 0 +16.0 MiB +[\d.]+ \w+ +16.0 GiB +40%", text)
    assert re.search(r"16.0 MiB +- +device +known", text) and "16.0 MiB  exit 0" in text

"""Stacks that overflow, and mappings that run out. What the program sees of its own death is as without memtrace."""
import re
import signal
from pathlib import Path

import pytest
from harness import MIB, PROGRAMS, ask, line_of, memtrace, run, show

DEATHS = PROGRAMS / "deaths"
LIMITED = ["prlimit", f"--stack={8 * MIB}", "--core=0"]


@pytest.mark.parametrize(
    "how, place, function",
    [
        ("recursion", "main", "descend"),
        ("recursion", "thread", "descend"),
        ("recursion", "child", "descend"),
        ("allocating_recursion", "main", "descend"),
        ("allocating_recursion", "thread", "descend"),
        ("large_frame", "main", "large_frame"),
        ("large_frame", "thread", "large_frame"),
    ],
)
def test_an_overflow_has_its_function_and_its_limit(how, place, function):
    job = run(*LIMITED, *memtrace(DEATHS, "fault", how, place), status=1 if place == "child" else -signal.SIGSEGV)
    result = ask("oom")
    limit = ("thread_stack", MIB) if place == "thread" else ("rlimit_stack", 8 * MIB)
    assert (result["verdict"], result["failure"]["function"]) == ("stack", function)
    assert (result["limit_source"], result["limit"]) == limit and "Out of memory (stack)" in job.stderr
    assert ("recursion" in show("oom")) == (function == "descend")


@pytest.mark.parametrize("scenario, limit", [("main", 8), ("openmp", 4)])
def test_an_automatic_array_that_is_too_large(scenario, limit):
    command = memtrace(PROGRAMS / "automatic_array", scenario)
    run(*LIMITED, *command, env={"OMP_STACKSIZE": "4M"}, status=-signal.SIGSEGV)
    result = ask("oom")
    assert (result["verdict"], result["failure"]["function"], result["limit"]) == ("stack", "smooth", limit * MIB)
    assert "ulimit -s" in show("oom") and "OMP_STACKSIZE" in show("oom")


@pytest.mark.parametrize("place", ["main", "thread"])
@pytest.mark.parametrize("how", ["null_pointer", "overrun", "sent", "in_coroutine"])
def test_another_segmentation_fault_is_no_overflow(how, place):
    run(*LIMITED, *memtrace(DEATHS, "fault", how, place), status=-signal.SIGSEGV)
    assert ask("oom")["verdict"] == "none"


@pytest.mark.parametrize("handler", ["plain", "hopeful", "prepared"])
@pytest.mark.parametrize(
    "how, place", [("recursion", "main"), ("recursion", "thread"), ("null_pointer", "thread"), ("sent", "main")]
)
def test_the_programs_handler_runs_just_when_it_would_have(how, place, handler):
    command = [DEATHS, "fault", how, place, handler]
    alone = run(*LIMITED, *command, status=None)
    assert run(*LIMITED, *memtrace(*command), status=alone.status).stdout == alone.stdout
    assert (alone.status == 7) == (handler == "prepared" or how != "recursion")
    assert ask("oom")["verdict"] == ("stack" if how == "recursion" else "none")


def test_a_program_that_lives_on_faults_runs():
    run(*memtrace(DEATHS, "barrier"))
    assert (ask("oom")["verdict"], ask("oom")["survived"]) == ("none", [])


@pytest.mark.parametrize("how", ["large_frame", "null_pointer"])
def test_the_core_dump_shows_the_fault_itself(how):
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("core dumps do not go to the working directory")

    def dump(*profiler):
        run(*profiler, "prlimit", f"--stack={8 * MIB}", "--core=unlimited", DEATHS, "fault", how, "main", status=-11)
        (core,) = Path().glob("core*")
        text = run("gdb", "-batch", "-ex", "p $_siginfo.si_code", "-ex", "bt", DEATHS, core).stdout
        core.unlink()
        return re.findall(r"(?m)^\$1 = \d+|^#\d+ +(?:0x\w+ in )?(\S+)", text), re.search(r"\$1 = \d+", text)[0]

    alone = dump()
    assert how in alone[0] and dump(*memtrace()) == alone


def refusal():
    result = ask("oom")
    return (
        result["verdict"],
        result["limit_source"],
        result["limit"],
        result["failure"]["call"],
        result["failure"]["line"],
    )


def test_a_thread_that_is_refused_names_its_line_and_the_ulimit():
    run(*LIMITED, *memtrace("prlimit", f"--as={900 * MIB}", DEATHS, "unjoined"), status=1)
    assert refusal() == ("host_mapped", "rlimit_as", 900 * MIB, "pthread_create", line_of("deaths.c", "thread"))
    assert ask("oom")["requested"] == 8 * MIB and "Join or detach" in show("oom")


@pytest.mark.parametrize(
    "scenario, call, mark",
    [(["protections"], "mprotect", "protect"), (["unjoined", "crowded"], "pthread_create", "thread")],
)
def test_running_out_of_mappings_names_that_limit(scenario, call, mark):
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    if limit > 1_100_000:
        pytest.skip("vm.max_map_count is too high to reach")
    run(*memtrace(DEATHS, *scenario), status=1)
    assert refusal() == ("host_mapped", "max_map_count", limit, call, line_of("deaths.c", mark))

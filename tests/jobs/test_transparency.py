"""The program's input, output, status and signals are as they are without memtrace."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import AWKWARD, KNOWN, MEMTRACE, Report, Running, go, memtrace, ready, run, wait_until


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def test_input_output_and_arguments_pass_untouched():
    Path("input").write_text("some input\n")
    script = 'cat; printf "<%s>" "$@"; echo oops >&2'
    job = run(*memtrace("-q", "sh", "-c", script, "-", "--exact", "-o", "[a,b]", "", "--"), stdin=open("input"))
    assert (job.stdout, job.stderr) == ("some input\n<--exact><-o><[a,b]><><-->", "oops\n")


@pytest.mark.parametrize("script, status, end", [("exit 42", 42, ("exit", 42)), ("kill -SEGV $$", -11, ("signal", 11))])
def test_it_ends_as_the_program_did(script, status, end):
    run(*memtrace("sh", "-c", script), status=status)
    assert Report().ends() == [end] and Report().job["complete"]


def test_the_program_inherits_the_same_descriptors_and_signal_state():
    def set_up():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for command in (["grep", "^Sig[BIC]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        alone, profiled = (run(*prefix, *command, preexec_fn=set_up).stdout for prefix in ([], memtrace("--force")))
        assert profiled == alone != ""


def test_a_pipe_closes_when_the_program_closes_it():
    job = Running(*memtrace("sh", "-c", f"echo last; exec >&-; exec {KNOWN} stages"), stdout=subprocess.PIPE)
    assert job.process.stdout.read() == b"last\n"
    go()
    job.wait()


def test_a_signal_arrives_once_whether_sent_to_the_group_or_the_supervisor():
    job = Running(*memtrace(AWKWARD, "count_signals"))
    ready()
    # The supervisor passes signals on in order, so each one that it forwards proves that no extra one came before.
    wait_until(lambda: len(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()) >= 2)
    for sent, send in enumerate([os.killpg, os.kill] * 3, 1):
        send(job.pid, signal.SIGRTMIN)
        wait_until(lambda: len(job.stdout) >= sent)
    go()
    assert job.wait().stdout == "!" * 6


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_killing_the_supervisor_kills_the_program(number):
    job = Running(*memtrace(KNOWN, "stages"))
    program = ready()
    os.kill(job.pid, number)
    job.wait(status=-number)
    wait_until(lambda: state_of(program) == "Z")


def test_job_control_stops_and_continues_both():
    job = Running(*memtrace(KNOWN, "stages"), start_new_session=False, process_group=0)
    program = ready()
    os.killpg(job.pid, signal.SIGTSTP)
    wait_until(lambda: state_of(program) == state_of(job.pid) == "T")
    os.killpg(job.pid, signal.SIGCONT)
    go()
    job.wait()


def test_a_daemon_that_outlives_the_program_does_not_hold_the_job():
    run(*memtrace("sh", "-c", f"{KNOWN} stages & until [ -e ready.0 ]; do sleep 0.01; done"))
    assert ("known", "detached") in [(p["command"], p["end"]["kind"]) for p in Report().ranks[0]["other_processes"]]
    assert state_of(ready()) != "Z"


def test_a_program_named_like_a_command_needs_run_or_dashes():
    Path("report").symlink_to("/bin/echo")
    for prefix in (["run"], ["--"], ["run", "-q", "--"]):
        assert run(MEMTRACE, *prefix, "report", "hi", env={"PATH": "."}).stdout == "hi\n"

"""`memtrace attach` on one process: what it records, and that the process comes to no harm."""
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    RUNTIME,
    Report,
    Running,
    ask,
    go,
    line_of,
    own_processes,
    read_whole,
    ready,
    report_when,
    run,
    show,
    wait_until,
)

ATTACHED = PROGRAMS / "attached"


def attach(*options, **more):
    return Running(MEMTRACE, "attach", "--force", "-o", OUTPUT, *options, **more)


def record_until(pid, condition, *options):
    """Attaches, and presses Ctrl-C once the file meets the condition."""
    Path(OUTPUT).unlink(missing_ok=True)
    command = attach("--pid", pid, *options)
    report_when(condition)
    os.killpg(command.pid, signal.SIGINT)
    return command.wait(), Report()


def has_site(function):
    return lambda report: report.sites_in(function)


def calls_through_memtrace(pid):
    """Whether any word in the data of another module points into the injected library."""
    areas = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    spans = [(*(int(edge, 16) for edge in area[0].split("-")), area[1], area[-1]) for area in areas]
    low, high = next(span[:2] for span in spans if span[3].endswith("libmemtrace-attach.so") and "x" in span[2])
    # A library that was loaded meanwhile has called this once, as it started.
    base, _, _, library = next(span for span in spans if span[3].endswith("libmemtrace-attach.so"))
    spent = base + int(re.search(r"(\w+) T __gmon_start__", run("nm", "-D", library).stdout)[1], 16)
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for start, end, rights, path in spans:
            if "r" in rights and Path(path).name.startswith(("attached", "libplugin")):
                memory.seek(start)
                if any(low <= word < high and word != spent for word in memoryview(memory.read(end - start)).cast("Q")):
                    return True
    return False


@pytest.mark.parametrize(
    "program, preload",
    [("attached", ""), ("attached_hardened", ""), ("attached_fixed", ""), ("attached", "libjemalloc.so.2")],
)
def test_it_names_lines_covers_later_libraries_restores_the_process_and_can_attach_again(program, preload):
    job = Running(PROGRAMS / program, "leak", PROGRAMS / "libplugin_a.so", env={"LD_PRELOAD": preload})
    pid = ready()

    def loads_and_sees(report):
        if report.sites_in("keep_a_block") and calls_through_memtrace(pid):
            Path("load").touch()
        return report.sites_in("first_plugin") and report.sites_in("map_a_page")

    command, report = record_until(pid, loads_and_sees)
    site = report.site("keep_a_block")
    assert (site["line"], site["live"]) == (line_of("attached.c", "keep"), site["allocations"] * 50000)
    assert (report.job["mode"], report.job["complete"], report.ends(), report.warnings) == (
        "attach",
        True,
        [("detached", None)],
        "",
    )
    assert report.ranks[0]["baseline"] > 25 * MIB and not report.sites_in("hold_early")
    assert (
        "detached from pid" in command.stderr
        and "The longest pause was" in command.stderr
        and "Wrote job.h5" in command.stderr
    )
    assert not calls_through_memtrace(pid) and ".ledger" not in Path(f"/proc/{pid}/maps").read_text()
    assert all(show(analysis) for analysis in ("leaks", "peak", "oom"))
    record_until(pid, has_site("first_plugin"))
    go()
    job.wait()


@pytest.mark.parametrize("mpi_may_start", [False, True])
def test_every_exported_hook_is_bound_and_only_the_mappings_hide_from_an_mpi_yet_to_start(mpi_may_start):
    exported = set(re.findall(r" T (\w+)", run("nm", "-D", RUNTIME).stdout))
    hooks = {name for name in exported if re.search(r"alloc|align|free|map|^_Z|dlclose|_exit", name)}
    variables = {"LD_PRELOAD": "libtcmalloc_minimal.so.4"} | ({"PMI_RANK": 0} if mpi_may_start else {})
    job = Running(ATTACHED, "lookups", *hooks, env=variables)
    command = attach("--pid", ready())
    ready(1)
    report_when(lambda report: report.ranks)
    go()
    command.wait()
    hidden = {"mmap", "mmap64", "munmap", "mremap"} if mpi_may_start else set()
    assert len(hooks) > 30 and set(job.wait().stdout.split()) == hooks - hidden


def test_it_ends_with_the_duration_or_with_the_job_and_finds_a_program_under_its_wrapper():
    job = Running("sh", "-c", f"{ATTACHED} leak; exit $?")
    pid = ready()
    command = attach("--target-pid", job.pid, "--duration", "3.5s").wait()
    (leak,) = ask("leaks")["leaks"][:1]
    assert (leak["function"], Report().ranks[0]["pid"]) == ("keep_a_block", pid) and "recording, " in command.stderr
    os.remove(OUTPUT)
    command = attach("--pid", pid)
    report_when(has_site("keep_a_block"))
    go()
    assert "the job has ended" in command.wait().stderr and Report().ends() == [("exit", 0)]
    job.wait()


def test_blocks_that_replace_older_ones_are_no_leak():
    Running(ATTACHED, "turnover")
    attach("--pid", ready(), "--duration", "3.5").wait()
    assert Report().site("hold_early")["live"] > 2 * MIB and ask("leaks")["verdict"] == "none"


@pytest.mark.parametrize("scenario", ["in_read", "in_epoll"])
def test_a_blocked_call_goes_on_unchanged(scenario):
    job = Running(ATTACHED, scenario, stdin=subprocess.PIPE)
    attach("--pid", ready(), "--duration", "0.2").wait()
    attach("--pid", ready(), "--stacks").wait()
    job.process.communicate(b"x")
    job.wait()


def test_a_signal_that_comes_while_the_runtime_loads_ends_a_pause():
    job = Running(ATTACHED, "in_pause")
    pid = ready()
    slowly = ["strace", "-f", "-o", "/dev/null", "-e", "trace=ptrace", "-e", "inject=ptrace:delay_enter=10000"]
    command = Running(*slowly, MEMTRACE, "attach", "--pid", pid, "-o", OUTPUT)
    wait_until(lambda: "libmemtrace" in Path(f"/proc/{pid}/maps").read_text())
    os.kill(pid, signal.SIGUSR1)
    job.wait()
    command.wait(status=None)


def test_a_sleep_goes_on_from_where_it_was():
    seconds = 4 if os.uname().machine == "x86_64" else 15  # the other is emulated
    job = Running(ATTACHED, "in_sleep", seconds)
    pid = ready()
    attach("--pid", pid, "--duration", "0.2").wait()
    call = Path(f"/proc/{pid}/syscall").read_text().split()[0]
    restart_syscall = {"x86_64": "219", "aarch64": "128"}[os.uname().machine]
    assert float(job.wait().stdout) >= seconds and call == restart_syscall


@pytest.mark.parametrize("scenario", ["registers", "in_malloc"])
def test_registers_errno_signals_and_the_allocators_locks_are_as_they_were(scenario):
    job = Running(ATTACHED, scenario)
    for _ in range(4):
        attach("--pid", ready(), "--duration", "0.05").wait()
    go()
    job.wait()


@pytest.mark.parametrize("calls", [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 30])
def test_the_process_comes_back_whole_wherever_the_attacher_is_killed(calls):
    job = Running(ATTACHED, "registers")
    killer = ["strace", "-f", "-o", "/dev/null", "-e", "trace=ptrace", "-e", f"inject=ptrace:signal=KILL:when={calls}"]
    assert "memtrace failed" in run(*killer, MEMTRACE, "attach", "--pid", ready(), "--duration", "0.1", status=2).stderr
    go()
    job.wait()


def test_it_gives_up_on_a_thread_that_holds_the_loaders_lock():
    job = Running(ATTACHED, "in_loader")
    assert "where a call is not safe" in attach("--pid", ready()).wait(2).stderr
    go()
    assert job.wait() and not Path(OUTPUT).exists()


def test_a_pointer_to_free_from_before_the_attach_is_a_missed_free_and_no_leak():
    Running(ATTACHED, "saved_free")
    _, report = record_until(ready(), lambda report: "behind memtrace's back" in report.warnings)
    assert report.site("saved_free")["live"] <= 6000


@pytest.mark.parametrize("victim", ["memtrace", "memtrace-attach"])
def test_a_killed_attach_stops_the_recording_and_leaves_the_job_running(victim):
    job = Running(ATTACHED, "leak")
    pid = ready()
    attach("--pid", pid)
    report_when(has_site("keep_a_block"))
    os.kill(next(number for number, (name, _) in own_processes().items() if name == victim), signal.SIGKILL)
    wait_until(lambda: list(own_processes()) == [pid], "memtrace's processes to end")
    wait_until(lambda: ".ledger" not in Path(f"/proc/{pid}/maps").read_text())
    assert Report().job["complete"] and calls_through_memtrace(pid) == (victim != "memtrace")
    command, _ = record_until(pid, has_site("keep_a_block"))
    assert not calls_through_memtrace(pid), command.stderr
    go()
    job.wait()


def test_a_dormant_runtime_is_woken_without_ptrace():
    # A process has one tracer at most, so under strace ours would be refused.
    environment = ["-E", f"LD_PRELOAD={RUNTIME}", "-E", "MEMTRACE_DORMANT=1", "-E", "PMI_RANK=0"]
    job = Running("strace", "-o", "/dev/null", "-e", "trace=none", *environment, ATTACHED, "leak")
    for _ in range(2):
        command, report = record_until(ready(), has_site("keep_a_block"))
        assert "No rank was paused" in command.stderr and report.job["complete"]
    go()
    job.wait()


def test_python_has_its_frames():
    script = "import time\nkept = []\ndef remember():\n kept.append(bytes(9000))\nopen('ready.0', 'w')\n"
    Path("leaky.py").write_text(script + "while True: remember(); time.sleep(0.01)")
    job = Running(sys.executable, "leaky.py")
    wait_until(Path("ready.0").exists)
    assert record_until(job.pid, has_site("remember"))[1].sites_in("remember")[0]["line"] == 4


def test_an_ordinary_user_can_attach_to_their_own_process_only(root):
    os.chmod(".", 0o777)
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, folder)
    shutil.copy(ATTACHED, "attached")
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    job = Running(*as_nobody, "./attached", "leak")
    run(*as_nobody, "bin/memtrace", "attach", "--pid", ready(), "--duration", "0.5", "-o", OUTPUT)
    assert Report().sites_in("keep_a_block")
    assert "another user (uid 0)" in run(*as_nobody, "bin/memtrace", "attach", "--pid", os.getpid(), status=2).stderr
    assert "another user (uid 65534)" in attach("--pid", ready()).wait(2).stderr
    go()
    job.wait()


def test_a_process_that_cannot_be_attached_to_is_named_with_the_cause_and_left_as_it_was():
    def refusal(*options):
        error = attach(*options).wait(2).stderr
        assert len(error.splitlines()) >= 2 and not Path(OUTPUT).exists()
        return error

    assert "no such process" in refusal("--pid", 2**22 + 1)
    assert "'12x' is not a pid" in refusal("--pid", "12x")
    assert "which one job" in refusal()
    assert "no process of yours is named 'no-such-program'" in refusal("--name", "no-such-program")
    assert "has no ranks" in refusal("--mpirun", os.getpid())

    jobs = [Running(PROGRAMS / "known_static", "stages")]
    assert "statically linked" in refusal("--pid", ready())
    os.remove("ready.0")
    jobs.append(Running("strace", "-o", "/dev/null", ATTACHED, "leak"))
    assert f"already traced by pid {jobs[-1].pid}" in refusal("--pid", ready())
    os.remove("ready.0")
    jobs.append(Running(ATTACHED, "leak"))
    os.kill(ready(), signal.SIGSTOP)
    wait_until(lambda: "stopped" in Path(f"/proc/{ready()}/status").read_text())
    assert "it is stopped" in refusal("--pid", ready()) and "stopped" in Path(f"/proc/{ready()}/status").read_text()
    os.kill(ready(), signal.SIGCONT)

    shutil.copy(ATTACHED, name := f"twin{os.getpid()}")
    for _ in range(2):
        os.remove("ready.0")
        jobs.append(Running(f"./{name}", "leak"))
        ready()
    error = refusal("--name", name)
    assert "2 jobs" in error and all(f"pid {job.pid}:" in error for job in jobs[-2:])
    go()
    assert all(job.wait() for job in jobs)


def test_a_program_for_another_architecture_is_refused():
    Path("pause.s").write_text(".globl _start\n_start: mov $29, %eax\nint $0x80\n")
    run("cc", "-m32", "-nostdlib", "-static", "pause.s")
    try:
        job = Running("./a.out")
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "another architecture" in attach("--pid", job.pid).wait(2).stderr and job.process.poll() is None


def test_a_library_that_does_not_load_leaves_the_process_running():
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, folder)
    Path("lib/libmemtrace-attach.so").write_text("damaged")
    job = Running(ATTACHED, "leak")
    assert "could not load" in run("bin/memtrace", "attach", "--pid", ready(), status=2).stderr
    go()
    job.wait()


@pytest.mark.parametrize("source", ["copy", "debug file", "debuginfod"])
def test_a_stripped_program_is_named_with_a_remedy_that_works(source):
    os.mkdir("debug")
    run("strip", "-o", "app", ATTACHED)
    run(*(["cp"] if source == "copy" else ["objcopy", "--only-keep-debug"]), ATTACHED, "debug/other-name")
    Running("./app", "leak")
    record_until(ready(), lambda report: report.sites)
    assert "no lines in app (no debug information)" in show("report") and "memtrace symbolize" in show("report")
    assert show("symbolize", OUTPUT).startswith("0 frames gained")
    if source == "debuginfod":
        identifier = next(row["build_id"].decode() for row in read_whole()["modules"] if row["path"].endswith(b"/app"))
        os.renames("debug/other-name", f"server/buildid/{identifier}/debuginfo")
        server = {
            "DEBUGINFOD_URLS": Path("server").resolve().as_uri(),
            "DEBUGINFOD_CACHE_PATH": Path("cache").resolve(),
        }
        run(MEMTRACE, "symbolize", OUTPUT, env=server)
    else:
        os.remove("app")
        show("symbolize", OUTPUT, "--search-dir", "debug")
    assert Report().site("keep_a_block")["line"] == line_of("attached.c", "keep") and "no lines" not in show("report")

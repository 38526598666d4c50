"""An installation works wherever it is moved, and for an ordinary user; the docs' example runs."""
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    KNOWN,
    MIB,
    MPI_C,
    OUTPUT,
    RUNTIME,
    SOURCE,
    Report,
    Running,
    go,
    job_folder,
    memtrace,
    mpirun,
    profile,
    read_whole,
    report_when,
    run,
)


def install(folder):
    run("cmake", "--install", BUILD, "--prefix", Path.cwd() / "first")
    os.rename("first", folder)
    return Path(folder).resolve() / "bin/memtrace"


def as_user(uid, *command):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *command]


def test_an_installation_works_after_a_move_even_to_a_path_with_a_space():
    run(*mpirun(2, install("moved: here"), "-o", OUTPUT, MPI_C, "plain"))
    assert Report().site("hold_by_rank")["live"] == 3 * MIB
    for file in Path("moved: here").rglob("*memtrace*"):
        assert str(BUILD) not in run("readelf", "-d", file, status=None).stdout


def test_the_runtime_brings_no_library_of_its_own_into_the_program():
    needed = set(re.findall(r"Shared library: \[(\w+)", run("readelf", "-d", RUNTIME).stdout))
    assert needed <= {"libc", "libm", "libdl", "libpthread", "ld"}


def test_the_runtimes_thread_storage_is_small_and_never_allocates():
    """An attach takes it from the 1,664 bytes that glibc keeps for libraries that are loaded late."""
    layout = run("readelf", "-W", "--segments", "--relocs", RUNTIME).stdout
    assert int(re.search(r"TLS(?: +\S+){4} +(\S+)", layout)[1], 16) <= 320 and "DTPMOD" not in layout


@pytest.mark.usefixtures("root")
def test_an_ordinary_user_profiles_and_another_can_touch_nothing():
    program, command = shutil.copy(KNOWN, Path.cwd()), install("prefix")
    os.chmod(".", 0o777)
    job = Running(*as_user(61001, command, "-o", OUTPUT, program, "stages"), umask=0o022)
    report_when(lambda report: report.sites_in("first_stage"))
    folder = Path("/dev/shm/memtrace-61001") / job_folder().name
    run(*as_user(61002, command, "report", OUTPUT))
    assert "Permission denied" in run(*as_user(61002, "touch", OUTPUT), status=1).stderr
    for path in (folder / "rendezvous", folder / "rank-0/settings"):
        assert "Permission denied" in run(*as_user(61002, "cat", path), status=1).stderr
    connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    for name in ("leader.socket", "aggregator.socket"):
        assert (folder / name).is_socket()
        assert "PermissionError" in run(*as_user(61002, sys.executable, "-c", connect, folder / name), status=1).stderr
    go()
    job.wait()
    assert Report().job["complete"] and Report().site("second_stage")["line"] > 0


@pytest.mark.usefixtures("root", "namespaces")
def test_a_folder_that_another_user_made_in_our_name_is_not_used():
    script = 'mount -t tmpfs tmpfs /dev/shm; install -d -o 61002 -m 777 /dev/shm/memtrace-0; "$@"; ls /dev/shm/*'
    job = run("unshare", "--mount", "sh", "-ec", script, "-", *memtrace("echo", "fine"))
    assert job.stdout == "fine\n" and Report().job["complete"]


def test_the_h5py_example_in_the_docs_runs():
    profile(KNOWN, "totals")
    (example,) = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/reference/file-format.md").read_text(), re.DOTALL)
    output = run(sys.executable, "-c", example, OUTPUT).stdout
    assert f"rank 0: {64 * MIB} bytes at the peak in spike" in output and "rss" in output


def test_the_docs_describe_every_table_and_column():
    text = (SOURCE / "docs/reference/file-format.md").read_text()
    declared = (SOURCE / "share/lib/profile/tables.h").read_text() + (SOURCE / "aggregator/store/schema.h").read_text()
    tables = {
        name: re.findall(r'column\("(\w+)"', body)
        for name, body in re.findall(r'kTable = "(\w+)";(.*?)\n};', declared, re.S)
    }
    profile("true")
    for table, columns in (tables | {name: rows.dtype.names for name, rows in read_whole().items()}).items():
        (row,) = re.findall(rf"^\| `{table}` \|.*", text, re.MULTILINE)
        assert [column for column in columns if f"`{column}`" not in row] == []

"""The bundle, unpacked by a user without rights in systems that have none of memtrace's libraries."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import BUILD, MIB, SOURCE, Report, line_of, run, wait_until
from systems import BUNDLE, System, made, unpack_bundle

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("root", "namespaces")]

TOP = Path("home/my tools")
MEMTRACE = "/home/my tools/bin/memtrace"
PROGRAMS = SOURCE / "tests/programs"
CONDA = SOURCE / "build-conda/tools"


def enter(root):
    """The user's LD_LIBRARY_PATH has a damaged library for each of the bundle's that no MPI needs."""
    unpack_bundle(TOP)
    os.mkdir("home/hostile")
    for library in (TOP / "lib/memtrace").iterdir():
        if not list(Path(root).glob(f"usr/lib/*/{library.name}")) or library.name.startswith("libstdc++"):
            Path("home/hostile", library.name).write_text("the user's own, of another version")
    return System(root, LD_LIBRARY_PATH="/home/hostile")


def debian(suite):
    """With the programs built by its own compiler."""
    system = enter(made(BUILD / "roots" / suite))
    sources = [PROGRAMS / f"{name}.c" for name in ("resident", "attached", "mpi_c")]
    system.build(*sources, SOURCE / "examples/communicator_leak.c")
    return system


def only_glibc_2_17():
    shutil.copytree(made(CONDA) / "x86_64-conda-linux-gnu/sysroot/lib64", "old/lib64", symlinks=True)
    for folder in ("dev", "proc", "sys", "tmp", "home"):
        os.mkdir(f"old/{folder}")
    system = enter("old")
    for name in ("resident", "attached"):
        compiler = CONDA / "bin/x86_64-conda-linux-gnu-gcc"
        run(compiler, "-g", "-O1", "-pthread", PROGRAMS / f"{name}.c", "-ldl", "-o", f"home/{name}")
    return system


def with_this_builds_runtime():
    system = only_glibc_2_17()
    for library in BUILD.glob("lib/*.so"):
        shutil.copy(library, TOP / "lib")
    return system


SYSTEMS = {
    "Debian 11": lambda: debian("bullseye"),
    "Debian 13": lambda: debian("trixie"),
    "glibc 2.17": only_glibc_2_17,
    "glibc 2.17, a plain build's runtime": with_this_builds_runtime,
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_run_leaks_html_oom_and_attach(name):
    system = SYSTEMS[name]()
    assert re.search(r"^ok +install .*\nok +self-test .*\nok +ptrace", system.run(MEMTRACE, "doctor").stdout, re.M)

    job = system.start(MEMTRACE, "-o", "leak.h5", "./resident", "grow")
    wait_until(lambda: Path("home/leak.h5").exists() and system.json(MEMTRACE, "leaks", "leak.h5")["leaks"])
    Path("home/go").touch()
    assert "hold_heap" in job.wait().stderr
    os.remove("home/go")
    (leak,) = system.json(MEMTRACE, "leaks", "leak.h5")["leaks"]
    assert [frame["function"] for frame in leak["stack"]] == ["hold_heap", "grow", "main"] and leak["line"] > 0
    system.run(MEMTRACE, "report", "leak.h5", "--html", "leak.html")
    assert "d3js.org" in Path("home/leak.html").read_text()

    system.run(MEMTRACE, "-o", "oom.h5", "./resident", "refused", MIB, "limited", status=-signal.SIGABRT)
    wait_until(lambda: Path("home/oom.h5").exists() and system.json(MEMTRACE, "report", "oom.h5")["job"]["complete"])
    assert "grow_until_refused" in system.run(MEMTRACE, "oom", "oom.h5").stdout

    job = system.start("./attached", "leak")
    wait_until(Path("home/ready.0").exists)
    system.run(MEMTRACE, "attach", "--pid", job.pid, "--duration", "1", "-o", "attach.h5")
    assert Report(file="home/attach.h5").site("keep_a_block")["line"] == line_of("attached.c", "keep")
    assert "lib/memtrace/" not in Path(f"/proc/{job.pid}/maps").read_text()
    Path("home/go").touch()
    job.wait()


@pytest.mark.parametrize("suite", ["bullseye", "trixie"])
def test_that_systems_own_mpi(suite):
    system = debian(suite)
    os.remove("home/hostile/libstdc++.so.6")  # its MPI loads that one
    system.run("mpirun", "-n", 2, MEMTRACE, "-o", "run.h5", "./communicator_leak")
    leak = Report(file="home/run.h5")["leaks"][0]
    assert (leak["kind"], leak["function"], leak["ranks"]) == ("mpi_object", "solve", [0, 1])

    job = system.start("mpirun", "-n", 2, "./mpi_c", "wait")
    wait_until(lambda: len(list(Path("home").glob("ready.*"))) == 2)
    attach = system.start(MEMTRACE, "attach", "--mpirun", job.pid, "-o", "attach.h5")
    wait_until(lambda: Path("home/attach.h5").exists() and len(Report(file="home/attach.h5").ranks) == 2)
    Path("home/go").touch()
    job.wait(), attach.wait()
    assert Report(file="home/attach.h5").site("hold_late")["live"] == 6 * MIB


def test_it_is_small_has_its_licences_and_profiles_both_of_this_systems_mpis():
    unpack_bundle(TOP)
    assert BUNDLE.stat().st_size < 40 * MIB
    assert len({name.split("/")[0] for name in run("tar", "-tf", BUNDLE).stdout.splitlines()}) == 1
    licences = {re.sub(r"-\d.*", "", folder.name) for folder in (TOP / "share/doc/memtrace/licences").iterdir()}
    assert {"hdf5", "zeromq", "elfutils", "libstdcxx", "d3"} <= licences
    assert all((TOP / f"lib/libmemtrace-{abi}.so").exists() for abi in ("openmpi", "mpich", "standard"))
    for mpi in ("openmpi", "mpich"):
        run(f"mpicc.{mpi}", "-g", SOURCE / "examples/communicator_leak.c", "-o", mpi)
        run(f"mpirun.{mpi}", "-n", 2, TOP / "bin/memtrace", "-o", f"{mpi}.h5", f"./{mpi}")
        assert any(site["kind"] == "mpi_object" for site in Report(file=f"{mpi}.h5").sites)

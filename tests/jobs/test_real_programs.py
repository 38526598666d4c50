"""Programs that nobody here wrote give the same results with memtrace as without."""
import filecmp
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import SOURCE, Report, memtrace, mpirun, run

MELT = "/usr/share/lammps/examples/melt/in.melt"


def test_lammps_gives_the_same_physics_and_its_own_functions_as_sites():
    command = ["lmp", "-in", MELT, "-log", "none"]
    alone, profiled = (run(*mpirun(2, *prefix, *command)).stdout for prefix in ([], memtrace()))
    table = re.compile(r"^Step.*?(?=^Loop)", re.MULTILINE | re.DOTALL)
    assert table.search(alone)[0] == table.search(profiled)[0]
    top = [site for site in Report().sites if site["component"] == "app"][:5]
    assert (top[0]["function"], top[0]["via"]) == ("LAMMPS_NS::AtomVec::grow", "LAMMPS_NS::Memory::srealloc")
    assert all(re.match(r"LAMMPS_NS::(?!Memory|MyPage)", site["function"]) for site in top)


@pytest.mark.full
def test_hpcc_passes_its_own_checks():
    shutil.copy("/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpccinf.txt")
    results = []
    for prefix in ([], memtrace()):
        run(*mpirun(4, *prefix, "hpcc"), timeout=900)
        results.append(
            re.findall(r"^(?:Success|HPL_RnormI|HPL_Xnorm1|PTRANS_residual)=.*", Path("hpccoutf.txt").read_text(), re.M)
        )
        Path("hpccoutf.txt").unlink()
    assert results[0] == results[1] and "Success=1" in results[0] and Report().job["complete"]


CPYTHON_TESTS = """threading threading_local thread subprocess signal os posix fork1 wait3 wait4 mmap fcntl pty select
                   poll epoll eintr resource ctypes faulthandler gc queue threadsignals tempfile fileio lzma"""


@pytest.mark.full
@pytest.mark.parametrize("mode", [[], ["--exact"]])
def test_cpythons_own_tests_fail_no_more_often(mode):
    command = [sys.executable, "-m", "test", "-j2", "-W", *(f"test_{name}" for name in CPYTHON_TESTS.split())]
    failed = []
    for prefix in ([], memtrace(*mode)):
        output = run(*prefix, *command, status=None, timeout=1500).stdout
        assert re.search(r"\d+ tests OK", output)
        modules = re.findall(r"\] (test_\w+) (?:failed|crashed|timed out)", output)
        failed.append({*modules, *re.findall(r"^(?:FAIL|ERROR): (.*)", output, re.MULTILINE)})
    assert failed[1] <= failed[0] and Report().job["complete"]


@pytest.mark.full
def test_a_parallel_make_of_this_project_builds_the_same_bytes():
    for name, prefix in (("alone", []), ("profiled", memtrace())):
        run("cmake", "-S", SOURCE, "-B", "build", "-G", "Unix Makefiles")
        run(*prefix, "make", "-C", "build", "-j2", timeout=1500)
        shutil.move("build", name)
    for product in ("bin/memtrace", "lib/libmemtrace.so", "libexec/memtrace/memtrace-agent"):
        assert filecmp.cmp(f"alone/{product}", f"profiled/{product}", shallow=False)
    compilers = [other for other in Report().ranks[0]["other_processes"] if other["command"] == "cc1plus"]
    assert sum(other["count"] for other in compilers) > 50

"""The bundle for AArch64. The job tests themselves run on an emulated machine, with SVE and Debian's kernel."""
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, run
from own_kernel import on_own_kernel
from systems import made

pytestmark = pytest.mark.full

CROSS = SOURCE / "build-aarch64"
BUNDLE = BUILD / "bundle-aarch64.tar.gz"
PACKAGES = """linux-image-arm64 busybox-static base-files bash dash coreutils util-linux grep sed
    findutils procps strace binutils openmpi-bin libjemalloc2 python3-pytest python3-h5py python3-mpi4py""".split()
PROGRAMS = {
    "known": ["known.c"],
    "known_cxx": ["known_cxx.cpp"],
    "attached": ["attached.c", "-Wl,-z,lazy"],
    "attached_hardened": ["attached.c", "-Wl,-z,relro,-z,now", "-fno-plt", "-mbranch-protection=standard"],
    "libplugin_a.so": ["plugin.c", "-shared", "-fPIC", "-DNAME=first_plugin", "-DFRAME=1000"],
    "resident": ["resident.c"],
    "deaths": ["deaths.c"],
    "holders": ["holders.cpp"],
    "mpi_c": ["mpi_c.c", f"-I{CROSS}/root/usr/lib/aarch64-linux-gnu/openmpi/include", "-l:libmpi.so.40"],
}
CORE = {
    "totals": "known_totals or brief_spike or each_allocating or mappings_are or fixed_interval or users_line",
    "mpi": "four_ranks",
    "python": "three_lines",
    "oom": "refusal_under_ulimit and command0",
    "deaths": "overflow_has and not allocating and not child",
    "holders": "each_leak_is_lost",
    "attach": "names_lines and (hardened or jemalloc) or blocked_call or sleep_goes or signal_that_comes"
    " or registers_errno or wherever_the_attacher or dormant_runtime",
}


def compile_for_arm(output, source, *options):
    compiler = "aarch64-linux-gnu-g++" if str(source).endswith(".cpp") else "aarch64-linux-gnu-gcc"
    standard = ["-std=c++20"] if str(source).endswith(".cpp") else []
    run(
        compiler,
        f"--sysroot={CROSS}/root",
        *standard,
        "-g",
        "-O2",
        "-pthread",
        source,
        *options,
        "-o",
        output,
        timeout=900,
    )


def unpack(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    run("tar", "-xf", made(BUNDLE), "-C", folder, "--strip-components=1")


@pytest.fixture
def machine():
    """Its root, with what the packages' scripts would have made."""
    root = CROSS / "machine"
    run(SOURCE / "share/packaging/arm-root.sh", root, *PACKAGES, timeout=900)
    libraries = root / "usr/lib/aarch64-linux-gnu"
    links = {libraries / f"lib{name}.so.3": f"{name}/lib{name}.so.3" for name in ("blas", "lapack")}
    for link, target in (links | {root / "usr/bin/mpirun": "orterun"}).items():
        if not link.is_symlink():
            link.symlink_to(target)
    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    run(sys.executable, "-m", "compileall", "-q", *root.glob("usr/lib/python3*"), status=None, timeout=900)
    return root


def test_the_bundle_needs_nothing_but_glibc_and_what_enters_a_program_only_an_old_one():
    unpack(Path("tools"))
    carried = {file.name for file in Path("tools/lib/memtrace").iterdir()}
    for file in Path("tools").rglob("*"):
        if file.is_file() and file.read_bytes()[:4] == b"\x7fELF":
            said = run("readelf", "--file-header", "--dynamic", "--version-info", file).stdout
            needed = set(re.findall(r"Shared library: \[(.*)\]", said)) - carried
            newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", said)), default=0)
            assert "AArch64" in said and newest <= (17 if file.parent.name == "lib" else 36), file
            assert all(re.match(r"ld-linux|lib(c|m|dl|pthread|resolv)\.so", name) for name in needed), file


@pytest.mark.parametrize("name", CORE)
def test_the_core_job_tests_pass_there(name, machine):
    build = CROSS / "tested"
    if not build.exists() or build.stat().st_mtime < BUNDLE.stat().st_mtime:
        unpack(build)
        (build / "tests/programs").mkdir(parents=True)
        for program, (source, *options) in PROGRAMS.items():
            compile_for_arm(build / "tests/programs" / program, SOURCE / "tests/programs" / source, *options)
    script = (
        """MEMTRACE_BUILD=$1 python3 -B -m pytest --color=no --tb=short --durations=3 -m "not full" "$2" -k "$3" """
    )
    tests = SOURCE / f"tests/jobs/test_{name}.py"
    said = on_own_kernel(
        script,
        build,
        tests,
        CORE[name],
        show=[SOURCE / "tests", SOURCE / "examples", build],
        arm=machine,
        steady=True,
        timeout=2400,
    )
    print(said)
    assert re.search(r"\d+ passed", said) and "skipped" not in said


def test_the_unwinders_own_tests_pass():
    gtest = Path("/usr/src/googletest/googletest")
    sources = [SOURCE / "tests/unwind/unwind_test.cpp", gtest / "src/gtest-all.cc", gtest / "src/gtest_main.cc"]
    rooms = [CROSS / f"build/runtime/libruntime_{room}.a" for room in ("unwind", "ledger", "bind")]
    folders = [f"-I{folder}" for folder in (SOURCE, gtest, gtest / "include")]
    compile_for_arm("unwind_tests", *sources, *rooms, "-O1", "-mbranch-protection=standard", *folders)
    assert "[  PASSED  ] 3 tests" in run("qemu-aarch64", "-L", CROSS / "root", "./unwind_tests").stdout

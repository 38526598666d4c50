"""A program that the runtime cannot work in runs as it would have. The warning and `doctor` give the true cause."""
import os
import struct
from pathlib import Path

import pytest
from harness import MEMTRACE, MIB, OUTPUT, PROGRAMS, SOURCE, Report, Running, go, memtrace, ready, report_when, run
from own_kernel import on_own_kernel


def on_musl():
    run("musl-gcc", "-g", SOURCE / "tests/programs/resident.c", "-o", "app")
    return "./app"


def of_32_bits():
    """Dynamic, so that its loader would complain of a preload."""
    if not Path("/lib32/libc.so.6").exists():
        pytest.skip("needs libc6-i386")
    Path("app.s").write_text(".globl _start\n_start: push $7\ncall exit\n")
    run("cc", "-m32", "-nostdlib", "-no-pie", "app.s", "/lib32/libc.so.6", "-o", "app")
    try:
        run("./app", status=7)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    return "./app"


def for_aarch64():
    """All of an ELF file, whose three instructions exit with 7."""
    base, code = 0x400000, struct.pack("<3I", 0xD28000E0, 0xD2800BA8, 0xD4000001)
    header = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 2, 183, 1, base + 120, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    Path("app").write_bytes(header + struct.pack("<II6Q", 1, 5, 0, base, base, 132, 132, 4096) + code)
    os.chmod("app", 0o755)
    return "./app"


def gaps():
    report = report_when(lambda report: report.job["complete"])
    return [(gap["kind"], gap["cause"]) for gap in report["gaps"]]


def test_a_program_on_musl_has_process_figures_and_the_true_cause():
    job = Running(*memtrace(on_musl(), "hold_and_wait", 20))
    report_when(lambda report: (report.ranks[0]["peak"]["rss"] or 0) > 20 * MIB)
    assert "it uses musl" in run(MEMTRACE, "attach", "--pid", ready(), status=2).stderr
    go()
    assert "app uses musl as its C library" in job.wait().stderr and gaps() == [("no_ledger", "musl")]


def test_a_child_on_musl_is_named_with_its_cause():
    job = Running(*memtrace("sh", "-c", f"{on_musl()} hold_and_wait 20; exit"))
    report_when(lambda report: "app uses musl" in report.warnings)
    go()
    job.wait()
    assert ("no_runtime", "musl") in gaps()


def test_a_32_bit_program_hears_nothing_from_its_loader():
    job = run(*memtrace("-q", of_32_bits()), status=7)
    assert "ld.so" not in job.stderr and gaps() == [("no_ledger", "32_bit")]
    assert "app is a 32-bit program" in Report().warnings


def test_a_program_that_lacks_a_library_is_not_blamed_on_anything_else():
    Path("app.c").write_text("int main(void) {}")
    run("cc", "-shared", "app.c", "-o", "libgone.so")
    run("cc", "app.c", "-Wl,--no-as-needed", "-L.", "-lgone", "-o", "app")
    said = run(*memtrace("./app"), status=127).stderr
    assert "libgone.so" in said and gaps() == [] and "app ended before its own code ran" in Report().warnings


@pytest.mark.full
def test_a_program_that_the_kernel_runs_through_an_emulator():
    script = """mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    echo ':arm:M:18:\\xb7::/usr/bin/qemu-aarch64:' >/proc/sys/fs/binfmt_misc/register
    "$@" || [ $? = 7 ]"""
    said = on_own_kernel(script, *memtrace(for_aarch64()), modules="binfmt_misc", steady=True)
    assert "app is built for another processor" in said and gaps() == [("no_ledger", "other_processor")]


@pytest.mark.parametrize(
    "make, cause", [(on_musl, "uses musl"), (of_32_bits, "is a 32-bit program"), (for_aarch64, "another processor")]
)
def test_doctor_gives_the_cause_beforehand(make, cause):
    said = run(MEMTRACE, "doctor", "--check", make(), env={"PATH": Path.cwd()}, status=1).stdout
    assert cause in said[said.index("FAULT  program") :]


def test_a_program_on_glibc_2_17_has_its_lines():
    """Under that release's own loader, which ends a program whose preload asks for more than it has."""
    sysroot = PROGRAMS.parents[1] / "sysroot/x86_64-conda-linux-gnu/sysroot"
    if not sysroot.exists():
        pytest.skip("needs conda-forge's sysroot, which tests/run.sh fetches")
    libraries = sysroot / "lib64"
    link = [f"-Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={libraries}"]
    old_libc = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64", f"-L{libraries}"]
    run("cc", "-g", "-O1", "-pthread", *old_libc, *link, SOURCE / "tests/programs/resident.c", "-o", "app")
    job = Running(*memtrace("./app", "hold_and_wait", 20))
    assert "libc-2.17.so" in Path(f"/proc/{ready()}/maps").read_text()
    go()
    job.wait()
    site = Report(file=OUTPUT).site("hold_heap")
    assert site["live"] == 20 * MIB and site["line"] > 0 and site["stack"][-1]["function"] == "main"

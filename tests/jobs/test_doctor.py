"""`memtrace doctor`. Its PATH holds only what a test puts there."""
import os
import re
import shutil
from pathlib import Path

from harness import BUILD, KNOWN, MEMTRACE, PROGRAMS, run, wait_until_nothing_runs


def doctor(*arguments, command=MEMTRACE, status=0, **variables):
    """Each check's state and words, in a list for each name."""
    text = run(command, "doctor", *arguments, env={"PATH": Path.cwd()} | variables, status=status).stdout
    checks = {}
    for state, name, words in re.findall(r"^(\S+) +(\S+) +(.*(?:\n .*)?)", text, re.MULTILINE):
        assert state != "FAULT" or "To mend it" in words
        checks.setdefault(name, []).append((state, words))
    return checks


def script(name, text):
    Path(name).write_text("#!/bin/sh\n" + text)
    os.chmod(name, 0o755)


def test_a_sound_machine_has_no_fault_and_nothing_is_left():
    os.symlink(shutil.which("mpirun"), "mpirun")
    checks = doctor("--check", KNOWN, SLURM_PROCID=3, SLURM_NTASKS=8, SLURM_JOB_ID=5, SLURM_STEP_ID=0, MEMTRACE_RANKS=7)
    for name in ("install", "self-test", "ptrace", "MPI", "PMIx", "program"):
        assert checks[name][0][0] == "ok", checks[name]
    assert "Open MPI" in checks["MPI"][0][1] and "the limit here is" in checks["cgroups"][0][1]
    wait_until_nothing_runs()
    assert not list(Path().glob("*memtrace*"))


def test_devices_are_found_through_their_driver():
    checks = doctor(LD_LIBRARY_PATH=BUILD / "tests/devices/stand_ins", STAND_IN_FOLDER=Path.cwd())
    assert checks["devices"][0][0] == "ok" and "ascend: 2 devices" in checks["devices"][0][1]
    assert ("level_zero: 2 devices" in checks["devices"][0][1]) == (BUILD / "tests/devices/on_level_zero").exists()


def test_each_fault_has_its_cause_and_remedy():
    script("mpirun", "echo Homemade MPI 0.1")
    script("srun", '[ "$1" = --version ] && echo slurm 22.05.8 || echo pmi2 none')
    Path("slurm.conf").touch()
    run("strip", "-o", "stripped", KNOWN)
    run("strip", "-g", "-o", "named", KNOWN)
    run("objcopy", "--only-keep-debug", KNOWN, "split.debug")
    run("objcopy", "--add-gnu-debuglink=split.debug", "stripped", "split")
    programs = {
        "stripped": ("FAULT", "neither names nor lines"),
        "named": ("FAULT", "names but no lines"),
        "split": ("ok", "has debug information"),
        PROGRAMS / "known_static": ("FAULT", "statically linked"),
        "mpirun": ("note", "is a script"),
        "slurm.conf": ("FAULT", "not a 64-bit ELF file"),
        "absent": ("FAULT", "No such file"),
    }
    run("cmake", "--install", BUILD, "--prefix", Path.cwd() / "prefix")
    os.remove("prefix/lib/libmemtrace-attach.so")
    checks = doctor(
        "--check", *programs, command="prefix/bin/memtrace", status=1, SLURM_CONF=Path("slurm.conf").resolve()
    )
    expected = {
        "install": [("FAULT", "lacks lib/libmemtrace-attach.so")],
        "ptrace": [("FAULT", "libmemtrace-attach.so")],
        "MPI": [("FAULT", "Homemade MPI 0.1")],
        "Slurm": [("FAULT", "slurm 22.05.8 has no PMIx plugin")],
        "program": list(programs.values()),
    }
    for name, diagnoses in expected.items():
        for (state, words), (right_state, cause) in zip(checks[name], diagnoses, strict=True):
            assert state == right_state and cause in words

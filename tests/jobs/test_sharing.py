"""Results are as open as the umask or the folder's default ACL says. What is not a result stays private."""
import errno
import os
import struct
from pathlib import Path

import pytest
from harness import KNOWN, MEMTRACE, OUTPUT, Running, go, job_folder, memtrace, run, wait_until

RESULTS = [OUTPUT, "merged.h5", "job.html", "job.folded", "tables/sites.csv", "jobs.csv", "jobs.html", "jobs.prom"]
COLLEAGUE = 4711


def mode(path: str | Path) -> int:
    return Path(path).stat().st_mode & 0o777


def write_results(umask: int) -> None:
    for command in (
        ["-o", OUTPUT, KNOWN, "functions"],
        ["merge", OUTPUT, "-o", "merged.h5"],
        ["report", OUTPUT, "--html", "job.html"],
        ["export", OUTPUT, "--format", "folded", "-o", "job.folded"],
        ["export", OUTPUT, "--format", "csv", "-o", "tables"],
        ["jobs", OUTPUT, "--csv", "jobs.csv", "--html", "jobs.html", "--prometheus", "jobs.prom"],
    ):
        run(MEMTRACE, *command, umask=umask)


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_results_follow_the_umask(umask: int) -> None:
    write_results(umask)
    assert {mode(name) for name in RESULTS} == {0o666 & ~umask} and mode("tables") == 0o777 & ~umask


def test_results_follow_a_default_acl() -> None:
    # As the kernel has them: the owner, one more user, the group, the mask and others.
    entries = [(1, 7, -1), (2, 5, COLLEAGUE), (4, 0, -1), (16, 5, -1), (32, 0, -1)]
    try:
        os.setxattr(
            ".",
            "system.posix_acl_default",
            struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries),
        )
    except OSError as error:
        assert error.errno == errno.EOPNOTSUPP
        pytest.skip("this file system has no ACLs")
    write_results(0o077)
    assert {mode(name) for name in RESULTS} == {0o640} and mode("tables") == 0o750
    for name in (*RESULTS, "tables"):
        assert struct.pack("<HHi", *entries[1]) in os.getxattr(name, "system.posix_acl_access")


def test_keys_and_ledgers_stay_private_and_a_running_jobs_file_keeps_a_mode_that_it_is_given() -> None:
    job = Running(*memtrace(KNOWN, "stages"), umask=0)
    wait_until(Path(OUTPUT).exists)
    keys = [path for path in Path().glob(".memtrace*") if path.suffix != ".draft"]
    assert keys and {mode(path) for path in keys} == {0o600} and mode(OUTPUT) == 0o666
    assert mode(job_folder()) == 0o700 and {mode(path) for path in job_folder().rglob("*.ledger")} == {0o600}

    def is_kept() -> bool:  # a commit that was under way has the earlier mode
        os.chmod(OUTPUT, 0o640)
        seen = Path(OUTPUT).stat().st_mtime_ns
        wait_until(lambda: Path(OUTPUT).stat().st_mtime_ns != seen, "the next commit")
        return mode(OUTPUT) == 0o640

    assert is_kept() or is_kept()
    go()
    job.wait()
    run(MEMTRACE, "merge", OUTPUT, "-o", OUTPUT, umask=0)
    assert mode(OUTPUT) == 0o640

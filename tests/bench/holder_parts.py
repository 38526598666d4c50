"""How long a scan for holders stops a process, as the process sees it, and what the scanner takes."""
import contextlib
import statistics
import subprocess
import time
from pathlib import Path

import measure
from setting import BUILD, COMMAND, MEMTRACE, MIB, say

SIZE_MIB = 1024
# A block's words, and how many of those are pointers.
SHAPES = {
    "arrays of 8 MiB, of numbers": (MIB, 1),
    "blocks of 1 KiB, with 4 pointers": (127, 4),
    "blocks of 128 bytes, with 4 pointers": (15, 4),
    "arrays of 8 MiB, of pointers": (MIB, MIB),
    "blocks of 32 bytes, with 2 pointers": (3, 2),
}


def scan_once(program):
    """The pause and the whole scan in seconds, and the scanner's peak RSS."""
    program.turn(0)
    began, peak = time.perf_counter(), 0
    command = subprocess.Popen([COMMAND, "ctl", "holders", "--ranks", "0", "bench.h5"], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        for pid, name in measure.descendants():
            with contextlib.suppress(OSError, IndexError):
                if name.startswith("memtrace-scan"):
                    peak = 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        time.sleep(0.05)
    assert command.returncode == 0
    return program.turn(0) / 1e9, time.perf_counter() - began, peak


def holders():
    for shape, words in SHAPES.items():
        program = measure.Worker([*MEMTRACE, BUILD / "tests/bench/heaps", SIZE_MIB, *words], "0")
        while not Path("bench.h5").exists():
            time.sleep(0.05)
        pause_s, whole_s, peak = map(statistics.median, zip(*(scan_once(program) for _ in range(3))))
        program.process.stdin.close()
        measure.reap_all()
        Path("bench.h5").unlink()
        say(f"1 GiB in {shape}", f"{pause_s:.2f} s (in all {whole_s:.1f} s, {peak / MIB:.0f} MiB)", "under 1 s")


PARTS = [holders]

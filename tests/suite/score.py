"""Scores memtrace on programs whose truth is known and, with --peers, heaptrack and valgrind too.

Usage: score.py [--peers] [--keep FOLDER] [NAME...]. It fails unless memtrace gets every program right.
docs/reference/leaks.md says how the peers are judged.
"""
import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as Xml
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import BUILD, CASES, SOURCE

MEMTRACE = BUILD / "bin/memtrace"
FLOOR = 1 << 20
PEER_PATIENCE_S = 45
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
}


def launch(case, folder, words, cut_after_s):
    command = ["mpirun", "--wdir", folder, "-n", case.ranks, *words]
    if case.on_two_hosts:
        command.insert(0, SOURCE / "tests/cluster/hosts.sh")
    with (folder / "log").open("a") as log:
        options = {
            "cwd": folder,
            "env": os.environ | ENVIRONMENT,
            "stdin": subprocess.DEVNULL,
            "stdout": log,
            "stderr": log,
        }
        job = subprocess.Popen([str(word) for word in command], **options)
    with contextlib.suppress(subprocess.TimeoutExpired):
        job.wait(cut_after_s or 300)
    job.send_signal(signal.SIGTERM)
    job.wait()


def with_memtrace(case, folder):
    launch(case, folder, [MEMTRACE, "--force", "-o", folder / "job.h5", *case.command(folder)], case.cut_after_s)
    return json.loads(subprocess.check_output([MEMTRACE, "leaks", "--json", folder / "job.h5"]))


def with_peer(case, folder, peer):
    """A peer writes a file for each rank and compares none. It is given the one rank that matters, and is stopped
    gently if the program takes too long under it."""
    rank = (case.leaking_ranks or [0])[0]
    script = f'[ "$OMPI_COMM_WORLD_RANK" = {rank} ] || exec "$@"; timeout {PEER_PATIENCE_S} {peer} "$@"'
    launch(case, folder, ["sh", "-c", script, "-", *case.command(folder)], case.cut_after_s)


def heaptrack_leaks(case, folder):
    """The bytes and the lines of each leak that it reports."""
    with_peer(case, folder, f"heaptrack -o {folder}/peer")
    files = sorted(folder.glob("peer.*"))
    size, lines = 0, set()
    # Its first entry counts, whether stacks are merged by their innermost frame or not.
    for merging in ("-m1", "-m0"):
        command = ["heaptrack_print", "-l1", "-p0", "-a0", "-T0", merging, "-n", "1", *files[:1]]
        text = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        if found := re.search(r"^([\d.]+)([BKMG]) leaked over.*?\n\n", text, re.M | re.S):
            size = float(found[1]) * 1000 ** "BKMG".index(found[2])
            lines |= {(Path(file).name, int(line)) for file, line in re.findall(r"at (\S+):(\d+)", found[0])}
    return [(size, lines)]


def valgrind_leaks(case, folder):
    with_peer(
        case, folder, f"valgrind --leak-check=full --undef-value-errors=no --xml=yes --xml-file={folder}/peer.xml"
    )
    leaks = []
    for record in re.findall(r"<error>.*?</error>", (folder / "peer.xml").read_text(errors="replace"), re.S):
        error = Xml.fromstring(record)
        lines = {(frame.findtext("file"), int(frame.findtext("line") or 0)) for frame in error.iter("frame")}
        leaks.append((int(error.findtext("xwhat/leakedbytes") or 0), lines))
    return leaks


def peer_mistake(case, leaks):
    size, lines = max(leaks, key=lambda leak: leak[0], default=(0, set()))
    if not case.leaking:
        return "false alarm" if size >= FLOOR else None
    return None if (case.source.name, case.line) in lines else "missed"


def score(case, tools, keep):
    with tempfile.TemporaryDirectory(prefix="memtrace-suite-") as name:
        folder = Path(name)
        mistakes = [case.mistake_in(with_memtrace(case, folder))]
        if keep:
            shutil.copy(folder / "job.h5", keep / f"{case.name}.h5")
        mistakes += [
            peer_mistake(case, peer(case, folder)) for peer in (heaptrack_leaks, valgrind_leaks)[: len(tools) - 1]
        ]
    print(f"{case.name:<22}" + "".join(f"{mistake or 'right':<14} " for mistake in mistakes), flush=True)
    return mistakes


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    tools = ["memtrace", "heaptrack", "valgrind"] if arguments.peers else ["memtrace"]
    print(" " * 22 + "".join(f"{tool:<15}" for tool in tools))
    chosen = [case for case in CASES if not arguments.names or case.name in arguments.names]
    results = []
    # The small programs mostly sleep, and the real ones take both cores.
    for workers, is_real in ((2, False), (1, True)):
        cases = [case for case in chosen if bool(case.make_command) == is_real]
        with ThreadPoolExecutor(workers) as pool:
            results += zip(cases, pool.map(lambda case: score(case, tools, arguments.keep), cases))
    for column, tool in enumerate(tools):
        leaks, healthy = (
            [row[column] for case, row in results if bool(case.leaking) == leaks] for leaks in (True, False)
        )
        alarms = len(healthy) - healthy.count(None)
        print(f"{tool}: {leaks.count(None)} of {len(leaks)} leaks found first, {alarms} false alarms in {len(healthy)}")
    return any(row[0] for _, row in results)


if __name__ == "__main__":
    sys.exit(main())

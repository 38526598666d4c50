"""The aggregator and the analysis under simulated ranks, and a real job on many hosts."""
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measure
from setting import BUILD, COMMAND, GENERATOR, MIB, ask, moved_to_test_hosts, say

HISTORY_S = 2500


def seconds_until_top_shows(file, pattern):
    """As `top` does, it reads the file again once that has been replaced."""
    began, version = time.monotonic(), os.stat(file).st_ino
    while time.monotonic() < began + 60:
        if version == (version := os.stat(file).st_ino):
            time.sleep(0.1)
        elif re.search(pattern, subprocess.check_output([COMMAND, "top", file], text=True)):
            return f"{time.monotonic() - began:.1f} s"
    return "over 60 s"


def aggregate(ranks, seconds):
    file = f"{ranks}.h5"
    with open("log", "w") as log:
        generator = measure.start([GENERATOR, ranks, seconds, file, HISTORY_S], stdout=subprocess.PIPE, stderr=log)
    moments = {}
    with ThreadPoolExecutor() as watcher:
        for line in generator.stdout:
            moments[line.strip()] = time.monotonic(), sum(measure.cpu_of("memtrace-aggreg").values())
            if line.strip() == "leaking":
                shown = watcher.submit(seconds_until_top_shows, file, "simulated.cpp:4713")
    cpu, rss = measure.reap_all()
    (began, began_cpu), (ended, ended_cpu) = moments["known"], moments["ending"]
    commits = [float(took) for took in re.findall(r"commit took (\S+) s", Path("log").read_text())]
    figures = (
        f"{(ended_cpu - began_cpu) / (ended - began):.3f} of a core",
        f"{cpu['memtrace-aggreg']:.1f} CPU-s in all",
        f"{rss['memtrace-aggreg'] / MIB:.0f} MiB",
        f"file {Path(file).stat().st_size / MIB:.0f} MiB",
        f"last of {len(commits)} commits {commits[-1]:.2f} s",
        f"stored {moments['stored'][0] - moments['ended'][0]:.1f} s after the end",
    )
    say(f"Aggregator, {ranks:,} ranks, {seconds} s", ", ".join(figures), "half a core and 2 GiB")
    say(f"A new leak is in top, {ranks:,} ranks", shown.result(), "15 s")


def fill_a_node(ranks):
    file = f"filled-{ranks}.h5"
    generator = measure.start(
        [GENERATOR, ranks, 1, file, HISTORY_S, 1], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    next(line for line in generator.stdout if line.strip() == "filling")
    say(f"A node that fills is in top, {ranks:,} ranks", seconds_until_top_shows(file, "simulated.cpp:4712"), "15 s")
    os.waitpid(generator.pid, 0)
    for pid in measure.cpu_of("memtrace-aggreg"):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    measure.reap_all()


def analyse(ranks):
    measure.start([COMMAND, "leaks", f"{ranks}.h5"], stdout=subprocess.DEVNULL)
    cpu, rss = measure.reap_all()
    found = [(leak["ranks"], f"{leak['file']}:{leak['line']}") for leak in ask("leaks", f"{ranks}.h5")["leaks"]]
    say(
        f"memtrace leaks, {ranks:,} ranks",
        f"{cpu['memtrace']:.1f} CPU-s, {rss['memtrace'] / MIB:.0f} MiB, found {found}",
        "10 s and 2 GiB",
    )
    measure.run([COMMAND, "report", f"{ranks}.h5", "--html", "page.html"])
    say(f"The page, {ranks:,} ranks", f"{Path('page.html').stat().st_size / MIB:.1f} MiB", "20 MiB")


def scale():
    if moved_to_test_hosts("scale"):
        return
    for ranks, seconds in ((1000, 60), (10_000, 250), (100_000, 250)):
        aggregate(ranks, seconds)
        analyse(ranks)
        fill_a_node(ranks)


def many_hosts(hosts=8, ranks=64):
    if moved_to_test_hosts("many_hosts", hosts):
        return
    os.chdir(os.environ["CLUSTER_DIR"])  # which the hosts share
    job = ["mpirun", "-x", "HWLOC_COMPONENTS", "-n", ranks, "--map-by", f"ppr:{ranks // hosts}:node"]
    program = BUILD / "examples/halo_leak"
    plain = measure.run([*job, program])[0]
    began = time.perf_counter()
    running = measure.start([*job, COMMAND, "-o", "hosts.h5", program], stdout=subprocess.DEVNULL)
    connections = 0
    while os.waitid(os.P_PID, running.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        sockets = subprocess.check_output([os.environ["CLUSTER_RSH"], "node1", "ss -Htnp state established"], text=True)
        connections = max(connections, sockets.count("memtrace-aggreg"))
        time.sleep(1)
    cpu, rss = measure.reap_all()
    wall = time.perf_counter() - began
    report = ask("report", "hosts.h5")
    figures = (
        f"{sum(rank['end']['kind'] == 'exit' for rank in report['ranks'])} ranks whole on {len(report['nodes'])} nodes",
        f"{connections} TCP connections",
        f"wall {wall / plain:.2f}x of {plain:.0f} s",
        f"aggregator {cpu['memtrace-aggreg']:.1f} CPU-s and {rss['memtrace-aggreg'] / MIB:.0f} MiB",
        f"agents {cpu['memtrace-agent'] / ranks:.2f} CPU-s each",
        f"file {Path('hosts.h5').stat().st_size / MIB:.1f} MiB",
        f"leaks {[(leak['ranks'], leak['function']) for leak in report['leaks']]}",
    )
    say(f"halo_leak, {ranks} ranks on {hosts} hosts", ", ".join(figures))


PARTS = [scale, many_hosts]

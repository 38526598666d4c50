"""The aggregator and the analysis under simulated ranks, and a real job on many hosts."""
import os
import re
import subprocess
import time
from pathlib import Path

import measure
from setting import BUILD, COMMAND, GENERATOR, MIB, ask, moved_to_test_hosts, say

HISTORY_S = 2500


def aggregate(ranks, seconds):
    with open("log", "w") as log:
        generator = measure.start(
            [GENERATOR, ranks, seconds, f"{ranks}.h5", HISTORY_S], stdout=subprocess.PIPE, stderr=log
        )
    moments = {
        line.strip(): (time.monotonic(), sum(measure.cpu_of("memtrace-aggreg").values())) for line in generator.stdout
    }
    cpu, rss = measure.reap_all()
    (began, began_cpu), (ended, ended_cpu) = moments["known"], moments["ending"]
    commits = [float(took) for took in re.findall(r"commit took (\S+) s", Path("log").read_text())]
    figures = (
        f"{(ended_cpu - began_cpu) / (ended - began):.3f} of a core",
        f"{cpu['memtrace-aggreg']:.1f} CPU-s in all",
        f"{rss['memtrace-aggreg'] / MIB:.0f} MiB",
        f"file {Path(f'{ranks}.h5').stat().st_size / MIB:.0f} MiB",
        f"last of {len(commits)} commits {commits[-1]:.2f} s",
        f"stored {moments['stored'][0] - moments['ended'][0]:.1f} s after the end",
    )
    say(f"Aggregator, {ranks:,} ranks, {seconds} s", ", ".join(figures), "0.2 of a core and 1 GiB")


def analyse(ranks):
    measure.start([COMMAND, "leaks", f"{ranks}.h5"], stdout=subprocess.DEVNULL)
    cpu, rss = measure.reap_all()
    found = [(leak["ranks"], f"{leak['file']}:{leak['line']}") for leak in ask("leaks", f"{ranks}.h5")["leaks"]]
    say(
        f"memtrace leaks, {ranks:,} ranks",
        f"{cpu['memtrace']:.1f} CPU-s, {rss['memtrace'] / MIB:.0f} MiB, found {found}",
        "linear; 1 GiB",
    )


def scale():
    if moved_to_test_hosts("scale"):
        return
    for ranks, seconds in ((100, 60), (1000, 120), (10000, 400)):
        aggregate(ranks, seconds)
        analyse(ranks)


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

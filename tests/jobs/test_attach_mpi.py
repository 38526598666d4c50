"""`memtrace attach` and `memtrace ctl` on MPI jobs, on one host and across two."""
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from cases import MELT
from harness import (
    BUILD,
    EXAMPLES,
    MEMTRACE,
    OUTPUT,
    PROGRAMS,
    SUITE,
    Report,
    Running,
    ask,
    attach_until,
    go,
    line_of,
    memtrace,
    mpirun,
    on_two_hosts,
    own_processes,
    read_whole,
    ready,
    report_when,
    run,
    show,
    wait_until,
)

SOAK = PROGRAMS / "mpi_soak"
START = """mpirun --wdir "$PWD" -n 4 "$@" & job=$!
until [ "$(ls ready.* 2>/dev/null | wc -l)" = 4 ]; do sleep 0.05; done
"""
# Usage: attach_until_it_leaks FILE OPTION...
START += f"""attach_until_it_leaks() {{
  {MEMTRACE} attach --mpirun $job -o "$@" & local command=$!
  until [[ $({MEMTRACE} report "$1" --json 2>&1) == *lose_a_halo* ]]; do kill -0 $command; sleep 0.1; done
  kill $command; wait $command
}}
"""
END = "\ntouch go; wait $job"


def attach(*options, status=0):
    return run(MEMTRACE, "attach", "--force", "-o", OUTPUT, *options, status=status)


def ctl(*words, status=0):
    return show("ctl", *words, OUTPUT, status=status)


def start(*command, ranks=4):
    job = Running(*mpirun(ranks, *command))
    return job, [ready(rank) for rank in range(ranks)]


def finish(job):
    go()
    assert job.wait().stdout == "unharmed\n"


def ranks_and_pids(report):
    return [(rank["rank"], rank["pid"]) for rank in report.ranks]


def test_ranks_are_found_by_launcher_name_or_pid_under_a_wrapper_with_their_real_numbers():
    shutil.copy(SOAK, name := f"soak{os.getpid()}")
    job, pids = start("sh", "-c", f"./{name}; exit $?")
    command = Running(MEMTRACE, "attach", "-o", OUTPUT, "--mpirun", job.pid)
    report_when(lambda report: len(report.ranks) == 4)

    # Its pace follows the machine's load, so no fixed time is sure to show it.
    def leaking():
        return [leak["function"] for leak in ask("leaks", OUTPUT, "--threshold", "100K")["leaks"]]

    wait_until(lambda: leaking()[:1] == ["lose_a_halo"], "the leak")
    ctl("stop")
    command.wait()
    report = Report()
    assert ranks_and_pids(report) == list(enumerate(pids)) and report.job["complete"]
    site = report.site("lose_a_halo")
    assert (site["line"], site["ranks"]) == (line_of("mpi_soak.c", "halo"), [1])
    assert {site["via"] for site in report.sites if site["kind"] == "mpi_object"} == {
        "MPI_Type_contiguous",
        "MPI_Iallreduce",
    }
    for options in (
        ["--name", name, "--ranks", "1,3"],
        ["--pid", f"{pids[3]},{pids[1]}"],
        ["--pid", job.pid, "--ranks", "3,1"],
    ):
        attach(*options, "--duration", "0.1")
        report = Report()
        assert ranks_and_pids(report) == [(1, pids[1]), (3, pids[3])]
        assert (report.job["size"], report.job["complete"], report.job["missing_ranks"]) == (4, True, [])
    assert "no rank 4" in attach("--mpirun", job.pid, "--ranks", "4", status=2).stderr
    finish(job)


def soak(rounds):
    job, pids = start(SOAK, 2, ranks=2)
    pauses, sizes = [], []
    for _ in range(rounds):
        errors = attach("--mpirun", job.pid, "--duration", "0.02").stderr
        assert "warning" not in errors.lower() and "detached from ranks 0-1" in errors, errors
        pauses.append(float(re.search(r"longest pause was ([\d.]+)", errors)[1]))
        sizes.append(len(Path(f"/proc/{pids[0]}/maps").read_text().splitlines()))
    finish(job)
    print(f"{rounds} rounds; pauses in ms: median {sorted(pauses)[rounds // 2]}, longest {max(pauses)}")
    print(f"mappings of rank 0: {sizes[0]} at first, {sizes[-1]} at last")
    assert sizes[-1] < sizes[0] + 50


def test_soak():
    soak(10)


@pytest.mark.full
def test_long_soak():
    soak(500)


def test_lammps_and_mpi4py_are_named_as_in_a_run_from_the_start():
    Path("job.py").write_text(
        "import os, time, numpy\nfrom mpi4py import MPI\nkept = []\nopen(f'up.{MPI.COMM_WORLD.rank}', 'w')\n"
        "while True:\n kept.append(numpy.ones(5000)); MPI.COMM_WORLD.Barrier(); time.sleep(0.01)"
    )
    job = Running(*mpirun(2, sys.executable, "job.py"))
    wait_until(lambda: len(list(Path().glob("up.*"))) == 2)
    attach_until(lambda report: any(site["count"] > 20 for site in report.sites[:1]), "--mpirun", job.pid)
    assert [Report().sites[0][key] for key in ("module", "line", "component", "ranks")] == [
        "job.py",
        6,
        "numpy",
        [0, 1],
    ]
    job.process.terminate()
    job.wait(None)

    command = MELT(Path())
    Path("in.lammps").write_text(
        Path("in.lammps").read_text().replace("run 12000", "run 200000 every 20 'shell touch up'")
    )
    job = Running(*mpirun(2, *command))
    wait_until(Path("up").exists)

    def names_lammps(report):
        return any((site["function"] or "").startswith("LAMMPS_NS::") for site in report.sites)

    assert names_lammps(attach_until(names_lammps, "--mpirun", job.pid)) and job.process.poll() is None


def test_two_hosts_give_one_file_and_an_unreachable_one_is_named(namespaces):
    script = f"""attach_until_it_leaks both.h5 --rsh "$CLUSTER_RSH"
    {MEMTRACE} attach --name mpi_soak --nodes 'node[2-3]' --rsh "$CLUSTER_RSH -q" --duration 0.5 -o second.h5
    printf '#!/bin/sh\\n[ $1 = node2 ] && echo Welcome && exec %s "$@"\\necho No route >&2' "$CLUSTER_RSH" >rsh
    {MEMTRACE} attach --mpirun $job --rsh 'sh rsh' --duration 0.5 -o half.h5"""
    job = on_two_hosts(START + script + END, SOAK).wait()
    both, second, half = (Report(file=f"{name}.h5") for name in ("both", "second", "half"))
    assert [rank["host"] for rank in both.ranks] == ["node1", "node1", "node2", "node2"] and both.job["complete"]
    assert both.site("lose_a_halo")["line"] == line_of("mpi_soak.c", "halo") and job.stdout == "unharmed\n"
    assert [rank["rank"] for rank in second.ranks] == [2, 3] and "cannot reach node3" in second.warnings
    assert half.job["missing_ranks"] == [0, 1] and "cannot reach node1: No route" in job.stderr


def test_with_no_table_of_ranks_the_launchers_daemons_lead_to_every_node(namespaces):
    rank = "echo $$ > ready.$PMI_RANK; exec sleep 100"
    script = f"""printf '#!/bin/sh\\n[ $1 = node2 ] && exec %s "$@"' "$CLUSTER_RSH" >rsh
    join() {{ {MEMTRACE} attach --mpirun $job --duration 0.1 --rsh "$@"; }}
    join "$CLUSTER_RSH" -o both.h5; join "sh rsh" --nodes node2 -o second.h5; join "sh rsh" -o half.h5"""
    on_two_hosts(START.replace("mpirun --wdir", "mpiexec.mpich -wdir") + script, "sh", "-c", rank).wait()
    both, second, half = (Report(file=f"{name}.h5") for name in ("both", "second", "half"))
    assert ranks_and_pids(both) == [(rank, ready(rank)) for rank in range(4)] and both.job["complete"]
    assert ranks_and_pids(second) == ranks_and_pids(half) == ranks_and_pids(both)[2:] and second.warnings == ""
    assert "2 of the job's 4 ranks could not be found. To reach the rest" in half.warnings


def test_of_two_attaches_at_once_one_gets_every_rank(namespaces):
    # Each reaches one node late, so each would come first on the other.
    Path("rsh").write_text(
        """late=$1; shift; touch "reached.$late.$1"
        until [ "$(ls reached.* | wc -l)" = 4 ]; do sleep 0.02; done
        if [ "$1" = "$late" ]; then ./delay | "$CLUSTER_RSH" "$@"; else "$CLUSTER_RSH" "$@"; fi"""
    )
    Path("delay").write_text(
        f"#!{sys.executable}\nimport os, time\nwhile data := os.read(0, 65536):\n time.sleep(0.5); os.write(1, data)"
    )
    Path("delay").chmod(0o755)
    script = f"""for late in node1 node2; do
      {MEMTRACE} attach --mpirun $job --rsh "sh rsh $late" -o $late.h5 2>$late.txt & attaches="$attaches $!"
    done
    until [ "$(cat node?.txt | grep -c 'attached to\\|error')" = 2 ]; do sleep 0.05; done
    kill $attaches || true; wait $attaches || true"""
    assert on_two_hosts(START + script + END, SOAK).wait().stdout == "unharmed\n"
    (file,) = Path().glob("*.h5")
    assert len(Report(file=file).ranks) == 4 and Report(file=file).job["complete"]
    (loser,) = {"node1", "node2"} - {file.stem}
    assert re.search("another `memtrace attach` has it|already being profiled", Path(f"{loser}.txt").read_text())


def test_through_a_real_sshd(namespaces, root):
    sshd = next((path for path in (Path("/usr/sbin/sshd"), BUILD / "sshd/usr/sbin/sshd") if path.exists()), None)
    if sshd is None:
        pytest.skip("needs sshd, which tests/run.sh unpacks")
    # The test hosts get accounts of their own.
    Path("passwd").write_text("root:*:0:0::/:/bin/sh\nsshd:*:65533:65533::/:/bin/false\n")
    Path("shadow").write_text("root:*:1::::::\n")
    for key in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    here = Path().resolve()
    Path("sshd").write_text(f"HostKey {here}/host\nAuthorizedKeysFile {here}/user.pub\nStrictModes no\nPidFile none\n")
    Path("ssh").write_text(
        f"IdentityFile {here}/user\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nBatchMode yes\n"
    )
    script = f"""for host in node1 node2; do
      $CLUSTER_RSH $host 'for file in passwd shadow; do mount --bind {here}/$file /etc/$file; done
        mount -t tmpfs tmpfs /run && mkdir /run/sshd && {sshd} -f {here}/sshd'
      for try in $(seq 100); do ssh -F ssh $host true && break; sleep 0.1; done
    done
    attach_until_it_leaks {OUTPUT} --rsh 'ssh -F ssh'"""
    on_two_hosts(START + script + END, SOAK).wait()
    assert len(Report().ranks) == 4 and Report().job["complete"] and Report().site("lose_a_halo")["ranks"] == [1]


def test_ctl_steers_all_or_some_ranks():
    job, _ = start(*memtrace("--start-paused", SOAK))
    report_when(lambda report: len(report.ranks) == 4)
    assert "Paused: ranks 0-3" in ctl("status") and "up to date" in ctl("snapshot") and not Report().sites
    assert ctl("resume", "--ranks", "1-2") == "Resumed ranks 1-2."
    assert "Recording: ranks 1-2. Paused: ranks 0,3." in ctl("status")
    ctl("mark", "first")
    report_when(lambda report: report.totals("lose_a_halo")[0] > 20)
    ctl("pause")
    ctl("mark", "second")
    assert {rank for site in Report().sites_in("integrate") for rank in site["ranks"]} == {1, 2}
    (halo,) = [
        site for site in ask("diff", OUTPUT, "--marks", "first:second")["sites"] if site["function"] == "lose_a_halo"
    ]
    assert halo["before"] < halo["after"] <= Report().site("lose_a_halo")["live"]
    assert "no rank 9" in ctl("pause", "--ranks", "9", status=2) and "not an order" in ctl("halt", status=2)
    ctl("stop", "--ranks", "0")
    assert "Ended: rank 0" in ctl("status")
    ctl("stop")
    assert Report().job["complete"] and Report().ends() == [("detached", None)] * 4
    assert "has ended" in ctl("status") and "has ended" in ctl("pause", status=2)

    again = attach_until(lambda report: report.sites_in("lose_a_halo"), "--mpirun", job.pid, file="again.h5")
    assert again.job["complete"]
    finish(job)
    assert job.stderr.count("Wrote job.h5") == 1 and "warning" not in job.stderr


def test_attach_resumes_a_paused_collection_and_refuses_a_running_one():
    job, _ = start(*memtrace("--start-paused", SOAK), ranks=2)
    report_when(lambda report: len(report.ranks) == 2)
    command = Running(MEMTRACE, "attach", "--mpirun", job.pid)
    report_when(lambda report: report.sites_in("lose_a_halo"))
    assert "already being profiled" in attach("--mpirun", job.pid, status=2).stderr
    os.kill(command.pid, signal.SIGINT)
    assert "resumed the paused collection" in command.wait().stderr and "Paused: ranks 0-1" in ctl("status")
    finish(job)
    assert len(list(Path().glob("*.h5"))) == 1 and len(Report().ranks[0]["pauses"]) == 2


def test_ctl_stop_ends_an_attach():
    job, _ = start(SOAK, ranks=2)
    command = Running(MEMTRACE, "attach", "--mpirun", job.pid, "-o", OUTPUT)
    report_when(lambda report: len(report.ranks) == 2)
    ctl("stop")
    assert "detached from ranks 0-1" in command.wait().stderr
    finish(job)


def test_a_run_can_be_limited_in_time_and_to_some_ranks():
    job, _ = start(*memtrace("--resume-after", "1s", "--duration", "1s", "--ranks", "1-2", SOAK))
    report = report_when(lambda report: report.job["complete"])
    assert [rank["rank"] for rank in report.ranks] == report.job["chosen_ranks"] == [1, 2]
    for rank in report.ranks:
        (pause,) = rank["pauses"]
        assert pause["to_s"] - rank["start_s"] <= 1.1 and rank["end_s"] - rank["start_s"] >= 2
    assert report.sites_in("lose_a_halo") and job.process.poll() is None
    finish(job)


def test_a_data_limit_coarsens_the_history_and_keeps_the_verdict():
    run(*mpirun(2, *memtrace("--data-limit", "32K", SUITE / "recursion")))
    tables = read_whole()
    assert (
        len(tables["usage"]) <= 2 * 54
        and max(list(tables["samples"]["series"]).count(i) for i in range(len(tables["series"]))) <= 64
    )
    assert Report().job["complete"] and ask("leaks")["leaks"][0]["function"] == "descend"
    assert sum(site["live"] for site in Report().sites if site["kind"] == "heap") >= 2 * 250 * 1024 * 48 * 0.8


@pytest.mark.parametrize("under_memtrace", [False, True])
def test_the_stacks_of_a_hung_job_are_merged_with_the_odd_rank_first(under_memtrace):
    job = Running(*mpirun(4, *(memtrace() if under_memtrace else []), EXAMPLES / "hang"))
    words = ["ctl", "stacks", OUTPUT] if under_memtrace else ["attach", "--mpirun", job.pid, "--stacks"]

    def hung():
        text = run(MEMTRACE, *words, status=None).stdout
        return text if "Ranks 0-1,3, main thread" in text and "MPI_Barrier" in text and "MPI_Recv" in text else None

    first, second, *_ = wait_until(hung).split("\n\n")
    assert first.startswith("Rank 2, main thread (unlike the rest)") and re.search(
        r"MPI_Recv.*\n +exchange_halo +hang.c:10", first
    )
    assert "MPI_Barrier" in second and ask(*words)["stacks"][0]["ranks"] == [2]
    assert not [pid for pid in own_processes() if "memtrace-attach.so" in read_or_empty(f"/proc/{pid}/maps")]


def read_or_empty(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""

"""The prolog and the epilogs in share/slurm, on a real Slurm and by themselves."""
import os
import shutil
from pathlib import Path

import pytest
from cluster import USER, Cluster, reports, script
from harness import BUILD, MIB, RUNTIME, Report, go, job_folder, kill_all, own_processes, ready, report_when, run, show

FOUR = "-N2 --ntasks-per-node=2"
FOLDER = f"/dev/shm/memtrace-{USER}"
BUILT = BUILD / "share/memtrace/slurm"


def site(prolog="task-prolog", **settings):
    scripts = {"TaskProlog": script(prolog), "TaskEpilog": script("task-epilog"), "Epilog": script("epilog")}
    return Cluster(**scripts | settings)


def assert_four_preloaded_ranks(report):
    assert report.job["complete"] and report.job["mode"] == "preload" and report.ends() == [("exit", 0)] * 4
    assert report.site("hold_by_rank")["live"] == 10 * MIB and report.warnings == ""


def test_one_variable_opts_in_and_no_launcher_poses_as_a_rank(namespaces):
    slurm = site()
    steps = """srun --mpi=pmix ./mpi_c plain
               mpirun ./mpi_c plain
               srun -N1 -n1 sh -c 'ls | wc'
               MEMTRACE=0 srun hostname
               srun memtrace -o own.h5 true
               srun sh -c 'memtrace -q -o inner.h5 true; true'"""
    slurm.submit(FOUR, steps, env={"MEMTRACE": "1"})
    slurm.wait_until_idle()
    found = reports()
    by_prolog = [f"memtrace.{name}.h5" for name in ("mpi_c.1.0", "mpi_c.1", "sh.1.2", "sh.1.5")]
    assert sorted(found) == ["inner.h5", *by_prolog, "own.h5"] and found["inner.h5"].job["complete"]
    assert_four_preloaded_ranks(found["memtrace.mpi_c.1.0.h5"])
    assert_four_preloaded_ranks(found["memtrace.mpi_c.1.h5"])
    assert {other["command"] for other in found["memtrace.sh.1.2.h5"].ranks[0]["other_processes"]} >= {"ls", "wc"}
    assert found["own.h5"].job["mode"] == "run" and found["own.h5"].job["complete"]
    output = Path("slurm-1.out").read_text()
    assert output.count("memtrace: ") == 5 and "warning" not in output
    assert f"Wrote {Path.cwd()}/memtrace.mpi_c.1.h5" in output
    assert slurm.on("node1", f"ls -A {FOLDER}") == slurm.on("node2", f"ls -A {FOLDER}") == ""

    variables = slurm.run("srun env").stdout
    assert "LD_PRELOAD" not in variables and "MEMTRACE=" not in variables and len(reports()) == 6

    job = slurm.submit(FOUR, "srun --mpi=pmix ./mpi_c wait", env={"MEMTRACE": "yes", "MEMTRACE_OUTPUT": "job.h5"})
    [ready(rank) for rank in range(4)]
    slurm.run(f"scancel {job}")
    slurm.wait_until_idle()
    assert Report().job["complete"] and [rank["end"]["cause"] for rank in Report().ranks] == ["cancelled"] * 4

    slurm.run(f"MEMTRACE=1 MEMTRACE_OUTPUT=killed.h5 srun {FOUR} --mpi=pmix ./mpi_c kill 2", status=None)
    report = report_when(lambda report: report.job["complete"], "killed.h5")
    assert report.ends()[2] == ("lost", None) and "ended without an exit, as by a signal" in show("report", "killed.h5")


def test_a_user_needs_no_administrator_and_the_task_epilog_waits_for_the_last_commit(namespaces):
    slurm = Cluster()
    # Where Slurm tracks processes by control group, nothing outlives this moment.
    Path("last").write_text(f'#!/bin/sh\n{script("task-epilog")}\n[ $SLURM_PROCID != 0 ] || cp job.h5 seen.h5\n')
    os.chmod("last", 0o755)
    scripts = f"--task-prolog={script('task-prolog')} --task-epilog=$PWD/last"
    job = slurm.run(f"MEMTRACE=1 MEMTRACE_OUTPUT=job.h5 srun {FOUR} --mpi=pmix {scripts} ./mpi_c plain")
    assert job.stdout == "sum 6\n" and job.stderr.count("memtrace:") == 1
    assert_four_preloaded_ranks(Report(file="seen.h5"))


def test_a_site_may_preload_every_job_dormant(namespaces):
    slurm = site("task-prolog-dormant")
    job = slurm.submit("-N1", "srun ./attached leak; MEMTRACE=1 srun true")
    ready()
    assert slurm.on("node1", "ls /dev/shm") == "" and not reports()
    command = slurm.run(f"memtrace attach --job {job} --duration 1 -o job.h5")
    assert "No rank was paused" in command.stderr and Report().sites_in("keep_a_block")
    go()
    slurm.wait_until_idle()
    assert sorted(reports()) == ["job.h5", f"memtrace.true.{job}.2.h5"]
    assert "LD_PRELOAD" not in slurm.run("MEMTRACE=0 srun env").stdout


def test_no_node_drains_with_memtrace_missing_or_the_disk_full(namespaces):
    slurm = site()
    for node in ("node1", "node2"):
        slurm.on(node, f"install -d -o {USER} -m 700 {FOLDER}; mount -o remount,size=1M /dev/shm")
        slurm.on(node, "head -c 2M /dev/zero > /dev/shm/full || true")
    job = slurm.run("MEMTRACE=1 srun -N2 echo unharmed")
    assert job.stdout == "unharmed\n" * 2 and "runs unprofiled" in job.stderr
    slurm.wait_until_idle()
    for folder in ("bin", "lib", "libexec"):
        shutil.rmtree(f"prefix/{folder}")
    job = slurm.run("MEMTRACE=1 srun -N2 echo unharmed")
    assert job.stdout.count("unharmed\n") == 2 and "runs unprofiled" in job.stdout
    slurm.wait_until_idle()


def test_the_epilog_removes_only_that_jobs_files(namespaces):
    slurm = site()
    jobs = [slurm.submit("-w node1", f"srun memtrace -o {name}.h5 sleep 600") for name in "ab"]
    for name in "ab":
        report_when(lambda report: report.ranks, f"{name}.h5")
    keys = [Path(FOLDER, job_folder(f"{name}.h5").name) for name in "ab"]
    # As Slurm would, by control group: no helper is left to tidy up. The first job dies with them.
    kill_all(
        [
            pid
            for pid, (name, variables) in own_processes().items()
            if name.startswith("memtrace-") or (name == "memtrace" and variables["SLURM_JOB_ID"] == jobs[0])
        ]
    )
    slurm.run(f"while squeue -h -j {jobs[0]} | grep -q .; do sleep 0.1; done")
    left = slurm.on("node1", f"ls -d {FOLDER}/*").split()
    assert str(keys[0]) not in left and str(keys[1]) in left


def test_the_epilog_moves_a_spool_beside_the_output_as_the_user_or_keeps_it_for_a_week(namespaces):
    slurm = site()
    # Only rank 0 must be able to write the output, and here it does not run under memtrace. So rank 1 spools.
    task = 'test $SLURM_PROCID = 0 || { memtrace -o "$0/job.h5" true; mkdir -p "$1"; }'
    slurm.run(
        f"""srun -N1 -n2 -w node1 sh -c '{task}' late late &
            srun -N1 -n2 -w node2 sh -c '{task}' never other; wait"""
    )
    slurm.wait_until_idle()
    (part,) = Path("late").glob("memtrace.*.spool/rank-1.part")
    assert part.stat().st_uid == USER
    slurm.run(f"memtrace merge {part.parent} -o job.h5")
    assert [rank["rank"] for rank in Report().ranks] == [1]
    find = f"find {slurm.variables['TMPDIR']} -name '*.spool'"
    assert slurm.on("node1", find) == ""
    kept = slurm.on("node2", find).strip()
    for days, left in ((6, kept), (8, "")):
        slurm.on("node2", f"touch -d '{days} days ago' {kept}")
        slurm.run("srun -w node2 true")
        slurm.wait_until_idle()
        assert kept and slurm.on("node2", find).strip() == left


@pytest.mark.parametrize("value, others", [("1", ""), ("True", "libm.so.6"), ("on", f"libm.so.6:{RUNTIME}")])
def test_the_task_prolog_puts_the_runtime_in_once_even_through_a_link(value, others):
    os.symlink(BUILT / "task-prolog", "linked")
    lines = run("./linked", env={"MEMTRACE": value, "LD_PRELOAD": others, "PATH": ""}).stdout.splitlines()
    preload = ":".join(filter(None, [str(RUNTIME.resolve()), others]))
    assert lines[:-1] == ([] if str(RUNTIME) in others else [f"export LD_PRELOAD={preload}"])


def test_the_epilog_takes_nothing_but_numbers_and_always_succeeds():
    for bad in ("", "$(touch made)", "1; touch made", "../1"):
        for name in ("SLURM_JOB_ID", "SLURM_JOB_UID", "SLURM_JOB_GID"):
            variables = {"SLURM_JOB_ID": 1, "SLURM_JOB_UID": os.geteuid(), "SLURM_JOB_GID": os.getegid(), name: bad}
            calls = run("strace", "-f", "-e", "trace=execve", BUILT / "epilog", env=variables).stderr
            assert calls.count("execve(") == 1 and not Path("made").exists()

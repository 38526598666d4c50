"""Which job and rank a process is, under launchers that are played by a shell."""
from pathlib import Path

import h5py
import pytest
from harness import (
    MEMTRACE,
    MPI_C,
    OUTPUT,
    RUNTIME,
    Report,
    Running,
    go,
    memtrace,
    mpirun,
    on_two_hosts,
    run,
    wait_until,
)

HYDRA = "PMI_RANK=$rank PMI_SIZE=2 MPI_LOCALRANKID=$rank MPI_LOCALNRANKS=2"
# As a worker has them whose torchrun was started by mpirun.
TORCHRUN = (
    "RANK=$rank WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RESTART_COUNT=0 TORCHELASTIC_RUN_ID=none MASTER_PORT=29500"
    " OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_LOCAL_RANK=0"
)
# Each as its manual has it. {} is what differs between two jobs.
LAUNCHERS = {
    "intel": HYDRA + " I_MPI_HYDRA_UUID=0000-{}",
    "torchrun": TORCHRUN,
    "flux": "FLUX_TASK_RANK=$rank FLUX_JOB_SIZE=2 FLUX_TASK_LOCAL_ID=$rank FLUX_JOB_ID=ƒ{} PMI_RANK=$rank PMI_SIZE=2",
    "pals": "PALS_RANKID=$rank PMI_SIZE=2 PALS_LOCAL_RANKID=$rank PALS_APID=4f1c-{}",
    "jsrun": "JSM_NAMESPACE_RANK=$rank JSM_NAMESPACE_SIZE=2 JSM_NAMESPACE_LOCAL_RANK=0 LSB_JOBID=7 PMIX_NAMESPACE={}",
    "mpirun_rsh": "MV2_COMM_WORLD_RANK=$rank MV2_COMM_WORLD_SIZE=2 MV2_COMM_WORLD_LOCAL_RANK=$rank MPIRUN_ID={}",
    "described": "TASK=$rank RUN={} MEMTRACE_JOB_RANK=TASK MEMTRACE_JOB_SIZE=2 MEMTRACE_JOB_ID=RUN",
}


def launch(variables, name):
    """Two ranks under a wrapper each, which wait until the test goes on."""
    program = f"sh -c 'touch up.{name}.$0; until [ -e go ]; do sleep 0.05; done' $rank"
    rank = f"""env {variables} sh -c '"$@"; exit $?' - {MEMTRACE} -o {name}.h5 {program}"""
    return Running("sh", "-c", f"for rank in 0 1; do {rank} & done; wait")


def assert_two_jobs_at_once_stay_apart(first, second):
    jobs = launch(first, "a"), launch(second, "b")
    wait_until(lambda: len(list(Path().glob("up.*"))) == 4)
    go()
    keys = set()
    for job, name in zip(jobs, "ab"):
        assert "warning" not in job.wait().stderr
        report = Report(file=f"{name}.h5")
        assert report.job["complete"] and [rank["rank"] for rank in report.ranks] == [0, 1]
        with h5py.File(f"{name}.h5") as file:
            keys.add(file.attrs["job_key"])
    assert len(keys) == 2


def test_jobs_that_their_launcher_does_not_name_have_keys_of_their_own():
    assert_two_jobs_at_once_stay_apart(HYDRA, HYDRA)


def test_across_nodes_such_a_job_is_named_by_the_user(namespaces):
    rank = "PMI_RANK=$rank PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1"
    script = f"""for rank in 0 1; do
      $CLUSTER_RSH node$((rank + 1)) "cd $PWD; {rank} $1 {MEMTRACE} -o job.h5 true; exit" &
    done; wait"""
    assert "warning" not in on_two_hosts(script, "MEMTRACE_JOB_ID=run-17").wait().stderr
    assert [rank["host"] for rank in Report().ranks] == ["node1", "node2"]
    assert on_two_hosts(script, "").wait().stderr.count("give every rank the same MEMTRACE_JOB_ID") == 1


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_launchers_ranks_make_one_file_for_each_job(launcher):
    assert_two_jobs_at_once_stay_apart(LAUNCHERS[launcher].format(1), LAUNCHERS[launcher].format(2))


def test_a_described_launcher_that_is_preloaded_too_is_no_rank():
    variables = {"MEMTRACE_JOB_RANK": "TASK", "MEMTRACE_JOB_SIZE": 2, "MEMTRACE_JOB_ID": 1, "MEMTRACE_OUTPUT": OUTPUT}
    run("sh", "-c", "TASK=0 /bin/true & TASK=1 /bin/true; wait", env=variables | {"LD_PRELOAD": RUNTIME})
    wait_until(lambda: Path(OUTPUT).exists() and Report().job["complete"])
    assert [rank["command"] for rank in Report().ranks] == ["true", "true"] and len(list(Path().glob("*.h5"))) == 1
    assert "do not give a rank" in run(MEMTRACE, "true", env=variables, status=2).stderr


def test_in_front_of_mpirun_it_says_what_to_type():
    job = run(*memtrace(*mpirun(2, MPI_C, "plain")))
    assert "`mpirun -n 4 memtrace ./app`" in job.stderr and job.stdout == "sum 1\n"


def test_in_front_of_torchrun_it_stands_in_for_each_workers_python():
    Path("torchrun").write_text(
        """#!/usr/bin/python3
import os, subprocess, sys
job = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_PORT": "29500"}
for restarts in "01":
    job["TORCHELASTIC_RESTART_COUNT"] = restarts
    command = [os.getenv("PYTHON_EXEC", sys.executable), "-u", *sys.argv[1:]]
    for worker in [subprocess.Popen(command, env=os.environ | job | {"RANK": rank}) for rank in "01"]:
        worker.wait()"""
    )
    Path("torchrun").chmod(0o755)
    Path("train.py").write_text(
        "import os, sys\nos.write(1, f'{sys.executable} {os.getenv(\"PYTHON_EXEC\")};'.encode())"
    )
    job = run(MEMTRACE, "--tag", "a=1,2", "./torchrun", "train.py")
    assert job.stdout == "/usr/bin/python3 None;" * 4 and "warning" not in job.stderr
    for name in ("29500", "29500-restart1"):
        report = Report(file=f"memtrace.python3.{name}.h5")
        assert report.job["complete"] and len(report.ranks) == 2 and report.job["tags"] == {"a": "1,2"}

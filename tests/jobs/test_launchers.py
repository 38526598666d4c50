"""Which job and rank a process is, under launchers that are played by a shell."""
from pathlib import Path

import h5py
from harness import MEMTRACE, Report, Running, go, on_two_hosts, wait_until

HYDRA = "PMI_RANK=$rank PMI_SIZE=2 MPI_LOCALRANKID=$rank MPI_LOCALNRANKS=2"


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

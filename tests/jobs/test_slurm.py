"""Jobs on a real Slurm of two nodes, by an ordinary user."""
from pathlib import Path

import pytest
from cluster import OTHER_USER, Cluster, build_with_mpich, reports
from harness import MEMTRACE, MIB, OUTPUT, Report, ask, go, ready, report_when, run, show, wait_until

pytestmark = pytest.mark.usefixtures("namespaces")
FOUR = "-N2 --ntasks-per-node=2"
HOSTS = ["node1", "node1", "node2", "node2"]


def assert_four_ranks(report):
    assert report.job["complete"] and [rank["host"] for rank in report.ranks] == HOSTS
    assert report.site("hold_by_rank")["live"] == 10 * MIB


def finished(file=OUTPUT):
    return report_when(lambda report: report.job["complete"], file)


def causes(report):
    return [rank["end"]["cause"] for rank in report.ranks]


def test_srun_with_pmix_with_pmi2_and_with_no_mpi():
    slurm = Cluster()
    job = slurm.run(f"srun {FOUR} --mem=300 --mpi=pmix memtrace ./mpi_c plain")
    report = Report(file="memtrace.mpi_c.1.0.h5")
    assert_four_ranks(report)
    assert job.stdout == "sum 6\n" and job.stderr.count("memtrace:") == 1 and report.warnings == ""
    assert report.job["slurm"] == {"job_id": "1", "nodes": "node[1-2]", "requested": dict.fromkeys(HOSTS, 300 * MIB)}
    share = round(100 * max(node["peak"] for node in report["nodes"]) / (300 * MIB))
    assert f" {share}% of the 300 MiB asked of Slurm" in job.stderr and causes(report) == [None] * 4
    assert [node["limit"] for node in report["nodes"]] == [300 * MIB] * 2

    job = slurm.run(f"srun {FOUR} --mpi=pmi2 memtrace -o mpich.h5 {build_with_mpich('mpi_c.c')} plain")
    assert_four_ranks(Report(file="mpich.h5"))
    assert job.stdout == "sum 6\n" and Report(file="mpich.h5").warnings == ""

    slurm.run("srun -N2 -n3 --mem-per-cpu=100 memtrace -o serial.h5 hostname")
    report = Report(file="serial.h5")
    assert report.job["complete"] and report.ends() == [("exit", 0)] * 3
    assert report.job["slurm"]["requested"] == {"node1": 200 * MIB, "node2": 100 * MIB}

    job = slurm.run(f"srun {FOUR} --mpi=pmix memtrace -o moved.h5 --aggregator-host node2 ./mpi_c plain")
    assert_four_ranks(Report(file="moved.h5"))
    assert Report(file="moved.h5").warnings == "" and "4 ranks on 2 nodes" in job.stderr


def test_mpirun_and_mpiexec_inside_a_batch_job():
    slurm = Cluster()
    mpich = build_with_mpich("mpi_c.c")
    steps = f"mpirun memtrace ./mpi_c plain; mpiexec.mpich memtrace -o %j-%s.h5 {mpich} plain"
    slurm.submit(f"{FOUR} --mem=500", steps)
    slurm.wait_until_idle()
    assert sorted(reports()) == ["1-batch.h5", "memtrace.mpi_c.1.h5"]
    for report in reports().values():
        assert_four_ranks(report)
        assert report.job["slurm"]["requested"] == dict.fromkeys(HOSTS, 500 * MIB)


def test_steps_array_tasks_and_requeued_jobs_each_get_a_file():
    slurm = Cluster()
    slurm.submit("-n2", "srun memtrace true; srun memtrace true")
    array = slurm.submit(
        "--array=4-5 -J '../a b'", "srun memtrace --tag task=$SLURM_ARRAY_TASK_ID -o %x_%A_%a_%s_100%%_%q.h5 true"
    )
    slurm.wait_until_idle()
    job = slurm.submit("--requeue", "srun --mpi=pmix memtrace ./mpi_c wait")
    ready()
    slurm.run(f"scontrol requeue {job}; while squeue -h -t CG | grep -q .; do sleep 0.1; done", user=0)
    go()
    slurm.run(f"scontrol update job={job} StartTime=now+2", user=0)  # a node refuses it within the same second
    slurm.wait_until_idle()
    assert sorted(reports()) == [
        f"_._a b_{array}_4_0_100%_%q.h5",
        f"_._a b_{array}_5_0_100%_%q.h5",
        f"memtrace.mpi_c.{job}.0-restart1.h5",
        f"memtrace.mpi_c.{job}.0.h5",
        "memtrace.true.1.0.h5",
        "memtrace.true.1.1.h5",
    ]
    assert causes(finished(f"memtrace.mpi_c.{job}.0.h5")) == ["cancelled"]
    said = ask("jobs", ".")
    (tasks,) = [group for group in said["groups"] if group["arrays"] == [str(array)]]
    assert tasks["tags"] == {} and {each["task"] for each in said["jobs"] if each["file"] in tasks["files"]} >= {
        "4",
        "5",
    }


def test_scancel_leaves_a_whole_file_that_says_so():
    slurm = Cluster()
    job = slurm.submit(FOUR, "srun --mpi=pmix memtrace -o job.h5 ./mpi_c wait")
    [ready(rank) for rank in range(4)]
    slurm.run(f"scancel {job}")
    report = finished()
    assert_four_ranks(report)
    assert causes(report) == ["cancelled"] * 4 and "The job was cancelled after" in show("report")


@pytest.mark.full
def test_a_time_limit_leaves_a_whole_file_that_says_so():
    slurm = Cluster()
    job = slurm.submit(f"{FOUR} --time=5", "srun --mpi=pmix memtrace -o job.h5 ./mpi_c wait")
    [ready(rank) for rank in range(4)]
    slurm.run(f"scontrol update job={job} EndTime=now+1", user=0)  # the controller looks every 30 s
    report = finished()
    assert_four_ranks(report)
    assert causes(report) == ["time_limit"] * 4 and "The job reached its time limit after" in show("report")


@pytest.mark.parametrize("scenario", ["kill", "abort"])
def test_a_task_that_dies_is_not_taken_for_a_cancelled_job(scenario):
    job = Cluster().run(f"srun {FOUR} --mpi=pmix memtrace -o job.h5 ./mpi_c {scenario} 2", status=None)
    report = finished()
    assert_four_ranks(report)
    assert job.status != 0 and set(causes(report)) <= {None, "launcher"}
    assert scenario == "abort" or "Rank 2 was killed by signal 9" in show("report")


def test_the_estimate_of_maxrss_is_what_slurm_reports():
    slurm = Cluster(JobAcctGatherType="jobacct_gather/linux", JobAcctGatherFrequency=1)
    # Without memtrace, since Slurm would count the supervisor too.
    job = slurm.start("srun -N1 -n2 --mpi=pmix ./mpi_c window")
    ready(0), ready(1)
    reported = int(slurm.run("sstat -n -P --noconvert -o MaxRSS -j 1.0").stdout)
    go()
    job.wait()
    for file in [Path("go"), *Path().glob("ready.*")]:
        file.unlink()
    job = slurm.start("srun -N1 -n2 --mpi=pmix memtrace -o job.h5 ./mpi_c window")
    report_when(lambda report: [rank["peak"]["rss"] > 64 * MIB for rank in report.ranks] == [True] * 2)
    go()
    job.wait()
    assert reported > 64 * MIB and ask("peak")["other_tools"]["slurm"] == pytest.approx(reported, abs=8 * MIB)


def test_attach_finds_the_tasks_of_a_job_a_step_and_a_batch_script():
    slurm = Cluster()
    job = slurm.submit(f"{FOUR} -J heat", "srun --mpi=pmix ./mpi_c wait")
    pids = [ready(rank) for rank in range(4)]
    noise = {"SLURM_LABELIO": "1", "SQUEUE_USERS": "root"}
    command = slurm.run(f"memtrace attach --job ' {job} ' --duration 0.3 -o %x.%j.%s.h5", env=noise)
    report = Report(file=f"heat.{job}.0.h5")
    assert "attached to ranks 0-3 on 2 nodes" in command.stderr and report.job["complete"]
    assert [(rank["host"], rank["pid"]) for rank in report.ranks] == list(zip(HOSTS, pids))
    assert report.job["slurm"]["requested"] == dict.fromkeys(HOSTS, 800 * MIB)

    command = slurm.start(f"memtrace attach --job {job}.0 --nodes 'node[2-3]' -o job.h5")
    report_when(lambda report: len(report.ranks) == 2)
    go()
    assert "node3 is not a node of job" in command.wait().stderr and "the job has ended" in command.stderr
    assert Report().job["complete"] and Report().site("hold_late")["ranks"] == [2, 3]
    slurm.wait_until_idle()
    assert Path(f"slurm-{job}.out").read_text() == "sum 6\n"

    for script, ranks in (("mpirun ./mpi_c wait", 4), ("./attached leak; true", 1)):
        for file in [Path("go"), *Path().glob("ready.*")]:
            file.unlink()
        job = slurm.submit(FOUR, script)
        pids = [ready(rank) for rank in range(ranks)]
        slurm.run(f"memtrace attach --job {job} --duration 0.3 --force -o job.h5")
        assert [rank["pid"] for rank in Report().ranks] == pids
        go()
        slurm.wait_until_idle()


def test_attach_says_why_it_cannot_have_a_job():
    slurm = Cluster()
    over = slurm.submit("", "true")
    slurm.wait_until_idle()
    pending = slurm.submit("--hold", "true")
    foreign = slurm.submit("", "sleep 600", user=OTHER_USER)
    array = slurm.submit("--array=1-2", "sleep 600")
    two = slurm.submit("-N2", "for step in 0 1; do srun --overlap sh -c 'touch up.$$; exec sleep 600' & done; wait")
    wait_until(lambda: len(list(Path().glob("up.*"))) == 4, "both steps' tasks")
    for words, message in {
        over: f"job {over} is over (COMPLETED)",
        pending: f"job {pending} is pending (JobHeldUser)",
        foreign: f"job {foreign} is not yours, but daemon's",
        "999": "Slurm knows no job 999",
        "4711.x": "'4711.x' is not a job or a step",
        array: f"name one of its tasks, like --job {array}_",
        two: f"2 programs run in job {two}",
        f"{two}.77": "has no running step 77",
        f"{two} --nodes cn1": "it runs on node[1-2]",
        f"{two} --nodes 'node[1-'": "'node[1-' is not a list of nodes: a bracket is not closed",
    }.items():
        assert message in slurm.run(f"memtrace attach --job {words}", status=2).stderr
    slurm.run(f"memtrace attach --job {array}_2 --duration 0.1 -o %a.h5")
    assert [report.job["command"] for report in reports().values()] == [["sleep", "600"]] and Path("2.h5").exists()


@pytest.mark.parametrize(
    "nodes, cause",
    [
        ("cn[2-1]", "a range runs backwards"),
        ("cn[a-b]", "brackets may hold only numbers and ranges"),
        ("cn[]", "its brackets are empty"),
        ("cn1;cn2", "a character that no host name has"),
        ("cn[0-999999]", "it is too long"),
    ],
)
def test_a_malformed_node_list_gets_its_cause(nodes, cause):
    assert cause in run(MEMTRACE, "attach", "--pid", 1, "--nodes", nodes, status=2).stderr


def test_attach_to_a_job_says_so_if_there_is_no_slurm():
    assert "cannot ask Slurm" in run(MEMTRACE, "attach", "--job", 1, env={"PATH": "/nowhere"}, status=2).stderr

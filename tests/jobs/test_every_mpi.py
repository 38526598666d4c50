"""The same jobs under each MPI, on two test hosts, and under the real torchrun."""
import os
from pathlib import Path

import pytest
from harness import MEMTRACE, MIB, OUTPUT, SOURCE, Report, ask, go, on_two_hosts, ready, wait_until
from mpis import INSTALLED, MPICH5, MPIS
from test_annotations import MAKERS, objects
from test_mpich import assert_objects_of_sessions
from test_slurm_scripts import site

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("namespaces")]
PROFILE = f"{MEMTRACE} -o {OUTPUT}"
HOSTS = ["node1", "node1", "node2", "node2"]


@pytest.fixture(params=MPIS)
def mpi(request, monkeypatch):
    chosen = MPIS[request.param]
    chosen.require()
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{chosen.prefix}/bin")
    for name, value in chosen.variables.items():
        monkeypatch.setenv(name, str(value))
    return chosen


def start(mpi, command, ranks=4, then=""):
    return on_two_hosts(f"{mpi.on_hosts}\n{mpi.mpirun(ranks)} {command} & job=$!\n{then}\nwait $job")


def leaks():
    found = ask("leaks")["leaks"] if Path(OUTPUT).exists() else []
    return [(leak["function"], leak["ranks"], leak["pattern"]) for leak in found]


def test_a_run_names_the_one_rank_that_leaks(mpi):
    job = start(mpi, f"{PROFILE} {mpi.build('mpi_drip.c')}")
    wait_until(lambda: ("drip", [2], "outlier") in leaks() or job.process.poll() is not None)
    go()
    assert job.wait().stdout == "sum 6\n" and leaks() == [("drip", [2], "outlier")]
    report = Report()
    assert [rank["host"] for rank in report.ranks] == HOSTS and report.job["complete"] and report.warnings == ""


def test_an_attach_from_a_host_with_no_rank_finds_all_or_chosen_nodes(mpi):
    script = f"""until [ "$(ls ready.* 2>/dev/null | wc -l)" = 4 ]; do sleep 0.05; kill -0 $job; done
    {MEMTRACE} attach --mpirun $job --rsh "$CLUSTER_RSH" --duration 1 -o all.h5
    {MEMTRACE} attach --mpirun $job --rsh "$CLUSTER_RSH" --duration 1 -o second.h5 --nodes node2
    touch go"""
    assert start(mpi, mpi.build("mpi_drip.c"), then=script).wait().stdout == "sum 6\n"
    expected = [(rank, host, ready(rank)) for rank, host in enumerate(HOSTS)]
    for file, first in (("all.h5", 0), ("second.h5", 2)):
        report = Report(file=file)
        assert [(rank["rank"], rank["host"], rank["pid"]) for rank in report.ranks] == expected[first:]
        assert report.site("drip")["ranks"] == [2] and list(objects(report)) == ["Info_create"]
        assert report.job["complete"] and report.warnings == ""


def test_under_a_prolog_only_the_ranks_are_profiled(mpi):
    slurm = site()
    program = mpi.build("mpi_c.c")
    # With more on each node, Intel MPI mistakes the test cluster's layout, with or without memtrace.
    slurm.submit("-N2 --ntasks-per-node=1", f"{mpi.mpirun(2)} {program} plain", env={"MEMTRACE": "1"})
    slurm.wait_until_idle()
    assert [file.name for file in Path().glob("*.h5")] == ["memtrace.mpi_c.1.h5"], Path("slurm-1.out").read_text()
    report = Report(file="memtrace.mpi_c.1.h5")
    assert report.job["complete"] and [rank["host"] for rank in report.ranks] == ["node1", "node2"]
    assert report.site("hold_by_rank")["live"] == 3 * MIB and report.warnings == ""


def test_objects_from_c(mpi):
    start(mpi, f"{PROFILE} {mpi.build('mpi_objects.c')}", ranks=2).wait()
    found = objects(Report())
    assert found.pop("Comm_group", (20, 0)) == (20, 0)  # in MPICH 5, the world's is built in
    assert found == {name: (20, 6) for name in MAKERS}


def test_objects_from_fortran(mpi):
    if mpi.fortran is None:
        pytest.skip("the standard ABI is C's")
    start(mpi, f"{PROFILE} {mpi.build('mpi_objects.F90', '-DUSE_HEADER')}", ranks=2).wait()
    assert objects(Report()) == dict.fromkeys(["Comm_split", "Type_contiguous", "Recv_init"], (20, 6))


def test_objects_and_memory_from_python(mpi):
    if mpi.python is None or not MPICH5.exists():
        pytest.skip("no mpi4py is installed for it")
    Path("job.py").write_text(
        "from mpi4py import MPI\nkept = [MPI.COMM_WORLD.Dup() for _ in range(5)]\nfield = bytearray(8 << 20)\n"
    )
    start(mpi, f"{PROFILE} {mpi.python} job.py").wait()
    sites = {(site["line"], site["kind"]): site for site in Report().sites if site["module"] == "job.py"}
    assert sites[2, "mpi_object"]["allocations"] == 20 and sites[3, "heap"]["allocated"] >= 32 * MIB
    assert [rank["host"] for rank in Report().ranks] == HOSTS


def test_objects_from_sessions(mpi):
    if not mpi.has_sessions:
        pytest.skip("it has no sessions")
    start(mpi, f"{PROFILE} {mpi.build('mpi_sessions.c')}", ranks=2).wait()
    assert_objects_of_sessions(Report())


def test_leaked_communicators_are_forecast_against_its_own_limit(mpi):
    start(mpi, f"{PROFILE} {mpi.build(SOURCE / 'examples/communicator_leak.c')}", ranks=1).wait()
    limits = [leak["limit"] for leak in ask("leaks")["leaks"] if leak["limit_source"] == "communicators"]
    assert limits == [mpi.communicators]


@pytest.mark.parametrize("memtrace_first", [True, False])
def test_torchrun_gives_one_file_for_each_start_of_its_workers(memtrace_first):
    torchrun = INSTALLED / "torch/bin/torchrun"
    if not torchrun.exists():
        pytest.skip("run tests/run.sh --full mpis")
    Path("train.py").write_text(
        """import os, sys, time
rank, kept = os.environ["RANK"], []
if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    open(f"up.{rank}", "w")
    while sum(name.startswith("up.") for name in os.listdir()) < 4:
        time.sleep(0.05)
    sys.exit(1)
while not os.path.exists("go"):
    if rank == "2":
        kept.append(bytearray(50000))
    time.sleep(0.01)"""
    )
    options = "--nproc-per-node 4 --max-restarts 1 --master-addr 127.0.0.1 --master-port 29500"
    command = f"{torchrun} {options} --no-python {MEMTRACE} {torchrun.with_name('python')}"
    job = on_two_hosts(f"{MEMTRACE} {torchrun} {options} train.py" if memtrace_first else f"{command} train.py")

    def leaking():
        files = list(Path().glob("*-restart1.h5"))
        return files and [(leak["ranks"], leak["pattern"]) for leak in ask("leaks", files[0])["leaks"]]

    # Until another rank has run for long enough to be judged, it is all that were.
    assert wait_until(lambda: [leak for leak in leaking() if leak != ([2], "uniform")]) == [([2], "outlier")]
    go()
    job.wait()
    reports = [Report(file=file) for file in sorted(Path().glob("*.h5"))]
    assert [len(report.ranks) for report in reports] == [4, 4] and reports[0].ends() == [("exit", 0)] * 4


@pytest.mark.parametrize("mpi", ["openmpi4", "openmpi5"], indirect=True)
def test_open_mpi_needs_no_shared_folder(mpi):
    command = f"{MEMTRACE} -o $CLUSTER_LOCAL/job.h5 {mpi.build('mpi_c.c')} plain"
    start(mpi, command, then='wait $job; $CLUSTER_RSH node1 "cp $CLUSTER_LOCAL/job.h5 $PWD"; exit').wait()
    assert [rank["host"] for rank in Report().ranks] == HOSTS and Report().job["complete"]


@pytest.mark.parametrize("mpi", ["openmpi5"], indirect=True)
def test_an_attach_follows_daemons_that_form_a_chain(mpi, monkeypatch):
    monkeypatch.setenv("PRTE_MCA_rml_base_radix", "1")
    script = f"""until [ "$(ls ready.* 2>/dev/null | wc -l)" = 4 ]; do sleep 0.05; kill -0 $job; done
    ss -Htn state established | wc -l >connections
    {MEMTRACE} attach --mpirun $job --rsh "$CLUSTER_RSH" --duration 0.1 -o {OUTPUT}; touch go"""
    start(mpi, mpi.build("mpi_drip.c"), then=script).wait()
    assert Path("connections").read_text() == "1\n" and [rank["host"] for rank in Report().ranks] == HOSTS

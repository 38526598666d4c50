"""The shim for MPICH, and an MPI that has none."""
import pytest
from cluster import build_with_mpich
from harness import MIB, SOURCE, Report, Running, ask, attach_until, go, memtrace, profile, ready, run
from test_annotations import MAKERS, objects


def mpiexec(ranks, *command):
    return ["mpiexec.mpich", "-n", ranks, *command]


def test_each_kind_of_object_is_counted_once_and_requests_end_however_they_are_completed():
    program = build_with_mpich("mpi_objects.c")
    run(*mpiexec(2, *memtrace(program)))
    report = Report()
    assert objects(report) == {name: (20, 6) for name in MAKERS} | {"Comm_group": (20, 0)}
    assert {site["function"] for site in report.sites if site["kind"] == "mpi_object"} == {"make_each"}
    assert report.job["complete"] and report.warnings == ""
    run(*mpiexec(1, *memtrace("--force", "--exact", program, "requests")))
    assert objects(Report()) == {"Irecv": (180000, 0)}


def assert_objects_of_sessions(report):
    made = dict.fromkeys(["Group_from_session_pset", "Barrier_init", "Recv_init"], (20, 0)) | {"Session_init": (2, 0)}
    assert objects(report) == made | dict.fromkeys(["Comm_create_from_group", "Type_contiguous"], (20, 6))


def test_objects_of_a_program_that_has_only_sessions():
    run(*mpiexec(2, *memtrace(build_with_mpich("mpi_sessions.c"))))
    assert_objects_of_sessions(Report())


@pytest.mark.parametrize("interface", ["HEADER", "MODULE", "F08"])
def test_objects_from_fortran(interface):
    run(*mpiexec(2, *memtrace(build_with_mpich("mpi_objects.F90", f"-DUSE_{interface}"))))
    report = Report()
    assert objects(report) == dict.fromkeys(["Comm_split", "Type_contiguous", "Recv_init"], (20, 6))
    assert {site["function"] for site in report.sites if site["kind"] == "mpi_object"} == {"objects"}


def test_the_shim_sees_that_mpis_ranks_are_not_memtraces():
    assert "Put memtrace after the launcher" in profile(*mpiexec(2, build_with_mpich("mpi_c.c"), "plain")).warnings


def test_an_attach_leaves_the_job_unharmed():
    job = Running(*mpiexec(2, build_with_mpich("mpi_soak.c", "-Wl,--no-as-needed", "-lm")))
    pids = [ready(0), ready(1)]
    attach_until(lambda report: any(site["kind"] == "mpi_object" for site in report.sites), "--mpirun", job.pid)
    go()
    assert job.wait().stdout == "unharmed\n" and [rank["pid"] for rank in Report().ranks] == pids
    assert objects(Report())


def test_leaked_communicators_are_forecast_against_mpichs_own_limit():
    run(*mpiexec(1, *memtrace(build_with_mpich(SOURCE / "examples/communicator_leak.c"))))
    assert [leak["limit"] for leak in ask("leaks")["leaks"] if leak["limit_source"] == "communicators"] == [2048]


def test_with_an_mpi_that_has_no_shim_all_else_works_and_the_report_says_so():
    source = SOURCE / "tests/programs/mpi_serial.c"
    run("cc", "-shared", "-fPIC", source, "-o", "libserial.so")
    run("cc", "-g", "-DAS_PROGRAM", source, "./libserial.so", "-o", "program")
    report = profile("./program")
    assert report.site("main")["live"] == MIB and None not in report.ranks[0]["phases"].values()
    assert "MPI objects" in report.warnings and report.ends() == [("exit", 0)]

"""Names, and arrays that every rank repeats, in codes and libraries that others wrote."""
import re
import sys
from pathlib import Path

import footprint
import pytest
from harness import MEMTRACE, OUTPUT, SOURCE, ask, line_of, profile, run, show

pytestmark = pytest.mark.full
ONE_THREAD = {"OMP_NUM_THREADS": 1}


def silicon(file: str, ranks: int, pools: int) -> str:
    """Two steps with two k-points. Returns what Quantum ESPRESSO printed."""
    code = footprint.quantum_espresso()
    text = Path("silicon.in").read_text().replace("K_POINTS gamma", "K_POINTS tpiba\n2\n0 0 0 1\n0.5 0 0 1")
    Path("silicon.in").write_text(text.replace("conv_thr=1e-4", "conv_thr=1"))
    launcher = [ranks if word == 2 else word for word in code.launcher]
    return run(*launcher, MEMTRACE, "-o", file, *code.command, "-nk", pools, env=ONE_THREAD, timeout=900).stdout


def test_quantum_espresso_repeats_its_grid_in_each_pool_and_divides_it_within_one() -> None:
    printed = silicon("pools.h5", 2, pools=2)
    vectors = int(re.findall(r"Dense  grid: +(\d+) G-vectors", printed)[0])
    replicated = {array["label"]: array["bytes"] for array in ask("peak", "pools.h5")["replicated"]}
    for name, each in {"gvect::g": 24, "gvect::gg": 8, "gvect::mill": 12, "vlocal::strf": 16}.items():
        assert replicated[name] == each * vectors
    # Each pool has the wave functions and projectors of its own k-point, in arrays of one size.
    assert not {"wavefunctions::evc", "uspp::vkb"} & replicated.keys()

    silicon("2.h5", 2, pools=1)
    assert "gvect::g" not in {array["label"] for array in ask("peak", "2.h5")["replicated"]}
    silicon("4.h5", 4, pools=1)
    diff = ask("diff", "2.h5", "4.h5", "--check")
    trends = {site["label"]: site["trend"] for site in diff["scaling"]["sites"]}
    assert [trends[name] for name in ("uspp::vkb", "wavefunctions::evc", "ldau::hubbard_v")] == [
        "shrinks",
        "shrinks",
        "stays",
    ]


def test_no_site_of_openfoam_is_a_container() -> None:
    code = footprint.openfoam()
    run(*code.launcher, MEMTRACE, "-o", OUTPUT, *code.command, timeout=900)
    sites = ask("peak")["sites"][:20]
    containers = re.compile(r"Foam::(\w*List|\w*Field|tmp|autoPtr|HashTable)<")
    of_patches = re.compile(r"Foam::\w*PatchField<")
    names = [site["function"] or "" for site in sites]
    assert [name for name in names if containers.match(name) and not of_patches.match(name)] == []
    assert any(containers.match(site["via"] or "") for site in sites)
    assert "::fvMatrix " in show("peak", OUTPUT, "--all")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_containers_of_eigen_armadillo_and_boost_are_charged_to_the_users_line(level: str) -> None:
    source = SOURCE / "tests/programs/containers.cpp"
    run("g++", "-g", level, "-I/usr/include/eigen3", source, "-larmadillo", "-o", "containers", timeout=900)
    sites = [site for site in profile("./containers").sites if site["at_peak"] >= 2_000_000]
    expected = {
        "eigen": "eigen",
        "armadillo": "armadillo",
        "multi_array": "boost",
        "vector": "boost",
        "shared_ptr": "boost",
    }
    found = {site["line"]: site["component"] for site in sites if site["function"] == "main"}
    assert found == {line_of("containers.cpp", mark): component for mark, component in expected.items()}


def test_under_petsc4py_a_line_is_via_petscs_call() -> None:
    (packages,) = Path("/usr/lib/petscdir").glob("*/*-real/lib/python3/dist-packages")
    Path("grid.py").write_text("from petsc4py import PETSc\nmatrix = PETSc.DMDA().create([300, 300]).createMatrix()\n")
    site = max(
        (site for site in profile(sys.executable, "grid.py", env={"PYTHONPATH": packages}).sites if site["line"] == 2),
        key=lambda site: site["at_peak"],
    )
    assert (site["via"], site["component"]) == ("DMCreateMatrix", "petsc4py")

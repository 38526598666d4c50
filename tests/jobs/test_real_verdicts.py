"""Verdicts and intervals on codes that others wrote. The truth is that they are healthy, and what --exact counts."""
import math
import shutil
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import footprint
import pytest
from cases import MELT, hpcc
from footprint import Code
from harness import MEMTRACE, MIB, OUTPUT, SOURCE, Report, ask, run, show

pytestmark = pytest.mark.full
ON_TWO_RANKS = ["mpirun", "-n", 2]


def silicon():
    """Debian's Quantum ESPRESSO, for long enough to fill its mixing history."""
    shutil.copy(SOURCE / "tests/suite/silicon.in", ".")
    return Code(ON_TWO_RANKS, ["pw.x", "-in", "silicon.in"], "", "")


def water():
    """Debian's GROMACS, on a box of water."""
    Path("topol.top").write_text(
        '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n[system]\nwater\n[molecules]\n'
    )
    Path("grompp.mdp").write_text("nsteps=1500\ndt=0.002\ncoulombtype=PME\nnstxout=100\nnstenergy=10\n")
    run("gmx", "solvate", "-cs", "spc216", "-box", 4, "-p", "topol.top", "-o", "conf.gro")
    run("gmx", "grompp", "-maxwarn", 2)
    return Code(ON_TWO_RANKS, ["gmx_mpi", "mdrun", "-ntomp", 1], "", "")


def lammps():
    return Code(ON_TWO_RANKS, MELT(Path()), "", "")


def hpc_challenge():
    return Code(ON_TWO_RANKS, hpcc(Path()), "", "")


def profile(code, *options, file=OUTPUT):
    command = [*code.launcher, MEMTRACE, "--force", "-o", file, *options, *code.command]
    return run(*command, env={"OMP_NUM_THREADS": 1}, timeout=900)


LARGE = [footprint.quantum_espresso, footprint.openfoam, footprint.pytorch, footprint.pytorch_training]


def longer_espresso():
    """On a fast machine, the usual run is too short for a verdict."""
    return footprint.quantum_espresso(cutoff=50, threshold=1e-7)


@pytest.mark.parametrize("make", [silicon, water, lammps, hpc_challenge, longer_espresso, *LARGE[1:]])
def test_a_healthy_code_raises_no_alarm(make):
    job = profile(make())
    assert ask("leaks")["verdict"] == "none", show("leaks")
    assert "Leak on" not in job.stderr


def place_of(site):
    """A site without a name is told apart by its address."""
    name = (site["module"], site["function"], site["line"])
    frames = (frame for frame in site["stack"] if (frame["module"], frame["function"], frame["line"]) == name)
    return name, None if site["function"] else next(frames, {}).get("offset")


def at_peak(file):
    """Each place's figure and error. One may have a site for each library. MPI's own buffers differ from run to run."""
    places = {}
    for site in Report(file=file).sites:
        if site["kind"] == "heap" and site["component"] != "mpi":
            value, error = places.get(place_of(site), (0, 0))
            places[place_of(site)] = value + site["at_peak"], math.hypot(error, site["at_peak_error"])
    return places


@pytest.mark.parametrize("name", footprint.CODES)
def test_intervals_at_the_peak_hold_the_exact_figure_and_a_run_is_no_regression_of_itself(name):
    code = footprint.CODES[name]()
    profile(code, "--exact")
    exact, files, held = at_peak(OUTPUT), [f"{number}.h5" for number in range(6)], Counter()
    # By default, a code that allocates seldom is not sampled at all.
    for file, sampling in zip(files, ["auto", "64K", "512K"] * 2):
        profile(code, "--sample", sampling, file=file)
        for site, (value, error) in at_peak(file).items():
            truth = exact.get(site, (0, 0))[0]
            if error > 0 and max(value, truth) >= MIB / 4:
                held[abs(value - truth) <= error] += 1
    print(f"{name}: {held[True]} of {held.total()} intervals hold the exact figure")
    expected = 0.05 * held.total()
    assert held[True] > 0 and held[False] <= expected + 3 * expected**0.5
    for old, new in [*product([OUTPUT], files), *pairwise(files)]:
        assert not ask("diff", old, new)["regression"], show("diff", old, new)

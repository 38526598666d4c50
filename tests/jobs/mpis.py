"""The MPIs that test_every_mpi.py runs on: Debian's, and those that tests/run.sh installs from conda-forge."""
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, run

INSTALLED = Path(os.environ.get("MEMTRACE_MPIS", BUILD / "mpis"))
OPENMPI5, MPICH5, MVAPICH, INTEL = (INSTALLED / name for name in ("openmpi5", "mpich5", "mvapich", "impi"))
DEBIAN_MPICH = "/usr/include/x86_64-linux-gnu/mpich"


@dataclass
class Mpi:
    launcher: str
    communicators: int
    prefix: Path = Path("/usr")
    compile: str = ""  # options for cc and gfortran, where its own wrappers want another compiler
    wrappers: str = ""  # otherwise, the suffix of their names
    fortran: str | None = "-lmpifort"
    python: Path | str | None = None  # the command of one that has mpi4py for it
    variables: dict = field(default_factory=dict)
    on_hosts: str = ""  # shell code that tells it of the test hosts
    has_sessions: bool = True

    def require(self):
        if not self.prefix.exists():
            pytest.skip("run tests/run.sh --full mpis")

    def build(self, source, *options):
        source = SOURCE / "tests/programs" / source
        is_c = source.suffix == ".c"
        if self.wrappers:
            compiler, rest = ("mpicc" if is_c else "mpifort") + self.wrappers, []
        else:
            lib = self.prefix / "lib"
            compiler = "cc" if is_c else "gfortran"
            rest = [f"-L{lib}", f"-Wl,-rpath,{lib}", *([] if is_c else self.fortran.split()), *self.compile.split()]
        run(compiler, "-g", "-O1", *options, source, "-o", source.stem, *rest)
        return Path(source.stem).resolve()

    def mpirun(self, ranks):
        """As shell code."""
        return f"{self.prefix}/bin/{self.launcher} -n {ranks} -wdir $PWD"


def python_on(library):
    """MPICH 5's mpi4py, with another library of that ABI in its place."""
    return f"""sh -c 'LD_PRELOAD=$LD_PRELOAD:{library} exec "$@"' - {MPICH5}/bin/python"""


HYDRA = {"FI_PROVIDER": "tcp"}
MPIS = {
    "openmpi4": Mpi("mpirun.openmpi", 65535, wrappers=".openmpi", python=Path(sys.executable), has_sessions=False),
    "openmpi5": Mpi(
        "mpirun",
        65535,
        OPENMPI5,
        f"-I{OPENMPI5}/include -lmpi",
        fortran="-lmpi_mpifh",
        python=OPENMPI5 / "bin/python",
        variables={"PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe", "OMPI_MCA_pml": "ob1"},
        on_hosts="export PRTE_MCA_plm_ssh_agent=$CLUSTER_RSH PRTE_MCA_prte_default_hostfile=$CLUSTER_DIR/hostfile",
    ),
    "mpich4": Mpi("mpiexec.mpich", 2048, wrappers=".mpich", python=python_on("libmpich.so.12")),
    "mpich5": Mpi("mpiexec", 2048, MPICH5, f"-I{MPICH5}/include -lmpi", python=MPICH5 / "bin/python", variables=HYDRA),
    "mpich5-abi": Mpi(
        "mpiexec", 2048, MPICH5, f"-I{MPICH5}/include -DMPI_ABI -lmpi_abi", fortran=None, variables=HYDRA
    ),
    "mvapich": Mpi(
        "mpiexec",
        2048,
        MVAPICH,
        f"-I{MVAPICH}/include -lmpi",
        python=python_on(MVAPICH / "lib/libmpi.so"),
        variables=HYDRA,
    ),
    # Its package has no headers, and MPICH's fit it.
    "intel": Mpi(
        "mpirun",
        32768,
        INTEL,
        f"-I{DEBIAN_MPICH} -lmpi",
        python=python_on(INTEL / "lib/libmpi.so"),
        variables=HYDRA | {"I_MPI_ROOT": INTEL, "FI_PROVIDER_PATH": INTEL / "lib", "I_MPI_PIN": "off"},
        on_hosts="export I_MPI_HYDRA_BOOTSTRAP=rsh I_MPI_HYDRA_BOOTSTRAP_EXEC=$CLUSTER_RSH I_MPI_PERHOST=2 "
        "I_MPI_HYDRA_HOST_FILE=$CLUSTER_DIR/hostfile.hydra",
    ),
}

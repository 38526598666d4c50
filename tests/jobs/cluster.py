"""A private Slurm on the test hosts, with memtrace installed where its users can reach it, and MPICH's programs."""
import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, MPI_C, PROGRAMS, SOURCE, Report, Running, run, wait_until

UNPACKED = BUILD / "slurm"
USER, OTHER_USER = 65534, 1  # nobody and daemon, since Slurm wants users that have names
SCRIPTS = "prefix/share/memtrace/slurm"


def build_with_mpich(source, *options):
    compiler = "mpicc.mpich" if str(source).endswith(".c") else "mpifort.mpich"
    program = Path(f"{Path(source).stem}_mpich").resolve()
    run(compiler, "-g", "-O1", *options, SOURCE / "tests/programs" / source, "-o", program)
    return program


class Cluster:
    """`settings` are lines of slurm.conf. It ends with the test."""

    def __init__(self, **settings):
        if os.geteuid() != 0:
            pytest.skip("Slurm's daemons need root")
        if not UNPACKED.exists():
            pytest.skip(f"needs Slurm's packages: run tests/cluster/unpack-slurm.sh {UNPACKED}")
        os.chmod(".", 0o777)
        for folder in ("bin", "lib", "libexec", "share/memtrace"):
            shutil.copytree(BUILD / folder, f"prefix/{folder}", ignore=shutil.ignore_patterns("*load-generator"))
        for program in (MPI_C, PROGRAMS / "attached", PROGRAMS / "known"):
            shutil.copy(program, ".")
        lines = "\n".join(f"{name}={value}" for name, value in settings.items())
        keep = "env -0 > variables; mv variables up; exec sleep 600"
        variables = {"CLUSTER_SLURM_CONF": lines, "CLUSTER_TIMEOUT": 600}
        host = Running(SOURCE / "tests/cluster/slurm.sh", UNPACKED, "sh", "-c", keep, env=variables)
        wait_until(lambda: Path("up").exists() or host.process.poll() is not None, "Slurm to start")
        assert Path("up").exists(), host.stderr
        self.variables = dict(word.split("=", 1) for word in Path("up").read_text().split("\0") if word)
        self.variables |= {"PATH": f"{Path.cwd()}/prefix/bin:{os.environ['PATH']}", "HOME": str(Path.cwd())}
        # The first process in the hosts' pid namespace is the child of unshare, which is the script's.
        self.login = host.pid
        for _ in range(2):
            (self.login,) = Path(f"/proc/{self.login}/task/{self.login}/children").read_text().split()

    def start(self, script, user=USER, env=None):
        """A shell script on the login host."""
        enter = ["nsenter", "-t", self.login, "-n", "-u", "-m", "-p", f"--wdns={Path.cwd()}"]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        return Running(*enter, *become, "bash", "-ec", script, env=self.variables | (env or {}))

    def run(self, script, status=0, **options):
        return self.start(script, **options).wait(status)

    def on(self, node, script):
        """What a script prints, as root on that node."""
        return self.run(f'"$CLUSTER_RSH" {node} "$SCRIPT"', user=0, env={"SCRIPT": script}).stdout

    def submit(self, options, script, **more):
        """The id of a new batch job, which prints to slurm-ID.out."""
        more["env"] = more.get("env", {}) | {"SCRIPT": script}
        return self.run(f'sbatch --parsable {options} --wrap "$SCRIPT"', **more).stdout.strip()

    def wait_until_idle(self):
        """Epilogs have run by then, and none has drained its node."""
        self.run('while [ -n "$(squeue -h)" ]; do sleep 0.1; done')
        assert self.run("sinfo -h -o %D:%t").stdout == "2:idle\n"


def script(name):
    return Path.cwd() / SCRIPTS / name


def reports():
    return {file.name: Report(file=file) for file in Path().glob("*.h5")}

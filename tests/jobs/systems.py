"""Other Linux systems, as folders that a test enters as a user without rights."""
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, Running, run, wait_until

BUNDLE = BUILD / "bundle.tar.gz"
NOBODY = 65534


def made(path):
    if not path.exists():
        pytest.skip(f"needs {path}, which tests/run.sh --full makes")
    return path


def unpack_bundle(folder):
    os.makedirs(folder)
    run("tar", "-xf", made(BUNDLE), "-C", folder, "--strip-components=1")


class System:
    """Its /home is the test's folder `home`, and its network is loopback. The root itself is read-only."""

    def __init__(self, root, **variables):
        for folder in ("home", "shm", "tmp", "root"):
            os.makedirs(folder, exist_ok=True)
            os.chmod(folder, 0o1777)
        self.variables = {"TMPDIR": "/tmp", "HOME": "/home", "PATH": "/usr/bin:/bin"} | variables
        mounts = """mount --bind -o ro "$0" root; mount --rbind /dev root/dev; mount --bind shm root/dev/shm
        mount -t proc proc root/proc; mount --rbind /sys root/sys; mount --bind tmp root/tmp
        mount --bind home root/home; ip link set lo up; touch mounted; exec sleep infinity"""
        self.holder = Running("unshare", "--mount", "--net", "sh", "-ec", mounts, root)
        wait_until(Path("mounted").exists)

    def start(self, *command):
        enter = ["nsenter", "--target", self.holder.pid, "--mount", "--net"]
        change = ["unshare", "--root", Path.cwd() / "root", "--wd", "/home", "--setuid", NOBODY, "--setgid", NOBODY]
        return Running(*enter, *change, *command, env=self.variables)

    def run(self, *command, status=0):
        return self.start(*command).wait(status)

    def json(self, *command):
        return json.loads(self.run(*command, "--json").stdout)

    def build(self, *sources):
        """In `home`, with its own compiler and MPI."""
        for source in (*sources, SOURCE / "tests/programs/scenario.h"):
            shutil.copy(source, "home")
        script = 'for name in "$@"; do mpicc -g -O1 -pthread -Wl,--as-needed $name.c -ldl -o $name; done'
        self.run("env", "-u", "LD_LIBRARY_PATH", "sh", "-ec", script, "-", *(source.stem for source in sources))

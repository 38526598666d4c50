"""An emulated machine with Debian's kernel, where a test may do what it must not do to its host. It is slow."""
import shutil
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, run


def on_own_kernel(script, *arguments, show=(), modules="", boot="", arm="", steady=False, status=0, timeout=600):
    """Runs a bash script there as root, in the test's folder, and returns what it printed on both streams.

    "$@" is the arguments. /usr, /etc, the build and the folders in `show` are there too, read-only.
    With `arm`, the machine is an AArch64 one, and that folder is its root.
    A `steady` one has a clock that counts instructions, so memtrace's timeouts and pacing work as on a real machine.
    """
    for tool in ("qemu-system-x86_64", "busybox", "cpio"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}: run share/packaging/debian-packages.sh full")
    variables = {
        "CLUSTER_DIR": Path.cwd(),
        "CLUSTER_SHOW": ":".join(str(folder) for folder in (BUILD, *show)),
        "CLUSTER_KERNEL": BUILD / "kernel",
        "CLUSTER_MODULES": modules,
        "CLUSTER_BOOT": boot,
        "CLUSTER_ARM": arm,
        "CLUSTER_STEADY": "yes" if steady else "",
        "CLUSTER_TIMEOUT": timeout,
    }
    command = [SOURCE / "tests/cluster/own-kernel.sh", "bash", "-ec", script, "-", *arguments]
    machine = run(*command, env=variables, status=None, timeout=timeout + 300)
    assert status is None or machine.status == status, machine.stdout + machine.stderr
    return machine.stdout

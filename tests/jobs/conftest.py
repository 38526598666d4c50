import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import uuid

import pytest

pytest.register_assert_rewrite("harness")
import harness  # noqa: E402
from killing import Node  # noqa: E402

OURS = ("MEMTRACE_BUILD", "MEMTRACE_MPIS", "MEMTRACE_PYTHONS", "MEMTRACE_TEST_CGROUP", "MEMTRACE_TEST_DEVICES")

# A shell starts background commands with SIGINT ignored, and the jobs would inherit that. Python's own call
# needs the main thread, which an xdist worker does not always get.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    ctypes.CDLL(None).signal(signal.SIGINT, None)


@pytest.fixture(autouse=True)
def own_folder(monkeypatch):
    """Each test works in a folder that other users can reach, and ends whatever it started."""
    folder = tempfile.mkdtemp(prefix="memtrace-test-", dir="/tmp")
    os.chmod(folder, 0o755)
    monkeypatch.chdir(folder)
    for name in [name for name in os.environ if name.startswith(("MEMTRACE_", "SLURM_")) and name not in OURS]:
        monkeypatch.delenv(name)
    for name, value in {
        "TEST_MARK": uuid.uuid4().hex,
        "TMPDIR": folder,
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OPENBLAS_NUM_THREADS": "1",
    }.items():
        monkeypatch.setenv(name, value)
    yield
    harness.kill_all(harness.own_processes())
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def namespaces():
    as_user = [] if os.geteuid() == 0 else ["--map-root-user"]
    command = ["unshare", *as_user, "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "true"]
    if subprocess.run(command, capture_output=True).returncode != 0:
        pytest.skip("this user may not make namespaces")
    return ["unshare", *as_user]


@pytest.fixture
def node(namespaces):
    return Node(namespaces, "node")


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")

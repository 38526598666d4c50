"""The build that is measured, and how a figure is printed."""
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(sys.argv[1]).resolve()
COMMAND = BUILD / "bin/memtrace"
MEMTRACE = [COMMAND, "-q", "--force", "-o", "bench.h5"]
LOOP = BUILD / "tests/bench/loop"
PROGRAMS = BUILD / "tests/programs"
GENERATOR = BUILD / "libexec/memtrace/memtrace-load-generator"
MIB = 1 << 20

os.environ["MEMTRACE_BUILD"] = str(BUILD)
sys.path.append(str(HERE.parent / "suite"))
footprint = importlib.import_module("footprint")


def say(work, result, target="no target"):
    print(f"{work:<44} {result}   [{target}]", flush=True)


def ask(command, file="bench.h5"):
    return json.loads(subprocess.check_output([COMMAND, command, file, "--json"]))


def moved_to_test_hosts(part, hosts=2):
    """A part that uses TCP runs again in a network of its own."""
    if "CLUSTER_DIR" in os.environ:
        return False
    command = [HERE.parent / "cluster/hosts.sh", sys.executable, "-B", HERE / "bench.py", BUILD, part]
    subprocess.run(command, check=True, env=os.environ | {"CLUSTER_TIMEOUT": "1500", "CLUSTER_HOSTS": str(hosts)})
    return True

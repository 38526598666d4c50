"""The programs of tests/devices, and the stand-ins for the drivers that need hardware."""
import os
from pathlib import Path

import pytest
from harness import BUILD, MIB, line_of, run

DEVICES = Path(os.environ.get("MEMTRACE_TEST_DEVICES", BUILD / "tests/devices"))
VENDORS = BUILD / "vendors"  # from unpack-vendors.sh
STAND_INS = ["cuda", "ascend", "hip", "level_zero"]
GIB = 1 << 30
CONTEXT, TOTAL = 300 * MIB, 16 * GIB  # of a stand-in


def on(vendors):
    return pytest.mark.parametrize("vendor", vendors)


def prepare(vendor, monkeypatch):
    """Returns the vendor's build of device_program.cpp."""
    path = DEVICES / f"on_{vendor}"
    if not path.exists():
        pytest.skip(f"the headers or the compiler for {vendor} were not found at build time")
    if vendor == "gpu" and run("sh", "-c", ": < /dev/nvidiactl", status=None).status != 0:
        pytest.skip("there is no NVIDIA GPU here")
    if vendor in STAND_INS:
        monkeypatch.setenv("LD_LIBRARY_PATH", str(DEVICES / "stand_ins"), prepend=":")
        monkeypatch.setenv("STAND_IN_FOLDER", os.getcwd())
    monkeypatch.setenv("POCL_CACHE_DIR", os.getcwd())
    return path


def line(mark, file="device_program.cpp"):
    return line_of(f"../devices/{file}", mark)

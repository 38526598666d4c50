"""OpenMP offload, OpenACC and SYCL with their real runtimes, over the stand-ins for the drivers."""
import ctypes.util
import os

import pytest
from harness import MIB, SOURCE, profile, run
from vendors import DEVICES, VENDORS, line, on, prepare

PROGRAM = SOURCE / "tests/devices/offload.c"


def check_directives(report, language, kind="device"):
    sites = {site["line"]: site for site in report.sites if site["kind"] == kind and site["allocated"] >= MIB}
    for mark, figures in (("kept", (8 * MIB, 8 * MIB)), ("passing", (16 * MIB, 0))):
        site = sites[line(f"{language} {mark}", PROGRAM.name)]
        assert (site["function"], site["component"]) == ("places", "app")
        assert (site["allocated"], site["live"]) == pytest.approx(figures, abs=4096)  # a runtime adds its records
    if kind == "device":
        copies = {(copy["line"], copy["direction"]): copy["bytes"] for copy in report["copies"]}
        assert copies[line(f"{language} kept", PROGRAM.name), "host_to_device"] == 8 * MIB
        assert copies[line(f"{language} update", PROGRAM.name), "device_to_host"] == 800
    assert report["bad_copies"] == []


@on(["cuda", "hip"])
@pytest.mark.parametrize("language, flag", [("omp", "-fopenmp"), ("acc", "-fopenacc")])
def test_gccs_memory_is_charged_to_the_directive(vendor, language, flag, monkeypatch):
    prepare(vendor, monkeypatch)
    if not ctypes.util.find_library("gomp-plugin-" + {"cuda": "nvptx", "hip": "gcn"}[vendor]):
        pytest.skip("GCC's plugin for this device is not installed")
    run("gcc", "-g", "-O2", flag, "-foffload=disable", PROGRAM, "-o", "offload")
    # Both stand-ins are there, with two devices each.
    choice = {"cuda": (0, "nvidia"), "hip": (2, "radeon")}[vendor]
    report = profile("--devices", vendor, "./offload", env=dict(zip(("OMP_DEFAULT_DEVICE", "ACC_DEVICE_TYPE"), choice)))
    check_directives(report, language)
    assert [(device["driver"], device["id"]) for device in report["devices"] if device["asked"]] == [
        (vendor, "0000:c1:00.0")
    ]


@pytest.mark.full
@pytest.mark.parametrize("target, kind", [("nvptx64-nvidia-cuda", "device"), ("x86_64-pc-linux-gnu", "heap")])
def test_llvms_memory_is_charged_to_the_directive(target, kind, monkeypatch):
    prepare("cuda", monkeypatch)
    os.symlink(DEVICES / "stand_ins/libcuda.so.1", "libcuda.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", os.getcwd(), prepend=":")
    options = ["-Xopenmp-target", "-march=sm_80", "-nogpulib"] if kind == "device" else []
    run("clang", "-g", "-O2", "-fopenmp", f"-fopenmp-targets={target}", *options, PROGRAM, "-o", "offload")
    check_directives(profile("./offload", env={"OMP_TARGET_OFFLOAD": "mandatory"}), "omp", kind)


@pytest.mark.full
def test_sycls_memory_is_charged_to_the_users_line(monkeypatch):
    prepare("level_zero", monkeypatch)
    source, libraries = SOURCE / "tests/devices/sycl.cpp", VENDORS / "lib"
    link = [f"-L{libraries}", "-lsycl", "-Wl,--allow-shlib-undefined"]
    run("g++", "-std=c++17", "-g", "-w", "-isystem", VENDORS / "include", source, *link, "-o", "sycl")
    path = f"LD_LIBRARY_PATH={os.environ['LD_LIBRARY_PATH']}:{libraries}"
    report = profile("env", path, "ONEAPI_DEVICE_SELECTOR=level_zero:gpu", "./sycl")
    for kind, size in (("device", 64 * MIB), ("managed", 32 * MIB), ("pinned", 16 * MIB)):
        site = max((site for site in report.sites if site["kind"] == kind), key=lambda site: site["live"])
        assert (site["line"], site["component"], site["live"]) == (line(kind, source.name), "app", size)
    copies = [(copy["line"], copy["direction"], copy["bytes"]) for copy in report["copies"]]
    assert copies == [(line("copy", source.name), "host_to_device", MIB)]

"""Kokkos, and PyTorch: its cache of device memory on a stand-in, and the rest on the real one."""
import os
import pickle
import shutil
import signal
import sys
from pathlib import Path

import harness
import pytest
from harness import BUILD, MEMTRACE, MIB, OUTPUT, SOURCE, Report, Running, ask, go, memtrace, profile, report_when
from harness import run, show

sys.path.append(str(SOURCE / "tests/suite"))
import footprint  # noqa: E402

FRAMEWORKS = BUILD / "tests/frameworks"
TOOL = FRAMEWORKS / "libusers_tool.so"
GIB = 1 << 30
FLUX = '<flux> "x"'


def line(file, mark):
    return harness.line_of(f"../frameworks/{file}", mark)


@pytest.fixture
def views():
    """VIEWS_PROGRAM may name a build of it with Kokkos 3.7 or later. Debian's is older."""
    program = Path(os.environ.get("VIEWS_PROGRAM", FRAMEWORKS / "views"))
    if not program.exists():
        pytest.skip("Kokkos was not found at build time")
    return program


def labelled(sites, figure):
    return {site["label"]: site[figure] for site in sites if site["label"] and site["function"].endswith("add_field")}


def test_views_from_one_line_are_sites_of_their_own_with_label_and_space(views):
    alone = run(views, "known")
    job = run(*memtrace("-q", views, "known"))
    assert (job.stdout, job.stderr) == (alone.stdout, alone.stderr)
    report, peak = Report(), ask("peak")
    assert labelled(peak["sites"], "at_peak") == {"density": 8 * MIB, "pressure": 24 * MIB, FLUX: 16 * MIB}
    places = {(site["kind"], site["component"], site["space"], site["line"]) for site in peak["sites"][:3]}
    assert places == {("pool", "kokkos", "Host", line("views.cpp", "field"))}
    assert report.ranks[0]["peak"]["heap"] == pytest.approx(48 * MIB, abs=MIB) and not report.warnings
    assert '"pressure" in Host [kokkos]' in show("peak") and peak["region"] == ["solve"]
    regions = [(each["name"], each["pool_peak"], each["pool_net"]) for each in report["regions"]]
    assert regions == [("setup", 32 * MIB, 32 * MIB), ("solve", 16 * MIB, 0)]

    shutil.move(OUTPUT, "before.h5")
    profile(views, "known", 2)
    sites = ask("diff", "before.h5", OUTPUT, "--check", status=1)["sites"]
    assert labelled(sites, "after") == {"pressure": 48 * MIB} and labelled(sites, "regression") == {"pressure": True}


def test_a_leak_of_views_is_one_finding_with_its_label_region_and_holder(views):
    job = Running(*memtrace(views, "leaks"))
    report_when(lambda report: report["leaks"])
    (leak,) = ask("ctl", "holders", OUTPUT)["leaks"]
    go()
    job.wait()
    assert (leak["label"], leak["space"], leak["region"], leak["state"]) == ("history", "Host", ["step"], "held")
    assert leak["seconds_to_limit"] and '"history" in Host' in job.stderr


def test_running_out_lists_the_views(views):
    profile(views, "refused", status=-signal.SIGABRT)
    oom = ask("oom")
    assert (oom["verdict"], oom["region"]) == ("host_heap", ["refine"])
    assert [(site["label"], site["bytes"]) for site in oom["sites"][:2]] == [
        ("pressure", 24 * MIB),
        ("density", 8 * MIB),
    ]


@pytest.mark.parametrize("variable", ["KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"])
def test_the_users_kokkos_tool_is_told_the_same_beside_us(views, variable):
    alone = run(views, "known", env={variable: TOOL})
    assert run(*memtrace(views, "known"), env={variable: TOOL}).stdout == alone.stdout
    assert "tool: kernel smooth" in alone.stdout or (variable, views.parent) == ("KOKKOS_TOOLS_LIBS", FRAMEWORKS)
    assert len(labelled(Report().sites, "at_peak")) == 3


def test_a_kokkos_tool_on_the_command_line_costs_the_labels_and_a_warning(views):
    command = [views, "known", 1, f"--kokkos-tools-{'library' if views.parent == FRAMEWORKS else 'libs'}={TOOL}"]
    assert "tool: kernel smooth" in run(*memtrace(*command)).stdout
    report = Report()
    assert not labelled(report.sites, "at_peak") and "names a Kokkos tool on its command line" in report.warnings


def test_a_kokkos_of_an_unknown_version_costs_its_labels_and_a_warning():
    Path("later.c").write_text(
        """#include <dlfcn.h>
#include <stdlib.h>
struct Space { char name[64]; } host = {"Host"};
int main(void) {
  void* tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW);
  ((void (*)(int, long, int, void*))dlsym(tool, "kokkosp_init_library"))(0, VERSION, 0, NULL);
  ((void (*)(struct Space, char*, void*, long))dlsym(tool, "kokkosp_allocate_data"))(host, "psi", malloc(9000), 9000);
  return dlsym(tool, "kokkosp_begin_parallel_for") != NULL;
}"""
    )
    for version, labels in ((20211015, {"psi"}), (20991231, set())):
        run("cc", "-g", f"-DVERSION={version}", "later.c", "-ldl")
        report = profile("--force", "./a.out")
        assert {site["label"] for site in report.sites if site["label"]} == labels
        assert ("does not know" in report.warnings) == (not labels)


def test_the_variables_that_name_a_tool_are_not_in_the_environment():
    assert not [each for each in run(*memtrace("env")).stdout.split() if each.startswith(("KOKKOS", "NVTX"))]


def test_a_pytorch_of_an_unknown_version_costs_a_warning():
    script = f"import ctypes; ctypes.CDLL('{FRAMEWORKS}/libc10_later_stand_in.so')"
    assert "has a PyTorch or a Kokkos that memtrace does not know" in profile(sys.executable, "-c", script).warnings


@pytest.fixture
def tensors(monkeypatch):
    if not (FRAMEWORKS / "libc10_hip.so").exists():
        pytest.skip("HIP's headers were not found at build time")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/devices/stand_ins"), prepend=":")
    monkeypatch.setenv("STAND_IN_FOLDER", os.getcwd())
    return [sys.executable, SOURCE / "tests/frameworks/tensors.py", FRAMEWORKS / "libc10_hip.so"]


def check_known_tensors(report):
    pool = {site["function"]: site for site in report.sites if site["kind"] == "pool"}
    for name, figures in (("weights", (1, 100 * MIB, 100 * MIB)), ("activations", (3, 300 * MIB, 0))):
        site = pool[name]
        assert (site["allocations"], site["at_peak"], site["live"]) == figures
        assert (site["line"], site["component"], site["space"]) == (line("tensors.py", name), "torch", "cuda:0")
    (cache,) = report["caches"]
    assert [cache[key] for key in ("allocated", "peak_allocated", "reserved")] == [100 * MIB, 400 * MIB, GIB]
    assert report.ranks[0]["peak"]["device"] == GIB


def snapshot(*options):
    run(MEMTRACE, "export", OUTPUT, "--format", "torch-snapshot", "-o", "snapshot.pickle", *options)
    return pickle.loads(Path("snapshot.pickle").read_bytes())


def blocks_in(snapshot):
    """Bytes by the innermost function, which is None for the free part of the cache."""
    sizes = {}
    for segment in snapshot["segments"]:
        for block in segment["blocks"]:
            name = block["frames"][0]["name"] if "frames" in block else None
            sizes[name] = sizes.get(name, 0) + block["size"]
    return sizes


def test_a_tensor_is_charged_to_its_line_under_the_cache_that_holds_it(tensors):
    assert run(*memtrace(*tensors, "counted")).stdout == "7\n"
    check_known_tensors(Report())
    assert "torch cuda:0 400 MiB 1.0 GiB" in show("peak") and "[PyTorch's cache]" in show("peak")
    assert ask("peak")["device_way_up"]["steps"][-1]["function"] == "activations"
    assert blocks_in(snapshot()) == {"weights": 100 * MIB, "activations": 300 * MIB, None: 624 * MIB}
    whole = snapshot("--at", "end")
    assert blocks_in(whole) == {"weights": 100 * MIB, None: 924 * MIB}
    signs = {"alloc": 1, "free_completed": -1}
    assert sum(signs.get(event["action"], 0) * event["size"] for event in whole["device_traces"][0]) == 100 * MIB


def test_a_snapshot_of_a_job_without_tensors_is_refused():
    profile("true")
    assert "no tensors" in show("export", OUTPUT, "--format", "torch-snapshot", "-o", "out", status=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "scenario, allocated, reserved", [("fragmented", 7.5, 15), ("full", 15, 15), ("limited", 2, 4)]
)
def test_running_out_with_a_half_empty_cache_is_called_fragmentation(tensors, scenario, allocated, reserved):
    profile(*tensors, scenario, status=1)
    oom = ask("oom")
    assert (oom["verdict"], oom["cause"]) == ("device", None if scenario == "full" else "fragmentation")
    assert [oom["cache"][key] for key in ("requested", "allocated", "reserved")] == [
        GIB,
        allocated * GIB,
        reserved * GIB,
    ]
    held = {site["function"]: site["bytes"] for site in oom["sites"]}
    assert held["weights"] == reserved * GIB / 2 and sum(held.values()) == allocated * GIB
    assert ("expandable_segments" in show("oom")) == (scenario != "full")


def test_leaking_tensors_are_one_finding_at_their_own_line(tensors):
    job = Running(*memtrace(*tensors, "leaks"))
    report_when(lambda report: report["leaks"])
    go()
    job.wait()
    assert [(leak["function"], leak["kind"], leak["space"]) for leak in Report()["leaks"]] == [
        ("weights", "pool", "cuda:0")
    ]


@pytest.fixture
def torch(monkeypatch):
    """The folder of the real PyTorch's programs."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "include"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    return footprint.from_conda_forge("pytorch-cpu=2")[0] / "bin"


@pytest.mark.full
def test_the_real_libc10_is_bound_and_its_profiler_sees_the_same(tensors, torch):
    command = [torch / "python", *tensors[1:], "profiled"]
    assert run(*memtrace(*command)).stdout == run(*command).stdout == f"{[100 * MIB] + [300 * MIB, -300 * MIB] * 3}\n"
    check_known_tensors(Report())


@pytest.mark.full
def test_cpu_tensors_agree_with_pytorchs_profiler_and_open_in_its_viewer(torch):
    Path("job.py").write_text(
        """import torch
def make():
    return torch.ones(1000, 4000)
def multiply(matrix):
    return matrix.t() @ matrix
torch.nn.Conv2d(8, 16, 3)(torch.ones(8, 8, 32, 32))
with torch.profiler.profile(profile_memory=True) as profiler:
    first = make()
    second = multiply(first)
totals = {each.key: each.cpu_memory_usage for each in profiler.key_averages()}
print(totals["aten::ones"], totals["aten::mm"])
"""
    )
    said = [int(word) for word in run(*memtrace(torch / "python", "job.py")).stdout.split()]
    assert said == [16_000_000, 64_000_000]
    report = Report()
    sites = [max(report.sites_in(name), key=lambda site: site["at_peak"]) for name in ("make", "multiply")]
    assert [(site["line"], site["component"]) for site in sites] == [(3, "torch"), (5, "torch")]
    assert sites[0]["at_peak"] == pytest.approx(said[0], rel=0.05) and sites[1]["at_peak"] >= said[1]
    assert "convolution" in [region["name"] for region in report["regions"]]  # oneDNN has ITT's tasks
    blocks = blocks_in(snapshot())
    assert [blocks["make"], blocks["multiply"]] == said
    for action, text in (("stats", "total_allocated: 76."), ("trace", "61.0MiB")):
        assert text in run(torch / "python", "-m", "torch.cuda._memory_viz", action, "snapshot.pickle").stdout


@pytest.mark.full
def test_losses_kept_in_a_list_are_found_with_their_holder_under_torchrun_with_a_data_loader(torch):
    options = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1"]
    job = Running(*memtrace(torch / "torchrun", *options, SOURCE / "examples/train.py", 6000))

    def kept(leaks):
        return next(
            (leak for leak in leaks if leak["function"] == "Trainer.validate" and len(leak["ranks"]) == 2), None
        )

    report = report_when(lambda report: kept(report["leaks"]))
    leak = kept(ask("ctl", "holders", OUTPUT)["leaks"])
    os.killpg(job.pid, signal.SIGTERM)
    job.wait(None)
    assert (leak["region"], leak["component"], leak["state"]) == (["validate"], "torch", "held")
    assert [link["name"] for link in leak["held_by"]][-3:] == ["list", "losses", "trainer"]
    assert [len(rank["other_processes"]) >= 2 for rank in report.ranks] == [True, True]
    assert [region["name"] for region in report["regions"]] == ["train", "forward", "backward", "update", "validate"]

"""OpenCL on PoCL, CUDA on a GPU where there is one, and the other drivers on the stand-ins of tests/devices."""
import os
import signal
import sys
from pathlib import Path

import harness
import pytest
from harness import KNOWN, MEMTRACE, MIB, OUTPUT, Report, Running, ask, go, memtrace, mpirun, profile, ready
from harness import report_when, run, show
from vendors import CONTEXT, DEVICES, GIB, STAND_INS, TOTAL, line, on, prepare

ALL = ["opencl", "gpu", *STAND_INS]


@pytest.fixture
def program(vendor, monkeypatch):
    return prepare(vendor, monkeypatch)


def site_of(report, function, kind):
    (site,) = [site for site in report.sites_in(function) if site["kind"] == kind]
    return site


def other_job(gibibytes, device=0):
    neighbour = Running("sleep", 200)
    Path(f"device.{neighbour.pid}").write_text(f"{device} {gibibytes * GIB}")
    return neighbour


def used_device(report):
    return next((device for device in report["devices"] if device["ranks"]), None)


@on(ALL)
def test_each_kind_of_memory_and_each_copy_has_its_line(program):
    go()
    report = profile(program, "known")
    device = site_of(report, "known", "device")
    assert (device["line"], device["allocations"], device["at_peak"], device["live"]) == (
        line("device"),
        3,
        24 * MIB,
        16 * MIB,
    )
    peak = report.ranks[0]["peak"]
    assert (peak["device"], peak["managed"], peak["pinned"]) == (24 * MIB, 4 * MIB, 2 * MIB)
    assert peak["mapped"] < GIB
    copies = {copy["direction"]: copy for copy in report["copies"]}
    assert {name: (copy["count"], copy["bytes"]) for name, copy in copies.items()} == {
        "host_to_device": (10, 40960),
        "device_to_host": (5, 5 * MIB),
    }
    assert copies["host_to_device"]["line"] == line("write") and copies["host_to_device"]["seconds"] > 0
    assert used_device(report)["sites"][0] == {"site": device["id"], "peak": 24 * MIB}
    assert (report["bad_copies"], report["pending_calls"], report.warnings) == ([], [], "")
    assert "24.0 MiB" in show("peak") and "Device copies" in show("report")


@on(["gpu", *STAND_INS])
def test_the_drivers_count_stands_beside_the_jobs_calls(program, vendor):
    neighbour = other_job(1)
    job = Running(*memtrace(program, "known"))
    pid = ready()
    report_when(
        lambda report: (used_device(report) or {}).get("unexplained") and used_device(report)["peak"] > 28 * MIB
    )
    go()
    job.wait()
    device = used_device(Report())
    assert device["asked"] == 24 * MIB < device["peak"] < device["total"]
    assert device["used"]["samples"] and (device["busy"] is None) == (vendor == "level_zero")
    processes = {process["pid"]: process for process in device["processes"]}
    assert processes[pid]["rank"] == 0
    if vendor != "gpu":
        assert (device["total"], device["peak"]) == (TOTAL, GIB + CONTEXT + 28 * MIB)
        assert device["busy"] is None or device["busy"]["mean"] == pytest.approx(40)
        assert device["unexplained"] == CONTEXT + 4 * MIB
        assert (processes[neighbour.pid]["command"], processes[neighbour.pid]["peak"]) == ("sleep", GIB)


@on(["opencl", "gpu"])
def test_a_leak_on_one_rank_is_named_with_the_time_until_the_device_is_full(program, vendor):
    # A machine with a GPU may have no MPI.
    job = {"OMPI_COMM_WORLD_SIZE": 2, "PMIX_NAMESPACE": os.environ["TEST_MARK"]}
    names = ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK")
    for rank in [Running(*memtrace(program, "leaks", 1), env=job | dict.fromkeys(names, each)) for each in (0, 1)]:
        rank.wait()
    report = report_when(lambda report: report.job["complete"])
    (leak,) = report["leaks"]
    assert (leak["kind"], leak["function"], leak["line"], leak["ranks"]) == ("device", "leaks", line("leak"), [1])
    assert (leak["limit_source"], leak["limit"], leak["block_size"]) == ("device", used_device(report)["total"], MIB)
    difference = ask("diff", OUTPUT, "--ranks", "0:1")["sites"][0]
    assert (difference["kind"], difference["before"], difference["after"]) == ("device", MIB, 300 * MIB)


@on(ALL)
def test_a_refused_allocation_is_blamed_on_the_device(program):
    go()
    run(*memtrace(program, "is_refused", 100, 1 << 20), status=1)
    oom = ask("oom")
    assert (oom["verdict"], oom["requested"], oom["limit_source"]) == ("device", 1 << 40, "device")
    assert oom["failure"]["line"] == line("refused")
    assert [(site["line"], site["bytes"]) for site in oom["sites"]] == [(line("held"), 100 * MIB)]
    assert oom["components"] == {"app": 100 * MIB}
    assert "Out of memory (device memory)" in show("oom")


@on(["ascend"])
def test_cann_says_which_of_its_components_held_the_memory(program):
    go()
    run(*memtrace(program, "is_refused", 15000, 2000), status=1)
    assert ask("oom")["device"]["driver_components"] == {"RUNTIME": CONTEXT, "APP": 15000 * MIB}
    assert all(word in show("oom") for word in ("aclrtMalloc", "207001", "mem_stats", "DEV_PROC_MEM"))


@on(STAND_INS)
@pytest.mark.parametrize("shift", [0, 5_000_000])
def test_another_process_on_the_device_is_blamed_and_named_if_its_pid_is_ours(program, shift):
    neighbour = other_job(14)
    job = Running(*memtrace(program, "is_refused", 100, 4096), env={"STAND_IN_PID_SHIFT": shift})
    report_when(lambda report: (used_device(report) or {}).get("peak"))
    go()
    job.wait(1)
    oom = ask("oom")
    assert oom["verdict"] == "other_process"
    assert [(each["pid"], each["device"]) for each in oom["other_processes"]] == (
        [] if shift else [(neighbour.pid, 14 * GIB)]
    )
    assert (used_device(Report())["processes"][-1]["peak"] is None) == bool(shift)


@on(["gpu"])
def test_another_process_on_a_real_gpu_is_blamed(program):
    total = int(run("nvidia-smi", "-i", 0, "--query-gpu=memory.total", "--format=csv,noheader,nounits").stdout)
    neighbour = Running(program, "is_refused", total * 3 // 4, 1, env={"OMPI_COMM_WORLD_RANK": 7})
    ready(7)
    os.mkdir("own")
    os.chdir("own")
    go()
    run(*memtrace(program, "is_refused", 100, total // 2), status=1)
    oom = ask("oom")
    assert (oom["verdict"], oom["other_processes"][0]["pid"]) == ("other_process", neighbour.pid)


@on(["opencl", *STAND_INS])
def test_pinned_memory_is_told_from_the_devices(program):
    run(*memtrace(program, "pins_too_much", 1 << 20), status=1)
    assert ask("oom")["verdict"] == "host_pinned"


@on(ALL)
def test_a_bad_copy_has_its_line_its_blocks_line_and_its_overrun(program, vendor):
    done = run(*memtrace("--exact", program, "overruns"))
    past_device, past_host, *freed = Report()["bad_copies"]
    target, source = past_device["pointers"]
    assert (past_device["line"], past_device["count"], target["overrun"]) == (line("overrun"), 3, 100)
    assert (target["block"]["line"], target["block"]["size"], source["block"]) == (line("small"), 4000, None)
    source = past_host["pointers"][1]
    assert (source["overrun"], source["block"]["kind"], source["block"]["line"]) == (24, "heap", line("host"))
    assert [copy["pointers"][1]["block"]["freed"] for copy in freed] == ([] if vendor == "opencl" else [True])
    assert "runs 100 B past the end of a device block of 4,000 bytes" in done.stderr


@on(ALL)
def test_a_call_that_hangs_shows_live_and_after_a_kill(program):
    job = Running(*memtrace(program, "hangs"))
    pid = ready()
    report_when(lambda report: [call for call in report["pending_calls"] if call["line"]])
    assert "has not returned for" in show("ctl", "stacks", OUTPUT)
    assert ask("ctl", "stacks", OUTPUT)["pending_calls"][0]["line"] == line("stuck")
    os.kill(pid, signal.SIGKILL)
    job.wait(-signal.SIGKILL)
    (call,) = Report()["pending_calls"]
    host, device = call["pointers"]
    assert (call["line"], call["thread"], host["block"]) == (line("stuck"), pid, None) and call["age_s"] >= 1
    assert (device["block"]["line"], device["block"]["offset"]) == (line("stuck block"), 512)
    assert "lies in no known block" in job.stderr


@on(ALL)
@pytest.mark.parametrize("dormant", [False, True])
def test_an_attach_follows_new_blocks_and_blames_no_old_one(program, dormant):
    job = Running(
        program, "runs_until_told", env={"LD_PRELOAD": harness.RUNTIME, "MEMTRACE_DORMANT": 1} if dormant else {}
    )
    pid = ready()
    for name in ("first.h5", "second.h5"):
        attach = Running(MEMTRACE, "attach", "--pid", pid, "-o", name)
        report_when(lambda report: report["copies"] and report.ranks[0]["peak"]["device"], name)
        os.kill(attach.pid, signal.SIGINT)
        attach.wait()
        report = Report(file=name)
        assert site_of(report, "runs_until_told", "device")["line"] == line("after")
        assert (report["bad_copies"], report["pending_calls"]) == ([], [])
    go()
    job.wait()


@on(["opencl"])
def test_a_sub_buffer_owns_nothing_but_keeps_its_buffer_and_has_its_own_bounds(program):
    report = profile(program, "special")
    assert sorted(site["live"] for site in report.sites_in("special") if site["kind"] == "device") == [0, MIB]
    (copy,) = report["bad_copies"]
    assert (copy["call"], copy["pointers"][1]["overrun"]) == ("clEnqueueReadBufferRect", 100)
    assert ask("oom")["survived"] == []


@on(["gpu", "cuda", "ascend", "hip"])
def test_a_reset_frees_what_the_device_held(program):
    site = site_of(profile(program, "special"), "special", "device")
    assert (site["at_peak"], site["live"]) == (MIB, 0)


@on(["gpu"])
def test_each_of_cudas_allocators_is_counted_once(program):
    is_recent = run(*memtrace(program, "every_call")).stdout == "CUDA 13\n"
    report = Report()
    held = {
        (site["function"], site["kind"]): site["live"] for site in report.sites if site["kind"] in ("device", "pinned")
    }
    assert held == {
        ("from_pool", "device"): 3 * MIB,
        ("from_host_pool", "pinned"): 5 * MIB,
        ("in_rows", "device"): 102400,
        ("as_array", "device"): 256 * 128 * 8,
        ("registered", "pinned"): 2 * MIB,
        ("mapped_by_hand", "device"): 2 * MIB,
        ("in_graph", "device"): 6 * MIB,
    } | ({("as_node", "device"): 7 * MIB, ("in_batch", "device"): MIB} if is_recent else {})
    batches = [(copy["count"], copy["bytes"]) for copy in report["copies"] if copy["function"] == "in_batch"]
    assert (batches, report["bad_copies"]) == ([(2, 110)] if is_recent else [], [])


@on(STAND_INS)
def test_each_of_the_drivers_other_calls_is_counted_and_checked_as_the_program_says(program):
    expected = run(*memtrace(program, "every_call")).stdout.splitlines()
    report = Report()
    found = [
        f"{site['line']} {site['kind']} {site['allocated']} {site['live']}"
        for site in report.sites
        if site["kind"] in ("device", "pinned", "managed")
    ]
    past = {
        (copy["line"], "host_to_device" if end["role"] == "destination" else "device_to_host"): end["overrun"]
        for copy in report["bad_copies"]
        for end in copy["pointers"]
        if end["overrun"]
    }
    for copy in report["copies"]:
        ways = ["host_to_device", "device_to_host"] if copy["direction"] == "device_to_device" else [copy["direction"]]
        overrun = sum(past.get((copy["line"], way), 0) for way in ways)
        found.append(f"{copy['line']} {copy['direction']} {copy['bytes']} {overrun}")
    assert sorted(found) == sorted(expected)
    assert len(report["bad_copies"]) == len(past) > 0


@pytest.mark.parametrize(
    "vendor, variable, errors",
    [
        ("hip", "STAND_IN_PLAIN", "1:0 0:2 1:0 1:0 1:0 "),
        ("hip", "STAND_IN_ERRORS_STAY", "1:0 0:2 1:0 1:0 1:2 "),
        ("ascend", "STAND_IN_PLAIN", "1:0 0:207001 1:0 1:0 1:207001 "),
        ("ascend", "STAND_IN_QUERIES_FAIL", "1:0 0:207001 1:0 1:0 1:207001 "),
    ],
)
def test_the_program_reads_the_same_last_errors_as_without_us(program, variable, errors):
    other_job(3, device=1)
    assert run(*memtrace(program, "reads_errors"), env={variable: 1}).stdout == errors
    assert len(Report()["bad_copies"]) == 2
    free = [failure["device_free"] for failure in harness.read_whole()["failures"]]
    assert free == [-1 if variable == "STAND_IN_QUERIES_FAIL" else TOTAL - 3 * GIB - CONTEXT] * 2
    assert run(program, "reads_errors", env={variable: 1}).stdout == errors


@on(["hip"])
def test_a_question_that_the_driver_never_answers_does_not_hold_the_program(program):
    Path("stall").touch()
    assert run(*memtrace(program, "reads_errors")).stdout == "1:0 0:2 1:0 "
    assert len(harness.read_whole()["failures"]) == 1


@on(["cuda", "level_zero"])
@pytest.mark.parametrize("neighbours_part", [0, 1])
def test_each_part_of_a_card_has_its_own_limit_and_its_own_neighbours(program, vendor, neighbours_part):
    if vendor == "level_zero" and b"zesGetDeviceExp" not in (DEVICES / "stand_ins/libze_intel_gpu.so.1").read_bytes():
        pytest.skip("this Level Zero is too old to tell of tiles")
    other_job(14, neighbours_part)
    # It fits an empty part, or else it fits no part but would fit the card.
    size, verdict = (4096, "other_process") if neighbours_part == 0 else (20000, "device")
    job = Running(*memtrace(program, "is_refused", 100, size), env={"STAND_IN_PARTS": 1})
    report_when(lambda report: ((used_device(report) or {}).get("peak") or 0) % GIB == CONTEXT + 100 * MIB)
    go()
    job.wait(1)
    oom = ask("oom")
    assert (oom["verdict"], oom["limit"]) == (verdict, TOTAL) and f"{vendor} device 0.0" in show("oom")
    parts = [(each["index"], each["part"], each["ranks"], each["peak"] // GIB) for each in Report()["devices"]]
    second = 2 if vendor == "cuda" else 1
    assert parts == [(0, 0, [0], 14 * (1 - neighbours_part)), (0, second, [], 14 * neighbours_part)]


@on(["cuda", "gpu"])
def test_the_programs_own_profiler_is_given_cupti(program):
    report = profile(program, "profiles_itself", "libcupti.so.13")
    assert "has a CUDA profiler of its own" in report.warnings
    assert report.ranks[0]["peak"]["device"] == MIB


@on(["gpu"])
def test_pytorch_is_followed_by_its_python_lines_until_it_profiles_itself(program):
    pytest.importorskip("torch")
    script = """
import torch
def build():
    return torch.ones(64 << 20, device="cuda")
kept = build()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
    (kept + kept).sum().item()
print(sum(event.device_type.name == "CUDA" for event in profiler.events()))
"""
    Path("train.py").write_text(script)
    assert run(*memtrace(sys.executable, "train.py")).stdout == run(sys.executable, "train.py").stdout != "0\n"
    site = site_of(Report(), "build", "device")
    assert (site["line"], site["component"], site["at_peak"]) == (4, "torch", 256 * MIB)


@on(["gpu"])
def test_pytorchs_tensors_agree_with_its_own_count_and_its_refusal_is_explained(program):
    pytest.importorskip("torch")
    script = """
import torch
def weights():
    return torch.ones(25 << 20, device="cuda")
def activations():
    return [torch.ones(25 << 20, device="cuda") for _ in range(3)]
kept = weights()
activations()
print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved(), flush=True)
torch.empty(1 << 40, device="cuda")
"""
    Path("train.py").write_text(script)
    counted = [int(word) for word in run(*memtrace(sys.executable, "train.py"), status=1).stdout.split()]
    report = Report()
    (cache,) = report["caches"]
    assert [cache[key] for key in ("peak_allocated", "peak_reserved")] == counted
    assert report.ranks[0]["peak"]["device"] >= cache["peak_reserved"]
    tensors = {site["line"]: site["at_peak"] for site in report.sites if site["kind"] == "pool" and site["at_peak"]}
    assert tensors == {4: 100 * MIB, 6: 300 * MIB}
    assert ask("oom")["verdict"] == "device"


@on(["cuda"])
def test_without_cupti_the_drivers_totals_remain(program):
    job = Running(*memtrace(program, "known"), env={"STAND_IN_CUPTI_FAILS": 1})
    report = report_when(lambda report: used_device(report) and used_device(report)["peak"] == CONTEXT + 28 * MIB)
    go()
    job.wait()
    assert "CUPTI refused to start" in report.warnings and report.ranks[0]["peak"]["device"] is None


@on(["hip"])
@pytest.mark.parametrize(
    "fault, words", [("fails", "rsmi_init failed"), ("crashes", "crashed"), ("hangs", "not answer")]
)
def test_a_monitor_that_is_broken_costs_one_warning(program, fault, words):
    job = Running(*mpirun(2, *memtrace(program, "known")), env={"STAND_IN_MONITOR": fault})
    report_when(lambda report: words in report.warnings)
    go()
    job.wait()
    report = Report()
    assert len(report.job["warnings"]) == 1 and used_device(report)["asked"] == 48 * MIB
    harness.wait_until_nothing_runs()


@on(["cuda"])
@pytest.mark.parametrize("spread", [[], ["spread"]])
def test_ranks_that_crowd_one_device_are_warned_and_one_monitor_serves_the_node(program, spread):
    for pid in range(5_000_000, 5_000_070):  # more than NVML is first given room for
        Path(f"device.{pid}").write_text("0 4096")
    job = Running(*mpirun(2, *memtrace(program, "known", *spread)))
    report_when(lambda report: sum(device["asked"] for device in report["devices"] if device["peak"]) == 48 * MIB)
    assert [name for name, _ in harness.own_processes().values()].count("memtrace-device") == 1
    go()
    job.wait()
    report = Report()
    assert [device["ranks"] for device in report["devices"]] == ([[0], [1]] if spread else [[0, 1], []])
    assert ("while another is idle" in report.warnings) == (not spread)
    assert len(report["devices"][0]["processes"]) > 70


@on(["opencl"])
def test_a_driver_that_is_loaded_late_is_followed(program):
    script = """
import ctypes
from ctypes import byref, c_void_p
cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = c_void_p
platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, ctypes.c_ulong(1), 1, byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
def build():
    cl.clCreateBuffer(context, ctypes.c_ulong(1), ctypes.c_size_t(1 << 20), None, None)
build()
"""
    Path("late.py").write_text(script)
    assert site_of(profile(sys.executable, "late.py"), "build", "device")["live"] == MIB


@on(["opencl"])
def test_the_example_leaks_once_though_its_driver_keeps_each_buffer_on_the_heap(program):
    (leak,) = profile(harness.EXAMPLES / "opencl_leak", ranks=2)["leaks"]
    assert (leak["kind"], leak["function"], leak["ranks"], leak["count"]) == (
        "device",
        "send_batch",
        [1],
        pytest.approx(300, 0.05),
    )


@on(["hip"])
@pytest.mark.parametrize("devices", ["none", " OpenCL,"])
def test_a_driver_that_is_not_asked_for_is_left_alone(program, devices):
    go()
    report = profile("--devices", devices, program, "known")
    assert (report["copies"], used_device(report), report.ranks[0]["peak"]["device"]) == ([], None, None)


def test_a_job_without_a_device_starts_no_monitor_and_gets_no_warning():
    run("strace", "-f", "-e", "trace=execve", "-o", "trace", *memtrace(KNOWN, "totals"))
    assert "memtrace-agent" in Path("trace").read_text() and "memtrace-devices" not in Path("trace").read_text()
    assert (Report()["devices"], Report().warnings) == ([], "")


@on(["hip"])
def test_system_records_the_chosen_devices_with_no_program(program):
    other_job(2)
    job = Running(MEMTRACE, "system", "-o", OUTPUT, "--devices", "hip", "--sys-devices=0", "--sys-hardware-mem=on")
    report_when(lambda report: report["devices"])
    os.kill(job.pid, signal.SIGINT)
    job.wait()
    (device,) = Report()["devices"]
    assert (device["index"], device["peak"]) == (0, 2 * GIB)
    assert "sleep" in show("report")

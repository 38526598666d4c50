"""`memtrace export`: each format is read by its own reader, and its totals are the JSON's."""
import gzip
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import h5py
import pytest
from harness import MEMTRACE, MIB, MPI_C, OUTPUT, SOURCE, Report, ask, on_two_hosts, profile, run
from viewing import DEVICE_PEAK, NAMES, SHOWN_NAMES, device_job, gauge, leaking_job, loaded_job, table, total

FILE_FORMATS = ["perfetto", "pprof", "folded", "massif"]


def export(form, *options, to="out", **expected):
    return run(MEMTRACE, "export", OUTPUT, "--format", form, "-o", to, *options, **expected)


def column_sum(rows, name):
    return sum(int(row[name] or 0) for row in rows)


def folded(*options):
    lines = export("folded", *options, to="-").stdout.splitlines()
    return [(stack.split(";"), int(count)) for stack, _, count in (line.rpartition(" ") for line in lines)]


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.suffix != ".txt"}


def test_csv_tables_are_tidy_and_add_up_to_the_json():
    report = leaking_job()
    export("csv")
    for file in Path("out").iterdir():
        assert all(None not in row and None not in row.values() for row in table(file.stem))
    sites = table("sites")
    assert [(int(row["at_peak_bytes"]), int(row["live_bytes"]), int(row["allocations"])) for row in sites] == [
        (site["at_peak"], site["live"], site["allocations"]) for site in report.sites
    ]
    assert column_sum(table("rank_sites"), "live_bytes") == column_sum(sites, "live_bytes")
    assert [int(row["peak_tree_pss_bytes"]) for row in table("ranks")] == [r["peak"]["tree_pss"] for r in report.ranks]
    assert [int(row["peak_heap_bytes"]) for row in table("processes")] == [r["peak"]["heap"] for r in report.ranks]
    (leak,) = table("leaks")
    assert (leak["rank"], leak["function"]) == ("2", "keep_halo")
    assert float(leak["bytes_per_s"]) == pytest.approx(report["leaks"][0]["bytes_per_s"])
    heap = [int(row["max_bytes"]) for row in table("timeline") if (row["rank"], row["figure"]) == ("2", "heap")]
    assert max(heap) == pytest.approx(report.ranks[2]["peak"]["heap"], rel=0.02)
    assert [row["name"] for row in table("events") if row["rank"] == "3"] == [NAMES[0], "done"]


def test_ages_owners_and_gaps_are_in_the_tables_and_the_trace():
    (leak,) = leaking_job()["leaks"]
    with h5py.File(OUTPUT, "r+") as file:
        ranks = file["ranks"][:]
        ranks["whole"][1] = 0
        file["ranks"][:] = ranks
    (gap,) = Report()["gaps"]
    assert gap["text"] in export("csv").stderr and f"Gap: {gap['text']}" in run(MEMTRACE, "top", OUTPUT).stdout
    assert [(row["kind"], row["rank"], row["text"]) for row in table("gaps")] == [("rank_lost", "1", gap["text"])]
    assert (float(table("leaks")[0]["since_s"]), table("job")[0]["leak_verdict"]) == (
        pytest.approx(leak["since_s"]),
        "leak",
    )
    assert [(row["owner"], int(row["resident_bytes"])) for row in table("owners") if row["rank"] == "2"] == [
        (owner["owner"], owner["resident"]) for owner in ask("peak")["ranks"][2]["owners"]
    ]
    spans = {event["args"].get("event"): event for event in json.loads(export("perfetto", to="-").stdout)}
    assert spans["gap"]["args"]["text"] == gap["text"] and spans["leak"]["name"].startswith("keep_halo")
    assert spans["leak"]["ts"] / 1e6 == pytest.approx(leak["since_s"], abs=1e-5)


def test_no_csv_cell_is_a_formula_even_where_semicolons_part_the_cells():
    leaking_job()
    export("csv")
    names = {row["function"] for row in table("sites")}
    assert {NAMES[0], "'" + NAMES[1], SHOWN_NAMES[2].replace(";-", ";'-"), NAMES[3]} <= names
    for file in Path("out").iterdir():
        assert not re.search(r"""(^|[,;])[ "]*([=+@]|-[^\d])""", file.read_text(), re.MULTILINE), file


def test_folded_stacks_add_up_by_moment_kind_and_rank():
    report = leaking_job()
    assert sum(count for _, count in folded()) == total(report, "at_peak")
    assert sum(count for _, count in folded("--at", "END", "--kind", " heap")) == total(report, "live", ["heap"])
    of_one = folded("--ranks", "2")
    assert sum(count for _, count in of_one) == total(Report("--ranks", "2"), "at_peak")
    stack, _ = max(of_one, key=lambda line: line[1])
    names = [frame.split(" (")[0] for frame in stack]
    assert names.index("<module>") < names.index("keep_halo")


def test_ms_print_reads_massif_and_finds_the_peak():
    report = leaking_job()
    export("massif", "--ranks", "2")
    shown = run("ms_print", "out").stdout
    peak = re.search(r"(\d+) \(peak\)", shown)[1]
    row = re.search(rf"^ *{peak} +[\d,]+ +([\d,]+) ", shown, re.MULTILINE)
    assert int(row[1].replace(",", "")) == report.ranks[2]["peak"]["heap"]
    assert "keep_halo (oddly_named.py:" in shown and NAMES[0] in shown
    heaps = [int(size) for size in re.findall(r"mem_heap_B=(\d+)", Path("out").read_text())]
    assert max(heaps) == report.ranks[2]["peak"]["heap"] and heaps[-1] == report.ranks[2]["heap"]["live"]


def test_the_trace_has_each_ranks_counters_marks_and_events():
    report = profile(MPI_C, "plain", ranks=2)
    events = json.loads(export("perfetto", "--ranks", "1", to="-").stdout)
    assert [event["args"]["name"] for event in events if event["name"] == "process_name"] == [
        f"rank 1 on {report.ranks[1]['host']}"
    ]
    (init,) = [event for event in events if event["name"] == "MPI_Init"]
    phases = report.ranks[1]["phases"]
    assert (init["ts"] + init["dur"]) / 1e6 == pytest.approx(phases["mpi_init_returned_s"], abs=1e-5)
    assert {"rss", "pss", "heap", "exit 0"} <= {event["name"] for event in events}
    leaking_job()
    events = json.loads(export("perfetto", to="-").stdout)
    assert [event["name"] for event in events if event["args"].get("event") == "mark"] == [NAMES[0], "done"] * 4


def test_the_pprof_profile_decodes_and_adds_up():
    report = leaking_job()
    export("pprof")
    command = ["protoc", "--decode=memtrace.pprof.Profile", "-I", SOURCE / "launcher/export", "pprof.proto"]
    text = subprocess.check_output(command, input=gzip.decompress(Path("out").read_bytes())).decode()
    values = [int(value) for value in re.findall(r"values: (\d+)", text)]
    assert [sum(values[place::5]) for place in (0, 1, 3, 4)] == [
        total(report, figure) for figure in ("allocations", "allocated", "live", "at_peak")
    ]


def msprof_table(name, folder="."):
    (file,) = Path("out", folder).glob(f"{name}_{'[0-9]' * 14}.csv")
    return table(f"{folder}/{file.stem}")


def counters(events, group, name):
    (pid,) = [
        event["pid"] for event in events if event["name"] == "process_name" and re.match(group, event["args"]["name"])
    ]
    return [
        value for event in events if (event["pid"], event["name"]) == (pid, name) for value in event["args"].values()
    ]


def test_devices_are_in_every_format_that_has_a_place_for_them():
    (device, *_) = device_job()["devices"]
    assert sum(count for _, count in folded("--kind", "device,managed")) == 28 * MIB
    events = json.loads(export("perfetto", to="-").stdout)
    assert max(counters(events, "ascend device 0", "device_used")) == DEVICE_PEAK
    assert max(counters(events, "rank 0", "device")) == 24 * MIB
    export("csv")
    assert [int(table("devices")[0][f"{name}_bytes"]) for name in ("asked", "peak", "total")] == [
        device[name] for name in ("asked", "peak", "total")
    ]
    assert column_sum(table("copies"), "copied_bytes") == 5 * MIB + 40960
    export("msprof")
    for event in ("APP", "Device"):
        rows = [row for row in msprof_table("npu_mem") if (row["Device_id"], row["event"]) == ("0", event)]
        assert max(float(row["memory(KB)"]) for row in rows) == DEVICE_PEAK / 1024
    (part,) = [row for row in msprof_table("npu_module_mem") if row["Component"] == "RUNTIME"]
    assert (part["Total Reserved(KB)"], part["Device"]) == (str(300 * 1024), "NPU:0")


def test_telemetry_is_in_msprofs_layouts_and_in_the_other_formats():
    report = loaded_job()
    export("msprof")
    memory, written, cores = (gauge(report, name) for name in ("memory", "disk_written", "cores"))
    layouts = {
        "host_cpu_usage": {
            "Total Cpu Numbers": os.cpu_count(),
            "Occupied Cpu Numbers": cores["max"],
            "Recommend Cpu Numbers": cores["max"],
        },
        "host_mem_usage": {
            "Total Memory(KB)": report["nodes"][0]["memory"] / 1024,
            "Peak Used Memory(KB)": memory["max"] / 1024,
            "Recommend Memory(KB)": memory["p98"] / 1024 / 0.8,
        },
        "host_disk_usage": {
            "Peak Disk Write(KB/s)": written["max"] / 1024,
            "Recommend Disk Write(KB/s)": written["p98"] / 1024 / 0.8,
        },
        "cpu_usage": {
            "User(%)": gauge(report, "node_cpu_user")["mean"],
            "Idle(%)": gauge(report, "node_cpu_idle")["mean"],
        },
        "sys_mem": {
            "Memory Total(kB)": report["nodes"][0]["memory"] / 1024,
            "Cached(kB)": gauge(report, "node_mem_cached")["mean"] / 1024,
        },
    }
    for name, figures in layouts.items():
        (row,) = msprof_table(name)
        assert next(iter(row.items())) == ("Device_id", "host")
        assert {column: float(row[column]) for column in figures} == pytest.approx(figures)
    processes, calls = report["telemetry"]["processes"], report["telemetry"]["os_calls"]
    assert [int(row["Resident(pages)"]) * 4096 for row in msprof_table("process_mem")] == [
        each["rss"] for each in processes
    ]
    assert [int(row["PID"]) for row in msprof_table("process_cpu_usage")] == [each["pid"] for each in processes]
    rows = msprof_table("os_runtime_statistic")
    assert [(row["Name"], int(row["Count"])) for row in rows] == [(each["call"], each["count"]) for each in calls]
    assert sum(float(row["Time(%)"]) for row in rows) == pytest.approx(100)

    events = json.loads(next(Path("out").glob("msprof_*.json")).read_text())
    tracks = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert tracks == ["CPU Usage", "Memory Usage", "Disk Usage", "Network Usage", "OS Runtime API"]
    assert max(counters(events, "Memory Usage", "rank 0 memory")) == pytest.approx(memory["max"] / 1024)
    assert sum(event["ph"] == "X" for event in events) == len(report["telemetry"]["slow_calls"])

    events = json.loads(export("perfetto", to="-").stdout)
    assert max(counters(events, "rank 0", "memory")) == pytest.approx(memory["max"]) and counters(
        events, "node", "node_cpu_user"
    )
    export("csv")
    assert max(float(row["max"]) for row in table("gauges") if row["gauge"] == "memory") == pytest.approx(memory["max"])
    assert (len(table("os_calls")), len(table("host_processes"))) == (len(calls), len(processes))


@pytest.mark.usefixtures("namespaces")
def test_msprof_gives_each_node_a_folder():
    command = ["mpirun", "-n", 4, MEMTRACE, "-o", OUTPUT, "--host-sys", "mem,network", MPI_C, "plain"]
    on_two_hosts('"$@"', *command).wait()
    for _ in range(2):
        export("msprof")
    assert sorted(os.listdir("out")) == ["node1", "node2"] and len(msprof_table("host_mem_usage", "node2")) == 2
    rates = [
        each["max"]
        for each in Report()["telemetry"]["gauges"]
        if each["host"] == "node2" and each["name"] in ("net_sent", "net_received") and each["subject"] != "lo"
    ]
    assert float(msprof_table("host_network_usage", "node2")[0]["Peak Used Speed(KB/s)"]) == pytest.approx(
        max(rates) / 1024
    )


@pytest.mark.full
def test_pprof_itself_reads_the_profile():
    report = leaking_job()
    export("pprof")

    def top(*options):
        return run("go", "tool", "pprof", "-top", "-unit=B", "-symbolize=none", *options, "out").stdout

    assert f"of {total(report, 'at_peak')}B total" in top() and f"of {total(report, 'live')}B total" in top(
        "-inuse_space"
    )
    assert re.search(rf" {report.site('keep_halo')['at_peak']}B +\S+ +keep_halo", top("-tagfocus=rank=^2$"))
    assert "keep_halo" not in top("-tagfocus=rank=^1$")


@pytest.mark.full
def test_flamegraph_pl_reads_the_folded_stacks():
    report = leaking_job()
    export("folded")
    script = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
    drawn = run("perl", script, "--countname=bytes", "out")
    assert f"all ({total(report, 'at_peak'):,} bytes, 100%)" in drawn.stdout and drawn.stderr == ""


@pytest.mark.parametrize("form", ["csv", *FILE_FORMATS, "html"])
def test_a_failed_export_leaves_nothing_and_keeps_the_earlier_one(form):
    leaking_job()
    command = [
        MEMTRACE,
        *(["report", OUTPUT, "--html"] if form == "html" else ["export", OUTPUT, "--format", form, "-o"]),
    ]
    run(*command, "out", "--ranks", "0")
    before = everything()
    for name in ("out", "new"):
        assert "File too large" in run("prlimit", "--fsize=1000", *command, name, status=2).stderr
        interrupt = ["strace", "-o", "/dev/null", "-e", "trace=write", "-e", "inject=write:signal=TERM:when=1"]
        run(*interrupt, *command, name, status=-signal.SIGTERM)
        assert everything() == before
    run(*command, "out")
    assert everything().keys() == before.keys() and everything() != before


def test_a_folder_keeps_its_other_files_and_a_link_stays_a_link():
    leaking_job()
    os.mkdir("out")
    Path("out/notes").write_text("precious")
    export("csv", to="out/")
    os.symlink("out/notes", "link")
    assert Path("link").read_text() == "precious" and len(table("ranks")) == 4
    export("massif", to="link")
    assert Path("link").is_symlink() and Path("out/notes").read_text().startswith("desc:")


@pytest.mark.parametrize(
    "form, options, to, cause",
    [
        ("pprfo", [], "out", "write pprof if you meant that"),
        ("folded", [], OUTPUT, "is an HDF5 file, and would be lost"),
        ("folded", [], ".", "is a folder"),
        ("folded", [], "absent/out", "No such file"),
        ("folded", [], " ", "the name is empty"),
        ("folded", [], "/dev/full", "No space left"),
        ("csv", [], OUTPUT, "is not a folder"),
        ("msprof", [], "out", "no host telemetry"),
        ("csv", [], "-", "is not a folder"),
        ("csv", ["--at", "end"], "out", "--at does not apply to csv"),
        ("folded", ["--kind", "heep"], "out", "write heap if you meant that"),
        ("folded", ["--kind", "heap,mpi_object"], "out", "cannot be added to bytes"),
        ("folded", ["--ranks", "4"], "out", "no rank 4"),
    ],
)
def test_a_bad_export_is_refused_and_changes_nothing(form, options, to, cause):
    leaking_job()
    before = everything()
    said = export(form, *options, to=to, status=2).stderr
    assert cause in said and "To mend it" in said and everything() == before

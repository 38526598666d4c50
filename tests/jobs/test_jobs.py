"""`memtrace jobs`: what it says of many files is what the other commands say of each."""
import csv
import json
import os
import pwd
import random
import re
import shutil
from pathlib import Path

import h5py
import numpy
import pytest
from harness import (
    BUILD,
    KNOWN,
    MEMTRACE,
    MIB,
    OUTPUT,
    SOURCE,
    Running,
    ask,
    go,
    line_of,
    memtrace,
    run,
    show,
    wait_until,
)
from viewing import NAMES, SHOWN_NAMES, many_jobs

VERSION_1 = SOURCE / "tests/formats/version-1.h5"


def by_file(rows: list[dict]) -> dict[str, dict]:
    return {Path(row["file"]).stem: row for row in rows}


def test_each_row_is_what_peak_leaks_and_oom_say() -> None:
    many_jobs()
    shutil.copy(VERSION_1, "runs")
    jobs = by_file(ask("jobs", "runs")["jobs"])
    verdicts = {"small": "ok", "again": "ok", "large": "ok", "refused": "oom", "failed": "incomplete", "leak0": "leak"}
    assert {name: jobs[name]["verdict"] for name in verdicts} == verdicts
    for job in map(jobs.get, ["large", "refused", "leak0", "version-1"]):
        peak, facts = ask("peak", job["file"]), ask("report", job["file"])["job"]
        node = max(peak["nodes"], key=lambda node: node["peak"])
        assert (job["peak"], job["limit"], job["recommended_mem"]) == (
            node["peak"],
            node["limit"],
            peak["recommended_mem"],
        )
        assert [job[name] for name in ("command", "size", "tags")] == [
            facts[name] for name in ("command", "size", "tags")
        ]
        assert job["leak_verdict"] == ask("leaks", job["file"])["verdict"]
    assert "exited with status 98" in jobs["failed"]["remark"] and jobs["refused"]["program"] == "resident"


def test_one_leak_in_many_jobs_is_one_row_and_a_death_has_its_line() -> None:
    many_jobs()
    said, (truth,) = ask("jobs", "runs"), ask("leaks", "runs/leaks/leak0.h5")["leaks"]
    (leak,), (death,) = said["leaks"], said["deaths"]
    place = ("kind", "function", "file", "line", "module", "via", "component", "label", "bytes_per_s")
    assert [leak[name] for name in place] == [truth[name] for name in place]
    assert (
        sorted(leak["files"]) == sorted(map(str, Path("runs/leaks").iterdir())) and leak["live"] == 40 * truth["live"]
    )
    assert (death["line"], death["files"]) == (line_of("resident.c", "refused"), ["runs/refused.h5"])
    text = show("jobs", "runs")
    assert text.startswith("45 jobs of 2 programs: 1 ran out of memory, 40 leaked, 1 incomplete, 3 ok.")
    assert re.search(r" 40 [\d.]+ MiB \+[\d.]+ MiB/s heap keep_halo oddly_named.py:\d+ oddly_named.py ", text)


def test_groups_have_advice_and_a_move_has_its_site() -> None:
    many_jobs()
    said = ask("jobs", "runs")
    jobs = by_file(said["jobs"])
    groups = {(group["program"], *group["tags"].values()): group for group in said["groups"]}
    assert groups["resident", "a"]["files"] == ["runs/small.h5", "runs/again.h5"]
    assert groups["resident", "a"]["recommended_mem"] == max(
        jobs[name]["recommended_mem"] for name in ("small", "again")
    )
    assert groups["resident",]["at_least"] and not groups["resident", "a"]["at_least"]
    large = jobs["large"]
    assert large["cpus"] == 4 and 0 <= large["recommended_mem_per_cpu"] - large["recommended_mem"] / 4 < 10 * MIB

    (move,) = said["moves"]
    (site,) = move["sites"]
    assert (move["from"], move["file"], site["function"]) == ("runs/again.h5", "runs/large.h5", "hold_heap")
    # These runs end as they touch their last page, so a reading from the middle is carried to the peak.
    assert (site["before"], site["after"]) == pytest.approx((16 * MIB, 48 * MIB), abs=2 * MIB)
    assert len(ask("jobs", "runs", "--ignore-tag", "other,build")["groups"]) == 2


def test_what_was_asked_and_not_used_is_charged_to_each_user_and_program() -> None:
    many_jobs()
    with h5py.File("runs/large.h5", "r+") as file:
        ranks = file["ranks"][:]
        ranks["end_s"] = 7200
        file["ranks"][:] = ranks
    said = ask("jobs", "runs/large.h5", "runs/leaks")
    large = by_file(said["jobs"])["large"]
    assert (large["requested"], large["asked_gib_hours"]) == (2048 * MIB, 4)
    assert large["wasted_gib_hours"] == pytest.approx(2 * (2 - large["peak"] / 1024 / MIB))
    assert [(each["program"], each["jobs"]) for each in said["programs"]] == [("resident", 1), ("oddly_named.py", 40)]
    (user,) = said["users"]
    assert user["user"] == pwd.getpwuid(os.geteuid()).pw_name
    assert user["wasted_gib_hours"] == pytest.approx(sum(job["wasted_gib_hours"] for job in said["jobs"]))


def test_a_file_that_is_broken_foreign_or_unfinished_gets_its_row_and_stops_nothing() -> None:
    job = Running(*memtrace(KNOWN, "stages"))
    whole, chance = VERSION_1.read_bytes(), random.Random(1)
    for number in range(60):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        Path(f"damaged{number}.h5").write_bytes(damaged)
    Path("cut.h5").write_bytes(whole[:5000])
    Path("notes.txt").write_text("no job")
    os.mkfifo("pipe.h5")
    os.symlink(".", "loop")
    with h5py.File("results.h5", "w") as results:
        results.create_dataset("field", (1 << 30,), "u1")[-1] = numpy.uint8(1)
    wait_until(Path(OUTPUT).exists)
    limited = ["prlimit", f"--as={500 * MIB}", MEMTRACE, "jobs", ".", OUTPUT, "absent.h5", "--json"]
    said = json.loads(run(*limited).stdout)
    go()
    job.wait()
    jobs, unreadable = by_file(said["jobs"]), by_file(said["unreadable"])
    assert len(said["jobs"]) + len(said["unreadable"]) == 65 and any(name.startswith("damaged") for name in jobs)
    assert (jobs["job"]["verdict"], jobs["job"]["collection"]) == ("incomplete", "running")
    for name, cause in {
        "cut": "cut short",
        "results": "not a memtrace job file",
        "absent": "No such file",
        "pipe": "cannot read",
    }.items():
        assert cause in unreadable[name]["error"]


@pytest.mark.full
def test_a_file_on_which_hdf5_loops_is_given_up() -> None:
    image = bytearray(VERSION_1.read_bytes())
    first_text = image.index(b"GCOL") + 16
    image[first_text : first_text + 16] = bytes(16)
    Path("a.h5").write_bytes(image)
    said = ask("jobs", "a.h5", VERSION_1)
    assert len(said["jobs"]) == 1 and "damaged" in said["unreadable"][0]["error"]


def with_odd_names() -> None:
    for number, name in enumerate([*NAMES, 'a"b\\c', "\udcff", "\udcfe"]):
        os.symlink(KNOWN, name.replace("/", "|"))
        run(
            MEMTRACE,
            "-o",
            f"odd{number}.h5",
            "--mem-limit",
            "1G",
            "--tag",
            "n==1+1",
            "./" + name.replace("/", "|"),
            "functions",
            env={"SLURM_JOB_USER": name},
        )
    Path("=broken\x1b.h5").touch()


def samples(file: str) -> dict[tuple[str, str], float]:
    lines = [line for line in Path(file).read_text().splitlines() if not line.startswith("#")]
    found = [re.fullmatch(r'(\w+)((?:[{,]\w+="(?:[^"\\]|\\["\\])*")*}?) (\S+)', line).groups() for line in lines]
    assert len({sample[:2] for sample in found}) == len(found)
    return {(name, labels): float(value) for name, labels, value in found}


def test_the_table_and_the_metrics_have_the_jsons_figures_and_names_stay_text() -> None:
    many_jobs()
    with_odd_names()
    said = ask("jobs", ".", "--csv", "jobs.csv", "--prometheus", "jobs.prom")
    with open("jobs.csv", newline="", encoding="utf-8") as file:
        *rows, broken = csv.DictReader(file, strict=True)
    for row, job in zip(rows, said["jobs"], strict=True):
        assert (row["file"], row["verdict"], row["peak_bytes"]) == (job["file"], job["verdict"], str(job["peak"] or ""))
    assert (broken["file"], broken["verdict"]) == ("'=broken\\x1b.h5", "unreadable")
    assert not re.search(r"""(^|[,;])[ "]*([=+@]|-[^\d])""", Path("jobs.csv").read_text(), re.MULTILINE)
    text = run(MEMTRACE, "jobs", ".", "--all").stdout
    assert "\x1b" not in text and all(name in text for name in SHOWN_NAMES)

    metrics = samples("jobs.prom")

    def summed(name: str, label: str = "") -> float:
        return sum(value for key, value in metrics.items() if key[0] == f"memtrace_{name}" and label in key[1])

    assert {name: summed("jobs", f'verdict="{name}"') for name in said["total"]["verdicts"]} == said["total"][
        "verdicts"
    ]
    assert summed("wasted_byte_seconds") == pytest.approx(said["total"]["wasted_gib_hours"] * 3600 * 1024 * MIB)
    assert (summed("leaked_bytes", 'function="keep_halo"'), summed("unreadable_files")) == (said["leaks"][0]["live"], 1)
    assert summed("jobs", r'user="a\"b\\c"') == 1


@pytest.mark.full
def test_promtool_accepts_the_metrics() -> None:
    many_jobs()
    with_odd_names()
    os.mkdir("none")
    for folder in (".", "none"):
        run(MEMTRACE, "jobs", folder, "--prometheus", "jobs.prom")
        with open("jobs.prom") as metrics:
            checked = run(BUILD / "prometheus/usr/bin/promtool", "check", "metrics", stdin=metrics)
        assert checked.stdout + checked.stderr == ""


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["absent"], "absent does not exist"),
        ([VERSION_1, "--csv", "absent/jobs.csv"], "No such file"),
        ([VERSION_1, "--html", " "], "the name is empty"),
        ([VERSION_1, "--prometheus", VERSION_1], "is an HDF5 file"),
    ],
)
def test_bad_usage_is_refused(arguments: list, cause: str) -> None:
    said = show("jobs", *arguments, status=2)
    assert cause in said and "To mend it" in said

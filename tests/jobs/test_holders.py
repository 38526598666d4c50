"""Whether growing blocks are lost or held, and by what. The programs' functions are named for the right answer."""
import collections
import os
import re
import signal
import subprocess
import sys

import footprint
import pytest
from harness import (
    EXAMPLES,
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    SOURCE,
    Report,
    Running,
    ask,
    go,
    line_of,
    memtrace,
    profile,
    read_whole,
    ready,
    report_when,
    run,
    show,
)
from viewing import exported

HOLDERS = PROGRAMS / "holders"
TEXT = (SOURCE / "tests/programs/holders.cpp").read_text()
SITES = {*re.findall(r"^SITE\((\w+)\)", TEXT, re.M), "held_mapping", "lost_mapping"}
ANSWERS = {"lost": "lost", "held": "held", "mixed": "mixed", "hidden": None}
RIGHT = {site: ANSWERS[site.split("_")[0]] for site in SITES}
UNTIL_GO = [HOLDERS, 6000, 10000, "return"]
PYTHONS = [sys.executable, *filter(None, os.environ.get("MEMTRACE_PYTHONS", "").split(":"))]


def by_function(leaks):
    return {leak["function"]: leak for leak in leaks}


def states(leaks):
    return {function: leak["state"] for function, leak in by_function(leaks).items() if function in SITES}


def names(leak):
    return [link["name"] for link in leak["held_by"]]


def has_all_leaks(report):
    return SITES <= by_function(report["leaks"]).keys()


def scan_now():
    report_when(has_all_leaks)
    return ask("ctl", "holders", OUTPUT)["leaks"]


def states_of_sites():
    """From the last scan's own table, for the sites that a short or thinly sampled run may not call leaks."""
    tables = read_whole()
    sums = collections.defaultdict(collections.Counter)
    for row in tables["holdings"]:
        here = tables["symbols"][tables["symbols"]["location"] == tables["frames"][row["stack"]]["location"]]
        for function in {tables["names"][symbol["function"]]["text"].decode() for symbol in here} & SITES:
            sums[function].update({part: int(row[part]) for part in ("lost", "held", "unknown")})
    return {site: {part: count / parts.total() for part, count in parts.items()} for site, parts in sums.items()}


def test_of_two_lines_that_grow_alike_one_is_lost_and_one_is_held_by_a_global():
    leaks = by_function(profile("--holders", EXAMPLES / "lost_or_held")["leaks"])
    assert (leaks["make_scratch"]["state"], names(leaks["make_scratch"])) == ("lost", [])
    assert (leaks["make_field"]["state"], names(leaks["make_field"])) == ("held", ["std::vector", "history"])
    assert {row["function"]: row["state"] for row in exported("leaks")} == {
        name: leak["state"] for name, leak in leaks.items()
    }
    assert exported("holders")[-1]["name"] == "history"
    assert re.search(r"since [\d.]+ m?s, (lost|held by the global `history`)", show("top"))
    # The wait for the scan is no lull in their growth.
    assert ask("leaks")["window_s"][1] <= leaks["make_scratch"]["scan"]["time_s"]


def test_each_leak_is_lost_or_held_with_its_chain_though_the_program_lets_go_as_it_ends():
    job = Running(*memtrace("--holders", *UNTIL_GO))
    report_when(lambda report: has_all_leaks(report) and all(leak["scan"] for leak in report["leaks"]))
    go()
    job.wait()
    leaks = by_function(Report()["leaks"])
    assert states(leaks.values()) == RIGHT
    assert all(leaks[site]["held_by"] == [] for site in SITES if RIGHT[site] == "lost")

    vector, root = leaks["held_by_vector"]["held_by"]
    assert (vector["name"], vector["line"]) == ("std::vector", line_of("holders.cpp", "history"))
    assert (root["link"], root["name"]) == ("global", "history") and leaks["held_by_vector"]["scan"]["at_end"]
    links, root = leaks["held_by_list"]["held_by"]
    assert (links["line"], root["name"]) == (line_of("holders.cpp", "link"), "first_link")
    assert links["count"] == pytest.approx(leaks["held_by_list"]["count"], rel=0.3)
    assert names(leaks["held_by_map"]) == ["std::map", "by_step"]
    assert names(leaks["held_by_object"]) == ["std::vector", "Observer", "observer"]
    assert names(leaks["held_by_thread_local"]) == ["std::vector", "of_this_thread"]
    assert names(leaks["held_by_its_middle"])[-1] == "middles"
    assert names(leaks["held_mapping"])[-1] == "mappings"
    assert names(leaks["mixed_halves"])[-1] == "every_other"
    assert [link["kind"] for link in leaks["held_by_mapping"]["held_by"]] == ["mapped", None]
    for site, function in ("held_by_main", "main"), ("held_by_other_thread", "work_beside"):
        assert leaks[site]["held_by"][-1]["function"] == function
    assert not leaks["held_by_main"]["scan"]["at_end"]

    text = show("leaks", OUTPUT, "--all")
    assert f"<- `std::vector` made at holders.cpp:{vector['line']} <- the global `history`" in text
    assert "nothing pointed to these blocks" in text and "paused its rank for" in text and "--holders" not in text


def test_a_live_job_is_scanned_on_request_through_blocks_that_were_not_sampled():
    job = Running(*memtrace("--sample", "24K", *UNTIL_GO))
    report = report_when(has_all_leaks)
    assert all((leak["state"], leak["held_by"], leak["scan"]) == (None, [], None) for leak in report["leaks"])
    assert "memtrace ctl holders FILE" in show("leaks")

    text = show("ctl", "holders", OUTPUT)
    assert re.search(r"Scanned rank 0, with a pause of \d", text) and "the global `first_link`" in text
    shares = states_of_sites()
    for site in SITES - {"mixed_halves"}:
        assert shares[site][RIGHT[site] or "unknown"] >= 0.9, site
    leaks = by_function(ask("ctl", "holders", OUTPUT)["leaks"])
    assert names(leaks["held_by_map"])[-1] == "by_step"
    go()
    job.wait()
    assert len(read_whole()["scans"]) == 2


def test_after_an_attach_blocks_from_before_it_hold_those_from_after():
    program = Running(*UNTIL_GO)
    command = Running(MEMTRACE, "attach", "-o", OUTPUT, "--pid", ready())
    leaks = scan_now()
    # Nothing says where a mapping from before the attach begins or ends.
    assert states(leaks) == RIGHT | {"held_by_mapping": None}
    assert names(by_function(leaks)["held_by_object"]) == ["std::vector", "Observer", "observer"]
    os.killpg(command.pid, signal.SIGINT)
    command.wait()
    go()
    program.wait()


@pytest.mark.parametrize(
    "allocator",
    [
        "libjemalloc.so.2",
        pytest.param("libtcmalloc_minimal.so.4", marks=pytest.mark.full),
        pytest.param("libmimalloc.so.2", marks=pytest.mark.full),
    ],
)
def test_under_another_allocator_it_may_not_know_but_is_never_wrong(allocator):
    job = Running(*memtrace("--sample", "24K", *UNTIL_GO), env={"LD_PRELOAD": allocator})
    ready()
    report_when(lambda report: all(report.totals(site)[2] > 1_000_000 for site in SITES))
    show("ctl", "holders", "--ranks", "0", OUTPUT)
    go()
    job.wait()
    shares = states_of_sites()
    assert all(shares[site]["lost"] == 0 for site in SITES if RIGHT[site] in ("held", None))
    assert shares["lost_outright"]["held"] < 0.1


def lost_by_valgrind(command):
    options = ["--leak-check=full", "--show-leak-kinds=definite,indirect", "--num-callers=2", "--undef-value-errors=no"]
    return re.findall(r"in ([\d,]+) blocks are \w+ lost.*\n.*\n.*: (\w+)", run("valgrind", *options, *command).stderr)


def lost_by_leak_sanitizer(command):
    library = subprocess.check_output(["gcc", "-print-file-name=liblsan.so"], text=True).strip()
    report = run(*command, env={"LD_PRELOAD": library, "LSAN_OPTIONS": "exitcode=0"}).stderr
    return re.findall(r"in (\d+) object\(s\) allocated from:\n.*\n.* in (\w+)", report)


@pytest.mark.parametrize("checker", [lost_by_valgrind, lost_by_leak_sanitizer])
def test_other_checkers_give_the_answers_that_the_scan_is_held_to(checker):
    steps = 100
    lost = collections.Counter()
    for count, function in checker([HOLDERS, steps, 0, "stay"]):
        lost[function] += int(count.replace(",", ""))
    # Neither follows mappings, and LeakSanitizer does not look for pointers in one.
    unseen = {"held_mapping", "lost_mapping"} | ({"held_by_mapping"} if checker is lost_by_leak_sanitizer else set())
    for site in SITES - unseen:
        share = lost[site] / (steps * (2 if site in ("lost_in_a_ring", "lost_but_for_freed_memory") else 1))
        # Both call a block lost whose pointer is not plain.
        expected = {"lost": 1, "held": 0, "mixed": 0.5, None: 1}[RIGHT[site]]
        assert share == pytest.approx(expected, abs=0.1), site


@pytest.mark.parametrize("python", PYTHONS)
def test_pythons_chains_have_names_and_none_of_its_data(python):
    if run(python, "-V").stdout.startswith("Python 3.10."):
        pytest.skip("memtrace cannot read it, and test_python.py checks that it says so")
    main = "__main__"
    chains = {
        "by_global": [("object", "list", None), ("global", "kept", main)],
        "by_class": [
            ("object", "list", None),
            ("class_attribute", "entries", "Registry"),
            ("global", "Registry", main),
        ],
        "by_instance": [
            ("object", "collections.deque", None),
            ("attribute", "history", "Trainer"),
            ("global", "trainer", main),
        ],
        "by_instance_dict": [("object", "list", None), ("attribute", "later", "Trainer"), ("global", "opened", main)],
        "by_slot": [("object", "list", None), ("attribute", "größe", "Slotted"), ("global", "slotted", main)],
        "by_key": [("object", "list", None), ("key", "losses", "dict"), ("global", "by_name", main)],
        "by_many_keys": [("object", "dict", None), ("global", "by_secret", main)],
        "by_graph": [("attribute", "block", "Step"), ("attribute", "before", "Step"), ("global", "last", main)],
        "by_local": [("object", "list", None), ("local", "outputs", "train")],
        "by_address": [("object", "list", None), ("global", "addresses", main)],
    }
    job = Running(*memtrace("--holders", python, SOURCE / "tests/programs/holders.py", 6000))

    def has_every_answer(report):
        leaks = by_function(report["leaks"])
        return all(function in leaks and leaks[function]["state"] for function in [*chains, "lost"])

    report_when(has_every_answer)
    go()
    job.wait()
    leaks = by_function(Report()["leaks"])
    for function, chain in chains.items():
        found = [(link["link"], link["name"], link["owner"]) for link in leaks[function]["held_by"]]
        assert leaks[function]["state"] == "held" and found[1:] == chain, function
        assert found[0][1] == ("int" if function == "by_address" else "bytearray")
    assert leaks["lost"]["state"] == "lost"
    tables = read_whole()
    assert [b"shutting down" in scan["problem"] for scan in tables["scans"] if scan["at_end"]] == [True]
    assert b"small" in tables["holder_links"]["name"]
    assert not any(b"password" in name for name in tables["holder_links"]["name"])


@pytest.mark.full
def test_a_kept_autograd_graph_is_held_by_the_sum_of_the_losses():
    folder, _ = footprint.from_conda_forge("pytorch-cpu=2")
    command = [folder / "bin/python", SOURCE / "examples/kept_graph.py", 6000]
    job = Running(*memtrace(*command), env={"OMP_NUM_THREADS": 1})
    report_when(lambda report: "Trainer.validate" in by_function(report["leaks"]))
    leak = by_function(ask("ctl", "holders", OUTPUT)["leaks"])["Trainer.validate"]
    os.killpg(job.pid, signal.SIGTERM)
    job.wait(-signal.SIGTERM)
    assert leak["state"] == "held" and names(leak)[-3:] == ["Tensor", "total_loss", "trainer"]
    assert max(leak["held_by"], key=lambda link: link["count"])["name"].endswith("::AddBackward0")


def test_only_the_ranks_that_grow_are_scanned_and_before_mpi_is_finalized():
    report = profile("--holders", EXAMPLES / "halo_leak", ranks=3)
    (leak,) = report["leaks"]
    assert (leak["state"], leak["ranks"], leak["scan"]["ranks"], leak["scan"]["at_end"]) == ("lost", [2], [2], True)
    tables = read_whole()
    assert {tables["processes"][scan["process"]]["rank"] for scan in tables["scans"] if scan["at_end"]} == {2}


def test_pages_that_a_forked_child_shares_stay_shared():
    script = (
        "import os, time; block = b'x' * (64 << 20); child = os.fork()\n"
        "if child: print(os.getpid(), flush=True)\n"
        "while not os.path.exists('go'): time.sleep(0.02)"
    )
    job = Running(*memtrace(sys.executable, "-c", script))
    report_when(lambda report: job.stdout and report.sites)
    show("ctl", "holders", "--ranks", "0", OUTPUT)
    assert read_whole()["scans"]["read"].max() > 64 * MIB
    rss, pss = footprint.rss_and_pss([int(job.stdout)])
    assert rss - pss > 32 * MIB
    go()
    job.wait()


def test_a_job_without_a_leak_is_left_alone_and_a_traced_one_says_why_it_cannot_be_scanned():
    job = Running(*memtrace(HOLDERS, 6000, 10_000_000, "return"))
    pid = ready()
    report_when(lambda report: report.sites)
    assert "No rank was scanned" in show("ctl", "holders", OUTPUT)
    assert "no rank 3" in show("ctl", "holders", "--ranks", "3", OUTPUT, status=2)
    seize = f"import ctypes, time; print(ctypes.CDLL(None).ptrace(0x4206, {pid}, 0, 0), flush=True); time.sleep(600)"
    tracer = Running(sys.executable, "-c", seize)
    report_when(lambda _: tracer.stdout)
    assert f"already traced by pid {tracer.pid}" in show("ctl", "holders", "--ranks", "0", OUTPUT, status=2)
    assert job.process.poll() is None

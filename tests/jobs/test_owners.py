"""Memory that is not in a leaked allocation: its owner at the peak, and its cause if it grows."""
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import (
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    Running,
    ask,
    go,
    helper,
    line_of,
    memtrace,
    mpirun,
    own_processes,
    ready,
    report_when,
    run,
    show,
    wait_until,
)
from own_kernel import on_own_kernel

OWNERS = PROGRAMS / "owners"


def mebibytes(size):
    return pytest.approx(size * MIB, rel=0.05, abs=2 * MIB)


@pytest.fixture
def ram_folder():
    folder = tempfile.mkdtemp(dir="/dev/shm")
    yield folder
    shutil.rmtree(folder)


def side_by_side(**scenarios):
    """Each mostly sleeps. Its file is named after it."""
    for job in [Running(MEMTRACE, "-o", name, OWNERS, *words) for name, words in scenarios.items()]:
        job.wait()


def only_growth(file):
    (leak,) = ask("leaks", file)["leaks"]
    return leak


def account(file=OUTPUT):
    """The largest rank, once its owners are seen to add up to its peak."""
    rank = max(ask("peak", file, "--all")["ranks"], key=lambda rank: rank["peak"])
    needed = [owner for owner in rank["owners"] if owner["owner"] not in ("file", "memtrace")]
    assert sum(owner["resident"] for owner in needed) == pytest.approx(rank["peak"], abs=4096)
    assert rank["parts_total"] - rank["parts"]["memtrace"] == pytest.approx(rank["peak"], abs=4096)
    return rank


def hold_until(condition, *command, output=OUTPUT):
    """Runs a program that waits at its peak, until its first rank meets the condition."""
    job = Running(MEMTRACE, "-o", output, *command)
    ready()
    wait_until(lambda: Path(output).exists() and condition(ask("peak", output)["ranks"][0]))
    go()
    job.wait()
    os.remove("go"), os.remove("ready.0")
    return job


def test_pages_that_are_copied_after_a_fork_count_and_name_their_block():
    side_by_side(**{writer: ["forked", writer] for writer in ("workers", "parent", "nobody")})
    leak = only_growth("workers")
    assert (leak["cause"], leak["line"]) == ("copy_on_write", line_of("owners.c", "table"))
    rank = account("workers")
    assert (rank["peak"], rank["parts"]["copy_on_write"]) == (mebibytes(201), mebibytes(150))
    assert ask("peak", "workers")["recommended_mem"] > 220 * MIB
    assert (only_growth("parent")["cause"], account("parent")["peak"]) == ("copy_on_write", mebibytes(101))
    assert (ask("leaks", "nobody")["verdict"], account("nobody")["peak"]) == ("none", mebibytes(51))


def test_files_in_ram_count_for_the_job_that_wrote_them(ram_folder):
    Path(ram_folder, "earlier").write_bytes(bytes(30 * MIB))
    side_by_side(kept=["files", ram_folder, 1000], nameless=["nameless_file"], bystander=["threads", "joined"])
    for file, label in (("kept", f"{ram_folder}/batch-*"), ("nameless", "/memfd:journal")):
        leak = only_growth(file)
        assert (leak["cause"], leak["kind"]) == ("files_in_ram", "file") and leak["label"].startswith(label)
        rank = account(file)
        assert (rank["peak"], rank["parts"]["files_in_ram"]) == (mebibytes(101), mebibytes(100))
    assert f"such as {ram_folder}/batch-0" in show("leaks", "kept")
    assert ask("leaks", "bystander")["verdict"] == "none" and account("bystander")["peak"] < 4 * MIB


def test_a_file_that_was_filled_through_a_mapping_between_two_readings_counts_once(ram_folder):
    job = Running(*memtrace(OWNERS, "mapped_file", f"{ram_folder}/table"))
    ready()
    wait_until(Path(OUTPUT).exists)
    os.kill(helper("agent", 0), signal.SIGSTOP)
    go()
    ready(1)
    os.kill(helper("agent", 0), signal.SIGCONT)
    wait_until(lambda: ask("peak")["ranks"][0]["peak"] > 50 * MIB)
    Path("end").touch()
    job.wait()
    assert account()["peak"] == mebibytes(61)


def test_a_fragmented_heap_names_the_blocks_that_pin_it_and_rotating_files_are_no_growth(ram_folder):
    side_by_side(heap=["pinned_heap"], arena=["pinned_arena"], rotating=["files", ram_folder, 8])
    for file in ("heap", "arena"):
        leak = only_growth(file)
        assert (leak["cause"], leak["line"]) == ("allocator", line_of("owners.c", "pin"))
        assert "malloc_trim" in leak["note"] and ("MALLOC_ARENA_MAX" in leak["note"]) == (file == "arena")
        rank = account(file)
        assert rank["parts"]["allocator"] > 0.9 * rank["peak"] > 50 * MIB
    assert ask("leaks", "rotating")["verdict"] == "none" and account("rotating")["peak"] < 12 * MIB


def test_stacks_name_the_call_that_started_their_threads_also_beside_a_large_reservation():
    side_by_side(
        unjoined=["threads", "unjoined"], waiting=["threads", "waiting"], beside=["beside_a_reservation", "unjoined"]
    )
    for file, remedy in (("unjoined", "never joined"), ("waiting", "still run"), ("beside", "never joined")):
        leak = only_growth(file)
        assert (leak["cause"], leak["kind"], leak["line"]) == (
            "thread_stacks",
            "thread_stack",
            line_of("owners.c", "thread"),
        )
        assert remedy in leak["note"] and account(file)["parts"]["stacks"] == pytest.approx(52 * MIB, rel=0.1)


def test_filling_what_was_reserved_is_growth_at_its_line_or_symbol():
    side_by_side(reservation=["filled_reservation"], array=["filled_array"])
    leak = only_growth("reservation")
    assert (leak["cause"], leak["line"]) == ("first_touch", line_of("owners.c", "reserve"))
    leak = only_growth("array")
    assert (leak["cause"], leak["kind"], leak["label"]) == ("first_touch", "static", "grid")
    assert leak["bytes_per_s"] == pytest.approx(20 * MIB, rel=0.2)


def test_a_static_array_is_named_and_a_mapped_file_is_no_part_of_the_need():
    Path("train.bin").write_bytes(bytes(80 * MIB))
    job = hold_until(lambda rank: (rank["reclaimable"] or 0) > 78 * MIB, OWNERS, "unallocated")
    assert re.search(r"Beside its sites, at its peak: [\d.]+ MiB static grid", show("top"))
    assert "static grid" in job.stderr and "unattributed" not in job.stderr
    result = ask("peak")
    assert [(site["kind"], site["label"], site["resident"], site["reclaimable"]) for site in result["sites"][:2]] == [
        ("static", "grid", mebibytes(100), False),
        ("file", str(Path("train.bin").resolve()), mebibytes(80), True),
    ]
    assert account()["peak"] == mebibytes(101) and result["recommended_mem"] < 200 * MIB


def test_an_array_of_a_fortran_module_is_named():
    run(*memtrace(PROGRAMS / "automatic_array", "module"))
    largest = account()["owners"][0]
    assert (largest["label"], largest["resident"]) == ("fields::field", mebibytes(64))


def test_page_tables_count():
    hold_until(lambda rank: rank["peak"] > 63 * MIB, OWNERS, "scattered")
    parts = account()["parts"]
    assert (parts["page_tables"], parts["mapped"]) == (mebibytes(32), mebibytes(32))


def test_sites_are_ranked_and_compared_by_what_is_resident():
    for name, reserved, touched in (("small", 16, 2), ("reserving", 512, 2), ("touching", 512, 60)):

        def is_read(rank):
            """A last rise of 2% is too small to be read anew, and the start-up's brief pages are in no reading."""
            mapped = rank["parts"]["mapped"] or 0
            return mapped >= 0.95 * touched * MIB and rank["parts_carried"] < 1.5 * MIB + 0.02 * rank["peak"]

        job = hold_until(is_read, OWNERS, "sparse", reserved, touched, output=name)
        order = ["reserve", "hold_heap"] if touched > 20 else ["hold_heap", "reserve"]
        assert [site["function"] for site in ask("peak", name)["sites"][:2]] == order
        assert job.stderr.index(order[0]) < job.stderr.index(order[1])
    assert ask("diff", "small", "reserving", "--check")["verdict"] == "none"
    (site,) = [
        site for site in ask("diff", "reserving", "touching", "--check", status=1)["sites"] if site["regression"]
    ]
    assert (site["function"], site["resident_before"], site["resident_after"]) == (
        "reserve",
        mebibytes(2),
        mebibytes(60),
    )


def test_every_command_counts_a_block_that_was_filled_after_the_last_reading():
    job = Running(*memtrace(OWNERS, "filled_at_the_end"))
    pid, agent = ready(), helper("agent", 0)
    wait_until(Path(OUTPUT).exists)
    show("ctl", "snapshot", OUTPUT)
    shutil.copy(OUTPUT, "before.h5")
    os.kill(agent, signal.SIGSTOP)
    go()
    wait_until(lambda: pid not in own_processes(), "the program's end")
    os.kill(agent, signal.SIGCONT)
    job.wait()
    assert account()["owners"][0]["resident"] == mebibytes(96)
    (site,) = [site for site in ask("diff", "before.h5", OUTPUT)["sites"] if site["function"] == "reserve"]
    assert (site["resident_before"], site["resident_after"]) == (mebibytes(16), mebibytes(96))


def test_the_parts_are_those_of_a_spike_that_no_reading_met():
    run(*memtrace("--interval", "10s", PROGRAMS / "resident", "spike"))
    rank = account()
    assert (rank["owners"][0]["function"], rank["parts"]["heap"]) == ("spike_once", mebibytes(104))


def test_what_was_there_before_an_attach_is_called_that():
    job = Running(PROGRAMS / "resident", "hold_and_wait", 80)
    run(MEMTRACE, "attach", "--pid", ready(), "--duration", "1", "-o", OUTPUT)
    go()
    job.wait()
    parts = account()["parts"]
    assert parts["before_attach"] == mebibytes(80) and parts["allocator"] < MIB


def test_ranks_that_share_a_segment_inherit_neither_its_pages_nor_another_jobs_file(ram_folder):
    Path(ram_folder, "another").write_bytes(bytes(50 * MIB))
    job = Running(*mpirun(2, *memtrace(OWNERS, "outliving", f"{ram_folder}/window")))
    ready(0), ready(1)
    report_when(lambda report: len(report.ranks) == 2)
    show("ctl", "snapshot", OUTPUT)  # the first to touch a page had all of it until now
    go()
    wait_until(lambda: ask("peak")["nodes"][0]["peak"] > 138 * MIB)
    Path("end").touch()
    job.wait()
    result = ask("peak")
    peaks = [rank["peak"] for rank in result["ranks"]]
    assert peaks == [mebibytes(71)] * 2 and sum(peaks) >= result["nodes"][0]["peak"] == mebibytes(141)


@pytest.mark.full
def test_the_peak_and_the_advice_hold_under_a_real_control_group():
    """The truth is the kernel's count for a run without memtrace, whose code is in the page cache already."""
    scenarios = {
        "forked": "forked workers",
        "files": "files /dev/shm 1000",
        "pinned": "pinned_heap",
        "threads": "threads unjoined",
        "array": "filled_array",
        "reservation": "filled_reservation",
    }
    script = """
        memtrace=$1 program=$2; shift 2; cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; cd "$CLUSTER_DIR"
        within() {
          mkdir /sys/fs/cgroup/$1; echo $2 >/sys/fs/cgroup/$1/memory.max
          sh -c 'echo $$ >/sys/fs/cgroup/$0/cgroup.procs; shift; exec "$@"' "$@"
        }
        while [ $# -gt 0 ]; do
          $memtrace -q -o $1.h5 $program $2
          within $1 max $program $2
          cat /sys/fs/cgroup/$1/memory.peak >$1.truth
          advice=$($memtrace peak $1.h5 --json | grep -oP '"recommended_mem": *\\K\\d+')
          within $1.advised $advice $memtrace -q -o /tmp/$1.h5 $program $2
          shift 2
        done
    """
    words = [word for pair in scenarios.items() for word in pair]
    # Huge pages come by the luck of the addresses, and the kernel does without them under a limit.
    on_own_kernel(script, MEMTRACE, OWNERS, *words, boot="transparent_hugepage=never", steady=True, timeout=1200)
    for name in scenarios:
        truth, peak = int(Path(f"{name}.truth").read_text()), account(f"{name}.h5")["peak"]
        print(f"{name}: {peak / MIB:.1f} MiB, where the kernel counted {truth / MIB:.1f}")
        # The kernel also counts its own records, such as a stack for each thread.
        assert truth * 0.98 - 2 * MIB <= peak <= truth * 1.1


@pytest.mark.full
def test_static_data_is_told_from_the_heap_where_addresses_are_not_randomised():
    script = 'grep -q 0 /proc/sys/kernel/randomize_va_space; "$@"'
    on_own_kernel(script, *memtrace(PROGRAMS / "automatic_array", "module"), steady=True)
    largest = account()["owners"][0]
    assert (largest["label"], largest["resident"]) == ("fields::field", mebibytes(64))

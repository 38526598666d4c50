"""Control groups, the OOM killer, Slurm, Yama, hidepid, huge pages and NFS on a real kernel, as an ordinary user.
Each test is one boot, whose script in tests/cluster/kernel leaves a folder for each case."""
import json
import re
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, MIB, OUTPUT, SOURCE, Report, ask, line_of, show
from own_kernel import on_own_kernel

pytestmark = pytest.mark.full
SCRIPTS = SOURCE / "tests/cluster/kernel"
TAKE = line_of("resident.c", "take")
NFS_MODULES = "sunrpc grace lockd nfs_acl auth_rpcgss nfsd dns_resolver nfs nfsv4"


def boot(script, *arguments, unpacked=None, shown=(), **options):
    shown = [SCRIPTS, *shown]
    if unpacked:
        if not (BUILD / unpacked).exists():
            pytest.skip(f"needs packages: run tests/cluster/unpack-{unpacked}.sh {BUILD / unpacked}")
        shown.append((BUILD / unpacked).resolve())
    print(on_own_kernel('exec "$@"', SCRIPTS / script, BUILD, *arguments, show=shown, timeout=1800, **options))


class Case:
    def __init__(self, name):
        self.folder = Path(name)
        self.file = self.folder / OUTPUT

    def text(self, name):
        return " ".join((self.folder / name).read_text().split())

    def answer(self, name):
        """What a command said in the emulated machine."""
        return json.loads(self.text(f"{name}.json"))

    def count(self, name, field):
        return int(re.search(rf"\b{field}:? (\d+)", self.text(name))[1])

    def ask(self, command):
        return ask(command, self.file)

    def report(self):
        return Report(file=self.file)

    def assert_every_block_is_there(self):
        """Each rank may have been killed between getting a block and counting it."""
        counts = [path.stat().st_size for path in self.folder.glob("taken.*")]
        assert sum(counts) <= self.report().site("take_one")["live"] / MIB <= sum(counts) + len(counts)
        assert not list(self.folder.glob(".memtrace*"))


def assert_filled(result, limit_mib, certain):
    assert (result["verdict"], result["limit"], result["certain"]) == ("host_heap", limit_mib * MIB, certain)
    assert result["sites"][0]["line"] == result["recent_growth"][0]["line"] == TAKE


def assert_stops_at_limit(result, limit_mib):
    assert_filled(result, limit_mib, certain=False)
    assert result["collection"] == "dead" and result["recover"]["command"][:2] == ["memtrace", "recover"]
    print(f"last seen at {result['used'] / MIB:.0f} of {limit_mib} MiB")
    assert result["used"] > result["limit"] / 2


def test_control_groups_of_version_2():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, open(f"{folder}/large", "w") as large:
        Path(folder).chmod(0o755)
        large.truncate(120 * MIB)
        boot("groups-2.sh", large.name, shown=[folder], modules="zsmalloc zram")
    alone = Case("alone")
    assert_filled(alone.ask("oom"), 300, certain=True)
    assert alone.report().ends() == [("oom", 9)] and alone.count("events", "oom_kill") == 1
    helpers = re.findall(r"memtrace\S* (\d+)", alone.text("helpers"))
    print("KiB that cannot be reclaimed:", alone.text("helpers"))
    assert len(helpers) >= 3 and sum(map(int, helpers)) < 16 * 1024
    assert sorted(Case("privileged").text("scores").split()) == sorted(
        "memtrace-agent -999 memtrace-aggreg -999 resident 0".split()
    )

    together = Case("together")
    assert together.count("events", "oom_group_kill") == 1
    assert_stops_at_limit(together.answer("before"), 400)
    assert "the data stops at the limit on localhost" in together.text("before.txt")
    assert together.answer("leaks")["verdict"] != "none"
    assert_filled(together.ask("oom"), 400, certain=True)
    together.assert_every_block_is_there()
    assert together.file.read_bytes() == (together.folder / "once.h5").read_bytes()
    assert "No leak" not in show("leaks", together.file)

    next_job = Case("next_job")
    assert_filled(next_job.ask("oom"), 400, certain=True)
    next_job.assert_every_block_is_there()
    assert next_job.report().ends() == [("oom", 9)] * 2 and next_job.text("left") == ""

    for result in (Case("nested").answer("before"), Case("nested").ask("oom")):
        assert (result["verdict"], result["limit"]) == ("other_process", 200 * MIB)
        assert result["other_processes"][0]["pid"] == int(Case("nested").text("other/ready.0"))

    cache = Case("cache")
    assert cache.count("events", "max") > 0
    assert [cache.answer("before")[field] for field in ("verdict", "collection", "danger")] == ["unknown", "dead", None]

    swap = Case("swap")
    assert_stops_at_limit(swap.answer("before"), 100)
    swap.assert_every_block_is_there()
    assert swap.report().site("take_one")["live"] > 120 * MIB

    high = Case("high")
    assert high.count("events", "high") > 0 and "memory.high of 80.0 MiB" in high.report().warnings
    assert high.ask("oom")["verdict"] == "none" and high.ask("peak")["recommended_mem"] > 108 * MIB


def test_control_groups_of_version_1():
    boot("groups-1.sh", modules="zsmalloc zram")
    assert_filled(Case("alone").ask("oom"), 120, certain=True)
    assert Case("alone").count("events", "oom_kill") == 1
    assert_stops_at_limit(Case("together").answer("before"), 120)
    Case("together").assert_every_block_is_there()
    assert_filled(Case("swap").ask("oom"), 100, certain=True)
    assert Case("swap").report().site("take_one")["live"] > 120 * MIB


@pytest.mark.parametrize("version", [1, 2])
def test_slurm_with_control_groups(version):
    boot("slurm.sh", version, unpacked="slurm", modules="overlay dummy")
    for name in ["one_task"] + (["by_epilog", "by_task_epilog", "by_nobody"] if version == 2 else []):
        case = Case(name)
        assert case.text("state") == "OUT_OF_MEMORY", name
        assert_filled(case.answer("after"), 200, certain=True)
        assert "cancelled" not in show("report", case.file)
        if name == "by_nobody":
            assert case.answer("after")["slurm_state"] == "OUT_OF_MEMORY" and case.answer("after")["recover"]
        else:
            case.assert_every_block_is_there()
            assert case.text("left") == "", name


def test_yama_hidepid_and_huge_pages():
    boot("restrictions.sh")
    for scope in (1, 2):
        refused = Case(f"refused_{scope}")
        assert refused.text("status") == "2" and f"kernel.yama.ptrace_scope is {scope}" in refused.text("attach.txt")
        assert "ptrace_scope" in refused.text("doctor.txt")
        dormant = Case(f"dormant_{scope}")
        assert dormant.report().job["complete"] and dormant.report().sites_in("keep_a_block")
        leaks = {leak["function"]: leak["state"] for leak in Case(f"holders_{scope}").ask("leaks")["leaks"]}
        assert (leaks["make_scratch"], leaks["make_field"]) == (("lost", "held") if scope == 1 else (None, None))
    assert "ptrace_scope is 2" in show("leaks", Case("holders_2").file)

    assert Case("hidden_attach").report().job["complete"] and "pid 1" in Case("hidden_attach").text("other.txt")
    assert_filled(Case("hidden_death").ask("oom"), 120, certain=True)

    for name, field in (("transparent", "AnonHugePages"), ("explicit", "Private_Hugetlb")):
        case = Case(name)
        (rank,) = case.ask("peak")["ranks"]
        assert rank["huge_pages"] == pytest.approx(case.count("truth", field) * 1024, abs=4 * MIB)
        assert rank["huge_pages"] > 90 * MIB and case.report().site("map")["live"] == 128 * MIB
        # Explicit ones come from a pool that no memory limit counts.
        assert rank["peak"] == pytest.approx(case.count("truth", "Pss") * 1024, abs=6 * MIB)


def test_the_output_on_nfs():
    boot("nfs.sh", unpacked="nfs", modules=f"overlay dummy {NFS_MODULES}")
    live = Case("live")
    print(f"the reader saw both ranks {int(live.text('met')) - int(live.text('began'))} s after the second began")
    assert live.answer("running")["collection"] == "running" and (live.folder / "fresh").exists()
    assert live.report().job["complete"] and live.report().site("take_one")["live"] == 40 * MIB
    assert live.text("left") == OUTPUT and "spool" not in live.text("stderr.0") + live.text("stderr.1")

    killed = Case("killed")
    assert_stops_at_limit(killed.answer("before"), 200)
    assert killed.answer("before")["recover"]["hosts"] == ["node1", "node2"]
    assert_filled(killed.answer("after"), 200, certain=True)
    killed.assert_every_block_is_there()
    assert killed.text("left") == OUTPUT

"""A handler may do anything at any instruction of ours. The program is unharmed, and recording goes on."""
import platform

import pytest
from harness import MIB, PROGRAMS, Report, memtrace, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it steps by the trap flag")
HANDLERS = ["exit", "jump", "block", "allocate", "frame", "fork"]


def interrupt(options, what, *arguments):
    """Returns how many instructions were tried."""
    tried = int(run(*memtrace(*options, PROGRAMS / "interrupted", what, *arguments), timeout=600).stdout)
    report = Report()
    others = tried * (2 if what == "block" else 1)
    assert report.totals("by_other_thread") == (others, others * MIB, 0)
    if what != "exit":
        assert report.totals("afterwards") == (tried, tried * MIB, tried * MIB)
    if what in ("block", "allocate", "frame"):
        assert report.totals("work")[2] == 0
    assert report.totals("by_handler")[0] == (tried if what == "allocate" else 0)
    assert report.warnings == ""
    return tried


@pytest.mark.parametrize("what", HANDLERS)
def test_a_handler_may_do_anything(what):
    assert interrupt(["--exact"], what, "sigaction", 149) > 15


@pytest.mark.parametrize("how", ["signal", "nested", "once", "real_time", "unseen"])
def test_a_handler_may_be_installed_in_any_way(how):
    assert interrupt([], "jump", how, 211) > 7


@pytest.mark.full
@pytest.mark.parametrize("what", HANDLERS)
def test_at_every_seventh_instruction(what):
    assert interrupt(["--exact"], what, "sigaction", 7) > 200


@pytest.mark.parametrize("what, stride", [("jump", 11), ("allocate", 11), ("fork", 11)])
def test_a_hot_site_needs_no_protection(what, stride):
    assert 10 < interrupt([], what, "sigaction", stride, 10_000) < 1000 / stride, "it took the short way"

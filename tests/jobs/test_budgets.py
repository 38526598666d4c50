"""Whatever a program does, memtrace's memory and time inside it stay bounded, and what matters is still named."""
import pytest
from harness import MIB, PROGRAMS, line_of, profile

DEMANDING = PROGRAMS / "demanding"
LARGE = 600 << 10


@pytest.mark.parametrize(
    "before, options, most",
    [("", [], 32 * MIB), ("ulimit -v 42000;", [], 5 * MIB), ("", ["--mem-limit", "100M"], 6 * MIB)],
)
def test_stacks_that_hold_nothing_are_folded_and_a_new_leak_gets_its_whole_stack(before, options, most):
    report = profile(*options, "sh", "-c", f"{before} exec {DEMANDING} many_stacks 100000 mappings")
    assert report.ranks[0]["overhead"]["bytes"] < most and "no room" not in report.warnings
    assert report.totals("map_nothing") == (100_000, 100_000 * 4096, 0)
    site = report.site("leak_late")
    assert (site["line"], site["live"]) == (line_of("demanding.c", "leak_late"), 50 * LARGE)
    assert site["stack"][-1]["function"] == "main"

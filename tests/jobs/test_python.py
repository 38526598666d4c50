"""Python's frames, woven into native stacks. MEMTRACE_PYTHONS names further interpreters, apart by colons."""
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MIB, SOURCE, Report, memtrace, mpirun, profile, run

PYTHONS = [sys.executable, *filter(None, os.environ.get("MEMTRACE_PYTHONS", "").split(":"))]
SCRIPT = """import threading
kept = []
class Grid:
    def größe(self, count):
        kept.append(bytearray(count))
def key(item):
    Grid().größe(3_000_000)
def produce():
    yield bytearray(5_000_000)
def work():
    kept.extend(produce())
def nest(depth):
    return nest(depth - 1) if depth else bytearray(7_000_000)
sorted([1], key=key)
thread = threading.Thread(target=work)
thread.start()
thread.join()
kept.append(nest(400))
small = [(i, str(i)) for i in range(200_000)]
for i in range(300):
    exec(compile(f"def made_{i}():\\n return bytearray(600_000)\\nmade_{i}()", f"made{i}.py", "exec"), {})
"""


@pytest.mark.parametrize("python", PYTHONS)
def test_each_block_has_its_function_file_and_line(python):
    Path("prög.py").write_text(SCRIPT)
    report = profile(python, "prög.py")
    minor = int(subprocess.check_output([python, "-c", "import sys; print(sys.version_info.minor)"]))
    if not 11 <= minor <= 14:
        assert "cannot read" in report.warnings and "3.11 to 3.14" in report.warnings
        return

    def largest(function):
        site = max(report.sites_in(function), key=lambda site: site["allocated"])
        return site, [(frame["function"], frame["line"]) for frame in site["stack"] if frame["module"] == "prög.py"]

    site, path = largest("Grid.größe")
    assert path == [("Grid.größe", 5), ("key", 7), ("<module>", 14)] and site["allocated"] // 1000 == 3000
    # sorted() is native code between two groups of Python's frames.
    functions = [frame["function"] for frame in site["stack"]]
    assert functions.index("key") == functions.index("Grid.größe") + 1 < functions.index("<module>") - 2
    assert largest("produce")[1] == [("produce", 9), ("work", 11)]
    site, path = largest("nest")
    assert site["stack_cut"] and set(path) == {("nest", 13)}
    arenas = [site for site in report.sites if site["line"] == 19 and site["kind"] == "mapped"]
    assert sum(site["at_peak"] for site in arenas) > 10 * MIB and all("arenas" in site["note"] for site in arenas)
    assert all({site["file"] for site in report.sites_in(f"made_{i}")} == {f"made{i}.py"} for i in range(300))
    assert not report.warnings


def test_three_lines_with_one_native_stack_are_three_sites():
    run(*mpirun(2, *memtrace(sys.executable, SOURCE / "examples/numpy_leak.py")))
    report = Report()
    (leak,) = report["leaks"]
    assert (leak["function"], leak["component"], leak["ranks"]) == ("remember", "numpy", [1])
    assert abs(leak["live"] - 250 * 131072) <= 3 * leak["live_error"] + MIB
    # The heap alone, since any line may be the one at which Python maps a new arena.
    table = [site for site in report.sites_in("make_table.<locals>.<listcomp>") if site["kind"] == "heap"]
    allocated, error = (sum(site[key] for site in table) for key in ("allocated", "allocated_error"))
    assert -3 * error <= allocated - 2 * 200 * 131072 < 3 * error + 131072
    assert report.totals("relax")[1] == pytest.approx(2 * 250 * 131072, rel=0.2)


@pytest.mark.parametrize("start", ["import large", "import lazy; lazy.use()", "import nested0"])
def test_a_slow_import_is_no_leak_but_the_users_loop_under_an_import_is(start):
    step = "kept.append(bytearray(600_000)); time.sleep(0.02)"
    library = {f"part{number}": f"import time; kept = []; {step}" for number in range(200)}
    library["large"] = "for number in range(200): __import__(f'part{number}')"
    library["lazy"] = "def use(): import large"
    # So deep that the user's frame is cut off.
    library |= {f"nested{depth}": f"import nested{depth + 1}" for depth in range(40)} | {"nested40": "import large"}
    Path("site-packages").mkdir()
    for name, text in library.items():
        Path(f"site-packages/{name}.py").write_text(text)
    Path("solver.py").write_text(f"import time; kept = []\nfor _ in range(1500): {step}")
    Path("main.py").write_text(
        f"import threading; threading.Thread(target=__import__, args=['solver'], daemon=True).start()\n{start}"
    )
    report = profile(sys.executable, "main.py", env={"PYTHONPATH": Path("site-packages").resolve()})
    assert [(Path(leak["file"]).name, leak["line"]) for leak in report["leaks"]] == [("solver.py", 2)]

"""`diff` and `predict` keep the lines of one function apart, and say how far they can be trusted."""
from pathlib import Path

import pytest
from harness import MEMTRACE, MIB, PROGRAMS, SOURCE, ask, line_of, run, show

LINES = {line_of("three_arrays.c", model): model for model in ("constant", "linear", "quadratic")}


def need(size):
    return 100 * MIB + 8192 * size + 4 * size**2


def profiled(size, program=PROGRAMS / "three_arrays", tag=None):
    file = f"{Path(program).name}-{tag or size}.h5"
    run(MEMTRACE, "-o", file, "--tag", f"n={tag or size}", program, size)
    return file


@pytest.mark.parametrize("program", ["three_arrays", "three_arrays_stripped"])
def test_each_line_of_a_function_has_a_term_of_its_own(program):
    files = [profiled(size, PROGRAMS / program) for size in (500, 1000, 2000)]
    result = ask("predict", *files, "--param", "n", "--at", 16000, "--limit", need(16000))
    assert result["peak"] == pytest.approx(need(16000), rel=0.02) and result["left_out"] is None
    terms = {site["model"]: site for site in result["sites"] if site["bytes"] > 50 * MIB}
    assert terms.keys() == set(LINES.values())
    assert program.endswith("stripped") or {site["line"]: model for model, site in terms.items()} == LINES
    assert result["largest_that_fits_low"] < 16000 < result["largest_that_fits_high"] < 18000

    changes = ask("diff", files[0], files[2])["sites"]
    assert [site["after"] - site["before"] for site in changes] == [4 * (2000**2 - 500**2), 8192 * 1500]


def test_the_largest_size_that_fits_is_withheld_if_the_runs_are_too_small_to_tell():
    far = ask("predict", *map(profiled, (10, 20, 40)), "--param", "n", "--limit", "100G")
    assert (far["largest_that_fits"], far["largest_that_fits_withheld"]) == (None, True)


def test_lines_that_an_edit_has_moved_are_still_compared():
    Path("three_arrays.c").write_text("\n" * 7 + (SOURCE / "tests/programs/three_arrays.c").read_text())
    run("gcc", "-g", "-O1", "three_arrays.c", "-o", "edited")
    changes = ask("diff", profiled(500), profiled(2000, "./edited"))["sites"]
    assert [(LINES[site["line"] - 7], site["before"]) for site in changes] == [
        ("quadratic", 4 * 500**2),
        ("linear", 8192 * 500),
    ]


def test_one_odd_run_among_ten_is_named_and_left_out():
    files = [profiled(size) for size in range(500, 3000, 250) if size != 1500]
    odd = profiled(4000, tag=1500)
    result = ask("predict", *files, odd, "--param", "n", "--at", 16000)
    assert result["left_out"]["file"] == odd and result["peak"] == pytest.approx(need(16000), rel=0.02)
    assert f"{odd} is left out: at n=1500" in show("predict", *files, odd, "--param", "n")

"""The HTML report, in a real browser: what it shows is what the JSON says."""
import re
from pathlib import Path

import h5py
import pytest
from browser import chromium
from harness import BUILD, KNOWN, MEMTRACE, MIB, OUTPUT, PROGRAMS, Report, ask, memtrace, on_two_hosts, profile, run
from selenium.webdriver import ActionChains, Keys
from viewing import NAMES, SHOWN_NAMES, device_job, gauge, leaking_job, loaded_job, total

PAGE = "job.html"


@pytest.fixture(scope="module")
def any_browser():
    with chromium() as started:
        yield started


@pytest.fixture
def browser(any_browser):
    yield any_browser
    assert any_browser.complaints() == []


def view(browser, *options, **window):
    assert run(MEMTRACE, "report", OUTPUT, "--html", PAGE, *options).stdout == ""
    browser.open(PAGE, **window)


def frames(browser):
    """The flame graph's boxes: title, bytes and width."""
    script = (
        "return [...document.querySelectorAll('#flame button')].map(b => [b.title, +b.dataset.value, b.offsetWidth])"
    )
    return browser.execute_script(script)


def frame(browser, name):
    (found,) = [box for box in frames(browser) if box[0].startswith((name + " (", name + ":"))]
    return found


def site_rows(browser):
    """By id: name, at the peak, at the end, and allocations."""
    script = """return [...document.querySelectorAll('#site-rows tr')].map(row => [
        +row.querySelector('button').id.slice(5), row.querySelector('button').textContent,
        ...[...row.querySelectorAll('[data-value]')].map(cell => +cell.dataset.value)])"""
    return {row[0]: row[1:] for row in browser.execute_script(script)}


def figures(site):
    return [site["at_peak"], site["live"], site["allocations"]]


def test_regions_are_bands_on_the_scale_of_the_timeline(browser):
    duration_s = profile(BUILD / "tests/frameworks/regions", "nested").job["duration_s"]
    view(browser)
    names = [text.get_property("textContent") for text in browser.all("#region-lanes text")]
    assert names == ["setup", "solve", "solve / fft", '<b>"out put\\x1b']
    with h5py.File(OUTPUT) as job:
        (band,) = [band for band in job["region_bands"] if band["region"] == 1]
    whole, solve = (
        browser.one("#timeline .brush .overlay").rect,
        browser.one("#region-lanes .lane:nth-child(2) rect").rect,
    )
    assert solve["x"] == pytest.approx(whole["x"] + whole["width"] * band["from_s"] / duration_s, abs=2)
    assert solve["width"] == pytest.approx(whole["width"] * (band["to_s"] - band["from_s"]) / duration_s, abs=2)


def test_the_verdict_comes_first_and_every_figure_is_the_jsons(browser):
    report = leaking_job()
    view(browser)
    assert browser.text(".finding.leak h2").startswith("Leak on rank 2 only")
    assert "keep_halo" in browser.text(".finding pre") and browser.one("#verdict").location["y"] < 200
    legend = browser.text("#legend")
    assert "rank 2" in legend and "3 other ranks" in legend and "Projection: reaches the limit of 1.0 GiB" in legend
    assert len(browser.all("#timeline .band")) == 2 and len(browser.all("#timeline .mark")) == 2
    browser.click("#to-limit")
    assert browser.all("#timeline .limit") and "above the chart" not in browser.text("#legend")

    browser.click("#all-sites")
    assert {id: row[1:] for id, row in site_rows(browser).items()} == {s["id"]: figures(s) for s in report.sites}
    assert frame(browser, "all")[1] == total(report, "at_peak")
    browser.pick("#mode", "end")
    assert frame(browser, "all")[1] == total(report, "live")
    parts = ask("peak")["ranks"][2]["parts"]
    assert "rank 2" in browser.text("#peak-title")
    assert browser.text("#parts tr") == f"live heap{parts['heap'] / MIB:.1f} MiB"


def test_names_from_the_program_stay_text(browser):
    leaking_job()
    view(browser)
    assert set(SHOWN_NAMES) <= {row[0] for row in site_rows(browser).values()}
    assert frame(browser, NAMES[0])[1] >= 16 * MIB and NAMES[0] in browser.text("#timeline")
    assert not browser.all("b") and len(browser.all("script")) == 3


def test_choosing_a_leak_or_a_rank_updates_the_rest(browser):
    report = leaking_job()
    (leak,) = report["leaks"]
    view(browser)
    browser.click("#leak-0")
    assert browser.text("#showing").startswith("Rank 2 on")
    from_s, to_s = ask("leaks")["window_s"]
    assert frame(browser, "keep_halo")[1] == pytest.approx(leak["bytes_per_s"] * (to_s - from_s), rel=0.35)
    assert any(box.get_attribute("title").startswith("keep_halo") for box in browser.all("#flame .marked"))
    assert "keep_halo" in browser.text("#site-rows .chosen")

    browser.pick("#mode", "median")
    assert frame(browser, "keep_halo")[1] == pytest.approx(report.site("keep_halo")["at_peak"], rel=0.01)
    assert not [box for box in frames(browser) if box[0].startswith(NAMES[0])]

    browser.pick("#mode", "peak")
    ActionChains(browser).move_to_element_with_offset(browser.one("#heat-cells"), 0, -10).click().perform()
    assert browser.text("#showing").startswith("Rank 1 on") and "rank 1" in browser.text("#peak-title")
    alone = Report("--ranks", "1")
    assert frame(browser, "all")[1] == total(alone, "at_peak")
    assert [NAMES[0], *figures(alone.site(NAMES[0]))] in site_rows(browser).values()


def test_the_flame_graph_zooms_searches_and_follows_a_range_of_time(browser):
    report = leaking_job()
    view(browser)
    browser.one("#search").send_keys("KEEP_H")
    assert f"Matches: {report.site('keep_halo')['at_peak'] / MIB:.1f} MiB" in browser.text("#matched")
    assert frame(browser, "keep_halo")[2] < frame(browser, "all")[2] / 2
    browser.click("#flame .marked")
    assert frame(browser, "keep_halo")[2] == frame(browser, "all")[2]

    browser.pick("#mode", "growth")
    whole = frame(browser, "keep_halo")[1]
    browser.pick("#mode", "peak")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", browser.one("#timeline"))
    chart = browser.one("#timeline .overlay")
    ActionChains(browser).click_and_hold(chart).move_by_offset(int(chart.size["width"] / 4), 0).release().perform()
    assert browser.one("#mode").get_property("value") == "growth"
    assert 0.1 * whole < frame(browser, "keep_halo")[1] < 0.6 * whole


def test_the_sites_sort_and_it_all_works_by_keyboard(browser):
    report = leaking_job()
    view(browser)
    browser.one("#sort-allocations").send_keys(Keys.ENTER)
    assert next(iter(site_rows(browser).values()))[3] == max(site["allocations"] for site in report.sites)
    ActionChains(browser).send_keys(Keys.SPACE).perform()
    assert next(iter(site_rows(browser).values()))[3] == min(site["allocations"] for site in report.sites)

    browser.one("#rank").send_keys("9", Keys.ENTER)
    assert browser.text("#showing") == "This page has no rank 9."
    browser.one("#rank").send_keys(Keys.BACKSPACE, " 2 ", Keys.ENTER)
    browser.one("#heat-cells").send_keys(Keys.DOWN)
    assert browser.text("#showing").startswith("Rank 3 on")

    before = len(frames(browser))
    browser.one("#frame-1").send_keys(Keys.DOWN)
    while not browser.text("#frame-reading").startswith("main ("):
        (last := browser.switch_to.active_element).send_keys(Keys.DOWN)
        assert browser.switch_to.active_element != last
    ActionChains(browser).send_keys(Keys.DOWN, Keys.ENTER).perform()
    assert len(frames(browser)) < before
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert len(frames(browser)) == before


def contrast(*colours):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
        return sum(weight * part**2.2 for weight, part in zip((0.2126, 0.7152, 0.0722), parts)) + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_fits_a_narrow_window_and_has_contrast(browser, theme):
    leaking_job()
    view(browser, theme=theme)
    browser.click("#leak-0")
    browser.resize(360, 700)
    browser.until(lambda: browser.execute_script("return document.querySelector('#timeline svg').clientWidth") < 360)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    card = browser.one("#sites").value_of_css_property("background-color")
    assert (contrast(card, "0 0 0") > 10) == (theme == "light")
    for selector in ("h2", ".note", "td button"):
        assert contrast(card, browser.one(f"#sites {selector}").value_of_css_property("color")) >= 4.5
    for box in browser.all("#flame button")[:12]:
        assert contrast(*map(box.value_of_css_property, ("color", "background-color"))) >= 4.5


def test_an_out_of_memory_death_and_a_healthy_run_have_their_verdicts(browser):
    run(*memtrace("prlimit", f"--as={400 * MIB}", "--core=0", PROGRAMS / "resident", "refused", 8 * MIB), status=None)
    view(browser)
    assert re.match(r"Out of memory .* asked malloc for 8.0 MiB", browser.text(".finding.oom h2"))
    profile("--force", KNOWN, "functions")
    view(browser)
    assert "too short" in browser.text(".finding.unknown") and not browser.one("#by-rank").is_displayed()
    leaking_job()
    view(browser, "--ranks", "0,1,3")
    assert browser.text(".finding.clear h2").startswith("All clear") and not browser.one("#leaks").is_displayed()


def test_a_job_with_a_gap_is_not_called_clear(browser):
    leaking_job()
    with h5py.File(OUTPUT, "r+") as file:
        ranks = file["ranks"][:]
        ranks["whole"][1] = 0
        file["ranks"][:] = ranks
    view(browser, "--ranks", "0,1,3")
    assert browser.text(".finding.unknown h2").startswith("Incomplete") and not browser.all(".finding.clear")
    assert "the data of rank 1 stops early" in browser.text(".finding.unknown pre")


def test_devices_and_telemetry_are_shown_where_they_were_recorded(browser):
    device_job()
    view(browser)
    assert "ascend device 0024.0 MiB328 MiB16.0 GiB" in browser.text("#devices table")
    assert "rank 0, up to 328 MiB" in browser.text("#devices") and not browser.one("#telemetry").is_displayed()
    browser.pick("#memory", "device")
    assert frame(browser, "all")[1] == 28 * MIB
    Path(OUTPUT).unlink()
    memory = gauge(loaded_job(), "memory")
    view(browser)
    assert f"RSS, up to {memory['max'] / MIB:.0f} MiB" in browser.text("#telemetry")
    assert "CPU of the node" in browser.text("#telemetry") and not browser.one("#devices").is_displayed()
    run(MEMTRACE, "system", "--force", "-o", OUTPUT, "--duration", "0.3")
    view(browser)
    assert [section.get_attribute("id") for section in browser.all("section") if section.is_displayed()] == [
        "telemetry"
    ]


def test_a_page_that_is_damaged_says_so(any_browser):
    leaking_job()
    view(any_browser)
    Path(PAGE).write_text(re.sub(r"(H4sI.{100}).{400}", r"\1", Path(PAGE).read_text()))
    any_browser.open(PAGE)
    assert "cut short" in any_browser.text("#waiting")


@pytest.mark.full
@pytest.mark.usefixtures("namespaces")
def test_ten_thousand_ranks_fit_and_their_totals_stay_whole(browser):
    generator = [BUILD / "libexec/memtrace/memtrace-load-generator", 10_000, 1, Path(OUTPUT).resolve(), 2500]
    on_two_hosts('"$@"', *generator, env={"CLUSTER_TIMEOUT": 600}).wait(timeout=600)
    view(browser)
    assert Path(PAGE).stat().st_size < 10e6 and "Leak on rank 7 only" in browser.text("#verdict")
    browser.click("#leak-0")
    assert "Only its largest" not in browser.text("#flame-note") and browser.all("#flame .marked")
    browser.one("#rank").send_keys(Keys.BACKSPACE, "1234", Keys.ENTER)
    assert "--ranks 1234 --html shows it all" in browser.text("#flame-note")
    browser.pick("#mode", "end")
    assert frame(browser, "all")[1] == total(Report("--ranks", "1234"), "live")

"""The HTML report, in a real browser: what it shows is what the JSON says."""
import re
from pathlib import Path

import h5py
import pytest
from browser import chromium
from harness import (
    BUILD,
    EXAMPLES,
    KNOWN,
    MEMTRACE,
    MIB,
    OUTPUT,
    PROGRAMS,
    Report,
    Running,
    ask,
    go,
    memtrace,
    mpirun,
    on_two_hosts,
    profile,
    run,
    show,
    wait_until,
)
from selenium.webdriver import ActionChains, Keys
from viewing import NAMES, SHOWN_NAMES, device_job, gauge, leaking_job, loaded_job, many_jobs, slow_job, total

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


def size(count):
    """As the text words it."""
    if count is None:
        return "unknown"
    value, unit = next(
        (count / 1024**power, unit)
        for power, unit in enumerate(["B", "KiB", "MiB", "GiB"])
        if count < 1023.5 * 1024**power
    )
    return f"{value:.{int(value < 99.95 and unit != 'B')}f} {unit}"


def words(browser, selector):
    return " ".join(browser.text(selector).split())


def cells(browser, selector):
    script = (
        "return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return browser.execute_script(script, selector + " tr")


def heights(browser, selector):
    """Of a line's points, above the foot of the timeline and as parts of its height."""
    foot, top = 246, 18
    return [
        (foot - float(y)) / (foot - top) for y in re.findall(r",([\d.]+)", browser.one(selector).get_attribute("d"))
    ]


def type_into(browser, selector, text):
    browser.one(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, text, Keys.TAB)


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
    assert words(browser, "[data-of=regions] pre") in show("report") and words(browser, "[data-of=way-up] pre") in show(
        "peak"
    )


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

    peak, (leak,) = ask("peak"), report["leaks"]
    assert words(browser, "#need") in show("peak") and f"--mem={peak['recommended_mem'] // MIB}M" in browser.text(
        "#need"
    )
    assert cells(browser, "#owner-rows")[0][2] == size(peak["ranks"][2]["owners"][0]["resident"])
    rate, holds, since, limit = cells(browser, "#leak-rows")[0][2:6]
    assert (rate, holds) == (f"+{size(leak['bytes_per_s'])}/s", size(leak["live"]))
    assert f"since {since}" in leak["evidence"] and f"in about {limit}" in show("leaks")


def test_a_nodes_curve_reaches_its_peak_and_no_further(browser):
    (node,) = leaking_job()["nodes"]
    view(browser, view="#toLimit=true&byNode=true")
    assert f"{node['host']}, peak {size(node['peak'])}" in browser.text("#legend")
    assert cells(browser, "#nodes")[0][2] == f"{size(node['peak'])} of 1.0 GiB"
    (limit,) = heights(browser, "#timeline .limit")
    assert max(heights(browser, "#timeline .series-0")) / limit == pytest.approx(node["peak"] / node["limit"], rel=1e-4)
    view(browser, "--ranks", "0,1", view="#byNode=true")
    assert f"this page's ranks only: its peak of {size(node['peak'])} is of all" in browser.text("#legend")


def test_a_link_opens_the_same_view_and_back_undoes_a_step(browser):
    def seen():
        *ends, mode = [browser.one(name).get_property("value") for name in ("#from", "#to", "#mode")]
        return browser.text("#showing"), list(map(float, ends)), mode, frames(browser), list(site_rows(browser))

    leaking_job()
    view(browser)
    steps = [seen()]
    for step in (
        lambda: browser.click("#largest-rank"),
        lambda: browser.pick("#mode", "growth"),
        lambda: browser.one("#to").send_keys(Keys.CONTROL, "a", Keys.NULL, "2.5", Keys.TAB),
        lambda: browser.click("#sort-live"),
        lambda: browser.click("#flame button[title^=keep_halo]"),
    ):
        step()
        steps.append(seen())
    link = browser.current_url
    assert "rank=2" in link and "zoom=" in link
    browser.refresh()
    browser.until_drawn()
    for expected in reversed(steps[1:]):
        browser.until(lambda: seen() == expected)
        browser.back()
    browser.until(lambda: seen() == steps[0])
    browser.open(PAGE, view=link[link.index("#") :])
    assert seen() == steps[-1]
    browser.open(PAGE, view="#rank=9&range=x&zoom=1e9&mode=constructor&memory=__proto__&order=x")
    assert seen() == steps[0]


def test_a_range_stays_as_it_is_typed_and_a_leak_is_not_hidden_by_an_earlier_zoom(browser):
    (leak,) = leaking_job()["leaks"]
    view(browser, view="#mode=growth&range=0.5_1")
    type_into(browser, "#from", "2")
    assert [browser.one(end).get_property("value") for end in ("#from", "#to")] == ["2", "1"]
    type_into(browser, "#to", "3.25")
    assert [browser.one(end).get_property("value") for end in ("#from", "#to")] == ["2", "3.25"]
    assert frame(browser, "keep_halo")[1] == pytest.approx(1.25 * leak["bytes_per_s"], rel=0.5)

    browser.pick("#mode", "peak")
    browser.click("#flame button[title^='größe']")
    browser.click("#leak-0")
    assert "zoom" not in browser.current_url and frame(browser, "keep_halo")[2] > frame(browser, "all")[2] / 2
    assert words(browser, "#leak-text") in show("leaks") and leak["evidence"] in words(browser, "#leak-text")


def test_the_page_of_a_leak_that_is_freed_or_killed_or_on_a_device(browser):
    report = slow_job("freed")
    view(browser, view=f"#mode=growth&range=0_{report.job['duration_s']}")
    (leak,) = report["leaks"]
    assert report.site("run_step")["live"] == 0 and frame(browser, "run_step")[1] == pytest.approx(
        leak["live"], rel=0.1
    )

    (leak,) = slow_job("killed")["leaks"]
    view(browser)
    assert "killed by signal 9" in browser.text(".finding.failed h2") and "may need more" in browser.text("#need")
    assert browser.text(".finding.failed pre").splitlines()[0] in show("oom")
    assert heights(browser, "#timeline .projection")[0] == pytest.approx(max(heights(browser, "#timeline .series-0")))

    report = slow_job("device")
    view(browser)
    assert browser.one("#memory").get_property("value") == "device" and "Requested on devices" in browser.text(
        "#figure :checked"
    )
    assert frame(browser, "all")[1] == total(report, "at_peak", ["device"])
    assert next(iter(site_rows(browser))) == report["leaks"][0]["site"]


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
    assert words(browser, ".finding.oom pre").partition("by component")[2] in show("oom") and "Next:" in browser.text(
        ".finding.oom"
    )
    assert words(browser, "#need strong") in show("peak")
    profile("--force", KNOWN, "functions")
    view(browser)
    assert "too short" in browser.text(".finding.unknown") and not browser.one("#by-rank").is_displayed()
    leaking_job()
    view(browser, "--ranks", "0,1,3")
    assert (
        browser.text(".finding.clear h2").startswith("On ranks 0-1,3, nothing")
        and not browser.one("#leaks").is_displayed()
    )
    assert "says nothing of rank 2" in browser.text("#scope") and "All" not in browser.text("#showing")


def test_a_job_with_a_gap_is_not_called_clear(browser):
    leaking_job()
    with h5py.File(OUTPUT, "r+") as file:
        ranks = file["ranks"][:]
        ranks["whole"][1] = 0
        file["ranks"][:] = ranks
    view(browser, "--ranks", "0,1,3")
    assert browser.text(".finding.unknown h2").startswith("Incomplete") and not browser.all(".finding.clear")
    assert "the data of rank 1 stops early" in browser.text(".finding.unknown pre")
    view(browser)
    (gap,) = Report()["gaps"]
    assert browser.text("#warnings") == f"Gap: {gap['text']}." and len(browser.all("#timeline .gap")) == 1


def test_devices_and_telemetry_are_shown_where_they_were_recorded(browser):
    report = device_job()
    view(browser)
    table = browser.one("#devices .scrolls")
    assert table.get_property("scrollWidth") <= table.get_property("clientWidth")
    assert cells(browser, "#devices tbody")[0][5] == size(report["devices"][0]["unexplained"])
    assert words(browser, "[data-of=copies] pre") in show("report") and size(
        report["copies"][0]["bytes"]
    ) in browser.text("[data-of=copies]")
    assert "ascend device 0024.0 MiB328 MiB16.0 GiB" in browser.text("#devices table")
    assert "rank 0, up to 328 MiB" in browser.text("#devices") and not browser.one("#telemetry").is_displayed()
    browser.pick("#memory", "device")
    assert frame(browser, "all")[1] == 28 * MIB
    Path(OUTPUT).unlink()
    report = loaded_job()
    memory, written = gauge(report, "memory"), gauge(report, "io_written")
    view(browser)
    chart = browser.one("#telemetry figure:has([aria-label^=Reads])")
    assert (
        f"all writes, up to {size(written['max'])}/s, mean {size(written['mean'])}/s, {size(written['total'])} in all"
        in chart.text
    )
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", chart)
    ActionChains(browser).move_to_element(browser.one("[aria-label^=Reads]")).perform()
    assert "iB/s" in browser.text("[aria-label^=Reads] .grid") and re.search(
        r"At .* all writes [\d.]+ \w+/s", chart.text
    )
    assert f"RSS, up to {memory['max'] / MIB:.0f} MiB" in browser.text("#telemetry")
    assert "CPU of the node" in browser.text("#telemetry") and not browser.one("#devices").is_displayed()
    run(MEMTRACE, "system", "--force", "-o", OUTPUT, "--duration", "0.3")
    view(browser)
    assert [section.get_attribute("id") for section in browser.all("section") if section.is_displayed()] == [
        "telemetry"
    ]


def test_the_page_of_many_jobs_has_the_jsons_figures(browser):
    many_jobs()
    run(MEMTRACE, "-o", "runs/<b>.h5", "--tag", f"n={NAMES[0]}", KNOWN, "functions")
    said = ask("jobs", "runs", "--html", PAGE)
    browser.open(PAGE)
    assert (
        browser.text("#headline").startswith("46 jobs")
        and not browser.all("b")
        and NAMES[0] in browser.text("#of-groups")
    )
    assert cells(browser, "#of-leaks tbody")[0][:2] == ["40", size(said["leaks"][0]["live"])]
    assert len(browser.all("#runs-chart .run.leak")) == 40 and len(browser.all("#of-programs .charge")) == 2
    browser.click("#more-jobs")
    assert {row[0]: (row[1], row[5]) for row in cells(browser, "#of-jobs tbody")} == {
        job["file"]: (job["verdict"], size(job["peak"])) for job in said["jobs"]
    }
    browser.pick("#program", "1")
    browser.one("#filter").send_keys("REFUSED.h5")
    browser.refresh()
    browser.until_drawn()
    assert [row[0] for row in cells(browser, "#of-jobs tbody")] == ["runs/refused.h5"]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", browser.one("#runs-chart"))
    ActionChains(browser).move_to_element(browser.one("#runs-chart .moved")).perform()
    reading = browser.text("#runs-reading")
    assert (
        reading.startswith(f"runs/large.h5: peak {size(said['moves'][0]['after'])} of 2.0 GiB")
        and "hold_heap" in reading
    )


@pytest.mark.full
def test_holders_and_replicas_are_on_the_page(browser):
    leaks = profile("--holders", EXAMPLES / "lost_or_held")["leaks"]
    view(browser)
    states = {"lost": "lost", "held": "held by the global `history`"}
    assert [row[-1] for row in cells(browser, "#leak-rows")] == [states[leak["state"]] for leak in leaks]
    Path(OUTPUT).unlink()
    Path("part").touch()
    job = Running(*mpirun(2, *memtrace(PROGRAMS / "arrays", "replicas")))
    wait_until(lambda: Path(OUTPUT).exists() and ask("peak")["saving"], "replicas")
    go()
    job.wait()
    view(browser)
    assert f"would save {size(ask('peak')['saving'])}" in browser.text("[data-of=replicas]")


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

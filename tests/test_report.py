"""The report in a real browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support.project import Project, noise, panel, seasonal, series

from batchfc.commands.report import report
from batchfc.forecasting.diagnostics import Diagnoser
from batchfc.models import KINDS

HOSTILE = ["</script><img src=x onerror=alert(1)>", "{{ 7 * 191 }}", "../../up", "=1+1", "datum.y'\"\\"]


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--disable-component-update"]
        )
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))
    project.settings |= {"report": {"working_pages": 1}, "models": {"forest": {"trees": 5}}}
    project.write("unique_id,ds,forecast,reason\ns00,2019-04,400,<i>Fair</i>\n", "overrides.csv")
    for n in (48, 49, 50):
        rows = panel(1, 60).assign(**{"<b>price</b>": noise(60, seed=9)})
        rows["y"] = (rows.y + 9 * rows["<b>price</b>"]).where(rows.index < n)
        settings = {
            "models": [kind for kind, model in KINDS.items() if "pooled" not in kind and not model.extra],
            "overrides": "overrides.csv",
            "exclude": [{"from": "2018-02-01", "to": "2018-03-31"}],
        }
        project.dataset(rows, name="models", known_drivers="<b>price</b>", **settings)
        texts = []
        for i, name in enumerate(HOSTILE):
            last = 400 if i == 0 else 225
            values = np.append(seasonal(49, i), last)
            texts.append(series(values[:n] * (i + 1), name))
        project.dataset(pd.concat(texts), name="<u>text", models="theta").run()
    return project


@pytest.fixture
def visit(browser):
    """Opens a page with everything unfolded. Afterwards, nothing may have gone wrong or left the folder."""
    page = browser.new_page()
    problems = []
    page.on("console", lambda message: problems.append(message.text) if message.type in ("error", "warning") else None)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: problems.append("a script was injected"))
    page.on(
        "request",
        lambda request: problems.append(request.url) if not request.url.startswith(("file:", "data:")) else None,
    )

    def open_page(path, width=1200):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        page.wait_for_function("!document.querySelector('.chart:not(.drawn)')")
        return page

    yield open_page
    page.close()
    assert not problems


def test_every_page_draws_fits_a_phone_and_links_to_what_exists(reported, visit):
    for path in [*reported.site.rglob("*.html"), reported.site.parent / "archive/run-3.html"]:
        page = visit(path, width=390)
        assert page.evaluate(
            "[...document.querySelectorAll('.chart')].every(one => one.querySelector('.role-mark :is(path, line)'))"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        assert not page.locator("main img, main u, main td i, main th b").count()
        links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
        assert all((path.parent / link).exists() for link in links if not link.startswith("data:"))


def test_a_series_page_shows_the_diagnostics_of_each_method(reported, visit):
    page = visit(reported.page("s00"))
    text = page.inner_text("main")
    shown = [
        "ADF statistic",
        "Ljung–Box",
        "Standard error",
        "Convergence",
        "VIF before",
        "Ridge trace",
        "Membership",
        "Feature that elimination kept",
        "Why it changed",
        "Earlier forecasts",
        "From <b>price</b>",
        "<i>Fair</i>",
        "Live",
        "Backtest",
        "Outlook for 2019",
    ]
    assert [part for part in shown if part not in text] == []
    chart = page.locator(".chart svg").first
    chart.hover(position={"x": chart.bounding_box()["width"] - 30, "y": 100})
    tooltip = page.inner_text("#vg-tooltip-element")
    assert "80% from" in tooltip and "Actual" not in tooltip
    with page.expect_download() as download:
        page.click("text=Download as CSV")
    downloaded = pd.read_csv(download.value.path())
    exported = reported.export(dataset="models")
    assert downloaded.forecast.tolist() == pytest.approx(exported.forecast.tolist())


def test_the_table_of_series_searches_and_sorts(reported, visit):
    page = visit(next(reported.site.glob("u-text-*/index.html")))

    def names():
        return page.locator("#series tbody tr:visible td:first-child").all_inner_texts()

    assert names()[0] == HOSTILE[0], "the one with an alert leads"
    page.click("#series button:text('Forecast')")
    assert names() == HOSTILE[::-1]
    page.click("#series button:text('Forecast')")
    assert names() == HOSTILE
    page.fill("input[type=search]", "UP")
    assert names() == ["../../up"]


def test_above_the_limit_only_alerts_and_the_largest_get_a_page_and_others_on_request(project):
    project.settings["report"] |= {"series_pages": 2}
    sizes = {"small": 1, "alerted": 2, "large": 9, "middling": 5}
    frames = []
    for name, size in sizes.items():
        last = 900 if name == "alerted" else 230
        frames.append(series(np.append(seasonal(48), last) * size, name))
    project.dataset(pd.concat(frames), models="theta").run()

    def pages():
        return sorted(path.name.split("-")[0] for path in project.site.glob("d-*/*-*.html"))

    assert pages() == ["alerted", "large"]
    assert report(project.config, project.now, "d", "small") == project.page("small")
    (project.folder / "d.csv").unlink()
    project.failure()
    report(project.config, project.now)
    assert "no such file" in (project.site / "index.html").read_text()
    assert len(list(project.site.parent.glob(".site-*"))) == 2


def test_models_explain_only_the_series_that_show_diagnostics_and_only_when_pages_change(project, monkeypatch):
    explained = []

    def of_models(diagnoser, window, fit):
        explained.append(fit.origin)
        return {}

    monkeypatch.setattr(Diagnoser, "of_models", of_models)
    project.settings["report"]["working_pages"] = 2
    project.dataset(panel(5, 30), models="theta").run()
    assert len(explained) == 2
    project.run()
    assert len(explained) == 2
    project.write(panel(5, 31)).run()
    assert len(explained) == 4


def test_backtests_are_labelled_by_the_drivers_that_they_knew_and_not_by_todays_config(project):
    rows = series(seasonal(46), price=noise(46))
    rows["y"] = rows.y.where(rows.index < 40)

    def is_labelled():
        report(project.config, project.now)
        return "knew the known drivers perfectly" in project.page("a").read_text()

    project.dataset(rows, models="theta", value="y").run()
    project.dataset(None, models="theta", value="y", known_drivers="price")
    assert not is_labelled()
    project.run()
    assert is_labelled()
    project.dataset(None, models="theta", value="y")
    assert is_labelled()


def test_a_report_that_fails_halfway_leaves_the_last_one_whole(project, monkeypatch):
    project.dataset(panel(2, 30), models="naive").run()
    before = {path: path.read_bytes() for path in project.site.rglob("*.html")}
    monkeypatch.setattr("batchfc.commands.report.dataset_detail", lambda *arguments: 1 / 0)
    project.write(panel(2, 31)).failure()
    assert {path: path.read_bytes() for path in project.site.rglob("*.html")} == before

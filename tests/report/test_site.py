"""What the report writes, and when it writes it again."""

import re

import pytest
from support.project import noise, panel, seasonal, series
from support.report import all_shown, diagnostics, folder

from batchfc.commands.report import report
from batchfc.forecasting.diagnostics import Diagnoser
from batchfc.report.shards import ShardWriter


def test_the_limits_choose_who_gets_diagnostics_and_every_series_has_a_page(project):
    project.settings["report"] = {"series_pages": 2}
    rows = panel(4, 49)
    rows["y"] *= rows.unique_id.map({"s00": 1, "s01": 2, "s02": 9, "s03": 5})
    rows.loc[(rows.unique_id == "s01") & (rows.ds == rows.ds.max()), "y"] *= 4
    project.dataset(rows, models="theta").run()
    assert sorted(diagnostics(project)) == ["s01", "s02"], "the one with an alert, and the largest"
    assert len(all_shown(project)) == 4


def test_diagnostics_that_were_asked_for_outlive_a_failed_run_and_a_new_forecast(project):
    project.dataset(panel(2, 30), models="theta").run()
    page = report(project.config, project.now, "d", "s01")
    project.remove("d.csv").failure()
    assert "no such file" in (project.site / "index.html").read_text()
    assert "may be out of date" in (folder(project) / "series.html").read_text()
    assert page.exists() and list(diagnostics(project)) == ["s01"]
    project.write(panel(2, 31)).run()
    assert page.exists() and list(diagnostics(project)) == ["s01"]
    assert len(list(project.site.parent.glob(".site-*"))) == 2


def test_series_are_written_and_explained_only_when_they_change(project, monkeypatch):
    calls = []
    add = ShardWriter.add
    monkeypatch.setattr(Diagnoser, "of_models", lambda *arguments: calls.append("diagnostics") or {})
    monkeypatch.setattr(ShardWriter, "add", lambda *arguments: calls.append("shard") or add(*arguments))
    project.settings["report"]["working_pages"] = 2
    once = ["shard", "diagnostics", "diagnostics"]
    project.dataset(panel(5, 30), models="naive").run()
    page = (folder(project) / "index.html").stat().st_ino
    project.run()
    assert (folder(project) / "index.html").stat().st_ino == page
    project.remove("d.csv").failure()
    assert calls == once
    project.write(panel(5, 31)).run()
    assert calls == once + once
    report(
        project.config, project.now, "d", next(name for name in all_shown(project) if name not in diagnostics(project))
    )
    assert calls == [*once, *once, "diagnostics"]


def test_backtests_are_labelled_by_the_drivers_that_they_knew_and_not_by_todays_config(project):
    rows = series(seasonal(46), price=noise(46))
    rows["y"] = rows.y.where(rows.index < 40)

    def is_labelled():
        report(project.config, project.now)
        return "saw the known drivers as they turned out" in (folder(project) / "series.html").read_text()

    project.dataset(rows, models="theta", value="y").run()
    project.dataset(None, models="theta", value="y", known_drivers="price")
    assert not is_labelled()
    project.run()
    assert is_labelled()
    project.dataset(None, models="theta", value="y")
    assert is_labelled()


def test_a_report_that_fails_halfway_leaves_the_last_one_whole(project, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in project.site.rglob("*") if path.is_file()}

    project.dataset(panel(2, 30), models="naive").run()
    before = files()
    monkeypatch.setattr("batchfc.commands.dataset_report.dataset_detail", lambda *arguments: 1 / 0)
    project.write(panel(2, 31)).failure()
    assert files() == before


def test_the_attachment_links_inside_and_shows_what_an_override_replaced(project, inbox):
    project.settings["email"] = inbox.settings | {"attachments": ["report"]}
    project.write("unique_id,ds,forecast,reason\na,2019-03,500,Fair\n", "overrides.csv")
    project.dataset(series([*seasonal(48), 400]), models="theta", overrides="overrides.csv").run()
    (html,) = [part.get_content() for part in inbox.mails[0].walk() if part.get_filename() == "report.html"]
    targets = set(re.findall(r'<a [^>]*href="(.*?)"', html)) - {"#top"}
    assert "#series-0" in targets and all(f'id="{target[1:]}"' in html for target in targets)
    before = float(re.search(r"Fair. Before override: ([\d.]+)", html)[1])
    assert before == pytest.approx(project.export(model="combined").forecast[1], abs=0.06)
    assert html.count("<img") == 2

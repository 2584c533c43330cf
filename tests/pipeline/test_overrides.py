"""An override is read as it was meant, or is a reject."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.project import days, noise, series

HEADER = "unique_id,ds,forecast,reason\n"
WEEKS = series(np.full(60, 100.0), start="2018-12-03", freq="W-MON")


def published(project, rows, data=WEEKS, frequency="weekly", horizon=10, **settings):
    project.write(HEADER + rows if isinstance(rows, str) else rows, "o.csv")
    project.dataset(data, frequency, horizon, overrides="o.csv", **{"models": "naive"} | settings).run()
    forecasts = project.export().query("unique_id == 'a'")
    return forecasts.forecast.set_axis(forecasts.ds)


def test_a_percentage_with_a_sign_is_a_change(project):
    forecast = published(project, "a,2020-01-27,+20%,up\na,2020-02-03,-10 %,down\n")
    assert forecast[:3].tolist() == pytest.approx([120, 90, 100])


def test_a_months_figure_is_its_total_around_any_weeks_own(project):
    forecast = published(project, "a,2020-02,722,plan\na,2020-02-10,250,fair\na,March 2020,+50%,season\n")
    rate = (722 - 250) * 7 / 22
    assert forecast["2020-02"].tolist() == pytest.approx([rate, 250, rate, (6 * rate + 150) / 7])
    assert forecast["2020-03"].tolist() == pytest.approx([150] * 4 + [(2 * 150 + 5 * 100) / 7])


def test_a_total_is_spread_in_proportion_over_what_the_actuals_leave(project):
    y = np.tile([10.0, 10, 10, 10, 10, 10, 10, 10, 10, 10, 20, 30], 3)[:34]
    forecast = published(project, "a,2017,200,budget\n", series(y), "monthly", 3, models="seasonal_naive")
    assert forecast.tolist() == pytest.approx([40, 60, 10])


def test_the_part_of_a_total_that_the_horizon_reaches_gets_its_share(project):
    assert published(project, "a,2020-02,870,plan\n", horizon=2).tolist() == pytest.approx([920 / 7, 210])


def test_a_months_figure_for_a_gauge_is_its_average(project):
    forecast = published(project, "a,2020-02,120,plan\n", outlook="average")
    assert forecast["2020-02"].tolist() == pytest.approx([120, 120, 120, (6 * 120 + 100) / 7])


def test_a_days_figure_in_hourly_data_is_its_total(project):
    forecast = published(project, "a,2015-01-03,48,plan\n", series(np.ones(48), freq="h"), "hourly", 25)
    assert forecast.tolist() == pytest.approx([2] * 24 + [1])


def test_a_change_to_a_total_moves_its_parts(project):
    data = pd.concat([WEEKS, WEEKS.assign(unique_id="b", y=300.0)])
    forecast = published(
        project, "*,2020-01-27,+10%,up\n*,2020-04,0,shut\n*,2020-03,3720,plan\n", data, hierarchy="unique_id"
    )
    assert forecast.tolist() == pytest.approx([110, 100, 100, 100, 810 / 7, 210, 210, 210, 210, 60])


@pytest.mark.parametrize(
    ("row", "data", "words"),
    [
        ("a,2020-02-03,20%,x\n", WEEKS, "has no sign"),
        ("a,2020-02-03,+500,x\n", WEEKS, "a number or a rise"),
        ("a,2020-03-01,930,x\n", WEEKS, "a week or a month"),
        ("a,2020-02-03,+2%,x\n", WEEKS.assign(y="100%"), "in percent itself"),
    ],
)
def test_what_could_mean_two_things_is_a_reject(project, row, data, words):
    assert set(published(project, row, data)) == {100}
    assert words in project.export("rejects").reason.item()


def test_a_percentage_of_a_series_in_percent_is_its_value(project):
    assert published(project, "a,2020-01-27,85%,x\n", WEEKS.assign(y="90%"))[:2].tolist() == [85, 90]


def test_a_workbooks_percentage_is_not_taken_for_a_fraction_of_a_unit(project):
    book = openpyxl.Workbook()
    saved = io.BytesIO()
    for row in (HEADER.strip().split(","), ["a", "2020-01-27", -0.1, "down"], ["a", "2020-02-03", 0.2, "up"]):
        book.active.append(row)
    book.active["C2"].number_format = book.active["C3"].number_format = "0%"
    book.save(saved)
    assert published(project, saved.getvalue())[:2].tolist() == pytest.approx([90, 100])
    assert "has no sign" in project.export("rejects").reason.item()


@pytest.mark.parametrize("hierarchy", [[], ["unique_id"]], ids=["flat", "hierarchy"])
def test_changed_overrides_are_published_without_a_refit_as_a_refit_would(project, monkeypatch, hierarchy):
    open_days = days("2020-01-01", "2020-03-31", freq="B")
    parts = [open_days.assign(unique_id=name, y=100 + noise(len(open_days), 5, i)) for i, name in enumerate("abc")]
    rows = pd.concat([parts[0], parts[1][:-2], parts[2]])
    settings = {"models": "theta", "overrides": "o.csv", "lifecycle": "life.csv", "hierarchy": hierarchy}
    project.dataset(rows, "daily", 10, quantiles=[0.7], **settings).write("id,end\nc,2020-04-03\n", "life.csv")
    header = "unique_id,ds,forecast,reason\n"
    project.write(header + "a,2020-04-04,30,Open on Saturday\nb,2020-04-02,+10%,Fair\n", "o.csv").run()

    of_total = "*,2020-04-07,+50%,Campaign\n" if hierarchy else ""
    project.write(header + "b,2020-04-02,+30%,Fair\nc,2020-04,900,Clearance\n" + of_total, "o.csv")
    with monkeypatch.context() as patch:
        patch.delattr("batchfc.forecasting.pipeline.forecast")
        assert project.run().datasets[0].series_forecast == 3 + len(hierarchy)
    changes = project.export("changes").set_index("unique_id")
    assert changes.overrides["b"] > 15
    assert changes.overrides.tolist() == pytest.approx(changes.total.tolist())
    assert "forecast_jump" not in set(project.open_alerts().rule)
    assert "2020-04-04" not in set(project.export().query("unique_id == 'a'").ds.astype(str))
    assert len(project.export("fits"))
    assert project.run(force=True).datasets[0].series_forecast is None


def test_an_actual_that_reaches_a_series_through_the_hierarchy_is_named_so(project):
    rows = [series(100 + noise(37, 5), "a"), series(200 + noise(37, 10, seed=1).cumsum(), "b")]
    project.dataset(pd.concat([part[:36] for part in rows]), models="theta", hierarchy="unique_id").run()
    before = project.export(model="all")
    rows[0].loc[36, "y"] += 15
    project.write(pd.concat(rows)).run()
    both = before.merge(project.export(model="all"), on=["unique_id", "model", "ds"])
    moves = (both.forecast_y - both.forecast_x).groupby([both.model, both.unique_id]).sum()
    changes = project.export("changes").set_index("unique_id")
    assert changes.hierarchy.abs().min() > 0.1
    assert changes.hierarchy.to_dict() == pytest.approx((moves["published"] - moves["theta"]).to_dict())
    assert changes[["new_data", "revisions", "drivers", "refit"]].sum(axis=1).tolist() == pytest.approx(changes.total)


def test_an_unchanged_file_keeps_its_rejects_until_they_are_wrong(project):
    published(project, "a,2020-01-27,120,fair\nb,2020-01-27,50,fair\n")
    project.run()
    assert project.export("rejects").row.tolist() == [3]

    content = (project.folder / "o.csv").read_text()
    project.remove("o.csv")
    project.failure()
    project.write(content, "o.csv")
    project.run()
    assert project.export("rejects").row.tolist() == [3]

    project.write(pd.concat([WEEKS, WEEKS.assign(unique_id="b")]))
    project.run()
    assert project.export("rejects").empty
    assert project.export().query("step == 1").forecast.tolist() == [120, 50]


def test_an_unchanged_file_is_read_again_under_other_settings(project):
    published(project, "a,2020-01-27,120,fair\n", bounds={"max": 110})
    assert project.export("rejects").row.tolist() == [2]
    assert published(project, "a,2020-01-27,120,fair\n", bounds={"max": 130}).iloc[0] == 120


def test_an_unchanged_total_follows_a_revised_actual(project):
    y = np.full(34, 10.0)
    assert published(project, "a,2017,200,budget\n", series(y), "monthly", 2).tolist() == pytest.approx([50, 50])
    y[30] = 12
    assert published(project, "a,2017,200,budget\n", series(y), "monthly", 2).tolist() == pytest.approx([49, 49])

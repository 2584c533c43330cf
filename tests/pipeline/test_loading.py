"""What files do to the stored observations."""

import numpy as np
import pandas as pd
import pytest
from support.project import days, seasonal, series

NAIVE = {"models": "naive"}
SUMMED = NAIVE | {"source": "*.csv", "aggregate": "sum"}


def test_a_revision_keeps_the_old_value_and_a_rolling_window_keeps_history(job):
    job.dataset(series([1.0, 2, 3, 4, 5, 6]), **NAIVE).run()
    job.later(days=1).write(series([6.5, 7], start="2015-06-01")).run()
    assert job.values() == [1, 2, 3, 4, 5, 6.5, 7]
    revisions = job.export("revisions")
    assert revisions.value.tolist() == [6, 6.5]
    assert revisions.learnt_at.str[:10].tolist() == ["2026-01-15", "2026-01-16"]


def test_the_same_rows_saved_again_change_nothing(job):
    rows = series(seasonal(30))
    job.dataset(rows, **NAIVE).run()
    outcome = job.write(rows[::-1].to_csv(sep=";")).run().datasets[0]
    assert (outcome.new_values, outcome.revised_values, outcome.series_forecast) == (0, 0, None)
    assert len(job.export("loads")) == 1


def test_files_apply_in_natural_order_and_archiving_revives_nothing(job):
    job.dataset(None, source="part*.csv", **NAIVE)
    job.write(series([10.0] * 9), "part2.csv").write(series([11.0, 10], start="2015-08-01"), "part10.csv").run()
    job.write(series([12.0] * 9), "part2.csv").run()
    assert job.values() == [12] * 7 + [11, 10]
    (job.folder / "part10.csv").unlink()
    job.write(series([13.0] * 9), "part2.csv").run()
    assert job.values() == [13] * 7 + [11, 10]


def test_replace_is_the_whole_truth_for_its_series_and_dates(job):
    both = pd.concat([days("2020-01-01", "2020-03-31"), days("2020-01-01", "2020-03-31", name="b")])
    job.dataset(None, load="replace", **SUMMED).write(both, "1.csv").run()
    job.write(days("2020-02-01", "2020-02-29").drop([9, 10]), "2.csv").run()
    assert job.values() == [31, 27, 31, 31, 29, 31]


def test_append_counts_each_content_once_and_a_grown_file_only_by_what_is_new(job):
    night = pd.concat([days("2020-01-01", "2020-01-31")] * 2)
    job.dataset(None, load="append", **SUMMED).write(night, "1.csv").write(night.to_csv(sep=";"), "copy.csv").run()
    assert job.values() == [62]
    job.write(pd.concat([night, night.tail(1), days("2020-02-01", "2020-02-29")]), "1.csv").run()
    assert job.values() == [63, 29]
    job.write(days("2020-02-10", "2020-02-10", -4.0), "1.csv").run()
    assert job.values() == [63, 25]


@pytest.mark.parametrize(("aggregate", "expected"), [("sum", 506), ("mean", 506 / 32), ("last", 10)])
def test_finer_rows_combine(project, aggregate, expected):
    rows = pd.concat([days("2020-01-01", "2020-01-31", np.arange(1.0, 32)), days("2020-01-31", "2020-01-31", 10.0)])
    project.dataset(rows, aggregate=aggregate, load="replace", **NAIVE).run()
    assert project.values() == [expected]


@pytest.mark.parametrize(
    ("frequency", "rows", "expected"),
    [
        ("monthly", days("2020-01-15", "2020-04-09"), [29, 31]),
        ("monthly", days("2020-02-03", "2020-05-29", freq="B"), [20, 22, 22, 21]),
        ("weekly", days("2020-01-01", "2020-01-21"), [7, 7]),
        ("yearly", days("2017-03-01", "2020-11-01", freq="MS"), [12, 12]),
        ("daily", days("2020-01-01 05:00", "2020-01-06 22:00", freq="h"), [24] * 4),
        ("hourly", days("2020-01-01 00:15", "2020-01-01 03:30", freq="15min"), [4, 4]),
    ],
    ids=["days", "weekdays", "weeks", "months", "hours", "minutes"],
)
def test_periods_covered_in_part_are_held_back(project, frequency, rows, expected):
    project.dataset(rows, frequency, load="replace", **SUMMED).run()
    assert project.values() == expected


def test_an_unfinished_period_waits_for_the_clock(job):
    job.dataset(series([1.0, 2, 3], start="2025-11-01"), **NAIVE).run()
    assert job.values() == [1, 2]
    job.later(days=20).run()
    assert job.values() == [1, 2, 3] and str(job.export().ds.min().date()) == "2026-02-01"


def test_a_period_that_a_fast_clock_completed_is_held_back_again(job):
    job.dataset(series([1.0, 2, 3], start="2025-11-01"), stale_after="never", **NAIVE).later(days=900).run()
    job.later(days=-900).run()
    assert job.values() == [1, 2] and job.export().forecast.tolist() == [2] * 6


def test_a_clock_far_behind_the_data_changes_nothing_until_it_is_accepted(job):
    job.dataset(series([1.0, 2, 3, 4], start="2025-09-01"), **NAIVE).run()
    job.write(series([1.1, 2, 3, 4], start="2025-09-01")).later(days=-70)
    assert "Correct the clock" in job.failure() and job.values() == [1, 2, 3, 4]
    assert "Correct the clock" in job.failure(accept=True)
    job.run(accept_clock=True)
    assert job.values() == [1.1, 2]


def shops(end="2021-03-31"):
    return pd.concat([days("2021-01-01", end, store=store, item=item) for store in "xy" for item in "pqrs"]).drop(
        columns="unique_id"
    )


def test_zeros_run_to_the_cutoff_but_a_silent_day_is_a_gap(job):
    rows = shops()
    rows = rows[(rows.ds != "2021-02-10") & ~((rows["item"] == "p") & (rows.ds > "2021-03-28"))]
    job.dataset(rows, "daily", id=["store", "item"], load="replace", **SUMMED).run()
    values = job.export("observations").query("unique_id == 'x/p'").set_index("ds").y
    assert "2021-02-10" not in values and values["2021-03-28":].tolist() == [1, 0, 0, 0]
    assert "2021-02-10" in job.open_alerts().set_index("rule").message["missing_days"]


def test_a_holiday_without_rows_is_no_missing_day(project):
    rows = shops("2021-04-30")
    project.dataset(rows[rows.ds != "2021-04-02"], id=["store", "item"], load="replace", holidays="DE", **SUMMED).run()
    assert project.values()[:4] == [31, 28, 31, 29] and project.open_alerts().empty


def test_a_store_whose_rows_have_not_come_is_late(project):
    rows = shops()
    project.dataset(
        rows[(rows.store == "x") | (rows.ds < "2021-03-20")],
        id=["store", "item"],
        load="replace",
        complete_by="store",
        **SUMMED,
    ).run()
    last = project.export("observations").groupby("unique_id").y.last()
    assert (last["x/p"], last["y/p"]) == (31, 28)


def test_a_load_that_moves_much_of_history_waits_for_accept(job):
    y = seasonal(30)
    job.dataset(series(y), **NAIVE).run()
    assert "--accept" in job.write(series(y * 1000)).failure()
    assert job.values() == y.tolist()
    job.run(accept=True)
    assert job.values() == pytest.approx(y * 1000) and "awaiting_accept" not in set(job.open_alerts().rule)


def test_rejects_follow_the_source_and_a_refused_file_stores_nothing(job):
    rows = series(seasonal(40)).astype({"y": object})
    job.dataset(rows.assign(y=rows.y.mask(rows.index < 9, "x\0y")), **NAIVE).failure()
    assert job.values() == [] and len(job.export("rejects")) == 9
    job.write(rows.assign(y=rows.y.mask(rows.index == 9, "oops"))).run()
    assert job.export("rejects").row.tolist() == [11] and job.open_alerts().rule.tolist() == ["rejected_rows"]
    job.write(rows).run()
    assert job.export("rejects").empty and job.open_alerts().empty


def orders(mean, empty_days, first="2018-01-01", last="2019-12-31"):
    dates = pd.date_range(first, last)
    counts = np.random.default_rng(0).poisson(mean, len(dates)) * ~dates.isin(pd.to_datetime(empty_days))
    return pd.DataFrame({"ds": dates.repeat(counts), "y": 10.0})


@pytest.mark.parametrize(("frequency", "rule", "periods"), [("monthly", "MS", 24), ("weekly", "W-SUN", 104)])
def test_a_period_with_an_improbably_empty_day_keeps_its_sum_and_the_models_allow_for_it(
    project, frequency, rule, periods
):
    rows = orders(400, ["2019-03-06", "2019-12-27"])
    project.dataset(rows, frequency, 1, load="replace", **SUMMED).run()
    sums = rows.resample(rule, on="ds").y.sum().tolist()[:periods]
    assert project.values() == sums
    assert "2019-12-27, 2019-03-06" in project.open_alerts().set_index("rule").message["missing_days"]
    assert project.export().forecast.item() == pytest.approx(4000 * (31 if frequency == "monthly" else 7), rel=0.03)


def test_empty_days_that_chance_explains_raise_no_alert_and_cost_no_first_month(project):
    rows = orders(0.7, ["2018-01-01", "2018-01-02"], last="2020-01-20")
    project.dataset(rows, load="replace", **SUMMED).run()
    assert project.values() == rows.resample("MS", on="ds").y.sum().tolist()[:24]
    assert project.open_alerts().empty


def test_a_first_month_that_lacks_only_a_yearly_closure_is_whole(project):
    project.dataset(orders(50, ["2018-01-01", "2019-01-01"]), load="replace", **SUMMED).run()
    assert len(project.values()) == 24 and project.open_alerts().empty


@pytest.mark.parametrize("ending", [".part", ".crdownload", ".tmp", ".filepart", "~"])
def test_an_upload_under_way_is_no_delivery(project, ending):
    project.dataset(None, "daily", load="append", **SUMMED | {"source": "d*"})
    project.write(days("2020-01-01", "2020-01-03"), "d1.csv").write(
        days("2020-01-01", "2020-01-02"), f"d2.csv{ending}"
    ).run()
    assert project.values() == [1, 1, 1]


def test_a_new_file_that_stops_in_mid_number_waits(project):
    project.dataset(None, source="d*.csv", **NAIVE).write(series([12_000] * 9), "d1.csv").run()
    project.write("unique_id,ds,y\na,2015-10-01,12", "d2.csv")
    assert "cut short" in project.failure() and project.values() == [12_000] * 9
    assert project.export("rejects")[["file", "row"]].values.tolist() == [["d2.csv", 2]]
    project.run(accept=True)
    assert project.values()[-1] == 12 and project.export("rejects").empty

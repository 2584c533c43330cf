"""What files do to the stored observations."""

import numpy as np
import pandas as pd
import pytest
from support.project import seasonal, series

from batchfc.amend import retract
from batchfc.errors import UsageError
from batchfc.ingest import cache
from batchfc.store import datasets
from batchfc.store import series as stored_series
from batchfc.store.database import open_store

NAIVE = {"models": "naive"}
SUMMED = NAIVE | {"source": "*.csv", "aggregate": "sum"}


def days(start, end, y=1.0, name="a", freq="D", **columns):
    return pd.DataFrame({"unique_id": name, "ds": pd.date_range(start, end, freq=freq), "y": y, **columns})


def test_a_revision_keeps_the_old_value_and_a_rolling_window_keeps_history(job):
    job.dataset(series([1.0, 2, 3, 4, 5, 6]), **NAIVE).run()
    job.later(days=1).write(series([6.5, 7], start="2015-06-01")).run()
    assert job.values() == [1, 2, 3, 4, 5, 6.5, 7]
    revisions = job.export("revisions")
    assert revisions.value.tolist() == [6, 6.5] and revisions.learnt_at.str[:10].tolist() == [
        "2026-01-15",
        "2026-01-16",
    ]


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


def test_a_period_that_a_fast_clock_released_is_held_back_again(job):
    job.dataset(series([1.0, 2, 3], start="2025-11-01"), stale_after="never", **NAIVE).later(days=900).run()
    job.later(days=-900).run()
    assert job.values() == [1, 2] and job.export().forecast.tolist() == [2] * 6


def test_a_clock_far_behind_the_data_changes_nothing_until_it_is_accepted(job):
    job.dataset(series([1.0, 2, 3, 4], start="2025-09-01"), **NAIVE).run()
    job.write(series([1.1, 2, 3, 4], start="2025-09-01")).later(days=-70)
    assert "Correct the clock" in job.failure() and job.values() == [1, 2, 3, 4]
    job.run(accept=True)
    assert job.values() == [1.1, 2]


def shops(end="2021-03-31"):
    return pd.concat([days("2021-01-01", end, store=store, item=item) for store in "xy" for item in "pqrs"]).drop(
        columns="unique_id"
    )


def test_zeros_run_to_the_edge_but_a_silent_day_is_a_gap(job):
    rows = shops()
    rows = rows[(rows.ds != "2021-02-10") & ~((rows["item"] == "p") & (rows.ds > "2021-03-28"))]
    job.dataset(rows, "daily", id=["store", "item"], load="replace", **SUMMED).run()
    own = job.export("observations").query("unique_id == 'x/p'").set_index("ds").y
    assert "2021-02-10" not in own and own["2021-03-28":].tolist() == [1, 0, 0, 0]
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


@pytest.mark.parametrize("change", [{"frequency": "quarterly"}, {"id": "other"}, {"timezone": "Asia/Tokyo"}], ids=str)
def test_changing_what_the_stored_rows_mean_is_refused(project, change):
    project.dataset(series(seasonal(9), other="x"), **NAIVE).run()
    assert "new name" in project.dataset(None, **change).failure()
    assert len(project.values()) == 9


def test_rejects_follow_the_source_and_a_refused_file_stores_nothing(job):
    rows = series(seasonal(40)).astype({"y": object})
    job.dataset(rows.assign(y=rows.y.mask(rows.index < 9, "x\0y")), **NAIVE).failure()
    assert job.values() == [] and len(job.export("rejects")) == 9
    job.write(rows.assign(y=rows.y.mask(rows.index == 9, "oops"))).run()
    assert job.export("rejects").row.tolist() == [11] and job.open_alerts().rule.tolist() == ["rejected_rows"]
    job.write(rows).run()
    assert job.export("rejects").empty and job.open_alerts().empty


def test_the_cache_can_be_rebuilt(job):
    job.dataset(None, load="replace", **SUMMED)
    for number, rows in enumerate(
        [
            days("2020-01-01", "2020-06-30"),
            days("2020-03-05", "2020-08-31", 1.25).drop(40),
            days("2019-11-01", "2020-01-09"),
        ]
    ):
        job.write(rows, f"{number}.csv").run()
    with open_store(job.config) as store, store.writing() as connection:
        dataset = datasets.get(connection, "d")
        (before, _), coverage = stored_series.as_read(connection, [1])[1], datasets.coverage(connection, dataset.id)
        cache.rebuild(connection, dataset, "sum")
        after, _ = stored_series.as_read(connection, [1])[1]
        assert (after.first, after.values.tolist(), datasets.coverage(connection, dataset.id)) == (
            before.first,
            before.values.tolist(),
            coverage,
        )


def test_a_retracted_load_takes_its_forecasts_along_and_is_not_loaded_again(job):
    y = seasonal(40)
    job.dataset(series(y)).run()
    good = job.export()
    bad_run = job.write(series(np.r_[y[:39], 7, 7])).run().run_id
    summary = retract(job.config, run_id=bad_run, clock=lambda: job.now)
    assert summary.ok
    assert summary.datasets[0].sentence() == "2 values withdrawn, the forecast from Apr 2018 is current"
    pd.testing.assert_frame_equal(job.export(), good)
    assert bad_run not in set(job.export(history=True).run_id) and job.open_alerts().empty
    job.write(series(np.r_[y[:39], 7, 7, 200])).run()
    assert job.values() == [*y, 200]
    assert job.export("retractions")[["what", "rows"]].values.tolist() == [[f"run {bad_run}", 2]]
    with pytest.raises(UsageError, match="nothing is left"):
        retract(job.config, run_id=bad_run)


def test_a_retracted_series_is_gone_from_every_table(job):
    rows = pd.concat([series(seasonal(30)), series(seasonal(30), "typo")])
    job.dataset(rows, **NAIVE).run()
    retract(job.config, dataset="d", name="typo", clock=lambda: job.now)
    job.write(rows[::-1]).run()
    tables = [
        job.export("observations"),
        job.export("accuracy"),
        job.export(history=True, model="all"),
        job.sql("SELECT * FROM forecast_history"),
    ]
    assert all(set(table.unique_id.dropna()) == {"a"} for table in tables)

"""The one path to forecasts, and what is stored of them."""

import json

import numpy as np
import pandas as pd
import pytest
from support.project import BANDS, Project, assert_near, cycle, noise, panel, seasonal, series
from support.stored import current_fit

import batchfc
from batchfc.forecasting import pipeline
from batchfc.models.base import Prediction
from batchfc.models.ets import Ets
from batchfc.models.theta import Theta

SMALL_POOL = {"pooled_forest": {"trees": 5, "windows": 500}}


def test_unchanged_data_and_a_forced_refit_add_nothing(project):
    project.settings["models"] = SMALL_POOL
    project.dataset(panel(20, 50))
    for length in (50, 53):
        project.write(panel(20, length)).run()
        before = project.export(history=True, model="all")
        assert [project.run(force=force).datasets[0].series_forecast for force in (False, True)] == [None, None]
        pd.testing.assert_frame_equal(project.export(history=True, model="all"), before)
    assert {"pooled_ridge", "pooled_forest"} <= set(before.model)


def test_a_revision_issues_another_forecast_and_only_the_last_is_scored(job):
    y = seasonal(49)
    job.dataset(series(y[:48]), models="naive").run()
    y[47] += 5
    job.write(series(y[:48])).run()
    live = job.export(history=True).query("kind == 'live' and step == 1")
    assert live.forecast.tolist() == [y[47] - 5, y[47]] and live.cutoff.nunique() == 1
    for actual in (y[48], y[48] + 9):
        job.write(series(np.r_[y[:48], actual])).run()
        score = job.export("accuracy").query(
            "kind == 'live' and model == 'published' and step == '1' and unique_id == 'a'"
        )
        assert score[["n", "bias"]].values.tolist() == [[1, pytest.approx(y[47] - actual)]]


def test_accuracy_is_what_the_exported_forecasts_and_actuals_give(project):
    rows = panel(3, 64, sd=8)
    rows.loc[62, "y"] = 0
    project.dataset(None, horizon=3, accuracy_window=4)
    for month in rows.ds.unique()[-4:]:
        project.write(rows[rows.ds <= month]).run()
    both = project.export(history=True, model="all").merge(rows[rows.ds > "2019-12-01"], on=["unique_id", "ds"])
    known = (rows.y[(rows.unique_id == row.unique_id) & (rows.ds <= row.cutoff)] for row in both.itertuples())
    both["scale"] = [y.diff(12).abs().mean() for y in known]
    scores = project.export("accuracy").fillna({"unique_id": ""})
    assert set(scores.kind) == {"live", "backtest"} and {"all", "1", "2", "3"} == set(scores.step)
    for score in scores.itertuples():
        scored = both[
            (both.model == score.model) & (both.kind == score.kind) & both.unique_id.str.startswith(score.unique_id)
        ]
        scored = scored if score.step == "all" else scored[scored.step == int(score.step)]
        error = scored.forecast - scored.y
        expected = {
            "n": len(scored),
            "mae": error.abs().mean(),
            "rmse": (error**2).mean() ** 0.5,
            "mape": 100 * (error.abs() / scored.y)[scored.y != 0].mean(),
            "smape": 200 * (error.abs() / (scored.y + scored.forecast)).mean(),
            "wape": 100 * error.abs().sum() / scored.y.sum() if scored.y.sum() else np.nan,
            "mase": (error.abs() / scored.scale).mean(),
            "bias": error.mean(),
            "cover_80": 100 * scored.y.between(scored.lo_80, scored.hi_80).mean(),
            "cover_95": 100 * scored.y.between(scored.lo_95, scored.hi_95).mean(),
        }
        assert {name: getattr(score, name) for name in expected} == pytest.approx(expected, nan_ok=True)


def test_the_views_agree_with_the_exports(job):
    job.dataset(panel(2, 40).drop(7)).run()
    job.write(panel(2, 41).drop(7)).run()
    views = {
        "current_observations": job.export("observations"),
        "current_forecasts": job.export(),
        "forecast_history": job.export(history=True),
        "current_accuracy": job.export("accuracy"),
    }
    for view, exported in views.items():
        columns = [name for name in exported if name not in ("issued_at", "override_reason")]
        seen = job.sql(f"SELECT * FROM {view}")[columns].astype(exported[columns].dtypes)
        pd.testing.assert_frame_equal(
            *(frame[columns].sort_values(columns[:7], ignore_index=True) for frame in (seen, exported))
        )


def test_nothing_after_a_cutoff_reaches_its_backtest(tmp_path):
    rows = panel(20, 60, sd=5).assign(weather=noise(1200), region=lambda frame: frame.unique_id.str[:2])
    late = rows.ds > "2019-06-01"
    backtests = []
    for name, data in (
        ("plain", rows),
        ("changed", rows.assign(y=rows.y * (1 + late), weather=rows.weather + 9 * late)),
    ):
        project = Project(tmp_path / name).dataset(
            data, drivers="weather", id=["region", "unique_id"], hierarchy="region"
        )
        project.settings["models"] = SMALL_POOL
        project.run()
        backtests.append(project.export(history=True, model="all").query("cutoff <= '2019-06-01'")[BANDS])
    assert len(backtests[0])
    pd.testing.assert_frame_equal(*backtests, check_exact=True)


@pytest.mark.parametrize("job", ["postgresql"], indirect=True)
def test_row_order_and_the_database_change_no_number(job, project):
    rows = panel(5, 40, sd=4)
    job.dataset(rows).run()
    project.dataset(rows.sample(frac=1, random_state=0)).run()
    pd.testing.assert_frame_equal(
        job.export(history=True, model="all"), project.export(history=True, model="all"), check_exact=True
    )


def test_what_is_worked_on_together_changes_no_number(project, tmp_path, monkeypatch):
    def tables(of):
        for length in (40, 41, 44):
            of.dataset(panel(5, length, sd=4), horizon=14, models="theta").run()
        return [of.export(history=True, model="all"), of.export(by="quarter"), of.export("accuracy")]

    together = tables(project)
    monkeypatch.setattr("batchfc.domain.batch.MAX_STEPS_PER_GROUP", 1)
    monkeypatch.setattr("batchfc.forecasting.plan.MAX_SERIES_PER_CHUNK", 1)
    for apart, expected in zip(tables(Project(tmp_path / "apart")), together, strict=True):
        pd.testing.assert_frame_equal(apart, expected, check_exact=True)


def test_a_run_that_is_cut_off_keeps_its_finished_chunks_and_shows_nothing_half_done(job, project, monkeypatch):
    project.dataset(panel(6, 40)).run()
    finish = pipeline.complete_chunk
    calls = []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return finish(*arguments)

    monkeypatch.setattr(pipeline, "complete_chunk", counted)
    with pytest.raises(KeyboardInterrupt):
        job.dataset(panel(6, 40)).run()
    assert job.export(history=True).empty
    job.run()
    assert len(calls) == 5 + 2 and job.export("runs").status.tolist() == ["interrupted", "ok"]
    pd.testing.assert_frame_equal(job.export()[BANDS], project.export()[BANDS], check_exact=True)


def test_late_new_and_retired_series(project):
    parts = [
        series(seasonal(60), "ok"),
        series(seasonal(57), "late"),
        series(seasonal(40), "gone"),
        series([8.0], "new", "2019-12-01"),
    ]
    project.dataset(pd.concat(parts)).run()
    forecasts = project.export().groupby("unique_id")
    assert forecasts.step.max().to_dict() == {"late": 9, "new": 6, "ok": 6} and forecasts.ds.max().nunique() == 1
    assert project.open_alerts()[["unique_id", "rule"]].values.tolist() == [["late", "late"]]
    parts[1] = series(seasonal(60), "late")
    project.write(pd.concat(parts)).run()
    checked = project.export(history=True).query("unique_id == 'late' and step == 1 and ds > '2019-09-01'")
    assert checked.ds.dt.month.unique().tolist() == [10, 11, 12, 1] and project.open_alerts().empty


def test_one_series_that_runs_ahead_does_not_move_the_cutoff(project):
    project.dataset(pd.concat([panel(11, 30), series([5.0], "stray", "2019-01-01")]), models="naive").run()
    assert project.export().cutoff.unique().tolist() == [pd.Timestamp("2017-06-01")]


def test_a_failing_model_is_recorded_and_left_out_down_to_naive(job, monkeypatch):
    monkeypatch.setattr(Ets, "fit", lambda *arguments: 1 / 0)
    job.dataset(series(seasonal(40)), models="ets").run()
    assert job.export().forecast.tolist() == [seasonal(40)[-1]] * 6
    fits = job.export("fits").set_index("model")
    assert fits.status["ets"] == "failed" and json.loads(fits.details["combined"])["members"] == ["naive"]
    assert "ZeroDivisionError" in job.open_alerts().set_index("rule").message["model_failed"]
    monkeypatch.undo()
    job.run(force=True)
    assert "model_failed" not in set(job.open_alerts().rule)


def test_combined_is_the_mean_of_the_members_that_are_not_plainly_broken(project, monkeypatch):
    predict = Theta.predict
    monkeypatch.setattr(Theta, "predict", lambda *arguments: Prediction(predict(*arguments).mean * 3))
    project.dataset(series(seasonal(60)), publish="arima", levels=[50, 99.5]).run()
    paths = project.export(model="all").pivot(index="step", columns="model", values="forecast")
    assert paths.combined.tolist() == pytest.approx(((paths.ets + paths.arima) / 2).tolist())
    assert paths.published.tolist() == paths.arima.tolist()
    bounds = project.export()[["lo_99.5", "lo_95", "lo_80", "lo_50", "hi_50", "hi_80", "hi_95", "hi_99.5"]]
    assert (np.diff(bounds) > 0).all()


def test_warm_refits_keep_the_order_until_a_search_is_due(project):
    searched = []
    for length in (120, 121, 131, 132):
        project.dataset(series(seasonal(length), start="2005-01-01"), models="arima").run()
        fit = current_fit(project)
        searched.append(fit.origin - fit.searched)
    assert searched == [0, 1, 11, 0]


def test_old_paths_and_fits_are_pruned_and_published_forecasts_thinned_only_on_request(job):
    y = 100 + noise(140)
    job.dataset(None, "daily", 2, models="naive", stale_after="never")
    for length in (20, 21, 22, 23, 24, 25, 100):
        job.later(days=30).write(series(y[:length], freq="D")).run()
    assert job.export(history=True).query("kind == 'live'").cutoff.nunique() == 7
    assert job.export(history=True, model="naive").cutoff.min() > pd.Timestamp("2015-02-20")
    assert job.sql("SELECT count(*) AS n FROM fits").n[0] == 4
    job.settings["retention"] = {"thin_forecasts_after": "1d", "thin_to": 3}
    job.later(days=2).write(series(y[:101], freq="D")).run()
    assert job.export(history=True).query("kind == 'live'").cutoff.nunique() == 2 + 2
    assert len(job.values()) == 101 and len(list((job.folder / "var/reports/archive").iterdir())) == 4


def test_intervals_cover_what_they_say():
    random = np.random.default_rng(5)
    rows = pd.concat(
        [series(500 + np.cumsum(random.normal(0, 2, 46)) + random.normal(0, 3, 46), f"s{i}") for i in range(150)]
    )
    forecasts = batchfc.forecast(rows[rows.ds < "2018-05"], frequency="monthly", horizon=6, models="theta").merge(rows)
    for level, slack in ((80, 5), (95, 3)):
        assert 100 * forecasts.y.between(forecasts[f"lo_{level}"], forecasts[f"hi_{level}"]).mean() == pytest.approx(
            level, abs=slack
        )


def test_the_python_call_gives_the_commands_numbers_and_refuses_bad_rows(project):
    rows = panel(2, 40)
    project.dataset(rows, name="data").run()
    pd.testing.assert_frame_equal(
        batchfc.forecast(rows, frequency="monthly", horizon=6)[BANDS], batchfc.open(project.path).forecasts()[BANDS]
    )
    indexed = pd.DataFrame({"y": seasonal(48)}, index=pd.period_range("2015-01", periods=48, freq="M"))
    assert_near(batchfc.forecast(indexed, frequency="monthly", horizon=3), cycle(3), 3)
    with pytest.raises(batchfc.BatchfcError, match="'oops'"):
        batchfc.forecast(
            rows.assign(y=rows.y.astype(object).mask(rows.index == 3, "oops")), frequency="monthly", horizon=6
        )

"""Whole runs on simulated businesses, whose true means and quantiles are known."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma
from sklearn.metrics import mean_pinball_loss
from support.project import days, noise, series
from support.report import forecast_rows, shown

from batchfc.api import Project as Api
from batchfc.forecasting.preprocess import regressors
from batchfc.models.history import MAX_LEADING_DRIVERS


def shops(count=8, length=780, horizon=14):
    """Daily sales with a wandering level, a week, a year and promotions. `mean` is the truth."""
    random = np.random.default_rng(0)
    t = np.arange(length + horizon)
    frames = []
    for i in range(count):
        promo = np.repeat(random.random(len(t) // 4 + 1) < 0.15, 4)[: len(t)]
        level = 40 * 1.5**i * np.exp(np.cumsum(random.normal(0, 0.005, len(t))))
        mean = level * (1 + 0.3 * (t % 7 > 4)) * (1 + 0.2 * np.sin(2 * np.pi * t / 365)) * (1 + 0.8 * promo)
        y = (mean * random.gamma(25, 1 / 25, len(t))).round(1)
        frames.append(series(y, f"s{i}", "2022-01-03", "D", promo=promo.astype(int), mean=mean, ahead=t >= length))
    return pd.concat(frames, ignore_index=True)


def test_a_fixed_panel_is_forecast_about_as_well_as_its_noise_allows(project):
    rows = shops()
    project.settings["models"] = {}
    project.settings["report"]["series_pages"] = 0
    given = rows.assign(y=rows.y.mask(rows.ahead)).drop(columns=["mean", "ahead"])
    project.dataset(given, "daily", 14, known_drivers="promo", quantiles=[0.25, 0.5]).run()
    found = project.export().merge(rows, on=["unique_id", "ds"])

    assert len(found) == 8 * 14
    assert (found.forecast / found["mean"] - 1).abs().mean() < 0.06
    assert (found.forecast / found["mean"]).mean() == pytest.approx(1, abs=0.03)
    # How much of each actual's true distribution lies below each quantile.
    below = {
        name: gamma(25, scale=1 / 25).cdf(found[name] / found["mean"]).mean()
        for name in ("lo_80", "q25", "q50", "hi_80")
    }
    assert list(below.values()) == pytest.approx([0.1, 0.25, 0.5, 0.9], abs=0.06)


def test_a_peak_that_many_series_have_seen_once_is_forecast(project):
    weeks = pd.date_range("2021-02-01", periods=91 + 12, freq="W-MON")
    shape = np.where(weeks.isocalendar().week.isin([50, 51]), 1.8, 1)
    stores = [
        series(size * shape[:91] * (1 + noise(91, 0.04, size)), f"s{size}", weeks[0], "W-MON")
        for size in range(500, 530)
    ]
    # The trees as shipped: the quick ones have too few examples of so rare a week.
    project.settings["models"] = {"pooled_forest": {"trees": 5, "windows": 500}}
    project.settings["report"]["series_pages"] = 0
    project.dataset(pd.concat(stores), "weekly", 12, holidays="US").run()
    found = project.export().groupby("ds").forecast.mean() / 515
    assert found[shape[91:] > 1].min() > 1.45
    assert found[shape[91:] == 1].to_numpy() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("unit", [1, 0.02])
def test_a_drivers_contribution_is_what_a_what_if_at_its_mean_shows(project, unit):
    temperature = 15 + 10 * np.sin(np.arange(305) / 40) + noise(305, 3)
    y = 500 + 0.8 * (temperature - 10) ** 2 + noise(305, 10, seed=1)
    rows = series(
        np.where(np.arange(305) < 300, y, np.nan), start="2022-01-03", freq="D", temperature=temperature * unit
    )
    project.dataset(rows, "daily", 5, known_drivers="temperature").run()
    at_mean = Api(project.config).whatif(
        "d", rows[300:].assign(temperature=rows.temperature[:300].mean()).drop(columns="y")
    )

    (of_temperature,) = [
        piece for piece in shown(project, "a")["tables"]["contributions"] if piece["line"] == "temperature"
    ]
    expected = project.export().forecast - at_mean.forecast
    assert expected.abs().min() > 5
    assert of_temperature["columns"]["value"] == pytest.approx(expected.tolist(), abs=0.51)


def test_a_driver_that_is_listed_after_many_others_keeps_its_effect_and_its_contribution(project):
    others = {f"other{i}": noise(305, seed=i) for i in range(MAX_LEADING_DRIVERS)}
    promo = (np.arange(305) % 11 == 5).astype(int)
    y = np.where(np.arange(305) < 300, 100 + 50 * promo + noise(305, 2, seed=99), np.nan)
    rows = series(y, start="2022-01-03", freq="D", **others, promo=promo)
    project.dataset(rows, "daily", 5, known_drivers=[*others, "promo"]).run()
    assert project.export().forecast.to_numpy() == pytest.approx(100 + 50 * promo[300:], abs=6)
    (of_promo,) = [piece for piece in shown(project, "a")["tables"]["contributions"] if piece["line"] == "promo"]
    assert np.ptp(of_promo["columns"]["value"]) == pytest.approx(50, abs=6)


def test_more_events_than_memory_would_hold_are_refused_and_lose_no_data(project, monkeypatch):
    monkeypatch.setattr(regressors, "MAX_CELLS", 1000)
    events = [{"name": f"fair {i}", "dates": [date(2019, 3, 1 + i)]} for i in range(20)]
    project.dataset(days("2019-01-01", "2019-04-10"), "daily", 5, events=events)
    assert "too many events" in project.failure() and len(project.values()) == 100


def test_days_that_never_have_rows_get_no_forecast_and_add_nothing_to_a_total(project):
    rows = days("2019-01-01", "2019-11-30", 130.0)
    rows = rows[rows.ds.dt.day_of_week.isin([1, 3, 5])]
    project.dataset(rows.assign(y=rows.y + noise(len(rows))), "daily", 35).run()
    found = project.export(model="all")
    assert set(found.ds.dt.day_of_week) == {1, 3, 5}
    assert project.export(by="month").forecast.tolist() == pytest.approx([13 * 130], rel=0.02)
    assert forecast_rows(project, "a").when[:2].tolist() == ["Tue 3 Dec 2019", "Thu 5 Dec 2019"]

    project.settings["datasets"]["d"]["missing"] = "zero"
    project.run()
    assert project.export().forecast[:7].round(-1).tolist() == [0, 0, 130, 0, 130, 0, 130]


def test_the_pinball_loss_is_that_of_the_exported_quantiles(job):
    rows = series(100 + noise(50, 5))
    probabilities = {"q2.5": 0.025, "q10": 0.1, "q30": 0.3, "q50": 0.5, "q90": 0.9, "q97.5": 0.975}
    job.dataset(rows, horizon=1, models="theta", quantiles=list(probabilities.values())).run()
    scored = job.export(history=True).merge(rows).tail(12)
    assert "q30" in forecast_rows(job, "a")
    losses = [mean_pinball_loss(scored.y, scored[name], alpha=alpha) for name, alpha in probabilities.items()]
    accuracy = job.export("accuracy").query("model == 'published' and step == '1' and unique_id == 'a'")
    assert accuracy.pinball.item() == pytest.approx(np.mean(losses))

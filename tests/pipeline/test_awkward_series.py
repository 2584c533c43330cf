"""Kinds of series that are known to break forecasters, under default settings."""

import numpy as np
import pandas as pd
import pytest
from support.project import BANDS, assert_near, cycle, noise, seasonal, series

import batchfc
from batchfc.models import KINDS

NEXT = cycle(84)[72:]


def forecast(y, frequency="monthly", horizon=12, freq="MS", start="2012-01-01", **settings):
    return batchfc.forecast(series(y, freq=freq, start=start), frequency=frequency, horizon=horizon, **settings)


def changed(y, at, by):
    y = y.copy()
    y[at] += by
    return y


# The noise has a standard deviation of 1, and a mean of four or five years of it about a half. This is four of those.
NOISE = 2
EXACT = 1e-9

# Each has its history, the truth, and how far from that the forecast may be at any step.
CASES = {
    "constant": ([-3.0] * 30, -3, EXACT),
    "zeros": ([0.0] * 30, 0, 0),
    "one value": ([7.0], 7, EXACT),
    "two values": ([7.0, 9], 8, 1 + EXACT),
    "under a season": (50 + noise(7), 50, NOISE),
    # Half of the months have been seen only once, so all of their noise is forecast.
    "a season and a half": (seasonal(72)[54:], NEXT, 3),
    "a perfect season": (cycle(72), NEXT, 1e-6),
    # Theta, one of three members, follows half of a trend. So a sixth of the year's rise of 60 is lost.
    "a straight line": (5.0 * np.arange(1, 37), 5.0 * np.arange(37, 49), 10.01),
    "tiny units": (seasonal(72) * 1e-12, NEXT * 1e-12, NOISE * 1e-12),
    "huge units": (seasonal(72) * 1e40, NEXT * 1e40, NOISE * 1e40),
    "a large offset": (seasonal(72) + 1e9, NEXT + 1e9, NOISE),
    "negative": (seasonal(72) - 400, NEXT - 400, NOISE),
    "a missing year": (changed(seasonal(72), slice(40, 55), np.nan), NEXT, NOISE),
    "a third missing": (changed(seasonal(72), np.r_[noise(71) > 0.45, False], np.nan), NEXT, NOISE),
    "a spike last year": (changed(seasonal(72), 64, 900), NEXT, NOISE),
    "a spike two months ago": (changed(seasonal(72), 70, 900), NEXT, NOISE),
    "a spike in a short history": (changed(seasonal(36), 27, 900), NEXT, NOISE),
    "a shock that passed": (changed(seasonal(72), slice(62, 66), -np.array([60, 150, 90, 30])), NEXT, NOISE),
    "a shift two months ago": (changed(seasonal(72), slice(70, None), 80), NEXT + 80, NOISE),
    "a halving last year": (seasonal(72) * np.where(np.arange(72) > 61, 0.5, 1), NEXT / 2, NOISE / 2),
    "zeros before a launch": (seasonal(72) * (np.arange(72) >= 36), NEXT, NOISE),
    "closed every winter": (seasonal(72) * (np.arange(72) % 12 > 3), NEXT * (np.arange(12) > 3), NOISE),
    # The level is gone, but up to half of the season's swing of 30 is still forecast.
    "discontinued": (seasonal(72) * (np.arange(72) < 66), 0, 15),
    "a lockdown in a short history": (seasonal(36) * ((np.arange(36) - 14) // 6 != 0), NEXT, NOISE),
    # Less than half of one of its price changes.
    "a sticky price": (np.repeat([9.99, 10.49, 10.99, 11.49], 18), 11.49, 0.2),
}


@pytest.mark.parametrize("case", CASES)
def test_case(case):
    y, truth, within = CASES[case]
    forecasts = forecast(y)
    assert_near(forecasts, truth, within)
    assert np.nanmin(y) < 0 or (forecasts.lo_95 >= 0).all()


def test_a_spike_in_the_last_period_is_followed_only_in_part_and_the_interval_allows_for_its_passing():
    """Nothing can tell yet whether it is a spike or a shift."""
    forecasts = forecast(changed(seasonal(72), 71, 900))
    followed = (forecasts.forecast - NEXT).mean()
    assert -NOISE < followed < 900 / 6
    assert_near(forecasts, NEXT + followed, NOISE)
    assert (forecasts.lo_80 < NEXT).all()


def test_one_last_period_of_nearly_nothing_does_not_take_the_forecast_with_it():
    y = 200 * np.exp(np.cumsum(noise(72, 0.08)) + 0.5 * np.cos(np.pi * np.arange(72) / 6))
    assert forecast(np.r_[y[:-1], 0.01]).forecast.sum() > 0.2 * forecast(y).forecast.sum()


def test_a_shock_that_passed_does_not_widen_the_intervals():
    calm, shocked = (forecast(y) for y in (seasonal(72), CASES["a shock that passed"][0]))
    assert ((shocked.hi_95 - shocked.lo_95) < 2 * (calm.hi_95 - calm.lo_95)).all()


def test_intermittent_demand_gets_its_rate_and_whole_number_bounds():
    random = np.random.default_rng(2)
    forecasts = forecast((random.random(300) < 0.2) * random.integers(2, 7, 300), "daily", freq="D")
    assert_near(forecasts, 0.8, 0.45)
    assert (forecasts.lo_80 == 0).all() and forecasts.hi_95.isin([4, 5, 6, 7]).all()


# Each has its history, and the least and the most that may be forecast. Where it rises, those are its last value and
# its own continuation.
DEGENERATE = {
    "one value": ([4.0], 4, 4),
    "zeros": ([0.0] * 30, 0, 0),
    "constant": ([5.0] * 30, 5, 5),
    "a short line": (np.arange(9.0), 8, np.arange(9.0, 15)),
    "a first sale": (np.r_[np.zeros(29), 1], 0, 1),
    "explosive": (np.exp(np.arange(30.0)), np.exp(29), np.exp(np.arange(30.0, 36))),
    "noise": (noise(30), -0.5, 0.5),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_no_model_breaks_on_a_degenerate_series(project, case):
    y, least, most = DEGENERATE[case]
    project.settings["models"] = {"forest": {"trees": 3}, "arima_ga": {"generations": 3}}
    built_in = [kind for kind, model in KINDS.items() if not model.extra]
    project.dataset(series(y, x=np.arange(len(y))), models=built_in, drivers="x").run()
    assert "failed" not in set(project.export("fits").status)
    every_model = project.export(model="all")
    bands = every_model[BANDS].to_numpy(float)
    assert np.isfinite(bands).all()
    assert (np.diff(bands) >= 0).all()
    published = every_model.query("model == 'published'").forecast.to_numpy()
    assert len(published) == 6
    assert (published >= least - EXACT).all()
    assert (published <= most + EXACT).all()


def test_weekly_data_has_a_year_of_52_and_a_bit_weeks():
    weeks = np.arange(430)
    truth = 100 + 40 * np.exp(3 * (np.cos(2 * np.pi * weeks / 52.1775) - 1))
    assert_near(forecast(truth[:400] + noise(400), "weekly", 30, "W-MON"), truth[400:], 3)


def test_daily_data_has_a_week_and_a_year():
    days = np.arange(1290)
    truth = (100 + 30 * np.sin(2 * np.pi * days / 365.25)) * np.where(days % 7 == 2, 1.5, 1)
    assert_near(forecast(truth[:1200] + noise(1200), "daily", 90, "D"), truth[1200:], 3)


@pytest.mark.parametrize("end", ["2021-03-26", "2021-03-31", "2021-10-29", "2021-11-03"])
def test_hourly_data_has_a_day_and_a_week_on_the_local_clock(end):
    hours = pd.date_range(end=pd.Timestamp(end) + pd.Timedelta(days=4), periods=24 * 32, freq="h", tz="Europe/Berlin")
    truth = 100 + 60.0 * ((hours.hour >= 8) & (hours.hour < 17) & (hours.day_of_week < 5))
    rows = pd.DataFrame({"ds": hours, "y": truth + noise(len(hours))})[:-96]
    forecasts = batchfc.forecast(rows, frequency="hourly", horizon=96, models=["arima", "pooled_ridge"])
    assert forecasts.ds.tolist() == hours[-96:].tolist()
    assert_near(forecasts, truth[-96:], 6)

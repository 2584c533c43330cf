"""Products that sell in part of the year, and others whose zeros only look like that."""

import numpy as np
import pytest
from support.prepared import Dates

from batchfc.forecasting.preprocess.off_season import has_off_season
from batchfc.forecasting.preprocess.profile import OFF_SEASON
from batchfc.periods.frequency import DAILY, MONTHLY


def hump(dates, first_day, last_day):
    part = np.asarray((dates.day_of_year - first_day) % 365 / ((last_day - first_day) % 365))
    return np.where(part < 1, np.sin(np.pi * np.minimum(part, 1)), 0)


def summer(dates):
    return 200 * hump(dates, 100, 270)


def winter(dates):
    return 200 * hump(dates, 305, 75)


def pool(dates):
    """Open from May to September, but never on Mondays."""
    by_weekday = np.array([0, 40, 40, 40, 50, 90, 80])[dates.day_of_week]
    return by_weekday * dates.month.isin(range(5, 10))


def hotel(dates):
    return 300.0 * (dates.month > 2)


def growing(dates):
    return summer(dates) * 1.3 ** np.asarray(dates.year - 2016)


CASES = [
    (summer, "daily", "2018-01-01", "2020-03-31", 56),
    (summer, "daily", "2019-01-01", "2020-04-14", 56),
    (summer, "daily", "2018-01-01", "2019-09-01", 56),
    (summer, "business-daily", "2018-01-01", "2020-03-31", 40),
    (summer, "weekly", "2018-01-01", "2020-03-02", 26),
    (summer, "weekly", "2019-04-15", "2020-01-06", 40),
    (summer, "monthly", "2018-01-01", "2019-12-01", 12),
    (summer, "monthly", "2019-01-01", "2020-03-01", 12),
    (winter, "weekly", "2017-07-03", "2019-11-11", 20),
    (pool, "daily", "2018-01-01", "2020-04-20", 42),
    (pool, "daily", "2019-01-01", "2020-04-20", 42),
    (hotel, "weekly", "2017-03-06", "2019-02-11", 13),
    (growing, "weekly", "2016-01-04", "2019-03-04", 26),
    (growing, "daily", "2017-01-01", "2018-06-01", 60),
]


@pytest.mark.parametrize(("mean", "frequency", "first", "last", "horizon"), CASES)
def test_a_season_is_forecast_from_any_time_of_year(mean, frequency, first, last, horizon):
    dates = Dates(frequency, first, last, horizon)
    truth = mean(dates.all)
    y = np.random.default_rng(0).poisson(truth)
    assert dates.prepare(y).profile.kind == OFF_SEASON
    assert dates.error(dates.forecast(y, "off_season"), truth) < 0.12


def test_a_promotion_lifts_the_season_and_sells_nothing_out_of_it():
    dates = Dates("daily", "2018-01-01", "2020-03-20", 90)
    random = np.random.default_rng(0)
    promo = random.random(len(dates.all)) < 0.15
    truth = summer(dates.all) * (1 + promo)
    forecast = dates.forecast(random.poisson(truth), "off_season", promo=promo)
    assert dates.error(forecast, truth) < 0.08
    assert forecast[:14] == pytest.approx(0)


@pytest.mark.parametrize(
    "stretches",
    [
        [(20, 700), (0, 150)],
        [(20, 200), (0, 150)],
        [(20, 500), (0, 120), (20, 200)],
        [(20, 200), (0, 60), (20, 200)],
        [(0, 300), (20, 100)],
        [(0, 100), (20, 150), (0, 215), (20, 150), (0, 320)],
    ],
    ids=["discontinued", "stopped young", "long stock-out", "young stock-out", "launched", "missed its season"],
)
def test_other_long_runs_of_zeros_are_no_off_season(stretches):
    rates, lengths = zip(*stretches, strict=True)
    assert not has_off_season(np.random.default_rng(0).poisson(np.repeat(rates, lengths)).astype(float), DAILY)


@pytest.mark.parametrize(("frequency", "length"), [(MONTHLY, 18), (MONTHLY, 40), (DAILY, 500)])
def test_sales_at_random_times_are_hardly_ever_a_season(frequency, length):
    random = np.random.default_rng(0)
    series = random.poisson(random.uniform(0.02, 1, (200, 1)), (200, length)).astype(float)
    assert sum(has_off_season(y, frequency) for y in series) <= 1

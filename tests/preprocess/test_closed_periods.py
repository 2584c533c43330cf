"""Shops that are open on some days or hours only, and have no rows or zeros for the others."""

import numpy as np
import pytest
from support.prepared import Dates, noisy

from batchfc.forecasting.preprocess.profile import REGULAR
from batchfc.models.base import InputKind


def open_three_days(dates):
    return np.asarray(dates.day_of_week.isin([1, 3, 5]))


def open_by_day(dates):
    closing = np.where(dates.day_of_week == 5, 13, 17)
    return open_three_days(dates) & (dates.hour >= 8) & (dates.hour < closing)


@pytest.mark.parametrize("when_closed", [np.nan, 0])
@pytest.mark.parametrize(
    ("is_open", "dates"),
    [
        (open_three_days, Dates("daily", "2019-01-01", "2019-11-30", 14)),
        (open_by_day, Dates("hourly", "2020-01-07 08:00", "2020-02-29 12:00", 168)),
    ],
    ids=["days", "hours"],
)
def test_closed_periods_are_zero_and_the_others_keep_their_pattern(is_open, dates, when_closed):
    opens = is_open(dates.all)
    truth = opens * np.asarray(100 + 20 * dates.all.day_of_week + 5 * dates.all.hour)
    y = np.where(opens, noisy(truth), when_closed)
    prepared = dates.prepare(y)
    closed_ahead = ~opens[dates.length :]
    assert prepared.profile.kind == REGULAR
    assert (prepared.unobserved_steps == (closed_ahead & np.isnan(when_closed))).all()
    assert not prepared.for_model(InputKind.WITHOUT_EFFECTS).inverse.sd(np.ones(dates.horizon))[closed_ahead].any()

    forecast = dates.forecast(y, "theta")
    assert not forecast[closed_ahead].any()
    assert dates.error(forecast, truth) < 0.04


def test_gaps_at_random_are_not_taken_for_closing_times():
    dates = Dates("hourly", "2020-01-06", "2020-01-28", 168)
    y = noisy(np.full(len(dates.all), 100))
    y[1:][np.random.default_rng(0).random(len(y) - 1) < 0.4] = np.nan
    assert not dates.prepare(y).unobserved_steps.any()

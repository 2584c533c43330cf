"""Which forecast each period is checked against, and how large its error is expected to be."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal
from support.forecasts import actuals, batch

from batchfc.domain.names import BACKTEST, LIVE
from batchfc.evaluation.one_step import OneStep


def test_each_period_has_the_forecast_that_was_made_nearest_to_it():
    batches = [batch(8, [9, 10, 11, 12]), batch(10, [21, 22, 23]), batch(14, [35, 36])]
    for order in (batches, batches[::-1]):
        errors = OneStep(order, actuals([30, 30, nan, 30, 30, 30], first=10))
        assert_array_equal(errors.forecast, [[10, 21, 22, 23, nan, 35]])
        assert_array_equal(errors.step, [[2, 1, 2, 3, inf, 1]])
        assert_array_equal(errors.error, [[20, 9, nan, 7, nan, -5]])


@pytest.mark.parametrize(
    ("earlier", "later", "winner"), [(LIVE, LIVE, 2), (BACKTEST, BACKTEST, 2), (BACKTEST, LIVE, 2), (LIVE, BACKTEST, 1)]
)
def test_at_equal_steps_a_live_forecast_wins_and_then_the_later_one(earlier, later, winner):
    errors = OneStep([batch(0, [1], earlier), batch(0, [2], later)], actuals([5], first=1))
    assert errors.forecast.item() == winner
    assert errors.live.item() == (LIVE in (earlier, later))


def test_a_batch_of_some_series_fills_only_their_rows():
    errors = OneStep([batch(0, [7], baseline=6, first_key=2)], actuals([[1], [2], [3]], first=1))
    assert_array_equal(errors.forecast, [[nan], [7], [nan]])
    assert_array_equal(errors.baseline, [[nan], [6], [nan]])


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({"sd": 5}, 5),
        ({"sd": 5, "event_size": 30}, 15),
        ({"sd": 5, "event_size": 4}, 5),
        ({"sd": 0, "sticky": True}, 0.25),
        ({"sd": 5, "length": 8}, 5),
        ({"sd": 5, "length": 7}, nan),
    ],
    ids=str,
)
def test_errors_are_measured_in_the_deviation_that_the_intervals_imply(options, scale):
    errors = OneStep([batch(0, [100], **options)], actuals([110], first=1))
    assert errors.scale.item() == pytest.approx(scale, rel=1e-4, nan_ok=True)
    assert errors.z.item() == pytest.approx(10 / scale, rel=1e-4, nan_ok=True)


def test_an_interval_that_a_floor_cuts_short_implies_the_same_deviation():
    floored = batch(0, [1], sd=5)
    floored.quantiles = np.maximum(floored.quantiles, 0)
    assert OneStep([floored], actuals([1], first=1)).scale.item() == pytest.approx(5, rel=1e-4)


def test_an_interval_without_width_gives_no_standardised_error():
    errors = OneStep([batch(0, [100], sd=0)], actuals([110], first=1))
    assert errors.error.item() == 10
    assert np.isnan(errors.z.item())

"""Quantiles that are learnt from errors of a known distribution are that distribution's."""

import numpy as np
import pytest
from scipy import stats

from batchfc.domain.batch import Bands, ForecastBatch
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.forecasting.postprocess.calibration import calibrate
from batchfc.forecasting.postprocess.errors import errors_of
from batchfc.forecasting.postprocess.intervals import add_quantiles
from batchfc.forecasting.postprocess.weights import Record

BANDS = Bands([80.0, 95.0], [0.25, 0.75])
LEVEL = 1000.0


def claim(cutoff, count, models=()):
    """Each series is forecast one step ahead at LEVEL, with a spread of 1."""
    batch = ForecastBatch.empty(cutoff, "live", list(models), BANDS, np.arange(count), np.full(count, cutoff), 1)
    for field, value in {"floor": -np.inf, "cap": np.inf, "length": 100, "most": LEVEL, "naive_mae": 1}.items():
        batch.profiles[field] = value
    for line, value in {"combined": LEVEL, "spread": 1, "median_offset": 0, "skew": 0}.items():
        getattr(batch, line)[:] = value
    return batch


def actuals_of(errors):
    return Actuals(
        [SeriesInfo(key, str(key), False, 1, errors.shape[1]) for key in range(len(errors))], 1, LEVEL + errors
    )


def learnt(errors, at=None, batch=None):
    """The mean over the series of each quantile, less LEVEL. `errors` are by series and period."""
    count, periods = errors.shape
    at = at or periods
    known = errors_of([claim(cutoff, count) for cutoff in range(periods)], actuals_of(errors), [])
    calibration = calibrate(known, Cutoff(at, 1, True), periods, BANDS.probabilities, "combined")
    batch = batch or claim(at, count)
    add_quantiles(batch, calibration, known, np.arange(count), periods)
    return batch.quantiles.mean(axis=0)[:, 0] - LEVEL


@pytest.mark.parametrize("truth", [stats.norm(0, 0.5), stats.norm(0, 1.5), stats.t(6), stats.gamma(4, -2, 0.5)])
def test_many_errors_give_their_own_quantiles(truth):
    errors = truth.rvs((100, 200), random_state=1)
    assert learnt(errors) == pytest.approx(truth.ppf(BANDS.probabilities), abs=0.12, rel=0.07)


def test_few_errors_move_the_quantiles_only_a_little_from_normal_ones():
    ratios = learnt(np.array([[0.01, -0.01, 0.02]]))[[0, -1]] / stats.norm.ppf([0.025, 0.975])
    assert ratios == pytest.approx(1, abs=0.3)


def test_errors_after_the_cutoff_and_in_a_shock_are_not_used():
    errors = stats.norm.rvs(size=(30, 60), random_state=2)
    calm = learnt(errors, at=40)
    errors[:, 40:] *= 2
    np.testing.assert_array_equal(learnt(errors, at=40), calm)
    errors[:, 5] -= 6
    assert learnt(errors, at=40) == pytest.approx(calm, abs=0.15)


def test_a_slow_movers_quantiles_are_those_of_its_counts():
    batch = claim(3, 1)
    batch.combined[:] = 0.3
    sale = 0.3 / (1 - np.exp(-0.3))
    demand = {"intermittent": True, "whole_numbers": True, "floor": 0, "demand_mean": sale, "demand_variation": 0.35}
    for field, value in demand.items():
        batch.profiles[field] = value
    found = learnt(np.zeros((1, 3)), batch=batch) + LEVEL
    assert found.tolist() == stats.poisson(0.3).ppf(BANDS.probabilities).tolist()


@pytest.mark.parametrize(("sd_of_trees", "sd_of_others"), [(1, 3), (2, 2), (3, 1)])
def test_the_trees_share_nears_the_one_that_minimises_the_variance(sd_of_trees, sd_of_others):
    random = np.random.default_rng(3)
    batches = [claim(cutoff, 100, ["ets", "boosted"]) for cutoff in range(40)]
    for batch in batches:
        batch.points[:, :, 0] = LEVEL + random.normal(0, [sd_of_others, sd_of_trees], (100, 2))
    record = Record(batches, actuals_of(np.zeros((100, 40))), ["ets", "boosted"])
    # Bates and Granger (1969), for independent errors.
    best = sd_of_others**2 / (sd_of_trees**2 + sd_of_others**2)
    assert record.shares(40, 40, observations=10_000).regular == pytest.approx(best, abs=0.04)
    assert record.shares(0, 40, observations=10_000).regular == pytest.approx(0.81, abs=0.01)

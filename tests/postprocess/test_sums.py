"""Sums, peaks and totals over time, against simulated errors and known distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from batchfc.domain.batch import Bands, ForecastBatch
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.panel import Actuals
from batchfc.domain.series import PeriodSeries, SeriesInfo
from batchfc.evaluation.distribution import Sales, Steps
from batchfc.evaluation.orders import order_quantity
from batchfc.evaluation.over_time import OverTime
from batchfc.evaluation.sums import Sum, peak_draws
from batchfc.forecasting.postprocess.correlation import SummedErrors
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import FREQUENCIES

BANDS = Bands((80.0, 95.0))
NO_SHOCKS = np.empty(0, dtype=int)


def batch_of(distribution, steps=8, count=1, cutoff=0, trust=1.0, shared=0.0, **profile):
    """Each step has this scipy distribution, whose parameters may be by step."""
    batch = ForecastBatch.empty(cutoff, "live", [], BANDS, np.arange(count), np.full(count, cutoff), steps)
    for line in (batch.combined, batch.statistical, batch.published):
        line[:] = distribution.mean()
    batch.spread[:] = distribution.std()
    batch.quantiles[:] = distribution.ppf(np.array(BANDS.probabilities)[:, None])
    batch.widths = np.ones((2, steps))
    batch.correlation = np.array([trust, shared]).repeat(2).reshape(2, 2, 1)
    for field, value in ({"floor": -np.inf, "cap": np.inf, "length": 1000} | profile).items():
        batch.profiles[field] = value
    return batch


def summed(batch, weights=(1,)):
    return Sum(Steps.of(batch), np.array(weights, dtype=float))


def local_level_errors(alpha, count, steps=8, seed=0):
    shocks = np.random.default_rng(seed).normal(size=(count, steps))
    return shocks + alpha * (shocks.cumsum(axis=1) - shocks)


def local_level(alpha, steps=8):
    return stats.norm(100, np.sqrt(1 + alpha**2 * np.arange(steps)))


@pytest.mark.parametrize("alpha", [0, 0.2, 1])
def test_a_weighted_sum_has_the_quantiles_of_simulated_errors(alpha):
    weights = np.array([0, 0, 0, 0.4, 1, 1, 1, 0.3])
    simulated = local_level_errors(alpha, 200_000) @ weights
    total = summed(batch_of(local_level(alpha)), weights)
    for probability in (0.05, 0.7, 0.99):
        assert total.quantile(probability) - 370 == pytest.approx(np.quantile(simulated, probability), rel=0.02)


@pytest.mark.parametrize(("shared", "exact"), [(0, stats.gamma(8 * 3)), (1, stats.gamma(3, scale=8))])
def test_skew_fades_in_a_sum_unless_the_steps_move_together(shared, exact):
    total = summed(batch_of(stats.gamma(3), shared=shared, floor=0))
    for probability in (0.1, 0.5, 0.95):
        assert total.quantile(probability) == pytest.approx(exact.ppf(probability), rel=0.02)


def test_one_step_has_its_published_quantiles_and_the_chances_that_go_with_them():
    batch = batch_of(stats.gamma(3), shared=0.3)
    for position, probability in enumerate(BANDS.probabilities):
        published = batch.quantiles[0, position, 2]
        assert summed(batch, np.arange(8) == 2).quantile(probability) == pytest.approx(published)
        assert Steps.of(batch).chance_above(published) == pytest.approx(1 - probability, abs=0.001)
        assert Steps.of(batch).chance_below(published) == pytest.approx(probability, abs=0.001)


def slow_mover(chance, size, variation, **settings):
    sales = {"demand_mean": size, "demand_variation": variation}
    return batch_of(stats.norm(chance * size), intermittent=True, whole_numbers=True, floor=0, **sales, **settings)


@pytest.mark.parametrize(("chance", "size"), [(0.02, 30), (0.1, 12), (0.5, 3)])
def test_a_slow_movers_sum_is_that_of_simulated_sales(chance, size):
    random = np.random.default_rng(0)
    shape = (100_000, 8)
    simulated = ((random.random(shape) < chance) * random.gamma(4, size / 4, shape)).sum(axis=1)
    total = summed(slow_mover(chance, size, variation=0.5))
    for probability in (0.4, 0.9, 0.97):
        (quantile,) = total.quantile(probability)
        assert quantile == round(quantile)
        assert quantile == pytest.approx(np.quantile(simulated, probability), rel=0.05, abs=1)


def test_a_slow_movers_single_step_is_its_published_one_and_an_override_moves_it():
    batch = slow_mover(0.3, 9, variation=0.5, shared=0.4)
    published = Sales.of(batch).quantile(0.9, np.array(True))[0, 0]
    assert summed(batch, np.arange(8) == 0).quantile(0.9) == published
    before = summed(batch).quantile(0.9)
    batch.published[0, 3] += 50
    assert summed(batch).quantile(0.9) == pytest.approx(before + 50)


def test_a_series_that_never_sold_or_never_varies_has_no_spread():
    assert summed(slow_mover(0, 0, variation=0)).quantile(0.99) == 0
    steady = batch_of(stats.norm(7))
    steady.quantiles[:] = 7
    steady.spread[:] = 0
    assert summed(steady).quantile(0.99) == 56


def test_a_sum_stays_within_the_bounds_of_its_steps():
    total = summed(batch_of(stats.norm(5, 30), shared=1, floor=0, cap=10))
    assert [total.quantile(0.001), total.quantile(0.999)] == [0, 80]


@pytest.mark.parametrize("shared", [0, 0.5])
def test_peaks_are_those_of_simulated_errors(shared):
    random = np.random.default_rng(1)
    own = random.normal(size=(100_000, 30))
    simulated = (np.sqrt(shared) * random.normal(size=(100_000, 1)) + np.sqrt(1 - shared) * own).max(axis=1)
    (draws,) = peak_draws(Steps.of(batch_of(stats.norm(), steps=30, shared=shared)), np.fmax)
    assert np.quantile(draws, [0.1, 0.5, 0.9]) == pytest.approx(np.quantile(simulated, [0.1, 0.5, 0.9]), abs=0.12)


def learnt(errors, distribution, known_at=8, shocks=NO_SHOCKS):
    """The 90% margin of the sum of eight steps, once calibrated on one backtest with these errors."""
    batch = batch_of(distribution, count=len(errors))
    infos = [SeriesInfo(key, str(key), False, 1, 8) for key in range(len(errors))]
    evidence = SummedErrors([batch], Actuals(infos, 1, distribution.mean() + errors), since=1)
    batch.correlation = evidence.correlation(Cutoff(known_at, 8, True), 36, shocks)
    total = summed(batch)
    return (total.quantile(0.9) - total.mean)[0]


@pytest.mark.parametrize(("shared", "alpha", "claimed"), [(0, 0, 0), (0.4, 0, 0), (0, 1, 1), (0, 0, 0.5)])
def test_the_correlation_is_learnt_from_summed_errors(shared, alpha, claimed):
    """`claimed` is the persistence that the growth of the spread suggests."""
    distribution = local_level(claimed)
    standardised = local_level_errors(alpha, 2000) / local_level(alpha).std()
    common = np.random.default_rng(2).normal(size=(2000, 1))
    errors = distribution.std() * (np.sqrt(shared) * common + np.sqrt(1 - shared) * standardised)
    assert learnt(errors, distribution) == pytest.approx(np.quantile(errors.sum(axis=1), 0.9), rel=0.15)


def test_errors_after_the_cutoff_or_in_a_shock_teach_nothing():
    wild = np.full((50, 8), 5.0)
    prior = learnt(np.full((50, 8), np.nan), stats.norm())
    assert learnt(wild, stats.norm()) > 1.4 * prior
    assert learnt(wild, stats.norm(), known_at=1) == prior
    assert learnt(wild, stats.norm(), shocks=np.array([1])) == prior


def test_an_order_is_rounded_up_to_whole_packs():
    reorder_points = np.array([100, 100, 100, 100, 0.4, 100])
    stock = np.array([75, 76, 75, 200, 0.1, np.nan])
    packs = np.array([12, 12, np.nan, 12, 0.1, 12])
    np.testing.assert_array_equal(order_quantity(reorder_points, stock, packs), [36, 24, 25, 0, 0.3, np.nan])


def totals(frequency, origin, history, forecast, unit="month", how="sum", sd=1e-6, horizon=None):
    calendar = Calendar(FREQUENCIES[frequency])
    cutoff = int(calendar.period(int(pd.Timestamp(origin).timestamp())))
    batch = batch_of(stats.norm(forecast, sd), steps=len(forecast), cutoff=cutoff)
    ends = {0: cutoff + len(forecast)} if horizon else {}
    actuals = {0: PeriodSeries(cutoff + 1 - len(history), np.array(history, dtype=float))}
    return list(OverTime(calendar, unit, how, cutoff + (horizon or len(forecast)), ends).totals(batch, actuals))


@pytest.mark.parametrize(("frequency", "days"), [("weekly", 7), ("fortnightly", 14), ("four-weekly", 28)])
def test_weeks_are_split_across_months_by_their_days(frequency, days):
    months = totals(frequency, "2020-01-06", [days] * 20, [days] * (196 // days))
    whole = [month for month in months if month.whole]
    assert len(whole) >= 5 and not months[-1].whole
    for month in whole:
        assert month.forecast == pytest.approx(pd.Period(ordinal=month.period, freq="M").days_in_month)


@pytest.mark.parametrize(
    ("how", "actual", "forecast"), [("sum", 30, 90), ("mean", 15, 18), ("max", 25, 30), ("min", 5, 5), ("last", 5, 20)]
)
def test_periods_combine_as_the_dataset_says(how, actual, forecast):
    (year, _) = totals("monthly", "2020-09-01", [25, np.nan, 5], [10, 30, 20, 999], "year", how)
    assert (year.actual, year.forecast, year.gaps) == pytest.approx((actual, forecast, 1))
    assert list(year.bounds.values()) == pytest.approx([forecast] * 4)


def test_the_peak_to_expect_is_above_the_peak_of_the_forecasts():
    (quarter,) = totals("monthly", "2020-09-01", [0], [10, 10, 10], "quarter", "max", sd=1)
    # The mean of the largest of three standard normals is 3 / (2 sqrt(pi)).
    assert quarter.forecast == pytest.approx(10 + 3 / (2 * np.sqrt(np.pi)), abs=0.05)


@pytest.mark.parametrize(("how", "forecast"), [("sum", 6), ("mean", 2), ("max", 3), ("last", 2)])
def test_a_delisted_series_last_total_is_whole(how, forecast):
    (year,) = totals("monthly", "2020-01-01", [1], [3, 2], "year", how, horizon=18)
    assert (year.forecast, year.whole) == (pytest.approx(forecast), True)


def test_a_leap_year_of_half_hours_is_summed_whole():
    (year,) = totals("30min", "2024-12-31 23:00", np.ones(20_000), [1], "year")
    assert year.forecast == 366 * 48

"""Effects of a known size have to be found, restored exactly, and not carried beyond what was seen."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from support.prepared import Dates, noisy
from support.project import noise

from batchfc.forecasting.preprocess.effects import ADDITIVE, KNOWN, PROPORTIONAL, apply_effects
from batchfc.forecasting.preprocess.prepare import Prepared
from batchfc.models.base import InputKind

DAYS = Dates("daily", "2019-01-01", "2019-12-31", 7)
COUNT = len(DAYS.all)
PROMO = np.random.default_rng(1).random(COUNT) < 0.2


def coefficients(prepared):
    terms = prepared.effects_fit.terms
    return {term.name: term.coefficient for term in terms if term.kind == KNOWN and term.parameter is None}


@pytest.mark.parametrize("scale", [ADDITIVE, PROPORTIONAL])
def test_effects_agree_with_generalised_least_squares(scale):
    price = np.random.default_rng(2).choice([2.0, 2.5, 3.0], COUNT)
    trend = np.linspace(0, 2, COUNT)
    z = 4 + trend + 0.6 * PROMO - 0.4 * price + lfilter([1], [1, -0.6], noise(COUNT, 0.05))
    prepared = DAYS.prepare(z if scale == ADDITIVE else np.exp(z), promo=PROMO, price=price)

    x = sm.add_constant(np.column_stack([PROMO, price, trend]))
    reference = sm.GLSAR(z[: DAYS.length], x[: DAYS.length], rho=1).iterative_fit(5).params
    assert prepared.effects_fit.scale == scale
    assert coefficients(prepared) == pytest.approx({"promo": reference[1], "price": reference[2]}, rel=0.01)


@pytest.mark.parametrize("input_kind", InputKind)
@pytest.mark.parametrize("additive", [True, False])
def test_a_model_that_predicts_the_transformed_truth_gives_back_the_truth(input_kind, additive):
    dates = Dates("daily", "2018-01-01", "2019-12-20", 21, "DE")
    promo = np.random.default_rng(1).random(len(dates.all)) < 0.2
    level = np.linspace(100, 400, len(promo)) * (1 - 0.5 * ((dates.all.month == 12) & (dates.all.day == 25)))
    y = noisy((level + 80 * promo if additive else level * (1 + promo)) * (1 + (dates.all.day == 1)), 0.02)
    prepared = dates.prepare(y, promo=promo)
    # The same fit, from a cutoff at the end of the horizon, shows what the steps make of the truth.
    later = Dates("daily", "2018-01-01", dates.all[-1], 1, "DE")
    window = later.window(y, promo=np.append(promo, 0))
    transformed = Prepared(later.regressors, window, prepared.effects_fit, refit=False).for_model(input_kind).history.y
    restored = prepared.for_model(input_kind).inverse.values(transformed[-dates.horizon :])
    # Holidays are left out, as those that were seen once are forecast at half their size.
    is_ordinary = ~dates.regressors.matrix[dates.length : len(y), : -2 * 16].any(axis=1)
    assert restored[is_ordinary] == pytest.approx(y[dates.length :][is_ordinary])


@pytest.mark.parametrize("unit", [1, 40])
def test_a_quantity_has_no_effect_at_its_mean_whatever_its_unit(unit):
    heat = np.random.default_rng(2).random(COUNT)
    heat[:2] = 0, 1
    heat[DAYS.length :] = heat[: DAYS.length].mean()
    y = 100 + 200 * heat**2 + noise(COUNT)
    fit = DAYS.prepare(y, heat=unit * heat).effects_fit
    effects = apply_effects(DAYS.regressors, DAYS.window(y, heat=unit * heat), fit)
    assert effects.total(KNOWN)[-1] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("times_seen", "expected"), [(1, np.array([141, 150])), (2, 200), (3, 200)])
def test_a_flag_is_shrunk_only_if_it_was_seen_once(times_seen, expected):
    promo = np.zeros(COUNT)
    promo[[-1, 50, 120, 200][: times_seen + 1]] = 1
    forecast = DAYS.forecast(noisy(100 + 100 * promo, 0.01), promo=promo)
    assert np.abs(forecast[-1] - expected).min() < 5


def test_a_driver_far_outside_its_range_is_held_near_it():
    price = np.random.default_rng(2).uniform(9, 11, COUNT)
    y = noisy(np.linspace(50, 100, COUNT) * np.exp(-0.3 * (price - 10)), 0.01)
    price[-3:] = 8.7, 0.1, 1000
    just_outside, far_below, far_above = DAYS.forecast(y, price=price)[-3:]
    assert just_outside == pytest.approx(100 * np.exp(0.39), rel=0.04)
    assert just_outside < far_below < 200
    assert 50 < far_above < 74


def test_effects_that_never_met_do_not_multiply_without_limit():
    turn = np.random.default_rng(2).integers(0, 12, COUNT)
    flags = {name: turn == i for i, name in enumerate("abc")}
    y = noisy(np.linspace(50, 100, COUNT) * np.where(turn < 3, 4, 1))
    for flag in flags.values():
        flag[-1] = True
    assert 400 < DAYS.forecast(y, **flags)[-1] < 650


@pytest.mark.parametrize("seed", range(6))
def test_a_holiday_season_seen_once_stays_within_what_was_seen(seed):
    dates = Dates("weekly", "2010-02-01", "2011-10-24", 13, "US")
    random = np.random.default_rng(seed)
    y = noisy(np.full(len(dates.all), 20_000), 0.08, seed)
    y[40:47] *= random.uniform(1, 5, 7)
    y[47] *= random.uniform(0.02, 0.5)
    forecast = dates.forecast(y)
    assert y.min() < forecast.min() <= forecast.max() < y.max()


def test_a_dip_follows_a_promotion():
    dates = Dates("weekly", "2018-01-01", "2019-06-24", 5)
    promo = np.random.default_rng(3).random(len(dates.all)) < 0.15
    promo[-6:] = 1, 0, 0, 1, 0, 0
    truth = 100 * (1 + promo) * (1 - 0.4 * np.roll(promo, 1))
    assert dates.forecast(noisy(truth), promo=promo) == pytest.approx([60, 100, 200, 60, 100], rel=0.06)


def test_a_driver_without_a_delayed_effect_is_given_none():
    terms = DAYS.prepare(noisy(100 + 50 * PROMO), promo=PROMO).effects_fit.terms
    assert [term.delay for term in terms] == [0]


def test_load_follows_a_cool_change_gradually():
    dates = Dates("hourly", "2020-01-01", "2020-02-20 23:00", 24)
    heat = 25 + lfilter([1], [1, -0.95], noise(len(dates.all), 2))
    heat[-48:] = np.repeat([35, 20], [36, 12])
    indoors = 25 + lfilter([0.25], [1, -0.75], heat - 25)
    truth = 1000 + 40 * np.maximum(indoors - 22, 0)
    assert dates.forecast(noisy(truth, 0.01), heat=heat)[11:15] == pytest.approx(truth[-13:-9], rel=0.05)


def test_of_more_lags_than_periods_only_the_real_ones_get_an_effect():
    months = Dates("monthly", "2010-01-01", "2019-12-01", 3)
    drivers = noise(60 * months.length, seed=1).reshape(60, -1)
    y = 100 + 4 * np.roll(drivers[7], 1) - 3 * np.roll(drivers[30], 4) + noise(months.length)
    y[:4] = np.nan
    window = replace(months.window(y), past={f"x{i}": values for i, values in enumerate(drivers)})
    fit = Prepared(months.regressors, window, None, refit=True).effects_fit
    unit = 1 if fit.scale == ADDITIVE else 100
    found = {(term.name, term.parameter): unit * term.coefficient for term in fit.terms}
    assert found == pytest.approx({("x7", 1): 4, ("x30", 4): -3}, abs=0.3)

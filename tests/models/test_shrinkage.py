"""Series are made from known effects, which the regression has to find."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support.project import noise

from batchfc.forecasting.preprocess.screening import promising_columns
from batchfc.forecasting.preprocess.shrinkage import estimate, trend_basis
from batchfc.forecasting.preprocess.whitening import ObservedTable

N = 300
LINE = trend_basis(N, N)


def regressors(count, seed=1):
    return noise(N * count, seed=seed).reshape(N, count)


def fit(z, x, groups=None, strict=False, nuisance=LINE, most_persistence=0.98):
    count = x.shape[1]
    groups = np.arange(count) if groups is None else groups
    return estimate(z, x, groups, np.full(count, 3.2 if strict else 0), nuisance, most_persistence)


def least_squares(z, x):
    coefficients = np.linalg.lstsq(np.column_stack([x, LINE]), z)[0]
    return coefficients[: x.shape[1]]


def test_the_trend_basis_interpolates_between_its_knots():
    heights = np.array([3.0, -1.0, 4.0, 0.0])
    assert trend_basis(31, 10) @ heights == pytest.approx(np.interp(np.arange(31), [0, 10, 20, 30], heights))


def test_clear_effects_keep_their_size_beside_a_bent_trend_and_gaps():
    x = regressors(2)
    z = x @ [2, -0.5] + 0.2 * np.abs(np.arange(N) - (N - 1) / 2) + noise(N, 0.1)
    z[[0, 40, 41, 200]] = np.nan
    assert fit(z, x, nuisance=trend_basis(N, N // 2)).coefficients == pytest.approx([2, -0.5], abs=0.02)


@pytest.mark.parametrize(
    ("t_value", "strict", "share"), [(0.5, False, 0), (2, False, 0.75), (2, True, 0), (5, True, 0.96)]
)
def test_an_effect_is_shrunk_by_its_t_value(t_value, strict, share):
    # For one regressor the evidence is greatest when the share 1 - 1/t^2 is kept, or nothing if t is under 1.
    # These patterns are orthogonal to each other and to the line, and errors of one size leave no outliers.
    x = np.tile([1.0, -1, -1, 1], N // 4)[:, None]
    errors = np.tile([1.0, 1, -1, -1, -1, -1, 1, 1], N // 8 + 1)[:N]
    errors[-4:] = 0
    effect = t_value / np.sqrt(N)
    found = fit(effect * x[:, 0] + errors, x, strict=strict, most_persistence=0)
    assert found.coefficients[0] / effect == pytest.approx(share, abs=0.01)


def test_a_group_of_useless_columns_vanishes_beside_a_real_effect():
    x = regressors(21)
    z = x[:, 0] + noise(N)
    groups = np.array([0] + [1] * 20)
    real, *useless = fit(z, x, groups).coefficients
    assert real == pytest.approx(1, abs=0.15)
    assert np.linalg.norm(useless) < 0.4 * np.linalg.norm(least_squares(z, x)[1:])


def test_outliers_hardly_move_an_effect():
    x = regressors(1)
    z = x[:, 0] + noise(N, 0.2)
    z[np.argsort(x[:, 0])[-3:]] += 30
    assert least_squares(z, x)[0] > 1.5
    assert fit(z, x).coefficients[0] == pytest.approx(1, abs=0.1)


def test_a_series_that_wanders_is_not_explained_by_another_that_does():
    naive = []
    found = []
    for seed in range(10):
        x = np.cumsum(regressors(1, seed=100 + seed), axis=0)
        z = np.cumsum(noise(N, seed=seed))
        naive.append(least_squares(z, x)[0])
        found.append(fit(z, x).coefficients[0])
    assert np.abs(naive).mean() > 0.2
    assert np.abs(found).mean() < 0.05


def test_the_error_is_that_of_the_shocks_behind_persistent_errors():
    x = regressors(1)
    shocks = noise(N, 0.5)
    z = 3 * x[:, 0] + lfilter([1], [1, -0.8], shocks)
    assert fit(z, x).log_error == pytest.approx(np.log(np.abs(shocks).mean()), abs=0.03)


@pytest.mark.parametrize("rho", [0, 0.7])
def test_the_sums_of_squares_are_those_of_generalised_least_squares(rho):
    x = regressors(3)
    is_observed = ~np.isin(np.arange(N), [0, 40, 41, 43, 200])
    periods = np.flatnonzero(is_observed)
    runs = np.cumsum(~is_observed)[periods]
    covariance = (runs == runs[:, None]) * rho ** np.abs(periods - periods[:, None]) / (1 - rho**2)
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), x[periods])
    weights = np.minimum(1, np.exp(noise(len(periods), seed=2)))
    found = ObservedTable(list(x.T), is_observed).gram(rho, weights)
    assert found == pytest.approx(whitened.T * weights @ whitened)


def test_screening_finds_a_weak_effect_behind_many_copies_of_a_strong_one():
    x = regressors(1000)
    x[:, 1:100] = x[:, :1] + 0.05 * x[:, 1:100]
    z = 10 * x[:, 0] + 0.4 * x[:, 500] + np.linspace(0, 50, N) + noise(N)
    z[[7, 90]] = np.nan
    picked = set(np.flatnonzero(promising_columns(z, x, LINE, 0.98)))
    assert {0, 500} <= picked
    assert len(picked) <= 4

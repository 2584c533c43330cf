"""The Box–Jenkins diagnostics of a fitted ARIMA model: identification, estimates and checks of the residuals."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from batchfc.models.base import State
from batchfc.models.history import History
from batchfc.util.arrays import Floats

from .sarima import Sarima, difference, label, terms_of
from .stationarity import KPSS_5_PERCENT, adf, autocorrelations, is_flat, kpss, ljung_box

MIN_CORRELOGRAM_LAGS = 12
NORMAL_95_PERCENT = 1.96
# The step of the finite differences.
BUMP = 1e-4


def diagnostics(state: State, data: History, standard_errors: bool, by_adf: bool = True) -> State:
    """The stationarity test is ADF or KPSS, whichever the model takes its differencing from."""
    series = Sarima.of(state, data)
    term_count = sum(terms_of(state))
    residuals = series.residuals(state)
    names = _coefficient_names(series, state)
    coefficients = state["coefficients"][: len(names)]
    errors = coefficient_errors(series, state).tolist() if standard_errors else [None] * len(names)
    return {
        "label": label(state) + (" on logarithms" if state["log"] else ""),
        "stationarity": _stationarity_tests(series, by_adf),
        "by_adf": by_adf,
        "correlogram": _correlogram(series.w, series.season),
        "candidates": state.get("candidates", []),
        "estimates": list(zip(names, coefficients, errors, strict=True)),
        "ljung_box": ljung_box(residuals, series.season, term_count),
        "residual_correlogram": _correlogram(residuals, series.season),
    }


def coefficient_errors(series: Sarima, state: State) -> Floats:
    """Standard errors, from the curvature of the log-likelihood. NaN where it has none, as on a bound."""
    terms = terms_of(state)
    estimate = series.scaled_coefficients(state)
    free = sum(terms) + state["constant"]

    def loglik(x: Floats) -> float:
        coefficients = np.concatenate([x, estimate[free:]])
        return series.evaluate(terms, state["constant"], coefficients)["loglik"]

    with np.errstate(all="ignore"):
        curvature = _hessian(loglik, estimate[:free])
        if not np.isfinite(curvature).all():
            return np.full(free, np.nan)
        variances = np.diag(np.linalg.pinv(-curvature))
        errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    if state["constant"]:
        errors[-1] *= series.scale
    return errors


def _hessian(function: Callable[[Floats], float], x: Floats) -> Floats:
    """By central differences."""
    steps = BUMP * np.eye(len(x))
    hessian = np.empty((len(x), len(x)))
    for i, j in combinations_with_replacement(range(len(x)), 2):
        together = steps[i] + steps[j]
        apart = steps[i] - steps[j]
        change = function(x + together) + function(x - together) - function(x + apart) - function(x - apart)
        hessian[i, j] = hessian[j, i] = change / (4 * BUMP**2)
    return hessian


def _coefficient_names(series: Sarima, state: State) -> list[str]:
    names = []
    for prefix, count in zip(("ar", "ma", "sar", "sma"), terms_of(state), strict=True):
        names += [f"{prefix}{lag}" for lag in range(1, count + 1)]
    if state["constant"]:
        names.append("drift" if series.d or series.seasonal_d else "mean")
    return names


def _stationarity_tests(series: Sarima, by_adf: bool) -> list[list[str | float]]:
    y = np.log(series.data.filled) if series.log else series.data.filled
    stages = {"Level": y, "First difference": np.diff(y)}
    if series.d > 1 or series.seasonal_d:
        stages["As differenced for the model"] = difference(y, series.d, series.seasonal_d, series.season)
    if by_adf:
        return [[name, *adf(values)] for name, values in stages.items()]
    return [[name, 0.0 if is_flat(values) else kpss(values), KPSS_5_PERCENT] for name, values in stages.items()]


def _correlogram(y: Floats, season: int) -> State | None:
    wanted = max(2 * season, MIN_CORRELOGRAM_LAGS)
    lags = min(wanted, len(y) // 2 - 1)
    if lags < 1 or is_flat(y):
        return None
    plain = autocorrelations(y, lags)
    partial = _partial_autocorrelations(plain)
    return {"acf": plain.tolist(), "pacf": partial, "limit": NORMAL_95_PERCENT / len(y) ** 0.5}


def _partial_autocorrelations(plain: Floats) -> list[float]:
    """The Durbin–Levinson recursion."""
    coefficients: Floats = np.empty(0)
    partials = []
    for k in range(len(plain)):
        partial = (plain[k] - coefficients @ plain[:k][::-1]) / (1 - coefficients @ plain[:k])
        coefficients = np.append(coefficients - partial * coefficients[::-1], partial)
        partials.append(float(partial))
    return partials

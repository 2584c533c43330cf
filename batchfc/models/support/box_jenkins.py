"""The Box–Jenkins diagnostics of a fitted ARIMA model: identification, estimates and checks of the residuals."""

import warnings

import numpy as np
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.stattools import acf, pacf

from batchfc.models.base import State
from batchfc.models.history import History
from batchfc.util.arrays import Floats

from .sarima import Sarima, difference, label, terms_of
from .stationarity import adf, is_flat, ljung_box

MIN_CORRELOGRAM_LAGS = 12
NORMAL_95_PERCENT = 1.96


def diagnostics(state: State, data: History, standard_errors: bool) -> State:
    series = Sarima.of(state, data)
    term_count = sum(terms_of(state))
    residuals = series.residuals(state)
    names = _coefficient_names(series, state)
    coefficients = state["coefficients"][: len(names)]
    errors = coefficient_errors(series, state).tolist() if standard_errors else [None] * len(names)
    return {
        "label": label(state) + (" on logarithms" if state["log"] else ""),
        "adf": _stationarity_tests(series),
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
        curvature = approx_hess3(estimate[:free], loglik, epsilon=1e-4) if free else np.empty((0, 0))
        if not np.isfinite(curvature).all():
            return np.full(free, np.nan)
        variances = np.diag(np.linalg.pinv(-curvature))
        errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    if state["constant"]:
        errors[-1] *= series.scale
    return errors


def _coefficient_names(series: Sarima, state: State) -> list[str]:
    names = []
    for prefix, count in zip(("ar", "ma", "sar", "sma"), terms_of(state), strict=True):
        names += [f"{prefix}{lag}" for lag in range(1, count + 1)]
    if state["constant"]:
        names.append("drift" if series.d or series.seasonal_d else "mean")
    return names


def _stationarity_tests(series: Sarima) -> list[list[str | float]]:
    y = np.log(series.data.filled) if series.log else series.data.filled
    stages = {"Level": y, "First difference": np.diff(y)}
    if series.d > 1 or series.seasonal_d:
        stages["As differenced for the model"] = difference(y, series.d, series.seasonal_d, series.season)
    return [[name, *adf(values)] for name, values in stages.items()]


def _correlogram(y: Floats, season: int) -> State | None:
    wanted = max(2 * season, MIN_CORRELOGRAM_LAGS)
    lags = min(wanted, len(y) // 2 - 1)
    if lags < 1 or is_flat(y):
        return None
    with warnings.catch_warnings(action="ignore"):
        plain = acf(y, nlags=lags)
        partial = pacf(y, nlags=lags, method="ldb")
    return {"acf": plain[1:].tolist(), "pacf": partial[1:].tolist(), "limit": NORMAL_95_PERCENT / len(y) ** 0.5}

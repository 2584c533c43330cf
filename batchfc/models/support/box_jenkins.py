"""The Box–Jenkins working behind a fitted ARIMA model: identification, estimates and checks of the residuals."""

import warnings

import numpy as np
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.stattools import acf, pacf

from batchfc.models.base import State
from batchfc.models.history import History
from batchfc.util.arrays import Floats

from .sarima import Sarima, coefficient_names, difference, label, terms_of
from .stationarity import adf, is_flat, ljung_box


def working(state: State, data: History, standard_errors: bool) -> State:
    series, terms = Sarima.of(state, data), terms_of(state)
    y = np.log(data.filled) if state["log"] else data.filled
    stages = {"Level": y, "First difference": np.diff(y)}
    if (series.d, series.seasonal_d) not in ((0, 0), (1, 0)):
        stages["As differenced for the model"] = difference(y, series.d, series.seasonal_d, series.season)
    residuals, shown = series.residuals(state), sum(terms) + state["constant"]
    errors = coefficient_errors(series, state).tolist() if standard_errors else [None] * shown
    return {
        "label": label(state) + (" on logarithms" if state["log"] else ""),
        "adf": [[name, *adf(values)] for name, values in stages.items()],
        "correlogram": _correlogram(series.w, series.season),
        "candidates": state.get("candidates", []),
        "estimates": list(zip(coefficient_names(state), state["coefficients"], errors, strict=False)),
        "ljung_box": ljung_box(residuals, series.season, sum(terms)),
        "residual_correlogram": _correlogram(residuals, series.season),
    }


def coefficient_errors(series: Sarima, state: State) -> Floats:
    """From the curvature of the log-likelihood. NaN where it has none, as on a bound."""
    terms, estimate = terms_of(state), series.scaled_coefficients(state)
    free = sum(terms) + state["constant"]

    def loglik(x: Floats) -> float:
        return series.evaluate(terms, state["constant"], np.r_[x, estimate[free:]])["loglik"]

    with np.errstate(all="ignore"):
        curvature = approx_hess3(estimate[:free], loglik, epsilon=1e-4) if free else np.empty((0, 0))
        if not np.isfinite(curvature).all():
            return np.full(free, np.nan)
        variances = np.diag(np.linalg.pinv(-curvature))
        errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    errors[sum(terms) :] *= series.scale
    return errors


def _correlogram(y: Floats, season: int) -> State | None:
    lags = min(max(2 * season, 12), len(y) // 2 - 1)
    if lags < 1 or is_flat(y):
        return None
    with warnings.catch_warnings(action="ignore"):
        plain, partial = acf(y, nlags=lags), pacf(y, nlags=lags, method="ldb")
    return {"acf": plain[1:].tolist(), "pacf": partial[1:].tolist(), "limit": 1.96 / len(y) ** 0.5}

"""The tests that decide how a series is differenced and transformed, and whether residuals are white."""

import warnings
from typing import NamedTuple

import numpy as np

from batchfc.models import kernels
from batchfc.models.history import History
from batchfc.util.arrays import Floats

SIGNIFICANCE = 0.05
KPSS_5_PERCENT = 0.463
MAX_DIFFERENCES = 2
MIN_VALUES_TO_DIFFERENCE = 5
MIN_VALUES_FOR_ADF = 8
MIN_CHANGES_FOR_LOGS = 8
# Logs must leave less than this share of the changes' variance, so that a near tie goes to the plain series.
MAX_VARIANCE_IN_LOGS = 0.9
LJUNG_BOX_LAG_WITHOUT_SEASON = 10


class Adf(NamedTuple):
    statistic: float
    p_value: float
    """Small means stationary."""


class LjungBox(NamedTuple):
    lag: int
    statistic: float
    p_value: float
    """Small means that the residuals are not white."""


def is_flat(y: Floats) -> bool:
    return bool(np.ptp(y) <= 1e-9 * np.abs(y).max())


def autocorrelations(y: Floats, lags: int) -> Floats:
    """From lag 1."""
    covariances = kernels.seasons.autocovariances(y, lags)
    return covariances[1:] / covariances[0]


def kpss(y: Floats) -> float:
    """Kwiatkowski et al. (1992), level stationarity, with the lag that R's ndiffs uses."""
    n = len(y)
    lags = int(3 * np.sqrt(n) / 13)
    covariances = kernels.seasons.autocovariances(y, lags)
    bartlett_weights = 1 - np.arange(1, lags + 1) / (lags + 1)
    long_run_variance = covariances[0] + 2 * bartlett_weights @ covariances[1:]
    sums = np.cumsum(y - y.mean())
    return float(sums @ sums / n**2 / long_run_variance)


def adf(y: Floats) -> Adf:
    """The augmented Dickey–Fuller test. A series that cannot be tested counts as stationary only if it is flat."""
    from statsmodels.tsa.stattools import adfuller

    if is_flat(y):
        return Adf(statistic=0.0, p_value=0.0)
    untestable = Adf(statistic=0.0, p_value=1.0)
    if len(y) < MIN_VALUES_FOR_ADF or is_flat(np.diff(y)):
        return untestable
    with warnings.catch_warnings(action="ignore"):
        statistic, p_value, *_ = adfuller((y - y.mean()) / y.std(), result_object=False)
    return Adf(float(statistic), float(p_value)) if np.isfinite(statistic) else untestable


def ljung_box(residuals: Floats, season: int, terms: int) -> LjungBox:
    """Ljung and Box (1978): are the residuals of a model with this many ARMA terms autocorrelated?"""
    from scipy.special import chdtrc

    lag = 2 * season if season > 1 else LJUNG_BOX_LAG_WITHOUT_SEASON
    # At most a fifth of the series, but enough to leave three degrees of freedom.
    lag = min(lag, len(residuals) // 5)
    lag = max(lag, terms + 3)
    if lag >= len(residuals) or is_flat(residuals):
        return LjungBox(lag, statistic=0.0, p_value=1.0)
    n = len(residuals)
    squares = autocorrelations(residuals, lag) ** 2
    statistic = float(n * (n + 2) * (squares / (n - np.arange(1, lag + 1))).sum())
    return LjungBox(lag, statistic, float(chdtrc(lag - terms, statistic)))


def differences_needed(y: Floats, by_adf: bool = False) -> int:
    """How often the series must be differenced to pass as stationary, by KPSS or by ADF."""
    for d in range(MAX_DIFFERENCES):
        if len(y) < MIN_VALUES_TO_DIFFERENCE or is_flat(y):
            return d
        stationary = adf(y).p_value < SIGNIFICANCE if by_adf else kpss(y) < KPSS_5_PERCENT
        if stationary:
            return d
        y = np.diff(y)
    return MAX_DIFFERENCES


def prefers_logs(data: History) -> bool:
    """Whether changes grow with the level: Box and Cox's (1964) likelihood of the differences, at 0 against 1."""
    lag = data.usable_season
    if not data.positive or len(data.y) < lag + MIN_CHANGES_FOR_LOGS:
        return False
    y = data.filled / data.scale
    logs = np.log(y)
    squared_jacobian = np.exp(2 * logs[lag:].mean())
    variance_in_logs = np.var(logs[lag:] - logs[:-lag]) * squared_jacobian
    variance = np.var(y[lag:] - y[:-lag])
    return bool(variance_in_logs < MAX_VARIANCE_IN_LOGS * variance)

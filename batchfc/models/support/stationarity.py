"""The tests that decide how a series is differenced and transformed, and whether residuals are white."""

import warnings

import numpy as np

from batchfc.models import kernels
from batchfc.models.history import History
from batchfc.util.arrays import Floats

KPSS_5_PERCENT = 0.463


def is_flat(y: Floats) -> bool:
    return bool(np.ptp(y) <= 1e-9 * np.abs(y).max())


def kpss(y: Floats) -> float:
    """Kwiatkowski et al. (1992), level stationarity, with the lag that R's ndiffs uses."""
    n = len(y)
    lags = int(3 * np.sqrt(n) / 13)
    covariances = kernels.seasons.autocovariances(y, lags)
    long_run = covariances[0] + 2 * (1 - np.arange(1, lags + 1) / (lags + 1)) @ covariances[1:]
    sums = np.cumsum(y - y.mean())
    return float(sums @ sums / n**2 / long_run)


def adf(y: Floats) -> tuple[float, float]:
    """The augmented Dickey–Fuller statistic and its p-value. A small p-value means stationary."""
    from statsmodels.tsa.stattools import adfuller

    if is_flat(y):
        return 0.0, 0.0
    if len(y) < 8 or is_flat(np.diff(y)):
        return 0.0, 1.0
    with warnings.catch_warnings(action="ignore"):
        statistic, p_value = adfuller((y - y.mean()) / y.std(), result_object=False)[:2]
    return (float(statistic), float(p_value)) if np.isfinite(statistic) else (0.0, 1.0)


def ljung_box(residuals: Floats, season: int, terms: int) -> tuple[int, float, float]:
    """The lag, the statistic and its p-value. A small p-value means that the residuals are not white."""
    from statsmodels.stats.diagnostic import acorr_ljungbox

    lag = max(min(2 * season if season > 1 else 10, len(residuals) // 5), terms + 3)
    if lag >= len(residuals) or is_flat(residuals):
        return lag, 0.0, 1.0
    test = acorr_ljungbox(residuals, lags=[lag], model_df=terms)
    return lag, float(test["lb_stat"].iloc[0]), float(test["lb_pvalue"].iloc[0])


def differences_needed(y: Floats, by_adf: bool = False) -> int:
    for d in range(2):
        if len(y) < 5 or is_flat(y) or (adf(y)[1] < 0.05 if by_adf else kpss(y) < KPSS_5_PERCENT):
            return d
        y = np.diff(y)
    return 2


def prefers_logs(data: History) -> bool:
    """Whether changes grow with the level: Box and Cox's (1964) likelihood of the differences, at 0 against 1."""
    lag = data.usable_season
    if not data.positive or len(data.y) < lag + 8:
        return False
    y = data.filled / data.scale
    logs = np.log(y)
    return bool(np.var(logs[lag:] - logs[:-lag]) * np.exp(2 * logs[lag:].mean()) < 0.9 * np.var(y[lag:] - y[:-lag]))

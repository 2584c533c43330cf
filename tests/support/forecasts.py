"""Forecasts and actuals that are written down by hand, for tests that need neither a store nor a run."""

from statistics import NormalDist

import numpy as np

from batchfc.domain.batch import Bands, ForecastBatch
from batchfc.domain.names import BASELINE, LIVE
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.evaluation.one_step import OneStep
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import frequency_named

MONTHS = Calendar(frequency_named("monthly"))
LEVEL = 100.0


def actuals(values, first=0, totals=(), first_key=1):
    """By series and period. The series with key 1 is called "s1", and so on."""
    values = np.atleast_2d(np.asarray(values, dtype=float))
    last = first + values.shape[1] - 1
    keys = range(first_key, first_key + len(values))
    return Actuals([SeriesInfo(key, f"s{key}", key in totals, first, last) for key in keys], first, values)


def batch(origin, forecast, kind=LIVE, sd=1.0, baseline=np.nan, first_key=1, **profile):
    """`forecast` is by series and step. Its intervals are those of normal errors."""
    forecast = np.atleast_2d(np.asarray(forecast, dtype=float))
    count, steps = forecast.shape
    keys = np.arange(first_key, first_key + count)
    made = ForecastBatch.empty(origin, kind, [BASELINE], Bands([80.0, 95.0]), keys, np.full(count, origin), steps)
    made.combined[:] = made.statistical[:] = made.published[:] = forecast
    made.point(BASELINE)[:] = baseline
    for i, probability in enumerate(made.bands.probabilities):
        made.quantiles[:, i] = forecast + NormalDist().inv_cdf(probability) * sd
    for field, value in ({"floor": -np.inf, "cap": np.inf, "length": 100} | profile).items():
        made.profiles[field] = value
    return made


def one_step(errors, level=LEVEL, baseline_error=np.nan, totals=(), first_key=1, **options):
    """Series that miss a flat forecast by these errors, which are by series and period. The expected size is 1."""
    happened = actuals(level + np.asarray(errors, dtype=float), totals=totals, first_key=first_key)
    flat = np.full((len(happened.series), 1), level)
    batches = [
        batch(period - 1, flat, baseline=actual[:, None] - baseline_error, first_key=first_key, **options)
        for period, actual in enumerate(happened.values.T)
    ]
    return OneStep(batches, happened)

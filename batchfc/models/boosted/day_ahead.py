"""A robust linear regression for the first day of a sub-daily forecast, on the features that the trees have.

Where tomorrow is mostly today plus the change in its drivers, as with prices, it is more exact than trees, which
approach a slope in steps. It is fitted for one time of day at the origin, as its coefficients depend on that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.models.learnt import Array
from batchfc.periods.frequency import DAY
from batchfc.util.arrays import Bools, Floats, mean_of_known

from .calendar import CALENDAR, ORIGIN_TIME, TIME_OF_DAY, WEEKDAY
from .features import DRIVER, STEP, softened, unsoftened

PENALTY = 3e-3
REWEIGHTINGS = 4
MAX_STANDARD_SCORE = 6
# The last values' extra weight has faded after about this share of a day.
FADING_SHARE = 0.25
# The terms that vary with the time of day are scaled by this, and so shrunk harder than the constant ones.
TIME_OF_DAY_SCALE = 0.3
DAYS_PER_WEEK = 7


@dataclass
class Design:
    """Turns features into the regression's terms."""

    periods_per_day: int
    names: list[str]
    centres: Array
    deviations: Array

    def terms(self, features: Mapping[str, Floats]) -> Floats:
        scores = np.nan_to_num((_values(features, self.names) - self.centres) / self.deviations)
        terms = np.column_stack([scores.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE), np.ones(len(scores))])
        nearness = np.exp(-features[STEP] / (FADING_SHARE * self.periods_per_day))
        angle = 2 * np.pi * features[TIME_OF_DAY] / DAY
        factors = [nearness, TIME_OF_DAY_SCALE * np.sin(angle), TIME_OF_DAY_SCALE * np.cos(angle)]
        weekdays = features[WEEKDAY][:, None] == np.arange(DAYS_PER_WEEK)
        return np.column_stack([terms, *(terms * factor[:, None] for factor in factors), weekdays])


@dataclass
class DayAhead:
    origin_time: int
    """In seconds since midnight."""
    design: Design
    typical: float
    coefficients: Array

    def applies_to(self, features: Mapping[str, Floats]) -> Bools:
        return (features[ORIGIN_TIME] == self.origin_time) & (features[STEP] <= self.design.periods_per_day)

    def predict(self, features: Mapping[str, Floats]) -> Floats:
        # Not a matrix product, whose last bits would depend on how many rows there are.
        return unsoftened(self.typical + (self.design.terms(features) * self.coefficients).sum(axis=1))


def fit_day_ahead(features: Mapping[str, Floats], target: Floats, periods_per_day: int) -> DayAhead:
    """All the examples have one time of day at their origins."""
    names = [name for name in features if not name.startswith(CALENDAR) and name != STEP]
    values = _values(features, names)
    centres = np.nan_to_num(mean_of_known(values, axis=0))
    deviations = np.sqrt(np.nan_to_num(mean_of_known((values - centres) ** 2, axis=0)))
    design = Design(periods_per_day, names, centres, np.where(deviations > 0, deviations, np.inf))
    typical = float(np.median(softened(target)))
    coefficients = _robust_ridge(design.terms(features), softened(target) - typical)
    return DayAhead(int(features[ORIGIN_TIME][0]), design, typical, coefficients)


def _values(features: Mapping[str, Floats], names: Sequence[str]) -> Floats:
    """The series' own are on the target's scale. A driver's are in its unit, which softening would distort."""
    return np.column_stack([features[name] if name.startswith(DRIVER) else softened(features[name]) for name in names])


def _robust_ridge(design: Floats, target: Floats) -> Floats:
    """Iteratively reweighted least squares for Huber's loss, which turns linear at the median absolute residual."""
    weights = np.ones(len(target))
    for _ in range(REWEIGHTINGS):
        weighted = design * np.sqrt(weights)[:, None]
        gram = weighted.T @ weighted + PENALTY * weights.sum() * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, design.T @ (weights * target))
        residuals = np.abs(target - design @ coefficients)
        knee = np.median(residuals) + np.finfo(float).eps
        weights = knee / np.maximum(residuals, knee)
    return coefficients

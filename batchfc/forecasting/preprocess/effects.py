"""The effects of drivers, holidays and the time of year, which are removed before fitting and restored whole."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from batchfc.domain.fits import EffectsFit
from batchfc.domain.window import TrainingWindow
from batchfc.models.support.lags import continue_driver, lagged
from batchfc.util.arrays import Floats

from .regressors import CalendarRegressors

# The kinds of term.
KNOWN = "known"
PAST = "past"
CALENDAR = "calendar"

# The scales on which terms add up.
ADDITIVE = "additive"
PROPORTIONAL = "proportional"
"""In logarithms."""
RATE = "rate"
"""As shares of an intermittent series' mean, since its zeros have no logarithm."""

MAX_LOG_EFFECT = 7
MIN_RATE_FACTOR = 0.05


class Source(NamedTuple):
    kind: str
    name: str


@dataclass
class Effects:
    """Over a window's history and horizon; in logs unless `scale` is additive."""

    scale: str
    shift: float
    by_source: dict[Source, Floats]
    variance: Floats
    """From not knowing the past-only drivers' future."""

    def total(self, *kinds: str) -> Floats:
        chosen = (effect for source, effect in self.by_source.items() if source.kind in kinds)
        return sum(chosen, np.zeros(len(self.variance)))

    def as_map(self, *kinds: str) -> tuple[Floats, Floats]:
        """(factor, offset), such that the series is the adjusted one times the factor, plus the offset."""
        effect = self.total(*kinds)
        if self.scale == ADDITIVE:
            return np.ones(len(effect)), effect
        factor = np.exp(np.clip(effect, -MAX_LOG_EFFECT, MAX_LOG_EFFECT))
        return factor, self.shift * (factor - 1)


def apply_effects(regressors: CalendarRegressors, window: TrainingWindow, fit: EffectsFit) -> Effects:
    """A term whose driver or regressor is gone has no effect."""
    length = len(window.y) + window.steps
    calendar = regressors.matrix[regressors.rows(window.start, length)]
    by_source: dict[Source, Floats] = {}
    variance = np.zeros(length)
    for term in fit.terms:
        source = Source(term.kind, term.name)
        if term.kind == CALENDAR and term.name in regressors.positions:
            position = regressors.positions[term.name]
            source = Source(CALENDAR, regressors.columns[position].source)
            column = calendar[:, position]
        elif term.kind == KNOWN and term.name in window.known:
            column = known_column(window.known[term.name], term.parameter)
        elif term.kind == PAST and term.name in window.past:
            lag = int(term.parameter or 0)
            continued, doubt = continue_driver(window.past[term.name], window.steps)
            column = lagged(continued, lag)
            variance += term.coefficient**2 * lagged(doubt, lag)
        else:
            continue
        by_source[source] = by_source.get(source, 0) + term.coefficient * (column - term.centre)
    if fit.scale == RATE:
        by_source = {source: np.log(np.maximum(1 + effect, MIN_RATE_FACTOR)) for source, effect in by_source.items()}
    return Effects(fit.scale, fit.shift, by_source, variance)


def known_column(values: Floats, knot: float | None) -> Floats:
    """A known driver, or how far it is above the point at which its effect bends."""
    return values if knot is None else np.maximum(values - knot, 0)

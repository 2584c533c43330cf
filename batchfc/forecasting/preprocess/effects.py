"""The effects of drivers, holidays and the time of year, which are removed before fitting and restored whole."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from batchfc.domain.fits import EffectsFit, EffectTerm
from batchfc.domain.window import TrainingWindow
from batchfc.models.support.lags import continue_driver, lagged
from batchfc.util.arrays import Floats, Ints

from .regressors import YEAR, CalendarRegressors

# The kinds of term.
KNOWN = "known"
PAST = "past"
CALENDAR = "calendar"
PEAK = "peak"
"""A calendar key's. It is in logs on every scale, and multiplies the series with all its other effects."""

# The scales on which terms add up.
ADDITIVE = "additive"
PROPORTIONAL = "proportional"
"""In logarithms."""
RATE = "rate"
"""As shares of an intermittent series' mean, since its zeros have no logarithm."""

# A known driver, and the sum of all effects, may leave their past range by this share of it.
MAX_EXTRAPOLATION = 0.5
MAX_LOG_EXTRAPOLATION = math.log(1.5)
# What happened once is taken out of the history whole, but may have been chance, so only this share is forecast.
SHARE_IF_SEEN_ONCE = 0.5
# A holiday or an event, with the days around it, is one occasion if it is over within this many days.
OCCASION_DAYS = 14
MAX_LOG_EFFECT = 7
MIN_RATE_FACTOR = 0.05
# This share of its mean size is added to a series with zeros before its logarithm is taken.
SHIFT_SHARE = 0.05
# A period that a dip takes below this share of the level is as good as closed, and says nothing about the level.
MIN_OPEN_FACTOR = 0.15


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
    """From not knowing the future of the past-only drivers, and of the known ones that are reissued."""
    peak_factor: Floats
    """What peaks and dips multiply the series by. They are in no source, and are removed before those."""
    seen_once: dict[Source, Floats] = field(default_factory=dict)
    """The part of each source's effect that rests on a single occasion."""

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


class _Column(NamedTuple):
    """A term over a window's history and horizon."""

    term: EffectTerm
    source: Source
    values: Floats
    variance: Floats | float = 0.0


def apply_effects(regressors: CalendarRegressors, window: TrainingWindow, fit: EffectsFit) -> Effects:
    """A term whose driver or regressor is gone has no effect."""
    seen = np.flatnonzero(~np.isnan(window.y))
    columns = list(_columns(regressors, window, fit.terms, seen))
    variance = np.zeros(len(window.y) + window.steps)
    for column in columns:
        if column.term.kind == PAST:
            variance += column.term.coefficient**2 * column.variance
    for name, doubt in window.doubt.items():
        variance[len(variance) - len(doubt) :] += _doubt_of_effect(window, name, fit.terms) ** 2
    peaks = peak_factor(regressors, window, fit.terms)
    if not columns:
        return Effects(fit.scale, fit.shift, {}, variance, peaks)

    values = _held_to_the_calendar_seen(columns, seen)
    once = _seen_once(columns, values, window, OCCASION_DAYS / regressors.calendar.frequency.average_days)
    values -= np.array([column.term.centre for column in columns])[:, None]
    values[once, len(window.y) :] *= SHARE_IF_SEEN_ONCE
    by_source = _by_source(columns, values)
    seen_once = _by_source([columns[j] for j in once], values[once])
    if fit.scale == RATE:
        by_source = {source: np.log(np.maximum(1 + effect, MIN_RATE_FACTOR)) for source, effect in by_source.items()}
    return Effects(fit.scale, fit.shift, _with_plausible_total(by_source, seen, fit.scale), variance, peaks, seen_once)


def _columns(
    regressors: CalendarRegressors, window: TrainingWindow, terms: Sequence[EffectTerm], seen: Ints
) -> Iterator[_Column]:
    calendar = regressors.matrix[regressors.rows(window.start, len(window.y) + window.steps)]
    # The terms of a known driver that differ only in their knots come one after another.
    for (kind, name, delay), alike in groupby(terms, key=attrgetter("kind", "name", "delay")):
        if kind == CALENDAR and name in regressors.positions:
            position = regressors.positions[name]
            source = Source(CALENDAR, regressors.columns[position].source)
            yield from (_Column(term, source, calendar[:, position]) for term in alike)
        elif kind == KNOWN and name in window.known:
            values = delayed(_held_near(window.known[name], seen, MAX_EXTRAPOLATION), delay)
            yield from (_Column(term, Source(kind, name), known_column(values, term.parameter)) for term in alike)
        elif kind == PAST and name in window.past:
            continued, doubt = continue_driver(window.past[name], window.steps)
            for term in alike:
                lag = int(term.parameter or 0)
                yield _Column(term, Source(kind, name), lagged(continued, lag), lagged(doubt, lag))


def _held_to_the_calendar_seen(columns: Sequence[_Column], seen: Ints) -> Floats:
    """By column and period. No period has more holidays, events or trading days than one that was seen, nor fewer."""
    values = np.array([column.values for column in columns])
    unseen = np.delete(np.arange(values.shape[1]), seen)
    ahead = values[:, unseen]
    # For the moment, the periods that were not seen repeat one that was, and so cannot widen the range.
    values[:, unseen] = values[:, seen[:1]]
    held = ahead.clip(values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True))
    is_held = np.array([column.source.kind == CALENDAR and column.source.name != YEAR for column in columns])
    values[:, unseen] = np.where(is_held[:, None], held, ahead)
    return values


def _seen_once(columns: Sequence[_Column], values: Floats, window: TrainingWindow, occasion: float) -> Ints:
    """The columns that were 0 but for one period, or the calendar's but for one occasion of up to this many more."""
    length = len(window.y)
    is_active = values[:, :length] != 0
    is_active &= ~np.isnan(window.y)
    first = is_active.argmax(axis=1)
    kinds = np.array([column.term.kind for column in columns])
    ends = first + 1 + np.where(kinds == CALENDAR, int(occasion), 0)
    recurs = np.array([active[end:].any() for active, end in zip(is_active, ends.tolist(), strict=True)])
    return np.flatnonzero(is_active.any(axis=1) & ~recurs & (kinds != PAST))


def _by_source(columns: Sequence[_Column], values: Floats) -> dict[Source, Floats]:
    """The sum of each source's columns times their coefficients."""
    rows = {source: row for row, source in enumerate(dict.fromkeys(column.source for column in columns))}
    coefficients = np.zeros((len(rows), len(columns)))
    for j, column in enumerate(columns):
        coefficients[rows[column.source], j] = column.term.coefficient
    return dict(zip(rows, coefficients @ values, strict=True))


def _doubt_of_effect(window: TrainingWindow, name: str, terms: Sequence[EffectTerm]) -> Floats:
    """By doubtful step: half of how far a known driver's effect moves from a standard deviation below to one above."""
    of_driver = [term for term in terms if term.kind == KNOWN and term.name == name]
    steps = len(window.doubt[name])
    longest_delay = max((term.delay for term in of_driver), default=0)
    values = window.known[name][-(steps + longest_delay + 1) :]
    doubt = np.concatenate([np.zeros(len(values) - steps), window.doubt[name]])
    move = np.zeros(len(values))
    for term in of_driver:
        above = known_column(delayed(values + doubt, term.delay), term.parameter)
        below = known_column(delayed(values - doubt, term.delay), term.parameter)
        move += term.coefficient * (above - below)
    return move[len(values) - steps :] / 2


def _held_near(values: Floats, seen: Ints, share_beyond: float, most_beyond: float = np.inf) -> Floats:
    """Within the range that they had in the periods seen, widened by a share of it."""
    values_seen = values[seen]
    low = values_seen.min()
    high = values_seen.max()
    margin = min(share_beyond * (high - low), most_beyond)
    return np.clip(values, low - margin, high + margin)


def _with_plausible_total(by_source: dict[Source, Floats], seen: Ints, scale: str) -> dict[Source, Floats]:
    """Effects that meet for the first time give up their excess, each by its part in it."""
    effects = np.array(list(by_source.values()))
    total = effects.sum(axis=0)
    excess = total - _held_near(total, seen, MAX_EXTRAPOLATION, np.inf if scale == ADDITIVE else MAX_LOG_EXTRAPOLATION)
    if not excess.any():
        return by_source
    usual = effects[:, seen].mean(axis=1, keepdims=True)
    parts = np.maximum((effects - usual) * np.sign(excess), 0)
    held = effects - excess * parts / np.maximum(parts.sum(axis=0), 1e-300)
    return dict(zip(by_source, held, strict=True))


def peak_factor(regressors: CalendarRegressors, window: TrainingWindow, terms: Sequence[EffectTerm]) -> Floats:
    """Over a window's history and horizon. Peaks that meet for the first time do no more than the largest so far."""
    length = len(window.y) + window.steps
    keys = regressors.keys
    peaks = [term for term in terms if term.kind == PEAK]
    if keys is None or not peaks:
        return np.ones(length)
    sizes = np.zeros(len(keys.names))
    for term in peaks:
        if term.name in keys.positions:
            sizes[keys.positions[term.name]] = term.coefficient
    rows, pair_keys = keys.within(regressors.rows(window.start, length))
    effect = np.bincount(rows, sizes[pair_keys], length)
    seen = effect[: len(window.y)]
    return np.exp(np.clip(effect, seen.min(), seen.max()))


def without_peaks(y: Floats, factor: Floats) -> Floats:
    return np.where(factor < MIN_OPEN_FACTOR, np.nan, y / factor)


def delayed(values: Floats, delay: int) -> Floats:
    """The mean of the `delay` values before each, or itself if that is 0. The first stands in for earlier ones."""
    if not delay:
        return values
    padded = np.concatenate([np.full(delay, values[0]), values[:-1]])
    return np.convolve(padded, np.ones(delay), mode="valid") / delay


def known_column(values: Floats, knot: float | None) -> Floats:
    """A known driver, or how far it is above the point at which its effect bends."""
    return values if knot is None else np.maximum(values - knot, 0)

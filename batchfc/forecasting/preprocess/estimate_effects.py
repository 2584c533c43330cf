"""Estimates a series' effects, first its peaks and then the rest, by regression beside a trend and a season."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from batchfc.domain.fits import EffectsFit, EffectTerm
from batchfc.domain.window import TrainingWindow
from batchfc.models.support.lags import independent_columns, lagged
from batchfc.periods.frequency import HOUR, Frequency
from batchfc.util.arrays import Bools, Floats

from .effects import (
    ADDITIVE,
    CALENDAR,
    KNOWN,
    MIN_RATE_FACTOR,
    PAST,
    PROPORTIONAL,
    RATE,
    SHIFT_SHARE,
    apply_effects,
    delayed,
    known_column,
    peak_factor,
    without_peaks,
)
from .off_season import relative_to_season
from .peaks import find_peaks
from .profile import INTERMITTENT, MOSTLY_ZERO, OFF_SEASON
from .regressors import HOLIDAYS, YEAR, CalendarRegressors
from .shrinkage import estimate, trend_basis

MIN_OBSERVATIONS = 6
# The time of year is told from the trend only once most of it has been seen twice.
MIN_YEARS_SPANNED = 1.95
MIN_YEARS_OBSERVED = 1.4
MIN_SALES_FOR_A_YEAR = 60
MIN_YEARS_FOR_WEAK_HOLIDAYS = 3

MAX_PAST_LAG = 6
PERIODS_PER_PAST_LAG = 6
# A known driver may also act through its mean over this many periods before; in daily data, over a week too.
DELAYS = (1, 3)
DELAY_WITHIN_A_DAY = 6 * HOUR
PERIODS_PER_DELAY = 12
CLEAR_T = 3.2
# Delayed terms also take up errors that merely persist, so they need more.
MIN_T_OF_A_DELAY = 5.0
# The quantiles of a known driver at which its effect may bend.
KNOTS = (0.2, 0.5, 0.8)
MIN_OBSERVATIONS_TO_BEND = 48
MIN_DISTINCT_VALUES_TO_BEND = 12
# Further quantiles, each with the observations that it needs. They let an effect steepen and then level off.
EXTREME_KNOTS = {0.96: 300, 0.994: 3000}

MIN_WEEKS_FOR_A_WEEKLY_PATTERN = 2.98
MAX_PERSISTENCE = 0.98


class Candidate(NamedTuple):
    kind: str
    name: str
    parameter: float | None
    group: str
    """The terms of a group are shrunk together."""
    column: Floats
    centre: float = 0.0
    """The column's value where it has no effect."""
    min_t: float = 0.0
    """Below this t-value it is dropped, and not only shrunk."""
    delay: int = 0


def estimate_effects(
    regressors: CalendarRegressors, window: TrainingWindow, kind: str, previous: EffectsFit | None
) -> EffectsFit | None:
    """None where there is nothing to estimate. With `previous`, the scale stays what it was."""
    if not (window.known or window.past or regressors.columns):
        return None
    if kind == OFF_SEASON:
        window = replace(window, y=relative_to_season(window.y, regressors.calendar.frequency))
    if kind == INTERMITTENT or regressors.keys is None:
        return _regress(regressors, window, kind, previous)

    # A promotion that keeps to the calendar is still the promotion's doing, so drivers have the first claim.
    has_drivers = bool(window.known or window.past)
    fit = _regress(regressors, window, kind, previous) if has_drivers else None
    peaks = find_peaks(regressors, window.start, _without_drivers(regressors, window, fit))
    if not peaks:
        return fit if has_drivers else _regress(regressors, window, kind, previous)
    factor = peak_factor(regressors, window, peaks)[: len(window.y)]
    rest = _regress(regressors, replace(window, y=without_peaks(window.y, factor)), kind, previous)
    if rest is None:
        return EffectsFit(PROPORTIONAL, 0.0, peaks)
    return replace(rest, terms=[*peaks, *rest.terms])


def _without_drivers(regressors: CalendarRegressors, window: TrainingWindow, fit: EffectsFit | None) -> Floats:
    if fit is None:
        return window.y
    factor, offset = apply_effects(regressors, window, fit).as_map(KNOWN, PAST)
    return (window.y - offset[: len(window.y)]) / factor[: len(window.y)]


def _regress(
    regressors: CalendarRegressors, window: TrainingWindow, kind: str, previous: EffectsFit | None
) -> EffectsFit | None:
    frequency = regressors.calendar.frequency
    is_observed = ~np.isnan(window.y)
    observed = window.y[is_observed]
    if len(observed) < MIN_OBSERVATIONS or not np.ptp(observed):
        return None
    with_year = (
        kind != OFF_SEASON
        and len(window.y) >= MIN_YEARS_SPANNED * frequency.per_year
        and len(observed) >= MIN_YEARS_OBSERVED * frequency.per_year
        and int(np.count_nonzero(observed)) >= MIN_SALES_FOR_A_YEAR
    )
    offered = [*_known_terms(window, frequency), *_past_terms(window), *_calendar_terms(regressors, window, with_year)]
    candidates = [candidate for candidate in offered if np.ptp(candidate.column[is_observed]) > 0]
    if not candidates:
        return None

    x = np.column_stack([candidate.column for candidate in candidates])
    is_driver = np.array([candidate.kind != CALENDAR for candidate in candidates])
    centres = np.array([candidate.centre for candidate in candidates])
    units = np.where(is_driver, np.ptp(x, axis=0), 1)
    _, groups = np.unique([candidate.group for candidate in candidates], return_inverse=True)
    min_t = np.array([candidate.min_t for candidate in candidates])
    nuisance = _trend_and_season(regressors, window, with_year, kind == INTERMITTENT)
    # Within a day, differences would show only the quick part of a slow driver's effect, such as temperature's.
    max_persistence = 0.0 if frequency.sub_daily else MAX_PERSISTENCE

    size = float(np.abs(observed).mean())
    shift = 0.0 if observed.min() > 0 or kind in MOSTLY_ZERO else SHIFT_SHARE * size
    errors = {}
    coefficients_by_scale = {}
    for scale in _scales_to_try(observed, kind, previous):
        z = np.log((window.y + shift) / size) if scale == PROPORTIONAL else window.y / size
        found = estimate(z, (x - centres) / units, groups, min_t, nuisance, max_persistence)
        log_jacobian = float(np.nanmean(z)) if scale == PROPORTIONAL else 0.0
        errors[scale] = found.log_error + log_jacobian
        coefficients_by_scale[scale] = found.coefficients / units
    scale = min(errors, key=errors.__getitem__)
    coefficients = coefficients_by_scale[scale]
    if scale == RATE:
        rate_without_effects = 1 - np.mean((x - centres) @ coefficients)
        coefficients = coefficients / max(rate_without_effects, MIN_RATE_FACTOR)
    elif scale == ADDITIVE:
        coefficients = coefficients * size

    terms = [
        EffectTerm(candidate.kind, candidate.name, candidate.parameter, centre, coefficient, candidate.delay)
        for candidate, centre, coefficient in zip(candidates, centres.tolist(), coefficients.tolist(), strict=True)
        if coefficient
    ]
    return EffectsFit(scale, shift, terms) if terms else None


def _scales_to_try(observed: Floats, kind: str, previous: EffectsFit | None) -> list[str]:
    if kind in MOSTLY_ZERO:
        return [RATE]
    # The shift also lifts a few small returns above zero.
    if observed.min() < -SHIFT_SHARE / 2 * np.abs(observed).mean():
        return [ADDITIVE]
    if previous and previous.scale != RATE:
        return [previous.scale]
    return [ADDITIVE, PROPORTIONAL]


def _known_terms(window: TrainingWindow, frequency: Frequency) -> Iterator[Candidate]:
    if not window.known:
        return
    is_observed = ~np.isnan(window.y)
    names = list(window.known)
    histories = [values[: len(window.y)] for values in window.known.values()]
    # Of drivers that repeat one another the first gets the whole effect, so changing it alone changes the forecast.
    for j in independent_columns(np.column_stack(histories)[is_observed]):
        yield from _driver_terms(names[j], histories[j], is_observed, frequency)


def _driver_terms(name: str, values: Floats, is_observed: Bools, frequency: Frequency) -> Iterator[Candidate]:
    usual = _usual_value(values)
    knots = _knots(values[is_observed])
    for delay in [0, *_delays(frequency, len(values))]:
        column = delayed(values, delay)
        # Buildings take hours to warm and to cool, so there a delayed effect is expected, and bends as the first does.
        is_expected = not delay or (frequency.sub_daily and bool(knots))
        min_t = 0.0 if is_expected else MIN_T_OF_A_DELAY
        for knot in [None, *knots] if is_expected else [None]:
            group = f"{name} {'line' if knot is None else 'bends'} {delay}"
            centre = float(known_column(usual, knot)[0])
            yield Candidate(KNOWN, name, knot, group, known_column(column, knot), centre, min_t, delay)


def _delays(frequency: Frequency, length: int) -> list[int]:
    if frequency.sub_daily:
        delays = [DELAY_WITHIN_A_DAY // frequency.seconds]
    else:
        delays = [*DELAYS, frequency.season] if frequency.within_a_day else [*DELAYS]
    return [delay for delay in delays if delay * PERIODS_PER_DELAY <= length]


def _usual_value(values: Floats) -> Floats:
    """What a driver's effect is measured from: 0 for a flag, and the mean for a quantity."""
    is_flag = ((values == 0) | (values == 1)).all()
    return np.array([0.0 if is_flag else values.mean()])


def _knots(values: Floats) -> list[float]:
    if len(values) < MIN_OBSERVATIONS_TO_BEND or len(np.unique(values)) < MIN_DISTINCT_VALUES_TO_BEND:
        return []
    extremes = [probability for probability, needed in EXTREME_KNOTS.items() if len(values) >= needed]
    return np.unique(np.quantile(values, [*KNOTS, *extremes])).tolist()


def _past_terms(window: TrainingWindow) -> Iterator[Candidate]:
    longest_lag = min(MAX_PAST_LAG, len(window.y) // PERIODS_PER_PAST_LAG)
    for name, values in window.past.items():
        centre = float(_usual_value(values)[0])
        for lag in range(1, longest_lag + 1):
            yield Candidate(PAST, name, lag, f"{name} lag {lag}", lagged(values, lag), centre, CLEAR_T)


def _calendar_terms(regressors: CalendarRegressors, window: TrainingWindow, with_year: bool) -> Iterator[Candidate]:
    matrix = regressors.matrix[regressors.rows(window.start, len(window.y))]
    # In a week or a month a holiday has no others to be judged with, and among dozens one will seem to matter.
    is_alone = not regressors.calendar.frequency.within_a_day
    has_few_years = len(window.y) < MIN_YEARS_FOR_WEAK_HOLIDAYS * regressors.calendar.frequency.per_year
    for j, regressor in enumerate(regressors.columns):
        if with_year or regressor.source != YEAR:
            min_t = CLEAR_T if is_alone and has_few_years and regressor.source == HOLIDAYS else 0.0
            yield Candidate(CALENDAR, regressor.name, None, regressor.group, matrix[:, j], 0.0, min_t)


def _trend_and_season(
    regressors: CalendarRegressors, window: TrainingWindow, with_year: bool, intermittent: bool
) -> Floats:
    """What the models will forecast. It is estimated beside the effects so that they do not take it for their own."""
    frequency = regressors.calendar.frequency
    length = len(window.y)
    observations = np.count_nonzero(~np.isnan(window.y))
    trend = trend_basis(length, frequency.trend_spacing_with_year if with_year else frequency.trend_spacing)

    season = frequency.season
    if frequency.long_season and observations > MIN_WEEKS_FOR_A_WEEKLY_PATTERN * frequency.long_season:
        season = frequency.long_season
    if intermittent or frequency.season_is_too_long or observations < 2 * season:
        return trend
    if frequency.sub_daily:
        clock = regressors.wall[regressors.rows(window.start, length)] // frequency.seconds
    else:
        clock = window.start + np.arange(length)
    dummies = clock[:, None] % season == np.arange(1, season)
    return np.column_stack([trend, dummies])

"""Estimates a series' effects, first its peaks and then the rest, by regression beside a trend and a season."""

from dataclasses import replace
from itertools import compress

import numpy as np

from batchfc.domain.fits import EffectsFit, EffectTerm
from batchfc.domain.window import TrainingWindow
from batchfc.periods.frequency import HOUR
from batchfc.util.arrays import Bools, Floats

from .candidates import Candidate, candidate_terms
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
    peak_factor,
    without_peaks,
)
from .off_season import relative_to_season
from .peaks import find_peaks
from .profile import INTERMITTENT, MOSTLY_ZERO, OFF_SEASON
from .regressors import CalendarRegressors
from .screening import promising_columns
from .shrinkage import estimate, trend_basis

MIN_OBSERVATIONS = 6
# The time of year is told from the trend only once most of it has been seen twice.
MIN_YEARS_SPANNED = 1.95
MIN_YEARS_OBSERVED = 1.4
MIN_SALES_FOR_A_YEAR = 60

MIN_WEEKS_FOR_A_WEEKLY_PATTERN = 2.98
MAX_PERSISTENCE = 0.98

# Beyond these numbers, terms are screened before the regression. Lags are the drivers' terms that need clear evidence.
MAX_UNSCREENED_LAGS = 72
MAX_UNSCREENED_OTHERS = 300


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
    candidates = candidate_terms(regressors, window, with_year)
    if not candidates:
        return None

    nuisance = _trend_and_season(regressors, window, with_year, kind == INTERMITTENT)
    # Within a day, differences would show only the quick part of a slow driver's effect, such as temperature's.
    max_persistence = 0.0 if frequency.sub_daily else MAX_PERSISTENCE
    size = float(np.abs(observed).mean())
    shift = 0.0 if observed.min() > 0 or kind in MOSTLY_ZERO else SHIFT_SHARE * size
    targets = {
        scale: np.log((window.y + shift) / size) if scale == PROPORTIONAL else window.y / size
        for scale in _scales_to_try(observed, kind, previous)
    }

    x, units = _design(candidates)
    is_kept = ~_needs_screening(candidates)
    if not is_kept.all():
        *_, steadiest_target = targets.values()
        is_kept |= promising_columns(steadiest_target, x, nuisance, max_persistence)
        if not is_kept.any():
            return None
        candidates = list(compress(candidates, is_kept))
        x, units = _design(candidates)

    _, groups = np.unique([candidate.group for candidate in candidates], return_inverse=True)
    min_t = np.array([candidate.min_t for candidate in candidates])
    errors = {}
    coefficients_by_scale = {}
    for scale, z in targets.items():
        found = estimate(z, x, groups, min_t, nuisance, max_persistence)
        log_jacobian = float(np.nanmean(z)) if scale == PROPORTIONAL else 0.0
        errors[scale] = found.log_error + log_jacobian
        coefficients_by_scale[scale] = found.coefficients
    scale = min(errors, key=errors.__getitem__)
    coefficients = coefficients_by_scale[scale]
    if scale == RATE:
        rate_without_effects = 1 - np.mean(x @ coefficients)
        coefficients = coefficients / max(rate_without_effects, MIN_RATE_FACTOR)
    elif scale == ADDITIVE:
        coefficients = coefficients * size

    terms = [
        EffectTerm(candidate.kind, candidate.name, candidate.parameter, candidate.centre, coefficient, candidate.delay)
        for candidate, coefficient in zip(candidates, (coefficients / units).tolist(), strict=True)
        if coefficient
    ]
    return EffectsFit(scale, shift, terms) if terms else None


def _design(candidates: list[Candidate]) -> tuple[Floats, Floats]:
    """Their columns, each from its centre and in a unit of its own, and those units. A driver's is its range."""
    units = np.array([1.0 if candidate.kind == CALENDAR else np.ptp(candidate.column) for candidate in candidates])
    x = np.array([candidate.column for candidate in candidates]).T
    x -= [candidate.centre for candidate in candidates]
    x /= units
    return x, units


def _needs_screening(candidates: list[Candidate]) -> Bools:
    is_lag = np.array([candidate.kind != CALENDAR and candidate.min_t > 0 for candidate in candidates])
    return np.where(is_lag, is_lag.sum() > MAX_UNSCREENED_LAGS, (~is_lag).sum() > MAX_UNSCREENED_OTHERS)


def _scales_to_try(observed: Floats, kind: str, previous: EffectsFit | None) -> list[str]:
    if kind in MOSTLY_ZERO:
        return [RATE]
    # The shift also lifts a few small returns above zero.
    if observed.min() < -SHIFT_SHARE / 2 * np.abs(observed).mean():
        return [ADDITIVE]
    if previous and previous.scale != RATE:
        return [previous.scale]
    return [ADDITIVE, PROPORTIONAL]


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
    # Parts of an hour share its dummy, as thousands of columns would cost far more than they explain.
    periods_per_dummy = HOUR // frequency.seconds if frequency.sub_daily else 1
    positions = regressors.clock(window.start, length) % season // periods_per_dummy
    dummies = positions == np.arange(1, season // periods_per_dummy)[:, None]
    return np.vstack([trend.T, dummies]).T

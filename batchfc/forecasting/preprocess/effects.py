"""The effects of drivers, holidays and the time of year: estimated, removed before fitting, and restored whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import State
from batchfc.models.support.lags import continue_driver, independent_columns, lagged
from batchfc.periods.frequency import HOUR
from batchfc.util.arrays import Floats

from .regressors import YEAR
from .shrinkage import estimate, trend_basis

KNOWN, PAST, CALENDAR = "known", "past", "calendar"
ADDITIVE, PROPORTIONAL, RATE = "additive", "proportional", "rate"
PAST_LAGS = 6
KNOTS = (0.2, 0.5, 0.8, 0.96)
# How often the trend may bend, in periods: with a yearly season to tell it from, and without.
TREND_SPACING = {"hourly": (672, 672), "daily": (365, 91), "business-daily": (261, 65), "weekly": (52, 26)}


class Term(NamedTuple):
    kind: str
    name: str
    parameter: float | None = None
    """A past driver's lag, or the point at which a known driver's effect bends."""


@dataclass
class Effects:
    """Over a cut's history and horizon; in logs unless `scale` is additive."""

    scale: str
    shift: float
    by_source: dict[tuple[str, str], Floats]
    variance: Floats
    """From not knowing the past-only drivers' future."""

    def total(self, *kinds: str) -> Floats:
        return sum(
            (effect for (kind, _), effect in self.by_source.items() if kind in kinds), np.zeros(len(self.variance))
        )

    def as_map(self, *kinds: str) -> tuple[Floats, Floats]:
        """(factor, offset), such that the series is the adjusted one times the factor, plus the offset."""
        effect = self.total(*kinds)
        if self.scale == ADDITIVE:
            return np.ones(len(effect)), effect
        factor = np.exp(np.clip(effect, -7, 7))
        return factor, self.shift * (factor - 1)


def apply_effects(setup: FitSpec, cut: TrainingWindow, state: State) -> Effects:
    length = len(cut.y) + cut.steps
    effects = Effects(state["scale"], state["shift"], {}, np.zeros(length))
    positions = {regressor.name: j for j, regressor in enumerate(setup.timeline.regressors)}
    calendar = setup.timeline.matrix[setup.timeline.rows(cut.start, length)]
    for kind, name, parameter, centre, coefficient in state["terms"]:
        if name not in (cut.known if kind == KNOWN else cut.past if kind == PAST else positions):
            continue
        source = setup.timeline.regressors[positions[name]].source if kind == CALENDAR else name
        column = calendar[:, positions[name]] if kind == CALENDAR else _driver_column(cut, Term(kind, name, parameter))
        effects.by_source[kind, source] = effects.by_source.get((kind, source), 0) + coefficient * (column - centre)
        if kind == PAST:
            effects.variance += coefficient**2 * lagged(continue_driver(cut.past[name], cut.steps)[1], int(parameter))
    if effects.scale == RATE:
        effects.by_source = {
            source: np.log(np.maximum(1 + effect, 0.05)) for source, effect in effects.by_source.items()
        }
    return effects


def _driver_column(cut: TrainingWindow, term: Term) -> Floats:
    if term.kind == PAST:
        return lagged(continue_driver(cut.past[term.name], cut.steps)[0], int(term.parameter or 0))
    values = cut.known[term.name]
    return values if term.parameter is None else np.maximum(values - term.parameter, 0)


def _candidates(setup: FitSpec, cut: TrainingWindow, yearly: bool) -> Iterator[tuple[Term, str, Floats]]:
    n, seen = len(cut.y), ~np.isnan(cut.y)
    columns = [values[:n][seen] for values in cut.known.values()]
    # Of drivers that repeat one another the first gets the whole effect, so changing it alone changes the forecast.
    for j in independent_columns(np.column_stack(columns)) if columns else []:
        name = list(cut.known)[j]
        yield Term(KNOWN, name), f"{name} line", cut.known[name][:n]
        if seen.sum() >= 48 and len(np.unique(columns[j])) >= 12:
            for knot in np.unique(np.quantile(columns[j], KNOTS[: 3 + (seen.sum() >= 300)])).tolist():
                yield Term(KNOWN, name, knot), f"{name} bends", np.maximum(cut.known[name][:n] - knot, 0)
    for name, values in cut.past.items():
        for lag in range(1, min(PAST_LAGS, n // 6) + 1):
            yield Term(PAST, name, lag), f"{name} lag {lag}", lagged(values, lag)
    calendar = setup.timeline.matrix[setup.timeline.rows(cut.start, n)]
    for j, regressor in enumerate(setup.timeline.regressors):
        if yearly or regressor.source != YEAR:
            yield Term(CALENDAR, regressor.name), regressor.group, calendar[:, j]


def _nuisance(setup: FitSpec, cut: TrainingWindow, yearly: bool, sparse: bool) -> Floats:
    calendar, n, count = setup.calendar, len(cut.y), np.count_nonzero(~np.isnan(cut.y))
    season = (
        168
        if calendar.frequency.sub_daily and count > 500
        else 1
        if calendar.frequency.in_weeks
        else calendar.frequency.season
    )
    spacing = TREND_SPACING.get(calendar.frequency.name, (max(2 * season, 10),) * 2)[not yearly]
    clock = (
        setup.timeline.wall[setup.timeline.rows(cut.start, n)] // HOUR
        if calendar.frequency.sub_daily
        else cut.start + np.arange(n)
    )
    dummies = clock[:, None] % season == np.arange(1, season if count >= 2 * season and not sparse else 1)
    return np.column_stack([trend_basis(n, spacing), dummies])


def fit_effects(setup: FitSpec, cut: TrainingWindow, sparse: bool, previous: State | None) -> State | None:
    """None where there is nothing to estimate. With `previous`, the scale stays what it was."""
    if not (cut.known or cut.past or setup.timeline.regressors):
        return None
    y, per_year = cut.y, setup.calendar.frequency.per_year
    seen = y[~np.isnan(y)]
    if len(seen) < 6 or not np.ptp(seen):
        return None
    yearly = len(y) >= 1.95 * per_year and len(seen) >= 1.4 * per_year and int(np.count_nonzero(seen)) >= 60
    candidates = [one for one in _candidates(setup, cut, yearly) if np.ptp(one[2][~np.isnan(y)]) > 0]
    if not candidates:
        return None
    terms, x = [one[0] for one in candidates], np.column_stack([one[2] for one in candidates])
    # A flag's effect is measured from 0, and a quantity's from its mean.
    drivers = np.array([term.kind != CALENDAR for term in terms])
    centres = np.where(drivers & ((x.min(axis=0) != 0) | (x.max(axis=0) > 1)), x.mean(axis=0), 0)
    units = np.where(drivers, np.ptp(x, axis=0), 1)
    groups = np.unique([one[1] for one in candidates], return_inverse=True)[1]
    strict, size = np.array([term.kind == PAST for term in terms]), float(np.abs(seen).mean())
    shift = 0.0 if seen.min() > 0 or sparse else 0.05 * size
    scales = [RATE] if sparse else [ADDITIVE, PROPORTIONAL] if seen.min() >= 0 else [ADDITIVE]
    nuisance, results = _nuisance(setup, cut, yearly, sparse), []
    for scale in [previous["scale"]] if previous and previous["scale"] in scales else scales:
        z = np.log((y + shift) / size) if scale == PROPORTIONAL else y / size
        # Hour to hour, differences would show only the quick part of a slow driver's effect, such as temperature's.
        found = estimate(
            z, (x - centres) / units, groups, strict, nuisance, 0.0 if setup.calendar.frequency.sub_daily else 0.98
        )
        jacobian = np.nanmean(z) if scale == PROPORTIONAL else 0
        results.append((found.log_error + jacobian, scale, found.coefficients / units))
    _, scale, coefficients = min(results, key=lambda result: result[0])
    if scale == RATE:
        coefficients = coefficients / max(1 - np.mean((x - centres) @ coefficients), 0.05)
    elif scale == ADDITIVE:
        coefficients = coefficients * size
    rows = zip(terms, centres.tolist(), coefficients.tolist(), strict=True)
    kept = [[*term, centre, coefficient] for term, centre, coefficient in rows if coefficient]
    return {"scale": scale, "shift": shift, "terms": kept} if kept else None

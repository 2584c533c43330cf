"""A series' whole training window with its drivers and calendar, for models that learn those effects themselves."""

from dataclasses import replace

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.models.history import Covariates, Drivers, EffectMap, History
from batchfc.util.arrays import Floats

from .effects import CALENDAR, KNOWN, PAST, Effects, Source
from .grid import Grid
from .regressors import YEAR, CalendarRegressors

# A value is cut down to this many times the size that a series reaches again and again, since it may be a typo.
MAX_TIMES_THE_USUAL_PEAK = 2
MIN_PEAKS = 3
PERIODS_PER_PEAK = 200
# As many as a leaf of a tree holds.
MIN_PERIODS_TO_LEARN = 20


def with_covariates(
    y: Floats, grid: Grid, window: TrainingWindow, effects: Effects | None, regressors: CalendarRegressors
) -> History:
    drivers = Drivers(
        known={name: column[grid.positions] for name, column in window.known.items()},
        past={name: column[grid.history] for name, column in window.past.items()},
        effect=np.zeros(len(grid.positions)),
    )
    effect_map = None
    if effects:
        factor, offset = effects.as_map(KNOWN, CALENDAR)
        effect_map = EffectMap(factor[grid.positions], offset[grid.positions])
    wall = regressors.wall[window.start - regressors.first + grid.positions]
    frequency = regressors.calendar.frequency
    return History(
        _without_wild_values(y),
        len(grid.future),
        frequency.season,
        window.start + int(grid.positions[0]),
        frequency,
        drivers=drivers,
        covariates=Covariates(wall, regressors.special_days, effect_map),
    )


def without_single_occasions(effects: Effects) -> Effects:
    """Whether those recur is for a series' siblings to show."""
    by_source = {source: effect - effects.seen_once.get(source, 0) for source, effect in effects.by_source.items()}
    return replace(effects, by_source=by_source)


def split_off_rare(effects: Effects, window: TrainingWindow) -> tuple[Effects, Effects]:
    """Each effect as far as the history often had it, and what goes beyond that."""
    observed = np.flatnonzero(~np.isnan(window.y))
    rank = min(MIN_PERIODS_TO_LEARN, (len(observed) - 1) // 2)
    common = dict(effects.by_source)
    for source, effect in effects.by_source.items():
        if source.name != YEAR and source.kind != PAST:
            ordered = np.sort(effect[observed])
            common[source] = effect.clip(ordered[rank], ordered[-rank - 1])
    rare: dict[Source, Floats] = {source: effect - common[source] for source, effect in effects.by_source.items()}
    return replace(effects, by_source=common), replace(effects, by_source=rare)


def _without_wild_values(y: Floats) -> Floats:
    sizes = np.nan_to_num(np.abs(y))
    rank = min(max(MIN_PEAKS, len(y) // PERIODS_PER_PEAK), len(y))
    limit = MAX_TIMES_THE_USUAL_PEAK * np.partition(sizes, -rank)[-rank]
    return y.clip(-limit, limit) if limit > 0 else y

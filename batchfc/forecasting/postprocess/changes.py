"""Why a forecast changed: its move over the periods that it shares with the last one, split by cause."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from batchfc.domain.batch import PUBLISHED, STATISTICAL, ForecastBatch, Trait
from batchfc.util.arrays import Floats


def _aligned(values: Floats, source: ForecastBatch, like: ForecastBatch) -> Floats:
    """`source`'s values for the series and periods of `like`; NaN where it has none."""
    row_of = {key: i for i, key in enumerate(source.keys.tolist())}
    rows = np.array([row_of.get(key, -1) for key in like.keys.tolist()])
    steps = like.targets - source.origins[rows, None] - 1
    found = (rows[:, None] >= 0) & (steps >= 0) & (steps < source.steps)
    return np.where(found, values[rows[:, None], steps.clip(0, source.steps - 1)], np.nan)


def explain_changes(
    before: ForecastBatch, now: ForecastBatch, unadjusted: Floats, scenarios: Sequence[ForecastBatch | None]
) -> list[tuple[Any, ...]]:
    """Rows for the `changes` table.

    The new fits forecast from the old data, and then take the new actuals, the revisions and the new drivers in turn.
    What is left of the move is put down to re-estimation and settings, overrides and reconciliation among them.
    """
    old, new = _aligned(before.line(PUBLISHED), before, now), now.line(PUBLISHED)
    shared = np.isfinite(old) & np.isfinite(new)
    low, high = before.bounds(PUBLISHED, 80)
    # A rare sale lies outside the 80% interval altogether, and it is no surprise that one moves the forecast.
    margin = np.maximum(high - low, before.trait(Trait.DEMAND_MEAN)) / 2

    def total(values: Floats) -> Floats:
        return np.where(shared, values, 0).cumsum(axis=1)[:, -1]

    stages = [unadjusted]
    for scenario in reversed(scenarios):
        path = _aligned(scenario.line(STATISTICAL), scenario, now) if scenario else stages[0]
        stages.insert(0, np.where(np.isnan(path), stages[0], path))
    causes = [total(after - earlier) for earlier, after in pairwise(stages)]
    move = total(new - old)
    columns = [total(old), total(_aligned(margin, before, now)), move, *causes, move - sum(causes)]
    rows = zip(now.keys.tolist(), shared.sum(axis=1).tolist(), *(column.tolist() for column in columns), strict=True)
    return [row for row in rows if row[1]]

"""Whether overrides helped: their errors beside the model's and seasonal naive's, over the same periods."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import BASELINE
from batchfc.domain.panel import Actuals
from batchfc.domain.states import ValueAdded


def value_added(batches: Sequence[ForecastBatch], actuals: Actuals) -> dict[str, ValueAdded]:
    """By series name. Each period counts once, with the last forecast that overrode it."""
    by_series: dict[str, dict[int, ValueAdded]] = {}
    for batch in batches:
        is_overridden = np.abs(batch.published - batch.statistical) > 0
        if not is_overridden.any():
            continue
        actual = actuals.beside(batch)
        published = np.abs(batch.published - actual)
        statistical = np.abs(batch.statistical - actual)
        baseline = np.abs(batch.point(BASELINE) - actual)
        is_scored = is_overridden & np.isfinite(published + statistical + baseline)
        names = [actuals.series[row].name for row in actuals.rows(batch)]
        targets = batch.targets
        for row, step in np.argwhere(is_scored).tolist():
            at = (row, step)
            by_period = by_series.setdefault(names[row], {})
            by_period[targets[at]] = ValueAdded(1, published[at], statistical[at], baseline[at])
    return {name: _total(list(by_period.values())) for name, by_period in by_series.items()}


def _total(periods: Sequence[ValueAdded]) -> ValueAdded:
    return ValueAdded(*np.sum(periods, axis=0).tolist())

"""Whether overrides helped: their errors beside the model's and seasonal naive's, over the same periods."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import BASELINE, PUBLISHED
from batchfc.domain.panel import Actuals
from batchfc.domain.states import ValueAdded


def value_added(sheets: Sequence[ForecastBatch], actuals: Actuals) -> dict[str, ValueAdded]:
    """By series name: the number of overridden periods, then the three sums of absolute errors.

    Each period counts once, with the last forecast that overrode it.
    """
    latest: dict[tuple[int, int], list[float]] = {}
    for sheet in sheets:
        overridden = np.abs(sheet.point(PUBLISHED) - sheet.statistical) > 0
        if overridden.any():
            actual, rows = actuals.beside(sheet), actuals.rows(sheet)
            errors = np.array(
                [np.abs(line - actual) for line in (sheet.published, sheet.statistical, sheet.point(BASELINE))]
            )
            for row, step in zip(*np.nonzero(overridden & np.isfinite(errors).all(axis=0)), strict=True):
                latest[rows[row], sheet.origins[row] + step] = [1, *errors[:, row, step].tolist()]
    totals: dict[str, list[float]] = {}
    for (row, _), values in latest.items():
        name = actuals.series[row].name
        totals[name] = np.add(totals.get(name, 0), values).tolist()
    return {name: ValueAdded(*sums) for name, sums in totals.items()}

"""Whether overrides helped: their errors beside the model's and seasonal naive's, over the same periods."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.batch import PUBLISHED, STATISTICAL, ForecastBatch
from batchfc.forecasting.spec import BASELINE
from batchfc.store.history import Actuals


def value_added(sheets: Sequence[ForecastBatch], actuals: Actuals) -> dict[str, list[float]]:
    """By series name: the number of overridden periods, then the three sums of absolute errors.

    Each period counts once, with the last forecast that overrode it.
    """
    latest: dict[tuple[int, int], list[float]] = {}
    for sheet in sheets:
        overridden = np.abs(sheet.line(PUBLISHED) - sheet.line(STATISTICAL)) > 0
        if overridden.any():
            actual, rows = actuals.beside(sheet), actuals.rows(sheet)
            errors = np.array([np.abs(sheet.line(name) - actual) for name in (PUBLISHED, STATISTICAL, BASELINE)])
            for row, step in zip(*np.nonzero(overridden & np.isfinite(errors).all(axis=0)), strict=True):
                latest[rows[row], sheet.origins[row] + step] = [1, *errors[:, row, step].tolist()]
    totals: dict[str, list[float]] = {}
    for (row, _), values in latest.items():
        name = actuals.listed[row].name
        totals[name] = np.add(totals.get(name, 0), values).tolist()
    return totals

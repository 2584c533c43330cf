"""The actuals of a hierarchy's totals."""

from collections.abc import Mapping

import numpy as np

from batchfc.config import Dataset
from batchfc.domain import ids
from batchfc.domain.series import PeriodSeries
from batchfc.errors import SourceError
from batchfc.util.arrays import trim


def totals_of(
    parts: Mapping[str, PeriodSeries], settings: Dataset, edge: int, ends: Mapping[str, int]
) -> dict[str, PeriodSeries]:
    """A part is 0 before its first period and once it has retired or ended. Its gaps and lateness are the total's."""
    levels = settings.hierarchy_positions
    if ids.ANY in parts:
        raise SourceError("a series is named *, which is the name of the hierarchy's total; rename it")
    first = min(part.first for part in parts.values())
    sums: dict[str, np.ndarray] = {}
    begins: dict[str, int] = {}
    for name, part in sorted(parts.items()):
        values = part.values[: max(edge - part.first + 1, 0)]
        late = part.last > edge - settings.periods_to_retire
        for total in ids.ancestors(name, settings.id_width, levels):
            if total not in sums:
                sums[total] = np.zeros(edge - first + 1)
            sums[total][part.first - first : part.first - first + len(values)] += values
            begins[total] = min(begins.get(total, part.first), part.first)
            if late:
                sums[total][part.last + 1 - first : max(min(edge, ends.get(name, edge)) + 1 - first, 0)] = np.nan
    return {name: PeriodSeries(*trim(values[begins[name] - first :], begins[name])) for name, values in sums.items()}

"""The actuals of a hierarchy's totals."""

from collections.abc import Mapping

import numpy as np

from batchfc.config import Dataset
from batchfc.domain import ids
from batchfc.domain.series import PeriodSeries, is_active
from batchfc.errors import SourceError
from batchfc.util.arrays import Floats, trim


def totals_of(
    parts: Mapping[str, PeriodSeries], settings: Dataset, cutoff: int, ends: Mapping[str, int]
) -> dict[str, PeriodSeries]:
    """Every total above these series, up to the cutoff. `ends` are the last periods of those that are delisted.

    A part is 0 before its first period and once it has retired or ended. Its gaps and lateness are the total's.
    """
    if ids.ANY in parts:
        raise SourceError("a series is named *, which is the name of the hierarchy's total; rename it")
    levels = settings.hierarchy_positions
    first = min(part.first for part in parts.values())
    sums: dict[str, Floats] = {}
    begins: dict[str, int] = {}
    for name, part in sorted(parts.items()):
        last = min(part.last, cutoff)
        if is_active(part.last, cutoff, settings.periods_to_retire):
            # The periods that it still owes are gaps.
            last_due = min(cutoff, ends.get(name, cutoff))
            last = max(last, last_due)
        values = part.between(part.first, last)
        offset = part.first - first
        for total in ids.ancestors(name, settings.id_width, levels):
            if total not in sums:
                sums[total] = np.zeros(cutoff - first + 1)
            sums[total][offset : offset + len(values)] += values
            begins[total] = min(begins.get(total, part.first), part.first)
    return {name: PeriodSeries(*trim(sums[name][begin - first :], begin)) for name, begin in begins.items()}

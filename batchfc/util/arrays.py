"""The array types that every layer passes around, and the few operations on gappy arrays that they share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def window(values: Floats, start: int, first: int, last: int) -> Floats:
    """Periods first..last of an array that begins at period `start`, with NaN where it does not reach."""
    out = np.full(max(last - first + 1, 0), np.nan)
    low = max(first, start)
    high = min(last + 1, start + len(values))
    if low < high:
        out[low - first : high - first] = values[low - start : high - start]
    return out


def trim(values: Floats, start: int) -> tuple[int, Floats]:
    """Cuts the gaps off either end. Returns the period at which the values then begin, and those values."""
    (known,) = (~np.isnan(values)).nonzero()
    if len(known) == 0:
        return start, values[:0]
    return start + int(known[0]), values[known[0] : known[-1] + 1]


def starts_of(values: Ints) -> Bools:
    """Where each run of equal values begins."""
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def ratio(top: Any, bottom: Any) -> Floats:
    """`top / bottom`, with NaN where the divisor is not positive."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(np.greater(bottom, 0), np.divide(top, bottom), np.nan)


def mean_of_known(values: Floats, axis: int) -> Floats:
    """As `np.nanmean`, but without its warning where all are NaN."""
    known = ~np.isnan(values)
    total = np.where(known, values, 0).sum(axis=axis)
    return ratio(total, known.sum(axis=axis))


def median_of_known(values: Floats, axis: int) -> Floats:
    """As `np.nanmedian`, which is many times slower along a short axis."""
    ordered = np.sort(values, axis=axis)
    counts = np.count_nonzero(~np.isnan(values), axis=axis, keepdims=True)
    lower = np.take_along_axis(ordered, np.maximum(counts - 1, 0) // 2, axis=axis)
    upper = np.take_along_axis(ordered, counts // 2, axis=axis)
    return ((lower + upper) / 2).squeeze(axis)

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
    low, high = max(first, start), min(last + 1, start + len(values))
    if low < high:
        out[low - first : high - first] = values[low - start : high - start]
    return out


def trim(values: Floats, start: int) -> tuple[int, Floats]:
    """Without the gaps at either end, and the period at which it then begins."""
    seen = np.flatnonzero(~np.isnan(values))
    return (start + int(seen[0]), values[seen[0] : seen[-1] + 1]) if len(seen) else (start, values[:0])


def starts_of(values: Ints) -> Bools:
    """Where each run of equal values begins."""
    return np.r_[True, values[1:] != values[:-1]][: len(values)]


def ratio(top: Any, bottom: Any) -> Floats:
    """NaN where the divisor is not positive."""
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def mean_of_known(values: Floats, axis: int) -> Floats:
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis=axis), known.sum(axis=axis))

"""What kind of series this is: dense, sparse like spare parts, or sticky like a price."""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Bools, Floats

DENSE, SPARSE, STICKY = "dense", "sparse", "sticky"
SPARSE_ZEROS = 0.3
STICKY_REPEATS = 0.5


class Character(NamedTuple):
    kind: str
    launch: int = 0
    """The zeros before this position only say that it was not on sale yet."""
    closed: Bools | None = None
    """Positions in the season, counted from the first value, at which it is always zero, as on Sundays."""
    event_size: float = 0.0
    """A large but routine sale or price change."""
    demand: tuple[float, float, bool] = (0.0, 0.0, False)
    """A sparse series' mean sale, its coefficient of variation, and whether sales are whole numbers."""


def characterise(y: Floats, season: int) -> Character:
    seen = y[~np.isnan(y)]
    launch, closed = 0, None
    if seen.min() == 0:
        sold = np.flatnonzero(y > 0)
        if not len(sold):
            return Character(SPARSE)
        first = int(sold[0])
        since = np.arange(max(first, len(y) - max(4 * season, 36)), len(y))
        since = since[~np.isnan(y[since])]
        counts, sales = (np.bincount(since % season, weights, season) for weights in (None, y[since]))
        always_zero = (counts >= 3) & (sales == 0)
        trading = y[since][~always_zero[since % season]]
        irregular = len(sold) < 6 or not trading.any() or np.mean(trading == 0) >= SPARSE_ZEROS
        if irregular and np.mean(seen == 0) >= SPARSE_ZEROS:
            return _sparse(y[sold][-60:])
        launch, closed = (
            first if first >= season else 0,
            always_zero if always_zero.any() and not always_zero.all() else None,
        )
    changes = np.abs(np.diff(seen[-200:]))
    moves = changes[changes > 0]
    if closed is None and len(changes) >= 8 and len(moves) <= (1 - STICKY_REPEATS) * len(changes):
        return Character(STICKY, launch, event_size=float(np.quantile(moves, 0.9)) if len(moves) else 0.0)
    return Character(DENSE, launch, closed)


def _sparse(sales: Floats) -> Character:
    mean, whole = float(sales.mean()), bool((sales == np.round(sales)).all())
    # A few sales say little of their spread, so they are joined by two imagined ones that vary by 60%.
    variation = float(np.sqrt((((sales / mean - 1) ** 2).sum() + 2 * 0.36) / (len(sales) + 1)))
    return Character(SPARSE, event_size=mean * (1 + 2 * variation), demand=(mean, variation, whole))

"""Makes a hierarchy's forecasts add up.

MinT with a diagonal covariance (Wickramasuriya, Athanasopoulos and Hyndman, 2019). On a tree it needs no matrix: one
pass up pools each subtree's evidence, and one pass down shares out each total's adjustment, in linear time.
"""

from collections.abc import Sequence

import numpy as np

from batchfc.domain import ids
from batchfc.util.arrays import Bools, Floats, Ints

MAX_ROUNDS = 25


class Tree:
    def __init__(self, names: Sequence[str], is_total: Sequence[bool], columns: int, levels: Sequence[int]) -> None:
        """Nodes are numbered as `names` are. A total that has no actuals, and so is not among them, comes after."""
        self.number = {name: i for i, name in enumerate(names)}
        edges: list[dict[int, int]] = [{} for _ in range(min(len(levels), columns - 1) + 1)]
        for i, name in enumerate(names):
            for depth, total in enumerate([] if is_total[i] else ids.ancestors(name, columns, levels)):
                edges[depth][i] = i = self.number.setdefault(total, len(self.number))
        self.size = len(self.number)
        self.is_part: Bools = np.r_[np.logical_not(is_total), np.zeros(self.size - len(names), dtype=bool)]
        self.layers: list[tuple[Ints, Ints]] = [
            (np.array(list(e), dtype=int), np.array(list(e.values()), dtype=int)) for e in edges
        ]
        """(children, their parents), from the bottom up."""

    def _gathered(self, values: Floats, children: Ints, parents: Ints) -> Floats:
        return np.column_stack([np.bincount(parents, column, self.size) for column in values[children].T])

    def summed(self, values: Floats) -> Floats:
        """With each total the sum of its parts."""
        values = values.copy()
        for children, parents in self.layers:
            values[parents] = self._gathered(values, children, parents)[parents]
        return values

    def _least_squares(self, base: Floats, variance: Floats) -> Floats:
        mean, doubt, shares = base.copy(), variance.copy(), []
        for children, parents in self.layers:
            total, total_doubt = (self._gathered(values, children, parents)[parents] for values in (mean, doubt))
            with np.errstate(invalid="ignore"):
                trust = np.nan_to_num(total_doubt / (total_doubt + variance[parents]))
                shares.append((np.nan_to_num(doubt[children] / total_doubt), total))
            mean[parents] = total + trust * np.nan_to_num(base[parents] - total)
            doubt[parents] = (1 - trust) * total_doubt
        for (children, parents), (share, total) in zip(self.layers[::-1], shares[::-1], strict=True):
            mean[children] += share * (mean[parents] - total)
        return mean

    def reconciled(self, base: Floats, variance: Floats, floor: Floats, cap: Floats) -> Floats:
        """A total with no base forecast has NaN. A part that leaves its bounds is held there, and the rest adjust."""
        base, variance = base.copy(), np.where(np.isnan(base), np.inf, variance)
        for _ in range(MAX_ROUNDS):
            result = self._least_squares(base, variance)
            held = np.clip(result, floor, cap)
            outside = self.is_part[:, None] & (held != result)
            if not outside.any():
                break
            base[outside], variance[outside] = held[outside], 0
        return self.summed(held)

    def overridden(self, values: Floats, overrides: Floats, active: Bools) -> Floats:
        """`overrides` is NaN where there is none. A total's is spread in proportion over parts without their own."""
        given = ~np.isnan(overrides)
        values = np.where(given & self.is_part[:, None], overrides, values)
        free = active & self.is_part[:, None] & ~given
        above = np.arange(self.size)
        for children, parents in self.layers:
            parent_of = np.arange(self.size)
            parent_of[children] = parents
            above = parent_of[above]
            weights = np.abs(values) * free
            total, weight, count = (self.summed(v)[above] for v in (values, weights, 1.0 * free))
            spread = given[above] & free
            with np.errstate(invalid="ignore", divide="ignore"):
                share = np.where(weight > 0, weights / weight, 1 / count)
                moved = values + share * (overrides[above] - total)
            # Parts that are overridden themselves may already exceed the total, and then they win.
            values = np.where(
                spread, np.where((values >= 0) & (overrides[above] >= 0), np.maximum(moved, 0), moved), values
            )
            free &= ~spread
        return self.summed(values)

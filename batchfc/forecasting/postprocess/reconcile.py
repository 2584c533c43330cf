"""Makes a hierarchy's forecasts add up.

MinT with a diagonal covariance (Wickramasuriya, Athanasopoulos and Hyndman, 2019). On a tree it needs no matrix: one
pass up pools each subtree's evidence, and one pass down shares out each total's adjustment, in linear time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from batchfc.domain.hierarchy import parents_by_depth
from batchfc.domain.series import SeriesInfo
from batchfc.util.arrays import Bools, Floats, Ints

MAX_ROUNDS = 25


class Layer(NamedTuple):
    children: Ints
    parents: Ints
    """Of each child."""


class Tree:
    """Its arrays are by node and period. Nodes are numbered as the series are, and totals without actuals follow."""

    def __init__(self, series: Sequence[SeriesInfo], id_width: int, levels: Sequence[int]) -> None:
        self.keys = [info.key for info in series]
        self.node_of = {key: node for node, key in enumerate(self.keys)}
        nodes = {info.name: node for node, info in enumerate(series)}
        parts = [info.name for info in series if not info.is_total]
        self._layers = []
        for parent_of in parents_by_depth(parts, id_width, levels):
            children = [nodes[child] for child in parent_of]
            parents = [nodes.setdefault(parent, len(nodes)) for parent in parent_of.values()]
            self._layers.append(Layer(np.array(children), np.array(parents)))
        self.size = len(nodes)
        self.is_part: Bools = np.zeros(self.size, dtype=bool)
        self.is_part[[nodes[name] for name in parts]] = True

    def summed(self, values: Floats) -> Floats:
        """With each total the sum of its parts."""
        values = values.copy()
        for layer in self._layers:
            values[layer.parents] = self._family_totals(values, layer)
        return values

    def reconciled(self, base: Floats, variance: Floats, floor: Floats, cap: Floats) -> Floats:
        """A total with no base forecast has NaN. A part that leaves its bounds is held there, and the rest adjust."""
        base = base.copy()
        variance = np.where(np.isnan(base), np.inf, variance)
        for _ in range(MAX_ROUNDS):
            result = self._least_squares(base, variance)
            held = np.clip(result, floor, cap)
            is_outside = self.is_part[:, None] & (held != result)
            if not is_outside.any():
                break
            base[is_outside] = held[is_outside]
            variance[is_outside] = 0
        return self.summed(held)

    def overridden(self, values: Floats, overrides: Floats, is_active: Bools) -> Floats:
        """`overrides` is NaN where there is none. A total's is spread in proportion over parts without their own."""
        is_given = ~np.isnan(overrides)
        values = np.where(is_given & self.is_part[:, None], overrides, values)
        is_free = is_active & self.is_part[:, None] & ~is_given
        ancestor = np.arange(self.size)
        for layer in self._layers:
            parent_of = np.arange(self.size)
            parent_of[layer.children] = layer.parents
            ancestor = parent_of[ancestor]

            weights = np.where(is_free, np.abs(values), 0)
            total_weight = self.summed(weights)[ancestor]
            free_count = self.summed(is_free.astype(float))[ancestor]
            wanted = overrides[ancestor]
            with np.errstate(invalid="ignore", divide="ignore"):
                share = np.where(total_weight > 0, weights / total_weight, 1 / free_count)
                moved = values + share * (wanted - self.summed(values)[ancestor])
            # Parts that are overridden themselves may already exceed the total, and then they win.
            moved = np.where((values >= 0) & (wanted >= 0), np.maximum(moved, 0), moved)
            follows = is_given[ancestor] & is_free
            values = np.where(follows, moved, values)
            is_free &= ~follows
        return self.summed(values)

    def _family_totals(self, values: Floats, layer: Layer) -> Floats:
        """For each child, the sum over it and its siblings."""
        periods = values.shape[1]
        cells = layer.parents[:, None] * periods + np.arange(periods)
        return np.bincount(cells.ravel(), values[layer.children].ravel()).astype(float)[cells]

    def _least_squares(self, base: Floats, variance: Floats) -> Floats:
        mean = base.copy()
        doubt = variance.copy()
        on_the_way_up = []
        for layer in self._layers:
            total = self._family_totals(mean, layer)
            total_doubt = self._family_totals(doubt, layer)
            with np.errstate(invalid="ignore"):
                trust_in_parent = np.nan_to_num(total_doubt / (total_doubt + variance[layer.parents]))
                share = np.nan_to_num(doubt[layer.children] / total_doubt)
            mean[layer.parents] = total + trust_in_parent * np.nan_to_num(base[layer.parents] - total)
            doubt[layer.parents] = (1 - trust_in_parent) * total_doubt
            on_the_way_up.append((layer, share, total))
        for layer, share, total in reversed(on_the_way_up):
            mean[layer.children] += share * (mean[layer.parents] - total)
        return mean

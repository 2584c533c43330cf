"""The Prais–Winsten transform, which takes the persistence out of AR(1) errors. It starts afresh after each gap."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from batchfc.util.arrays import Bools, Floats, Ints


class ObservedTable:
    """A regression's variables in the periods that were observed. `values` is by variable and period."""

    def __init__(self, variables: Sequence[Floats], is_observed: Bools) -> None:
        periods = np.flatnonzero(is_observed)
        self.values = np.empty((len(variables), len(periods)))
        for row, variable in zip(self.values, variables, strict=True):
            row[:] = variable[periods]
        self._is_start = np.diff(periods, prepend=-np.inf) > 1

    def whiten(self, values: Floats, rho: float, at: Ints | slice = slice(None)) -> Floats:
        """Of anything whose last axis is these periods, at all of them or at some."""
        is_start = self._is_start[at]
        before = np.arange(len(self._is_start))[at] - 1
        whitened = values.take(before, axis=-1)
        whitened *= -rho
        whitened += values[..., at]
        whitened[..., is_start] = values[..., before[is_start] + 1] * np.sqrt(1 - rho**2)
        return whitened

    def gram(self, rho: float, weights: Floats) -> Floats:
        """The weighted sums of squares and products of the whitened variables.

        They follow from sums that are taken once, less what the few periods with a weight below 1 give up.
        """
        gram = (1 - rho) ** 2 * self._of_levels
        if rho:
            gram += rho * self._of_changes + rho * (1 - rho) * self._of_edges
        outliers = np.flatnonzero(weights < 1)
        return gram - _gram(self.whiten(self.values, rho, outliers) * np.sqrt(1 - weights[outliers]))

    def persistence(self, errors: Floats, highest: float) -> float:
        """Their autocorrelation, held between 0 and `highest`."""
        later = np.flatnonzero(~self._is_start)
        autocorrelation = errors[later] @ errors[later - 1] / (errors @ errors + 1e-300)
        return float(np.clip(autocorrelation, 0, highest))

    @cached_property
    def _of_levels(self) -> Floats:
        return _gram(self.values)

    @cached_property
    def _of_changes(self) -> Floats:
        return _gram(self.whiten(self.values, 1.0))

    @cached_property
    def _of_edges(self) -> Floats:
        """Of the first and the last period of each run without a gap."""
        is_end = np.append(self._is_start[1:], True)
        return _gram(self.values[:, self._is_start]) + _gram(self.values[:, is_end])


def _gram(variables: Floats) -> Floats:
    return variables @ variables.T

"""Picks the promising terms out of more than a regression can take, whose cost is cubic in their number.

It is iterative sure independence screening (Fan and Lv, 2008): each round takes the terms that explain the most of what
the earlier ones left.
"""

import math

import numpy as np

from batchfc.util.arrays import Bools, Floats

from .shrinkage import error_sd
from .whitening import ObservedTable

# How many terms each round may take. The first are taken with most care, as later ones are judged beside them.
ROUND_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
# With less than this share of its sum of squares left, a term only repeats others.
MIN_SHARE_LEFT = 1e-9


def promising_columns(z: Floats, x: Floats, nuisance: Floats, most_persistence: float) -> Bools:
    """The columns of `x` whose effect on `z`, beside `nuisance`, is clearer than luck makes the best of so many."""
    table = ObservedTable([*x.T, *nuisance.T, z], ~np.isnan(z))
    count = x.shape[1]
    unexplained = _without(table.values[-1], _orthonormal(table.values[count:-1]))
    whitened = table.whiten(table.values, table.persistence(unexplained, most_persistence))
    terms = whitened[:count]
    errors = whitened[-1]
    squares = np.einsum("ij,ij->i", terms, terms)
    squares_left = squares.copy()
    # The risk inflation criterion of Foster and George (1994).
    min_t = math.sqrt(2 * math.log(count))

    is_picked = np.zeros(count, dtype=bool)
    basis = np.empty((0, len(errors)))
    newest = whitened[count:-1]
    for size in ROUND_SIZES:
        directions = _orthonormal(_without(newest, basis))
        basis = np.vstack([basis, directions])
        errors = _without(errors, directions)
        squares_left -= np.sum((terms @ directions.T) ** 2, axis=1)

        freedom = max(len(errors) - len(basis), 0)
        usable = np.flatnonzero(~is_picked & (squares_left > MIN_SHARE_LEFT * squares))
        strengths = np.abs(terms @ errors)[usable] / np.sqrt(squares_left[usable])
        t_values = strengths / error_sd(errors) * math.sqrt(freedom / len(errors))
        best = np.argsort(-t_values, kind="stable")[: min(size, freedom // 2)]
        picked = usable[best[t_values[best] > min_t]]
        if not len(picked):
            break
        is_picked[picked] = True
        newest = terms[picked]
    return is_picked


def _orthonormal(variables: Floats) -> Floats:
    """A basis for their combinations, however many of them repeat the others."""
    squares, rotation = np.linalg.eigh(variables @ variables.T)
    is_kept = squares > MIN_SHARE_LEFT * squares[-1]
    return (rotation[:, is_kept] / np.sqrt(squares[is_kept])).T @ variables


def _without(variables: Floats, basis: Floats) -> Floats:
    """Their residuals after regression on an orthonormal basis."""
    return variables - variables @ basis.T @ basis

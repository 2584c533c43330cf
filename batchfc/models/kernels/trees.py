"""Walks decision trees."""

import numpy as np

from batchfc.util.arrays import Bools, Floats, Ints

from .jit import in_place


@in_place
def add_leaves(
    rows: Floats,
    roots: Ints,
    feature: Ints,
    threshold: Floats,
    unknown_goes_right: Bools,
    children: Ints,
    leaves: Floats,
    out: Floats,
) -> None:
    """Add to each row of `out` the leaves that its features reach. The arrays are those of `FlatTrees`."""
    for root in roots:
        for row in range(len(rows)):
            node = root
            while node >= 0:
                value = rows[row, feature[node]]
                # Without branches, which the processor would guess wrong every other time.
                goes_right = (value > threshold[node]) | (np.isnan(value) & unknown_goes_right[node])
                node = children[node, np.intp(goes_right)]
            for output in range(leaves.shape[1]):
                out[row, output] += leaves[~node, output]

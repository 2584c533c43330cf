"""Operations on observation rows in memory."""

from collections.abc import Collection

import numpy as np

from batchfc.arrays import Bools, Ints, starts_of
from batchfc.store.observations import ROW, Rows

KEY_BITS = 27
"""Series keys fit in these, which leaves a 64-bit address room for two thousand years of seconds."""


def make_rows(stamps: Ints, keys: Ints, values: np.ndarray, counts: Ints) -> Rows:
    rows = np.zeros(len(stamps), ROW)
    rows["stamp"], rows["key"], rows["value"], rows["count"] = stamps, keys, values, counts
    return in_order(rows)


def address(rows: Rows) -> Ints:
    """One number for each stamp and series, which sorts as the store does."""
    return (rows["stamp"] << KEY_BITS) + rows["key"]


def in_order(rows: Rows) -> Rows:
    addresses = address(rows)
    return rows if (addresses[1:] >= addresses[:-1]).all() else rows[np.argsort(addresses, kind="stable")]


def current(versions: Rows, adding_loads: Collection[int]) -> Rows:
    """What the versions of each row amount to: the last one that set it, plus those that added to it since."""
    versions = versions[~versions["withdrawn"]] if versions["withdrawn"].any() else versions
    first = starts_of(address(versions))
    if not first.all():
        runs = np.flatnonzero(first | ~np.isin(versions["load"], list(adding_loads)))
        last_runs = np.r_[first[runs][1:], True]
        values = np.add.reduceat(
            np.where(versions["count"] == 0, np.nan_to_num(versions["value"]), versions["value"]), runs
        )
        counts = np.add.reduceat(versions["count"], runs)
        versions = versions[np.r_[runs[1:], len(versions)][last_runs] - 1]
        versions["value"], versions["count"] = values[last_runs], counts[last_runs]
    return versions if (versions["count"] > 0).all() else versions[versions["count"] > 0]


def lookup(rows: Rows, among: Rows) -> tuple[Bools, Rows]:
    """Which of `rows` are among the others, and each one's counterpart there (meaningless where there is none)."""
    if not len(among):
        return np.zeros(len(rows), dtype=bool), rows
    addresses = address(among)
    at = np.minimum(np.searchsorted(addresses, address(rows)), len(among) - 1)
    return addresses[at] == address(rows), among[at]


def same_value(rows: Rows, others: Rows) -> Bools:
    """To 14 digits, as a spreadsheet that saves the file again keeps only 15."""
    return (np.abs(rows["value"] - others["value"]) <= 1e-14 * np.abs(rows["value"])) & (
        rows["count"] == others["count"]
    )

"""Finds new ids that repeat the history of ids that have gone."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from batchfc.store.deliveries import MAIN, Delivery, Rows
from batchfc.util.arrays import Ints, starts_of

from . import rows as ops
from .book import Ledger
from .contributions import contributions
from .names import Names
from .observations import observe

MIN_SHARE_AGREEING = 0.8
# Two series easily sell one piece on the same day, so a small whole number is half as much evidence as any other.
SMALL_NUMBER = 10
MIN_EVIDENCE = 2

# Any odd number with well-mixed bits; this is 2^64 over the golden ratio.
MIXER = np.uint64(0x9E3779B97F4A7C15)


def known_spellings(streams: Sequence[tuple[str, str]], names: Names) -> list[tuple[str, str]]:
    """One stray byte makes all of a UTF-8 file read as Windows-1252. A known id that is garbled so is still that id."""
    in_file = set(streams)

    def known_as(driver: str, written: str) -> tuple[str, str]:
        if not written.isascii() and (driver, written) not in names.key_of:
            with suppress(UnicodeError):
                meant = (driver, written.encode("cp1252").decode())
                if meant in names.key_of and meant not in in_file:
                    return meant
        return driver, written

    return [known_as(*stream) for stream in streams]


def find_renames(ledger: Ledger, delivery: Delivery, rows: Rows, outdated: Collection[str]) -> list[tuple[str, str]]:
    """(old id, new id) for a delivery that is about to be added. `outdated` are the files with a version to come."""
    first = delivery.first_stamp
    last = delivery.last_stamp
    earlier = [other for other in ledger.overlapping(first, last) if other.role == MAIN and other.retraction_id is None]
    if not earlier:
        return []
    names = ledger.names
    delivered = names.series_keys(delivery.keys[names.is_value(delivery.keys)])
    latest = {other.file: other for other in earlier if other.file not in outdated}
    elsewhere = [other for other in latest.values() if other.gone_in is None and other.last_stamp >= last]
    still_there = np.concatenate([delivered, _series_in(elsewhere, names)])
    gone = np.setdiff1d(_series_in(earlier, names), still_there)
    if not len(gone):
        return []
    parts = contributions(ledger.standing, [MAIN])
    new = np.setdiff1d(delivered, _series_in([part.delivery for part in parts], names))
    if not len(new):
        return []
    observed = observe(ledger, parts, first, last, fills_periods=False).rows
    old_rows = observed[np.isin(observed["key"], gone)]
    if not len(old_rows):
        return []
    new_rows = rows[np.isin(names.series_keys(rows["key"]), new) & (rows["stamp"] >= old_rows["stamp"][0])]
    pairs = _matching(_by_series(old_rows), _by_series(new_rows))
    return [(names.streams[old].written, names.streams[key].written) for old, key in pairs]


def _series_in(deliveries: Sequence[Delivery], names: Names) -> Ints:
    different = {delivery.packed_keys: delivery.keys for delivery in deliveries}
    keys = np.unique(np.concatenate([np.empty(0, dtype=np.int32), *different.values()]))
    return names.series_keys(keys[names.is_value(keys)])


def _by_series(rows: Rows) -> Rows:
    return rows[np.argsort(rows["key"], kind="stable")]


def _matching(old: Rows, new: Rows) -> list[tuple[int, int]]:
    """Comparing every pair would take too long, so series are paired by marks that only one on each side has."""
    if not len(new):
        return []
    old_marks, old_keys = _telling_marks(old)
    new_marks, new_keys = _telling_marks(new)
    _, in_old, in_new = np.intersect1d(old_marks, new_marks, assume_unique=True, return_indices=True)
    votes = Counter(zip(old_keys[in_old].tolist(), new_keys[in_new].tolist(), strict=True))
    old_series = _split(old)
    new_series = _split(new)
    pairs = []
    for old_key, new_key in sorted(votes, key=lambda pair: (-votes[pair], pair)):
        if old_key in old_series and new_key in new_series and _repeats(old_series[old_key], new_series[new_key]):
            pairs.append((old_key, new_key))
            del old_series[old_key], new_series[new_key]
    return pairs


def _split(rows: Rows) -> dict[int, Rows]:
    starts = np.flatnonzero(starts_of(rows["key"]))
    return dict(zip(rows["key"][starts].tolist(), np.split(rows, starts[1:]), strict=True))


def _telling_marks(rows: Rows) -> tuple[np.ndarray, Ints]:
    """Hashes of each row, and of each series up to each row, with the keys of those that occur once."""
    single = (rows["stamp"].astype(np.uint64) * MIXER) ^ rows["value"].astype(np.float32).view(np.uint32)
    single = (single ^ (single >> np.uint64(29))) * MIXER
    total = np.cumsum(single)
    is_start = starts_of(rows["key"])
    before_series = (total - single)[is_start]
    series_number = np.cumsum(is_start) - 1
    so_far = total - before_series[series_number]
    # Up to a series' first row, the two hashes are the same one.
    hashes = np.concatenate([single, so_far[~is_start]])
    keys = np.concatenate([rows["key"], rows["key"][~is_start]])
    marks, at, counts = np.unique(hashes, return_index=True, return_counts=True)
    return marks[counts == 1], keys[at[counts == 1]]


def _repeats(old: Rows, new: Rows) -> bool:
    new = new[new["stamp"] <= old["stamp"][-1]]
    _, in_old, in_new = np.intersect1d(old["stamp"], new["stamp"], assume_unique=True, return_indices=True)
    agreeing = old["value"][in_old][ops.same_value(old[in_old], new[in_new])]
    is_small = (np.abs(agreeing) < SMALL_NUMBER) & (agreeing == np.round(agreeing))
    evidence = np.where(is_small, 0.5, 1)[agreeing != 0].sum()
    return bool(evidence >= MIN_EVIDENCE and len(agreeing) >= MIN_SHARE_AGREEING * max(len(old), len(new)))

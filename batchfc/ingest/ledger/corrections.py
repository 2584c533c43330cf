"""Whether a file's new version corrects an earlier one, or is a further delivery beside it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from batchfc.periods.frequency import DAY
from batchfc.store.deliveries import MAIN, Delivery, Rows
from batchfc.util.arrays import Ints, starts_of

from . import rows as ops
from .book import Ledger
from .contributions import truth_from

MIN_SHARE_KEPT = 0.5
# Under another name, a file must be nearly the same, and its rows varied enough for that to be no coincidence.
MIN_SHARE_KEPT_ELSEWHERE = 0.9
MIN_DISTINCT_ROWS = 5
MIN_OVERLAP = 0.9

ROWS_SAMPLED = 64
OCCURRENCE_BITS = 24


def numbered(row_hashes: Ints) -> Ints:
    """In order, and with identical rows told apart by their count, so that one of them does not match a hundred."""
    ordered = np.sort(row_hashes)
    positions = np.arange(len(ordered))
    occurrence = positions - np.maximum.accumulate(np.where(starts_of(ordered), positions, 0))
    return (ordered << OCCURRENCE_BITS) + occurrence


def sample_of(hashes: Ints) -> list[int]:
    return hashes[np.linspace(0, len(hashes) - 1, min(len(hashes), ROWS_SAMPLED)).astype(int)].tolist()


@dataclass
class NewVersion:
    ledger: Ledger
    delivery: Delivery
    rows: Rows
    hashes: Ints
    """Of the file's rows, `numbered`. Only files that add have them."""
    same_bytes: bool
    """As when the file was last read."""
    since: int | None
    """The stamp from which a query asked for rows."""
    doubtful: bool = False
    """It corrects by its dates alone, and could as well hold further rows for them."""
    _old_rows: dict[int, Rows] = field(default_factory=dict)

    def link(self) -> None:
        """Sets what the delivery corrects, if anything."""
        new = self.delivery
        if new.role != MAIN:
            new.undoes_from = truth_from(new) if self.since is None else self.since
        old = self._corrected()
        if old is None:
            return
        new.chain = old.chain
        if self.since is not None:
            new.undoes_from = self.since
            return
        if new.role == MAIN:
            window_start = self._start_of_series_windows(old)
            new.undoes_from = new.first_stamp if new.mode == "append" else new.details.covers[0][0]
            if window_start is not None:
                new.undoes_from = max(new.undoes_from, window_start)
                return
        if self._voids(old):
            new.voids = old.id
            if self._is_read_anew(old) and old.undoes_from is not None and new.undoes_from is not None:
                new.undoes_from = min(new.undoes_from, old.undoes_from)

    def _corrected(self) -> Delivery | None:
        new = self.delivery
        versions = list(self._earlier_versions())
        if versions and (new.role != MAIN or self.since is not None or self.same_bytes):
            return versions[0]
        # The last version, and past any that are withdrawn, the last that stands.
        for old in versions:
            if self._keeps_most_of(old):
                return old
            if self._has_the_dates_of(old):
                self.doubtful = new.mode == "append" and new.row_count != old.row_count
                return old
            if old.retraction_id is None:
                break
        return self._added_before() if new.mode == "append" else None

    def _earlier_versions(self) -> Iterator[Delivery]:
        """This file's, newest first. One that only copied a file which is still there has none of its own."""
        new = self.delivery
        for old in reversed(self.ledger.versions_of(new.role, new.file)):
            original = self.ledger.by_id[old.chain]
            is_copy = original.file != new.file and original.gone_in is None
            if is_copy or not old.content:
                return
            yield old

    def _added_before(self) -> Delivery | None:
        """Rows that would count twice: those of a copy, of a file that was moved, or of an older version."""
        new = self.delivery
        latest = {delivery.chain: delivery for delivery in self.ledger.standing if delivery.mode == "append"}
        for old in reversed(latest.values()):
            if old.content == new.content:
                return old
            if not old.overlaps(new.first_stamp, new.last_stamp):
                continue
            distinct = len({row >> OCCURRENCE_BITS for row in old.details.row_sample})
            may_be_the_same = old.file == new.file or old.gone_in is not None
            if may_be_the_same and distinct >= MIN_DISTINCT_ROWS and self._rows_kept(old) >= MIN_SHARE_KEPT_ELSEWHERE:
                return old
        return None

    def _is_read_anew(self, old: Delivery) -> bool:
        return old.settings not in ("", self.delivery.settings)

    def _has_the_dates_of(self, old: Delivery) -> bool:
        new = self.delivery
        wall = self.ledger.dataset.calendar.wall
        old_days = wall(np.array([old.first_stamp, old.last_stamp])) // DAY
        new_days = wall(np.array([new.first_stamp, new.last_stamp])) // DAY
        # Exports of one hour after another have the same date, but not the same times.
        overlap = min(old.last_stamp, new.last_stamp) - max(old.first_stamp, new.first_stamp)
        longest = max(old.last_stamp - old.first_stamp, new.last_stamp - new.first_stamp)
        return bool((old_days == new_days).all()) and overlap >= MIN_OVERLAP * longest

    def _keeps_most_of(self, old: Delivery) -> bool:
        new = self.delivery
        if not old.overlaps(new.low_stamp, new.high_stamp):
            return False
        if self._rows_kept(old) >= MIN_SHARE_KEPT:
            return True
        before = self._values(self._rows_of(old))
        if new.mode != "append" and self._is_read_anew(old):
            # Other settings can give other ids and times, so only the dates are left to go by.
            kept = before["stamp"] >= new.first_stamp - DAY
        else:
            kept, now = ops.lookup(before, self._new_values)
            if new.mode == "append":
                # Further rows for a date are there too, so here it takes the same sum.
                kept &= ops.same_value(before, now)
        return bool(before["count"][kept].sum() >= MIN_SHARE_KEPT * before["count"].sum())

    def _rows_kept(self, old: Delivery) -> float:
        sample = old.details.row_sample
        return float(np.isin(sample, self.hashes).mean()) if sample else 0.0

    def _rows_of(self, old: Delivery) -> Rows:
        if old.id not in self._old_rows:
            self._old_rows[old.id] = self.ledger.rows_of(old)
        return self._old_rows[old.id]

    def _values(self, rows: Rows) -> Rows:
        names = self.ledger.names
        values = ops.where(rows, names.is_value(rows["key"]))
        if names.shared_key:
            values = ops.make_rows(values["stamp"], names.series_keys(values["key"]), values["value"], values["count"])
        return values

    @cached_property
    def _new_values(self) -> Rows:
        return self._values(self.rows)

    def _start_of_series_windows(self, old: Delivery) -> int | None:
        """If most series now begin later: the latest of those beginnings.

        A window may hold the last rows of each series, and then one idle series keeps the file's first date old.
        """
        new = self.delivery
        if new.mode == "append" or new.last_stamp <= old.last_stamp or self._is_read_anew(old):
            return None
        old_keys, old_starts = _first_stamps(self._values(self._rows_of(old)))
        new_keys, new_starts = _first_stamps(self._new_values)
        _, in_old, in_new = np.intersect1d(old_keys, new_keys, return_indices=True)
        moved = new_starts[in_new] > old_starts[in_old]
        return int(new_starts[in_new][moved].max()) if 2 * moved.sum() > len(moved) else None

    def _voids(self, old: Delivery) -> bool:
        """Whether the file has left nothing behind, so that even the old rows before its first date are undone."""
        new = self.delivery
        if self.same_bytes or new.content == old.content:
            return True
        # Another zone moves the first time by hours.
        slack = DAY - 1 if self._is_read_anew(old) else 0
        if new.role == MAIN and new.first_stamp <= old.first_stamp + slack:
            return True
        if new.last_stamp > old.last_stamp:
            return False
        if new.mode == "append" and new.first_stamp <= old.details.covers[0][0]:
            return True
        return self._only_dates_differ(old)

    def _only_dates_differ(self, old: Delivery) -> bool:
        if self.delivery.row_count != old.row_count:
            return False
        return bool(np.isclose(self.rows["value"].sum(), self._rows_of(old)["value"].sum(), rtol=1e-12, atol=0))


def _first_stamps(rows: Rows) -> tuple[Ints, Ints]:
    keys, firsts = np.unique(rows["key"], return_index=True)
    return keys, rows["stamp"][firsts]

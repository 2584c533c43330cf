"""Combines the contributions into observations at the source's grain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.ingest.extremes import EXTREMES
from batchfc.store.datasets import RejectedStray
from batchfc.store.deliveries import MAIN, Delivery, Rows
from batchfc.util.arrays import Bools, Floats, Ints, starts_of

from . import rows as ops
from .book import Ledger
from .contributions import Contribution

DELIVERY_BITS = 32
# A delivery is entered about this many rows at a time, so that its working copies stay small.
SLOTS_PER_BLOCK = 200_000


@dataclass
class Observed:
    rows: Rows
    """Under their series' keys. `delivery` is the last that had a say."""
    rejected: list[RejectedStray]


def span_of(parts: Sequence[Contribution]) -> tuple[int, int] | None:
    """Of the dataset's values, without strays."""
    of_values = [part for part in parts if part.delivery.role == MAIN]
    if not of_values:
        return None
    first = min(part.delivery.first_stamp for part in of_values)
    last = max(min(part.delivery.last_stamp, part.last) for part in of_values)
    return first, last


def observe(ledger: Ledger, parts: Sequence[Contribution], first: int, last: int, fills_periods: bool) -> Observed:
    """The observations from one stamp to another.

    With `fills_periods`, rows are combined or zeros filled in, so that a row far before all others would complete the
    periods between them.
    """
    table = _Table(ledger, ledger.stored_rows(first, last))
    reaching = [part for part in parts if part.delivery.low_stamp <= last]
    for part in reaching:
        table.enter(part)
    earliest, latest = span_of(parts) or (first, last)
    rejected = []
    # Strays come last, so that they overwrite nothing.
    for part in reaching:
        if part.delivery.details.strays and not part.corrected:
            rejected += table.enter_strays(part.delivery, earliest if fills_periods else -ops.NEVER, latest)
    return Observed(table.rows(), rejected)


class _Table:
    """Has a slot for each address that any delivery has had, and a cell for each stamp and series.

    They differ only where a series has had several ids. Contributions enter winner first: one that adds leaves its
    cells open, and any other settles them.
    """

    def __init__(self, ledger: Ledger, stored: Rows) -> None:
        self.ledger = ledger
        self.stored = stored
        is_first = starts_of(ops.address(stored))
        slots = ops.where(stored, is_first)
        self.stamps = slots["stamp"].copy()
        self.keys = slots["key"].copy()
        self.addresses = ops.address(slots)
        self.versions = ((np.cumsum(is_first) - 1) << DELIVERY_BITS) + stored["delivery"]
        """In order, so that a slot's version as of any delivery can be searched for."""
        self.series = ledger.names.series_keys(self.keys)
        self.cell_of: Ints = np.arange(len(slots))
        self.cells = slots.copy()
        if ledger.names.shared_key:
            addresses = ops.address_of(self.stamps, self.series)
            _, firsts, self.cell_of = np.unique(addresses, return_index=True, return_inverse=True)
            self.cells = slots[firsts]
            self.cells["key"] = self.series[firsts]
        self.cells["value"] = 0
        self.cells["count"] = 0
        self.settled = np.zeros(len(self.cells), dtype=bool)

    def rows(self) -> Rows:
        return ops.where(self.cells, self.cells["count"] > 0)

    def enter(self, part: Contribution) -> None:
        delivery = part.delivery
        for slots in self._in_blocks(self._open_slots(delivery.low_stamp, part.last)):
            slots = slots[self._is_in_force(slots, delivery)]
            if delivery.details.strays:
                slots = np.setdiff1d(slots, self._stray_slots(delivery))
            self._take(*self._delivered(slots, delivery), delivery)
        if delivery.mode == "replace":
            self._settle_covered(part)

    def _settle_covered(self, part: Contribution) -> None:
        """What a delivery lacks of its series on the dates that it speaks for, no earlier one may fill in."""
        delivery = part.delivery
        for first, last in delivery.details.covers:
            slots = self._open_slots(first, min(last, part.until - 1))
            if len(slots):
                its_series = self.ledger.names.series_keys(self._keys_in_force(delivery))
                self.settled[self.cell_of[slots[np.isin(self.series[slots], its_series)]]] = True

    def enter_strays(self, delivery: Delivery, earliest: int, latest: int) -> list[RejectedStray]:
        slots = self._stray_slots(delivery)
        slots, rows = self._delivered(slots[self._is_in_force(slots, delivery)], delivery)
        outside = (rows["stamp"] < earliest) | (rows["stamp"] > latest)
        cells = self.cell_of[slots]
        taken = self.settled[cells] & (delivery.mode != "append")
        harmless = taken & ops.same_value(rows, self.cells[cells])
        self._take(slots[~outside & ~taken], rows[~outside & ~taken], delivery)
        row_of = {(stray.key, stray.stamp): stray.row for stray in delivery.details.strays}
        refused = (outside | taken) & ~harmless & self.ledger.names.is_value(rows["key"])
        found = zip(
            rows["key"][refused].tolist(), rows["stamp"][refused].tolist(), taken[refused].tolist(), strict=True
        )
        return [RejectedStray(delivery.id, stamp, row_of[key, stamp], overwrites) for key, stamp, overwrites in found]

    def _open_slots(self, first: int, last: int) -> Ints:
        begin = np.searchsorted(self.stamps, first)
        end = np.searchsorted(self.stamps, last, side="right")
        return begin + np.flatnonzero(~self.settled[self.cell_of[begin:end]])

    def _in_blocks(self, slots: Ints) -> list[Ints]:
        """The slots of one stamp stay together, as several may share a cell."""
        if not len(slots):
            return []
        stamps = self.stamps[slots]
        return np.split(slots, np.searchsorted(stamps, stamps[SLOTS_PER_BLOCK::SLOTS_PER_BLOCK]))

    def _stray_slots(self, delivery: Delivery) -> Ints:
        keys, stamps, _ = np.array(delivery.details.strays).T
        wanted = ops.address_of(stamps, keys)
        slots = np.searchsorted(self.addresses, wanted)
        inside = slots < len(self.addresses)
        return slots[inside][self.addresses[slots[inside]] == wanted[inside]]

    def _keys_in_force(self, delivery: Delivery) -> Ints:
        withdrawn = [
            withdrawal.series_id
            for withdrawal in self.ledger.withdrawn_series
            if withdrawal.lapsed_at is None or delivery.id < withdrawal.lapsed_at
        ]
        if not withdrawn:
            return delivery.keys
        names = self.ledger.names
        return delivery.keys[~np.isin(names.series_keys(delivery.keys), names.series_keys(np.array(withdrawn)))]

    def _is_in_force(self, slots: Ints, delivery: Delivery) -> Bools:
        return np.isin(self.keys[slots], self._keys_in_force(delivery))

    def _delivered(self, slots: Ints, delivery: Delivery) -> tuple[Ints, Rows]:
        """Those of the slots that the delivery has a row for, and those rows."""
        at = np.searchsorted(self.versions, (slots << DELIVERY_BITS) + delivery.id, side="right") - 1
        rows = self.stored[at]
        found = (at >= 0) & (self.versions[at] >> DELIVERY_BITS == slots) & (rows["count"] != ops.ABSENT)
        return slots[found], ops.where(rows, found)

    def _take(self, slots: Ints, rows: Rows, delivery: Delivery) -> None:
        cells = self.cell_of[slots]
        self.cells["value"][cells] = self._combined(cells, rows, delivery.details.extreme)
        self.cells["count"][cells] += rows["count"]
        self.cells["delivery"][cells] = delivery.id
        if delivery.mode != "append":
            self.settled[cells] = True

    def _combined(self, cells: Ints, rows: Rows, extreme: str | None) -> Floats:
        """The cells' values with these rows in them. Drivers always add up, to be averaged."""
        so_far = self.cells["value"][cells]
        sums = so_far + rows["value"]
        if extreme is None:
            return sums
        competes = (self.cells["count"][cells] > 0) & self.ledger.names.is_value(rows["key"])
        return np.where(competes, EXTREMES[extreme](so_far, rows["value"]), sums)

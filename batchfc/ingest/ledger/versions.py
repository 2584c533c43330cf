"""The versions that each value has had, for people who want to know when it changed."""

import numpy as np

from batchfc.store.deliveries import Delivery, Rows
from batchfc.util.arrays import starts_of

from . import rows as ops
from .book import Ledger
from .contributions import Contribution
from .observations import observe


def versions(ledger: Ledger, parts: list[Contribution]) -> Rows:
    """Every version of each value that had several, or no longer counts. One that is gone ends with a count of 0."""
    if not ledger.deliveries:
        return ledger.stored_rows(0, 0)
    first = min(delivery.low_stamp for delivery in ledger.deliveries)
    last = max(delivery.high_stamp for delivery in ledger.deliveries)
    stored = ledger.stored_rows(first, last)
    stored["key"] = ledger.names.series_keys(stored["key"])
    stored = stored[np.lexsort((stored["delivery"], ops.address(stored)))]
    observed = observe(ledger, parts, first, last, fills_periods=False).rows
    rows = stored[stored["count"] != ops.ABSENT]
    rows = rows[starts_of(ops.address(rows)) | ~ops.same_value(rows, np.roll(rows, 1))]

    # What took a value away is the delivery that lacked it, or else the next version of its file.
    ends = ops.last_of_each(stored)
    ends = ends[~ops.is_among(ends, observed)]
    successors = _next_versions(ledger)
    ends["delivery"] = [
        delivery if count == ops.ABSENT else successors.get(delivery, 0)
        for delivery, count in zip(ends["delivery"].tolist(), ends["count"].tolist(), strict=True)
    ]
    ends["count"] = 0
    rows = ops.in_order(np.concatenate([rows, ends[ends["delivery"] > 0]]))
    is_first = starts_of(ops.address(rows))
    is_alone = is_first & np.roll(is_first, -1)
    return rows[~(is_alone & ops.is_among(rows, observed))]


def _next_versions(ledger: Ledger) -> dict[int, int]:
    """For each delivery that was corrected, the first correction that had other series."""
    successors = {}
    later: dict[int, tuple[Delivery, int]] = {}
    for delivery in reversed(ledger.standing):
        following, culprit = later.get(delivery.chain, (None, 0))
        if following and following.packed_keys != delivery.packed_keys:
            culprit = following.id
        successors[delivery.id] = culprit
        later[delivery.chain] = (delivery, culprit)
    return successors

"""Holds back a load that would erase, double or fork much of the history, until a person accepts it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from batchfc.ingest.ledger.book import Ledger
from batchfc.store.deliveries import MAIN, Delivery
from batchfc.util.arrays import Ints
from batchfc.util.wording import number, quoted, some

from .impact import Harm, Impact

# Shares of the stored values.
MAX_MOVED = 0.2
MAX_ERASED = 0.1
MAX_FORKED = 0.2
# In a young dataset, one or two corrections are a large share.
MIN_VALUES = 3
# A file that brings new periods is not held with the others if it has no more than this share in the harm.
MAX_BLAME = 0.05


class Hold(NamedTuple):
    message: str
    deliveries: list[Delivery]
    """Those to blame."""


def hold_for(ledger: Ledger, recorded: Sequence[Delivery], impact: Impact) -> Hold | None:
    """The whole load is judged at once, so that many small files cannot do what one large one may not."""
    of_values = [delivery for delivery in recorded if delivery.role == MAIN]
    drivers = [delivery for delivery in recorded if delivery.role != MAIN]
    if danger := _harm(ledger, impact.to_values, "stored values"):
        blamed = _to_blame(ledger, of_values, impact.to_values)
    elif danger := _fork(ledger, of_values, impact):
        blamed = [delivery for delivery in of_values if delivery.details.renames or len(_dropped(ledger, delivery))]
    elif danger := _harm(ledger, impact.to_drivers, "past values of the drivers"):
        blamed = drivers
    else:
        return None
    place = some([delivery.file for delivery in blamed]) or "The sources"
    advice = "If that is right, run `batchfc run --accept`; if not, correct the file or the setting"
    if any(delivery.chain != delivery.id for delivery in blamed) and not impact.to_values.moved:
        advice += ", or give the file a new name if it only adds to its last version"
    return Hold(f"{place}: {danger}. {advice}.", blamed)


def _is_much(count: float, share: float, history: int) -> bool:
    return count >= MIN_VALUES and count > share * history


def _harm(ledger: Ledger, harm: Harm, what: str) -> str | None:
    if _is_much(harm.erased, MAX_ERASED, harm.history):
        effect = f"erase {harm.erased / harm.history:.0%} of the {harm.history:,} {what}"
    elif _is_much(harm.moved, MAX_MOVED, harm.history):
        cause = "as new units, a shifted column or rows that count twice do"
        effect = f"move {harm.moved:,} of the {harm.history:,} {what} by more than half, {cause}"
    else:
        return None
    assert harm.example
    _, stream, period, old, new = harm.example
    first, last, when = ledger.dataset.calendar.names([min(harm.by_period), max(harm.by_period), period])
    name = " ".join([stream.driver, ledger.names.name(stream.key)]).strip()
    becomes = "nothing" if np.isnan(new) else number(new)
    example = f"{name!r} in {when} would go from {number(old)} to {becomes}"
    return f"it would {effect}. That is from {first} to {last}; {example}"


def _fork(ledger: Ledger, of_values: Sequence[Delivery], impact: Impact) -> str | None:
    names = ledger.names
    history = impact.to_values.history
    renames = {old: new for delivery in of_values for old, new in delivery.details.renames}
    renamed_keys = names.series_keys(np.array([names.key_of["", old] for old in renames], dtype=np.int32))
    renamed = sum(impact.history.get(key, 0) for key in renamed_keys.tolist())
    if _is_much(renamed, MAX_FORKED, history):
        pairs = some([f"{old!r} to {new!r}" for old, new in renames.items()])
        return f"it would rename {pairs}, which have {renamed:,} of the {history:,} stored values"
    if _is_much(impact.backfilled, MAX_FORKED, history):
        dropped = sorted({key for delivery in of_values for key in _dropped(ledger, delivery).tolist()})
        if _is_much(sum(impact.history.get(key, 0) for key in dropped), MAX_FORKED, history):
            lacking = quoted([names.name(key) for key in dropped])
            return f"it lacks {lacking}, and would store {impact.backfilled:,} past values under new ids beside them"
    return None


def _dropped(ledger: Ledger, delivery: Delivery) -> Ints:
    """The series that the file's last version had, and this one lacks."""
    versions = [other for other in ledger.standing if other.role == MAIN and other.file == delivery.file]
    earlier = [version for version in versions if version.id < delivery.id]
    if not earlier:
        return np.empty(0, dtype=np.int32)
    names = ledger.names
    values = earlier[-1].keys[names.is_value(earlier[-1].keys)]
    return np.setdiff1d(names.series_keys(values), names.series_keys(delivery.keys))


def _to_blame(ledger: Ledger, of_values: Sequence[Delivery], harm: Harm) -> list[Delivery]:
    calendar = ledger.dataset.calendar
    periods, counts = np.array(list(harm.by_period.items())).T
    by_id = {delivery.id: delivery for delivery in ledger.deliveries}
    shares = {}
    for delivery in of_values:
        original = by_id[delivery.chain]
        first = calendar.period(min(delivery.low_stamp, original.low_stamp))
        last = calendar.period(max(delivery.high_stamp, original.high_stamp))
        share = counts[(periods >= first) & (periods <= last)].sum() / counts.sum()
        brings_news = calendar.period(delivery.last_stamp) > ledger.dataset.latest_cutoff
        if share > MAX_BLAME or not brings_news:
            shares[delivery.id] = share
    worst_first = sorted(shares, key=lambda delivery_id: -shares[delivery_id])
    return [by_id[delivery_id] for delivery_id in worst_first]

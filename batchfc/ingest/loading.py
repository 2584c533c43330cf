"""What a file's rows change in the store, under `load` = revise, replace or append."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from batchfc.arrays import Bools, starts_of
from batchfc.config import Dataset
from batchfc.errors import SourceError
from batchfc.periods import DAY, Calendar
from batchfc.store import datasets, observations, series
from batchfc.store.bulk import Record
from batchfc.store.datasets import StoredDataset
from batchfc.store.observations import Rows
from batchfc.wording import number

from . import rows as ops
from .coverage import Coverage
from .limits import MOST_PERIODS, MOST_SERIES
from .reading.entries import Reading
from .sources import natural

MAIN = "source"
FAR_FUTURE = 1 << 35


class AwaitsAccept(SourceError):
    pass


def whole_periods(calendar: Calendar, first: int, last: int) -> tuple[int, int]:
    """The stamps that bound the whole periods, and whole local days, from first to last."""
    low, high = (int(calendar.period(stamp)) for stamp in (first, last))
    if calendar.hourly:
        low, high = int(calendar.first_of_day(calendar.days(low))), int(calendar.last_of_day(calendar.days(high)))
    return int(calendar.start(low)), int(calendar.start(high + 1)) - 1


@dataclass
class Loader:
    """Applies files one after another in one transaction, and keeps track of what the cache must catch up on."""

    connection: Connection
    dataset: StoredDataset
    settings: Dataset
    run_id: int
    accept: bool
    touched: list[tuple[int, int]] = field(default_factory=list)
    newest: Rows | None = None
    """The current rows over the last range touched, which saves reading them back."""
    new_values: int = 0
    revised_values: int = 0
    drivers_changed: bool = False

    def apply(self, reading: Reading, role: str, file: str, present: set[str]) -> None:
        calendar, dataset_id, main = self.dataset.calendar, self.dataset.id, role == MAIN
        incoming = self._keyed(reading)
        stamps = incoming["stamp"][[0, -1]].tolist() if len(incoming) else []
        if not main and self.dataset.facts.edge is not None:
            # A plan is the whole truth about the future, so a promotion that was struck from it is cancelled.
            stamps.append(int(calendar.start(self.dataset.edge + 1)))
        if not stamps:
            return
        first, last = min(stamps), max(stamps)
        if not main:
            last = max(last, (observations.span(self.connection, dataset_id, role) or (0, last))[1])
        elif not self.settings.aggregate:
            last = int(calendar.start(calendar.period(last) + 1)) - 1
        elif not (incoming["stamp"] % DAY).any() and not calendar.hourly:
            last += DAY - 1
        self._check_span(first, last)
        bounds = whole_periods(calendar, first, last)
        versions = observations.between(self.connection, dataset_id, *bounds)
        loads = {load.id: load for load in observations.loads_between(self.connection, dataset_id, *bounds)}
        adding = [load.id for load in loads.values() if load.adds]
        stored = ops.current(versions, adding)
        earlier = observations.loads_with(self.connection, dataset_id, role=role, file=file)
        appends = main and self.settings.load == "append"
        content = _content(incoming)
        if appends and observations.loads_with(self.connection, dataset_id, content=content):
            return
        adds, corrects = appends and self.settings.aggregate in ("sum", "mean"), None
        if adds:
            changes, corrects = self._additions(incoming, earlier)
        else:
            # A later file's values win. One that was archived still does, against the files that came before it.
            since = earlier[0].id if earlier else FAR_FUTURE
            later = [
                load.id
                for load in loads.values()
                if load.role == role
                and natural(load.file) > natural(file)
                and (load.file in present or load.id > since)
            ]
            changes = _revisions(incoming, stored, versions[versions["withdrawn"]], later)
            if not main or self.settings.load == "replace":
                own = (
                    np.isin(stored["key"], np.unique(incoming["key"]))
                    if main
                    else np.isin(stored["load"], [e.id for e in earlier])
                )
                spanned = own & (stored["stamp"] >= first) & (stored["stamp"] <= last) & ~np.isin(stored["load"], later)
                changes = ops.in_order(np.concatenate([changes, _removals(stored[spanned], incoming)]))
        if not len(changes) and not appends:
            return
        self._count(changes, stored, adds)
        stamps = [first, last, *(changes["stamp"][[0, -1]].tolist() if len(changes) else [])]
        load = {"role": role, "file": file, "content": content, "adds": adds, "corrects": corrects}
        load_id = observations.add_load(
            self.connection,
            dataset_id=dataset_id,
            run_id=self.run_id,
            first_stamp=min(stamps),
            last_stamp=max(stamps),
            **load,
        )
        changes["load"] = load_id
        observations.add(self.connection, dataset_id, changes)
        self.touched.append(whole_periods(calendar, min(stamps), max(stamps)))
        merged = ops.in_order(np.concatenate([stored, changes])) if len(stored) else changes
        self.newest = ops.current(merged, [load_id] * adds) if self.touched[-1] == bounds else None

    def _keyed(self, reading: Reading) -> Rows:
        keys = {}
        for driver in dict.fromkeys(driver for driver, _ in reading.streams):
            names = [name for own, name in reading.streams if own == driver]
            keys[driver] = series.ensure(self.connection, self.dataset.id, driver, names)
        if len(keys.get(series.VALUE, ())) > MOST_SERIES:
            raise SourceError(f"with it the dataset would have over {MOST_SERIES:,} series, which is the limit")
        numbered = np.array([keys[driver][name] for driver, name in reading.streams], dtype=np.int32)
        return ops.make_rows(reading.stamps, numbered[reading.stream], reading.values, reading.counts)

    def _check_span(self, first: int, last: int) -> None:
        low, high = observations.span(self.connection, self.dataset.id) or (first, last)
        if (
            self.dataset.calendar.period(max(high, last)) - self.dataset.calendar.period(min(low, first))
            >= MOST_PERIODS
        ):
            raise SourceError(f"with it the dataset would span over {MOST_PERIODS:,} periods, which is the limit")

    def _additions(self, incoming: Rows, earlier: Sequence[Record]) -> tuple[Rows, int | None]:
        """All the rows; or only the difference, if the file is an earlier one that has grown or been corrected."""
        if not earlier or not earlier[-1].adds:
            return incoming, None
        original = earlier[-1].corrects or earlier[-1].id
        chain = [load for load in earlier if original in (load.id, load.corrects)]
        bounds = min(load.first_stamp for load in chain), max(load.last_stamp for load in chain)
        versions = observations.between(self.connection, self.dataset.id, *bounds)
        versions = versions[np.isin(versions["load"], [load.id for load in chain])]
        # Retracted rows count as had, so that they are not loaded again.
        versions["withdrawn"] = False
        before = ops.current(versions, [load.id for load in chain])
        found, now = ops.lookup(before, incoming)
        if not len(before) or np.mean(found & (ops.same_value(before, now) | (now["count"] > before["count"]))) < 0.5:
            return incoming, None
        undone = before.copy()
        undone["value"], undone["count"] = -before["value"], -before["count"]
        both = ops.in_order(np.concatenate([incoming, undone]))
        starts = np.flatnonzero(starts_of(ops.address(both)))
        changes = both[starts]
        changes["value"], changes["count"] = (np.add.reduceat(both[name], starts) for name in ("value", "count"))
        return changes[(changes["value"] != 0) | (changes["count"] != 0)], original

    def _count(self, changes: Rows, stored: Rows, adds: bool) -> None:
        own = np.isin(changes["key"], list(series.keys(self.connection, self.dataset.id).values()))
        found, old = ops.lookup(changes, stored)
        if not adds and not self.accept and self.dataset.facts.edge is not None:
            self._guard(changes, old, own & found)
        self.new_values += int((own & ~found).sum())
        self.revised_values += int((own & found).sum())
        self.drivers_changed |= not own.all()

    def _guard(self, changes: Rows, old: Rows, revised: Bools) -> None:
        calendar = self.dataset.calendar
        released = changes["stamp"] < calendar.start(self.dataset.edge + 1)
        moved = revised & released & ~(np.abs(changes["value"] - old["value"]) <= 0.5 * np.abs(old["value"]))
        total = int(Coverage.unpack(datasets.coverage(self.connection, self.dataset.id)).values.sum())
        if moved.sum() > total / 5:
            at = int(moved.argmax())
            name = series.names(self.connection, self.dataset.id)[int(changes["key"][at])]
            when = calendar.name(calendar.period(changes["stamp"][at]))
            raise AwaitsAccept(
                f"it would move {moved.sum():,} of the {total:,} stored values by more than half, as new units or a "
                f"shifted column do: {name!r} in {when} would go from {number(old['value'][at])} to "
                f"{number(changes['value'][at])}. If that is right, run `batchfc run --accept`"
            )


def _content(rows: Rows) -> str:
    """Of the rows, not the bytes, so that a copy saved in another way is still the same content."""
    return hashlib.sha256(np.ascontiguousarray(rows).view(np.uint8).data).hexdigest()


def _revisions(incoming: Rows, stored: Rows, withdrawn: Rows, later_loads: list[int]) -> Rows:
    found, old = ops.lookup(incoming, stored)
    unwanted = found & (ops.same_value(incoming, old) | np.isin(old["load"], later_loads)) if found.any() else found
    if len(withdrawn):
        known, new = ops.lookup(withdrawn, incoming)
        unwanted |= np.isin(ops.address(incoming), ops.address(withdrawn)[known & ops.same_value(withdrawn, new)])
    return incoming[~unwanted] if unwanted.any() else incoming


def _removals(spanned: Rows, incoming: Rows) -> Rows:
    gone = spanned[~ops.lookup(spanned, incoming)[0]]
    gone["value"], gone["count"] = np.nan, 0
    return gone

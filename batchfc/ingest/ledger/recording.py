"""Enters what has arrived from a source into the ledger."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from batchfc.config import Dataset
from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_PERIODS, MAX_SERIES
from batchfc.ingest.load.arrivals import Arrival
from batchfc.ingest.parsing.entries import Reading
from batchfc.ingest.sources.locations import natural
from batchfc.store import deliveries, files, retractions
from batchfc.store.deliveries import MAIN, Delivery, Details, Mode, Rows, Stray
from batchfc.store.series import VALUE

from . import rows as ops
from .book import Ledger
from .contributions import contributions
from .corrections import NewVersion, numbered, sample_of
from .observations import observe
from .renames import find_renames, known_spellings
from .spans import Span, span_of_file


@dataclass
class Recorder:
    ledger: Ledger
    settings: Dataset
    run_id: int
    now: int
    """The clock, as a stamp."""
    waiting: set[str]
    """The files whose new versions are yet to be recorded."""
    doubtful: list[str] = field(default_factory=list)
    """Files that were taken for corrections by their dates alone."""

    def note_presence(self, role: str, present: Collection[str]) -> None:
        """Marks the deliveries whose files have gone, or have come back."""
        changed = [
            delivery
            for delivery in self.ledger.deliveries
            if delivery.role == role and (delivery.gone_in is None) != (delivery.file in present)
        ]
        future = self._future_from() if changed and role != MAIN else None
        for delivery in changed:
            delivery.gone_in = None if delivery.file in present else self.run_id
            delivery.details.future_when_gone = future
            deliveries.save(self.ledger.connection, delivery)

    def inherit(self, arrival: Arrival, roles: Collection[str]) -> None:
        """A driver source takes over the deliveries of one that has left the config and had the same drivers."""
        for delivery in self.ledger.deliveries:
            if delivery.role not in roles and delivery.details.flags.keys() & arrival.reading.flags.keys():
                files.invalidate(self.ledger.connection, delivery.dataset_id, role=delivery.role, file=delivery.file)
                delivery.role = arrival.role
                deliveries.save(self.ledger.connection, delivery)

    def record(self, arrival: Arrival) -> Delivery | None:
        """None if the file says what it said last time."""
        ledger = self.ledger
        reading = arrival.reading
        streams = known_spellings(reading.streams, ledger.names)
        self._check_limits(reading, streams)
        keys = ledger.keys_for(streams)[reading.stream]
        rows = self._with_unreadable(arrival, ops.make_rows(reading.stamps, keys, reading.values, reading.counts))
        content = ops.content_of(rows)
        last = self._last_version(arrival)
        if last and (last.content, last.settings) == (content, arrival.state.settings):
            self.waiting.discard(arrival.file)
            return None

        delivery = self._described(arrival, rows, keys, content)
        delivery.position = self._position(delivery, last)
        if last and (arrival.same_bytes or last.content == content):
            delivery.retraction_id = last.retraction_id
            delivery.details.renames = last.details.renames if last.content == content else []
        if arrival.role == MAIN and delivery.retraction_id is None:
            self._follow_renames(delivery, rows)
            self._end_withdrawals(delivery, rows)
        hashes = np.empty(0, dtype=np.int64) if reading.row_hashes is None else numbered(reading.row_hashes)
        delivery.details.row_sample = sample_of(hashes)
        version = NewVersion(ledger, delivery, rows, hashes, arrival.same_bytes, arrival.since)
        version.link()
        if version.doubtful:
            self.doubtful.append(delivery.file)
        ledger.add(delivery, rows)
        ledger.follow_renames()
        self.waiting.discard(arrival.file)
        return delivery

    def _last_version(self, arrival: Arrival) -> Delivery | None:
        own = (one for one in reversed(self.ledger.deliveries) if (one.role, one.file) == (arrival.role, arrival.file))
        return next(own, None)

    def _check_limits(self, reading: Reading, streams: list[tuple[str, str]]) -> None:
        known = self.ledger.names.key_of
        new = [stream for stream in streams if stream not in known]
        if new and sum(driver == VALUE for driver, _ in [*known, *new]) > MAX_SERIES:
            raise SourceError(f"with it the dataset would have over {MAX_SERIES:,} series, which is the limit")
        if len(reading.stamps):
            standing = self.ledger.standing
            low = min([int(reading.stamps[0]), *(one.low_stamp for one in standing)])
            high = max([int(reading.stamps[-1]), *(one.high_stamp for one in standing)])
            calendar = self.ledger.dataset.calendar
            if calendar.period(high) - calendar.period(low) >= MAX_PERIODS:
                raise SourceError(f"with it the dataset would span over {MAX_PERIODS:,} periods, which is the limit")

    def _with_unreadable(self, arrival: Arrival, rows: Rows) -> Rows:
        """A cell that cannot be read erases nothing: the value that was observed there stands in for it."""
        key_of = self.ledger.names.key_of
        unreadable = arrival.reading.unreadable
        cells = {(stamp, key_of[driver, name]) for driver, name, stamp in unreadable if (driver, name) in key_of}
        if not cells or self._mode(arrival) == "append":
            return rows
        stamps, keys = np.array(sorted(cells)).T
        wanted = ops.make_rows(stamps, keys, np.zeros(len(keys)), np.zeros_like(keys))
        wanted = wanted[~ops.lookup(wanted, rows)[0]]
        as_series = wanted.copy()
        as_series["key"] = self.ledger.names.series_keys(wanted["key"])
        parts = contributions(self.ledger.standing, [arrival.role])
        observed = observe(self.ledger, parts, int(stamps[0]), int(stamps[-1]), fills_periods=False).rows
        found, old = ops.lookup(as_series, observed)
        wanted["value"] = old["value"]
        wanted["count"] = old["count"]
        return ops.in_order(np.concatenate([rows, wanted[found]]))

    def _mode(self, arrival: Arrival) -> Mode:
        return self.settings.load_mode if arrival.role == MAIN else "revise"

    def _described(self, arrival: Arrival, rows: Rows, keys: np.ndarray, content: str) -> Delivery:
        reading = arrival.reading
        span = self._span(arrival, keys)
        strays = zip(
            *(column[span.strays].tolist() for column in (keys, reading.stamps, reading.rows + 1)), strict=True
        )
        details = Details(covers=span.covers, strays=[Stray(*stray) for stray in strays], flags=reading.flags)
        if arrival.role != MAIN:
            details.future_from = self._future_from()
        delivery_id = deliveries.next_id(self.ledger.connection)
        return Delivery(
            id=delivery_id,
            dataset_id=self.ledger.dataset.id,
            run_id=self.run_id,
            role=arrival.role,
            file=arrival.file,
            mode=self._mode(arrival),
            settings=arrival.state.settings,
            content=content,
            row_count=int(rows["count"].sum()),
            packed_keys=deliveries.pack_keys(ops.distinct_keys(rows)),
            low_stamp=int(rows["stamp"][0]) if len(rows) else span.first,
            high_stamp=int(rows["stamp"][-1]) if len(rows) else span.last,
            first_stamp=span.first,
            last_stamp=span.last,
            chain=delivery_id,
            details=details,
        )

    def _span(self, arrival: Arrival, keys: np.ndarray) -> Span:
        reading = arrival.reading
        none = np.empty(0, dtype=np.int64)
        if not len(reading.stamps):
            future = self._future_from()
            return Span(future, future - 1, [], none)
        if arrival.role != MAIN and all(reading.flags.values()):
            # The dates of a plan lie far apart by nature.
            return Span(int(reading.stamps[0]), int(reading.stamps[-1]), [], none)
        counted = self.ledger.names.is_value(keys) == (arrival.role == MAIN)
        span = span_of_file(reading, counted, self.settings, self.ledger.dataset.calendar, self.now)
        if arrival.role != MAIN:
            return Span(span.first, span.last, [], none)
        if arrival.since is not None:
            # A query that asks when rows were changed brings old dates on purpose, and only some rows of those.
            span.strays = span.strays[reading.stamps[span.strays] >= arrival.since]
            span.covers = [(arrival.since, span.covers[-1][1])]
        return span

    def _future_from(self) -> int:
        """The start of the period after the newest value's."""
        calendar = self.ledger.dataset.calendar
        newest = max((one.last_stamp for one in self.ledger.standing if one.role == MAIN), default=self.now)
        return int(calendar.start(calendar.period(newest) + 1))

    def _position(self, delivery: Delivery, last: Delivery | None) -> int:
        """Files apply in name order. A new one also beats all that were archived before it came."""
        own = [one for one in self.ledger.deliveries if one.role == delivery.role]
        present = {natural(one.file): one.position for one in own if one.gone_in is None}
        name = natural(delivery.file)
        if last:
            return max([last.position, *(position for other, position in present.items() if other < name)])
        top = max((one.position for one in own), default=0) + 1
        return min([top, *(position for other, position in present.items() if other > name)])

    def _follow_renames(self, delivery: Delivery, rows: Rows) -> None:
        """Before anything compares the delivery with others, its ids must stand for the right series."""
        ledger = self.ledger
        delivery.details.renames = [*delivery.details.renames, *find_renames(ledger, delivery, rows, self.waiting)]
        ledger.names.link([*ledger.standing, delivery], ledger.dataset.facts.renames)

    def _end_withdrawals(self, delivery: Delivery, rows: Rows) -> None:
        """A series that was withdrawn counts again from the first delivery that says something new about it."""
        ledger = self.ledger
        for retraction in ledger.withdrawn_series:
            keys = ledger.names.with_linked(np.array([retraction.series_id], dtype=np.int32))
            own = rows[np.isin(rows["key"], keys)]
            if retraction.lapsed_at is None and len(own):
                stored = ledger.stored_rows(delivery.low_stamp, delivery.high_stamp, keys)
                found, now = ops.lookup(stored, own)
                known = np.unique(ops.address(stored[found & ops.same_value(stored, now)]))
                if len(known) < len(own):
                    retractions.change(ledger.connection, retraction.id, lapsed_at=delivery.id)
                    ledger.withdrawn_series = retractions.of_series(ledger.connection, ledger.dataset.id)

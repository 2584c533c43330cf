"""Enters what has arrived from a source into the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from batchfc.config import Dataset
from batchfc.domain.drivers import as_issued
from batchfc.domain.series import VALUE
from batchfc.errors import SourceError
from batchfc.ingest.extremes import EXTREMES
from batchfc.ingest.limits import MAX_PERIODS, MAX_SERIES
from batchfc.ingest.load.arrivals import Arrival, Failure, issued_roles
from batchfc.ingest.load.calendars import id_columns
from batchfc.ingest.parsing.entries import Reading
from batchfc.store import deliveries
from batchfc.store.deliveries import MAIN, Delivery, Details, Mode, Rows, Stray
from batchfc.util.arrays import Ints

from . import issues
from . import rows as ops
from .book import Ledger
from .contributions import contributions
from .corrections import NewVersion, numbered, sample_of
from .file_order import FileOrder
from .observations import observe
from .renames import find_renames, known_spellings
from .spans import Span, span_of_file


@dataclass
class Recorded:
    accepted: list[Arrival] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    """Of the accepted files that say something new."""
    failures: list[Failure] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    """Files that were taken for corrections by their dates alone."""


def record(ledger: Ledger, settings: Dataset, arrivals: Sequence[Arrival], run_id: int, now: int) -> Recorded:
    """Enters the files in order, and notes in the dataset's facts how they were read. `now` is the clock's stamp."""
    facts = ledger.dataset.facts
    recorded = Recorded()
    waiting = {arrival.file for arrival in arrivals}
    recorder = _Recorder(ledger, settings, run_id, now, waiting, recorded.doubtful)
    for arrival in arrivals:
        try:
            delivery = recorder.record(arrival)
        except SourceError as error:
            recorded.failures.append(Failure(arrival.role, arrival.file, f"{arrival.file}: {error}.", []))
            continue
        waiting.discard(arrival.file)
        recorded.accepted.append(arrival)
        if delivery:
            recorded.deliveries.append(delivery)
        facts.hints[arrival.role] = facts.hints.get(arrival.role, {}) | arrival.reading.hints
        facts.reading_versions[arrival.role] = arrival.state.settings
        facts.id_columns = id_columns(settings)
        facts.finer_rows = settings.aggregate is not None
    return recorded


@dataclass
class _Recorder:
    ledger: Ledger
    settings: Dataset
    run_id: int
    now: int
    waiting: set[str]
    """The files whose new versions are yet to be recorded."""
    doubtful: list[str]

    def __post_init__(self) -> None:
        self._order = FileOrder()
        self._lowest_stamp = ops.NEVER
        self._highest_stamp = -ops.NEVER
        """Of the deliveries that stand."""
        self._noted = 0
        self._take_note_of_added()

    def _take_note_of_added(self) -> None:
        for delivery in self.ledger.deliveries[self._noted :]:
            self._order.add(delivery)
            if delivery.retraction_id is None:
                self._lowest_stamp = min(self._lowest_stamp, delivery.low_stamp)
                self._highest_stamp = max(self._highest_stamp, delivery.high_stamp)
        self._noted = len(self.ledger.deliveries)

    def record(self, arrival: Arrival) -> Delivery | None:
        """None if the file says what it said last time."""
        ledger = self.ledger
        reading = arrival.reading
        has_issues = arrival.role in issued_roles(self.settings)
        streams = [(as_issued(driver) if has_issues else driver, written) for driver, written in reading.streams]
        streams = known_spellings(streams, ledger.names)
        self._check_limits(reading, streams)
        keys = ledger.keys_for(streams)[reading.stream]
        if has_issues:
            rows = issues.rows_of(reading, keys)
        else:
            rows = self._with_unreadable(arrival, ops.make_rows(reading.stamps, keys, reading.values, reading.counts))
        content = ops.content_of(rows)
        last = next(reversed(ledger.versions_of(arrival.role, arrival.file)), None)
        if last and (last.content, last.settings) == (content, arrival.state.settings):
            return None

        delivery = self._described(arrival, rows, keys, content)
        if last and (arrival.same_bytes or last.content == content):
            delivery.retraction_id = last.retraction_id
            delivery.details.renames = last.details.renames if last.content == content else []
        if has_issues:
            issues.add(ledger, delivery, rows, last, arrival, self.now)
        else:
            delivery.position = self._order.position_for(delivery, last)
            self._add(delivery, rows, arrival)
        self._take_note_of_added()
        return delivery

    def _add(self, delivery: Delivery, rows: Rows, arrival: Arrival) -> None:
        ledger = self.ledger
        reading = arrival.reading
        if arrival.role == MAIN and delivery.retraction_id is None:
            self._follow_renames(delivery, rows)
            ledger.end_withdrawals(delivery, rows)
        hashes = np.empty(0, dtype=np.int64) if reading.row_hashes is None else numbered(reading.row_hashes)
        delivery.details.row_sample = sample_of(hashes)
        version = NewVersion(ledger, delivery, rows, hashes, arrival.same_bytes, arrival.since)
        version.link()
        if version.doubtful:
            self.doubtful.append(delivery.file)
        ledger.add(delivery, rows)
        if self._may_change_names(delivery):
            ledger.follow_renames()

    def _check_limits(self, reading: Reading, streams: list[tuple[str, str]]) -> None:
        known = self.ledger.names.key_of
        new = [stream for stream in streams if stream not in known]
        if new and sum(driver == VALUE for driver, _ in [*known, *new]) > MAX_SERIES:
            raise SourceError(f"with it the dataset would have over {MAX_SERIES:,} series, which is the limit")
        if len(reading.stamps):
            low = min(int(reading.stamps[0]), self._lowest_stamp)
            high = max(int(reading.stamps[-1]), self._highest_stamp)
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
        wanted = wanted[~ops.is_among(wanted, rows)]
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

    def _described(self, arrival: Arrival, rows: Rows, keys: Ints, content: str) -> Delivery:
        reading = arrival.reading
        span = self._span(arrival, keys)
        strays = [Stray(int(keys[at]), int(reading.stamps[at]), row=int(reading.rows[at]) + 1) for at in span.strays]
        details = Details(covers=span.covers, strays=strays, flags=reading.flags)
        if arrival.role != MAIN:
            details.future_from = self.ledger.future_from(self.now)
        elif self.settings.aggregate in EXTREMES:
            details.extreme = self.settings.aggregate
        delivery_id = self.ledger.next_id()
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

    def _span(self, arrival: Arrival, keys: Ints) -> Span:
        reading = arrival.reading
        none = np.empty(0, dtype=np.int64)
        if not len(reading.stamps):
            future = self.ledger.future_from(self.now)
            return Span(future, future - 1, [], none)
        if arrival.role != MAIN and all(reading.flags.values()):
            # The dates of flags, such as promotions, lie far apart by nature.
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

    def _follow_renames(self, delivery: Delivery, rows: Rows) -> None:
        """Before anything compares the delivery with others, its ids must stand for the right series."""
        ledger = self.ledger
        delivery.details.renames = [*delivery.details.renames, *find_renames(ledger, delivery, rows, self.waiting)]
        if self._may_change_names(delivery):
            ledger.names.link([*ledger.standing, delivery], ledger.dataset.facts.renames)

    def _may_change_names(self, delivery: Delivery) -> bool:
        return bool(delivery.details.renames or self.ledger.names.renamed)

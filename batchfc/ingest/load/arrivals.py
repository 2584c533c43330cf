"""Fetches and reads what has changed in a dataset's sources. It stores nothing, so no transaction waits for it."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from batchfc.config import Config, Dataset, DriverSource, Source
from batchfc.config.fields import seconds
from batchfc.config.stages import READ, READ_DRIVERS, settings_version
from batchfc.domain.stock_outs import OUT_OF_STOCK
from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.entries import Reading
from batchfc.ingest.parsing.refusals import CutShort, Refused
from batchfc.ingest.sources.locations import Located, StillChanging, fetch, locate, time_allowed
from batchfc.periods.calendar import EPOCH, Calendar
from batchfc.periods.frequency import DAY
from batchfc.store.datasets import Facts
from batchfc.store.deliveries import MAIN
from batchfc.store.files import UNREAD, FileState
from batchfc.util import secrets
from batchfc.util.packing import fingerprint

from .calendars import calendar_for, kept_calendar

if TYPE_CHECKING:
    from batchfc.ingest.parsing.request import Request
    from batchfc.ingest.sources.cells import Table

log = logging.getLogger(__name__)

# How far a query goes back by default: this many periods, and at least this many days.
OVERLAP_PERIODS = 6
MIN_OVERLAP_DAYS = 35
MAX_OVERLAP_DAYS = 200 * 366
# The database may cut at midnight of another zone than the rows' dates are in.
ZONE_MARGIN = 2 * DAY


class Present(NamedTuple):
    """The files that a source has now."""

    role: str
    files: set[str]


@dataclass
class Arrival:
    """A file that was read, as it is new or has changed, or its settings have."""

    role: str
    file: str
    state: FileState
    reading: Reading
    calendar: Calendar
    """With what this file and those before it taught."""
    same_bytes: bool = False
    read_anew: bool = False
    """It, or its source, was last read under other settings."""
    since: int | None = None
    """The stamp from which a query asked for rows."""


class Touched(NamedTuple):
    """A file that was saved again with the same bytes."""

    role: str
    file: str
    state: FileState


class Failure(NamedTuple):
    role: str
    file: str | None
    """None if the source has no file at all."""
    message: str
    rejects: list[tuple[int, str]]
    awaits_accept: bool = False


Found = Present | Arrival | Touched | Failure


@dataclass
class Problems:
    """Why a dataset's sources were not taken in whole."""

    problems: list[str] = field(default_factory=list)
    awaiting_accept: list[str] = field(default_factory=list)

    def add(self, failures: Iterable[Failure]) -> None:
        for failure in failures:
            if failure.awaits_accept:
                self.awaiting_accept.append(failure.message)
            else:
                self.problems.append(failure.message)

    def check_drivers(self, settings: Dataset, found: Collection[str]) -> None:
        """Adds the drivers that no source has, unless a file that was left out may have them."""
        if not self.problems and not self.awaiting_accept:
            self.problems += absent_drivers(settings, found)


def sources_by_role(settings: Dataset) -> dict[str, Source]:
    sources: dict[str, Source] = {MAIN: settings}
    for source in settings.driver_sources:
        identity = fingerprint(secrets.public_url(source.source), source.sheet, source.query, source.where)
        sources[f"drivers {identity[:8]}"] = source
    return sources


def issued_roles(settings: Dataset) -> list[str]:
    """Of the sources that say when their values were issued."""
    sources = sources_by_role(settings)
    return [role for role, source in sources.items() if isinstance(source, DriverSource) and source.issued is not None]


def reading_version(settings: Dataset, source: Source) -> str:
    if source is settings:
        return settings_version(settings, READ)
    return fingerprint(settings_version(source, READ), settings_version(settings, READ_DRIVERS))


def absent_drivers(settings: Dataset, found: Collection[str]) -> list[str]:
    """A message for each."""
    absent = [f"the driver {driver!r}" for driver in settings.all_drivers if driver not in found]
    if settings.in_stock and OUT_OF_STOCK not in found:
        absent.append(f"in_stock = {settings.in_stock!r}")
    return [f"No source has a column for {what}. Add it, or correct the config." for what in absent]


@dataclass
class SourceReader:
    """Without `known`, every file is read."""

    config: Config
    name: str
    facts: Facts
    now: datetime
    known: Mapping[tuple[str, str], FileState] = field(default_factory=dict)
    newest_stamps: Mapping[str, int] = field(default_factory=dict)
    accept: bool = False
    tables: Mapping[str, "Table"] = field(default_factory=dict)
    """Each stands in for the source of that name."""

    def __post_init__(self) -> None:
        self.settings = self.config.datasets[self.name]
        self.calendar = kept_calendar(self.settings, self.facts)
        """None until a file has been read, as the first one may show on which day weeks start."""
        self.hints = {role: dict(hints) for role, hints in self.facts.hints.items()}

    def __iter__(self) -> Iterator[Found]:
        for role, source in sources_by_role(self.settings).items():
            if role == MAIN or self.calendar:
                yield from self._source(role, source)

    def context(self, role: str) -> Context:
        calendar = self.calendar or calendar_for(self.settings)
        return Context(calendar, self.now, self.calendar is None, self.hints.setdefault(role, {}), self.accept)

    def _source(self, role: str, source: Source) -> Iterator[Found]:
        try:
            if source.source in self.tables:
                located = [Located(source.source)]
            else:
                located = locate(source.source, self.config.folder, time_allowed(self.config, source))
        except SourceError as error:
            yield Failure(role, None, str(error), [])
            return
        yield Present(role, {file.name for file in located})
        version = reading_version(self.settings, source)
        for file in located:
            try:
                if found := self._file(role, source, file, version):
                    yield found
            except StillChanging:
                log.warning("%s changed while it was read, and is left for the next run", file.name)
            except SourceError as error:
                rejects = error.rejects if isinstance(error, Refused) else []
                yield Failure(role, file.name, f"{file.name}: {error}.", rejects, isinstance(error, CutShort))

    def _file(self, role: str, source: Source, file: Located, version: str) -> Arrival | Touched | None:
        before = self.known.get((role, file.name), FileState(UNREAD, "", ""))
        same_settings = before.settings == version
        if same_settings and file.signature and file.signature == before.signature:
            return None
        # Only here, as a run without news need not wait for Arrow and the parsers.
        from batchfc.ingest.parsing.request import Request
        from batchfc.ingest.parsing.table import read_table
        from batchfc.ingest.sources.containers import tables_in
        from batchfc.ingest.sources.query import run_query

        since = self._since(role, source) if same_settings else None
        digest = ""
        if source.source in self.tables:
            groups = [[self.tables[source.source]]]
        elif source.query:
            asked = None if since is None else self._date_of(self._asked_from(since))
            groups = [[run_query(source, self.config.folder, asked, time_allowed(self.config, source))]]
        else:
            data = fetch(file, source, time_allowed(self.config, source))
            digest = hashlib.sha256(data).hexdigest()
            if same_settings and digest == before.digest and before.signature != UNREAD:
                return Touched(role, file.name, FileState(file.signature, digest, version))
            groups = tables_in(data, source)
            del data

        request = Request(self.name, self.settings, source)
        context = self.context(role)
        reading = read_table(groups, request, context)
        if file.has_changed():
            raise StillChanging
        if since is not None:
            self._drop_margin(reading, request, since)
        self.calendar = context.calendar
        self.hints[role] |= reading.hints
        earlier_versions = {before.settings, self.facts.reading_versions.get(role, "")}
        return Arrival(
            role,
            file.name,
            FileState(file.signature, digest, version),
            reading,
            context.calendar,
            same_bytes=bool(digest) and digest == before.digest,
            read_anew=bool(earlier_versions - {"", version}),
            since=since,
        )

    def _since(self, role: str, source: Source) -> int | None:
        """The start of a period, so that a sum is never read in part."""
        calendar = self.calendar
        cutoff = self.facts.latest_cutoff
        if ":since" not in (source.query or ""):
            return None
        if calendar is None or cutoff is None or role not in self.newest_stamps:
            return None
        if source.overlap:
            overlap = seconds(source.overlap)
        else:
            overlap = max(MIN_OVERLAP_DAYS, OVERLAP_PERIODS * 366 / calendar.frequency.per_year) * DAY
        if overlap > MAX_OVERLAP_DAYS * DAY:
            return None
        newest = min(self.newest_stamps[role], int(calendar.start(cutoff)))
        return self._start_of(newest - int(overlap))

    def _asked_from(self, since: int) -> int:
        return self._start_of(since - ZONE_MARGIN)

    def _start_of(self, stamp: int) -> int:
        """Of the period that holds the stamp, and for hours of the day."""
        assert self.calendar
        day = self.calendar.days(self.calendar.period(stamp))
        return int(self.calendar.start(self.calendar.first_of_day(day)))

    def _date_of(self, stamp: int) -> date:
        assert self.calendar
        return EPOCH + timedelta(int(self.calendar.days(self.calendar.period(stamp))))

    def _drop_margin(self, reading: Reading, request: "Request", since: int) -> None:
        """The first period that a query returns may lack rows, so more is asked for than is used."""
        is_older = reading.stamps < self._start_of(self._asked_from(since) - ZONE_MARGIN)
        if request.adds and is_older.any():
            raise SourceError(
                'its query returns rows from before `:since`, which load = "append" would add again and again; '
                "compare `:since` with the time column"
            )
        reading.keep(is_older | (reading.stamps >= since))
        if request.main and not len(reading.stamps):
            raise SourceError("it has no recent row")

"""Reads one table of an external forecast into paths for the dataset's series and periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from batchfc.config import Dataset
from batchfc.config.external import ExternalForecast
from batchfc.domain import ids
from batchfc.domain.series import PeriodSeries
from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import MAX_REJECTS_KEPT
from batchfc.ingest.parsing.context import ORDER, Context
from batchfc.ingest.parsing.dates import read_dates
from batchfc.ingest.parsing.entries import Reading
from batchfc.ingest.parsing.refusals import Refused
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.stamps import NO_STAMP, to_stamps
from batchfc.ingest.parsing.table import read_table
from batchfc.ingest.periodise.combine import with_periods_replaced
from batchfc.ingest.sources.cells import Table
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAY, Frequency, frequency_named
from batchfc.store.deliveries import ROW
from batchfc.util.arrays import Ints, starts_of, trim
from batchfc.util.wording import excerpt

from .columns import ExternalColumns
from .periods import Spreading, apparent_frequency, coarser_than, period_ends, whole_periods, with_frequency

FREQUENCY = "frequency"
"""The hint that gives the frequency of the source's last file."""

Paths = dict[int, PeriodSeries]
"""By series key."""


class ExternalReading(NamedTuple):
    by_cutoff: dict[int | None, Paths]
    """The one cutoff of a table that has no such column is None."""
    rows: Reading
    """With the rejects, and what the table showed of how it is written."""
    has_unknown_series: bool


class _Parsed(NamedTuple):
    reading: Reading
    settings: Dataset
    calendar: Calendar
    """Of the table's own periods."""


class _Cutoff(NamedTuple):
    period: int | None
    stamp: int


class _Stream(NamedTuple):
    """The rows of one series from one cutoff."""

    key: int
    cutoff: _Cutoff
    entries: Ints
    """Their positions in the reading, in order of time."""


@dataclass
class ExternalReader:
    source: ExternalForecast
    dataset: Dataset
    context: Context
    """With the dataset's calendar."""
    keys: Mapping[str, int]
    """Of the dataset's series, by name."""

    def read(self, groups: list[list[Table]]) -> ExternalReading:
        columns = ExternalColumns(groups, self.source, self.dataset)
        parsed = self._at_its_frequency(groups, columns)
        reading = parsed.reading
        self._refuse_unexplained_repeats(reading)
        reading.hints[FREQUENCY] = parsed.calendar.frequency.name
        without_id = self._series_without_id()
        labels = [columns.series_and_cutoff(stream.series, without_id) for stream in reading.streams]
        cutoffs = self._cutoffs(parsed, [text for _, text in labels]) if columns.cutoff else {"": _Cutoff(None, 0)}

        streams = []
        rejects: dict[int, str] = {}
        for position, entries in _entries_by_stream(reading).items():
            name, cutoff_text = labels[position]
            if name in self.keys and cutoff_text in cutoffs:
                streams.append(_Stream(self.keys[name], cutoffs[cutoff_text], entries))
            elif len(rejects) < MAX_REJECTS_KEPT:
                rows = reading.rows[entries[:MAX_REJECTS_KEPT]] + 1
                rejects |= dict.fromkeys(rows.tolist(), self._why_unusable(name, cutoff_text))
        reading.rejects = sorted((rejects | dict(reading.rejects)).items())
        if not streams:
            row, reason = reading.rejects[0]
            raise Refused(f"none of its rows could be used. Row {row}: {reason}", reading.rejects)
        has_unknown_series = any(name not in self.keys for name, _ in labels)
        return ExternalReading(self._by_cutoff(parsed, streams), reading, has_unknown_series)

    def _at_its_frequency(self, groups: list[list[Table]], columns: ExternalColumns) -> _Parsed:
        if self.source.frequency:
            return self._parse(groups, columns, frequency_named(self.source.frequency))
        parsed = self._at_finest_frequency(groups, columns)
        frequency = parsed.calendar.frequency
        periods = np.unique(parsed.calendar.period(parsed.reading.stamps))
        if len(periods) > 1:
            apparent = apparent_frequency(parsed.calendar, periods)
        else:
            usual = frequency_named(self.context.hints.get(FREQUENCY, frequency.name))
            apparent = usual if usual.per_year < frequency.per_year else frequency
        return parsed if apparent is frequency else self._parse(groups, columns, apparent)

    def _at_finest_frequency(self, groups: list[list[Table]], columns: ExternalColumns) -> _Parsed:
        """Dates such as "Mar 2020" cannot be read as weeks. If no frequency fits, the first one's error stands."""
        frequency = self.context.calendar.frequency
        errors = []
        for candidate in (frequency, *coarser_than(frequency)):
            try:
                return self._parse(groups, columns, candidate)
            except SourceError as error:
                errors.append(error)
        raise errors[0]

    def _parse(self, groups: list[list[Table]], columns: ExternalColumns, frequency: Frequency) -> _Parsed:
        calendar = self.context.calendar
        settings = columns.settings(frequency)
        # Weeks of another length than the dataset's begin when the table says.
        learns_weeks = self.context.first_load or (frequency.in_weeks and frequency is not calendar.frequency)
        context = replace(self.context, calendar=with_frequency(calendar, frequency), first_load=learns_weeks)
        reading = read_table(groups, Request(self._series_without_id(), settings, settings), context)
        return _Parsed(reading, settings, context.calendar)

    def _refuse_unexplained_repeats(self, reading: Reading) -> None:
        """The dataset's `aggregate` would add up an archive's forecasts, if its cutoffs had a header of their own."""
        repeated_rows = reading.rows[reading.counts > 1]
        if len(repeated_rows) and not self.source.aggregate:
            raise SourceError(
                f"row {repeated_rows.min() + 1} is one of several for its series and date; set `cutoff`, `id` or "
                "`where` if they are different forecasts, or its own `aggregate` if they combine"
            )

    def _series_without_id(self) -> str:
        """What a table without id columns is about: the only series, or else the grand total."""
        if len(self.keys) == 1:
            return next(iter(self.keys))
        return ids.join([None] * self.dataset.id_width)

    def _why_unusable(self, name: str, cutoff_text: str) -> str:
        if name in self.keys:
            return f"its cutoff {excerpt(cutoff_text)} is not a date, or is in the future"
        if ids.ANY in name.split("/"):
            return f"it is for the total {excerpt(name)}, which the dataset lacks; set `id` or `hierarchy`"
        return f"there is no series {excerpt(name)}"

    def _cutoffs(self, parsed: _Parsed, all_texts: Sequence[str]) -> dict[str, _Cutoff]:
        """For the texts that can be used. A forecast has seen the whole of the table's period that holds the date."""
        texts = sorted(set(all_texts))
        calendar = parsed.calendar
        settings = parsed.settings
        now = self.context.now
        date_format = settings.date_format or parsed.reading.hints.get(ORDER)
        dates = read_dates(pa.array(texts), calendar, now.year, date_format, self.context.hints.get(ORDER))
        # Each text gets a series number of its own, so that none is taken for the second of a repeated hour.
        series_numbers = np.arange(len(texts))
        stamps = to_stamps(dates, dates.index, series_numbers, calendar, settings.timezone, settings.stamp == "end")
        usable = np.flatnonzero(dates.valid & (stamps != NO_STAMP) & (stamps <= calendar.stamp_at(now)))
        further_days = (dates.last_days() - dates.wall // DAY)[dates.index[usable]]
        last_stamps = stamps[usable] + further_days * DAY
        periods = calendar.period(last_stamps)
        if self._is_coarser(parsed):
            periods = period_ends(calendar, periods, self.context.calendar)
        found = map(_Cutoff, periods.tolist(), last_stamps.tolist())
        return {texts[i]: cutoff for i, cutoff in zip(usable.tolist(), found, strict=True)}

    def _is_coarser(self, parsed: _Parsed) -> bool:
        return parsed.calendar.frequency is not self.context.calendar.frequency

    def _by_cutoff(self, parsed: _Parsed, streams: Sequence[_Stream]) -> dict[int | None, Paths]:
        """Of a series' cutoffs within one period, the last holds."""
        by_date: dict[_Cutoff, list[_Stream]] = {}
        for stream in sorted(streams, key=lambda stream: stream.cutoff.stamp):
            by_date.setdefault(stream.cutoff, []).append(stream)
        by_cutoff: dict[int | None, Paths] = {}
        for cutoff, of_cutoff in by_date.items():
            paths = _in_whole_periods(parsed, of_cutoff)
            if paths and self._is_coarser(parsed):
                paths = self._spread(parsed.calendar, paths)
            if paths:
                by_cutoff.setdefault(cutoff.period, {}).update(paths)
        if not by_cutoff:
            raise SourceError(f"its rows cover no whole {self.context.calendar.frequency.noun}")
        return by_cutoff

    def _spread(self, coarse: Calendar, paths: Paths) -> Paths:
        first = min(path.first for path in paths.values())
        last = max(path.last for path in paths.values())
        spreading = Spreading(coarse, range(first, last + 1), self.context.calendar, self.dataset.adds_up_over_time)
        return _not_empty({key: spreading.spread(path) for key, path in paths.items()})


def _entries_by_stream(reading: Reading) -> dict[int, Ints]:
    order = np.argsort(reading.stream, kind="stable")
    starts = np.flatnonzero(starts_of(reading.stream[order]))
    return dict(zip(reading.stream[order[starts]].tolist(), np.split(order, starts[1:]), strict=True))


def _in_whole_periods(parsed: _Parsed, streams: Sequence[_Stream]) -> Paths:
    """The streams' rows, combined into the table's own periods."""
    reading = parsed.reading
    entries = np.concatenate([stream.entries for stream in streams])
    stamps = reading.stamps[entries]
    all_rows = np.zeros(len(entries), ROW)
    all_rows["value"] = reading.values[entries]
    all_rows["count"] = reading.counts[entries]
    all_periods = parsed.calendar.period(stamps)
    whole = whole_periods(parsed.calendar, np.unique(stamps))
    paths = {}
    end = 0
    for stream in streams:
        at = slice(end, end + len(stream.entries))
        end = at.stop
        first = int(all_periods[at.start])
        nothing = PeriodSeries(first, np.empty(0))
        path = with_periods_replaced(nothing, first, first, all_periods[at], all_rows[at], parsed.settings.aggregate)
        low = max(path.first, whole.start)
        paths[stream.key] = PeriodSeries(*trim(path.between(low, min(path.last, whole.stop - 1)), low))
    return _not_empty(paths)


def _not_empty(paths: Paths) -> Paths:
    return {key: path for key, path in paths.items() if len(path.values)}

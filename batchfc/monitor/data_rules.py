"""Rules about the data and the run, rather than about errors."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.alerts import STALE, is_stale, main_cause
from batchfc.domain.series import SeriesInfo
from batchfc.domain.states import ForecastState
from batchfc.periods.calendar import EPOCH, Calendar
from batchfc.store import files
from batchfc.store.alerts import WHOLE_DATASET
from batchfc.store.datasets import StoredDataset
from batchfc.util.wording import counted, duration, number, percent, quoted, some

from .drift_alerts import SHOCK_SERIES, SHOCK_SHARE
from .findings import Finding

ARRIVAL_RULES = (
    "late",
    "retired",
    "series_missing",
    "missing_days",
    "revision",
    "forecast_jump",
    "model_failed",
    "missing_driver",
)
LOAD_RULES = ("renamed", "values_removed", "old_settings", "started_afresh")
EVERY_RUN_RULES = (
    "source_failed",
    "awaiting_accept",
    "dataset_failed",
    "stale",
    "frozen",
    "rejected_rows",
    *LOAD_RULES,
)
MAX_OF_A_RULE = 20
# How far some series may run ahead while the cutoff stands still. Over a long weekend, that is no fault.
MAX_FROZEN_PERIODS = 2
MAX_FROZEN_DAYS = 4


def _one_if_many(findings: list[Finding], names: Mapping[int, str], what: str) -> list[Finding]:
    """Hundreds of alerts of one rule are one fact about the dataset."""
    if len(findings) <= MAX_OF_A_RULE:
        return findings
    findings.sort(key=lambda finding: -finding.size)
    message = f"{len(findings):,} series {what}: {quoted([names[finding.key] for finding in findings])}."
    return [
        Finding(findings[0].rule, message, WHOLE_DATASET, findings[0].period, sum(finding.size for finding in findings))
    ]


def absences(
    calendar: Calendar, settings: Dataset, listed: Sequence[SeriesInfo], edge: int, ends: Mapping[str, int]
) -> Iterator[Finding]:
    expected = [one for one in listed if not one.is_total and ends.get(one.name, one.last + 1) > one.last]
    names, retire_after, noun = (
        {one.key: one.name for one in expected},
        settings.periods_to_retire,
        calendar.frequency.noun,
    )
    active = [one for one in expected if one.last > edge - retire_after]
    late = [one for one in active if one.last < edge]
    if len(late) >= max(SHOCK_SERIES, SHOCK_SHARE * len(active)):
        which = quoted([one.name for one in late])
        message = f"{len(late):,} of {len(active):,} series have no value for {calendar.name(edge)}: {which}."
        yield Finding("series_missing", message + " Part of the export may be missing.", period=edge)
    else:
        since = calendar.names([one.last for one in late])
        own = [
            Finding(
                "late",
                f"No value since {when}, {counted(edge - one.last, noun)} behind the rest.",
                one.key,
                one.last + 1,
            )
            for one, when in zip(late, since, strict=True)
        ]
        yield from _one_if_many(own, names, "are behind the rest")
    # Retirement is news for a few periods. After that the series is only listed in the report.
    retired = [one for one in expected if edge - retire_after - 3 < one.last <= edge - retire_after]
    since = calendar.names([one.last for one in retired])
    own = [
        Finding(
            "retired",
            f"No value since {when}, so it is retired and no longer forecast.",
            one.key,
            one.last + retire_after,
        )
        for one, when in zip(retired, since, strict=True)
    ]
    yield from _one_if_many(own, names, f"have had no value for {counted(retire_after, noun)} and are retired")


def left_behind(dataset: StoredDataset, settings: Dataset, listed: Sequence[SeriesInfo]) -> Iterator[Finding]:
    """So few series have reached the newest period that the cutoff has not moved there."""
    edge, newest = dataset.latest_cutoff, dataset.facts.newest
    if newest is not None and newest > edge:
        active = [one for one in listed if not one.is_total and one.last > edge - settings.periods_to_retire]
        late = [one.name for one in active if one.last < newest]
        newest_name, edge_name = dataset.calendar.names([newest, edge])
        message = (
            f"{len(late):,} of {len(active):,} series have no value for {newest_name}: {quoted(late)}. "
            f"So the forecast stays at {edge_name}. Part of the export may be missing."
        )
        yield Finding("series_missing", message, period=newest, topic="ahead")


def _frozen(dataset: StoredDataset) -> Iterator[Finding]:
    facts = dataset.facts
    if facts.newest is None or facts.newest_when_cutoff_moved is None:
        return
    calendar = dataset.calendar
    periods = facts.newest - facts.newest_when_cutoff_moved
    if periods >= MAX_FROZEN_PERIODS and periods * 365.25 / calendar.frequency.per_year >= MAX_FROZEN_DAYS:
        newest_name, edge_name = calendar.names([facts.newest, dataset.latest_cutoff])
        message = (
            f"The forecast is stuck at {edge_name}: data up to {newest_name} has come, but for too few of the series. "
            "Check the export. If the others have ended, withdraw them or lower `retire_after`."
        )
        yield Finding("frozen", message, period=dataset.latest_cutoff)


def silent_days(dataset: StoredDataset) -> Iterator[Finding]:
    calendar, days = dataset.calendar, dataset.facts.silent_days
    if days:
        dates = some([str(EPOCH + timedelta(day)) for day in days[::-1]])
        noun = calendar.frequency.noun
        if min(dataset.facts.shortfalls.values(), default=1) < 1:
            message = f"There is no row at all for {dates}. The {noun} keeps its sum, and the models allow for the day."
        else:
            message = f"There is no row at all for {dates}, so the {noun} is a gap and not zero."
        advice = " Load the rows; or, if business was closed, list the day in `holidays` or `events`."
        yield Finding(
            "missing_days", message + advice, period=int(calendar.first_of_day(days[-1])), topic=str(days[-1])
        )


def revisions(calendar: Calendar, rows: Sequence[Any], names: Mapping[int, str]) -> list[Finding]:
    """Large beside both the value and the series' usual move from one period to the next."""
    findings = []
    for row in rows:
        move = abs(row.new - row.old)
        if move > 2 * row.typical_change and move > 0.01 * abs(row.old) and row.series_id in names:
            others = f", the largest of {row.revised:,} revisions" if row.revised > 1 else ""
            message = f"{calendar.name(row.period)} was revised from {number(row.old)} to {number(row.new)}{others}."
            findings.append(Finding("revision", message, row.series_id, row.period, move, topic=str(row.run_id)))
    return _one_if_many(findings, names, "had their history revised by a lot")


def jumps(
    calendar: Calendar, edge: int, changes: Mapping[int, Any], names: Mapping[int, str], drifting: set[int]
) -> list[Finding]:
    """A move of more than twice the last forecast's own 80% margin, unless a drift alert already explains it."""
    findings = []
    for key, row in changes.items() if WHOLE_DATASET not in drifting else ():
        if (
            abs(row.total) > max(2 * row.earlier_spread, 0.02 * abs(row.earlier)) > 0
            and key not in drifting
            and key in names
        ):
            share = f" ({percent(100 * row.total / row.earlier, signed=True)})" if row.earlier > 0 else ""
            ahead = counted(row.period_count, calendar.frequency.noun)
            message = f"The forecast for the next {ahead} moved by {number(row.total, signed=True)}{share}"
            cause = main_cause(row)
            findings.append(Finding("forecast_jump", f"{message}, mostly from {cause}.", key, edge, abs(row.total)))
    return _one_if_many(findings, names, "have forecasts that moved unusually far")


def fitting(state: ForecastState, names: Mapping[int, str], edge: int) -> Iterator[Finding]:
    for model, failure in state.failures.items():
        message = f"{model} gave no forecast for {counted(failure.count, 'series')}, and was left out there."
        yield Finding(
            "model_failed",
            f"{message} For {names.get(failure.series)!r}: {failure.reason}.",
            period=edge,
            topic=model,
        )
    for driver, (count, examples) in state.missing_drivers.items():
        which = f"{counted(count, 'series')} ({', '.join(examples)}{', …' * (count > len(examples))})"
        message = f"The known driver {driver} lacks future periods for {which}, so its last value was carried forward."
        yield Finding("missing_driver", message, period=edge + 1, topic=driver)


def condition(connection: Connection, dataset: StoredDataset, settings: Dataset, now: datetime) -> Iterator[Finding]:
    if dataset.arrived_at and is_stale(dataset.arrived_at, now, settings.stale_seconds):
        age = (now - dataset.arrived_at).total_seconds()
        message = f"Nothing new has come since {dataset.arrived_at:%Y-%m-%d %H:%M} UTC, {duration(age)} ago."
        yield Finding(
            STALE,
            f"{message} Check the export that feeds it, or raise `stale_after`.",
            period=dataset.facts.latest_cutoff,
        )
    yield from _frozen(dataset)
    for note in dataset.facts.notes:
        yield Finding(note.rule, note.message, topic=str(dataset.facts.noted_in))
    if count := files.count_rejected(connection, dataset.id):
        (first,) = files.rejected(connection, dataset.id, most=1)
        message = (
            f"{counted(count, 'row')} could not be used. The first is row {first.row} of {first.file}: {first.reason}."
        )
        yield Finding("rejected_rows", f"{message} `batchfc export rejects` lists them.", size=count)

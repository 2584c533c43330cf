"""The small tables that planners keep: overrides, exclusions, lifecycle ends and events."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from batchfc.config import Config, Dataset, Source
from batchfc.domain import ids
from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import Context
from batchfc.ingest.parsing.layouts.spans import read_spans
from batchfc.ingest.sources.containers import tables_in
from batchfc.ingest.sources.locations import StillChanging, fetch, locate, time_allowed
from batchfc.periods.calendar import day_number

from .overrides import read_overrides
from .table import PlanTable

PLANS = ("overrides", "exclude", "lifecycle", "events")

PlanFiles = dict[str, dict[str, bytes] | SourceError | None]
"""For each plan that is kept in files: their bytes by name, why there are none, or None if one is being written."""


@dataclass
class Plan:
    entries: Any
    rejects: dict[str, list[tuple[int, str]]] = field(default_factory=dict)


def fetch_plans(config: Config, settings: Dataset) -> PlanFiles:
    fetched: PlanFiles = {}
    for name in PLANS:
        if isinstance(pattern := getattr(settings, name), str):
            try:
                fetched[name] = _fetch_all(pattern, config, time_allowed(config, settings))
            except SourceError as error:
                fetched[name] = error
            except StillChanging:
                fetched[name] = None
    return fetched


def _fetch_all(pattern: str, config: Config, allowed: float) -> dict[str, bytes]:
    contents = {}
    for file in locate(pattern, config.folder, allowed):
        try:
            contents[file.name] = fetch(file, Source(source=pattern), allowed)
        except SourceError as error:
            raise SourceError(f"{file.name}: {error}.") from None
    return contents


def read_plan(
    name: str, settings: Dataset, fetched: PlanFiles, context: Context, known: Collection[str] | None
) -> Plan | None:
    """`known` are the dataset's series, if there is a store to ask. None if the plan's file is being written."""
    setting = getattr(settings, name)
    plan = Plan({} if name == "lifecycle" else [])
    if not isinstance(setting, str):
        for item in setting or []:
            if name == "events":
                plan.entries += [[item.name, day_number(day), item.before, item.after] for day in item.dates]
            elif item.id and known and ids.tidy(item.id) not in known:
                raise SourceError(f"exclude: there is no series {item.id!r}; correct the config.")
            else:
                plan.entries.append([item.id and ids.tidy(item.id), day_number(item.first), day_number(item.last)])
        return plan
    contents = fetched[name]
    if isinstance(contents, SourceError):
        raise contents
    if contents is None:
        return None
    order = settings.date_format if settings.date_format and "%" not in settings.date_format else None
    source = Source.model_validate({"source": setting} | ({"date_format": order} if order else {}))
    for file, data in contents.items():
        try:
            table = PlanTable(tables_in(data, source), COLUMNS[name], source, settings, context, known)
            entries = READERS[name](table)
        except SourceError as error:
            raise SourceError(f"{file}: {error}.") from None
        plan.entries = plan.entries | entries if name == "lifecycle" else plan.entries + entries
        plan.rejects[file] = sorted(table.body.rejects.items())
    return plan


def _exclusions(table: PlanTable) -> list[list[Any]]:
    first, last = read_spans(table.body)
    rows = enumerate(zip(table.series(), first.tolist(), last.tolist(), strict=True))
    every = ("", ids.ANY)
    return [
        [None if name in every else name, *days]
        for i, (name, *days) in rows
        if name in every or table.is_known(i, name)
    ]


def _lifecycle(table: PlanTable) -> dict[str, int]:
    last = read_spans(table.body, ("end", "end"))[1].tolist()
    return {name: last[i] for i, name in enumerate(table.series()) if table.is_known(i, name)}


def _events(table: PlanTable) -> list[list[Any]]:
    days = read_spans(table.body, (table.columns[1], table.columns[1]))[0].tolist()
    entries = []
    for i, (name, *around) in enumerate(zip(*map(table.texts, ("name", "before", "after")), strict=True)):
        if name and all(text == "" or (text.isdecimal() and len(text) < 3 and int(text) <= 60) for text in around):
            entries.append([name, days[i], *(int(text or 0) for text in around)])
        else:
            table.refuse(i, "an event needs a name, and `before` and `after` are whole days from 0 to 60")
    return entries


COLUMNS = {"overrides": ["ds", "forecast"], "exclude": ["from", "to"], "lifecycle": ["end"], "events": ["name", "ds"]}
READERS: dict[str, Callable[[PlanTable], Any]] = {
    "overrides": read_overrides,
    "exclude": _exclusions,
    "lifecycle": _lifecycle,
    "events": _events,
}

"""The small tables that planners keep: overrides, exclusions, lifecycle ends and events."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from batchfc import ids
from batchfc.config import Dataset, Source
from batchfc.errors import SourceError
from batchfc.periods import day_number
from batchfc.wording import excerpt, number

from .reading.body import Body, Context
from .reading.cells import Table, matches
from .reading.containers import tables_in
from .reading.header import Header, choose_table, find_header, fold
from .reading.spans import read_spans
from .reading.stamps import NO_STAMP, to_stamps
from .sources import fetch, locate

PLANS = ("overrides", "exclude", "lifecycle", "events")


@dataclass
class Plan:
    entries: Any
    rejects: dict[str, list[tuple[int, str]]] = field(default_factory=dict)


def read_plan(name: str, settings: Dataset, folder: Path, context: Context, known: Collection[str] | None) -> Plan:
    """`known` are the dataset's series, if there is a store to ask."""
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
    for file in locate(setting, folder):
        order = settings.date_format if settings.date_format and "%" not in settings.date_format else None
        source = Source.model_validate({"source": setting} | ({"date_format": order} if order else {}))
        try:
            table = _PlanTable(tables_in(fetch(file, source), source), name, source, settings, context, known)
            entries = READERS[name](table)
        except SourceError as error:
            raise SourceError(f"{file.name}: {error}.") from None
        plan.entries = plan.entries | entries if name == "lifecycle" else plan.entries + entries
        plan.rejects[file.name] = sorted(table.body.rejects.items())
    return plan


class _PlanTable:
    def __init__(
        self,
        groups: list[list[Table]],
        name: str,
        source: Source,
        settings: Dataset,
        context: Context,
        known: Collection[str] | None,
    ) -> None:
        def find(table: Table) -> Header:
            present = {fold(cell) for row in table.head for cell in row}
            options = [
                [column] if column != "ds" else ["ds", "date", *map(str, settings.time)] for column in COLUMNS[name]
            ]
            self.columns = [
                next((column for column in names if fold(column) in present), names[0]) for names in options
            ]
            return find_header(table, self.columns, None, lambda table: 0)

        self.header, self.settings, self.known = choose_table(groups, find), settings, known
        self.body = Body(self.header, source, context)
        self.body.keep(~self.body.misshapen())

    def texts(self, column: str) -> list[str]:
        position = self.header.find(column)
        if position is None:
            return [""] * len(self.body.rows)
        return [ids.tidy(text).replace("\0", "") for text in self.body.column(position).to_pylist()]

    def series(self) -> list[str]:
        """From one column of whole ids, or from the dataset's own id columns. With neither, the only series."""
        for column in ("unique_id", "id"):
            if self.header.find(column) is not None:
                return self.texts(column)
        columns = [str(column) for column in self.settings.id or []]
        if columns and all(self.header.find(column) is not None for column in columns):
            parts = zip(*map(self.texts, columns), strict=True)
            return [ids.join([None if part in ("", ids.ANY) else part for part in row]) for row in parts]
        return [next(iter(self.known)) if self.known and len(self.known) == 1 else ""] * len(self.body.rows)

    def refuse(self, position: int, reason: str) -> None:
        self.body.reject(self.body.rows[[position]], lambda i: reason)

    def is_known(self, position: int, name: str) -> bool:
        if self.known is not None and name not in self.known:
            self.refuse(position, f"there is no series {excerpt(name)}")
            return False
        return True


def _overrides(table: _PlanTable) -> list[list[Any]]:
    body, calendar, bounds = table.body, table.body.context.calendar, table.settings.bounds
    time, value = (table.header.position(column) for column in table.columns)
    body.keep(matches(body.column(value), r"\S"))
    dates, values = body.dates(body.column(time)), body.numbers([value])[0].values
    # Each row gets a series number of its own, so that none is taken for the second of a repeated hour.
    stamps = to_stamps(dates, dates.index, np.arange(len(values)), calendar, calendar.timezone, at_end=False)
    chosen: dict[tuple[str, int], list[Any]] = {}
    for i, (name, reason) in enumerate(zip(table.series(), table.texts("reason"), strict=True)):
        if not dates.valid[i] or stamps[i] == NO_STAMP:
            table.refuse(i, f"{excerpt(body.text(time, body.rows[i]))} is not a date")
        elif table.is_known(i, name) and not np.isnan(values[i]):
            key = (name, int(calendar.period(stamps[i])))
            low, high = (None, None) if ids.ANY in name.split("/") else (bounds.min, bounds.max)
            if (low is not None and values[i] < low) or (high is not None and values[i] > high):
                table.refuse(i, f"{number(values[i])} is outside the dataset's `bounds`")
            elif key in chosen and chosen[key][2] != values[i]:
                table.refuse(i, f"an earlier row sets {name!r} for {calendar.name(key[1])} to {number(chosen[key][2])}")
            else:
                chosen[key] = [*key, float(values[i]), reason]
    return [chosen[key] for key in sorted(chosen)]


def _exclusions(table: _PlanTable) -> list[list[Any]]:
    first, last = read_spans(table.body)
    rows = enumerate(zip(table.series(), first.tolist(), last.tolist(), strict=True))
    every = ("", ids.ANY)
    return [
        [None if name in every else name, *days]
        for i, (name, *days) in rows
        if name in every or table.is_known(i, name)
    ]


def _lifecycle(table: _PlanTable) -> dict[str, int]:
    last = read_spans(table.body, ("end", "end"))[1].tolist()
    return {name: last[i] for i, name in enumerate(table.series()) if table.is_known(i, name)}


def _events(table: _PlanTable) -> list[list[Any]]:
    days = read_spans(table.body, (table.columns[1], table.columns[1]))[0].tolist()
    entries = []
    for i, (name, *around) in enumerate(zip(*map(table.texts, ("name", "before", "after")), strict=True)):
        if name and all(text == "" or (text.isdecimal() and len(text) < 3 and int(text) <= 60) for text in around):
            entries.append([name, days[i], *(int(text or 0) for text in around)])
        else:
            table.refuse(i, "an event needs a name, and `before` and `after` are whole days from 0 to 60")
    return entries


COLUMNS = {"overrides": ["ds", "forecast"], "exclude": ["from", "to"], "lifecycle": ["end"], "events": ["name", "ds"]}
READERS: dict[str, Callable[[_PlanTable], Any]] = {
    "overrides": _overrides,
    "exclude": _exclusions,
    "lifecycle": _lifecycle,
    "events": _events,
}

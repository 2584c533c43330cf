"""What is wanted from a table, and the steps that its layouts share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.config import Dataset, DriverSource, Source
from batchfc.domain import ids
from batchfc.errors import SourceError
from batchfc.periods.calendar import weekday
from batchfc.periods.frequency import BUSINESS_DAILY, DAY, YEARLY
from batchfc.util.arrays import Bools, Floats, Ints

from . import stamps as stamping
from .body import Body, Context
from .date_forms import Grain
from .dates import GRAINS, Dates
from .header import Column, Header

DEFAULT_ID = "unique_id"
SHARED = ""
"""The name of a driver that has no id columns, and so applies to every series."""


@dataclass
class Block:
    """One column's worth of cells, with an entry for each."""

    driver: str
    names: list[str]
    series: Ints
    stamps: Ints
    values: Floats
    rows: Ints
    blanks: "Block | None" = None
    """The cells that have a series and a date, but no number."""

    def where(self, chosen: Bools) -> "Block":
        return Block(
            self.driver, self.names, self.series[chosen], self.stamps[chosen], self.values[chosen], self.rows[chosen]
        )


@dataclass
class Request:
    """What is wanted from a table. `source` is the dataset itself, or one of its driver sources."""

    name: str
    dataset: Dataset
    source: Source

    @property
    def main(self) -> bool:
        return self.source is self.dataset

    @property
    def adds(self) -> bool:
        """Whether the table's rows add to those of other files."""
        return self.main and self.dataset.load_mode == "append"

    @property
    def finer_rows(self) -> bool:
        return bool(self.dataset.aggregate) or not self.main

    def driver_positions(self, header: Header) -> dict[str, int]:
        """Of the drivers that this table has."""
        columns = self.source.columns if isinstance(self.source, DriverSource) else {}
        found = {driver: header.find(columns.get(driver, driver)) for driver in self.dataset.all_drivers}
        return {driver: position for driver, position in found.items() if position is not None}

    @property
    def flag(self) -> str | None:
        return self.source.flag if isinstance(self.source, DriverSource) else None


def find_ids(request: Request, header: Header) -> list[int | None]:
    """One for each of the dataset's id columns; None where a driver source lacks it."""
    columns: Sequence[Column] = request.dataset.id or [DEFAULT_ID]
    own = request.source.id
    if request.main or own is None:
        return [header.find(column) if request.main or isinstance(column, str) else None for column in columns]
    if set(own) <= set(columns):
        return [header.position(column) if column in own else None for column in columns]
    if len(own) != len(columns):
        raise SourceError("its `id` must name some of the dataset's id columns, or as many columns as the dataset has")
    return [header.position(column) for column in own]


def stream_names(
    request: Request, names: list[list[str | None]], column: str | None = None, driver: bool = False
) -> list[str]:
    if all(part is None for name in names for part in name):
        return [SHARED if driver else column or request.name] * len(names)
    return [ids.join([*name, column] if request.dataset.column_a_series else name) for name in names]


def series_of(
    body: Body, positions: Sequence[int | None], has_values: Bools | None = None
) -> tuple[list[list[str | None]], Ints]:
    names, codes = body.series(positions)
    nameless = codes < 0 if has_values is None else (codes < 0) & has_values
    body.reject(body.rows[nameless], lambda i: "its id is empty, over 500 characters long, or holds a NUL character")
    return names, codes


def own_grain(dates: Dates, request: Request) -> Bools:
    """Publishers put years beside quarters and months in one column. Only the dataset's own kind is kept."""
    wanted, present = GRAINS.get(request.dataset.frequency, Grain.DAY), np.unique(dates.grain[dates.grain >= 0])
    fitting = present[present <= wanted]
    if not request.main or not len(present):
        return dates.grain >= 0
    if not len(fitting):
        found = Grain(present[0]).name.lower()
        raise SourceError(
            f'its dates name a {found} each, which is coarser than frequency = "{request.dataset.frequency}"'
        )
    labelled = fitting[fitting > Grain.DAY]
    return (dates.grain == Grain.DAY) | (dates.grain == labelled.max(initial=Grain.DAY))


def stamps_of(body: Body, request: Request, dates: Dates, index: Ints, codes: Ints) -> Ints:
    context, source = body.context, request.source
    at_end, used = source.stamp == "end", np.bincount(index, minlength=len(dates.wall)) > 0
    if request.main:
        first, week_given = context.first_load, request.dataset.week_start is not None
        context.calendar = stamping.learn(context.calendar, dates, used, first, week_given, at_end)
    zone = source.timezone or request.dataset.timezone
    if not np.isnan(dates.offset[used]).all():
        body.hints["stamps"] = "with offsets"
    return stamping.to_stamps(dates, index, codes, context.calendar, zone, at_end)


def misdated(stamps: Ints, filled: Bools, traded: Bools, context: Context) -> list[tuple[Bools, Bools, str]]:
    """For each fault: the entries that have it, those among them that are worth a reject, and the reason."""
    calendar, skipped = context.calendar, stamps == stamping.NO_STAMP
    far, judged = np.zeros(len(stamps), dtype=bool), filled & ~skipped
    far[judged] = stamping.far_off(stamps[judged], calendar.stamp_at(context.now), calendar.frequency is YEARLY)
    faults = [
        (skipped, skipped & filled, f"does not exist in {calendar.timezone}, where the clocks skipped it"),
        (far, far, "is far from all the other dates, so its year is probably mistyped"),
    ]
    if calendar.frequency is BUSINESS_DAILY:
        # An export may list closed weekends as zeros, or with drivers alone, and that is no mistake.
        weekend = weekday(stamps // DAY) >= 5
        faults.append((weekend, weekend & traded, 'is on a weekend, which frequency = "business-daily" does not have'))
    return faults


def block_of(
    driver: str, names: list[str], codes: Ints, stamps: Ints, values: Floats, rows: Ints, good: Bools
) -> Block:
    block = Block(driver, names, codes, stamps, values, rows)
    blank = np.isnan(values)
    if good.all() and not blank.any():
        return block
    filled = block.where(good & ~blank)
    filled.blanks = block.where(good & blank)
    return filled


def only_driver(request: Request) -> str:
    if len(request.dataset.all_drivers) > 1:
        raise SourceError("it has no column named after a driver; say which driver it holds with `flag` or `columns`")
    return request.dataset.all_drivers[0]

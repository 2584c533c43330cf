"""Reads a planner's workbook as overrides: those that it showed already, and its edited cells."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from batchfc.config import Config, Dataset, Source
from batchfc.config.places import is_written_workbook
from batchfc.domain.adjustments import Override
from batchfc.domain.workbook import RECORD_SHEET, ShownSheet, WorkbookRecord, by_series, shown_override, unexpired
from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import PERCENT, Context
from batchfc.ingest.sources import xlsx
from batchfc.ingest.sources.cells import Grid, Table, cell_texts, fold
from batchfc.util.wording import excerpt, some

from .edited_cells import EditedCell, SheetEdits, find_edits
from .overrides import read_overrides
from .reading import Stored
from .table import TIME, AdjustmentTable

# A spreadsheet has made a number of whatever it could. In any other text a comma or a word could mean several things.
NUMBER_OR_CHANGE = re.compile(r"[-+−]?\d+(\.\d+)?(e[-+]?\d+)?|[-+−]?\d+([.,]\d+)?\s?%")
HEADER_ROW = 1


class Owner(NamedTuple):
    """The dataset that a workbook is read for."""

    config: Config
    name: str
    stored: Stored | None

    @property
    def settings(self) -> Dataset:
        return self.config.datasets[self.name]

    @property
    def writes_it(self) -> bool:
        return is_written_workbook(self.config, str(self.settings.overrides))


class _Key(NamedTuple):
    series: str
    first: int
    last: int


@dataclass
class Copy:
    """What one copy of the workbook says."""

    vintage_id: int = 0
    earlier: list[Override] = field(default_factory=list)
    removed: list[_Key] = field(default_factory=list)
    edited: list[Override] = field(default_factory=list)
    rejects: list[tuple[int, str]] = field(default_factory=list)


def is_editable(groups: list[list[Table]]) -> bool:
    return any(ways[0].place == RECORD_SHEET for ways in groups)


def overrides_of(copies: Sequence[Copy], beside_tables: bool) -> list[Override]:
    """Those that the newest copy started from, with the edits of all copies on top.

    What a workbook showed of a table of overrides is left to that table, if tables are still read beside it.
    """
    if not copies:
        return []
    oldest_first = sorted(copies, key=lambda copy: copy.vintage_id)
    in_force = {
        _key(override): override for override in oldest_first[-1].earlier if override.from_workbook or not beside_tables
    }
    for copy in oldest_first:
        for key in copy.removed:
            in_force.pop(key, None)
        in_force |= {_key(override): override for override in copy.edited}
    return [in_force[key]._replace(from_workbook=True) for key in sorted(in_force)]


def _key(override: Override) -> _Key:
    return _Key(override.series, override.first, override.last)


def read_copy(
    data: bytes, groups: list[list[Table]], owner: Owner, context: Context, known: Collection[str] | None
) -> Copy:
    """`known` are the dataset's series. With None, any name passes."""
    if not _is_xlsx(data):
        raise SourceError("a planner's workbook must be saved as .xlsx, as only there can +20% be told from 0.2")
    sheets = {fold(ways[0].place): ways[0] for ways in groups}
    shown = _shown_for(owner, _record(sheets[RECORD_SHEET]))
    if shown is None:
        return Copy(earlier=[kept for kept in _kept_overrides(owner) if known is None or kept.series in known])
    if fold(shown.name) not in sheets:
        raise SourceError(f"it has no sheet {shown.name!r} any more; give that sheet its name back")
    edits = find_edits(sheets[fold(shown.name)], shown, known, values_are_percent=PERCENT in context.hints)
    earlier = _kept_overrides(owner) or shown.overrides
    if not (edits.cells or earlier):
        return Copy(shown.vintage_id)
    was = shown.calendar
    if was.frequency != context.calendar.frequency or was.start(0) != context.calendar.start(0):
        raise SourceError("it was written for other periods than the dataset has now; move it away, and edit a new one")
    return _Reading(shown, owner, context, known).read(earlier, edits)


def _kept_overrides(owner: Owner) -> list[Override]:
    """Those in force, if it is the job's own workbook: an old or partial copy that is saved over it undoes none."""
    if owner.stored is None or not owner.writes_it:
        return []
    return unexpired(owner.stored.overrides, owner.stored.latest_cutoff, owner.settings)


def _is_xlsx(data: bytes) -> bool:
    file = io.BytesIO(data)
    return zipfile.is_zipfile(file) and xlsx.WORKBOOK in zipfile.ZipFile(file).namelist()


def _record(sheet: Table) -> WorkbookRecord:
    try:
        return WorkbookRecord.from_cells(text for column in sheet.grid.columns for text in column.to_pylist())
    except ValueError:
        raise SourceError(
            f"its hidden sheet {RECORD_SHEET!r} is damaged, so its edits cannot be found; make them in a new workbook"
        ) from None


def _shown_for(owner: Owner, record: WorkbookRecord) -> ShownSheet | None:
    """None if the job's own workbook has no sheet for the dataset."""
    by_name = [sheet for sheet in record.sheets if sheet.dataset == owner.name]
    former = [sheet for sheet in record.sheets if sheet.dataset not in owner.config.datasets]
    # `check` does not know the id, and shows what a renamed dataset would make of the sheet.
    renamed = [sheet for sheet in former if owner.stored is None or owner.stored.dataset_id == sheet.dataset_id]
    if found := by_name or renamed:
        return found[0]
    if owner.writes_it:
        return None
    held = some([sheet.dataset for sheet in record.sheets])
    raise SourceError(f"it has no forecasts of this dataset, only of {held or 'none'}")


class _Reading:
    def __init__(self, shown: ShownSheet, owner: Owner, context: Context, known: Collection[str] | None) -> None:
        self._shown = shown
        self._owner = owner
        self._context = context
        self._known = known
        self._by_series = by_series(shown.overrides)
        self._copy = Copy(shown.vintage_id)

    def read(self, earlier: Sequence[Override], edits: SheetEdits) -> Copy:
        self._keep(earlier)
        self._change_reasons(edits)
        self._remove([cell for cell in edits.cells if not cell.text])
        self._add([cell for cell in edits.cells if cell.text])
        self._copy.rejects.sort()
        return self._copy

    def _name_now(self, series: str) -> str:
        """A series without an id column is called after its dataset, and renamed with it."""
        is_gone = self._known is not None and series not in self._known
        return self._owner.name if is_gone and series == self._shown.dataset else series

    def _current(self, override: Override) -> Override:
        return override._replace(series=self._name_now(override.series))

    def _keep(self, earlier: Sequence[Override]) -> None:
        for series, overrides in by_series(earlier).items():
            if self._known is None or self._name_now(series) in self._known:
                self._copy.earlier += map(self._current, overrides)
            else:
                self._copy.rejects.append((HEADER_ROW, f"it has overrides of {excerpt(series)}, which is gone"))

    def _change_reasons(self, edits: SheetEdits) -> None:
        """A new reason in a row without a new number is for the overrides that the row shows."""
        with_numbers = {cell.series for cell in edits.cells if cell.text}
        emptied = {self._shown_in(cell) for cell in edits.cells if not cell.text}
        for series, reason in edits.reasons.items():
            if series in with_numbers:
                continue
            in_row = {shown_override(self._by_series.get(series, []), period) for period in self._shown.periods}
            for override in in_row - emptied:
                if override:
                    self._copy.edited.append(self._current(override)._replace(reason=reason))

    def _shown_in(self, cell: EditedCell) -> Override | None:
        if cell.period is None:
            return None
        return shown_override(self._by_series.get(cell.series, []), cell.period)

    def _remove(self, emptied: Sequence[EditedCell]) -> None:
        """A cell that showed no override may have been given one since."""
        for cell in emptied:
            if override := self._shown_in(cell):
                self._copy.removed.append(_key(self._current(override)))
            elif cell.period is not None:
                self._copy.removed.append(_Key(self._name_now(cell.series), cell.period, cell.period))

    def _add(self, filled: Sequence[EditedCell]) -> None:
        """As the rows of a table of overrides, so that the same rules hold for both."""
        cells = list(self._readable(filled))
        if not cells:
            return
        columns = [
            ["unique_id", *(self._name_now(cell.series) for cell in cells)],
            [TIME, *self._dates(cells)],
            ["forecast", *(cell.text.replace(",", ".") for cell in cells)],
            ["reason", *(cell.reason for cell in cells)],
        ]
        rows = Table.of(Grid([cell_texts(column) for column in columns]), "", has_header=True)
        settings = self._owner.settings
        source = Source(source=self._shown.name, decimal=".")
        table = AdjustmentTable([[rows]], [TIME, "forecast"], source, settings, self._context, self._known)
        self._copy.edited += read_overrides(table)
        for number, reason in table.body.rejects.items():
            self._reject(cells[number - HEADER_ROW - 1], reason)

    def _readable(self, cells: Sequence[EditedCell]) -> Iterator[EditedCell]:
        for cell in cells:
            if NUMBER_OR_CHANGE.fullmatch(cell.text):
                yield cell
            else:
                self._reject(cell, f"{excerpt(cell.text)} is neither a number nor a change such as +20%")

    def _dates(self, cells: Sequence[EditedCell]) -> list[str]:
        periods = self._shown.periods
        label_of = dict(zip(periods, self._context.calendar.labels(periods), strict=True))
        return [cell.header if cell.period is None else label_of[cell.period] for cell in cells]

    def _reject(self, cell: EditedCell, reason: str) -> None:
        self._copy.rejects.append((cell.row, f"under {cell.header}, {reason}"))

"""The cells of a workbook's sheets, as calamine reads them. A child process may run this, so it imports little."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, CellError

from batchfc.errors import SourceError

from .cell_text import cell_text

# A spreadsheet keeps time as a fraction of a day, so 01:00 can come back as 00:59:59.999.
CLOCK_ERROR = timedelta(milliseconds=5)
STRAY_CELL = (
    "it needs too much memory, most likely for a stray cell far from the table; find that with Ctrl+End and delete it"
)


class Sheet(NamedTuple):
    """Only the rows and columns that hold something, numbered from 0."""

    rows: list[int]
    columns: dict[int, list[str]]


@contextmanager
def opened(data: bytes) -> Iterator[CalamineWorkbook]:
    try:
        yield CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError as error:
        # calamine has a limit of its own, of gigabytes, and no type of error for it.
        if "limit exceeded" in str(error):
            raise SourceError(STRAY_CELL) from None
        raise SourceError(f"the workbook cannot be opened ({error}); save it as .xlsx, without a password") from None


def read_sheet_names(data: bytes) -> list[str]:
    with opened(data) as book:
        return book.sheet_names


def read_all_sheets(data: bytes) -> dict[str, Sheet]:
    with opened(data) as book:
        return {name: sheet_of(book, name) for name in book.sheet_names}


def read_one_sheet(data: bytes, name: str) -> Sheet:
    with opened(data) as book:
        return sheet_of(book, name)


def sheet_of(book: CalamineWorkbook, name: str) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is None:
        return Sheet([], {})
    # The rows begin at the sheet's top, but the columns at the first that is used.
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    filled = {number: row for number, row in enumerate(rows) if row.count("") < len(row)}
    columns = {}
    _, first_column = sheet.start
    for number, cells in enumerate(zip(*filled.values(), strict=True), start=first_column):
        if cells.count("") < len(cells):
            columns[number] = _texts(cells)
    return Sheet(list(filled), columns)


def _texts(cells: tuple[Any, ...]) -> list[str]:
    # Most columns hold nothing that only a spreadsheet has, and are spared the look at each cell.
    if {CellError, datetime}.isdisjoint(map(type, cells)):
        return list(map(cell_text, cells))
    return list(map(_spreadsheet_text, cells))


def _spreadsheet_text(value: Any) -> str:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime) and value < datetime.max - CLOCK_ERROR:
        value += CLOCK_ERROR
    return cell_text(value)

"""Writes workbooks: cells by their type, and a table as a sheet that can be read as it opens."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from batchfc.errors import BatchfcError
from batchfc.util.arrays import Floats, Ints

from .columns import FORECAST_COLUMN, typed
from .rounding import MAX_DECIMALS, decimals_by_series, decimals_for, rounded

# Excel's limits.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_SHEET_NAME_LENGTH = 31
NOT_IN_SHEET_NAMES = re.compile(r"[\[\]:*?/\\']")
RESERVED_SHEET_NAME = "history"
FIRST_DAY = date(1900, 3, 1)
"""Excel has no dates before 1900, and programs disagree about that year's first two months."""

DAY_FORMAT = "yyyy-mm-dd"
TIME_FORMAT = "yyyy-mm-dd hh:mm"
DATA_COLUMNS = ("y", "value")
"""Their numbers were delivered and not estimated, so they are shown in full."""
HEADER_STYLE = {"bold": True, "bg_color": "#E8ECF1", "bottom": 1}
# Clear of the filter's button.
RIGHT_HEADER_STYLE = HEADER_STYLE | {"align": "right", "indent": 2}
# In characters.
MIN_WIDTH = 9
MAX_WIDTH = 60
MARGIN = 2
FILTER_BUTTON = 3


class Book:
    def __init__(self) -> None:
        import xlsxwriter

        self._file = io.BytesIO()
        self._book = xlsxwriter.Workbook(self._file, {"in_memory": True, "remove_timezone": True})
        self._styles: dict[str, Any] = {}

    def add_sheet(self, wanted_name: str, rows: int = 1, columns: int = 1) -> Any:
        """Under the nearest name that is allowed and free."""
        if rows > MAX_ROWS or columns > MAX_COLUMNS:
            size = f"{rows:,} rows" if rows > MAX_ROWS else f"{columns:,} columns"
            raise BatchfcError(f"{size} do not fit in a worksheet. Choose .csv or .parquet, or one dataset.")
        taken = {RESERVED_SHEET_NAME, *(sheet.name.lower() for sheet in self._book.worksheets())}
        stem = NOT_IN_SHEET_NAMES.sub("_", wanted_name)
        name = stem[:MAX_SHEET_NAME_LENGTH]
        number = 1
        while name.lower() in taken:
            number += 1
            ending = f" {number}"
            name = stem[: MAX_SHEET_NAME_LENGTH - len(ending)] + ending
        return self._book.add_worksheet(name)

    def style(self, **properties: Any) -> Any:
        key = repr(properties)
        if key not in self._styles:
            self._styles[key] = self._book.add_format(properties)
        return self._styles[key]

    def finished(self) -> bytes:
        self._book.close()
        return self._file.getvalue()


def write_cell(sheet: Any, row: int, column: int, value: Any, style: Any = None) -> None:
    """By type, as XlsxWriter's own `write` would take some texts for formulas or links."""
    if isinstance(value, str):
        sheet.write_string(row, column, value, style)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif isinstance(value, date) and value.toordinal() < FIRST_DAY.toordinal():
        sheet.write_string(row, column, value.isoformat(), style)
    elif isinstance(value, date):
        sheet.write_datetime(row, column, value, style)
    elif value is not None and math.isfinite(value):
        sheet.write_number(row, column, value, style)


def date_format(value: date) -> str:
    return TIME_FORMAT if isinstance(value, datetime) else DAY_FORMAT


def width_for(texts: Iterable[str], at_least: int = MIN_WIDTH) -> int:
    longest = max(map(len, texts), default=0)
    return min(max(longest + MARGIN, at_least), MAX_WIDTH)


def add_long_sheet(book: Book, frame: pd.DataFrame, name: str) -> Any:
    sheet = book.add_sheet(name, len(frame) + 1)
    table = typed(frame)
    forecast_decimals = decimals_by_series(frame) if "forecast" in frame else None
    for position, header in enumerate(table.column_names):
        column = table[header]
        is_estimate = pa.types.is_floating(column.type) and header not in DATA_COLUMNS
        if not is_estimate:
            width = _write_as_they_are(book, sheet, position, column.to_pylist())
        elif forecast_decimals is not None and FORECAST_COLUMN.fullmatch(header):
            values = rounded(column.to_numpy(), forecast_decimals)
            width = _write_numbers(book, sheet, position, values, forecast_decimals)
        else:
            values = column.to_numpy()
            width = _write_numbers(book, sheet, position, values, decimals_for(np.abs(values)))
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        write_cell(sheet, 0, position, header, book.style(**(RIGHT_HEADER_STYLE if is_number else HEADER_STYLE)))
        sheet.set_column(position, position, max(width, len(header) + MARGIN + FILTER_BUTTON))
    key_columns = table.column_names.index("unique_id") + 1 if "unique_id" in frame else 0
    sheet.freeze_panes(1, key_columns)
    sheet.autofilter(0, 0, len(frame), table.num_columns - 1)
    return sheet


def _write_as_they_are(book: Book, sheet: Any, position: int, values: Sequence[Any]) -> int:
    """Returns the width that they need."""
    first = next((value for value in values if value is not None), None)
    shown_as = date_format(first) if isinstance(first, date) else None
    style = book.style(num_format=shown_as, align="left") if shown_as else None
    for row, value in enumerate(values, start=1):
        write_cell(sheet, row, position, value, style)
    if shown_as:
        return width_for([shown_as])
    return width_for(str(value) for value in set(values) if value is not None)


def _write_numbers(book: Book, sheet: Any, position: int, values: Floats, decimals: Ints) -> int:
    """Each is shown with its number of decimals. Returns the width that they need."""
    styles = [book.style(num_format=f"#,##0.{'0' * count}".rstrip(".")) for count in range(MAX_DECIMALS + 1)]
    for row, (value, count) in enumerate(zip(values.tolist(), decimals.tolist(), strict=True), start=1):
        write_cell(sheet, row, position, value, styles[count])
    # Of those with as many decimals, the longest is the largest or the smallest.
    texts = []
    for count in np.unique(decimals).tolist():
        alike = values[decimals == count]
        texts += [f"{extreme.reduce(alike):,.{count}f}" for extreme in (np.fmin, np.fmax)]
    return width_for(texts)

"""Frames as CSV, workbook or Parquet files."""

import io
import sys
from pathlib import Path

import pandas as pd

from batchfc.errors import BatchfcError, UsageError
from batchfc.util.wording import spreadsheet_text

MAX_SHEET_ROWS = 1_048_575
"""Excel's limit, less the header."""
COLUMN_WIDTH = 14


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """For a spreadsheet to open, so no text in it passes for a formula."""
    text_columns = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    texts = {name: frame[name].map(spreadsheet_text) for name in text_columns}
    return frame.assign(**texts).to_csv(index=False).encode()


def workbook_bytes(frame: pd.DataFrame, sheet_name: str) -> bytes:
    import xlsxwriter

    if len(frame) > MAX_SHEET_ROWS:
        raise BatchfcError(
            f"{len(frame):,} rows do not fit in a worksheet. Export to .csv or .parquet, or one --dataset."
        )
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet(sheet_name)
        sheet.write_row(0, 0, list(frame), book.add_format({"bold": True}))
        for column, name in enumerate(frame):
            # Cell by cell and by type, as `write` would take some texts for formulas or links.
            for row, cell in enumerate(frame[name].tolist(), 1):
                if isinstance(cell, str):
                    sheet.write_string(row, column, cell)
                elif not pd.isna(cell):
                    sheet.write(row, column, cell)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(frame.columns) - 1, COLUMN_WIDTH)
    return out.getvalue()


def write(frame: pd.DataFrame, path: Path | None, table: str) -> None:
    """To a file, which appears whole or not at all; or without a path to stdout, unaltered, for programs."""
    if path is None:
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
        sys.stdout.flush()
        return
    data = _file_bytes(frame, path, table)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        unfinished.write_bytes(data)
        unfinished.replace(path)
    except OSError as error:
        raise BatchfcError(f"{path} cannot be written: {error.strerror}.") from None


def _file_bytes(frame: pd.DataFrame, path: Path, table: str) -> bytes:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return csv_bytes(frame)
    if suffix == ".xlsx":
        return workbook_bytes(frame, table)
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    raise UsageError(f"{path}: the name must end in .csv, .xlsx or .parquet.")

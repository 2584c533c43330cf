"""Frames as CSV, workbook or Parquet files."""

import io
import sys
from pathlib import Path

import pandas as pd

from batchfc.errors import BatchfcError, UsageError
from batchfc.util.wording import spreadsheet_text

MAX_SHEET_ROWS = 1_048_575


def csv_bytes(frame: pd.DataFrame) -> bytes:
    texts = {
        name: frame[name].map(spreadsheet_text) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])
    }
    return frame.assign(**texts).to_csv(index=False).encode()


def workbook_bytes(frame: pd.DataFrame, sheet: str) -> bytes:
    import xlsxwriter

    if len(frame) > MAX_SHEET_ROWS:
        raise BatchfcError(
            f"{len(frame):,} rows do not fit in a worksheet. Export to .csv or .parquet, or one --dataset."
        )
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        page = book.add_worksheet(sheet)
        page.write_row(0, 0, list(frame), book.add_format({"bold": True}))
        for j, name in enumerate(frame):
            # Cell by cell and by type, as `write` would take some texts for formulas or links.
            for i, cell in enumerate(frame[name].tolist(), 1):
                if isinstance(cell, str):
                    page.write_string(i, j, cell)
                elif not pd.isna(cell):
                    page.write(i, j, cell)
        page.freeze_panes(1, 0)
        page.set_column(0, len(frame.columns) - 1, 14)
    return out.getvalue()


def write(frame: pd.DataFrame, path: Path | None, table: str) -> None:
    """To stdout, exactly, for programs. A file appears whole or not at all, so nothing that watches it sees half."""
    if path is None:
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
        sys.stdout.flush()
        return
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".xlsx", ".parquet"):
        raise UsageError(f"{path}: the name must end in .csv, .xlsx or .parquet.")
    data = (
        csv_bytes(frame)
        if suffix == ".csv"
        else workbook_bytes(frame, table)
        if suffix == ".xlsx"
        else frame.to_parquet(index=False)
    )
    unfinished = path.with_name(f".{path.name}.part")
    try:
        unfinished.write_bytes(data)
        unfinished.replace(path)
    except OSError as error:
        raise BatchfcError(f"{path} cannot be written: {error.strerror}.") from None

"""Frames as CSV, workbook or Parquet files."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from batchfc.errors import BatchfcError, UsageError
from batchfc.util.atomic import replace_file
from batchfc.util.wording import spreadsheet_text

from .workbook import Book, add_long_sheet


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """For a spreadsheet to open, so no text in it passes for a formula."""
    text_columns = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    texts = {name: _as_spreadsheet_text(frame[name]) for name in text_columns}
    return frame.assign(**texts).rename(columns=spreadsheet_text).to_csv(index=False).encode()


def _as_spreadsheet_text(column: pd.Series) -> pd.Series:
    """Each different cell is looked at once."""
    escaped = {cell: text for cell in column.unique() if (text := spreadsheet_text(cell)) is not cell}
    return column.mask(column.isin(escaped), column.map(escaped)) if escaped else column


def is_workbook(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".xlsx"


def file_bytes(frame: pd.DataFrame, path: Path, table: str) -> bytes:
    """In the format that the path's ending names."""
    if is_workbook(path):
        book = Book()
        add_long_sheet(book, frame, table)
        return book.finished()
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return csv_bytes(frame)
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    raise UsageError(f"{path}: the name must end in .csv, .xlsx or .parquet.")


def parquet_bytes(table: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def write(frame: pd.DataFrame, path: Path | None, table: str) -> None:
    """To a file, which appears whole or not at all; or without a path to stdout, unaltered, for programs."""
    if path is None:
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
        sys.stdout.flush()
        return
    data = file_bytes(frame, path, table)
    with writing(path):
        replace_file(path, data)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the file in the message of any expected failure."""
    try:
        yield
    except (OSError, BatchfcError) as error:
        raise BatchfcError(f"{path} cannot be written: {getattr(error, 'strerror', error)}.") from None

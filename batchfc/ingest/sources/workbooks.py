"""A workbook's sheets as tables.

calamine allocates the whole rectangle around a sheet's cells, and aborts the process if it cannot. One stray cell can
make that gigabytes, so a sheet that is not known to be compact is read in a child process with bounded memory.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook

from batchfc.config import Source
from batchfc.errors import SourceError
from batchfc.util import isolation
from batchfc.util.wording import some

from . import xlsx
from .cells import Grid, Table, UnreadableTable, fold
from .sheets import STRAY_CELL, Sheet, opened, read_all_sheets, read_one_sheet, read_sheet_names, sheet_of

XLSB_WORKBOOK = "xl/workbook.bin"
ODS_CONTENT = "content.xml"
WORKBOOK_PARTS = {xlsx.WORKBOOK, XLSB_WORKBOOK, ODS_CONTENT}
MAX_SECONDS = 1800
"""For a child process to read a sheet."""
# Enough for the largest rectangle that an .xls can have.
MIN_MEMORY = 768 << 20
MEMORY_PER_BYTE = 40
"""What a child process may use besides, for each byte of the unpacked workbook."""
MAX_SHEETS_LISTED = 12
ODS_ERROR_CELL = re.compile(rb'office:string-value=""(?=[^<>]*calcext:value-type="error")')
T = TypeVar("T")


def sheet_tables(data: bytes, source: Source) -> list[Table]:
    """The sheet that the source names, or else all."""
    if not data.startswith(b"PK"):
        return _whole_workbook(data, len(data), source)
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = unpacked_size(archive)
    if ODS_CONTENT in archive.namelist():
        return _whole_workbook(_with_ods_errors(data, archive), size, source)
    with opened(data) as book:
        names = _chosen(book.sheet_names, source)
        if XLSB_WORKBOOK in archive.namelist():
            return [_isolated_table(data, size, name) for name in names]
        try:
            return list(_xlsx_tables(book, names, data, archive, size))
        except (KeyError, ParseError, NotImplementedError) as error:
            raise SourceError(f"the workbook is damaged ({error}); save it again") from None


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _chosen(names: list[str], source: Source) -> list[str]:
    if source.sheet is None:
        return names
    wanted = fold(str(source.sheet))
    chosen = [name for number, name in enumerate(names, 1) if source.sheet == number or fold(name) == wanted]
    if not chosen:
        raise SourceError(f"it has no sheet {source.sheet!r}; it has {some(names, MAX_SHEETS_LISTED)}")
    return chosen


def _whole_workbook(data: bytes, size: int, source: Source) -> list[Table]:
    """For .xls and .ods, which are read in one go, as calamine parses every sheet on opening them."""
    try:
        sheets = _isolated(read_all_sheets, data, size=size)
    except SourceError:
        # The sheet that failed may not be needed.
        names = _isolated(read_sheet_names, data, size=size)
        return [_isolated_table(data, size, name) for name in _chosen(names, source)]
    return [Table.of(_grid(sheets[name]), name) for name in _chosen(list(sheets), source)]


def _xlsx_tables(
    book: CalamineWorkbook, names: list[str], data: bytes, archive: zipfile.ZipFile, size: int
) -> Iterator[Table]:
    parts = xlsx.sheet_parts(archive)
    compact = set()
    marked = {}
    for name in parts.keys() & names:
        xml = archive.read(parts[name])
        if xlsx.is_compact(xml):
            compact.add(name)
        marked_xml = xlsx.mark_uncalculated(xml, archive)
        if marked_xml != xml:
            marked[parts[name]] = marked_xml
    if marked:
        data = _repacked(archive, marked)
    with opened(data) if marked else nullcontext(book) as marked_book:
        for name in names:
            if name in compact:
                table = Table.of(_grid(sheet_of(marked_book, name)), name)
            else:
                table = _isolated_table(data, size, name)
            if name in parts:
                table.percent_cells = partial(xlsx.percent_cells, archive, parts[name])
                table.percent_label_cells = partial(xlsx.percent_label_cells, archive, parts[name])
            yield table


def _with_ods_errors(data: bytes, archive: zipfile.ZipFile) -> bytes:
    """Makes calamine read the text that an error cell shows, by removing the empty value that LibreOffice gives it."""
    content, error_count = ODS_ERROR_CELL.subn(b"", archive.read(ODS_CONTENT))
    return _repacked(archive, {ODS_CONTENT: content}) if error_count else data


def _repacked(archive: zipfile.ZipFile, changed: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, changed.get(name) or archive.read(name))
    return packed.getvalue()


def _isolated_table(data: bytes, size: int, name: str) -> Table:
    try:
        sheet = _isolated(read_one_sheet, data, name, size=size)
    except SourceError as error:
        return UnreadableTable(name, error)
    return Table.of(_grid(sheet), name)


def _isolated(read: Callable[..., T], *arguments: Any, size: int) -> T:
    """Reads in a child process, whose memory is bounded by `size`, which is the workbook's when unpacked."""
    try:
        return isolation.call(read, *arguments, seconds=MAX_SECONDS, max_bytes=MIN_MEMORY + MEMORY_PER_BYTE * size)
    except isolation.ChildFailed as error:
        raise SourceError(f"{STRAY_CELL} (the reader {error})") from None


def _grid(sheet: Sheet) -> Grid:
    """Puts the empty rows and columns back, so that positions are those that the spreadsheet shows."""
    if not sheet.rows:
        return Grid([])
    height = sheet.rows[-1] + 1
    width = max(sheet.columns) + 1
    # Each column gets one blank at its end, which all the empty rows take.
    blank_index = len(sheet.rows)
    order = np.full(height, blank_index)
    order[sheet.rows] = np.arange(len(sheet.rows))
    columns = [pa.repeat("", height)] * width
    for number, texts in sheet.columns.items():
        columns[number] = pa.array([*texts, ""], pa.string()).take(order)
    return Grid(columns)

"""Opens what a source's bytes turn out to be: gzip, zip, a workbook, Parquet or text."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from batchfc.config import Source
from batchfc.errors import SourceError
from batchfc.wording import some

from ..limits import MOST_BYTES, TOO_BIG
from .cells import Grid, Table, cell_texts
from .delimited import text_tables
from .header import fold

WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def tables_in(data: bytes, source: Source) -> list[list[Table]]:
    """For each sheet or member, the ways to read it, likeliest first."""
    try:
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as stream:
                # Seeking unpacks without keeping anything, so a huge file is refused before it fills the memory.
                if stream.seek(MOST_BYTES + 1) > MOST_BYTES:
                    raise SourceError(TOO_BIG)
            data = gzip.decompress(data)
        return list(_opened(data, source))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise SourceError(f"it is damaged or incomplete ({error}); export it again") from None


def _opened(data: bytes, source: Source) -> Iterator[list[Table]]:
    if data.startswith(b"PAR1"):
        yield [_parquet(data)]
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        yield from _sheets(data, source)
    elif data.startswith(b"PK\x03\x04"):
        archive = _archive(data)
        yield from _sheets(data, source) if WORKBOOK_PARTS & set(archive.namelist()) else _members(archive, source)
    else:
        yield text_tables(data, source)


def _archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise SourceError(TOO_BIG)
    return archive


def _members(archive: zipfile.ZipFile, source: Source) -> Iterator[list[Table]]:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    names = [name for name in names if name.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls"))] or names
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise SourceError("the archive is encrypted; unpack it first")
    for name in [name for name in names if name == source.sheet] or names:
        data = archive.read(name)
        workbook = name.lower().endswith((".xlsx", ".xls"))
        if data.startswith(b"PK\x03\x04"):
            _archive(data)
        for ways in _sheets(data, source) if workbook else [text_tables(data, source)] if data.strip() else []:
            for table in ways:
                table.place = table.place or name
            yield ways


def _sheets(data: bytes, source: Source) -> Iterator[list[Table]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        if source.sheet is not None:
            names = [
                name for i, name in enumerate(names, 1) if source.sheet == i or fold(str(source.sheet)) == fold(name)
            ]
            if not names:
                raise SourceError(f"it has no sheet {source.sheet!r}; it has {some(book.sheet_names, 12)}")
        for name in names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield [Table.of(Grid([cell_texts(column) for column in zip(*rows, strict=True)]), name)]
    except CalamineError as error:
        raise SourceError(f"the workbook cannot be opened ({error}); save it again without a password") from None


def _parquet(data: bytes) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(data))
    sizes = sum(file.metadata.row_group(i).total_byte_size for i in range(file.metadata.num_row_groups))
    if max(sizes, 4 * file.metadata.num_rows * file.metadata.num_columns) > MOST_BYTES:
        raise SourceError(TOO_BIG)
    return arrow_table(file.read())


def arrow_table(table: Any) -> Table:
    def texts(column: Any) -> Any:
        if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
            return pa.chunked_array([cell_texts(column.to_pylist())])
        return pc.fill_null(column.cast(pa.string()), "")

    parts = [
        [cell_texts([name]), *texts(column).chunks]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return Table.of(Grid.joined(parts), "", has_header=True)

"""Opens what a source's bytes turn out to be: gzip, zip, a workbook, Parquet or text."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator

import pyarrow as pa

from batchfc.config import Source
from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_BYTES, TOO_BIG

from .arrow import arrow_table
from .cells import Table
from .delimited import text_tables
from .workbooks import WORKBOOK_PARTS, sheet_tables

WORKBOOK_SUFFIXES = (".xlsx", ".xls")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)


def tables_in(data: bytes, source: Source) -> list[list[Table]]:
    """For each sheet or member, the ways to read it, likeliest first."""
    try:
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as stream:
                # Seeking unpacks without keeping anything, so a huge file is refused before it fills the memory.
                if stream.seek(MAX_BYTES + 1) > MAX_BYTES:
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
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise SourceError(TOO_BIG)
    return archive


def _members(archive: zipfile.ZipFile, source: Source) -> Iterator[list[Table]]:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    names = [name for name in names if name.lower().endswith(TABLE_SUFFIXES)] or names
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise SourceError("the archive is encrypted; unpack it first")
    for name in [name for name in names if name == source.sheet] or names:
        for ways in _member(name, archive.read(name), source):
            for table in ways:
                table.place = table.place or name
            yield ways


def _member(name: str, data: bytes, source: Source) -> list[list[Table]]:
    if data.startswith(b"PK\x03\x04"):
        _archive(data)
    if name.lower().endswith(WORKBOOK_SUFFIXES):
        return _sheets(data, source)
    return [text_tables(data, source)] if data.strip() else []


def _sheets(data: bytes, source: Source) -> list[list[Table]]:
    return [[table] for table in sheet_tables(data, source)]


def _parquet(data: bytes) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(data))
    sizes = sum(file.metadata.row_group(i).total_byte_size for i in range(file.metadata.num_row_groups))
    if max(sizes, 4 * file.metadata.num_rows * file.metadata.num_columns) > MAX_BYTES:
        raise SourceError(TOO_BIG)
    return arrow_table(file.read())

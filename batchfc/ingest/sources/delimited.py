"""Text files: which separator they use, and their cells."""

import csv
import io
import re
from collections import Counter
from functools import partial
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from batchfc.config import Source
from batchfc.errors import SourceError

from .cells import HEAD_ROWS, Grid, Table, cell_texts, matches

# In order of preference: a comma is the likeliest to be there for another reason.
SEPARATORS = "\t;|,"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 4 << 20


def text_tables(data: bytes, source: Source) -> list[Table]:
    """The text under each plausible separator, the most regular first."""
    data = _decoded(data, source.encoding).encode()
    sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    if not sample.strip():
        raise SourceError("it is empty")
    if re.match(r"\s*<(!doctype|html|head|body|\?xml|h1|title|!--)", sample, re.IGNORECASE):
        raise SourceError("it is a web page, not a table; the export has probably failed")
    ranked = []
    for separator in source.separator or SEPARATORS:
        head = _parse(sample, separator, HEAD_ROWS)
        widths = Counter(len(row) for row in head if len(row) > 1)
        width, rows = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        spaced = f'{separator} "' in sample
        ranked.append((rows, Table("", head, partial(_grid, data, separator, width, spaced), separator)))
    ranked.sort(key=lambda item: -item[0])
    return [table for rows, table in ranked if rows] or [ranked[-1][1]]


def _decoded(data: bytes, encoding: str | None) -> str:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise SourceError(f"it is not text in {encoding} ({error}); correct `encoding`") from None
    readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    # The library's own ranking goes by language, and on a table of figures it can take valid UTF-8 for Windows-1252.
    best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if best is None:
        raise SourceError("it is not text in UTF-8, UTF-16 or Windows-1252; set `encoding`")
    return str(best)


def _parse(text: str, separator: str, most: int) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), most))


def _grid(data: bytes, separator: str, width: int, spaced_quotes: bool) -> Grid:
    """Arrow reads the rows of the usual width. The others, such as titles and notes, are put back in their places."""
    odd: dict[int, list[str]] = {}

    def keep(row: Any) -> str:
        odd[row.number - 1] = next(iter(_parse(row.text, separator, 1)), [])
        return "skip"

    names = [str(i) for i in range(width)]
    try:
        regular = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 25),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=keep
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise SourceError(f"it cannot be split into rows, perhaps for an unclosed quote ({error})") from None
    columns = regular.columns
    count = regular.num_rows + len(odd)
    if odd:
        order = np.full(count, -1)
        order[list(odd)] = np.arange(regular.num_rows, count)
        order[order < 0] = np.arange(regular.num_rows)
        widest = max(len(row) for i, row in odd.items() if i < HEAD_ROWS) if min(odd) < HEAD_ROWS else 0
        columns += [pa.chunked_array([pa.repeat("", regular.num_rows)])] * (widest - width)
        extras = [cell_texts(row[j] if j < len(row) else "" for row in odd.values()) for j in range(len(columns))]
        columns = [
            pa.chunked_array([*a.chunks, b], pa.string()).take(order) for a, b in zip(columns, extras, strict=True)
        ]
    if b'"' in data:
        _refuse_swallowed_rows(columns, separator, width)
    if spaced_quotes:
        columns = [pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1") for column in columns]
    filled = {i: max((j + 1 for j, cell in enumerate(row) if cell.strip()), default=0) for i, row in odd.items()}
    counts = {i: len(row) if len(row) < width else filled[i] for i, row in odd.items()}
    return Grid(columns, counts, not data.endswith((b"\n", b"\r")))


def _refuse_swallowed_rows(columns: list[Any], separator: str, width: int) -> None:
    """A quote that is never closed makes one cell of all the rows after it, and they would be lost without a word."""
    for column in columns:
        for row in np.flatnonzero(matches(column, r"[\r\n]")).tolist():
            lines = [line.split(separator) for line in column[row].as_py().splitlines()[1:]]
            if any(len(cells) == width > 1 and sum(map(_is_figures, cells)) > 1 for cells in lines):
                raise SourceError(
                    f"row {row + 1} opens a quote that runs on over the rows after it; close or remove it"
                )


def _is_figures(cell: str) -> bool:
    return 0 < len(cell) <= 3 * sum(map(str.isdigit, cell))

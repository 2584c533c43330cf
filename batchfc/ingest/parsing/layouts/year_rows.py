"""Tables with a row for each year and a column for each month, quarter or week."""

import numpy as np
import pyarrow as pa

from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import Body, Context
from batchfc.ingest.parsing.dates import GRAINS
from batchfc.ingest.parsing.header import Header, find_header
from batchfc.ingest.parsing.request import Block, Request, block_of, find_ids, series_of, stamps_of, stream_names
from batchfc.ingest.sources.cells import Table, matches
from batchfc.util.wording import excerpt


def has_year_rows(request: Request) -> bool:
    return request.main and request.source.layout == "wide" and "time" in request.source.model_fields_set


def _parts_of_a_year(names: list[str], request: Request, context: Context) -> list[int]:
    """A column for the whole year, or for quarters beside months, is none."""
    wanted = GRAINS.get(request.dataset.frequency)
    readings = (context.date_reader.readings(f"2004 {name}").values() if name.strip() else () for name in names)
    return [j for j, found in enumerate(readings) if any(one.grain == wanted for one in found)]


def year_rows_header(request: Request, context: Context, table: Table) -> Header:
    def with_most_parts(table: Table) -> int:
        return max(range(len(table.head)), key=lambda i: len(_parts_of_a_year(table.head[i], request, context)))

    source = request.source
    header = find_header(table, [*source.time, *(source.id or [])], source.header_row, with_most_parts)
    if not _parts_of_a_year(header.names, request, context):
        raise SourceError(
            "no column is headed by a part of the year, such as Jan or Q1; remove `time` if they are dates"
        )
    return header


def year_rows_blocks(body: Body, request: Request) -> list[Block]:
    header = body.header
    year, parts = header.position(request.source.time[0]), _parts_of_a_year(header.names, request, body.context)
    body.keep(matches(body.column(year), r"^\s*\d"))
    body.keep(~body.misshapen())
    values = np.concatenate([numbers.values for numbers in body.numbers(parts)])
    names, codes = series_of(body, find_ids(request, header))
    labels = [f"{text.strip()} {header.names[j]}" for j in parts for text in body.column(year).to_pylist()]
    dates, codes, rows = (
        body.dates(pa.array(labels, pa.string())),
        np.tile(codes, len(parts)),
        np.tile(body.rows, len(parts)),
    )
    undated = np.flatnonzero(~dates.valid & ~np.isnan(values))
    body.reject(rows[undated], lambda i: f"{excerpt(labels[undated[i]])} is not a date")
    good = dates.valid & (codes >= 0)
    stamps = stamps_of(body, request, dates, dates.index[good], codes[good])
    return [block_of("", stream_names(request, names), codes[good], stamps, values[good], rows[good], good[good])]

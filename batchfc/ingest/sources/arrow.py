"""Typed columns, as Parquet files and data frames have them, as a table of text."""

import json
import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cell_text import MAX_WHOLE_FLOAT
from .cells import Grid, Table, cell_texts

# Files outlive the pandas that wrote them, and pandas 3 no longer knows these names of frequencies.
RENAMED_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
# The A of A-JUN, but not the letters of its month.
ONE_LETTER_UNIT = re.compile(r"(?<![A-Za-z-])[A-Z]\b")


def arrow_table(table: pa.Table) -> Table:
    pandas_metadata = table.schema.pandas_metadata or {}
    pandas_notes = {notes.get("field_name"): notes for notes in pandas_metadata.get("columns", [])}
    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        column = _as_written(column, field, pandas_notes.get(field.name, {}))
        columns.append([cell_texts([field.name]), *_texts(column).chunks])
    return Table.of(Grid.joined(columns), "", has_header=True)


def _as_written(column: pa.ChunkedArray, field: pa.Field, pandas_notes: dict[str, Any]) -> pa.ChunkedArray:
    """Restores what Parquet's own types cannot say: that integers count periods, and the zone of timestamps."""
    if pa.types.is_dictionary(column.type):
        decoded = [chunk.dictionary_decode() for chunk in column.chunks]
        column = pa.chunked_array(decoded, column.type.value_type)
    if frequency := _period_frequency(column.type, field, pandas_notes):
        return _period_starts(column, frequency)
    zone = (pandas_notes.get("metadata") or {}).get("timezone")
    # The notes can outlast a change of the column, so a local zone in the column's own type comes first.
    if zone and pa.types.is_timestamp(column.type) and column.type.tz in (None, "UTC"):
        return column.cast(pa.timestamp(column.type.unit, zone))
    return column


def _period_frequency(kind: pa.DataType, field: pa.Field, pandas_notes: dict[str, Any]) -> str | None:
    # Arrow knows pandas' type only once pandas has registered it. Until then, it is in the field's metadata.
    if getattr(kind, "extension_name", None) == "pandas.period":
        return kind.freq
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    noted = re.fullmatch(r"period\[(.+)\]", str(pandas_notes.get("numpy_type")))
    return noted[1] if noted and pa.types.is_integer(kind) else None


def _period_starts(column: pa.ChunkedArray, frequency: str) -> pa.ChunkedArray:
    import pandas as pd

    frequency = ONE_LETTER_UNIT.sub(lambda unit: RENAMED_FREQUENCIES.get(unit[0], unit[0]), frequency)
    ordinals = pc.fill_null(column.cast(pa.int64()), pd.NaT.value).to_numpy()
    # pandas warns that periods of business days are deprecated, which a file's reader can do nothing about.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time
    return pa.chunked_array([pa.array(starts)])


def _texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's cast is fast, so it is used wherever it writes what a person would."""
    kind = column.type
    if pa.types.is_floating(kind):
        return _float_texts(column)
    if _casts_well(kind):
        return pc.fill_null(column.cast(pa.string()), "")
    return pa.chunked_array([cell_texts(column.to_pylist())])


def _casts_well(kind: pa.DataType) -> bool:
    types = pa.types
    is_text = types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)
    is_number = types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind)
    return is_text or is_number or types.is_timestamp(kind) or types.is_date(kind) or types.is_time(kind)


def _float_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of whole ids turns into floats as soon as one is missing, and Arrow gives long ones an exponent."""
    values = column.to_numpy().astype(float, copy=False)
    whole = (values == np.trunc(values)) & (np.abs(values) < MAX_WHOLE_FLOAT)
    integers = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~whole)
    # From the column's own type, so that a float32 0.1 does not become 0.10000000149.
    fractions = pc.if_else(whole | np.isnan(values), None, column)
    return pc.coalesce(integers.cast(pa.string()), fractions.cast(pa.string()), "")

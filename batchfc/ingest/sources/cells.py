"""A table as a grid of text, whatever it was saved as. Nothing is converted yet, so 007 and NA stay what they are."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from batchfc.errors import SourceError
from batchfc.util.arrays import Bools, Ints

from .cell_text import cell_text

HEAD_ROWS = 300
"""How far down a table its header is looked for."""
UNCALCULATED = "is a formula with no stored value"
"""Such a cell of a workbook holds its name and then this."""
Texts = Any
"""An Arrow array of strings, without nulls."""


def fold(name: str) -> str:
    """The form in which names are compared, so that they match whatever their case, spacing or Unicode form."""
    normalised = unicodedata.normalize("NFKC", name)
    spaced = re.sub(r"[_\ufeff\u200b]", " ", normalised)
    return " ".join(spaced.casefold().split())


def cell_texts(values: Iterable[Any]) -> Texts:
    return pa.array([cell_text(value) for value in values], pa.string())


def distinct(texts: Texts) -> tuple[Texts, Ints]:
    """The different texts, and which of them each cell holds. Whatever is slow is then done once for each.

    Cells come through here to be read as dates, ids or numbers, so this is where those without a value are refused.
    """
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    encoded = pc.dictionary_encode(texts)
    refuse_uncalculated(encoded.dictionary)
    return encoded.dictionary, encoded.indices.to_numpy()


def refuse_uncalculated(texts: Texts) -> None:
    found = texts.filter(pc.match_substring(texts, UNCALCULATED))
    if len(found):
        raise SourceError(f"{found[0].as_py()}; open the workbook in a spreadsheet program and save it")


def matches(texts: Texts, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern), dtype=bool)


@dataclass
class Grid:
    """Row i of each column is row i + 1 as a spreadsheet shows the file."""

    columns: list[Texts]
    field_counts: dict[int, int] = field(default_factory=dict)
    """For text files, the rows with more or fewer fields than the rest."""
    ends_mid_line: bool = False

    @classmethod
    def joined(cls, chunks_by_column: Sequence[Sequence[Texts]]) -> "Grid":
        return cls([pa.chunked_array(chunks, pa.string()) for chunks in chunks_by_column])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def rows(self, indices: Sequence[int] | Ints) -> list[list[str]]:
        taken = pa.array(indices, pa.int64())
        columns = [column.take(taken).to_pylist() for column in self.columns]
        return [list(row) for row in zip(*columns, strict=True)]


@dataclass
class Table:
    """One way to see a file as a table: a sheet, a member of an archive, or text under one separator."""

    place: str
    """The name of the sheet or member, if it is one."""
    head: list[list[str]]
    """The first rows, which are enough to tell whether the rest is worth loading."""
    load: Callable[[], Grid]
    separator: str | None = None
    """None where cells are typed, so that a point in a plain number is certainly a decimal point."""
    has_header: bool = False
    """The first row is known to be the header."""
    percent_cells: Callable[[], set[tuple[int, int]]] = set
    """Finds the grid's (row, column) of each number that an .xlsx shows as a percentage, and so holds 0.2 for 20%."""
    percent_label_cells: Callable[[], set[tuple[int, int]]] = set
    """The same for each that it shows with a percent sign but unscaled, and so holds 20 for 20%."""

    @classmethod
    def of(cls, grid: Grid, place: str, has_header: bool = False) -> "Table":
        head = grid.rows(range(min(len(grid), HEAD_ROWS)))
        return cls(place, head, load=lambda: grid, has_header=has_header)

    @cached_property
    def grid(self) -> Grid:
        return self.load()


class UnreadableTable(Table):
    """A sheet that fails only whoever looks into it, so that the workbook's other sheets can still be used."""

    def __init__(self, place: str, error: SourceError) -> None:
        self.place = place
        self.error = error

    def __getattr__(self, name: str) -> Any:
        if name in ("head", "load"):
            raise self.error
        raise AttributeError(name)

"""Reads columns of numbers, settling one decimal mark for all of them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import Texts, distinct, matches
from batchfc.util.arrays import Bools, Floats

from .number_forms import BAD_CELL, Marks, read_cell

MAX_MAGNITUDE = 1e100
# A word after the number is the column's unit only if nearly all cells have it; else 5k would be read as 5.
MIN_SHARE_WITH_UNIT = 0.95
# Cells that show the decimal mark settle it only if they are more than this share of those that it changes.
# One mistyped cell must not multiply all the others by a thousand.
MIN_SHARE_OF_EVIDENCE = 0.05


@dataclass
class Numbers:
    values: Floats
    """NaN where a cell is missing or bad."""
    bad: Bools
    marks: dict[str, int]
    """How often each symbol or word stood in for a number."""
    decimal: str | None
    """The decimal mark, if the cells showed it."""
    percent: bool = False
    """Most of the filled cells were written with a percent sign."""


def read_numbers(
    columns: list[Texts], separator: str | None, marks: Marks, decimal: str | None, hint: str | None
) -> list[Numbers]:
    """Reads the columns under the config's `decimal`, or else the mark that their cells show.

    `separator` is None for typed cells. `hint` is the mark of the source's earlier files.
    """
    read = [_Column(column, marks, typed=separator is None) for column in columns]
    decimal = decimal or _settle_decimal(read, separator, hint)
    return [column.under(decimal) for column in read]


class _Column:
    """A column read under both decimal marks."""

    def __init__(self, texts: Texts, marks: Marks, typed: bool) -> None:
        self.texts = texts
        self.marks = Counter[str]()
        self.percent_signs = 0
        self.with_point = np.full(len(texts), np.nan)
        self.with_comma = np.full(len(texts), np.nan)
        self.missing = np.zeros(len(texts), dtype=bool)

        unread = np.ones(len(texts), dtype=bool)
        is_mark = np.zeros(len(texts), dtype=bool)
        if marks:
            is_mark = np.asarray(pc.is_in(texts, pa.array(list(marks), pa.string())))
        # Nearly every cell is a plain number, which Arrow reads at once.
        for decimal in (".", ","):
            if unread.any():
                plain = unread & ~is_mark & matches(texts, rf"^-?\d+([{decimal}]\d+)?([eE][-+]?\d\d?)?$")
                self._read_plain(plain, decimal, typed)
                unread &= ~plain
        if unread.any():
            self._read_one_by_one(unread, marks)
        for values in (self.with_point, self.with_comma):
            values[np.abs(values) >= MAX_MAGNITUDE] = np.nan

    def _read_plain(self, plain: Bools, decimal: str, typed: bool) -> None:
        cells = self.texts if plain.all() else self.texts.filter(plain)
        if decimal == ".":
            values = np.asarray(pc.cast(cells, pa.float64()))
            self.with_point[plain] = values
            self.with_comma[plain] = values if typed else _as_thousands(cells, values, ".")
        else:
            values = np.asarray(pc.cast(pc.replace_substring(cells, ",", "."), pa.float64()))
            self.with_comma[plain] = values
            self.with_point[plain] = _as_thousands(cells, values, ",")

    def _read_one_by_one(self, chosen: Bools, marks: Marks) -> None:
        texts, index = distinct(self.texts.filter(chosen))
        cells = [read_cell(text, marks) for text in texts.to_pylist()]
        units = Counter[str]()
        for cell, count in zip(cells, np.bincount(index).tolist(), strict=True):
            if cell.mark:
                self.marks[cell.mark] += count
            if not cell.missing:
                units[cell.unit] += count
            if cell.percent:
                self.percent_signs += count
        plain_count = len(chosen) - int(chosen.sum())
        needed = MIN_SHARE_WITH_UNIT * (units.total() + plain_count)
        cells = [BAD_CELL if cell.unit and units[cell.unit] < needed else cell for cell in cells]
        self.with_point[chosen] = np.array([cell.with_point for cell in cells])[index]
        self.with_comma[chosen] = np.array([cell.with_comma for cell in cells])[index]
        self.missing[chosen] = np.array([cell.missing for cell in cells])[index]

    def under(self, decimal: str | None) -> Numbers:
        values = self.with_comma if decimal == "," else self.with_point
        filled = ~self.missing
        mostly_percent = 2 * self.percent_signs > int(filled.sum())
        return Numbers(values, bad=np.isnan(values) & filled, marks=self.marks, decimal=decimal, percent=mostly_percent)

    def undecided(self) -> Bools:
        """The cells that are different numbers under the two marks, as 1.234 is."""
        return np.abs(self.with_point - self.with_comma) > 0

    def suggests_thousands(self) -> bool:
        """Whether the undecided cells are nearer the whole numbers if a point groups thousands: 1.034 beside 987."""
        undecided = self.undecided()
        whole = self.with_point[self.with_point == self.with_comma]
        whole = whole[whole != 0]
        if not undecided.any() or not len(whole):
            return False
        typical = _log_size(whole)
        with_point = _log_size(self.with_point[undecided])
        with_comma = _log_size(self.with_comma[undecided])
        return with_comma > with_point and abs(with_comma - typical) < abs(with_point - typical)


def _log_size(values: Floats) -> float:
    return np.log(np.median(np.abs(values)))


def _as_thousands(cells: Texts, as_decimals: Floats, mark: str) -> Floats:
    """The values of plain numbers if their mark groups thousands. NaN where it stands in the wrong place for that."""
    has_mark = np.asarray(pc.match_substring(cells, mark), dtype=bool)
    is_grouped = matches(cells, rf"^-?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
    thousands = np.where(is_grouped, np.round(as_decimals * 1000), np.nan)
    return np.where(has_mark, thousands, as_decimals)


def _settle_decimal(columns: list[_Column], separator: str | None, hint: str | None) -> str | None:
    """None where nothing shows the mark, and a point will do."""
    only_point = 0
    only_comma = 0
    undecided = 0
    for column in columns:
        fits_point = ~np.isnan(column.with_point)
        fits_comma = ~np.isnan(column.with_comma)
        only_point += int((fits_point & ~fits_comma).sum())
        only_comma += int((fits_comma & ~fits_point).sum())
        undecided += int(column.undecided().sum())
    shown = None
    if only_point or only_comma:
        shown = "," if only_comma > only_point else "."
    if not undecided or abs(only_point - only_comma) > MIN_SHARE_OF_EVIDENCE * undecided:
        return shown
    if hint:
        return hint
    # Files that are separated by commas come from places that write a decimal point, unless their sizes say otherwise.
    if separator in (",", None) and shown != "," and not any(column.suggests_thousands() for column in columns):
        return None
    column = next(column for column in columns if column.undecided().any())
    example = column.texts[int(column.undecided().argmax())].as_py().strip()
    raise SourceError(
        f'in numbers such as {example!r} the mark could be decimal or thousands; set decimal = "." or ","'
    )

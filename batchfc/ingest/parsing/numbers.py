"""Reads columns of numbers, settling one decimal mark for all of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from batchfc.errors import SourceError
from batchfc.ingest.sources.cells import SUPERSCRIPTS, Texts, distinct, matches
from batchfc.util.arrays import Bools, Floats

LARGEST = 1e100
MISSING = re.compile(
    r"(\.{1,4}|:|-+|#?n[/.]?a\.?|nan|null|none|\\n|x|/|\[[a-z]\]|\((na|x|d|s)\))( +@?[a-z]{1,3})?", re.IGNORECASE
)
TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺₪฿₫₴₦₱]|[A-Z]{3}|Rp\.?|Rs\.?|kr\.?|zł|Kč|Ft|Fr\.)"
# Publishers' footnote letters. k, m and bn are left out: they would change the value.
FLAG = r"(?: (?!bn)[bcdefinprsuvxz]{1,3}| ?[epr]| [EPR]| ?@[A-Z]| ?[*†‡]+| ?\([a-zA-Z]{1,2}\)| ?\[[a-zA-Z]{1,2}\])"
NUMBER = re.compile(
    rf"'?(?P<less>< ?)?(?P<before>[-+(]? ?{CURRENCY}? ?[-+(]? ?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][-+]?\d{1,3})?"
    rf"(?P<after>[-)]?(?: ?(?:%|{CURRENCY}))?(?: ?[-)])?){FLAG}?"
    r"(?P<unit> ?[^\W\d][\w/°.]{0,11}| ?°[CF]?)??"
)
GROUPED = r"(\d*|[1-9]\d{{0,2}}([{0} '])\d{{3}}(\2\d{{3}})*|[1-9]\d?(,\d\d)+,\d{{3}})({1}\d*)?"
WITH_POINT = re.compile(GROUPED.format(",", r"\."))
WITH_COMMA = re.compile(GROUPED.format(".", ",").replace(r"(,\d\d)+,", r"(\.\d\d)+\."))


class Cell(NamedTuple):
    """Its value under each decimal mark; NaN where it cannot be read so."""

    with_point: float = np.nan
    with_comma: float = np.nan
    missing: bool = False
    mark: str = ""
    unit: str = ""
    percent: bool = False


@dataclass
class Numbers:
    values: Floats
    """NaN where a cell is missing or bad."""
    bad: Bools
    marks: dict[str, int]
    decimal: str | None
    """The decimal mark, if the cells showed it."""
    percent: bool = False
    """Most of the filled cells were written with a percent sign."""


def read_cell(text: str, marks: Mapping[str, float | str]) -> Cell:
    text = text.strip()
    if text in marks:
        meaning = marks[text]
        return Cell(missing=True, mark=text) if isinstance(meaning, str) else Cell(meaning, meaning, mark=text)
    plain = unicodedata.normalize("NFKC", SUPERSCRIPTS.sub("", text)).translate(str.maketrans("−–—’", "---'"))
    if not plain or MISSING.fullmatch(plain):
        return Cell(missing=True, mark=text.split(" ")[0])
    if re.fullmatch(rf"{CURRENCY} *-|- *{CURRENCY}", plain):
        # How a spreadsheet's accounting format shows zero.
        return Cell(0.0, 0.0)
    if plain.lower() in TRUTH:
        return Cell(TRUTH[plain.lower()], TRUTH[plain.lower()], mark=text)
    match = NUMBER.fullmatch(plain) if len(plain) < 60 else None
    signs = re.sub(r"[^-+()]", "", match["before"] + match["after"]) if match else ""
    if not match or signs not in ("", "+", "-", "()"):
        return Cell()
    # "<1" lies between 0 and 1, and the middle is least wrong.
    factor = (-1 if signs in ("-", "()") else 1) * (0.5 if match["less"] else 1)
    values = [
        factor * float(re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".") + (match["power"] or ""))
        if pattern.fullmatch(match["digits"])
        else np.nan
        for mark, pattern in ((".", WITH_POINT), (",", WITH_COMMA))
    ]
    mark = text if match["less"] else ""
    unit = (match["unit"] or "").strip()
    return Cell(values[0], values[1], mark=mark, unit=unit, percent="%" in match["after"])


def is_number(text: str) -> bool:
    cell = read_cell(text, {})
    return not (cell.unit or (np.isnan(cell.with_point) and np.isnan(cell.with_comma)))


def read_numbers(
    columns: list[Texts], separator: str | None, marks: Mapping[str, float | str], decimal: str | None, hint: str | None
) -> list[Numbers]:
    """`separator` is None for typed cells. `hint` is the mark of the source's earlier files."""
    read = [_Column(column, marks, typed=separator is None) for column in columns]
    shown = decimal or _settle(read, separator, hint)
    results = []
    for column in read:
        values = column.with_comma if shown == "," else column.with_point
        filled = ~column.missing
        percent = 2 * column.percent_signs > int(filled.sum())
        results.append(Numbers(values, np.isnan(values) & filled, column.marks, shown, percent))
    return results


class _Column:
    def __init__(self, texts: Texts, marks: Mapping[str, float | str], typed: bool) -> None:
        self.texts = texts
        self.marks = Counter[str]()
        self.percent_signs = 0
        self.with_point = np.full(len(texts), np.nan)
        self.with_comma = np.full(len(texts), np.nan)
        self.missing = np.zeros(len(texts), dtype=bool)
        left = np.ones(len(texts), dtype=bool)
        special = np.asarray(pc.is_in(texts, pa.array(list(marks), pa.string()))) if marks else ~left
        # Nearly every cell is a plain number, which Arrow reads at once.
        for mark, own, other in ((".", self.with_point, self.with_comma), (",", self.with_comma, self.with_point)):
            plain = left & ~special & matches(texts, rf"^-?\d+([{mark}]\d+)?([eE][-+]?\d\d?)?$") if left.any() else left
            cells = texts if plain.all() else texts.filter(plain)
            values = np.asarray(pc.cast(cells if mark == "." else pc.replace_substring(cells, ",", "."), pa.float64()))
            own[plain] = values
            left = left & ~plain
            if typed and mark == ".":
                other[plain] = values
            else:
                thousands = np.where(
                    matches(cells, rf"^-?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"), np.round(values * 1000), np.nan
                )
                other[plain] = np.where(np.asarray(pc.match_substring(cells, mark), dtype=bool), thousands, values)
        if left.any():
            self._read_rest(left, marks)
        for values in (self.with_point, self.with_comma):
            values[np.abs(values) >= LARGEST] = np.nan

    def _read_rest(self, left: Bools, marks: Mapping[str, float | str]) -> None:
        texts, index = distinct(self.texts.filter(left))
        cells = [read_cell(text, marks) for text in texts.to_pylist()]
        units = Counter[str]()
        for cell, count in zip(cells, np.bincount(index).tolist(), strict=True):
            self.marks.update({cell.mark: count} if cell.mark else {})
            units[cell.unit] += 0 if cell.missing else count
            self.percent_signs += count if cell.percent else 0
        # A word after the number is the column's unit only if nearly all cells have it; else 5k would be read as 5.
        filled = units.total() + len(left) - int(left.sum())
        cells = [cell if not cell.unit or units[cell.unit] >= 0.95 * filled else Cell() for cell in cells]
        read = np.array([cell[:3] for cell in cells])[index]
        self.with_point[left], self.with_comma[left], self.missing[left] = read.T


def _settle(columns: list[_Column], separator: str | None, hint: str | None) -> str | None:
    points = sum(int((~np.isnan(c.with_point) & np.isnan(c.with_comma)).sum()) for c in columns)
    commas = sum(int((np.isnan(c.with_point) & ~np.isnan(c.with_comma)).sum()) for c in columns)
    open_cells = [np.abs(c.with_point - c.with_comma) > 0 for c in columns]
    undecided = sum(int(cells.sum()) for cells in open_cells)
    evidence = None
    if points or commas:
        evidence = "," if commas > points else "."
    # One mistyped cell must not multiply all the others by a thousand.
    if not undecided or abs(points - commas) > 0.05 * undecided:
        return evidence
    if hint:
        return hint
    # Files that are separated by commas come from places that write a decimal point, unless their sizes say otherwise.
    if separator in (",", None) and evidence != "," and not any(map(_suggests_thousands, columns, open_cells)):
        return None
    column, cells = next(pair for pair in zip(columns, open_cells, strict=True) if pair[1].any())
    example = column.texts[int(cells.argmax())].as_py().strip()
    raise SourceError(
        f'in numbers such as {example!r} the mark could be decimal or thousands; set decimal = "." or ","'
    )


def _suggests_thousands(column: _Column, undecided: Bools) -> bool:
    """As 987 beside 1.034 does."""
    whole = np.abs(column.with_point[column.with_point == column.with_comma])
    if not undecided.any() or not (whole > 0).any():
        return False
    typical = np.log(np.median(whole[whole > 0]))
    as_point, as_comma = (np.log(np.median(np.abs(v[undecided]))) for v in (column.with_point, column.with_comma))
    return as_comma > as_point and abs(as_comma - typical) < abs(as_point - typical)

"""What one cell means as a number, under either decimal mark. Choosing the mark is for the table as a whole."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from batchfc.ingest.sources.cell_text import SUPERSCRIPTS

MAX_NUMBER_LENGTH = 59
PLAIN_SIGNS = str.maketrans("−–—’", "---'")
MISSING = re.compile(
    r"(\.{1,4}|:|-+|#?n[/.]?a\.?|nan|null|none|\\n|x|/|\[[a-z]\]|\*+|\((na|x|d|s)\))( +@?[a-z]{1,3})?", re.IGNORECASE
)
TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺₪฿₫₴₦₱]|[A-Z]{3}|Rp\.?|Rs\.?|kr\.?|zł|Kč|Ft|Fr\.)"
# Publishers' footnote letters. k, m and bn are left out: they would change the value.
FLAG = r"(?: (?!bn)[bcdefinprsuvxz]{1,3}| ?[epr]| [EPR]| ?@[A-Z]| ?[*†‡#]+| ?\([a-zA-Z]{1,2}\)| ?\[[a-zA-Z]{1,2}\])"
# What publishers write after the newest figures.
REMARK = r"(?i:\(?(?:provisional|preliminary|estimated?|revised|final|vorläufig|provisoire|voorlopig)\)?)"
NUMBER = re.compile(
    rf"'?(?P<less>< ?)?(?P<before>[-+(]? ?{CURRENCY}? ?[-+(]? ?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][-+]?\d{1,3})?"
    rf"(?P<after>[-)]?(?: ?(?:%|{CURRENCY}))?(?: ?[-)])?){FLAG}?(?: +{REMARK})?"
    r"(?P<unit> ?[^\W\d][\w/°.]{0,11}| ?°[CF]?)??"
)
PLAIN = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,20})?")
# How a spreadsheet's accounting format shows zero.
ACCOUNTING_ZERO = re.compile(rf"{CURRENCY} *-|- *{CURRENCY}")
SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}

Marks = Mapping[str, float | str]
"""The config's `marks`: texts that stand for a number, or for a missing value."""


def _digits_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    ungrouped = r"\d*"
    in_threes = rf"[1-9]\d{{0,2}}(?P<gap>[{grouping} '])\d{{3}}((?P=gap)\d{{3}})*"
    indian = rf"[1-9]\d?([{grouping}]\d\d)+[{grouping}]\d{{3}}"  # 12,34,567
    return re.compile(rf"({ungrouped}|{in_threes}|{indian})([{decimal}]\d*)?")


DIGITS_BY_DECIMAL = {".": _digits_pattern(".", grouping=","), ",": _digits_pattern(",", grouping=".")}


class Cell(NamedTuple):
    """Its value under each decimal mark; NaN where it cannot be read so."""

    with_point: float = math.nan
    with_comma: float = math.nan
    missing: bool = False
    mark: str = ""
    """Its text, if that is a symbol or a word that was given a meaning."""
    unit: str = ""
    percent: bool = False


BAD_CELL = Cell()


def read_cell(text: str, marks: Marks) -> Cell:
    text = text.strip()
    if text in marks:
        meaning = marks[text]
        if isinstance(meaning, str):
            return Cell(missing=True, mark=text)
        return Cell(meaning, meaning, mark=text)
    plain = unicodedata.normalize("NFKC", SUPERSCRIPTS.sub("", text)).translate(PLAIN_SIGNS)
    if not plain or MISSING.fullmatch(plain):
        symbol, _, _ = text.partition(" ")
        return Cell(missing=True, mark=symbol)
    if ACCOUNTING_ZERO.fullmatch(plain):
        return Cell(0.0, 0.0)
    truth = TRUTH.get(plain.lower())
    if truth is not None:
        return Cell(truth, truth, mark=text)
    match = NUMBER.fullmatch(plain) if len(plain) <= MAX_NUMBER_LENGTH else None
    return _number_cell(match, text) if match else BAD_CELL


def _number_cell(match: re.Match[str], text: str) -> Cell:
    signs = re.sub(r"[^-+()]", "", match["before"] + match["after"])
    if signs not in SIGNS:
        return BAD_CELL
    factor: float = SIGNS[signs]
    if match["less"]:
        # "<1" lies between 0 and 1, and the middle is least wrong.
        factor /= 2
    return Cell(
        with_point=factor * _magnitude(match, "."),
        with_comma=factor * _magnitude(match, ","),
        mark=text if match["less"] else "",
        unit=(match["unit"] or "").strip(),
        percent="%" in match["after"],
    )


def _magnitude(match: re.Match[str], decimal: str) -> float:
    if not DIGITS_BY_DECIMAL[decimal].fullmatch(match["digits"]):
        return math.nan
    ungrouped = re.sub(rf"[^\d{decimal}]", "", match["digits"])
    return float(ungrouped.replace(",", ".") + (match["power"] or ""))


def is_number(text: str) -> bool:
    """Whether it is one under either decimal mark, and has no unit."""
    if PLAIN.fullmatch(text):
        return True
    cell = read_cell(text, {})
    unreadable = math.isnan(cell.with_point) and math.isnan(cell.with_comma)
    return not unreadable and not cell.unit

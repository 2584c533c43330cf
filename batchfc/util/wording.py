"""Numbers and lists as people read them."""

import math
import re
from collections.abc import Sequence


def number(value: float | None, signed: bool = False, like: float = 0) -> str:
    """Whole from 1,000 up, and otherwise about four significant digits: of `like`, if given, so a column lines up."""
    if value is None or not math.isfinite(value):
        return "–"
    if 1e-4 <= abs(like) < 1e13:
        decimals = max(3 - math.floor(math.log10(abs(like))), 0)
        if not (rounded := round(value, decimals)):
            return "0"
        return ("−" if rounded < 0 else "+" if signed else "") + f"{abs(rounded):,.{decimals}f}"
    size, sign = abs(value), "−" if value < 0 else "+" if signed else ""
    if size < 1e-12:
        return "0"
    if size >= 1e13 or size < 1e-4:
        return f"{sign}{size:.3g}"
    if size >= 999.95:
        return f"{sign}{size:,.0f}"
    return sign + f"{size:.{(3 if size >= 1 else 2) - math.floor(math.log10(size))}f}".rstrip("0").rstrip(".")


def percent(value: float | None, signed: bool = False, tenths_below: float = 100) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    text = f"{abs(value):,.{int(abs(value) < tenths_below - 0.05)}f}"
    return ("" if text == "0.0" else "−" if value < 0 else "+" if signed else "") + text + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 or noun.endswith("s") else "s")


def some(names: Sequence[str], most: int = 3) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def quoted(names: Sequence[str], most: int = 3) -> str:
    """For names that may hold commas themselves."""
    return some([f"“{name}”" for name in names[:most]] + list(names[most:]), most)


def excerpt(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[:most] + "…")


def duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(int(seconds // length), unit)
    return counted(int(seconds), "second")


def spreadsheet_text(cell: object) -> object:
    """A spreadsheet would run a CSV cell that starts like a formula. After an apostrophe it is text."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"(?![-+]?\d+(\.\d+)?$)[=+\-@\t\r]", cell) else cell

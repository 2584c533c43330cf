"""Joins a date that is spread over several columns, such as year and month, into one text."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from batchfc.ingest.sources.cells import Texts, fold, matches

PARTS = {
    "year": r"year|yr|jahr|ann|año|anio|ano|jaar|fy",
    "quarter": r"q$|qtr|quart|trim",
    "month": r"mon|mois|mes|maand|mm$",
    "week": r"week|wk|kw|woche|semaine|semana",
    "day": r"day|tag|jour|d[ií]a|dd$",
    "hour": r"hour|hr|he$|stunde|heure|hora",
}
WHOLE = r"^\s*(\d{1,2})(?:\.0+)?\s*$"


def join_time(columns: Sequence[Texts], headers: Sequence[str], frequency: str) -> Texts:
    if len(columns) == 1:
        return columns[0]
    kinds = [next((kind for kind, words in PARTS.items() if re.match(words, fold(header))), None) for header in headers]
    if kinds[-1] is None and frequency == "hourly":
        kinds[-1] = "hour"
    elif kinds[-1] is None and len(kinds) == 2 and frequency in ("weekly", "quarterly"):
        # Quarters can be labelled by a month too, and then some are above 4.
        by_month = frequency == "quarterly" and matches(columns[1], r"^\s*(0?[5-9]|1[0-2])\s*$").any()
        kinds[-1] = "month" if by_month else frequency.removesuffix("ly")
    parts = list(zip(kinds, columns, strict=True))
    if None not in kinds:
        parts.sort(key=lambda part: list(PARTS).index(str(part[0])))
    spelling = {"quarter": r"Q\1", "week": r"W\1", "hour": r"\1:00"}
    texts = [pc.replace_substring_regex(column, WHOLE, spelling.get(str(kind), r"\1")) for kind, column in parts]
    texts[0] = pc.replace_substring_regex(_filled_down(texts[0], matches(texts[-1], r"\S")), r"^(\d{4})\.0+$", r"\1")
    return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*texts, " "))


def _filled_down(column: Texts, wanted: np.ndarray) -> Texts:
    """Publishers often write the year only beside its first month."""
    rows, written = np.arange(len(column)), matches(column, r"\S")
    above = np.maximum.accumulate(np.where(written, rows, 0)) if len(rows) else rows
    return column.take(pa.array(np.where(wanted, above, rows)))

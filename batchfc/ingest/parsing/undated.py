"""Tells data with a bad date, which is a reject, from titles, units, totals and notes, which go quietly."""

import re
from collections.abc import Sequence

import numpy as np

from batchfc.ingest.sources.cells import Texts, fold, matches
from batchfc.util.arrays import Bools, Ints
from batchfc.util.wording import excerpt

from .body import MAX_REJECTS_KEPT, Body
from .number_forms import is_number

TOTAL = re.compile(
    r"^\W*((grand|sub)\W?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|insgesamt|average|mean|ytd)\b"
    r"|\btotal\W*$"
)
# As in "Janury 2020".
WORD_AND_YEAR = re.compile(r"\w{3,9}\W+\d{2,4}")
MAX_ROWS_EXAMINED = 2 * MAX_REJECTS_KEPT
"""Any further undated rows that have figures count as bad."""


def reject_undated(body: Body, dated: Bools, times: Texts, values: Sequence[int], id_columns: Sequence[int]) -> None:
    """`dated` and `times` have an element for each row in play. `values` and `id_columns` are positions."""
    suspects = _undated_with_figures(body, dated, values)
    if not len(suspects):
        return
    examined = suspects[:MAX_ROWS_EXAMINED]
    rows = body.grid.rows(body.rows[examined])
    labels = times.take(examined).to_pylist()
    data = _from_first_to_last(dated)
    bad = []
    for at, row, label in zip(examined.tolist(), rows, labels, strict=True):
        has_id = bool(id_columns) and all(row[position].strip() for position in id_columns)
        among_data = at in data or (has_id and at >= data.stop)
        if _was_meant_as_data(body, row, label.strip(), values, among_data):
            bad.append(at)
    bad += suspects[MAX_ROWS_EXAMINED:].tolist()
    body.reject(body.rows[bad], lambda i: _why_undated(times[bad[i]].as_py().strip()))


def _undated_with_figures(body: Body, dated: Bools, values: Sequence[int]) -> Ints:
    undated = np.flatnonzero(~dated)
    has_figures = np.zeros(len(undated), dtype=bool)
    for position in values:
        has_figures |= matches(body.column(position).take(undated), r"\d")
    return undated[has_figures]


def _from_first_to_last(dated: Bools) -> range:
    found = np.flatnonzero(dated)
    return range(found[0], found[-1] + 1) if len(found) else range(0)


def _was_meant_as_data(body: Body, row: list[str], label: str, values: Sequence[int], among_data: bool) -> bool:
    """`label` is what the row has in place of a date."""
    cells = [fold(cell) for cell in row]
    repeats_header = cells == [fold(name) for name in body.header.names[: len(cells)]]
    has_number = any(is_number(row[position]) for position in values if position < len(row))
    if repeats_header or not has_number:
        return False
    is_total = any(TOTAL.search(cell) for position, cell in enumerate(cells) if position not in values)
    return _resembles_a_date(label) or (among_data and not is_total)


def _resembles_a_date(label: str) -> bool:
    if not label or TOTAL.search(fold(label)):
        return False
    mostly_figures = 2 * sum(map(str.isdigit, label)) >= len(label)
    return mostly_figures or bool(WORD_AND_YEAR.fullmatch(label))


def _why_undated(text: str) -> str:
    if not text:
        return "it has no date"
    return f"{excerpt(text)} is not a date, or not in the column's format (see `date_format`)"

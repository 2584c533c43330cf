"""Tells a text file that stops in mid-row, as an upload that broke off does, from one that only lacks a line break."""

import re

import numpy as np
import pyarrow.compute as pc

from batchfc.util.arrays import Ints

from .body import Body

ENDING = "ending"
"""The hint that says how the source's last file ended."""
LINE_BREAK = "line break"
MID_LINE = "mid-line"

MIN_ROWS_TO_COMPARE = 3
# One digit fewer is ordinary, as 9 after 10 is.
MIN_DIGITS_LOST = 2
MAX_ROWS_COMPARED = 2000


def ending_hint(body: Body) -> dict[str, str]:
    if body.header.table.separator is None:
        return {}
    return {ENDING: MID_LINE if body.grid.ends_mid_line else LINE_BREAK}


def looks_cut_short(body: Body, usual_ending: str | None) -> bool:
    """Where the source's files end in a line break, the last row must be plainly whole. Elsewhere, not plainly cut."""
    grid = body.grid
    last_row = len(grid) - 1
    earlier_rows = body.rows[body.rows < last_row]
    is_a_footnote = not len(body.rows) or body.rows[-1] < last_row - 1
    if not grid.ends_mid_line or is_a_footnote:
        return False
    position = _last_named_column(body)
    last_cell = body.text(position, last_row)
    others = _comparable_cells(body, earlier_rows, last_row, position)
    if usual_ending == LINE_BREAK:
        return not others or len(last_cell) < max(map(len, others))
    is_reject = last_row + 1 in body.rejects
    is_whole_number = re.fullmatch(r"-?[1-9]\d*", last_cell)
    if is_reject or not is_whole_number or len(others) < MIN_ROWS_TO_COMPARE:
        return False
    return _whole_digits(last_cell) <= min(map(_whole_digits, others)) - MIN_DIGITS_LOST


def _last_named_column(body: Body) -> int:
    last = len(body.grid.columns) - 1
    named = [position for position, name in enumerate(body.header.names) if name]
    return min(named[-1], last) if named else last


def _comparable_cells(body: Body, rows: Ints, last_row: int, position: int) -> list[str]:
    """The column's cells in rows that begin as the last one does, which are its own series', or else in any row."""
    first_column = body.grid.columns[0]
    begins_alike = pc.equal(first_column.take(rows), first_column[last_row])
    alike = rows[np.asarray(begins_alike)]
    chosen = alike if len(alike) >= MIN_ROWS_TO_COMPARE else rows
    cells = body.grid.columns[position].take(chosen[-MAX_ROWS_COMPARED:]).to_pylist()
    return [cell.strip() for cell in cells if cell.strip()]


def _whole_digits(cell: str) -> int:
    """How many digits a number has before its decimals. A mark is taken to be the decimal one."""
    whole = re.match(r"-?(\d*)", cell)
    return len(whole[1]) if whole else 0

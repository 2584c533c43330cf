"""Reads dates before their frequency is known, and settles the order of day and month."""

from contextlib import suppress

import numpy as np

from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.date_choice import MIN_SHARE_OF_BEST, ORDERS
from batchfc.ingest.parsing.date_forms import DAY_FIRST, YEAR_FIRST
from batchfc.ingest.parsing.dates import NOT_A_DATE, Dates, read_dates
from batchfc.ingest.sources.cells import Texts
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAY, QUARTERLY
from batchfc.util.wording import excerpt

from .proposal import Proposal
from .questions import Certainty, Interview, Question

CLEAR_LEAD_IN_EVENNESS = 2


def _read(texts: Texts, context: Context, date_format: str | None) -> Dates:
    """Labels such as 20201 are quarters if all of them can be, and a quarterly calendar has them read so."""
    calendar = Calendar(QUARTERLY, year_start=context.calendar.year_start)
    return read_dates(texts, calendar, context.now.year, date_format)


def read_in_any_order(texts: Texts, context: Context) -> Dates:
    try:
        return _read(texts, context, None)
    except SourceError:
        return _read(texts, context, DAY_FIRST)


def settle_dates(texts: Texts, context: Context, interview: Interview, proposal: Proposal) -> Dates:
    """Day and month are told apart by which order reads more of the dates, or spaces them far more evenly."""
    if given := interview.given_one("date_format"):
        proposal.set("date_format", given, "How the dates are written.")
        return _read(texts, context, given)
    with suppress(SourceError):
        dates = _read(texts, context, None)
        if dates.order is None:
            return dates
    readings = {order: _read(texts, context, order) for order in ORDERS}
    counts = {order: np.count_nonzero(dates.grain != NOT_A_DATE) for order, dates in readings.items()}
    orders = [order for order in ORDERS if counts[order] >= MIN_SHARE_OF_BEST * max(counts.values())]
    if len(orders) == 1:
        return readings[orders[0]]

    unevenness = {order: _unevenness(readings[order]) for order in orders}
    even = [order for order in orders if unevenness[order] < CLEAR_LEAD_IN_EVENNESS * min(unevenness.values())]
    fullest = [order for order in even if counts[order] == max(counts[other] for other in even)]
    fullest = [order for order in fullest if _runs_through_midnights(readings[order])] or fullest
    # Hardly anyone puts a two-digit year first.
    likely = [order for order in fullest if order != YEAR_FIRST] or fullest
    differs = readings[likely[0]].wall != readings[likely[-1]].wall
    example = texts[int(differs[readings[likely[0]].index].argmax())].as_py()
    text = f"In which order are dates such as {excerpt(example)} written?"
    certainty = Certainty.DOUBT if differs.any() else Certainty.SURE
    (order,) = interview.settle(Question("date_format", text, likely[:1], orders, certainty))
    proposal.set("date_format", order, "The order of day and month.")
    return readings[order]


def _runs_through_midnights(dates: Dates) -> bool:
    """Whether its times follow one another at less than a day, so that each day is the one after the last."""
    steps = np.diff(np.sort(dates.wall[dates.grain != NOT_A_DATE]))
    return bool(len(steps) and steps.max() < DAY / 2)


def _unevenness(dates: Dates) -> float:
    steps = np.diff(np.unique(dates.wall[dates.grain != NOT_A_DATE] // DAY))
    return float(steps.max() / np.median(steps)) if len(steps) else 1.0

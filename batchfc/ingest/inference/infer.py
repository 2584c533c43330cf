"""From a file's bytes to the settings that read it."""

from datetime import datetime
from functools import partial
from typing import Any

from batchfc.config import Dataset
from batchfc.errors import SourceError, UsageError
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.header import choose_table
from batchfc.ingest.parsing.layouts.long import long_header
from batchfc.ingest.parsing.layouts.wide import wide_header
from batchfc.ingest.parsing.layouts.year_rows import year_rows_header
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.sources.cells import Table
from batchfc.ingest.sources.containers import tables_in
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAILY, frequency_named

from .long import propose_long
from .proposal import Proposal
from .questions import Interview, as_setting, flag_for
from .shape import Layout, Shape, find_shape
from .wide import propose_wide, propose_year_by_part

# Settings that are needed to open the file, or that no file can tell, with their reasons.
TAKEN_AS_GIVEN = {
    "encoding": "How the text is encoded.",
    "decimal": "The decimal mark.",
    "where": "Only these rows count.",
    "year_start": "The month in which a year begins.",
    "horizon": "How many periods to forecast.",
}
HEADER_FINDERS = {Layout.LONG: long_header, Layout.WIDE: wide_header, Layout.YEAR_BY_PART: year_rows_header}
READ_FIRST = {"encoding": str, "decimal": str, "sheet": str, "date_format": str, "year_start": int, "horizon": int}


def infer(data: bytes, now: datetime, interview: Interview | None = None) -> Proposal:
    """A dataset's settings, but for its source. It raises UsageError if a doubt is left."""
    interview = interview or Interview()
    proposal = Proposal()
    given = _given_settings(interview)
    for key, reason in TAKEN_AS_GIVEN.items():
        if key in given:
            proposal.set(key, given[key], reason)
    checked = Dataset.model_validate({"source": "-", "frequency": "daily", "horizon": 1} | given)
    context = Context(Calendar(DAILY, year_start=checked.year_start), now)
    groups = tables_in(data, checked)
    shape = find_shape(groups, context, interview, proposal)

    body = Body(shape.header, checked, context)
    if shape.layout is Layout.LONG:
        propose_long(body, interview, proposal)
    elif shape.layout is Layout.WIDE:
        propose_wide(shape, body, interview, proposal)
    else:
        propose_year_by_part(shape, body, interview, proposal)
    interview.refuse_doubts()
    _refuse_unused_flags(interview, proposal)

    if "horizon" not in given:
        horizon = frequency_named(proposal.settings["frequency"]).usual_horizon
        proposal.set("horizon", horizon, TAKEN_AS_GIVEN["horizon"])
    ways = next(ways for ways in groups if any(table is shape.header.table for table in ways))
    _pin_header(shape, ways, context, proposal)
    return proposal


def _given_settings(interview: Interview) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for key, kind in READ_FIRST.items():
        if text := interview.given_one(key):
            try:
                given[key] = as_setting(key, kind(text))
            except ValueError as error:
                raise UsageError(f"{flag_for(key)}: {error}.") from None
    for condition in interview.given.get("where", []):
        column, is_pair, value = condition.partition("=")
        if not is_pair:
            raise UsageError(f"--where: {condition!r} is not COLUMN=VALUE.")
        given.setdefault("where", {}).setdefault(column.strip(), []).append(value.strip())
    return given


def _refuse_unused_flags(interview: Interview, proposal: Proposal) -> None:
    for key in interview.given:
        if key not in interview.settled and key not in proposal.settings:
            raise UsageError(f"{flag_for(key)} does not apply to this file as it is read. Leave it out.")


def _pin_header(shape: Shape, ways: list[Table], context: Context, proposal: Proposal) -> None:
    """Names the header's row and the separator only if the reader would not find them, as a title may come or go."""
    header = shape.header
    dataset = Dataset(source="-", **proposal.settings)
    find_header = partial(HEADER_FINDERS[shape.layout], Request("", dataset, dataset), context)
    try:
        found = choose_table([ways], find_header)
    except SourceError:
        found = None
    if found and found.table is not header.table:
        proposal.set("separator", header.table.separator, "What is between the fields.")
    if not found or found.row != header.row:
        proposal.set("header_row", header.row + 1, "The row that has the headers, or 0 for none.")

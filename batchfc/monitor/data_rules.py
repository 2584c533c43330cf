"""Rules about the values that came: days without any row, and large revisions."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from batchfc.periods.calendar import EPOCH, Calendar
from batchfc.store.bulk import Record
from batchfc.store.datasets import StoredDataset
from batchfc.util.wording import number, some

from .findings import Finding, one_if_many

RULES = ("missing_days", "revision")
# A revision is large if it is beyond both: this many of the series' usual moves from one period to the next, and this
# share of the old value.
MIN_REVISION_IN_USUAL_CHANGES = 2
MIN_REVISION_SHARE = 0.01


def silent_days(dataset: StoredDataset) -> Iterator[Finding]:
    days = dataset.facts.silent_days
    if not days:
        return
    calendar = dataset.calendar
    noun = calendar.frequency.noun
    dates = some([str(EPOCH + timedelta(day)) for day in reversed(days)])
    some_periods_keep_their_sums = any(share < 1 for share in dataset.facts.shortfalls.values())
    if some_periods_keep_their_sums:
        message = f"There is no row at all for {dates}. The {noun} keeps its sum, and the models allow for the day."
    else:
        message = f"There is no row at all for {dates}, so the {noun} is a gap and not zero."
    message += " Load the rows; or, if business was closed, list the day in `holidays` or `events`."
    newest = days[-1]
    yield Finding("missing_days", message, period=int(calendar.first_of_day(newest)), topic=str(newest))


def revisions(calendar: Calendar, largest: Sequence[Record], names: Mapping[int, str]) -> list[Finding]:
    """`largest` has the largest revision of each series that was revised."""
    findings = []
    for row in largest:
        move = abs(row.new - row.old)
        is_large = move > MIN_REVISION_IN_USUAL_CHANGES * row.typical_change and move > MIN_REVISION_SHARE * abs(
            row.old
        )
        if is_large and row.series_id in names:
            others = f", the largest of {row.revised:,} revisions" if row.revised > 1 else ""
            message = f"{calendar.name(row.period)} was revised from {number(row.old)} to {number(row.new)}{others}."
            findings.append(Finding("revision", message, row.series_id, row.period, move, topic=str(row.run_id)))
    return one_if_many(findings, names, "had their history revised by a lot")

"""The steps from dates to stamps that the layouts share."""

import numpy as np

from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.date_forms import Grain, grain_of
from batchfc.ingest.parsing.dates import NOT_A_DATE, Dates
from batchfc.ingest.parsing.learning import learn
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.stamps import to_stamps
from batchfc.util.arrays import Bools, Ints


def of_wanted_grain(dates: Dates, request: Request) -> Bools:
    """Which cells have a date of the dataset's kind. Publishers put years beside quarters and months in one column."""
    present = np.unique(dates.grain[dates.grain != NOT_A_DATE])
    if not request.main or not len(present):
        return dates.valid
    fine_enough = present[present <= grain_of(request.frequency)]
    if not len(fine_enough):
        found = Grain(present[0]).name.lower()
        raise SourceError(f'its dates name a {found} each, which is coarser than frequency = "{request.frequency}"')
    is_wanted = (dates.grain == Grain.DAY) | (dates.grain == fine_enough.max())
    return is_wanted[dates.index]


def stamps_of(body: Body, request: Request, dates: Dates, index: Ints, series: Ints) -> Ints:
    """A stamp for each cell in `index`. The dataset's own table first teaches the calendar what it shows."""
    context = body.context
    at_end = request.source.stamp == "end"
    used = dates.used_by(index)
    if request.main:
        week_given = request.dataset.week_start is not None
        context.calendar = learn(context.calendar, dates, used, context.first_load, week_given, at_end)
    if dates.has_offset[used].any():
        body.hints["stamps"] = "with offsets"
    zone = request.source.timezone or request.dataset.timezone
    return to_stamps(dates, index, series, context.calendar, zone, at_end)

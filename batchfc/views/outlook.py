"""The outlook on a series' page: each year's actuals so far together with its forecast."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from batchfc.domain.series import PeriodSeries
from batchfc.evaluation.over_time import OverTime, Total
from batchfc.periods.calendar import coarser
from batchfc.periods.frequency import YEARLY
from batchfc.store import history
from batchfc.store.tables import BANDS

from .current import CurrentForecast

WORDING = {
    "sum": "in total",
    "mean": "on average",
    "max": "at its highest",
    "min": "at its lowest",
    "last": "at its end",
}
"""By a dataset's `over_time`."""


class Outlook(NamedTuple):
    year: str
    how: str
    forecast: float
    bounds: list[float]
    """Lower and upper, for each level."""
    actual: float | None
    """How much of a total has happened. None for anything but a total."""
    gaps: int
    whole: bool


def outlooks(
    current: CurrentForecast, keys: Sequence[int], actuals: Mapping[int, PeriodSeries]
) -> dict[int, list[Outlook]]:
    by_key: dict[int, list[Outlook]] = {key: [] for key in keys}
    if current.calendar.frequency is YEARLY:
        return by_key
    vintage = current.vintage
    how = current.settings.over_time
    names = {key: current.infos[key].name for key in keys}
    ends = {key: current.panel.ends[name] for key, name in names.items() if name in current.panel.ends}
    over_time = OverTime(current.calendar, "year", how, vintage.cutoff + vintage.steps, ends)
    name_of_year = cache(coarser(current.calendar, "year").name)
    for batch in history.batches(current.connection, [vintage], keys):
        for total in over_time.totals(batch, actuals):
            by_key[total.key].append(_outlook(name_of_year(total.period), total, how))
    return by_key


def _outlook(year: str, total: Total, how: str) -> Outlook:
    bounds = [total.bounds[band] for band in BANDS]
    actual = total.actual if how == "sum" else None
    return Outlook(year, WORDING[how], total.forecast, bounds, actual, total.gaps, total.whole)

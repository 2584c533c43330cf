"""Gathers what a worker needs for some series: values, drivers and exclusions, and what earlier runs left."""

from collections.abc import Mapping, Sequence

import numpy as np

from batchfc.domain.drivers import NO_EARLIER, DriverColumn, DriverStream, sampled_cutoffs, stream_names
from batchfc.domain.names import LIVE
from batchfc.domain.series import NO_VALUES, PeriodSeries, SeriesInfo, is_active
from batchfc.domain.stock_outs import with_demand
from batchfc.util.arrays import Bools, Floats

from .fit.series_input import SeriesInput
from .likes import Likes
from .plan import RunPlan

# A sum that lacks more than this share of its rows says too little about the whole.
MAX_SHORTFALL = 0.5

Scenario = Mapping[tuple[str, str], PeriodSeries]
"""Future values to use instead of the stored ones, by driver and stream name."""


def load_chunk(plan: RunPlan, series: Sequence[SeriesInfo], scenario: Scenario) -> list[SeriesInput]:
    keys = [info.key for info in series]
    fits = plan.past.fits(keys)
    drifting = plan.past.drifting(keys)
    windows = plan.past.windows(keys) if plan.spec.live.refit else {}
    inputs = load_series(plan, series, scenario)
    for item in inputs:
        item.checked_to = plan.checked_to.get(item.key)
        item.fit = fits.get(item.key)
        item.drifting = item.key in drifting
        item.last_window = windows.get(item.key)
    return inputs


def load_series(plan: RunPlan, series: Sequence[SeriesInfo], scenario: Scenario) -> list[SeriesInput]:
    """With their data up to the latest cutoff."""
    panel = plan.panel
    keys = [info.key for info in series]
    values = panel.read_values(keys, since=plan.spec.regressors.first)
    stock_outs = panel.read_stock_outs(keys)
    drivers = _Drivers(plan, series, scenario)
    likes = Likes(plan, series)
    inputs = []
    for info in series:
        start = likes.first_period(info)
        borrowing = likes.borrowing(info, start)
        y = values.get(info.key, NO_VALUES).between(start, min(plan.cutoff, info.last))
        if borrowing:
            y[: max(borrowing.own_from, 0)] = np.nan
        excluded = panel.excluded.mask(info.name, start, len(y))
        if info.key in stock_outs:
            y, is_unknown = with_demand(y, start, stock_outs[info.key])
            excluded = is_unknown if excluded is None else excluded | is_unknown
        if plan.settings.aggregate == "sum":
            excluded = _make_up_for_silent_days(y, start, panel.shortfalls, excluded)
        item = SeriesInput(
            info.key,
            info.name,
            info.is_total,
            start,
            y,
            excluded,
            end=panel.ends.get(info.name),
            borrowing=borrowing,
        )
        drivers.add_to(item, is_active(info.last, plan.cutoff, plan.settings.periods_to_retire))
        inputs.append(item)
    return inputs


class _Drivers:
    def __init__(self, plan: RunPlan, series: Sequence[SeriesInfo], scenario: Scenario) -> None:
        self.plan = plan
        self.scenario = scenario
        self.names: dict[str, list[str]] = {}
        self.stored: dict[int, DriverStream] = {}
        if plan.panel.drivers:
            wanted = [name for info in series for name in (info.name, *plan.panel.likes_of(info.name))]
            self.names = {name: stream_names(name, plan.settings.id_width) for name in wanted}
            self.stored = self._read({name for names in self.names.values() for name in names})

    def _read(self, names: set[str]) -> dict[int, DriverStream]:
        panel = self.plan.panel
        spec = self.plan.spec
        keys = sorted(
            streams[name]
            for driver in panel.drivers.values()
            for streams in (driver.streams, driver.issued_streams)
            for name in names & streams.keys()
        )
        newest = panel.read_drivers(keys)
        first_cutoff = sampled_cutoffs(spec.cutoffs[0].period, self.plan.settings.horizon)[0]
        earlier = panel.read_earlier(keys, first_cutoff, spec.regressors.last)
        return {
            key: DriverStream(newest.get(key, NO_VALUES), earlier.get(key, NO_EARLIER))
            for key in newest.keys() | earlier.keys()
        }

    def add_to(self, item: SeriesInput, is_forecast: bool) -> None:
        plan = self.plan
        for name, driver in plan.panel.drivers.items():
            is_known = name in plan.settings.known_drivers
            last = plan.spec.regressors.last if is_known else plan.cutoff
            column = self._column(name, item.name, item.start, last)
            if item.is_total and not (column.varied or column.undated or column.issued):
                continue
            must_reach_ahead = is_known and is_forecast and not driver.is_flag
            if must_reach_ahead and _lacks_future(column.with_gaps(plan.cutoff), item, plan.cutoff):
                item.missing_drivers.append(name)
            columns = item.known if is_known else item.past
            columns[name] = column.without_gaps(plan.cutoff)
            item.first_given[name] = column.first_given
            if driver.is_flag and item.borrowing and item.borrowing.like is not None:
                self._add_flags_of_like(name, item, columns[name][: max(item.borrowing.own_from, 0)])
            elif column.depends_on_cutoff:
                item.reissued[name] = column

    def _add_flags_of_like(self, name: str, item: SeriesInput, borrowed: Floats) -> None:
        """A borrowed history has the like's promotions in it. Its prices would mislead, and are not taken."""
        cutoff = self.plan.cutoff
        like = self.plan.panel.likes_of(item.name)[0]
        flags = self._column(name, like, item.start, cutoff).without_gaps(cutoff)[: len(borrowed)]
        borrowed[: len(flags)] = flags

    def _column(self, name: str, series: str, first: int, last: int) -> DriverColumn:
        driver = self.plan.panel.drivers[name]
        names = self.names[series]

        def applicable(streams: Mapping[str, int]) -> list[DriverStream]:
            return [self.stored[streams[stream]] for stream in names if streams.get(stream) in self.stored]

        return DriverColumn(
            first=first,
            last=last,
            is_flag=driver.is_flag,
            varied=[self.scenario[name, stream] for stream in names if (name, stream) in self.scenario],
            undated=applicable(driver.streams),
            issued=applicable(driver.issued_streams),
            first_issued=driver.first_issued,
            latest_cutoff=self.plan.cutoff,
            is_live=self.plan.spec.kind == LIVE,
            horizon=self.plan.settings.horizon,
        )


def _lacks_future(column: Floats, item: SeriesInput, cutoff: int) -> bool:
    end = None if item.end is None else max(item.end - item.start + 1, 0)
    return bool(np.isnan(column[cutoff - item.start + 1 : end]).any())


def _make_up_for_silent_days(
    y: Floats, start: int, shortfalls: Mapping[int, float], excluded: Bools | None
) -> Bools | None:
    """Raises each sum that lacks days to what a whole period would have had. Returns the periods to leave out."""
    for period, share in shortfalls.items():
        if not 0 <= period - start < len(y):
            continue
        if share <= MAX_SHORTFALL:
            y[period - start] /= 1 - share
        else:
            excluded = np.zeros(len(y), dtype=bool) if excluded is None else excluded
            excluded[period - start] = True
    return excluded

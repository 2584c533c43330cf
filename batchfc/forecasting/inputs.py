"""Reads what a chunk of series needs from the store: values, drivers, exclusions and states."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain import ids
from batchfc.domain.window import SeriesInput
from batchfc.store import series
from batchfc.store.datasets import StoredDataset
from batchfc.store.history import Exclusions
from batchfc.store.series import PeriodSeries, SeriesInfo
from batchfc.util.arrays import Bools, Floats, window

# A sum that lacks more than this share of its rows says too little about the whole.
MAX_SHORTFALL = 0.5

Scenario = Mapping[tuple[str, str], PeriodSeries]
"""Future values to use instead of the stored ones, by driver and stream name."""


class Inputs:
    def __init__(
        self, connection: Connection, dataset: StoredDataset, settings: Dataset, plans: Mapping[str, Any]
    ) -> None:
        self.dataset, self.settings = dataset, settings
        self.exclusions = Exclusions(dataset.calendar, plans.get("exclude", []))
        lifecycle = plans.get("lifecycle", {})
        self.ends = (
            dict(zip(lifecycle, dataset.calendar.last_of_day(list(lifecycle.values())).tolist(), strict=True))
            if lifecycle
            else {}
        )
        self.streams = {driver: series.keys(connection, dataset.id, driver) for driver in settings.all_drivers}
        self.scenario: Scenario = {}
        self.missing: dict[str, set[str]] = {}
        """For each known driver, the series that lack it for some future period."""

    def stream_names(self, name: str) -> list[str]:
        """Those that apply to a series, the most specific first."""
        parts = ids.split(name, self.settings.id_width)
        subsets = sorted(range(1, (1 << len(parts)) - 1), key=lambda bits: -bits.bit_count()) if len(parts) < 8 else []
        return [name, *(ids.join([p if bits >> i & 1 else None for i, p in enumerate(parts)]) for bits in subsets), ""]

    @property
    def has_own_known_drivers(self) -> bool:
        return any(name for driver in self.settings.known_drivers for name in self.streams[driver])

    def load(
        self, connection: Connection, listed: Sequence[SeriesInfo], first: int, edge: int, last: int
    ) -> list[SeriesInput]:
        """Values from `first` to `edge`, and known drivers up to `last`."""
        stretches = series.released(connection, [one.key for one in listed])
        candidates = {one.key: self.stream_names(one.name) for one in listed} if self.streams else {}
        wanted = {
            keys[name]
            for keys in self.streams.values()
            for names in candidates.values()
            for name in names
            if name in keys
        }
        drivers = {key: stretch for key, (stretch, _) in series.as_read(connection, sorted(wanted)).items()}
        chunk = []
        for one in listed:
            start = max(first, one.first)
            y = window(stretches[one.key].values, one.first, start, min(edge, one.last))
            excluded = self.exclusions.mask(one.name, start, len(y))
            if self.settings.aggregate == "sum":
                excluded = _make_up_for_silent_days(y, start, self.dataset.facts.shortfalls, excluded)
            item = SeriesInput(
                one.key,
                one.name,
                one.is_total,
                start,
                y,
                excluded,
                end=self.ends.get(one.name),
            )
            for driver, keys in self.streams.items():
                known = driver in self.settings.known_drivers
                layers = [
                    self.scenario[driver, name] for name in candidates[one.key] if (driver, name) in self.scenario
                ]
                layers += [drivers[keys[name]] for name in candidates[one.key] if keys.get(name) in drivers]
                if layers or not one.is_total:
                    column = _merged(layers, start, last if known else edge)
                    is_flag = self.dataset.facts.flags.get(driver, False)
                    needed = column[edge - start + 1 : None if item.end is None else max(item.end - start + 1, 0)]
                    if known and not is_flag and np.isnan(needed).any():
                        self.missing.setdefault(driver, set()).add(one.name)
                    (item.known if known else item.past)[driver] = (
                        np.nan_to_num(column) if is_flag else _carried(column, layers, start)
                    )
            chunk.append(item)
        return chunk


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


def _merged(layers: Sequence[PeriodSeries], first: int, last: int) -> Floats:
    column = np.full(max(last - first + 1, 0), np.nan)
    for layer in layers:
        column = np.where(np.isnan(column), window(layer.values, layer.first, first, last), column)
    return column


def _carried(column: Floats, layers: Sequence[PeriodSeries], first: int) -> Floats:
    """A gap holds the value before it. Before the first value there is nothing to learn, so that one stands in."""
    if len(column) and np.isnan(column[0]):
        before = np.concatenate([np.empty(0), *(layer.values[: max(first - layer.first, 0)] for layer in layers[::-1])])
        options = np.r_[before[::-1], column, 0.0]
        column[0] = options[~np.isnan(options)][0]
    return (
        column[np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))] if len(column) else column
    )

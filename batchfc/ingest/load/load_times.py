"""Keeps what drivers without issue times were before a load, for the cutoffs that came before it.

A load counts from the dataset's latest cutoff after it, whatever the clock says, as the live forecasts had it.
"""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.drivers import ALWAYS, EARLIER, Earlier
from batchfc.store import earlier_drivers
from batchfc.store.datasets import StoredDataset
from batchfc.util.arrays import Bools

from .impact import DriverChange
from .loaded import Loaded


def keep_what_was_known(
    connection: Connection, dataset: StoredDataset, settings: Dataset, loaded: Loaded, old_cutoff: int | None
) -> None:
    facts = dataset.facts
    cutoff = facts.latest_cutoff
    if cutoff is None or old_cutoff is None:
        facts.drivers_dated_from = cutoff
        return
    dated_from = old_cutoff if facts.drivers_dated_from is None else facts.drivers_dated_from
    load = _Load(old_cutoff, cutoff, dated_from, settings.horizon)

    earlier = {}
    misread = []
    has_hindsight = False
    for change in loaded.driver_changes:
        driver = change.stream.driver
        if driver not in settings.all_drivers:
            continue
        if loaded.by_a_setting and (change.old_first is None or (change.periods <= dated_from).any()):
            misread.append(change.stream.key)
            continue
        if driver in settings.known_drivers and (change.brings_history or load.is_history_in_bulk(change).any()):
            has_hindsight = True
        of_stream = load.earlier(change, is_flag=facts.flags.get(driver, False))
        if len(of_stream):
            earlier[change.stream.key] = of_stream
    earlier_drivers.forget(connection, misread)
    earlier_drivers.add(connection, dataset.id, earlier)
    facts.drivers_dated_from = max(cutoff, dated_from) if misread or has_hindsight else dated_from


class _Load(NamedTuple):
    old_cutoff: int
    cutoff: int
    dated_from: int
    horizon: int

    def is_history_in_bulk(self, change: DriverChange) -> Bools:
        """First values that come with their actuals, beyond where any forecast had looked, as on a first run."""
        periods = change.periods
        return np.isnan(change.old) & (periods > self.old_cutoff + self.horizon) & (periods <= self.cutoff)

    def earlier(self, change: DriverChange, is_flag: bool) -> Earlier:
        periods = change.periods
        was_absent = np.isnan(change.old)
        earlier = np.empty(len(periods), EARLIER)
        earlier["period"] = periods
        earlier["value"] = change.old
        # History that was loaded at the start counts as known all along, and so do its corrections until the start.
        earlier["since"] = np.where(periods <= self.dated_from, self.dated_from, ALWAYS)
        # A backtest that is given a period's actual is given the drivers that came with it.
        came_with_its_actual = (periods > self.old_cutoff) & (periods < self.cutoff)
        earlier["until"] = np.where(came_with_its_actual, periods, self.cutoff)

        is_backfill = not is_flag and change.old_first is not None and periods < change.old_first
        was_out_of_sight = periods >= self.cutoff + self.horizon
        was_never_missed = was_absent & (is_backfill | was_out_of_sight | self.is_history_in_bulk(change))
        return earlier[~was_never_missed & (earlier["until"] > self.dated_from)]

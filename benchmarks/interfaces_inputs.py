"""What the parts of interfaces.py share: simulated projects, the choice of cases, and the cells of their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from harness import Cost, Job, simulated

Case = TypeVar("Case")

SCALES = (1, 10)
# Of each sort of driver, only so many move the series. The rest are noise.
DRIVERS_WITH_AN_EFFECT = 3
EFFECT_PER_SD = 0.06
DRIVER_PERSISTENCE = 0.7


class Pace(NamedTuple):
    """A frequency as pandas names it, with a usual amount of data."""

    freq: str
    season: int
    periods: int
    horizon: int


PACES = {
    "15min": Pace("15min", 96, 96 * 35, 96),
    "hourly": Pace("h", 24, 24 * 90, 48),
    "daily": Pace("D", 7, 1100, 28),
    "business-daily": Pace("B", 5, 780, 20),
    "weekly": Pace("W-MON", 52, 208, 13),
    "fortnightly": Pace("2W-MON", 26, 104, 13),
    "four-weekly": Pace("4W-MON", 13, 65, 13),
    "monthly": Pace("MS", 12, 120, 12),
    "quarterly": Pace("QS", 4, 40, 8),
    "yearly": Pace("YS", 3, 30, 5),
}


@dataclass
class Sales:
    """Simulated series and their drivers. Periods and the horizon that are left at 0 are the frequency's usual."""

    frequency: str = "monthly"
    series: int = 1
    periods: int = 0
    horizon: int = 0
    known: int = 0
    past: int = 0

    def __post_init__(self) -> None:
        self.periods = self.periods or PACES[self.frequency].periods
        self.horizon = self.horizon or PACES[self.frequency].horizon
        self.known_drivers = [f"known{i}" for i in range(self.known)]
        self.past_drivers = [f"past{i}" for i in range(self.past)]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """To the end of the horizon."""
        pace = PACES[self.frequency]
        frame = simulated(self.series, self.periods + self.horizon, pace.freq, pace.season)
        names = [*self.known_drivers, *self.past_drivers]
        shocks = pd.DataFrame(np.random.default_rng(1).normal(size=(len(frame), len(names))), columns=names)
        drivers = shocks.ewm(alpha=1 - DRIVER_PERSISTENCE).mean()
        drivers /= drivers.std()
        at_once = drivers[self.known_drivers[:DRIVERS_WITH_AN_EFFECT]].sum(axis="columns")
        late = drivers[self.past_drivers[:DRIVERS_WITH_AN_EFFECT]].shift(fill_value=0).sum(axis="columns")
        frame["y"] *= np.exp(EFFECT_PER_SD * (at_once + late))
        return frame.join(drivers).round(dict.fromkeys(["y", *names], 2))

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.rows.ds.unique())

    @property
    def future(self) -> pd.DataFrame:
        return self.rows[self.rows.ds >= self.dates[self.periods]]

    def as_known(self, periods_ago: int = 0) -> pd.DataFrame:
        """The history, and a horizon of the known drivers."""
        length = self.periods - periods_ago
        ahead = self.horizon if self.known else 0
        frame = self.rows[self.rows.ds <= self.dates[length + ahead - 1]].copy()
        frame.loc[frame.ds >= self.dates[length], ["y", *self.past_drivers]] = np.nan
        return frame

    def job(self, folder: Path, **settings: Any) -> Job:
        drivers = {"known_drivers": self.known_drivers, "drivers": self.past_drivers}
        return Job(folder, self.frequency, self.horizon, **drivers, **settings).write(self.as_known())


class Choice(NamedTuple):
    names: Sequence[str]

    def among(self, table: str, cases: Mapping[str, Case]) -> dict[str, Case]:
        return {row: case for row, case in cases.items() if self.has(table, row)}

    def has(self, table: str, row: str) -> bool:
        return not self.names or any(name in f"{table}: {row}" for name in self.names)


def seconds(costs: Sequence[Cost]) -> str:
    """At each scale."""
    return " → ".join(f"{cost.cpu:.1f}" for cost in costs)


def megabytes(costs: Sequence[Cost]) -> str:
    return " → ".join(f"{cost.megabytes:.0f}" for cost in costs)

"""A series as it was known at a cutoff. Nothing later than that gets past this file, but for known drivers."""

from dataclasses import dataclass, field, replace

import numpy as np

from batchfc.forecasting.cutoffs import Cutoff
from batchfc.models.base import State
from batchfc.util.arrays import Bools, Floats, window
from batchfc.util.packing import from_json, pack, to_json, unpack


@dataclass(frozen=True)
class TrainingWindow:
    start: int
    y: Floats
    """Up to the origin. Gaps and excluded periods are NaN, and the last ones may be."""
    steps: int
    known: dict[str, Floats]
    past: dict[str, Floats]

    @property
    def origin(self) -> int:
        return self.start + len(self.y) - 1

    def pack(self) -> bytes:
        head = to_json([self.start, len(self.y), self.steps, list(self.known), list(self.past)]).encode()
        return head + b"\n" + pack(np.concatenate([self.y, *self.known.values(), *self.past.values()]))

    @classmethod
    def unpack(cls, packed: bytes) -> "TrainingWindow":
        head, _, body = packed.partition(b"\n")
        start, n, steps, known, past = from_json(head)
        y, *drivers = np.split(unpack(body).copy(), np.cumsum([n, *[n + steps] * len(known), *[n] * len(past)])[:-1])
        return cls(
            start,
            y,
            steps,
            dict(zip(known, drivers, strict=False)),
            dict(zip(past, drivers[len(known) :], strict=True)),
        )

    def overlaid(self, older: "TrainingWindow", values: bool) -> "TrainingWindow":
        """With the older cut's drivers, and its values too if asked, over the periods that it covers."""

        def overlay(new: Floats, old: Floats | None) -> Floats:
            if old is None:
                return new
            covered = window(np.ones(len(old)), older.start, self.start, self.start + len(new) - 1) == 1
            return np.where(covered, window(old, older.start, self.start, self.start + len(new) - 1), new)

        y = overlay(self.y, older.y) if values else self.y
        if values and older.start > self.start:
            # History that was added before the first known period is a revision too.
            y = np.where(np.arange(len(y)) < older.start - self.start, np.nan, y)
        known = {name: overlay(column, older.known.get(name)) for name, column in self.known.items()}
        return replace(
            self,
            y=y,
            known=known,
            past={name: overlay(column, older.past.get(name)) for name, column in self.past.items()},
        )

    def until(self, origin: int) -> "TrainingWindow":
        n = origin - self.start + 1
        past = {name: column[:n] for name, column in self.past.items()}
        return replace(self, y=self.y[:n], steps=self.steps + len(self.y) - n, past=past)

    def same_as(self, other: "TrainingWindow") -> bool:
        return self.pack() == other.pack()


@dataclass
class SeriesInput:
    key: int
    name: str
    is_total: bool
    start: int
    y: Floats
    excluded: Bools | None = None
    known: dict[str, Floats] = field(default_factory=dict)
    """Filled, from `start` to the end of the horizon, as are `past` to the end of y."""
    past: dict[str, Floats] = field(default_factory=dict)
    end: int | None = None
    """Its last period, if it is delisted."""
    checked_to: int | None = None
    """It takes no part in backtests up to this cutoff, which it has had."""
    state: State | None = None
    drifting: bool = False
    seen: bytes | None = None
    """The cut behind its last forecast."""

    def cut(self, cutoff: Cutoff, retire_after: int, most: int) -> TrainingWindow | None:
        """None if it has no data yet, has retired or has ended."""
        y = self.y[: max(cutoff.period - self.start + 1, 0)]
        n = len(y)
        if not n or np.isnan(y[-1]):
            seen = np.flatnonzero(~np.isnan(y))
            n = int(seen[-1]) + 1 if len(seen) else 0
        late = cutoff.period - (self.start + n - 1)
        if not n or late >= retire_after or (self.end is not None and self.end <= cutoff.period):
            return None
        begin, steps = max(n - most, 0), cutoff.steps + late
        y = y[begin:n]
        # Excluded throughout, a series would have nothing to go on, and it must still get a forecast.
        if self.excluded is not None and not (self.excluded[begin:n] | np.isnan(y)).all():
            y = np.where(self.excluded[begin:n], np.nan, y)
        known = {name: column[begin : n + steps] for name, column in self.known.items()}
        return TrainingWindow(
            self.start + begin, y, steps, known, {name: column[begin:n] for name, column in self.past.items()}
        )

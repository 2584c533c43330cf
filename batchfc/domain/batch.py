"""A sheet holds one cutoff's forecasts for some series: every model's path, the spread and the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from batchfc.store.vintages import Vintage
from batchfc.util.arrays import Bools, Floats, Ints
from batchfc.util.packing import pack, unpack

COMBINED, PUBLISHED = "combined", "published"
# Not names of models, and no model can take them: the published forecast before overrides, and the errors' scale.
STATISTICAL, SPREAD = " statistical", " spread"
OWN_LINES = [COMBINED, PUBLISHED, STATISTICAL, SPREAD]


class Trait(IntEnum):
    """Stored, so new ones go at the end."""

    FLOOR = 0
    CAP = 1
    NAIVE_MAE = 2
    LENGTH = 3
    RANGE = 4
    SPARSE = 5
    STICKY = 6
    EVENT_SIZE = 7
    DEMAND_MEAN = 8
    DEMAND_VARIATION = 9
    WHOLE_NUMBERS = 10


@dataclass
class ForecastBatch:
    cutoff: int
    kind: str
    models: list[str]
    levels: list[float]
    keys: Ints
    origins: Ints
    traits: Floats
    lines: Floats
    """By series, line and step. The lines: the models, OWN_LINES, then `combined`'s two bounds at each level."""
    widths: Floats | None = None
    """By model (then `combined` and `published`) and step: how wide its intervals are beside `combined`'s."""

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def steps(self) -> int:
        return self.lines.shape[2]

    @property
    def forecasters(self) -> list[str]:
        return [*self.models, COMBINED, PUBLISHED]

    @property
    def targets(self) -> Ints:
        return self.origins[:, None] + np.arange(1, self.steps + 1)

    def line(self, name: str) -> Floats:
        return self.lines[:, [*self.models, *OWN_LINES].index(name)]

    def trait(self, trait: Trait) -> Floats:
        return self.traits[:, trait, None]

    def clip(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self.trait(Trait.FLOOR)), self.trait(Trait.CAP))

    def bounds(self, name: str, level: float) -> tuple[Floats, Floats]:
        point, combined = self.line(name), self.line(COMBINED)
        at = len(self.models) + len(OWN_LINES) + 2 * self.levels.index(level)
        low, high = self.lines[:, at], self.lines[:, at + 1]
        if name != COMBINED and self.widths is not None:
            width = self.widths[
                self.forecasters.index(name), np.minimum(np.arange(self.steps), self.widths.shape[1] - 1)
            ]
            # Intervals for counts come from the sales themselves, so every model has the same, moved by any override.
            sparse, moved = self.trait(Trait.SPARSE) > 0, (point - self.line(STATISTICAL)) * (name == PUBLISHED)
            low, high = (self.clip(np.where(sparse, b + moved, point + width * (b - combined))) for b in (low, high))
        return np.minimum(low, point), np.maximum(high, point)

    def rows(self, which: Bools | Ints) -> "ForecastBatch":
        return replace(
            self, keys=self.keys[which], origins=self.origins[which], traits=self.traits[which], lines=self.lines[which]
        )

    def path_rows(self, issue_id: int) -> list[tuple[Any, ...]]:
        """A model that did not run takes no room."""
        lengths, ran = (~np.isnan(self.line(COMBINED))).sum(axis=1).tolist(), ~np.isnan(self.lines[:, :, 0])
        heads = np.column_stack([self.traits, ran])
        rows = zip(self.keys.tolist(), self.origins.tolist(), heads, self.lines, ran, lengths, strict=True)
        return [
            (issue_id, key, origin, pack(head), pack(lines[kept, :n]))
            for key, origin, head, lines, kept, n in rows
            if n
        ]


def line_count(models: Sequence[str], levels: Sequence[float]) -> int:
    return len(models) + len(OWN_LINES) + 2 * len(levels)


def stored_sheet(issue: Vintage, rows: Sequence[Any]) -> ForecastBatch:
    _, keys, origins, heads, packed = zip(*rows, strict=True)
    count = line_count(issue.models, issue.levels)
    head = unpack(b"".join(heads)).reshape(len(rows), -1)
    ran = head[:, -count:] > 0
    lengths = np.array([len(one) for one in packed]) // (8 * ran.sum(axis=1))
    lines = np.full((len(rows), count, lengths.max()), np.nan)
    lines[ran[:, :, None] & (np.arange(lengths.max()) < lengths[:, None, None])] = unpack(b"".join(packed))
    widths = unpack(issue.widths or b"").reshape(len(issue.models) + 2, -1)
    return ForecastBatch(
        issue.cutoff,
        issue.kind,
        issue.models,
        issue.levels,
        np.array(keys),
        np.array(origins),
        head[:, :-count],
        lines,
        widths,
    )


def stacked(sheets: Sequence[ForecastBatch]) -> ForecastBatch:
    steps = max(sheet.steps for sheet in sheets)
    lines = [
        np.pad(sheet.lines, ((0, 0), (0, 0), (0, steps - sheet.steps)), constant_values=np.nan) for sheet in sheets
    ]
    keys, origins, traits = (
        np.concatenate([getattr(sheet, name) for sheet in sheets]) for name in ("keys", "origins", "traits")
    )
    return replace(sheets[0], keys=keys, origins=origins, traits=traits, lines=np.concatenate(lines))

"""The forecasts of some series from one cutoff: every model's path, the published one, and its quantiles."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from batchfc.util.arrays import Bools, Floats, Ints

from .names import COMBINED, PUBLISHED

# Stored in this order, so a new field goes at the end.
PROFILE = np.dtype(
    [
        ("floor", float),  # The least that a forecast may be.
        ("cap", float),  # The most.
        ("naive_mae", float),  # The divisor of MASE.
        ("length", float),  # How many observations the models saw.
        ("range", float),  # From the least of those to the largest.
        ("intermittent", bool),
        ("sticky", bool),  # It mostly repeats its last value, as a price does.
        ("event_size", float),  # A large but routine sale or price change.
        ("demand_mean", float),  # Of an intermittent series' sales.
        ("demand_variation", float),  # Their coefficient of variation.
        ("whole_numbers", bool),  # Whether it counts a few things at a time, so that its quantiles are whole too.
        ("least", float),  # Of its whole training window.
        ("most", float),
        ("running_total", bool),  # It never falls.
        ("doubt", float),  # Of a launch's level: its standard deviation, as a share of it.
    ]
)
STANDARD_LEVELS = (80.0, 95.0)
SERIES_FIELDS = ("keys", "origins", "profiles")
LINES = (
    "combined",
    "published",
    "statistical",
    "spread",
    "median_offset",
    "skew",
    "early_share",
    "reconciled_by",
    "closed",
)
STEP_FIELDS = ("points", *LINES, "quantiles")
MEDIAN = 0.5
KEY_BITS = 31
# Arrays of more no longer fit in the processor's cache.
MAX_STEPS_PER_GROUP = 20_000

Reasons: TypeAlias = dict[tuple[int, int], str]
"""Why a forecast was overridden, by series key and period."""


class Interval(NamedTuple):
    low: Floats
    high: Floats


def tail_probabilities(level: float) -> tuple[float, float]:
    """Those of the bounds of a central interval, such as 0.1 and 0.9 for 80."""
    return round(0.5 - level / 200, 9), round(0.5 + level / 200, 9)


class Bands(NamedTuple):
    """What is reported of each forecast's distribution."""

    levels: Sequence[float]
    """Of central intervals, in percent."""
    quantiles: Sequence[float] = ()

    @property
    def probabilities(self) -> list[float]:
        """Of every quantile that is kept and scored."""
        return list(_probabilities(tuple(self.levels), tuple(self.quantiles)))


@cache
def _probabilities(levels: tuple[float, ...], quantiles: tuple[float, ...]) -> list[float]:
    tails = [probability for level in levels for probability in tail_probabilities(level)]
    return sorted({*tails, MEDIAN, *quantiles})


def quantile_name(probability: float) -> str:
    return f"q{100 * probability:g}"


@dataclass
class ForecastBatch:
    """Every array has a row for each series. Steps are the last axis, and NaN where a series has no forecast."""

    cutoff: int
    kind: str
    """LIVE or BACKTEST."""
    models: list[str]
    bands: Bands
    keys: Ints
    origins: Ints
    """Each series' last period with data. It is before the cutoff for one that is late, which then has more steps."""
    profiles: NDArray[Any]
    """Records of PROFILE."""
    points: Floats
    """By series, model and step."""
    combined: Floats
    statistical: Floats
    """The published forecast before overrides."""
    published: Floats
    """NaN also where it is `closed` and not overridden. The others are 0 there."""
    spread: Floats
    """The size that the members expect of `combined`'s error, before calibration. It is about a standard deviation."""
    median_offset: Floats
    """How far above `combined`, which is a mean, the members put the median."""
    skew: Floats
    """Above the median the spread is 1 + skew times as large, and below it 1 - skew times."""
    early_share: Floats
    """Of a published week that spans two months, the first month's share. NaN unless an override made it uneven."""
    reconciled_by: Floats
    """What reconciling added to `statistical`. NaN without a hierarchy."""
    closed: Floats
    """1 where there are never rows, or none yet before a launch. Otherwise NaN, which takes no room in the store."""
    quantiles: Floats
    """Of `combined`, by series, probability and step."""
    widths: Floats | None = None
    """By forecaster and step: how wide its intervals are beside `combined`'s. It may also be by series first."""
    correlation: Floats | None = None
    """How far the steps' errors move together, as `evaluation.sums.Correlation` describes it."""

    @classmethod
    def empty(
        cls, cutoff: int, kind: str, models: list[str], bands: Bands, keys: Ints, origins: Ints, steps: int
    ) -> "ForecastBatch":
        def unknown(*middle_axis: int) -> Floats:
            return np.full((len(keys), *middle_axis, steps), np.nan)

        return cls(
            cutoff,
            kind,
            models,
            bands,
            keys,
            origins,
            profiles=np.zeros(len(keys), PROFILE),
            points=unknown(len(models)),
            quantiles=unknown(len(bands.probabilities)),
            **{name: unknown() for name in LINES},
        )

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def steps(self) -> int:
        return self.combined.shape[1]

    @property
    def median(self) -> Floats:
        """Before calibration."""
        return self.combined + self.median_offset

    @property
    def forecasters(self) -> list[str]:
        return [*self.models, COMBINED, PUBLISHED]

    @property
    def targets(self) -> Ints:
        """The period of each forecast."""
        return self.origins[:, None] + np.arange(1, self.steps + 1)

    def point(self, forecaster: str) -> Floats:
        """By series and step. It is a view, so writing to it changes the batch."""
        if forecaster == COMBINED:
            return self.combined
        if forecaster == PUBLISHED:
            return self.published
        return self.points[:, self.models.index(forecaster)]

    def profile(self, field: str) -> NDArray[Any]:
        """One field of PROFILE as a column, which broadcasts over the steps."""
        return self.profiles[field][:, None]

    def clip(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self.profile("floor")), self.profile("cap"))

    def quantile(self, forecaster: str, probability: float) -> Floats:
        return self.quantiles_of(forecaster, [probability])[0]

    def quantiles_of(self, forecaster: str, probabilities: Sequence[float]) -> Floats:
        """By probability, series and step.

        Only `combined`'s are kept. Another forecaster's are those, moved to its path and scaled by its errors.
        """
        positions = [self.bands.probabilities.index(probability) for probability in probabilities]
        of_combined = self.quantiles.swapaxes(0, 1)[positions]
        if forecaster == COMBINED or self.widths is None:
            return of_combined
        width = self.widths[..., self.forecasters.index(forecaster), :].take(range(self.steps), axis=-1, mode="clip")
        point = self.point(forecaster)
        quantiles = point + width * (of_combined - self.combined)
        # Moving a quantile by nothing would still cost a whole number its exactness.
        np.copyto(quantiles, of_combined, where=(point == self.combined) & (width == 1))
        # Quantiles of intermittent demand come from the sales themselves, so only an override moves them.
        moved = self.published - self.statistical if forecaster == PUBLISHED else 0.0
        np.add(of_combined, moved, out=quantiles, where=self.profile("intermittent"))
        if forecaster == PUBLISHED and self.profiles["doubt"].any():
            # What a planner adds to a launch is as doubtful as the rest of it.
            scores = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
            quantiles += scores[:, None, None] * self.profile("doubt") * np.maximum(moved, 0)
        return self.clip(quantiles)

    def interval(self, forecaster: str, level: float) -> Interval:
        """Widened where needed to hold the forecast, which is a mean."""
        low, high = self.quantiles_of(forecaster, tail_probabilities(level))
        point = self.point(forecaster)
        return Interval(np.minimum(low, point), np.maximum(high, point))

    def rows(self, which: Bools | Ints) -> "ForecastBatch":
        """A copy with these series only."""
        arrays: dict[str, Any] = {name: getattr(self, name)[which] for name in (*SERIES_FIELDS, *STEP_FIELDS)}
        return replace(self, **arrays)

    def erase(self, where: Bools) -> None:
        """Removes every forecast of these series and steps."""
        rows, steps = np.nonzero(where)
        for name in STEP_FIELDS:
            getattr(self, name)[rows, ..., steps] = np.nan

    def drop_overrides(self) -> None:
        self.published = self.statistical.copy()
        self.early_share = np.full(self.statistical.shape, np.nan)

    def without_models(self) -> "ForecastBatch":
        """A copy that is small enough to hold for a whole dataset."""
        slim = replace(self, models=[], points=self.points[:, :0], quantiles=self.quantiles[:, :0])
        return slim.rows(np.arange(len(self)))


def in_groups(batches: Iterable[ForecastBatch]) -> Iterator[list[ForecastBatch]]:
    """Those that can be stacked, as working through hundreds of small ones is slow."""
    alike: dict[tuple[object, ...], list[ForecastBatch]] = {}
    for batch in batches:
        make_up = (batch.kind, batch.widths is None, *batch.models, *batch.bands.probabilities)
        alike.setdefault(make_up, []).append(batch)
    for group in alike.values():
        count = max(MAX_STEPS_PER_GROUP // max(batch.combined.size for batch in group), 1)
        for begin in range(0, len(group), count):
            yield group[begin : begin + count]


def stacked(batches: Sequence[ForecastBatch]) -> ForecastBatch:
    """Batches with the same models and bands as one, which has the first one's cutoff."""
    steps = max(batch.steps for batch in batches)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(batch, name) for batch in batches]) for name in SERIES_FIELDS
    }
    for name in STEP_FIELDS:
        arrays[name] = np.concatenate([_padded(getattr(batch, name), steps) for batch in batches])
    return replace(batches[0], **arrays)


def _padded(values: Floats, steps: int) -> Floats:
    if values.shape[-1] == steps:
        return values
    padding = np.full((*values.shape[:-1], steps - values.shape[-1]), np.nan)
    return np.concatenate([values, padding], axis=-1)


def without_superseded(batches: Sequence[ForecastBatch]) -> list[ForecastBatch]:
    """Of a series' forecasts of one kind from one origin, only the last counts. Takes and gives them oldest first."""
    kept = []
    later_by_kind: dict[str, Ints] = {}
    for batch in reversed(batches):
        identities = (batch.origins << KEY_BITS) + batch.keys
        later = later_by_kind.get(batch.kind, np.empty(0, dtype=np.int64))
        nearby = later[(later >= identities.min()) & (later <= identities.max())]
        is_last = np.isin(identities, nearby, invert=True)
        later_by_kind[batch.kind] = np.concatenate([later, identities])
        if is_last.all():
            kept.append(batch)
        elif is_last.any():
            kept.append(batch.rows(is_last))
    return kept[::-1]

"""The published forecast beside its rivals, the challengers and external forecasts, on what both have forecast."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from batchfc.domain import ids
from batchfc.domain.batch import ForecastBatch
from batchfc.domain.external import ExternalBatch
from batchfc.domain.names import BASELINE, LIVE
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.store.accuracy import ALL_STEPS, WHOLE_DATASET
from batchfc.store.comparisons import Comparisons, Losses
from batchfc.util.arrays import Bools, Floats, Ints

from .scores import Forecaster


class _Pairs(NamedTuple):
    """Each array has an entry for each series, cutoff and step that has an actual and all the forecasts."""

    row: Ints
    """That of its series among the actuals."""
    step: Ints
    period: Ints
    losses: Losses


class _DatasetSums(NamedTuple):
    """Each has a row for each field of `Losses`."""

    by_step: Floats
    by_period: Floats


def height(info: SeriesInfo) -> int:
    """0 for a part, and more for each level of totals above it.

    A total repeats its parts, so a dataset's own figures come from the lowest level that the rival forecasts.
    """
    return info.name.split("/").count(ids.ANY) if info.is_total else 0


class Comparer:
    """Compares chunk after chunk of series. It hands back each series' sums, and keeps the dataset's."""

    def __init__(
        self, first: int, cutoff: int, window: int, challengers: Mapping[str, int], steps: Sequence[int]
    ) -> None:
        """The actuals run from period `first` to `cutoff`. Each series is compared over all steps, and at `steps`.

        `challengers` has the first cutoff of each one's live record.
        """
        self.first = first
        self.cutoff = cutoff
        self.window = window
        self.challengers = challengers
        self.steps = steps
        self._by_height: dict[Forecaster, dict[int, _DatasetSums]] = {}

    def compare(
        self, batches: Sequence[ForecastBatch], external: Sequence[ExternalBatch], actuals: Actuals
    ) -> list[Comparisons]:
        """A rival's kind is that of the published forecasts which it is set against."""
        keys = np.array([info.key for info in actuals.series])
        heights = np.array([height(info) for info in actuals.series])
        comparisons = []
        for rival, pairs in self._pairs(batches, external, actuals).items():
            is_recent = pairs.period > self.cutoff - self.window
            for step in (ALL_STEPS, *self.steps):
                chosen = is_recent if step == ALL_STEPS else is_recent & (pairs.step == step)
                by_series = _sums(pairs.losses, chosen, pairs.row, len(keys))
                comparisons.append(_comparisons(rival, keys, step, by_series))
            lowest = int(heights[pairs.row].min())
            is_lowest = heights[pairs.row] == lowest
            by_step = _sums(pairs.losses, is_lowest & is_recent, pairs.step - 1)
            by_period = _sums(pairs.losses, is_lowest, pairs.period - self.first, self.cutoff - self.first + 1)
            self._accumulate(rival, lowest, _DatasetSums(by_step, by_period))
        return comparisons

    def add(self, other: "Comparer") -> None:
        """Takes in the dataset's sums over the chunks that another has compared."""
        for rival, by_height in other._by_height.items():
            for level, sums in by_height.items():
                self._accumulate(rival, level, sums)

    def dataset_comparisons(self) -> Iterator[Comparisons]:
        """For all steps and for each, over the chunks so far."""
        for rival, sums in self._of_lowest_level().items():
            pooled = sums.by_step.sum(axis=1, keepdims=True)
            steps = np.array([ALL_STEPS, *range(1, sums.by_step.shape[1] + 1)])
            yield _comparisons(rival, WHOLE_DATASET, steps, np.hstack([pooled, sums.by_step]))

    def by_period(self) -> dict[Forecaster, Losses]:
        """The dataset's losses over all steps, for each period from `first` to the cutoff."""
        return {rival: Losses(*sums.by_period) for rival, sums in self._of_lowest_level().items()}

    def _of_lowest_level(self) -> dict[Forecaster, _DatasetSums]:
        return {rival: by_height[min(by_height)] for rival, by_height in self._by_height.items()}

    def _accumulate(self, rival: Forecaster, level: int, more: _DatasetSums) -> None:
        by_height = self._by_height.setdefault(rival, {})
        by_height[level] = _DatasetSums(*map(_plus, by_height[level], more)) if level in by_height else more

    def _pairs(
        self, batches: Sequence[ForecastBatch], external: Sequence[ExternalBatch], actuals: Actuals
    ) -> dict[Forecaster, _Pairs]:
        external_by_cutoff: dict[int, list[ExternalBatch]] = {}
        for theirs in external:
            external_by_cutoff.setdefault(theirs.cutoff, []).append(theirs)
        found: dict[Forecaster, list[_Pairs]] = {}
        for batch in batches:
            rivals = {
                model: batch.point(model)
                for model, first_cutoff in self.challengers.items()
                if model in batch.models and (batch.kind != LIVE or batch.cutoff >= first_cutoff)
            }
            for theirs in external_by_cutoff.get(batch.cutoff, []):
                rivals[theirs.model] = _beside(theirs, batch, actuals)
            for model, pairs in _paired(batch, rivals, actuals):
                found.setdefault(Forecaster(model, batch.kind), []).append(pairs)
        return {rival: _concatenated(parts) for rival, parts in found.items()}


def _beside(theirs: ExternalBatch, batch: ForecastBatch, actuals: Actuals) -> Floats:
    """By series and step, as the batch is. A late series was forecast from an earlier cutoff, and has no match."""
    forecast = np.full(batch.published.shape, np.nan)
    steps = min(batch.steps, theirs.forecast.shape[1])
    is_on_time = batch.origins == theirs.cutoff
    forecast[is_on_time, :steps] = theirs.forecast[actuals.rows(batch)[is_on_time], :steps]
    return forecast


def _paired(batch: ForecastBatch, rivals: Mapping[str, Floats], actuals: Actuals) -> Iterator[tuple[str, _Pairs]]:
    if not rivals:
        return
    actual = actuals.beside(batch)
    rows_among_actuals = actuals.rows(batch)
    baseline = np.abs(batch.point(BASELINE) - actual)
    statistical = np.abs(batch.statistical - actual)
    published = np.abs(batch.published - actual)
    for model, forecast in rivals.items():
        rival = np.abs(forecast - actual)
        at = np.nonzero(np.isfinite(baseline + statistical + published + rival))
        rows, columns = at
        if not len(rows):
            continue
        losses = Losses(
            n=np.ones(len(rows)),
            actual=np.abs(actual[at]),
            baseline=baseline[at],
            statistical=statistical[at],
            published=published[at],
            rival=rival[at],
            published_squared=published[at] ** 2,
            rival_squared=rival[at] ** 2,
            published_one_step=np.where(columns == 0, published[at], 0),
            rival_one_step=np.where(columns == 0, rival[at], 0),
        )
        yield model, _Pairs(rows_among_actuals[rows], columns + 1, batch.targets[at], losses)


def _concatenated(parts: Sequence[_Pairs]) -> _Pairs:
    rows, steps, periods, losses = zip(*parts, strict=True)
    return _Pairs(np.concatenate(rows), np.concatenate(steps), np.concatenate(periods), Losses(*np.hstack(losses)))


def _sums(losses: Losses, chosen: Bools, group: Ints, min_groups: int = 0) -> Floats:
    """Of the chosen pairs, by field and group."""
    return np.array([np.bincount(group[chosen], values[chosen], min_groups) for values in losses], dtype=float)


def _plus(sums: Floats, more: Floats) -> Floats:
    """One may have more groups than the other."""
    total = np.zeros((len(sums), max(sums.shape[1], more.shape[1])))
    total[:, : sums.shape[1]] += sums
    total[:, : more.shape[1]] += more
    return total


def _comparisons(rival: Forecaster, keys: Ints | int, steps: Ints | int, sums: Floats) -> Comparisons:
    """For the groups that have any pairs. A single key or step holds for them all."""
    counts = Losses(*sums).n
    kept = np.flatnonzero(counts)
    return Comparisons(
        rival.model,
        rival.kind,
        keys=np.broadcast_to(keys, len(counts))[kept],
        steps=np.broadcast_to(steps, len(counts))[kept],
        losses=Losses(*sums[:, kept]),
    )

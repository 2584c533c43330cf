"""The rolling accuracy of every forecaster: for each series, and for the whole dataset by step and over time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from batchfc.domain.batch import SERIES_FIELDS, STEP_FIELDS, ForecastBatch, in_groups, stacked, tail_probabilities
from batchfc.domain.external import ExternalBatch
from batchfc.domain.names import LIVE
from batchfc.domain.panel import Actuals
from batchfc.store.accuracy import ALL_STEPS, WHOLE_DATASET, Scores
from batchfc.util.arrays import Bools, Floats, Ints

from .metrics import ErrorSums, Outcomes, joined, metrics, pinball_loss, terms


class Forecaster(NamedTuple):
    """What is scored on its own. Live forecasts and backtests are never mixed."""

    model: str
    kind: str


class _Places(NamedTuple):
    """Where each of some forecasts belongs."""

    row: Ints
    """That of its series among the actuals."""
    step: Ints
    period: Ints


class _Due(NamedTuple):
    """The forecasts that have an actual."""

    forecasts: ForecastBatch
    """A row of one step for each, with its own widths."""
    places: _Places
    actual: Floats


class _Matched(NamedTuple):
    places: _Places
    outcomes: Outcomes


class _Totals(dict[Forecaster, ErrorSums]):
    """Each forecaster's sums so far, by group."""

    def __init__(self, min_groups: int = 0) -> None:
        self._none = ErrorSums.zeros(min_groups)

    def __missing__(self, forecaster: Forecaster) -> ErrorSums:
        return self._none

    def add(self, forecaster: Forecaster, errors: ErrorSums, chosen: Bools, group: Ints) -> None:
        """The chosen errors, each to its group."""
        at = np.flatnonzero(chosen)
        self[forecaster] = self[forecaster].with_entries(errors.take(at), group[at])

    def take_in(self, other: "_Totals") -> None:
        for forecaster, sums in other.items():
            self[forecaster] = self[forecaster].plus(sums)


class Scorer:
    """Scores chunk after chunk of series. It hands back each series' scores, and keeps the dataset's sums."""

    def __init__(self, first: int, cutoff: int, window: int, steps: Sequence[int] = (1,)) -> None:
        """The actuals run from period `first` to `cutoff`, and accuracy covers the last `window` periods."""
        self.steps = steps
        """Those at which each series is scored."""
        self.first = first
        self.cutoff = cutoff
        self.window = window
        self._by_step = _Totals()
        """From step 1 on."""
        self._by_period = _Totals(cutoff - first + 1)
        """Of one-step errors, from period `first` on."""

    def score(
        self, batches: Sequence[ForecastBatch], actuals: Actuals, external: Sequence[ExternalBatch] = ()
    ) -> list[Scores]:
        """Each series' scores, for all steps and for each of `steps`."""
        keys = np.array([info.key for info in actuals.series])
        is_total = np.array([info.is_total for info in actuals.series])
        by_series = {step: _Totals(len(keys)) for step in (ALL_STEPS, *self.steps)}
        for forecaster, (places, outcomes) in _match(batches, external, actuals):
            errors = terms(outcomes)
            is_recent = places.period > self.cutoff - self.window
            is_one_step = places.step == 1
            for step, sums in by_series.items():
                chosen = is_recent if step == ALL_STEPS else is_recent & (places.step == step)
                sums.add(forecaster, errors, chosen, places.row)

            # A total's errors are its parts' over again, so the dataset's own figures leave totals out.
            is_part = ~is_total[places.row]
            self._by_step.add(forecaster, errors, is_part & is_recent, places.step - 1)
            self._by_period.add(forecaster, errors, is_part & is_one_step, places.period - self.first)
        return [
            _scores(forecaster, keys, step, sums[forecaster])
            for forecaster in by_series[ALL_STEPS]
            for step, sums in by_series.items()
        ]

    def add(self, other: "Scorer") -> None:
        """Takes in the dataset's sums over the chunks that another has scored."""
        self._by_step.take_in(other._by_step)
        self._by_period.take_in(other._by_period)

    def dataset_scores(self) -> list[Scores]:
        """For each step and for all steps, over the chunks so far."""
        return list(self._by_every_step(WHOLE_DATASET))

    def history(self, since: int) -> list[Scores]:
        """The dataset's scores by period: every step at the cutoff, and step 1 at each period on the way to it."""
        return [*self._by_every_step(self.cutoff), *self.one_step_history(since, before=self.cutoff)]

    def one_step_history(self, since: int, before: int) -> list[Scores]:
        """The dataset's scores for step 1, as they stood at each of these periods."""
        periods = np.arange(max(since, self.first), before)
        return [
            _scores(forecaster, periods, 1, by_period.rolling(self.window).take(periods - self.first))
            for forecaster, by_period in self._by_period.items()
        ]

    def _by_every_step(self, subject: int) -> Iterator[Scores]:
        for forecaster, by_step in self._by_step.items():
            steps = np.array([ALL_STEPS, *range(1, len(by_step.n) + 1)])
            yield _scores(forecaster, subject, steps, joined([by_step.pooled(), by_step]))


def _match(
    batches: Sequence[ForecastBatch], external: Sequence[ExternalBatch], actuals: Actuals
) -> Iterator[tuple[Forecaster, _Matched]]:
    """Every forecast that has an actual. A forecaster's may come in several parts."""
    yield from _match_ours(batches, actuals)
    found: dict[Forecaster, list[_Matched]] = {}
    for forecaster, matched in _match_external(external, batches, actuals):
        found.setdefault(forecaster, []).append(matched)
    for forecaster, parts in found.items():
        yield forecaster, _concatenated(parts)


def _match_ours(batches: Sequence[ForecastBatch], actuals: Actuals) -> Iterator[tuple[Forecaster, _Matched]]:
    for alike in in_groups(batches):
        parts = [due for batch in alike if (due := _due(batch, actuals))]
        if not parts:
            continue
        forecasts, places, actual = _joined_due(parts)
        probabilities = forecasts.bands.probabilities
        for model in forecasts.forecasters:
            forecast = forecasts.point(model)[:, 0]
            at = np.flatnonzero(np.isfinite(actual - forecast))
            if not len(at):
                continue
            by_probability = forecasts.quantiles_of(model, probabilities)[:, :, 0].take(at, axis=1)
            quantiles = dict(zip(probabilities, by_probability, strict=True))
            outcomes = _outcomes(actual[at], forecast[at], quantiles, forecasts.profiles["naive_mae"][at])
            yield Forecaster(model, forecasts.kind), _Matched(_Places(*(place[at] for place in places)), outcomes)


def _due(batch: ForecastBatch, actuals: Actuals) -> _Due | None:
    actual = actuals.beside(batch)
    rows, columns = np.nonzero(~np.isnan(actual))
    if not len(rows):
        return None
    arrays: dict[str, Any] = {name: getattr(batch, name).take(rows) for name in SERIES_FIELDS}
    for name in STEP_FIELDS:
        arrays[name] = getattr(batch, name)[rows, ..., columns][..., None]
    if batch.widths is not None:
        arrays["widths"] = batch.widths.T.take(columns, axis=0, mode="clip")[..., None]
    places = _Places(actuals.rows(batch)[rows], step=columns + 1, period=batch.targets[rows, columns])
    return _Due(replace(batch, **arrays), places, actual[rows, columns])


def _joined_due(parts: Sequence[_Due]) -> _Due:
    forecasts = stacked([part.forecasts for part in parts])
    if forecasts.widths is not None:
        forecasts.widths = np.concatenate([np.asarray(part.forecasts.widths) for part in parts])
    places = zip(*(part.places for part in parts), strict=True)
    return _Due(forecasts, _Places(*map(np.concatenate, places)), np.concatenate([part.actual for part in parts]))


def _outcomes(actual: Floats, forecast: Floats, quantiles: Mapping[float, Floats], naive_mae: Floats) -> Outcomes:
    """`quantiles` are by probability. The intervals are those that are published, which hold the forecast."""
    low_80, high_80 = tail_probabilities(80)
    low_95, high_95 = tail_probabilities(95)
    losses = [pinball_loss(actual, quantile, probability) for probability, quantile in quantiles.items()]
    return Outcomes(
        actual=actual,
        forecast=forecast,
        low_80=np.minimum(quantiles[low_80], forecast),
        high_80=np.maximum(quantiles[high_80], forecast),
        low_95=np.minimum(quantiles[low_95], forecast),
        high_95=np.maximum(quantiles[high_95], forecast),
        naive_mae=naive_mae,
        pinball=np.add.reduce(losses) / len(losses),
    )


def _match_external(
    external: Sequence[ExternalBatch], ours: Sequence[ForecastBatch], actuals: Actuals
) -> Iterator[tuple[Forecaster, _Matched]]:
    if not external:
        return
    newest_naive_mae = _naive_mae(ours, actuals, np.full(len(actuals.series), np.nan))
    for batch in external:
        rows, columns = np.nonzero(~np.isnan(batch.forecast))
        periods = batch.cutoff + columns + 1
        nearest = periods.clip(actuals.first, actuals.last)
        actual = np.where(periods == nearest, actuals.values[rows, nearest - actuals.first], np.nan)
        at = np.flatnonzero(~np.isnan(actual))
        if not len(at):
            continue
        # MASE has the divisor that ours has from the same cutoff, or else the newest.
        naive_mae = _naive_mae([other for other in ours if other.cutoff == batch.cutoff], actuals, newest_naive_mae)
        unknown = np.full(len(at), np.nan)
        outcomes = Outcomes(
            actual=actual[at],
            forecast=batch.forecast[rows[at], columns[at]],
            low_80=unknown,
            high_80=unknown,
            low_95=unknown,
            high_95=unknown,
            naive_mae=naive_mae[rows[at]],
            pinball=unknown,
        )
        yield Forecaster(batch.model, LIVE), _Matched(_Places(rows[at], columns[at] + 1, periods[at]), outcomes)


def _naive_mae(batches: Sequence[ForecastBatch], actuals: Actuals, otherwise: Floats) -> Floats:
    """For each series of the actuals, from the last of the batches that has it."""
    naive_mae = otherwise.copy()
    for batch in batches:
        naive_mae[actuals.rows(batch)] = batch.profiles["naive_mae"]
    return naive_mae


def _concatenated(parts: Sequence[_Matched]) -> _Matched:
    places = zip(*(part.places for part in parts), strict=True)
    outcomes = zip(*(part.outcomes for part in parts), strict=True)
    return _Matched(_Places(*map(np.concatenate, places)), Outcomes(*map(np.concatenate, outcomes)))


def _scores(forecaster: Forecaster, subjects: Ints | int, steps: Ints | int, sums: ErrorSums) -> Scores:
    """For the groups that have any errors. A single subject or step holds for them all."""
    kept = np.flatnonzero(sums.n)
    return Scores(
        forecaster.model,
        forecaster.kind,
        subjects=np.broadcast_to(subjects, len(sums.n))[kept],
        steps=np.broadcast_to(steps, len(sums.n))[kept],
        n=sums.n[kept].astype(int),
        metrics=metrics(sums.take(kept)),
    )

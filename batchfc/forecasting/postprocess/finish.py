"""The phase that needs the whole dataset: blending, reconciling, overriding and calibrating.

It passes over the chunks first to gather what they share, and then to complete each, so few are in memory.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from batchfc.domain.batch import ForecastBatch, Reasons, stacked, without_superseded
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.fits import SeriesFit
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.forecasting.checkpoint import Checkpoint, FittedChunk, Unblended, joined
from batchfc.forecasting.plan import RunPlan, spaced
from batchfc.util.arrays import Bools, Floats

from .adjust import Adjuster
from .calibration import Calibration, calibrate
from .correlation import SummedErrors
from .ensemble import blended
from .errors import Errors, errors_of
from .intervals import OWN_MEMORY, add_quantiles
from .weights import Record, Shares

# The errors that set the weights and calibrate the intervals are held in memory at once.
MAX_SAMPLED_ERRORS = 2_000_000
MIN_SAMPLED_SERIES = 20


@dataclass
class FinishedChunk:
    fitted: FittedChunk
    batches: dict[int, ForecastBatch]
    """By cutoff. One at which none of its series took part has none, and nor has a bare forecast's backtest."""
    live: ForecastBatch | None
    attribution: dict[str, ForecastBatch]
    fits: dict[int, str]
    reasons: Reasons


def finish(plan: RunPlan, checkpoint: Checkpoint) -> Iterator[FinishedChunk]:
    if not plan.chunks:
        return
    spec = plan.spec
    adjuster = Adjuster(plan)
    record = _record(plan, checkpoint, adjuster)
    shares = record.shares
    calibrations = _calibrate(plan, record, [spec.live] if spec.is_bare else spec.cutoffs)
    correlations = {} if spec.is_bare else _correlations(plan, record, calibrations)
    del record

    for numbers in plan.bundles():
        series = [info for number in numbers for info in plan.chunks[number]]
        chunk = joined(map(checkpoint.load, numbers))
        batches = {period: blended(parts, shares[period]) for period, parts in sorted(chunk.by_cutoff.items())}
        attribution = {cause: blended(parts, shares[plan.cutoff]) for cause, parts in chunk.attribution.items()}
        at_usual = {driver: blended(parts, shares[plan.cutoff]) for driver, parts in chunk.at_usual.items()}
        live = batches.get(plan.cutoff)
        fits = _with_contributions(chunk.fits, live, at_usual) if live else {}

        reasons = {period: adjuster.adjust(batch) for period, batch in batches.items()}
        actuals = _actuals(plan, series)
        errors = _one_step_errors(plan, batches, actuals)
        batches = {period: batch for period, batch in batches.items() if period in calibrations}
        for period, batch in batches.items():
            add_quantiles(batch, calibrations[period], errors, actuals.rows(batch), plan.error_memory)
            batch.correlation = correlations.get(period)
        yield FinishedChunk(chunk, batches, live, attribution, fits, reasons.get(plan.cutoff, {}))


class _TrackRecord(NamedTuple):
    """Of a sample of the series. What a cutoff learns from it uses only the errors known by then."""

    earlier: list[ForecastBatch]
    backtests: list[ForecastBatch]
    """This run's."""
    actuals: Actuals
    shares: dict[int, Shares]
    """By cutoff."""

    @property
    def batches(self) -> list[ForecastBatch]:
        return without_superseded([*self.earlier, *self.backtests])


def _record(plan: RunPlan, checkpoint: Checkpoint, adjuster: Adjuster) -> _TrackRecord:
    """On the way it has the adjuster reconcile the hierarchy, if there is one."""
    count = max(MIN_SAMPLED_SERIES, MAX_SAMPLED_ERRORS // (plan.error_memory * plan.settings.horizon))
    series = spaced([info for chunk in plan.chunks for info in chunk], count)
    keys = [info.key for info in series]
    earlier = plan.past.batches(keys, _first_remembered(plan))
    actuals = _actuals(plan, series)
    sample = _sample(plan, checkpoint, keys)
    shares = _shares(plan, sample, earlier, actuals)
    if plan.settings.hierarchy:
        _reconcile(plan, checkpoint, shares, adjuster)
    backtests = [blended(parts, shares[period]) for period, parts in sample.by_cutoff.items()]
    for batch in backtests:
        adjuster.adjust(batch)
    return _TrackRecord(earlier, backtests, actuals, shares)


def _sample(plan: RunPlan, checkpoint: Checkpoint, keys: Sequence[int]) -> FittedChunk:
    """These series' new backtests, as one chunk."""
    sample = FittedChunk()
    for number in range(len(plan.chunks) if plan.spec.backtests else 1):
        chunk = checkpoint.load(number)
        sample.observations = chunk.observations
        for cutoff in plan.spec.backtests:
            for part in chunk.by_cutoff.get(cutoff.period, []):
                is_sampled = np.isin(part.batch.keys, keys)
                if is_sampled.any():
                    sample.by_cutoff.setdefault(cutoff.period, []).append(_rows(part, is_sampled))
    sample.by_cutoff = dict(sorted(sample.by_cutoff.items()))
    return sample


def _rows(part: Unblended, which: Bools) -> Unblended:
    return part._replace(
        batch=part.batch.rows(which),
        is_used=part.is_used[which],
        has_no_rows=part.has_no_rows[which],
        quantiles={name: of_model[which] for name, of_model in part.quantiles.items()},
    )


def _shares(
    plan: RunPlan, sample: FittedChunk, earlier: Sequence[ForecastBatch], actuals: Actuals
) -> dict[int, Shares]:
    spec = plan.spec
    shares = {cutoff.period: Shares() for cutoff in spec.cutoffs}
    if not spec.trees_earn_their_share:
        return shares
    backtests = [part.batch for parts in sample.by_cutoff.values() for part in parts]
    record = Record(without_superseded([*earlier, *backtests]), actuals, spec.members.regular)
    return shares | {
        period: record.shares(period, plan.error_memory, count) for period, count in sample.observations.items()
    }


def _reconcile(plan: RunPlan, checkpoint: Checkpoint, shares: Mapping[int, Shares], adjuster: Adjuster) -> None:
    every_series: dict[int, list[ForecastBatch]] = {}
    for number in range(len(plan.chunks)):
        for period, parts in checkpoint.load(number).by_cutoff.items():
            every_series.setdefault(period, []).append(blended(parts, shares[period]).without_models())
    for period in list(every_series):
        adjuster.reconcile(stacked(every_series.pop(period)))


def _with_contributions(
    fits: dict[int, str], live: ForecastBatch, at_usual: Mapping[str, ForecastBatch]
) -> dict[int, str]:
    row_of = {key: row for row, key in enumerate(live.keys.tolist())}
    by_series: dict[int, dict[str, list[float]]] = {}
    for driver, batch in at_usual.items():
        for key, without in zip(batch.keys.tolist(), batch.statistical, strict=True):
            difference = live.statistical[row_of[key], : len(without)] - without
            by_series.setdefault(key, {})[driver] = difference[~np.isnan(difference)].tolist()
    return fits | {
        key: replace(SeriesFit.from_json(fits[key]), contributions=contributions).to_json()
        for key, contributions in by_series.items()
    }


def _calibrate(plan: RunPlan, record: _TrackRecord, cutoffs: Sequence[Cutoff]) -> dict[int, Calibration]:
    spec = plan.spec
    errors = errors_of(record.batches, record.actuals, list(spec.models))
    return {
        cutoff.period: calibrate(errors, cutoff, plan.error_memory, spec.bands.probabilities, spec.publish)
        for cutoff in cutoffs
    }


def _correlations(plan: RunPlan, record: _TrackRecord, calibrations: Mapping[int, Calibration]) -> dict[int, Floats]:
    """Sums are judged by their steps' calibrated quantiles, so the new backtests get theirs first."""
    actuals = record.actuals
    of_several_steps = [batch for batch in record.backtests if batch.steps > 1]
    if of_several_steps:
        errors = errors_of(record.batches, actuals, models=[], max_steps=1)
        for batch in of_several_steps:
            add_quantiles(batch, calibrations[batch.cutoff], errors, actuals.rows(batch), plan.error_memory)
    summed = SummedErrors(record.batches, actuals, _first_remembered(plan))
    return {
        cutoff.period: summed.correlation(cutoff, plan.error_memory, calibrations[cutoff.period].shocks)
        for cutoff in plan.spec.cutoffs
    }


def _one_step_errors(plan: RunPlan, batches: Mapping[int, ForecastBatch], actuals: Actuals) -> Errors:
    made_since = plan.spec.cutoffs[0].period - min(plan.error_memory, OWN_MEMORY)
    earlier = plan.past.batches(list(actuals.row_of), _first_remembered(plan), made_since)
    backtests = [batch for period, batch in batches.items() if period < plan.cutoff]
    return errors_of(without_superseded([*earlier, *backtests]), actuals, models=[], max_steps=1)


def _first_remembered(plan: RunPlan) -> int:
    """The first period whose errors count at any of the cutoffs."""
    return plan.spec.cutoffs[0].period - plan.error_memory + 1


def _actuals(plan: RunPlan, series: Sequence[SeriesInfo]) -> Actuals:
    # Back to the first step of any path that reaches those periods, as a shock early in it spoils the rest.
    first = _first_remembered(plan) - plan.settings.horizon - plan.settings.periods_to_retire
    return plan.panel.actuals(series, first, plan.cutoff)

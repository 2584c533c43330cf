"""The phase that needs the whole dataset: reconciling, overriding and calibrating.

It passes over the chunks twice, once to gather what they share and once to complete each, so few are in memory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.domain.batch import ForecastBatch, Reasons, stacked, without_superseded
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.forecasting.checkpoint import Checkpoint, ChunkForecast
from batchfc.forecasting.plan import RunPlan
from batchfc.util.arrays import Floats

from .adjust import Adjuster
from .calibration import Calibration, calibrate
from .errors import Errors, errors_of
from .intervals import OWN_MEMORY, add_quantiles

# The errors that calibrate the intervals are held in memory at once.
MAX_SAMPLED_ERRORS = 2_000_000
MIN_SAMPLED_SERIES = 20


@dataclass
class FinishedChunk:
    forecast: ChunkForecast
    live: ForecastBatch | None
    """None if all of its series have retired by the latest cutoff."""
    unadjusted: Floats | None
    """The live statistical forecast before it was reconciled."""
    reasons: Reasons


def finish(plan: RunPlan, checkpoint: Checkpoint) -> Iterator[FinishedChunk]:
    sample = plan.sample(max(MIN_SAMPLED_SERIES, MAX_SAMPLED_ERRORS // (plan.error_memory * plan.settings.horizon)))
    adjuster = Adjuster(plan)
    sampled_backtests = _gather(plan, checkpoint, sample, adjuster)
    calibrations = _calibrate(plan, sample, sampled_backtests)
    for number, series in enumerate(plan.chunks):
        chunk = checkpoint.load(number)
        live = chunk.batches.get(plan.cutoff)
        unadjusted = live.statistical.copy() if live else None
        reasons = {period: adjuster.adjust(batch) for period, batch in chunk.batches.items()}
        actuals = _actuals(plan, series)
        errors = _one_step_errors(plan, chunk, actuals)
        for period, batch in chunk.batches.items():
            add_quantiles(batch, calibrations[period], errors, actuals.rows(batch), plan.error_memory)
        yield FinishedChunk(chunk, live, unadjusted, reasons.get(plan.cutoff, {}))


def _gather(
    plan: RunPlan, checkpoint: Checkpoint, sample: Sequence[SeriesInfo], adjuster: Adjuster
) -> list[ForecastBatch]:
    """The first pass. It reconciles the hierarchy, if there is one, and returns the sample's new backtests."""
    if not plan.spec.backtests and not plan.settings.hierarchy:
        return []
    keys = [info.key for info in sample]
    sampled: dict[int, list[ForecastBatch]] = {}
    every_series: dict[int, list[ForecastBatch]] = {}
    for number in range(len(plan.chunks)):
        for period, batch in checkpoint.load(number).batches.items():
            is_sampled = np.isin(batch.keys, keys)
            if period < plan.cutoff and is_sampled.any():
                sampled.setdefault(period, []).append(batch.rows(is_sampled))
            if plan.settings.hierarchy:
                every_series.setdefault(period, []).append(batch.without_models())
    for period in list(every_series):
        adjuster.reconcile(stacked(every_series.pop(period)))
    backtests = [stacked(sampled[period]) for period in sorted(sampled)]
    for batch in backtests:
        adjuster.adjust(batch)
    return backtests


def _calibrate(plan: RunPlan, sample: Sequence[SeriesInfo], backtests: list[ForecastBatch]) -> dict[int, Calibration]:
    """By the cutoff's period. Each uses only the errors that were known by then."""
    spec = plan.spec
    earlier = plan.past.batches([info.key for info in sample], _first_remembered(plan))
    errors = errors_of(without_superseded([*earlier, *backtests]), _actuals(plan, sample), list(spec.models))
    return {
        cutoff.period: calibrate(errors, cutoff, plan.error_memory, spec.bands.probabilities, spec.publish)
        for cutoff in spec.cutoffs
    }


def _one_step_errors(plan: RunPlan, chunk: ChunkForecast, actuals: Actuals) -> Errors:
    made_since = plan.spec.cutoffs[0].period - min(plan.error_memory, OWN_MEMORY)
    earlier = plan.past.batches(list(actuals.row_of), _first_remembered(plan), made_since)
    backtests = [batch for period, batch in chunk.batches.items() if period < plan.cutoff]
    return errors_of(without_superseded([*earlier, *backtests]), actuals, models=[], max_steps=1)


def _first_remembered(plan: RunPlan) -> int:
    """The first period whose errors count at any of the cutoffs."""
    return plan.spec.cutoffs[0].period - plan.error_memory + 1


def _actuals(plan: RunPlan, series: Sequence[SeriesInfo]) -> Actuals:
    # Back to the first step of any path that reaches those periods, as a shock early in it spoils the rest.
    first = _first_remembered(plan) - plan.settings.horizon - plan.settings.periods_to_retire
    return plan.panel.actuals(series, first, plan.cutoff)

"""The phase that needs the whole dataset: blending, reconciling, overriding and calibrating.

It passes over the chunks first to gather what they share, and then to complete each, so few are in memory.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from batchfc.domain.batch import ForecastBatch, Reasons, stacked, without_superseded
from batchfc.domain.fits import SeriesFit
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.forecasting.checkpoint import Checkpoint, FittedChunk
from batchfc.forecasting.plan import RunPlan
from batchfc.util.arrays import Floats

from .adjust import Adjuster
from .calibration import Calibration, calibrate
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
    """By cutoff. One at which none of its series took part has none."""
    live: ForecastBatch | None
    unadjusted: Floats | None
    """The live statistical forecast before it was reconciled."""
    attribution: dict[str, ForecastBatch]
    fits: dict[int, str]
    reasons: Reasons


def finish(plan: RunPlan, checkpoint: Checkpoint) -> Iterator[FinishedChunk]:
    if not plan.chunks:
        return
    sample = plan.sample(max(MIN_SAMPLED_SERIES, MAX_SAMPLED_ERRORS // (plan.error_memory * plan.settings.horizon)))
    earlier = plan.past.batches([info.key for info in sample], _first_remembered(plan))
    sample_actuals = _actuals(plan, sample)
    shares = _shares(plan, checkpoint, earlier, sample_actuals)
    adjuster = Adjuster(plan)
    backtests = _gather(plan, checkpoint, sample, shares, adjuster)
    calibrations = _calibrate(plan, [*earlier, *backtests], sample_actuals)

    for number, series in enumerate(plan.chunks):
        chunk = checkpoint.load(number)
        batches = {period: blended(parts, shares[period]) for period, parts in sorted(chunk.by_cutoff.items())}
        attribution = {cause: blended(parts, shares[plan.cutoff]) for cause, parts in chunk.attribution.items()}
        at_usual = {driver: blended(parts, shares[plan.cutoff]) for driver, parts in chunk.at_usual.items()}
        live = batches.get(plan.cutoff)
        unadjusted = live.statistical.copy() if live else None
        fits = _with_contributions(chunk.fits, live, at_usual) if live else {}

        reasons = {period: adjuster.adjust(batch) for period, batch in batches.items()}
        actuals = _actuals(plan, series)
        errors = _one_step_errors(plan, batches, actuals)
        for period, batch in batches.items():
            add_quantiles(batch, calibrations[period], errors, actuals.rows(batch), plan.error_memory)
        yield FinishedChunk(chunk, batches, live, unadjusted, attribution, fits, reasons.get(plan.cutoff, {}))


def _shares(
    plan: RunPlan, checkpoint: Checkpoint, earlier: Sequence[ForecastBatch], actuals: Actuals
) -> dict[int, Shares]:
    """By cutoff. Each uses only the errors that were known by then."""
    spec = plan.spec
    shares = {cutoff.period: Shares() for cutoff in spec.cutoffs}
    if not spec.trees_earn_their_share:
        return shares
    keys = list(actuals.row_of)
    backtests = []
    for number in range(len(plan.chunks) if spec.backtests else 1):
        chunk = checkpoint.load(number)
        batches = [part.batch for period, parts in chunk.by_cutoff.items() if period < plan.cutoff for part in parts]
        backtests += [batch.rows(np.isin(batch.keys, keys)) for batch in batches]
    backtests = sorted((batch for batch in backtests if len(batch)), key=lambda batch: batch.cutoff)
    record = Record(without_superseded([*earlier, *backtests]), actuals, spec.members.regular)
    return shares | {
        period: record.shares(period, plan.error_memory, count) for period, count in chunk.observations.items()
    }


def _gather(
    plan: RunPlan,
    checkpoint: Checkpoint,
    sample: Sequence[SeriesInfo],
    shares: Mapping[int, Shares],
    adjuster: Adjuster,
) -> list[ForecastBatch]:
    """Reconciles the hierarchy, if there is one, and returns the sample's new backtests."""
    if not plan.spec.backtests and not plan.settings.hierarchy:
        return []
    keys = [info.key for info in sample]
    sampled: dict[int, list[ForecastBatch]] = {}
    every_series: dict[int, list[ForecastBatch]] = {}
    for number in range(len(plan.chunks)):
        for period, parts in checkpoint.load(number).by_cutoff.items():
            batch = blended(parts, shares[period])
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


def _calibrate(plan: RunPlan, batches: Sequence[ForecastBatch], actuals: Actuals) -> dict[int, Calibration]:
    """By the cutoff's period. Each uses only the errors that were known by then."""
    spec = plan.spec
    errors = errors_of(without_superseded(batches), actuals, list(spec.models))
    return {
        cutoff.period: calibrate(errors, cutoff, plan.error_memory, spec.bands.probabilities, spec.publish)
        for cutoff in spec.cutoffs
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

"""From a worker's drafts to forecasts: the global models' points, then the mean of the members that are not broken."""

from collections.abc import Mapping, Sequence

import numpy as np

from batchfc.domain.batch import ForecastBatch, stacked
from batchfc.domain.fits import FAILED, LEFT_OUT, OK, SKIPPED, SeriesFit
from batchfc.domain.names import COMBINED, FALLBACK
from batchfc.forecasting.checkpoint import ChunkForecast, ModelProblem
from batchfc.forecasting.fit.estimate import note_failure
from batchfc.forecasting.fit.fitting import Fitted
from batchfc.forecasting.fit.predict import PROBABILITIES, Draft, checked
from batchfc.forecasting.fit.training import TrainedModels
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import Trained
from batchfc.util.arrays import Bools, Floats, mean_of_known

# A member is broken when it is this many of the series' ranges, plus this many spreads, from the members' median.
RANGES_FROM_THE_OTHERS = 2
SPREADS_FROM_THE_OTHERS = 4
MIN_MEMBERS_FOR_A_MEDIAN = 3
# Or when it is this many times the series' range and level from the naive forecast, and more as steps outrun history.
SIZES_FROM_THE_NAIVE = 20
RELATIVE_ROUNDING = 1e-6
ABSOLUTE_ROUNDING = 1e-9


def combine_chunk(spec: FitSpec, parts: Sequence[Fitted], trained: TrainedModels) -> ChunkForecast:
    live = spec.live.period
    by_cutoff: dict[int, list[ForecastBatch]] = {}
    by_cause: dict[str, list[ForecastBatch]] = {}
    chunk = ChunkForecast({}, {}, {}, {}, [], {})
    for part in parts:
        with np.errstate(all="ignore"):
            for period, draft in part.drafts.items():
                fits = part.fits if period == live else {}
                by_cutoff.setdefault(period, []).append(_combined(spec, draft, trained.get(period, {}), fits))
            for cause, draft in part.attribution.items():
                by_cause.setdefault(cause, []).append(_combined(spec, draft, trained.get(live, {}), {}))
        for key, fit in part.fits.items():
            chunk.fits[key] = fit.to_json()
            for name, model_fit in fit.models.items():
                if model_fit.status in (FAILED, SKIPPED):
                    chunk.problems.append(ModelProblem(key, name, model_fit.status, model_fit.reason or ""))
        chunk.windows |= part.windows
        for driver, names in part.missing_drivers.items():
            chunk.missing_drivers.setdefault(driver, []).extend(names)
    chunk.batches = {period: stacked(by_cutoff[period]) for period in sorted(by_cutoff)}
    chunk.attribution = {cause: stacked(batches) for cause, batches in by_cause.items()}
    return chunk


def _combined(
    spec: FitSpec, draft: Draft, trained: Mapping[str, Trained | Exception], fits: Mapping[int, SeriesFit]
) -> ForecastBatch:
    """What befalls a model here is noted in `fits`, for the series that are in it."""
    batch = draft.batch
    for name in draft.pending:
        _add_global_model(draft, name, trained[name], fits)
    for name in batch.models:
        batch.point(name)[:] = batch.clip(batch.point(name))

    has_run = draft.is_member & ~np.isnan(batch.points[:, :, 0])
    is_broken = _broken(batch, has_run)
    is_used = has_run & ~is_broken
    fallback = batch.models.index(FALLBACK)
    is_used[~is_used.any(axis=1), fallback] = True

    members = np.where(is_used[:, :, None], batch.points, np.nan)
    batch.combined = mean_of_known(members, axis=1)
    # Members that disagree know less than each one's own variance claims.
    disagreement = mean_of_known((members - batch.combined[:, None]) ** 2, axis=1)
    batch.spread = np.sqrt(batch.spread**2 + disagreement)

    batch.statistical = batch.combined.copy()
    if spec.publish != COMBINED:
        chosen = batch.point(spec.publish)
        is_usable = ~np.isnan(chosen[:, 0]) & ~is_broken[:, batch.models.index(spec.publish)]
        batch.statistical[is_usable] = chosen[is_usable]

    if FALLBACK not in (*spec.members.regular, spec.publish):
        batch.point(FALLBACK)[~is_used[:, fallback]] = np.nan
    if fits:
        _note_members(batch, is_used, is_broken, fits)
    return batch


def _add_global_model(draft: Draft, name: str, trained: Trained | Exception, fits: Mapping[int, SeriesFit]) -> None:
    pending = draft.pending[name]
    keys = draft.batch.keys.tolist()
    if isinstance(trained, Exception):
        for item in pending:
            if fit := fits.get(keys[item.row]):
                note_failure(fit.models[name], trained)
        return
    outcomes = trained.predict_batch(
        [item.history for item in pending], [item.state for item in pending], PROBABILITIES
    )
    points = draft.batch.point(name)
    for item, outcome in zip(pending, map(checked, outcomes), strict=True):
        fit = fits.get(keys[item.row])
        if isinstance(outcome, Exception):
            if fit:
                note_failure(fit.models[name], outcome)
            continue
        path = item.inverse.values(outcome.mean)
        points[item.row, : len(path)] = path
        if fit:
            fit.models[name].status = OK
            fit.models[name].state = {"windows": trained.count}


def _broken(batch: ForecastBatch, has_run: Bools) -> Bools:
    """By series and model: is it further from the others than the series allows, or far outside its range?"""
    members = np.where(has_run[:, :, None], batch.points, np.nan)
    counts = has_run.sum(axis=1)[:, None, None]
    extent = batch.profile("range")
    naive = batch.point(FALLBACK)

    allowed_by_range = RANGES_FROM_THE_OTHERS * extent
    allowed_by_spread = SPREADS_FROM_THE_OTHERS * np.minimum(batch.spread, allowed_by_range)
    allowed = allowed_by_range + allowed_by_spread + RELATIVE_ROUNDING * np.abs(naive)
    is_apart = np.abs(members - _median(members, counts)) > allowed[:, None]
    is_apart &= counts >= MIN_MEMBERS_FOR_A_MEDIAN

    extrapolation = 1 + np.arange(1, batch.steps + 1) / batch.profile("length")
    reach = SIZES_FROM_THE_NAIVE * (extent + np.abs(naive)) * extrapolation + ABSOLUTE_ROUNDING
    is_far_out = np.abs(members - naive[:, None]) > reach[:, None]
    return (is_apart | is_far_out).any(axis=2)


def _median(members: Floats, counts: np.ndarray) -> Floats:
    """Over the models. `np.nanmedian` is many times slower on such short axes."""
    ordered = np.sort(members, axis=1)
    lower = np.take_along_axis(ordered, ((counts - 1) // 2).clip(0), axis=1)
    upper = np.take_along_axis(ordered, counts // 2, axis=1)
    return (lower + upper) / 2


def _note_members(batch: ForecastBatch, is_used: Bools, is_broken: Bools, fits: Mapping[int, SeriesFit]) -> None:
    keys = batch.keys.tolist()
    for key, used in zip(keys, is_used.tolist(), strict=True):
        fits[key].members = [name for name, is_in in zip(batch.models, used, strict=True) if is_in]
    for row, model in zip(*np.nonzero(is_broken), strict=True):
        fit = fits[keys[row]].models[batch.models[model]]
        fit.status = LEFT_OUT
        fit.reason = "its forecast is far beyond the series' range"

"""Completes a worker's drafts: adds the global models' forecasts, and leaves out members that are broken."""

from collections.abc import Mapping, Sequence

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.fits import FAILED, LEFT_OUT, OK, SKIPPED, SeriesFit
from batchfc.domain.names import COMBINED, FALLBACK
from batchfc.forecasting.checkpoint import FittedChunk, ModelProblem, Unblended
from batchfc.forecasting.fit.estimate import note_failure
from batchfc.forecasting.fit.fitting import Fitted
from batchfc.forecasting.fit.predict import Draft, checked
from batchfc.forecasting.fit.training import TrainedModels
from batchfc.forecasting.spec import BOOSTED, FitSpec
from batchfc.models.base import Trained
from batchfc.util.arrays import Bools

from .plausibility import broken_members, held, plausible_range


def complete_chunk(spec: FitSpec, parts: Sequence[Fitted], trained: TrainedModels) -> FittedChunk:
    live = spec.live.period
    of_live = trained.get(live, {})
    chunk = FittedChunk()
    for period, by_name in trained.items():
        boosted = by_name.get(BOOSTED)
        if boosted is not None and not isinstance(boosted, Exception):
            chunk.observations[period] = boosted.count
    for part in parts:
        with np.errstate(all="ignore"):
            for period, draft in part.drafts.items():
                fits = part.fits if period == live else {}
                chunk.by_cutoff.setdefault(period, []).append(_completed(spec, draft, trained.get(period, {}), fits))
            for cause, draft in part.attribution.items():
                chunk.attribution.setdefault(cause, []).append(_completed(spec, draft, of_live, {}))
            for driver, draft in part.at_usual.items():
                chunk.at_usual.setdefault(driver, []).append(_completed(spec, draft, of_live, {}))
        for key, fit in part.fits.items():
            chunk.fits[key] = fit.to_json()
            for name, model_fit in fit.models.items():
                if model_fit.status in (FAILED, SKIPPED):
                    chunk.problems.append(ModelProblem(key, name, model_fit.status, model_fit.reason or ""))
        chunk.windows |= part.windows
        for driver, names in part.missing_drivers.items():
            chunk.missing_drivers.setdefault(driver, []).extend(names)
    return chunk


def _completed(
    spec: FitSpec, draft: Draft, trained: Mapping[str, Trained | Exception], fits: Mapping[int, SeriesFit]
) -> Unblended:
    """What befalls a model here is noted in `fits`, for the series that are in it."""
    batch = draft.batch
    for name in draft.pending:
        _add_global_model(draft, name, trained[name], fits)
    for name in batch.models:
        batch.point(name)[:] = batch.clip(batch.point(name))

    has_run = draft.is_member & ~np.isnan(batch.points[:, :, 0])
    is_broken = broken_members(batch, has_run, batch.point(FALLBACK))
    is_used = has_run & ~is_broken
    fallback = batch.models.index(FALLBACK)
    is_used[~is_used.any(axis=1), fallback] = True
    if FALLBACK not in (*spec.members.regular, spec.publish):
        batch.point(FALLBACK)[~is_used[:, fallback]] = np.nan
    if fits:
        _note_members(batch, is_used, is_broken, fits)

    plausible = plausible_range(batch)
    for name in batch.models:
        batch.point(name)[:] = held(batch, batch.point(name), plausible)
    if spec.publish != COMBINED:
        is_usable = ~is_broken[:, batch.models.index(spec.publish)]
        batch.statistical[is_usable] = batch.point(spec.publish)[is_usable]
    return Unblended(batch, is_used, draft.has_no_rows, draft.quantiles)


def _add_global_model(draft: Draft, name: str, trained: Trained | Exception, fits: Mapping[int, SeriesFit]) -> None:
    pending = draft.pending[name]
    keys = draft.batch.keys.tolist()
    if isinstance(trained, Exception):
        for item in pending:
            if fit := fits.get(keys[item.row]):
                note_failure(fit.models[name], trained)
        return
    outcomes = trained.predict_batch([item.history for item in pending], [item.state for item in pending])
    for item, outcome in zip(pending, map(checked, outcomes), strict=True):
        fit = fits.get(keys[item.row])
        if isinstance(outcome, Exception):
            if fit:
                note_failure(fit.models[name], outcome)
            continue
        draft.add(name, item, outcome)
        if fit:
            fit.models[name].status = OK
            fit.models[name].state = {"windows": trained.count}


def _note_members(batch: ForecastBatch, is_used: Bools, is_broken: Bools, fits: Mapping[int, SeriesFit]) -> None:
    keys = batch.keys.tolist()
    for key, used in zip(keys, is_used.tolist(), strict=True):
        fits[key].members = [name for name, is_in in zip(batch.models, used, strict=True) if is_in]
    for row, model in zip(*np.nonzero(is_broken), strict=True):
        fit = fits[keys[row]].models[batch.models[model]]
        fit.status = LEFT_OUT
        fit.reason = "its forecast is far beyond the series' range"

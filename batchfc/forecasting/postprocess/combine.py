"""From a worker's drafts to forecasts: the global models' points, then a blend of the members that are not broken."""

from collections.abc import Mapping, Sequence

import numpy as np

from batchfc.domain.batch import ForecastBatch, stacked
from batchfc.domain.fits import FAILED, LEFT_OUT, OK, SKIPPED, SeriesFit
from batchfc.domain.names import COMBINED, FALLBACK
from batchfc.forecasting.checkpoint import ChunkForecast, ModelProblem
from batchfc.forecasting.fit.estimate import note_failure
from batchfc.forecasting.fit.fitting import Fitted
from batchfc.forecasting.fit.predict import Draft, checked
from batchfc.forecasting.fit.training import TrainedModels
from batchfc.forecasting.spec import BOOSTED, FitSpec
from batchfc.models.base import Trained
from batchfc.util.arrays import Bools, Floats

from .ensemble import blend
from .plausibility import broken_members, held, plausible_range

# Among the default members, boosted trees get this share of the weight once they have plenty to learn from, and half
# of it with this many observations. The others share the rest equally.
MAX_BOOSTED_SHARE = 0.85
OBSERVATIONS_FOR_HALF_THE_SHARE = 500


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

    is_member = np.where(
        batch.profile("intermittent"),
        [name in spec.members.intermittent for name in batch.models],
        [name in spec.members.regular for name in batch.models],
    )
    has_run = is_member & ~np.isnan(batch.points[:, :, 0])
    is_broken = broken_members(batch, has_run, batch.point(FALLBACK))
    is_used = has_run & ~is_broken
    fallback = batch.models.index(FALLBACK)
    is_used[~is_used.any(axis=1), fallback] = True

    plausible = plausible_range(batch)
    for name in batch.models:
        batch.point(name)[:] = held(batch, batch.point(name), plausible)
    blend(batch, _weights(spec, batch, is_used, trained), draft.quantiles)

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


def _weights(spec: FitSpec, batch: ForecastBatch, is_used: Bools, trained: Mapping[str, Trained | Exception]) -> Floats:
    """By series and model. Models that the user lists weigh the same."""
    weights = is_used.astype(float)
    boosted = trained.get(BOOSTED)
    if spec.has_default_members and boosted is not None and not isinstance(boosted, Exception):
        share = MAX_BOOSTED_SHARE * boosted.count / (boosted.count + OBSERVATIONS_FOR_HALF_THE_SHARE)
        column = batch.models.index(BOOSTED)
        others = np.maximum(weights.sum(axis=1) - weights[:, column], 1)
        weights[:, column] *= others * share / (1 - share)
    return weights


def _note_members(batch: ForecastBatch, is_used: Bools, is_broken: Bools, fits: Mapping[int, SeriesFit]) -> None:
    keys = batch.keys.tolist()
    for key, used in zip(keys, is_used.tolist(), strict=True):
        fits[key].members = [name for name, is_in in zip(batch.models, used, strict=True) if is_in]
    for row, model in zip(*np.nonzero(is_broken), strict=True):
        fit = fits[keys[row]].models[batch.models[model]]
        fit.status = LEFT_OUT
        fit.reason = "its forecast is far beyond the series' range"

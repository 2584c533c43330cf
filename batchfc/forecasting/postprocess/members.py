"""Completes a worker's drafts: adds the global models' and functions' forecasts, and leaves out broken members."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from batchfc.config.own_models import OwnModel
from batchfc.domain.batch import ForecastBatch
from batchfc.domain.fits import FAILED, LEFT_OUT, OK, ModelFit, SeriesFit
from batchfc.domain.names import COMBINED, FALLBACK
from batchfc.forecasting.checkpoint import FittedChunk, ModelProblem, Unblended
from batchfc.forecasting.fit.estimate import note_failure
from batchfc.forecasting.fit.fitting import Fitted
from batchfc.forecasting.fit.occasions import Occasion, described
from batchfc.forecasting.fit.predict import Draft
from batchfc.forecasting.fit.training import TrainedModels
from batchfc.forecasting.own.answers import Answers, FunctionAnswers
from batchfc.forecasting.spec import BOOSTED, FitSpec
from batchfc.models.base import State, Trained
from batchfc.util.arrays import Bools, mean_of_known

from .plausibility import broken_members, held, plausible_range


class _Outcome(NamedTuple):
    """What came of a model that predicts in the main process, for one series."""

    key: int
    model: str
    fit: ModelFit


def complete_chunk(spec: FitSpec, part: Fitted, trained: TrainedModels, answers: FunctionAnswers) -> FittedChunk:
    chunk = FittedChunk(windows=part.windows, missing_drivers=part.missing_drivers)
    for period, by_name in trained.items():
        boosted = by_name.get(BOOSTED)
        if boosted is not None and not isinstance(boosted, Exception):
            chunk.observations[period] = boosted.count
    outcomes = {}
    with np.errstate(all="ignore"):
        for occasion, draft in part.drafts.items():
            of_functions = {name: given.get(occasion, Answers()) for name, given in answers.items()}
            predictors = {**trained.get(occasion.period, {}), **of_functions}
            outcomes[occasion] = list(_add_pending(spec, draft, predictors))
            fits = part.fits if occasion == Occasion(spec.live.period) else {}
            _note_outcomes(outcomes[occasion], fits)
            _forecasts_on(occasion, chunk).append(_completed(spec, draft, fits))
    chunk.fits = {key: fit.to_json() for key, fit in part.fits.items()}
    chunk.problems = _problems(spec, part.fits, outcomes)
    return chunk


def _forecasts_on(occasion: Occasion, chunk: FittedChunk) -> list[Unblended]:
    if occasion.before_cause:
        return chunk.attribution.setdefault(occasion.before_cause, [])
    if occasion.usual_driver:
        return chunk.at_usual.setdefault(occasion.usual_driver, [])
    return chunk.by_cutoff.setdefault(occasion.period, [])


def _add_pending(spec: FitSpec, draft: Draft, predictors: Mapping[str, Trained | Exception]) -> Iterator[_Outcome]:
    keys = draft.batch.keys.tolist()
    for name, inputs in draft.pending.items():
        predictor = predictors[name]
        if isinstance(predictor, Exception):
            predictor = _Untrained(predictor)
        results = draft.add(name, inputs, predictor.predict_batch)
        for row, state, result in zip(inputs.rows, inputs.states, results, strict=True):
            fit = ModelFit(state=state, settings=spec.signatures[name])
            if isinstance(result, Exception):
                note_failure(fit, result)
            else:
                fit.state = {"windows": predictor.count}
            yield _Outcome(keys[row], name, fit)


@dataclass
class _Untrained:
    error: Exception
    count: int = 0

    def predict_batch(self, condensed: Sequence[Any], states: Sequence[State]) -> list[Exception]:
        return [self.error for _ in states]


def _note_outcomes(outcomes: Sequence[_Outcome], fits: Mapping[int, SeriesFit]) -> None:
    for key, model, fit in outcomes:
        if key in fits:
            fits[key].models[model] = fit


def _problems(
    spec: FitSpec, fits: Mapping[int, SeriesFit], outcomes: Mapping[Occasion, Sequence[_Outcome]]
) -> list[ModelProblem]:
    """Those of the live forecast. Users also hear where their own code failed only on another occasion."""
    problems = {}
    for key, series_fit in fits.items():
        for model, fit in series_fit.models.items():
            if fit.status != OK:
                problems[key, model] = ModelProblem(key, model, fit.status, fit.reason or "")
    for occasion, of_occasion in outcomes.items():
        for key, model, fit in of_occasion:
            if fit.status == FAILED and isinstance(spec.models[model], OwnModel) and (key, model) not in problems:
                problems[key, model] = ModelProblem(key, model, FAILED, f"{described(spec, occasion)}, {fit.reason}")
    return list(problems.values())


def _completed(spec: FitSpec, draft: Draft, fits: Mapping[int, SeriesFit]) -> Unblended:
    """What befalls a model here is noted in `fits`, for the series that are in it."""
    batch = draft.batch
    for name in batch.models:
        batch.point(name)[:] = batch.clip(batch.point(name))

    has_run = draft.is_member & ~np.isnan(batch.points[:, :, 0])
    is_broken = broken_members(batch, has_run, batch.point(FALLBACK))
    is_used = has_run & ~is_broken
    fallback = batch.models.index(FALLBACK)
    is_used[~is_used.any(axis=1), fallback] = True
    if FALLBACK not in (*spec.members.regular, spec.publish, *spec.challengers):
        batch.point(FALLBACK)[~is_used[:, fallback]] = np.nan
    if fits:
        _note_members(batch, is_used, is_broken, fits)

    plausible = plausible_range(batch)
    for name in batch.models:
        batch.point(name)[:] = held(batch, batch.point(name), plausible)
    _widen_borrowed_spread(spec, draft, is_used)
    if spec.publish != COMBINED:
        is_usable = ~is_broken[:, batch.models.index(spec.publish)]
        batch.statistical[is_usable] = batch.point(spec.publish)[is_usable]
    quantiles = {name: values for name, values in draft.quantiles.items() if name in spec.contributors}
    return Unblended(batch, is_used[:, : len(spec.contributors)], draft.has_no_rows, quantiles)


def _widen_borrowed_spread(spec: FitSpec, draft: Draft, is_used: Bools) -> None:
    """A user's model or the fallback may be far worse than the reference, and then errs by its distance from it too.

    Calibration alone would take such errors for shocks, and leave them out.
    """
    batch = draft.batch
    names = [name for name in spec.contributors if name == FALLBACK or isinstance(spec.models[name], OwnModel)]
    columns = [batch.models.index(name) for name in names]
    mean = mean_of_known(np.where(is_used[:, columns, None], batch.points[:, columns], np.nan), axis=1)
    distance = mean - draft.reference
    batch.spread = np.where(np.isnan(distance), batch.spread, np.hypot(batch.spread, distance))


def _note_members(batch: ForecastBatch, is_used: Bools, is_broken: Bools, fits: Mapping[int, SeriesFit]) -> None:
    keys = batch.keys.tolist()
    for key, used in zip(keys, is_used.tolist(), strict=True):
        fits[key].members = [name for name, is_in in zip(batch.models, used, strict=True) if is_in]
    for row, model in zip(*np.nonzero(is_broken), strict=True):
        fit = fits[keys[row]].models[batch.models[model]]
        fit.status = LEFT_OUT
        fit.reason = "its forecast is far beyond the series' range"

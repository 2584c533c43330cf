"""Has each model predict a chunk of series at one cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import FALLBACK
from batchfc.forecasting.preprocess.profile import STICKY
from batchfc.forecasting.preprocess.steps import Inverse
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import GlobalModel, InputKind, Prediction, State
from batchfc.models.history import History
from batchfc.models.naive import repeat
from batchfc.models.theta import Theta
from batchfc.util.arrays import Bools, Floats

from .estimate import Case, note_failure

PROBABILITIES = (0.1, 0.5, 0.9)
"""The quantiles that models are asked for."""
SDS_BETWEEN_OUTER_QUANTILES = 2 * NormalDist().inv_cdf(PROBABILITIES[-1])
MIN_OBSERVATIONS_FOR_THETA = 5


class Pending(NamedTuple):
    """A global model's input. The trained model stays in the main process, as it is too big to send with each chunk."""

    row: int
    history: History
    state: State
    inverse: Inverse


@dataclass
class Draft:
    """A batch with its local models' points and its spread, before the global models and the combination."""

    batch: ForecastBatch
    is_member: Bools
    """By series and model."""
    pending: dict[str, list[Pending]] = field(default_factory=dict)


def predict(spec: FitSpec, cases: Sequence[Case], cutoff: int, kind: str) -> Draft:
    """A model that fails is noted in the case's fit, and left out."""
    keys = np.array([case.series.key for case in cases])
    origins = np.array([case.window.origin for case in cases])
    steps = max(case.window.steps for case in cases)
    batch = ForecastBatch.empty(cutoff, kind, list(spec.models), spec.levels, keys, origins, steps)
    members = [spec.members_for(case.prepared.profile.kind) for case in cases]
    draft = Draft(batch, np.array([[name in of_series for name in spec.models] for of_series in members]))
    variances: list[list[Floats]] = [[] for _ in cases]
    for name, model in spec.models.items():
        inputs = _inputs(cases, name, model.input_kind)
        if not inputs:
            continue
        if isinstance(model, GlobalModel):
            draft.pending[name] = [item._replace(history=model.tail(item.history)) for item in inputs]
            continue
        outcomes = model.predict_batch(
            [item.history for item in inputs], [item.state for item in inputs], PROBABILITIES
        )
        points = batch.point(name)
        for item, outcome in zip(inputs, outcomes, strict=True):
            case = cases[item.row]
            prediction = checked(outcome)
            if isinstance(prediction, Exception):
                note_failure(case.fit.models[name], prediction)
                continue
            points[item.row, : case.window.steps] = item.inverse.values(prediction.mean)
            sd = _sd_of(prediction)
            if sd is not None and name in members[item.row]:
                variances[item.row].append(item.inverse.sd(sd) ** 2)

    naive = batch.point(FALLBACK)
    for row, case in enumerate(cases):
        _add_fallback_and_spread(case, variances[row], naive[row], batch.spread[row])
        batch.profiles[row] = _profile_record(spec, case)
    return draft


def checked(outcome: Prediction | Exception) -> Prediction | Exception:
    if isinstance(outcome, Exception) or np.isfinite(outcome.mean).all():
        return outcome
    return ArithmeticError("its forecast is not finite")


def _inputs(cases: Sequence[Case], name: str, input_kind: InputKind) -> list[Pending]:
    """Of the series that a model was fitted to."""
    inputs = []
    for row, case in enumerate(cases):
        fit = case.fit.models.get(name)
        if fit and fit.state is not None:
            transformed = case.prepared.for_model(input_kind)
            inputs.append(Pending(row, transformed.history, fit.state, transformed.inverse))
    return inputs


def _sd_of(prediction: Prediction) -> Floats | None:
    sd = prediction.sd
    if prediction.quantiles is not None:
        sd = (prediction.quantiles[-1] - prediction.quantiles[0]) / SDS_BETWEEN_OUTER_QUANTILES
    return sd if sd is not None and np.isfinite(sd).all() else None


def _add_fallback_and_spread(case: Case, variances: list[Floats], naive: Floats, spread: Floats) -> None:
    """Fills in the series' rows of `naive` and `spread`."""
    steps = case.window.steps
    transformed = case.prepared.for_model(InputKind.WITHOUT_EFFECTS)
    history = transformed.history
    if np.isnan(naive[0]):
        naive[:steps] = transformed.inverse.values(np.full(history.horizon, history.y[-1]))
    if not variances:
        variances = [transformed.inverse.sd(_reference_sd(history)) ** 2]
    spread[:steps] = np.sqrt(sum(variances) / len(variances) + case.prepared.extra_variance(naive[:steps]))


def _reference_sd(history: History) -> Floats:
    """For members that have no variance of their own."""
    if len(history.observed) < MIN_OBSERVATIONS_FOR_THETA:
        return np.asarray(repeat(history, 1).sd)
    theta = Theta()
    return np.asarray(theta.predict(theta.fit(history, None), history).sd)


def _profile_record(spec: FitSpec, case: Case) -> tuple[Any, ...]:
    """In the order of `domain.batch.PROFILE`."""
    observed = case.prepared.raw.observed
    profile = case.prepared.profile
    least = float(observed.min())
    # A total's limits follow from its parts'.
    has_bounds = not case.series.is_total
    cap = spec.bounds.max if has_bounds and spec.bounds.max is not None else np.inf
    if has_bounds and spec.bounds.min is not None:
        floor = spec.bounds.min
    elif least >= 0:
        floor = min(0.0, cap)
    else:
        floor = -np.inf
    return (
        floor,
        cap,
        case.prepared.naive_mae(),
        len(observed),
        float(observed.max()) - least,
        case.prepared.intermittent,
        profile.kind == STICKY,
        profile.event_size,
        profile.demand_mean,
        profile.demand_variation,
        profile.whole_numbers,
    )

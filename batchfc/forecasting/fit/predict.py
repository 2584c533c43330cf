"""Has each model predict a chunk of series at one cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from batchfc.config.dataset import Bounds
from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import FALLBACK
from batchfc.forecasting.preprocess.profile import STICKY
from batchfc.forecasting.preprocess.steps import Inverse
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import PROBABILITIES, GlobalModel, InputKind, Prediction, State
from batchfc.models.history import History
from batchfc.models.naive import repeat
from batchfc.models.theta import Theta
from batchfc.util.arrays import Bools, Floats

from .estimate import Case, note_failure
from .limits import is_small_count, limits_of

NO_BOUNDS = Bounds()
MIN_OBSERVATIONS_FOR_THETA = 5


class Pending(NamedTuple):
    """A model's input for one series."""

    row: int
    history: Any
    """For a global model, as it was condensed."""
    state: State
    inverse: Inverse


@dataclass
class Draft:
    """A batch with its local models' points and its spread, before the global models and the combination."""

    batch: ForecastBatch
    is_member: Bools
    """By series and model."""
    has_no_rows: Bools
    """By series and step: whether it falls on a day or an hour that never has rows."""
    pending: dict[str, list[Pending]] = field(default_factory=dict)
    """For the global models, which stay in the main process as they are too big to send with each chunk."""
    quantiles: dict[str, Floats] = field(default_factory=dict)
    """By series, probability and step, for each model that gave any."""

    def add(self, name: str, item: Pending, prediction: Prediction) -> None:
        path = item.inverse.values(prediction.mean)
        self.batch.point(name)[item.row, : len(path)] = path
        if prediction.quantiles is None:
            return
        if name not in self.quantiles:
            self.quantiles[name] = np.full((len(self.batch), len(PROBABILITIES), self.batch.steps), np.nan)
        self.quantiles[name][item.row, :, : len(path)] = np.sort(item.inverse.values(prediction.quantiles), axis=0)


def predict(spec: FitSpec, cases: Sequence[Case], cutoff: int, kind: str) -> Draft:
    """A model that fails is noted in the case's fit, and left out."""
    keys = np.array([case.series.key for case in cases])
    origins = np.array([case.window.origin for case in cases])
    steps = max(case.window.steps for case in cases)
    batch = ForecastBatch.empty(cutoff, kind, list(spec.models), spec.bands, keys, origins, steps)
    members = [spec.members_for(case.prepared.profile.kind) for case in cases]
    is_member = np.array([[name in of_series for name in spec.models] for of_series in members])
    draft = Draft(batch, is_member, has_no_rows=np.zeros(batch.combined.shape, dtype=bool))
    variances: list[list[Floats]] = [[] for _ in cases]
    for name, model in spec.models.items():
        inputs = _inputs(cases, name, model.input_kind)
        if not inputs:
            continue
        if isinstance(model, GlobalModel):
            condensed = model.condense([item.history for item in inputs])
            draft.pending[name] = [
                item._replace(history=little) for item, little in zip(inputs, condensed, strict=True)
            ]
            continue
        outcomes = model.predict_batch([item.history for item in inputs], [item.state for item in inputs])
        for item, outcome in zip(inputs, outcomes, strict=True):
            case = cases[item.row]
            prediction = checked(outcome)
            if isinstance(prediction, Exception):
                note_failure(case.fit.models[name], prediction)
                continue
            draft.add(name, item, prediction)
            sd = prediction.sd
            if sd is not None and np.isfinite(sd).all() and name in members[item.row]:
                variances[item.row].append(item.inverse.sd(sd) ** 2)

    naive = batch.point(FALLBACK)
    for row, case in enumerate(cases):
        _add_fallback_and_spread(case, variances[row], naive[row], batch.spread[row])
        if case.prepared.profile.unobserved is not None:
            draft.has_no_rows[row, : case.window.steps] = case.prepared.unobserved_steps
        batch.profiles[row] = _profile_record(spec, case)
    return draft


def checked(outcome: Prediction | Exception) -> Prediction | Exception:
    if isinstance(outcome, Exception):
        return outcome
    if np.isfinite(outcome.mean).all() and (outcome.quantiles is None or np.isfinite(outcome.quantiles).all()):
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
    whole_window = case.window.y
    # A total's limits follow from its parts'.
    if case.series.is_total:
        limits = limits_of(observed, NO_BOUNDS, is_percentage=False)
    else:
        limits = limits_of(observed, spec.bounds, spec.is_percentage)
    return (
        limits.floor,
        limits.cap,
        case.prepared.naive_mae(),
        len(observed),
        observed.max() - observed.min(),
        case.prepared.intermittent,
        profile.kind == STICKY,
        profile.event_size,
        profile.demand_mean,
        profile.demand_variation,
        profile.whole_numbers or is_small_count(observed),
        np.fmin.reduce(whole_window),
        np.fmax.reduce(whole_window),
        limits.is_running_total,
    )

"""Has each model predict a chunk of series at one cutoff."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from batchfc.config.dataset import Bounds
from batchfc.config.own_models import Function, Regressor
from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import FALLBACK
from batchfc.errors import BatchfcError
from batchfc.forecasting.own.answers import Wanted
from batchfc.forecasting.preprocess.profile import STICKY
from batchfc.forecasting.preprocess.steps import Inverse
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import PROBABILITIES, BatchModel, GlobalModel, InputKind, Model, Prediction, State, for_each
from batchfc.models.history import History
from batchfc.models.naive import repeat
from batchfc.models.theta import Theta
from batchfc.util.arrays import Bools, Floats

from .estimate import Case, note_failure
from .limits import is_small_count, limits_of

NO_BOUNDS = Bounds()
MIN_OBSERVATIONS_FOR_THETA = 5
REAL_NUMBER_KINDS = "fiu"
UNCHANGED = Inverse(slice(None))

PredictBatch = Callable[[Sequence[Any], Sequence[State]], Sequence[Prediction | Exception]]


@dataclass
class Inputs:
    """What a model predicts from, by series. Few large objects are quicker to send than many small ones."""

    rows: list[int] = field(default_factory=list)
    histories: Any = field(default_factory=list)
    """For a global model, as they were condensed. For a function, each is a `Wanted`."""
    states: list[State] = field(default_factory=list)
    inverses: list[Inverse] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    """How many the model is to give."""

    def append(self, row: int, history: History | Wanted, state: State, inverse: Inverse, steps: int) -> None:
        self.rows.append(row)
        self.histories.append(history)
        self.states.append(state)
        self.inverses.append(inverse)
        self.steps.append(steps)


@dataclass
class Draft:
    """A batch with its local models' points and its spread, before the global models and the combination."""

    batch: ForecastBatch
    is_member: Bools
    """By series and model."""
    has_no_rows: Bools
    """By series and step: whether it falls on a day or an hour that never has rows, or before a launch."""
    reference: Floats
    """By series and step: the forecast whose spread stands in where no member gives one. Elsewhere NaN."""
    pending: dict[str, Inputs] = field(default_factory=dict)
    """For the models that stay in the main process: global ones, which are too big to send, and functions."""
    quantiles: dict[str, Floats] = field(default_factory=dict)
    """By series, probability and step, for each model that gave any."""

    def add(self, name: str, inputs: Inputs, predict_batch: PredictBatch) -> list[Prediction | Exception]:
        """Has a model predict, and takes what is sound. Returns each series' prediction, or why it has none."""
        outcomes = for_each(predict_batch, inputs.histories, inputs.states)
        checked = [_checked(outcome, steps) for outcome, steps in zip(outcomes, inputs.steps, strict=True)]
        points = self.batch.point(name)
        for row, inverse, outcome in zip(inputs.rows, inputs.inverses, checked, strict=True):
            if isinstance(outcome, Exception):
                continue
            path = inverse.values(outcome.mean)
            points[row, : len(path)] = path
            if outcome.quantiles is not None:
                self._add_quantiles(name, row, inverse.values(outcome.quantiles))
        return checked

    def _add_quantiles(self, name: str, row: int, quantiles: Floats) -> None:
        if name not in self.quantiles:
            self.quantiles[name] = np.full((len(self.batch), len(PROBABILITIES), self.batch.steps), np.nan)
        self.quantiles[name][row, :, : quantiles.shape[1]] = np.sort(quantiles, axis=0)


def predict(spec: FitSpec, cases: Sequence[Case], cutoff: int, kind: str) -> Draft:
    """A model that fails is noted in the case's fit, and left out."""
    keys = np.array([case.series.key for case in cases])
    origins = np.array([case.window.origin for case in cases])
    steps = max(case.window.steps for case in cases)
    batch = ForecastBatch.empty(cutoff, kind, list(spec.models), spec.bands, keys, origins, steps)
    members = [spec.members_for(case.prepared.profile.kind) for case in cases]
    is_member = np.array([[name in of_series for name in spec.models] for of_series in members])
    shape = batch.combined.shape
    draft = Draft(batch, is_member, has_no_rows=np.zeros(shape, dtype=bool), reference=np.full(shape, np.nan))
    variances: list[list[Floats]] = [[] for _ in cases]
    for name, model in spec.models.items():
        inputs = _inputs(cases, name, model)
        if not inputs.rows:
            continue
        if isinstance(model, GlobalModel) or not isinstance(model, BatchModel):
            draft.pending[name] = inputs
            continue
        outcomes = draft.add(name, inputs, model.predict_batch)
        for row, inverse, outcome in zip(inputs.rows, inputs.inverses, outcomes, strict=True):
            if isinstance(outcome, Exception):
                note_failure(cases[row].fit.models[name], outcome)
            elif outcome.sd is not None and name in members[row] and _is_finite(outcome.sd):
                variances[row].append(inverse.sd(outcome.sd) ** 2)

    for row, case in enumerate(cases):
        _add_fallback_and_spread(draft, row, case, variances[row])
        if case.prepared.profile.unobserved is not None:
            draft.has_no_rows[row, : case.window.steps] = case.prepared.unobserved_steps
        batch.profiles[row] = _profile_record(spec, case)
        if borrowing := case.series.borrowing:
            own = case.series.own_values(case.window.origin)
            draft.has_no_rows[row, : borrowing.unpublished_steps(own, case.window.steps)] = True
            batch.profiles["doubt"][row] = borrowing.doubt(own)
            # The zeros that stand in for its history are no slow mover's.
            batch.profiles["intermittent"][row] &= not borrowing.has_only_overrides(own)
    return draft


def _checked(outcome: object, steps: int) -> Prediction | Exception:
    if isinstance(outcome, Exception):
        return outcome
    if not isinstance(outcome, Prediction):
        return TypeError(f"it gave a {type(outcome).__name__} instead of a Prediction")
    mean, sd, quantiles = outcome
    is_well_formed = (
        _has_shape(mean, steps)
        and (sd is None or _has_shape(sd, steps))
        and (quantiles is None or _has_shape(quantiles, len(PROBABILITIES), steps))
    )
    if not is_well_formed:
        return ValueError(f"its forecast is not an array with a number for each of {steps} steps")
    if _is_finite(mean) and (quantiles is None or _is_finite(quantiles)):
        return outcome
    return BatchfcError("its forecast is not finite, but NaN or infinite")


def _is_finite(values: Floats) -> bool:
    # On so few values, `all` takes several times as long as counting.
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def _has_shape(values: object, *shape: int) -> bool:
    return isinstance(values, np.ndarray) and values.shape == shape and values.dtype.kind in REAL_NUMBER_KINDS


def _inputs(cases: Sequence[Case], name: str, model: Model) -> Inputs:
    """Of the series that a model was fitted to."""
    inputs = Inputs()
    is_function = isinstance(model, Function)
    for row, case in enumerate(cases):
        fit = case.fit.models.get(name)
        if fit is None or fit.state is None:
            continue
        if is_function:
            wanted = Wanted(case.series.key, case.prepared.unobserved_steps)
            inputs.append(row, wanted, fit.state, UNCHANGED, case.window.steps)
        else:
            history, inverse, _ = case.prepared.for_model(model.input_kind)
            inputs.append(row, history, fit.state, inverse, history.horizon)
    if not inputs.rows or not isinstance(model, GlobalModel | Regressor):
        return inputs
    try:
        return replace(inputs, histories=model.condense(inputs.histories))
    except Exception as error:
        for row in inputs.rows:
            note_failure(cases[row].fit.models[name], error)
        return Inputs()


def _add_fallback_and_spread(draft: Draft, row: int, case: Case, variances: list[Floats]) -> None:
    steps = case.window.steps
    history, inverse, _ = case.prepared.for_model(InputKind.WITHOUT_EFFECTS)
    naive = draft.batch.point(FALLBACK)[row, :steps]
    if np.isnan(naive[0]):
        naive[:] = inverse.values(np.full(history.horizon, history.y[-1]))
    if not variances:
        reference = _reference(history)
        draft.reference[row, :steps] = inverse.values(reference.mean)
        variances = [inverse.sd(np.asarray(reference.sd)) ** 2]
    draft.batch.spread[row, :steps] = np.sqrt(sum(variances) / len(variances) + case.prepared.extra_variance(naive))


def _reference(history: History) -> Prediction:
    """For members that have no variance of their own."""
    if len(history.observed) < MIN_OBSERVATIONS_FOR_THETA:
        return repeat(history, 1)
    theta = Theta()
    return theta.predict(theta.fit(history, None), history)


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
        0.0,
    )

"""What a worker does: fits and predicts a chunk of series at each cutoff in turn. It touches no store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from batchfc.domain.batch import COMBINED
from batchfc.domain.window import SeriesInput, TrainingWindow
from batchfc.forecasting.cutoffs import Cutoff
from batchfc.forecasting.preprocess.prepare import Prepared, Restore
from batchfc.forecasting.preprocess.profile import STICKY
from batchfc.forecasting.spec import FALLBACK, FitSpec
from batchfc.models import LocalModel
from batchfc.models.base import GlobalModel, InputKind, Prediction, State
from batchfc.models.history import CannotFit, History
from batchfc.models.naive import repeat
from batchfc.models.theta import Theta
from batchfc.util.arrays import Floats
from batchfc.util.packing import seed_from

OK, SKIPPED, FAILED, LEFT_OUT = "ok", "skipped", "failed", "left out"
# The forecast as it would be on the last run's data, then with the new actuals, then with revisions too.
SCENARIOS = 3


class Pending(NamedTuple):
    """A pooled model's input. The model itself stays in the main process, as it is too big to send with each chunk."""

    window: Any
    horizon: int
    restore: Restore


@dataclass
class Draft:
    """One series at one cutoff, before the pooled models and the combination."""

    key: int
    origin: int
    traits: list[float]
    lines: Floats
    """Each of the setup's models' paths, NaN if it has none, then the spread. One array is quick to send."""
    pending: dict[str, Pending]


@dataclass
class Fitted:
    drafts: list[list[Draft]]
    """For each cutoff, then for each scenario."""
    states: dict[int, State] = field(default_factory=dict)
    seen: dict[int, bytes] = field(default_factory=dict)


def fit_chunk(setup: FitSpec, chunk: Sequence[SeriesInput], most_history: int) -> Fitted:
    fitted = Fitted([[] for _ in range(len(setup.cutoffs) + SCENARIOS)])
    with np.errstate(all="ignore"):
        for one in chunk:
            state = one.state
            for i, cutoff in enumerate(setup.cutoffs):
                final = i == len(setup.cutoffs) - 1
                cut = one.cut(cutoff, setup.retire_after, most_history) if final or _is_due(one, cutoff) else None
                if cut is None:
                    continue
                # The last fit never builds on this run's backtests, so doing it again alone gives the same numbers.
                prepared, state = _brought_up_to_date(setup, one, cut, one.state if final else state, cutoff.refit)
                fitted.drafts[i].append(draft(setup, one, prepared, state))
                if final:
                    fitted.states[one.key], fitted.seen[one.key] = state, cut.pack()
                    for j, scenario in _scenarios(one, cut):
                        own = state | {"models": {name: dict(fit) for name, fit in state["models"].items()}}
                        fitted.drafts[i + 1 + j].append(
                            draft(setup, one, Prepared(setup, scenario, state["effects"], False), own)
                        )
    return fitted


def _is_due(one: SeriesInput, cutoff: Cutoff) -> bool:
    return one.checked_to is None or cutoff.period > one.checked_to


def _scenarios(one: SeriesInput, cut: TrainingWindow) -> Iterator[tuple[int, TrainingWindow]]:
    """Each differs from the next by one cause. One that is the same as the next is left out."""
    older = TrainingWindow.unpack(one.seen) if one.seen else None
    if older is None or not cut.start <= older.origin <= cut.origin:
        return
    unrevised = cut.overlaid(older, values=True)
    chain = [unrevised.until(older.origin), unrevised, cut.overlaid(older, values=False), cut]
    if not np.isnan(chain[0].y).all():
        yield from ((i, chain[i]) for i in range(SCENARIOS) if not chain[i].same_as(chain[i + 1]))


def _brought_up_to_date(
    setup: FitSpec, one: SeriesInput, cut: TrainingWindow, state: State | None, refit: bool
) -> tuple[Prepared, State]:
    if state and not refit:
        prepared = Prepared(setup, cut, state["effects"], refit=False)
        if not _has_changed(prepared, state) and all(
            name in state["models"] for name in setup.running(prepared.sparse)
        ):
            return prepared, state
    search = state is None or one.drifting or _search_is_due(setup, cut, state)
    prepared = prepared_for_fit(setup, cut, None if search else state)
    earlier = {} if search or not state or _has_changed(prepared, state) else state["models"]
    fits = {}
    for name in setup.running(prepared.sparse):
        before = earlier.get(name, {})
        warm = (
            before.get("state") if before.get("settings") == setup.signatures[name] and before["status"] == OK else None
        )
        fits[name] = _fit(setup, one, prepared, name, warm) | {"settings": setup.signatures[name]}
    return prepared, {
        "origin": cut.origin,
        "searched": state["searched"] if state and earlier else cut.origin,
        "character": prepared.character.kind,
        "shifted_at": prepared.shifted_at,
        "effects": prepared.effects_state,
        "calendar": setup.timeline.signature,
        "models": fits,
    }


def prepared_for_fit(setup: FitSpec, cut: TrainingWindow, warm: State | None) -> Prepared:
    """The calendar's effects change too slowly to be estimated between searches; drivers' may not."""
    if warm is None or warm["calendar"] != setup.timeline.signature:
        return Prepared(setup, cut, None, refit=True)
    return Prepared(setup, cut, warm["effects"], refit=bool(cut.known or cut.past))


def _search_is_due(setup: FitSpec, cut: TrainingWindow, state: State) -> bool:
    frequency, age, n = setup.calendar.frequency, cut.origin - state["searched"], len(cut.y)
    season = frequency.season
    interval = max(season, frequency.accuracy_window, 12) if season > 1 else 1
    return age >= min(interval, max(n // 5, 1)) or n - age < 2 * season <= n


def _has_changed(prepared: Prepared, state: State) -> bool:
    shifted = prepared.shifted_at is not None and (
        state["shifted_at"] is None or prepared.shifted_at > state["shifted_at"]
    )
    return shifted or prepared.character.kind != state["character"]


def _fit(setup: FitSpec, one: SeriesInput, prepared: Prepared, name: str, warm: State | None) -> State:
    model = setup.models[name]
    if not isinstance(model, LocalModel):
        return {"status": OK, "state": {}}
    data = prepared.version(model.input_kind)[0]
    data.seed = seed_from(setup.dataset, one.name, name, prepared.origin)
    try:
        return {"status": OK, "state": model.fit(data, warm)}
    except Exception as error:
        return _fit(setup, one, prepared, name, None) if warm else setback(error)


def failure_reason(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:300]


def setback(error: Exception) -> State:
    if isinstance(error, CannotFit):
        return {"status": SKIPPED, "reason": str(error)}
    return {"status": FAILED, "reason": failure_reason(error)}


def draft(setup: FitSpec, one: SeriesInput, prepared: Prepared, state: State) -> Draft:
    """A model that fails is recorded in `state` and left out. The naive forecast is always there to fall back on."""
    paths, pending, variances = {}, {}, []
    members = setup.members(prepared.sparse)
    for name, fit in state["models"].items():
        model = setup.models.get(name)
        if model is None or "state" not in fit:
            continue
        data, restore = prepared.version(model.input_kind)
        try:
            if isinstance(model, GlobalModel):
                pending[name] = Pending(model.tail(data), data.horizon, restore)
            elif isinstance(model, LocalModel):
                mean, sd, _ = model.predict(fit["state"], data)
                if not np.isfinite(mean).all():
                    raise ArithmeticError("its forecast is not finite")
                paths[name] = restore.mean(mean)
                variances += (
                    [restore.sd(sd) ** 2] if name in members and sd is not None and np.isfinite(sd).all() else []
                )
        except Exception as error:
            fit.update(setback(error))
    data, restore = prepared.version(InputKind.WITHOUT_EFFECTS)
    level = paths[FALLBACK] = paths[FALLBACK] if FALLBACK in paths else restore.mean(np.full(data.horizon, data.y[-1]))
    variance = sum(variances) / len(variances) if variances else restore.sd(_reference_spread(data)) ** 2
    spread = np.sqrt(variance + prepared.extra_variance(level))
    seen, character = prepared.raw.observed, prepared.character
    low, high = (None, None) if one.is_total else setup.bounds
    least, most = float(seen.min()), float(seen.max())
    cap = np.inf if high is None else high
    floor = low if low is not None else min(0.0, cap) if least >= 0 else -np.inf
    traits = [floor, cap, prepared.naive_mae, len(seen), most - least, prepared.sparse, character.kind == STICKY]
    absent = np.full(len(spread), np.nan)
    lines = np.array([*(paths.get(name, absent) for name in setup.models), spread])
    return Draft(one.key, prepared.origin, [*traits, character.event_size, *character.demand], lines, pending)


def _reference_spread(data: History) -> Floats:
    """For members that have no variance of their own."""
    theta = Theta()
    prediction: Prediction = theta.predict(theta.fit(data, None), data) if len(data.observed) >= 5 else repeat(data, 1)
    return np.asarray(prediction.sd)


def last_resort(setup: FitSpec, one: SeriesInput, most_history: int, reason: str) -> Fitted:
    """The naive forecast, for a series whose fitting breaks or kills its worker."""
    plain = replace(
        setup, dense=[FALLBACK], sparse=[FALLBACK], publish=COMBINED, timeline=replace(setup.timeline, regressors=[])
    )
    fitted = fit_chunk(plain, [replace(one, known={}, past={}, state=None, seen=None)], most_history)
    for state in fitted.states.values():
        state["models"] |= {
            name: {"status": FAILED, "reason": reason} for name in setup.dense if name not in state["models"]
        }
    return fitted

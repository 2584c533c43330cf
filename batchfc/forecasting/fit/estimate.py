"""Brings series' fits up to a cutoff: keeps them, re-estimates them, or searches for new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.fits import FAILED, OK, SKIPPED, ModelFit, SeriesFit, failure_reason
from batchfc.domain.window import TrainingWindow
from batchfc.errors import BatchfcError
from batchfc.forecasting.preprocess.prepare import Prepared
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import State, for_each
from batchfc.models.history import CannotFit
from batchfc.periods.frequency import Frequency
from batchfc.util.packing import seed_from

from .series_input import SeriesInput

MIN_PERIODS_BETWEEN_SEARCHES = 12
# A young series is searched sooner: when one in this many of its periods is new.
GROWTH_DIVISOR_FOR_A_SEARCH = 5
# Backtests wait this many times as long, as a search is dear and changes the size of their errors little.
PATIENCE_OF_BACKTESTS = 2


class Case(NamedTuple):
    """One series at one cutoff."""

    series: SeriesInput
    window: TrainingWindow
    prepared: Prepared
    fit: SeriesFit


class _Request(NamedTuple):
    case: Case
    warm_start: State | None


def bring_up_to_date(
    spec: FitSpec, chunk: Sequence[SeriesInput], fits: Mapping[int, SeriesFit | None], cutoff: Cutoff
) -> list[Case]:
    """A case for each series that is forecast at this cutoff. `fits` are their last ones."""
    cases = []
    requests: dict[str, list[_Request]] = {name: [] for name in spec.models}
    for series in chunk:
        window = series.window_at(cutoff, spec.retire_after, spec.max_history)
        if window is None:
            continue
        last = fits[series.key]
        if last and not cutoff.refit:
            prepared = Prepared(spec.regressors, window, last.effects, refit=False)
            if _still_serves(spec, last, prepared):
                missing = _missing_challengers(spec, last)
                case = Case(series, window, prepared, replace(last, models=last.models | missing))
                cases.append(case)
                for name in missing:
                    requests[name].append(_Request(case, None))
                continue
        case, start = _begin_refit(spec, series, window, last, is_backtest=cutoff != spec.live)
        cases.append(case)
        for name in case.fit.models:
            requests[name].append(_Request(case, _warm_start(spec, start, name)))
    for name, of_model in requests.items():
        if of_model:
            _fit_model(spec, name, of_model)
    return cases


def _prepare_for_refit(spec: FitSpec, series: SeriesInput, window: TrainingWindow, last: SeriesFit | None) -> Prepared:
    """The calendar's effects change too slowly to be estimated between searches; drivers' may not."""
    if last is not None and last.calendar == spec.regressors.signature:
        return Prepared(spec.regressors, window, last.effects, refit=bool(window.known or window.past))
    digest = window.digest()
    return Prepared(spec.regressors, window, series.fresh_effects.get(digest), refit=digest not in series.fresh_effects)


def note_failure(fit: ModelFit, error: Exception) -> None:
    fit.status = SKIPPED if isinstance(error, CannotFit) else FAILED
    fit.reason = str(error) if isinstance(error, CannotFit | BatchfcError) else failure_reason(error)


def _still_serves(spec: FitSpec, fit: SeriesFit, prepared: Prepared) -> bool:
    has_every_model = all(name in fit.models for name in spec.contributors_for(prepared.profile.kind))
    return has_every_model and not _has_changed(prepared, fit)


def _missing_challengers(spec: FitSpec, fit: SeriesFit) -> dict[str, ModelFit]:
    """Those that have come or changed since. They are fitted alone, as a refit would move the other models."""
    fitted_with = {name: model_fit.settings for name, model_fit in fit.models.items()}
    return {
        name: ModelFit(settings=spec.signatures[name])
        for name in spec.models_for(fit.kind)
        if name in spec.challengers and fitted_with.get(name) != spec.signatures[name]
    }


def _has_changed(prepared: Prepared, fit: SeriesFit) -> bool:
    """Whether the series has since shifted, or become another kind of series."""
    if prepared.shifted_at is not None and (fit.shifted_at is None or prepared.shifted_at > fit.shifted_at):
        return True
    return prepared.profile.kind != fit.kind


def _begin_refit(
    spec: FitSpec, series: SeriesInput, window: TrainingWindow, last: SeriesFit | None, is_backtest: bool
) -> tuple[Case, SeriesFit | None]:
    """A case whose models are yet to be fitted, and the fit that they start from. With none, they are searched."""
    start = last
    if start and (series.drifting or _search_is_due(spec.frequency, window, start, is_backtest)):
        start = None
    prepared = _prepare_for_refit(spec, series, window, start)
    if start and _has_changed(prepared, start):
        start = None
    fit = SeriesFit(
        origin=window.origin,
        searched=start.searched if start else window.origin,
        kind=prepared.profile.kind,
        calendar=spec.regressors.signature,
        models={name: ModelFit(settings=spec.signatures[name]) for name in spec.models_for(prepared.profile.kind)},
        effects=prepared.effects_fit,
        shifted_at=prepared.shifted_at,
        outliers=prepared.outliers,
    )
    return Case(series, window, prepared, fit), start


def _search_is_due(frequency: Frequency, window: TrainingWindow, fit: SeriesFit, is_backtest: bool) -> bool:
    if frequency.season == 1:
        return window.origin > fit.searched
    age = window.origin - fit.searched
    length = len(window.y)
    usual_interval = max(frequency.season, frequency.accuracy_window, MIN_PERIODS_BETWEEN_SEARCHES)
    interval = min(usual_interval, max(length // GROWTH_DIVISOR_FOR_A_SEARCH, 1))
    if is_backtest:
        interval *= PATIENCE_OF_BACKTESTS
    has_just_shown_two_seasons = length - age < 2 * frequency.season <= length
    return age >= interval or has_just_shown_two_seasons


def _warm_start(spec: FitSpec, start: SeriesFit | None, name: str) -> State | None:
    before = start.models.get(name) if start else None
    if before and before.status == OK and before.settings == spec.signatures[name]:
        return before.state
    return None


def _fit_model(spec: FitSpec, name: str, requests: Sequence[_Request]) -> None:
    """Writes the outcomes into the cases' fits. Where a warm start fails, the model is searched for afresh."""
    model = spec.models[name]
    histories = []
    for case, _ in requests:
        history = case.prepared.for_model(model.input_kind).history
        history.seed = seed_from(spec.dataset, case.series.name, name, case.window.origin)
        histories.append(history)
    outcomes = for_each(model.fit_batch, histories, [request.warm_start for request in requests])
    retries = []
    for (case, warm_start), outcome in zip(requests, outcomes, strict=True):
        if not isinstance(outcome, Exception):
            case.fit.models[name].state = outcome
        elif warm_start:
            retries.append(_Request(case, None))
        else:
            note_failure(case.fit.models[name], outcome)
    if retries:
        _fit_model(spec, name, retries)

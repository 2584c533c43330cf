"""Trains the global models, once for each cutoff whose whole horizon is fitted."""

from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from batchfc.domain.cutoffs import Cutoff
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import Trained
from batchfc.models.history import CannotFit, History
from batchfc.util.packing import seed_from

from .estimate import prepare_for_refit
from .series_input import SeriesInput

TrainedModels = Mapping[int, Mapping[str, Trained | Exception]]
"""By the cutoff's period and the model's name: what it learnt, or why it could not."""


def train_global_models(spec: FitSpec, sample: Sequence[SeriesInput], threads: int) -> TrainedModels:
    """A cutoff that only checks the next periods uses the training of an earlier one."""
    by_cutoff = {}
    trained: dict[str, Trained | Exception] = {}
    with threadpool_limits(1), np.errstate(all="ignore"):
        for cutoff in spec.cutoffs:
            is_whole_fit = cutoff.refit and cutoff.steps == spec.live.steps
            if is_whole_fit or cutoff == spec.live or not trained:
                histories = _histories(spec, sample, cutoff)
                trained = {name: _train(spec, name, histories[name], cutoff, threads) for name in spec.global_models}
            by_cutoff[cutoff.period] = trained
    return by_cutoff


def _histories(spec: FitSpec, sample: Sequence[SeriesInput], cutoff: Cutoff) -> dict[str, list[History]]:
    """What each global model learns from."""
    histories: dict[str, list[History]] = {name: [] for name in spec.global_models}
    for series in sample:
        window = series.window_at(cutoff, spec.retire_after, spec.max_history)
        if window is None:
            continue
        was_fitted_by_then = series.fit is not None and series.fit.origin <= cutoff.period
        prepared = prepare_for_refit(spec, window, series.fit if was_fitted_by_then else None)
        for name in histories.keys() & spec.models_for(prepared.profile.kind):
            histories[name].append(prepared.for_model(spec.models[name].input_kind).history)
    return histories


def _train(spec: FitSpec, name: str, histories: list[History], cutoff: Cutoff, threads: int) -> Trained | Exception:
    if not histories:
        return CannotFit("no series has data to learn from")
    seed = seed_from(spec.dataset, name, cutoff.period)
    try:
        return spec.global_models[name].train(histories, cutoff.steps, seed, threads)
    except Exception as error:
        return error

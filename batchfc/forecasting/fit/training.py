"""Trains the pooled models, once for each cutoff at which models are fitted."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.window import SeriesInput
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import Trained
from batchfc.models.history import CannotFit, History
from batchfc.util.packing import seed_from

from .fitting import prepared_for_fit

Pools = dict[str, Trained | Exception]
"""For each pooled model, what it learnt or why it could not."""


def train_pools(setup: FitSpec, sample: Sequence[SeriesInput], most_history: int, threads: int) -> list[Pools]:
    """One entry for each cutoff. A cutoff without a refit uses the training of an earlier one."""
    trained: list[Pools] = []
    for i, cutoff in enumerate(setup.cutoffs):
        if trained and not cutoff.refit and i < len(setup.cutoffs) - 1:
            trained.append(trained[-1])
            continue
        histories: dict[str, list[History]] = {name: [] for name in setup.pooled}
        with np.errstate(all="ignore"):
            for one in sample:
                if cut := one.cut(cutoff, setup.retire_after, most_history):
                    known_then = one.state and one.state["origin"] <= cutoff.period
                    prepared = prepared_for_fit(setup, cut, one.state if known_then else None)
                    for name in histories.keys() & setup.running(prepared.sparse):
                        histories[name].append(prepared.version(setup.models[name].input_kind)[0])
            trained.append(
                {
                    name: _train(setup, name, own, cutoff.period, cutoff.steps, threads)
                    for name, own in histories.items()
                }
            )
    return trained


def _train(
    setup: FitSpec, name: str, histories: list[History], period: int, steps: int, threads: int
) -> Trained | Exception:
    try:
        if not histories:
            raise CannotFit("no series has data to learn from")
        return setup.pooled[name].train(histories, steps, seed_from(setup.dataset, name, period), threads)
    except Exception as error:
        return error

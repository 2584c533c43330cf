"""What lies behind one series' current forecast, for its page: each model's working, and each driver's contribution."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from batchfc.config import Config
from batchfc.domain.window import TrainingWindow
from batchfc.models import LocalModel
from batchfc.models.base import State
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Vintage
from batchfc.util.arrays import Floats

from .cutoffs import Cutoff
from .preprocess.effects import ADDITIVE, apply_effects
from .preprocess.prepare import Prepared
from .spec import build_setup

log = logging.getLogger(__name__)


class Workings:
    def __init__(
        self, config: Config, dataset: StoredDataset, plans: Mapping[str, Any], issue: Vintage, first: int, series: int
    ):
        cutoffs = [Cutoff(issue.cutoff, issue.steps, refit=False)]
        self.setup = build_setup(config, dataset.name, dataset.calendar, plans, first, cutoffs, series)

    def _cut(self, seen: bytes) -> TrainingWindow | None:
        cut, timeline = TrainingWindow.unpack(seen), self.setup.timeline
        return (
            cut
            if timeline.first <= cut.start and cut.origin + cut.steps < timeline.first + len(timeline.wall)
            else None
        )

    def of_models(self, seen: bytes, state: State) -> dict[str, State]:
        """Only of those whose settings are still what they were fitted with."""
        if not (cut := self._cut(seen)):
            return {}
        prepared, workings = Prepared(self.setup, cut, state["effects"], refit=False), {}
        for name, fit in state["models"].items():
            model = self.setup.models.get(name)
            if isinstance(model, LocalModel) and "state" in fit and fit["settings"] == self.setup.signatures[name]:
                try:
                    with np.errstate(all="ignore"):
                        workings[name] = model.explain(fit["state"], prepared.version(model.input_kind)[0])
                except Exception as error:
                    log.warning("The working of %s cannot be shown: %s", name, error)
        return {name: working for name, working in workings.items() if working}

    def contributions(self, seen: bytes, state: State, forecast: Floats) -> dict[str, Floats]:
        """In the series' units. Proportional effects share their joint effect by the size of their logarithms."""
        if not state["effects"] or not (cut := self._cut(seen)):
            return {}
        effects = apply_effects(self.setup, cut, state["effects"])
        ahead = {name: effect[len(cut.y) :][: len(forecast)] for (_, name), effect in effects.by_source.items()}
        if effects.scale == ADDITIVE or not ahead:
            return ahead
        total = np.sum(list(ahead.values()), axis=0) + 1e-12
        return {name: (forecast + effects.shift) * -np.expm1(-total) * effect / total for name, effect in ahead.items()}

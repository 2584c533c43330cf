"""Gives the global models that each cutoff forecasts with. A training is kept until the data that it saw changes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial

import numpy as np
from pydantic import ValidationError

from batchfc.config.own_models import Regressor
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.fits import EffectsFit, KeptTraining
from batchfc.forecasting.checkpoint import Checkpoint
from batchfc.forecasting.inputs import load_series
from batchfc.forecasting.own.regressors import RegressorTrainer
from batchfc.forecasting.own.runner import Runner
from batchfc.forecasting.plan import RunPlan, active_series, spaced
from batchfc.forecasting.preprocess.prepare import Prepared
from batchfc.forecasting.spec import FitSpec
from batchfc.models.base import MODELS_VERSION, GlobalModel, Trained, attempt
from batchfc.models.history import CannotFit, History
from batchfc.models.learnt import Learnt
from batchfc.util.isolation import ONE_THREAD
from batchfc.util.packing import fingerprint, seed_from

from .threads import one_thread

# The sample that global models learn from is held in memory at once.
MAX_SAMPLED_VALUES = 1_000_000
MIN_SAMPLED_SERIES = 50

Trainer = GlobalModel | RegressorTrainer
TrainedModels = Mapping[int, Mapping[str, Trained | Exception]]
"""By the cutoff's period and the model's name: what it learnt, or why it could not."""
FreshEffects = dict[int, dict[bytes, EffectsFit | None]]
"""By series' key, as `SeriesInput.fresh_effects`."""


@contextmanager
def trainers(spec: FitSpec) -> Iterator[dict[str, Trainer]]:
    """Of each global model. A user's regressor has a process of its own, and predicts only while that is open."""
    with ExitStack() as stack:
        by_name: dict[str, Trainer] = {}
        for name, model in spec.global_models.items():
            if isinstance(model, Regressor):
                by_name[name] = RegressorTrainer(model, stack.enter_context(Runner(model, ONE_THREAD)))
            else:
                by_name[name] = model
        yield by_name


class _Sample:
    """What the global models learn from at a cutoff. It owes nothing to earlier runs, nor to later data."""

    def __init__(self, plan: RunPlan, period: int, effects: FreshEffects) -> None:
        self.period = period
        self._spec = spec = plan.spec
        active = active_series(plan.settings, plan.panel, period)
        values = sum(min(period - info.first + 1, spec.max_history) for info in active)
        series = spaced(active, max(MIN_SAMPLED_SERIES, MAX_SAMPLED_VALUES * len(active) // max(values, 1)))
        cutoff = Cutoff(period, spec.live.steps, refit=True)
        self._effects = effects
        self._windows = {
            item.key: window
            for item in load_series(plan, series, {})
            if (window := item.window_at(cutoff, spec.retire_after, spec.max_history))
        }

    @cached_property
    def version(self) -> str:
        """A new plan for the known drivers leaves it as it is."""
        digests = [window.without_future().digest().hex() for window in self._windows.values()]
        return fingerprint(digests, self.period, self._spec.live.steps, self._spec.regressors.signature)

    @cached_property
    def _prepared(self) -> list[Prepared]:
        by_series = []
        for key, window in self._windows.items():
            prepared = Prepared(self._spec.regressors, window, None, refit=True)
            self._effects.setdefault(key, {})[window.digest()] = prepared.effects_fit
            by_series.append(prepared)
        return by_series

    def histories(self, name: str) -> list[History]:
        """A member learns from no more series for being a challenger too."""
        spec = self._spec
        return [
            prepared.for_model(spec.models[name].input_kind).history
            for prepared in self._prepared
            if name in spec.contributors_for(prepared.profile.kind) or name not in spec.contributors
        ]


class Trainings:
    def __init__(self, plan: RunPlan, checkpoint: Checkpoint, count_threads: Callable[[], int]) -> None:
        self.effects: FreshEffects = {}
        """Those that were estimated on the way, which the series' own fits would estimate again."""
        self._plan = plan
        self._checkpoint = checkpoint
        self._count_threads = count_threads
        self._done: dict[tuple[str, int], Trained | Exception] = {}
        self._last_sample: _Sample | None = None

    def of(self, models: Mapping[str, Trainer]) -> TrainedModels:
        with one_thread(), np.errstate(all="ignore"):
            trained = {
                cutoff.period: {name: self._for_cutoff(cutoff, name, model) for name, model in models.items()}
                for cutoff in self._plan.spec.cutoffs
            }
        self._last_sample = None
        return trained

    def _for_cutoff(self, cutoff: Cutoff, name: str, model: Trainer) -> Trained | Exception:
        plan = self._plan
        is_live = cutoff == plan.spec.live
        # A user's regressor cannot be kept, so it may as well learn from all the data.
        period = cutoff.period if is_live and isinstance(model, RegressorTrainer) else plan.trained_at[cutoff.period]
        if (name, period) not in self._done:
            self._done[name, period] = self._kept_or_trained(name, model, self._sample(period))
        trained = self._done[name, period]

        has_whole_horizon = cutoff.refit and cutoff.steps == plan.spec.live.steps
        if not isinstance(trained, Learnt) or not (is_live or has_whole_horizon):
            return trained
        regressors = plan.spec.regressors
        wall = int(regressors.wall[cutoff.period - regressors.first])
        histories = partial(self._histories, name, cutoff.period)
        return attempt(trained.for_origin, wall, histories, self._seed(name, cutoff.period))

    def _kept_or_trained(self, name: str, model: Trainer, sample: _Sample) -> Trained | Exception:
        if isinstance(model, RegressorTrainer):
            return self._train(name, model, sample)
        spec = self._plan.spec
        version = fingerprint(sample.version, spec.signatures[name], spec.members, spec.publish, MODELS_VERSION)
        if kept := self._plan.past.training(name, version):
            # One that cannot be read is as good as missing.
            with suppress(ValidationError):
                return model.learnt.unpack(kept.packed) if kept.packed else CannotFit(kept.reason)
        trained = self._train(name, model, sample)
        if sample.period == self._plan.trained_at[self._plan.cutoff]:
            if isinstance(trained, Learnt):
                self._checkpoint.keep(name, KeptTraining(version, packed=trained.pack()))
            elif isinstance(trained, CannotFit):
                self._checkpoint.keep(name, KeptTraining(version, reason=str(trained)))
        return trained

    def _train(self, name: str, model: Trainer, sample: _Sample) -> Trained | Exception:
        histories = sample.histories(name)
        if not histories:
            return CannotFit("no series has data to learn from")
        seed = self._seed(name, sample.period)
        return attempt(model.train, histories, self._plan.spec.live.steps, seed, self._count_threads())

    def _histories(self, name: str, period: int) -> list[History]:
        return self._sample(period).histories(name)

    def _sample(self, period: int) -> _Sample:
        """Only one is held at a time."""
        if self._last_sample is None or self._last_sample.period != period:
            self._last_sample = _Sample(self._plan, period, self.effects)
        return self._last_sample

    def _seed(self, name: str, period: int) -> int:
        return seed_from(self._plan.spec.dataset, name, period)

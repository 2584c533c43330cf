"""What lies behind a series' current forecast: each model's diagnostics, and each driver's contribution."""

import logging

import numpy as np

from batchfc.config import Config
from batchfc.domain.fits import SeriesFit
from batchfc.domain.panel import Panel
from batchfc.domain.window import TrainingWindow
from batchfc.models.base import State
from batchfc.models.history import leading
from batchfc.util.arrays import Floats

from .past import Past
from .plan import plan_run
from .preprocess.effects import ADDITIVE, apply_effects
from .preprocess.prepare import Prepared

log = logging.getLogger(__name__)

# Keeps the share of a total effect of zero defined.
TINY_EFFECT = 1e-12
PEAKS = "Recurring peaks"


class Diagnoser:
    """It works from the window and the fit that were stored with the forecast from `cutoff`."""

    def __init__(self, config: Config, panel: Panel, cutoff: int) -> None:
        self._spec = plan_run(config, panel, cutoff, Past(), refit=False).spec

    def of_models(self, window: TrainingWindow, fit: SeriesFit) -> dict[str, State]:
        """Only of those whose settings are still what they were fitted with."""
        spec = self._spec
        if not self._covers(window):
            return {}
        prepared = Prepared(spec.regressors, window, fit.effects, refit=False)
        found = {}
        for name, model_fit in fit.models.items():
            if model_fit.state is None or model_fit.settings != spec.signatures.get(name):
                continue
            model = spec.models[name]
            try:
                with np.errstate(all="ignore"):
                    found[name] = model.explain(model_fit.state, prepared.for_model(model.input_kind).history)
            except Exception as error:
                log.warning("The diagnostics of %s cannot be shown: %s", name, error)
        return {name: diagnostics for name, diagnostics in found.items() if diagnostics}

    def contributions(self, window: TrainingWindow, fit: SeriesFit, forecast: Floats) -> dict[str, Floats]:
        """In the series' units. A leading driver's came from forecasting without it. The others' are estimated."""
        of_known = {name: np.array(values[: len(forecast)]) for name, values in (fit.contributions or {}).items()}
        estimated = self._estimated_contributions(window, fit, forecast)
        forecast_without = leading(window.known)
        return of_known | {name: values for name, values in estimated.items() if name not in forecast_without}

    def _estimated_contributions(self, window: TrainingWindow, fit: SeriesFit, forecast: Floats) -> dict[str, Floats]:
        """Proportional effects share their joint effect by the size of their logarithms."""
        if fit.effects is None or not self._covers(window):
            return {}
        effects = apply_effects(self._spec.regressors, window, fit.effects)
        future = slice(len(window.y), len(window.y) + len(forecast))
        ahead = {source.name: effect[future] for source, effect in effects.by_source.items()}
        factor = effects.peak_factor[future]
        of_peaks = {PEAKS: forecast - forecast / factor} if (factor != 1).any() else {}
        if effects.scale == ADDITIVE or not ahead:
            return ahead | of_peaks
        total = np.sum(list(ahead.values()), axis=0) + TINY_EFFECT
        joint = (forecast / factor + effects.shift) * -np.expm1(-total)
        return {name: joint * effect / total for name, effect in ahead.items()} | of_peaks

    def _covers(self, window: TrainingWindow) -> bool:
        """It may not, if the settings have changed since."""
        regressors = self._spec.regressors
        return regressors.first <= window.start and window.origin + window.steps <= regressors.last

"""Exponential smoothing: every applicable form is fitted, and their forecasts are averaged by AICc weight."""

import math
from itertools import product
from typing import Literal

import numpy as np

from .base import LocalModel, Prediction, State
from .history import CannotFit, History
from .support.ets_forms import Form, FormFitter, Smoothing

LETTERS = {"none": "N", "additive": "A", "multiplicative": "M"}
MIN_OBSERVATIONS = 4
# A form with less than this share of the best form's weight is dropped.
MIN_WEIGHT = 0.02


class Ets(LocalModel):
    """Exponential smoothing. The forms that the settings leave open are averaged by AICc weight."""

    error: Literal["auto", "additive", "multiplicative"] = "auto"
    """How errors scale. Multiplicative parts need a positive series."""
    trend: Literal["auto", "none", "additive", "multiplicative"] = "auto"
    """`auto` tries none and additive."""
    damped: bool | None = None
    """Whether the trend flattens. Left out, both are tried."""
    season: Literal["auto", "none", "additive", "multiplicative"] = "auto"
    """A season needs two whole seasons of history."""
    seasonal_start: Literal["decomposition", "optimal"] = "decomposition"
    """Where the first seasonal states come from. `optimal` estimates them with the other parameters."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(MIN_OBSERVATIONS)
        earlier = {fit["form"]: fit["smoothing"] for fit in previous["forms"]} if previous else {}
        allowed = self._forms(data)
        kept = [form for form in allowed if form.name in earlier]
        fitter = self._fitter(data)
        fits = []
        # Forms that differ only in whether their errors and seasons multiply have about the same smoothing.
        of_siblings: dict[tuple[str, bool], list[float]] = {}
        for form in kept or allowed:
            family = (form.trend, form.is_seasonal)
            fit = fitter.fit(form, earlier.get(form.name, of_siblings.get(family)))
            if fit is not None:
                fits.append(fit)
                of_siblings[family] = fit["smoothing"]
        if not fits:
            raise CannotFit("no allowed form suits this series: it is too short, or not positive")
        return {"forms": _with_weights(fits)}

    def predict(self, state: State, data: History) -> Prediction:
        fitter = self._fitter(data)
        moments = np.zeros((2, data.horizon))
        total_weight = 0.0
        for fit in state["forms"]:
            form = Form.named(fit["form"])
            if not data.positive and form.needs_positive:
                continue
            projected = fitter.project(form, fit["smoothing"])
            last_mean = projected[0, -1]
            if math.isfinite(last_mean):
                moments += fit["weight"] * projected
                total_weight += fit["weight"]
        if not total_weight:
            raise CannotFit("its multiplicative forms need a positive series")
        mean, variance = moments / total_weight
        return Prediction(mean * data.scale, np.sqrt(variance) * data.scale)

    def explain(self, state: State, data: History) -> State:
        rows = []
        for fit in state["forms"]:
            form = Form.named(fit["form"])
            smoothing = Smoothing(*fit["smoothing"])
            beta = smoothing.alpha * smoothing.beta_share
            gamma = (1 - smoothing.alpha) * smoothing.gamma_share
            label = f"ETS({form.error},{form.trend},{form.season})"
            rows.append([label, 100 * fit["weight"], smoothing.alpha, beta, gamma, smoothing.phi])
        return {"forms": rows}

    def _fitter(self, data: History) -> FormFitter:
        return FormFitter(data, optimal_season=self.seasonal_start == "optimal")

    def _forms(self, data: History) -> list[Form]:
        """The forms that both the settings and the series allow."""
        errors = ["A", "M"] if self.error == "auto" else [LETTERS[self.error]]
        seasons = ["N", "A", "M"] if self.season == "auto" else [LETTERS[self.season]]
        forms = []
        for error, trend, season in product(errors, self._trends(), seasons):
            form = Form(error, trend, season)
            if not data.positive and form.needs_positive:
                continue
            if form.is_seasonal and data.usable_season == 1:
                continue
            # Additive errors with a multiplicative season are unstable, so they run only when asked for.
            if error == "A" and season == "M" and self.error == "auto":
                continue
            forms.append(form)
        return forms

    def _trends(self) -> list[str]:
        if self.trend == "none":
            return ["N"]
        letter = "A" if self.trend == "auto" else LETTERS[self.trend]
        trends = []
        if not self.damped:
            if self.trend == "auto":
                trends.append("N")
            trends.append(letter)
        if self.damped is not False:
            trends.append(letter + "d")
        return trends


def _with_weights(fits: list[State]) -> list[State]:
    """The fits that matter, best first, each with its Akaike weight."""
    ranked = sorted(fits, key=lambda fit: fit["aicc"])
    aicc = np.array([fit["aicc"] for fit in ranked])
    weights = np.exp(-0.5 * (aicc - aicc[0]))
    weights = weights[weights >= MIN_WEIGHT]
    shares = (weights / weights.sum()).tolist()
    return [fit | {"weight": share} for fit, share in zip(ranked[: len(shares)], shares, strict=True)]

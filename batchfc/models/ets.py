"""Exponential smoothing: every applicable form is fitted, and their forecasts are averaged by AICc weight."""

import math
from functools import cache
from itertools import product
from typing import Literal

import numpy as np

from batchfc.util.arrays import Floats, Ints

from . import kernels
from .base import LocalModel, Prediction, State
from .history import CannotFit, History

CODES = {"N": 0, "A": 1, "M": 2}
LETTERS = {"none": "N", "additive": "A", "multiplicative": "M"}
LEAST_WEIGHT = 0.02
NO_SEASON = np.zeros(1)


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
        data.require(4)
        allowed = self._forms(data)
        earlier = {fit["form"]: fit["smoothing"] for fit in previous["forms"]} if previous else {}
        fitter = _Fitter(data, self.seasonal_start == "optimal")
        fits = [fitter.fit(form, earlier.get(form)) for form in [f for f in allowed if f in earlier] or allowed]
        fits = sorted((fit for fit in fits if math.isfinite(fit["aicc"])), key=lambda fit: fit["aicc"])
        if not fits:
            raise CannotFit("no allowed form suits this series: it is too short, or not positive")
        weights = np.exp(-0.5 * np.array([fit["aicc"] - fits[0]["aicc"] for fit in fits]))
        weights = weights[weights >= LEAST_WEIGHT]
        return {
            "forms": [fit | {"weight": w} for fit, w in zip(fits, (weights / weights.sum()).tolist(), strict=False)]
        }

    def predict(self, state: State, data: History) -> Prediction:
        fitter = _Fitter(data, self.seasonal_start == "optimal")
        total, weight = np.zeros((2, data.horizon)), 0.0
        for fit in state["forms"]:
            if data.positive or "M" not in fit["form"]:
                moments = fitter.project(fit["form"], fit["smoothing"])
                if math.isfinite(moments[0, -1]):
                    total, weight = total + fit["weight"] * moments, weight + fit["weight"]
        if not weight:
            raise CannotFit("its multiplicative forms need a positive series")
        return Prediction(total[0] / weight * data.scale, np.sqrt(total[1] / weight) * data.scale)

    def explain(self, state: State, data: History) -> State:
        forms = []
        for fit in state["forms"]:
            form, (alpha, beta, gamma, phi) = fit["form"], fit["smoothing"]
            name = f"ETS({form[0]},{form[1:-1]},{form[-1]})"
            forms.append([name, 100 * fit["weight"], alpha, alpha * beta, (1 - alpha) * gamma, phi])
        return {"forms": forms}

    def _forms(self, data: History) -> list[str]:
        errors = "AM" if self.error == "auto" else LETTERS[self.error]
        seasons = "NAM" if self.season == "auto" else LETTERS[self.season]
        trends = ["N"] if self.trend == "none" or (self.trend == "auto" and not self.damped) else []
        if self.trend != "none":
            letter = "A" if self.trend == "auto" else LETTERS[self.trend]
            trends += [letter + "d" * damped for damped in (False, True) if self.damped in (None, damped)]
        return [
            error + trend + season
            for error, trend, season in product(errors, trends, seasons)
            if (data.positive or "M" not in error + trend + season)
            and (season == "N" or data.usable_season > 1)
            # Additive errors with a multiplicative season are unstable, so they run only when asked for.
            and (error + season != "AM" or self.error != "auto")
        ]


@cache
def _layout(form: str, extra: int) -> tuple[Ints, Floats, int]:
    """A form's codes, the usual bounds of its parameters, and how many of the shared six it uses."""
    trended, damped, seasonal = form[1] != "N", "d" in form, form[-1] != "N"
    free, fixed = (-np.inf, np.inf), (0.0, 0.0)
    bounds = [
        (1e-4, 0.9999),
        (1e-4, 1.0) if trended else fixed,
        (1e-4, 1.0) if seasonal else fixed,
        (0.8, 0.98) if damped else (1.0, 1.0),
        free,
        free if trended else fixed,
        *[free] * extra,
    ]
    codes = np.array([CODES[form[0]], CODES[form[1]], CODES[form[-1]]])
    return codes, np.array(bounds).T.copy(), 2 + 2 * trended + damped + seasonal


class _Fitter:
    """The state holds smoothing parameters only. First states are solved for afresh, so the window is free to move."""

    def __init__(self, data: History, optimal_season: bool) -> None:
        self.data, self.y, self.optimal_season = data, data.y / data.scale, optimal_season
        self.indices: dict[str, Floats] = {"N": NO_SEASON}

    def _start(self, form: str, smoothing: list[float]) -> tuple[Ints, Floats, Floats, Floats, int]:
        if form[-1] not in self.indices:
            self.indices[form[-1]] = kernels.seasons.seasonal_indices(self.y, self.data.season, form[-1] == "M", 1.0)
        indices = self.indices[form[-1]]
        states = indices[:-1].tolist() if self.optimal_season else []
        codes, bounds, used = _layout(form, len(states))
        x = np.array([*smoothing, 0.0, 0.0, *states])
        kernels.ets.start_level(self.y, codes, indices, x)
        return codes, indices, x, bounds, used + len(indices) - 1

    def fit(self, form: str, warm: list[float] | None) -> State:
        n = len(self.data.observed)
        best: State = {"aicc": math.inf}
        others = [0.1 * (form[1] != "N"), 0.05 * (form[-1] != "N"), 0.95 if "d" in form else 1.0]
        for smoothing in [warm] if warm else [[0.15, *others], [0.7, *others]]:
            codes, indices, x, bounds, k = self._start(form, smoothing)
            if n <= k + 2 and form[1:] != "NN":
                break
            cost = kernels.ets.estimate(self.y, codes, indices, x, bounds, 1e-8 if self.optimal_season else 1e-4)
            # R's convention, which leaves out the constants. The floor keeps a perfect fit finite.
            loglik = -0.5 * n * (math.log(max(cost, 1e-20 * n)) + 2 * math.log(self.data.scale))
            aicc = -2 * loglik + 2 * (k + 1) * n / max(n - k - 2, 1)
            if aicc < best["aicc"]:
                best = {"form": form, "smoothing": x[:4].tolist(), "loglik": loglik, "aicc": aicc}
        return best

    def project(self, form: str, smoothing: list[float]) -> Floats:
        codes, indices, x, bounds, k = self._start(form, smoothing)
        bounds = bounds.copy()
        bounds[:, :4] = smoothing
        kernels.ets.estimate(self.y, codes, indices, x, bounds, 1e-4)
        return kernels.ets.project(self.y, codes, indices, x, max(len(self.data.observed) - k, 1), self.data.horizon)

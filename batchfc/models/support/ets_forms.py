"""Fitting and projecting one form of exponential smoothing."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from batchfc.models import kernels
from batchfc.models.base import State
from batchfc.models.history import History
from batchfc.util.arrays import Floats, Ints

NO_SEASON = np.zeros(1)

ALPHA_BOUNDS = (1e-4, 0.9999)
SHARE_BOUNDS = (1e-4, 1.0)
PHI_BOUNDS = (0.8, 0.98)
# A search without an earlier fit starts from both a slow and a quick level, as the likelihood may have two peaks.
FIRST_ALPHAS = (0.15, 0.7)
FIRST_BETA_SHARE = 0.1
FIRST_GAMMA_SHARE = 0.05
FIRST_PHI = 0.95
TOLERANCE = 3e-4
TOLERANCE_WITH_SEASONAL_STATES = 1e-8


class Form(NamedTuple):
    """Each part is N (none), A (additive) or M (multiplicative). A damped trend is Ad or Md."""

    error: str
    trend: str
    season: str

    @staticmethod
    @cache
    def named(name: str) -> "Form":
        return Form(name[0], name[1:-1], name[-1])

    @property
    def name(self) -> str:
        """As a state stores it, such as MAdM."""
        return self.error + self.trend + self.season

    @property
    def has_trend(self) -> bool:
        return self.trend != "N"

    @property
    def is_damped(self) -> bool:
        return "d" in self.trend

    @property
    def is_seasonal(self) -> bool:
        return self.season != "N"

    @property
    def needs_positive(self) -> bool:
        return "M" in self.name


class Smoothing(NamedTuple):
    """The parameters that a state stores. As shares, beta and gamma have bounds that do not depend on alpha."""

    alpha: float
    beta_share: float
    """beta / alpha"""
    gamma_share: float
    """gamma / (1 - alpha)"""
    phi: float


SMOOTHING_COUNT = len(Smoothing._fields)


class _Layout(NamedTuple):
    """A form as the kernels take it."""

    codes: Ints
    bounds: Floats
    parameters: int
    """How many are estimated, the first states included."""


@cache
def _layout(form: Form, season: int, optimal_season: bool) -> _Layout:
    free = (-np.inf, np.inf)
    unused = (0.0, 0.0)
    bounds = [
        ALPHA_BOUNDS,
        SHARE_BOUNDS if form.has_trend else unused,
        SHARE_BOUNDS if form.is_seasonal else unused,
        PHI_BOUNDS if form.is_damped else (1.0, 1.0),
        free,  # the first level
        free if form.has_trend else unused,  # the first slope
    ]
    seasonal_states = season - 1
    parameters = sum(lower < upper for lower, upper in bounds) + seasonal_states
    if optimal_season:
        bounds += [free] * seasonal_states
    code_of = {"N": kernels.ets.NONE, "A": kernels.ets.ADDITIVE, "M": kernels.ets.MULTIPLICATIVE}
    codes = np.array([code_of[part[0]] for part in form])
    return _Layout(codes, np.array(bounds).T.copy(), parameters)


@cache
def _cold_starts(form: Form) -> tuple[Smoothing, ...]:
    beta_share = FIRST_BETA_SHARE if form.has_trend else 0.0
    gamma_share = FIRST_GAMMA_SHARE if form.is_seasonal else 0.0
    phi = FIRST_PHI if form.is_damped else 1.0
    return tuple(Smoothing(alpha, beta_share, gamma_share, phi) for alpha in FIRST_ALPHAS)


class FormFitter:
    """Fits forms to one series.

    A fit keeps its smoothing parameters only. First states are solved for afresh, so the training window is free to
    move.
    """

    def __init__(self, data: History, optimal_season: bool) -> None:
        self.data = data
        self.y = data.y / data.scale
        self.optimal_season = optimal_season
        self._indices_by_kind: dict[str, Floats] = {"N": NO_SEASON}

    def fit(self, form: Form, warm_start: Sequence[float] | None) -> State | None:
        """Maximum likelihood. None if the series is too short for the form, or the likelihood is not finite."""
        n = len(self.data.observed)
        indices = self._indices(form)
        codes, bounds, parameters = _layout(form, len(indices), self.optimal_season)
        if n <= parameters + 2 and (form.has_trend or form.is_seasonal):
            return None

        tolerance = TOLERANCE_WITH_SEASONAL_STATES if self.optimal_season else TOLERANCE
        best = None
        least_aicc = math.inf
        for smoothing in [warm_start] if warm_start else _cold_starts(form):
            x = self._starting_point(smoothing, indices)
            cost = kernels.ets.estimate(self.y, codes, indices, x, bounds, tolerance)
            # R's convention, which leaves out the constants. The floor keeps a perfect fit finite.
            loglik = -0.5 * n * (math.log(max(cost, 1e-20 * n)) + 2 * math.log(self.data.scale))
            aicc = -2 * loglik + 2 * (parameters + 1) * n / max(n - parameters - 2, 1)
            if aicc < least_aicc:
                least_aicc = aicc
                best = {"form": form.name, "smoothing": x[:SMOOTHING_COUNT].tolist(), "loglik": loglik, "aicc": aicc}
        return best

    def project(self, form: Form, smoothing: Sequence[float]) -> Floats:
        """The forecast and its variance as two rows, in units of the series' scale."""
        indices = self._indices(form)
        codes, bounds, parameters = _layout(form, len(indices), self.optimal_season)
        x = self._starting_point(smoothing, indices)
        freedom = max(len(self.data.observed) - parameters, 1)
        return kernels.ets.forecast(self.y, codes, indices, x, bounds, TOLERANCE, freedom, self.data.horizon)

    def _indices(self, form: Form) -> Floats:
        """The seasonal indices of a classical decomposition."""
        if form.season not in self._indices_by_kind:
            multiplicative = form.season == "M"
            indices = kernels.seasons.seasonal_indices(self.y, self.data.season, multiplicative, 1.0)
            self._indices_by_kind[form.season] = indices
        return self._indices_by_kind[form.season]

    def _starting_point(self, smoothing: Sequence[float], indices: Floats) -> Floats:
        level_and_slope = (0.0, 0.0)
        seasonal_states = indices[:-1].tolist() if self.optimal_season else []
        return np.array([*smoothing, *level_and_slope, *seasonal_states])

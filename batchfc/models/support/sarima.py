"""A series under one choice of differencing: its likelihood, estimates and forecasts at any ARMA order."""

import math
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from batchfc.models import kernels
from batchfc.models.base import Prediction, State
from batchfc.models.history import CannotFit, History
from batchfc.util.arrays import Floats, Ints

if TYPE_CHECKING:
    from batchfc.models.kernels.arima import ArimaProblem

NO_DIFFERENCES = np.empty(0)
# The filter that handles gaps costs the square of the season, so with longer seasons they are bridged instead.
MAX_SEASON_WITH_GAPS = 12
# A rough fit stops when an iteration takes less than this off the criterion.
ROUGH_GAIN = 0.2
EXACT_TOLERANCE = 1e-7
# Roots next to the unit circle mean a redundant term or the wrong differencing, and erratic forecasts.
MIN_ROOT = 1.01
MAX_SD_IN_LOGS = 2


class Terms(NamedTuple):
    """How many coefficients each of the four polynomials has."""

    p: int
    q: int
    seasonal_p: int
    seasonal_q: int


def terms_of(state: State) -> Terms:
    p, _, q = state["order"]
    seasonal_p, _, seasonal_q = state["seasonal_order"]
    return Terms(p, q, seasonal_p, seasonal_q)


def label(state: State) -> str:
    """Such as ARIMA(0,1,1)(0,1,1)[12]."""
    text = "ARIMA({},{},{})".format(*state["order"])
    if any(state["seasonal_order"]):
        text += "({},{},{})[{}]".format(*state["seasonal_order"], state["season"])
    return text


def difference(y: Floats, d: int, seasonal_d: int, season: int) -> Floats:
    for _ in range(seasonal_d):
        y = y[season:] - y[:-season]
    for _ in range(d):
        y = y[1:] - y[:-1]
    return y


@cache
def _differencing(d: int, seasonal_d: int, season: int) -> Floats:
    """delta, such that y[t] = w[t] + delta · (y[t-1], y[t-2], ...)."""
    polynomial = np.ones(1)
    for lag in [1] * d + [season] * seasonal_d:
        factor = np.zeros(lag + 1)
        factor[0] = 1.0
        factor[lag] = -1.0
        polynomial = np.convolve(polynomial, factor)
    return -polynomial[1:]


class Sarima:
    """`y` is the series and `w` its differences, both centred and scaled, as the optimiser's steps assume."""

    def __init__(self, data: History, d: int, seasonal_d: int, season: int, log: bool = False) -> None:
        if log and not data.positive:
            raise CannotFit("its logarithm needs a positive series")
        self.data = data
        self.d = d
        self.seasonal_d = seasonal_d
        self.season = season
        self.log = log
        self.delta = _differencing(d, seasonal_d, season)
        data.require(len(self.delta) + 2)

        filled = np.log(data.filled) if log else data.filled
        w = difference(filled, d, seasonal_d, season)
        self.centre = 0.0 if len(self.delta) else float(w.sum() / len(w))
        centred = w - self.centre
        min_scale = 1e-9 * (1 if log else data.scale)
        self.scale = max(math.sqrt(centred @ centred / len(w)), min_scale)
        self.w = centred / self.scale
        self.y = (filled - self.centre) / self.scale
        self.has_gaps = len(data.observed) < len(data.y) and season <= MAX_SEASON_WITH_GAPS
        if self.has_gaps:
            self.y[np.isnan(data.y)] = np.nan

    @classmethod
    def of(cls, state: State, data: History) -> "Sarima":
        """The series, differenced and transformed as it was for a fitted state."""
        _, d, _ = state["order"]
        _, seasonal_d, _ = state["seasonal_order"]
        return cls(data, d, seasonal_d, state["season"], state["log"])

    def order(self, terms: Terms) -> Ints:
        """The order as the kernels take it."""
        return np.array([*terms, self.season])

    def starting_mean(self, constant: bool) -> float:
        """The mean of `w`, or without a constant, what zero has become on its scale."""
        return self.w.sum() / len(self.w) if constant else -self.centre / self.scale

    def scaled_coefficients(self, state: State) -> Floats:
        *arma, mean = state["coefficients"]
        return np.array([*arma, (mean - self.centre) / self.scale])

    def estimate(self, terms: Terms, constant: bool, start: list[float] | None = None, rough: bool = False) -> State:
        """Maximum likelihood. A `rough` fit, for ranking orders, stops early and sees gaps filled."""
        problem = self._problem(terms, exact=not rough)
        count = sum(terms)
        partials = start or [0.0] * count
        x = np.array([*partials, self.starting_mean(constant)])
        tolerance = ROUGH_GAIN / len(self.w) if rough else EXACT_TOLERANCE
        cost = kernels.arima.estimate(problem, x, constant, tolerance)
        coefficients = problem.work[kernels.polynomials.COEFFICIENTS, : count + 1]
        state = self._state(terms, constant, coefficients, cost, problem.work)
        state["partials"] = x[:count].tolist()
        return state

    def evaluate(self, terms: Terms, constant: bool, coefficients: Floats) -> State:
        """The state, with its likelihood, at given coefficients."""
        problem = self._problem(terms)
        cost = kernels.arima.weighted_errors(coefficients, problem, np.empty(len(problem.series)))
        return self._state(terms, constant, coefficients, cost, problem.work)

    def is_well_inside(self, state: State) -> bool:
        """Whether the model is stationary and invertible by a margin."""
        coefficients = np.array(state["coefficients"])
        order = self.order(terms_of(state))
        return kernels.polynomials.roots_outside(coefficients, order, MIN_ROOT, coefficients.copy())

    def residuals(self, state: State) -> Floats:
        problem = self._problem(terms_of(state))
        errors = np.zeros(len(problem.series))
        kernels.arima.weighted_errors(self.scaled_coefficients(state), problem, errors)
        if self.has_gaps:
            errors = errors[errors != 0]
        return errors * self.scale

    def forecast(self, state: State) -> Prediction:
        coefficients = self.scaled_coefficients(state)
        horizon = self.data.horizon
        series, delta, order, work = self._problem(terms_of(state))
        if self.has_gaps:
            extended = np.concatenate([series, np.full(horizon, np.nan)])
            moments: Floats = np.zeros((2, len(extended)))
            stationary = kernels.filters.kalman(coefficients, order, extended, delta, work, moments)
        else:
            stationary = kernels.filters.innovations(coefficients, order, series, work, np.empty(len(series)))
            moments = kernels.arima.project(coefficients, order, self.y, self.delta, work, horizon)
        if not stationary:
            raise ArithmeticError("the coefficients are not stationary")

        mean = moments[kernels.filters.MEANS, -horizon:] * self.scale + self.centre
        sd = np.sqrt(moments[kernels.filters.VARIANCES, -horizon:] * state["sigma2"])
        if self.log:
            mean = np.exp(mean)
            sd = mean * np.minimum(sd, MAX_SD_IN_LOGS)
        return Prediction(mean, sd)

    def _problem(self, terms: Terms, exact: bool = True) -> "ArimaProblem":
        order = self.order(terms)
        work = kernels.polynomials.workspace(order, len(self.y))
        if self.has_gaps and exact:
            # A zero coefficient changes nothing, and selects the filter that handles gaps.
            delta = self.delta if len(self.delta) else np.zeros(1)
            return kernels.arima.ArimaProblem(self.y, delta, order, work)
        return kernels.arima.ArimaProblem(self.w, NO_DIFFERENCES, order, work)

    def _state(self, terms: Terms, constant: bool, coefficients: Floats, cost: float, work: Floats) -> State:
        if math.isfinite(cost):
            n = max(work.item(kernels.polynomials.SCRATCH, kernels.arima.COUNT), 1.0)
            squares = work.item(kernels.polynomials.SCRATCH, kernels.arima.SQUARES)
        else:
            n = 1.0
            squares = math.inf
        # The floor keeps a perfect fit finite.
        variance = max(cost / n, 1e-16)
        loglik = -0.5 * n * (math.log(2 * math.pi * variance) + 1) - n * math.log(self.scale)
        # The variance counts as a parameter.
        k = sum(terms) + constant + 1
        *arma, mean = coefficients.tolist()
        return {
            "order": [terms.p, self.d, terms.q],
            "seasonal_order": [terms.seasonal_p, self.seasonal_d, terms.seasonal_q],
            "season": self.season,
            "log": self.log,
            "constant": constant,
            "coefficients": [*arma, mean * self.scale + self.centre],
            "sigma2": squares / n * self.scale**2,
            "loglik": loglik,
            "aic": -2 * loglik + 2 * k,
            "aicc": -2 * loglik + 2 * k * n / max(n - k - 1, 0.5),
            "bic": -2 * loglik + k * math.log(n),
        }

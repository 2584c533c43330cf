"""A series under one choice of differencing: its likelihood, estimates and forecasts at any ARMA order."""

import math
from functools import cache

import numpy as np

from batchfc.models import kernels
from batchfc.models.base import Prediction, State
from batchfc.models.history import CannotFit, History
from batchfc.util.arrays import Floats, Ints

Terms = tuple[int, int, int, int]
"""(p, q, P, Q)"""
NO_DIFFERENCES = np.empty(0)


@cache
def _differencing(d: int, seasonal_d: int, season: int) -> Floats:
    """delta, such that y[t] = w[t] + delta · (y[t-1], y[t-2], ...)."""
    polynomial = np.ones(1)
    for lag in [1] * d + [season] * seasonal_d:
        polynomial = np.convolve(polynomial, np.r_[1.0, np.zeros(lag - 1), -1.0])
    return -polynomial[1:]


def difference(y: Floats, d: int, seasonal_d: int, season: int) -> Floats:
    for lag in [season] * seasonal_d + [1] * d:
        y = y[lag:] - y[:-lag]
    return y


def coefficient_names(state: State) -> list[str]:
    (p, d, q), (sp, sd, sq) = state["order"], state["seasonal_order"]
    blocks = {"ar": p, "ma": q, "sar": sp, "sma": sq}
    return [f"{name}{i + 1}" for name, size in blocks.items() for i in range(size)] + ["drift" if d + sd else "mean"]


def label(state: State) -> str:
    plain, seasonal = (",".join(map(str, state[key])) for key in ("order", "seasonal_order"))
    return f"ARIMA({plain})" + (f"({seasonal})[{state['season']}]" if any(state["seasonal_order"]) else "")


def terms_of(state: State) -> Terms:
    return state["order"][0], state["order"][2], state["seasonal_order"][0], state["seasonal_order"][2]


class Sarima:
    def __init__(self, data: History, d: int, seasonal_d: int, season: int, log: bool = False) -> None:
        if log and not data.positive:
            raise CannotFit("its logarithm needs a positive series")
        self.data, self.d, self.seasonal_d, self.season, self.log = data, d, seasonal_d, season, log
        self.delta = _differencing(d, seasonal_d, season)
        data.require(len(self.delta) + 2)
        filled = np.log(data.filled) if log else data.filled
        w = difference(filled, d, seasonal_d, season)
        # The optimiser's steps assume a series of about unit spread.
        self.centre = 0.0 if len(self.delta) else float(w.sum() / len(w))
        self.scale = max(math.sqrt((w - self.centre) @ (w - self.centre) / len(w)), 1e-9 * (1 if log else data.scale))
        self.w = (w - self.centre) / self.scale
        # The filter that handles gaps costs the square of the season, so with long seasons they are bridged instead.
        self.has_gaps = len(data.observed) < len(data.y) and season <= 12
        self.y = (filled - self.centre) / self.scale
        if self.has_gaps:
            self.y[np.isnan(data.y)] = np.nan

    @classmethod
    def of(cls, state: State, data: History) -> "Sarima":
        return cls(data, state["order"][1], state["seasonal_order"][1], state["season"], state["log"])

    def order(self, terms: Terms) -> Ints:
        return np.array([*terms, self.season])

    def _problem(self, terms: Terms, exact: bool = True) -> tuple[Floats, Floats, Ints, Floats]:
        order = self.order(terms)
        work = kernels.arima.workspace(order, len(self.y))
        if self.has_gaps and exact:
            # A zero coefficient changes nothing, and selects the filter that handles gaps.
            return self.y, self.delta if len(self.delta) else np.zeros(1), order, work
        return self.w, NO_DIFFERENCES, order, work

    def estimate(self, terms: Terms, constant: bool, start: list[float] | None = None, rough: bool = False) -> State:
        """Maximum likelihood. A `rough` fit, for ranking orders, stops early and sees gaps filled."""
        problem, k = self._problem(terms, exact=not rough), sum(terms)
        mean = self.w.sum() / len(self.w) if constant else -self.centre / self.scale
        x = np.array([*(start or [0.0] * k), mean])
        cost = kernels.arima.estimate(problem, x, constant, 1e-4 if rough else 1e-9)
        coefficients = problem[3][kernels.arima.COEFFICIENTS, : k + 1].copy()
        return self._state(terms, constant, coefficients, cost, problem[3]) | {"partials": x[:k].tolist()}

    def evaluate(self, terms: Terms, constant: bool, coefficients: Floats) -> State:
        problem = self._problem(terms)
        cost = kernels.arima.weighted_errors(coefficients, problem, np.empty(len(problem[0])))
        return self._state(terms, constant, coefficients, cost, problem[3])

    def _state(self, terms: Terms, constant: bool, coefficients: Floats, cost: float, work: Floats) -> State:
        n, squares = work[kernels.arima.SCRATCH, :2].tolist() if math.isfinite(cost) else (1.0, math.inf)
        n, k = max(n, 1.0), sum(terms) + constant + 1
        loglik = -0.5 * n * (math.log(2 * math.pi * max(cost / n, 1e-16)) + 1) - n * math.log(self.scale)
        return {
            "order": [terms[0], self.d, terms[1]],
            "seasonal_order": [terms[2], self.seasonal_d, terms[3]],
            "season": self.season,
            "log": self.log,
            "constant": constant,
            "coefficients": [*coefficients[:-1].tolist(), float(coefficients[-1] * self.scale + self.centre)],
            "sigma2": squares / n * self.scale**2,
            "loglik": loglik,
            "aic": -2 * loglik + 2 * k,
            "aicc": -2 * loglik + 2 * k * n / max(n - k - 1, 0.5),
            "bic": -2 * loglik + k * math.log(n),
        }

    def scaled_coefficients(self, state: State) -> Floats:
        return np.array([*state["coefficients"][:-1], (state["coefficients"][-1] - self.centre) / self.scale])

    def is_well_inside(self, state: State) -> bool:
        """Roots next to the unit circle mean a redundant term or the wrong differencing, and erratic forecasts."""
        coefficients = np.array(state["coefficients"])
        return kernels.arima.roots_outside(coefficients, self.order(terms_of(state)), 1.01, coefficients.copy())

    def residuals(self, state: State) -> Floats:
        problem = self._problem(terms_of(state))
        errors = np.zeros(len(problem[0]))
        kernels.arima.weighted_errors(self.scaled_coefficients(state), problem, errors)
        return (errors[errors != 0] if self.has_gaps else errors) * self.scale

    def forecast(self, state: State) -> Prediction:
        coefficients, horizon = self.scaled_coefficients(state), self.data.horizon
        series, delta, order, work = self._problem(terms_of(state))
        if self.has_gaps:
            moments: Floats = np.zeros((2, len(series) + horizon))
            stable = kernels.arima.kalman(coefficients, order, np.r_[series, [np.nan] * horizon], delta, work, moments)
        else:
            stable = kernels.arima.innovations(coefficients, order, series, work, np.empty(len(series)))
            moments = kernels.arima.project(coefficients, order, self.y, self.delta, work, horizon)
        if not stable:
            raise ArithmeticError("the coefficients are not stationary")
        mean, sd = moments[0, -horizon:] * self.scale + self.centre, np.sqrt(moments[1, -horizon:] * state["sigma2"])
        return Prediction(np.exp(mean), np.exp(mean) * np.minimum(sd, 2)) if self.log else Prediction(mean, sd)

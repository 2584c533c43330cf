"""ARIMA whose coefficients are evolved for the least in-sample one-step MAPE, instead of the greatest likelihood."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from batchfc.util.arrays import Floats

from . import kernels
from .arima import Arima, Order, SeasonalOrder
from .base import LocalModel, Prediction, State
from .history import CannotFit, History
from .support.sarima import Sarima, terms_of


def gene_bits(lower: float, upper: float, precision: float) -> int:
    """The fewest bits n for which (upper - lower) / (2**n - 1) <= precision."""
    return max(1, math.ceil(math.log2((upper - lower) / precision + 1) - 1e-12))


class ArimaGa(LocalModel):
    """ARIMA with coefficients from an evolutionary search for the least in-sample one-step MAPE."""

    order: Order | None = None
    """[p, d, q]. Left out, it is the order that `arima` finds, seasonal part included."""
    seasonal_order: SeasonalOrder | None = None
    """[P, D, Q], as for `arima`."""
    constant: bool | None = None
    """A mean, or a drift after one difference, fixed at the differenced series' mean. Left out, `arima` decides."""
    optimizer: Literal["genetic", "differential_evolution"] = "genetic"
    """The binary genetic algorithm, or DE/rand/1/bin."""
    population: int = Field(default=50, ge=4, le=2000)
    """Chromosomes in a generation."""
    generations: int = Field(default=200, ge=1, le=10_000)
    """It stops after this many generations."""
    target_mape: float = Field(default=0, ge=0)
    """It also stops once the MAPE, in percent, is this low."""
    gene_bounds: tuple[float, float] | None = None
    """[lower, upper] of each coefficient. Left out, ±1 where a polynomial has one coefficient and ±2 otherwise."""
    precision: float = Field(default=0.001, ge=1e-9, lt=1)
    """The largest distance between neighbouring values of a gene."""
    selection: float = Field(default=0.8, ge=0.5, le=1)
    """The share of the population that the roulette wheel draws for breeding."""
    crossover: float = Field(default=0.8, ge=0.6, le=1)
    """The probability of crossover."""
    mutation: float = Field(default=0.03, ge=0.001, le=0.1)
    """The probability that a bit flips."""
    replacement: Literal["generational", "overlapping"] = "generational"
    """Offspring replace all parents but the `elite`, or compete with them."""
    elite: int = Field(default=2, ge=0)
    """How many of the best parents generational replacement keeps."""
    differential_weight: float = Field(default=0.7, gt=0, le=2)
    """F of differential evolution."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gene_bounds and not -100 <= self.gene_bounds[0] < self.gene_bounds[1] <= 100:
            raise ValueError("gene_bounds must be [lower, upper], with lower below upper and both within ±100")
        if self.elite >= self.population:
            raise ValueError("elite must be smaller than population")
        return self

    def fit(self, data: History, previous: State | None) -> State:
        shape = previous or self._shape(data)
        series, terms = Sarima.of(shape, data), terms_of(shape)
        data.require(len(series.delta) + sum(terms) + 2)
        order, (measure, weights) = series.order(terms), _error_weights(series)
        problem = (series.w, weights, order, kernels.arima.workspace(order, len(series.w)), np.zeros(len(series.w)))
        best = np.r_[np.zeros(sum(terms)), series.w.mean() if shape["constant"] else -series.centre / series.scale]
        curve, last = np.zeros(self.generations + 1), 0
        limits = [self.gene_bounds or (-min(size, 2.0), min(size, 2.0)) for size in terms for _ in range(size)]
        bounds = np.array(limits, dtype=float).T.copy()
        target = float(self.target_mape)
        if not limits:
            curve[0] = kernels.evolution.loss(best, problem)
        elif self.optimizer == "genetic":
            bits = np.array([gene_bits(*limit, self.precision) for limit in limits])
            rates = (float(self.selection), float(self.crossover), float(self.mutation))
            elite = self.elite if self.replacement == "generational" else -1
            last = kernels.evolution.genetic(
                problem, best, bounds, bits, self.population, rates, elite, target, data.seed, curve
            )
        else:
            last = kernels.evolution.differential(
                problem,
                best,
                bounds,
                self.population,
                self.differential_weight,
                self.crossover,
                target,
                data.seed,
                curve,
            )
        if not math.isfinite(curve[last]):
            raise CannotFit("no stationary, invertible coefficients were found within gene_bounds")
        improved = np.flatnonzero(np.diff(curve[: last + 1], prepend=np.inf) < 0)
        return series.evaluate(terms, shape["constant"], best) | {
            "optimizer": self.optimizer,
            "measure": measure,
            "error": float(curve[last]),
            "generations": int(last),
            "convergence": [[int(i), float(curve[i])] for i in np.union1d(improved, [last]) if np.isfinite(curve[i])],
        }

    def predict(self, state: State, data: History) -> Prediction:
        return Sarima.of(state, data).forecast(state)

    def explain(self, state: State, data: History) -> State:
        from .support.box_jenkins import working

        evolved = {key: state[key] for key in ("optimizer", "measure", "error", "generations", "convergence")}
        return working(state, data, standard_errors=False) | {"evolution": evolved}

    def _shape(self, data: History) -> State:
        if self.order and self.constant is not None and not self.seasonal_order:
            return {
                "order": self.order,
                "seasonal_order": (0, 0, 0),
                "season": 1,
                "log": False,
                "constant": self.constant,
            }
        return Arima(order=self.order, seasonal_order=self.seasonal_order, constant=self.constant).fit(data, None)


def _error_weights(series: Sarima) -> tuple[str, Floats]:
    """Weights that turn absolute errors into MAPE, or into WAPE where an actual near zero would decide everything."""
    y = series.data.y[len(series.delta) :]
    seen, size = ~np.isnan(y), np.abs(np.nan_to_num(y))
    share = seen * 100 * series.scale / max(seen.sum(), 1)
    if series.log:
        # An error in logs is already relative.
        return "MAPE", share
    if size[seen].min(initial=np.inf) < 0.01 * series.data.scale:
        return "WAPE", share / series.data.scale
    return "MAPE", share / np.where(seen, size, 1)

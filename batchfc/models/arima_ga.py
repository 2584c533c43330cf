"""ARIMA whose coefficients are evolved for the least in-sample one-step MAPE, instead of the greatest likelihood."""

import math
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from batchfc.util.arrays import Floats

from . import kernels
from .arima import Arima, Order, SeasonalOrder
from .base import LocalModel, Prediction, State
from .history import CannotFit, History
from .support.sarima import Sarima, Terms, terms_of

if TYPE_CHECKING:
    from .kernels.evolution import LossProblem

MAX_GENE_BOUND = 100
MAX_DEFAULT_GENE_BOUND = 2.0
# An actual under this share of the series' mean size would decide the MAPE alone, so WAPE is used instead.
MIN_ACTUAL_FOR_MAPE = 0.01


class GeneBounds(NamedTuple):
    lower: float
    upper: float


class ErrorMeasure(NamedTuple):
    name: str
    weights: Floats
    """What each absolute one-step error is multiplied by, so that their sum is the measure in percent."""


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
        if self.gene_bounds:
            lower, upper = self.gene_bounds
            if not -MAX_GENE_BOUND <= lower < upper <= MAX_GENE_BOUND:
                raise ValueError(
                    f"gene_bounds must be [lower, upper], with lower below upper and both within ±{MAX_GENE_BOUND}"
                )
        if self.elite >= self.population:
            raise ValueError("elite must be smaller than population")
        return self

    def fit(self, data: History, previous: State | None) -> State:
        shape = previous or self._shape(data)
        series = Sarima.of(shape, data)
        terms = terms_of(shape)
        data.require(len(series.delta) + sum(terms) + 2)
        measure = _error_measure(series)
        order = series.order(terms)
        work = kernels.polynomials.workspace(order, len(series.w))
        problem = kernels.evolution.LossProblem(series.w, measure.weights, order, work, np.zeros(len(series.w)))

        coefficients = np.zeros(sum(terms) + 1)
        coefficients[-1] = series.starting_mean(shape["constant"])
        curve = self._evolve(problem, self._gene_bounds(terms), data.seed, coefficients)
        if not math.isfinite(curve[-1]):
            raise CannotFit("no stationary, invertible coefficients were found within gene_bounds")
        return series.evaluate(terms, shape["constant"], coefficients) | {
            "optimizer": self.optimizer,
            "measure": measure.name,
            "error": float(curve[-1]),
            "generations": len(curve) - 1,
            "convergence": _improvements(curve),
        }

    def predict(self, state: State, data: History) -> Prediction:
        return Sarima.of(state, data).forecast(state)

    def explain(self, state: State, data: History) -> State:
        from .support.box_jenkins import diagnostics

        evolution = {key: state[key] for key in ("optimizer", "measure", "error", "generations", "convergence")}
        return diagnostics(state, data, standard_errors=False) | {"evolution": evolution}

    def _shape(self, data: History) -> State:
        """The order, transform and constant: as the settings give them, or else as `arima` finds them."""
        if self.order and self.constant is not None and not self.seasonal_order:
            return {
                "order": self.order,
                "seasonal_order": (0, 0, 0),
                "season": 1,
                "log": False,
                "constant": self.constant,
            }
        return Arima(order=self.order, seasonal_order=self.seasonal_order, constant=self.constant).fit(data, None)

    def _gene_bounds(self, terms: Terms) -> list[GeneBounds]:
        genes = []
        for count in terms:
            limit = min(count, MAX_DEFAULT_GENE_BOUND)
            lower, upper = self.gene_bounds or (-limit, limit)
            genes += [GeneBounds(lower, upper)] * count
        return genes

    def _evolve(self, problem: "LossProblem", genes: list[GeneBounds], seed: int, best: Floats) -> Floats:
        """Puts the best coefficients in `best`, and returns the least error of each generation."""
        evolution = kernels.evolution
        if not genes:
            return np.array([evolution.loss(best, problem)])
        bounds = np.array(genes, dtype=float).T.copy()
        target = float(self.target_mape)
        curve = np.zeros(self.generations + 1)
        if self.optimizer == "genetic":
            bits = np.array([gene_bits(gene.lower, gene.upper, self.precision) for gene in genes])
            rates = evolution.Rates(float(self.selection), float(self.crossover), float(self.mutation))
            elite = self.elite if self.replacement == "generational" else evolution.OVERLAPPING
            last = evolution.genetic(problem, best, bounds, bits, self.population, rates, elite, target, seed, curve)
        else:
            last = evolution.differential(
                problem, best, bounds, self.population, self.differential_weight, self.crossover, target, seed, curve
            )
        return curve[: last + 1]


def _error_measure(series: Sarima) -> ErrorMeasure:
    """MAPE, or WAPE where an actual is near zero."""
    y = series.data.y[len(series.delta) :]
    seen = ~np.isnan(y)
    sizes = np.abs(np.nan_to_num(y))
    weights = seen * 100 * series.scale / max(seen.sum(), 1)
    if series.log:
        # An error in logs is already relative.
        return ErrorMeasure("MAPE", weights)
    if sizes[seen].min(initial=np.inf) < MIN_ACTUAL_FOR_MAPE * series.data.scale:
        return ErrorMeasure("WAPE", weights / series.data.scale)
    return ErrorMeasure("MAPE", weights / np.where(seen, sizes, 1))


def _improvements(curve: Floats) -> list[list[float]]:
    """[generation, error] wherever the error fell, and at the end. That is enough to draw the curve."""
    points = []
    least = math.inf
    for generation, error in enumerate(curve.tolist()):
        if error < least or generation == len(curve) - 1:
            points.append([generation, error])
            least = error
    return points

"""Seasonal ARIMA by exact maximum likelihood, and the two searches for its order."""

import math
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from . import kernels
from .base import LocalModel, Prediction, State
from .history import CannotFit, History
from .support.sarima import Sarima, Terms, difference, label, terms_of
from .support.stationarity import differences_needed, ljung_box, prefers_logs

Order = tuple[Annotated[int, Field(ge=0, le=12)], Annotated[int, Field(ge=0, le=2)], Annotated[int, Field(ge=0, le=12)]]
SeasonalOrder = tuple[
    Annotated[int, Field(ge=0, le=2)], Annotated[int, Field(ge=0, le=1)], Annotated[int, Field(ge=0, le=2)]
]
STRONG_SEASON = 0.55
MAX_TERMS = 5
CANDIDATES_KEPT = 6


class Arima(LocalModel):
    """Seasonal ARIMA by exact maximum likelihood."""

    order: Order | None = None
    """[p, d, q]. Left out, it is searched for."""
    seasonal_order: SeasonalOrder | None = None
    """[P, D, Q]. Left out, it is searched for along with `order`, and is none when `order` is given."""
    constant: bool | None = None
    """A mean, or a drift after one difference. Left out, the criterion decides."""
    log: bool | None = None
    """Fit the logarithm. Left out, the series decides when the order is searched for."""
    search: Literal["stepwise", "box-jenkins"] = "stepwise"
    """`stepwise` is Hyndman and Khandakar's. `box-jenkins` takes the best candidate whose residuals are white."""
    criterion: Literal["aicc", "aic", "bic"] = "aicc"
    """What ranks the candidates."""
    max_order: int = Field(default=3, ge=0, le=5)
    """The largest p and q that a search tries."""

    def fit(self, data: History, previous: State | None) -> State:
        data.require(5)
        if previous and (data.positive or not previous["log"]):
            series, chosen = Sarima.of(previous, data), previous
        else:
            series = self._differenced(data)
            chosen = self._identify(series)
        state = series.estimate(terms_of(chosen), chosen["constant"], chosen["partials"])
        if not math.isfinite(state["loglik"]):
            raise ArithmeticError(f"the likelihood of {label(state)} is not finite")
        return state | {"candidates": chosen["candidates"]}

    def predict(self, state: State, data: History) -> Prediction:
        return Sarima.of(state, data).forecast(state)

    def explain(self, state: State, data: History) -> State:
        from .support.box_jenkins import working

        return working(state, data, standard_errors=True)

    def _differenced(self, data: History) -> Sarima:
        log = self.log if self.log is not None else self.order is None and prefers_logs(data)
        if self.seasonal_order and any(self.seasonal_order) and data.usable_season == 1:
            raise CannotFit("a seasonal order needs two whole seasons")
        y, season = np.log(data.filled) if log and data.positive else data.filled, data.usable_season
        if self.seasonal_order or self.order:
            seasonal_d = self.seasonal_order[1] if self.seasonal_order else 0
        else:
            seasonal_d = int(season > 1 and kernels.seasons.seasonal_strength(y, season) > STRONG_SEASON)
        if self.order:
            return Sarima(data, self.order[1], seasonal_d, season, log)
        d = differences_needed(difference(y, 0, seasonal_d, season), by_adf=self.search == "box-jenkins")
        # A trend that is both local and exponential runs away.
        return Sarima(data, min(d, 2 - max(seasonal_d, log)), seasonal_d, season, log)

    def _identify(self, series: Sarima) -> State:
        search = _Search(self, series)
        ranked = search.grid() if self.order or self.search == "box-jenkins" else search.stepwise()
        if not ranked:
            raise CannotFit(f"{len(series.w)} values are too few for the order")
        candidates = [
            {"model": label(fit), "constant": fit["constant"], "aic": round(fit["aic"], 2), "bic": round(fit["bic"], 2)}
            for fit in ranked
        ]
        chosen = 0
        if self.search == "box-jenkins":
            for i, fit in enumerate(ranked):
                p_value = ljung_box(series.residuals(fit), series.season, sum(terms_of(fit)))[2]
                candidates[i]["ljung_box_p"] = p_value
                if p_value >= 0.05:
                    chosen = i
                    break
        return ranked[chosen] | {"candidates": candidates[: max(CANDIDATES_KEPT, chosen + 1)]}


class _Search:
    def __init__(self, settings: Arima, series: Sarima) -> None:
        self.settings, self.series = settings, series
        self.fits: dict[tuple[Terms, bool], State | None] = {}
        plain, seasonal = settings.order, settings.seasonal_order
        most_seasonal = int(series.season > 1 and not plain and len(series.w) >= 1.5 * series.season)
        self.ranges = [
            *([[plain[0]], [plain[2]]] if plain else [range(settings.max_order + 1)] * 2),
            *([[seasonal[0]], [seasonal[2]]] if seasonal else [range(most_seasonal + 1)] * 2),
        ]
        differences = series.d + series.seasonal_d
        self.constants = [[True], [True, False], [False]][min(differences, 2)]
        if settings.constant is not None:
            self.constants = [settings.constant]

    def _score(self, terms: Terms, constant: bool) -> float:
        if (terms, constant) not in self.fits:
            self.fits[terms, constant] = self._fit(terms, constant)
        fit = self.fits[terms, constant]
        return fit[self.settings.criterion] if fit else math.inf

    def _fit(self, terms: Terms, constant: bool) -> State | None:
        given = self.settings.order is not None
        if any(term not in allowed for term, allowed in zip(terms, self.ranges, strict=True)):
            return None
        if sum(terms) and (sum(terms) * (1 if given else 3) + 3 > len(self.series.w)):
            return None
        if not given and sum(terms) > MAX_TERMS:
            return None
        fit = self.series.estimate(terms, constant, rough=True)
        return fit if math.isfinite(fit["loglik"]) and (given or self.series.is_well_inside(fit)) else None

    def _ranked(self) -> list[State]:
        return sorted((fit for fit in self.fits.values() if fit), key=lambda fit: fit[self.settings.criterion])

    def grid(self) -> list[State]:
        for p, q, seasonal_p, seasonal_q, constant in product(*self.ranges, self.constants):
            self._score((p, q, seasonal_p, seasonal_q), bool(constant))
        return self._ranked()

    def stepwise(self) -> list[State]:
        """Hyndman and Khandakar (2008): from the best start, move to a better neighbour while there is one."""

        def within(*terms: int) -> Terms:
            p, q, sp, sq = (min(max(t, ok[0]), ok[-1]) for t, ok in zip(terms, self.ranges, strict=True))
            return p, q, sp, sq

        starts = [within(0, 0, 0, 0), within(1, 0, 1, 0), within(0, 1, 0, 1), within(1, 1, 1, 1)]
        best = min(((terms, self.constants[0]) for terms in starts), key=lambda start: self._score(*start))
        while True:
            (p, q, sp, sq), constant = best
            near = [((p, q, sp, sq), other) for other in self.constants]
            for by in (-1, 1):
                moves = [(p, q, sp + by, sq), (p, q, sp, sq + by), (p + by, q, sp, sq), (p, q + by, sp, sq)]
                near += [(within(*move), constant) for move in [*moves, (p + by, q + by, sp, sq)]]
            better = next((option for option in near if self._score(*option) < self._score(*best)), None)
            if better is None:
                return self._ranked()
            best = better

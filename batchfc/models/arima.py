"""Seasonal ARIMA by exact maximum likelihood, and the choice of its differencing and order."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from . import kernels
from .base import LocalModel, Prediction, State
from .history import CannotFit, History
from .support.box_jenkins import diagnostics
from .support.order_search import OrderSearch, SearchSpace
from .support.sarima import Sarima, difference, label, terms_of
from .support.stationarity import MAX_DIFFERENCES, SIGNIFICANCE, differences_needed, ljung_box, prefers_logs

UpToOne = Annotated[int, Field(ge=0, le=1)]
UpToTwo = Annotated[int, Field(ge=0, le=2)]
UpToTwelve = Annotated[int, Field(ge=0, le=12)]
Order = tuple[UpToTwelve, UpToTwo, UpToTwelve]
SeasonalOrder = tuple[UpToTwo, UpToOne, UpToTwo]

MIN_OBSERVATIONS = 5
# A season that explains more than this share of the detrended variance is differenced away.
STRONG_SEASON = 0.55
# How many seasons must be left after differencing for a search to try seasonal terms.
MIN_SEASONS_FOR_TERMS = 1.5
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
        data.require(MIN_OBSERVATIONS)
        if previous and (data.positive or not previous["log"]):
            series = Sarima.of(previous, data)
            chosen = previous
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
        return diagnostics(state, data, standard_errors=True, by_adf=self._is_box_jenkins) | {
            "criterion": self.criterion
        }

    @property
    def _is_box_jenkins(self) -> bool:
        return self.search == "box-jenkins"

    def _differenced(self, data: History) -> Sarima:
        """Chooses whether to take logs, and how to difference."""
        log = self.log
        if log is None:
            log = self.order is None and prefers_logs(data)
        season = data.usable_season
        if self.seasonal_order and any(self.seasonal_order) and season == 1:
            raise CannotFit("a seasonal order needs two whole seasons")
        y = np.log(data.filled) if log and data.positive else data.filled

        seasonal_d = 0
        if self.seasonal_order:
            _, seasonal_d, _ = self.seasonal_order
        elif not self.order and season > 1 and kernels.seasons.seasonal_strength(y, season) > STRONG_SEASON:
            seasonal_d = 1

        if self.order:
            _, d, _ = self.order
        else:
            d = differences_needed(difference(y, 0, seasonal_d, season), by_adf=self._is_box_jenkins)
            # A seasonal difference counts as one. So do logs, as a trend that is both local and exponential runs away.
            if seasonal_d or log:
                d = min(d, MAX_DIFFERENCES - 1)
        return Sarima(data, d, seasonal_d, season, log)

    def _identify(self, series: Sarima) -> State:
        """The rough fit of the chosen order, with a summary of the best candidates."""
        search = OrderSearch(series, self._search_space(series), self.criterion, order_is_given=self.order is not None)
        ranked = search.grid() if self.order or self._is_box_jenkins else search.stepwise()
        if not ranked:
            raise CannotFit(f"{len(series.w)} values are too few for the order")
        p_values = []
        chosen = 0
        if self._is_box_jenkins:
            for rank, fit in enumerate(ranked):
                p_values.append(ljung_box(series.residuals(fit), series.season, sum(terms_of(fit))).p_value)
                if p_values[-1] >= SIGNIFICANCE:
                    chosen = rank
                    break
        candidates = [_summary(fit) for fit in ranked[: max(CANDIDATES_KEPT, chosen + 1)]]
        for candidate, p_value in zip(candidates, p_values, strict=False):
            candidate["ljung_box_p"] = p_value
        return ranked[chosen] | {"candidates": candidates}

    def _search_space(self, series: Sarima) -> SearchSpace:
        plain = range(self.max_order + 1)
        has_seasons = series.season > 1 and len(series.w) >= MIN_SEASONS_FOR_TERMS * series.season
        seasonal = [0, 1] if has_seasons and not self.order else [0]
        space = SearchSpace(plain, plain, seasonal, seasonal, self._constants(series))
        if self.order:
            p, _, q = self.order
            space = space._replace(p=[p], q=[q])
        if self.seasonal_order:
            seasonal_p, _, seasonal_q = self.seasonal_order
            space = space._replace(seasonal_p=[seasonal_p], seasonal_q=[seasonal_q])
        return space

    def _constants(self, series: Sarima) -> Sequence[bool]:
        """A level always has a mean, one difference may have a drift, and more differences have no constant."""
        if self.constant is not None:
            return [self.constant]
        differences = series.d + series.seasonal_d
        if differences == 0:
            return [True]
        if differences == 1:
            return [True, False]
        return [False]


def _summary(fit: State) -> State:
    criteria = {name: round(fit[name], 2) for name in ("aicc", "aic", "bic")}
    return {"model": label(fit), "constant": fit["constant"], **criteria}

"""One forecasting method a file. To add one, write its class and name it here."""

from .anfis import Anfis
from .arima import Arima
from .arima_ga import ArimaGa
from .base import LocalModel, Model
from .boosted import Boosted
from .ces import Ces
from .chronos import Chronos
from .ets import Ets
from .forest import Forest
from .intermittent import Intermittent
from .kernel_ridge import KernelRidge
from .naive import Drift, Naive, SeasonalNaive
from .off_season import OffSeason
from .pooled import PooledForest, PooledRidge
from .pooled_rate import PooledRate
from .ridge import Ols, Ridge
from .theta import Theta

KINDS: dict[str, type[Model]] = {
    "naive": Naive,
    "seasonal_naive": SeasonalNaive,
    "drift": Drift,
    "ets": Ets,
    "theta": Theta,
    "ces": Ces,
    "arima": Arima,
    "arima_ga": ArimaGa,
    "ols": Ols,
    "ridge": Ridge,
    "kernel_ridge": KernelRidge,
    "anfis": Anfis,
    "forest": Forest,
    "intermittent": Intermittent,
    "off_season": OffSeason,
    "boosted": Boosted,
    "pooled_ridge": PooledRidge,
    "pooled_forest": PooledForest,
    "pooled_rate": PooledRate,
    "chronos": Chronos,
}

__all__ = ["KINDS", "LocalModel", "Model"]

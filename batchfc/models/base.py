"""What a model is given, and what it must do."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict

from batchfc.util.arrays import Floats

from . import kernels

State: TypeAlias = dict[str, Any]

# Raise this when a change alters forecasts, so that the next run refits unchanged data.
MODELS_VERSION = 1


class CannotFit(Exception):
    """The model does not apply to this series, which is no fault of either."""


class InputKind(Enum):
    """The version of a series that a model is given. Whatever was removed is restored to its forecast."""

    RAW = auto()
    WITH_PAST_DRIVERS = auto()
    """Cleaned, and without the effects of known drivers and the calendar."""
    WITHOUT_EFFECTS = auto()
    WITHOUT_LONG_SEASON = auto()


@dataclass(frozen=True)
class Drivers:
    """`known` columns and `effect` run to the end of the horizon; `past` columns stop with the series."""

    known: Mapping[str, Floats]
    past: Mapping[str, Floats]
    effect: Floats
    """What the known drivers add to the series, in logs if `log_shift` is set."""
    log_shift: float | None = None


@dataclass
class History:
    """One series up to a cutoff. NaN marks a gap, but never the first or last value."""

    y: Floats
    horizon: int
    season: int = 1
    start: int = 0
    """The period number of y[0]."""
    per_year: float = 12.0
    """How many periods make a year."""
    seed: int = 0
    drivers: Drivers | None = None
    calendar: Callable[[], Mapping[str, Floats]] = dict
    """Gives calendar features, such as the month, from y[0] to the end of the horizon."""

    @cached_property
    def observed(self) -> Floats:
        return self.y[~np.isnan(self.y)]

    @cached_property
    def scale(self) -> float:
        return float(np.abs(self.observed).mean()) or 1.0

    @cached_property
    def positive(self) -> bool:
        return bool(self.observed.min() > 0)

    @cached_property
    def filled(self) -> Floats:
        return self.y if len(self.observed) == len(self.y) else kernels.seasons.fill_gaps(self.y, self.season)

    @property
    def usable_season(self) -> int:
        """The season, or 1 until two whole ones have been seen."""
        return self.season if len(self.y) >= 2 * self.season and len(self.observed) > 1.5 * self.season else 1

    def require(self, count: int) -> None:
        if len(self.observed) < count:
            raise CannotFit(f"needs {count} observations and has {len(self.observed)}")


class Prediction(NamedTuple):
    mean: Floats
    sd: Floats | None = None


class Model(BaseModel):
    """A model's fields are the keys of its `[models.NAME]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
    input_kind: ClassVar[InputKind] = InputKind.WITHOUT_LONG_SEASON


class LocalModel(Model):
    @abstractmethod
    def fit(self, data: History, previous: State | None) -> State:
        """Estimate, and return plain JSON. With `previous`, keep its orders, forms or features and start from it."""

    @abstractmethod
    def predict(self, state: State, data: History) -> Prediction:
        """Forecast from data that may be longer than what was fitted, or revised, without estimating again."""

    def explain(self, state: State, data: History) -> State:
        """The working that a series' page shows. It may be slow, as few series need it."""
        return {}


class Trained(Protocol):
    count: int
    """How many windows it learnt from."""

    def predict(self, windows: Sequence[Any], horizons: Sequence[int]) -> list[Floats]: ...


class GlobalModel(Model):
    """A model that learns from all of a dataset's series. It lives for one run: the same data train it again."""

    input_kind = InputKind.WITHOUT_EFFECTS

    @abstractmethod
    def window(self, data: History) -> Any:
        """The little of a series that its forecast needs."""

    @abstractmethod
    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> Trained: ...

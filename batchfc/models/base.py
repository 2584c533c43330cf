"""The one interface of all models: a batch of histories in, a prediction for each out."""

from abc import abstractmethod
from collections.abc import Callable, Sequence, Sized
from enum import Enum, auto
from importlib.metadata import distributions
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict

from batchfc.util.arrays import Floats
from batchfc.util.packing import fingerprint

from .history import History
from .learnt import Learnt

State: TypeAlias = dict[str, Any]
"""What a model has estimated for one series, as plain JSON. It is stored, and only the model looks inside.

`export fits` shows it, but for the keys that begin with an underscore.
"""

T = TypeVar("T")

# Raise this when a change alters forecasts, so that the next run refits unchanged data.
MODELS_VERSION = 2
SIGNATURE_DIGITS = 8

PROBABILITIES = (0.1, 0.5, 0.9)
"""Of the quantiles that a model may give."""


class InputKind(Enum):
    """How a series is preprocessed for a model. Whatever was taken out is put back into its forecast."""

    RAW = auto()
    """As it was recorded."""
    WITH_PAST_DRIVERS = auto()
    """Cleaned, and without the effects of known drivers and the calendar."""
    WITHOUT_EFFECTS = auto()
    """Also without the effects of past-only drivers."""
    WITHOUT_LONG_SEASON = auto()
    """Also without a season that is too long to fit, such as the week of hourly data."""
    WHOLE_HISTORY = auto()
    """Years of it, with its drivers and covariates, for a model that learns their effects itself."""


class Prediction(NamedTuple):
    """One series' forecast, by step."""

    mean: Floats
    sd: Floats | None = None
    quantiles: Floats | None = None
    """At PROBABILITIES, by probability and step. The others follow from these and the errors."""


class Extra(NamedTuple):
    """One of batchfc's optional extras, and the package that it brings."""

    name: str
    package: str

    def is_installed(self) -> bool:
        return any(distributions(name=self.package))


class Model(BaseModel):
    """A forecasting method. Its fields are the keys of its `[models.NAME]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    input_kind: ClassVar[InputKind] = InputKind.WITHOUT_LONG_SEASON
    extra: ClassVar[Extra | None] = None
    """What it needs beyond the default install."""

    def signature(self) -> str:
        """Changes when its forecasts may, so that what was made under another is made again."""
        return fingerprint(type(self).__name__, self)[:SIGNATURE_DIGITS]

    def fit_batch(self, histories: Sequence[History], previous: Sequence[State | None]) -> list[State | Exception]:
        """Estimates each series' state. By default there is nothing to estimate."""
        return [{} for _ in histories]

    def explain(self, state: State, data: History) -> State:
        """The diagnostics that a series' page shows. It may be slow, as few series need it."""
        return {}


class BatchModel(Model):
    """A model that runs in batchfc's own processes, as all the built-in ones do.

    Where one series fails, its exception takes the place of its result, so that the rest of the batch goes on.
    """

    @abstractmethod
    def predict_batch(self, histories: Sequence[History], states: Sequence[State]) -> Sequence[Prediction | Exception]:
        """Forecasts from histories that may be longer than those fitted, or revised, without estimating again."""


class LocalModel(BatchModel):
    """A model that is fitted to one series at a time."""

    @abstractmethod
    def fit(self, data: History, previous: State | None) -> State:
        """With `previous`, it keeps that state's orders, forms or features, and starts from it."""

    @abstractmethod
    def predict(self, state: State, data: History) -> Prediction: ...

    def fit_batch(self, histories: Sequence[History], previous: Sequence[State | None]) -> list[State | Exception]:
        return [attempt(self.fit, data, state) for data, state in zip(histories, previous, strict=True)]

    def predict_batch(self, histories: Sequence[History], states: Sequence[State]) -> list[Prediction | Exception]:
        return [attempt(self.predict, state, data) for data, state in zip(histories, states, strict=True)]


class Trained(Protocol):
    """A trained global model, a user's trained regressor, or the answers of a user's function."""

    @property
    def count(self) -> int:
        """How many examples it learnt from."""

    def predict_batch(self, condensed: Any, states: Sequence[State]) -> Sequence[Prediction | Exception]: ...


class GlobalModel(BatchModel):
    """A model that learns across series. It is trained on a sample of the dataset, not on each batch."""

    input_kind = InputKind.WITHOUT_EFFECTS
    learnt: ClassVar[type[Learnt]]
    """What `train` returns."""

    @abstractmethod
    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> Learnt: ...

    def condense(self, histories: Sequence[History]) -> Sized:
        """What predictions need of the histories. Workers send that to where the trained model is."""
        return histories

    def predict_batch(self, histories: Sequence[History], states: Sequence[State]) -> Sequence[Prediction | Exception]:
        trained = self.train(histories, max(data.horizon for data in histories), histories[0].seed)
        return trained.predict_batch(self.condense(histories), states)


def for_each(method: Callable[..., Sequence[T | Exception]], *columns: Sized) -> Sequence[T | Exception]:
    """What a model's batch method gives for each series. If the call fails as a whole, that error for each."""
    count = len(columns[0])
    try:
        outcomes = list(method(*columns))
    except Exception as error:
        return [error] * count
    if len(outcomes) != count:
        return [ValueError(f"it gave {len(outcomes)} results for {count} series")] * count
    return outcomes


def attempt(function: Callable[..., T], *arguments: Any) -> T | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error

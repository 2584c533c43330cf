"""What was estimated for a series. It is stored, so that the next run can start from it."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

OK = "ok"
SKIPPED = "skipped"
"""The model does not suit the series."""
FAILED = "failed"
LEFT_OUT = "left out"
"""Its forecast is plainly broken."""

MAX_REASON_LENGTH = 300


@dataclass
class ModelFit:
    status: str = OK
    state: dict[str, Any] | None = None
    """The model's own. None if it could not be fitted."""
    reason: str | None = None
    settings: str | None = None
    """A fingerprint of the model's settings, as a state is reused only under those that made it."""


class EffectTerm(NamedTuple):
    kind: str
    name: str
    parameter: float | None
    """A past-only driver's lag, or the point at which a known driver's effect bends."""
    centre: float
    """The column's value at which the term has no effect."""
    coefficient: float
    delay: int = 0
    """If not 0, the term is of a known driver's mean over this many periods before."""


@dataclass
class EffectsFit:
    scale: str
    shift: float
    """What is added to a series with zeros before its logarithm is taken."""
    terms: list[EffectTerm]


@dataclass
class SeriesFit:
    origin: int
    searched: int
    """The origin at which orders and forms were last searched for. Fits since have only re-estimated them."""
    kind: Annotated[str, Field(alias="character")]
    calendar: str
    """A fingerprint of the holidays and events that the effects were estimated with."""
    models: dict[str, ModelFit]
    effects: EffectsFit | None = None
    shifted_at: int | None = None
    """The period of the last lasting shift in level."""
    outliers: list[int] | None = None
    """The periods whose values were replaced as one-off events. None in a fit that did not record them."""
    members: list[str] = field(default_factory=list)
    """The models that the combined forecast was made of."""
    contributions: dict[str, list[float]] | None = None
    """For each known driver, by step: the forecast less what it would be with the driver at its usual value."""

    def copy(self) -> "SeriesFit":
        """One in which the models' statuses can change on their own."""
        return replace(self, models={name: replace(fit) for name, fit in self.models.items()})

    def to_json(self) -> str:
        return _as_json().dump_json(self, by_alias=True, exclude_none=True).decode()

    @staticmethod
    def from_json(text: str) -> "SeriesFit":
        return _as_json().validate_json(text)


class KeptTraining(NamedTuple):
    """What a global model learnt, or why it could not."""

    version: str
    """A fingerprint of the model and of the data that it saw."""
    packed: bytes | None = None
    reason: str | None = None


@cache
def _as_json() -> TypeAdapter[SeriesFit]:
    """Built on first use, as a run without news has none."""
    return TypeAdapter(SeriesFit)


def failure_reason(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:MAX_REASON_LENGTH]

"""What a global model has learnt, in a form that can be kept from one run to the next."""

import base64
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from .history import History

if TYPE_CHECKING:
    from .base import Prediction, State


def _as_text(array: NDArray[Any]) -> str:
    saved = io.BytesIO()
    np.save(saved, array, allow_pickle=False)
    return base64.b64encode(saved.getvalue()).decode()


def _from_text(text: str) -> NDArray[Any]:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


Array: TypeAlias = Annotated[NDArray[Any], PlainValidator(_from_text), PlainSerializer(_as_text)]


class Learnt(ABC):
    """A dataclass of plain values and `Array`s. It is never pickled, as a database must not be able to run code."""

    count: int
    """How many examples it learnt from."""

    @abstractmethod
    def predict_batch(self, condensed: Any, states: Sequence["State"]) -> Sequence["Prediction"]: ...

    def for_origin(self, wall: int, histories: Callable[[], Sequence[History]], seed: int) -> Self:
        """To forecast from a later origin, which starts at this local time. `histories` gives the data up to it."""
        return self

    def pack(self) -> bytes:
        return TypeAdapter(type(self)).dump_json(self)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return TypeAdapter(cls).validate_json(packed)

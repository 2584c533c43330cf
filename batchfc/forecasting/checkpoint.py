"""Where chunks wait, once they are fitted, until the whole dataset is."""

import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.fits import KeptTraining
from batchfc.models.base import PROBABILITIES
from batchfc.util.arrays import Bools, Floats
from batchfc.util.packing import from_json, to_json

from .spec import FitSpec

CHUNK_FORMAT = 5
"""Raise this when the packed form changes, so that a run does not take up what another version left."""
BATCH_ARRAYS = ("keys", "origins", "profiles", "points", "spread", "statistical")

T = TypeVar("T")


class ModelProblem(NamedTuple):
    """A model that failed on a series, or did not suit it."""

    key: int
    model: str
    status: str
    reason: str


class Unblended(NamedTuple):
    """Every model's forecast of some series from one cutoff."""

    batch: ForecastBatch
    """With the models' points and spread. `statistical` is the published model's, where one is chosen and usable."""
    is_used: Bools
    """By series and contributor: whether it is to be blended."""
    has_no_rows: Bools
    """By series and step: whether it falls on a day or an hour that never has rows, or before a launch."""
    quantiles: dict[str, Floats]
    """By series, probability and step, for each contributor that gave any."""

    def without_challengers(self) -> "Unblended":
        """To blend. Even a column of zeros would change the order in which NumPy sums, and so the last bits."""
        count = self.is_used.shape[1]
        points = self.batch.points[:, :count].copy()
        return self._replace(batch=replace(self.batch, models=self.batch.models[:count], points=points))


@dataclass
class FittedChunk:
    """Each forecast has a part for each group of series that was fitted together."""

    by_cutoff: dict[int, list[Unblended]] = field(default_factory=dict)
    attribution: dict[str, list[Unblended]] = field(default_factory=dict)
    """The live forecast from the inputs before each cause of change, by cause."""
    at_usual: dict[str, list[Unblended]] = field(default_factory=dict)
    """The live forecast with a known driver at its usual value, by driver."""
    fits: dict[int, str] = field(default_factory=dict)
    """Each series' live fit, as JSON."""
    windows: dict[int, bytes] = field(default_factory=dict)
    """Its packed training window."""
    problems: list[ModelProblem] = field(default_factory=list)
    missing_drivers: dict[str, list[str]] = field(default_factory=dict)
    """The series that lack future values, by known driver."""
    observations: dict[int, int] = field(default_factory=dict)
    """How many the boosted trees learnt from, by cutoff."""


def joined(chunks: Iterable[FittedChunk]) -> FittedChunk:
    whole = FittedChunk()
    for chunk in chunks:
        _extend_each(whole.by_cutoff, chunk.by_cutoff)
        _extend_each(whole.attribution, chunk.attribution)
        _extend_each(whole.at_usual, chunk.at_usual)
        _extend_each(whole.missing_drivers, chunk.missing_drivers)
        whole.fits |= chunk.fits
        whole.windows |= chunk.windows
        whole.problems += chunk.problems
        whole.observations |= chunk.observations
    return whole


def _extend_each(lists: dict[Any, list[T]], more: Mapping[Any, list[T]]) -> None:
    for name, items in more.items():
        lists.setdefault(name, []).extend(items)


class Checkpoint:
    """Keeps chunks in memory. `stored.StoredCheckpoint` keeps them where they outlive the process."""

    def __init__(self) -> None:
        self._chunks: dict[int, FittedChunk] = {}

    def numbers(self) -> Collection[int]:
        return set(self._chunks)

    def save(self, number: int, chunk: FittedChunk) -> None:
        self._chunks[number] = chunk

    def load(self, number: int) -> FittedChunk:
        return self._chunks[number]

    def keep(self, model: str, training: KeptTraining) -> None:
        """For later runs, which only a store has."""


def pack_chunk(chunk: FittedChunk) -> bytes:
    """A line of JSON, the windows, then the arrays in the order in which the JSON names their forecasts."""
    arrays = io.BytesIO()

    def described(forecasts: dict[Any, list[Unblended]]) -> list[Any]:
        return [(name, [_write(part, arrays) for part in parts]) for name, parts in forecasts.items()]

    head = {
        "forecasts": [described(chunk.by_cutoff), described(chunk.attribution), described(chunk.at_usual)],
        "fits": list(chunk.fits.items()),
        "window_sizes": [(key, len(window)) for key, window in chunk.windows.items()],
        "problems": chunk.problems,
        "missing_drivers": chunk.missing_drivers,
        "observations": list(chunk.observations.items()),
    }
    return b"".join([to_json(head).encode(), b"\n", *chunk.windows.values(), arrays.getvalue()])


def unpack_chunk(spec: FitSpec, packed: bytes) -> FittedChunk:
    source = io.BytesIO(packed)
    head = from_json(source.readline())
    windows = {key: source.read(size) for key, size in head["window_sizes"]}
    by_cutoff, attribution, at_usual = (
        {name: [_read(spec, source, **part) for part in parts] for name, parts in described}
        for described in head["forecasts"]
    )
    problems = [ModelProblem(*row) for row in head["problems"]]
    fits = dict(head["fits"])
    observations = dict(head["observations"])
    return FittedChunk(by_cutoff, attribution, at_usual, fits, windows, problems, head["missing_drivers"], observations)


def _write(forecast: Unblended, out: io.BytesIO) -> dict[str, Any]:
    batch = forecast.batch
    for array in _arrays(forecast):
        out.write(array.tobytes())
    with_quantiles = list(forecast.quantiles)
    return {"cutoff": batch.cutoff, "kind": batch.kind, "shape": batch.spread.shape, "with_quantiles": with_quantiles}


def _read(
    spec: FitSpec, source: io.BytesIO, cutoff: int, kind: str, shape: list[int], with_quantiles: list[str]
) -> Unblended:
    count, steps = shape
    numbers = np.zeros(count, dtype=np.int64)
    forecast = Unblended(
        ForecastBatch.empty(cutoff, kind, list(spec.models), spec.bands, numbers, numbers.copy(), steps),
        is_used=np.empty((count, len(spec.contributors)), dtype=bool),
        has_no_rows=np.empty((count, steps), dtype=bool),
        quantiles={name: np.empty((count, len(PROBABILITIES), steps)) for name in with_quantiles},
    )
    for array in _arrays(forecast):
        array[...] = np.frombuffer(source.read(array.nbytes), array.dtype).reshape(array.shape)
    return forecast


def _arrays(forecast: Unblended) -> list[np.ndarray]:
    of_batch = [getattr(forecast.batch, name) for name in BATCH_ARRAYS]
    return [*of_batch, forecast.is_used, forecast.has_no_rows, *forecast.quantiles.values()]

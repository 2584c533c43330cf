"""Where chunks wait, once they are fitted, until the whole dataset is."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.util.packing import from_json, to_json

from .spec import FitSpec

CHUNK_FORMAT = 3
"""Raise this when the packed form changes, so that a run does not take up what another version left."""
FITTED_ARRAYS = ("profiles", "points", "combined", "statistical", "spread", "median_offset", "skew")


class ModelProblem(NamedTuple):
    """A model that failed on a series, or did not suit it."""

    key: int
    model: str
    status: str
    reason: str


@dataclass
class ChunkForecast:
    """Some series' forecasts from every cutoff of a run. A cutoff at which none took part has no batch."""

    batches: dict[int, ForecastBatch]
    """By the cutoff's period."""
    attribution: dict[str, ForecastBatch]
    """The live forecast from the inputs before each cause of change, by cause."""
    fits: dict[int, str]
    """Each series' live fit, as JSON."""
    windows: dict[int, bytes]
    """Its packed training window."""
    problems: list[ModelProblem]
    missing_drivers: dict[str, list[str]]
    """The series that lack future values, by known driver."""


class Checkpoint:
    """Keeps chunks in memory. `stored.StoredCheckpoint` keeps them where they outlive the process."""

    def __init__(self) -> None:
        self._chunks: dict[int, ChunkForecast] = {}

    def numbers(self) -> Collection[int]:
        return set(self._chunks)

    def save(self, number: int, chunk: ChunkForecast) -> None:
        self._chunks[number] = chunk

    def load(self, number: int) -> ChunkForecast:
        return self._chunks[number]


def pack_chunk(chunk: ChunkForecast) -> bytes:
    """A line of JSON, the windows, then each batch's arrays. Nothing is published or calibrated yet."""
    head = {
        "batches": [_batch_head(batch) for batch in chunk.batches.values()],
        "attribution": {cause: _batch_head(batch) for cause, batch in chunk.attribution.items()},
        "fits": list(chunk.fits.items()),
        "window_sizes": [(key, len(window)) for key, window in chunk.windows.items()],
        "problems": chunk.problems,
        "missing_drivers": chunk.missing_drivers,
    }
    out = io.BytesIO()
    out.write(to_json(head).encode() + b"\n")
    out.writelines(chunk.windows.values())
    for batch in (*chunk.batches.values(), *chunk.attribution.values()):
        for name in FITTED_ARRAYS:
            out.write(getattr(batch, name).tobytes())
    return out.getvalue()


def _batch_head(batch: ForecastBatch) -> dict[str, Any]:
    return {
        "cutoff": batch.cutoff,
        "kind": batch.kind,
        "keys": batch.keys.tolist(),
        "origins": batch.origins.tolist(),
        "steps": batch.steps,
    }


def unpack_chunk(spec: FitSpec, packed: bytes) -> ChunkForecast:
    source = io.BytesIO(packed)
    head = from_json(source.readline())

    def read_batch(cutoff: int, kind: str, keys: list[int], origins: list[int], steps: int) -> ForecastBatch:
        batch = ForecastBatch.empty(
            cutoff, kind, list(spec.models), spec.bands, np.array(keys), np.array(origins), steps
        )
        for name in FITTED_ARRAYS:
            array = getattr(batch, name)
            array[...] = np.frombuffer(source.read(array.nbytes), array.dtype).reshape(array.shape)
        return batch

    windows = {key: source.read(size) for key, size in head["window_sizes"]}
    batches = {batch["cutoff"]: read_batch(**batch) for batch in head["batches"]}
    attribution = {cause: read_batch(**batch) for cause, batch in head["attribution"].items()}
    problems = [ModelProblem(*row) for row in head["problems"]]
    return ChunkForecast(batches, attribution, dict(head["fits"]), windows, problems, head["missing_drivers"])

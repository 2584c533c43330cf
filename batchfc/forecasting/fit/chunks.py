"""A finished chunk of series, in the form in which it waits in the store until the whole dataset is done."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from batchfc.domain.batch import OWN_LINES, ForecastBatch, line_count
from batchfc.forecasting.postprocess.combine import combine
from batchfc.forecasting.spec import FitSpec
from batchfc.store.vintages import BACKTEST
from batchfc.util.packing import from_json, to_json

from .fitting import FAILED, SCENARIOS, SKIPPED, Fitted
from .training import Pools

ARRAYS = ("keys", "origins", "traits", "lines")


@dataclass
class Chunk:
    sheets: dict[int, ForecastBatch]
    """By the cutoff's position; the scenarios follow the last. One in which no series took part is absent."""
    states: dict[int, str]
    seen: dict[int, bytes]
    setbacks: list[tuple[int, str, str, str]]
    """(series, model, status, reason) of the models that failed or did not apply."""


def _kind_and_period(setup: FitSpec, position: int, kind: str) -> tuple[int, str]:
    final = len(setup.cutoffs) - 1
    return setup.cutoffs[min(position, final)].period, BACKTEST if position < final else kind


def finish_chunk(setup: FitSpec, parts: Sequence[Fitted], pools: Sequence[Pools], kind: str) -> Chunk:
    final = len(setup.cutoffs) - 1
    states, sheets = {key: state for part in parts for key, state in part.states.items()}, {}
    for i in range(final + 1 + SCENARIOS):
        if drafts := [draft for part in parts for draft in part.drafts[i]]:
            with np.errstate(all="ignore"):
                sheets[i] = combine(
                    setup, drafts, pools[min(i, final)], *_kind_and_period(setup, i, kind), states if i == final else {}
                )
    fits = ((key, name, fit) for key, state in states.items() for name, fit in state["models"].items())
    setbacks = [
        (key, name, fit["status"], fit["reason"]) for key, name, fit in fits if fit["status"] in (FAILED, SKIPPED)
    ]
    seen = {key: packed for part in parts for key, packed in part.seen.items()}
    return Chunk(sheets, {key: to_json(state) for key, state in states.items()}, seen, setbacks)


def pack_chunk(chunk: Chunk) -> bytes:
    """A line of JSON, then arrays in NumPy's own format. The lines for intervals are still empty, and are left out."""
    out = io.BytesIO()
    head = [
        list(chunk.sheets),
        list(chunk.states.items()),
        [(key, len(one)) for key, one in chunk.seen.items()],
        chunk.setbacks,
    ]
    out.write(to_json(head).encode() + b"\n" + b"".join(chunk.seen.values()))
    for sheet in chunk.sheets.values():
        for array in (sheet.keys, sheet.origins, sheet.traits, sheet.lines[:, : len(sheet.models) + len(OWN_LINES)]):
            np.save(out, np.ascontiguousarray(array), allow_pickle=False)
    return out.getvalue()


def unpack_chunk(setup: FitSpec, packed: bytes, kind: str) -> Chunk:
    source, models = io.BytesIO(packed), list(setup.models)
    positions, states, sizes, setbacks = from_json(source.readline())
    chunk = Chunk({}, dict(states), {key: source.read(size) for key, size in sizes}, [tuple(row) for row in setbacks])
    for i in positions:
        keys, origins, traits, filled = (np.load(source, allow_pickle=False) for _ in ARRAYS)
        lines = np.full((len(keys), line_count(models, setup.levels), filled.shape[2]), np.nan)
        lines[:, : filled.shape[1]] = filled
        chunk.sheets[i] = ForecastBatch(
            *_kind_and_period(setup, i, kind), models, setup.levels, keys, origins, traits, lines
        )
    return chunk

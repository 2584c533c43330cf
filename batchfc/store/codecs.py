"""A batch of forecasts to and from rows. These layouts are part of the schema: a change needs a migration."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from batchfc.domain.batch import PROFILE, STANDARD_LEVELS, ForecastBatch, Reasons, probabilities_of, tail_probabilities
from batchfc.util.packing import pack, to_json, unpack

from .bulk import Record
from .vintages import Vintage

SHARED_LINES = ("combined", "published", "statistical", "spread")
PROFILE_LENGTH = len(PROFILE.names or ())
BYTES_PER_NUMBER = 8


def path_rows(batch: ForecastBatch, vintage_id: int) -> list[tuple[Any, ...]]:
    """For the `paths` table.

    `packed` has lines of steps: each model, SHARED_LINES, then the lower and upper quantile of each level. A line that
    is empty takes no room. `traits` has the profile, then a flag for each line that says whether it is there.
    """
    shared = np.stack([getattr(batch, name) for name in SHARED_LINES], axis=1)
    lines = np.concatenate([batch.points, shared, batch.quantiles[:, _quantile_order(batch.levels)]], axis=1)
    present = ~np.isnan(lines[:, :, 0])
    heads = np.column_stack([structured_to_unstructured(batch.profiles, float), present])
    lengths = np.count_nonzero(~np.isnan(batch.combined), axis=1).tolist()
    rows = []
    for row, (key, origin) in enumerate(zip(batch.keys.tolist(), batch.origins.tolist(), strict=True)):
        if lengths[row]:
            rows.append((vintage_id, key, origin, pack(heads[row]), pack(lines[row, present[row], : lengths[row]])))
    return rows


def batch_from_paths(vintage: Vintage, rows: Sequence[Record]) -> ForecastBatch:
    _, keys, origins, packed_heads, packed_lines = zip(*rows, strict=True)
    heads = unpack(b"".join(packed_heads)).reshape(len(rows), -1)
    present = heads[:, PROFILE_LENGTH:] > 0
    lengths = np.array([len(packed) for packed in packed_lines]) // (BYTES_PER_NUMBER * present.sum(axis=1))
    lines = np.full((*present.shape, lengths.max()), np.nan)
    is_stored = present[:, :, None] & (np.arange(lengths.max()) < lengths[:, None, None])
    lines[is_stored] = unpack(b"".join(packed_lines))

    model_count = len(vintage.models)
    stored_quantiles = lines[:, model_count + len(SHARED_LINES) :]
    return ForecastBatch(
        vintage.cutoff,
        vintage.kind,
        vintage.models,
        vintage.levels,
        keys=np.array(keys),
        origins=np.array(origins),
        profiles=unstructured_to_structured(heads[:, :PROFILE_LENGTH], PROFILE),
        points=lines[:, :model_count],
        quantiles=stored_quantiles[:, np.argsort(_quantile_order(vintage.levels))],
        # The two more are `combined` and `published`.
        widths=unpack(vintage.widths or b"").reshape(model_count + 2, -1),
        **{name: lines[:, model_count + i] for i, name in enumerate(SHARED_LINES)},
    )


def _quantile_order(levels: Sequence[float]) -> list[int]:
    """For each stored line, its place on a batch's axis of probabilities."""
    probabilities = probabilities_of(levels)
    return [probabilities.index(probability) for level in levels for probability in tail_probabilities(level)]


def forecast_rows(batch: ForecastBatch, vintage_id: int, forecaster: str, reasons: Reasons) -> list[tuple[Any, ...]]:
    """As the `forecasts` table has them, in the order of its key."""
    batch = batch.rows(np.argsort(batch.keys))
    point = batch.point(forecaster)
    rows, steps = np.nonzero(~np.isnan(point))
    keys = batch.keys[rows].tolist()

    standard_bounds = []
    other_bounds: dict[str, list[float]] = {}
    for level in batch.levels:
        low, high = (bound[rows, steps].tolist() for bound in batch.interval(forecaster, level))
        if level in STANDARD_LEVELS:
            standard_bounds += [low, high]
        else:
            other_bounds |= {f"lo_{level:g}": low, f"hi_{level:g}": high}
    others: Any = repeat(None)
    if other_bounds:
        others = (
            to_json(dict(zip(other_bounds, row, strict=True))) for row in zip(*other_bounds.values(), strict=True)
        )
    why: Any = repeat(None)
    if reasons:
        why = map(reasons.get, zip(keys, batch.targets[rows, steps].tolist(), strict=True))

    columns = [keys, (steps + 1).tolist(), batch.origins[rows].tolist(), point[rows, steps].tolist(), *standard_bounds]
    return list(zip(repeat(vintage_id), *columns, others, why))

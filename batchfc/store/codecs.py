"""A batch of forecasts to and from rows. These layouts are part of the schema: a change needs a migration."""

from collections.abc import Sequence
from itertools import compress, pairwise, repeat
from typing import Any

import numpy as np

from batchfc.domain.batch import (
    LINES,
    MEDIAN,
    PROFILE,
    STANDARD_LEVELS,
    Bands,
    ForecastBatch,
    Reasons,
    quantile_name,
    tail_probabilities,
)
from batchfc.util.arrays import Floats, Ints
from batchfc.util.packing import BYTES_PER_NUMBER, from_json, pack, to_json, unpack

from .bulk import Record
from .vintages import Vintage

PATHS_FORMAT = 2
"""Format 1 has fewer fields in the profile, fewer lines, and the two bounds of each level as its quantiles."""
FORMAT_1_LINES = ("combined", "published", "statistical", "spread")
CORRELATION_SHAPE = (2, 2, -1)
"""By field, kind of series and length."""


def path_rows(batch: ForecastBatch, vintage_id: int) -> list[tuple[Any, ...]]:
    """For the `paths` table.

    `packed` has lines of steps: each model, LINES, then each quantile. A line that is empty takes no room. `traits`
    has the profile, then a flag for each line that says whether it is there.
    """
    shared = np.stack([getattr(batch, name) for name in LINES], axis=1)
    lines = np.concatenate([batch.points, shared, batch.quantiles], axis=1)
    present = ~np.isnan(lines).all(axis=2)
    heads = np.column_stack([*(batch.profiles[field] for field in PROFILE.names or ()), present])
    lengths = np.count_nonzero(~np.isnan(batch.combined), axis=1)
    is_stored = present[:, :, None] & (np.arange(batch.steps) < lengths[:, None, None])
    packed_heads = _packed_runs(heads, np.full(len(heads), heads.shape[1]))
    packed_lines = _packed_runs(lines[is_stored], present.sum(axis=1) * lengths)
    rows = zip(repeat(vintage_id), batch.keys.tolist(), batch.origins.tolist(), packed_heads, packed_lines)
    return list(compress(rows, lengths.tolist()))


def _packed_runs(values: Floats, lengths: Ints) -> list[bytes]:
    """The values, cut into runs of these lengths."""
    packed = pack(values)
    ends = (BYTES_PER_NUMBER * np.cumsum(lengths)).tolist()
    return [packed[start:end] for start, end in pairwise([0, *ends])]


def batch_from_paths(vintage: Vintage, rows: Sequence[Record]) -> ForecastBatch:
    bands = Bands(vintage.levels, vintage.quantiles)
    names: Sequence[str] = LINES
    probabilities = bands.probabilities
    if vintage.format == 1:
        names = FORMAT_1_LINES
        probabilities = [probability for level in bands.levels for probability in tail_probabilities(level)]
    model_count = len(vintage.models)
    line_count = model_count + len(names) + len(probabilities)

    _, keys, origins, packed_heads, packed_lines = zip(*rows, strict=True)
    heads: Floats = unpack(b"".join(packed_heads)).reshape(len(rows), -1)
    present = heads[:, -line_count:] > 0
    lengths = np.array([len(packed) for packed in packed_lines]) // (BYTES_PER_NUMBER * present.sum(axis=1))
    steps = int(lengths.max())
    # Each line lies in one piece for all the series, as arithmetic on rows of a few steps is several times slower.
    lines = np.full((line_count, len(rows), steps), np.nan).swapaxes(0, 1)
    lines[present[:, :, None] & (np.arange(steps) < lengths[:, None, None])] = unpack(b"".join(packed_lines))

    batch = ForecastBatch.empty(
        vintage.cutoff, vintage.kind, vintage.models, bands, np.array(keys), np.array(origins), steps
    )
    for field, column in zip(PROFILE.names or (), heads[:, :-line_count].T, strict=False):
        batch.profiles[field] = column
    batch.points = lines[:, :model_count]
    for i, name in enumerate(names):
        setattr(batch, name, lines[:, model_count + i])
    batch.quantiles = np.full((len(bands.probabilities), len(rows), steps), np.nan).swapaxes(0, 1)
    # Where no median was stored, the forecast stood for it.
    batch.quantiles[:, bands.probabilities.index(MEDIAN)] = batch.combined
    positions = [bands.probabilities.index(probability) for probability in probabilities]
    batch.quantiles[:, positions] = lines[:, model_count + len(names) :]
    batch.widths = unpack(vintage.widths or b"").reshape(len(batch.forecasters), -1)
    batch.correlation = _correlation(vintage)
    return batch


def batch_from_forecasts(vintage: Vintage, rows: Sequence[Record]) -> ForecastBatch:
    """What the published rows still tell of a vintage whose paths are pruned. Its bounds stand for its quantiles."""
    bands = Bands(vintage.levels, vintage.quantiles)
    columns = dict(zip(rows[0]._fields, map(np.array, zip(*rows, strict=True)), strict=True))
    others = [from_json(row.other_levels) for row in rows if row.other_levels]
    for name in others[0] if others else ():
        columns[name] = np.array([bounds[name] for bounds in others])
    names = {MEDIAN: "forecast"}
    for level in bands.levels:
        names |= zip(tail_probabilities(level), (f"lo_{level:g}", f"hi_{level:g}"), strict=True)
    names |= {probability: quantile_name(probability) for probability in bands.quantiles}

    keys, first_rows, row_of = np.unique(columns["series_id"], return_index=True, return_inverse=True)
    steps = columns["step"] - 1
    origins = columns["origin"][first_rows]
    batch = ForecastBatch.empty(vintage.cutoff, vintage.kind, [], bands, keys, origins, int(steps.max()) + 1)
    for line in (batch.combined, batch.statistical, batch.published):
        line[row_of, steps] = columns["forecast"]
    batch.spread[row_of, steps] = (columns["hi_80"] - columns["lo_80"]) / 2
    quantiles = np.column_stack([columns[names[probability]] for probability in bands.probabilities])
    batch.quantiles[row_of, :, steps] = np.sort(quantiles, axis=1)
    batch.profiles["floor"] = np.where((batch.quantiles < 0).any(axis=(1, 2)), -np.inf, 0)
    batch.profiles["cap"] = np.inf
    batch.correlation = _correlation(vintage)
    return batch


def _correlation(vintage: Vintage) -> Floats | None:
    return unpack(vintage.correlation).reshape(CORRELATION_SHAPE) if vintage.correlation else None


def forecast_rows(batch: ForecastBatch, vintage_id: int, forecaster: str, reasons: Reasons) -> list[tuple[Any, ...]]:
    """As the `forecasts` table has them, in the order of its key."""
    batch = batch.rows(np.argsort(batch.keys))
    point = batch.point(forecaster)
    rows, steps = np.nonzero(~np.isnan(point) & ~np.isnan(batch.published))
    keys = batch.keys[rows].tolist()

    standard_bounds = []
    other_bounds: dict[str, list[float]] = {}
    for level in batch.bands.levels:
        low, high = (bound[rows, steps].tolist() for bound in batch.interval(forecaster, level))
        if level in STANDARD_LEVELS:
            standard_bounds += [low, high]
        else:
            other_bounds |= {f"lo_{level:g}": low, f"hi_{level:g}": high}
    for probability in batch.bands.quantiles:
        other_bounds[quantile_name(probability)] = batch.quantile(forecaster, probability)[rows, steps].tolist()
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

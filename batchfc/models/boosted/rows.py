"""Series as rows of features: those to learn from, and those to forecast. Values are relative to a series' size."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from batchfc.models.history import CannotFit, History
from batchfc.util.arrays import Bools, Floats, Ints

from .features import MAX_RELATIVE_VALUE, Featuriser, spans_of
from .sampling import draw_examples
from .table import Examples

Draw = Callable[[Featuriser, int, int, "np.random.Generator"], Examples]


class TrainingTable(NamedTuple):
    features: dict[str, Floats]
    target: Floats
    ages: Ints
    """How many periods before its series' last observation each target lies."""
    actuals: int
    """How many distinct observations the targets are."""

    def take(self, which: Bools) -> "TrainingTable":
        features = {name: values[which] for name, values in self.features.items()}
        return TrainingTable(features, self.target[which], self.ages[which], round(self.actuals * which.mean()))


class Rows(NamedTuple):
    """One series' features, by step."""

    names: list[str]
    features: Floats
    scale: float


def training_table(
    histories: Sequence[History],
    horizon: int,
    seed: int,
    max_examples: int,
    min_actuals: int,
    draw: Draw = draw_examples,
) -> TrainingTable:
    featuriser = Featuriser(histories)
    examples = draw(featuriser, horizon, max_examples, np.random.default_rng(seed))
    examples = examples.take(featuriser.scale(examples) > 0)
    actuals = len(np.unique(examples.series * (featuriser.table.last + 1) + examples.target))
    if actuals < min_actuals:
        raise CannotFit(f"needs {min_actuals} observations to learn from, and the dataset gives {actuals}")

    scale = featuriser.scale(examples)
    target = featuriser.y.at(examples.series, examples.target) / scale
    features = featuriser.features(examples, scale)
    ages = featuriser.table.last - examples.target
    return TrainingTable(features, target.clip(-MAX_RELATIVE_VALUE, MAX_RELATIVE_VALUE), ages, actuals)


def rows_ahead(histories: Sequence[History]) -> list[Rows]:
    lookback = spans_of(histories[0].frequency).lookback
    featuriser = Featuriser([data.last(lookback) for data in histories])
    examples = featuriser.table.forecasts()
    scale = featuriser.scale(examples)
    features = featuriser.features(examples, np.where(scale > 0, scale, 1))
    matrix = np.array(list(features.values()), dtype=np.float32).T
    names = list(features)
    ends = np.cumsum([data.horizon for data in histories]).tolist()
    return [
        Rows(names, matrix[end - data.horizon : end], float(scale[end - 1]))
        for data, end in zip(histories, ends, strict=True)
    ]


def as_matrix(by_series: Sequence[Rows], names: Sequence[str]) -> Floats:
    """Series after series, with the columns that a model was trained on. One that is absent is unknown."""
    return np.concatenate([_in_order(rows, names) for rows in by_series])


def places_in_matrix(by_series: Sequence[Rows]) -> list[slice]:
    bounds = accumulate((len(rows.features) for rows in by_series), initial=0)
    return [slice(begin, end) for begin, end in pairwise(bounds)]


def _in_order(rows: Rows, names: Sequence[str]) -> Floats:
    if rows.names == names:
        return rows.features
    positions = {name: j for j, name in enumerate(rows.names)}
    unknown = np.full(len(rows.features), np.nan, dtype=rows.features.dtype)
    return np.column_stack([rows.features, unknown])[:, [positions.get(name, -1) for name in names]]

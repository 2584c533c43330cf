"""Gradient-boosted trees across a dataset's series, which forecast every step directly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from batchfc.models.base import GlobalModel, InputKind, Prediction, State
from batchfc.models.history import CannotFit, History
from batchfc.util.arrays import Floats

from .features import MAX_RELATIVE_VALUE, Featuriser, spans_of
from .sampling import draw_examples
from .trees import Trees, TreeSettings

MIN_ACTUALS = 200


class Rows(NamedTuple):
    """One series' features, by step."""

    names: list[str]
    features: Floats
    scale: float


class Boosted(GlobalModel):
    """Gradient-boosted trees on lags, the calendar and drivers, shared by all of a dataset's series."""

    input_kind = InputKind.WHOLE_HISTORY

    examples: int = Field(default=40_000, ge=1000, le=2_000_000)
    """The most pairs of an origin and a step that it learns from."""
    trees: int = Field(default=160, ge=1, le=5000)
    """Trees for the median. The mean and the outer quantiles have a third as many each."""
    leaves: int = Field(default=31, ge=2, le=1000)
    """The most leaves in a tree."""
    learning_rate: float = Field(default=0.08, gt=0, le=1)
    """How much of each tree's correction is taken."""
    min_leaf: int = Field(default=20, ge=1)
    """The fewest distinct actuals in a leaf."""

    def train(self, histories: Sequence[History], horizon: int, seed: int, threads: int = 1) -> "TrainedTrees":
        featuriser = Featuriser(histories)
        examples = draw_examples(featuriser, horizon, self.examples, np.random.default_rng(seed))
        examples = examples.take(featuriser.scale(examples) > 0)
        actuals = len(np.unique(examples.series * (featuriser.table.last + 1) + examples.target))
        if actuals < MIN_ACTUALS:
            raise CannotFit(f"needs {MIN_ACTUALS} observations to learn from, and the dataset gives {actuals}")

        scale = featuriser.scale(examples)
        features = featuriser.features(examples, scale)
        target = featuriser.y.at(examples.series, examples.target) / scale
        draws_per_actual = len(scale) / actuals
        settings = TreeSettings(
            self.trees, self.leaves, self.learning_rate, int(self.min_leaf * draws_per_actual), seed
        )
        return TrainedTrees(Trees(features, target.clip(-MAX_RELATIVE_VALUE, MAX_RELATIVE_VALUE), settings), actuals)

    def condense(self, histories: Sequence[History]) -> list[Rows]:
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


@dataclass
class TrainedTrees:
    trees: Trees
    count: int

    def predict_batch(self, condensed: Sequence[Rows], states: Sequence[State]) -> list[Prediction]:
        features = np.concatenate([self.trees.in_order(rows.names, rows.features) for rows in condensed])
        mean, quantiles = self.trees.predict(features)
        predictions = []
        begin = 0
        for rows in condensed:
            steps = slice(begin, begin + len(rows.features))
            predictions.append(Prediction(mean[steps] * rows.scale, quantiles=quantiles[:, steps] * rows.scale))
            begin = steps.stop
        return predictions

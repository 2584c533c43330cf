"""Scores one chunk of series for a review. It only reads, and keeps nothing, so any process can do it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.batch import without_superseded
from batchfc.domain.external import ExternalBatch
from batchfc.domain.panel import Actuals
from batchfc.domain.series import SeriesInfo
from batchfc.domain.states import ValueAdded
from batchfc.evaluation.comparison import Comparer
from batchfc.evaluation.one_step import OneStep
from batchfc.evaluation.scores import Scorer
from batchfc.evaluation.value_added import value_added
from batchfc.store import external, history
from batchfc.store.accuracy import Scores
from batchfc.store.comparisons import Comparisons
from batchfc.store.datasets import StoredDataset
from batchfc.store.external import Version
from batchfc.store.vintages import Vintage


class ScoredChunk(NamedTuple):
    actuals: Actuals
    errors: OneStep
    scores: list[Scores]
    comparisons: list[Comparisons]
    value_added: dict[str, ValueAdded]
    scorer: Scorer
    comparer: Comparer
    """These two hold what the chunk adds to the dataset's sums."""


Share: TypeAlias = Callable[[Connection, Sequence[Callable[[Connection], ScoredChunk]], int], Iterator[ScoredChunk]]
"""Has jobs done, here or elsewhere, that are about this many series in all. It gives their results in their order."""


@dataclass(frozen=True)
class Scoring:
    dataset: StoredDataset
    settings: Dataset
    first: int
    cutoff: int
    """The actuals run from period `first` to this."""
    vintages: Sequence[Vintage]
    external: Sequence[Sequence[Version]]
    """The versions of each external forecast and cutoff."""
    challengers: dict[str, int]
    """The first cutoff of each one's live record."""

    @property
    def steps_per_series(self) -> int:
        return sum(vintage.steps for vintage in self.vintages) + len(self.external) * self.settings.horizon

    def new_scorer(self) -> Scorer:
        return Scorer(self.first, self.cutoff, self.settings.window, self.settings.scored_steps)

    def new_comparer(self) -> Comparer:
        return Comparer(self.first, self.cutoff, self.settings.window, self.challengers, self.settings.scored_steps)

    def score(self, chunk: Sequence[SeriesInfo], connection: Connection) -> ScoredChunk:
        keys = [info.key for info in chunk]
        panel = history.panel(history.on(connection), self.dataset, infos=chunk)
        actuals = panel.actuals(chunk, self.first, self.cutoff)
        ours = without_superseded(history.batches(connection, self.vintages, keys))
        theirs = [self._external_batch(connection, versions, keys) for versions in self.external]
        scorer = self.new_scorer()
        comparer = self.new_comparer()
        return ScoredChunk(
            actuals=actuals,
            errors=OneStep(ours, actuals),
            scores=scorer.score(ours, actuals, theirs),
            comparisons=comparer.compare(ours, theirs, actuals),
            value_added=value_added(ours, actuals),
            scorer=scorer,
            comparer=comparer,
        )

    def _external_batch(
        self, connection: Connection, versions: Sequence[Version], keys: Sequence[int]
    ) -> ExternalBatch:
        """As far ahead as the dataset's horizon, so that its accuracy over all steps can be set beside ours."""
        cutoff = versions[0].cutoff
        periods = range(cutoff + 1, cutoff + self.settings.horizon + 1)
        return ExternalBatch(versions[0].model, cutoff, external.table(connection, versions, keys, periods))


def external_versions(
    connection: Connection, dataset_id: int, settings: Dataset, first: int, cutoff: int
) -> list[list[Version]]:
    """Of each external forecast and cutoff that can reach these periods."""
    by_cutoff = []
    for model in settings.external_forecasts:
        versions = external.made_between(connection, dataset_id, model, first - settings.horizon, cutoff - 1)
        by_cutoff += [list(group) for _, group in groupby(versions, key=attrgetter("cutoff"))]
    return by_cutoff

"""The part of a review that is about challengers and external forecasts."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from batchfc.evaluation.scores import Forecaster
from batchfc.evaluation.significance import gain
from batchfc.store import comparisons
from batchfc.store.comparisons import Lead, Losses
from batchfc.store.vintages import Track
from batchfc.util.arrays import Floats, window

from .challengers import record_length
from .scoring import ScoredChunk, Scoring


class Rivals:
    def __init__(self, connection: Connection, scoring: Scoring, track: Track) -> None:
        self._connection = connection
        self._settings = scoring.settings
        self._track = track
        self._first = scoring.first
        self._cutoff = scoring.cutoff
        self._first_cutoffs = scoring.challengers
        self._comparer = scoring.new_comparer()

    def add(self, chunk: ScoredChunk) -> None:
        """Stores the comparisons of its series."""
        comparisons.add(self._connection, self._track, chunk.comparisons)
        self._comparer.add(chunk.comparer)

    def finish(self, is_first_review: bool) -> list[Lead]:
        """Stores the dataset's comparisons, and each rival's record."""
        comparisons.add(self._connection, self._track, self._comparer.dataset_comparisons())
        leads = list(self._leads({} if is_first_review else comparisons.records(self._connection, self._track)))
        comparisons.save_leads(self._connection, self._track, leads)
        return leads

    def _leads(self, records: dict[str, tuple[int, Losses]]) -> Iterator[Lead]:
        """The periods of this review are scored anew. Earlier ones stay as they were last scored."""
        start = self._cutoff - record_length(self._settings) + 1
        for rival, losses in self._comparer.by_period().items():
            record = _between(self._first, losses, start, self._cutoff)
            if rival.kind == self._track.kind and rival.model in records:
                earlier = _between(*records[rival.model], start, self._first - 1)
                record[:, : earlier.shape[1]] = earlier
                outdated_periods = self._first_cutoffs.get(rival.model, start - 1) - start + 1
                record[:, : max(outdated_periods, 0)] = 0
            yield self._lead(rival, start, Losses(*record))

    def _lead(self, rival: Forecaster, first_period: int, losses: Losses) -> Lead:
        scored = losses.scored()
        found = gain(scored.published, scored.rival, self._settings.horizon)
        return Lead(rival.model, rival.kind, first_period, losses, found.share, found.low, found.high, found.verdict)


def _between(first_period: int, losses: Losses, first: int, last: int) -> Floats:
    """By field and period, with nothing where the losses do not reach."""
    return np.nan_to_num([window(values, first_period, first, last) for values in losses])

"""The pipeline's past and checkpoint, kept in the store."""

from collections.abc import Collection, Mapping, Sequence

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.fits import KeptTraining, SeriesFit
from batchfc.store import alerts, forecasts, history, trainings, vintages
from batchfc.store.database import Store
from batchfc.store.history import Reading
from batchfc.store.vintages import Track, Vintage

from .checkpoint import Checkpoint, FittedChunk, pack_chunk, unpack_chunk
from .graft import fill, with_models
from .past import Past
from .spec import FitSpec


class StoredPast(Past):
    def __init__(
        self, reading: Reading, track: Track, latest_cutoff: int, last: Vintage | None, fitted: Vintage | None
    ) -> None:
        """`last` is the forecast that the run goes on from, and `fitted` the one whose fits it starts from."""
        self.cutoff = last.cutoff if last else None
        self.trained_at = fitted.trained_at if fitted else None
        self._reading = reading
        self._track = track
        self._latest_cutoff = latest_cutoff
        self._last = last
        self._fitted = fitted
        drifting = track.forecast_state.drifting
        self._drifting = set(drifting.keys if drifting else [])

    def origins(self) -> Mapping[int, int]:
        if self._last is None:
            return {}
        with self._reading() as connection:
            return forecasts.origins(connection, self._last.id)

    def drifting(self, keys: Sequence[int]) -> Collection[int]:
        return set(keys) if alerts.WHOLE_DATASET in self._drifting else self._drifting

    def fits(self, keys: Sequence[int]) -> Mapping[int, SeriesFit]:
        if self._fitted is None:
            return {}
        with self._reading() as connection:
            return forecasts.fits(connection, self._fitted.id, keys)

    def training(self, model: str, version: str) -> KeptTraining | None:
        with self._reading() as connection:
            return trainings.find(connection, self._track.id, model, version)

    def windows(self, keys: Sequence[int]) -> Mapping[int, bytes]:
        with self._reading() as connection:
            return forecasts.inputs_seen(connection, self._track.id, keys)

    def batches(self, keys: Sequence[int], reaching: int, made_since: int | None = None) -> list[ForecastBatch]:
        if self._last is None:
            return []
        state = self._track.forecast_state
        with self._reading() as connection:
            chosen = [
                vintage
                for vintage in vintages.reaching(connection, self._track, reaching, self._latest_cutoff)
                if vintage.id >= state.first_vintage and (made_since is None or vintage.cutoff >= made_since)
            ]
            made = history.batches(connection, [vintage for vintage in chosen if vintage.id not in state.trials], keys)
            trials = history.batches(connection, [vintage for vintage in chosen if vintage.id in state.trials], keys)
        trial_from = {trial.cutoff: trial for trial in trials}
        return [_with_challengers_of(trial_from.get(batch.cutoff), batch) for batch in made]


def _with_challengers_of(trial: ForecastBatch | None, batch: ForecastBatch) -> ForecastBatch:
    """A challenger's errors in its trials set the width of its intervals. Nothing else in a trial counts."""
    if trial is None:
        return batch
    absent = [name for name in trial.models if name not in batch.models]
    batch = with_models(batch, [*batch.models, *absent])
    for name in absent:
        fill(batch, trial, name)
    return batch


class StoredCheckpoint(Checkpoint):
    """So that a run that is cut off loses little. `attempt` is a fingerprint of all that the chunks depend on."""

    def __init__(self, store: Store, track: Track, spec: FitSpec, attempt: str) -> None:
        self._store = store
        self._track = track
        self._spec = spec
        self._attempt = attempt

    def numbers(self) -> Collection[int]:
        with self._store.writing() as connection:
            return forecasts.finished_chunks(connection, self._track.id, self._attempt)

    def save(self, number: int, chunk: FittedChunk) -> None:
        packed = pack_chunk(chunk)
        with self._store.writing() as connection:
            forecasts.add_chunk(connection, self._track.id, number, self._attempt, packed)

    def load(self, number: int) -> FittedChunk:
        with self._store.reading() as connection:
            return unpack_chunk(self._spec, forecasts.chunk(connection, self._track.id, number))

    def keep(self, model: str, training: KeptTraining) -> None:
        with self._store.writing() as connection:
            trainings.save(connection, self._track.id, model, training)

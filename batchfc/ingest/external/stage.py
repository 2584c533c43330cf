"""Stores the new versions of a dataset's external forecasts, once its own data has been loaded."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.ingest.load.arrivals import Failure, Present, Touched
from batchfc.ingest.stage import Ingested
from batchfc.store import datasets, external, files, series
from batchfc.store.database import Store
from batchfc.store.datasets import StoredDataset
from batchfc.util.packing import pack

if TYPE_CHECKING:
    from .files import ExternalArrival
    from .table import Paths


def ingest_external(
    store: Store, config: Config, name: str, run_id: int, now: datetime, accept: bool, ingested: Ingested
) -> list[str]:
    """Returns why files could not be read. What they said before stays in force."""
    # The actuals that are stuck may be known to whoever made the forecast, so it is not dated until they are in.
    is_stuck = bool(ingested.awaiting_accept or (ingested.problems and not ingested.new))
    models = config.datasets[name].external_forecasts
    with store.reading() as connection:
        dataset = datasets.find(connection, name)
        if dataset is None or dataset.facts.latest_cutoff is None or is_stuck:
            return []
        known = files.known(connection, dataset.id)
        keys = series.keys(connection, dataset.id) if models else {}

    problems = []
    present: set[tuple[str, str]] = set()
    for model in models:
        # Only here, as a dataset without any need not wait for Arrow and the parsers.
        from .files import ExternalFiles

        source = ExternalFiles(config, dataset, model, keys, now, accept)
        recorder = _Recorder(dataset, model, source.role, run_id, now)
        for found in source.read(known):
            if isinstance(found, Present):
                present |= {(found.role, file) for file in found.files}
                continue
            with store.writing() as connection:
                recorder.record(connection, found)
            if isinstance(found, Failure):
                problems.append(found.message)
    with store.writing() as connection:
        files.forget_absent(connection, dataset.id, present, external=True)
    return problems


@dataclass
class _Recorder:
    dataset: StoredDataset
    model: str
    role: str
    run_id: int
    now: datetime

    def record(self, connection: Connection, found: "ExternalArrival | Touched | Failure") -> None:
        dataset = self.dataset
        if found.file is None:
            return
        if isinstance(found, Failure):
            files.save_rejects(connection, dataset.id, self.role, found.file, found.rejects)
            files.invalidate(connection, dataset.id, role=self.role, file=found.file)
            return
        files.remember(connection, dataset.id, self.role, found.file, found.state)
        if not isinstance(found, Touched):
            files.save_rejects(connection, dataset.id, self.role, found.file, found.reading.rows.rejects)
            for cutoff, paths in found.reading.by_cutoff.items():
                self._add_if_new(connection, found, cutoff, paths)
            dataset.facts.hints.setdefault(self.role, {}).update(found.reading.rows.hints)
            datasets.save(connection, dataset)

    def _add_if_new(
        self, connection: Connection, arrival: "ExternalArrival", cutoff: int | None, paths: "Paths"
    ) -> None:
        """A file that is saved again, renamed or copied says nothing new."""
        alike: dict[str, object] = {"dataset_id": self.dataset.id, "model": self.model}
        if cutoff is not None:
            alike["cutoff"] = cutoff
        digest = _digest(paths)
        last_of_file = external.last_version(connection, file=arrival.file, **alike)
        forerunner = last_of_file or external.last_version(connection, digest=digest, **alike)
        if forerunner and forerunner.digest == digest:
            return
        if cutoff is None:
            cutoff = forerunner.cutoff if forerunner and arrival.same_bytes else self.dataset.latest_cutoff
        external.add(
            connection,
            paths,
            dataset_id=self.dataset.id,
            run_id=self.run_id,
            model=self.model,
            file=arrival.file,
            issued_at=self.now,
            cutoff=cutoff,
            digest=digest,
        )


def _digest(paths: "Paths") -> str:
    digest = hashlib.sha256()
    for key in sorted(paths):
        digest.update(b"%d %d" % (key, paths[key].first) + pack(paths[key].values))
    return digest.hexdigest()

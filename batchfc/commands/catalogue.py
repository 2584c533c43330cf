"""Which stored datasets are current, and the commands that rename or drop one."""

import socket
from pathlib import Path

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.errors import UsageError
from batchfc.store import datasets, files, outbox, removal, series
from batchfc.store.database import open_store
from batchfc.store.datasets import Listing, StoredDataset
from batchfc.store.deliveries import MAIN
from batchfc.util import secrets
from batchfc.util.packing import fingerprint


def follow_config(connection: Connection, config: Config, run_id: int) -> None:
    """The config's datasets are current. Those that it had and has no longer leave the views, and stay stored."""
    listings = {name: _listing(config, name) for name in config.datasets}
    stored = datasets.every(connection)
    earlier = [dataset.listed_by for name, dataset in stored.items() if name in listings and dataset.listed_by]
    for name, dataset in stored.items():
        if name not in listings and dataset.left_in is None and _was_ours(dataset, list(listings.values()), earlier):
            dataset.left_in = run_id
            datasets.save(connection, dataset)
    for name, listing in listings.items():
        dataset = stored.get(name) or datasets.ensure(connection, name)
        if dataset.listed_by != listing or dataset.left_in is not None:
            dataset.listed_by = listing
            dataset.left_in = None
            datasets.save(connection, dataset)


def _listing(config: Config, name: str) -> Listing:
    settings = config.datasets[name]
    source = fingerprint(secrets.public_url(settings.source), settings.query)
    return Listing(host=socket.gethostname(), path=str(config.file), source=source)


def _was_ours(dataset: StoredDataset, listings: list[Listing], earlier: list[Listing]) -> bool:
    """Whether this config listed the dataset last. `listings` are its datasets' now, and `earlier` as they were.

    Several configs may share a database. A config may also move, and in a container its host changes each time.
    """
    was = dataset.listed_by
    if was is None:
        return True
    here = listings[0]
    same_file = was.path == here.path or not Path(was.path).exists()
    same_host = was.host == here.host
    listed_together = any((was.host, was.path) == (other.host, other.path) for other in earlier)
    same_source = was.path == here.path and any(was.source == listing.source for listing in listings)
    return same_file and (same_host or listed_together or same_source)


def rename(config: Config, old: str, new: str) -> None:
    """Gives a stored dataset another name. It keeps its observations, forecasts, accuracy and alerts."""
    if not new.strip() or not new.isprintable():
        raise UsageError("A dataset needs a printable name.")
    with open_store(config) as store:
        store.require_data()
        with store.locked(), store.writing() as connection:
            dataset = _stored(connection, old)
            if taken := datasets.find(connection, new):
                if taken.facts.calendar:
                    raise UsageError(f"{new!r} is stored already. If it can go, `batchfc dataset drop` it first.")
                removal.drop_dataset(connection, taken.id)
            dataset.name = new
            if new in config.datasets:
                dataset.left_in = None
            if list(series.keys(connection, dataset.id)) == [old]:
                # A series without an id column is called after its dataset, so its files now give it another id.
                dataset.facts.renames.append((old, new))
                files.invalidate(connection, dataset.id, role=MAIN)
            datasets.save(connection, dataset)
            outbox.rename_dataset(connection, old, new)


def drop(config: Config, name: str) -> None:
    with open_store(config) as store:
        store.require_data()
        with store.locked(), store.writing() as connection:
            removal.drop_dataset(connection, _stored(connection, name).id)
            outbox.rename_dataset(connection, name, None)


def _stored(connection: Connection, name: str) -> StoredDataset:
    stored = datasets.every(connection)
    if name not in stored:
        raise UsageError(f"No dataset {name!r} is stored. The store has {', '.join(stored) or 'none'}.")
    return stored[name]

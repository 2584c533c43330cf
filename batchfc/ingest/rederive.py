"""Works out the observations anew from the ledger, without reading any source."""

from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.errors import UsageError
from batchfc.store import datasets, series
from batchfc.store.datasets import StoredDataset

from .ledger.stored import StoredLedger
from .load.cache import StoredCache, refresh
from .load.calendars import changed_meaning, what_it_takes
from .periodise.release import check_clock, release


def derive_again(connection: Connection, dataset: StoredDataset, settings: Dataset, run_id: int, now: datetime) -> int:
    """Updates the observations after a person has changed what counts in the ledger. Returns how many changed."""
    if changed_meaning(settings, dataset.facts):
        raise UsageError(what_it_takes(dataset.name, settings, dataset.facts))
    check_clock(dataset, now)
    impact = refresh(StoredCache(connection, dataset.id), StoredLedger(connection, dataset), settings)
    release(connection, dataset, settings, run_id, now)
    # Going back to earlier values is nothing to raise an alert about, and what was said of the load is moot.
    series.save_revisions(connection, dataset.id, run_id, [])
    dataset.facts.tell(run_id, [])
    dataset.facts.released += 1
    datasets.save(connection, dataset)
    return impact.new + impact.revised

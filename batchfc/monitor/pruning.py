"""Drops the stored forecasts that no later review or calibration will need."""

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.fields import seconds
from batchfc.domain.cutoffs import error_memory
from batchfc.store import retention, runs
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track

from .review import periods_reviewed


def prune(connection: Connection, config: Config, dataset: StoredDataset, track: Track, cutoff: int) -> None:
    """For a track that has been reviewed up to this cutoff."""
    settings = config.datasets[dataset.name]
    for_calibration = error_memory(dataset.calendar.frequency, settings.horizon, track.forecast_state.series)
    periods_kept = max(periods_reviewed(settings), for_calibration)
    retention.prune_paths(connection, track, oldest_period=cutoff - periods_kept)
    retention.prune_fits(connection, track)
    last_old_run = runs.last_older_than(connection, seconds(config.retention.thin_forecasts_after))
    if last_old_run:
        retention.thin_forecasts(connection, track, last_old_run, config.retention.thin_to)

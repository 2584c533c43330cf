"""Keeps the orders and the threshold alerts in line with the current forecast. A change to them refits nothing."""

from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.config.stages import DECIDE, MONITOR, settings_version
from batchfc.domain.names import LIVE
from batchfc.store import datasets, orders, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track
from batchfc.util.packing import fingerprint

from .findings import settle


def decide(connection: Connection, dataset: StoredDataset, settings: Dataset, track: Track, now: datetime) -> None:
    """A replay has threshold alerts, but no orders, as the stock is known only for today."""
    is_live = track.kind == LIVE
    if is_live:
        version = fingerprint(
            track.current_issue_id,
            dataset.facts.released,
            datasets.adjustments(connection, dataset.id),
            [settings_version(settings, stage) for stage in (DECIDE, MONITOR)],
        )
        if dataset.watermarks.get("decisions") == version:
            return
        dataset.watermarks["decisions"] = version
        datasets.save(connection, dataset)

    # Only here, as a run without news need not wait for the distributions.
    from batchfc.store import history

    from . import thresholds
    from .orders import OrderBook

    panel = history.panel(history.on(connection), dataset)
    current = vintages.current(connection, track)
    series = panel.series_at(current.cutoff, settings.periods_to_retire) if current else []
    findings = []
    if current:
        findings = list(thresholds.findings(connection, panel.calendar, series, settings.thresholds, current))
    settle(connection, dataset.id, thresholds.RULES, findings, now, track.kind)
    if is_live:
        orders.clear(connection, dataset.id)
        if current and settings.orders:
            OrderBook(connection, panel, series, settings.orders, track, current, settings.window).save()

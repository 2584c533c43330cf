"""What outputs need to know besides their rows, and how each stands."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.output import Output
from batchfc.config.places import datasets_of, place_key
from batchfc.domain.adjustments import Override
from batchfc.domain.workbook import unexpired
from batchfc.periods.calendar import Calendar
from batchfc.store import datasets, outputs, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.util.packing import fingerprint

from .table_rows import chosen_datasets

STAGES_TABLES = ("forecasts", "observations", "accuracy", "fits", "comparison", "gaps", "orders", "service_levels")
"""These change only when a stage does some work, so a run without news need not read them."""


class SheetBasis(NamedTuple):
    dataset_id: int
    vintage_id: int
    calendar: Calendar
    overrides: list[Override]


class OutputView(NamedTuple):
    output: Output
    written_at: datetime | None
    error: str | None
    """Why the last try failed."""


def output_views(connection: Connection, config: Config) -> list[OutputView]:
    views = []
    for output in config.outputs:
        state = outputs.state(connection, place_key(config, output))
        views.append(OutputView(output, state.written_at, state.error))
    return views


def input_version(connection: Connection, config: Config, output: Output) -> str:
    """Changes whenever the output's content may. Empty if only reading its table can tell."""
    if output.table not in STAGES_TABLES:
        return ""
    parts: list[object] = [output.model_dump(exclude={"file", "url", "into", "timeout"})]
    for dataset in chosen_datasets(connection, config, datasets_of(config, output)):
        settings = config.datasets[dataset.name]
        watermarks = {stage: watermark for stage, watermark in dataset.watermarks.items() if stage != "notify"}
        current = [track.current_issue_id for track in vintages.tracks(connection, dataset.id)]
        overrides = datasets.adjustments(connection, dataset.id).overrides
        parts += [dataset.id, dataset.name, dataset.facts.released, settings.id, watermarks, current, overrides]
    return fingerprint(parts)


def sheet_basis(connection: Connection, config: Config, dataset: StoredDataset) -> SheetBasis:
    track = vintages.track(connection, dataset.id)
    vintage_id = track.current_issue_id if track else None
    overrides = datasets.adjustments(connection, dataset.id).overrides
    if dataset.name in config.datasets:
        overrides = unexpired(overrides, dataset.facts.latest_cutoff, config.datasets[dataset.name])
    return SheetBasis(dataset.id, vintage_id or 0, dataset.calendar, overrides)

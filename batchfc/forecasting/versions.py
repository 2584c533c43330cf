"""Tells whether a dataset needs a new forecast. It imports none of the pipeline, which a run without news skips."""

from typing import NamedTuple

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.stages import PUBLISH, settings_version
from batchfc.domain.adjustments import Adjustments
from batchfc.domain.states import fit_version
from batchfc.domain.workbook import unexpired
from batchfc.models.base import MODELS_VERSION
from batchfc.store import datasets
from batchfc.store.datasets import StoredDataset
from batchfc.util.packing import fingerprint


class Versions(NamedTuple):
    """Fingerprints of what a forecast follows from."""

    of_fit: str
    """Of all but the overrides."""
    of_everything: str


def is_up_to_date(connection: Connection, config: Config, name: str) -> bool:
    dataset = datasets.get(connection, name)
    if dataset.facts.latest_cutoff is None:
        return True
    versions = versions_at(config, dataset, datasets.adjustments(connection, dataset.id), dataset.latest_cutoff)
    return dataset.watermarks.get("forecast") == versions.of_everything


def versions_at(config: Config, dataset: StoredDataset, adjustments: Adjustments, cutoff: int) -> Versions:
    settings = config.datasets[dataset.name]
    of_fit = fingerprint(
        dataset.facts.released,
        cutoff,
        adjustments.model_copy(update={"overrides": [], "stock": {}}),
        fit_version(config, dataset.name, dataset.facts.restated),
        settings_version(settings, PUBLISH),
        MODELS_VERSION,
    )
    # An override of a past period has expired, so tidying it away changes nothing.
    return Versions(of_fit, fingerprint(of_fit, unexpired(adjustments.overrides, cutoff, settings)))

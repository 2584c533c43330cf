"""What a load has done, and whether one is needed. It imports none of the ledger, which a run without news skips."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from batchfc.config import Dataset
from batchfc.store.datasets import StoredDataset
from batchfc.util.packing import fingerprint

from .arrivals import Arrival, Failure, Present, issued_roles, sources_by_role
from .impact import DriverChange


@dataclass
class Loaded:
    new: int = 0
    revised: int = 0
    failures: list[Failure] = field(default_factory=list)
    driver_changes: list[DriverChange] = field(default_factory=list)
    by_a_setting: bool = False
    """Whether files were read under other settings than before, or from other sources."""


def needs_load(
    dataset: StoredDataset, settings: Dataset, arrivals: Sequence[Arrival], presence: Sequence[Present]
) -> bool:
    if arrivals:
        return True
    if dataset.facts.calendar is None:
        return False
    return dataset.watermarks.get("load") != load_version(settings, presence)


def load_version(settings: Dataset, presence: Sequence[Present]) -> str:
    present = [(role, sorted(names)) for role, names in presence]
    return fingerprint(present, *cached_under(settings))


def cached_under(settings: Dataset) -> list[object]:
    """The settings that the cache follows from. It has earlier issues as far as the horizon reaches."""
    of_issues = [(role, settings.horizon) for role in issued_roles(settings)]
    return [settings.aggregate, settings.fills_zeros, list(sources_by_role(settings)), *of_issues]

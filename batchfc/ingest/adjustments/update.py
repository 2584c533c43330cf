"""Brings a dataset's adjustments up to date with their sources, in the order that a run needs them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from batchfc.domain import ids
from batchfc.domain.adjustments import Adjustments, Override, fields_read_from
from batchfc.domain.series import PeriodSeries
from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import MAIN
from batchfc.util.packing import fingerprint

from .reading import AdjustmentSources, Stored

if TYPE_CHECKING:
    from batchfc.domain.panel import ReadSeries


@dataclass
class AdjustmentUpdate:
    """A kind that cannot be read stays as it was."""

    sources: AdjustmentSources
    dataset: StoredDataset
    now: datetime
    series_keys: Callable[[], Mapping[str, int]]
    """Gives the key of each series that the dataset has by then."""
    adjustments: Adjustments = field(default_factory=Adjustments)
    problems: list[str] = field(default_factory=list)
    rejects: dict[tuple[str, str], list[tuple[int, str]]] = field(default_factory=dict)
    """By kind and file, of the files that were read."""
    unchanged: set[tuple[str, str]] = field(default_factory=set)
    """The kind and name of each file that was not, as it would give the same as the last time."""

    def read_all_but_overrides(self) -> None:
        """These come first, as the complete periods depend on events and delistings."""
        for kind in ("lifecycle", "exclude", "events", "stock"):
            if self._read(kind):
                self._remember(kind)

    def read_overrides(self, read_values: "ReadSeries", latest_cutoff: int | None) -> None:
        """These come last, as they may be about totals, and about periods of which some are complete."""
        if not self._read("overrides"):
            return
        overrides = self.adjustments.overrides
        of_several_periods = {override.series for override in overrides if override.first < override.last}
        if of_several_periods and latest_cutoff is not None:
            keys = self.series_keys()
            name_of = {keys[name]: name for name in of_several_periods}
            actuals = {name_of[key]: values for key, values in read_values(list(name_of)).items()}
            self.adjustments.overrides = _less_actuals(overrides, actuals, latest_cutoff)
        self._remember("overrides")

    def _remember(self, kind: str) -> None:
        if self.sources.files(kind):
            self.dataset.facts.adjustment_versions[kind] = self._version(kind)

    def _version(self, kind: str) -> str:
        """Of all that reading a kind's files depends on, and of what it gave."""
        facts = self.dataset.facts
        context = [facts.calendar, facts.hints.get(MAIN), self.now.year, sorted(self._known_series(kind))]
        actuals = [facts.released, facts.latest_cutoff] if kind == "overrides" else []
        in_force = [getattr(self.adjustments, name) for name in fields_read_from(kind)]
        return fingerprint(self.sources.version(kind), context, actuals, in_force)

    def _known_series(self, kind: str) -> set[str]:
        """All but overrides are read before new totals are stored, so for them those follow from the parts."""
        settings = self.sources.settings
        if not getattr(settings, kind):
            return set()
        names = set(self.series_keys())
        if kind != "lifecycle":
            names |= self.adjustments.launches.keys()
        if kind == "overrides" or not settings.hierarchy:
            return names
        levels = settings.hierarchy_positions
        return names | {total for name in names for total in ids.ancestors(name, settings.id_width, levels)}

    def _read(self, kind: str) -> bool:
        """Returns whether it did."""
        versions = self.dataset.facts.adjustment_versions
        if kind in versions and versions[kind] == self._version(kind):
            self.unchanged |= {(kind, file) for file in self.sources.files(kind)}
            return False
        versions.pop(kind, None)

        hints = self.dataset.facts.hints.get(MAIN, {})
        context = Context(self.dataset.calendar, self.now, first_load=False, hints=hints)
        known = self._known_series(kind)
        stored = Stored(self.dataset.id, self.dataset.facts.latest_cutoff, self.adjustments.overrides)
        try:
            read = self.sources.read(kind, context, known, stored)
        except SourceError as error:
            self.problems.append(str(error))
            return False
        if read is None:
            return False
        fields = {name: getattr(read.adjustments, name) for name in fields_read_from(kind)}
        self.adjustments = self.adjustments.model_copy(update=fields)
        if kind == "overrides":
            self.dataset.facts.overrides_read = list(read.digests)
        for file, rejects in read.rejects.items():
            self.rejects[kind, file] = rejects
        return True


def _less_actuals(overrides: Sequence[Override], actuals: Mapping[str, PeriodSeries], cutoff: int) -> list[Override]:
    """A total for periods that are under way becomes what is left of it, for the periods that are left."""
    return [_what_is_left(override, actuals.get(override.series), cutoff) for override in overrides]


def _what_is_left(override: Override, actuals: PeriodSeries | None, cutoff: int) -> Override:
    if actuals is None or override.is_change:
        return override
    known_to = min(actuals.last, cutoff)
    if not override.first <= known_to < override.last:
        return override
    known = actuals.between(override.first, known_to)
    rest = override.value - float(np.nansum(known * override.shares[: len(known)]))
    if override.value >= 0:
        rest = max(rest, 0.0)
    return override._replace(first=known_to + 1, first_share=1.0, value=rest)

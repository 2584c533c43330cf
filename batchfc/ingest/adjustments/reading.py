"""Fetches and reads a dataset's adjustments, from their files or from the config."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from batchfc.config import Config, Source
from batchfc.config import dataset as schema
from batchfc.config.places import is_unwritten_workbook, is_written_workbook
from batchfc.config.stages import EVERY_RUN, Stage, settings_version
from batchfc.domain import ids
from batchfc.domain.adjustments import Adjustments, Exclusion, Override
from batchfc.domain.workbook import file_digest
from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.sources.locations import StillChanging, fetch, locate, time_allowed
from batchfc.periods.calendar import day_number
from batchfc.periods.holidays import Event
from batchfc.util.packing import fingerprint

KINDS = ("overrides", "exclude", "lifecycle", "events", "stock")
"""Each is the name of a dataset's setting, and of a field of `Adjustments`."""


class Stored(NamedTuple):
    """What the store has of the dataset."""

    dataset_id: int
    latest_cutoff: int | None
    overrides: list[Override]


class AdjustmentsRead(NamedTuple):
    adjustments: Adjustments
    """Of one kind only."""
    rejects: dict[str, list[tuple[int, str]]]
    """For each of its files."""
    digests: Sequence[str] = ()
    """Of those that have no reject."""


class AdjustmentSources:
    """Fetches the files at once, so that no transaction waits for them. They can be read once the series are known."""

    def __init__(self, config: Config, name: str) -> None:
        settings = config.datasets[name]
        self.settings = settings
        self._config = config
        self._name = name
        self._contents: dict[str, dict[str, bytes]] = {}
        self._errors: dict[str, SourceError] = {}
        for kind in KINDS:
            pattern = getattr(settings, kind)
            if not isinstance(pattern, str) or is_unwritten_workbook(config, pattern):
                continue
            try:
                self._contents[kind] = dict(_fetch_all(pattern, config, time_allowed(config, settings)))
            except SourceError as error:
                self._errors[kind] = error
            except StillChanging:
                continue

    def files(self, kind: str) -> Mapping[str, bytes]:
        """By name. There are none where the config lists that kind itself, or they cannot be fetched."""
        return self._contents.get(kind, {})

    def version(self, kind: str) -> str:
        """Changes with a kind's files, and with the config that they are read under."""
        digests = {file: file_digest(data) for file, data in self.files(kind).items()}
        settings = [settings_version(self.settings, stage) for stage in Stage if stage is not EVERY_RUN]
        is_own_workbook = is_written_workbook(self._config, str(self.settings.overrides))
        return fingerprint(digests, settings, is_own_workbook, self._name, list(self._config.datasets))

    def read(
        self, kind: str, context: Context, known: Collection[str] | None, stored: Stored | None = None
    ) -> AdjustmentsRead | None:
        """None if a file is being written. `known` are the dataset's series; with None, any name passes."""
        setting = getattr(self.settings, kind)
        if not isinstance(setting, str):
            return AdjustmentsRead(_configured(kind, setting, known), {})
        if kind in self._errors:
            raise self._errors[kind]
        if kind not in self._contents:
            return None
        # Only here, as a dataset without such files need not wait for Arrow and the parsers.
        from .files import read_files
        from .workbook import Owner

        return read_files(kind, self._contents[kind], Owner(self._config, self._name, stored), context, known)


def _fetch_all(pattern: str, config: Config, allowed: float) -> Iterator[tuple[str, bytes]]:
    for file in locate(pattern, config.folder, allowed):
        try:
            yield file.name, fetch(file, Source(source=pattern), allowed)
        except SourceError as error:
            raise SourceError(f"{file.name}: {error}.") from None


def _configured(kind: str, items: Sequence[Any] | None, known: Collection[str] | None) -> Adjustments:
    """Those that the config lists itself."""
    if kind == "events":
        return Adjustments(events=_configured_events(items or []))
    return Adjustments(exclude=_configured_exclusions(items or [], known))


def _configured_exclusions(spans: Sequence[schema.Span], known: Collection[str] | None) -> list[Exclusion]:
    exclusions = []
    for span in spans:
        name = span.id and ids.tidy(span.id)
        if span.id and known and name not in known:
            raise SourceError(f"exclude: there is no series {span.id!r}; correct the config.")
        exclusions.append(Exclusion(name, day_number(span.first), day_number(span.last)))
    return exclusions


def _configured_events(events: Sequence[schema.Event]) -> list[Event]:
    return [Event(event.name, day_number(day), event.before, event.after) for event in events for day in event.dates]

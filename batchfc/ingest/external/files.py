"""Fetches and reads the files of one external forecast. It stores nothing, so no transaction waits for it."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from batchfc.config import Config
from batchfc.config.stages import READ, settings_version
from batchfc.errors import SourceError
from batchfc.ingest.load.arrivals import Failure, Present, Touched
from batchfc.ingest.load.calendars import calendar_for, kept_calendar
from batchfc.ingest.parsing.context import DECIMAL, ORDER, Context
from batchfc.ingest.parsing.refusals import Refused
from batchfc.ingest.sources.containers import tables_in
from batchfc.ingest.sources.locations import Located, StillChanging, fetch, locate, time_allowed
from batchfc.ingest.sources.query import run_query
from batchfc.store.datasets import StoredDataset
from batchfc.store.deliveries import MAIN
from batchfc.store.files import EXTERNAL, UNREAD, FileState
from batchfc.util.packing import fingerprint

from .table import ExternalReader, ExternalReading

log = logging.getLogger(__name__)


class ExternalArrival(NamedTuple):
    """A file that was read, as it is new or has changed, or the settings or the dataset's series have."""

    file: str
    state: FileState
    reading: ExternalReading
    same_bytes: bool


class ExternalFiles:
    def __init__(
        self,
        config: Config,
        dataset: StoredDataset,
        model: str,
        keys: Mapping[str, int],
        now: datetime,
        accept: bool = False,
    ) -> None:
        """`keys` are those of the dataset's series, by name."""
        settings = config.datasets[dataset.name]
        self.model = model
        self.role = EXTERNAL + model
        self._config = config
        self._source = settings.external_forecasts[model]
        self._allowed = time_allowed(config, self._source)

        # Where a file leaves them open, dates and numbers are written as in its forerunner, or else as the dataset's.
        facts = dataset.facts
        hints = {key: hint for key, hint in facts.hints.get(MAIN, {}).items() if key in (ORDER, DECIMAL)}
        if settings.decimal:
            hints[DECIMAL] = settings.decimal
        hints |= facts.hints.get(self.role, {})
        calendar = kept_calendar(settings, facts)
        context = Context(calendar or calendar_for(settings), now, calendar is None, hints, accept)
        self.reader = ExternalReader(self._source, settings, context, keys)

        read_with = [settings_version(self._source, READ), settings_version(settings, READ), settings.adds_up_over_time]
        self._version = fingerprint(dataset.id, read_with)
        self._version_with_series = fingerprint(self._version, sorted(keys))
        """For a file that names unknown series, so that it is read again when the dataset has others."""

    def read(
        self, known: Mapping[tuple[str, str], FileState]
    ) -> Iterator[Present | ExternalArrival | Touched | Failure]:
        """Files that are `known`, by role and name, are read only if they have changed."""
        try:
            located = locate(self._source.source, self._config.folder, self._allowed)
        except SourceError as error:
            yield Failure(self.role, None, self._message(str(error)), [])
            return
        yield Present(self.role, {file.name for file in located})
        for file in located:
            try:
                if found := self._file(file, known.get((self.role, file.name), FileState(UNREAD, "", ""))):
                    yield found
            except StillChanging:
                log.warning("%s changed while it was read, and is left for the next run", file.name)
            except SourceError as error:
                rejects = error.rejects if isinstance(error, Refused) else []
                yield Failure(self.role, file.name, self._message(f"{file.name}: {error}."), rejects)

    def _message(self, problem: str) -> str:
        return f"The external forecast {self.model}, {problem}"

    def _file(self, file: Located, before: FileState) -> ExternalArrival | Touched | None:
        source = self._source
        is_up_to_date = before.signature != UNREAD and before.settings in (self._version, self._version_with_series)
        if is_up_to_date and file.signature and file.signature == before.signature:
            return None
        digest = ""
        if source.query:
            groups = [[run_query(source, self._config.folder, None, self._allowed)]]
        else:
            data = fetch(file, source, self._allowed)
            digest = hashlib.sha256(data).hexdigest()
            if is_up_to_date and digest == before.digest:
                return Touched(self.role, file.name, before._replace(signature=file.signature))
            groups = tables_in(data, source)
        reading = self.reader.read(groups)
        version = self._version_with_series if reading.has_unknown_series else self._version
        same_bytes = bool(digest) and digest == before.digest
        return ExternalArrival(file.name, FileState(file.signature, digest, version), reading, same_bytes)

"""Enters arrivals into the ledger and brings the observations into line, as far as the guard allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.errors import SourceError
from batchfc.ingest.ledger.book import Ledger
from batchfc.ingest.ledger.recording import Recorder
from batchfc.store import files
from batchfc.store.datasets import Note, StoredDataset
from batchfc.store.deliveries import MAIN, Delivery
from batchfc.util import secrets
from batchfc.util.packing import fingerprint
from batchfc.util.wording import counted, quoted, some

from . import cache
from .arrivals import Arrival, Failure, Present, sources_by_role
from .calendars import id_columns
from .guard import Hold, hold_for
from .impact import Impact

# A series that loses fewer values than this has had a slip corrected.
MIN_REMOVED_TO_TELL = 3


@dataclass
class Loaded:
    new: int = 0
    revised: int = 0
    failures: list[Failure] = field(default_factory=list)


@dataclass
class Loader:
    connection: Connection
    dataset: StoredDataset
    settings: Dataset
    run_id: int
    now: datetime
    accept: bool

    def load(self, arrivals: Sequence[Arrival], presence: Sequence[Present]) -> Loaded:
        """If the load is held, the files that have no part in that are loaded without the others."""
        if self._is_idle(arrivals, presence):
            return Loaded()
        loaded, hold = self._attempt(arrivals, presence)
        if hold is None:
            return loaded
        blamed = {(delivery.role, delivery.file) for delivery in hold.deliveries}
        others = [arrival for arrival in arrivals if (arrival.role, arrival.file) not in blamed]
        # Rows that were read under new settings must not stand beside those that were not.
        if others and not any(arrival.read_anew for arrival in arrivals):
            loaded, _ = self._attempt(others, [])
        loaded.failures.append(Failure(MAIN, None, hold.message, [], awaits_accept=True))
        return loaded

    def _is_idle(self, arrivals: Sequence[Arrival], presence: Sequence[Present]) -> bool:
        if arrivals or self.dataset.facts.calendar is None:
            return not arrivals
        return self.dataset.watermarks.get("load") == self._version(presence)

    def _version(self, presence: Sequence[Present]) -> str:
        present = [(role, sorted(names)) for role, names in presence]
        return fingerprint(present, self.settings.aggregate, self.settings.fills_zeros, self._roles)

    @property
    def _roles(self) -> list[str]:
        return list(sources_by_role(self.settings))

    def _basis(self, ledger: Ledger) -> str:
        """Whatever else than the contributions the cache follows from."""
        withdrawn = [(one.series_id, one.lapsed_at) for one in ledger.withdrawn_series]
        links = sorted(ledger.names.shared_key.items()), sorted(ledger.names.renamed.items())
        return fingerprint(self.settings.aggregate, self.settings.fills_zeros, self._roles, withdrawn, links)

    def _attempt(self, arrivals: Sequence[Arrival], presence: Sequence[Present]) -> tuple[Loaded, Hold | None]:
        dataset = self.dataset
        facts_before = dataset.facts.model_copy(deep=True)
        savepoint = self.connection.begin_nested()
        ledger = Ledger(self.connection, dataset)
        before = cache.current_contributions(ledger, self.settings)
        if arrivals:
            dataset.facts.calendar = arrivals[-1].calendar
        waiting = {arrival.file for arrival in arrivals}
        recorder = Recorder(ledger, self.settings, self.run_id, dataset.calendar.stamp_at(self.now), waiting)
        for arrival in arrivals:
            if arrival.role != MAIN:
                recorder.inherit(arrival, self._roles)
        for role, names in presence:
            recorder.note_presence(role, names)
        recorded, failures = self._record(recorder, arrivals)
        read_anew = any(arrival.read_anew for arrival in arrivals)
        basis = self._basis(ledger)
        only_deliveries_changed = dataset.watermarks.get("cache") == basis and not read_anew
        impact = cache.refresh(ledger, self.settings, before if only_deliveries_changed else None)
        hold = hold_for(ledger, recorded, impact)
        if hold and not self.accept:
            savepoint.rollback()
            dataset.facts = facts_before
            return Loaded(failures=failures), hold

        savepoint.commit()
        dataset.watermarks["cache"] = basis
        dataset.watermarks["load"] = self._version(presence)
        dataset.facts.released += impact.drivers_changed or not only_deliveries_changed
        sources = fingerprint(secrets.public_url(self.settings.source), self._roles)
        by_a_setting = read_anew or dataset.watermarks.get("sources", sources) != sources
        dataset.watermarks["sources"] = sources
        is_restated = bool(hold or (by_a_setting and (impact.new or impact.revised or impact.drivers_changed)))
        dataset.facts.restated += is_restated
        if recorded:
            notes = list(_renames(recorded))
            if not is_restated:
                notes += self._removals(recorder, impact)
            if read_anew:
                notes += self._out_of_reach(ledger, arrivals, impact)
            dataset.facts.tell(self.run_id, notes)
        return Loaded(impact.new, impact.revised, failures), None

    def _record(self, recorder: Recorder, arrivals: Sequence[Arrival]) -> tuple[list[Delivery], list[Failure]]:
        facts = self.dataset.facts
        recorded = []
        failures = []
        for arrival in arrivals:
            role, file = arrival.role, arrival.file
            try:
                if delivery := recorder.record(arrival):
                    recorded.append(delivery)
            except SourceError as error:
                failures.append(Failure(role, file, f"{file}: {error}.", []))
                continue
            facts.hints[role] = facts.hints.get(role, {}) | arrival.reading.hints
            facts.reading_versions[role] = arrival.state.settings
            facts.id_columns = id_columns(self.settings)
            facts.finer_rows = self.settings.aggregate is not None
            files.remember(self.connection, self.dataset.id, role, file, arrival.state)
            files.save_rejects(self.connection, self.dataset.id, role, file, arrival.reading.rejects)
        return recorded, failures

    def _removals(self, recorder: Recorder, impact: Impact) -> Iterator[Note]:
        undo = f"`batchfc retract --run {self.run_id} --dataset {self.dataset.name}`"
        removed = {key: count for key, count in impact.removed.items() if count >= MIN_REMOVED_TO_TELL}
        if removed:
            names = quoted([recorder.ledger.names.name(key) for key in removed])
            message = (
                f"The sources no longer have {counted(sum(removed.values()), 'value')} of {names}, so they are gone."
            )
            yield Note("values_removed", f"{message} If that is wrong, {undo} brings them back.")
        elif recorder.doubtful:
            message = f"{some(recorder.doubtful)} has other rows for the same dates, which replace the earlier ones."
            yield Note("values_removed", f"{message} If both count, run {undo} and deliver it under a new name.")

    def _out_of_reach(self, ledger: Ledger, arrivals: Sequence[Arrival], impact: Impact) -> Iterator[Note]:
        versions = {arrival.role: arrival.state.settings for arrival in arrivals if arrival.read_anew}
        stale = [
            delivery
            for delivery in ledger.deliveries
            if delivery.id in impact.deliveries_in_use
            and versions.get(delivery.role, delivery.settings) != delivery.settings
        ]
        if stale:
            names = some(list(dict.fromkeys(delivery.file for delivery in stale)))
            yield Note(
                "old_settings",
                f"The reading settings have changed, but some rows of {names} are archived or overwritten, and count "
                "as they were read. Put the files back to be read anew, or withdraw them with `batchfc retract`.",
            )


def _renames(recorded: Sequence[Delivery]) -> Iterator[Note]:
    pairs = [f"{old!r} is now {new!r}" for delivery in recorded for old, new in delivery.details.renames]
    if pairs:
        yield Note("renamed", f"{some(pairs)}: each new id repeats the old one's history, and takes over its record.")

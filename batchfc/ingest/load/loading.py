"""Enters arrivals into the ledger and brings the observations into line, as far as the guard allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.ingest.ledger.book import Ledger
from batchfc.ingest.ledger.recording import Recorded, record
from batchfc.ingest.ledger.stored import StoredLedger
from batchfc.store import files
from batchfc.store.datasets import Note, StoredDataset
from batchfc.store.deliveries import MAIN, Delivery
from batchfc.util import secrets
from batchfc.util.packing import fingerprint
from batchfc.util.wording import counted, quoted, some

from .arrivals import Arrival, Failure, Present, sources_by_role
from .cache import StoredCache, counting_in, refresh
from .guard import Hold, hold_for
from .impact import Impact
from .loaded import Loaded, cached_under, load_version

# A series that loses fewer values than this has had a slip corrected.
MIN_REMOVED_TO_TELL = 3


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

    @property
    def _roles(self) -> list[str]:
        return list(sources_by_role(self.settings))

    def _basis(self, ledger: Ledger) -> str:
        """Whatever else than the contributions the cache follows from."""
        withdrawn = [(withdrawal.series_id, withdrawal.lapsed_at) for withdrawal in ledger.withdrawn_series]
        links = [sorted(ledger.names.shared_key.items()), sorted(ledger.names.renamed.items())]
        return fingerprint(*cached_under(self.settings), withdrawn, links)

    def _attempt(self, arrivals: Sequence[Arrival], presence: Sequence[Present]) -> tuple[Loaded, Hold | None]:
        """Loads these files, and undoes all of that if the guard holds them."""
        dataset = self.dataset
        facts_before = dataset.facts.model_copy(deep=True)
        savepoint = self.connection.begin_nested()
        ledger = StoredLedger(self.connection, dataset)
        before = counting_in(ledger, self.settings)
        recorded = self._record(ledger, arrivals, presence)

        read_anew = any(arrival.read_anew for arrival in arrivals)
        basis = self._basis(ledger)
        only_deliveries_changed = dataset.watermarks.get("cache") == basis and not read_anew
        cache = StoredCache(self.connection, dataset.id)
        impact = refresh(cache, ledger, self.settings, before if only_deliveries_changed else None)
        hold = hold_for(ledger, recorded.deliveries, impact)
        if hold and not self.accept:
            savepoint.rollback()
            dataset.facts = facts_before
            return Loaded(failures=recorded.failures), hold

        savepoint.commit()
        sources = fingerprint(secrets.public_url(self.settings.source), self._roles)
        by_a_setting = read_anew or dataset.watermarks.get("sources", sources) != sources
        dataset.watermarks |= {"cache": basis, "load": load_version(self.settings, presence), "sources": sources}
        if impact.drivers_changed or not only_deliveries_changed:
            dataset.facts.released += 1
        is_restated = hold is not None or (by_a_setting and impact.changes_anything)
        if is_restated:
            dataset.facts.restated += 1
        if recorded.deliveries:
            notes = list(_renames(recorded.deliveries))
            if not is_restated:
                notes += self._removals(ledger, recorded.doubtful, impact)
            if read_anew:
                notes += self._out_of_reach(ledger, arrivals, impact)
            dataset.facts.tell(self.run_id, notes)
        return Loaded(impact.new, impact.revised, recorded.failures, impact.driver_changes, by_a_setting), None

    def _record(self, ledger: StoredLedger, arrivals: Sequence[Arrival], presence: Sequence[Present]) -> Recorded:
        dataset = self.dataset
        if arrivals:
            dataset.facts.calendar = arrivals[-1].calendar
        now = dataset.calendar.stamp_at(self.now)
        for arrival in arrivals:
            if arrival.role != MAIN:
                ledger.inherit(arrival.role, arrival.reading.flags, self._roles)
        for role, names in presence:
            ledger.note_presence(role, names, self.run_id, now)
        recorded = record(ledger, self.settings, arrivals, self.run_id, now)
        for arrival in recorded.accepted:
            files.remember(self.connection, dataset.id, arrival.role, arrival.file, arrival.state)
            files.save_rejects(self.connection, dataset.id, arrival.role, arrival.file, arrival.reading.rejects)
        return recorded

    def _removals(self, ledger: Ledger, doubtful: Sequence[str], impact: Impact) -> Iterator[Note]:
        undo = f"`batchfc retract --run {self.run_id} --dataset {self.dataset.name}`"
        removed = {key: count for key, count in impact.removed.items() if count >= MIN_REMOVED_TO_TELL}
        if removed:
            names = quoted([ledger.names.name(key) for key in removed])
            values = counted(sum(removed.values()), "value")
            message = f"The sources no longer have {values} of {names}, so they are gone."
            yield Note("values_removed", f"{message} If that is wrong, {undo} brings them back.")
        elif doubtful:
            message = f"{some(doubtful)} has other rows for the same dates, which replace the earlier ones."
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

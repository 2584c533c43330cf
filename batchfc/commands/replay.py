"""Steps through history as if the job had run each period, on a track of its own."""

from collections.abc import Sequence
from datetime import date

from batchfc.config import Config
from batchfc.domain.summary import Summary
from batchfc.errors import BatchfcError
from batchfc.forecasting.stage import forecast
from batchfc.ingest.stage import ingest
from batchfc.monitor.stage import monitor
from batchfc.periods.calendar import day_number
from batchfc.store import alerts, datasets, series, vintages
from batchfc.util.clock import Clock, system_clock
from batchfc.util.progress import Progress, silent

from .job import Job, job


def replay(
    config: Config, since: date, names: Sequence[str] = (), clock: Clock = system_clock, progress: Progress = silent
) -> Summary:
    """It replaces any earlier replay. The first period to be forecast and checked is the one that holds `since`."""
    names = config.chosen(names)
    with job(config, "replay", names, clock) as this:
        for name in names:
            with this.dataset(name, with_alerts=False) as outcome, this.surviving(name):
                this.take_in(outcome, ingest(this.store, config, name, this.run_id, clock()))
                outcome.replayed = _step_through(this, name, since, progress)
        this.render_report()
    return this.summary


def _step_through(this: Job, name: str, since: date, progress: Progress) -> tuple[int, int]:
    store, config = this.store, this.config
    with store.writing() as connection:
        dataset = datasets.get(connection, name)
        if dataset.facts.latest_cutoff is None:
            raise BatchfcError("There is no data to replay.")
        earliest = min(one.first for one in series.infos(connection, dataset.id))
        first = max(int(dataset.calendar.first_of_day(day_number(since))) - 1, earliest)
        if first >= dataset.latest_cutoff:
            raise BatchfcError(
                f"The data ends in {dataset.calendar.name(dataset.latest_cutoff)}. Replay from an earlier date."
            )
        vintages.clear_track(connection, vintages.ensure_track(connection, dataset.id, vintages.BACKTEST))
    with progress(f"{name}: replaying", dataset.latest_cutoff - first + 1) as advance:
        for cutoff in range(first, dataset.latest_cutoff + 1):
            forecast(store, config, name, this.run_id, this.clock(), this.workers, silent, replay_at=cutoff)
            monitor(store, config, name, this.clock(), replay_at=cutoff)
            advance(1)
    with store.reading() as connection:
        return dataset.latest_cutoff - first, len(
            alerts.every(connection, dataset.id, this.clock(), kind=vintages.BACKTEST)
        )

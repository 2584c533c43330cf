"""Withdraws deliveries or a series, undoes that, and brings the forecasts and the report into line."""

from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.summary import Summary
from batchfc.errors import UsageError
from batchfc.ingest.rederive import derive_again
from batchfc.store import datasets, deliveries, retractions, series, vintages
from batchfc.store.database import open_store
from batchfc.store.deliveries import Delivery
from batchfc.util.clock import Clock, system_clock
from batchfc.util.progress import Progress, silent
from batchfc.util.wording import some

from .job import job, refresh
from .outputs import write_outputs

Change = Callable[[Connection, int, int], int | None]
"""Given a dataset's id and the run's, it changes the ledger. It returns the new retraction's id, if there is one."""


def retract_run(
    config: Config,
    run_id: int,
    dataset: str | None = None,
    file: str | None = None,
    clock: Clock = system_clock,
    progress: Progress = silent,
) -> Summary:
    """Withdraws the deliveries that one run loaded into one dataset, or that of one file."""
    chosen = config.chosen([dataset] if dataset else [])
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            names = [
                name
                for name, stored in datasets.every(connection).items()
                if name in chosen and _loaded_by(connection, stored.id, run_id, file)
            ]
    if not names:
        what = f"nothing from {file}" if file else "nothing"
        raise UsageError(
            f"Run {run_id} loaded {what} that still counts. `batchfc export loads` shows each run's files."
        )
    if len(names) > 1:
        raise UsageError(f"Run {run_id} loaded several datasets: {some(names, 10)}. Say which, with --dataset NAME.")
    return _amend(config, names[0], partial(_withdraw_run, of_run=run_id, file=file), clock, progress)


def retract_series(
    config: Config, dataset: str, name: str, clock: Clock = system_clock, progress: Progress = silent
) -> Summary:
    """Withdraws all that has been delivered for one series, and its forecasts."""
    config.chosen([dataset])
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            key = series.key_of(connection, dataset, name)
            if not series.as_read(connection, [key]):
                raise UsageError(f"{dataset}: nothing is left to retract of {name!r}. A total has no rows of its own.")
    return _amend(config, dataset, partial(_withdraw_series, key=key), clock, progress)


def undo(config: Config, retraction_id: int, clock: Clock = system_clock, progress: Progress = silent) -> Summary:
    with open_store(config) as store:
        store.require_data()
        with store.reading() as connection:
            found = retractions.find(connection, retraction_id)
            names = {
                dataset.id: name for name, dataset in datasets.every(connection).items() if name in config.datasets
            }
    if found is None or found.dataset_id not in names or found.undone_in is not None:
        raise UsageError(f"No retraction {retraction_id} is in force. `batchfc export retractions` lists them.")
    return _amend(config, names[found.dataset_id], partial(_restore, retraction_id=retraction_id), clock, progress)


def _amend(config: Config, name: str, change: Change, clock: Clock, progress: Progress) -> Summary:
    """Changes the ledger in a run of its own, which then brings up to date all that derives from it."""
    with job(config, "retract", [name], clock) as this:
        with this.dataset(name, with_alerts=False) as outcome:
            with this.store.writing() as connection:
                dataset = datasets.get(connection, name)
                retraction_id = change(connection, dataset.id, this.run_id)
                changed = derive_again(connection, dataset, config.datasets[name], this.run_id, clock())
                if retraction_id is None:
                    outcome.restored = changed
                else:
                    outcome.withdrawn = changed
                    outcome.retraction_id = retraction_id
                    retractions.change(connection, retraction_id, row_count=changed)
            refresh(this, name, progress)
        write_outputs(this)
        this.render_report()
    return this.summary


def _loaded_by(connection: Connection, dataset_id: int, run_id: int, file: str | None) -> list[Delivery]:
    """The deliveries of that run that still count: all of them, or that of one file."""
    return [
        delivery
        for delivery in deliveries.of_dataset(connection, dataset_id)
        if delivery.run_id == run_id and delivery.retraction_id is None and file in (None, delivery.file)
    ]


def _withdraw_run(connection: Connection, dataset_id: int, run_id: int, of_run: int, file: str | None) -> int:
    what = f"{file} of run {of_run}" if file else f"run {of_run}"
    retraction_id = retractions.add(connection, dataset_id, run_id, what)
    for delivery in _loaded_by(connection, dataset_id, of_run, file):
        delivery.retraction_id = retraction_id
        deliveries.save(connection, delivery)
    for track in vintages.tracks(connection, dataset_id):
        vintages.withdraw_since(connection, track, of_run, retraction_id)
    return retraction_id


def _withdraw_series(connection: Connection, dataset_id: int, run_id: int, key: int) -> int:
    series.withdraw_forecasts(connection, key, vintages.newest_id(connection))
    return retractions.add(connection, dataset_id, run_id, f"series {series.name_of(connection, key)}", key)


def _restore(connection: Connection, dataset_id: int, run_id: int, retraction_id: int) -> None:
    in_force = {retraction.id: retraction.series_id for retraction in retractions.of_series(connection, dataset_id)}
    retractions.change(connection, retraction_id, undone_in=run_id)
    key = in_force.pop(retraction_id, None)
    if key is not None and key not in in_force.values():
        series.withdraw_forecasts(connection, key, through_vintage=0)
    for delivery in deliveries.of_dataset(connection, dataset_id):
        if delivery.retraction_id == retraction_id:
            delivery.retraction_id = None
            deliveries.save(connection, delivery)
    for track in vintages.tracks(connection, dataset_id):
        vintages.restore(connection, track, retraction_id)

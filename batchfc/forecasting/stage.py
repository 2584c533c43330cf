"""The forecast stage: for a dataset that needs a new forecast, runs the pipeline and stores the result."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.names import BACKTEST, LIVE
from batchfc.domain.panel import Panel
from batchfc.domain.states import Drifting, fit_version
from batchfc.models.base import MODELS_VERSION
from batchfc.store import alerts, datasets, forecasts, history, vintages
from batchfc.store.database import Store
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track, Vintage
from batchfc.util.packing import fingerprint
from batchfc.util.progress import Progress

from . import pipeline
from .challenge import note_challengers, plan_challenge, store_challenge
from .checkpoint import CHUNK_FORMAT
from .fit.workers import Workers
from .past import Past
from .plan import active_series, plan_run
from .postprocess.finish import FinishedChunk
from .publish import publish, republish
from .republish import overridden_anew
from .spec import contributors, ensemble_members
from .stored import StoredCheckpoint, StoredPast
from .versions import Versions, versions_at


def forecast(
    store: Store,
    config: Config,
    name: str,
    run_id: int,
    now: datetime,
    workers: Workers,
    progress: Progress,
    force: bool = False,
    replay_at: int | None = None,
) -> int | None:
    """How many series got a new forecast; None if none was needed. `replay_at` is a cutoff on the replay's track."""
    is_live = replay_at is None
    with store.writing() as connection:
        dataset = datasets.get(connection, name)
        if dataset.facts.latest_cutoff is None:
            return None
        cutoff = dataset.latest_cutoff if replay_at is None else replay_at
        track = vintages.ensure_track(connection, dataset.id, LIVE if is_live else BACKTEST)
        versions = versions_at(config, dataset, datasets.adjustments(connection, dataset.id), cutoff)
        may_skip = is_live and not force
        if may_skip and dataset.watermarks.get("fit") == fingerprint(versions.of_fit, track.current_issue_id):
            series_count = _override_anew(connection, config, dataset, track, run_id, now)
            _save(connection, dataset, track, versions)
            return series_count

        panel = history.panel(store.reading, dataset, config.datasets[name].all_drivers)
        method = _method_version(config, dataset, panel, cutoff)
        _settle_drifting(connection, track, cutoff)
        last = _last_made_alike(connection, track, method)
        past = StoredPast(store.reading, track, cutoff, last, last and _last_fitted(connection, track, cutoff))
        plan = plan_run(config, panel, cutoff, past, track.kind)
        challenge = plan_challenge(connection, track, plan)

    attempt = fingerprint(versions.of_fit, track.current_issue_id, track.forecast_state.drifting, CHUNK_FORMAT)
    if challenge:
        backtests: Iterable[FinishedChunk] = []
        if challenge.cutoffs:
            afresh = plan_run(config, panel, cutoff, Past(), BACKTEST, backtests=challenge.cutoffs)
            checkpoint = StoredCheckpoint(store, track, afresh.spec, fingerprint(attempt, challenge.cutoffs))
            backtests = pipeline.forecast(afresh, workers, checkpoint, progress)
        with store.writing() as connection:
            store_challenge(connection, track, plan, challenge, backtests, run_id, now)
            vintages.save_track(connection, track)
    chunks = pipeline.forecast(plan, workers, StoredCheckpoint(store, track, plan.spec, attempt), progress)

    with store.writing() as connection:
        note_challengers(track.forecast_state, plan)
        if plan.past.cutoff is None:
            track.forecast_state.backtested_at = cutoff
        series_count = publish(connection, track, plan, chunks, run_id, now)
        forecasts.drop_chunks(connection, track.id)
        track.forecast_state.method = method
        _save(connection, dataset, track, versions)
    return series_count


def _override_anew(
    connection: Connection, config: Config, dataset: StoredDataset, track: Track, run_id: int, now: datetime
) -> int | None:
    current = vintages.current(connection, track)
    assert current
    reading = history.on(connection)
    past = StoredPast(reading, track, current.cutoff, last=None, fitted=current)
    plan = plan_run(config, history.panel(reading, dataset), current.cutoff, past, refit=False)
    return republish(connection, track, plan, overridden_anew(connection, plan, current), run_id, now)


def _save(connection: Connection, dataset: StoredDataset, track: Track, versions: Versions) -> None:
    vintages.save_track(connection, track)
    if track.kind == LIVE:
        dataset.watermarks["forecast"] = versions.of_everything
        dataset.watermarks["fit"] = fingerprint(versions.of_fit, track.current_issue_id)
        datasets.save(connection, dataset)


def _method_version(config: Config, dataset: StoredDataset, panel: Panel, cutoff: int) -> str:
    """Changes when the way of forecasting does, as when a dataset has grown enough for global models."""
    settings = config.datasets[dataset.name]
    members = ensemble_members(settings, panel.calendar.frequency, len(active_series(settings, panel, cutoff)))
    of_contributors = fit_version(config, dataset.name, dataset.facts.restated, contributors(settings, members))
    return fingerprint(of_contributors, members, MODELS_VERSION)


def _settle_drifting(connection: Connection, track: Track, cutoff: int) -> None:
    """Once for each cutoff, so that forecasting again from the same one is not swayed by the alerts since."""
    state = track.forecast_state
    if state.drifting is None or state.drifting.cutoff != cutoff:
        standing = alerts.open_now(connection, track.dataset_id, track.kind)
        keys = {alert.series_id for alert in standing if alert.rule in alerts.DRIFT_RULES}
        state.drifting = Drifting(cutoff, sorted(keys))


def _last_made_alike(connection: Connection, track: Track, method: str) -> Vintage | None:
    """The current forecast, if it was made as the next will be."""
    state = track.forecast_state
    current = vintages.current(connection, track)
    if current is None or current.id < state.first_vintage:
        return None
    return current if state.method == method else None


def _last_fitted(connection: Connection, track: Track, cutoff: int) -> Vintage | None:
    """From an earlier cutoff, so that forecasting twice from one cutoff gives the same numbers."""
    last = vintages.last_fitted_before(connection, track.id, cutoff)
    return last if last and last.id >= track.forecast_state.first_vintage else None

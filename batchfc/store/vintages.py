"""Tracks, and the vintages on them: a vintage is a dataset's forecasts from one cutoff, made by one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select, update

from batchfc.domain.names import BACKTEST, LIVE
from batchfc.domain.states import ForecastState, MonitorState

from . import tables as t
from .bulk import delete_rows, insert_one

HAS_FITS = select(t.fits.c.issue_id).where(t.fits.c.issue_id == t.issues.c.id).exists()
"""A condition on vintages."""


@dataclass
class Track:
    """One history of a dataset's forecasts, states and scores: the live one, or a replay's."""

    id: int
    dataset_id: int
    kind: str
    """LIVE, or BACKTEST for a replay."""
    current_issue_id: int | None
    forecast_state: ForecastState
    monitor_state: MonitorState


@dataclass(frozen=True)
class Vintage:
    id: int
    track_id: int
    run_id: int
    kind: str
    cutoff: int
    steps: int
    issued_at: datetime
    models: list[str]
    levels: list[float]
    quantiles: list[float]
    format: int
    """Of its packed paths."""
    widths: bytes | None
    """Each model's interval width beside the combined forecast's, by step. None once the paths are pruned."""
    digest: str
    knew_drivers: bool
    """Whether it was made with the known drivers' actual values, as a backtest is."""
    retraction_id: int | None
    correlation: bytes | None = None
    """How far the steps' errors move together. None if it was issued before that was calibrated."""
    trained_at: int | None = None
    """The cutoff up to which its global models had learnt."""


def track(connection: Connection, dataset_id: int, kind: str = LIVE) -> Track | None:
    row = connection.execute(select(t.tracks).filter_by(dataset_id=dataset_id, kind=kind)).first()
    if row is None:
        return None
    forecast_state = ForecastState(**row.forecast_state)
    monitor_state = MonitorState(**row.monitor_state)
    return Track(row.id, row.dataset_id, row.kind, row.current_issue_id, forecast_state, monitor_state)


def tracks(connection: Connection, dataset_id: int) -> list[Track]:
    """Those that the dataset has, the live one first."""
    found = [track(connection, dataset_id, kind) for kind in (LIVE, BACKTEST)]
    return [existing for existing in found if existing]


def ensure_track(connection: Connection, dataset_id: int, kind: str = LIVE) -> Track:
    if found := track(connection, dataset_id, kind):
        return found
    track_id = insert_one(connection, t.tracks, dataset_id=dataset_id, kind=kind, forecast_state={}, monitor_state={})
    return Track(track_id, dataset_id, kind, None, ForecastState(), MonitorState())


def save_track(connection: Connection, track: Track) -> None:
    connection.execute(update(t.tracks).filter_by(id=track.id).values(**vars(track)))


def clear_track(connection: Connection, track: Track) -> None:
    vintage_ids = select(t.issues.c.id).filter_by(track_id=track.id)
    for table in (t.forecasts, t.paths, t.fits):
        connection.execute(delete(table).where(table.c.issue_id.in_(vintage_ids)))
    for table in (t.issues, t.inputs_seen, t.changes, t.finished_chunks, t.trainings, t.accuracy, t.accuracy_history):
        delete_rows(connection, table, track_id=track.id)
    delete_rows(connection, t.alerts, dataset_id=track.dataset_id, kind=track.kind)
    track.current_issue_id = None
    track.forecast_state = ForecastState()
    track.monitor_state = MonitorState()
    save_track(connection, track)


def add(connection: Connection, **columns: Any) -> int:
    return insert_one(connection, t.issues, **columns)


def complete(connection: Connection, vintage_id: int, widths: bytes, correlation: bytes, digest: str) -> None:
    vintage = update(t.issues).filter_by(id=vintage_id)
    connection.execute(vintage.values(widths=widths, correlation=correlation, digest=digest))


def current(connection: Connection, track: Track | None) -> Vintage | None:
    if track is None:
        return None
    return _first(connection, select(t.issues).filter_by(id=track.current_issue_id))


def standing(connection: Connection, track_id: int) -> Sequence[Vintage]:
    """Those not withdrawn, oldest first."""
    return _vintages(connection, _standing(track_id).order_by(t.issues.c.id))


def reaching(connection: Connection, track: Track, period: int, made_before: int) -> Sequence[Vintage]:
    """Those to be scored: from a cutoff before `made_before`, reaching this period, and with paths. Oldest first.

    Backtests of an earlier way of forecasting are not among them, though they stay in the history of forecasts.
    """
    c = t.issues.c
    query = _standing(track.id).where(c.cutoff < made_before, c.cutoff + c.steps >= period, c.widths.is_not(None))
    counts = (c.kind == LIVE) | (c.id >= track.forecast_state.first_vintage)
    return _vintages(connection, query.where(counts).order_by(c.id))


def last_fitted_before(connection: Connection, track_id: int, cutoff: int) -> Vintage | None:
    query = _standing(track_id).where(t.issues.c.cutoff < cutoff, HAS_FITS).order_by(t.issues.c.id.desc())
    return _first(connection, query)


def newest_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(t.issues.c.id))) or 0


def forget_backtest_accuracy(connection: Connection, track: Track) -> None:
    delete_rows(connection, t.accuracy_history, track_id=track.id, kind=BACKTEST)


def withdraw_since(connection: Connection, track: Track, run_id: int, retraction_id: int) -> None:
    """Withdraw what this run and later ones issued. The newest live forecast before them becomes current again."""
    c = t.issues.c
    later = update(t.issues).where(c.track_id == track.id, c.run_id >= run_id, c.retraction_id.is_(None))
    connection.execute(later.values(retraction_id=retraction_id))
    _make_newest_current(connection, track)


def restore(connection: Connection, track: Track, retraction_id: int) -> None:
    """Undoes `withdraw_since`."""
    withdrawn = update(t.issues).filter_by(track_id=track.id, retraction_id=retraction_id)
    connection.execute(withdrawn.values(retraction_id=None))
    _make_newest_current(connection, track)


def _make_newest_current(connection: Connection, track: Track) -> None:
    newest = _first(connection, _standing(track.id).filter_by(kind=LIVE).order_by(t.issues.c.id.desc()))
    track.current_issue_id = newest.id if newest else None
    for table in (t.inputs_seen, t.changes):
        delete_rows(connection, table, track_id=track.id)
    save_track(connection, track)


def _standing(track_id: int) -> Select[Any]:
    return select(t.issues).filter_by(track_id=track_id, retraction_id=None)


def _first(connection: Connection, query: Select[Any]) -> Vintage | None:
    found = _vintages(connection, query.limit(1))
    return found[0] if found else None


def _vintages(connection: Connection, query: Select[Any]) -> list[Vintage]:
    return [Vintage(**row) for row in connection.execute(query).mappings()]

"""Rolling accuracy: the present figures of each series, and the dataset's own over time."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, delete, select

from batchfc.domain.names import BACKTEST, LIVE
from batchfc.util.arrays import Floats, Ints

from .bulk import Record, delete_rows, insert_rows, nullable
from .datasets import StoredDataset
from .tables import METRICS, accuracy, accuracy_history, periods, tracks

WHOLE_DATASET = 0
"""The `series_id` of the figures that pool the series."""
ALL_STEPS = 0
"""The `step` of those that pool the steps."""


class Scores(NamedTuple):
    """The accuracy of one model's forecasts of one kind. Each array has an entry for each row of a table."""

    model: str
    kind: str
    subjects: Ints
    """The keys of series; or, in the history, periods."""
    steps: Ints
    n: Ints
    metrics: dict[str, Floats]


def clear(connection: Connection, track_id: int) -> None:
    delete_rows(connection, accuracy, track_id=track_id)


def add(connection: Connection, track_id: int, scores: Iterable[Scores]) -> None:
    insert_rows(connection, accuracy, _rows(track_id, scores))


def save_history(connection: Connection, track_id: int, since: int, scores: Iterable[Scores]) -> None:
    """Replaces the history from this period on."""
    connection.execute(delete(accuracy_history).filter_by(track_id=track_id).where(accuracy_history.c.period >= since))
    add_history(connection, track_id, scores)


def add_history(connection: Connection, track_id: int, scores: Iterable[Scores]) -> None:
    insert_rows(connection, accuracy_history, _rows(track_id, scores))


def _rows(track_id: int, all_scores: Iterable[Scores]) -> list[tuple[Any, ...]]:
    """In the order of the tables' key, in which they are quickest to write."""
    rows: list[tuple[Any, ...]] = []
    for scores in sorted(all_scores, key=attrgetter("model", "kind")):
        key = (repeat(track_id), scores.subjects.tolist(), repeat(scores.model), repeat(scores.kind))
        metrics = [nullable(scores.metrics[name]) for name in METRICS]
        rows += zip(*key, scores.steps.tolist(), scores.n.tolist(), *metrics, strict=False)
    by_subject = itemgetter(1)
    return sorted(rows, key=by_subject)


def has_history(connection: Connection, track_id: int, kind: str, before: int) -> bool:
    query = select(accuracy_history.c.period).filter_by(track_id=track_id, kind=kind)
    return connection.scalar(query.where(accuracy_history.c.period < before).limit(1)) is not None


def current(
    connection: Connection, dataset: StoredDataset, keys: Sequence[int] | None = None, **match: Any
) -> Sequence[Record]:
    query = select(accuracy).filter_by(**match).order_by(*accuracy.primary_key)
    if keys is not None:
        query = query.where(accuracy.c.series_id.in_(keys))
    return live_and_backtest(connection, dataset, query)


def live_and_backtest(connection: Connection, dataset: StoredDataset, query: Select[Any]) -> Sequence[Record]:
    """From the live track, but for backtest figures from a replay while that is up to date."""
    live_track = select(tracks.c.id).filter_by(dataset_id=dataset.id, kind=LIVE).scalar_subquery()
    backtest_track = dataset.backtest_track_id or live_track
    live = connection.execute(query.filter_by(track_id=live_track, kind=LIVE)).all()
    backtests = connection.execute(query.filter_by(track_id=backtest_track, kind=BACKTEST)).all()
    return [*live, *backtests]


def history(connection: Connection, track_id: int, since: int, **match: Any) -> Sequence[Record]:
    # With a list of periods, their rows are looked up. With a range, every model's and step's would be gone through.
    dataset_id = select(tracks.c.dataset_id).filter_by(id=track_id).scalar_subquery()
    wanted = select(periods.c.period).where(periods.c.dataset_id == dataset_id, periods.c.period >= since)
    query = select(accuracy_history).filter_by(track_id=track_id, **match).where(accuracy_history.c.period.in_(wanted))
    return connection.execute(query.order_by(*accuracy_history.primary_key)).all()

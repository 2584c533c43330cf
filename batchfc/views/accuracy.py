"""The stored accuracy figures."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection

from batchfc.domain.names import BACKTEST, BASELINE, LIVE, PUBLISHED
from batchfc.store import accuracy, vintages
from batchfc.store.datasets import StoredDataset

COMPARED = (PUBLISHED, BASELINE)


class Accuracy(NamedTuple):
    """Of one forecaster over the dataset's `window`. A metric is None where it is not defined."""

    model: str
    kind: str
    step: int
    n: int
    mae: float
    rmse: float
    mape: float | None
    smape: float
    wape: float | None
    mase: float | None
    bias: float
    bias_pct: float | None
    cover_80: float
    cover_95: float
    pinball: float | None


class PastAccuracy(NamedTuple):
    """One step ahead, over the window that ended in `period`."""

    model: str
    kind: str
    period: int
    wape: float | None
    bias_pct: float | None


def over_all_steps(
    connection: Connection, dataset: StoredDataset, key: int = accuracy.WHOLE_DATASET
) -> dict[str, list[Accuracy]]:
    """Every forecaster's accuracy by kind, live first."""
    by_kind: dict[str, list[Accuracy]] = {}
    for score in _typed(accuracy.current(connection, dataset, series_id=key, step=accuracy.ALL_STEPS)):
        by_kind.setdefault(score.kind, []).append(score)
    return by_kind


def by_step(connection: Connection, dataset: StoredDataset) -> list[Accuracy]:
    """The dataset's, for the published forecast and the baseline."""
    scores = []
    for model in COMPARED:
        scores += _typed(accuracy.current(connection, dataset, series_id=accuracy.WHOLE_DATASET, model=model))
    return [score for score in scores if score.step != accuracy.ALL_STEPS]


def by_series(
    connection: Connection, dataset: StoredDataset, model: str, kind: str, keys: Iterable[int]
) -> dict[int, Accuracy]:
    """Over all steps, for those of these series that have been scored."""
    rows = accuracy.current(connection, dataset, model=model, step=accuracy.ALL_STEPS)
    row_of = {row.series_id: row for row in rows if row.kind == kind}
    return {key: _accuracy(row_of[key]) for key in keys if key in row_of}


def over_time(connection: Connection, dataset: StoredDataset, since: int) -> list[PastAccuracy]:
    """The dataset's, for the published forecast and the baseline. Backtest figures are a replay's if there was one."""
    live = vintages.track(connection, dataset.id, LIVE)
    replay = vintages.track(connection, dataset.id, BACKTEST)
    tracks = {LIVE: live, BACKTEST: replay or live}
    scores = []
    for model in COMPARED:
        for kind, track in tracks.items():
            if track:
                rows = accuracy.history(connection, track.id, since, model=model, kind=kind, step=1)
                scores += [PastAccuracy(model, kind, row.period, row.wape, row.bias_pct) for row in rows]
    return scores


def _typed(rows: Iterable[Any]) -> list[Accuracy]:
    return [_accuracy(row) for row in rows]


def _accuracy(row: Any) -> Accuracy:
    return Accuracy._make(getattr(row, name) for name in Accuracy._fields)

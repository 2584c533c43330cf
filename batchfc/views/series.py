"""All that is known of a series: its forecast, how earlier ones fared, and why it changed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection

from batchfc.domain.alerts import amounts_by_cause
from batchfc.domain.fits import SeriesFit
from batchfc.domain.states import ValueAdded
from batchfc.store import forecasts, series
from batchfc.store.bulk import batches

from . import accuracy
from .accuracy import Scorecard
from .alerts import AlertView, newest_alerts
from .comparison import Rivals, series_rivals
from .current import CurrentForecast
from .forecast import SeriesForecast, series_forecasts
from .hierarchy import DrillDown, Hierarchy
from .launches import Launch, launch_of
from .orders import SeriesOrder, series_orders
from .overview import percent_change
from .track_record import TrackRecord, TrackRecords

# Series are read in chunks: large enough to be quick, and small enough to bound memory.
MAX_SERIES_PER_CHUNK = 400
MAX_STEPS_PER_CHUNK = 200_000
MAX_ALERTS_READ = 50_000
MAX_PAST_ALERTS = 10


class Change(NamedTuple):
    """In the total over the periods that the forecast shares with the one before."""

    periods: int
    earlier: float
    total: float
    by_cause: dict[str, float]

    @property
    def share(self) -> float | None:
        return percent_change(self.total, self.earlier)


class Fitted(NamedTuple):
    fit: SeriesFit
    packed_window: bytes | None
    """The training window that `fit` was made from. A retraction drops it."""


@dataclass(frozen=True)
class SeriesView:
    forecast: SeriesForecast
    record: TrackRecord
    change: Change | None
    accuracy: Scorecard
    value_added: ValueAdded | None
    past_alerts: list[AlertView]
    """Resolved or muted."""
    parent: str | None
    drill_down: DrillDown | None
    fitted: Fitted | None
    launch: Launch | None
    order: SeriesOrder | None
    rivals: Rivals | None
    """Its external forecasts. Challengers are among the models of `accuracy`."""


def find_series(connection: Connection, dataset: str, typed_name: str) -> str:
    """The series that a user means, by its name as it is stored."""
    return series.name_of(connection, series.key_of(connection, dataset, typed_name))


def read_fitted(current: CurrentForecast, keys: Sequence[int]) -> dict[int, Fitted]:
    fits = forecasts.fits(current.connection, current.vintage.id, keys)
    windows = forecasts.inputs_seen(current.connection, current.track.id, keys)
    return {key: Fitted(fit, windows.get(key)) for key, fit in fits.items()}


def in_chunks(current: CurrentForecast, keys: Sequence[int]) -> list[Sequence[int]]:
    by_memory = MAX_STEPS_PER_CHUNK // (TrackRecords(current).steps_per_series + current.vintage.steps)
    return list(batches(keys, max(1, min(by_memory, MAX_SERIES_PER_CHUNK))))


def series_views(current: CurrentForecast, chunks: Iterable[Sequence[int]]) -> Iterator[list[SeriesView]]:
    """For each chunk of keys, in their order."""
    records = TrackRecords(current)
    hierarchy = Hierarchy(current)
    past_alerts = _past_alerts(current)
    orders = series_orders(current.connection, current.dataset)
    rivals = series_rivals(current.connection, current.dataset, current.settings.external_forecasts)
    for chunk in chunks:
        scores = accuracy.scorecards(current.connection, current.dataset, chunk, current.settings.accuracy_steps)
        fitted = read_fitted(current, chunk)
        yield [
            SeriesView(
                forecast=forecast,
                record=record,
                change=_change(current.changes.get(forecast.key)),
                accuracy=scores[forecast.key],
                value_added=current.track.monitor_state.value_added.get(forecast.name),
                past_alerts=past_alerts.get(forecast.key, []),
                parent=hierarchy.parent_of(forecast.name),
                drill_down=hierarchy.drill_down(forecast.name, [*forecast.alerts, *past_alerts.get(forecast.key, [])]),
                fitted=fitted.get(forecast.key),
                launch=launch_of(current, current.infos[forecast.key]),
                order=orders.get(forecast.name),
                rivals=rivals.get(forecast.name),
            )
            for forecast, record in zip(series_forecasts(current, chunk), records.read(chunk), strict=True)
        ]


def _change(row: Any) -> Change | None:
    if row is None:
        return None
    by_cause = {label.capitalize(): amount for label, amount in amounts_by_cause(row).items()}
    return Change(row.period_count, row.earlier, row.total, by_cause)


def _past_alerts(current: CurrentForecast) -> dict[int, list[AlertView]]:
    newest = newest_alerts(current.connection, current.dataset, current.now, MAX_ALERTS_READ, kind=current.track.kind)
    by_key: dict[int, list[AlertView]] = {}
    for alert in newest:
        if alert.is_quiet:
            by_key.setdefault(alert.key, []).append(alert)
    return {key: alerts[:MAX_PAST_ALERTS] for key, alerts in by_key.items()}

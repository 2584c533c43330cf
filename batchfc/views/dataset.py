"""A dataset as a whole: its accuracy, and the quality of its data."""

from dataclasses import dataclass
from typing import NamedTuple

from batchfc.domain.states import ValueAdded
from batchfc.periods.calendar import Calendar
from batchfc.store import series

from . import accuracy, comparison
from .accuracy import Accuracy, PastAccuracy, Scorecard
from .comparison import Comparison, Rivals
from .current import CurrentForecast, Scoring
from .launches import Launch, coming_launches, has_history
from .orders import OrdersView, orders_view
from .shocks import ShockView, recent_shocks

MAX_RETIRED_SERIES = 100
MAX_OVERRIDDEN_SERIES = 100
MAX_DUE_ORDERS = 200
MAX_HISTORY_PERIODS = 400


class RetiredSeries(NamedTuple):
    name: str
    last_period: str


class Arrivals(NamedTuple):
    """How complete and how settled the data is."""

    late_count: int
    retired_count: int
    retired: list[RetiredSeries]
    """The most recent ones."""
    revised_values: int
    revised_series: int
    held_back: str | None
    """The newest period that has rows and is not complete."""


@dataclass(frozen=True)
class DatasetDetail:
    calendar: Calendar
    scoring: Scoring
    periods_watched: int
    leaderboard: Scorecard
    by_step: list[Accuracy]
    over_time: list[PastAccuracy]
    arrivals: Arrivals
    shocks: list[ShockView]
    value_added: list[tuple[str, ValueAdded]]
    """By series name, those first where overrides made the most difference."""
    rivals: Rivals
    rivals_by_step: list[Comparison]
    orders: OrdersView | None
    launches: list[Launch]
    """Those without any history."""


def dataset_detail(current: CurrentForecast) -> DatasetDetail:
    connection = current.connection
    dataset = current.dataset
    return DatasetDetail(
        calendar=current.calendar,
        scoring=current.scoring,
        periods_watched=current.periods_watched,
        leaderboard=accuracy.dataset_scorecard(connection, dataset, current.settings.accuracy_steps),
        by_step=accuracy.by_step(connection, dataset),
        over_time=accuracy.over_time(connection, dataset, since=current.vintage.cutoff - MAX_HISTORY_PERIODS),
        arrivals=_arrivals(current),
        shocks=recent_shocks(current),
        value_added=_most_overridden(current.track.monitor_state.value_added),
        rivals=comparison.dataset_rivals(connection, dataset),
        rivals_by_step=comparison.by_step(connection, dataset),
        orders=orders_view(connection, dataset, MAX_DUE_ORDERS),
        launches=coming_launches(current),
    )


def _arrivals(current: CurrentForecast) -> Arrivals:
    calendar = current.calendar
    facts = current.dataset.facts
    parts = [info for info in current.parts if has_history(info)]
    late = [info for info in parts if info.key in current.sizes and info.last < current.vintage.cutoff]
    retired = [info for info in parts if info.key not in current.sizes]
    retired.sort(key=lambda info: -info.last)
    revisions = series.revised(current.connection, current.dataset.id, facts.released_in)
    return Arrivals(
        late_count=len(late),
        retired_count=len(retired),
        retired=[RetiredSeries(info.name, calendar.name(info.last)) for info in retired[:MAX_RETIRED_SERIES]],
        revised_values=sum(row.revised for row in revisions),
        revised_series=len(revisions),
        held_back=None if facts.held_back is None else calendar.name(facts.held_back),
    )


def _most_overridden(by_name: dict[str, ValueAdded]) -> list[tuple[str, ValueAdded]]:
    names = sorted(by_name, key=lambda name: -abs(by_name[name].published - by_name[name].statistical))
    return [(name, by_name[name]) for name in names[:MAX_OVERRIDDEN_SERIES]]

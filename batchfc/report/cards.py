"""Makes each dataset's card."""

from collections.abc import Iterable

from batchfc.views.comparison import dataset_rivals
from batchfc.views.current import CurrentForecast
from batchfc.views.orders import orders_view
from batchfc.views.total import dataset_line, headline

from .card import Card
from .series_charts import forecast_chart

CHART_HEIGHT = 210
MAX_NAMED_ORDERS = 3


def dataset_card(current: CurrentForecast) -> Card | None:
    line = dataset_line(current)
    if line is None:
        return None
    return Card(
        headline=headline(current, line),
        chart=forecast_chart(line) | {"height": CHART_HEIGHT},
        orders=orders_view(current.connection, current.dataset, MAX_NAMED_ORDERS),
        rivals=dataset_rivals(current.connection, current.dataset),
    )


def dataset_cards(currents: Iterable[CurrentForecast]) -> dict[str, Card]:
    cards = {current.view.name: dataset_card(current) for current in currents}
    return {name: card for name, card in cards.items() if card}

"""What the overview shows of a dataset's forecast."""

from pydantic import BaseModel

from batchfc.views.comparison import Rivals
from batchfc.views.headline import Headline
from batchfc.views.orders import OrdersView

from .vega import Spec


class Card(BaseModel):
    """It is kept with the dataset's pages, as making it takes a reading of every series."""

    headline: Headline
    chart: Spec
    orders: OrdersView | None
    rivals: Rivals

"""The report as one file without scripts, for mail and for the archive."""

import base64
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from batchfc.domain.summary import Summary
from batchfc.views.overview import Overview

from .card import Card
from .links import InnerLinks
from .templates import render

if TYPE_CHECKING:
    from batchfc.views.forecast import SeriesForecast


def self_contained(
    view: Overview,
    cards: Mapping[str, Card],
    forecasts: Sequence["SeriesForecast"] = (),
    svgs: Sequence[str] = (),
    summary: Summary | None = None,
) -> str:
    """The overview, followed by these forecasts. `svgs` are their charts and then the cards', if those were drawn."""
    images = [base64.b64encode(svg.encode()).decode() for svg in svgs]
    return render(
        "report/single.html",
        view=view,
        cards=cards,
        pictures=dict(zip(cards, images[len(forecasts) :], strict=False)),
        drawn=list(zip_longest(forecasts, images[: len(forecasts)])),
        summary=summary,
        links=InnerLinks(view.datasets, forecasts),
        root=None,
    )

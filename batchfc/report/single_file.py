"""The report as one file without scripts, for mail and for the archive."""

import base64
from collections.abc import Sequence
from itertools import zip_longest

from batchfc.domain.summary import Summary
from batchfc.views.forecast import SeriesForecast
from batchfc.views.overview import Overview

from .templates import render


def self_contained(
    view: Overview, forecasts: Sequence[SeriesForecast] = (), svgs: Sequence[str] = (), summary: Summary | None = None
) -> str:
    """The overview, followed by these forecasts. `svgs` are their charts, if those could be drawn."""
    images = [base64.b64encode(svg.encode()).decode() for svg in svgs]
    drawn = list(zip_longest(forecasts, images))
    return render("report/single.html", view=view, drawn=drawn, summary=summary, links={}, root=None)

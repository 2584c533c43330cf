"""The report as one file without scripts, for mail and for the archive."""

import base64
from collections.abc import Sequence
from datetime import datetime
from itertools import chain, zip_longest

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.domain.summary import Summary
from batchfc.views.overview import Overview

from .series_page import SeriesPage, SeriesPages
from .templates import render

MAX_SERIES = 12


def leading_series(connection: Connection, config: Config, view: Overview, now: datetime) -> list[SeriesPage]:
    """Those with alerts, then the largest, with the datasets taking turns."""
    by_dataset = []
    for one in view.datasets:
        if one.issue:
            pages = SeriesPages(connection, config, one, now)
            by_dataset.append(pages.brief(pages.by_priority()[:MAX_SERIES]))
    turns = [page for page in chain.from_iterable(zip_longest(*by_dataset)) if page]
    return sorted(turns, key=lambda page: not page.alerts)[:MAX_SERIES]


def self_contained(
    view: Overview, pages: Sequence[SeriesPage] = (), svgs: Sequence[str] = (), summary: Summary | None = None
) -> str:
    """`svgs` are the pages' charts, if they could be drawn."""
    images = [base64.b64encode(svg.encode()).decode() for svg in svgs]
    drawn = list(zip_longest(pages, images))
    return render("report/single.html", view=view, drawn=drawn, summary=summary, links={}, root=None)

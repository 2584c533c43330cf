"""Writes the mail. It is written when it is sent, so one that waited shows how things stand now."""

import quopri
from collections.abc import Iterable, Sequence
from email.message import EmailMessage
from typing import Any

from batchfc.report.templates import render
from batchfc.util.wording import counted, some
from batchfc.views.overview import DatasetView, Overview

from .illustrations import Chart, Illustrations
from .notices import ALERT, FORECAST, NOTE, RECOVERED, Notice

# Gmail clips a message at about 102 KB as it is sent, and quoted-printable triples text that is not ASCII.
MAX_HTML_BYTES = 90_000
MAX_ATTACHED_BYTES = 3_000_000
MAX_ALERTS_IN_TEXT = 30
MAX_ALERTS_IN_HTML = (15, 5, 1)
"""Tried in turn, until the mail is small enough."""
NOTICES_PER_ALERT = 2


def headline(view: Overview, notices: Sequence[Notice]) -> str:
    """The worst of the news, for the subject and the heading."""
    failed = [dataset for dataset in view.datasets if dataset.failed]
    if failed:
        return f"FAILED: {_names(failed)}"
    if view.problems:
        return f"FAILED: the job for {_names(view.datasets)}"
    recovered = _datasets_of(notice for notice in notices if notice.kind == RECOVERED)
    troubled = [dataset for dataset in view.datasets if dataset.warnings]
    if troubled:
        count = sum(dataset.warnings for dataset in troubled)
        alerts = f"{counted(count, 'alert')}: {_names(troubled)}"
        return f"{alerts}; recovered: {recovered}" if recovered else alerts
    if recovered:
        return f"Recovered: {recovered}"
    forecast = _datasets_of(notice for notice in notices if notice.kind == FORECAST)
    if forecast:
        return f"OK: new forecasts for {forecast}"
    return f"OK: {_names(view.datasets)}"


def plain_text(view: Overview, notices: Sequence[Notice], url: str | None) -> str:
    return render("mail/mail.txt", **_content(view, notices, url, MAX_ALERTS_IN_TEXT))


def fill(
    message: EmailMessage, view: Overview, notices: Sequence[Notice], url: str | None, illustrations: Illustrations
) -> None:
    """Gives the message its text, its HTML with the charts, and its attachments."""
    message.set_content(plain_text(view, notices, url), cte="quoted-printable")
    message.add_alternative(_html(view, notices, url, illustrations.charts), subtype="html", cte="quoted-printable")
    body: Any = message.get_body(("html",))
    for number, chart in enumerate(illustrations.charts):
        name = f"chart{number}"
        body.add_related(
            chart.png, "image", "png", cid=f"<{name}@batchfc>", filename=f"{name}.png", disposition="inline"
        )
    for file in illustrations.attachments:
        if len(file.data) <= MAX_ATTACHED_BYTES:
            message.add_attachment(file.data, maintype=file.maintype, subtype=file.subtype, filename=file.filename)


def _html(view: Overview, notices: Sequence[Notice], url: str | None, charts: Sequence[Chart]) -> str:
    for most in MAX_ALERTS_IN_HTML:
        html = render("mail/mail.html", charts=charts, **_content(view, notices, url, most))
        if len(quopri.encodestring(html.encode())) < MAX_HTML_BYTES:
            break
    return html


def _content(view: Overview, notices: Sequence[Notice], url: str | None, most: int) -> dict[str, Any]:
    """The templates' values, for a mail that lists at most `most` alerts."""
    listed = {(alert.dataset, alert.text) for alert in view.attention[:most]}
    fresh = {(notice.dataset, notice.text) for notice in notices if notice.kind in (ALERT, NOTE)}
    unlisted = [notice for notice in notices if (notice.dataset, notice.text) not in listed]
    news = _at_most(NOTICES_PER_ALERT * most, unlisted)
    return {"view": view, "headline": headline(view, notices), "news": news, "fresh": fresh, "url": url, "most": most}


def _at_most(count: int, news: list[Notice]) -> list[Notice]:
    """What does not fit is named by its datasets, as no later message will tell it."""
    rest = news[count:]
    if not rest:
        return news
    more = Notice(_datasets_of(rest), NOTE, "There is more news than fits here. See the report.", rest[-1].at)
    return [*news[:count], more]


def _names(datasets: Iterable[DatasetView]) -> str:
    return some([dataset.name for dataset in datasets])


def _datasets_of(notices: Iterable[Notice]) -> str:
    names = dict.fromkeys(notice.dataset for notice in notices)
    return some(list(names))

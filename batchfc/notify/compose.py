"""Writes the mail. It is written when it is sent, so one that waited shows how things stand now."""

import logging
import quopri
from collections.abc import Sequence
from datetime import datetime
from email.message import EmailMessage
from typing import Any

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.report import drawing, single_file
from batchfc.report.templates import render
from batchfc.util.isolation import ChildFailed
from batchfc.util.wording import counted, some
from batchfc.views.overview import Overview

from .notices import ALERT, FORECAST, NOTE, RECOVERED, Notice

log = logging.getLogger(__name__)

# Gmail clips a message at about 102 KB as it is sent, and quoted-printable triples text that is not ASCII.
MAX_HTML_BYTES = 90_000
MAX_CHARTS = 3
MAX_WORKBOOK_ROWS = 20_000
MAX_ATTACHED_BYTES = 3_000_000
WORKBOOK = ("application", "vnd.openxmlformats-officedocument.spreadsheetml.sheet")


def headline(view: Overview, notices: Sequence[Notice]) -> str:
    def named(kind: str) -> str:
        return some(list(dict.fromkeys(notice.dataset for notice in notices if notice.kind == kind)))

    if failed := [one.name for one in view.datasets if one.failed]:
        return f"FAILED: {some(failed)}"
    if view.problems:
        return f"FAILED: the job for {some([one.name for one in view.datasets])}"
    if troubled := [one for one in view.datasets if one.warnings]:
        alerts = f"{counted(sum(one.warnings for one in troubled), 'alert')}: {some([one.name for one in troubled])}"
        return f"{alerts}; recovered: {named(RECOVERED)}" if named(RECOVERED) else alerts
    if named(RECOVERED):
        return f"Recovered: {named(RECOVERED)}"
    return (
        f"OK: new forecasts for {named(FORECAST)}"
        if named(FORECAST)
        else f"OK: {some([one.name for one in view.datasets])}"
    )


def plain_text(view: Overview, notices: Sequence[Notice], url: str | None) -> str:
    return render("mail/mail.txt", **_content(view, notices, url, 30))


def _content(view: Overview, notices: Sequence[Notice], url: str | None, most: int) -> dict[str, Any]:
    shown = {(alert.dataset, alert.text) for alert in view.attention[:most]}
    fresh = {(notice.dataset, notice.text) for notice in notices if notice.kind in (ALERT, NOTE)}
    news = _at_most(2 * most, [notice for notice in notices if (notice.dataset, notice.text) not in shown])
    return {"view": view, "headline": headline(view, notices), "news": news, "fresh": fresh, "url": url, "most": most}


def _at_most(count: int, news: list[Notice]) -> list[Notice]:
    """What does not fit is named by its datasets, as no later message will tell it."""
    rest = news[count:]
    if not rest:
        return news
    names = some(list(dict.fromkeys(notice.dataset for notice in rest)))
    return [*news[:count], Notice(names, NOTE, "There is more news than fits here. See the report.", rest[-1].at)]


def fill(
    message: EmailMessage,
    connection: Connection,
    config: Config,
    view: Overview,
    notices: Sequence[Notice],
    url: str | None,
    now: datetime,
) -> None:
    charts: list[Any] = []
    attachments: list[Any] = []
    try:
        charts, attachments = _illustrations(connection, config, view, now)
    except Exception:
        log.exception("The mail goes without its charts and attachments, which could not be made")
    for most in (15, 5, 1):
        html = render("mail/mail.html", charts=charts, **_content(view, notices, url, most))
        if len(quopri.encodestring(html.encode())) < MAX_HTML_BYTES:
            break
    message.set_content(plain_text(view, notices, url), cte="quoted-printable")
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    body: Any = message.get_body(("html",))
    for i, (_, png) in enumerate(charts):
        body.add_related(png, "image", "png", cid=f"<chart{i}@batchfc>", filename=f"chart{i}.png", disposition="inline")
    for name, kind, data in attachments:
        if len(data) <= MAX_ATTACHED_BYTES:
            message.add_attachment(data, maintype=kind[0], subtype=kind[1], filename=name)


def _illustrations(
    connection: Connection, config: Config, view: Overview, now: datetime
) -> tuple[list[Any], list[Any]]:
    from batchfc.export.files import workbook_bytes
    from batchfc.export.tables import export

    pages = single_file.leading_series(connection, config, view, now)
    try:
        pngs, svgs = drawing.images([page.still_chart for page in pages], MAX_CHARTS)
    except ChildFailed as error:
        log.warning("The mail goes without charts, as their renderer %s", error)
        pngs, svgs = [], []
    charts = list(zip(pages, pngs, strict=False))
    wanted = config.email.attachments if config.email else []
    attachments = []
    if "report" in wanted and pages:
        attachments.append(("report.html", ("text", "html"), single_file.self_contained(view, pages, svgs).encode()))
    forecast = [one for one in view.datasets if one.issue]
    rows = sum(one.series * one.issue.steps for one in forecast if one.issue)
    if "workbook" in wanted and 0 < rows <= MAX_WORKBOOK_ROWS:
        frame = export(connection, config, "forecasts", [one.name for one in forecast])
        attachments.append(("forecasts.xlsx", WORKBOOK, workbook_bytes(frame, "forecasts")))
    return charts, attachments

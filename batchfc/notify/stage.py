"""The notify stage: news goes into the outbox, and a message is marked only once its server has taken it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.cron import fires_a_year
from batchfc.domain.summary import Summary
from batchfc.errors import Locked
from batchfc.store import datasets, outbox, retention
from batchfc.store.database import Store
from batchfc.util.clock import Clock
from batchfc.views import health
from batchfc.views.overview import overview

from . import compose, direct, heartbeat, smtp, webhook
from .addresses import bare
from .direct import MAIL, WEBHOOK
from .errors import Undelivered
from .notices import FORECAST, ROUTINE, URGENT, Notice, collect, digest
from .payloads import Post

log = logging.getLogger(__name__)

EVERYTHING = ""
GIVE_UP_ON_A_RECIPIENT = timedelta(days=5)
RECORD_KEPT = timedelta(days=90)


@dataclass
class Audience:
    channel: str
    name: str
    """A dataset's name, or EVERYTHING."""
    datasets: list[str]
    when: str
    to: list[str]


def audiences(config: Config) -> Iterator[Audience]:
    if email := config.email:
        yield Audience(MAIL, EVERYTHING, list(config.datasets), email.when, email.to)
        for name, settings in config.datasets.items():
            if own := [who for who in settings.recipients if bare(who) not in map(bare, email.to)]:
                yield Audience(MAIL, name, [name], email.when, own)
    if config.notify.webhook:
        yield Audience(WEBHOOK, EVERYTHING, list(config.datasets), config.notify.when, [])


def notify(store: Store, config: Config, summary: Summary, now: datetime) -> None:
    """A delivery that fails is added to the summary's failures."""
    listening = {(audience.channel, audience.name): audience for audience in audiences(config)}
    with store.writing() as connection:
        news = [
            Notice(one.name, ROUTINE, f"The run finished: {one.sentence()}.", f"{now:%Y-%m-%d %H:%M}")
            for one in summary.datasets
        ]
        for dataset in datasets.every(connection).values():
            if dataset.name in config.datasets:
                news += collect(connection, dataset, now)
                datasets.save(connection, dataset)
        for listener in listening.values():
            _queue(connection, config, listener, news, now)
        retention.prune_outbox(connection, now - RECORD_KEPT)
        waiting = outbox.undelivered(connection, config.datasets)

    due = [one for one in waiting if one.status == outbox.WAITING and not now < one.due_at <= now + direct.ONCE_A_DAY]
    sending = {message.id for message in due}
    for message in waiting:
        audience = listening.get((message.channel, message.audience))
        if audience is None:
            changes = {"status": outbox.DROPPED}
        elif message.id in sending:
            changes = _deliver(store, config, audience, message, now, health.Observer(summary, sending=sending))
        else:
            continue
        sending.discard(message.id)
        with store.writing() as connection:
            outbox.change(connection, message.id, **changes)
        if changes.get("error"):
            _fail(config, summary, message.channel, changes["error"], now)
        elif changes["status"] == outbox.SENT:
            direct.recovery(config, [message.channel], now)
    direct.recovery(config, [direct.RUN, direct.REPORT] if summary.report else [direct.RUN], now)


def _fail(config: Config, summary: Summary, channel: str, cause: object, now: datetime) -> None:
    """The other channels hear of it, as they may have said that all is well."""
    message = f"Delivery by {channel} failed: {cause}"
    summary.failures.append(message)
    log.error("%s", message)
    direct.failure(config, channel, message, now)


def _queue(connection: Connection, config: Config, audience: Audience, news: list[Notice], now: datetime) -> None:
    unwanted = {"always": (), "changes": (ROUTINE,), "alerts": (ROUTINE, FORECAST)}[audience.when]
    fresh = [notice for notice in news if notice.dataset in audience.datasets and notice.kind not in unwanted]
    if not fresh:
        return
    # What is still waiting joins the news in one digest. That gets a new Message-ID, as a mailbox that did receive the
    # earlier one would drop it as a copy. One that some already have, and the rest may yet get, stays apart.
    earlier = [
        one
        for one in outbox.undelivered(connection, config.datasets, channel=audience.channel, audience=audience.name)
        if not one.served or one.status == outbox.REFUSED
    ]
    notices = digest([*(Notice(*notice) for one in earlier for notice in one.notices), *fresh])
    for one in earlier:
        outbox.change(connection, one.id, status=outbox.MERGED)
    last, due = outbox.last_sent_at(connection, config.datasets, audience.channel, audience.name), now
    if last and last <= now and all(n.kind not in URGENT and _runs_hourly(config, n.dataset) for n in notices):
        due = max(now, last + direct.ONCE_A_DAY)
    message = {"message_id": smtp.new_message_id(config), "notices": notices, "created_at": now, "due_at": due}
    outbox.add(connection, channel=audience.channel, audience=audience.name, **message)


def _runs_hourly(config: Config, name: str) -> bool:
    if name not in config.datasets:
        return False
    cron = config.cron_of(name)
    return config.datasets[name].frequency == "hourly" or bool(cron and fires_a_year(cron) > 3 * 366)


def _deliver(
    store: Store, config: Config, audience: Audience, message: Any, now: datetime, observer: health.Observer
) -> dict[str, Any]:
    """The changes to the message's row."""
    notices = [notice for row in message.notices if (notice := Notice(*row)).dataset in audience.datasets]
    # The report shows every dataset, so those who may see only one get no link to it.
    url = config.report.url if audience.name == EVERYTHING else None
    to = [who for who in audience.to if bare(who) not in message.served]
    with store.reading() as connection:
        problems = health.problems(connection, config, audience.datasets, now, observer)
        if audience.name != EVERYTHING:
            problems = [problem for problem in problems if problem.dataset]
        view = overview(connection, config, audience.datasets, now, problems)
        if config.email and audience.channel == MAIL:
            subject = f"[batchfc] {compose.headline(view, notices)}"
            mail = smtp.new_message(config.email, subject, message.message_id, now)
            compose.fill(mail, connection, config, view, notices, url, now)
    try:
        if audience.channel == MAIL:
            return _after_mailing(message, to, smtp.send(config, mail, to), now)
        text = compose.plain_text(view, notices, url=None)
        webhook.send(config.notify, Post(text, view.state, message.message_id, url))
    except Undelivered as error:
        return {"status": outbox.REFUSED if error.for_good else outbox.WAITING, "error": str(error)}
    return {"status": outbox.SENT, "sent_at": now, "error": None}


def _after_mailing(message: Any, to: list[str], refused: smtp.Refusals, now: datetime) -> dict[str, Any]:
    """The changes to the row of a mail whose recipients each have an answer of their own."""
    cause = smtp.refusal(refused) if refused else None
    if not message.served and all(bare(who) in refused for who in to):
        # Even with 5xx: that is how many servers refuse a login, a sender or relaying, which the config puts right.
        return {"status": outbox.WAITING, "error": cause}
    later = {who for who, error in refused.items() if not error.for_good}
    if message.served and now - message.created_at > GIVE_UP_ON_A_RECIPIENT:
        later = set()
    served = [*message.served, *(who for who in map(bare, to) if who not in later)]
    return {"status": outbox.WAITING if later else outbox.SENT, "sent_at": now, "served": served, "error": cause}


@contextmanager
def report_outage(config: Config, clock: Clock) -> Iterator[None]:
    """Whatever ends a run early is told directly, as the outbox may be what failed."""
    try:
        yield
    except Locked:
        raise
    except Exception as error:
        direct.failure(config, direct.RUN, f"The run stopped early. {error}", clock())
        raise


def ping_heartbeat(config: Config, summary: Summary, now: datetime) -> None:
    """A ping that did not count is added to the summary's failures, as a monitor that has never heard says nothing."""
    if config.notify.heartbeat:
        try:
            heartbeat.ping(config.notify.heartbeat)
        except Undelivered as error:
            _fail(config, summary, direct.HEARTBEAT, error, now)
        else:
            direct.recovery(config, [direct.HEARTBEAT], now)

"""The notify stage: news goes into the outbox, and a message is marked only once its server has taken it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NotRequired, TypedDict

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.places import datasets_of, place_key
from batchfc.domain.summary import Summary
from batchfc.errors import Locked
from batchfc.store import outbox, outputs, retention
from batchfc.store.database import Store
from batchfc.util.clock import Clock
from batchfc.views import health
from batchfc.views.overview import Overview, overview

from . import direct, heartbeat, smtp, webhook
from .addresses import bare
from .direct import MAIL
from .errors import Undelivered
from .notices import Notice
from .payloads import Post
from .queueing import EVERYTHING, Audience, audiences, queue_news

log = logging.getLogger(__name__)

GIVE_UP_ON_A_RECIPIENT = timedelta(days=5)
RECORD_KEPT = timedelta(days=90)


class Attempt(TypedDict):
    """What trying to deliver a message changes in its row of the outbox."""

    status: str
    error: str | None
    sent_at: NotRequired[datetime]
    served: NotRequired[list[str]]
    """The recipients that need no further try."""


def notify(store: Store, config: Config, summary: Summary, now: datetime) -> None:
    """Queues the run's news and sends all that is due. A delivery that fails is added to the summary's failures."""
    with store.writing() as connection:
        queue_news(connection, config, summary, now)
        retention.prune_outbox(connection, now - RECORD_KEPT)
        undelivered = outbox.undelivered(connection, config.datasets)

    listening = {(audience.channel, audience.name): audience for audience in audiences(config)}
    sending = {message.id for message in undelivered if _is_due(message, now)}
    for message in undelivered:
        audience = listening.get((message.channel, message.audience))
        if audience is None:
            with store.writing() as connection:
                outbox.change(connection, message.id, status=outbox.DROPPED)
        elif message.id in sending:
            attempt = _deliver(store, config, audience, message, now, health.Observer(summary, sending=sending))
            with store.writing() as connection:
                outbox.change(connection, message.id, **attempt)
            if attempt["error"]:
                _fail(config, summary, message.channel, attempt["error"], now)
            elif attempt["status"] == outbox.SENT:
                direct.recovery(config, [message.channel], now)
        sending.discard(message.id)
    working = [direct.RUN, direct.REPORT] if summary.report else [direct.RUN]
    direct.recovery(config, working, now)


def _is_due(message: Any, now: datetime) -> bool:
    # No message waits for more than a day, so a later time came from a wrong clock.
    is_held = now < message.due_at <= now + direct.ONCE_A_DAY
    return message.status == outbox.WAITING and not is_held


def _fail(config: Config, summary: Summary, channel: str, cause: object, now: datetime) -> None:
    """Records a failed delivery. The other channels hear of it, as they may have said that all is well."""
    message = f"Delivery by {channel} failed: {cause}"
    summary.failures.append(message)
    log.error("%s", message)
    direct.failure(config, channel, message, now)


def _deliver(
    store: Store, config: Config, audience: Audience, message: Any, now: datetime, observer: health.Observer
) -> Attempt:
    # Only here, as most runs have nothing to send.
    from . import compose
    from .briefing import brief
    from .illustrations import illustrate

    queued = [Notice(*fields) for fields in message.notices]
    notices = [notice for notice in queued if notice.dataset in audience.datasets]
    # The report shows every dataset, so those who may see only one get no link to it.
    url = config.report.url if audience.name == EVERYTHING else None
    mail = None
    with store.reading() as connection:
        view = _overview_for(connection, config, audience, now, observer)
        briefing = brief(connection, view, notices)
        if config.email and audience.channel == MAIL:
            subject = f"[batchfc] {briefing.headline.subject}"
            mail = smtp.new_message(config.email, subject, message.message_id, now)
            compose.fill(mail, briefing, url, illustrate(connection, config, briefing))
    try:
        if mail is not None:
            to = [address for address in audience.to if bare(address) not in message.served]
            return _after_mailing(message, to, smtp.send(config, mail, to), now)
        webhook.send(config.notify, Post(compose.post_text(briefing), view.state, message.message_id, url))
    except Undelivered as error:
        return Attempt(status=outbox.REFUSED if error.for_good else outbox.WAITING, error=str(error))
    return Attempt(status=outbox.SENT, error=None, sent_at=now)


def _overview_for(
    connection: Connection, config: Config, audience: Audience, now: datetime, observer: health.Observer
) -> Overview:
    """Those who hear of one dataset do not hear of the whole job's problems, except with that dataset's outputs."""
    problems = health.problems(connection, config, audience.datasets, now, observer)
    if audience.name != EVERYTHING:
        problems = [problem for problem in problems if problem.dataset]
        problems += _of_own_outputs(connection, config, audience)
    return overview(connection, config, audience.datasets, now, problems)


def _of_own_outputs(connection: Connection, config: Config, audience: Audience) -> list[health.Problem]:
    only_theirs = [output for output in config.outputs if datasets_of(config, output) == audience.datasets]
    errors = [outputs.state(connection, place_key(config, output)).error for output in only_theirs]
    return [health.Problem(None, error) for error in errors if error]


def _after_mailing(message: Any, to: list[str], refused: smtp.Refusals, now: datetime) -> Attempt:
    """Each recipient of a mail has an answer of their own. It waits for as long as any of them may yet take it."""
    cause = smtp.refusal(refused) if refused else None
    tried = [bare(address) for address in to]
    if not message.served and all(address in refused for address in tried):
        # Even with 5xx: that is how many servers refuse a login, a sender or relaying, which the config puts right.
        return Attempt(status=outbox.WAITING, error=cause)
    to_try_again = {address for address, error in refused.items() if not error.for_good}
    if message.served and now - message.created_at > GIVE_UP_ON_A_RECIPIENT:
        to_try_again = set()
    done_with = [address for address in tried if address not in to_try_again]
    status = outbox.WAITING if to_try_again else outbox.SENT
    return Attempt(status=status, error=cause, sent_at=now, served=[*message.served, *done_with])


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
    if not config.notify.heartbeat:
        return
    try:
        heartbeat.ping(config.notify.heartbeat)
    except Undelivered as error:
        _fail(config, summary, direct.HEARTBEAT, error, now)
    else:
        direct.recovery(config, [direct.HEARTBEAT], now)

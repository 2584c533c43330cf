"""Who hears of what, and when: a run's news goes into the outbox as one message for each audience."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.config.cron import fires_a_year
from batchfc.domain.summary import Summary
from batchfc.periods.frequency import frequency_named
from batchfc.store import datasets, outbox

from . import smtp
from .addresses import bare
from .direct import MAIL, ONCE_A_DAY, WEBHOOK
from .notices import FORECAST, ROUTINE, URGENT, Notice, collect, digest, routine

EVERYTHING = ""
UNWANTED_KINDS = {"always": (), "changes": (ROUTINE,), "alerts": (ROUTINE, FORECAST)}
"""By the setting `when`."""
# With a schedule of more than three runs a day, news that is not urgent waits for a daily digest.
MAX_RUNS_A_YEAR_WITHOUT_DIGEST = 3 * 366


@dataclass
class Audience:
    channel: str
    name: str
    """A dataset's name, or EVERYTHING."""
    datasets: list[str]
    when: str
    to: list[str]


def audiences(config: Config) -> list[Audience]:
    found = []
    if email := config.email:
        found.append(Audience(MAIL, EVERYTHING, list(config.datasets), email.when, email.to))
        told_everything = {bare(address) for address in email.to}
        for name, settings in config.datasets.items():
            others = [address for address in settings.recipients if bare(address) not in told_everything]
            if others:
                found.append(Audience(MAIL, name, [name], email.when, others))
    if config.notify.webhook:
        found.append(Audience(WEBHOOK, EVERYTHING, list(config.datasets), config.notify.when, []))
    return found


def queue_news(connection: Connection, config: Config, summary: Summary, now: datetime) -> None:
    news = [routine(outcome, now) for outcome in summary.datasets]
    for dataset in datasets.every(connection).values():
        if dataset.name in config.datasets:
            news += collect(connection, dataset, now)
            datasets.save(connection, dataset)
    for audience in audiences(config):
        unwanted = UNWANTED_KINDS[audience.when]
        wanted = [notice for notice in news if notice.dataset in audience.datasets and notice.kind not in unwanted]
        if wanted:
            _queue(connection, config, audience, wanted, now)


def _queue(connection: Connection, config: Config, audience: Audience, news: list[Notice], now: datetime) -> None:
    """What is still waiting joins the news in one digest.

    That gets a new Message-ID, as a mailbox that did receive the earlier one would drop it as a copy.
    """
    earlier = []
    for message in outbox.undelivered(connection, config.datasets, channel=audience.channel, audience=audience.name):
        # One that some already have, and the rest may yet get, stays apart.
        if message.served and message.status != outbox.REFUSED:
            continue
        earlier += [Notice(*fields) for fields in message.notices]
        outbox.change(connection, message.id, status=outbox.MERGED)
    notices = digest([*earlier, *news])
    outbox.add(
        connection,
        channel=audience.channel,
        audience=audience.name,
        message_id=smtp.new_message_id(config),
        notices=notices,
        created_at=now,
        due_at=_due_at(connection, config, audience, notices, now),
    )


def _due_at(
    connection: Connection, config: Config, audience: Audience, notices: Sequence[Notice], now: datetime
) -> datetime:
    last_sent = outbox.last_sent_at(connection, config.datasets, audience.channel, audience.name)
    if last_sent is None or last_sent > now:
        return now
    can_wait = all(notice.kind not in URGENT and _runs_often(config, notice.dataset) for notice in notices)
    return max(now, last_sent + ONCE_A_DAY) if can_wait else now


def _runs_often(config: Config, name: str) -> bool:
    if name not in config.datasets:
        return False
    if frequency_named(config.datasets[name].frequency).sub_daily:
        return True
    cron = config.cron_of(name)
    return fires_a_year(cron) > MAX_RUNS_A_YEAR_WITHOUT_DIGEST if cron else False

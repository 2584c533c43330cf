"""Tries everything that a run needs, and changes nothing."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from batchfc.config import Config
from batchfc.config.cron import fires_a_year
from batchfc.errors import BatchfcError
from batchfc.ingest.preview import Preview, preview
from batchfc.notify import direct, smtp, webhook
from batchfc.notify.errors import Undelivered
from batchfc.periods.frequency import frequency_named
from batchfc.store import datasets, migrate
from batchfc.store.database import open_store
from batchfc.store.datasets import Facts
from batchfc.util.wording import counted, number, some

# Bytes a row on SQLite, with its share of the indexes, from `benchmarks/soak.py`. PostgreSQL needs about twice that.
OBSERVATION_BYTES, FORECAST_BYTES, ACCURACY_BYTES, RUN_BYTES = 45, 72, 130, 1500


class Line(NamedTuple):
    text: str
    ok: bool = True


def check(config: Config, now: datetime, send_test_mail: bool = False, send_test_post: bool = False) -> Iterator[Line]:
    yield Line(f"Config: {counted(len(config.datasets), 'dataset')}")
    facts: dict[str, Facts] = {}
    try:
        yield Line(f"Database: {_database(config, facts)}")
    except BatchfcError as error:
        yield Line(f"Database: {error}", ok=False)
    if not _can_write(reports := config.path(config.report.directory)):
        yield Line(f"Report: {reports} is not writable.", ok=False)
    growth = 0.0
    for name in config.datasets:
        yield Line(f"{name}:")
        names: set[str] = set()
        rows_a_value = 1.0
        for found in preview(config, name, facts.get(name, Facts()), now):
            if isinstance(found, Preview):
                names, rows_a_value = (
                    names | set(found.series),
                    max(rows_a_value, found.stored_rows / max(found.values, 1)),
                )
                yield from (Line(f"  {line}") for line in _described(found))
            else:
                yield Line(f"  {found}", ok=False)
        growth += _growth(config, name, len(names), rows_a_value)
    yield Line(f"Expected growth of the database: about {number(max(round(growth / 1e6, 1), 0.1))} MB a year")
    if config.email or send_test_mail:
        yield _mail(config, now, send_test_mail)
    if config.notify.webhook or send_test_post:
        yield _webhook(config, send_test_post)
    if config.notify.heartbeat:
        yield Line("Heartbeat: not tried, as a ping says that all is well. A run fails if its ping does not count.")


def _mail(config: Config, now: datetime, send_test: bool) -> Line:
    email = config.email
    if not email:
        return Line("Mail: the config has no [email] section.", ok=False)
    try:
        if send_test:
            direct.send_test_mail(config, now)
            return Line(f"Mail: a test went to {', '.join(email.to)}")
        smtp.try_login(config)
    except Undelivered as error:
        return Line(f"Mail: {error}", ok=False)
    if email.username or email.oauth:
        return Line(f"Mail: {email.host} answers and accepts the login")
    return Line(f"Mail: {email.host} answers")


def _webhook(config: Config, send_test: bool) -> Line:
    if not config.notify.webhook:
        return Line("Webhook: the config has no [notify] webhook.", ok=False)
    label = f"Webhook ({webhook.format_of(config.notify)} format)"
    if not send_test:
        return Line(f"{label}: not tried. --send-test-post posts to it.")
    try:
        direct.send_test_post(config)
    except Undelivered as error:
        return Line(f"{label}: {error}", ok=False)
    # Teams accepts a post before its workflow runs, and never says if that fails.
    return Line(f"{label}: a test was accepted. See that it shows in the channel.")


def _can_write(path: Path) -> bool:
    return os.access(next(folder for folder in (path, *path.parents) if folder.exists()), os.W_OK)


def _database(config: Config, facts: dict[str, Facts]) -> str:
    with open_store(config) as store:
        if store.file and not (_can_write(store.file) and _can_write(store.file.parent)):
            raise BatchfcError(f"{store.place} or its folder is not writable.")
        version = store.version()
        if version == migrate.HEAD:
            with store.reading() as connection:
                facts |= {name: dataset.facts for name, dataset in datasets.every(connection).items()}
        state = "is up to date" if version == migrate.HEAD else "will be upgraded" if version else "will be set up"
        return f"{store.place} {state}" + (" by the next run" if version != migrate.HEAD else "")


def _growth(config: Config, name: str, series: int, rows_a_value: float) -> float:
    settings, cron = config.datasets[name], config.cron_of(name)
    periods = frequency_named(settings.frequency).per_year
    runs = fires_a_year(cron) if cron else max(periods, 365)
    issues = min(periods, runs)
    # Periods that arrive between two runs get a forecast of one step each.
    forecasts = series * (issues * settings.horizon + periods - issues) * (1 + 0.7 * len(settings.levels))
    scores = ((len(settings.models) if settings.models else 5) + 3) * (
        issues * (settings.horizon + 1) + periods - issues
    )
    size = (
        series * periods * rows_a_value * OBSERVATION_BYTES
        + forecasts * FORECAST_BYTES
        + scores * ACCURACY_BYTES
        + runs * RUN_BYTES
    )
    return size * (1 if config.database.url.startswith("sqlite") else 2)


def _described(found: Preview) -> Iterator[str]:
    notes = found.notes
    how = [
        notes.get("part") and f"part {notes['part']!r}",
        notes.get("separator") and f"separated by {notes['separator']}",
        notes.get("header_row") and f"header in row {notes['header_row']}",
        notes.get("order") and f"dates {notes['order']}",
        notes.get("decimal") == "," and "decimal commas",
    ]
    yield f"{found.file}: " + ", ".join([counted(notes["rows"], "row"), *(part for part in how if part)])
    if found.series:
        yield f"  {counted(len(found.series), 'series')}: {some([repr(name) for name in found.series])}"
    if found.span:
        yield f"  {found.span[0]} to {found.span[1]}, {counted(found.values, 'value')}, {counted(found.gaps, 'gap')}"
    if found.drivers:
        yield f"  drivers: {', '.join(found.drivers)}"
    for name, period, value in found.first_rows:
        yield f"    {name!r}  {period}  {value:.15g}"
    if marks := notes.get("marks"):
        yield (
            "  marks: "
            + some([f"{mark!r} ({count:,})" for mark, count in marks.items()], 10)
            + "; `marks` can give one a value"
        )
    yield f"  {counted(len(found.rejects), 'reject')}"
    yield from (f"    row {row}: {reason}" for row, reason in found.rejects[:5])

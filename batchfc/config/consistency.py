"""Checks across keys. They read the raw TOML, so that they are reported even when single keys are wrong too."""

import re
from collections.abc import Iterator
from typing import Any

from batchfc.models import KINDS

from .fields import listed

RESERVED = ("combined", "published", "all")
MAX_YEARS = 5000
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
Problem = tuple[str, str]


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def problems(raw: dict[str, Any]) -> Iterator[Problem]:
    url = table(raw.get("database")).get("url")
    if isinstance(url, str) and not re.match(r"sqlite:///(?!:memory:).|postgres(ql)?(\+psycopg2?)?://", url):
        yield "database.url", "must be sqlite:///FILE or postgresql://…"
    email = table(raw.get("email"))
    yield from _login(email)
    for name in table(raw.get("models")):
        if name in RESERVED or name == "seasonal_naive":
            yield f"models.{name}", "this name is reserved; choose another"
    known = sorted({*KINDS, *table(raw.get("models"))})
    for name, dataset in table(raw.get("datasets")).items():
        if not name.strip() or not name.isprintable():
            yield f"datasets.{name!r}", "a dataset needs a printable name"
        for key, message in _dataset(table(dataset), known, bool(email)):
            yield f"datasets.{name}.{key}", message


def _login(email: dict[str, Any]) -> Iterator[Problem]:
    if "oauth" in email:
        if "password" in email:
            yield "email.password", "cannot go with [email.oauth]; remove one of them"
        yield from _oauth(table(email["oauth"]))
    elif ("username" in email) != ("password" in email):
        yield "email", "username and password go together"
    logs_in = "password" in email or "oauth" in email
    if logs_in and email.get("security") == "none" and email.get("host") not in THIS_MACHINE:
        yield "email.security", 'would send the login unencrypted; use "starttls" or "tls"'


def _oauth(oauth: dict[str, Any]) -> Iterator[Problem]:
    if "tenant_id" not in oauth and "token_url" not in oauth:
        yield "email.oauth.tenant_id", "is required, unless token_url is given"
    if _travels_in_the_clear(str(oauth.get("token_url"))):
        yield "email.oauth.token_url", "would send the client secret unencrypted; use https"


def _travels_in_the_clear(url: str) -> bool:
    return url.lower().startswith("http://") and not re.match(r"http://(localhost|127\.0\.0\.1|\[::1\])[:/]", url)


def _dataset(dataset: dict[str, Any], known: list[str], has_email: bool) -> Iterator[Problem]:
    def texts(key: str, *default: str) -> list[str]:
        return [str(item) for item in listed(dataset.get(key, default))]

    yield from _source(dataset)
    for i, other in enumerate(listed(dataset.get("driver_sources", []))):
        yield from ((f"driver_sources[{i + 1}].{key}", message) for key, message in _source(table(other)))
    if dataset.get("aggregate") == "sum" and "load" not in dataset:
        yield (
            "load",
            (
                'is required with aggregate = "sum". Use "replace" if each file is the whole truth for its dates, '
                'or "append" if each file holds only new rows'
            ),
        )
    for key in ("models", "publish"):
        for name in texts(key):
            if name not in known and (key, name) != ("publish", "combined"):
                yield key, f"there is no model {name!r}; choose from {', '.join(known)}"
    ids = texts("id", "unique_id")
    for key in ("hierarchy", "complete_by"):
        for column in texts(key):
            if column not in ids:
                yield key, f"{column!r} is not one of the id columns ({', '.join(ids)})"
    for key, names in (("hierarchy", texts("hierarchy")), ("drivers", texts("drivers") + texts("known_drivers"))):
        for name in sorted({name for name in names if names.count(name) > 1}):
            yield key, f"{name!r} is listed twice"
    for name in {*texts("drivers"), *texts("known_drivers")} & {*texts("value", "y"), ""}:
        yield "drivers", f"{name!r} cannot be a driver; the value's own lags are used already"
    if dataset.get("driver_sources") and not texts("drivers") + texts("known_drivers"):
        yield "driver_sources", "name the columns to take from them in `drivers` or `known_drivers`"
    if dataset.get("recipients") and not has_email:
        yield "recipients", "needs an [email] section"
    horizon = dataset.get("horizon")
    if dataset.get("frequency") == "yearly" and isinstance(horizon, int) and horizon > MAX_YEARS:
        yield "horizon", f"must be at most {MAX_YEARS} for yearly data, as dates end with the year 9999"
    if "week_start" in dataset and dataset.get("frequency") != "weekly":
        yield "week_start", 'applies only to frequency = "weekly"'


def _source(settings: dict[str, Any]) -> Iterator[Problem]:
    source = str(settings.get("source", ""))
    scheme = source.partition("://")[0].lower() if "://" in source else None
    if _travels_in_the_clear(source):
        yield "source", "plain http is not accepted, as anyone on the way could read or change the data; use https"
    if scheme not in (None, "http", "https") and "query" not in settings:
        yield "query", "is required with a database source"
    if scheme in (None, "http", "https") and "query" in settings:
        yield "query", "needs a database URL as the source"

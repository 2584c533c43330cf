"""Fills in `${NAME}` from the environment, and notes every secret before any message can show it."""

import os
import re
from typing import Any
from urllib.parse import quote, unquote

from batchfc.util import secrets

from .problems import Problem

VARIABLE = re.compile(r"\$\{(\w+)\}")
SECRET_VARIABLE = re.compile("pass|pwd|key|token|secret", re.IGNORECASE)
SECRET_KEYS = ("email.password", "email.oauth.client_secret", "notify.webhook", "notify.heartbeat")
URL_SCHEME = re.compile(r"[\w+.-]+://")
ENDS_INSIDE_PASSWORD = re.compile("://[^:/]*:[^@]*$")


def expand(value: Any, unset: list[Problem], key: str = "") -> Any:
    """A TOML value with the variables in all its strings filled in. Those that are not set are added to `unset`."""
    if isinstance(value, dict):
        return {name: expand(item, unset, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list):
        return [expand(item, unset, key) for item in value]
    if not isinstance(value, str):
        return value
    text = _filled_in(value, key, unset)
    if key in SECRET_KEYS or ".headers." in key:
        _remember_secret(text)
    if URL_SCHEME.match(text) and key != "report.url":
        secrets.remember_url(text)
        if not text.startswith(("http", "sqlite")):
            return _with_password_quoted(text)
    return text


def _filled_in(template: str, key: str, unset: list[Problem]) -> str:
    is_url = "://" in template and not key.endswith(".query")

    def value_of(variable: re.Match[str]) -> str:
        name = variable[1]
        if name not in os.environ:
            unset.append(Problem(key, f"${{{name}}} is not set in the environment"))
        value = os.environ.get(name, "")
        if is_url and SECRET_VARIABLE.search(name):
            secrets.remember(value)
        before = template[: variable.start()]
        after = template[variable.end() :]
        if is_url and ENDS_INSIDE_PASSWORD.search(before) and "@" in after:
            return quote(value, safe="")
        return value

    return VARIABLE.sub(value_of, template)


def _remember_secret(text: str) -> None:
    """The whole, and the part that may be quoted alone: a URL's path, or the token of "Bearer TOKEN"."""
    secrets.remember(text)
    if "://" in text:
        secrets.remember(text.split("/", 3)[-1])
    else:
        secrets.remember(text.rpartition(" ")[2])


def _with_password_quoted(database_url: str) -> str:
    """A bare @ or / in a password would make part of it the host, and errors name the host."""
    parts = secrets.URL_PASSWORD.match(database_url)
    if not parts:
        return database_url
    return parts["before"] + quote(unquote(parts["password"]), safe="") + parts["after"]

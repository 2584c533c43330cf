"""The Jinja2 environment, and the names of pages."""

import re
import unicodedata
from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from batchfc.util import shipped, wording
from batchfc.util.packing import fingerprint

FOLDER = shipped.ROOT / "templates"
MAX_SLUG_LETTERS = 40
SLUG_HASH_DIGITS = 10


def slug(name: str) -> str:
    """Safe as a file name anywhere. The hash keeps apart names that differ only in case or punctuation."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = re.sub("[^a-z0-9]+", "-", plain)[:MAX_SLUG_LETTERS].strip("-")
    digits = fingerprint(name)[:SLUG_HASH_DIGITS]
    return f"{words}-{digits}" if words else digits


def series_file(name: str) -> str:
    return f"{slug(name)}.html"


def _moment(instant: datetime | None) -> str:
    return f"{instant.day} {instant:%b %Y, %H:%M} UTC" if instant else "never"


@cache
def _environment(escaped: bool) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=escaped,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": wording.number, "percent": wording.percent, "counted": wording.counted}
    environment.filters |= {"slug": slug, "moment": _moment}
    return environment


def render(template: str, **values: Any) -> str:
    """Fills a template. Values are escaped in every one but plain text."""
    environment = _environment(escaped=not template.endswith(".txt"))
    return environment.get_template(template).render(**values)

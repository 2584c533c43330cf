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


def slug(name: str) -> str:
    """Safe as a file name anywhere. The hash keeps apart names that differ only in case or punctuation."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return f"{re.sub('[^a-z0-9]+', '-', plain)[:40].strip('-')}-{fingerprint(name)[:10]}".lstrip("-")


def _moment(instant: datetime | None) -> str:
    return f"{instant.day} {instant:%b %Y, %H:%M} UTC" if instant else "never"


@cache
def _environment(escaped: bool) -> Environment:
    options: dict[str, Any] = {
        "trim_blocks": True,
        "lstrip_blocks": True,
        "undefined": StrictUndefined,
        "auto_reload": False,
    }
    environment = Environment(loader=FileSystemLoader(FOLDER), autoescape=escaped, **options)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": wording.number, "percent": wording.percent, "counted": wording.counted}
    environment.filters |= {"slug": slug, "moment": _moment}
    return environment


def render(template: str, **values: Any) -> str:
    """Everything is escaped but plain text, whatever a template's name ends in."""
    return _environment(not template.endswith(".txt")).get_template(template).render(**values)

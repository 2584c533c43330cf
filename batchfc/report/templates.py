"""The Jinja2 environment, and the names of pages."""

import marshal
import re
import sys
import unicodedata
from datetime import datetime
from functools import cache, partial
from types import CodeType
from typing import Any

import jinja2

from batchfc.util import shipped, wording
from batchfc.util.cache import cached
from batchfc.util.packing import fingerprint

from . import vega

FOLDER = shipped.ROOT / "templates"
MAX_SLUG_LETTERS = 40
SLUG_HASH_DIGITS = 10
SYNTAX: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True}


def slug(name: str) -> str:
    """Safe as a file name anywhere. The hash keeps apart names that differ only in case or punctuation."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = re.sub("[^a-z0-9]+", "-", plain)[:MAX_SLUG_LETTERS].strip("-")
    digits = fingerprint(name)[:SLUG_HASH_DIGITS]
    return f"{words}-{digits}" if words else digits


@cache
def templates_version() -> str:
    """Changes with any template or script, as data that was written for the old ones may not suit the new."""
    files = [path for folder in ("report", "assets") for path in sorted((FOLDER / folder).iterdir())]
    return fingerprint([path.read_text(encoding="utf-8") for path in files])


def _moment(instant: datetime | None) -> str:
    return f"{instant.day} {instant:%b %Y, %H:%M} UTC" if instant else "never"


class _CompilingOnce(jinja2.Environment):
    """Keeps the compiled templates between runs, as compiling takes far longer than rendering a small report.

    Jinja's own bytecode cache fails on a full disk, and does not notice another version of Jinja or other settings.
    """

    def compile(self, source: Any, name: Any = None, filename: Any = None, *others: Any) -> CodeType:  # type: ignore[override]
        compile_afresh = partial(super().compile, source, name, filename, *others)
        versions = [sys.implementation.cache_tag, jinja2.__version__]
        key = [source, name, filename, others, self.autoescape, SYNTAX, versions]
        return marshal.loads(cached(lambda: marshal.dumps(compile_afresh()), key))


@cache
def _environment(escaped: bool) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(FOLDER)
    environment = _CompilingOnce(
        loader=loader, autoescape=escaped, undefined=jinja2.StrictUndefined, auto_reload=False, **SYNTAX
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": wording.number, "percent": wording.percent, "counted": wording.counted}
    environment.filters |= {"slug": slug, "moment": _moment, "column": wording.column, "duration": wording.duration}
    environment.globals["dark_colours"] = vega.IN_THE_DARK
    return environment


def render(template: str, **values: Any) -> str:
    """Fills a template. Values are escaped in every one but plain text."""
    environment = _environment(escaped=not template.endswith(".txt"))
    return environment.get_template(template).render(**values)


def macros(template: str, **values: Any) -> Any:
    """A template's macros as functions, for pieces of HTML that are rendered many times."""
    return _environment(escaped=True).get_template(template).make_module(values)

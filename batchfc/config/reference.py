"""Writes the reference page from the schema: `python -m batchfc.config.reference`."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from batchfc.models import KINDS
from batchfc.util.packing import to_json

from .dataset import Bounds, Dataset, Event, Span
from .decisions import Orders, Threshold
from .external import ExternalForecast
from .output import Output
from .own_models import OWN_KINDS
from .schema import Compute, Database, Email, Notify, OAuth, Report, Retention, Schedule, Sections
from .source import DriverSource, Source

SECTIONS: dict[str, type[BaseModel]] = {
    "`[database]`": Database,
    "`[schedule]`": Schedule,
    "`[report]`": Report,
    "`[email]`": Email,
    "`[email.oauth]`": OAuth,
    "`[notify]`": Notify,
    "`[compute]`": Compute,
    "`[retention]`": Retention,
    "`[[outputs]]`": Output,
    "`[datasets.NAME]`": Dataset,
    "Reading settings, for a dataset and for each of its `driver_sources` and `external_forecasts`": Source,
    "An item of `driver_sources`": DriverSource,
    "An item of `external_forecasts`": ExternalForecast,
    "An item of `events`": Event,
    "An item of `exclude`": Span,
    "`bounds`": Bounds,
    "`orders`": Orders,
    "An item of `thresholds`": Threshold,
    **{f'`[models.NAME]` with `kind = "{kind}"`': model for kind, model in (KINDS | OWN_KINDS).items()},
}

INTRODUCTION = """# Config reference

`make docs` writes this page from the schema. Paths are relative to the config's folder. `${NAME}` in a string is read
from the environment. A column is named by its header, or by its position from 1. A duration is a number and one of
`s`, `m`, `h`, `d` or `w`, or `"never"`. Each model kind also works by its bare name, with its defaults.
"""


def all_keys() -> list[str]:
    """Of every section, to suggest one for a misspelt key."""
    keys = set(Sections.model_fields)
    for section in SECTIONS.values():
        keys.update(field.alias or name for name, field in section.model_fields.items())
    return sorted(keys)


def page() -> str:
    lines = [INTRODUCTION]
    for title, section in SECTIONS.items():
        lines += [f"## {title}\n", f"{inspect.getdoc(section)}\n"]
        listed_elsewhere = Source.model_fields if section in (Dataset, DriverSource, ExternalForecast) else {}
        meanings = _docstrings(section)
        fields = {name: field for name, field in section.model_fields.items() if name not in listed_elsewhere}
        rows = [_row(name, field, meanings[name]) for name, field in fields.items()]
        if rows:
            lines += ["| key | default | meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines).rstrip()


def _docstrings(section: type[BaseModel]) -> dict[str, str]:
    """By field. pydantic could read them, but would parse the source for it at the start of every command."""
    docstrings = {}
    for base in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for statements in pairwise(definition.body):
            match statements:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docstrings[name] = inspect.cleandoc(text)
    return docstrings


def _row(name: str, field: FieldInfo, meaning: str) -> str:
    choices = [f"`{choice}`" for choice in _choices(field.annotation)]
    if not all(choice in meaning for choice in choices):
        meaning += f" One of {', '.join(choices)}."
    return f"| `{field.alias or name}` | {_default(field)} | {meaning} |"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}) or isinstance(field.default, BaseModel):
        return ""
    return f"`{to_json(field.default)}`"


def _choices(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif get_origin(annotation) is not dict:
        for argument in get_args(annotation):
            yield from _choices(argument)


if __name__ == "__main__":
    print(page())

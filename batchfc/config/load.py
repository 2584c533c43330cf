"""From a TOML file to a checked config, or to one message that lists everything wrong with it."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pydantic import BaseModel, ValidationError

from batchfc.errors import UsageError
from batchfc.models import KINDS, Model
from batchfc.util import secrets
from batchfc.util.wording import counted

from . import consistency
from .consistency import Problem, table
from .reference import all_keys
from .schema import Config, Sections

VARIABLE = re.compile(r"\$\{(\w+)\}")
SECRET_KEYS = ("email.password", "email.oauth.client_secret", "notify.webhook", "notify.heartbeat")
# pydantic puts the branch of a union that it tried into an error's location.
UNION_BRANCH = re.compile(r"(constrained-)?(str|int|float)$|(literal|list|function-\w+)\[")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UsageError(f"There is no config at {path}. Write one with `batchfc init`, or pass --config.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it with that encoding.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def load(path: Path | str) -> Config:
    return parse(read_text(Path(path)), Path(path))


def parse(text: str, path: Path) -> Config:
    try:
        raw = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    config = validate(raw, path.absolute().parent, str(path))
    return config.model_copy(update={"file": path.resolve()})


def validate(raw: dict[str, Any], folder: Path, place: str) -> Config:
    found: list[Problem] = []
    raw = _expand(raw, "", found)
    unset = {key for key, _ in found}
    models: dict[str, Model] = {}
    if not isinstance(raw.get("models", {}), dict):
        found.append(("models", "must hold [models.NAME] tables; a dataset's list goes under [datasets.NAME]"))
    for name, settings in table(raw.get("models")).items():
        options = dict(table(settings))
        kind = str(options.pop("kind", name))
        if kind not in KINDS:
            found.append((f"models.{name}.kind", f"must be one of {', '.join(KINDS)}"))
        elif model := _checked(KINDS[kind], options, f"models.{name}", found):
            models[name] = model
    sections = _checked(Sections, {key: value for key, value in raw.items() if key != "models"}, "", found)
    found += consistency.problems(raw)
    if found or sections is None:
        lines = dict.fromkeys(f"  {key}: {text}" for key, text in found if key not in unset or "${" in text)
        raise UsageError(secrets.scrub("\n".join([f"{place} has {counted(len(lines), 'problem')}:", *lines])))
    return Config(**dict(sections), folder=folder, models=models)


def _expand(value: Any, key: str, found: list[Problem]) -> Any:
    """Fill in ${NAME}, and note every secret before any message can show it."""
    if isinstance(value, dict):
        return {name: _expand(item, f"{key}.{name}".lstrip("."), found) for name, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, key, found) for item in value]
    if not isinstance(value, str):
        return value
    is_url = "://" in value and not key.endswith(".query")

    def fill(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            found.append((key, f"{match[0]} is not set in the environment"))
        text = os.environ.get(match[1], "")
        if is_url and re.search("pass|pwd|key|token|secret", match[1], re.IGNORECASE):
            secrets.remember(text)
        in_password = is_url and re.search("://[^:/]*:[^@]*$", value[: match.start()]) and "@" in value[match.end() :]
        return quote(text, safe="") if in_password else text

    text = VARIABLE.sub(fill, value)
    if key in SECRET_KEYS or ".headers." in key:
        secrets.remember(text)
        secrets.remember(text.split("/", 3)[-1] if "://" in text else text.rpartition(" ")[2])
    if re.match(r"[\w+.-]+://", text) and key != "report.url":
        secrets.remember_url(text)
        if not text.startswith(("http", "sqlite")) and (login := secrets.URL_PASSWORD.match(text)):
            # A bare @ or / in a password would make part of it the host, and errors name the host.
            text = login[1] + quote(unquote(login[2]), safe="") + login[3]
    return text


def _checked(schema: type[BaseModel], raw: dict[str, Any], prefix: str, found: list[Problem]) -> Any:
    try:
        return schema.model_validate(raw)
    except ValidationError as error:
        found += _explained(error, prefix)
        return None


def _explained(error: ValidationError, prefix: str) -> Iterator[Problem]:
    messages: dict[str, list[str]] = {}
    for item in error.errors(include_input=False):
        parts = [f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in item["loc"] if not UNION_BRANCH.match(str(p))]
        message = item["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("a valid ", "a ")
        if item["type"] == "missing":
            message = "is required"
        elif item["type"] == "extra_forbidden":
            near = difflib.get_close_matches(str(item["loc"][-1]), all_keys(), n=1)
            misplaced = near == [item["loc"][-1]]
            message = "does not belong in this section" if misplaced else "is not a setting"
            message += f"; did you mean {near[0]}?" if near and not misplaced else ""
        messages.setdefault((prefix + "".join(parts)).lstrip("."), []).append(message)
    for key, texts in messages.items():
        if not any(other != key and other.startswith((key + "[", key + ".")) for other in messages):
            yield key, ", or ".join(dict.fromkeys(texts))

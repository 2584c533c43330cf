"""What is wrong with a config, by key and in the user's words."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .reference import all_keys

# pydantic puts the branch of a union that it tried into an error's location.
UNION_BRANCH = re.compile(r"(constrained-)?(str|int|float)$|(literal|list|function-\w+)\[")


class Problem(NamedTuple):
    key: str
    """Such as `datasets.sales.exclude[1]`."""
    message: str
    """It follows the key: "is required"."""


def under(section: str, problems: Iterable[Problem]) -> Iterator[Problem]:
    """A section's problems, with keys that say which section it is."""
    for problem in problems:
        yield Problem(f"{section}.{problem.key}", problem.message)


def explained(error: ValidationError, section: str) -> Iterator[Problem]:
    """pydantic's errors as one problem for each key. Of a list and its item, only the item is blamed."""
    messages: dict[str, list[str]] = {}
    for details in error.errors(include_input=False):
        messages.setdefault(_key(details, section), []).append(_message(details))
    for key, alternatives in messages.items():
        has_wrong_part = any(other.startswith((f"{key}[", f"{key}.")) for other in messages)
        if not has_wrong_part:
            yield Problem(key, ", or ".join(dict.fromkeys(alternatives)))


def _key(details: ErrorDetails, section: str) -> str:
    key = section
    for part in details["loc"]:
        if isinstance(part, int):
            key += f"[{part + 1}]"
        elif not UNION_BRANCH.match(part):
            key += f".{part}"
    return key.lstrip(".")


def _message(details: ErrorDetails) -> str:
    if details["type"] == "missing":
        return "is required"
    if details["type"] == "extra_forbidden":
        return _unknown_key(str(details["loc"][-1]))
    return details["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("a valid ", "a ")


def _unknown_key(name: str) -> str:
    known = all_keys()
    if name in known:
        return "does not belong in this section"
    if similar := difflib.get_close_matches(name, known, n=1):
        return f"is not a setting; did you mean {similar[0]}?"
    return "is not a setting"

"""A series' id: one column's text as it is, or several joined by "/". In a total or a shared driver, * is "any"."""

import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote

ANY = "*"


def tidy(text: str) -> str:
    """One Unicode form, and one plain space for any run of spaces, tabs or line breaks inside it."""
    composed = unicodedata.normalize("NFC", text)
    visible = composed.replace("\u200b", "").replace("\ufeff", "")
    return " ".join(visible.split())


def join(parts: Sequence[str | None]) -> str:
    """The id of these values of the id columns. None stands for any value."""
    if len(parts) == 1:
        return ANY if parts[0] is None else parts[0]
    return "/".join(map(_escaped, parts))


def _escaped(part: str | None) -> str:
    if part is None:
        return ANY
    return part.replace("%", "%25").replace("/", "%2F").replace("*", "%2A")


def split(name: str, columns: int) -> list[str | None]:
    """The values that `join` made this id from, in a dataset with so many id columns."""
    if columns <= 1:
        return [name]
    return [None if part == ANY else unquote(part) for part in name.split("/")]


def ancestors(name: str, columns: int, levels: Sequence[int]) -> list[str]:
    """The totals above a series, nearest first. `levels` are the positions of the hierarchy's id columns."""
    parts = split(name, columns)
    # A total that kept every column would be the series itself.
    deepest = min(len(levels), columns - 1)
    totals = []
    for depth in range(deepest, -1, -1):
        kept = levels[:depth]
        totals.append(join([part if position in kept else None for position, part in enumerate(parts)]))
    return totals

"""A series' id: one column's text as it is, or several joined by "/". In a total or a shared driver, * is "any"."""

import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote

ANY = "*"


def tidy(text: str) -> str:
    """One Unicode form, and one plain space for any run of spaces, tabs or line breaks inside it."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def join(parts: Sequence[str | None]) -> str:
    if len(parts) == 1:
        return ANY if parts[0] is None else parts[0]
    return "/".join(ANY if p is None else p.replace("%", "%25").replace("/", "%2F").replace("*", "%2A") for p in parts)


def split(name: str, columns: int) -> list[str | None]:
    if columns <= 1:
        return [name]
    return [None if part == ANY else unquote(part) for part in name.split("/")]


def ancestors(name: str, columns: int, levels: Sequence[int]) -> list[str]:
    """The totals above a series, nearest first. `levels` are the positions of the hierarchy's id columns."""
    parts = split(name, columns)
    depths = range(min(len(levels), columns - 1), -1, -1)
    return [join([part if i in levels[:depth] else None for i, part in enumerate(parts)]) for depth in depths]

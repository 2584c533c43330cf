"""Finds a source's files, and fetches each one's bytes."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from batchfc import secrets
from batchfc.config import Source
from batchfc.errors import SourceError

from .limits import MOST_BYTES, TOO_BIG


class StillChanging(Exception):
    """The file changed while it was read, so it is left for the next run."""


@dataclass(frozen=True)
class Located:
    name: str
    """Safe to show and to store."""
    path: Path | None = None

    def signature(self) -> str:
        """Changes whenever the content does. Empty if there is no telling without reading it."""
        if self.path is None:
            return ""
        stat = self.path.stat()
        return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def natural(name: str) -> list[str | int]:
    """A sort key that puts part2 before part10."""
    return [int(part) if i % 2 else part.casefold() for i, part in enumerate(re.split(r"([0-9]+)", name))]


def locate(pattern: str, folder: Path) -> list[Located]:
    if "://" in pattern:
        return [Located(secrets.public_url(pattern))]
    pattern = os.path.expanduser(pattern)
    names = [pattern] if (folder / pattern).is_file() else glob.glob(pattern, root_dir=folder, recursive=True)
    # Office leaves a ~$ file beside any workbook that is open.
    found = [
        Located(name, folder / name)
        for name in names
        if (folder / name).is_file() and not Path(name).name.startswith("~$")
    ]
    if not found:
        raise SourceError(f"{pattern}: there is no such file in {folder}. Put it there, or correct the config.")
    return sorted(found, key=lambda one: (natural(one.name), one.name))


def fetch(file: Located, source: Source) -> bytes:
    if file.path is None:
        from batchfc import web

        try:
            return web.request("GET", source.source, MOST_BYTES, source.headers)
        except web.WebError as error:
            raise SourceError(f"it cannot be fetched: {error}") from None
    try:
        before = file.signature()
        if file.path.stat().st_size > MOST_BYTES:
            raise SourceError(TOO_BIG)
        data = file.path.read_bytes()
    except OSError as error:
        raise SourceError(f"it cannot be read: {error.strerror}") from None
    if file.signature() != before:
        raise StillChanging
    return data

"""Finds a source's files, and fetches each one's bytes."""

import glob
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from batchfc.config import Config, Source
from batchfc.config.fields import seconds
from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_BYTES, TOO_BIG
from batchfc.util import secrets
from batchfc.util.deadline import NoAnswer, within
from batchfc.util.wording import duration

Result = TypeVar("Result")

# What browsers, upload tools and editors add to the name of a file that is not finished, or is only their copy.
UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".uploading", ".tmp", ".temp", ".swp", "~")
# Office leaves such a file beside any workbook that is open.
OFFICE_LOCK = "~$"

# Unless a source has a `timeout`, it gets this many seconds, or this share of the run's limit if that is less.
MAX_DEFAULT_TIMEOUT = 30 * 60
SHARE_OF_TIME_LIMIT = 0.25


class StillChanging(Exception):
    """The file changed while it was read, so it is left for the next run."""


@dataclass(frozen=True)
class Located:
    """A file or a download that a source stands for."""

    name: str
    """Safe to show and to store."""
    path: Path | None = None
    """None for a download."""
    signature: str = ""
    """Changes whenever the content does. Empty if there is no telling without reading it."""

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "Located":
        return cls(name or path.name, path, _signature(path))

    def has_changed(self) -> bool:
        return self.path is not None and _signature(self.path) != self.signature


def _signature(path: Path) -> str:
    try:
        stat = path.stat()
    except OSError:
        return ""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


@cache
def natural(name: str) -> tuple[str | int, ...]:
    """A sort key that puts part2 before part10."""
    # Text and digits alternate, beginning with text.
    parts = re.split(r"([0-9]+)", name)
    return tuple(int(part) if i % 2 else part.casefold() for i, part in enumerate(parts))


def time_allowed(config: Config, source: Source) -> float:
    """In seconds. By default little enough that the other datasets still run within the run's own limit."""
    if source.timeout:
        return seconds(source.timeout)
    return min(MAX_DEFAULT_TIMEOUT, SHARE_OF_TIME_LIMIT * seconds(config.schedule.time_limit))


def locate(pattern: str, folder: Path, allowed: float = MAX_DEFAULT_TIMEOUT) -> list[Located]:
    """The files that a path, glob or URL stands for, in the order in which they are loaded."""
    if "://" in pattern:
        return [Located(secrets.public_url(pattern))]
    pattern = os.path.expanduser(pattern)
    try:
        found = _within(allowed, partial(_matching_files, pattern, folder))
    except (OSError, SourceError) as error:
        raise SourceError(f"{pattern}: {getattr(error, 'strerror', error)}.") from None
    if not found:
        raise SourceError(f"{pattern}: there is no such file in {folder}. Put it there, or correct the config.")
    return sorted(found, key=lambda file: (natural(file.name), file.name))


def _matching_files(pattern: str, folder: Path) -> list[Located]:
    if (folder / pattern).is_file():
        return [Located.at(folder / pattern, pattern)]
    unwanted = tuple(ending for ending in UNFINISHED if not pattern.lower().endswith(ending))
    files = []
    for name in glob.glob(pattern, root_dir=folder, recursive=True):
        path = folder / name
        is_unwanted = name.lower().endswith(unwanted) or path.name.startswith(OFFICE_LOCK)
        if path.is_file() and not is_unwanted:
            files.append(Located.at(path, name))
    return files


def fetch(file: Located, source: Source, allowed: float = MAX_DEFAULT_TIMEOUT) -> bytes:
    if file.path is None:
        return _download(source, allowed)
    try:
        data = _within(allowed, partial(_read, file.path))
    except OSError as error:
        if file.has_changed():
            raise StillChanging from None
        raise SourceError(f"it cannot be read: {error.strerror}") from None
    if file.has_changed():
        raise StillChanging
    return data


def _download(source: Source, allowed: float) -> bytes:
    from batchfc.util import web

    try:
        return web.request("GET", source.source, MAX_BYTES, source.headers, seconds=allowed)
    except web.WebError as error:
        raise SourceError(f"it cannot be fetched: {error}") from None


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise SourceError(TOO_BIG)
    return path.read_bytes()


def _within(allowed: float, work: Callable[[], Result]) -> Result:
    try:
        return within(allowed, work)
    except NoAnswer:
        message = f"its drive did not answer in {duration(allowed)}; check the drive, or raise `timeout`"
        raise SourceError(message) from None

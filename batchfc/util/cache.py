"""Keeps between runs what is slow to make and follows from the installed software alone. It may be deleted any time."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .packing import fingerprint


def cache_home() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache"), "batchfc")


def cached(make: Callable[[], bytes], *key: object) -> bytes:
    """What `make` gives. `key` is all that it depends on. Where nothing can be written, it is made each time."""
    path = cache_home() / "report" / fingerprint(*key)
    with suppress(OSError):
        return path.read_bytes()
    data = make()
    with suppress(OSError):
        _keep(path, data)
    return data


def _keep(path: Path, data: bytes) -> None:
    """The file appears whole or not at all, also when several runs write it at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        with unfinished.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)

"""The numba decorators, and where compiled code is kept."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from batchfc.util.cache import cache_home

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def _cache_folder() -> str | None:
    # numba notices a change to a kernel's own file only, so the folder is named after all the kernels' source.
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = cache_home() / hashlib.sha256(source).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


CACHE_FOLDER = _cache_folder()


def compiled(function: Kernel, **options: Any) -> Kernel:
    """Compile on first call, and keep the result on disk where a folder is writable."""
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = CACHE_FOLDER
    try:
        options |= {"cache": CACHE_FOLDER is not None, "error_model": "numpy", "no_cfunc_wrapper": True}
        return cast(Kernel, numba.njit(**options)(function))
    finally:
        config.CACHE_DIR = users_folder


def in_place(function: Kernel) -> Kernel:
    """For a kernel that makes no array. It skips reference counting, which on a short series outweighs the sums."""
    return compiled(function, _nrt=False)


def inlined(function: Kernel) -> Kernel:
    """Compile as part of each caller.

    It is for a step of a hot loop, and for a kernel that takes another as an argument, whose callers numba could not
    otherwise cache.
    """
    return cast(Kernel, numba.njit(inline="always", error_model="numpy")(function))

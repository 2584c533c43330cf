"""Holds numerical libraries to one thread. More would fight the other workers, and change the results' last bits."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    return _libraries(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """Looking for them is slow, and only an import brings a new one."""
    return ThreadpoolController()

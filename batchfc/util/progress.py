"""How long work reports its progress. The command line supplies bars or log lines; by default it is silent."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]
"""Is called with the number of items that were just finished."""
Progress: TypeAlias = Callable[[str, int], AbstractContextManager[Advance]]
"""Is called with a description of the work and its number of items."""


@contextmanager
def silent(description: str, total: int) -> Iterator[Advance]:
    yield lambda done: None

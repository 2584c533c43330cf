"""Bounds the wait for work that may block for good, as on a network drive or a server that has gone away."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


class NoAnswer(Exception):
    pass


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """After that many seconds it raises NoAnswer, and leaves the work behind on a thread of its own."""
    outcome: Future[Result] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    if not wait([outcome], timeout=min(seconds, threading.TIMEOUT_MAX)).done:
        raise NoAnswer
    return outcome.result()

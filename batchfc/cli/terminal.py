"""Output: data on stdout, and on stderr progress bars for a terminal or plain log lines for anything else."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from batchfc.util import secrets
from batchfc.util.progress import Advance

log = logging.getLogger("batchfc")

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """Without secrets, and without the control characters by which a series' name could drive the terminal."""
    return CONTROLS.sub("?", secrets.scrub(text))


def say(text: str) -> None:
    print(printable(text), flush=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, as a progress bar replaces it to keep lines above itself.
        try:
            print(printable(self.format(record)), file=sys.stderr, flush=True)
        except OSError:
            # A log on a full disk must not stop the run from mailing about it.
            return


def start_logging() -> None:
    handler = _Handler()
    layout = "%(message)s" if sys.stderr.isatty() else "%(asctime)s %(levelname)s %(message)s"
    handler.setFormatter(logging.Formatter(layout, "%Y-%m-%dT%H:%M:%S%z"))
    log.handlers = [handler]
    log.propagate = False
    log.setLevel(logging.INFO)
    # Its warnings about retries quote the URL, which may be a secret.
    logging.getLogger("urllib3").setLevel(logging.ERROR)


def progress(description: str, total: int) -> AbstractContextManager[Advance]:
    show = _progress_bar if sys.stderr.isatty() else _progress_lines
    return show(description, total)


@contextmanager
def _progress_bar(description: str, total: int) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(description, total=total)
        yield lambda done: bars.advance(task, done)


@contextmanager
def _progress_lines(description: str, total: int) -> Iterator[Advance]:
    finished = 0
    logged_at = time.monotonic()

    def advance(done: int) -> None:
        nonlocal finished, logged_at
        finished += done
        if finished == total or time.monotonic() - logged_at > SECONDS_BETWEEN_LINES:
            log.info("%s, %d of %d", description, finished, total)
            logged_at = time.monotonic()

    yield advance

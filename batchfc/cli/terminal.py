"""Output: data on stdout, and on stderr progress bars for a terminal or plain log lines for anything else."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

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
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    # Its warnings about retries quote the URL, which may be a secret.
    logging.getLogger("urllib3").setLevel(logging.ERROR)


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    if sys.stderr.isatty():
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
        return
    count, last = 0, time.monotonic()

    def advance(done: int) -> None:
        nonlocal count, last
        count += done
        if count == total or time.monotonic() - last > SECONDS_BETWEEN_LINES:
            log.info("%s, %d of %d", description, count, total)
            last = time.monotonic()

    yield advance

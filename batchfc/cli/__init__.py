"""The command line: parse, call, print."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from batchfc.errors import BatchfcError
from batchfc.util.process import tune

from .terminal import log, start_logging


def guarded(command: Callable[[], Any]) -> NoReturn:
    """Runs a command as the whole process, and exits.

    An expected failure is its message and an exit status. Any other keeps its traceback, less the secrets.
    """
    start_logging()
    # Exiting by an exception lets `finally` blocks run. The status is the one that a shell gives for a signal.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        command()
    except BatchfcError as error:
        log.error("%s", error)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python's last flush of stdout would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        log.exception("An unexpected error, which is a fault in batchfc")
        sys.exit(1)
    sys.exit(0)


def main() -> None:
    tune()
    from .commands import app

    guarded(lambda: app(prog_name="batchfc"))

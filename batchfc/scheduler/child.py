"""One scheduled run. The config comes on stdin, as the file may by now hold a broken edit."""

import sys
from pathlib import Path

from batchfc.cli import guarded
from batchfc.cli.options import conclude
from batchfc.cli.terminal import progress
from batchfc.util.process import tune


def scheduled_run() -> None:
    # Only here, so that the process is tuned before they load.
    from batchfc.config.load import parse
    from batchfc.run import run

    path, *datasets = sys.argv[1:]
    config = parse(sys.stdin.buffer.read().decode(), Path(path))
    conclude(run(config, datasets, progress=progress))


if __name__ == "__main__":
    tune()
    guarded(scheduled_run)

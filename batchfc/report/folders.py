"""The report's folders. A new report takes the place of `latest` whole, on file systems with links or without."""

import os
import shutil
import tempfile
from pathlib import Path

LATEST = "latest"
PREFIX = ".site-"
NEXT = ".next"
"""The link that is about to become LATEST."""


def new_folder(root: Path) -> Path:
    """An empty folder for a report. Of the others only the latest stays, for whoever is reading it now."""
    previous = (root / LATEST).resolve()
    for old in [*root.glob(f"{PREFIX}*"), *root.glob(NEXT)]:
        if old.is_symlink():
            old.unlink()
        elif old.resolve() != previous:
            shutil.rmtree(old)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=root))
    folder.chmod(root.stat().st_mode)
    return folder


def make_latest(folder: Path) -> None:
    latest = folder.with_name(LATEST)
    successor = folder.with_name(NEXT)
    try:
        successor.symlink_to(folder.name)
    except OSError:
        successor = folder
    # A folder cannot be replaced in one step. It is one where there are no links, or after a restore from a backup.
    if os.path.lexists(latest) and not (latest.is_symlink() and successor.is_symlink()):
        latest.rename(folder.with_name(f"{folder.name}-replaced"))
    successor.replace(latest)


def write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)

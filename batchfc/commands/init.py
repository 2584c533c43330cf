"""Writes a first config: for the example data, or inferred from the user's file."""

import os
import re
import shutil
from datetime import datetime
from pathlib import Path
from typing import Any

from batchfc.config import Source
from batchfc.errors import SourceError, UsageError
from batchfc.periods.frequency import frequency_named
from batchfc.util import shipped
from batchfc.util.packing import to_json

COMMENTS = {
    "source": 'A glob such as "exports/*.csv" reads many files.',
    "horizon": "How many periods to forecast.",
    "frequency": "From the spacing of the dates.",
    "sheet": "The part with the most data.",
    "layout": "One column a period.",
    "time": "The dates. A number is a column's position.",
    "id": "What tells the series apart.",
    "value": "What to forecast. In a list, each column is a series.",
    "aggregate": 'Several rows share a period. Use "mean" or "last" if they do not add up.',
    "load": 'Each file is the whole truth for its dates. Use "append" if it holds only new rows.',
    "stamp": "Hours run to 24:00, so each marks the end of its hour.",
}


def init(path: Path, file: Path | None, now: datetime) -> Path:
    folder, template = path.parent, (shipped.ROOT / "config.toml").read_text(encoding="utf-8")
    if path.exists():
        raise UsageError(f"{path} exists already. Move it away, or name another folder.")
    example = {} if file else {folder / "example" / one.name: one for one in (shipped.ROOT / "example").iterdir()}
    for target, source in example.items():
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise UsageError(f"{target} exists already. Move it away, or name another folder.")
    if file:
        # The example's own dataset gives way to the user's; its comments before and after stay.
        start, end = template.index("[datasets."), template.index("# [schedule]")
        template = template[:start] + _dataset(folder, file, now) + template[end:]
    try:
        for target in (path, *example):
            target.parent.mkdir(parents=True, exist_ok=True)
        for target, source in example.items():
            shutil.copyfile(source, target)
        path.write_text(template, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    return path


def _dataset(folder: Path, file: Path, now: datetime) -> str:
    from batchfc.ingest.parsing.infer import infer
    from batchfc.ingest.sources.locations import Located, fetch

    try:
        found = infer(fetch(Located.at(file), Source(source=str(file))), now)
    except SourceError as error:
        raise SourceError(f"{file}: {error}. Run `batchfc init` alone for a config to fill in by hand.") from None
    inside = file.resolve().is_relative_to(folder.resolve())
    source = os.path.relpath(file.resolve(), folder.resolve()) if inside else str(file.resolve())
    horizon = frequency_named(found["frequency"]).usual_horizon
    settings = {"source": source, "frequency": found["frequency"], "horizon": horizon} | found
    name = re.sub(r"[^a-z0-9]+", "_", file.name.partition(".")[0].lower()).strip("_") or "data"
    lines = [f"# {COMMENTS[key]}\n{key} = {_toml(key, value)}" for key, value in settings.items()]
    return "\n".join([f"[datasets.{name}]", *lines]) + "\n\n"


def _toml(key: str, value: Any) -> str:
    """JSON's strings, numbers and lists are TOML too."""
    if not isinstance(value, list):
        return to_json(value).replace("\x7f", "\\u007f")
    items = [_toml(key, item) for item in value]
    if len(items) == 1 and key != "value":
        return items[0]
    return (
        f"[{', '.join(items)}]"
        if len("".join(items)) < 80
        else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
    )

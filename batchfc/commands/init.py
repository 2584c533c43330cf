"""Writes a first config: for the example data, or inferred from the user's file."""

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
    "aggregate": 'Several rows share a period. Use "mean", "last", "max" or "min" if they do not add up.',
    "load": 'Each file is the whole truth for its dates. Use "append" if it holds only new rows.',
    "stamp": "Hours run to 24:00, so each marks the end of its hour.",
}
# A list whose items are longer than this together gets a line for each.
MAX_INLINE_CHARACTERS = 80


def init(path: Path, file: Path | None, now: datetime) -> Path:
    """Writes a config at `path`: one that reads `file`, or without a file the example's, along with its data."""
    if path.exists():
        raise _exists_already(path)
    text = (shipped.ROOT / "config.toml").read_text(encoding="utf-8")
    if file:
        text = _with_dataset(text, _inferred_dataset(path.parent, file, now))
    try:
        if not file:
            _copy_example(path.parent / "example")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    return path


def _exists_already(path: Path) -> UsageError:
    return UsageError(f"{path} exists already. Move it away, or name another folder.")


def _copy_example(folder: Path) -> None:
    """Nothing is copied if that would overwrite a file with other content."""
    sources = list((shipped.ROOT / "example").iterdir())
    for source in sources:
        target = folder / source.name
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise _exists_already(target)
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        shutil.copyfile(source, folder / source.name)


def _with_dataset(example_config: str, dataset: str) -> str:
    """The example's config with this dataset in place of its own. The comments before and after it stay."""
    start = example_config.index("[datasets.")
    end = example_config.index("# [schedule]")
    return example_config[:start] + dataset + example_config[end:]


def _inferred_dataset(folder: Path, file: Path, now: datetime) -> str:
    """The TOML table of a dataset that reads this file, with a comment on each key."""
    from batchfc.ingest.parsing.infer import infer
    from batchfc.ingest.sources.locations import Located, fetch

    try:
        inferred = infer(fetch(Located.at(file), Source(source=str(file))), now)
    except SourceError as error:
        raise SourceError(f"{file}: {error}. Run `batchfc init` alone for a config to fill in by hand.") from None
    settings = {
        "source": _path_from(folder, file),
        "frequency": inferred["frequency"],
        "horizon": frequency_named(inferred["frequency"]).usual_horizon,
        **inferred,
    }
    lines = [f"[datasets.{_dataset_name(file)}]"]
    for key, value in settings.items():
        # A list of one column means the same as that column, but for `value`, where its header then names the series.
        if isinstance(value, list) and len(value) == 1 and key != "value":
            value = value[0]
        lines.append(f"# {COMMENTS[key]}")
        lines.append(f"{key} = {_toml(value)}")
    return "\n".join(lines) + "\n\n"


def _path_from(folder: Path, file: Path) -> str:
    """Relative if the file is inside the folder, and otherwise absolute."""
    folder = folder.resolve()
    file = file.resolve()
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _dataset_name(file: Path) -> str:
    stem = file.name.partition(".")[0].lower()
    return re.sub(r"[^a-z0-9]+", "_", stem).strip("_") or "data"


def _toml(value: Any) -> str:
    if not isinstance(value, list):
        # JSON's strings and numbers are TOML too, but for the character DEL, which TOML wants escaped.
        return to_json(value).replace("\x7f", "\\u007f")
    items = [_toml(item) for item in value]
    if sum(len(item) for item in items) < MAX_INLINE_CHARACTERS:
        return f"[{', '.join(items)}]"
    lines = [f"    {item}," for item in items]
    return "\n".join(["[", *lines, "]"])

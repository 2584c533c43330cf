"""What a backtest compares. Each contender is a config, which makes a first run at every cutoff."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from batchfc.commands.in_memory import config_of, for_publishing
from batchfc.config import Config
from batchfc.config.consistency import RESERVED_MODEL_NAMES
from batchfc.config.load import load
from batchfc.domain.names import COMBINED, PUBLISHED
from batchfc.errors import UsageError
from batchfc.ingest.sources.cells import Table
from batchfc.models import Model

SHARED_SETTINGS = ("horizon", "levels", "quantiles")
"""Another config gets the dataset's, so that its scores are of the same things."""


class Contender(NamedTuple):
    name: str
    config: Config
    model: str | None = None
    """The model that it runs on its own, on the dataset's sources. None for a config that reads its own."""
    tables: Mapping[str, Table] | None = None
    """Each stands in for the source of that name."""


def chosen_dataset(config: Config, name: str | None) -> str:
    """It need not be named if the config has only one."""
    names = config.chosen([] if name is None else [name])
    if len(names) > 1:
        raise UsageError(f"Name the dataset to backtest. The config has {', '.join(names)}.")
    return names[0]


def as_published(config: Config, dataset: str, with_challengers: bool) -> Contender:
    return Contender(PUBLISHED, config if with_challengers else for_publishing(config, dataset))


def each_on_its_own(config: Config, dataset: str, models: Mapping[str, dict[str, Any]]) -> list[Contender]:
    """For each model, the dataset as it would be with no other.

    `models` are `[models.NAME]` tables. An empty one stands for the config's model, or the kind, of that name.
    """
    extended = config.model_copy(update={"models": config.models | _new_models(config, dataset, models)})
    return [
        Contender(name, for_publishing(extended, dataset, models=[name], publish=COMBINED), name) for name in models
    ]


def _new_models(config: Config, dataset: str, models: Mapping[str, dict[str, Any]]) -> dict[str, Model]:
    """Those that the config does not have, checked as if it had."""
    names = [name for name, table in models.items() if table or name not in config.models]
    if not names:
        return {}
    settings = config.datasets[dataset]
    naming_them = {"source": "-", "frequency": settings.frequency, "horizon": settings.horizon, "models": names}
    tables = {name: table for name, table in models.items() if table}
    try:
        return config_of(dataset, naming_them, config.folder, "The choice of models", models=tables).models
    except UsageError as error:
        of_the_config = f"\nThe config's own models are {', '.join(config.models)}." if config.models else ""
        raise UsageError(f"{error}{of_the_config}") from None


def other_config(
    config: Config, dataset: str, name: str, other: Config, tables: Mapping[str, Table] | None = None
) -> Contender:
    if name in RESERVED_MODEL_NAMES:
        raise UsageError(f"{name!r} is reserved for one of batchfc's forecasts. Give the other config another name.")
    if dataset not in other.datasets:
        raise UsageError(f"{name} has no dataset {dataset!r}. It has {', '.join(other.datasets)}.")
    shared = {key: getattr(config.datasets[dataset], key) for key in SHARED_SETTINGS}
    return Contender(name, for_publishing(other, dataset, **shared), tables=tables)


def config_files(config: Config, dataset: str, paths: Sequence[Path]) -> list[Contender]:
    """Each goes by its file's name, or by its path where that would not tell it from the others."""
    stems = [path.stem for path in [*paths, config.file] if path]
    names = [path.stem if stems.count(path.stem) == 1 else str(path) for path in paths]
    return [other_config(config, dataset, name, load(path)) for name, path in zip(names, paths, strict=True)]

"""Everything about a dataset's run that a worker needs, and which models each kind of series gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from batchfc.config import Config
from batchfc.config.stages import FIT, settings_version
from batchfc.domain.batch import COMBINED
from batchfc.models import Model
from batchfc.models.base import GlobalModel
from batchfc.models.pooled import MAX_STEPS
from batchfc.periods.calendar import Calendar
from batchfc.store.datasets import StoredDataset
from batchfc.util.packing import fingerprint

from .cutoffs import Cutoff
from .preprocess.regressors import Timeline, build_timeline

BASELINE, FALLBACK = "seasonal_naive", "naive"
POOLED = ["pooled_ridge", "pooled_forest"]
ENOUGH_TO_POOL = 20
MEMBERS = {
    "hourly": ["arima"],
    "daily": ["ets", "arima", "theta"],
    "business-daily": ["ets", "arima", "theta"],
    "weekly": ["ets", "arima", "ces"],
    "monthly": ["ets", "arima", "theta"],
    "quarterly": ["ets", "arima", "theta", "ces"],
    "yearly": ["arima", "theta", "ces", "drift"],
}


def default_members(calendar: Calendar, horizon: int, series: int) -> tuple[list[str], list[str]]:
    """For dense series, and for sparse ones. A member that a series is too short for sits out by itself."""
    if series >= ENOUGH_TO_POOL and horizon <= 2 * MAX_STEPS:
        return MEMBERS[calendar.frequency.name] + POOLED, ["intermittent", "pooled_rate"]
    return MEMBERS[calendar.frequency.name] + ["theta"] * calendar.frequency.sub_daily, ["intermittent"]


@dataclass
class FitSpec:
    dataset: str
    calendar: Calendar
    models: dict[str, Model]
    """Every model that may run, in the order of a sheet's lines."""
    dense: list[str]
    sparse: list[str]
    publish: str
    levels: list[float]
    bounds: tuple[float | None, float | None]
    retire_after: int
    known_drivers: list[str]
    timeline: Timeline
    cutoffs: list[Cutoff] = field(default_factory=list)
    """Oldest first. The last is the forecast that becomes current."""

    @cached_property
    def signatures(self) -> dict[str, str]:
        """A state is reused only under the settings that made it."""
        return {name: fingerprint(type(model).__name__, model)[:8] for name, model in self.models.items()}

    @property
    def pooled(self) -> dict[str, GlobalModel]:
        return {name: model for name, model in self.models.items() if isinstance(model, GlobalModel)}

    def members(self, sparse: bool) -> list[str]:
        return self.sparse if sparse else self.dense

    def running(self, sparse: bool) -> list[str]:
        return list(dict.fromkeys([*self.members(sparse), BASELINE, *[self.publish] * (self.publish in self.models)]))


def fit_version(config: Config, dataset: StoredDataset) -> str:
    """Changes when earlier backtests no longer describe how the dataset is forecast."""
    settings = config.datasets[dataset.name]
    used = [*(settings.models or config.models), settings.publish]
    models = {name: [type(model).__name__, model] for name in used if (model := config.models.get(name)) is not None}
    return fingerprint(settings_version(settings, FIT), models, dataset.facts.restated)


def history_needed(config: Config, name: str, calendar: Calendar) -> int:
    settings, frequency = config.datasets[name], calendar.frequency
    has_effects = settings.all_drivers or settings.holidays or settings.events or not calendar.frequency.sub_daily
    return frequency.effects_window if has_effects else frequency.fit_window


def build_setup(
    config: Config,
    name: str,
    calendar: Calendar,
    plans: Mapping[str, Any],
    first: int,
    cutoffs: list[Cutoff],
    series: int,
) -> FitSpec:
    """`first` is the dataset's first period, and `series` how many it has."""
    settings = config.datasets[name]
    listed = list(dict.fromkeys(settings.models or []))
    dense, sparse = (listed, listed) if listed else default_members(calendar, settings.horizon, series)
    names = [*dense, *sparse, *[settings.publish] * (settings.publish != COMBINED), BASELINE, FALLBACK]
    first = max(first, cutoffs[0].period - settings.retirement - history_needed(config, name, calendar))
    last = max(cutoff.period + cutoff.steps for cutoff in cutoffs)
    return FitSpec(
        name,
        calendar,
        {model: config.model(model) for model in names},
        dense,
        sparse,
        settings.publish,
        settings.all_levels,
        (settings.bounds.min, settings.bounds.max),
        settings.retirement,
        settings.known_drivers,
        build_timeline(calendar, min(first, last), last, settings.holidays, plans.get("events", [])),
        cutoffs,
    )

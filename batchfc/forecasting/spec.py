"""Everything about a dataset's run that a worker needs, and which models each kind of series gets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from batchfc.config import Config, Dataset
from batchfc.config.dataset import Bounds
from batchfc.domain.batch import Bands
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.names import BASELINE, COMBINED, FALLBACK
from batchfc.domain.panel import Panel
from batchfc.models.base import GlobalModel, Model
from batchfc.models.pooled import MAX_STEPS
from batchfc.periods.frequency import Frequency
from batchfc.util.packing import fingerprint

from .preprocess.regressors import CalendarRegressors, calendar_regressors

BOOSTED = "boosted"
MIN_SERIES_FOR_GLOBAL_MODELS = 20
# Beyond the steps that they learn, global models only repeat their last season.
MAX_HORIZON_FOR_GLOBAL_MODELS = 2 * MAX_STEPS


class Members(NamedTuple):
    """Of the ensemble. One that a series is too short for sits out by itself."""

    regular: list[str]
    intermittent: list[str]


def ensemble_members(settings: Dataset, frequency: Frequency, series_count: int) -> Members:
    if settings.models:
        listed = list(dict.fromkeys(settings.models))
        return Members(listed, listed)
    if not frequency.months:
        return Members([*frequency.members, *frequency.members_without_global, BOOSTED], ["intermittent", BOOSTED])
    if series_count >= MIN_SERIES_FOR_GLOBAL_MODELS and settings.horizon <= MAX_HORIZON_FOR_GLOBAL_MODELS:
        return Members([*frequency.members, "pooled_ridge", "pooled_forest"], ["intermittent", "pooled_rate"])
    return Members([*frequency.members], ["intermittent"])


@dataclass(frozen=True)
class FitSpec:
    dataset: str
    kind: str
    """Of the last forecast: LIVE, or BACKTEST in a replay."""
    models: dict[str, Model]
    """Every model that may run, in the order of a batch's points."""
    members: Members
    has_default_members: bool
    publish: str
    bands: Bands
    bounds: Bounds
    is_percentage: bool
    retire_after: int
    max_history: int
    regressors: CalendarRegressors
    backtests: list[Cutoff]
    """Oldest first."""
    live: Cutoff

    @property
    def frequency(self) -> Frequency:
        return self.regressors.calendar.frequency

    @property
    def cutoffs(self) -> list[Cutoff]:
        return [*self.backtests, self.live]

    @cached_property
    def signatures(self) -> dict[str, str]:
        """A fingerprint of each model's settings."""
        return {name: fingerprint(type(model).__name__, model)[:8] for name, model in self.models.items()}

    @cached_property
    def global_models(self) -> dict[str, GlobalModel]:
        return {name: model for name, model in self.models.items() if isinstance(model, GlobalModel)}

    def members_for(self, intermittent: bool) -> list[str]:
        return self.members.intermittent if intermittent else self.members.regular

    def models_for(self, intermittent: bool) -> list[str]:
        """Those that run for such a series: the members, the baseline and the published model."""
        names = [*self.members_for(intermittent), BASELINE]
        if self.publish != COMBINED:
            names.append(self.publish)
        return list(dict.fromkeys(names))


def build_spec(
    config: Config, panel: Panel, members: Members, kind: str, backtests: list[Cutoff], live: Cutoff, first_period: int
) -> FitSpec:
    """`first_period` is the earliest of any series that takes part."""
    settings = config.datasets[panel.name]
    cutoffs = [*backtests, live]
    max_history = panel.calendar.frequency.effects_window
    last = max(cutoff.period + cutoff.steps for cutoff in cutoffs)
    first = max(first_period, cutoffs[0].period - settings.periods_to_retire - max_history)
    regressors = calendar_regressors(
        panel.calendar, min(first, last), last, settings.holidays, panel.adjustments.events
    )
    names = [*members.regular, *members.intermittent, settings.publish, BASELINE, FALLBACK]
    return FitSpec(
        dataset=panel.name,
        kind=kind,
        models={name: config.model(name) for name in names if name != COMBINED},
        members=members,
        has_default_members=not settings.models,
        publish=settings.publish,
        bands=Bands(settings.all_levels, sorted(set(settings.quantiles))),
        bounds=settings.bounds,
        is_percentage=panel.is_percentage,
        retire_after=settings.periods_to_retire,
        max_history=max_history,
        regressors=regressors,
        backtests=backtests,
        live=live,
    )

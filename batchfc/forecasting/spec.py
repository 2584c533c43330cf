"""Everything about a dataset's run that a worker needs, and which models each kind of series gets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from batchfc.config import Config, Dataset
from batchfc.config.dataset import Bounds
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.names import BASELINE, COMBINED, FALLBACK
from batchfc.domain.panel import Panel
from batchfc.models.base import GlobalModel, Model
from batchfc.models.pooled import MAX_STEPS
from batchfc.periods.frequency import Frequency
from batchfc.util.packing import fingerprint

from .preprocess.profile import INTERMITTENT, OFF_SEASON
from .preprocess.regressors import CalendarRegressors, calendar_regressors

MIN_SERIES_FOR_GLOBAL_MODELS = 20
# Beyond the steps that they learn, global models only repeat their last season.
MAX_HORIZON_FOR_GLOBAL_MODELS = 2 * MAX_STEPS


class Members(NamedTuple):
    """Of the ensemble. One that a series is too short for sits out by itself."""

    regular: list[str]
    intermittent: list[str]
    off_season: list[str]


def ensemble_members(settings: Dataset, frequency: Frequency, series_count: int) -> Members:
    if settings.models:
        listed = list(dict.fromkeys(settings.models))
        return Members(listed, listed, listed)
    if series_count >= MIN_SERIES_FOR_GLOBAL_MODELS and settings.horizon <= MAX_HORIZON_FOR_GLOBAL_MODELS:
        return Members(
            [*frequency.members, "pooled_ridge", "pooled_forest"], ["intermittent", "pooled_rate"], ["off_season"]
        )
    return Members([*frequency.members, *frequency.members_without_global], ["intermittent"], ["off_season"])


@dataclass(frozen=True)
class FitSpec:
    dataset: str
    kind: str
    """Of the last forecast: LIVE, or BACKTEST in a replay."""
    models: dict[str, Model]
    """Every model that may run, in the order of a batch's points."""
    members: Members
    publish: str
    levels: list[float]
    bounds: Bounds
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

    def members_for(self, profile_kind: str) -> list[str]:
        by_kind = {INTERMITTENT: self.members.intermittent, OFF_SEASON: self.members.off_season}
        return by_kind.get(profile_kind, self.members.regular)

    def models_for(self, profile_kind: str) -> list[str]:
        """Those that run for such a series: the members, the baseline and the published model."""
        names = [*self.members_for(profile_kind), BASELINE]
        if self.publish != COMBINED:
            names.append(self.publish)
        return list(dict.fromkeys(names))


def build_spec(
    config: Config, panel: Panel, members: Members, kind: str, backtests: list[Cutoff], live: Cutoff, first_period: int
) -> FitSpec:
    """`first_period` is the earliest of any series that takes part."""
    settings = config.datasets[panel.name]
    cutoffs = [*backtests, live]
    max_history = _history_needed(settings, panel.calendar.frequency)
    last = max(cutoff.period + cutoff.steps for cutoff in cutoffs)
    first = max(first_period, cutoffs[0].period - settings.periods_to_retire - max_history)
    regressors = calendar_regressors(
        panel.calendar, min(first, last), last, settings.holidays, panel.adjustments.events
    )
    names = [*members.regular, *members.intermittent, *members.off_season, settings.publish, BASELINE, FALLBACK]
    return FitSpec(
        dataset=panel.name,
        kind=kind,
        models={name: config.model(name) for name in names if name != COMBINED},
        members=members,
        publish=settings.publish,
        levels=settings.all_levels,
        bounds=settings.bounds,
        retire_after=settings.periods_to_retire,
        max_history=max_history,
        regressors=regressors,
        backtests=backtests,
        live=live,
    )


def _history_needed(settings: Dataset, frequency: Frequency) -> int:
    has_effects = settings.all_drivers or settings.holidays or settings.events or frequency.yearly_harmonics
    return frequency.effects_window if has_effects else frequency.fit_window

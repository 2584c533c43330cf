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
from batchfc.periods.frequency import YEARLY, Frequency
from batchfc.util.packing import fingerprint

from .preprocess.profile import INTERMITTENT, OFF_SEASON
from .preprocess.regressors import CalendarRegressors, calendar_regressors

BOOSTED = "boosted"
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
    regular = list(frequency.members)
    intermittent = ["intermittent"]
    has_many_series = series_count >= MIN_SERIES_FOR_GLOBAL_MODELS
    if has_many_series and settings.horizon <= MAX_HORIZON_FOR_GLOBAL_MODELS and not frequency.sub_hourly:
        regular.append("pooled_ridge")
        # With days and hours, boosted trees do what these would.
        if not frequency.within_a_day:
            regular.append("pooled_forest")
            intermittent.append("pooled_rate")
        if frequency is YEARLY:
            regular.append(BOOSTED)
    else:
        regular += frequency.members_without_global
    if not frequency.months:
        regular.append(BOOSTED)
        intermittent.append(BOOSTED)
    return Members(regular, intermittent, ["off_season"])


@dataclass(frozen=True)
class FitSpec:
    dataset: str
    kind: str
    """Of the last forecast: LIVE, or BACKTEST in a replay."""
    models: dict[str, Model]
    """Every model that may run, in the order of a batch's points."""
    members: Members
    trees_earn_their_share: bool
    """Whether the errors set the weight of the boosted trees. If not, all members weigh the same."""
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
    max_history = panel.calendar.frequency.effects_window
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
        trees_earn_their_share=not settings.models and not panel.calendar.frequency.months,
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

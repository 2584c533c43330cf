"""Everything about a dataset's run that a worker needs, and which models each kind of series gets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from batchfc.config import Config, Dataset
from batchfc.config.dataset import Bounds
from batchfc.config.own_models import Function, Regressor
from batchfc.domain.batch import Bands
from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.names import BASELINE, COMBINED, FALLBACK
from batchfc.domain.panel import Panel
from batchfc.models.base import GlobalModel, Model
from batchfc.models.pooled import MAX_STEPS
from batchfc.periods.frequency import YEARLY, Frequency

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


def contributors(settings: Dataset, members: Members) -> list[str]:
    """The models that run whatever the challengers are. Only these can shape the published forecast."""
    names = [*members.regular, *members.intermittent, *members.off_season, settings.publish, BASELINE, FALLBACK]
    return [name for name in dict.fromkeys(names) if name != COMBINED]


def challengers(settings: Dataset) -> list[str]:
    """Without those that forecast every series anyway."""
    return [name for name in dict.fromkeys(settings.challengers) if name not in (settings.publish, BASELINE)]


@dataclass(frozen=True)
class FitSpec:
    dataset: str
    kind: str
    """Of the last forecast: LIVE, or BACKTEST in a replay."""
    models: dict[str, Model]
    """Every model that may run, in the order of a batch's points. The contributors come first."""
    signatures: dict[str, str]
    """Each model's, taken here, as a worker may not have the files that it depends on."""
    members: Members
    contributors: list[str]
    challengers: list[str]
    """One of them may be a contributor too, as a member is that some kinds of series do not get."""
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
    is_bare: bool = False
    """Whether only the live forecast's steps are wanted, and not its sums, its backtests or its drivers' parts."""

    @property
    def frequency(self) -> Frequency:
        return self.regressors.calendar.frequency

    @property
    def cutoffs(self) -> list[Cutoff]:
        return [*self.backtests, self.live]

    @cached_property
    def global_models(self) -> dict[str, GlobalModel | Regressor]:
        return {name: model for name, model in self.models.items() if isinstance(model, GlobalModel | Regressor)}

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {name: model for name, model in self.models.items() if isinstance(model, Function)}

    def members_for(self, profile_kind: str) -> list[str]:
        by_kind = {INTERMITTENT: self.members.intermittent, OFF_SEASON: self.members.off_season}
        return by_kind.get(profile_kind, self.members.regular)

    def contributors_for(self, profile_kind: str) -> list[str]:
        """Those that run for such a series in any case: the members, the baseline and the published model."""
        names = [*self.members_for(profile_kind), BASELINE]
        if self.publish != COMBINED:
            names.append(self.publish)
        return list(dict.fromkeys(names))

    def models_for(self, profile_kind: str) -> list[str]:
        """Those, and the challengers."""
        challengers = self.challengers
        if self.trees_earn_their_share and profile_kind == OFF_SEASON:
            # The regular members' errors set the weights, on every series that is not intermittent.
            challengers = [name for name in challengers if name not in self.members.regular]
        return list(dict.fromkeys([*self.contributors_for(profile_kind), *challengers]))


def build_spec(
    config: Config, panel: Panel, members: Members, kind: str, backtests: list[Cutoff], live: Cutoff, first_period: int
) -> FitSpec:
    """`first_period` is the earliest that any model may see."""
    settings = config.datasets[panel.name]
    cutoffs = [*backtests, live]
    last = max(cutoff.period + cutoff.steps for cutoff in cutoffs)
    regressors = calendar_regressors(
        panel.calendar, min(first_period, last), last, settings.holidays, panel.adjustments.events
    )
    models = {name: config.model(name) for name in [*contributors(settings, members), *challengers(settings)]}
    return FitSpec(
        dataset=panel.name,
        kind=kind,
        models=models,
        signatures={name: model.signature() for name, model in models.items()},
        members=members,
        contributors=contributors(settings, members),
        challengers=challengers(settings),
        trees_earn_their_share=not settings.models and not panel.calendar.frequency.months,
        publish=settings.publish,
        bands=Bands(settings.all_levels, sorted(set(settings.quantiles))),
        bounds=settings.bounds,
        is_percentage=panel.is_percentage,
        retire_after=settings.periods_to_retire,
        max_history=panel.calendar.frequency.effects_window,
        regressors=regressors,
        backtests=backtests,
        live=live,
    )

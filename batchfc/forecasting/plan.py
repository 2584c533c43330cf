"""What one pass over a dataset has to do: its cutoffs, its models and its chunks of series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from batchfc.config import Config, Dataset
from batchfc.domain.cutoffs import Cutoff, catch_up, error_memory, first_backtests
from batchfc.domain.names import LIVE
from batchfc.domain.panel import Panel
from batchfc.domain.planning_lag import reaching_steps
from batchfc.domain.series import SeriesInfo, is_active
from batchfc.periods.frequency import Frequency

from .past import Past
from .spec import BOOSTED, FitSpec, build_spec, ensemble_members
from .training_schedule import TrainingSchedule

# A small dataset still makes this many chunks, to share among workers.
MIN_CHUNKS = 8
MAX_SERIES_PER_CHUNK = 200
# The features of boosted trees cost little more for several series than for one.
MIN_SERIES_PER_BOOSTED_CHUNK = 8
MAX_STEPS_PER_CHUNK = 400_000
# The first chunk is fitted before workers start, to see whether they would pay, so it is this many times smaller.
FIRST_CHUNK_DIVISOR = 8
MAX_SAMPLED_SERIES = 2000


@dataclass(frozen=True)
class RunPlan:
    settings: Dataset
    panel: Panel
    past: Past
    spec: FitSpec
    begun: list[SeriesInfo]
    """The series that had data by the cutoff, retired ones too, and the launches that are yet to have any."""
    chunks: list[list[SeriesInfo]]
    """Those that are active at any of the cutoffs."""
    checked_to: Mapping[int, int]
    """For each series, the last cutoff that it needs no backtest from."""
    error_memory: int
    trained_at: Mapping[int, int]
    """For each cutoff, the one up to which its global models learn."""

    @property
    def cutoff(self) -> int:
        return self.spec.live.period

    def bare(self) -> "RunPlan":
        """For a forecast that is not stored."""
        return replace(self, spec=replace(self.spec, is_bare=True))

    def bundles(self) -> list[list[int]]:
        """The numbers of the chunks, with those together that are only small so as to be shared among workers."""
        bundles: list[list[int]] = []
        room = 0
        for number, chunk in enumerate(self.chunks):
            if len(chunk) > room:
                bundles.append([])
                room = _max_chunk_size(self.spec)
            bundles[-1].append(number)
            room -= len(chunk)
        return bundles


def spaced(series: Sequence[SeriesInfo], most: int) -> list[SeriesInfo]:
    """Some of the series at even distances, for what is learnt across the dataset."""
    count = min(most, MAX_SAMPLED_SERIES, len(series))
    return [series[i] for i in np.unique(np.linspace(0, len(series) - 1, count).astype(int))]


def plan_run(
    config: Config,
    panel: Panel,
    cutoff: int,
    past: Past,
    kind: str = LIVE,
    refit: bool = True,
    backtests: list[Cutoff] | None = None,
) -> RunPlan:
    """Without `refit` there are no backtests, and the past's fits only predict. `backtests` replace the usual ones."""
    settings = config.datasets[panel.name]
    frequency = panel.calendar.frequency
    begun = panel.series_at(cutoff, settings.periods_to_retire)
    active = active_series(settings, panel, cutoff)

    checked_to = _checked_to(settings, begun, cutoff, past)
    if not refit:
        backtests = []
    elif backtests is None:
        backtests = _usual_backtests(frequency, settings.horizon, cutoff, past, begun, active, checked_to)
    backtests = reaching_steps(backtests, settings.accuracy_steps, cutoff, settings.window, frequency.backtest_periods)
    live = Cutoff(cutoff, settings.horizon, refit)

    trained_at = TrainingSchedule(frequency, active, past.trained_at).of(backtests, live)

    earliest_cutoff = backtests[0].period if backtests else cutoff
    taking_part = [info for info in begun if is_active(info.last, earliest_cutoff, settings.periods_to_retire)]
    likes = {like for name in panel.newcomers for like in panel.likes_of(name)}
    learnt_from = active_series(settings, panel, min(trained_at.values()))
    read = [*taking_part, *learnt_from, *(info for info in begun if info.name in likes)]
    longest_look_back = settings.periods_to_retire + frequency.effects_window
    first_period = min([cutoff, *(info.first for info in read)])
    first_period = max(first_period, min(trained_at.values()) - longest_look_back)
    members = ensemble_members(settings, frequency, len(active))
    spec = build_spec(config, panel, members, kind, backtests, live, first_period)
    chunks = _chunks(taking_part, spec)
    memory = error_memory(frequency, settings.horizon, len(active))
    return RunPlan(settings, panel, past, spec, begun, chunks, checked_to, memory, trained_at)


def active_series(settings: Dataset, panel: Panel, cutoff: int) -> list[SeriesInfo]:
    return [
        info
        for info in panel.series
        if info.first <= cutoff and is_active(info.last, cutoff, settings.periods_to_retire)
    ]


def _usual_backtests(
    frequency: Frequency,
    horizon: int,
    cutoff: int,
    past: Past,
    begun: Sequence[SeriesInfo],
    active: Sequence[SeriesInfo],
    checked_to: Mapping[int, int],
) -> list[Cutoff]:
    """A first run's, or those that catch up on the periods since the last run."""
    if past.cutoff is None:
        first_period = min((info.first for info in begun), default=cutoff)
        backtests = first_backtests(frequency, cutoff, horizon, len(active))
        return [backtest for backtest in backtests if backtest.period >= first_period]
    furthest_behind = min((checked_to[info.key] for info in active), default=cutoff)
    return catch_up(frequency, furthest_behind, cutoff, horizon)


def _checked_to(settings: Dataset, series: Sequence[SeriesInfo], cutoff: int, past: Past) -> dict[int, int]:
    """A late series that catches up has its missed periods checked too, unless totals tie it to the others."""
    if past.cutoff is None:
        return {}
    if settings.hierarchy:
        return {info.key: past.cutoff for info in series}
    origins = past.origins()
    checked_to = {}
    for info in series:
        last_origin = origins.get(info.key, past.cutoff)
        has_skipped_periods = min(info.last, cutoff) > last_origin + 1
        checked_to[info.key] = last_origin if has_skipped_periods else cutoff
    return checked_to


def _chunks(series: list[SeriesInfo], spec: FitSpec) -> list[list[SeriesInfo]]:
    """They do not depend on the challengers, as a series' neighbours can change the last bits of its forecast."""
    by_sharing = len(series) // MIN_CHUNKS
    if BOOSTED in spec.contributors:
        by_sharing = max(by_sharing, MIN_SERIES_PER_BOOSTED_CHUNK)
    size = max(1, min(by_sharing, _max_chunk_size(spec)))
    first_size = max(size // FIRST_CHUNK_DIVISOR, 1)
    bounds = [0, *range(first_size, len(series), size), len(series)]
    return [series[begin:end] for begin, end in pairwise(bounds) if begin < end]


def _max_chunk_size(spec: FitSpec) -> int:
    by_memory = MAX_STEPS_PER_CHUNK // sum(cutoff.steps for cutoff in spec.cutoffs)
    return min(by_memory, MAX_SERIES_PER_CHUNK)

"""One pass over a track's forecasts: scores them against the actuals as they now stand, and applies the rules."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from batchfc.config import Dataset
from batchfc.domain.alerts import MIN_WATCHED_PERIODS
from batchfc.domain.cutoffs import MAX_CHECKS
from batchfc.domain.labels import series_label
from batchfc.domain.names import BACKTEST, LIVE
from batchfc.domain.states import MonitorState, ValueAdded
from batchfc.store import accuracy, alerts, comparisons, forecasts, history, series, shocks, vintages
from batchfc.store.bulk import batches
from batchfc.store.comparisons import Lead
from batchfc.store.datasets import StoredDataset
from batchfc.store.vintages import Track

from . import absences, challengers, data_rules, forecast_rules, quality, zero_runs
from .drift_alerts import DriftWatch
from .findings import Finding, settle
from .outlook_gaps import OutlookGaps
from .quality import RECENT_PERIODS, QualityWatch
from .rivals import Rivals
from .scoring import Scoring, Share, external_versions

RULES = (
    *alerts.DRIFT_RULES,
    *quality.RULES,
    *absences.RULES,
    *forecast_rules.RULES,
    *data_rules.RULES,
    *challengers.RULES,
    zero_runs.RULE,
)

# Series are read in chunks: large enough to be quick, and small enough to bound memory.
MIN_SERIES_PER_CHUNK = 10
MAX_SERIES_PER_CHUNK = 1000
MAX_STEPS_PER_CHUNK = 400_000
# Until half the recent errors are the job's own, the quality rules would judge the backtests of a younger dataset.
MIN_PERIODS_MONITORED = RECENT_PERIODS // 2


def periods_reviewed(settings: Dataset) -> int:
    """How many periods, up to each new one, the accuracy figures and the detectors need."""
    return max(settings.window, MIN_WATCHED_PERIODS)


class Review:
    def __init__(
        self, connection: Connection, dataset: StoredDataset, settings: Dataset, track: Track, cutoff: int
    ) -> None:
        self.connection = connection
        self.dataset = dataset
        self.settings = settings
        self.track = track
        self.cutoff = cutoff
        self.panel = history.panel(history.on(connection), dataset)
        # As they stood at the cutoff, which in a replay is before the end of the data.
        self.series = [info._replace(last=min(info.last, cutoff)) for info in self.panel.series if info.first <= cutoff]

        state = track.monitor_state
        self.is_first_review = state.checked_to is None
        self.checked_to = cutoff - 1 if state.checked_to is None else state.checked_to
        self.began = cutoff if state.began is None else state.began
        self.first_new = min(self.checked_to + 1, cutoff)
        self.first = max(self.first_new, cutoff - MAX_CHECKS) - periods_reviewed(settings) + 1

        self.scoring = Scoring(
            dataset,
            settings,
            self.first,
            cutoff,
            vintages=vintages.reaching(connection, track, self.first, made_before=cutoff),
            external=external_versions(connection, dataset.id, settings, self.first, cutoff),
            challengers={name: record.first_cutoff for name, record in track.forecast_state.challengers.items()},
        )
        self.scorer = self.scoring.new_scorer()
        self.rivals = Rivals(connection, self.scoring, track)
        self.drift = DriftWatch(dataset.calendar, settings, self.first, cutoff)
        self.quality = QualityWatch(dataset.calendar, cutoff)
        self.zero_runs = zero_runs.ZeroRunWatch(self.panel, settings, cutoff, state.checked_to)
        self.value_added: dict[str, ValueAdded] = {}

    def run(self, now: datetime, share: Share) -> MonitorState:
        """Stores the accuracy and settles the alerts. Returns what the next review needs to know."""
        accuracy.clear(self.connection, self.track.id)
        comparisons.clear(self.connection, self.track)
        self._go_over_series(share)
        self._save_dataset_accuracy()
        self._save_outlook_gaps()
        if self.track.kind == LIVE:
            shocks.save(self.connection, self.dataset.id, {shock.began: shock.hits for shock in self.drift.shocks})
        leads = self.rivals.finish(self.is_first_review)
        settle(self.connection, self.dataset.id, RULES, list(self._findings(leads)), now, self.track.kind)
        behind = [(info.key, info.last) for info in self.series if self.first <= info.last < self.cutoff]
        return MonitorState(began=self.began, checked_to=self.cutoff, behind=behind, value_added=self.value_added)

    def _go_over_series(self, share: Share) -> None:
        """Stores each series' accuracy and comparisons, and shows its errors to the detectors."""
        with_actuals = [info for info in self.series if info.last >= self.first]
        chunks = batches(with_actuals, _series_per_chunk(self.scoring.steps_per_series))
        jobs = [partial(self.scoring.score, chunk) for chunk in chunks]
        for scored in share(self.connection, jobs, len(with_actuals)):
            accuracy.add(self.connection, self.track.id, scored.scores)
            self.scorer.add(scored.scorer)
            self.rivals.add(scored)
            self.drift.look(scored.errors)
            self.quality.look(scored.errors)
            self.zero_runs.look(scored.actuals)
            self.value_added |= scored.value_added

    def _save_dataset_accuracy(self) -> None:
        track_id = self.track.id
        accuracy.add(self.connection, track_id, self.scorer.dataset_scores())
        since = self.first if self.is_first_review else self.first_new
        accuracy.save_history(self.connection, track_id, since, self.scorer.history(since))
        # When the backtests are made again their history is dropped, and the new ones fill it in.
        if not accuracy.has_history(self.connection, track_id, BACKTEST, before=since):
            earlier = self.scorer.one_step_history(self.first, before=since)
            accuracy.add_history(self.connection, track_id, [scores for scores in earlier if scores.kind == BACKTEST])

    def _save_outlook_gaps(self) -> None:
        if self.track.kind != LIVE:
            return
        vintage = vintages.current(self.connection, self.track)
        gaps = OutlookGaps(self.connection, self.dataset.id, self.settings, self.panel, vintage) if vintage else ()
        comparisons.save_gaps(self.connection, self.dataset.id, gaps)

    def _findings(self, leads: Sequence[Lead]) -> Iterator[Finding]:
        calendar = self.dataset.calendar
        cutoff = self.cutoff
        retire_after = self.settings.periods_to_retire
        active = self.panel.series_at(cutoff, retire_after)
        names = {info.key: series_label(info.name, self.settings) for info in active}

        drift_findings = self._drift_findings()
        yield from drift_findings
        if cutoff - self.began >= MIN_PERIODS_MONITORED:
            yield from self.quality.findings(self.drift.drifting_after(cutoff - RECENT_PERIODS))
        yield from self.zero_runs.findings(alerts.open_now(self.connection, self.dataset.id, self.track.kind))
        yield from absences.absences(calendar, self.series, cutoff, retire_after, self.panel.ends)
        yield from absences.late_launches(self.panel, cutoff, retire_after)

        drifting = {finding.key for finding in drift_findings if finding.ended is None}
        changes = forecasts.changes(self.connection, self.track.id)
        yield from forecast_rules.jumps(calendar, cutoff, changes, names, drifting)
        yield from forecast_rules.failed_models(self.track.forecast_state, names, cutoff)
        yield from forecast_rules.missing_drivers(self.track.forecast_state, cutoff)
        yield from challengers.findings(leads, self.track.kind, self.settings, calendar, cutoff)

        # These are about how the data came, which a replay does not repeat.
        if self.track.kind == LIVE:
            yield from data_rules.silent_days(self.dataset)
            yield from absences.left_behind(self.dataset, self.panel.series, retire_after)
            revised = series.revised(self.connection, self.dataset.id, self.dataset.facts.released_in)
            yield from data_rules.revisions(calendar, revised, names)

    def _drift_findings(self) -> list[Finding]:
        open_alerts = alerts.open_now(self.connection, self.dataset.id, self.track.kind)
        standing = {(alert.rule, alert.series_id) for alert in open_alerts}
        return self.drift.findings(standing, self.checked_to, behind=dict(self.track.monitor_state.behind))


def _series_per_chunk(steps_per_series: int) -> int:
    by_memory = MAX_STEPS_PER_CHUNK // max(steps_per_series, 1)
    return max(MIN_SERIES_PER_CHUNK, min(by_memory, MAX_SERIES_PER_CHUNK))

"""What one pass over a dataset has to do: its cutoffs, its chunks, and their inputs.

Backtests, replays, what-ifs and live runs all take this one path.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection
from threadpoolctl import threadpool_limits

from batchfc.config import Config
from batchfc.domain.window import SeriesInput
from batchfc.store import alerts, datasets, forecasts, series, vintages
from batchfc.store.datasets import StoredDataset
from batchfc.store.series import SeriesInfo
from batchfc.store.vintages import Track
from batchfc.util.packing import fingerprint

from .cutoffs import Cutoff, catch_up, error_memory, first_backtests
from .fit.training import Pools, train_pools
from .inputs import Inputs
from .spec import build_setup, default_members, fit_version, history_needed

MAX_SAMPLED = 2000
DRIFT_RULES = ("sudden_miss", "bias", "shock")


def evenly(items: Sequence[SeriesInfo], most: int) -> list[SeriesInfo]:
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).astype(int))]


class RunPlan:
    def __init__(
        self,
        connection: Connection,
        config: Config,
        dataset: StoredDataset,
        track: Track,
        edge: int,
        refit: bool = True,
    ):
        """Without `refit`, the current fits only predict."""
        self.settings, self.dataset, self.track, self.edge = config.datasets[dataset.name], dataset, track, edge
        settings, calendar, self.plans = self.settings, dataset.calendar, datasets.all_plans(connection, dataset.id)
        self.everyone = [one for one in series.listed(connection, dataset.id) if one.first <= edge]
        self.current = vintages.current(connection, track)
        self.inputs = Inputs(connection, dataset, settings, self.plans)
        self.origins = forecasts.origins(connection, self.current.id) if self.current else {}
        active = [one for one in self.everyone if one.last > edge - settings.retirement]
        members = None if settings.models else default_members(calendar, settings.horizon, len(active))
        self.method = fingerprint(fit_version(config, dataset), members)
        self.first_issue: int = track.findings.get("first_issue", 0)
        """Earlier ones were made in another way."""
        self.starts_over = refit and not self._goes_on_as_before()
        """Whether it backtests and searches as a first run does."""
        self.base = self._base(connection) if refit else self.current
        cutoffs = self._backtests(active) if refit else []
        cutoffs.append(Cutoff(edge, settings.horizon, refit))
        self.listed = [one for one in self.everyone if one.last > cutoffs[0].period - settings.retirement]
        first = min((one.first for one in self.listed), default=edge)
        self.setup = build_setup(config, dataset.name, calendar, self.plans, first, cutoffs, len(active))
        self.most_history = history_needed(config, dataset.name, calendar)
        self.memory = error_memory(calendar, settings.horizon, len(active))
        # Small datasets still make several chunks, to share among workers. Long horizons make for small chunks.
        size = max(1, min(len(self.listed) // 16, 200, 400_000 // sum(cutoff.steps for cutoff in cutoffs)))
        bounds = [0, *range(max(size // 8, 1), len(self.listed), size), len(self.listed)]
        self.chunks = [self.listed[a:b] for a, b in pairwise(bounds) if a < b]
        # Settled once for each edge, so that issuing again at the same one is not swayed by alerts since.
        settled_at, drifting = track.findings.get("drifting", (None, []))
        if settled_at != edge:
            drifting = [
                a.series_id for a in alerts.open_now(connection, dataset.id, track.kind) if a.rule in DRIFT_RULES
            ]
        self.drifting = set(drifting)

    def _goes_on_as_before(self) -> bool:
        if self.current is None or self.current.id < self.first_issue:
            return False
        has_the_models = set(self.settings.models or []) <= set(self.current.models)
        return has_the_models and self.track.findings.get("method", self.method) == self.method

    def _base(self, connection: Connection) -> vintages.Vintage | None:
        """The issue whose fits are the start of the new ones."""
        last = None if self.starts_over else vintages.last_fitted_before(connection, self.track.id, self.edge)
        return last if last and last.id >= self.first_issue else None

    def earlier_issues(self, connection: Connection, first_period: int) -> list[vintages.Vintage]:
        """Those that reach this period, and whose errors say how far off the new forecasts will be."""
        reaching = [] if self.starts_over else vintages.reaching(connection, self.track.id, first_period, self.edge)
        return [issue for issue in reaching if issue.id >= self.first_issue]

    def _backtests(self, active: Sequence[SeriesInfo]) -> list[Cutoff]:
        calendar = self.dataset.calendar
        if self.starts_over:
            first = min((one.first for one in self.everyone), default=self.edge)
            return [
                c for c in first_backtests(calendar, self.edge, self.settings.horizon, len(active)) if c.period >= first
            ]
        behind = [had for one in active if (had := self._checked_to(one)) is not None]
        return catch_up(calendar, min(behind, default=self.edge), self.edge)

    def _checked_to(self, one: SeriesInfo) -> int | None:
        """A late series that catches up has its missed periods checked too, unless totals tie it to the others."""
        if self.starts_over or self.current is None:
            return None
        if self.settings.hierarchy:
            return self.current.cutoff
        had = self.origins.get(one.key, self.current.cutoff)
        return had if min(one.last, self.edge) > had + 1 else self.edge

    def _load(self, connection: Connection, listed: Sequence[SeriesInfo]) -> list[SeriesInput]:
        first = self.setup.timeline.first
        return self.inputs.load(connection, listed, first, self.edge, first + len(self.setup.timeline.wall) - 1)

    def load(self, connection: Connection, number: int) -> list[SeriesInput]:
        listed = self.chunks[number]
        keys = [one.key for one in listed]
        states = forecasts.states(connection, self.base.id, keys) if self.base else {}
        seen = forecasts.inputs_seen(connection, self.track.id, keys) if self.setup.cutoffs[-1].refit else {}
        chunk = self._load(connection, listed)
        for one, item in zip(listed, chunk, strict=True):
            item.state, item.seen, item.checked_to = states.get(one.key), seen.get(one.key), self._checked_to(one)
            item.drifting = one.key in self.drifting or alerts.WHOLE_DATASET in self.drifting
        return chunk

    def missing_drivers(self) -> dict[str, list[Any]]:
        """For each known driver that was carried forward: how many active series lack it, and the first few."""
        active = {one.name for one in self.listed if one.last > self.edge - self.settings.retirement}
        lacking = {driver: sorted(names & active) for driver, names in self.inputs.missing.items()}
        return {driver: [len(names), names[:3]] for driver, names in lacking.items() if names}

    def train(self, connection: Connection, threads: int) -> list[Pools]:
        if not self.setup.pooled:
            return [{} for _ in self.setup.cutoffs]
        sample = self._load(connection, evenly(self.listed, min(MAX_SAMPLED, max(50, 1_000_000 // self.most_history))))
        states = forecasts.states(connection, self.base.id, [one.key for one in sample]) if self.base else {}
        for one in sample:
            one.state = states.get(one.key)
        with threadpool_limits(1):
            return train_pools(self.setup, sample, self.most_history, threads)

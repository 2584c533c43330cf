"""The phase that needs the whole dataset: reconciling, overriding and calibrating.

It passes over the chunks twice, once to gather what they share and once to complete each, so few are in memory.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from batchfc.domain.batch import OWN_LINES, STATISTICAL, ForecastBatch, stacked
from batchfc.store import vintages
from batchfc.store.datasets import Override
from batchfc.store.history import Actuals, scored, stored_sheets
from batchfc.store.series import SeriesInfo
from batchfc.util.arrays import Floats

from .fit.chunks import Chunk
from .plan import MAX_SAMPLED, RunPlan, evenly
from .postprocess.adjust import Adjuster, Reasons
from .postprocess.intervals import OWN_MEMORY, Calibration, Errors, add_intervals, calibrate
from .postprocess.reconcile import Tree


@dataclass
class Finished:
    chunk: Chunk
    reasons: Reasons
    unadjusted: Floats | None
    """The last cutoff's statistical forecast before it was reconciled."""


class Finisher:
    def __init__(
        self, connection: Connection, work: RunPlan, read: Callable[[int], Chunk], with_overrides: bool
    ) -> None:
        self.connection, self.work, self.read, settings = connection, work, read, work.settings
        self.final = len(work.setup.cutoffs) - 1
        self.overridden = self.final if with_overrides else None
        self.first = work.setup.cutoffs[0].period - work.memory + 1
        ends, tree = (
            {one.key: work.inputs.ends[one.name] for one in work.everyone if one.name in work.inputs.ends},
            None,
        )
        if settings.hierarchy:
            names, totals = [one.name for one in work.everyone], [one.is_total for one in work.everyone]
            tree = Tree(names, totals, settings.id_width, settings.hierarchy_positions)
        overrides = [Override(*entry) for entry in work.plans.get("overrides", [])]
        self.adjuster = Adjuster(work.everyone, tree, ends, overrides, bottom_up=work.inputs.has_own_known_drivers)
        self.reconciled: dict[int, ForecastBatch] = {}
        """By cutoff: every series, in order of key, without the models' lines."""
        self.reasons: Reasons = {}

    def __iter__(self) -> Iterator[Finished]:
        work = self.work
        sampled = evenly(work.listed, min(MAX_SAMPLED, max(20, 2_000_000 // (work.memory * work.settings.horizon))))
        earlier = work.earlier_issues(self.connection, self.first)
        calibrations = self._calibrate(sampled, earlier, self._gather(sampled))
        recent = [one for one in earlier if one.cutoff >= work.setup.cutoffs[0].period - min(work.memory, OWN_MEMORY)]
        for number, listed in enumerate(work.chunks):
            chunk = self.read(number)
            sheets = {i: sheet for i, sheet in chunk.sheets.items() if i <= self.final}
            unadjusted = sheets[self.final].line(STATISTICAL).copy() if self.final in sheets else None
            reasons = {i: self._adjust(i, sheet) for i, sheet in sheets.items()}
            actuals = self._actuals(listed)
            known = stored_sheets(self.connection, recent, list(actuals.row_of))
            known += [sheet for i, sheet in sheets.items() if i < self.final]
            errors = Errors(list(scored(known)), actuals, [], most_steps=1)
            for i, sheet in sheets.items():
                add_intervals(sheet, calibrations[i], errors, actuals.rows(sheet), work.memory)
            yield Finished(chunk, reasons.get(self.final, {}), unadjusted)

    def _gather(self, sampled: Sequence[SeriesInfo]) -> list[ForecastBatch]:
        """Reconciles the hierarchy, if there is one, and returns the sampled series' new backtests."""
        keys = [one.key for one in sampled]
        samples: dict[int, list[ForecastBatch]] = {}
        slim: dict[int, list[ForecastBatch]] = {}
        for number in range(len(self.work.chunks) if self.final or self.adjuster.tree else 0):
            for i, sheet in self.read(number).sheets.items():
                if i < self.final and (chosen := np.isin(sheet.keys, keys)).any():
                    samples.setdefault(i, []).append(sheet.rows(chosen))
                if self.adjuster.tree and i <= self.final:
                    slim.setdefault(i, []).append(replace(sheet, models=[], levels=[], lines=_own_lines(sheet).copy()))
        for i in list(slim):
            sheet = stacked(slim.pop(i))
            self.reconciled[i] = sheet.rows(np.argsort(sheet.keys))
        self._reconcile()
        sheets = {i: stacked(samples[i]) for i in sorted(samples)}
        for i, sheet in sheets.items():
            self._adjust(i, sheet)
        return list(sheets.values())

    def _reconcile(self) -> None:
        everyone, edge, sheets = self.work.everyone, self.work.edge, self.reconciled.values()
        first, values = min((int(sheet.origins.min()) for sheet in sheets), default=edge), np.empty((len(everyone), 0))
        if any(sheet.origins.min() < sheet.cutoff for sheet in sheets):
            periods, spans = np.arange(first, edge + 1), np.array([(one.first, one.last) for one in everyone])
            values = Actuals(self.connection, everyone, first, edge, None).values
            values[(periods < spans[:, :1]) | (periods > spans[:, 1:])] = 0
        for i, sheet in self.reconciled.items():
            self.reasons |= self.adjuster.adjust(sheet, i == self.overridden, values[:, : sheet.cutoff - first + 1])

    def _adjust(self, position: int, sheet: ForecastBatch) -> Reasons:
        if not self.adjuster.tree:
            return self.adjuster.adjust(sheet, position == self.overridden)
        whole = self.reconciled[position]
        own = _own_lines(sheet)
        own[:] = whole.lines[np.searchsorted(whole.keys, sheet.keys), :, : sheet.steps]
        sheet.lines[:] = np.where(np.isnan(own[:, :1]), np.nan, sheet.lines)
        return self.reasons

    def _actuals(self, listed: Sequence[SeriesInfo]) -> Actuals:
        # Back to the first step of any path that reaches the window, as a shock early in it spoils the rest.
        first = self.first - self.work.settings.horizon - self.work.settings.retirement
        return Actuals(self.connection, listed, first, self.work.edge, self.work.inputs.exclusions)

    def _calibrate(
        self, sampled: Sequence[SeriesInfo], earlier: Sequence[vintages.Vintage], new: list[ForecastBatch]
    ) -> list[Calibration]:
        setup, models = self.work.setup, list(self.work.setup.models)
        sheets = [*stored_sheets(self.connection, earlier, [one.key for one in sampled]), *new]
        errors = Errors(list(scored(sheets)), self._actuals(sampled), models)
        publish = models.index(setup.publish) if setup.publish in models else None
        return [
            calibrate(errors, one.period, one.steps, self.work.memory, setup.levels, publish) for one in setup.cutoffs
        ]


def _own_lines(sheet: ForecastBatch) -> Floats:
    return sheet.lines[:, len(sheet.models) : len(sheet.models) + len(OWN_LINES)]

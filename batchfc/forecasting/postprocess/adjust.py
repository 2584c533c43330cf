"""What happens to combined forecasts before they are published: delistings, reconciliation and overrides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchfc.domain.batch import COMBINED, PUBLISHED, SPREAD, STATISTICAL, ForecastBatch, Trait
from batchfc.store.datasets import Override
from batchfc.store.series import SeriesInfo
from batchfc.util.arrays import Floats, Ints

from .overrides import overridden
from .reconcile import Tree

Reasons = dict[tuple[int, int], str]
"""By series key and period."""


@dataclass
class Adjuster:
    listed: Sequence[SeriesInfo]
    tree: Tree | None
    ends: Mapping[int, int]
    overrides: Sequence[Override]
    bottom_up: bool = False
    """Totals know nothing of their parts' own drivers, so they must not dilute those effects."""

    def __post_init__(self) -> None:
        self.keys = {one.name: one.key for one in self.listed}
        self.nodes = {one.key: i for i, one in enumerate(self.listed)}

    def adjust(self, sheet: ForecastBatch, with_overrides: bool, recent: Floats | None = None) -> Reasons:
        """With a hierarchy the sheet must hold every series, and `recent` their actuals up to the cutoff, by node."""
        ended = sheet.targets > np.array([self.ends.get(key, np.inf) for key in sheet.keys.tolist()])[:, None]
        overrides: dict[str, list[Override]] = {}
        for override in self.overrides:
            if with_overrides and override.last > sheet.origins.min():
                overrides.setdefault(override.series, []).append(override)
        if self.tree and recent is not None:
            reasons = self._reconcile(self.tree, sheet, ended, overrides, recent)
        else:
            sheet.line(PUBLISHED)[:] = sheet.line(STATISTICAL)
            reasons = self._override(sheet, overrides)
        sheet.lines[:] = np.where(ended[:, None], np.nan, sheet.lines)
        return reasons

    def _override(self, sheet: ForecastBatch, overrides: Mapping[str, list[Override]]) -> Reasons:
        rows = {key: i for i, key in enumerate(sheet.keys.tolist())}
        published = sheet.line(PUBLISHED)
        reasons: Reasons = {}
        for name, own in overrides.items():
            row = rows.get(self.keys.get(name, -1))
            if row is not None:
                given, why = overridden(own, int(sheet.origins[row]) + 1, published[row])
                given = np.minimum(given, sheet.traits[row, Trait.CAP])
                published[row] = np.where(np.isnan(given), published[row], given)
                reasons |= {(self.keys[name], period): reason for period, reason in why.items()}
        return reasons

    def _reconcile(
        self, tree: Tree, sheet: ForecastBatch, ended: Any, overrides: Mapping[str, list[Override]], recent: Floats
    ) -> Reasons:
        # Series are lined up by period, not by step: columns up to `late` are periods that some have yet to report.
        late, first = sheet.cutoff - int(sheet.origins.min()), int(sheet.origins.min()) + 1
        rows, steps = np.nonzero(~np.isnan(sheet.line(COMBINED)))
        own: Ints = np.array([self.nodes[key] for key in sheet.keys.tolist()])
        nodes, columns = own[rows], sheet.origins[rows] + 1 + steps - first
        shape, part = (tree.size, int(columns.max()) + 1), tree.is_part[:, None]

        def laid_out(values: Floats, absent: float) -> Floats:
            table = np.full(shape, absent, dtype=float)
            table[nodes, columns] = np.broadcast_to(values, ended.shape)[rows, steps]
            return table

        def put_back(name: str, table: Floats) -> None:
            new = table[nodes, columns]
            sheet.line(name)[rows, steps] = np.where(np.isnan(new), sheet.line(name)[rows, steps], new)

        gone, present = laid_out(ended, 0) > 0, laid_out(np.ones(1), 0) > 0
        active = present & ~gone
        floor, cap = (
            np.where(active & part, laid_out(sheet.trait(t), 0), far)
            for t, far in ((Trait.FLOOR, -np.inf), (Trait.CAP, np.inf))
        )
        spread = laid_out(sheet.line(SPREAD), 0) * active
        known = np.zeros(shape)
        known[: len(recent), :late] = recent[:, recent.shape[1] - late :]
        for name in (COMBINED, STATISTICAL):
            base = laid_out(sheet.line(name), np.nan)
            # A total's own forecast still counts on the parts that are about to be delisted.
            base -= tree.summed(np.where(gone & part, base, 0))
            base = np.where(part, np.where(present, base, known), np.nan if self.bottom_up else base)
            result = tree.summed(base)
            # Parts err together, so summing their variances would make their sum look far surer than the total's own
            # forecast. Standard deviations on the diagonal give the levels their due.
            result[:, late:] = tree.reconciled(base[:, late:], spread[:, late:], floor[:, late:], cap[:, late:])
            put_back(name, result)
        if self.bottom_up:
            put_back(SPREAD, np.minimum(spread, tree.summed(spread)))
        given = np.full(shape, np.nan)
        reasons: Reasons = {}
        for name, own_overrides in overrides.items():
            if name in self.keys:
                node = tree.number[name]
                given[node], why = overridden(own_overrides, first, np.where(active[node], result[node], np.nan))
                reasons |= {(self.keys[name], period): reason for period, reason in why.items()}
        sheet.line(PUBLISHED)[:] = sheet.line(STATISTICAL)
        if reasons:
            published = tree.summed(np.clip(tree.overridden(result, given, active), floor, cap))
            touched = np.abs(published - result) > 1e-9 * np.abs(result)
            put_back(PUBLISHED, np.where(touched, published, result))
            for node, column in zip(*np.nonzero(touched & active), strict=True):
                reasons.setdefault(
                    (self.listed[node].key, first + int(column)), "Follows an override elsewhere in the hierarchy"
                )
        return reasons

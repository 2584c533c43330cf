"""What happens to combined forecasts before they are published: delistings, reconciliation and overrides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchfc.arrays import Floats, Ints
from batchfc.store.series import Listed

from .reconcile import Tree
from .sheet import COMBINED, PUBLISHED, SPREAD, STATISTICAL, Sheet, Trait

Reasons = dict[tuple[int, int], str]
"""By series key and period."""


@dataclass
class Adjuster:
    listed: Sequence[Listed]
    tree: Tree | None
    ends: Mapping[int, int]
    overrides: Sequence[Sequence[Any]]
    """(series name, period, value, reason)"""
    bottom_up: bool = False
    """Totals know nothing of their parts' own drivers, so they must not dilute those effects."""

    def __post_init__(self) -> None:
        self.keys = {one.name: one.key for one in self.listed}
        self.nodes = {one.key: i for i, one in enumerate(self.listed)}

    def adjust(self, sheet: Sheet, with_overrides: bool, recent: Floats | None = None) -> Reasons:
        """With a hierarchy the sheet must hold every series, and `recent` their actuals up to the cutoff, by node."""
        ended = sheet.targets > np.array([self.ends.get(key, np.inf) for key in sheet.keys.tolist()])[:, None]
        overrides = [row for row in self.overrides if with_overrides and row[1] > sheet.origins.min()]
        if self.tree and recent is not None:
            reasons = self._reconcile(self.tree, sheet, ended, overrides, recent)
        else:
            sheet.line(PUBLISHED)[:] = sheet.line(STATISTICAL)
            reasons = self._override(sheet, overrides)
        sheet.lines[:] = np.where(ended[:, None], np.nan, sheet.lines)
        return reasons

    def _override(self, sheet: Sheet, overrides: Sequence[Sequence[Any]]) -> Reasons:
        rows, published, reasons = {key: i for i, key in enumerate(sheet.keys.tolist())}, sheet.line(PUBLISHED), {}
        for name, period, value, reason in overrides:
            row = rows.get(self.keys.get(name, -1))
            if row is not None and sheet.origins[row] < period <= sheet.origins[row] + sheet.steps:
                step = period - sheet.origins[row] - 1
                published[row, step] = value + 0 * published[row, step]
                reasons[self.keys[name], period] = reason
        return reasons

    def _reconcile(
        self, tree: Tree, sheet: Sheet, ended: Any, overrides: Sequence[Sequence[Any]], recent: Floats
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
        given, reasons = np.full(shape, np.nan), {}
        for name, period, value, reason in overrides:
            node = tree.number.get(name)
            if node is not None and period - first < shape[1] and active[node, period - first]:
                given[node, period - first], reasons[self.keys[name], period] = value, reason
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

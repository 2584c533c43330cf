"""Accuracy metrics, kept as sums so that they can be pooled over steps, periods and series."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.panel import Actuals
from batchfc.store.accuracy import ALL_STEPS, WHOLE_DATASET
from batchfc.store.bulk import nullable
from batchfc.util.arrays import Floats, ratio

SUMS = 12


def error_sums(actual: Floats, forecast: Floats, naive_mae: Floats, inside_80: Floats, inside_95: Floats) -> Floats:
    """One row of addends for each forecast. MAPE leaves out zero actuals, and sMAPE counts 0 against 0 as no error."""
    error = forecast - actual
    size, level = np.abs(error), np.abs(actual)
    relative, scaled = ratio(size, level), ratio(size, naive_mae)
    symmetric = np.nan_to_num(ratio(2 * size, level + np.abs(forecast)))
    defined = [np.nan_to_num(relative), ~np.isnan(relative), np.nan_to_num(scaled), ~np.isnan(scaled)]
    return np.column_stack(
        [np.ones(len(error)), size, error**2, error, level, symmetric, inside_80, inside_95, *defined]
    )


def metrics(sums: Floats) -> Floats:
    """In the order of the accuracy tables' columns. Bias is forecast minus actual."""
    n, size, squares, error, level, symmetric, in_80, in_95, relative, relatives, scaled, scaleds = sums.T
    return np.column_stack(
        [
            size / n,
            np.sqrt(squares / n),
            100 * ratio(relative, relatives),
            100 * symmetric / n,
            100 * ratio(size, level),
            ratio(scaled, scaleds),
            error / n,
            100 * ratio(error, level),
            100 * in_80 / n,
            100 * in_95 / n,
        ]
    )


def table_rows(labels: list[Any], sums: Floats) -> Iterator[tuple[Any, int, list[Any]]]:
    """(label, n, metrics) for those that have any errors."""
    kept = np.flatnonzero(sums[:, 0] > 0.5)
    return zip(
        [labels[i] for i in kept.tolist()],
        sums[kept, 0].round().astype(int).tolist(),
        nullable(metrics(sums[kept])),
        strict=True,
    )


def _gathered(index: np.ndarray, addends: Floats, size: int) -> Floats:
    return np.column_stack([np.bincount(index, column, size) for column in addends.T]).astype(float)


class Scorer:
    """Scores chunk after chunk. It hands back each series' rows, and keeps the dataset's sums until the end."""

    def __init__(self, edge: int, window: int, first: int) -> None:
        self.edge, self.window, self.first = edge, window, first
        self.by_step: dict[tuple[str, str], Floats] = {}
        self.by_period: dict[tuple[str, str], Floats] = {}
        """One-step errors only."""

    def score(self, sheets: list[ForecastBatch], actuals: Actuals) -> list[tuple[Any, ...]]:
        found: dict[tuple[str, str], list[Floats]] = {}
        for sheet in sheets:
            actual, rows = actuals.beside(sheet), actuals.rows(sheet)
            if np.isnan(actual).all():
                continue
            for name in sheet.forecasters:
                line = sheet.point(name)
                at = np.nonzero(np.isfinite(actual - line))
                if len(at[0]):
                    y, bounds = actual[at], (sheet.interval(name, level) for level in (80, 95))
                    slack = 1e-9 * np.abs(y)
                    inside = [(low[at] - slack <= y) & (y <= high[at] + slack) for low, high in bounds]
                    columns = [
                        rows[at[0]],
                        at[1],
                        sheet.origins[at[0]] + at[1] + 1,
                        y,
                        line[at],
                        sheet.profiles["naive_mae"][at[0]],
                    ]
                    found.setdefault((name, sheet.kind), []).append(np.array([*columns, *inside]))
        keys, result = [one.key for one in actuals.series], []
        # A total's errors are its parts' over again, so the dataset's own figures leave totals out.
        is_part = np.array([not one.is_total for one in actuals.series])
        for label, parts in found.items():
            table = np.concatenate(parts, axis=1)
            (rows, steps, targets), addends = table[:3].astype(int), error_sums(*table[3:])
            recent, first_step, part = (
                (targets > self.edge - self.window) & (targets <= self.edge),
                steps == 0,
                is_part[rows],
            )
            for step, chosen in ((ALL_STEPS, recent), (1, recent & first_step)):
                sums = _gathered(rows[chosen], addends[chosen], len(keys))
                result += [(key, *label, step, n, *values) for key, n, values in table_rows(keys, sums)]
            chosen, before = recent & part, self.by_step.get(label, np.zeros((1, SUMS)))
            self.by_step[label] = _gathered(steps[chosen], addends[chosen], len(before))
            self.by_step[label][: len(before)] += before
            chosen = first_step & part
            by_period = _gathered(targets[chosen] - self.first, addends[chosen], self.edge - self.first + 1)
            self.by_period[label] = self.by_period.get(label, 0) + by_period
        return sorted(result, key=lambda row: row[:4])

    def dataset_rows(self) -> Iterator[tuple[Any, ...]]:
        for label, sums in self.by_step.items():
            for step, n, values in table_rows(list(range(len(sums) + 1)), np.r_[sums.sum(axis=0, keepdims=True), sums]):
                yield WHOLE_DATASET, *label, step, n, *values

    def history_rows(self, since: int) -> Iterator[tuple[Any, ...]]:
        """Every step at the edge, and the first step at each period that was passed on the way to it."""
        yield from ((self.edge, *row[1:]) for row in self.dataset_rows())
        periods = list(range(max(since, self.first), self.edge))
        for label, sums in self.by_period.items() if periods else ():
            ends = np.array(periods) - self.first + 1
            rolling = np.array([sums[max(end - self.window, 0) : end].sum(axis=0) for end in ends])
            yield from ((period, *label, 1, n, *values) for period, n, values in table_rows(periods, rolling))

"""Intervals from out-of-sample errors: scaled by each forecast's own spread, by step, and pooled over the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from batchfc.domain.batch import COMBINED, OWN_LINES, SPREAD, ForecastBatch, Trait
from batchfc.store.history import Actuals
from batchfc.util.arrays import Floats, Ints, ratio

# In standard deviations: the jump that is a shock to one series alone, and the one that is when many make it together.
OWN_SHOCK, SHARED_SHOCK = 7.0, 3.0
MIN_FOR_A_SHOCK, AFTERSHOCK = 10, 2
MIN_OBSERVATIONS = 8
# The series of a dataset err together, so however many share a cutoff, they count as no more errors than this.
MAX_FROM_A_CUTOFF = 100
PRIOR_ERRORS = 30
OWN_MEMORY, OWN_PRIOR_ERRORS = 24, 12


def prior_quantile(level: float) -> float:
    """Real errors are wider than a model's variance says, and more so in the tails."""
    normal = NormalDist().inv_cdf(0.5 + level / 200)
    return normal * (1.0 + 0.05 * normal**2)


def scale_of(sheet: ForecastBatch) -> Floats:
    """The members' spread, plus the error in their estimates, which grows as the step outruns the history."""
    return sheet.line(SPREAD) * np.sqrt(1 + (np.arange(sheet.steps) + 2) / sheet.trait(Trait.LENGTH))


def _bend(sheet: ForecastBatch, scale: Floats) -> Floats:
    """Errors in a positive series are skewed upward. They are taken as symmetric in its square root."""
    point = sheet.line(COMBINED)
    return np.where(sheet.trait(Trait.FLOOR) >= 0, 0.25 * scale / np.maximum(point, scale + 1e-300), 0)


class Errors:
    """The scaled errors of earlier sheets, flat, so that any cutoff can pick those that it could have known."""

    def __init__(
        self, sheets: Sequence[ForecastBatch], actuals: Actuals, models: Sequence[str], most_steps: int | None = None
    ):
        parts = [self._of(sheet, actuals, models, most_steps) for sheet in sheets]
        table = np.concatenate([np.empty((0, 8 + len(models))), *parts])
        self.row, self.cutoff, self.target, self.step, self.jolted, self.spoilt = table[:, :6].T.astype(int)
        self.size, self.plain, self.by_model = table[:, 6], table[:, 7], table[:, 8:]
        self.series = len(actuals.listed)

    @staticmethod
    def _of(sheet: ForecastBatch, actuals: Actuals, models: Sequence[str], most_steps: int | None) -> Floats:
        actual, scale = actuals.beside(sheet), scale_of(sheet)
        miss = actual - sheet.line(COMBINED)
        plain = ratio(miss, scale)
        jumps = ratio(np.abs(np.diff(miss, axis=1, prepend=0)), np.minimum(scale, 2 * scale[:, :1]))
        # A path that runs into a shock says nothing about ordinary periods from there on.
        spoilt = np.logical_or.accumulate(jumps > OWN_SHOCK, axis=1)
        judged = (sheet.trait(Trait.SPARSE) == 0) & (sheet.trait(Trait.LENGTH) >= MIN_OBSERVATIONS)
        at = rows, steps = np.nonzero((np.isfinite(plain) & judged)[:, :most_steps])
        z = plain[at]
        size = np.abs(2 * z / (1 + np.sqrt(np.maximum(1 + 4 * _bend(sheet, scale)[at] * z, 0))))
        lines = [sheet.line(name)[at] if name in sheet.models else z * np.nan for name in models]
        others = [np.abs(actual[at] - line) / scale[at] for line in lines]
        where = [actuals.rows(sheet)[rows], np.full(len(rows), sheet.cutoff), sheet.targets[at], steps + 1]
        return np.column_stack([*where, jumps[at] > SHARED_SHOCK, spoilt[at], size, np.abs(z), *others])

    def shocks(self, cutoff: int, memory: int) -> Ints:
        """The periods in which a quarter of the series, and several, were jolted at once."""
        chosen = (self.target <= cutoff) & (self.target > cutoff - memory)
        periods, index, counts = np.unique(self.target[chosen], return_inverse=True, return_counts=True)
        jolted = np.bincount(index, self.jolted[chosen], len(periods))
        return periods[(jolted >= 0.25 * counts) & (self.series >= MIN_FOR_A_SHOCK)]

    def known_at(self, cutoff: int, memory: int, shocks: Ints) -> Ints:
        """Without forecasts that ran into a shock, or were made just after one."""
        made_at = self.target - self.step
        calm = np.searchsorted(shocks, self.target, side="right") == np.searchsorted(shocks, made_at - AFTERSHOCK)
        return np.flatnonzero((self.target <= cutoff) & (self.target > cutoff - memory) & calm & (self.spoilt == 0))


@dataclass
class Calibration:
    steps: Floats
    quantiles: Floats
    """By level, at each of `steps`."""
    widths: Floats
    typical: float
    """The mean size of a scaled one-step error."""
    shocks: Ints


def calibrate(
    errors: Errors, cutoff: int, steps: int, memory: int, levels: Sequence[float], publish: int | None
) -> Calibration:
    """`publish` is the position of the published model, if it is not the combination."""
    shocks = errors.shocks(cutoff, memory)
    known = errors.known_at(cutoff, memory, shocks)
    grid = np.unique(np.geomspace(1, steps, 12).round())
    prior, share = np.array([prior_quantile(level) for level in levels]), np.array(levels) / 100
    quantiles, widths = np.zeros((len(levels), len(grid))), np.ones((errors.by_model.shape[1] + 2, len(grid)))
    known_steps = errors.step[known]
    for i, step in enumerate(np.minimum(grid, known_steps.max(initial=1))):
        # Neighbouring steps lend each other their errors.
        near = known[(known_steps >= step / 1.4) & (known_steps <= step * 1.4)]
        count = _independent_errors(errors, near, step)
        weight = count / (count + PRIOR_ERRORS * np.sqrt(0.2 / (1 - share)))
        seen = np.quantile(errors.size[near], share) if len(near) else prior
        quantiles[:, i] = prior * np.clip(seen / prior, 0.1, 4) ** weight
        ran = np.isfinite(errors.by_model[near])
        own, combined = (_total(np.where(ran, e, 0)) for e in (errors.by_model[near], errors.plain[near, None]))
        widths[:-2, i] = (own + 2) / (combined + 2)
    widths[-1] = widths[-2 if publish is None else publish]
    first = errors.plain[known[known_steps == 1]]
    typical = float(_total(np.minimum(first, 3)) + 0.8 * PRIOR_ERRORS) / (len(first) + PRIOR_ERRORS)
    by_step = np.array([np.interp(np.arange(1, steps + 1), grid, row) for row in widths])
    return Calibration(grid, np.maximum.accumulate(quantiles, axis=0), by_step, typical, shocks)


def _total(sizes: Floats) -> Floats:
    """Summed in order of size, so that the last bits do not depend on the order of the series."""
    return np.sort(np.minimum(sizes, OWN_SHOCK), axis=0).sum(axis=0)


def _independent_errors(errors: Errors, chosen: np.ndarray, step: float) -> float:
    """Forecasts from cutoffs less than a horizon apart share most of their error."""
    if not len(chosen):
        return 0.0
    cutoffs = np.unique(errors.cutoff[chosen])
    apart = min(len(cutoffs), 1 + 2 * np.ptp(cutoffs) / (step + 1))
    return min(len(chosen), apart * min(int(np.count_nonzero(np.bincount(errors.row[chosen]))), MAX_FROM_A_CUTOFF))


def add_intervals(sheet: ForecastBatch, calibration: Calibration, own: Errors, rows: np.ndarray, memory: int) -> None:
    """`own` are these series' one-step errors, and `rows` each series' row in them."""
    recent = own.known_at(sheet.cutoff, min(memory, OWN_MEMORY), calibration.shocks)
    total, count = (
        np.bincount(own.row[recent], weights, own.series)[rows] for weights in (np.minimum(own.plain[recent], 3), None)
    )
    # A series that has lately been harder or easier than its spread says gets part of the difference.
    lately = (total / calibration.typical + OWN_PRIOR_ERRORS) / (count + OWN_PRIOR_ERRORS)
    scale, point = scale_of(sheet), sheet.line(COMBINED)
    bend, at = _bend(sheet, scale), len(sheet.models) + len(OWN_LINES)
    sparse = sheet.traits[:, Trait.SPARSE] > 0
    for level, quantiles in zip(sheet.levels, calibration.quantiles, strict=True):
        reach = lately[:, None] * np.interp(np.arange(1, sheet.steps + 1), calibration.steps, quantiles)
        for side in (-1, 1):
            z = np.maximum(side * reach, -0.5 / np.maximum(bend, 1e-12))
            bound = point + scale * (z + bend * z**2)
            if sparse.any():
                bound[sparse] = _demand_quantile(sheet.rows(sparse), 0.5 + side * level / 200)
            sheet.lines[:, at] = (np.minimum if side < 0 else np.maximum)(sheet.clip(bound), point)
            at += 1
    sheet.widths = calibration.widths


def _demand_quantile(sheet: ForecastBatch, share: float) -> Floats:
    """A sale happens or not, and its size is gamma-distributed."""
    from scipy.special import gammaincinv

    point, mean = sheet.line(COMBINED), np.maximum(sheet.trait(Trait.DEMAND_MEAN), sheet.line(COMBINED))
    chance = np.minimum(np.nan_to_num(ratio(point, mean)) + (mean > 0) / (sheet.trait(Trait.LENGTH) + 1), 1)
    shape = np.broadcast_to(1 / np.maximum(sheet.trait(Trait.DEMAND_VARIATION), 0.1) ** 2, point.shape)
    sold, bound = share > 1 - chance, np.zeros(point.shape)
    bound[sold] = gammaincinv(shape[sold], 1 - (1 - share) / chance[sold]) * (mean / shape)[sold]
    return np.where(sheet.trait(Trait.WHOLE_NUMBERS) > 0, np.maximum(np.round(bound), sold), bound)

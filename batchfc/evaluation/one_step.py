"""For each series and period, the forecast made just before it. Errors further ahead overlap, and would cry wolf."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.names import BASELINE, LIVE, PUBLISHED
from batchfc.domain.panel import Actuals
from batchfc.util.arrays import Floats, ratio

Z_80, Z_95 = 1.2816, 1.96


class OneStep:
    """Each table is by series and period, as the actuals are. After a gap, the nearest forecast is more than a step."""

    def __init__(self, sheets: Sequence[ForecastBatch], actuals: Actuals) -> None:
        self.actuals, shape = actuals, actuals.values.shape
        self.forecast, self.scale, self.naive, self.low, self.high, self.sale, self.live = np.full((7, *shape), np.nan)
        self.step = np.full(shape, np.inf)
        for sheet in sheets:
            columns = sheet.targets - actuals.first
            rows, steps = np.nonzero((columns >= 0) & (columns < shape[1]) & ~np.isnan(sheet.point(PUBLISHED)))
            at = actuals.rows(sheet)[rows], columns[rows, steps]
            # At equal steps a live forecast beats a backtest, and a later issue an earlier one.
            nearer = (steps + 1 < self.step[at]) | (
                (steps + 1 == self.step[at]) & ((sheet.kind == LIVE) | (self.live[at] == 0))
            )
            at, own = (at[0][nearer], at[1][nearer]), (rows[nearer], steps[nearer])
            (low_80, high_80), (low, high) = (sheet.interval(PUBLISHED, level) for level in (80, 95))
            point = sheet.point(PUBLISHED)
            # The wider side, as a bound may have cut the other short.
            scale = np.maximum(
                np.maximum(high_80 - point, point - low_80) / Z_80, np.maximum(high - point, point - low) / Z_95
            )
            # A routine sale or price change is half the size that makes a sudden miss, whatever the intervals say.
            scale = np.maximum(
                scale, np.maximum(sheet.profile("event_size") / 2, 0.0025 * np.abs(point) * sheet.profile("sticky"))
            )
            sale = np.where(sheet.profiles["intermittent"] > 0, sheet.profiles["demand_mean"], np.nan)
            armed = np.where(sheet.profile("length") >= 8, scale, np.nan)
            for table, values in (
                (self.forecast, point),
                (self.scale, armed),
                (self.naive, sheet.point(BASELINE)),
                (self.low, low),
                (self.high, high),
            ):
                table[at] = values[own]
            self.step[at], self.live[at], self.sale[at] = own[1] + 1, sheet.kind == LIVE, sale[own[0]]
        self.error: Floats = actuals.values - self.forecast
        """Actual minus forecast."""
        self.z: Floats = ratio(self.error, self.scale)

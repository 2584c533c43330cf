"""Ridge regression beside a trend and a season, in which each group of regressors earns its own penalty."""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Bools, Floats, Ints

HUBER = 2.5
STRONG = 1 - 1 / 3.2**2
"""The share of a coefficient that survives shrinking when its t-value is 3.2."""


class Estimate(NamedTuple):
    coefficients: Floats
    log_error: float
    """Of the mean absolute error, with a charge for each coefficient used."""


def trend_basis(n: int, spacing: int) -> Floats:
    """A line that may bend every `spacing` periods."""
    knots = max(1, round(n / spacing))
    return np.maximum(1 - np.abs(np.linspace(0, knots, n)[:, None] - np.arange(knots + 1)), 0)


def estimate(z: Floats, x: Floats, groups: Ints, strict: Bools, nuisance: Floats, most_persistence: float) -> Estimate:
    """Errors are AR(1) and heavy-tailed: Prais–Winsten with Huber weights. `strict` columns stay only if strong."""
    rows = np.flatnonzero(~np.isnan(z))
    table = np.column_stack([x, nuisance, z])[rows]
    follows, k = np.r_[False, np.diff(rows) == 1], x.shape[1]
    rho, weights = most_persistence / 2, np.ones(len(rows))
    for _ in range(3):
        whitened = np.where(follows[:, None], table - rho * np.roll(table, 1, axis=0), table * np.sqrt(1 - rho**2))
        weighted = whitened * weights[:, None]
        gram = weighted.T @ weighted
        inner = gram[k:-1, k:-1]
        partialled = np.linalg.solve(inner + 1e-9 * np.trace(inner) / len(inner) * np.eye(len(inner)), gram[k:-1])
        freedom = max(len(rows) - len(inner), 1)
        coefficients, used = _evidence_ridge(gram - gram[:, k:-1] @ partialled, k, groups, strict, freedom)
        full = np.r_[coefficients, partialled[:, -1] - partialled[:, :k] @ coefficients, -1]
        errors, shocks = table @ full, np.abs(whitened @ full)
        weights = np.sqrt(np.minimum(1, HUBER * (1.2 * shocks.mean() + 1e-12) / np.maximum(shocks, 1e-300)))
        pairs = np.flatnonzero(follows)
        rho = float(np.clip(errors[pairs] @ errors[pairs - 1] / (errors @ errors + 1e-300), 0, most_persistence))
    return Estimate(coefficients, float(np.log(shocks.mean() + 1e-12) + used / len(rows)))


def _evidence_ridge(gram: Floats, k: int, groups: Ints, strict: Bools, freedom: int) -> tuple[Floats, float]:
    """MacKay's (1992) updates. A clear effect keeps its whole size, and one that is mere noise goes to zero."""
    xx, xy, yy = gram[:k, :k], gram[:k, -1], gram[-1, -1]
    size = np.maximum(np.bincount(groups, np.diag(xx)) / np.bincount(groups).clip(1), 1e-9)[groups]
    penalty, off = 0.01 * size, np.zeros(k, dtype=bool)
    while True:
        for _ in range(10):
            inverse = np.linalg.inv(xx + np.diag(penalty))
            coefficients, kept = inverse @ xy, 1 - penalty * np.diag(inverse)
            squares = max(yy - coefficients @ (2 * xy - xx @ coefficients), 1e-12 * yy, 1e-300)
            noise = squares / max(freedom - kept.sum(), 1)
            wanted = (
                noise
                * np.bincount(groups, kept).clip(1e-9)
                / (np.bincount(groups, coefficients**2) + 1e-300 + 1e-30 * noise)
            )
            penalty = np.where(off, 1e8 * size, np.clip(wanted[groups], 1e-8 * size, 1e8 * size))
        weak = strict & ~off & (kept < STRONG)
        if not weak.any():
            return np.where(off | (kept < 0.002), 0, coefficients), float(kept.sum())
        # Neighbouring lags can share one effect, so only the plainly useless go together.
        off |= weak & (kept <= max(kept[weak].min(), 0.05))

"""Levenberg–Marquardt within bounds. Every likelihood here is written as a sum of squares, so all models share it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled, in_place, inlined

BUMP = 1e-6


@in_place
def normal_equations(jacobian: Floats, r: Floats, x: Floats, lower: Floats, upper: Floats, system: Floats) -> None:
    """Fill `system` with [J'J | -J'r], leaving out each parameter that is fixed or presses against a bound."""
    k = len(x)
    for i in range(k):
        descent = 0.0
        if lower[i] < upper[i]:
            for t in range(len(r)):
                descent -= jacobian[i, t] * r[t]
        if (x[i] <= lower[i] and descent < 0) or (x[i] >= upper[i] and descent > 0) or not np.isfinite(descent):
            descent = 0.0
        system[i, k] = descent
        for j in range(i + 1):
            total = 0.0
            if descent != 0 and system[j, k] != 0:
                for t in range(len(r)):
                    total += jacobian[i, t] * jacobian[j, t]
            system[i, j] = total
            system[j, i] = total


@compiled
def damped_step(system: Floats, damping: float, x: Floats, lower: Floats, upper: Floats, out: Floats) -> None:
    k = len(x)
    rows = np.empty((k, k + 1))
    for i in range(k):
        for j in range(k + 1):
            rows[i, j] = system[i, j]
        rows[i, i] = system[i, i] * (1 + damping) + 1e-30
    for i in range(k):
        for below in range(i + 1, k):
            ratio = rows[below, i] / rows[i, i]
            for j in range(i, k + 1):
                rows[below, j] -= ratio * rows[i, j]
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k):
            rows[i, k] -= rows[i, j] * rows[j, k]
        rows[i, k] /= rows[i, i]
        out[i] = min(max(x[i] + rows[i, k], lower[i]), upper[i])


@inlined
def least_squares(
    residuals: Callable[[Floats, Any, Floats], float],
    problem: Any,
    x: Floats,
    lower: Floats,
    upper: Floats,
    size: int,
    tolerance: float,
) -> float:
    """Move x to a minimum and return it. `residuals(x, problem, out)` fills `out` and returns its sum of squares."""
    k = len(x)
    r, trial, candidate = np.zeros(size), np.zeros(size), np.zeros(k)
    jacobian, system = np.zeros((k, size)), np.zeros((k, k + 1))
    cost = residuals(x, problem, r)
    damping = 1e-2
    for _ in range(200 if cost < np.inf else 0):
        for j in range(k):
            if lower[j] < upper[j]:
                kept = x[j]
                bump = BUMP if kept + BUMP <= upper[j] else -BUMP
                x[j] = kept + bump
                residuals(x, problem, trial)
                x[j] = kept
                for t in range(size):
                    jacobian[j, t] = (trial[t] - r[t]) / bump
        normal_equations(jacobian, r, x, lower, upper, system)
        gain = 0.0
        for _attempt in range(8):
            damped_step(system, damping, x, lower, upper, candidate)
            reached = residuals(candidate, problem, trial)
            if reached <= cost:
                gain, cost = cost - reached, reached
                r, trial = trial, r
                for j in range(k):
                    x[j] = candidate[j]
                damping *= 0.3
                break
            damping = max(damping * 8, 1e-2)
        if gain <= tolerance * cost:
            break
    return cost

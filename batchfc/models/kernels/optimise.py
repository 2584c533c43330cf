"""Levenberg–Marquardt within bounds. Every likelihood here is written as a sum of squares, so all models share it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled, in_place, inlined

# Rows of an array of bounds.
LOWER, UPPER = range(2)

# A likelihood's running product moves into a sum of logs only beyond these, which saves a logarithm for each period.
MIN_PRODUCT = 1e-100
MAX_PRODUCT = 1e100

# The step of the finite differences. It suits parameters of about unit size.
BUMP = 1e-6
MAX_ITERATIONS = 200
# How often one iteration tries again with more damping.
MAX_ATTEMPTS = 8
FIRST_DAMPING = 1e-2
DAMPING_AFTER_SUCCESS = 0.3
DAMPING_AFTER_FAILURE = 8


@in_place
def normal_equations(jacobian: Floats, errors: Floats, x: Floats, lower: Floats, upper: Floats, system: Floats) -> None:
    """Fill `system` with [J'J | -J'r], leaving out each parameter that is fixed or presses against a bound."""
    k = len(x)
    for i in range(k):
        descent = 0.0
        if lower[i] < upper[i]:
            for t in range(len(errors)):
                descent -= jacobian[i, t] * errors[t]
        presses_on_bound = (x[i] <= lower[i] and descent < 0) or (x[i] >= upper[i] and descent > 0)
        if presses_on_bound or not np.isfinite(descent):
            descent = 0.0
        system[i, k] = descent
        for j in range(i + 1):
            total = 0.0
            if descent != 0 and system[j, k] != 0:
                for t in range(len(errors)):
                    total += jacobian[i, t] * jacobian[j, t]
            system[i, j] = total
            system[j, i] = total


@compiled
def damped_step(system: Floats, damping: float, x: Floats, lower: Floats, upper: Floats, out: Floats) -> None:
    """Solve the damped system by Gaussian elimination. `out` receives x plus that step, kept within the bounds."""
    k = len(x)
    rows = np.empty((k, k + 1))
    for i in range(k):
        for j in range(k + 1):
            rows[i, j] = system[i, j]
        # The tiny addend gives a parameter that was left out a step of zero.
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
    """Move x to a minimum, and return the sum of squares there.

    `residuals(x, problem, out)` fills `out` with `size` errors and returns their sum of squares. The search stops when
    an iteration gains less than the share `tolerance` of that.
    """
    k = len(x)
    errors = np.zeros(size)
    trial_errors = np.zeros(size)
    trial = np.zeros(k)
    jacobian = np.zeros((k, size))
    system = np.zeros((k, k + 1))
    cost = residuals(x, problem, errors)
    iterations = MAX_ITERATIONS if cost < np.inf else 0
    damping = FIRST_DAMPING
    for _ in range(iterations):
        for j in range(k):
            if lower[j] < upper[j]:
                kept = x[j]
                bump = BUMP if kept + BUMP <= upper[j] else -BUMP
                x[j] = kept + bump
                residuals(x, problem, trial_errors)
                x[j] = kept
                for t in range(size):
                    jacobian[j, t] = (trial_errors[t] - errors[t]) / bump
        normal_equations(jacobian, errors, x, lower, upper, system)

        gain = 0.0
        for _attempt in range(MAX_ATTEMPTS):
            damped_step(system, damping, x, lower, upper, trial)
            reached = residuals(trial, problem, trial_errors)
            if reached <= cost:
                gain = cost - reached
                cost = reached
                errors, trial_errors = trial_errors, errors
                for j in range(k):
                    x[j] = trial[j]
                damping *= DAMPING_AFTER_SUCCESS
                break
            damping = max(damping * DAMPING_AFTER_FAILURE, FIRST_DAMPING)
        if gain <= tolerance * cost:
            break
    return cost

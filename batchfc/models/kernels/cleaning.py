"""Finding spikes, shocks and level shifts in a series without gaps.

It works on changes from one period to the next, where each such event leaves only one or two large values.
"""

import numpy as np

from batchfc.util.arrays import Floats

from .jit import compiled, in_place

NEIGHBOURS = 6
NEARBY = 4


@in_place
def median(values: Floats, count: int) -> float:
    """Of the first `count` values, which it sorts in place. They are few, so insertion sort is quickest."""
    for i in range(1, count):
        value, j = values[i], i
        while j > 0 and values[j - 1] > value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value
    return 0.5 * (values[(count - 1) // 2] + values[count // 2])


@compiled
def surprises(z: Floats, season: int) -> Floats:
    """Row 0: each change less the usual one at that point of the season. Row 1: how much such changes vary."""
    n = len(z)
    out, near = np.zeros((2, n)), np.zeros(NEIGHBOURS + 1)
    for t in range(1, n):
        count, change = 0, z[t] - z[t - 1]
        for distance in range(1, NEIGHBOURS + 1):
            for other in (t - distance * season, t + distance * season):
                if 0 < other < n and count < NEIGHBOURS:
                    near[count] = z[other] - z[other - 1]
                    count += 1
        usual = median(near, count) if count else change
        # With so few seasons the other one may be the odd one, so the nearer and the smaller change is believed.
        if count == 2:
            usual = near[0] if abs(change - near[0]) < abs(change - near[1]) else near[1]
        elif count == 1 and abs(change) < abs(usual):
            out[1, t] = abs(change - usual)
        out[0, t] = change - usual
        if count > 2:
            for i in range(count):
                near[i] = abs(near[i] - usual)
            out[1, t] = median(near, count)
    return out


@in_place
def _shift_size(surprise: Floats, t: int, limit: float, persistence: float, scratch: Floats) -> float:
    """Where noise dominates, the typical level on each side measures a shift better than the one change does."""
    size = surprise[t]
    for direction in (-1, 1):
        count, level = 1, 0.0
        scratch[0] = 0.0
        for i in range(1, NEARBY):
            at = t + direction * i
            if not 0 < at < len(surprise) or abs(surprise[at]) > limit:
                break
            level += surprise[at]
            scratch[count] = level
            count += 1
        size += (1 - persistence) * median(scratch, count)
    return size


@compiled
def repair(z: Floats, found: Floats, limit: float, longest: int, keep_shifts: bool, in_logs: bool) -> tuple[int, float]:
    """Bridge what passed, and move history to the level of what lasted, in place.

    Returns where the last shift began (or -1), and the size of a jump in the last period, which could be either.
    """
    n, surprise, scratch = len(z), found[0], np.zeros(24)
    lagged, squares = 0.0, 1e-300
    for t in range(2, n):
        if max(abs(surprise[t]), abs(surprise[t - 1])) < limit:
            lagged, squares = lagged + surprise[t] * surprise[t - 1], squares + surprise[t] ** 2
    # 1 for a random walk, whose changes are uncorrelated; 0 for noise about a level, where they correlate at -1/2.
    persistence = min(max(1 + 2 * lagged / squares, 0.0), 1.0)
    shifted_at, doubt, resume = -1, 0.0, 1
    for t in range(1, n):
        size = abs(surprise[t])
        if t < resume or size <= limit or size <= 5 * found[1, t]:
            continue
        recent = min(t - 1, len(scratch))
        for i in range(recent):
            scratch[i] = abs(surprise[t - 1 - i])
        if recent > NEIGHBOURS and size <= 5 * median(scratch, recent):
            continue
        first = t - 1 if t > resume and surprise[t - 1] * np.sign(surprise[t]) > limit / 2 else t
        level, peak, back = 0.0, 0.0, -1
        for at in range(first, min(t + longest + 1, n)):
            level += surprise[at]
            peak = max(peak, abs(level))
            recovering = at + 1 < n and abs(level + surprise[at + 1]) < abs(level) - 0.4 * limit
            if at > t and abs(level) < max(0.2 * peak, 0.4 * limit) and not recovering:
                back = at
                break
        if back > 0:
            left = 0.0
            for at in range(first, back):
                left += surprise[at] - level / (back - first + 1)
                z[at] -= left
            resume = back + 1
        elif not keep_shifts:
            if t < n - 1:
                shift, shifted_at = _shift_size(surprise, t, limit, persistence, scratch), t
            else:
                chance, doubt = 0.75 * persistence, surprise[t]
                # A fall to nearly nothing is boundless in logs, so a share of it would still be nearly all of it.
                shift = np.log1p(chance * np.expm1(doubt)) if in_logs and doubt < 0 else chance * doubt
                z[t] += shift - surprise[t]
            for at in range(t):
                z[at] += shift
    return shifted_at, doubt

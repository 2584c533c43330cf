"""Learns from a dataset's errors how many spreads from the median each quantile lies, at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batchfc.domain.cutoffs import Cutoff
from batchfc.util.arrays import Bools, Floats, Ints, ratio

from .errors import OWN_SHOCK, Errors

CALIBRATED_STEPS = 12
# Steps within this factor of one another lend each other their errors.
NEIGHBOURHOOD = 1.4
# The prior counts as this many errors at the 80% level, and as more in the tails, where errors are scarcer.
PRIOR_ERRORS = 30
PRIOR_TAIL_SHARE = 0.2
PRIOR_TAIL_WEIGHT = 0.05
# The errors of n actuals, neighbours in time or in the dataset, count as n to this power of independent ones.
INDEPENDENCE_EXPONENT = 0.75
MIN_CORRECTION = 0.1
MAX_CORRECTION = 4
# The series of a dataset err together, so however many share a cutoff, they count as no more errors than this.
MAX_ERRORS_PER_CUTOFF = 100
# They lean to one side together even more than they miss together, so a lean needs many cutoffs.
MAX_LEANING_ERRORS_PER_CUTOFF = 10
PRIOR_LEANING_ERRORS = 80
# Added to both sums of errors, so that a model with few has the width of the combination.
WIDTH_PRIOR = 2
MEAN_SIZE_OF_NORMAL = 0.8
MAX_TYPICAL_SIZE = 3
SIZE_UNIT = 2.0**-26


@dataclass
class Calibration:
    steps: Floats
    z: Floats
    """In spreads from the median, by probability, at each of `steps`."""
    widths: Floats
    """As a batch has them."""
    typical_size: float
    """Of a scaled one-step error."""
    shocks: Ints


def prior_reach(level: float) -> float:
    """Real errors are wider than a model's variance says, and more so in the tails."""
    normal = NormalDist().inv_cdf(0.5 + level / 200)
    return normal * (1.0 + PRIOR_TAIL_WEIGHT * normal**2)


def calibrate(errors: Errors, cutoff: Cutoff, memory: int, probabilities: Sequence[float], publish: str) -> Calibration:
    shocks = errors.shocks(cutoff.period, memory)
    known = errors.known_at(cutoff.period, memory, shocks)
    table = errors.table[known]
    steps = np.unique(np.geomspace(1, cutoff.steps, CALIBRATED_STEPS).round())
    # Beyond the furthest step that has errors, that step's stand in.
    judged = np.minimum(steps, table["step"].max(initial=1))
    numbers = np.arange(table["step"].max(initial=1) + 1)
    is_near = (numbers >= judged[:, None] / NEIGHBOURHOOD) & (numbers <= judged[:, None] * NEIGHBOURHOOD)
    z = _quantiles(table, judged, is_near, np.array(probabilities), errors.series_count)

    every_step = np.arange(1, cutoff.steps + 1)
    model_widths = _model_widths(table, errors.model_sizes[known], is_near)
    widths = {name: np.interp(every_step, steps, row) for name, row in zip(errors.models, model_widths, strict=True)}
    of_combined = np.ones(cutoff.steps)
    by_forecaster = np.array([*widths.values(), of_combined, widths.get(publish, of_combined)])

    one_step_sizes = _summable(table["size"][table["step"] == 1], MAX_TYPICAL_SIZE)
    total = float(one_step_sizes.sum()) + MEAN_SIZE_OF_NORMAL * PRIOR_ERRORS
    typical_size = total / (len(one_step_sizes) + PRIOR_ERRORS)
    return Calibration(steps, np.sort(z.T, axis=0), by_forecaster, typical_size, shocks)


def _quantiles(table: NDArray[Any], steps: Floats, is_near: Bools, probabilities: Floats, series_count: int) -> Floats:
    """By step and probability: those of the errors near the step, as a reach to both sides and a lean to one."""
    coverages = np.abs(2 * probabilities - 1)
    scarcity = np.sqrt(PRIOR_TAIL_SHARE / (1 - coverages))

    # Spreads that are too wide at one step mostly are at all, so all steps' errors are the prior of each step's.
    prior = np.array([prior_reach(100 * coverage) for coverage in coverages])
    actuals = _count_distinct(table["target"] * series_count + table["row"])
    weight = _weight(actuals**INDEPENDENCE_EXPONENT, PRIOR_ERRORS * scarcity)
    prior = _shrunk(_quantile(np.abs(table["z"]), coverages), prior, weight)

    step_of, z, cutoffs, rows = (table[field].copy() for field in ("step", "z", "cutoff", "row"))
    found = []
    for step, near in zip(steps.tolist(), is_near, strict=True):
        chosen = np.flatnonzero(near[step_of])
        found.append(_near_step(z[chosen], cutoffs[chosen], rows[chosen], step, probabilities, coverages))
    reach, lean, reaching_count, leaning_count = map(np.array, zip(*found, strict=True))
    reach = _shrunk(reach, prior, _weight(reaching_count[:, None], PRIOR_ERRORS * scarcity))
    lean *= _weight(leaning_count[:, None], PRIOR_LEANING_ERRORS * scarcity)
    return np.sign(probabilities - 0.5) * reach + lean


class _NearStep(NamedTuple):
    reach: Floats
    lean: Floats
    reaching_count: float
    """How many independent errors the reach rests on."""
    leaning_count: float


def _near_step(
    z: Floats, cutoffs: Ints, rows: Ints, step: float, probabilities: Floats, coverages: Floats
) -> _NearStep:
    below, above = _quantile(z, np.array([probabilities, 1 - probabilities]))
    # Forecasts from cutoffs less than a horizon apart share most of their error.
    span = int(cutoffs.max() - cutoffs.min()) if len(z) else 0
    independent_cutoffs = min(_count_distinct(cutoffs), 1 + 2 * span / (step + 1))
    series_count = _count_distinct(rows)
    return _NearStep(
        reach=_quantile(np.abs(z), coverages),
        lean=(below + above) / 2,
        reaching_count=min(len(z), independent_cutoffs * min(series_count, MAX_ERRORS_PER_CUTOFF)),
        leaning_count=min(len(z), independent_cutoffs * min(series_count, MAX_LEANING_ERRORS_PER_CUTOFF)),
    )


def _quantile(values: Floats, probabilities: Floats) -> Floats:
    """As `np.quantile`, in a tenth of its time on few values. Of none, it is 0."""
    if not len(values):
        return np.zeros(probabilities.shape)
    return np.interp(probabilities * (len(values) - 1), np.arange(len(values)), np.sort(values))


def _count_distinct(numbers: Ints) -> int:
    return int(np.count_nonzero(np.bincount(numbers - numbers.min()))) if len(numbers) else 0


def _weight(count: Floats | float, prior_count: Floats) -> Floats:
    return count / (count + prior_count)


def _shrunk(reach: Floats, prior: Floats, weight: Floats) -> Floats:
    correction = np.nan_to_num(ratio(reach, prior), nan=1)
    return prior * correction.clip(MIN_CORRECTION, MAX_CORRECTION) ** weight


def _model_widths(table: NDArray[Any], model_sizes: Floats, is_near: Bools) -> Floats:
    """By model and step: its errors near the step over the combination's, where both ran."""
    step_count = is_near.shape[1]
    steps = table["step"].copy()
    of_combined = _summable(table["size"], OWN_SHOCK)
    widths = []
    for sizes in model_sizes.T:
        has_run = np.isfinite(sizes)
        own = np.bincount(steps[has_run], _summable(sizes[has_run], OWN_SHOCK), step_count)
        combined = np.bincount(steps[has_run], of_combined[has_run], step_count)
        widths.append((is_near @ own + WIDTH_PRIOR) / (is_near @ combined + WIDTH_PRIOR))
    return np.array(widths)


def _summable(sizes: Floats, most: float) -> Floats:
    """Rounded, so that their sum is exact, and its last bits do not depend on the order of the series."""
    return np.round(np.minimum(sizes, most) / SIZE_UNIT) * SIZE_UNIT

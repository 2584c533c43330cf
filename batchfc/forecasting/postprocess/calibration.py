"""Learns from a dataset's errors how many spreads from the median each quantile lies, at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from batchfc.domain.cutoffs import Cutoff
from batchfc.util.arrays import Floats, Ints, ratio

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
    known_steps = errors.table["step"][known]
    steps = np.unique(np.geomspace(1, cutoff.steps, CALIBRATED_STEPS).round())

    shares = np.array(probabilities)
    prior = _over_all_steps(errors, known, shares)
    z = []
    model_widths = []
    # Beyond the furthest step that has errors, that step's stand in.
    for step in np.minimum(steps, known_steps.max(initial=1)):
        near = known[(known_steps >= step / NEIGHBOURHOOD) & (known_steps <= step * NEIGHBOURHOOD)]
        z.append(_quantiles(errors, near, step, shares, prior))
        model_widths.append(_model_widths(errors, near))

    every_step = np.arange(1, cutoff.steps + 1)
    widths = {
        name: np.interp(every_step, steps, row)
        for name, row in zip(errors.models, np.transpose(model_widths), strict=True)
    }
    of_combined = np.ones(cutoff.steps)
    by_forecaster = np.array([*widths.values(), of_combined, widths.get(publish, of_combined)])

    one_step_sizes = np.minimum(errors.table["size"][known[known_steps == 1]], MAX_TYPICAL_SIZE)
    total = float(_total(one_step_sizes)) + MEAN_SIZE_OF_NORMAL * PRIOR_ERRORS
    typical_size = total / (len(one_step_sizes) + PRIOR_ERRORS)
    return Calibration(steps, np.sort(np.transpose(z), axis=0), by_forecaster, typical_size, shocks)


def _over_all_steps(errors: Errors, known: Ints, probabilities: Floats) -> Floats:
    """The reach of each quantile, whatever the step. Spreads that are too wide at one step mostly are at all."""
    prior = np.array([prior_reach(100 * coverage) for coverage in np.abs(2 * probabilities - 1)])
    if not len(known):
        return prior
    chosen = errors.table[known]
    actuals = len(np.unique(chosen["target"] * errors.series_count + chosen["row"]))
    return _reach(chosen["z"], actuals**INDEPENDENCE_EXPONENT, probabilities, prior)


def _reach(z: Floats, count: float, probabilities: Floats, prior: Floats) -> Floats:
    """How far to both sides these errors go, shrunk toward the prior. They are worth `count` independent ones."""
    coverage = np.abs(2 * probabilities - 1)
    correction = np.nan_to_num(ratio(np.quantile(np.abs(z), coverage), prior), nan=1)
    weight = count / (count + PRIOR_ERRORS * _scarcity(probabilities))
    return prior * correction.clip(MIN_CORRECTION, MAX_CORRECTION) ** weight


def _scarcity(probabilities: Floats) -> Floats:
    return np.sqrt(PRIOR_TAIL_SHARE / (1 - np.abs(2 * probabilities - 1)))


def _quantiles(errors: Errors, chosen: Ints, step: float, probabilities: Floats, prior: Floats) -> Floats:
    """Those of the errors near one step, as a reach to both sides and a lean to one."""
    side = np.sign(probabilities - 0.5)
    if not len(chosen):
        return side * prior
    z = errors.table["z"][chosen]
    reach = _reach(z, _independent_errors(errors, chosen, step, MAX_ERRORS_PER_CUTOFF), probabilities, prior)
    count = _independent_errors(errors, chosen, step, MAX_LEANING_ERRORS_PER_CUTOFF)
    lean = np.quantile(z, [probabilities, 1 - probabilities]).mean(axis=0)
    return side * reach + lean * count / (count + PRIOR_LEANING_ERRORS * _scarcity(probabilities))


def _model_widths(errors: Errors, chosen: Ints) -> Floats:
    """Each model's errors over the combination's, where both ran."""
    of_models = errors.model_sizes[chosen]
    has_run = np.isfinite(of_models)
    own = _total(np.where(has_run, of_models, 0))
    of_combined = _total(np.where(has_run, errors.table["size"][chosen, None], 0))
    return (own + WIDTH_PRIOR) / (of_combined + WIDTH_PRIOR)


def _total(sizes: Floats) -> Floats:
    """Summed in order of size, so that the last bits do not depend on the order of the series."""
    return np.sort(np.minimum(sizes, OWN_SHOCK), axis=0).sum(axis=0)


def _independent_errors(errors: Errors, chosen: Ints, step: float, most_per_cutoff: int) -> float:
    """Forecasts from cutoffs less than a horizon apart share most of their error."""
    cutoffs = np.unique(errors.table["cutoff"][chosen])
    independent_cutoffs = min(len(cutoffs), 1 + 2 * np.ptp(cutoffs) / (step + 1))
    series_count = int(np.count_nonzero(np.bincount(errors.table["row"][chosen])))
    return min(len(chosen), independent_cutoffs * min(series_count, most_per_cutoff))

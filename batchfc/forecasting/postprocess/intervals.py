"""Gives a batch its quantiles, from its spread and the dataset's calibration."""

import numpy as np

from batchfc.domain.batch import ForecastBatch, tail_probabilities
from batchfc.util.arrays import Floats, Ints, ratio

from .calibration import MAX_TYPICAL_SIZE, Calibration
from .errors import Errors, error_scale, skew

OWN_MEMORY = 24
"""How many of a series' last periods say whether it is harder to forecast than the others."""
OWN_PRIOR_ERRORS = 12
MIN_SKEW = 1e-12
MIN_DEMAND_VARIATION = 0.1


def add_quantiles(batch: ForecastBatch, calibration: Calibration, errors: Errors, rows: Ints, memory: int) -> None:
    """`errors` are these series' one-step errors, and `rows` each series' row in them."""
    difficulty = _difficulty(errors, calibration, batch.cutoff, memory)[rows, None]
    scale = error_scale(batch)
    bend = skew(batch, scale)
    # Below this, z + b z² would turn upward again.
    lowest_z = -0.5 / np.maximum(bend, MIN_SKEW)
    is_intermittent = batch.profiles["intermittent"]
    intermittent = batch.rows(is_intermittent) if is_intermittent.any() else None

    steps = np.arange(1, batch.steps + 1)
    for level, reach_at_steps in zip(batch.levels, calibration.reach, strict=True):
        reach = difficulty * np.interp(steps, calibration.steps, reach_at_steps)
        for probability, z in zip(tail_probabilities(level), (np.maximum(-reach, lowest_z), reach), strict=True):
            quantile = batch.combined + scale * (z + bend * z**2)
            if intermittent:
                quantile[is_intermittent] = _demand_quantile(intermittent, probability)
            hold_the_mean = np.minimum if probability < 0.5 else np.maximum
            position = batch.probabilities.index(probability)
            batch.quantiles[:, position] = hold_the_mean(batch.clip(quantile), batch.combined)
    batch.widths = calibration.widths


def _difficulty(errors: Errors, calibration: Calibration, cutoff: int, memory: int) -> Floats:
    """A series that has lately been harder or easier than its spread says gets part of the difference."""
    recent = errors.table[errors.known_at(cutoff, min(memory, OWN_MEMORY), calibration.shocks)]
    total = np.bincount(recent["row"], np.minimum(recent["size"], MAX_TYPICAL_SIZE), errors.series_count)
    count = np.bincount(recent["row"], minlength=errors.series_count)
    return (total / calibration.typical_size + OWN_PRIOR_ERRORS) / (count + OWN_PRIOR_ERRORS)


def _demand_quantile(batch: ForecastBatch, probability: float) -> Floats:
    """A sale happens or not, and its size is gamma-distributed."""
    from scipy.special import gammaincinv

    mean_sale = np.maximum(batch.profile("demand_mean"), batch.combined)
    # One sale more than was seen is always possible.
    unseen_chance = np.where(mean_sale > 0, 1 / (batch.profile("length") + 1), 0)
    chance = np.minimum(np.nan_to_num(ratio(batch.combined, mean_sale)) + unseen_chance, 1)
    variation = np.maximum(batch.profile("demand_variation"), MIN_DEMAND_VARIATION)
    shape = np.broadcast_to(1 / variation**2, chance.shape)

    is_sale = probability > 1 - chance
    within_sales = 1 - (1 - probability) / chance[is_sale]
    quantile = np.zeros(chance.shape)
    quantile[is_sale] = gammaincinv(shape[is_sale], within_sales) * (mean_sale / shape)[is_sale]
    return np.where(batch.profile("whole_numbers"), np.maximum(np.round(quantile), is_sale), quantile)

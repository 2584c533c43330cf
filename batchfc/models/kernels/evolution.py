"""Evolutionary searches for the ARMA coefficients with the least weighted absolute one-step error.

In the genetic algorithm `genes` has a row for each chromosome: parents in its first half, and offspring in the second.
"""

from typing import NamedTuple

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .filters import innovations
from .jit import compiled, in_place, inlined
from .optimise import LOWER, UPPER
from .polynomials import SCRATCH, roots_outside

# How often a random draw is repeated until it is valid.
MAX_TRIES = 200
MIN_ROOT = 1.001
# The hash table of chromosomes that were scored.
SLOTS = 8191
HASH_MULTIPLIER = 40_503
# In place of a number of elite parents: parents and offspring compete.
OVERLAPPING = -1


class LossProblem(NamedTuple):
    """A series and an order whose weighted absolute error is wanted."""

    w: Floats
    """The differenced series."""
    weights: Floats
    order: Ints
    work: Floats
    errors: Floats
    """Room for the one-step errors."""


class Rates(NamedTuple):
    selection: float
    crossover: float
    mutation: float


class Scored(NamedTuple):
    """Chromosomes whose loss is known. Each has one slot, and the last to come keeps it."""

    genes: Ints
    losses: Floats


@in_place
def loss(coefficients: Floats, problem: LossProblem) -> float:
    """The weighted absolute error. It is infinite for explosive or non-invertible coefficients, so they never breed."""
    w, weights, order, work, errors = problem
    if not roots_outside(coefficients, order, MIN_ROOT, work[SCRATCH]):
        return np.inf
    if not innovations(coefficients, order, w, work, errors):
        return np.inf
    total = 0.0
    for t in range(len(w)):
        total += weights[t] * abs(errors[t])
    return total


@in_place
def decode(genes: Ints, bits: Ints, bounds: Floats, out: Floats) -> None:
    """Turn a chromosome into coefficients: a gene's values are evenly spaced between its bounds."""
    for g in range(len(genes)):
        largest = (1 << bits[g]) - 1
        out[g] = bounds[LOWER, g] + genes[g] * (bounds[UPPER, g] - bounds[LOWER, g]) / largest


@inlined
def _random_below(limit: int) -> int:
    return int(np.random.random() * limit)


@in_place
def _spin(wheel: Floats) -> int:
    """Roulette selection, by bisection of the cumulative fitness."""
    ball = np.random.random() * wheel[-1]
    low = 0
    high = len(wheel) - 1
    while low < high:
        middle = (low + high) // 2
        if wheel[middle] <= ball:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _select_survivors(genes: Ints, losses: Floats, elite: int) -> None:
    """The best parents take the worst offspring's places, and the offspring then become the parents."""
    size = len(losses) // 2
    overlapping = elite == OVERLAPPING
    taken = np.zeros(len(losses), np.bool_)
    for _ in range(size if overlapping else elite):
        best = worst = -1
        for parent in range(size):
            child = size + parent
            if not taken[parent] and (best < 0 or losses[parent] < losses[best]):
                best = parent
            if not taken[child] and (worst < 0 or losses[child] > losses[worst]):
                worst = child
        if overlapping and losses[best] >= losses[worst]:
            break
        taken[best] = True
        taken[worst] = True
        losses[worst] = losses[best]
        for g in range(genes.shape[1]):
            genes[worst, g] = genes[best, g]
    for parent in range(size):
        losses[parent] = losses[size + parent]
        for g in range(genes.shape[1]):
            genes[parent, g] = genes[size + parent, g]


@in_place
def _mate(genes: Ints, pool: Ints, bits: Ints, crossover: float, mutation: float) -> None:
    """Each child takes one parent's bits up to a cut and the other's after it; then each bit may flip."""
    size = len(genes) // 2
    length = 0
    for g in range(len(bits)):
        length += bits[g]
    # The distance to the next flipped bit is geometric, which saves a draw for every bit.
    stride = 1 / np.log1p(-mutation)
    next_flip = int(stride * np.log(1 - np.random.random()))
    mother = father = cut = 0
    for child in range(size, len(genes)):
        is_first_of_pair = (child - size) % 2 == 0
        if is_first_of_pair:
            mother = pool[_random_below(len(pool))]
            father = pool[_random_below(len(pool))]
            cut = 1 + _random_below(length - 1) if np.random.random() < crossover else length
        else:
            mother, father = father, mother
        bits_before = 0
        for g in range(len(bits)):
            bits_after_cut = min(max(bits_before + bits[g] - cut, 0), bits[g])
            from_father = (1 << bits_after_cut) - 1
            genes[child, g] = (genes[mother, g] & ~from_father) | (genes[father, g] & from_father)
            while next_flip < bits[g]:
                genes[child, g] ^= 1 << next_flip
                next_flip += 1 + int(stride * np.log(1 - np.random.random()))
            next_flip -= bits[g]
            bits_before += bits[g]


@in_place
def _score_offspring(
    genes: Ints, losses: Floats, bits: Ints, bounds: Floats, problem: LossProblem, scored: Scored, coefficients: Floats
) -> None:
    """Find each child's loss. Many repeat an earlier chromosome, and are looked up."""
    for child in range(len(genes) // 2, len(genes)):
        slot = 0
        for g in range(len(bits)):
            slot = (slot + genes[child, g]) * HASH_MULTIPLIER % SLOTS
        is_known = True
        for g in range(len(bits)):
            is_known = is_known and scored.genes[slot, g] == genes[child, g]
            scored.genes[slot, g] = genes[child, g]
        if not is_known:
            decode(genes[child], bits, bounds, coefficients)
            scored.losses[slot] = loss(coefficients, problem)
        losses[child] = scored.losses[slot]


@compiled
def genetic(
    problem: LossProblem,
    best: Floats,
    bounds: Floats,
    bits: Ints,
    size: int,
    rates: Rates,
    elite: int,
    target: float,
    seed: int,
    curve: Floats,
) -> int:
    """The binary genetic algorithm, in which `elite` parents survive each generation.

    Fills `best` and `curve` (the least loss of each generation), and returns the number of generations.
    """
    np.random.seed(seed)
    gene_count = len(bits)
    genes = np.zeros((2 * size, gene_count), np.int64)
    losses = np.zeros(2 * size)
    for i in range(size):
        for _ in range(MAX_TRIES):
            for g in range(gene_count):
                genes[i, g] = _random_below(1 << bits[g])
            decode(genes[i], bits, bounds, best)
            losses[i] = loss(best, problem)
            if losses[i] < np.inf:
                break

    scored = Scored(np.full((SLOTS, gene_count), -1), np.zeros(SLOTS))
    wheel = np.zeros(size)
    pool = np.zeros(max(2, int(np.ceil(rates.selection * size))), np.int64)
    champion = np.zeros(gene_count, np.int64)
    least = np.inf
    generation = 0
    while True:
        total_fitness = 0.0
        for i in range(size):
            total_fitness += 1 / (losses[i] + 1e-12)
            wheel[i] = total_fitness
            if losses[i] < least:
                least = losses[i]
                for g in range(gene_count):
                    champion[g] = genes[i, g]
        curve[generation] = least
        if generation == len(curve) - 1 or least <= target:
            break
        generation += 1
        for i in range(len(pool)):
            pool[i] = _spin(wheel)
        _mate(genes, pool, bits, rates.crossover, rates.mutation)
        _score_offspring(genes, losses, bits, bounds, problem, scored, best)
        _select_survivors(genes, losses, elite)
    decode(champion, bits, bounds, best)
    return generation


@in_place
def _draw_trial(
    members: Floats, i: int, bounds: Floats, weight: float, crossover: float, at_random: bool, trial: Floats
) -> None:
    """Cross member i with a + weight * (b - c) of three others. A gene that leaves its bounds is drawn afresh."""
    size, gene_count = members.shape
    a = b = c = i
    for _ in range(MAX_TRIES):
        a = np.random.randint(0, size)
        b = np.random.randint(0, size)
        c = np.random.randint(0, size)
        if a != b and a != c and b != c and a != i and b != i and c != i:
            break
    always_crossed = np.random.randint(0, gene_count)
    for g in range(gene_count):
        trial[g] = members[i, g]
        if g == always_crossed or np.random.random() < crossover:
            trial[g] = members[a, g] + weight * (members[b, g] - members[c, g])
        if at_random or not bounds[LOWER, g] <= trial[g] <= bounds[UPPER, g]:
            trial[g] = bounds[LOWER, g] + np.random.random() * (bounds[UPPER, g] - bounds[LOWER, g])


@compiled
def differential(
    problem: LossProblem,
    best: Floats,
    bounds: Floats,
    size: int,
    weight: float,
    crossover: float,
    target: float,
    seed: int,
    curve: Floats,
) -> int:
    """DE/rand/1/bin of Storn and Price (1997), with the same outputs as `genetic`."""
    np.random.seed(seed)
    gene_count = bounds.shape[1]
    members = np.zeros((size, gene_count))
    losses = np.zeros(size)
    trial = best.copy()
    least = np.inf
    generation = 0
    for generation in range(len(curve)):
        is_first = generation == 0
        for i in range(size):
            for _ in range(MAX_TRIES if is_first else 1):
                _draw_trial(members, i, bounds, weight, crossover, is_first, trial)
                reached = loss(trial, problem)
                if reached < np.inf:
                    break
            if is_first or reached <= losses[i]:
                losses[i] = reached
                for g in range(gene_count):
                    members[i, g] = trial[g]
                    if reached < least:
                        best[g] = trial[g]
                least = min(least, reached)
        curve[generation] = least
        if least <= target:
            break
    return generation

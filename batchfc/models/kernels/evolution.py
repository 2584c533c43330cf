"""Evolutionary searches for the ARMA coefficients with the least weighted absolute one-step error."""

import numpy as np

from batchfc.util.arrays import Floats, Ints

from .arima import SCRATCH, innovations, roots_outside
from .jit import compiled, in_place

# The differenced series, a weight for each error, the order, the workspace, and room for the errors.
Problem = tuple[Floats, Floats, Ints, Floats, Floats]
# Chromosomes that were scored, and their losses.
Memory = tuple[Ints, Floats]
TRIES, SLOTS = 200, 8191


@in_place
def loss(coefficients: Floats, problem: Problem) -> float:
    """Infinite for explosive or non-invertible coefficients, which therefore never breed."""
    w, weights, order, work, errors = problem
    if not roots_outside(coefficients, order, 1.001, work[SCRATCH]):
        return np.inf
    if not innovations(coefficients, order, w, work, errors):
        return np.inf
    total = 0.0
    for t in range(len(w)):
        total += weights[t] * abs(errors[t])
    return total


@in_place
def decode(genes: Ints, bits: Ints, bounds: Floats, out: Floats) -> None:
    for g in range(len(genes)):
        out[g] = bounds[0, g] + genes[g] * (bounds[1, g] - bounds[0, g]) / ((1 << bits[g]) - 1)


@in_place
def _spin(wheel: Floats) -> int:
    ball, low, high = np.random.random() * wheel[-1], 0, len(wheel) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if wheel[middle] <= ball else (low, middle)
    return low


@compiled
def _select_survivors(genes: Ints, losses: Floats, elite: int) -> None:
    """Parents fill the first half and offspring the second. The best parents take the worst offspring's places."""
    size, replaced = len(losses) // 2, np.zeros(len(losses), np.bool_)
    for _ in range(size if elite < 0 else elite):
        best, worst = -1, -1
        for i in range(size):
            if not replaced[i] and (best < 0 or losses[i] < losses[best]):
                best = i
            if not replaced[size + i] and (worst < 0 or losses[size + i] > losses[worst]):
                worst = size + i
        if elite < 0 and losses[best] >= losses[worst]:
            break
        replaced[best], replaced[worst], losses[worst] = True, True, losses[best]
        for g in range(genes.shape[1]):
            genes[worst, g] = genes[best, g]
    for i in range(size):
        losses[i] = losses[size + i]
        for g in range(genes.shape[1]):
            genes[i, g] = genes[size + i, g]


@in_place
def _mate(genes: Ints, pool: Ints, bits: Ints, crossover: float, mutation: float) -> None:
    """Each child takes one parent's bits up to a cut and the other's after it; then each bit may flip."""
    length, mother, father, cut = 0, 0, 0, 0
    for g in range(len(bits)):
        length += bits[g]
    # The distance to the next flipped bit is geometric, which saves a draw for every bit.
    stride = 1 / np.log1p(-mutation)
    flip = int(stride * np.log(1 - np.random.random()))
    for child in range(len(genes) // 2, len(genes)):
        mother, father = father, mother
        if (child - len(genes) // 2) % 2 == 0:
            mother, father = pool[int(np.random.random() * len(pool))], pool[int(np.random.random() * len(pool))]
            cut = 1 + int(np.random.random() * (length - 1)) if np.random.random() < crossover else length
        before = 0
        for g in range(len(bits)):
            tail = (1 << min(max(before + bits[g] - cut, 0), bits[g])) - 1
            genes[child, g] = (genes[mother, g] & ~tail) | (genes[father, g] & tail)
            while flip < bits[g]:
                genes[child, g] ^= 1 << flip
                flip += 1 + int(stride * np.log(1 - np.random.random()))
            before, flip = before + bits[g], flip - bits[g]


@in_place
def _score_offspring(
    genes: Ints, losses: Floats, bits: Ints, bounds: Floats, problem: Problem, memory: Memory, coefficients: Floats
) -> None:
    """Many repeat an earlier chromosome. Each has one slot in `memory`, and the last to come keeps it."""
    chromosomes, known_losses = memory
    for child in range(len(genes) // 2, len(genes)):
        slot, is_known = 0, True
        for g in range(len(bits)):
            slot = (slot + genes[child, g]) * 40_503 % SLOTS
        for g in range(len(bits)):
            is_known = is_known and chromosomes[slot, g] == genes[child, g]
            chromosomes[slot, g] = genes[child, g]
        if not is_known:
            decode(genes[child], bits, bounds, coefficients)
            known_losses[slot] = loss(coefficients, problem)
        losses[child] = known_losses[slot]


@compiled
def genetic(
    problem: Problem,
    best: Floats,
    bounds: Floats,
    bits: Ints,
    size: int,
    rates: tuple[float, float, float],
    elite: int,
    target: float,
    seed: int,
    curve: Floats,
) -> int:
    """The binary GA. `elite` parents survive each generation; at -1 parents and offspring compete instead.

    Fills `best` and `curve` (the least loss of each generation), and returns the number of generations.
    """
    np.random.seed(seed)
    selection, crossover, mutation = rates
    k = len(bits)
    memory = np.full((SLOTS, k), -1), np.zeros(SLOTS)
    genes, losses, wheel = np.zeros((2 * size, k), np.int64), np.zeros(2 * size), np.zeros(size)
    pool = np.zeros(max(2, int(np.ceil(selection * size))), np.int64)
    for i in range(size):
        for _ in range(TRIES):
            for g in range(k):
                genes[i, g] = int(np.random.random() * (1 << bits[g]))
            decode(genes[i], bits, bounds, best)
            losses[i] = loss(best, problem)
            if losses[i] < np.inf:
                break
    least, champion, generation = np.inf, np.zeros(k, np.int64), 0
    while True:
        for i in range(size):
            wheel[i] = (wheel[i - 1] if i else 0.0) + 1 / (losses[i] + 1e-12)
            if losses[i] < least:
                least = losses[i]
                for g in range(k):
                    champion[g] = genes[i, g]
        curve[generation] = least
        if generation == len(curve) - 1 or least <= target:
            break
        generation += 1
        for i in range(len(pool)):
            pool[i] = _spin(wheel)
        _mate(genes, pool, bits, crossover, mutation)
        _score_offspring(genes, losses, bits, bounds, problem, memory, best)
        _select_survivors(genes, losses, elite)
    decode(champion, bits, bounds, best)
    return generation


@compiled
def differential(
    problem: Problem,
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
    k = bounds.shape[1]
    members, losses, trial = np.zeros((size, k)), np.zeros(size), best.copy()
    least, generation = np.inf, 0
    for generation in range(len(curve)):
        for i in range(size):
            for _ in range(1 if generation else TRIES):
                a = b = c = i
                for _draw in range(TRIES):
                    a, b, c = np.random.randint(0, size), np.random.randint(0, size), np.random.randint(0, size)
                    if a != b and a != c and b != c and a != i and b != i and c != i:
                        break
                forced = np.random.randint(0, k)
                for g in range(k):
                    trial[g] = members[i, g]
                    if g == forced or np.random.random() < crossover:
                        trial[g] = members[a, g] + weight * (members[b, g] - members[c, g])
                    if generation == 0 or not bounds[0, g] <= trial[g] <= bounds[1, g]:
                        trial[g] = bounds[0, g] + np.random.random() * (bounds[1, g] - bounds[0, g])
                reached = loss(trial, problem)
                if reached < np.inf:
                    break
            if generation == 0 or reached <= losses[i]:
                losses[i] = reached
                for g in range(k):
                    members[i, g] = trial[g]
                    best[g] = trial[g] if reached < least else best[g]
                least = min(least, reached)
        curve[generation] = least
        if least <= target:
            break
    return generation

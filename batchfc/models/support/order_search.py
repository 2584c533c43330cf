"""The two searches for an ARIMA order: over a whole grid, and stepwise."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from batchfc.models.base import State

from .sarima import Sarima, Terms, terms_of

# Limits on an order that is searched for. One that is given needs only a value for each term.
MAX_TERMS = 5
MIN_VALUES_PER_TERM = 3
MIN_SPARE_VALUES = 3

STARTS = (Terms(0, 0, 0, 0), Terms(1, 0, 1, 0), Terms(0, 1, 0, 1), Terms(1, 1, 1, 1))


class SearchSpace(NamedTuple):
    """The values that each part of an order may take. Those of a term rise."""

    p: Sequence[int]
    q: Sequence[int]
    seasonal_p: Sequence[int]
    seasonal_q: Sequence[int]
    constants: Sequence[bool]

    def nearest(self, p: int, q: int, seasonal_p: int, seasonal_q: int) -> Terms:
        return Terms(
            _clip(p, self.p), _clip(q, self.q), _clip(seasonal_p, self.seasonal_p), _clip(seasonal_q, self.seasonal_q)
        )


def _clip(value: int, allowed: Sequence[int]) -> int:
    if value in allowed:
        return value
    return allowed[0] if value < allowed[0] else allowed[-1]


class Candidate(NamedTuple):
    terms: Terms
    constant: bool


def _partials_from(fit: State, terms: Terms) -> list[float]:
    """To start from. A partial autocorrelation of zero adds a term without changing the model."""
    partials = []
    first = 0
    for fitted, wanted in zip(terms_of(fit), terms, strict=True):
        partials += fit["partials"][first : first + min(fitted, wanted)]
        partials += [0.0] * (wanted - fitted)
        first += fitted
    return partials


class OrderSearch:
    """Fits candidates roughly, each at most once. Both searches return the usable fits, best first."""

    def __init__(self, series: Sarima, space: SearchSpace, criterion: str, order_is_given: bool) -> None:
        self.series = series
        self.space = space
        self.criterion = criterion
        self.order_is_given = order_is_given
        self.fits: dict[Candidate, State | None] = {}

    def grid(self) -> list[State]:
        for p, q, seasonal_p, seasonal_q, constant in product(*self.space):
            self._score(Candidate(Terms(p, q, seasonal_p, seasonal_q), bool(constant)))
        return self._ranked()

    def stepwise(self) -> list[State]:
        """Hyndman and Khandakar (2008): from the best start, move to a better neighbour while there is one."""
        starts = [Candidate(self.space.nearest(*terms), self.space.constants[0]) for terms in STARTS]
        best: Candidate | None = min(starts, key=self._score)
        while best is not None:
            best = self._better_neighbour(best)
        return self._ranked()

    def _better_neighbour(self, current: Candidate) -> Candidate | None:
        to_beat = self._score(current)
        for neighbour in self._neighbours(current):
            if self._score(neighbour, self.fits[current]) < to_beat:
                return neighbour
        return None

    def _neighbours(self, current: Candidate) -> Iterator[Candidate]:
        for constant in self.space.constants:
            yield Candidate(current.terms, constant)
        p, q, seasonal_p, seasonal_q = current.terms
        for step in (-1, 1):
            for moved in (
                (p, q, seasonal_p + step, seasonal_q),
                (p, q, seasonal_p, seasonal_q + step),
                (p + step, q, seasonal_p, seasonal_q),
                (p, q + step, seasonal_p, seasonal_q),
                (p + step, q + step, seasonal_p, seasonal_q),
            ):
                yield Candidate(self.space.nearest(*moved), current.constant)

    def _score(self, candidate: Candidate, near: State | None = None) -> float:
        """`near` is the fit of a neighbour, from which the candidate's starts."""
        if candidate not in self.fits:
            self.fits[candidate] = self._fit(candidate, near)
        fit = self.fits[candidate]
        return fit[self.criterion] if fit else math.inf

    def _fit(self, candidate: Candidate, near: State | None) -> State | None:
        if self._has_too_many(sum(candidate.terms)):
            return None
        start = _partials_from(near, candidate.terms) if near else None
        fit = self.series.estimate(candidate.terms, candidate.constant, start, rough=True)
        if not math.isfinite(fit["loglik"]):
            return None
        return fit if self.order_is_given or self.series.is_well_inside(fit) else None

    def _has_too_many(self, terms: int) -> bool:
        if terms == 0:
            return False
        usable_values = len(self.series.w) - MIN_SPARE_VALUES
        if self.order_is_given:
            return terms > usable_values
        return terms > MAX_TERMS or terms * MIN_VALUES_PER_TERM > usable_values

    def _ranked(self) -> list[State]:
        usable = [fit for fit in self.fits.values() if fit]
        return sorted(usable, key=lambda fit: fit[self.criterion])

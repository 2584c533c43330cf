"""Finds the days and weeks on which a series is sharply up or down every year, quarter or month.

A regression would need a column for each of thousands of calendar keys. So keys are picked one at a time, by how much
they explain of the series' departures from its running level, and then tested against the departures that remain.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from batchfc.domain.fits import EffectTerm
from batchfc.periods.calendar import weekday
from batchfc.periods.frequency import DAY
from batchfc.util.arrays import Bools, Floats, Ints, starts_of

from .calendar_keys import CalendarKeys
from .cleaning import ROBUST_SHARE, ROBUST_SIGMAS
from .effects import PEAK, SHIFT_SHARE
from .regressors import CalendarRegressors

# The running level is the median of two months, so it follows neither a month's pattern nor a rush of some weeks.
LEVEL_DAYS = 63
LEVELS_PER_WINDOW = 9
MAX_SHARE_NEGATIVE = 0.05
MIN_NOISE = 0.005

# The level and the noise are measured again after each round of picking.
MAX_ROUNDS = 5
SIZING_SWEEPS = 3
# In logs. What is smaller is left to the yearly harmonics.
MIN_DAILY_EFFECT = 0.06
MIN_WEEKLY_EFFECT = 0.15
# The t-values of a key's mean: against the series' noise, and against the differences between its own occurrences.
MIN_T = 4.0
MIN_T_OF_A_NEIGHBOUR = 2.5
MIN_CONSISTENCY = 2.5
# Spikes at random dates lift the mean of every key, but not most of its occurrences.
MIN_SHARE_AGREEING = 0.75
# Of keys that fit equally well, one from a family that is in use already is the likelier.
SAME_FAMILY_PREFERENCE = 1.015
TIE = 1e-9
OUTLIER_SIGMAS = 3.0

# The chance of finding any peak in a series that has none, and of adding a day to a peak that it does not belong to.
FALSE_PEAK_CHANCE = 0.005
FALSE_NEIGHBOUR_CHANCE = 0.01
# Any series has a largest two or three departures, so others that come this close to them count as their equals.
NEARLY = 0.75
# A departure that has no equal is taken to have this many.
MIN_EQUALS = 0.25


def find_peaks(regressors: CalendarRegressors, start: int, y: Floats) -> list[EffectTerm]:
    """Their coefficients are in logs. `y` begins at period `start`."""
    keys = regressors.keys
    if keys is None:
        return []
    rows = regressors.rows(start, len(y))
    weekdays = weekday(regressors.wall[rows] // DAY)
    is_usable = ~np.isnan(y) & ~keys.has_regressors[rows]
    for day in np.unique(weekdays[is_usable & (y <= 0)]):
        if np.median(y[is_usable & (weekdays == day)]) <= 0:
            is_usable &= weekdays != day
    values = y[is_usable]
    periods_per_level = LEVEL_DAYS / regressors.calendar.frequency.average_days
    if len(y) < periods_per_level or len(values) < LEVELS_PER_WINDOW or np.mean(values < 0) > MAX_SHARE_NEGATIVE:
        return []

    z = np.log(values if values.min() > 0 else np.maximum(values, 0) + SHIFT_SHARE * np.abs(values).mean())
    pair_rows, pair_keys = keys.within(rows)
    is_seen = is_usable[pair_rows]
    position_of_row = np.cumsum(is_usable) - 1
    width = max(round(periods_per_level * is_usable.mean()), LEVELS_PER_WINDOW)
    search = _Search(keys, position_of_row[pair_rows[is_seen]], pair_keys[is_seen], z, weekdays[is_usable], width)
    return [EffectTerm(PEAK, keys.names[key], None, 0.0, size) for key, size in sorted(search.run().items())]


def _running_median(values: Floats, width: int) -> Floats:
    half = width // 2
    stride = max(width // LEVELS_PER_WINDOW, 1)
    windows = sliding_window_view(np.pad(values, half, mode="reflect"), 2 * half + 1)[::stride]
    medians = np.partition(windows, half, axis=1)[:, half]
    positions = np.arange(len(values))
    return np.interp(positions, positions[::stride], medians)


def _sorted_quantile(values: Floats, share: float) -> float:
    """`np.quantile` takes ten times as long."""
    return float(np.sort(values)[int(share * len(values))])


class _Search:
    """`z` holds the usable periods' logs. Each of `positions` in it has the key at the same place in `pair_keys`."""

    def __init__(
        self, keys: CalendarKeys, positions: Ints, pair_keys: Ints, z: Floats, weekdays: Ints, width: int
    ) -> None:
        self.keys = keys
        self.counts = np.bincount(pair_keys, minlength=len(keys.names))
        recurs = self.counts[pair_keys] > 1
        self.positions = positions[recurs]
        self.pair_keys = pair_keys[recurs]
        self.z = z
        self.weekdays = weekdays
        self.width = width
        self.is_daily = keys.days_per_period == 1
        self.min_effect = MIN_DAILY_EFFECT if self.is_daily else MIN_WEEKLY_EFFECT
        self.sizes: dict[int, float] = {}
        self.occurrences: dict[int, Ints] = {}
        self.residuals = np.zeros(len(z))
        self.noise = np.ones(len(z))

    def run(self) -> dict[int, float]:
        self._measure()
        for _ in range(MAX_ROUNDS):
            if not self._pick():
                break
            self._resize()
            self._measure()
            self._resize()
        while unproven := self._unproven():
            for key in unproven:
                self._set_size(key, 0.0)
                del self.sizes[key]
            self._resize()
        return {key: self._shrunk(key) for key in self.sizes}

    def _measure(self) -> None:
        """Each period's departure from the running level and its weekday's usual, and that weekday's noise."""
        z = self.z.copy()
        for key, size in self.sizes.items():
            z[self.occurrences[key]] -= size
        by_weekday = [np.flatnonzero(self.weekdays == day) for day in np.unique(self.weekdays)]
        if len(by_weekday) > 1:
            departures = z - _running_median(z, self.width)
            for positions in by_weekday:
                z[positions] -= _sorted_quantile(departures[positions], 0.5)
        self.residuals = z - _running_median(z, self.width)
        for positions in by_weekday:
            sd = _sorted_quantile(np.abs(self.residuals[positions]), ROBUST_SHARE) / ROBUST_SIGMAS
            self.noise[positions] = max(sd, MIN_NOISE)

    def _by_key(self, values: Floats) -> Floats:
        return np.bincount(self.pair_keys, values[self.positions], len(self.counts)).astype(float)

    def _pick(self) -> bool:
        """Adds keys, the best first, and says whether there were any."""
        weights = self.noise**-2
        total_weights = self._by_key(weights) + 1e-300
        families = self.keys.families
        count_before = len(self.sizes)
        while True:
            means = self._by_key(weights * self.residuals) / total_weights
            explained = means**2 * total_weights
            scatter = (self._by_key(weights * self.residuals**2) - explained) / np.maximum(self.counts - 1, 1)
            is_picked = np.zeros(len(means), dtype=bool)
            is_picked[list(self.sizes)] = True
            min_t = np.where(self._next_to(is_picked), MIN_T_OF_A_NEIGHBOUR, MIN_T)
            is_clear = (explained > min_t**2) & (explained > MIN_CONSISTENCY**2 * scatter)
            agreement = self._by_key(np.sign(self.residuals)) * np.sign(means)
            is_clear &= agreement >= (2 * MIN_SHARE_AGREEING - 1) * self.counts
            is_candidate = is_clear & (np.abs(means) > self.min_effect) & ~is_picked
            if not is_candidate.any():
                return len(self.sizes) > count_before

            scores = np.where(is_candidate, explained * self.keys.preferences, 0)
            scores[np.isin(families, families[is_picked])] *= SAME_FAMILY_PREFERENCE
            for key in self._best_run(scores) if self.is_daily else self._best_key(scores):
                self.occurrences[key] = self.positions[self.pair_keys == key]
                self.sizes[key] = 0.0
                self._resize_key(key)

    def _best_run(self, scores: Floats) -> list[int]:
        """Any rule may fit some days of a long peak, but only the right one fits them all."""
        runs = np.cumsum(starts_of(self.keys.families) | starts_of(np.sign(scores).astype(int)))
        return np.flatnonzero(runs == np.bincount(runs, scores).argmax()).tolist()

    def _best_key(self, scores: Floats) -> list[int]:
        """Of days that have always shared a week, the middle one is the least far wrong."""
        best = np.flatnonzero(scores >= scores.max() * (1 - TIE))
        best = best[self.keys.families[best] == self.keys.families[best[0]]]
        return [int(best[len(best) // 2])]

    def _next_to(self, is_chosen: Bools) -> Bools:
        """The keys of the day before and the day after."""
        same_family = np.diff(self.keys.families) == 0
        is_next = np.zeros(len(is_chosen), dtype=bool)
        is_next[1:] = is_chosen[:-1] & same_family
        is_next[:-1] |= is_chosen[1:] & same_family
        return is_next

    def _set_size(self, key: int, size: float) -> None:
        self.residuals[self.occurrences[key]] -= size - self.sizes[key]
        self.sizes[key] = size

    def _departures(self, key: int) -> Floats:
        """Its occurrences, without the effects of the other keys."""
        return self.residuals[self.occurrences[key]] + self.sizes[key]

    def _resize(self) -> None:
        """Keys that share periods are sized in turn."""
        for _ in range(SIZING_SWEEPS):
            for key in self.sizes:
                self._resize_key(key)

    def _resize_key(self, key: int) -> None:
        """To a mean that one odd occurrence does not move far."""
        departures = self._departures(key)
        noise = self.noise[self.occurrences[key]]
        ordered = np.sort(departures)
        middle = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
        bounded = np.clip(departures, middle - OUTLIER_SIGMAS * noise, middle + OUTLIER_SIGMAS * noise)
        self._set_size(key, float(bounded @ noise**-2 / np.sum(noise**-2)))

    def _unproven(self) -> list[int]:
        """The keys that may be luck, given how many were tried. The rest of a proven peak needs less evidence."""
        chances = np.ones(len(self.counts))
        for key, size in self.sizes.items():
            if abs(size) > self.min_effect:
                chances[key] = self._chance(key)
        # Keys count once for each direction, and those of one period's days largely repeat one another.
        tried = 2 * np.count_nonzero(self.counts > 1) / math.sqrt(self.keys.days_per_period)
        is_proven = chances * max(tried, 1) < FALSE_PEAK_CHANCE
        while (joining := self._next_to(is_proven) & ~is_proven & (chances < FALSE_NEIGHBOUR_CHANCE)).any():
            is_proven |= joining
        return [key for key in self.sizes if not is_proven[key]]

    def _chance(self, key: int) -> float:
        """That periods taken at random depart as far as its own. It assumes no distribution, as spikes are common."""
        positions = self.occurrences[key]
        units = math.copysign(1, self.sizes[key]) * self.noise
        scores = self._departures(key) / units[positions]
        others = np.delete(self.residuals / units, positions)
        # Promotions may keep to some weekdays.
        on_same_weekdays = np.isin(np.delete(self.weekdays, positions), self.weekdays[positions])
        references = [np.sort(others), np.sort(others[on_same_weekdays])]

        def tails(levels: Floats) -> Floats:
            shares = [1 - np.searchsorted(values, levels) / max(len(values), 1) for values in references]
            floor = MIN_EQUALS / len(self.z)
            return np.clip(np.maximum(*shares), floor, 1 - floor)

        # The weakest occurrence tells most where they are few, and Stouffer's sum where they are many.
        by_weakest = float(tails(NEARLY * scores).max() ** len(scores))
        normal = NormalDist()
        by_sum = normal.cdf(sum(map(normal.inv_cdf, tails(scores).tolist())) / math.sqrt(len(scores)))
        return min(by_weakest, by_sum)

    def _shrunk(self, key: int) -> float:
        """By the share 1/t², as the regression's effects are."""
        size = self.sizes[key]
        t_squared = size**2 * float(np.sum(self.noise[self.occurrences[key]] ** -2))
        return size * max(1 - 1 / t_squared, 0)

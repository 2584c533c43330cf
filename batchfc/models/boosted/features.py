"""What the trees know of each example. Nothing in it is from after the origin, but the calendar and known drivers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from batchfc.models.history import History, leading
from batchfc.periods.frequency import Frequency
from batchfc.util.arrays import Floats, Ints, mean_of_known, median_of_known, ratio

from .calendar import CalendarFeatures
from .table import Column, Examples, Table

Features = Iterator[tuple[str, Floats]]

# A series' scale is mostly its recent size. The longer spans keep it from vanishing after a quiet spell.
SCALE_WEIGHTS = (0.85, 0.14, 0.01)
LONG_LEVELS = 8
MAX_RELATIVE_VALUE = 50
LAGS = 3
RECENT_CYCLES = 4
CYCLES = 8
CYCLES_OF_A_STEADY_INDEX = 26
YEARS = 3
# The share of the recent level, beside the long one, in the level by which an earlier year is rescaled.
RECENT_SHARE = 0.8
# Of many past-only drivers, the regression's effect sums them all up, and only the first get features of their own.
MAX_PAST_DRIVERS = 8
# Models learn on a scale that is linear up to about this share of a series' size, and logarithmic beyond, so that
# effects which multiply add up. Any rising transformation keeps quantiles as they are.
SOFTNESS = 0.5
# Persistence is 0 for noise around a level, about 0.7 for a random walk and near 1 for a smooth trend. Between these
# two values of it, the anchor moves from the series' size to its last value.
PERSISTENCE_TO_ANCHOR = (0.3, 0.6)

STEP = "step"
ANCHOR = "anchor"
DRIVER = "driver "
"""The names of the drivers' features begin with it."""


class Spans(NamedTuple):
    """In periods."""

    level: int
    means: tuple[int, ...]
    cycles: tuple[int, ...]
    """Those shorter than a year."""
    year: int
    """In whole weeks where periods are days. 0 where the history that is kept is too short for it."""
    inertia: tuple[int, ...]
    """Over which a known driver's effect may linger."""

    @property
    def lookback(self) -> int:
        return max(LONG_LEVELS * self.level + YEARS * self.year, CYCLES * max(self.cycles, default=0))


def spans_of(frequency: Frequency) -> Spans:
    season = frequency.season
    if frequency.sub_daily:
        week = frequency.long_season
        means = (max(season // 8, 2), season // 2, season, 3 * season, week, 4 * week)
        return Spans(week, means, cycles=(season, week), year=0, inertia=(season // 2, 2 * season))
    if frequency.within_a_day:
        means = (3, season, 2 * season, 4 * season, 13 * season, 52 * season)
        return Spans(4 * season, means, cycles=(season,), year=52 * season, inertia=(4,))
    if frequency.in_weeks:
        return Spans(13, (2, 4, 8, 13, 26, 52), cycles=(), year=season, inertia=(4,))
    return Spans(max(season, 4), (2, 3, 6, 12, 24, 48), cycles=(), year=season, inertia=(4,))


def softened(values: Floats) -> Floats:
    return np.sign(values) * np.log1p(np.abs(values) / SOFTNESS)


def unsoftened(values: Floats) -> Floats:
    return np.sign(values) * np.expm1(np.abs(values)) * SOFTNESS


class Featuriser:
    def __init__(self, histories: Sequence[History]) -> None:
        self.table = table = Table(histories)
        self.spans = spans_of(histories[0].frequency)
        self.y = Column(table.laid_out(data.y for data in histories))
        self._size = Column(np.abs(self.y.values)) if (self.y.values < 0).any() else self.y

    def scale(self, examples: Examples) -> Floats:
        """0 for a series that has been all zeros."""
        spans = (self.spans.level, LONG_LEVELS * self.spans.level, self.spans.lookback)
        total = np.zeros(len(examples.series))
        size = np.zeros(len(examples.series))
        for span, weight in reversed(list(zip(spans, SCALE_WEIGHTS, strict=True))):
            over_span = self._size.mean(examples.series, examples.origin, span)
            size = np.where(np.isnan(over_span), size, over_span)
            total += weight * size
        return total

    def features(self, examples: Examples, scale: Floats) -> dict[str, Floats]:
        calendar = CalendarFeatures(self.table, examples)
        level = self.y.mean(examples.series, examples.origin, self.spans.level)
        in_units = [
            *self._recent(examples),
            *self._drift(examples, scale),
            *self._cycles(examples, level),
            *self._earlier_years(examples, level, calendar.periods_to_last_year(self.spans.year)),
            *self._regression(examples, level),
        ]
        plain = [*self._character(examples, scale), *calendar.features(), *self._past_drivers(examples)]
        known = dict(self._drivers("known"))
        in_detail = leading(known)
        for name, driver in known.items():
            plain.append((f"{name} value", driver.at(examples.series, examples.target)))
            if name in in_detail:
                in_units += self._when_alike(examples, name, driver)
                plain += self._known_driver(examples, name, driver)
        relative = {name: np.clip(values / scale, -MAX_RELATIVE_VALUE, MAX_RELATIVE_VALUE) for name, values in in_units}
        return relative | dict(plain)

    def _recent(self, examples: Examples) -> Features:
        series, origin, _ = examples
        for lag in range(LAGS):
            yield f"lag {lag}", self.y.at(series, origin - lag)
        for span in self.spans.means:
            yield f"mean of {span}", self.y.mean(series, origin, span)

    def _drift(self, examples: Examples, scale: Floats) -> Features:
        """Where there is no cycle, a smooth series goes on from its last value, which trees can only copy in steps."""
        if self.spans.cycles:
            return
        series, origin, _ = examples
        last = self.y.at(series, origin)
        for span in (1, *self.spans.means[1::2]):
            yield f"change over {span}", last - self.y.at(series, origin - span)
        memory = LONG_LEVELS * self.spans.level
        near = self._changes(1).mean(series, origin, memory)
        far = self._changes(self.spans.level).mean(series, origin, memory)
        weight = np.interp(np.nan_to_num(1 - ratio(near, far)), PERSISTENCE_TO_ANCHOR, (0, 1))
        yield ANCHOR, scale + np.nan_to_num(weight * (last - scale))

    def _changes(self, lag: int) -> Column:
        """How far each value is from the one so many periods before."""
        values = self.y.values
        changes = np.full(values.shape, np.nan)
        changes[:, lag:] = np.abs(values[:, lag:] - values[:, :-lag])
        return Column(changes)

    def _cycles(self, examples: Examples, level: Floats) -> Features:
        """The same time of the last days or weeks."""
        series, origin, step = examples
        y = self.y
        for cycle in self.spans.cycles:
            periods = _same_in_cycles(examples, cycle, CYCLES)
            same = y.at(series, periods)
            recent = mean_of_known(same[:RECENT_CYCLES], axis=0)
            median = median_of_known(same, axis=0)
            yield f"{cycle} latest", same[0]
            yield f"{cycle} second latest", same[1]
            yield f"{cycle} recent mean", recent
            yield f"{cycle} median", median
            yield f"{cycle} deviation", mean_of_known(np.abs(same - median), axis=0)

            around = y.mean(series, np.minimum(periods + cycle // 2, origin), cycle)
            index = ratio(np.nansum(same, axis=0), np.nansum(np.where(np.isnan(same), np.nan, around), axis=0))
            yield f"{cycle} index on the last cycle", index * y.mean(series, origin, cycle)
            yield f"{cycle} index on the level", index * level

            before_origin = origin - cycle * np.arange(1, RECENT_CYCLES + 1)[:, None]
            surprise = y.at(series, origin) - mean_of_known(y.at(series, before_origin), axis=0)
            yield f"{cycle} last surprise", surprise
            yield f"{cycle} with the surprise fading", recent + surprise * np.exp(-step / max(cycle / 4, 2))

    def _earlier_years(self, examples: Examples, level: Floats, periods_back: Ints) -> Features:
        series, origin, step = examples
        y = self.y
        year = self.spans.year
        if not year:
            return
        width = self.spans.cycles[0] if self.spans.cycles else 3
        level_now = self._steady_level(series, origin)
        as_it_was = []
        rescaled = []
        smoothed = []
        for years_before in range(YEARS):
            further = year * (years_before + (step - 1) // year)
            then = examples.target - periods_back - further
            growth = ratio(level_now, self._steady_level(series, origin - year - further))
            value = np.where(then <= origin, y.at(series, then), np.nan)
            as_it_was.append(value)
            rescaled.append(value * growth)
            smoothed.append(y.mean(series, np.minimum(then + width // 2, origin), width) * growth)
        means = {}
        for name, by_year in (("as it was", as_it_was), ("rescaled", rescaled), ("smoothed", smoothed)):
            means[name] = mean_of_known(np.array(by_year), axis=0)
            yield f"last year {name}", by_year[0]
            yield f"earlier years {name}", means[name]

        if not self.spans.cycles:
            index = ratio(means["as it was"], y.mean(series, origin, YEARS * year))
            yield "yearly index", index * y.mean(series, origin, year)
            return
        same = y.at(series, _same_in_cycles(examples, width, CYCLES_OF_A_STEADY_INDEX))
        index = ratio(mean_of_known(same, axis=0), y.mean(series, origin, width * CYCLES_OF_A_STEADY_INDEX))
        yield "steady index on the level", index * level
        yield "steady index on earlier years", index * means["smoothed"]

    def _steady_level(self, series: Ints, last: Ints) -> Floats:
        recent = self._size.mean(series, last, self.spans.level)
        long = self._size.mean(series, last, LONG_LEVELS * self.spans.level)
        return RECENT_SHARE * recent + (1 - RECENT_SHARE) * long

    def _regression(self, examples: Examples, level: Floats) -> Features:
        """What each series' own regression on its drivers and the calendar would forecast."""
        covariates = [data.covariates for data in self.table.histories]
        effects = [one.effects if one else None for one in covariates]
        if not any(effects):
            return
        factor = self.table.laid_out((effect.factor if effect else None for effect in effects), absent=1)
        offset = self.table.laid_out((effect.offset if effect else None for effect in effects), absent=0)
        adjusted = Column((self.y.values - offset) / factor)
        series, origin, _ = examples
        factor_then = factor[series, examples.target]
        offset_then = offset[series, examples.target]
        has_effects = np.array([effect is not None for effect in effects])[series]

        def restored(values: Floats) -> Floats:
            return np.where(has_effects, values * factor_then + offset_then, np.nan)

        on_the_level = restored(adjusted.mean(series, origin, self.spans.level))
        yield "effects on the level", on_the_level
        yield "uplift", on_the_level - level
        for cycle in self.spans.cycles:
            same = adjusted.at(series, _same_in_cycles(examples, cycle, RECENT_CYCLES))
            yield f"effects on {cycle}", restored(mean_of_known(same, axis=0))

    def _character(self, examples: Examples, scale: Floats) -> Features:
        series, origin, step = examples
        values = self.y.values
        level = self.spans.level
        zeros = Column(np.where(np.isnan(values), np.nan, values == 0))
        lag = self.spans.cycles[0] if self.spans.cycles else 1
        yield STEP, step.astype(float)
        yield "log scale", np.log(scale)
        yield "zeros", zeros.mean(series, origin, level)
        yield "zeros for long", zeros.mean(series, origin, LONG_LEVELS * level)
        yield "noise", self._changes(lag).mean(series, origin, 2 * level) / scale

    def _drivers(self, kind: str, most: int | None = None) -> Iterator[tuple[str, Column]]:
        by_series: list[Mapping[str, Floats]] = [
            getattr(data.drivers, kind) if data.drivers else {} for data in self.table.histories
        ]
        names = list(dict.fromkeys(name for drivers in by_series for name in drivers))
        for name in names[:most]:
            yield f"{DRIVER}{name}:", Column(self.table.laid_out(drivers.get(name) for drivers in by_series))

    def _known_driver(self, examples: Examples, name: str, driver: Column) -> Features:
        series, origin, _ = examples
        target = examples.target
        value = driver.at(series, target)
        recent = driver.mean(series, origin, self.spans.level)
        yield f"{name} before", driver.at(series, target - 1)
        yield f"{name} less recent", value - recent
        yield f"{name} over recent", ratio(value, np.abs(recent))
        yield f"{name} less usual", value - driver.mean(series, origin, LONG_LEVELS * self.spans.level)
        yield f"{name} less at origin", value - driver.at(series, origin)
        for span in self.spans.inertia:
            yield f"{name} mean of {span}", driver.mean(series, target, span)
        for cycle in self.spans.cycles:
            same = driver.at(series, _same_in_cycles(examples, cycle, RECENT_CYCLES))
            yield f"{name} less {cycle}", value - mean_of_known(same, axis=0)
            if self.table.histories[0].frequency.sub_daily:
                yield f"{name} less {cycle} latest", value - same[0]

    def _when_alike(self, examples: Examples, name: str, driver: Column) -> Features:
        """For a flag: the series' mean over the periods in which it was as it will be."""
        is_on = driver.values == 1
        is_off = driver.values == 0
        is_flag = (is_on | is_off | np.isnan(driver.values)).all(axis=1, keepdims=True)
        if not is_flag.any():
            return
        when_on = Column(np.where(is_flag & is_on, self.y.values, np.nan))
        when_off = Column(np.where(is_flag & is_off, self.y.values, np.nan))
        series, origin, _ = examples
        will_be_on = driver.at(series, examples.target) == 1
        for span in (2 * self.spans.level, min(13 * self.spans.level, self.spans.lookback)):
            alike = np.where(will_be_on, when_on.mean(series, origin, span), when_off.mean(series, origin, span))
            yield f"{name} alike in {span}", alike

    def _past_drivers(self, examples: Examples) -> Features:
        series, origin, _ = examples
        for name, driver in self._drivers("past", MAX_PAST_DRIVERS):
            usual = driver.mean(series, origin, self.spans.level)
            yield f"{name} last less recent", driver.at(series, origin) - usual
            yield f"{name} short mean less recent", driver.mean(series, origin, self.spans.means[1]) - usual


def _same_in_cycles(examples: Examples, cycle: int, count: int) -> Ints:
    """The last periods up to the origin that are at the target's position in the cycle, by recency and example."""
    cycles_ahead = (examples.step + cycle - 1) // cycle
    return examples.target - cycle * (cycles_ahead + np.arange(count)[:, None])

"""Every fact and default that depends on how long a period is."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from pydantic_core import CoreSchema, core_schema

FrequencyName: TypeAlias = Literal[
    "1min", "2min", "3min", "4min", "5min", "6min", "10min", "12min", "15min", "20min", "30min", "hourly",
    "daily", "business-daily", "weekly", "fortnightly", "four-weekly", "monthly", "quarterly", "yearly",
]  # fmt: skip

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

NOUNS_BY_MINUTES = {
    1: "minute",
    2: "two-minute period",
    3: "three-minute period",
    4: "four-minute period",
    5: "five-minute period",
    6: "six-minute period",
    10: "ten-minute period",
    12: "twelve-minute period",
    15: "quarter hour",
    20: "twenty-minute period",
    30: "half hour",
}
"""Every whole part of an hour."""
# Parts of an hour keep as many periods as hourly data does, so that a run costs about as much, but at least the weeks
# that the weekly pattern needs.
MIN_WEEKS_FITTED = 4
MIN_WEEKS_KEPT = 9


@dataclass(frozen=True, kw_only=True, eq=False)
class Frequency:
    """There is one object for each name, in `FREQUENCIES`. Windows and seasons are counted in periods."""

    name: str
    noun: str
    seconds: int = 0
    """The length of a period, or 0 if it is whole months."""
    months: int = 0
    """The length of a period, or 0 if it is not whole months."""
    per_year: float
    season: int
    """The shortest cycle, which is the one that the statistical models fit."""
    long_season: int = 0
    """A longer cycle of a fixed length, which is the week for periods shorter than a day. 0 if there is none."""

    fit_window: int
    """The most history that a model is fitted to."""
    effects_window: int
    """The most history that drivers, holidays and the yearly season are estimated from."""
    accuracy_window: int
    usual_horizon: int
    """What `batchfc init` proposes."""
    backtest_periods: int = 12
    """How many of the last periods a first run forecasts one step ahead."""

    members: tuple[str, ...]
    """The local models of the default ensemble."""
    members_without_global: tuple[str, ...] = ()
    """Those that join them in a dataset that is too small for global models."""
    regression_lags: tuple[int, ...]
    forest_lags: int = 12
    global_lags: int
    yearly_harmonics: int = 0
    """Fourier terms for the time of year, where a year is no whole number of periods."""
    trend_spacing: int
    """How often the trend may bend while effects are estimated."""
    trend_spacing_with_year: int
    """The same when the yearly season is estimated too, as a trend that bends often would absorb it."""

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return frequency_named, (self.name,)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        """It is stored as its name."""
        return core_schema.no_info_plain_validator_function(
            lambda value: frequency_named(str(value)),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )

    @property
    def sub_daily(self) -> bool:
        return 0 < self.seconds < DAY

    @property
    def sub_hourly(self) -> bool:
        return 0 < self.seconds < HOUR

    @property
    def within_a_day(self) -> bool:
        """Whether each period belongs to a single day, and so has a weekday and may be a holiday."""
        return 0 < self.seconds <= DAY

    @property
    def in_weeks(self) -> bool:
        return self.seconds >= WEEK

    @property
    def weeks(self) -> int:
        """The length of a period, or 0 if it is not whole weeks."""
        return self.seconds // WEEK

    @property
    def season_is_too_long(self) -> bool:
        """Whether it has too many positions to estimate each, and is left to the yearly harmonics."""
        return self.in_weeks and self.yearly_harmonics > 0

    @property
    def average_days(self) -> float:
        """From the start of one period to the start of the next."""
        return 365.25 / self.per_year


def _up_to(lag: int) -> tuple[int, ...]:
    return tuple(range(1, lag + 1))


HOURLY = Frequency(
    name="hourly",
    noun="hour",
    seconds=HOUR,
    per_year=8766.0,
    season=24,
    long_season=168,
    fit_window=1008,
    effects_window=17_532,
    accuracy_window=168,
    usual_horizon=48,
    backtest_periods=24,
    members=("arima",),
    members_without_global=("theta",),
    regression_lags=(1, 2, 3, 24, 25, 168, 169),
    forest_lags=24,
    global_lags=192,
    trend_spacing=672,
    trend_spacing_with_year=672,
)


def _part_of_an_hour(minutes: int) -> Frequency:
    per_hour = HOUR // (minutes * MINUTE)
    day = HOURLY.season * per_hour
    week = HOURLY.long_season * per_hour
    return Frequency(
        name=f"{minutes}min",
        noun=NOUNS_BY_MINUTES[minutes],
        seconds=minutes * MINUTE,
        per_year=HOURLY.per_year * per_hour,
        season=day,
        long_season=week,
        fit_window=MIN_WEEKS_FITTED * week,
        effects_window=max(HOURLY.effects_window, MIN_WEEKS_KEPT * week),
        accuracy_window=day * math.ceil(HOURLY.accuracy_window / day),
        usual_horizon=day,
        backtest_periods=HOURLY.backtest_periods,
        members=("theta",),
        regression_lags=(1, 2, 3, day, day + 1, week, week + 1),
        forest_lags=HOURLY.forest_lags,
        global_lags=day + per_hour,
        trend_spacing=HOURLY.trend_spacing * per_hour,
        trend_spacing_with_year=HOURLY.trend_spacing_with_year * per_hour,
    )


PARTS_OF_AN_HOUR = tuple(_part_of_an_hour(minutes) for minutes in NOUNS_BY_MINUTES)
DAILY = Frequency(
    name="daily",
    noun="day",
    seconds=DAY,
    per_year=365.25,
    season=7,
    fit_window=364,
    effects_window=1827,
    accuracy_window=28,
    usual_horizon=28,
    members=("ets", "arima", "theta"),
    regression_lags=_up_to(7),
    global_lags=56,
    yearly_harmonics=16,
    trend_spacing=91,
    trend_spacing_with_year=365,
)
BUSINESS_DAILY = Frequency(
    name="business-daily",
    noun="business day",
    seconds=DAY,
    per_year=260.893,
    season=5,
    fit_window=390,
    effects_window=1305,
    accuracy_window=20,
    usual_horizon=20,
    members=("ets", "arima", "theta"),
    regression_lags=_up_to(5),
    global_lags=40,
    yearly_harmonics=16,
    trend_spacing=65,
    trend_spacing_with_year=261,
)
WEEKLY = Frequency(
    name="weekly",
    noun="week",
    seconds=WEEK,
    per_year=52.1786,
    season=52,
    fit_window=520,
    effects_window=520,
    accuracy_window=13,
    usual_horizon=13,
    members=("ets", "arima", "ces"),
    regression_lags=(1, 2, 3, 52, 53),
    forest_lags=54,
    global_lags=106,
    yearly_harmonics=25,
    trend_spacing=26,
    trend_spacing_with_year=52,
)
FORTNIGHTLY = Frequency(
    name="fortnightly",
    noun="fortnight",
    seconds=2 * WEEK,
    per_year=WEEKLY.per_year / 2,
    season=26,
    fit_window=260,
    effects_window=260,
    accuracy_window=13,
    usual_horizon=13,
    members=WEEKLY.members,
    regression_lags=(1, 2, 3, 26, 27),
    forest_lags=28,
    global_lags=54,
    yearly_harmonics=12,
    trend_spacing=13,
    trend_spacing_with_year=26,
)
FOUR_WEEKLY = Frequency(
    name="four-weekly",
    noun="four-week period",
    seconds=4 * WEEK,
    per_year=WEEKLY.per_year / 4,
    season=13,
    fit_window=260,
    effects_window=260,
    accuracy_window=13,
    usual_horizon=13,
    members=("ets", "arima", "theta"),
    regression_lags=_up_to(13),
    forest_lags=13,
    global_lags=39,
    trend_spacing=26,
    trend_spacing_with_year=26,
)
MONTHLY = Frequency(
    name="monthly",
    noun="month",
    months=1,
    per_year=12.0,
    season=12,
    fit_window=240,
    effects_window=240,
    accuracy_window=12,
    usual_horizon=12,
    members=("ets", "arima", "theta"),
    regression_lags=_up_to(12),
    global_lags=36,
    trend_spacing=24,
    trend_spacing_with_year=24,
)
QUARTERLY = Frequency(
    name="quarterly",
    noun="quarter",
    months=3,
    per_year=4.0,
    season=4,
    fit_window=120,
    effects_window=120,
    accuracy_window=8,
    usual_horizon=8,
    members=("ets", "arima", "theta", "ces"),
    regression_lags=_up_to(4),
    global_lags=16,
    trend_spacing=10,
    trend_spacing_with_year=10,
)
YEARLY = Frequency(
    name="yearly",
    noun="year",
    months=12,
    per_year=1.0,
    season=1,
    fit_window=80,
    effects_window=80,
    accuracy_window=6,
    usual_horizon=5,
    backtest_periods=8,
    members=("arima", "theta", "ces", "drift"),
    regression_lags=_up_to(2),
    global_lags=10,
    trend_spacing=10,
    trend_spacing_with_year=10,
)

_FIXED_LENGTH = (*PARTS_OF_AN_HOUR, HOURLY, DAILY, BUSINESS_DAILY, WEEKLY, FORTNIGHTLY, FOUR_WEEKLY)
FREQUENCIES = {frequency.name: frequency for frequency in (*_FIXED_LENGTH, MONTHLY, QUARTERLY, YEARLY)}


def frequency_named(name: str) -> Frequency:
    return FREQUENCIES[name]

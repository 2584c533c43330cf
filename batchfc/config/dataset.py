"""The settings of one dataset: what its series are, and how they are forecast and monitored."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from batchfc.periods.frequency import DAY, FrequencyName, frequency_named

from .decisions import Orders, Threshold
from .external import ExternalForecast
from .fields import Addresses, Columns, Cron, Day, Duration, Names, Section, listed, seconds
from .source import DriverSource, Source
from .stages import DECIDE, EVERY_RUN, FIT, MONITOR, PUBLISH, READ, READ_DRIVERS, RELEASE, REPORT

MAX_STEPS = 10_000
STANDARD_LEVELS = (80.0, 95.0)
# The defaults of `stale_after` and `retire_after`.
PERIODS_UNTIL_STALE = 3
MIN_DAYS_UNTIL_STALE = 4
MIN_PERIODS_UNTIL_RETIRED = 3

Step = Annotated[int, Field(ge=1, le=MAX_STEPS, strict=True)]


class Span(Section):
    """Days from and to, both included."""

    first: Day = Field(alias="from")
    """The first day."""
    last: Day = Field(alias="to")
    """The last day."""
    id: str | None = None
    """The one series that it applies to. Left out, all."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError("`to` is before `from`")
        return self


class Event(Section):
    """Something that recurs on days of your choosing, such as a trade fair."""

    name: str
    """Occurrences with one name share one effect."""
    dates: Annotated[list[Day], BeforeValidator(listed)]
    """Its past and future days."""
    before: int = Field(default=0, ge=0, le=60)
    """How many days before it are affected."""
    after: int = Field(default=0, ge=0, le=60)
    """How many days after it are affected."""


class Bounds(Section):
    """Limits on the forecast and its intervals. A total's follow from its parts."""

    min: float | None = None
    """Left out, 0 for a series that was never negative."""
    max: float | None = None
    """Left out, none."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Dataset(Source):
    """A set of series with one frequency. Only `source`, `frequency` and `horizon` are required."""

    # Every command needs its schema, and the whole config's then builds on this one instead of making its own.
    model_config = ConfigDict(defer_build=False)

    frequency: Annotated[FrequencyName, READ, READ_DRIVERS]
    """The length of a period."""
    horizon: Annotated[int, RELEASE, FIT] = Field(ge=1, le=MAX_STEPS, strict=True)
    """How many periods to forecast."""
    value: Annotated[str | int | Annotated[Columns, Field(min_length=1)], READ, READ_DRIVERS] = "y"
    """The column to forecast. A list, or `"*"` for every number column, makes each column a series."""
    aggregate: Annotated[Literal["sum", "mean", "last", "max", "min"] | None, READ, RELEASE] = None
    """How rows that are finer than the frequency combine."""
    load: Annotated[Literal["revise", "replace", "append"], READ] = "revise"
    """What a later file means. Required with `aggregate = "sum"`."""
    week_start: Annotated[
        Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] | None, READ, READ_DRIVERS
    ] = None
    """Left out, the weekday of rows that are whole weeks apart, and otherwise Monday."""
    year_start: Annotated[int, READ, READ_DRIVERS] = Field(default=1, ge=1, le=12)
    """The month in which fiscal years and quarters begin."""
    missing: Annotated[Literal["gap", "zero"] | None, RELEASE, FIT] = None
    """What a period without rows is. Left out, `zero` with `aggregate = "sum"` and otherwise `gap`."""
    complete_by: Annotated[str | None, RELEASE, FIT] = None
    """An id column, such as the store, whose rows arrive together. One whose rows have not come is late, not zero."""
    stale_after: Annotated[Duration | None, EVERY_RUN] = None
    """The run fails when nothing new has come for this long. Left out, three periods and at least four days."""
    retire_after: Annotated[int | None, RELEASE, FIT] = Field(default=None, ge=1, le=MAX_STEPS)
    """Periods without data after which a series is retired. Left out, the largest of the horizon, a season and 3."""
    drivers: Annotated[Names, READ, READ_DRIVERS, FIT] = []
    """Columns that are known only up to the cutoff."""
    known_drivers: Annotated[Names, READ, READ_DRIVERS, FIT] = []
    """Columns that are known ahead. Future rows carry them, with the value left empty."""
    driver_sources: Annotated[list[DriverSource], BeforeValidator(listed), EVERY_RUN] = []
    """Other tables that hold drivers."""
    in_stock: Annotated[str | None, READ, READ_DRIVERS, RELEASE, FIT] = Field(default=None, min_length=1)
    """A column of the source or of a driver source. Where it is 0, sales say only that demand was at least as high."""
    holidays: Annotated[str | None, RELEASE, FIT] = None
    """A country, with or without a subdivision: `DE`, `DE-BY`, `US-CA`."""
    events: Annotated[list[Event] | str, FIT] = []
    """Your own recurring days, or a file of name, date and optionally before and after."""
    exclude: Annotated[list[Span] | str, FIT] = []
    """Periods to keep out of fitting and alerts, or a file of id, from, to."""
    bounds: Annotated[Bounds, FIT] = Bounds()
    """Limits on the forecast, such as `{ min = 0, max = 5000 }`."""
    lifecycle: Annotated[str | None, FIT] = None
    """A file of id and any of start, end, like and scale: launches, successors and delistings."""
    hierarchy: Annotated[Names, RELEASE, FIT] = []
    """Id columns from the top down. Adds every total, and makes the forecasts add up."""
    overrides: Annotated[str | None, EVERY_RUN] = None
    """A file of unique_id, ds, forecast, reason."""
    models: Annotated[Annotated[Names, Field(min_length=1)] | None, FIT] = None
    """Model kinds, or names from `[models]`. Left out, they follow the frequency and the kind of series."""
    publish: Annotated[str, FIT] = "combined"
    """`combined`, or one model's name."""
    challengers: Annotated[Names, PUBLISH] = []
    """Models that are fitted, stored and scored beside the published forecast, and never move it."""
    levels: Annotated[list[Annotated[float, Field(ge=1, le=99.9)]], FIT] = Field(default=[], max_length=20)
    """Intervals to add to those of 80% and 95%."""
    quantiles: Annotated[list[Annotated[float, Field(ge=0.001, le=0.999)]], FIT] = Field(default=[], max_length=40)
    """Quantiles to add, such as `[0.5, 0.95]` for the columns `q50` and `q95`."""
    accuracy_window: Annotated[int | None, MONITOR] = Field(default=None, ge=1, le=MAX_STEPS)
    """How many recent periods accuracy covers. Left out, from 6 for yearly data to a day or more for sub-daily."""
    accuracy_steps: Annotated[list[Step], BeforeValidator(listed), FIT, MONITOR] = Field(default=[], max_length=20)
    """Steps at which each series is scored besides the first, such as `[3]` for plans fixed 3 periods ahead."""
    external_forecasts: Annotated[dict[str, ExternalForecast], EVERY_RUN, MONITOR] = {}
    """Forecasts from elsewhere to score beside ours, by name, such as `{ erp = { source = "erp*.csv" } }`."""
    outlook: Annotated[Literal["total", "average"] | None, PUBLISH, REPORT] = None
    """Whether a month or a year is the `total` or the `average` of its periods. Left out, it follows `aggregate`."""
    orders: Annotated[Orders | None, DECIDE] = None
    """Reorder points, such as `{ lead_time = 4, service_level = 0.95, stock = "stock.csv" }`."""
    thresholds: Annotated[list[Threshold], BeforeValidator(listed), DECIDE] = []
    """Limits to watch, such as `[{ above = 9000, chance = 0.2 }]`."""
    sensitivity: Annotated[Literal["low", "normal", "high"], MONITOR, REPORT] = "normal"
    """How readily drift raises an alert."""
    cron: Annotated[Cron | None, EVERY_RUN] = None
    """This dataset's own schedule under `batchfc serve`."""
    recipients: Annotated[Addresses, EVERY_RUN] = []
    """People who get a mail about this dataset alone."""

    @field_validator("holidays")
    @classmethod
    def _known_region(cls, region: str) -> str:
        import holidays

        country, _, subdivision = region.upper().replace("_", "-").partition("-")
        try:
            known = holidays.country_holidays(country).subdivisions
        except NotImplementedError:
            raise ValueError(f'{country!r} is not a country code such as "DE" or "US"') from None
        match = next((name for name in known if name.upper() == subdivision), None)
        if subdivision and not match:
            raise ValueError(f"{country} has no subdivision {subdivision!r}; it has {', '.join(known) or 'none'}")
        return f"{country}-{match}" if match else country

    @model_validator(mode="after")
    def _can_order(self) -> Self:
        if self.orders and self.orders.lead_time > self.horizon:
            raise ValueError(f"`orders` has a lead time beyond the horizon of {self.horizon}; raise `horizon`")
        if self.orders and not self.adds_up_over_time:
            raise ValueError("`orders` needs demand that adds up over time; see `aggregate` and `outlook`")
        return self

    @property
    def stock(self) -> str | None:
        return self.orders.stock if self.orders else None

    @property
    def all_drivers(self) -> list[str]:
        return [*self.known_drivers, *self.drivers]

    @property
    def all_levels(self) -> list[float]:
        return sorted({*STANDARD_LEVELS, *self.levels})

    @property
    def load_mode(self) -> Literal["revise", "replace", "append"]:
        """`load` as it takes effect. Where only the last row counts, appending one is the same as revising."""
        if self.load == "append" and self.aggregate in (None, "last"):
            return "revise"
        return self.load

    @property
    def fills_zeros(self) -> bool:
        if self.missing:
            return self.missing == "zero"
        return self.aggregate == "sum"

    @property
    def over_time(self) -> str:
        """How periods combine into a month or a year, in the words of `aggregate`."""
        if self.outlook:
            return "sum" if self.outlook == "total" else "mean"
        return self.aggregate or "sum"

    @property
    def adds_up_over_time(self) -> bool:
        return self.over_time == "sum"

    @property
    def stale_seconds(self) -> float:
        if self.stale_after:
            return seconds(self.stale_after)
        days = PERIODS_UNTIL_STALE * frequency_named(self.frequency).average_days
        return max(days, MIN_DAYS_UNTIL_STALE) * DAY

    @property
    def periods_to_retire(self) -> int:
        """`retire_after`, or its default."""
        season = frequency_named(self.frequency).season
        return self.retire_after or max(self.horizon, season, MIN_PERIODS_UNTIL_RETIRED)

    @property
    def window(self) -> int:
        """`accuracy_window`, or its default."""
        return self.accuracy_window or frequency_named(self.frequency).accuracy_window

    @property
    def scored_steps(self) -> list[int]:
        """Those at which each series has figures of its own."""
        return sorted({1, *self.accuracy_steps})

    @property
    def id_width(self) -> int:
        """How many parts a series' id has. A column's header is the last, where each column is a series."""
        if not self.id:
            return 1
        return len(self.id) + 1 if self.column_a_series else len(self.id)

    @property
    def column_a_series(self) -> bool:
        """Whether each value column is a series of its own."""
        return self.layout == "long" and (isinstance(self.value, list) or self.value == "*")

    @property
    def hierarchy_positions(self) -> list[int]:
        return [self.id_position(column) for column in self.hierarchy]

    def id_position(self, column: str) -> int:
        """Which part of a series' id comes from this column."""
        id_columns = [str(name) for name in self.id or ["unique_id"]]
        return id_columns.index(column)

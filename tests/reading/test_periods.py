from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batchfc.domain import ids
from batchfc.periods.calendar import MONTHS, WEEKDAYS, Calendar, day_number, zone_offsets
from batchfc.periods.frequency import BUSINESS_DAILY, DAY, FREQUENCIES, HOURLY, MONTHLY, frequency_named

DAYS = st.dates(date(1800, 1, 1), date(2200, 1, 1))
ZONES = st.sampled_from(["Europe/Berlin", "America/St_Johns", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Adelaide"])


@given(DAYS, st.integers(0, 6), st.integers(1, 12))
def test_periods_start_where_pandas_says(day, week_start, year_start):
    last_day = WEEKDAYS[week_start - 1][:3].upper()
    last_month = MONTHS[year_start - 2].upper()
    aliases = {"weekly": f"W-{last_day}", "monthly": "M", "quarterly": f"Q-{last_month}", "yearly": f"Y-{last_month}"}
    for frequency, alias in aliases.items():
        calendar = Calendar(frequency_named(frequency), week_start=week_start, year_start=year_start)
        expected = pd.Period(day, alias)
        period = calendar.period(day_number(day) * DAY)
        assert calendar.labels([period, period + 5]) == [f"{p.start_time:%Y-%m-%d}" for p in (expected, expected + 5)]


@given(DAYS, st.integers(-400, 400))
def test_business_days_count_as_numpy_does(day, steps):
    calendar = Calendar(BUSINESS_DAILY)
    period = calendar.period(day_number(day) * DAY) + steps
    assert calendar.labels([period]) == [str(np.busday_offset(day, steps, roll="forward"))]


@given(st.integers(-100_000, 100_000), st.sampled_from(list(FREQUENCIES)))
def test_a_period_holds_the_seconds_that_it_is_long(period, frequency):
    calendar = Calendar(frequency_named(frequency), week_start=6, year_start=4)
    first_second = calendar.start(period)
    last_second = first_second + (calendar.frequency.seconds or 28 * DAY) - 1
    assert calendar.period(first_second) == period == calendar.period(last_second)
    assert calendar.start(period + 1) > calendar.start(period)


@given(ZONES, st.dates(date(1995, 1, 1), date(2030, 1, 1)), st.sampled_from([15, 30, 60]))
def test_local_days_have_the_periods_that_pandas_gives_them(zone, day, minutes):
    calendar = Calendar(replace(HOURLY, seconds=60 * minutes), zone)
    starts = pd.date_range(day, day + pd.Timedelta(days=200), freq=f"{minutes}min", tz=zone, inclusive="left")
    periods = np.arange(calendar.first_of_day(day_number(day)), calendar.last_of_day(day_number(day) + 199) + 1)
    assert len(periods) == len(starts)
    assert calendar.labels(periods[::97]) == [start.isoformat() for start in starts[::97]]


@pytest.mark.parametrize(("zone", "finished"), [("Pacific/Auckland", "2024-01-01"), ("America/Denver", "2023-12-01")])
def test_a_month_is_finished_on_the_local_clock(zone, finished):
    calendar = Calendar(MONTHLY, zone)
    assert calendar.labels([calendar.last_finished(datetime(2024, 1, 31, 20, tzinfo=UTC))]) == [finished]


@given(st.lists(st.none() | st.text("a/%*2F é", min_size=1), min_size=2, max_size=4))
def test_joined_ids_split_back(parts):
    assert ids.split(ids.join(parts), len(parts)) == parts


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"])
def test_a_zones_offsets_are_those_of_pandas(zone):
    instants = pd.date_range("2011-01-01", "2013-01-01", freq="30min", tz="UTC", unit="s")
    expected = instants.tz_convert(zone).tz_localize(None).asi8 - instants.asi8
    assert np.array_equal(zone_offsets(instants.asi8, zone), expected)
    assert zone_offsets(np.asarray(instants.asi8[-1]), zone) == expected[-1]

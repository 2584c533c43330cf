"""Which periods are complete, and where the latest cutoff is."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from batchfc.config import Dataset
from batchfc.domain.adjustments import Adjustments
from batchfc.domain.series import PeriodSeries
from batchfc.ingest.periodise.complete import AsRead, SeriesAsRead, complete_periods
from batchfc.ingest.periodise.coverage import BACKWARD, FORWARD, Coverage
from batchfc.ingest.periodise.cutoff import find_latest_cutoff
from batchfc.ingest.periodise.silence import find_silence, shortfalls
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import DAILY, DAY, HOURLY, MONTHLY

MONTHS = Calendar(MONTHLY)
JANUARY = (2020 - 1970) * 12
LATER = datetime(2026, 1, 1, tzinfo=UTC)
GAP = np.nan


def stamp(time):
    return int(pd.Timestamp(time).timestamp())


def covering(times, rows_each=1):
    wall = np.array([stamp(time) for time in times])
    return Coverage().replaced(wall[0], wall[-1], wall, np.full(len(wall), rows_each))


def reaching(last, count):
    return [PeriodSeries(0, np.ones(last + 1))] * count


@pytest.mark.parametrize(("ahead", "cutoff"), [(1, 9), (2, 10)])
def test_the_cutoff_moves_when_a_tenth_of_the_series_have_reached_a_period(ahead, cutoff):
    series = reaching(10, ahead) + reaching(9, 20 - ahead)
    assert find_latest_cutoff(series, retire_after=3, fills_zeros=False) == cutoff


def test_retired_series_do_not_hold_the_cutoff_back():
    series = reaching(10, 1) + reaching(7, 50)
    assert find_latest_cutoff(series, retire_after=3, fills_zeros=False) == 10
    assert find_latest_cutoff(series, retire_after=4, fills_zeros=False) == 7


def test_a_stray_date_retires_nothing():
    stray = PeriodSeries(100, np.ones(1))
    assert find_latest_cutoff([*reaching(9, 20), stray], retire_after=3, fills_zeros=False) == 9


def test_where_zeros_are_filled_a_period_needs_a_tenth_of_the_usual_rows():
    two_sales_a_period = [PeriodSeries(i // 2, np.ones(1)) for i in range(61)]
    assert find_latest_cutoff(two_sales_a_period, retire_after=30, fills_zeros=True) == 30
    assert find_latest_cutoff(two_sales_a_period, retire_after=30, fills_zeros=False) < 30


def test_days_that_are_counted_again_replace_their_old_counts():
    coverage = covering(pd.date_range("2020-01-01", "2020-01-04"))
    wall = np.array([stamp("2020-01-03 08:00"), stamp("2020-01-03 17:00")])
    coverage = coverage.replaced(stamp("2020-01-03"), stamp("2020-01-04"), wall, np.array([2, 3]))
    coverage = Coverage.unpack(coverage.pack())
    assert coverage.rows.tolist() == [1, 1, 5]
    assert coverage.first_wall == stamp("2020-01-01")
    assert coverage.last_wall == stamp("2020-01-03 17:00")


@pytest.mark.parametrize(
    ("frequency", "times", "starts_late", "ends_early"),
    [
        (MONTHLY, pd.date_range("2020-01-01", "2020-03-31"), False, False),
        (MONTHLY, pd.date_range("2020-01-02", "2020-03-30"), True, True),
        (MONTHLY, pd.bdate_range("2020-02-03", "2020-05-29"), False, False),
        (DAILY, pd.date_range("2020-01-01 00:00", "2020-01-06 22:00", freq="h"), False, True),
        (DAILY, pd.date_range("2020-01-01 01:00", "2020-01-06 23:00", freq="h"), True, False),
        (HOURLY, pd.date_range("2020-01-01 00:15", "2020-01-01 03:45", freq="15min"), True, False),
        (HOURLY, pd.date_range("2020-01-01 00:00", "2020-01-01 03:30", freq="15min"), False, True),
    ],
)
def test_a_period_is_partial_if_it_lacks_rows_that_are_due(frequency, times, starts_late, ends_early):
    coverage = covering(times)
    calendar = Calendar(frequency)
    spacing = stamp(times[1]) - stamp(times[0])
    assert coverage.is_partial(calendar, coverage.first_wall, BACKWARD, spacing) == starts_late
    assert coverage.is_partial(calendar, coverage.last_wall, FORWARD, spacing) == ends_early


def test_a_closed_day_is_not_waited_for():
    coverage = covering(pd.date_range("2020-01-01", "2020-03-30"))
    assert not coverage.is_partial(MONTHS, coverage.last_wall, FORWARD, DAY, closed={stamp("2020-03-31") // DAY})


def test_a_day_without_rows_is_a_shortfall_only_in_busy_data_and_unless_it_is_closed():
    times = pd.date_range("2020-01-01", "2020-04-30").drop("2020-02-12")
    lost_day = stamp("2020-02-12") // DAY
    busy = covering(times, rows_each=50)
    silence = find_silence(busy, MONTHS, closed=())
    assert silence.days.tolist() == [lost_day]
    assert shortfalls(silence, busy, MONTHS) == {JANUARY + 1: pytest.approx(1 / 29)}
    assert not len(find_silence(busy, MONTHS, closed={lost_day}).days)
    assert not len(find_silence(covering(times, rows_each=1), MONTHS, closed=()).days)


def completed(values, times=None, now=LATER, adjustments=None, last_rows=None, **settings):
    """Of monthly series that begin in January 2020. By default, their rows are one a month."""
    if times is None:
        times = pd.date_range("2020-01-01", periods=max(map(len, values.values())), freq="MS")
    series = {}
    for name, y in values.items():
        last_row = (last_rows or {}).get(name, times[-1])
        series[name] = SeriesAsRead(PeriodSeries(JANUARY, np.array(y, dtype=float)), stamp(last_row))
    read = AsRead(MONTHS, series, covering(times), DAY)
    dataset = Dataset(source="d.csv", frequency="monthly", horizon=1, load="replace", **settings)
    return complete_periods(read, dataset, adjustments or Adjustments(), now)


def test_the_month_that_the_clock_is_in_is_held_back():
    complete = completed({"a": [1, 2, 3]}, now=datetime(2020, 3, 15, tzinfo=UTC))
    assert complete.parts["a"].values.tolist() == [1, 2]
    assert complete.latest_cutoff == JANUARY + 1
    assert complete.held_back == JANUARY + 2


def test_months_that_are_covered_in_part_are_left_out():
    complete = completed({"a": [17, 29, 31, 9]}, pd.date_range("2020-01-15", "2020-04-09"), aggregate="sum")
    assert complete.parts["a"].first == JANUARY + 1
    assert complete.parts["a"].values.tolist() == [29, 31]


def test_without_a_complete_period_there_is_no_cutoff():
    complete = completed({"a": [9]}, pd.date_range("2020-01-01", "2020-01-09"), aggregate="sum")
    assert complete.latest_cutoff is None
    assert not complete.parts


def test_zeros_run_to_the_cutoff_except_in_a_group_that_is_late():
    values = {"x/p": [1, 2, 3, 4], "x/q": [1, GAP, 3], "y/p": [1, 2]}
    settings = {"id": ["store", "item"], "missing": "zero", "complete_by": "store"}
    parts = completed(values, last_rows={"x/q": "2020-03-01", "y/p": "2020-02-01"}, **settings).parts
    assert parts["x/q"].values.tolist() == [1, 0, 3, 0]
    assert parts["y/p"].values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("settings", "total"),
    [
        ({}, [11, GAP, 33]),
        ({"retire_after": 1}, [11, GAP, 33, 4]),
        ({"adjustments": Adjustments(lifecycle={"b": stamp("2020-03-31") // DAY})}, [11, GAP, 33, 4]),
    ],
    ids=["late", "retired", "delisted"],
)
def test_a_total_has_its_parts_gaps_and_waits_only_for_one_that_is_late(settings, total):
    complete = completed({"a": [1, 2, 3, 4], "b": [10, GAP, 30]}, hierarchy="unique_id", **settings)
    np.testing.assert_array_equal(complete.totals["*"].values, total)

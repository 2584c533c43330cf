from datetime import date

import numpy as np
import pytest
from support.prepared import Dates

from batchfc.periods.calendar import day_number
from batchfc.periods.holidays import public_holidays

EASTER_MONDAY = day_number(date(2019, 4, 22))


@pytest.mark.parametrize(("region", "is_holiday"), [("GB", True), ("CH", True), ("GB-SCT", False), ("US", False)])
def test_a_country_has_the_holidays_that_most_of_it_keeps(region, is_holiday):
    holidays = public_holidays(region, EASTER_MONDAY, EASTER_MONDAY)
    assert any(EASTER_MONDAY in days for days in holidays.values()) == is_holiday


@pytest.mark.parametrize(("region", "weekend"), [(None, (5, 6)), ("DE-BY", (5, 6)), ("SA", (4, 5))])
def test_the_weekend_is_the_countrys_own(region, weekend):
    dates = Dates("daily", "2023-01-02", "2023-01-08", 0, region)
    assert dates.regressors.weekend == weekend
    assert np.flatnonzero(dates.regressors.features(dates.start + np.arange(7))["weekend"]).tolist() == list(weekend)


def test_trading_days_follow_that_weekend():
    # September 2023 has five Fridays and five Saturdays.
    regressors = Dates("monthly", "2023-09-01", "2023-09-01", 0, "SA").regressors
    assert regressors.matrix[0, regressors.positions["working days"]] == 20 - 10 * 5 / 2

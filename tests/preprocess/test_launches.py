import numpy as np
import pandas as pd
import pytest
from support.prepared import Dates

from batchfc.forecasting.preprocess.profile import INTERMITTENT, REGULAR, profile_of
from batchfc.periods.frequency import MONTHLY


@pytest.mark.parametrize("zeros", [0, 10, 80])
@pytest.mark.parametrize("weeks", [4, 5, 7, 10])
def test_a_new_product_goes_on_rising(zeros, weeks):
    y = np.concatenate([np.zeros(zeros), 100 + 65 * np.arange(weeks) + np.resize([3, -4, 1], weeks)])
    last = pd.Timestamp("2018-01-01") + pd.Timedelta(weeks=len(y) - 1)
    dates = Dates("weekly", "2018-01-01", last, 2)
    assert dates.prepare(y).profile.kind == REGULAR
    assert dates.forecast(y) == pytest.approx(100 + 65 * np.array([weeks, weeks + 1]), rel=0.1)


def test_a_few_single_units_are_no_launch():
    assert profile_of(np.array([0.0] * 20 + [1, 2, 1]), np.arange(23), MONTHLY).kind == INTERMITTENT

"""Series with a known calendar pattern have to be forecast with it, and series with none must not be given one."""

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from support.prepared import Dates, noisy

from batchfc.forecasting.preprocess.effects import PEAK
from batchfc.forecasting.preprocess.peaks import find_peaks
from batchfc.periods.calendar import day_number
from batchfc.periods.holidays import Event


def days_from_easter(dates):
    return (dates - pd.to_datetime([easter(year) for year in dates.year])).days


def falls_on(dates, offset):
    return dates.isin(pd.date_range(dates[0], dates[-1], freq=offset))


def december_rush(dates):
    return 1 + 4 * ((dates.month == 12) & (dates.day >= 20) & (dates.day <= 23))


def closed_at_christmas(dates):
    return 1 - ((dates.month == 12) & (dates.day == 25))


def before_easter(dates):
    return 1 + 2 * days_from_easter(dates).isin([-3, -2, -1])


def mothers_day(dates):
    sundays = dates[(dates.month == 5) & falls_on(dates, "WOM-2SUN")]
    return 1 + 3 * dates.isin(sundays) + 2 * dates.isin(sundays - pd.Timedelta(days=1))


def month_ends(dates):
    return np.select([dates.day == 1, dates.is_month_end], [2.5, 1.8], 1)


def rises_in_the_month(dates):
    return 1 + dates.day / 10


def payday(dates):
    friday_before = (dates.day_of_week == 4) & dates.day.isin([23, 24])
    return 1 + (friday_before | (dates.day == 25) & (dates.day_of_week < 5))


def closing_the_books(dates):
    return 1 + 0.5 * falls_on(dates, "BME") + 2 * falls_on(dates, "BQE") - 0.4 * falls_on(dates, "BMS")


def black_friday_week(weeks):
    friday = weeks + pd.Timedelta(days=4)
    return 1 + 1.8 * ((friday.month == 11) & (friday.day >= 23) & (friday.day <= 29))


def easter_week(weeks):
    return 1 + 2 * (days_from_easter(weeks) == -6)


def week_of_the_first(weeks):
    return 1 + 0.5 * ((weeks + pd.Timedelta(days=6)).day <= 7)


PATTERNS = [
    (december_rush, "daily", "2016-01-01", "2019-12-10", 21, None),
    (december_rush, "daily", "2017-10-01", "2019-12-21", 14, "US"),
    (closed_at_christmas, "daily", "2016-01-01", "2019-12-25", 370, None),
    (before_easter, "daily", "2016-01-01", "2019-04-10", 14, None),
    (before_easter, "daily", "2016-01-01", "2019-04-10", 14, "DE"),
    (mothers_day, "daily", "2018-01-01", "2022-05-01", 14, None),
    (month_ends, "daily", "2019-04-01", "2019-10-24", 14, None),
    (rises_in_the_month, "daily", "2018-01-01", "2019-09-30", 31, None),
    (payday, "daily", "2018-01-01", "2019-05-15", 50, None),
    (closing_the_books, "business-daily", "2017-01-02", "2019-05-15", 45, None),
    (black_friday_week, "weekly", "2015-01-05", "2019-11-04", 6, "US"),
    (black_friday_week, "weekly", "2017-01-02", "2019-11-04", 6, None),
    (easter_week, "weekly", "2016-01-04", "2019-03-18", 8, None),
    (week_of_the_first, "weekly", "2018-01-01", "2019-06-03", 13, None),
]


@pytest.mark.parametrize(("pattern", "frequency", "first", "last", "horizon", "holidays"), PATTERNS)
def test_a_pattern_is_forecast_on_its_own_days(pattern, frequency, first, last, horizon, holidays):
    dates = Dates(frequency, first, last, horizon, holidays)
    level = np.asarray(200 + 40 * (dates.all.day_of_week >= 4))
    truth = level * np.asarray(pattern(dates.all))
    forecast = dates.forecast(noisy(truth))
    assert forecast == pytest.approx(truth[dates.length :], rel=0.12, abs=15)


def random_promotions(random, dates, share):
    return 100 * random.normal(1, 0.05, len(dates)) * np.where(random.random(len(dates)) < share, 3, 1)


NOISES = {
    "normal": lambda random, dates: random.normal(100, 15, len(dates)),
    "heavy tails": lambda random, dates: 100 * np.exp(0.1 * random.standard_t(2, len(dates))),
    "counts": lambda random, dates: random.poisson(3, len(dates)).astype(float),
    "rare promotions": lambda random, dates: random_promotions(random, dates, 0.02),
    "frequent promotions": lambda random, dates: random_promotions(random, dates, 0.12),
    "promotions on Mondays": lambda random, dates: random_promotions(random, dates, 0.15 * (dates.day_of_week == 0)),
}


@pytest.mark.parametrize("frequency", ["daily", "weekly"])
def test_noise_has_next_to_no_peaks(frequency):
    dates = Dates(frequency, "2017-01-02", "2019-12-30", 0, "US")
    random = np.random.default_rng(0)
    series = [draw(random, dates.all) for draw in NOISES.values() for _ in range(8)]
    assert sum(bool(find_peaks(dates.regressors, dates.start, y)) for y in series) <= 1


def test_a_promotion_that_keeps_to_the_calendar_is_no_peak():
    dates = Dates("daily", "2018-01-01", "2019-09-25", 14)
    promo = np.asarray(dates.all.day <= 3)
    promo[dates.length :] = False
    assert dates.forecast(noisy(100 + 100 * promo), promo=promo) == pytest.approx(100, rel=0.06)


def test_an_event_keeps_its_day_and_the_days_before_it_are_peaks():
    fairs = pd.to_datetime(["2017-03-07", "2017-10-18", "2018-05-24", "2019-02-01"])
    dates = Dates(
        "daily", "2017-01-01", "2019-01-20", 14, events=[Event("Fair", day_number(f.date()), 0, 0) for f in fairs]
    )
    truth = 100 + 200 * dates.all.isin(fairs) + 100 * dates.all.isin(fairs - pd.Timedelta(days=2))
    terms = dates.prepare(noisy(truth)).effects_fit.terms
    assert [term.name for term in terms if term.kind == PEAK] == ["start of event Fair -2"]
    assert dates.forecast(noisy(truth)) == pytest.approx(truth[dates.length :], rel=0.08)

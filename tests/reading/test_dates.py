from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batchfc.errors import SourceError
from batchfc.ingest.parsing.dates import read_dates
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import frequency_named


def read(texts, frequency="daily", year_start=1, **options):
    calendar = Calendar(frequency_named(frequency), year_start=year_start)
    dates = read_dates(pa.array(texts), calendar, 2026, **options)
    walls = np.datetime_as_string(dates.wall[dates.index].astype("M8[s]"), "m")
    return [
        wall.removesuffix("T00:00") if valid else None for wall, valid in zip(walls.tolist(), dates.valid, strict=True)
    ]


STARTS = st.dates(date(1950, 1, 1), date(2030, 1, 1))
DAY_PATTERNS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%-m/%-d/%y",
    "%d-%b-%y",
    "%B %-d, %Y",
    "%a %d %b %Y",
    "%Y%m%d",
    "%d.%m.%y",
]
MONTH_PATTERNS = [
    "%Y-%m",
    "%YM%m",
    "%Y%m",
    "%b %Y",
    "%b-%y",
    "%m/%Y",
    "%m.%Y",
    "%Y.%m",
    "%YMM%m",
    "%Y %B",
    "01/%m/%Y",
    "%m/01/%Y",
]


@given(STARTS, st.sampled_from(DAY_PATTERNS))
def test_any_run_of_days_reads_back(start, pattern):
    days = [start + timedelta(i) for i in range(45)]
    assert read([day.strftime(pattern) for day in days]) == list(map(str, days))


@given(STARTS, st.sampled_from(MONTH_PATTERNS), st.integers(2, 30))
def test_any_run_of_months_reads_back(start, pattern, count):
    months = [date(start.year + (start.month + i) // 12, (start.month + i) % 12 + 1, 1) for i in range(count)]
    assert read([month.strftime(pattern) for month in months], "monthly") == list(map(str, months))


@given(st.lists(st.text("0123456789-/.: QWMTZ+am٣²", max_size=22), min_size=1, max_size=5))
def test_any_text_gives_dates_or_a_message(texts):
    try:
        assert len(read(texts)) == len(texts)
    except SourceError as error:
        assert "date_format" in str(error)


@pytest.mark.parametrize(
    ("text", "frequency", "expected"),
    [
        *(
            (text, "quarterly", "2020-04-01")
            for text in (
                "2020 Q2",
                "2020-Q2",
                "Q2 2020",
                "2Q20",
                "2. Quartal 2020",
                "2020K2",
                "2020KW02",
                "2020 Q02",
                "Apr-Jun 2020",
                "Apr to Jun 2020",
                "20202",
            )
        ),
        *(
            (text, "weekly", "2020-01-27")
            for text in ("2020-W05", "2020W5", "202005", "KW 05 2020", "2020-01-27 - 2020-02-02")
        ),
        *(
            (text, "monthly", "2020-03-01")
            for text in ("März 2020", "mars 2020", "2020 MAR", "2020年3月", "2020-03 (p)", "2020M03*")
        ),
        *(
            (text, "yearly", "2019-01-01")
            for text in ("2019", "2019.0", "2019-20", "2019/2020", "2019 [r]", "2019¹", "2019 1/", "2019p", "2019 M13")
        ),
        ("2011-12", "yearly", "2011-01-01"),
        ("2011-12", "monthly", "2011-12-01"),
        ("43831", "daily", "2020-01-01"),
        ("43831.75", "hourly", "2020-01-01T18:00"),
        ("1577901600", "hourly", "2020-01-01T18:00"),
        ("1577901600000", "hourly", "2020-01-01T18:00"),
        ("1st March 2020", "daily", "2020-03-01"),
        ("31.01.2020 09:00 - 31.01.2020 10:00", "hourly", "2020-01-31T09:00"),
        ("2020-01-31 24:00", "hourly", "2020-02-01"),
        ("1/31/2020 12:30:00 AM", "hourly", "2020-01-31T00:30"),
        ("2020-01-31T09:00:00.000+05:30", "hourly", "2020-01-31T09:00"),
        *((text, "daily", None) for text in ("2020-02-30", "2020-01-01 25:00", "Total", "", "12")),
    ],
)
def test_one_form(text, frequency, expected):
    assert read([text], frequency) == [expected]


def test_fiscal_labels_follow_the_year_start():
    texts = ["2019-20", "FY2020", "2019-20 Q4"]
    assert read(texts, "yearly", year_start=4) == ["2019-04-01", "2019-04-01", "2020-01-01"]


def test_what_reads_both_ways_is_refused_until_something_settles_it():
    texts = ["03/04/2021", "05/06/2021"]
    with pytest.raises(SourceError, match="date_format"):
        read(texts)
    for settled in ({"date_format": "day-first"}, {"date_format": "%d/%m/%Y"}, {"hint": "day-first"}):
        assert read(texts, **settled) == ["2021-04-03", "2021-06-05"]


def test_a_pattern_can_spell_out_the_zone():
    assert read(["2020-01-31T09:00:00Z"], "hourly", date_format="%Y-%m-%dT%H:%M:%SZ") == ["2020-01-31T09:00"]


def test_one_typo_does_not_flip_the_column():
    texts = [f"{month:02}/01/2020" for month in range(1, 13)] + ["13/01/2020"]
    assert read(texts, "monthly") == [f"2020-{month:02}-01" for month in range(1, 13)] + [None]

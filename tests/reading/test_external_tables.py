"""What the table of an external forecast is taken to say."""

import io
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest

from batchfc.config import Dataset
from batchfc.config.external import ExternalForecast
from batchfc.errors import SourceError
from batchfc.ingest.external.table import ExternalReader
from batchfc.ingest.load.calendars import calendar_for
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.sources.containers import tables_in

NOW = datetime(2026, 1, 15, tzinfo=UTC)
SHOPS = {"id": ["region", "shop"], "names": ["n/a", "n/b", "n/*", "*/*"]}


def reading(data, source=None, names=("a",), hints=None, **settings):
    dataset = Dataset(**{"source": "d.csv", "frequency": "monthly", "horizon": 3} | settings)
    source = ExternalForecast(source="erp.csv", **source or {})
    context = replace(Context(calendar_for(dataset), NOW, first_load=False), hints=hints or {})
    data = data.to_csv(index=False) if isinstance(data, pd.DataFrame) else data
    groups = tables_in(data.encode() if isinstance(data, str) else data, source)
    return ExternalReader(source, dataset, context, {name: name for name in names}).read(groups), context.calendar


def said(*arguments, **settings):
    """The first date and the values of each series; with a cutoff column, of each cutoff and series."""
    read, calendar = reading(*arguments, **settings)
    return {
        name if cutoff is None else (calendar.labels([cutoff])[0], name): (
            calendar.labels([path.first])[0],
            path.values.round(6).tolist(),
        )
        for cutoff, paths in read.by_cutoff.items()
        for name, path in paths.items()
    }


def dated(start, count, freq, forecast=1.0):
    return pd.DataFrame({"ds": pd.date_range(start, periods=count, freq=freq), "forecast": forecast})


@pytest.mark.parametrize(
    ("table", "source", "name"),
    [
        ("Shop;Region;Month;Forecast\nb;n;2020-01;1,5\n", {}, "n/b"),
        ("unique_id,ds,forecast\nn/b,2020-01-31,1.5\n", {}, "n/b"),
        ("region,date,forecast\nn,Jan 2020,1.5\n", {}, "n/*"),
        ("region,shop,month,forecast\nn,*,2020-01,1.5\n", {}, "n/*"),
        ("month,forecast\n2020-01,1.5\n", {}, "*/*"),
        ("area,site,t,plan\nn,b,2020-01,1.5\n", {"id": ["area", "site"], "time": "t", "value": "plan"}, "n/b"),
        ("key,month,forecast\nn/b,2020-01,1.5\n", {"id": "key"}, "n/b"),
        ("shop,region,unit,month,forecast\nb,n,kg,2020-01,1.5\nb,n,EUR,2020-01,9\n", {}, "n/b"),
    ],
)
def test_columns_are_the_datasets_unless_the_table_has_others(table, source, name):
    found = said(table, source, time="month", where={"unit": "kg"}, separator="|", **SHOPS)
    assert found == {name: ("2020-01-01", [1.5])}


def test_a_column_a_series():
    found = said("ds,a,b\n2020-01,1,2\n", {"value": "*"}, names="ab", value=["a", "b"])
    assert found == {"a": ("2020-01-01", [1]), "b": ("2020-01-01", [2])}


def test_a_wide_workbook_with_cutoffs():
    rows = [["a", datetime(2019, 12, 31), 1, 2], ["a", datetime(2020, 1, 31), None, 3]]
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"About": ["Our plan"]}).to_excel(writer, sheet_name="notes", index=False)
        frame = pd.DataFrame(rows, columns=["unique_id", "Cutoff", datetime(2020, 1, 1), datetime(2020, 2, 1)])
        frame.to_excel(writer, sheet_name="plan", index=False, startrow=2)
    assert said(book.getvalue(), {"layout": "wide"}) == {
        ("2019-12-01", "a"): ("2020-01-01", [1, 2]),
        ("2020-01-01", "a"): ("2020-02-01", [3]),
    }


def test_cutoffs_are_dated_as_the_table_is_and_bad_ones_are_rejects():
    rows = ["09/03/2020,30/04/2020,2", "02/03/2020,30/04/2020,1", "soon,30/04/2020,3", "01/01/2062,30/04/2020,4"]
    table = "\n".join(["cutoff,ds,forecast", *rows, ""])
    assert said(table) == {("2020-03-01", "a"): ("2020-04-01", [2])}
    assert [row for row, _ in reading(table)[0].rows.rejects] == [4, 5]


@pytest.mark.parametrize(
    "months", [("2021-02", "2021-03"), ("2021-02-01", "2021-03-01"), ("2021-02-28", "2021-03-31"), ("Feb-21", "Mar-21")]
)
@pytest.mark.parametrize("aggregate", [None, "sum"])
def test_months_are_spread_over_whole_weeks(months, aggregate):
    table = "ds,forecast\n{},28\n{},62\n".format(*months)
    assert said(table, frequency="weekly", aggregate=aggregate) == {"a": ("2021-02-01", [7] * 4 + [14] * 4)}


def test_a_week_in_two_months_gets_its_share_of_each():
    table = "cutoff,ds,forecast\n2021-02,2021-03,31\n2021-02,2021-04,60\n"
    assert said(table, frequency="weekly") == {("2021-02-22", "a"): ("2021-03-01", [7] * 4 + [3 + 4 * 2] + [14] * 3)}
    averages = said(table, frequency="weekly", outlook="average")["2021-02-22", "a"][1]
    assert averages[3:6] == pytest.approx([31, (3 * 31 + 4 * 60) / 7, 60])


def test_other_coarser_periods():
    assert said(dated("2020-01-01", 2, "QS", 9)) == {"a": ("2020-01-01", [3] * 6)}
    assert said("ds,forecast\n2020,24\n") == {"a": ("2020-01-01", [2] * 12)}
    assert said(dated("2021-01-03", 2, "7D", 14), frequency="daily") == {"a": ("2021-01-03", [2] * 14)}
    # May 2021 begins on a Saturday.
    business = said(dated("2021-04-01", 2, "MS", [22, 42]), frequency="business-daily")
    assert business == {"a": ("2021-04-01", [1] * 22 + [2] * 21)}
    over_a_clock_change = said(dated("2021-10-30", 2, "D", [24, 50]), frequency="hourly", timezone="Europe/Berlin")
    assert over_a_clock_change == {"a": ("2021-10-30T00:00:00+02:00", [1] * 24 + [2] * 25)}


def test_a_single_date_has_the_frequency_of_the_last_file_or_of_the_config():
    table = "ds,forecast\n2021-02-01,28\n"
    assert said(table, frequency="weekly") == {"a": ("2021-02-01", [28])}
    assert said(table, frequency="weekly", hints={"frequency": "monthly"}) == {"a": ("2021-02-01", [7] * 4)}
    assert said(table, {"frequency": "monthly"}, frequency="weekly") == {"a": ("2021-02-01", [7] * 4)}


def test_finer_rows_combine_and_a_part_of_a_period_does_not_count():
    days = dated("2021-01-20", 75, "D")
    both = pd.concat([days.assign(unique_id="a"), days.assign(unique_id="b", forecast=2)]).sort_values("ds")
    assert said(both, names="ab", aggregate="sum") == {"a": ("2021-02-01", [28, 31]), "b": ("2021-02-01", [56, 62])}
    assert said(pd.concat([days, days]), {"aggregate": "sum"}) == {"a": ("2021-02-01", [56, 62])}
    assert said(days, {"aggregate": "mean"}) == {"a": ("2021-02-01", [1, 1])}
    assert said(dated("2021-05-03", 21, "B"), aggregate="sum") == {"a": ("2021-05-01", [21])}


def test_the_repeated_hour_is_two_hours():
    hours = pd.date_range("2021-10-31", periods=5, freq="h", tz="Europe/Berlin").tz_localize(None)
    table = pd.DataFrame({"cutoff": "2021-10-30 23:00", "ds": hours, "forecast": range(5)})
    assert said(table, frequency="hourly", timezone="Europe/Berlin") == {
        ("2021-10-30T23:00:00+02:00", "a"): ("2021-10-31T00:00:00+02:00", [0, 1, 2, 3, 4])
    }


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (dated("2021-01-01", 60, "D"), {}, "set `aggregate`"),
        (
            "snapshot,ds,forecast\n2020-11,2021-01,5\n2020-12,2021-01,6\n",
            {"aggregate": "sum"},
            "row 2 is one of several",
        ),
        (dated("2021-01-05", 9, "D"), {"aggregate": "sum"}, "cover no whole month"),
        (dated("2021-01-15", 6, pd.DateOffset(months=1)), {"frequency": "weekly"}, "set its `frequency`"),
        (dated("2021-01-01", 3, "MS"), {"names": "ab"}, "set `id` or `hierarchy`"),
        (dated("2021-01-01", 3, "MS").assign(unique_id="A"), {}, "none of its rows could be used.*no series 'A'"),
    ],
)
def test_what_is_unclear_is_refused(table, settings, message):
    with pytest.raises(SourceError, match=message):
        said(table, **settings)

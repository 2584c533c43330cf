"""Peaks, percentages, and what adjustments and bad cells may do to a panel."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.project import series

from batchfc.errors import BatchfcError
from batchfc.ingest.memory import read_panel
from batchfc.store import datasets, history
from batchfc.store.database import open_store


def in_memory(project):
    return read_panel(project.config, "d", project.now)


def values(panel):
    (info,) = panel.series
    return panel.recorded([info], info.first, info.last)[0].tolist()


def driver(panel, name):
    (read,) = panel.read_drivers(list(panel.drivers[name].streams.values())).values()
    return read.values.tolist()


@pytest.mark.parametrize(
    "aggregate, load, expected",
    [("max", "revise", [3, -1]), ("max", "replace", [3, -1]), ("max", "append", [7, -1]), ("min", "append", [2, -4])],
)
def test_extremes_across_rows_of_one_time_and_across_files(project, aggregate, load, expected):
    project.write("ds,y,price\n2021-01-04,5,1\n2021-01-04,7,3\n2021-01-05,-4,1\n", "d1.csv")
    project.write("ds,y,price\n2021-01-04,3,4\n2021-01-04,2,4\n2021-01-05,-1,3\n", "d2.csv")
    project.dataset(None, "daily", source="d*.csv", aggregate=aggregate, load=load, drivers="price")
    panel = in_memory(project).panel
    assert values(panel) == expected
    assert driver(panel, "price") == ([3, 2] if load == "append" else [4, 3])


def test_a_corrected_peak_comes_down(project):
    hours = series(np.arange(48.0), freq="h")
    project.dataset(hours.replace({"y": {5: 500}}), "daily", aggregate="max", load="append", models=["naive"]).run()
    assert project.values() == [500, 47]
    project.write(hours).run()
    assert project.values() == [23, 47]


def test_a_hierarchy_of_peaks_is_refused(project):
    with pytest.raises(BatchfcError, match="do not add up"):
        in_memory(project.dataset(None, aggregate="max", hierarchy="unique_id"))


def formatted(number_format):
    book = openpyxl.Workbook()
    for row in (["ds", "y"], ["2021-01", 20]):
        book.active.append(row)
    book.active["B2"].number_format = number_format
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "data, settings, expected",
    [
        ("ds,y\n2021-01,20%\n", {}, True),
        ("ds,y,off\n2021-01,20,5%\n", {"drivers": "off"}, False),
        ("ds,Full (%)\n2021-01,20\n", {"value": "*"}, True),
        ("ds,full_pct\n2021-01,20\n", {"value": "*"}, True),
        ("ds,percentile\n2021-01,20\n", {"value": "*"}, False),
        ("ds,margin,units\n2021-01,20%,5\n", {"value": "*"}, False),
        ("shop,2021-01,2021-02,2021-03\na,20%,30%,\n", {"layout": "wide"}, True),
        (formatted('0"%"'), {}, True),
        (formatted("0%"), {}, False),
    ],
    ids=lambda value: "workbook" if isinstance(value, bytes) else None,
)
def test_percentages_are_recognised(project, data, settings, expected):
    assert in_memory(project.dataset(data, **settings)).panel.is_percentage == expected


def test_a_first_read_knows_the_totals_that_adjustments_name(project):
    rows = pd.concat([series(range(6), item, store="x") for item in "pq"])
    project.write("id,end\nx/*,2015-09\n", "ends.csv")
    exclude = [{"id": "x/*", "from": "2015-02-01", "to": "2015-02-28"}]
    columns = ["store", "unique_id"]
    found = in_memory(project.dataset(rows, id=columns, hierarchy=columns, exclude=exclude, lifecycle="ends.csv"))
    assert not found.problems and not found.rejects
    assert found.panel.adjustments.exclude[0][0] == "x/*"
    assert "x/*" in found.panel.ends


def test_an_unreadable_span_keeps_the_drivers_earlier_value(project):
    months = pd.period_range("2015-01", periods=30, freq="M").astype(str)
    prices = pd.DataFrame({"from": months, "to": months, "price": np.arange(10, 40).astype(str)})
    project.write(prices, "prices.csv")
    project.dataset(series(range(24)), known_drivers="price", driver_sources="prices.csv", models=["naive"]).run()
    project.write(prices.replace("15", "oops"), "prices.csv").run()
    with open_store(project.config) as store, store.reading() as connection:
        panel = history.panel(history.on(connection), datasets.get(connection, "d"), ["price"])
        assert driver(panel, "price") == list(range(10, 40))

"""JSON, space-aligned text and pivot tables read as the same table in a clean CSV does."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from batchfc.config import Dataset
from batchfc.errors import SourceError
from batchfc.ingest.load.calendars import calendar_for
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.table import read_table
from batchfc.ingest.sources.containers import tables_in

MONTHS = ["2024-01-01", "2024-02-01", "2024-03-01"]
FRAME = pd.DataFrame({"unique_id": ["New York"] * 3 + ["007"] * 3, "ds": MONTHS * 2, "y": [1.5, 20, 300, 4, 5, -6]})
RECORDS = FRAME.to_dict("records")
EXPECTED = {(row.unique_id, row.ds): row.y for row in FRAME.itertuples()}


def read(text, **settings):
    dataset = Dataset(source="file", frequency="monthly", horizon=1, **settings)
    context = Context(calendar_for(dataset), datetime(2026, 1, 1, tzinfo=UTC))
    reading = read_table(tables_in(text.encode(), dataset), Request("d", dataset, dataset), context)
    assert reading.rejects == []
    names = [reading.streams[i].series for i in reading.stream]
    labels = context.calendar.labels(context.calendar.period(reading.stamps))
    return dict(zip(zip(names, labels, strict=True), reading.values.tolist(), strict=True))


def by_series(points):
    return [{"unique_id": name, "points": points(rows)} for name, rows in FRAME.groupby("unique_id")]


FORMS = {
    **{orient: (FRAME.to_json(orient=orient), {}) for orient in ("records", "columns", "index", "split", "table")},
    "lines": (FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\n"), {}),
    "lists as columns": (json.dumps({"units": {"y": "kg"}, "monthly": FRAME.to_dict("list")}), {}),
    "under a key": ("\ufeff" + json.dumps({"links": [{"rel": "next"}], "result": {"rows": RECORDS}}, indent=2), {}),
    "named part": (json.dumps({"old": RECORDS[:1], "new": RECORDS}), {"sheet": "new"}),
    "header first": (json.dumps([list(FRAME), *FRAME.to_numpy().tolist()]), {}),
    "inner objects": (
        json.dumps([{"shop": {"name": row["unique_id"]}, "ds": row["ds"], "y": row["y"]} for row in RECORDS]),
        {"id": "shop.name"},
    ),
    "rows within records": (json.dumps(by_series(lambda rows: rows[["ds", "y"]].to_dict("records"))), {}),
    "dates as keys": (
        json.dumps(by_series(lambda rows: dict(zip(rows.ds, rows.y, strict=True)))),
        {"time": "key", "value": "points"},
    ),
    "a CSV that begins with a bracket": (FRAME.to_csv(index=False).replace("unique_id", "[Shop]"), {"id": "[Shop]"}),
    "aligned": ("Sales of our 2 shops, in 1000 units\n\n" + FRAME.to_string(index=False) + "\n", {}),
    "single spaces": (FRAME.to_csv(index=False, sep=" "), {}),
    "a remark in a further field": (FRAME.to_csv(index=False).rstrip() + ",Provisional\n", {}),
    "a remark in the cell": (FRAME.to_csv(index=False).rstrip() + "* provisional\n", {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_form(form):
    text, settings = FORMS[form]
    assert read(text, **settings) == EXPECTED


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (json.dumps(RECORDS)[:-20], "damaged or incomplete"),
        ('{"error": {"message": "no access"}}', "no list of records"),
        (json.dumps({"a": RECORDS, "b": RECORDS}), "set `sheet`"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps([{f"key {i}": i} for i in range(500)]), "500 different keys"),
        ('[{"ds": "\\ud800", "y": 1}]', "no character"),
    ],
    ids=["cut", "no table", "two tables", "deep", "sparse", "surrogate"],
)
def test_bad_json_is_refused_with_its_cause(text, complaint):
    with pytest.raises(SourceError, match=complaint):
        read(text)


def test_a_blank_cell_in_aligned_text_moves_no_other():
    text = """Valley station
Estimated data is marked with a * after the value.
   yyyy  mm   max temp    rain
                  degC      mm
   2024   1        7.5    40.0
   2024   2               51.5
   2024   3       10.1*    ---
   2024   4       12.0    30.2#  Provisional
"""
    assert read(text, time=["yyyy", "mm"], value=["max temp", "rain"]) == {
        ("max temp", "2024-01-01"): 7.5,
        ("max temp", "2024-03-01"): 10.1,
        ("max temp", "2024-04-01"): 12,
        ("rain", "2024-01-01"): 40,
        ("rain", "2024-02-01"): 51.5,
        ("rain", "2024-04-01"): 30.2,
    }


def test_months_may_run_down_and_years_across():
    text = "Month,2023,2024,Change\nJan,1,3,2\nFeb,2,***,\nTotal,3,3,0\n"
    found = read(text, layout="wide", time="Month")
    assert found == {("d", "2023-01-01"): 1, ("d", "2023-02-01"): 2, ("d", "2024-01-01"): 3}


@pytest.mark.parametrize("year", ["2023-24", "FY2024", "2023"])
def test_the_last_months_of_a_fiscal_year_are_in_the_next_calendar_year(year):
    found = read(f"Year,Apr,Dec,Jan\n{year},1,2,3\n", layout="wide", time="Year", year_start=4)
    assert found == {("d", "2023-04-01"): 1, ("d", "2023-12-01"): 2, ("d", "2024-01-01"): 3}


def test_a_pivot_tables_outer_labels_hold_for_their_group_and_subtotals_do_not_count():
    text = """Region,Item,2024-01,2024-02
North,Tea,1,
,Cocoa,2,
North Total,,3,
South,Tea,4,
,Cocoa,5,
South Total,,9,
Grand Total,,12,
"""
    found = read(text, layout="wide", id=["Region", "Item"])
    assert {name: y for (name, _), y in found.items()} == {
        "North/Tea": 1,
        "North/Cocoa": 2,
        "South/Tea": 4,
        "South/Cocoa": 5,
    }


@pytest.mark.parametrize(
    "header",
    [
        "Item,2023,,2023 Total,2024\n,Nov,Dec,,Jan",
        ",2023,2023,,2024\nItem,Nov,Dec,Total,Jan",
        "Item,Index 2023M11,Index 2023M12,Total,Index 2024M01",
    ],
)
def test_a_periods_header_may_be_in_two_rows_or_follow_a_word(header):
    found = read(f"{header}\nTea,1,2,3,4\n", layout="wide", id="Item")
    assert found == {("Tea", "2023-11-01"): 1, ("Tea", "2023-12-01"): 2, ("Tea", "2024-01-01"): 4}

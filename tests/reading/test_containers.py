"""Typed files and frames read as the same table would in a CSV."""

import io
import json
import uuid
import zipfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from batchfc.api.frames import Given
from batchfc.config import Dataset, Source
from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.numbers import read_numbers
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.table import read_table
from batchfc.ingest.sources.arrow import arrow_table
from batchfc.ingest.sources.containers import tables_in
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import frequency_named

MONTHS = pd.date_range("2021-01-01", periods=36, freq="MS")
CLEAN = {f"{month:%F}": 100.0 + i for i, month in enumerate(MONTHS)}
ROWS = [["unique_id", "ds", "y"], *(["a", month.to_pydatetime(), 100 + i] for i, month in enumerate(MONTHS))]


def read(data, frequency="monthly", **settings):
    """The values by period, and the rejects by row."""
    dataset = Dataset(source="file", frequency=frequency, horizon=1, **settings)
    context = Context(Calendar(frequency_named(frequency), dataset.timezone), datetime(2026, 1, 1, tzinfo=UTC))
    groups = [[Given(data, "data").table]] if isinstance(data, pd.DataFrame) else tables_in(data, dataset)
    reading = read_table(groups, Request("d", dataset, dataset), context)
    labels = context.calendar.labels(context.calendar.period(reading.stamps))
    return dict(zip(labels, reading.values.tolist(), strict=True)), dict(reading.rejects)


def only_table(data):
    ((table,),) = tables_in(data, Source(source="file"))
    return table


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def dated(ds):
    return pd.DataFrame({"ds": ds, "y": 100.0 + np.arange(len(ds))})


@pytest.mark.parametrize("saved", [pd.DataFrame.to_parquet, pd.DataFrame.copy], ids=["parquet", "frame"])
@pytest.mark.parametrize(
    ("unit", "frequency", "starts"),
    [
        ("h", "hourly", ["2024-01-01T00:00:00", "2024-01-01T01:00:00"]),
        ("60min", "hourly", ["2024-01-01T00:00:00", "2024-01-01T01:00:00"]),
        ("D", "daily", ["2024-01-01", "2024-01-02"]),
        ("W-SAT", "weekly", ["2023-12-31", "2024-01-07"]),
        ("M", "monthly", ["2024-01-01", "2024-02-01"]),
        ("Q-MAR", "quarterly", ["2024-01-01", "2024-04-01"]),
        ("Y", "yearly", ["2024-01-01", "2025-01-01"]),
    ],
)
def test_a_period_is_its_start(saved, unit, frequency, starts):
    frame = dated(pd.period_range("2024-01-01", periods=2, freq=unit)).set_index("ds")
    assert read(saved(frame), frequency) == (dict(zip(starts, [100, 101], strict=True)), {})


@pytest.mark.parametrize(
    ("unit", "ordinal", "start"),
    [("D", 19723, "2024-01-01 00"), ("A-JUN", 54, "2023-07-01 00"), ("H", 25, "1970-01-02 01"), ("B", 2, "1970-01-05")],
)
def test_periods_as_other_writers_and_older_pandas_store_them(unit, ordinal, start):
    extension = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": json.dumps({"freq": unit})}
    notes = {"pandas": json.dumps({"columns": [{"field_name": "ds", "numpy_type": f"period[{unit}]"}]})}
    for schema in pa.schema([pa.field("ds", pa.int64(), metadata=extension)]), pa.schema({"ds": pa.int64()}, notes):
        _, (first,), (missing,) = arrow_table(pa.table([[ordinal, None]], schema=schema)).head
        assert first.startswith(start)
        assert missing == ""


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (pa.array([40123456789012.0, np.nan, None, -0.5]), ["40123456789012", "", "", "-0.5"]),
        (pa.array([0.1, 3], pa.float32()), ["0.1", "3"]),
        (pa.array(np.array([0.5, 3], np.float16)), ["0.5", "3"]),
        (pa.array([], pa.float64()), []),
        (pa.array([Decimal("1234.50"), None]), ["1234.50", ""]),
        (pa.array(["007", None, "007"]).dictionary_encode(), ["007", "", "007"]),
        (pa.array([b"\xff\x00", "Köln".encode()]).dictionary_encode(), ["ff00", "Köln"]),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), ["00000000-0000-0000-0000-000000000001"]),
        (pa.array([timedelta(hours=5)]), ["05:00"]),
        (pa.array([datetime.max]), ["9999-12-31 23:59:59.999999"]),
        (pa.array([[1, 2], None]), ["[1, 2]", ""]),
        (pa.nulls(1), [""]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_cells(values, texts):
    assert only_table(parquet(pa.table({"x": values}))).grid.columns[0].to_pylist() == ["x", *texts]


@pytest.mark.parametrize(
    "y",
    [
        pd.array([True, False, None]),
        [Decimal("1.000"), Decimal("0E-10"), None],
        pd.arrays.SparseArray([1, 0, np.nan]),
        pd.Categorical([1, "0", None]),
    ],
    ids=["bool", "decimal", "sparse", "mixed categories"],
)
def test_a_frames_numbers_beside_columns_that_are_not_used(y):
    periods = pd.Series(list(MONTHS[:3].to_period()), dtype=object)
    frame = pd.DataFrame({"ds": periods, "y": y, "photo": b"\xff\xd8", "band": pd.cut([1, 2, 3], 2), "z": 1j})
    assert read(frame) == ({"2021-01-01": 1, "2021-02-01": 0}, {})


def in_utc(zone, days=MONTHS):
    return dated(days.tz_localize(zone).tz_convert("UTC"))


@pytest.mark.parametrize("store_schema", [True, False], ids=["in the schema", "in pandas' metadata"])
def test_midnights_keep_the_zone_that_the_file_gives(store_schema):
    table = pa.Table.from_pandas(dated(MONTHS.tz_localize("Europe/Berlin")))
    out = io.BytesIO()
    with pq.ParquetWriter(out, table.schema, store_schema=store_schema) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    assert read(out.getvalue()) == (CLEAN, {})


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Asia/Kolkata", "Pacific/Auckland"])
def test_eastern_midnights_in_utc_need_their_zone(zone):
    for data in in_utc(zone).to_parquet(), in_utc(zone).to_csv().encode():
        assert read(data, timezone=zone) == (CLEAN, {})
        with pytest.raises(SourceError, match="`timezone`"):
            read(data)


def test_midnights_in_utc_that_do_not_say_so():
    data = in_utc("Europe/Berlin").to_parquet(use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(data, timezone="Europe/Berlin") == (CLEAN, {})
    with pytest.raises(SourceError, match="`timezone`"):
        read(data)


def test_weeks_start_on_their_local_day():
    mondays = pd.date_range("2024-01-01", periods=30, freq="7D")
    values, _ = read(in_utc("Europe/Berlin", mondays), "weekly", timezone="Europe/Berlin")
    assert list(values) == mondays.strftime("%F").tolist()


def test_times_whose_period_is_not_in_doubt_need_no_zone():
    assert read(in_utc("America/New_York")) == (CLEAN, {})
    assert read(in_utc("Europe/Berlin", MONTHS + pd.offsets.MonthEnd())) == (CLEAN, {})
    assert list(read(in_utc("UTC", MONTHS + timedelta(hours=12)), "daily")[0]) == list(CLEAN)
    assert list(read(dated(MONTHS + timedelta(hours=23)), "daily")[0]) == list(CLEAN)
    assert list(read(in_utc("UTC", MONTHS + timedelta(hours=23)), "daily", timezone="UTC")[0]) == list(CLEAN)
    two_hours = pd.date_range("2024-01-31 22:00", periods=2, freq="h", tz="UTC")
    assert list(read(dated(two_hours), aggregate="sum")[0]) == ["2024-01-01"]


def workbook(cells=(), rows=ROWS, notes=(), formats=()):
    """As openpyxl saves it. `notes` are the cells of a second sheet."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name, value in dict(cells).items():
        book.active[name] = value
    for name, number_format in dict(formats).items():
        book.active[name].number_format = number_format
    if notes:
        sheet = book.create_sheet("Notes")
        for name, value in notes.items():
            sheet[name] = value
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def with_formulas(*results):
    """As XlsxWriter saves it, with formulas for the last values. It stores 0 unless it is told the result."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for i, row in enumerate(ROWS):
            sheet.write_row(i, 0, row)
        for i, result in enumerate(results, len(ROWS) - len(results)):
            sheet.write_formula(i, 2, "=C2+1", None, result)
    return out.getvalue()


def rewritten(data, old, new):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(out, "w") as copy:
        assert old in archive.read("xl/worksheets/sheet1.xml")
        for name in archive.namelist():
            copy.writestr(name, archive.read(name).replace(old, new))
    return out.getvalue()


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!"])
def test_an_error_cell_is_a_reject_but_not_available_is_a_gap(error):
    values, rejects = read(workbook({"C2": error, "C3": "#N/A"}))
    assert values == dict(list(CLEAN.items())[2:])
    assert rejects == {2: f"{error!r} in column 'y' is not a number"}


def test_an_error_cell_as_libreoffice_saves_it():
    content = """<office:document-content><office:body><office:spreadsheet><table:table table:name="S">
        <table:table-row><table:table-cell table:formula="of:=1/0" office:value-type="string" office:string-value=""
        calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell></table:table-row>
        </table:table></office:spreadsheet></office:body></office:document-content>"""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    assert only_table(out.getvalue()).head == [["#DIV/0!"]]


def test_a_clock_is_rounded_but_the_end_of_time_is_not():
    row = [datetime(2024, 1, 1, 0, 59, 59, 999_000), datetime(9999, 12, 31, 23, 59, 59, 999_000)]
    assert only_table(workbook(rows=[row])).head == [["2024-01-01T01:00:00", "9999-12-31T23:59:59"]]


WIDE = [["unique_id", *CLEAN], ["a", *CLEAN.values()]]


@pytest.mark.parametrize(
    ("data", "settings", "cell"),
    [
        (workbook({f"C{row}": "=C2+1" for row in range(26, 38)}), {}, "C26"),
        (workbook({"B37": "=EDATE(B36, 1)"}), {}, "B37"),
        (workbook({"A37": "=A36"}), {}, "A37"),
        (workbook({"D1": "z"} | {f"D{row}": "=C2" for row in range(2, 38)}), {"value": "*"}, "D2"),
        (workbook(rows=[*WIDE, ["b", *["=B2"] * 36]]), {"layout": "wide"}, "B3"),
        (workbook({"AK1": "=EDATE(AJ1, 1)"}, WIDE), {"layout": "wide"}, "AK1"),
        (with_formulas(0, 0), {}, "C36"),
    ],
    ids=["values", "date", "id", "every column", "wide row", "wide header", "xlsxwriter"],
)
def test_a_formula_without_its_value_is_refused_where_it_is_used(data, settings, cell):
    with pytest.raises(SourceError, match=f"^{cell} is a formula with no stored value; open .* save"):
        read(data, **settings)


def test_formulas_in_totals_and_unused_columns_do_not_matter():
    cells = {"D1": "double", "D2": "=2*C2", "A38": "Total", "C38": "=SUM(C2:C37)"}
    assert read(workbook(cells, notes={"A1": "=TODAY()"})) == (CLEAN, {})


def test_a_formula_with_a_stored_value_is_that_value():
    assert read(with_formulas(134, 0)) == (CLEAN | {"2023-12-01": 0}, {})
    empty_text = rewritten(workbook({"C37": '=""'}), b'<c r="C37">', b'<c r="C37" t="str">')
    assert read(empty_text) == (dict(list(CLEAN.items())[:-1]), {})


@pytest.mark.parametrize("cell", ["A1048576", "XFD2"])
def test_a_stray_cell_within_reach_changes_nothing(cell):
    assert read(workbook({cell: "x"})) == (CLEAN, {})


@pytest.mark.parametrize("cell", ["CF1048576", "XFD1048576"])
def test_a_stray_cell_out_of_reach_spoils_only_its_own_sheet(cell):
    assert read(workbook(notes={"A1": "Notes", cell: "x"})) == (CLEAN, {})
    with pytest.raises(SourceError, match=r"Sheet: .*stray cell"):
        read(workbook({cell: "x"}, notes={"A1": "Notes"}))


def test_cells_keep_their_positions_and_say_which_are_percentages():
    cells = {"C3": 0.2, "D3": 0.2, "E3": 20, "C5": "+20%", "D5": 0.2, "AB5": -0.1}
    formats = {"C3": "0%", "D3": "+0.0%;-0.0%", "E3": '0"%"', "C5": "0%", "E5": "0%", "AB5": "0.00%"}
    table = only_table(workbook(cells, rows=[], formats=formats))
    assert table.percent_cells() == {(2, 2), (2, 3), (4, 27)}
    assert [table.head[row][column] for row, column in sorted(table.percent_cells())] == ["0.2", "0.2", "-0.1"]
    assert only_table(b"ds\n2024-01\n").percent_cells() == set()


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "byte order mark"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8", "utf-16-le"])
def test_a_named_encoding(encoding, mark):
    data = f'{mark}"ds",Köln\n2024-01,1\n'.encode(encoding.removesuffix("-sig"))
    ((table,),) = tables_in(data, Source(source="file", encoding=encoding))
    assert table.head == [["ds", "Köln"], ["2024-01", "1"]]


@pytest.mark.parametrize(
    ("cells", "percent"),
    [(["12%", "12%", "3", "", "n/a"], True), (["(1.5 %)"], True), (["12%", "3"], False), ([""], False)],
)
def test_numbers_say_whether_most_had_a_percent_sign(cells, percent):
    (numbers,) = read_numbers([pa.array(cells)], ",", {}, None, None)
    assert numbers.percent is percent

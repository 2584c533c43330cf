"""One table, saved in many ways, reads the same."""

import gzip
import io
import unicodedata
import zipfile
from datetime import UTC, datetime

import pandas as pd
import pytest
from support.project import seasonal, series

from batchfc.config import Dataset
from batchfc.errors import SourceError
from batchfc.ingest import limits
from batchfc.ingest.inference.infer import infer
from batchfc.ingest.parsing import series_ids
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.request import Request
from batchfc.ingest.parsing.table import read_table
from batchfc.ingest.sources import containers
from batchfc.ingest.sources.containers import tables_in
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import frequency_named

NOW = datetime(2026, 1, 1, tzinfo=UTC)
CLEAN = pd.concat(
    [series((seasonal(30, i) * 9).round(1), name) for i, name in enumerate(["Besançon", "Zürich, Süd"])],
    ignore_index=True,
)
EXPECTED = {(row.unique_id, f"{row.ds:%Y-%m-%d}"): row.y for row in CLEAN.itertuples()}
TEXT = CLEAN.to_csv(index=False)
LINES = TEXT.splitlines()
BY_COLUMN = CLEAN.pivot(index="ds", columns="unique_id", values="y")


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def read(data, frequency="monthly", **settings):
    """The values by series and period, and the rejects by row."""
    dataset = Dataset(source="file", frequency=frequency, horizon=1, **settings)
    context = Context(Calendar(frequency_named(frequency), dataset.timezone), NOW)
    reading = read_table(tables_in(as_bytes(data), dataset), Request("d", dataset, dataset), context)
    names = [reading.streams[i].series for i in reading.stream]
    labels = context.calendar.labels(context.calendar.period(reading.stamps))
    keys = zip(names, labels, strict=True)
    return dict(zip(keys, reading.values.tolist(), strict=True)), dict(reading.rejects)


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with pd.ExcelWriter(out) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return out.getvalue()


FORMS = {
    "plain": (TEXT, {}),
    "bom and crlf": (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), {}),
    "old mac": (TEXT.replace("\n", "\r"), {}),
    "utf-16 tabs": (CLEAN.to_csv(index=False, sep="\t").encode("utf-16"), {}),
    "continental": (
        ("sep=;\n" + CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")).encode("cp1252"),
        {},
    ),
    "named encoding": (TEXT.encode("mac_roman"), {"encoding": "mac_roman"}),
    "decomposed ids with spaces": (unicodedata.normalize("NFD", TEXT).replace("Besan", " Besan"), {}),
    "space after commas": (
        "\n".join(f'"{row.unique_id}", "{row.ds:%F}", {row.y}' for row in CLEAN.itertuples()),
        {"id": 1, "time": 2, "value": 3},
    ),
    "header spelling": (TEXT.replace("unique_id,ds,y", " Unique ID,DS ,Y"), {}),
    "titles, units, totals and notes": (
        "Sales, by city\nRun on,2020-05-05\n\n"
        + "\n".join(
            [
                LINES[0],
                ",,EUR",
                *LINES[1:31],
                "Subtotal,,9",
                "",
                *LINES[:1],
                *LINES[31:],
                "Total,,99.5",
                ",,",
                "Source: us, 2020",
            ]
        ),
        {},
    ),
    "trailing separators": ("\n".join(line + "," for line in LINES), {}),
    "newest first and repeated": ("\n".join([LINES[0], *LINES[:0:-1], *LINES[1:9]]), {}),
    "month ends": (CLEAN.assign(ds=CLEAN.ds + pd.offsets.MonthEnd()).to_csv(index=False), {}),
    "years among the months": (
        CLEAN.to_csv(index=False, date_format="%Y %b") + "Besançon,2015,20000\nBesançon,2015 Q1,5000\n",
        {},
    ),
    "gzip": (gzip.compress(TEXT.encode()), {}),
    "zip with metadata": (zipped(about="code,meaning\na,b\n", data=TEXT), {}),
    "parquet": (CLEAN.to_parquet(), {}),
    "workbook with a cover": (workbook(Cover=pd.DataFrame({"About": ["x"]}), Data=CLEAN), {}),
    "named sheet": (workbook(Old=CLEAN.assign(y=0), New=CLEAN), {"sheet": "new"}),
    "a column a series": (BY_COLUMN.assign(note="text").reset_index().to_csv(), {"value": "*"}),
    "unnamed time column": ("Title\n" + BY_COLUMN.rename_axis("").to_csv(), {"time": 1, "value": "*"}),
    "a column a period": (
        "Title\n" + BY_COLUMN.T.assign(Total=1).to_csv(date_format="%b-%y") + "Total,1,2,3\n",
        {"layout": "wide"},
    ),
    "a row a year": (
        CLEAN.assign(Year=CLEAN.ds.dt.year, month=CLEAN.ds.dt.strftime("%b"))
        .pivot(index=["unique_id", "Year"], columns="month", values="y")
        .assign(Annual=1, Q1=2)
        .to_csv(),
        {"layout": "wide", "time": "Year"},
    ),
    "year written once": (
        CLEAN.assign(Year=CLEAN.ds.dt.year.astype(str).where(CLEAN.ds.dt.month == 1), Month=CLEAN.ds.dt.month).to_csv(),
        {"time": ["Month", "Year"]},
    ),
    "other measures": (
        pd.concat([CLEAN.assign(unit="EUR"), CLEAN.assign(unit="kg", y=1)]).to_csv(),
        {"where": {"Unit": "eur"}},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_form(form):
    data, settings = FORMS[form]
    assert read(data, **settings) == (EXPECTED, {})


@pytest.mark.parametrize(
    "form",
    [
        "plain",
        "continental",
        "parquet",
        "workbook with a cover",
        "unnamed time column",
        "a column a period",
        "titles, units, totals and notes",
    ],
)
def test_inferred_settings_read_it_too(form):
    data, _ = FORMS[form]
    settings = infer(as_bytes(data), NOW).settings
    del settings["horizon"]
    values, _ = read(data, **settings)
    assert values == EXPECTED


@pytest.mark.parametrize(
    ("freq", "frequency"),
    [("h", "hourly"), ("D", "daily"), ("B", "business-daily"), ("W", "weekly"), ("QE", "quarterly"), ("YS", "yearly")],
)
def test_the_frequency_and_numeric_ids_are_inferred(freq, frequency):
    stores = [series(seasonal(30), start="1990-01-01", freq=freq, store=store) for store in (1, 2)]
    frame = pd.concat(stores).drop(columns="unique_id")
    assert infer(frame.to_csv(index=False).encode(), NOW).settings == {
        "frequency": frequency,
        "horizon": frequency_named(frequency).usual_horizon,
        "time": ["ds"],
        "id": ["store"],
        "value": "y",
    }


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Besançon,2018-13-01,5", "not a date"),
        ("Total Energies,2018-13-01,5", "not a date"),
        ("Besançon,,5", "no date"),
        ("Besançon,2108-01-01,5", "mistyped"),
        ("Besançon,1918-01-01,5", "mistyped"),
        ("Besançon,2018-01-01,tbc", "not a number"),
        ("Besançon,2018-01-01,1,234", "more fields"),
        (",2018-01-01,5", "id is empty"),
        ("a\0b,2018-01-01,5", "NUL"),
    ],
)
@pytest.mark.parametrize("row", [20, 62])
def test_a_bad_row_is_a_reject_with_its_number(line, reason, row):
    values, rejects = read("\n".join([*LINES[: row - 1], line, *LINES[row - 1 :]]))
    assert values == EXPECTED
    assert list(rejects) == [row]
    assert reason in rejects[row]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["€ 5", "Ö", "Ñandú", "½ °C", "Œuvre – x"])
@pytest.mark.parametrize("years", [1, 200])
def test_an_id_survives_each_encoding(encoding, name, years):
    text = "unique_id,ds,y\n" + "".join(f"{name},{2020 - i},{i * 3.7:.1f}\n" for i in range(years))
    values, _ = read(text.encode(encoding), "yearly")
    assert {found for found, _ in values} == {name}


def test_conflicting_rows_are_both_rejects():
    values, rejects = read(TEXT + "Besançon,2015-01-01,1\n")
    assert list(rejects) == [2, 62]
    assert len(values) == 59


def test_a_last_row_without_a_line_break_is_cut_short_only_if_it_lacks_digits():
    assert read(TEXT[:-1]) == (EXPECTED, {})
    with pytest.raises(SourceError, match=r"row 61: .* cut short"):
        read(TEXT[:-5])


def test_ids_stay_text_and_several_columns_are_encoded():
    values, _ = read("a,b,ds,y\n007,NA,2020-01,1\n7,x/y*%,2020-01,2\n", id=["a", "b"])
    assert [name for name, _ in values] == ["007/NA", "7/x%2Fy%2A%25"]


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        ("", {}, "empty"),
        ("<!DOCTYPE html><title>502</title>", {}, "web page"),
        (LINES[0], {}, "no row"),
        (TEXT, {"value": "sales"}, "no column 'sales'; it has 'unique_id', 'ds', 'y'"),
        (TEXT, {"frequency": "yearly"}, "aggregate"),
        (CLEAN.to_csv(date_format="%Y-%m"), {"frequency": "daily"}, "coarser"),
        (CLEAN.rename(columns={"unique_id": "city"}).to_csv(), {}, "set `id`"),
        (TEXT.replace("Besançon,2016-01-01,", 'Besançon,2016-01-01,"'), {}, "quote"),
        (TEXT.replace(".", "x", 4), {}, "over 5%"),
        (gzip.compress(TEXT.encode())[:-20], {}, "incomplete"),
        (workbook(Old=CLEAN, New=CLEAN), {}, "`sheet`"),
        (TEXT.encode("cp1252"), {"encoding": "utf-8"}, "`encoding`"),
        ("ds,y,y\n2020-01,1,2\n", {}, "position"),
        ("unique_id,2020-01,2020-02\na,1,2\n", {"layout": "wide", "date_format": "%d.%m.%Y"}, "`date_format`"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_refusal_names_its_cause(data, settings, cause):
    with pytest.raises(SourceError, match=cause):
        read(data, **settings)


@pytest.mark.parametrize(
    "data", [gzip.compress(TEXT.encode()), zipped(data=TEXT), CLEAN.to_parquet()], ids=["gzip", "zip", "parquet"]
)
def test_the_size_limit_counts_after_unpacking(data, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", 600)
    with pytest.raises(SourceError, match=limits.TOO_BIG):
        read(data)


def test_the_limits_on_series_and_periods(monkeypatch):
    with pytest.raises(SourceError, match="1,000,000 periods"):
        read("ds,y\n" + "".join(f"{year}-01-01 00:00,1\n" for year in range(1890, 2020)), "hourly")
    monkeypatch.setattr(series_ids, "MAX_SERIES", 1)
    with pytest.raises(SourceError, match="limit"):
        read(TEXT)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Adelaide", "Asia/Kolkata"])
@pytest.mark.parametrize("style", ["start", "newest first", "clock at the end", "start plus one"])
def test_local_hours_through_both_clock_changes(zone, style):
    hours = pd.date_range("2021-03-20", "2021-11-05", freq="h", tz=zone)
    hour = pd.Timedelta(hours=1)
    starts = hours.tz_localize(None)
    ends = {"clock at the end": (hours + hour).tz_localize(None), "start plus one": starts + hour}
    frame = pd.DataFrame({"ds": ends.get(style, starts), "y": range(len(hours))})
    if style == "newest first":
        frame = frame[::-1]
    stamp = "end" if style in ends else "start"
    values, rejects = read(frame.to_csv(index=False), "hourly", timezone=zone, stamp=stamp)
    assert not rejects
    assert values == {("d", start.isoformat()): i for i, start in enumerate(hours)}


def test_offsets_without_a_named_zone_are_kept():
    hours = pd.date_range("2021-10-30", periods=72, freq="h", tz="Europe/Berlin")
    values, _ = read(pd.DataFrame({"ds": hours, "y": 1}).to_csv(), "hourly")
    assert [label for _, label in values] == [hour.isoformat() for hour in hours]


@pytest.mark.parametrize(("freq", "label"), [("W-SUN", "2020-01-05"), ("W-WED", "2020-01-01")])
@pytest.mark.parametrize("stamp", ["start", "end"])
def test_weekly_rows_keep_their_dates(freq, label, stamp):
    text = series([1, 2, 3], start="2020-01-01", freq=freq).to_csv()
    values, _ = read(text, "weekly", stamp=stamp)
    labels = [found for _, found in values]
    assert labels[0] == label

"""A planner's edited cells come back as overrides, and nothing else does."""

import io
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import office
from support.project import Project, series

from batchfc.commands import catalogue
from batchfc.commands.export import export
from batchfc.domain.adjustments import Override
from batchfc.errors import BatchfcError, SourceError
from batchfc.export.contents import Choice
from batchfc.ingest.adjustments.reading import AdjustmentSources, Stored
from batchfc.ingest.parsing.context import Context
from batchfc.store import datasets
from batchfc.store.database import open_store

LEVELS = {"007": 12345.678, "=1+1": 100.123456, "<r>b</r>": 0.5}
IDS = ["north/007", "north/<r>b<%2Fr>", "north/=1+1"]
PLAN = {"table": "forecasts", "file": "plan.xlsx", "layout": "wide"}
WIDE = Choice("forecasts", is_wide=True)
EARLIER = "unique_id,ds,forecast,reason\nnorth/007,2017-07,+10%,fair\nnorth/=1+1,2017 Q4,600,budget\n"


def sales(months=30):
    rows = [series(np.full(months, level), store="north", item=item) for item, level in LEVELS.items()]
    return pd.concat(rows).drop(columns="unique_id")


def planning(project, **settings):
    project.settings["report"]["series_pages"] = 0
    return project.dataset(sales(), id=["store", "item"], models="naive", **settings)


def stored(project):
    with open_store(project.config) as store, store.reading() as connection:
        return datasets.get(connection, next(iter(project.settings["datasets"])))


def in_force(project):
    with open_store(project.config) as store, store.reading() as connection:
        return described(datasets.adjustments(connection, stored(project).id).overrides, stored(project).calendar)


def described(overrides, calendar):
    return [(one.series, calendar.labels([one.first])[0], one.value, one.reason) for one in overrides]


def edit(path, cells=None, change=None, to=None):
    book = openpyxl.load_workbook(path)
    for address, value in (cells or {}).items():
        book.active[address] = value
    if change:
        change(book.active)
    book.save(to or path)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Its workbook has Jul to Dec 2017 in E to J, and shows two overrides: in E2, and in H4 to J4."""
    project = planning(Project(tmp_path_factory.mktemp("written")), overrides="o.csv").write(EARLIER, "o.csv")
    project.settings["outputs"] = [PLAN, {"table": "forecasts", "file": "long.xlsx"}]
    project.run()
    project.settings["outputs"] = []
    return project


def read(project, pattern="edited.xlsx"):
    project.settings["datasets"]["d"]["overrides"] = pattern
    calendar = stored(project).calendar
    found = AdjustmentSources(project.config, "d").read("overrides", Context(calendar, project.now), IDS)
    rejects = [reject for of_file in found.rejects.values() for reject in of_file]
    return described(found.adjustments.overrides, calendar), rejects


def read_edited(project, cells=None, change=None):
    edit(project.folder / "plan.xlsx", cells, change, to=project.folder / "edited.xlsx")
    return read(project)


FAIR = ("north/007", "2017-07-01", 0.1, "fair")
BUDGET = ("north/=1+1", "2017-10-01", 600, "budget")


def test_the_sheet_is_fit_to_work_in(written):
    sheet = openpyxl.load_workbook(written.folder / "plan.xlsx").active
    header, *rows = sheet.values
    assert header == ("unique_id", "store", "item", "reason", *(datetime(2017, month, 1) for month in range(7, 13)))
    assert rows == [
        ("north/007", "north", "007", "fair", 13580, *[12346] * 5),
        ("north/<r>b<%2Fr>", "north", "<r>b</r>", None, *[0.5] * 6),
        ("north/=1+1", "north", "=1+1", "budget", *[100.1] * 3, *[200] * 3),
    ]
    assert sheet.freeze_panes == "D2" and sheet["C4"].data_type == "s"
    assert sheet.column_dimensions["A"].width > len("north/<r>b<%2Fr>")
    assert [cell.coordinate for row in sheet for cell in row if cell.comment] == ["E2", "H4", "I4", "J4"]
    assert sheet["E2"].comment.text == "Override: +10%\nfair" and sheet["E2"].fill.fgColor != sheet["F2"].fill.fgColor


def test_the_long_sheet_has_dates_ids_and_rounded_forecasts(written):
    sheet = openpyxl.load_workbook(written.folder / "long.xlsx").active
    last = dict(zip(*(list(sheet.values)[i] for i in (0, -4)), strict=True))
    assert (last["item"], last["ds"], last["forecast"]) == ("=1+1", datetime(2017, 9, 1), 100.1)
    assert last["issued_at"] == datetime(2026, 1, 15, 6) and sheet.freeze_panes == "C2"


def rearrange(sheet):
    rows = [list(row) for row in sheet.values]
    sheet.delete_rows(1, 4)
    sheet["A1"] = "Our plan"
    for row in (rows[0], rows[3], rows[2]):
        sheet.append(["note", *row[:4], *reversed(row[5:])])
    sheet.append([None, "Total", None, None, None, "=SUM(F3:F4)"])
    sheet.append([None, None, None, None, None, 17])


def as_percent(*addresses):
    def change(sheet):
        for address in addresses:
            sheet[address].number_format = "0%"

    return change


@pytest.mark.parametrize(
    ("cells", "change", "expected"),
    [
        ({}, None, [FAIR, BUDGET]),
        ({"F3": None, "G2": "12346"}, None, [FAIR, BUDGET]),
        ({"F2": 0}, None, [FAIR, (IDS[0], "2017-08-01", 0, "fair"), BUDGET]),
        ({"F3": 7, "D3": "new"}, rearrange, [FAIR, (IDS[1], "2017-08-01", 7, "new"), BUDGET]),
        ({"F3": "+12,5%"}, None, [FAIR, (IDS[1], "2017-08-01", 0.125, ""), BUDGET]),
        ({"F3": 0.2}, as_percent("F3"), [FAIR, (IDS[1], "2017-08-01", 0.2, ""), BUDGET]),
        ({"E2": 9, "D2": "less"}, None, [(IDS[0], "2017-07-01", 9, "less"), BUDGET]),
        ({"E2": None}, None, [BUDGET]),
        ({"I4": None}, None, [FAIR]),
        ({"I4": 50, "D4": "strike"}, None, [FAIR, BUDGET, (IDS[2], "2017-11-01", 50, "strike")]),
        ({"D2": "trade fair"}, None, [(*FAIR[:3], "trade fair"), BUDGET]),
        ({"K1": datetime(2018, 1, 1), "K3": 4}, None, [FAIR, (IDS[1], "2018-01-01", 4, ""), BUDGET]),
    ],
)
def test_only_edits_count_and_earlier_overrides_stay(written, cells, change, expected):
    assert read_edited(written, cells, change) == (expected, [])


@pytest.mark.parametrize(
    ("cells", "change", "row", "words"),
    [
        ({"E2": "5k"}, None, 2, "under 2017-07-01, '5k' is neither"),
        ({"F3": "1,234"}, None, 3, "is neither"),
        ({"F3": "20%"}, None, 3, "has no sign"),
        ({"F3": 0.6}, as_percent("E3", "F3"), 3, "has no sign"),
        ({"A5": "north/typo", "F5": 3}, None, 5, "no series 'north/typo'"),
    ],
)
def test_an_unclear_cell_is_a_reject_and_changes_nothing(written, cells, change, row, words):
    overrides, (reject,) = read_edited(written, cells, change)
    assert overrides == [FAIR, BUDGET]
    assert reject[0] == row and words in reject[1]


@pytest.mark.parametrize(
    ("cells", "change", "words"),
    [
        ({"F2": "=E2*2"}, None, "F2 is a formula with no stored value"),
        ({"F1": 42948}, lambda sheet: setattr(sheet["F1"], "number_format", "General"), "no longer dates"),
        ({}, lambda sheet: setattr(sheet, "title", "Mine"), "no sheet 'd'"),
        ({}, lambda sheet: sheet.parent.remove(sheet.parent["batchfc record"]), "without its hidden sheet"),
        ({}, lambda sheet: sheet.parent["batchfc record"].cell(1, 1, "eJz"), "is damaged"),
    ],
)
def test_a_workbook_whose_edits_cannot_be_found_is_refused(written, cells, change, words):
    with pytest.raises(SourceError, match=words):
        read_edited(written, cells, change)


def test_copies_and_tables_are_read_together(written):
    shared = written.folder / "shared"
    shared.mkdir()
    edit(written.folder / "plan.xlsx", {"E2": 1}, to=shared / "anna.xlsx")
    edit(written.folder / "plan.xlsx", {"F3": 2}, to=shared / "ben.xlsx")
    edited = [(IDS[0], "2017-07-01", 1, "fair"), (IDS[1], "2017-08-01", 2, "")]
    assert read(written, "shared/*")[0] == [*edited, BUDGET]
    (shared / "table.csv").write_text("unique_id,ds,forecast\n")
    assert read(written, "shared/*")[0] == edited


def test_a_copy_without_a_datasets_sheet_undoes_none_of_its_overrides(written):
    other = Project(written.folder).dataset(None, name="e", source="d.csv", overrides="plan.xlsx")
    other.dataset(None, overrides="plan.xlsx").settings["outputs"] = [PLAN]
    kept = Override("x", 570, 5, "", 570, False, True)
    context = Context(stored(written).calendar, written.now)
    found = AdjustmentSources(other.config, "e").read("overrides", context, ["x"], Stored(2, 569, [kept]))
    assert found.adjustments.overrides == [kept]


def test_two_cells_typed_in_libreoffice_are_two_overrides(project, soffice, tmp_path):
    planning(project, overrides="plan.xlsx").settings["outputs"] = [PLAN]
    project.run()
    office.type_into(soffice, project.folder / "plan.xlsx", {"F2": "+20%", "G4": "=F4*2"}, tmp_path / "profile")
    assert b"LibreOffice" in zipfile.ZipFile(project.folder / "plan.xlsx").read("docProps/app.xml")
    project.write(sales(31)).run()
    assert in_force(project) == [(IDS[0], "2017-08-01", 0.2, ""), (IDS[2], "2017-09-01", 200.2, "")]
    forecasts = project.export()
    changed = forecasts[~np.isclose(forecasts.forecast, project.export(model="combined").forecast)]
    assert changed.forecast.tolist() == pytest.approx([1.2 * LEVELS["007"], 200.2])


def test_edits_to_the_output_itself_are_never_lost(project, monkeypatch):
    planning(project, overrides="plan.xlsx").settings["outputs"] = [PLAN]
    path = project.folder / "plan.xlsx"
    project.run()
    open_on_a_desk = path.read_bytes()
    edit(path, {"F2": 5, "L2": "ask Anna"})
    saved = path.read_bytes()
    with pytest.raises(BatchfcError, match="not in force"):
        export(project.config, WIDE, [], path, False, project.now)
    assert project.run().outputs == ["plan.xlsx"]
    assert [copy.read_bytes() for copy in (project.folder / ".edited").iterdir()] == [saved]
    again = project.run()
    assert (again.outputs, again.datasets[0].series_forecast) == ([], None)
    first = (IDS[0], "2017-08-01", 5, "")

    edit(io.BytesIO(open_on_a_desk), {"G3": 6, "H4": "lots"}, to=path)
    saved = path.read_bytes()
    assert "not in force" in project.failure()
    assert path.read_bytes() == saved and project.export("rejects").row.tolist() == [4]

    edit(path, {"H4": 100.1})

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda file: edit(path, {"I4": 8}))
        assert "saved just now" in project.failure()
    project.run()
    expected = [first, (IDS[1], "2017-09-01", 6, ""), (IDS[2], "2017-11-01", 8, "")]
    assert in_force(project) == expected

    path.write_bytes(open_on_a_desk)
    assert project.run().outputs == ["plan.xlsx"]
    assert project.remove("plan.xlsx").run().outputs == ["plan.xlsx"]
    assert read(project, "plan.xlsx") == (expected, [])


def test_the_hour_that_a_clock_change_repeats_can_be_edited_after_a_rename(project):
    hours = pd.date_range("2025-10-24", "2025-10-26", freq="h", tz="Europe/Berlin", inclusive="left")
    project.settings["report"]["series_pages"] = 0
    project.settings["outputs"] = [PLAN]
    settings = {"timezone": "Europe/Berlin", "models": "naive", "overrides": "plan.xlsx"}
    project.dataset(pd.DataFrame({"ds": hours, "y": 1.0}), "hourly", 5, **settings).run()
    header = next(openpyxl.load_workbook(project.folder / "plan.xlsx").active.values)
    repeated = ("2025-10-26T02:00:00+02:00", "2025-10-26T02:00:00+01:00")
    assert header[2:] == (datetime(2025, 10, 26), datetime(2025, 10, 26, 1), *repeated, datetime(2025, 10, 26, 3))
    edit(project.folder / "plan.xlsx", {"C2": 2, "F2": 3})
    catalogue.rename(project.config, "d", "load")
    project.settings["datasets"]["load"] = project.settings["datasets"].pop("d")
    project.run()
    assert project.export().forecast.tolist() == [2, 1, 1, 3, 1]

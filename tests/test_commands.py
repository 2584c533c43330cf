import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import openpyxl
import pandas as pd
import pytest
from support.project import panel, seasonal, series


def test_check_changes_nothing_and_shows_how_the_source_was_read(project, command):
    project.dataset("Sales\nds;y\n" + "".join(f"01.{m:02}.2020;{'-' if m == 3 else f'{m},5'}\n" for m in range(1, 13)))
    shown = command("check").out
    for part in ("semicolons", "header in row 2", "day-first", "2020-01-01 to 2020-12-01", "1 gap", "'-' (1)", "1.5"):
        assert part in shown
    assert "MB a year" in shown
    assert sorted(path.name for path in project.folder.iterdir()) == ["config.toml", "d.csv"]
    project.dataset(None, source="gone.csv")
    assert "no such file" in command("check", status=1).err


def test_exit_statuses_and_streams(project, command):
    project.dataset(series(seasonal(30)), models="naive")
    assert "no run yet" in project.call("status", status=1).stdout
    assert "batchfc run" in command("export", "forecasts", status=1).err
    assert "The config has d" in command("run", "--dataset", "e", status=2).err
    done = project.call("run")
    assert "latest/index.html" in done.stdout and "INFO" in done.stderr and "\x1b" not in done.stderr
    assert json.loads(command("status", "--json").out)["datasets"][0]["last_period"] == "2017-06-01"
    assert "Choose from" in command("export", "forecast", status=2).err
    assert "exists already" in command("init", status=2).err


def test_a_terminal_gets_a_progress_bar(project):
    # A first run in a new process would spend most of its time on the report's script.
    project.dataset(panel(3, 29), models="naive").run()
    screen, terminal = pty.openpty()
    argv = project.write(panel(3, 30)).argv("run")
    shown = b""
    with (
        subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}),
        suppress(OSError),
    ):
        os.close(terminal)
        while block := os.read(screen, 4096):
            shown += block
    assert b"d: fitting" in shown and b"3/3" in shown and b"INFO" not in shown


def test_files_keep_text_as_text_and_stdout_is_exact(project, command):
    names = ["-5", "007", "=1+1", "http://example.com"]
    project.dataset(pd.concat([series([1.5], name) for name in names]), horizon=1).run()
    for suffix in ("xlsx", "csv", "parquet"):
        command("export", "observations", "--output", str(project.folder / f"out.{suffix}"))
    cells = openpyxl.load_workbook(project.folder / "out.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(name, "s", None) for name in names]
    assert pd.read_csv(project.folder / "out.csv", dtype=str).unique_id[2] == "'=1+1"
    assert pd.read_parquet(project.folder / "out.parquet").unique_id.tolist() == names
    printed = project.call("export", "observations").stdout
    assert pd.read_csv(io.StringIO(printed), dtype=str).unique_id.tolist() == names


@pytest.mark.parametrize("arguments", ["export --help", "status"])
def test_light_work_does_not_import_the_heavy_libraries(project, arguments):
    project.dataset(series(seasonal(30)), models="naive", stale_after="never").run()
    argv = project.argv(*arguments.split())
    timed = subprocess.run([sys.executable, "-X", "importtime", *argv[1:]], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in timed.stderr.splitlines()}
    assert not imported & {"numba", "pandas", "sklearn", "statsmodels", "alembic"}


def test_a_run_without_news_loads_no_numerical_library_but_numpy(project):
    hours = series(seasonal(60), freq="h")
    project.write("unique_id,ds,forecast\na,2015-01-03,480\n", "overrides.csv")
    project.write("from,to\n2015-01-01,2015-01-01\n", "exclude.csv")
    files = {"overrides": "overrides.csv", "exclude": "exclude.csv"}
    project.dataset(hours, "hourly", models="naive", timezone="Europe/Berlin", stale_after="never", **files)
    project.call("run")
    _, *arguments = project.argv("run")
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    libraries = {"numpy", "numpy.random", "scipy", "pandas", "numba", "pyarrow", "sklearn", "lightgbm", "statsmodels"}
    assert imported & libraries == {"numpy"}
    work = ["ingest.parsing.table", "ingest.ledger.book", "forecasting.pipeline", "monitor.review", "views.series"]
    assert not imported & {f"batchfc.{module}" for module in work}

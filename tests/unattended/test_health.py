"""The exit status, `status`, the report, the mail's subject and the heartbeat agree, and one dataset stops no other."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psycopg
import pytest
from support import free_port
from support.project import Project, panel, seasonal, series
from support.report import diagnostics, shown

from batchfc.commands.report import report
from batchfc.commands.status import status
from batchfc.store.database import open_store
from batchfc.util import cache

NAIVE = {"models": "naive"}
HOLDER = """
import sys, time
from batchfc.config.load import load
from batchfc.commands.job import job
from datetime import UTC, datetime
with job(load(sys.argv[1]), "run", ["d"], lambda: datetime(2026, 1, 15, 7, tzinfo=UTC)):
    print("locked", flush=True)
    time.sleep(60)
"""


def problems(project):
    return " ".join(status(project.config, project.now).problems)


def overview(project):
    return (project.site / "index.html").read_text()


@contextmanager
def a_run_under_way(project):
    with subprocess.Popen([sys.executable, "-c", HOLDER, project.saved()], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"locked\n"
            yield
        finally:
            holder.kill()


def test_a_run_under_way_is_healthy_until_it_overstays_or_dies(job):
    job.dataset(series(seasonal(30)), **NAIVE).run()
    with a_run_under_way(job):
        assert problems(job.later(hours=2)) == ""
        assert "past `time_limit`" in problems(job.later(hours=6))
        job.later(hours=-6)
        job.settings["schedule"] = {"cron": "30 * * * *"}
        assert "overdue since 2026-01-15 07:30" in problems(job)
        del job.settings["schedule"]
    with open_store(job.config) as store:
        while store.is_locked():
            pass
    assert problems(job) == "Run 2 did not finish."
    assert status(job.config, job.now).last_run.status == "interrupted"


def test_the_report_can_be_written_while_a_run_holds_the_lock(job):
    job.dataset(series(seasonal(30)), models="ets").run()
    with a_run_under_way(job):
        report(job.config, job.later(hours=2).now, "d", "a")
    assert "<details><summary>ets" in diagnostics(job)["a"]


def test_a_lock_that_no_run_holds_is_not_healthy(job):
    job.dataset(series(seasonal(30)), **NAIVE).run()
    with open_store(job.config) as store, store.locked():
        assert "no run can start" in problems(job)
    assert problems(job) == ""


def test_a_frozen_forecast_is_a_failure_everywhere(project, inbox, website):
    project.settings |= {"email": inbox.settings | {"attachments": []}, "notify": {"heartbeat": website.url}}
    project.settings["report"]["series_pages"] = 0
    rows = panel(30, 32)
    project.dataset(rows[rows.ds < "2017-07"], **NAIVE).run()
    few = rows[(rows.ds < "2017-07") | (rows.unique_id < "s02")]
    project.write(few[few.ds < "2017-08"]).run()
    assert project.open_alerts().rule.tolist() == ["series_missing"]
    assert "stuck at Jun 2017" in project.write(few).failure()
    assert "stuck" in problems(project) and "A dataset has failed" in overview(project)
    project.write(rows).run()
    assert inbox.titles[1:3] == ["1 alert: d", "FAILED: d"] and len(website.requests) == 3


def test_revisions_alone_do_not_keep_a_dataset_fresh(project):
    project.dataset(series(seasonal(30)), **NAIVE).run()
    assert "Nothing new" in project.later(days=100).write(series(seasonal(30) + 1)).failure()


def test_unsent_mail_shows_everywhere_until_it_is_sent(project, inbox, website):
    project.settings["email"] = inbox.settings | {"port": free_port()}
    project.settings["notify"] = {
        "webhook": f"{website.url}/hook",
        "heartbeat": f"{website.url}/ping",
        "when": "alerts",
    }
    assert "Delivery by mail failed" in project.dataset(series(seasonal(30)), **NAIVE).failure()
    assert "Delivery by mail failed" in problems(project)
    assert "The job has failed" in overview(project) and "✓ OK" not in (project.site / "runs.html").read_text()
    ((path, _, body),) = website.requests
    assert path == "/hook" and b"FAILED: the mail" in body
    project.settings["email"] = inbox.settings
    project.run()
    assert "Nothing needs attention" in overview(project) and problems(project) == ""
    assert inbox.subjects == ["OK: new forecasts for d"] and website.requests[-1][0] == "/ping"


def test_a_heartbeat_that_is_not_heard_is_not_healthy(project, website):
    project.settings["notify"] = {"heartbeat": website.url}
    website.answers = [(200, b"OK (not found)", {}), (200, b"OK", {})]
    project.dataset(series(seasonal(30)), **NAIVE).failure()
    assert "heartbeat" in problems(project) and "heartbeat" in overview(project)
    project.run()
    assert problems(project) == ""


def test_two_configs_on_one_database_keep_their_own_mail_health_and_views(tmp_path, inbox):
    url = f"sqlite:///{tmp_path}/shared.db"
    a = Project(tmp_path / "a", url).dataset(None, name="sales")
    b = Project(tmp_path / "b", url).dataset(series(seasonal(30)), name="stock", **NAIVE)
    a.settings["email"] = inbox.settings | {"to": "a@example.com", "port": free_port()}
    b.settings["email"] = inbox.settings | {"to": "b@example.com"}
    a.failure()
    b.run()
    assert problems(b) == "" and "sales.csv" in problems(a)
    assert "sales" not in inbox.text() + (b.site / "runs.html").read_text()
    a.settings["email"]["port"] = inbox.port
    a.failure()
    assert list(zip(inbox.recipients, inbox.subjects, strict=True)) == [
        (["b@example.com"], "OK: new forecasts for stock"),
        (["a@example.com"], "FAILED: sales"),
    ]
    assert a.sql("SELECT DISTINCT dataset FROM current_forecasts").dataset.tolist() == ["stock"]


def test_a_hung_query_fails_its_dataset_alone(project):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) AS y, max(i) AS ds FROM n"
    project.write("", "erp.db").dataset(None, name="hung", source="sqlite:///erp.db", query=endless, timeout="1s")
    assert "1 second" in project.dataset(series(seasonal(30)), **NAIVE).failure()
    assert set(project.export().dataset) == {"d"}


def test_a_very_long_id_is_stored(job):
    parts = ["".join(chr(0x4E00 + (i * step) % 20_000) for i in range(480)) for step in (37, 101)]
    job.dataset(series(seasonal(30), shop=parts[0], item=parts[1]), id=["shop", "item"], **NAIVE).run()
    assert set(job.export().unique_id) == {"/".join(parts)}


def test_data_that_the_database_refuses_fails_its_dataset_alone(project, server):
    project.settings["database"] = {"url": server.create()}
    project.dataset(series(seasonal(30)), **NAIVE).run()
    with psycopg.connect(project.settings["database"]["url"]) as connection:
        connection.execute("ALTER TABLE series ADD CHECK (name <> 'b')")
    project.write(pd.concat([series(seasonal(30)), series(seasonal(30), "b")]))
    assert "refused the data" in project.dataset(series(seasonal(30)), name="next", **NAIVE).failure()
    assert set(project.export().dataset) == {"d", "next"}


def test_a_servers_limit_on_idle_transactions_does_not_end_a_run(project, server):
    url = server.create()
    with psycopg.connect(url) as connection:
        connection.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET idle_in_transaction_session_timeout = 50")
    project.settings["database"] = {"url": url}
    project.dataset(panel(3, 40)).run()
    assert len(project.export()) == 18


def test_a_chart_renderer_that_aborts_costs_only_the_charts(project, inbox, monkeypatch):
    broken = project.folder / "broken"
    broken.mkdir()
    (broken / "vl_convert.py").write_text("import os\nos.abort()\n")
    monkeypatch.syspath_prepend(broken)
    monkeypatch.setattr(cache, "cache_home", lambda: broken)
    project.settings["email"] = inbox.settings
    project.dataset(series(seasonal(30)), **NAIVE).run()
    (mail,) = inbox.mails
    assert [part.get_filename() for part in mail.walk() if part.get_filename()] == ["report.html", "forecasts.xlsx"]
    assert "forecast" in shown(project, "a")["tables"]


def test_a_folder_that_was_restored_without_its_links_gets_a_report(project, tmp_path):
    project.dataset(series(seasonal(30)), **NAIVE).run()
    shutil.copytree(project.folder, tmp_path / "restored")
    project.folder = tmp_path / "restored"
    project.path = project.folder / "config.toml"
    for run_id in (2, 3):
        project.run()
        assert f"run {run_id}" in overview(project) and shown(project, "a")


def test_a_file_system_without_links_gets_a_report(project, monkeypatch):
    def unsupported(*arguments, **options):
        raise OSError(95, "Operation not supported")

    monkeypatch.setattr(os, "link", unsupported)
    monkeypatch.setattr(os, "symlink", unsupported)
    project.dataset(series(seasonal(30)), **NAIVE)
    for run_id in (1, 2, 3):
        project.run()
        assert f"run {run_id}" in overview(project) and shown(project, "a")
    assert len(list(project.site.parent.glob(".site-*"))) == 1


@pytest.mark.parametrize("runs_ahead", [1, 3])
def test_a_clock_far_ahead_prunes_nothing(project, runs_ahead):
    project.settings["retention"] = {"thin_forecasts_after": "30d", "thin_to": 1000}
    project.dataset(None, "daily", 1, stale_after="never", **NAIVE)
    for length in (10, 11, 100, 101):
        project.later(days=1).write(series(seasonal(length), freq="D")).run()
    project.later(days=3650)
    for length in range(102, 102 + runs_ahead):
        project.later(days=1).write(series(seasonal(length), freq="D")).run()
    assert project.export(history=True).query("kind == 'live'").cutoff.nunique() == 4 + runs_ahead
    assert len(list((project.site.parent / "archive").iterdir())) == 4 + runs_ahead

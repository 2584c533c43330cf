import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from support.project import seasonal, series

from batchfc.commands.status import status
from batchfc.config.cron import fires_a_year
from batchfc.errors import UsageError
from batchfc.scheduler import serve


def fires(cron, start, count, zone="Europe/Berlin"):
    moments = [datetime.fromisoformat(start).replace(tzinfo=UTC)]
    for _ in range(count):
        moments.append(serve.Crontab(cron, zone).get_next_fire_time(moments[-1], moments[-1]))
    return [f"{moment:%m-%d %H:%M}" for moment in moments[1:]]


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_cron_counts_from_sunday_and_takes_either_day_field():
    assert fires("0 6 * * 0", "2026-01-01", 1, "UTC") == ["01-04 06:00"]
    assert fires("0 6 13 * 5", "2026-01-08", 3, "UTC") == ["01-09 06:00", "01-13 06:00", "01-16 06:00"]
    assert (fires_a_year("0 6 * * *"), fires_a_year("*/30 * 1 * *")) == (365.25, 12 * 48)


def test_a_fixed_time_fires_once_when_the_clocks_change():
    assert fires("30 2 * * *", "2026-03-28T12:00", 2) == ["03-29 01:00", "03-30 00:30"]
    assert fires("30 2 * * *", "2026-10-24T12:00", 2) == ["10-25 00:30", "10-26 01:30"]
    assert fires("30 2 * * *", "2026-10-25T01:10", 1) == ["10-26 01:30"]
    assert fires("0 * * * *", "2026-10-24T23:30", 3) == ["10-25 00:00", "10-25 01:00", "10-25 02:00"]


def test_downtime_is_caught_up_and_shows_in_status(project):
    project.settings["schedule"] = {"cron": "0 6 * * *", "timezone": "UTC"}
    project.dataset(series(seasonal(30)), models="naive")
    project.dataset(series(seasonal(30)), name="monthly", models="naive", cron="0 7 1 * *")
    assert serve.missed(project.config, project.now) == {"d", "monthly"}
    project.run()
    assert serve.missed(project.config, project.later(hours=23).now) == set()
    assert status(project.config, project.now).healthy
    assert serve.missed(project.config, project.later(days=5).now) == {"d"}
    assert status(project.config, project.now).problems == ["d: a run is overdue since 2026-01-16 06:00 UTC."]


def test_serving_needs_a_schedule(project):
    with pytest.raises(UsageError, match="no schedule"):
        serve.Server(project.dataset(None).saved())


@contextmanager
def serving(project):
    server = serve.Server(project.saved())
    thread = threading.Thread(target=server.serve)
    thread.start()
    try:
        yield server
    finally:
        server.stopping = True
        thread.join()


def test_a_schedule_fires_an_edit_is_picked_up_and_a_broken_one_is_not(project, inbox):
    project.now = datetime.now(UTC)
    project.dataset(series(seasonal(30)), models="naive", cron="@yearly").run()
    project.settings["email"] = inbox.settings | {"when": "alerts"}
    with serving(project) as server:
        project.settings["datasets"]["d"]["horizon"] = 2
        good = project.saved().read_text()
        wait_for(lambda: server.config.datasets["d"].horizon == 2)
        project.path.write_text(good.replace("horizon = 2", "horizon = -2"))
        wait_for(lambda: inbox.mails)
        server.scheduler.get_jobs()[0].modify(next_run_time=datetime.now(UTC))
        wait_for(lambda: status(server.config, datetime.now(UTC)).last_run.run_id == 2 and not server.due)
    assert inbox.subjects == ["FAILED: the config"] and "horizon" in inbox.text() and len(project.export()) == 2


def test_a_run_that_hangs_is_stopped_and_mailed(project, inbox):
    project.settings |= {"email": inbox.settings, "schedule": {"cron": "@yearly", "time_limit": "1s"}}
    project.dataset(
        None,
        source="sqlite:///erp.db",
        query="WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i AS y, i AS ds FROM n",
    )
    (project.folder / "erp.db").touch()
    with serving(project):
        wait_for(lambda: inbox.mails)
    assert inbox.subjects == ["FAILED: the run"] and "time_limit" in inbox.text()


def test_serve_catches_up_once_and_stops_cleanly(project):
    project.settings["schedule"] = {"cron": "@yearly"}
    project.now = datetime.now(UTC) - timedelta(days=1000)
    project.dataset(series(seasonal(30)), models="naive", stale_after="never").run()
    with subprocess.Popen(project.argv("serve"), stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "Run 2: ok\n"
            os.kill(server.pid, signal.SIGTERM)
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert project.export("runs").status.tolist() == ["ok", "ok"]

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text
from support import pgbouncer, require
from support.project import BANDS, panel, seasonal, series

from batchfc.errors import Locked, StoreError
from batchfc.forecasting import stage
from batchfc.store import migrate, tables
from batchfc.store.database import open_store

HOLDER = """
import sys, time
from batchfc.config.load import load
from batchfc.util.clock import system_clock
from batchfc.commands.job import job
with job(load(sys.argv[1]), "run", ["d"], system_clock):
    print("locked", flush=True)
    time.sleep(60)
"""


def test_one_run_at_a_time_and_a_killed_one_frees_the_lock(job):
    job.dataset(series(seasonal(30)), models="naive")
    with subprocess.Popen([sys.executable, "-c", HOLDER, job.saved()], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"locked\n"
            assert "lock" in job.call("run", status=75).stderr
            assert job.export("runs").status.tolist() == ["running"]
        finally:
            holder.kill()
    job.run()
    assert job.export("runs").status.tolist() == ["interrupted", "ok"]


def test_the_lock_holds_behind_a_pooler_and_is_freed(project, server):
    require(pgbouncer.program(), "PgBouncer")
    with pgbouncer.pooled(server, server.create(), size=4) as url:
        project.settings["database"] = {"url": url}
        project.dataset(series(seasonal(30)), models="naive").run()
        with open_store(project.config) as store, store.locked(), pytest.raises(Locked):
            project.run()
        project.write(series(seasonal(31))).run()
        assert len(project.values()) == 31


def test_a_run_that_lost_its_lock_cannot_write(project, server):
    project.settings["database"] = {"url": server.create()}
    project.dataset(series(seasonal(30)), models="naive")
    with open_store(project.config) as store, store.locked():
        server.control("restart")
        project.run()
        with pytest.raises(Locked, match="lost"), store.writing():
            pass


def test_postgresql_restarted_in_mid_write_loses_nothing(project, server, monkeypatch):
    project.dataset(panel(3, 40)).run()
    calm, issue = project.export(history=True)[BANDS], stage.publish
    project.settings["database"] = {"url": server.create()}

    def issue_then_restart(*arguments):
        found = issue(*arguments)
        server.control("restart")
        return found

    with monkeypatch.context() as patched, pytest.raises(StoreError):
        patched.setattr(stage, "publish", issue_then_restart)
        project.run()
    assert project.export(history=True).empty
    project.run()
    assert project.export(history=True)[BANDS].equals(calm) and project.export("runs").status.tolist() == [
        "failed",
        "ok",
    ]


def test_a_reader_sees_one_snapshot(job):
    job.dataset(series(seasonal(30)), models="naive").run()
    query = text("SELECT max(cutoff) FROM current_forecasts")
    with open_store(job.config) as store, store.reading() as connection:
        before = connection.scalar(query)
        job.write(series(seasonal(31))).run()
        assert connection.scalar(query) == before


def test_the_migrations_build_the_tables_that_the_code_uses(job):
    assert ScriptDirectory(str(migrate.SCRIPTS)).get_current_head() == migrate.HEAD
    with open_store(job.dataset(None).config) as store, store.locked(), store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrate.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


@pytest.fixture
def next_version(tmp_path, monkeypatch):
    """Installs a migration after the newest, with these lines as its body."""

    def install(*lines):
        scripts, version = shutil.copytree(migrate.SCRIPTS, tmp_path / "migrations"), f"{int(migrate.HEAD) + 1:04}"
        head = "import sqlalchemy as sa\nfrom alembic import op\n"
        head += f"revision, down_revision = {version!r}, {migrate.HEAD!r}\n"
        (scripts / "versions/next.py").write_text(
            head + "def upgrade():\n" + "".join(f"    {line}\n" for line in lines)
        )
        monkeypatch.setattr(migrate, "SCRIPTS", scripts)
        monkeypatch.setattr(migrate, "HEAD", version)

    return install


def test_a_migration_that_fails_leaves_nothing_behind(job, next_version, monkeypatch):
    job.dataset(series(seasonal(30)), models="naive").run()
    next_version(
        "op.add_column('runs', sa.Column('extra', sa.Text))",
        "op.execute('DELETE FROM series_released')",
        "op.execute('nonsense')",
    )
    with pytest.raises(StoreError):
        job.run()
    monkeypatch.undo()
    assert "extra" not in job.sql("SELECT * FROM runs") and len(job.values()) == 30


def test_an_upgrade_backs_up_a_sqlite_file_and_keeps_the_children_of_a_rebuilt_table(project, next_version):
    project.dataset(series(seasonal(30)), models="naive").run()
    old = migrate.HEAD
    next_version(
        "with op.batch_alter_table('runs', recreate='always') as runs:",
        "    runs.add_column(sa.Column('extra', sa.Text))",
    )
    assert len(project.export("loads")) == 1 and "extra" in project.sql("SELECT * FROM runs")
    with closing(sqlite3.connect(project.folder / f"var/batchfc.db.schema-{old}.backup")) as backup:
        assert backup.execute("SELECT version_num FROM batchfc_version").fetchall() == [(old,)]


def test_a_newer_database_is_refused_untouched(job):
    job.dataset(series(seasonal(30)), models="naive").run()
    with open_store(job.config) as store, store.writing() as connection:
        connection.execute(text("UPDATE batchfc_version SET version_num = '9999'"))
    for attempt in (job.run, job.export):
        with pytest.raises(StoreError, match="newer batchfc"):
            attempt()
    assert job.sql("SELECT epoch FROM lock_epoch").epoch.tolist() == [1] and len(job.sql("SELECT * FROM runs")) == 1

"""Source queries, on real databases."""

import sqlite3
import subprocess
import time
from datetime import date

import psutil
import psycopg
import pytest
from support import pgbouncer, require
from support.project import series

from batchfc.config import Source
from batchfc.errors import SourceError
from batchfc.ingest.sources.query import run_query

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n, sales"


def rows(url, query, folder, **options):
    table = run_query(Source(source=url, query=query), folder, date(2024, 3, 1), **options)
    return table.grid.rows(range(1, len(table.grid)))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(params=["postgresql", "postgresql+pg8000"])
def postgres_url(request, server):
    if request.param.endswith("pg8000"):
        pytest.importorskip("pg8000")
    return server.create().replace("postgresql", request.param, 1)


@pytest.fixture(params=["sqlite", "postgresql"])
def erp(request, project):
    if request.param == "postgresql":
        url = request.getfixturevalue("server").create()
        connection = psycopg.connect(url, autocommit=True)
    else:
        url = "sqlite:///erp.db"
        connection = sqlite3.connect(project.folder / "erp.db", isolation_level=None)
    connection.execute("CREATE TABLE sales (ds date, y numeric)")
    for month in series(range(24)).ds:
        connection.execute(f"INSERT INTO sales VALUES ('{month:%F}', 10.5)")
    yield url, connection
    connection.close()


def test_since_asks_for_recent_rows_with_an_overlap(project, erp):
    url, connection = erp
    project.dataset(
        None, source=url, query="SELECT * FROM sales WHERE ds >= :since AND ' :x%' <> ''", models="naive"
    ).run()
    connection.execute("UPDATE sales SET y = 11 WHERE ds IN ('2015-02-01', '2016-09-01')")
    project.run()
    assert project.values() == [10.5] * 20 + [11] + [10.5] * 3


def test_a_query_cannot_write(project, erp):
    url, connection = erp
    query = "UPDATE sales SET y = 0 RETURNING ds, y"
    if url.startswith("postgresql"):
        connection.execute(f"CREATE FUNCTION wipe() RETURNS SETOF sales LANGUAGE sql AS '{query}'")
        query = "SELECT * FROM wipe()"
    assert "read" in project.dataset(None, source=url, query=query).failure()
    assert connection.execute("SELECT min(y) FROM sales").fetchone()[0] == 10.5


def test_colons_and_percent_signs_are_the_users_own(project, erp):
    query = """
        -- Don't ask for 100% of it: use :since
        SELECT ':since', '10:30 :a:b', 'it''s 5% :x', '%s', 7 % 4 AS "a:b", :since /* :since, isn't :y */
        FROM sales WHERE ds < :since AND 'abc' LIKE 'a%' LIMIT 1;  -- the end
    """
    assert rows(erp[0], query, project.folder) == [[":since", "10:30 :a:b", "it's 5% :x", "%s", "3", "2024-03-01"]]


def test_postgres_types_and_casts(postgres_url, tmp_path):
    expected = {
        ":since::date": "2024-03-01",
        "(:since - interval '1 day')::date": "2024-02-29",
        "$$it's :since$$": "it's :since",
        r"E'it\'s :since'": "it's :since",
        "(ARRAY[4, 5, 6])[2:2]::text": "{5}",
        "'infinity'::timestamptz": "infinity",
        "'-infinity'::date": "-infinity",
        "0::numeric(20, 10)": "0.0000000000",
        "40123456789012::float8": "40123456789012",
        "0.1::real": "0.1",
        "'tea'::bytea": "tea",
        r"'\x00ff'::bytea": "00ff",
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "interval '90 minutes'": "01:30",
        "true": "1",
        "NULL": "",
    }
    assert rows(postgres_url, f"SELECT {', '.join(expected)};", tmp_path) == [list(expected.values())]


def test_instants_keep_their_day_beside_an_end_of_time(project, postgres_url):
    query = """
        SELECT ds + interval '23:59:59.999' AS ds, 1 AS y, timestamp '9999-12-31 23:59:59.999' AS valid_to
        FROM generate_series(timestamptz '2024-01-01 00:00+09', '2024-01-03 00:00+09', '1 day') AS ds
    """
    project.dataset(None, "daily", source=postgres_url, query=query, timezone="Asia/Tokyo", models="naive").run()
    assert project.export("observations").ds.dt.day.tolist() == [1, 2, 3]


def test_a_result_of_several_batches_keeps_its_order(server, tmp_path):
    read = rows(server.create(), "SELECT generate_series(1, 60000)", tmp_path)
    assert read == [[str(i)] for i in range(1, 60_001)]


def test_a_pooled_connection_is_left_as_it_was_found(server, tmp_path):
    require(pgbouncer.program(), "PgBouncer")
    state = """
        SELECT pg_backend_pid(), current_setting('statement_timeout'), current_setting('transaction_read_only'),
            (SELECT count(*) FROM pg_prepared_statements)
    """
    with pgbouncer.pooled(server, server.create()) as url, psycopg.connect(url, autocommit=True) as other:
        before = other.execute(state).fetchone()
        assert rows(url, state, tmp_path, seconds=120) == [[str(before[0]), "2min", "on", "0"]]
        assert other.execute(state).fetchone() == before
        other.execute("CREATE TABLE writable (y int)")


def test_the_servers_own_shorter_timeout_stands(server, tmp_path):
    url = server.create() + "?options=-c%20statement_timeout%3D7s"
    assert rows(url, "SELECT current_setting('statement_timeout')", tmp_path) == [["7s"]]


def test_a_hung_query_is_given_up_here_and_on_the_server(project, erp):
    url, connection = erp
    on_server = url.startswith("postgresql")
    with pytest.raises(SourceError, match=r"did not finish within|statement timeout"):
        rows(url, "SELECT pg_sleep(600)" if on_server else ENDLESS, project.folder, seconds=1.5)
    if on_server:
        sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        wait_until(lambda: not connection.execute(sleeping).fetchall())


@pytest.mark.parametrize("erp", ["sqlite"], indirect=True)
def test_sigterm_ends_a_run_whose_query_hangs(project, erp):
    project.dataset(None, source=erp[0], query=ENDLESS)

    def readers():
        children = psutil.Process(run.pid).children()
        return [child for child in children if any(file.path.endswith("erp.db") for file in child.open_files())]

    with subprocess.Popen(project.argv("run"), stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(readers)
            (reader,) = readers()
            run.terminate()
            assert run.wait(30) == 143
        finally:
            run.kill()
    assert not reader.is_running()


@pytest.mark.parametrize("url", ["sqlite:///w.db", "duckdb:///w.db"])
def test_a_missing_database_file_is_not_created(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SourceError, match="no database file"):
        rows(url, "SELECT 1", tmp_path)
    assert not list(tmp_path.iterdir())


def test_duckdb_is_found_beside_the_config_and_opened_read_only(tmp_path):
    pytest.importorskip("duckdb_engine")
    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.execute("CREATE TABLE sales AS SELECT DATE '2024-04-01' AS ds, 2.5 AS y")
    query = "SELECT *, current_setting('access_mode') FROM sales WHERE ds >= :since::date"
    assert rows("duckdb:///w.duckdb", query, tmp_path) == [["2024-04-01", "2.5", "read_only"]]
    assert rows("duckdb:///:memory:", "SELECT 1", tmp_path) == [["1"]]

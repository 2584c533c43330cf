"""Talks to a source's database, read-only. A child process runs this, so it imports neither Arrow nor the store."""

import math
import pickle
import re
from datetime import date
from typing import NamedTuple

from sqlalchemy import URL, Connection, CursorResult, Date, NullPool, bindparam, create_engine, text
from sqlalchemy.exc import NoSuchModuleError, SQLAlchemyError

from batchfc.errors import SourceError
from batchfc.ingest.limits import MAX_BYTES, TOO_BIG

from .cell_text import cell_text

ROWS_PER_BATCH = 50_000
MYSQL_DIALECTS = ("mysql", "mariadb")
# Strings, quoted names and comments: the parts of a query in which `:since` is only text.
QUOTED = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|`[^`]*`|(?P<tag>\$\w*\$).*?(?P=tag)|--[^\n]*|/\*.*?\*/"""
QUOTED_IN_MYSQL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|(?:--\s|#)[^\n]*|/\*.*?\*/"""
SINCE = r"(?P<since>(?<![:\w\\]):since\b)"
COLON = r"\\?:"


class Query(NamedTuple):
    url: URL
    driver_options: dict[str, object]
    sql: str
    since: date
    seconds: float


class QueryResult(NamedTuple):
    names: list[str]
    batches: list[bytes]
    """Each is some rows as columns of text, pickled to take far less memory."""


def fetch_result(query: Query) -> QueryResult:
    try:
        engine = create_engine(query.url, poolclass=NullPool, connect_args=query.driver_options)
        with engine.connect() as connection:
            _restrict(connection, math.ceil(1000 * query.seconds))
            if engine.driver == "psycopg":
                _leave_dates_as_text(connection)
            result = _execute(connection, query)
            return QueryResult(list(result.keys()), _batches(result))
    except (ImportError, NoSuchModuleError) as error:
        raise SourceError(f"its database driver is not installed: {error}") from None
    except SQLAlchemyError as error:
        # The driver's own words, without the statement and its values.
        cause = str(getattr(error, "orig", None) or error)
        raise SourceError(f"the query failed: {' '.join(cause.split())}") from None


def _restrict(connection: Connection, milliseconds: int) -> None:
    """Forbids writing, and has the server give up when we do, unless its own limit is shorter.

    Other databases than these are protected only by the transaction never being committed.
    """
    dialect = connection.dialect
    if dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
    elif dialect.name == "postgresql":
        # Both end with the transaction, as behind a pooler the session goes on to serve other clients.
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(
            f"SELECT set_config(name, '{milliseconds}', true) FROM pg_settings "
            f"WHERE name = 'statement_timeout' AND setting::bigint NOT BETWEEN 1 AND {milliseconds}"
        )
    elif dialect.name in MYSQL_DIALECTS:
        # For the session, as a statement such as DROP ends the transaction before it runs.
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        if getattr(dialect, "is_mariadb", False):
            _lower_mysql_limit(connection, "max_statement_time", milliseconds / 1000)
        else:
            _lower_mysql_limit(connection, "max_execution_time", milliseconds)
        connection.commit()


def _lower_mysql_limit(connection: Connection, variable: str, limit: float) -> None:
    current = connection.exec_driver_sql(f"SELECT @@{variable}").scalar_one()
    if not 0 < current <= limit:
        connection.exec_driver_sql(f"SET SESSION {variable} = {limit}")


def _leave_dates_as_text(connection: Connection) -> None:
    """Keeps psycopg from converting dates. It raises for those that Python cannot hold: 'infinity', or 24:00."""
    from psycopg.types.string import TextLoader

    connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
    for kind in ("date", "time", "timetz", "timestamp", "timestamptz"):
        connection.connection.adapters.register_loader(kind, TextLoader)


def _escape_colons(sql: str, dialect: str) -> str:
    """Leaves `:since` as the only parameter. SQLAlchemy takes any colon for one unless it is escaped."""
    quoted = QUOTED_IN_MYSQL if dialect in MYSQL_DIALECTS else QUOTED

    def escaped(token: re.Match[str]) -> str:
        if token["since"]:
            # SQLAlchemy needs a space between a parameter and a cast.
            return ":since "
        return re.sub(COLON, r"\\:", token[0])

    return re.sub(f"{quoted}|{SINCE}|{COLON}", escaped, sql, flags=re.DOTALL)


def _execute(connection: Connection, query: Query) -> CursorResult:
    statement = text(_escape_colons(query.sql, connection.dialect.name))
    if "since" in statement.compile().params:
        statement = statement.bindparams(bindparam("since", query.since, Date))
    return connection.execution_options(yield_per=ROWS_PER_BATCH).execute(statement)


def _batches(result: CursorResult) -> list[bytes]:
    batches = []
    size = 0
    for rows in result.partitions(ROWS_PER_BATCH):
        columns = [list(map(cell_text, values)) for values in zip(*rows, strict=True)]
        batch = pickle.dumps(columns)
        batches.append(batch)
        size += len(batch)
        if size > MAX_BYTES:
            raise SourceError(TOO_BIG)
    return batches

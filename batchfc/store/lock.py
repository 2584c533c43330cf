"""One run at a time for a database, by a lock that the system frees when its holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from batchfc.errors import Locked

BUSY = "Another batchfc run holds this database's lock. Try again when it has finished."
# Long enough for a health check to let go again.
WAIT_SECONDS = 0.1
# The two halves of the advisory lock's key. Each schema of a database is a store of its own.
PROGRAM_KEY = "hashtext('batchfc')"
SCHEMA_KEY = "hashtext(coalesce(current_schema(), ''))"

NO_IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = 0"
"""A run computes for a long time within a transaction, which such a limit of the server's would end."""


def lock_file(database: Path) -> Path:
    return Path(f"{database.resolve()}.lock")


@contextmanager
def file_lock(database: Path) -> Iterator[None]:
    try:
        held = FileLock(lock_file(database)).acquire(timeout=WAIT_SECONDS)
    except Timeout:
        raise Locked(BUSY) from None
    with held:
        yield


def file_is_locked(database: Path) -> bool:
    """Looks without needing the right to write."""
    try:
        with lock_file(database).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def advisory_lock(url: URL, options: dict[str, Any]) -> Iterator[None]:
    """Holds PostgreSQL's lock in a transaction, as a connection pooler would hand a session's on to other clients."""
    connection = create_engine(url, poolclass=NullPool, connect_args=options).connect()
    try:
        connection.execute(text(NO_IDLE_LIMIT))
        # Without probes, the server would hold the lock of a machine that lost power for two hours.
        connection.execute(text("SET LOCAL tcp_keepalives_idle = 60; SET LOCAL tcp_keepalives_interval = 10"))
        if not connection.scalar(text(f"SELECT pg_try_advisory_xact_lock({PROGRAM_KEY}, {SCHEMA_KEY})")):
            raise Locked(BUSY)
        yield
    finally:
        # Closing alone frees the lock only a moment later, and the rollback fails if the server has gone.
        with suppress(DBAPIError):
            connection.rollback()
        connection.invalidate()


def advisory_is_locked(connection: Connection) -> bool:
    query = f"""
        SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database
        WHERE datname = current_database() AND locktype = 'advisory' AND granted
            AND classid = {PROGRAM_KEY}::oid AND objid = {SCHEMA_KEY}::oid
    """
    return bool(connection.scalar(text(query)))

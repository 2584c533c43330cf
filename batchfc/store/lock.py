"""One run at a time for a database, by a lock that the system frees when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, NullPool, create_engine, text

from batchfc.errors import Locked

BUSY = "Another batchfc run holds this database's lock. Try again when it has finished."


@contextmanager
def file_lock(database: Path) -> Iterator[None]:
    try:
        held = FileLock(f"{database.resolve()}.lock").acquire(blocking=False)
    except Timeout:
        raise Locked(BUSY) from None
    with held:
        yield


@contextmanager
def advisory_lock(url: URL, options: dict[str, int]) -> Iterator[None]:
    engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=options)
    connection = engine.connect()
    try:
        # Without probes, the server would hold the lock of a machine that lost power for two hours.
        connection.execute(text("SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10"))
        key = "hashtext('batchfc'), hashtext(coalesce(current_schema(), ''))"
        if not connection.scalar(text(f"SELECT pg_try_advisory_lock({key})")):
            raise Locked(BUSY)
        yield
    finally:
        # Closing without a rollback works even if the server has gone.
        connection.invalidate()

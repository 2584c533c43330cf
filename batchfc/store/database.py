"""Connections and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url, select, update
from sqlalchemy.exc import ArgumentError, DBAPIError

from batchfc.config import Config
from batchfc.errors import BatchfcError, Locked, StoreError, UsageError
from batchfc.util import secrets

from . import lock, migrate
from .tables import lock_epoch

POSTGRES_OPTIONS = {"connect_timeout": 15, "keepalives_idle": 60, "tcp_user_timeout": 300_000}
# Behind a connection pooler, the next transaction may reach a server that has not prepared the statement.
STORE_OPTIONS = POSTGRES_OPTIONS | {"prepare_threshold": None}
SQLITE_OPTIONS = {"timeout": 60}
# Servers and the kernel count a timeout in 32 bits of milliseconds.
MAX_SECONDS = 2_000_000
SQLITE_CACHE_KIB = 32_000
# Of a new file. Larger than usual, as forecasts are written in bulk, which then takes a quarter less time.
SQLITE_PAGE_BYTES = 16_384
MAX_SQLITE_JOURNAL_BYTES = 64 * 1024 * 1024
# SQLSTATE classes: data exception, integrity constraint violation, and program limit exceeded.
FAULTS_OF_THE_DATA = ("22", "23", "54")


def resolve_url(text: str, folder: Path) -> URL:
    """With the PostgreSQL driver that batchfc uses, or with a SQLite file's path taken from this folder."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise UsageError(
            "A database URL cannot be parsed. Its form is scheme://user:password@host:port/name."
        ) from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg2"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite":
        return url.set(database=str(folder / Path(url.database or "").expanduser()))
    return url


def cause_of(error: BaseException) -> str:
    """The driver's own words, without the statement and its values."""
    cause = getattr(error, "orig", None) or error
    on_one_line = " ".join(str(cause).split())
    return secrets.scrub(on_one_line)


class Store:
    """The database. It lends connections, and turns the driver's errors into ones that say what to do."""

    def __init__(self, url: str, folder: Path) -> None:
        self.url = resolve_url(url, folder)
        self.file = Path(str(self.url.database)) if self.url.get_backend_name() == "sqlite" else None
        self.place = str(self.file) if self.file else secrets.public_url(url)
        self._epoch: int | None = None
        self._open_write: Connection | None = None
        try:
            options = SQLITE_OPTIONS if self.file else STORE_OPTIONS
            self.engine = create_engine(self.url, connect_args=options, pool_pre_ping=not self.file)
        except ImportError:
            raise UsageError("PostgreSQL needs a driver. Install batchfc with its `postgres` extra.") from None
        if self.file:
            event.listen(self.engine, "connect", _configure_sqlite)
        event.listen(self.engine, "begin", _begin_sqlite if self.file else _begin_postgresql)

    def close(self) -> None:
        self.engine.dispose()

    def version(self) -> str | None:
        """The schema's version, or None if nothing is stored yet. It creates nothing."""
        if self.file and not self.file.exists():
            return None
        with self.reading() as connection:
            return migrate.schema_version(connection)

    def ready_to_read(self) -> bool:
        """Whether anything is stored. An older schema is brought up to date first."""
        version = self.version()
        if version not in (None, migrate.HEAD):
            with self.locked():
                pass
        return version is not None

    def require_data(self) -> None:
        if not self.ready_to_read():
            raise BatchfcError(f"Nothing is stored in {self.place} yet. Run `batchfc run` first.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take the database for this process alone, and bring its schema up to date."""
        with self._explained(), self._lock():
            migrate.upgrade(self.engine, self.file)
            self._epoch = self._begin_epoch()
            try:
                yield
            finally:
                self._epoch = None

    def _lock(self) -> AbstractContextManager[None]:
        if not self.file:
            return lock.advisory_lock(self.url, STORE_OPTIONS)
        with self._explained(OSError):
            self.file.parent.mkdir(parents=True, exist_ok=True)
            lock.lock_file(self.file).touch()
        return lock.file_lock(self.file)

    def _begin_epoch(self) -> int:
        """Each holder of the lock raises the epoch, by which an earlier holder can tell that it has lost it."""
        with self.engine.connect().execution_options(writes=True) as connection:
            if self.file:
                connection.connection.cursor().execute("PRAGMA journal_mode = WAL")
            connection.execute(update(lock_epoch).values(epoch=lock_epoch.c.epoch + 1))
            epoch: int = connection.execute(select(lock_epoch.c.epoch)).scalar_one()
            connection.commit()
        return epoch

    def is_locked(self) -> bool:
        """By another process."""
        if self._epoch is not None:
            return False
        if self.file:
            with self._explained(OSError):
                return lock.file_is_locked(self.file)
        with self.reading() as connection:
            return lock.advisory_is_locked(connection)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A snapshot: it sees all of another's commit, or none. Within a write, it is that transaction."""
        if self._open_write is not None:
            yield self._open_write
            return
        with self._explained(), self.engine.connect() as connection:
            yield connection if self.file else connection.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, which commits unless its block raises."""
        with self._explained(), self.engine.connect().execution_options(writes=True) as connection, connection.begin():
            # A lock can be lost under a live run, as when the server restarts.
            epoch = connection.scalar(select(lock_epoch.c.epoch).with_for_update(read=True))
            if self._epoch not in (None, epoch):
                raise Locked(
                    "This run lost the database's lock, and another has taken over. It stopped without writing."
                )
            self._open_write = connection
            try:
                yield connection
            finally:
                self._open_write = None

    @contextmanager
    def _explained(self, *others: type[Exception]) -> Iterator[None]:
        driver_error = self.engine.dialect.loaded_dbapi.Error
        kinds: tuple[type[Exception], ...] = (DBAPIError, sqlite3.Error, driver_error, *others)
        try:
            yield
        except kinds as error:
            if _is_fault_of_the_data(error):
                # The database itself is well, so the other datasets can go on.
                raise BatchfcError(f"The database refused the data: {cause_of(error)}.") from None
            raise StoreError(
                f"The database at {self.place} failed: {cause_of(error)}. "
                "Check that it is up, writable and has free space; the next run takes up where this one stopped."
            ) from None


def _is_fault_of_the_data(error: Exception) -> bool:
    cause = getattr(error, "orig", error)
    sqlstate = getattr(cause, "sqlstate", None) or ""
    return sqlstate.startswith(FAULTS_OF_THE_DATA) or isinstance(cause, sqlite3.DataError | sqlite3.IntegrityError)


def _configure_sqlite(connection: sqlite3.Connection, record: Any) -> None:
    # The driver would not begin a transaction before DDL, so `_begin_sqlite` does.
    connection.isolation_level = None
    connection.execute(f"PRAGMA page_size = {SQLITE_PAGE_BYTES}")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute(f"PRAGMA cache_size = -{SQLITE_CACHE_KIB}")
    connection.execute(f"PRAGMA journal_size_limit = {MAX_SQLITE_JOURNAL_BYTES}")


def _begin_sqlite(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _begin_postgresql(connection: Connection) -> None:
    connection.exec_driver_sql(lock.NO_IDLE_LIMIT)


def open_store(config: Config) -> closing[Store]:
    return closing(Store(config.database.url, config.folder))

"""Brings a database to this version's schema, in one transaction."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from batchfc.errors import StoreError
from batchfc.util import shipped

log = logging.getLogger(__name__)

# Known here, so that an up-to-date database does not cost the import of Alembic. Revisions count up from 0001.
HEAD = "0002"
SCRIPTS = shipped.ROOT / "migrations"
VERSION_TABLE = "batchfc_version"


def schema_version(connection: Connection) -> str | None:
    """None for an empty database. One from a newer version is refused."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    version = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version is not None and not (version.isdigit() and version <= HEAD):
        raise StoreError(
            f"The database has schema version {version}, from a newer batchfc; this one knows up to {HEAD}. "
            "It was left untouched. Upgrade batchfc."
        )
    return version


def upgrade(engine: Engine, file: Path | None) -> None:
    with engine.connect() as connection:
        version = schema_version(connection)
    if version == HEAD:
        return
    if file and version:
        _back_up(file, version)
    _run_migrations(engine, is_sqlite=file is not None)


def _back_up(file: Path, version: str) -> None:
    backup = file.with_name(f"{file.name}.schema-{version}.backup")
    log.info("Upgrading the database. A copy of it as it was goes to %s", backup)
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(backup)) as target:
        source.backup(target)


def _run_migrations(engine: Engine, is_sqlite: bool) -> None:
    from alembic import command
    from alembic.config import Config

    settings = Config()
    settings.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    try:
        with engine.connect().execution_options(writes=True) as connection:
            if is_sqlite:
                # Batch mode drops and recreates a table, which with foreign keys on would take its children too.
                connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
            with connection.begin():
                settings.attributes.update(connection=connection, version_table=VERSION_TABLE)
                command.upgrade(settings, "head")
    finally:
        engine.dispose()

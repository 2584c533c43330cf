"""Runs a user's source query, read-only."""

import re
from datetime import date
from pathlib import Path

from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.exc import NoSuchModuleError, SQLAlchemyError

from batchfc.config import Source
from batchfc.errors import SourceError, UsageError
from batchfc.store.database import POSTGRES_OPTIONS, cause_of, resolve_url

from .limits import MOST_BYTES, TOO_BIG
from .reading.cells import Grid, Table, cell_texts

BEGINNING = date(1800, 1, 1)
READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}


def run_query(source: Source, folder: Path, since: date | None) -> Table:
    """Other databases than those above are protected only by the transaction never being committed."""
    # Every colon but that of :since is the user's own SQL, not a parameter.
    statement = text(re.sub(r"(?<![:\w\\]):(?!since\b)(?=\w)", r"\\:", str(source.query)))
    try:
        url = resolve_url(source.source, folder)
        backend, since = url.get_backend_name(), since or BEGINNING
        if backend == "sqlite" and not Path(str(url.database)).is_file():
            raise SourceError(f"there is no database file at {url.database}")
        engine = create_engine(
            url, poolclass=NullPool, connect_args=POSTGRES_OPTIONS if backend == "postgresql" else {}
        )
        with engine.connect() as connection:
            if backend in READ_ONLY:
                connection.exec_driver_sql(READ_ONLY[backend])
                connection.commit()
            parameters = {"since": since.isoformat() if backend == "sqlite" else since}
            result = connection.execution_options(yield_per=50_000).execute(statement, parameters)
            parts, size = [[cell_texts([name])] for name in result.keys()], 0  # noqa: SIM118
            for rows in result.partitions():
                for part, values in zip(parts, zip(*rows, strict=True), strict=True):
                    part.append(cell_texts(values))
                    size += part[-1].nbytes
                if size > MOST_BYTES:
                    raise SourceError(TOO_BIG)
    except (ImportError, NoSuchModuleError) as error:
        raise SourceError(f"its database driver is not installed: {error}") from None
    except (SQLAlchemyError, UsageError) as error:
        raise SourceError(f"the query failed: {cause_of(error)}") from None
    return Table.of(Grid.joined(parts), "the query's result", has_header=True)

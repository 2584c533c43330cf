"""Turns a user's source query into a table, within a deadline."""

import pickle
from datetime import date
from pathlib import Path

import pyarrow as pa
from sqlalchemy import URL

from batchfc.config import Source
from batchfc.errors import SourceError, UsageError
from batchfc.store.database import MAX_SECONDS, POSTGRES_OPTIONS, resolve_url
from batchfc.util import isolation

from .cells import Grid, Table, cell_texts
from .sql import Query, QueryResult, fetch_result

BEGINNING = date(1800, 1, 1)
"""What `:since` is when every row is wanted."""
DEFAULT_SECONDS = 900


def run_query(source: Source, folder: Path, since: date | None, seconds: float = DEFAULT_SECONDS) -> Table:
    """The query's result, under its columns' names.

    It runs in a child process, as a driver that is busy in compiled code heeds neither a deadline nor SIGTERM.
    """
    url = _url(source.source, folder)
    seconds = min(seconds, MAX_SECONDS)
    query = Query(url, _driver_options(url), str(source.query), since or BEGINNING, seconds)
    try:
        result = isolation.call(fetch_result, query, seconds=seconds)
    except isolation.ChildFailed as error:
        raise SourceError(f"the query {error}") from None
    return Table.of(_grid(result), "the query's result", has_header=True)


def _grid(result: QueryResult) -> Grid:
    """Empties the result as it goes, so that no batch is held twice."""
    chunks_by_column = [[cell_texts([name])] for name in result.names]
    while result.batches:
        batch = pickle.loads(result.batches.pop(0))
        for chunks, texts in zip(chunks_by_column, batch, strict=True):
            chunks.append(pa.array(texts, pa.string()))
    return Grid.joined(chunks_by_column)


def _url(text: str, folder: Path) -> URL:
    try:
        url = resolve_url(text, folder)
    except UsageError as error:
        raise SourceError(f"the query failed: {error}") from None
    if not _is_file(url):
        return url
    path = folder / Path(str(url.database)).expanduser()
    # The driver would create an empty database instead.
    if not path.is_file():
        raise SourceError(f"there is no database file at {path}")
    return url.set(database=str(path))


def _is_file(url: URL) -> bool:
    if url.get_backend_name() == "duckdb":
        return bool(url.database) and not str(url.database).startswith((":memory:", "md:", "motherduck:"))
    return url.get_backend_name() == "sqlite"


def _driver_options(url: URL) -> dict[str, object]:
    if url.drivername == "postgresql+psycopg":
        # A prepared statement would stay behind on a pooler's connection, and clash with the next client's.
        return {**POSTGRES_OPTIONS, "prepare_threshold": None}
    if url.get_backend_name() == "duckdb" and _is_file(url):
        return {"read_only": True}
    return {}

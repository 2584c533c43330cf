"""Writes at the driver's level, as SQLAlchemy's handling of each row would cost more than the database's."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sqlalchemy import Connection, Row, Table, delete, insert

from batchfc.util.arrays import Floats

ROWS_A_STATEMENT = 50
Item = TypeVar("Item")
Record: TypeAlias = Row[*tuple[Any, ...]]


def insert_rows(connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
    """Rows hold plain Python values, as SQLite would store a NumPy integer as a blob.

    They are in the table's column order, and may leave out last columns that are null, which are slow to bind.
    """
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        return
    rows, names = chain([first], rows), ", ".join(f'"{column.name}"' for column in table.columns[: len(first)])
    cursor: Any = connection.connection.cursor()
    try:
        if connection.dialect.name == "sqlite":
            # Many rows to a statement halve the cost of each.
            marks = f"({','.join('?' * len(first))})"
            while values := list(chain.from_iterable(islice(rows, ROWS_A_STATEMENT))):
                every = ",".join([marks] * (len(values) // len(first)))
                cursor.execute(f"INSERT INTO {table.name} ({names}) VALUES {every}", values)
        else:
            with cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
    finally:
        cursor.close()


def insert_one(connection: Connection, table: Table, **values: Any) -> int:
    """The new row's id. SQLite has RETURNING only from 3.35, so SQLAlchemy is left to choose how to get it."""
    key = connection.execute(insert(table).values(**values)).inserted_primary_key
    assert key is not None
    return key[0]


def replace_rows(connection: Connection, table: Table, rows: Iterable[Sequence[Any]], **key: Any) -> None:
    delete_rows(connection, table, **key)
    insert_rows(connection, table, rows)


def delete_rows(connection: Connection, table: Table, **key: Any) -> None:
    connection.execute(delete(table).filter_by(**key))


def nullable(values: Floats) -> list[Any]:
    """With None for NaN, which PostgreSQL would keep and SQLite would not."""
    finite = np.isfinite(values)
    return values.tolist() if finite.all() else np.where(finite, values, np.array(None)).tolist()


def batches(items: Sequence[Item], size: int = 500) -> Iterator[Sequence[Item]]:
    return (items[i : i + size] for i in range(0, len(items), size))

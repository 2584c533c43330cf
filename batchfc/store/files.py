"""What is known of each source file as it was last read, and the rows of it that were rejected."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, func, insert, select, update

from .bulk import Record, delete_rows, replace_rows
from .tables import files, rejects


def known(connection: Connection, dataset_id: int, role: str) -> dict[str, Record]:
    return {row.file: row for row in connection.execute(select(files).filter_by(dataset_id=dataset_id, role=role))}


def remember(connection: Connection, dataset_id: int, role: str, file: str, **facts: Any) -> None:
    key = {"dataset_id": dataset_id, "role": role, "file": file}
    delete_rows(connection, files, **key)
    connection.execute(insert(files).values(**key, **facts))


def invalidate(connection: Connection, dataset_id: int, role: str, file: str) -> None:
    """Have the file read again, even if it goes back to what it was."""
    connection.execute(
        update(files).filter_by(dataset_id=dataset_id, role=role, file=file).values(signature="", digest="")
    )


def save_rejects(
    connection: Connection, dataset_id: int, role: str, file: str, rows: Iterable[tuple[int, str]]
) -> None:
    whole = ((dataset_id, role, file, *row) for row in rows)
    replace_rows(connection, rejects, whole, dataset_id=dataset_id, role=role, file=file)


def forget_absent(connection: Connection, dataset_id: int, present: Collection[tuple[str, str]]) -> None:
    """Drop the rejects of files that are gone."""
    for role, file in connection.execute(
        select(rejects.c.role, rejects.c.file).filter_by(dataset_id=dataset_id).distinct()
    ).all():
        if (role, file) not in present:
            delete_rows(connection, rejects, dataset_id=dataset_id, role=role, file=file)
            invalidate(connection, dataset_id, role, file)


def rejected(connection: Connection, dataset_id: int, most: int | None = None) -> Sequence[Record]:
    query = select(rejects.c.file, rejects.c.row, rejects.c.reason).filter_by(dataset_id=dataset_id)
    return connection.execute(query.order_by(rejects.c.file, rejects.c.row).limit(most)).all()


def count_rejected(connection: Connection, dataset_id: int) -> int:
    return connection.execute(select(func.count()).where(rejects.c.dataset_id == dataset_id)).scalar_one()

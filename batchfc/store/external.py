"""External forecasts. A version is what one file said from one cutoff, and its paths are never rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Select, func, select, update

from batchfc.domain.series import PeriodSeries
from batchfc.util.arrays import Floats, Ints
from batchfc.util.packing import BYTES_PER_NUMBER, pack, unpack

from .bulk import Record, batches, insert_one, insert_rows
from .tables import external_paths, external_versions

# The latest forecast of each series is sought among so many cutoffs. That is two years of monthly versions, and it
# bounds the work where one comes every day.
MAX_RECENT_CUTOFFS = 24


@dataclass(frozen=True)
class Version:
    id: int
    dataset_id: int
    run_id: int
    model: str
    file: str
    issued_at: datetime
    cutoff: int
    first_period: int
    counts_to: int
    """Its last period or, once its file has been corrected at the same cutoff, the last that the correction left."""
    digest: str


class Cells(NamedTuple):
    """Each array has an entry for each forecast."""

    keys: Ints
    periods: Ints
    values: Floats


def add(connection: Connection, paths: Mapping[int, PeriodSeries], **columns: Any) -> None:
    """From its first period on, the new version replaces what its file said before from the same cutoff."""
    first = min(path.first for path in paths.values())
    last = max(path.last for path in paths.values())
    same_file_and_cutoff = {name: columns[name] for name in ("dataset_id", "model", "file", "cutoff")}
    replaced = update(external_versions).filter_by(**same_file_and_cutoff).where(external_versions.c.counts_to >= first)
    connection.execute(replaced.values(counts_to=first - 1))
    version_id = insert_one(connection, external_versions, first_period=first, counts_to=last, **columns)
    rows = (
        (columns["dataset_id"], version_id, key, paths[key].first, pack(paths[key].values)) for key in sorted(paths)
    )
    insert_rows(connection, external_paths, rows)


def models(connection: Connection, dataset_id: int) -> Sequence[str]:
    query = select(external_versions.c.model).filter_by(dataset_id=dataset_id).distinct()
    return sorted(connection.scalars(query))


def newest_id(connection: Connection, dataset_id: int) -> int | None:
    return connection.scalar(
        select(func.max(external_versions.c.id)).where(external_versions.c.dataset_id == dataset_id)
    )


def versions(connection: Connection, dataset_id: int, model: str) -> list[Version]:
    """Replaced ones too, in the order in which they came."""
    query = select(external_versions).filter_by(dataset_id=dataset_id, model=model)
    return _versions(connection, query.order_by(external_versions.c.id))


def last_version(connection: Connection, **match: Any) -> Version | None:
    query = select(external_versions).filter_by(**match).order_by(external_versions.c.id.desc())
    return next(iter(_versions(connection, query.limit(1))), None)


def made_between(connection: Connection, dataset_id: int, model: str, first: int, last: int) -> list[Version]:
    """Those that count, from these cutoffs."""
    query = _counting(dataset_id, model).where(external_versions.c.cutoff.between(first, last))
    return _versions(connection, query)


def recent(connection: Connection, dataset_id: int, model: str, covering: range | None = None) -> list[Version]:
    """Those that count, from the newest cutoffs; with `covering`, from the newest that have any of these periods."""
    c = external_versions.c
    query = _counting(dataset_id, model)
    if covering is not None:
        query = query.where(c.first_period < covering.stop, c.counts_to >= covering.start)
    newest_cutoffs = query.with_only_columns(c.cutoff).distinct().order_by(None).order_by(c.cutoff.desc())
    cutoffs = connection.scalars(newest_cutoffs.limit(MAX_RECENT_CUTOFFS)).all()
    return _versions(connection, query.where(c.cutoff.in_(cutoffs)))


def _counting(dataset_id: int, model: str) -> Select[Any]:
    """In the order in which one holds over another, the last over all."""
    c = external_versions.c
    query = select(external_versions).filter_by(dataset_id=dataset_id, model=model)
    return query.where(c.counts_to >= c.first_period).order_by(c.cutoff, c.id)


def _versions(connection: Connection, query: Select[Any]) -> list[Version]:
    return [Version(**row) for row in connection.execute(query).mappings()]


def table(connection: Connection, chosen: Sequence[Version], keys: Sequence[int], periods: range) -> Floats:
    """By series and period, what the last of these versions to have a forecast says. NaN where none has one."""
    values = np.full((len(keys), len(periods)), np.nan)
    key_array = np.array(keys)
    by_key = np.argsort(key_array)
    for version in chosen:
        found = cells(connection, version, keys)
        is_wanted = (found.periods >= periods.start) & (found.periods < min(periods.stop, version.counts_to + 1))
        rows = by_key[np.searchsorted(key_array, found.keys[is_wanted], sorter=by_key)]
        values[rows, found.periods[is_wanted] - periods.start] = found.values[is_wanted]
    return values


def cells(connection: Connection, version: Version, keys: Sequence[int] | None = None) -> Cells:
    """All that the version said of these series, or of every one."""
    rows = _path_rows(connection, version, keys)
    lengths = np.array([len(row.packed) // BYTES_PER_NUMBER for row in rows], dtype=int)
    first_periods = np.array([row.first_period for row in rows], dtype=int)
    series_keys = np.array([row.series_id for row in rows], dtype=int)
    values = unpack(b"".join(row.packed for row in rows))
    path_starts = np.cumsum(lengths) - lengths
    periods = np.arange(len(values)) + np.repeat(first_periods - path_starts, lengths)
    is_known = ~np.isnan(values)
    return Cells(np.repeat(series_keys, lengths)[is_known], periods[is_known], values[is_known])


def _path_rows(connection: Connection, version: Version, keys: Sequence[int] | None) -> Sequence[Record]:
    query = select(external_paths).filter_by(dataset_id=version.dataset_id, version_id=version.id)
    if keys is None:
        return connection.execute(query).all()
    rows: list[Record] = []
    for some_keys in batches(keys):
        rows += connection.execute(query.where(external_paths.c.series_id.in_(some_keys))).all()
    return rows

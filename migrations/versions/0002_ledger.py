"""Loads and their observations become a ledger of deliveries. The views leave out datasets that have left the config.

A load stored only what it changed. One that added rows is put together with the loads of the same file that it
corrected. Any other becomes a delivery of just those changes, which counts as an archived file does.

This file uses nothing of batchfc, so that it keeps doing the same whatever that becomes.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MAIN = "source"
ABSENT = -1
NOT_RETRACTED = 0
MONITOR_KEYS = ("began", "checked_to", "behind", "value_added")
KEY_BITS = 27
ROWS_PER_BLOCK = 50_000
BEFORE_ALL = -(1 << 62)
OLD_ROW = [("stamp", "<i8"), ("key", "<i4"), ("load", "<i4"), ("value", "<f8"), ("count", "<i4"), ("retraction", "<i4")]
PACKED_COLUMNS = ("stamp", "key", "value", "count")

UNPACKED = {
    "sqlite": "json_each(r.actuals) v",
    "postgresql": """LATERAL (
        SELECT value::double precision AS value, ordinality - 1 AS key
        FROM json_array_elements_text(r.actuals::json) WITH ORDINALITY
    ) v""",
}

OBSERVATIONS = """
    SELECT d.name AS dataset, s.name AS unique_id, p.ds, v.value AS y, p.ds_utc
    FROM series_released r
    JOIN series s ON s.id = r.series_id
    JOIN datasets d ON d.id = s.dataset_id AND d.left_in IS NULL
    CROSS JOIN {unpacked}
    CROSS JOIN periods p
    WHERE p.dataset_id = d.id AND p.period = r.first_period + v.key AND v.value IS NOT NULL
"""

FORECASTS = """
    SELECT d.name AS dataset, s.name AS unique_id, CAST('published' AS TEXT) AS model, i.kind, c.ds AS cutoff, p.ds,
        f.step, f.forecast, f.lo_80, f.hi_80, f.lo_95, f.hi_95, i.run_id, i.issued_at, f.reason AS override_reason,
        p.ds_utc{more}
    FROM tracks t
    JOIN datasets d ON d.id = t.dataset_id AND d.left_in IS NULL
    JOIN issues i ON {which}
    JOIN forecasts f ON f.issue_id = i.id
    JOIN series s ON s.id = f.series_id AND i.id > s.withdrawn_through
    JOIN periods c ON c.dataset_id = d.id AND c.period = f.origin
    JOIN periods p ON p.dataset_id = d.id AND p.period = f.origin + f.step
"""

ACCURACY = """
    SELECT d.name AS dataset, s.name AS unique_id, a.model, a.kind,
        CASE WHEN a.step = 0 THEN 'all' ELSE CAST(a.step AS TEXT) END AS step,
        a.n, a.mae, a.rmse, a.mape, a.smape, a.wape, a.mase, a.bias, a.bias_pct, a.cover_80, a.cover_95, a.pinball
    FROM accuracy a
    JOIN tracks t ON t.id = a.track_id
    JOIN datasets d ON d.id = t.dataset_id AND d.left_in IS NULL
    LEFT JOIN series s ON s.id = a.series_id
    WHERE CASE WHEN a.kind = 'backtest' AND d.backtest_track_id IS NOT NULL
        THEN t.id = d.backtest_track_id ELSE t.kind = 'live' END
"""


ORDERS = """
    SELECT d.name AS dataset, s.name AS unique_id, o.lead_time, o.service_level, o.demand, o.safety_stock,
        o.reorder_point, o.on_hand, o.on_order, o."order"
    FROM orders o
    JOIN datasets d ON d.id = o.dataset_id AND d.left_in IS NULL
    JOIN series s ON s.id = o.series_id
"""


class _Version(NamedTuple):
    """A file as one load saw it."""

    slots: np.ndarray
    rows: np.ndarray


def upgrade() -> None:
    _add_columns()
    _loosen_tables()
    _create_caches()
    deliveries, delivered_rows = _create_ledger()
    for dataset in _query("SELECT id, facts FROM datasets"):
        facts = json.loads(dataset.facts)
        for delivery, blocks in _Conversion(dataset.id, facts.get("flags", {})).deliveries():
            op.get_bind().execute(deliveries.insert(), delivery)
            if blocks:
                op.get_bind().execute(delivered_rows.insert(), blocks)
        _convert_facts(dataset.id, facts)
    op.drop_table("observations")
    op.drop_table("loads")
    _have_files_read_again()
    _convert_overrides()
    _add_causes_of_change()
    _name_each_runs_datasets()
    _split_findings()
    _create_external_forecasts()
    _create_comparisons()
    _create_outputs()
    _replace_views()
    _create_orders()
    _create_shock_hits()
    _create_trainings()


def _query(statement: str, **values: Any) -> Sequence[Any]:
    return op.get_bind().execute(sa.text(statement), values).all()


def _execute(statement: str, **values: Any) -> None:
    op.get_bind().execute(sa.text(statement), values)


def _is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def _add_columns() -> None:
    op.add_column("runs", sa.Column("datasets", sa.Text()))
    op.alter_column("datasets", "marks", new_column_name="watermarks")
    op.add_column("datasets", sa.Column("listed_by", sa.Text()))
    op.add_column("datasets", sa.Column("left_in", sa.Integer()))
    op.add_column("series", sa.Column("written", sa.Text()))
    op.add_column("series", sa.Column("merged_into", sa.Integer()))
    op.add_column("issues", sa.Column("quantiles", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("issues", sa.Column("format", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("issues", sa.Column("correlation", sa.LargeBinary()))
    op.add_column("issues", sa.Column("trained_at", sa.Integer()))
    for table in ("accuracy", "accuracy_history"):
        op.add_column(table, sa.Column("pinball", sa.Double()))
    for name in ("series_id", "lapsed_at", "undone_in"):
        op.add_column("retractions", sa.Column(name, sa.Integer()))


def _loosen_tables() -> None:
    if _is_sqlite():
        # A table is rebuilt under another name, and renaming it back would otherwise trip over the views on it.
        op.execute("PRAGMA legacy_alter_table = ON")
    as_postgresql_names_it = {"uq": "%(table_name)s_%(column_0_N_name)s_key"}
    with op.batch_alter_table("series", naming_convention=as_postgresql_names_it) as series:
        series.drop_constraint("series_dataset_id_driver_name_key", type_="unique")
    op.create_index("series_by_driver", "series", ["dataset_id", "driver"])
    with op.batch_alter_table("files") as files:
        files.drop_column("size")
        files.drop_column("notes")


def _create_caches() -> None:
    op.create_table(
        "earlier_drivers",
        *(sa.Column(name, sa.Integer(), primary_key=True, autoincrement=False) for name in ("series_id", "block")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("dataset_id", "last_until")),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "stock_outs",
        sa.Column("series_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
    )


def _create_ledger() -> tuple[sa.Table, sa.Table]:
    deliveries = op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("dataset_id", sa.Integer(), sa.ForeignKey("datasets.id"), nullable=False),
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("role", "file", "mode", "settings", "content")),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("packed_keys", sa.LargeBinary(), nullable=False),
        *(sa.Column(f"{end}_stamp", sa.BigInteger(), nullable=False) for end in ("low", "high", "first", "last")),
        sa.Column("chain", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("undoes_from", sa.BigInteger()),
        *(sa.Column(name, sa.Integer()) for name in ("voids", "gone_in", "retraction_id")),
        sa.Column("details", sa.Text(), nullable=False),
    )
    op.create_index("deliveries_by_dataset", "deliveries", ["dataset_id"])
    delivered_rows = op.create_table(
        "delivered_rows",
        sa.Column("delivery_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("first_stamp", sa.BigInteger(), nullable=False),
        sa.Column("last_stamp", sa.BigInteger(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
    )
    return deliveries, delivered_rows


def _convert_facts(dataset_id: int, facts: dict[str, Any]) -> None:
    facts["latest_cutoff"] = facts.pop("edge", None)
    identity = facts.pop("identity", {})
    facts["id_columns"] = identity.get("id", [])
    facts["finer_rows"] = identity.get("use of aggregate", False)
    _execute("UPDATE datasets SET facts = :facts WHERE id = :id", facts=json.dumps(facts), id=dataset_id)


def _have_files_read_again() -> None:
    """So that the ledger has each whole. A driver file that stands is never a mere repeat of its last changes."""
    op.execute("UPDATE files SET settings = ''")
    last_stands = """
        SELECT retraction_id IS NULL FROM deliveries d
        WHERE (d.dataset_id, d.role, d.file) = (files.dataset_id, files.role, files.file) ORDER BY d.id DESC LIMIT 1
    """
    _execute(f"UPDATE files SET digest = '' WHERE role <> :main AND ({last_stands})", main=MAIN)


def _convert_overrides() -> None:
    for plan in _query("SELECT dataset_id, entries FROM plans WHERE name = 'overrides'"):
        entries = [
            [name, period, value, reason, period, False] for name, period, value, reason in json.loads(plan.entries)
        ]
        statement = "UPDATE plans SET entries = :entries WHERE dataset_id = :id AND name = 'overrides'"
        _execute(statement, entries=json.dumps(entries), id=plan.dataset_id)


def _add_causes_of_change() -> None:
    for name in ("overrides", "hierarchy"):
        op.add_column("changes", sa.Column(name, sa.Double()))
    op.execute("UPDATE changes SET overrides = 0, hierarchy = 0")


def _name_each_runs_datasets() -> None:
    for run in _query("SELECT id, summary FROM runs WHERE summary IS NOT NULL"):
        names = [outcome["name"] for outcome in json.loads(run.summary)["datasets"]]
        if names:
            _execute("UPDATE runs SET datasets = :names WHERE id = :id", names=json.dumps(names), id=run.id)


def _split_findings() -> None:
    """Each stage's state has a column of its file_loads."""
    op.alter_column("tracks", "findings", new_column_name="forecast_state")
    op.add_column("tracks", sa.Column("monitor_state", sa.Text(), nullable=False, server_default="{}"))
    for track in _query("SELECT id, forecast_state FROM tracks"):
        of_forecast = json.loads(track.forecast_state)
        of_monitor = {key: of_forecast.pop(key) for key in MONITOR_KEYS if key in of_forecast}
        statement = "UPDATE tracks SET forecast_state = :forecast, monitor_state = :monitor WHERE id = :id"
        _execute(statement, forecast=json.dumps(of_forecast), monitor=json.dumps(of_monitor), id=track.id)


def _keys(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name in names]


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _numbers(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Double()) for name in names]


def _create_external_forecasts() -> None:
    op.create_table(
        "external_versions",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("dataset_id", sa.Integer(), sa.ForeignKey("datasets.id"), nullable=False),
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id"), nullable=False),
        *_required(sa.Text(), "model", "file"),
        *_required(sa.DateTime(timezone=True), "issued_at"),
        *_required(sa.Integer(), "cutoff", "first_period", "counts_to"),
        *_required(sa.Text(), "digest"),
    )
    op.create_index("external_by_cutoff", "external_versions", ["dataset_id", "model", "cutoff"])
    op.create_table(
        "external_paths",
        *_keys(sa.Integer(), "dataset_id", "version_id", "series_id"),
        *_required(sa.Integer(), "first_period"),
        *_required(sa.LargeBinary(), "packed"),
    )


def _create_comparisons() -> None:
    op.create_table(
        "comparisons",
        *_keys(sa.Integer(), "dataset_id", "track_id", "series_id"),
        *_keys(sa.Text(), "model", "kind"),
        *_keys(sa.Integer(), "step"),
        *_required(sa.Integer(), "n"),
        *_numbers("actual", "baseline", "statistical", "published", "rival"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "leads",
        *_keys(sa.Integer(), "dataset_id", "track_id"),
        *_keys(sa.Text(), "model", "kind"),
        *_required(sa.Integer(), "first_period", "period_count"),
        *_required(sa.LargeBinary(), "packed"),
        *_numbers("gain", "low", "high"),
        *_required(sa.Text(), "verdict"),
    )
    op.create_table(
        "outlook_gaps",
        *_keys(sa.Integer(), "dataset_id"),
        *_keys(sa.Text(), "model"),
        *_keys(sa.Integer(), "year", "series_id"),
        *_required(sa.Integer(), "first_period", "last_period"),
        *_numbers("actual_so_far", "theirs_so_far", "ours", "theirs"),
        *_required(sa.Integer(), "missing_actuals"),
        *_required(sa.Boolean(), "whole"),
    )
    op.create_index("outlook_gaps_by_series", "outlook_gaps", ["dataset_id", "series_id"])


def _create_outputs() -> None:
    op.create_table(
        "outputs",
        sa.Column("place", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("version", "content", "file_digest")),
        sa.Column("written_at", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text()),
    )


def _replace_views() -> None:
    current = "i.id = t.current_issue_id AND t.kind = 'live'"
    standing = "i.track_id = t.id AND i.retraction_id IS NULL"
    # Runs build on these two, when they give the others a column for each further level and quantile.
    for name, which in (("packed_current_forecasts", current), ("packed_forecast_history", standing)):
        op.execute(f"CREATE VIEW {name} AS {FORECASTS.format(which=which, more=', f.other_levels')}")
    views = {
        "current_observations": OBSERVATIONS.format(unpacked=UNPACKED[op.get_bind().dialect.name]),
        "current_forecasts": FORECASTS.format(which=current, more=""),
        "forecast_history": FORECASTS.format(which=standing, more=""),
        "current_accuracy": ACCURACY,
    }
    for name, query in views.items():
        if _is_sqlite():
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
        else:
            # Dropping would lose the grants on it, and fail for the views that people have built on it.
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")


def _create_shock_hits() -> None:
    keys = ("dataset_id", "began", "series_id")
    op.create_table(
        "shock_hits",
        *(sa.Column(name, sa.Integer(), primary_key=True, autoincrement=False) for name in keys),
        sa.Column("period", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("actual", "forecast", "latest_actual", "latest_forecast")),
        sqlite_with_rowid=False,
    )


def _create_trainings() -> None:
    op.create_table(
        "trainings",
        sa.Column("track_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text(), primary_key=True),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("packed", sa.LargeBinary()),
        sa.Column("reason", sa.Text()),
    )


def _create_orders() -> None:
    def keys() -> list[sa.Column]:
        names = ("dataset_id", "series_id")
        return [sa.Column(name, sa.Integer(), primary_key=True, autoincrement=False) for name in names]

    figures = ("service_level", "demand", "safety_stock", "reorder_point", "on_hand", "on_order", "order")
    op.create_table(
        "orders",
        *keys(),
        sa.Column("lead_time", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in figures),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "service_levels",
        *keys(),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("n", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("service_level", "reached")),
        sqlite_with_rowid=False,
    )
    op.execute(f"CREATE VIEW current_orders AS {ORDERS}")


def _compressed(data: bytes) -> bytes:
    return len(data).to_bytes(8, "little") + pa.compress(data, "zstd", asbytes=True)


def _columns_as_bytes(rows: np.ndarray) -> bytes:
    return b"".join(rows[name].tobytes() for name in PACKED_COLUMNS)


def _ends(stamps: np.ndarray, if_empty: int) -> tuple[int, int]:
    if not len(stamps):
        return if_empty, if_empty
    return int(stamps[0]), int(stamps[-1])


class _Conversion:
    """Of one dataset. Each stamp and series that ever had a row is a slot, and the slots are in order of stamp."""

    def __init__(self, dataset_id: int, flags: dict[str, bool]) -> None:
        self.dataset_id = dataset_id
        self.flags = flags
        self.loads = _query("SELECT * FROM loads WHERE dataset_id = :id ORDER BY id", id=dataset_id)
        self.driver_of = dict(_query("SELECT id, driver FROM series WHERE dataset_id = :id", id=dataset_id))
        self.rows = self._old_rows()
        addresses = (self.rows["stamp"] << KEY_BITS) + self.rows["key"]
        _, firsts, self.slot_of = np.unique(addresses, return_index=True, return_inverse=True)
        self.stored = self.rows[firsts]
        """For each slot, the last row that a delivery has stored."""
        self.stored["count"] = ABSENT
        self.holder = np.zeros(len(firsts), dtype=int)
        """And the position of the last one that set it."""
        self.run_retractions: dict[int, int] = {}
        self.series_withdrawn_until: dict[int, float] = {}
        self._convert_retractions()

    def _old_rows(self) -> np.ndarray:
        query = f"""
            SELECT stamp, series_id, load_id, coalesce(value, 0), row_count, coalesce(retraction_id, {NOT_RETRACTED})
            FROM observations WHERE dataset_id = {self.dataset_id}
        """
        result = op.get_bind().execute(sa.text(query), execution_options={"yield_per": 100_000})
        parts = [np.array([tuple(row) for row in part], dtype=OLD_ROW) for part in result.partitions()]
        rows = np.concatenate([np.empty(0, OLD_ROW), *parts])
        return rows[np.argsort(rows["load"], kind="stable")]

    def _convert_retractions(self) -> None:
        for retraction in _query("SELECT id, what FROM retractions WHERE dataset_id = :id", id=self.dataset_id):
            if retraction.what.startswith("run "):
                self.run_retractions[int(retraction.what.removeprefix("run "))] = retraction.id
                continue
            marked = self.rows[self.rows["retraction"] == retraction.id]
            key = int(marked["key"][0])
            later = self.rows["load"][(self.rows["key"] == key) & (self.rows["load"] > marked["load"].max())]
            lapsed_at = int(later.min()) if len(later) else None
            self.series_withdrawn_until[retraction.id] = lapsed_at or np.inf
            statement = "UPDATE retractions SET series_id = :key, lapsed_at = :lapsed_at WHERE id = :id"
            _execute(statement, key=key, lapsed_at=lapsed_at, id=retraction.id)

    def deliveries(self) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """For each load, its row of `deliveries` and its rows of `delivered_rows`."""
        of_file: dict[tuple[str, str], list[Any]] = {}
        for load in self.loads:
            of_file.setdefault((load.role, load.file), []).append(load)
        positions: dict[tuple[str, str], int] = {}
        owners: dict[int, tuple[str, str]] = {}
        for load in self.loads:
            file = (load.role, load.file)
            slots, rows = self._version(load, of_file[file])
            # The later load won wherever two wrote, so it must come after any other file that it overwrote.
            holders = np.unique(self.holder[slots]).tolist()
            overwritten = max((position for position in holders if owners.get(position) != file), default=0)
            if file not in positions or overwritten > positions[file]:
                positions[file] = len(owners) + 1
                owners[positions[file]] = file
            self.holder[slots] = positions[file]
            delivery = self._described(load, rows, of_file[file]) | {"position": positions[file]}
            yield delivery, list(self._blocks(load.id, self._differences(slots, rows)))

    def _rows_of(self, load_id: int) -> np.ndarray:
        begin, end = np.searchsorted(self.rows["load"], [load_id, load_id + 1])
        return np.arange(begin, end)

    def _version(self, load: Any, file_loads: Sequence[Any]) -> _Version:
        if load.adds:
            original = load.corrects or load.id
            chain = [other.id for other in file_loads if original in (other.id, other.corrects) and other.id <= load.id]
            at = np.concatenate([self._rows_of(load_id) for load_id in chain])
            # Withdrawn rows are part of it only where it is withdrawn along with them.
            along = [retraction for retraction, until in self.series_withdrawn_until.items() if load.id < until]
            allowed = [NOT_RETRACTED, self.run_retractions.get(load.run_id, NOT_RETRACTED), *along]
            at = at[np.isin(self.rows["retraction"][at], allowed)]
        else:
            at = self._rows_of(load.id)
        slots, index = np.unique(self.slot_of[at], return_inverse=True)
        rows = self.stored[slots]
        rows["value"] = np.bincount(index, self.rows["value"][at], len(slots))
        rows["count"] = np.bincount(index, self.rows["count"][at], len(slots))
        # A row with a count of 0 erases what an earlier file had. Among rows that add, it is no row.
        kept = rows["count"] > 0 if load.adds else np.ones(len(rows), dtype=bool)
        return _Version(slots[kept], rows[kept])

    def _described(self, load: Any, rows: np.ndarray, file_loads: Sequence[Any]) -> dict[str, Any]:
        keys = np.unique(rows["key"])
        drivers = {self.driver_of[key] for key in keys.tolist()} - {""}
        value_keys = [key for key in keys.tolist() if not self.driver_of[key]]
        low, high = _ends(rows["stamp"], if_empty=load.first_stamp)
        dated = rows["stamp"][np.isin(rows["key"], value_keys)] if load.role == MAIN else rows["stamp"]
        first, last = _ends(dated, if_empty=self.loads[0].first_stamp)
        is_whole = load.adds or load.role != MAIN or (len(file_loads) == 1 and rows["count"].all())
        content = hashlib.sha256(_columns_as_bytes(rows)).hexdigest()[:32]
        uncorrected_chain = load.id if load.role == MAIN else file_loads[0].id
        details = {"covers": [[first, last]], "flags": {driver: self.flags.get(driver, False) for driver in drivers}}
        return {
            "id": load.id,
            "dataset_id": self.dataset_id,
            "run_id": load.run_id,
            "role": load.role,
            "file": load.file,
            "mode": "append" if load.adds else "revise",
            "settings": "",
            "content": content if is_whole else "",
            "row_count": int(rows["count"].sum()),
            "packed_keys": _compressed(np.diff(keys, prepend=0).astype("<i4").tobytes()),
            "low_stamp": low,
            "high_stamp": high,
            "first_stamp": first,
            "last_stamp": last,
            "chain": load.corrects or uncorrected_chain,
            "undoes_from": BEFORE_ALL if load.corrects else None,
            "retraction_id": self.run_retractions.get(load.run_id),
            "details": json.dumps(details),
        }

    def _differences(self, slots: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From what was stored before for the same series, from the delivery's first stamp to its last."""
        if not len(rows):
            return rows
        begin = np.searchsorted(self.stored["stamp"], rows["stamp"][0])
        end = np.searchsorted(self.stored["stamp"], rows["stamp"][-1], side="right")
        scope = begin + np.flatnonzero(np.isin(self.stored["key"][begin:end], rows["key"]))
        before = self.stored[scope]
        self.stored["count"][scope] = ABSENT
        self.stored[slots] = rows
        after = self.stored[scope]
        return after[(after["count"] != before["count"]) | (after["value"] != before["value"])]

    @staticmethod
    def _blocks(delivery_id: int, rows: np.ndarray) -> Iterator[dict[str, Any]]:
        for number, start in enumerate(range(0, len(rows), ROWS_PER_BLOCK)):
            block = rows[start : start + ROWS_PER_BLOCK]
            yield {
                "delivery_id": delivery_id,
                "number": number,
                "first_stamp": int(block["stamp"][0]),
                "last_stamp": int(block["stamp"][-1]),
                "packed": _compressed(_columns_as_bytes(block)),
            }

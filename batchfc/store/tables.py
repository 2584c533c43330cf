"""Every table. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from batchfc.util.packing import from_json, to_json

METRICS = ("mae", "rmse", "mape", "smape", "wape", "mase", "bias", "bias_pct", "cover_80", "cover_95", "pinball")
BANDS = ("lo_80", "hi_80", "lo_95", "hi_95")
LOSSES = ("actual", "baseline", "statistical", "published", "rival")
CHANGES = ("total", "new_data", "revisions", "drivers", "refit")
PARTS_OF_REFIT = ("overrides", "hierarchy")


class Instant(TypeDecorator[datetime]):
    """Always UTC, as SQLite drops time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Json(TypeDecorator[Any]):
    impl = Text()
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Any) -> str | None:
        return None if value is None else to_json(value)

    def process_result_value(self, value: str | None, dialect: Any) -> Any:
        return None if value is None else from_json(value)


metadata = MetaData()


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _key(name: str, kind: Any = Integer) -> Column[Any]:
    # The bulk tables have no foreign keys: checking them would cost more than the writes.
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _of(table: str, primary_key: bool = False) -> Column[int]:
    """A reference to a row of that table, such as `run_id` for "runs"."""
    name = f"{table.removesuffix('s')}_id"
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=False, primary_key=primary_key)


def _numbers(*names: str) -> list[Column[float]]:
    return [Column(name, Double) for name in names]


# One row, which counts how often the lock has been taken.
lock_epoch = Table("lock_epoch", metadata, _key("id"), _required("epoch", BigInteger))

runs = Table(
    "runs",
    metadata,
    _id(),
    _required("command", Text),
    _required("started_at", Instant),
    Column("finished_at", Instant),
    _required("status", Text),
    Column("summary", Json),
    Column("datasets", Json),
)

datasets = Table(
    "datasets",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    _required("facts", Json),
    Column("coverage", LargeBinary),
    _required("watermarks", Json),
    Column("arrived_at", Instant),
    Column("last_run_at", Instant),
    Column("backtest_track_id", Integer),
    Column("listed_by", Json),
    Column("left_in", Integer),
)

# Forecast series, totals and driver streams. A series' id is its key everywhere else.
series = Table(
    "series",
    metadata,
    _id(),
    _of("datasets"),
    _required("driver", Text),
    _required("name", Text),
    _required("is_total", Boolean),
    _required("withdrawn_through", Integer),
    Column("written", Text),
    Column("merged_into", Integer),
    # Not on the name, as PostgreSQL cannot index a long one.
    Index("series_by_driver", "dataset_id", "driver"),
)

# These two are a cache of the ledger: by period as read, and the complete periods that are forecast from.
series_read = Table(
    "series_read",
    metadata,
    _key("series_id"),
    _required("first_period", Integer),
    _required("last_stamp", BigInteger),
    _required("packed", LargeBinary),
)

series_released = Table(
    "series_released",
    metadata,
    _key("series_id"),
    _required("first_period", Integer),
    _required("last_period", Integer),
    _required("actuals", Text),
)

# What drivers were before later issues or loads, packed in blocks of periods.
earlier_drivers = Table(
    "earlier_drivers",
    metadata,
    _key("series_id"),
    _key("block"),
    _required("dataset_id", Integer),
    _required("last_until", Integer),
    _required("packed", LargeBinary),
)

# Each series' periods out of stock, with their estimated demand.
stock_outs = Table(
    "stock_outs", metadata, _key("series_id"), _required("dataset_id", Integer), _required("packed", LargeBinary)
)

# The timestamp of each period's number, for the views.
periods = Table(
    "periods", metadata, _key("dataset_id"), _key("period"), _required("ds", DateTime), Column("ds_utc", DateTime)
)

# The ledger: each version of each file, and in `delivered_rows` its rows, packed in blocks.
deliveries = Table(
    "deliveries",
    metadata,
    _key("id"),
    _of("datasets"),
    _of("runs"),
    _required("role", Text),
    _required("file", Text),
    _required("mode", Text),
    _required("settings", Text),
    _required("content", Text),
    _required("row_count", BigInteger),
    _required("packed_keys", LargeBinary),
    _required("low_stamp", BigInteger),
    _required("high_stamp", BigInteger),
    _required("first_stamp", BigInteger),
    _required("last_stamp", BigInteger),
    _required("chain", Integer),
    _required("position", Integer),
    Column("undoes_from", BigInteger),
    Column("voids", Integer),
    Column("gone_in", Integer),
    Column("retraction_id", Integer),
    _required("details", Json),
    Index("deliveries_by_dataset", "dataset_id"),
)

delivered_rows = Table(
    "delivered_rows",
    metadata,
    _key("delivery_id"),
    _key("number"),
    _required("first_stamp", BigInteger),
    _required("last_stamp", BigInteger),
    _required("packed", LargeBinary),
)

# What tells whether a source file must be read again.
files = Table(
    "files",
    metadata,
    _of("datasets", primary_key=True),
    _key("role", Text),
    _key("file", Text),
    _required("signature", Text),
    _required("digest", Text),
    _required("settings", Text),
)

rejects = Table(
    "rejects",
    metadata,
    _of("datasets"),
    _required("role", Text),
    _required("file", Text),
    _required("row", Integer),
    _required("reason", Text),
    Index("rejects_by_file", "dataset_id", "role", "file"),
)

# For each series that a run revised: how many values, and the largest of those revisions.
revisions = Table(
    "revisions",
    metadata,
    _key("dataset_id"),
    _key("run_id"),
    _key("series_id"),
    _required("revised", Integer),
    _required("period", Integer),
    *_numbers("old", "new", "typical_change"),
    sqlite_with_rowid=False,
)

retractions = Table(
    "retractions",
    metadata,
    _id(),
    _of("datasets"),
    _of("runs"),
    _required("what", Text),
    _required("row_count", Integer),
    Column("series_id", Integer),
    Column("lapsed_at", Integer),
    Column("undone_in", Integer),
)

# The adjustments: one row for each of a dataset's overrides, exclusions and the like.
plans = Table("plans", metadata, _of("datasets", primary_key=True), _key("name", Text), _required("entries", Json))

# One history of forecasts, states and scores: the live one, or a replay's.
tracks = Table(
    "tracks",
    metadata,
    _id(),
    _of("datasets"),
    _required("kind", Text),
    Column("current_issue_id", Integer),
    _required("forecast_state", Json),
    _required("monitor_state", Json),
    UniqueConstraint("dataset_id", "kind"),
)

# The vintages.
issues = Table(
    "issues",
    metadata,
    _id(),
    _of("tracks"),
    _of("runs"),
    _required("kind", Text),
    _required("cutoff", Integer),
    _required("steps", Integer),
    _required("issued_at", Instant),
    _required("models", Json),
    _required("levels", Json),
    _required("quantiles", Json),
    _required("format", Integer),
    Column("widths", LargeBinary),
    _required("digest", Text),
    _required("knew_drivers", Boolean),
    Column("retraction_id", Integer),
    Column("correlation", LargeBinary),
    Column("trained_at", Integer),
    Index("issues_by_cutoff", "track_id", "cutoff"),
    sqlite_autoincrement=True,
)

# The published forecast, a row for each step.
forecasts = Table(
    "forecasts",
    metadata,
    _key("issue_id"),
    _key("series_id"),
    _key("step"),
    _required("origin", Integer),
    *_numbers("forecast", *BANDS),
    Column("other_levels", Text),
    Column("reason", Text),
    sqlite_with_rowid=False,
)

# Every model's forecast, packed as `codecs` says. These are what is scored.
paths = Table(
    "paths",
    metadata,
    _key("issue_id"),
    _key("series_id"),
    _required("origin", Integer),
    _required("traits", LargeBinary),
    _required("packed", LargeBinary),
)

fits = Table("fits", metadata, _key("issue_id"), _key("series_id"), _required("state", Text))

# The training window of each series' current forecast.
inputs_seen = Table("inputs_seen", metadata, _key("track_id"), _key("series_id"), _required("packed", LargeBinary))

# How far each series' current forecast moved from the one before, by cause.
changes = Table(
    "changes",
    metadata,
    _key("track_id"),
    _key("series_id"),
    _required("period_count", Integer),
    *_numbers("earlier", "earlier_spread", *CHANGES, *PARTS_OF_REFIT),
    sqlite_with_rowid=False,
)

# The checkpoint from which a run that was cut off takes up again.
finished_chunks = Table(
    "finished_chunks",
    metadata,
    _key("track_id"),
    _key("number"),
    _required("version", Text),
    _required("packed", LargeBinary),
)

trainings = Table(
    "trainings",
    metadata,
    _key("track_id"),
    _key("model", Text),
    _required("version", Text),
    Column("packed", LargeBinary),
    Column("reason", Text),
)

# series_id 0 is the whole dataset, and step 0 pools the steps.
accuracy = Table(
    "accuracy",
    metadata,
    _key("track_id"),
    _key("series_id"),
    _key("model", Text),
    _key("kind", Text),
    _key("step"),
    _required("n", Integer),
    *_numbers(*METRICS),
    sqlite_with_rowid=False,
)

# The whole dataset's accuracy as it stood at each period.
accuracy_history = Table(
    "accuracy_history",
    metadata,
    _key("track_id"),
    _key("period"),
    _key("model", Text),
    _key("kind", Text),
    _key("step"),
    _required("n", Integer),
    *_numbers(*METRICS),
    sqlite_with_rowid=False,
)

# Each version of each file of an external forecast, and in `external_paths` its forecasts.
external_versions = Table(
    "external_versions",
    metadata,
    _id(),
    _of("datasets"),
    _of("runs"),
    _required("model", Text),
    _required("file", Text),
    _required("issued_at", Instant),
    _required("cutoff", Integer),
    _required("first_period", Integer),
    _required("counts_to", Integer),
    _required("digest", Text),
    Index("external_by_cutoff", "dataset_id", "model", "cutoff"),
)

external_paths = Table(
    "external_paths",
    metadata,
    _key("dataset_id"),
    _key("version_id"),
    _key("series_id"),
    _required("first_period", Integer),
    _required("packed", LargeBinary),
)

# Sums of absolute errors, on the forecasts that the published one and a rival share. It is keyed as `accuracy` is.
comparisons = Table(
    "comparisons",
    metadata,
    _key("dataset_id"),
    _key("track_id"),
    _key("series_id"),
    _key("model", Text),
    _key("kind", Text),
    _key("step"),
    _required("n", Integer),
    *_numbers(*LOSSES),
    sqlite_with_rowid=False,
)

# Each rival's record: the dataset's sums by period, and whether its lead is more than noise.
leads = Table(
    "leads",
    metadata,
    _key("dataset_id"),
    _key("track_id"),
    _key("model", Text),
    _key("kind", Text),
    _required("first_period", Integer),
    _required("period_count", Integer),
    _required("packed", LargeBinary),
    *_numbers("gain", "low", "high"),
    _required("verdict", Text),
)

# Our outlook for a fiscal year beside an external forecast's. series_id 0 is the whole dataset.
outlook_gaps = Table(
    "outlook_gaps",
    metadata,
    _key("dataset_id"),
    _key("model", Text),
    _key("year"),
    _key("series_id"),
    _required("first_period", Integer),
    _required("last_period", Integer),
    *_numbers("actual_so_far", "theirs_so_far", "ours", "theirs"),
    _required("missing_actuals", Integer),
    _required("whole", Boolean),
    Index("outlook_gaps_by_series", "dataset_id", "series_id"),
)

# What to order of each series, by the current forecast and stock.
orders = Table(
    "orders",
    metadata,
    _key("dataset_id"),
    _key("series_id"),
    _required("lead_time", Integer),
    *_numbers("service_level", "demand", "safety_stock", "reorder_point", "on_hand", "on_order", "order"),
    sqlite_with_rowid=False,
)

# How often recent reorder points were enough. series_id 0 is the whole dataset.
service_levels = Table(
    "service_levels",
    metadata,
    _key("dataset_id"),
    _key("series_id"),
    _key("kind", Text),
    _required("n", Integer),
    *_numbers("service_level", "reached"),
    sqlite_with_rowid=False,
)

# The series that each recent shock hit: their worst miss, and their latest.
shock_hits = Table(
    "shock_hits",
    metadata,
    _key("dataset_id"),
    _key("began"),
    _key("series_id"),
    _required("period", Integer),
    *_numbers("actual", "forecast", "latest_actual", "latest_forecast"),
    sqlite_with_rowid=False,
)

alerts = Table(
    "alerts",
    metadata,
    _id(),
    _of("datasets"),
    _required("kind", Text),
    _required("rule", Text),
    _required("series_id", Integer),
    _required("topic", Text),
    _required("severity", Text),
    Column("period", Integer),
    _required("size", Double),
    _required("message", Text),
    _required("opened_at", Instant),
    Column("resolved_at", Instant),
    Column("told", Text),
    Column("told_at", Instant),
    Index("alerts_open", "dataset_id", "kind", "resolved_at"),
    Index("alerts_by_series", "dataset_id", "series_id"),
    Index("alerts_untold", "dataset_id", "told"),
)

mutes = Table(
    "mutes",
    metadata,
    _of("datasets", primary_key=True),
    _key("series_id"),
    _key("rule", Text),
    _required("until", Instant),
)

outbox = Table(
    "outbox",
    metadata,
    _id(),
    _required("channel", Text),
    _required("audience", Text),
    _required("message_id", Text),
    _required("notices", Json),
    _required("status", Text),
    _required("created_at", Instant),
    _required("due_at", Instant),
    Column("sent_at", Instant),
    _required("served", Json),
    Column("error", Text),
    Index("outbox_by_audience", "channel", "audience", "id"),
)

# What was last written to each of the configs' outputs.
outputs = Table(
    "outputs",
    metadata,
    _key("place", Text),
    _required("version", Text),
    _required("content", Text),
    _required("file_digest", Text),
    Column("written_at", Instant),
    Column("error", Text),
)

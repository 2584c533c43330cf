"""The first schema, with the views for BI tools."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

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
    JOIN datasets d ON d.id = s.dataset_id
    CROSS JOIN {unpacked}
    CROSS JOIN periods p
    WHERE p.dataset_id = d.id AND p.period = r.first_period + v.key AND v.value IS NOT NULL
"""

FORECASTS = """
    SELECT d.name AS dataset, s.name AS unique_id, CAST('published' AS TEXT) AS model, i.kind, c.ds AS cutoff, p.ds,
        f.step, f.forecast, f.lo_80, f.hi_80, f.lo_95, f.hi_95, i.run_id, i.issued_at, f.reason AS override_reason,
        p.ds_utc
    FROM tracks t
    JOIN datasets d ON d.id = t.dataset_id
    JOIN issues i ON {which}
    JOIN forecasts f ON f.issue_id = i.id
    JOIN series s ON s.id = f.series_id AND i.id > s.withdrawn_through
    JOIN periods c ON c.dataset_id = d.id AND c.period = f.origin
    JOIN periods p ON p.dataset_id = d.id AND p.period = f.origin + f.step
"""

ACCURACY = """
    SELECT d.name AS dataset, s.name AS unique_id, a.model, a.kind,
        CASE WHEN a.step = 0 THEN 'all' ELSE CAST(a.step AS TEXT) END AS step,
        a.n, a.mae, a.rmse, a.mape, a.smape, a.wape, a.mase, a.bias, a.bias_pct, a.cover_80, a.cover_95
    FROM accuracy a
    JOIN tracks t ON t.id = a.track_id
    JOIN datasets d ON d.id = t.dataset_id
    LEFT JOIN series s ON s.id = a.series_id
    WHERE CASE WHEN a.kind = 'backtest' AND d.backtest_track_id IS NOT NULL
        THEN t.id = d.backtest_track_id ELSE t.kind = 'live' END
"""


def upgrade() -> None:
    _create_tables()
    op.execute("INSERT INTO lock_epoch VALUES (1, 0)")
    views = {
        "current_observations": OBSERVATIONS.format(unpacked=UNPACKED[op.get_bind().dialect.name]),
        "current_forecasts": FORECASTS.format(which="i.id = t.current_issue_id AND t.kind = 'live'"),
        "forecast_history": FORECASTS.format(which="i.track_id = t.id AND i.retraction_id IS NULL"),
        "current_accuracy": ACCURACY,
    }
    for name, query in views.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _create_tables() -> None:
    op.create_table(
        "accuracy",
        sa.Column("track_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("step", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("mae", sa.Double()),
        sa.Column("rmse", sa.Double()),
        sa.Column("mape", sa.Double()),
        sa.Column("smape", sa.Double()),
        sa.Column("wape", sa.Double()),
        sa.Column("mase", sa.Double()),
        sa.Column("bias", sa.Double()),
        sa.Column("bias_pct", sa.Double()),
        sa.Column("cover_80", sa.Double()),
        sa.Column("cover_95", sa.Double()),
        sa.PrimaryKeyConstraint("track_id", "series_id", "model", "kind", "step"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "accuracy_history",
        sa.Column("track_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("period", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("step", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("mae", sa.Double()),
        sa.Column("rmse", sa.Double()),
        sa.Column("mape", sa.Double()),
        sa.Column("smape", sa.Double()),
        sa.Column("wape", sa.Double()),
        sa.Column("mase", sa.Double()),
        sa.Column("bias", sa.Double()),
        sa.Column("bias_pct", sa.Double()),
        sa.Column("cover_80", sa.Double()),
        sa.Column("cover_95", sa.Double()),
        sa.PrimaryKeyConstraint("track_id", "period", "model", "kind", "step"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "changes",
        sa.Column("track_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("period_count", sa.Integer(), nullable=False),
        sa.Column("earlier", sa.Double()),
        sa.Column("earlier_spread", sa.Double()),
        sa.Column("total", sa.Double()),
        sa.Column("new_data", sa.Double()),
        sa.Column("revisions", sa.Double()),
        sa.Column("drivers", sa.Double()),
        sa.Column("refit", sa.Double()),
        sa.PrimaryKeyConstraint("track_id", "series_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("coverage", sa.LargeBinary()),
        sa.Column("marks", sa.Text(), nullable=False),
        sa.Column("arrived_at", sa.DateTime(timezone=True)),
        sa.Column("last_run_at", sa.DateTime(timezone=True)),
        sa.Column("backtest_track_id", sa.Integer()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "finished_chunks",
        sa.Column("track_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("track_id", "number"),
    )
    op.create_table(
        "fits",
        sa.Column("issue_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("issue_id", "series_id"),
    )
    op.create_table(
        "forecasts",
        sa.Column("issue_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("step", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("origin", sa.Integer(), nullable=False),
        sa.Column("forecast", sa.Double()),
        sa.Column("lo_80", sa.Double()),
        sa.Column("hi_80", sa.Double()),
        sa.Column("lo_95", sa.Double()),
        sa.Column("hi_95", sa.Double()),
        sa.Column("other_levels", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.PrimaryKeyConstraint("issue_id", "series_id", "step"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "inputs_seen",
        sa.Column("track_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("track_id", "series_id"),
    )
    op.create_table(
        "lock_epoch",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "observations",
        sa.Column("dataset_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stamp", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("load_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("retraction_id", sa.Integer()),
        sa.PrimaryKeyConstraint("dataset_id", "stamp", "series_id", "load_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("notices", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.Column("served", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("outbox_by_audience", "outbox", ["channel", "audience", "id"])
    op.create_table(
        "paths",
        sa.Column("issue_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("origin", sa.Integer(), nullable=False),
        sa.Column("traits", sa.LargeBinary(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("issue_id", "series_id"),
    )
    op.create_table(
        "periods",
        sa.Column("dataset_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("period", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("ds", sa.DateTime(), nullable=False),
        sa.Column("ds_utc", sa.DateTime()),
        sa.PrimaryKeyConstraint("dataset_id", "period"),
    )
    op.create_table(
        "revisions",
        sa.Column("dataset_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("run_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("revised", sa.Integer(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("old", sa.Double()),
        sa.Column("new", sa.Double()),
        sa.Column("typical_change", sa.Double()),
        sa.PrimaryKeyConstraint("dataset_id", "run_id", "series_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "series_read",
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("first_period", sa.Integer(), nullable=False),
        sa.Column("last_stamp", sa.BigInteger(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "series_released",
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("first_period", sa.Integer(), nullable=False),
        sa.Column("last_period", sa.Integer(), nullable=False),
        sa.Column("actuals", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("series_id", sa.Integer(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer()),
        sa.Column("size", sa.Double(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("resolved_at", sa.DateTime(timezone=True)),
        sa.Column("told", sa.Text()),
        sa.Column("told_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("alerts_by_series", "alerts", ["dataset_id", "series_id"])
    op.create_index("alerts_open", "alerts", ["dataset_id", "kind", "resolved_at"])
    op.create_index("alerts_untold", "alerts", ["dataset_id", "told"])
    op.create_table(
        "files",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("file", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.PrimaryKeyConstraint("dataset_id", "role", "file"),
    )
    op.create_table(
        "loads",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("adds", sa.Boolean(), nullable=False),
        sa.Column("corrects", sa.Integer()),
        sa.Column("first_stamp", sa.BigInteger(), nullable=False),
        sa.Column("last_stamp", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("loads_by_content", "loads", ["dataset_id", "content"])
    op.create_index("loads_by_file", "loads", ["dataset_id", "file"])
    op.create_table(
        "mutes",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("series_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("rule", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.PrimaryKeyConstraint("dataset_id", "series_id", "rule"),
    )
    op.create_table(
        "plans",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("entries", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.PrimaryKeyConstraint("dataset_id", "name"),
    )
    op.create_table(
        "rejects",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
    )
    op.create_index("rejects_by_file", "rejects", ["dataset_id", "role", "file"])
    op.create_table(
        "retractions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("what", sa.Text(), nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "series",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("driver", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("is_total", sa.Boolean(), nullable=False),
        sa.Column("withdrawn_through", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "driver", "name"),
    )
    op.create_table(
        "tracks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("current_issue_id", sa.Integer()),
        sa.Column("findings", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"],
            ["datasets.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "kind"),
    )
    op.create_table(
        "issues",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("track_id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("cutoff", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("issued_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("models", sa.Text(), nullable=False),
        sa.Column("levels", sa.Text(), nullable=False),
        sa.Column("widths", sa.LargeBinary()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("knew_drivers", sa.Boolean(), nullable=False),
        sa.Column("retraction_id", sa.Integer()),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.ForeignKeyConstraint(
            ["track_id"],
            ["tracks.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("issues_by_cutoff", "issues", ["track_id", "cutoff"])

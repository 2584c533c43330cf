"""Estimates how fast a dataset makes the database grow, for `batchfc check`."""

from batchfc.config import Config
from batchfc.config.cron import fires_a_year
from batchfc.periods.frequency import frequency_named

# Bytes on SQLite, with their share of the indexes, from the growth of `dbstat` over daily loads of 200 series.
DELIVERED_ROW_BYTES = 9
"""A source's row in the ledger, where it is compressed: `delivered_rows` and `deliveries`."""
OBSERVATION_BYTES = 23
"""A period's value, however many rows it came from: `series_read` and `series_released`."""
# Bytes a row in the same way, from `benchmarks/soak.py`.
FORECAST_BYTES = 72
ACCURACY_BYTES = 130
RUN_BYTES = 1500
# What each of `levels` adds to a forecast's row, as a share of it.
SHARE_PER_LEVEL = 0.7
# PostgreSQL needs about twice the space.
POSTGRESQL_FACTOR = 2
# What is assumed where the config does not say.
MIN_RUNS_A_YEAR = 365
USUAL_MODEL_COUNT = 5
# Accuracy is also kept for `combined`, `published` and the baseline.
ALWAYS_SCORED = 3


def bytes_a_year(config: Config, name: str, series_count: int, rows_a_value: float) -> float:
    """`rows_a_value` is above 1 where the source's rows are finer than the dataset's periods."""
    settings = config.datasets[name]
    periods = frequency_named(settings.frequency).per_year
    cron = config.cron_of(name)
    runs = fires_a_year(cron) if cron else max(periods, MIN_RUNS_A_YEAR)
    vintages = min(periods, runs)
    # Periods that arrive between two runs get a forecast of one step each.
    single_steps = periods - vintages

    observations = series_count * periods
    delivered_rows = observations * rows_a_value
    forecast_rows = series_count * (vintages * settings.horizon + single_steps)
    forecast_row_bytes = FORECAST_BYTES * (1 + SHARE_PER_LEVEL * len(settings.levels))
    model_count = len(settings.models) if settings.models else USUAL_MODEL_COUNT
    accuracy_rows = (model_count + ALWAYS_SCORED) * (vintages * (settings.horizon + 1) + single_steps)

    size = delivered_rows * DELIVERED_ROW_BYTES
    size += observations * OBSERVATION_BYTES
    size += forecast_rows * forecast_row_bytes
    size += accuracy_rows * ACCURACY_BYTES
    size += runs * RUN_BYTES
    return size if config.database.url.startswith("sqlite") else size * POSTGRESQL_FACTOR

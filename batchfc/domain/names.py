"""Names that stages share. Models cannot take the first two."""

COMBINED = "combined"
"""The ensemble's forecast."""
PUBLISHED = "published"
"""What goes out: the ensemble or the chosen model, reconciled and overridden."""
BASELINE = "seasonal_naive"
"""It always runs, so that every other forecast has something to beat."""
FALLBACK = "naive"
"""It stands in where no member gives a usable forecast."""

LIVE = "live"
"""Of a forecast: made from the newest data at the time."""
BACKTEST = "backtest"
"""Of a forecast: made afterwards, from the data as it would have stood."""

PERCENTAGES = "percentages"
"""The hint that says whether the source's last file marked all its values as percentages."""

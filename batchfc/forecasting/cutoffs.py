"""Which cutoffs a run forecasts from."""

from typing import NamedTuple

from batchfc.periods.calendar import Calendar

FEW_SERIES = 100
MAX_CHECKS = 1000


class Cutoff(NamedTuple):
    period: int
    steps: int
    refit: bool
    """If not, the models only predict from the longer data."""


def error_memory(calendar: Calendar, horizon: int, series: int) -> int:
    """How many recent periods' errors calibrate the intervals. Few series need a longer past to have enough."""
    return max(calendar.frequency.accuracy_window, horizon + horizon // 2, 36 if series < FEW_SERIES else 18)


def first_backtests(calendar: Calendar, edge: int, horizon: int, series: int) -> list[Cutoff]:
    """Three fits with whole horizons, and between them one-step forecasts for the last dozen periods or so."""
    checks = {"hourly": 24, "yearly": 8}.get(calendar.frequency.name, 12)
    depth = max(horizon, checks)
    fits = {depth + (depth + 1) // 2, depth, (depth + 1) // 2}
    if series >= FEW_SERIES:
        return [
            Cutoff(edge - back, horizon if back in fits else 1, back in fits)
            for back in sorted({*fits, *range(1, checks + 1)})
        ][::-1]
    between = {*range(1, checks + 1), *range(checks, max(fits), max(1, depth // 24))}
    return [
        Cutoff(edge - back, horizon if back in fits else min(horizon, back), back in fits)
        for back in sorted(fits | between)
    ][::-1]


def catch_up(calendar: Calendar, after: int, edge: int) -> list[Cutoff]:
    """When several periods arrive at once, each gets a one-step forecast, so that each is checked."""
    periods = range(max(after + 1, edge - MAX_CHECKS), edge)
    every = max(12, 7 * calendar.frequency.season if calendar.frequency.sub_daily else 0, len(periods) // 4)
    return [Cutoff(period, 1, (period - after) % every == 0) for period in periods]

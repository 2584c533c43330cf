"""A dataset as one line: its history and forecast, and what they come to."""

import math
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from batchfc.domain.alerts import CAUSE_LABELS, main_cause
from batchfc.domain.labels import GRAND_TOTAL
from batchfc.domain.series import PeriodSeries, SeriesInfo
from batchfc.periods.frequency import Frequency
from batchfc.store import summaries
from batchfc.store.accuracy import WHOLE_DATASET
from batchfc.store.bulk import batches
from batchfc.util.arrays import Floats, Ints, ratio
from batchfc.util.wording import counted

from .current import CurrentForecast
from .forecast import SeriesForecast, history_length, series_forecasts
from .headline import Headline, Move
from .names import period_labels
from .overview import percent_change

SERIES_PER_READ = 2000


def dataset_line(current: CurrentForecast) -> SeriesForecast | None:
    """Its grand total, or its series combined. None if no series has a forecast."""
    if not current.sizes:
        return None
    infos = current.infos.values()
    totals = [info.key for info in infos if info.is_total and current.view.label(info.name) == GRAND_TOTAL]
    # Columns of one table are often different things, such as revenue and units.
    can_be_combined = len(infos) > 1 and not current.settings.column_a_series
    if totals and totals[0] in current.sizes:
        key = totals[0]
    elif can_be_combined:
        return _combined(current, current.parts)
    else:
        key = max(current.sizes, key=lambda key: current.sizes[key].size)
    (line,) = series_forecasts(current, [key])
    return line if line.columns else None


def _combined(current: CurrentForecast, parts: Sequence[SeriesInfo]) -> SeriesForecast | None:
    """The sum, or the average of what does not add up. A late series counts with its forecast."""
    cutoff = current.vintage.cutoff
    first = max(min(info.first for info in parts), cutoff - history_length(current) + 1)
    periods = np.arange(first, cutoff + current.vintage.steps + 1)
    is_past = periods <= cutoff
    sums = np.zeros(len(periods))
    counts = np.zeros(len(periods))
    for some_parts in batches(parts, SERIES_PER_READ):
        values = current.panel.recorded(some_parts, first, cutoff)
        sums[is_past] += np.nansum(values, axis=0)
        counts[is_past] += np.isfinite(values).sum(axis=0)
    for period, (total, count) in summaries.forecast_sums(current.connection, current.vintage.id).items():
        if first <= period <= periods[-1]:
            sums[period - first] += total
            counts[period - first] += count

    adds_up = current.view.adds_up_over_time
    line = np.where(counts > 0, sums, np.nan) if adds_up else ratio(sums, counts)
    is_forecast = ~is_past & (counts > 0)
    if not is_forecast.any():
        return None
    return SeriesForecast(
        dataset=current.view.name,
        key=WHOLE_DATASET,
        name="",
        label="Sum of all series" if adds_up else "Average of all series",
        calendar=current.calendar,
        history=PeriodSeries(first, line[is_past]),
        periods=periods[is_forecast],
        columns={"forecast": line[is_forecast]},
    )


def headline(current: CurrentForecast, line: SeriesForecast) -> Headline:
    frequency = current.calendar.frequency
    # A late series is also forecast for periods that are over.
    is_ahead = line.periods > min(current.vintage.cutoff, line.periods[-1] - 1)
    periods = line.periods[is_ahead]
    forecast = line.columns["forecast"][is_ahead]
    steps = max(int(periods[-1]) - current.vintage.cutoff, 1)
    # Whole seasons back, so that like is compared with like.
    season = frequency.long_season or frequency.season
    lag = season * math.ceil(steps / season)
    earlier = float(_values_at(line, periods - lag).sum())
    last_actual = line.actual(line.history.last)
    cutoff, next_period = period_labels(current.calendar, [line.history.last, periods[0]])
    adds_up = current.view.adds_up_over_time
    is_total = line.key != WHOLE_DATASET and current.infos[line.key].is_total
    parts = {info.key for info in current.parts}
    return Headline(
        label=line.label,
        series=None if line.key == WHOLE_DATASET else line.name,
        is_largest=len(current.sizes) > 1 and line.key != WHOLE_DATASET and not is_total,
        cutoff=cutoff,
        last_actual=last_actual if math.isfinite(last_actual) else None,
        next_period=next_period,
        next_forecast=float(forecast[0]),
        horizon=counted(steps, frequency.noun),
        how="in total" if adds_up else "on average",
        over_horizon=float(forecast.sum() if adds_up else forecast.mean()),
        growth=percent_change(float(forecast.sum()) - earlier, earlier),
        growth_since=_length_of(lag, frequency),
        move=_move(current, {line.key} if is_total else parts),
    )


def _length_of(periods: int, frequency: Frequency) -> str:
    """For a whole number of seasons."""
    if periods == round(frequency.per_year):
        return "a year"
    if frequency.average_days < 1:
        return counted(round(periods * frequency.average_days), "day")
    return counted(periods, frequency.noun)


def _values_at(line: SeriesForecast, periods: Ints) -> Floats:
    """The actuals, and after them the forecast. NaN where there is neither."""
    first = int(periods[0])
    values = line.history.between(first, int(line.periods[-1]))
    is_wanted = line.periods >= first
    values[line.periods[is_wanted] - first] = line.columns["forecast"][is_wanted]
    return values[periods - first]


def _move(current: CurrentForecast, keys: set[int]) -> Move | None:
    """Of these series together. None if there was no forecast before."""
    changes = [change for key, change in current.changes.items() if key in keys]
    if not changes:
        return None
    share = percent_change(sum(change.total for change in changes), sum(change.earlier for change in changes))
    summed = SimpleNamespace(**{cause: sum(getattr(change, cause) for change in changes) for cause in CAUSE_LABELS})
    return Move(share, main_cause(summed))

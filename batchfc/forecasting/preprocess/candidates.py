"""The terms that the regression of a series' effects chooses from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.models.support.lags import independent_columns, lagged
from batchfc.periods.frequency import HOUR, Frequency
from batchfc.util.arrays import Bools, Floats

from .effects import (
    CALENDAR,
    KNOWN,
    PAST,
    delayed,
    known_column,
)
from .regressors import HOLIDAYS, TRADING_DAYS, YEAR, CalendarRegressors

MIN_YEARS_FOR_WEAK_HOLIDAYS = 3
# With fewer weeks or months that are not zero, some mix of holidays and trading days would explain them all.
MIN_SALES_FOR_THE_CALENDAR = 20
MAX_PAST_LAG = 6
PERIODS_PER_PAST_LAG = 6
# A known driver may also act through its mean over this many periods before; in daily data, over a week too.
DELAYS = (1, 3)
DELAY_WITHIN_A_DAY = 6 * HOUR
PERIODS_PER_DELAY = 12
CLEAR_T = 3.2
# Delayed terms also take up errors that merely persist, so they need more.
MIN_T_OF_A_DELAY = 5.0
# The quantiles of a known driver at which its effect may bend.
KNOTS = (0.2, 0.5, 0.8)
MIN_OBSERVATIONS_TO_BEND = 48
MIN_DISTINCT_VALUES_TO_BEND = 12
# Further quantiles, each with the observations that it needs. They let an effect steepen and then level off.
EXTREME_KNOTS = {0.96: 300, 0.994: 3000}


class Candidate(NamedTuple):
    kind: str
    name: str
    parameter: float | None
    group: str
    """The terms of a group are shrunk together."""
    column: Floats
    centre: float = 0.0
    """The column's value where it has no effect."""
    min_t: float = 0.0
    """Below this t-value it is dropped, and not only shrunk."""
    delay: int = 0


def candidate_terms(regressors: CalendarRegressors, window: TrainingWindow, with_year: bool) -> list[Candidate]:
    """Those that vary over the observed periods."""
    frequency = regressors.calendar.frequency
    is_observed = ~np.isnan(window.y)
    offered = [*_known_terms(window, frequency), *_past_terms(window), *_calendar_terms(regressors, window, with_year)]
    return [candidate for candidate in offered if np.ptp(candidate.column[is_observed]) > 0]


def _known_terms(window: TrainingWindow, frequency: Frequency) -> Iterator[Candidate]:
    if not window.known:
        return
    is_observed = ~np.isnan(window.y)
    names = list(window.known)
    histories = [values[: len(window.y)] for values in window.known.values()]
    # Of drivers that repeat one another the first gets the whole effect, so changing it alone changes the forecast.
    for j in independent_columns(np.column_stack(histories)[is_observed]):
        yield from _driver_terms(names[j], histories[j], is_observed, frequency)


def _driver_terms(name: str, values: Floats, is_observed: Bools, frequency: Frequency) -> Iterator[Candidate]:
    usual = _usual_value(values)
    knots = _knots(values[is_observed])
    for delay in [0, *_delays(frequency, len(values))]:
        column = delayed(values, delay)
        # Buildings take hours to warm and to cool, so there a delayed effect is expected, and bends as the first does.
        is_expected = not delay or (frequency.sub_daily and bool(knots))
        min_t = 0.0 if is_expected else MIN_T_OF_A_DELAY
        for knot in [None, *knots] if is_expected else [None]:
            group = f"{name} {'line' if knot is None else 'bends'} {delay}"
            centre = float(known_column(usual, knot)[0])
            yield Candidate(KNOWN, name, knot, group, known_column(column, knot), centre, min_t, delay)


def _delays(frequency: Frequency, length: int) -> list[int]:
    if frequency.sub_daily:
        delays = [DELAY_WITHIN_A_DAY // frequency.seconds]
    else:
        delays = [*DELAYS, frequency.season] if frequency.within_a_day else [*DELAYS]
    return [delay for delay in delays if delay * PERIODS_PER_DELAY <= length]


def _usual_value(values: Floats) -> Floats:
    """What a driver's effect is measured from: 0 for a flag, and the mean for a quantity."""
    is_flag = ((values == 0) | (values == 1)).all()
    return np.array([0.0 if is_flag else values.mean()])


def _knots(values: Floats) -> list[float]:
    if len(values) < MIN_OBSERVATIONS_TO_BEND or len(np.unique(values)) < MIN_DISTINCT_VALUES_TO_BEND:
        return []
    extremes = [probability for probability, needed in EXTREME_KNOTS.items() if len(values) >= needed]
    return np.unique(np.quantile(values, [*KNOTS, *extremes])).tolist()


def _past_terms(window: TrainingWindow) -> Iterator[Candidate]:
    longest_lag = min(MAX_PAST_LAG, len(window.y) // PERIODS_PER_PAST_LAG)
    for name, values in window.past.items():
        centre = float(_usual_value(values)[0])
        for lag in range(1, longest_lag + 1):
            yield Candidate(PAST, name, lag, f"{name} lag {lag}", lagged(values, lag), centre, CLEAR_T)


def _calendar_terms(regressors: CalendarRegressors, window: TrainingWindow, with_year: bool) -> Iterator[Candidate]:
    matrix = regressors.matrix[regressors.rows(window.start, len(window.y))]
    # In a week or a month a holiday has no others to be judged with, and among dozens one will seem to matter.
    is_alone = not regressors.calendar.frequency.within_a_day
    has_few_years = len(window.y) < MIN_YEARS_FOR_WEAK_HOLIDAYS * regressors.calendar.frequency.per_year
    is_too_short = is_alone and np.count_nonzero(np.nan_to_num(window.y)) < MIN_SALES_FOR_THE_CALENDAR
    for j, regressor in enumerate(regressors.columns):
        if is_too_short and regressor.source in (HOLIDAYS, TRADING_DAYS):
            continue
        if with_year or regressor.source != YEAR:
            min_t = CLEAR_T if is_alone and has_few_years and regressor.source == HOLIDAYS else 0.0
            # No year is without holidays, so theirs are counted from the fewest.
            centre = max(float(matrix[:, j].min()), 0.0) if regressor.source == HOLIDAYS else 0.0
            yield Candidate(CALENDAR, regressor.name, None, regressor.group, matrix[:, j], centre, min_t)

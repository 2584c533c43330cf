"""The forecasts that a run makes of a series: one from each cutoff, and the live one again from other inputs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.names import LIVE
from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.spec import FitSpec
from batchfc.models.history import leading

from .series_input import SeriesInput

CAUSES = ("new_data", "revisions", "drivers")
"""Of a change in a forecast, in the order in which they are applied to the last run's inputs."""
ROUNDING = 1e-12


class Occasion(NamedTuple):
    period: int
    """The cutoff's."""
    before_cause: str | None = None
    """One of CAUSES, if the inputs are as they were before it."""
    usual_driver: str | None = None
    """A known driver, if that is at its usual value."""


def described(spec: FitSpec, occasion: Occasion) -> str:
    """For a message about any but the live forecast."""
    if occasion.before_cause:
        return "with the last run's inputs"
    if occasion.usual_driver:
        return f"with {occasion.usual_driver} at its usual value"
    return f"in the backtest from {spec.regressors.calendar.name(occasion.period)}"


def is_due(series: SeriesInput, backtest: Cutoff) -> bool:
    return series.checked_to is None or backtest.period > series.checked_to


def variations(spec: FitSpec, series: SeriesInput, live: TrainingWindow) -> Iterator[tuple[Occasion, TrainingWindow]]:
    """The other inputs to forecast from, to tell why the forecast changed and what each driver adds to it."""
    for cause, window in _before_causes(live, series):
        yield Occasion(spec.live.period, before_cause=cause), window
    if spec.kind == LIVE and not spec.is_bare:
        for driver, window in _at_usual_values(live):
            yield Occasion(spec.live.period, usual_driver=driver), window


def _at_usual_values(window: TrainingWindow) -> Iterator[tuple[str, TrainingWindow]]:
    """A flag's usual value is 0, and a quantity's its mean. A driver that will be at it anyway is left out."""
    length = len(window.y)
    for name in leading(window.known):
        values = window.known[name]
        is_flag = ((values == 0) | (values == 1)).all()
        varied = values.copy()
        varied[length:] = 0 if is_flag else values[:length].mean()
        if not np.allclose(varied, values, rtol=ROUNDING, atol=0):
            yield name, replace(window, known=window.known | {name: varied})


def _before_causes(now: TrainingWindow, series: SeriesInput) -> Iterator[tuple[str, TrainingWindow]]:
    """The inputs before each cause of change. A cause that changed nothing is left out."""
    if series.last_window is None:
        return
    older = TrainingWindow.unpack(series.last_window)
    if not now.start <= older.origin <= now.origin:
        return
    before_drivers = now.with_drivers_of(older)
    before_revisions = before_drivers.with_values_of(older)
    before_new_data = before_revisions.until(older.origin)
    if np.isnan(before_new_data.y).all():
        return
    if series.borrowing:
        # It is a launch's new sales that rescale the history which it borrows.
        before_revisions = before_drivers
    chain = [before_new_data, before_revisions, before_drivers, now]
    for cause, before, after in zip(CAUSES, chain, chain[1:], strict=False):
        if before.pack() != after.pack():
            yield cause, before

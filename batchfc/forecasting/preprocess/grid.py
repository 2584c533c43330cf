"""The evenly spaced points that models work on."""

from typing import NamedTuple

import numpy as np

from batchfc.domain.window import TrainingWindow
from batchfc.util.arrays import Ints

from .regressors import CalendarRegressors


class Grid(NamedTuple):
    positions: Ints
    """Of each point in the training window, and on through its horizon."""
    length: int
    """How many of the points are history."""
    steps: Ints | slice
    """Which of the others are the steps to forecast."""

    @property
    def history(self) -> Ints:
        return self.positions[: self.length]

    @property
    def future(self) -> Ints:
        return self.positions[self.length :]


def lay_grid(regressors: CalendarRegressors, window: TrainingWindow, begin: int, steps: int) -> Grid:
    """From position `begin` on. Only the window's last `steps` are wanted.

    A day's pattern follows the local clock, so the grid drops the repeated hour and repeats the skipped one.
    """
    positions = np.arange(begin, len(window.y) + window.steps)
    length = len(window.y) - begin
    wanted = slice(window.steps - steps, None)
    if not regressors.calendar.zoned:
        return Grid(positions, length, wanted)

    wall = regressors.wall[regressors.rows(window.start + begin, len(positions))]
    clock = np.maximum.accumulate(wall // regressors.calendar.frequency.seconds)
    origin = clock[length - 1]
    points = np.arange(clock[0], max(clock[-1], origin + 1) + 1)
    on_grid = positions[np.minimum(np.searchsorted(clock, points), len(clock) - 1)]
    grid_length = int(origin - clock[0]) + 1
    on_grid[grid_length - 1] = len(window.y) - 1
    steps_on_grid = np.maximum(clock[length:] - origin - 1, 0)
    return Grid(on_grid, grid_length, steps_on_grid[wanted])

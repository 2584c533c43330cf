"""The figures that sum up a dataset's forecast."""

from typing import NamedTuple


class Move(NamedTuple):
    """Of the sum of a dataset's forecasts, over the periods that they share with the ones before."""

    share: float | None
    """In percent."""
    cause: str


class Headline(NamedTuple):
    """The figures that go with a dataset's line."""

    label: str
    series: str | None
    """The id of the line's series, if it is one."""
    is_largest: bool
    """Whether it only stands for series that cannot be combined."""
    cutoff: str
    last_actual: float | None
    next_period: str
    next_forecast: float
    horizon: str
    """Such as "12 months"."""
    how: str
    over_horizon: float
    growth: float | None
    """In percent, on the same periods `growth_since` earlier. None if one of those has no actual."""
    growth_since: str
    move: Move | None

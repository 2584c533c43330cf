"""What the forecast and monitor stages remember from one run to the next."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel

from batchfc.config import Config
from batchfc.config.stages import FIT, settings_version
from batchfc.models import KINDS
from batchfc.util.packing import fingerprint

from .names import COMBINED


class FitFailure(BaseModel):
    """Of one model over a dataset, with the first series as an example."""

    count: int
    series: int
    reason: str


class MissingDriver(NamedTuple):
    series_count: int
    examples: list[str]


class Drifting(NamedTuple):
    """The series that had drift alerts when a cutoff was first forecast from. Their models are searched again."""

    cutoff: int
    keys: list[int]


class Challenger(NamedTuple):
    signature: str
    first_cutoff: int
    """Before this, either it or the published forecast was made in another way, so its live record begins here."""


class ForecastState(BaseModel):
    series: int = 0
    """How many have a current forecast."""
    failures: dict[str, FitFailure] = {}
    missing_drivers: dict[str, MissingDriver] = {}
    """The known drivers that were carried forward, as they lack future periods."""
    challengers: dict[str, Challenger] = {}
    """Those that the stored backtests are in line with."""
    backtested_at: int = 0
    """The cutoff of the last run that made a whole set of backtests."""
    trials: list[int] = []
    """The vintages that were backtested only to judge a challenger by."""
    drifting: Drifting | None = None
    method: str | None = None
    """A fingerprint of how the current forecast was made."""
    first_vintage: int = 0
    """Earlier ones were made in another way, so their errors say nothing of today's."""
    over_time: str = "sum"
    """The dataset's setting, so that totals are right for one that has left the config too."""


class ValueAdded(NamedTuple):
    """Sums of absolute errors over a series' overridden periods."""

    periods: float
    published: float
    statistical: float
    baseline: float


class MonitorState(BaseModel):
    began: int | None = None
    """The first cutoff that was monitored."""
    checked_to: int | None = None
    behind: list[tuple[int, int]] = []
    """The key and last period of each series that was late, so that its periods are checked when they come."""
    value_added: dict[str, ValueAdded] = {}


def fit_version(config: Config, dataset: str, restated: int, models: Iterable[str] | None = None) -> str:
    """Changes when earlier backtests no longer describe how these models forecast a dataset.

    Left out, they are all that may run for it, the challengers too.
    """
    settings = config.datasets[dataset]
    if models is None:
        # The default members go by the names of their kinds, and change only if the config has a table for them.
        members = settings.models or [name for name in KINDS if name in config.models]
        models = [*members, settings.publish, *settings.challengers]
    signatures = {name: config.model(name).signature() for name in models if name != COMBINED}
    return fingerprint(settings_version(settings, FIT), signatures, restated)

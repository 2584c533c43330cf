"""What a run builds on: the fits, inputs and forecasts that earlier runs left."""

from collections.abc import Collection, Mapping, Sequence

from batchfc.domain.batch import ForecastBatch
from batchfc.domain.fits import KeptTraining, SeriesFit


class Past:
    """The past of a first run, which is empty. `stored.StoredPast` reads one from the store."""

    cutoff: int | None = None
    """Of the last forecast that was made in the same way. Without one, a run backtests and searches afresh."""
    trained_at: int | None = None
    """The cutoff up to which the global models had learnt, in the forecast whose fits a run starts from."""

    def origins(self) -> Mapping[int, int]:
        """Of each series in that forecast."""
        return {}

    def drifting(self, keys: Sequence[int]) -> Collection[int]:
        """Those of these series that have drift alerts."""
        return ()

    def fits(self, keys: Sequence[int]) -> Mapping[int, SeriesFit]:
        return {}

    def training(self, model: str, version: str) -> KeptTraining | None:
        return None

    def windows(self, keys: Sequence[int]) -> Mapping[int, bytes]:
        """The packed training window of each series' last forecast."""
        return {}

    def batches(self, keys: Sequence[int], reaching: int, made_since: int | None = None) -> list[ForecastBatch]:
        """The earlier forecasts that reach a period, oldest first. `made_since` is the first cutoff that is wanted."""
        return []

"""Where a dataset's or a series' name leads."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from batchfc.views.overview import DatasetView

from .templates import slug

if TYPE_CHECKING:
    from batchfc.views.forecast import SeriesForecast

SERIES_PAGE = "series.html"
SHOCKS_PAGE = "shocks.html"


def series_address(name: str) -> str:
    """From a dataset's folder. It stays the same from one report to the next."""
    return f"{SERIES_PAGE}?id={quote(name, safe='')}"


class Links:
    """An address is None where there is nothing to link to."""

    def __init__(self, datasets: Iterable[DatasetView]) -> None:
        self._datasets = {dataset.name: dataset for dataset in datasets}

    def label(self, dataset: str, name: str) -> str:
        return self._datasets[dataset].label(name)

    def shocks(self, dataset: str) -> str | None:
        return None


class SiteLinks(Links):
    def __init__(self, datasets: Iterable[DatasetView], root: str) -> None:
        """`root` leads from the page to the site's folder."""
        super().__init__(datasets)
        self._folders = {name: f"{root}{slug(name)}" for name in self._datasets}

    def dataset(self, name: str) -> str:
        return f"{self._folders[name]}/index.html"

    def section(self, dataset: str, anchor: str) -> str:
        return f"{self.dataset(dataset)}#{anchor}"

    def series(self, dataset: str, name: str) -> str | None:
        return f"{self._folders[dataset]}/{series_address(name)}" if self._datasets[dataset].vintage else None

    def shocks(self, dataset: str) -> str | None:
        return f"{self._folders[dataset]}/{SHOCKS_PAGE}" if self._datasets[dataset].vintage else None


class InnerLinks(Links):
    """Within one file, which shows only some series."""

    def __init__(self, datasets: Iterable[DatasetView], forecasts: Sequence["SeriesForecast"]) -> None:
        super().__init__(datasets)
        self._anchors = {(shown.dataset, shown.name): f"#series-{number}" for number, shown in enumerate(forecasts)}

    def dataset(self, name: str) -> str:
        return f"#dataset-{slug(name)}"

    def section(self, dataset: str, anchor: str) -> None:
        """The file has none of a dataset's page."""

    def series(self, dataset: str, name: str) -> str | None:
        return self._anchors.get((dataset, name))

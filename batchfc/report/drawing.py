"""Runs the chart renderer, in a process of its own: under a limit on memory it aborts, which must not end the run."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from batchfc.util import isolation
from batchfc.util.cache import cached

MAX_SECONDS = 120


class Images(NamedTuple):
    pngs: list[bytes]
    svgs: list[str]


def images(charts: Sequence[dict[str, Any]], png_count: int) -> Images:
    """All the charts as SVG, and the first few as PNG too."""
    if not charts:
        return Images([], [])
    return isolation.call(_images, charts, png_count, seconds=MAX_SECONDS)


def bundle_name() -> str:
    return f"vega-{version('vl-convert-python')}.js"


def vega_bundle() -> bytes:
    """The script that draws a page's charts."""
    return cached(lambda: isolation.call(_vega_bundle, seconds=MAX_SECONDS), bundle_name())


def _images(charts: Sequence[dict[str, Any]], png_count: int) -> Images:
    import vl_convert

    pngs = [vl_convert.vegalite_to_png(chart, scale=2) for chart in charts[:png_count]]
    svgs = [vl_convert.vegalite_to_svg(chart) for chart in charts]
    return Images(pngs, svgs)


def _vega_bundle() -> bytes:
    import vl_convert

    return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]

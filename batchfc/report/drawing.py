"""Runs the chart renderer, in a process of its own: under a limit on memory it aborts, which must not end the run."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from batchfc.util import isolation

MAX_SECONDS = 120


def images(charts: Sequence[dict[str, Any]], pngs: int) -> tuple[list[bytes], list[str]]:
    """The first few as PNG, and all as SVG."""
    return isolation.call(_images, charts, pngs, seconds=MAX_SECONDS) if charts else ([], [])


@cache
def vega_bundle() -> str:
    """The script that draws a page's charts."""
    return isolation.call(_vega_bundle, seconds=MAX_SECONDS)


def _images(charts: Sequence[dict[str, Any]], pngs: int) -> tuple[list[bytes], list[str]]:
    import vl_convert

    as_png = [vl_convert.vegalite_to_png(chart, scale=2) for chart in charts[:pngs]]
    return as_png, [vl_convert.vegalite_to_svg(chart) for chart in charts]


def _vega_bundle() -> str:
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]

"""Vega-Lite specs, drawn interactively in pages and as images in mail.

Users' text enters them only as data, never in a field name or an expression. Lines differ in dash as well as colour.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from batchfc.periods.calendar import Calendar
from batchfc.util.arrays import Floats

Spec = dict[str, Any]
INK, BLUE, ORANGE, RED, GREY = "#1d2733", "#1f62b8", "#b85c00", "#b3261e", "#6b7683"
COLOURS = [BLUE, ORANGE, "#2e7d5b", "#7b4fb3", GREY, RED, "#0f7f91", "#8a6d1f"]
DASHES = [[1, 0], [6, 3], [2, 2], [8, 3, 2, 3], [1, 3], [10, 2], [4, 4], [3, 1]]
NUMBER = "abs(datum.value) >= 1e5 ? replace(format(datum.value, '.5~s'), 'G', 'bn') : format(datum.value, ',.6~r')"
CONFIG = {
    "font": "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelColor": "#4a5563",
        "titleColor": "#4a5563",
        "titleFontWeight": "normal",
        "gridColor": "#e8ebef",
        "domainColor": "#c5ccd4",
        "tickColor": "#c5ccd4",
        "labelFontSize": 11,
    },
    "axisX": {"grid": False, "labelOverlap": True, "labelSeparation": 8},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6, "tickCount": 5},
    "legend": {
        "orient": "top",
        "title": None,
        "labelFontSize": 12,
        "symbolType": "stroke",
        "symbolSize": 400,
        "columns": {"expr": "width < 400 ? 1 : 2"},
    },
}


def records(**columns: Any) -> list[dict[str, Any]]:
    """Rows for a chart. Numbers keep seven digits, and NaN becomes null."""
    lists = [
        [float(f"{v:.7g}") if np.isfinite(v) else None for v in c.tolist()]
        if isinstance(c, np.ndarray) and c.dtype.kind == "f"
        else list(c)
        for c in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def timed(calendar: Calendar, periods: Any, **columns: Any) -> list[dict[str, Any]]:
    """The local clock is drawn as if it were UTC, so that the reader's own zone cannot shift it."""
    return records(
        t=(calendar.dated(periods).astype(np.int64) * 1000).tolist(), when=calendar.names(periods), **columns
    )


def _chart(layers: list[Spec], height: int, **more: Any) -> Spec:
    size = {"width": "container", "height": height, "autosize": {"type": "fit-x", "contains": "padding"}}
    return {"config": CONFIG, "layer": layers, **size, **more}


def still(chart: Spec, width: int = 560) -> Spec:
    """For an image: a fixed width, and nothing to interact with."""
    layers = [layer for layer in chart["layer"] if "params" not in layer]
    params = [{"name": one["name"], "value": one["value"]} for one in chart.get("params", [])]
    return chart | {
        "width": width,
        "height": 200,
        "layer": layers,
        "params": params,
        "config": CONFIG | {"font": "sans-serif"},
    }


def _time() -> Spec:
    ticks = {"year": "%Y", "quarter": "%b %Y", "month": "%b %Y", "week": "%-d %b", "date": "%-d %b", "hours": "%H:%M"}
    return {
        "field": "t",
        "type": "temporal",
        "scale": {"type": "utc"},
        "axis": {"title": None, "format": ticks, "tickCount": {"expr": "ceil(width / 110)"}},
    }


def _value(name: str, title: str | None = None, zero: bool = False) -> Spec:
    return {
        "field": name,
        "type": "quantitative",
        "scale": {"zero": zero},
        "axis": {"title": title, "labelExpr": NUMBER},
    }


def _tips(**titles: str) -> list[Spec]:
    return [
        {"field": name, "title": title}
        | ({} if name in ("when", "line") else {"type": "quantitative", "format": ",.6~r"})
        for name, title in titles.items()
    ]


def _hover(name: str, count: str, tips: list[Spec], test: str = "true") -> Spec:
    """A strip for each period, unseen until the pointer is on it. `count` is an expression for how many there are."""
    point = {"type": "point", "on": "pointerover", "clear": "pointerout", "fields": ["when"]}
    shown = {"condition": {"param": name, "empty": False, "value": 0.15}, "value": 0}
    return {
        "transform": [{"filter": test}],
        "mark": {"type": "rule", "color": GREY, "clip": True, "strokeWidth": {"expr": f"width / max({count} - 1, 1)"}},
        "params": [{"name": name, "select": point}],
        "encoding": {"x": _time(), "opacity": shown, "tooltip": tips},
    }


def _band(low: str, high: str, opacity: float, colour: str = BLUE) -> Spec:
    return {
        "mark": {"type": "area", "color": colour, "opacity": opacity},
        "encoding": {"x": _time(), "y": _value(low), "y2": {"field": high}},
    }


def _line(name: str, colour: str, **mark: Any) -> Spec:
    return {
        "mark": {"type": "line", "color": colour, "strokeWidth": 1.8, **mark},
        "encoding": {"x": _time(), "y": _value(name)},
    }


def _dots(rows: list[Spec], name: str, flag: str, colour: str, **mark: Any) -> list[Spec]:
    """A layer for the rows that have this flag, or none if no row has."""
    marks = {"type": "point", "color": colour, "filled": True, "opacity": 1, "size": 16, **mark}
    layer = {"transform": [{"filter": f"datum.{flag}"}], "mark": marks, "encoding": {"x": _time(), "y": _value(name)}}
    return [layer] if any(row.get(flag) for row in rows) else []


def forecast_chart(rows: list[Spec], shaded: list[Spec], shown: int, noun: str) -> Spec:
    """Each row has `age`, the periods before the cutoff, and `y` or `f` with its bounds."""
    recent = {"filter": "datum.age < shown"}
    exclusions = {
        "data": {"values": shaded},
        "transform": [recent],
        "mark": {"type": "rect", "color": GREY, "opacity": 0.16},
        "encoding": {"x": _time(), "x2": {"field": "t2"}},
    }
    tips = _tips(when="Period", f="Forecast", lo80="80% from", hi80="80% to", lo95="95% from", hi95="95% to")
    count = f"shown + {-rows[-1]['age']}"
    layers = [
        *[exclusions] * bool(shaded),
        _band("lo95", "hi95", 0.11),
        _band("lo80", "hi80", 0.19),
        _line("y", INK),
        *_dots(rows, "y", "alone", INK),
        _line("f", BLUE, strokeDash=[6, 3], strokeWidth=2.2),
        *_dots(rows, "f", "override", ORANGE, shape="diamond", size=90),
        _hover("past", count, _tips(when="Period", y="Actual"), "isValid(datum.y)"),
        _hover("future", count, tips, "datum.age < 0"),
    ]
    oldest = max(row["age"] for row in rows) + 1
    slider = {
        "bind": {
            "input": "range",
            "min": min(8, oldest),
            "max": oldest,
            "step": 1,
            "name": f"{noun.capitalize()}s of history ",
        }
    }
    params = [{"name": "shown", "value": min(shown, oldest)} | (slider if oldest > 12 else {})]
    return _chart(layers, 300, data={"values": rows}, transform=[recent], params=params)


def earlier_chart(actuals: list[Spec], paths: list[Spec]) -> Spec:
    kinds = {"domain": ["Live forecast", "Backtest"]}
    earlier = _line("f", ORANGE, strokeWidth=1.2, opacity=0.85) | {"data": {"values": paths}}
    earlier["encoding"] |= {
        "detail": {"field": "line"},
        "color": {"field": "kind", "scale": kinds | {"range": [BLUE, ORANGE]}},
        "strokeDash": {"field": "kind", "scale": kinds | {"range": [[1, 0], [3, 3]]}},
        "tooltip": _tips(line="Made from", when="Period", f="Forecast"),
    }
    return _chart([earlier, _line("y", INK, strokeWidth=2.2)], 220, data={"values": actuals})


def error_chart(rows: list[Spec]) -> Spec:
    limits = [_line(name, RED, strokeDash=[4, 3], strokeWidth=1) for name in ("low", "high")]
    stems = {
        "mark": {"type": "rule", "color": GREY},
        "encoding": {"x": _time(), "y": _value("error"), "y2": {"datum": 0}},
    }
    dots = [
        *_dots(rows, "error", "live", BLUE, size=45),
        *_dots(rows, "error", "backtest", ORANGE, size=35, filled=False, fill="white"),
        *_dots(rows, "error", "missed", RED, shape="triangle-up", size=110),
    ]
    zero = {"mark": {"type": "rule", "color": "#c5ccd4"}, "encoding": {"y": {"datum": 0}}}
    return _chart(
        [
            zero,
            *limits,
            stems,
            *dots,
            _hover("period", str(len(rows)), _tips(when="Period", error="Actual − forecast", high="Alert limit ±")),
        ],
        220,
        data={"values": rows},
    )


def lines_chart(
    rows: list[Spec],
    title: str,
    x: Spec | None = None,
    zero: bool = True,
    rules: Sequence[float] = (),
    points: bool = True,
) -> Spec:
    """Each row has `line`, its name, and `value`."""
    names = list(dict.fromkeys(row["line"] for row in rows))
    shared = {
        "x": x or _time(),
        "y": _value("value", title, zero),
        "color": {"field": "line", "scale": {"domain": names, "range": COLOURS}},
    }
    dashed = {"strokeDash": {"field": "line", "scale": {"domain": names, "range": DASHES}}}
    tips = _tips(line="Line", when="At", value=title)
    dots = {"type": "circle", "size": 22, "opacity": 1 if points and len(rows) <= 40 * len(names) else 0}
    layers = [
        *(
            {
                "data": {"values": [{}]},
                "mark": {"type": "rule", "color": "#9aa4b0"},
                "encoding": {"y": {"datum": level}},
            }
            for level in rules
        ),
        {"mark": {"type": "line", "strokeWidth": 1.8}, "encoding": shared | dashed},
        {"mark": dots, "encoding": shared | {"tooltip": tips}},
    ]
    chart = _chart(layers, 200, data={"values": rows})
    return chart if len(names) > 1 else chart | {"config": CONFIG | {"legend": {"disable": True}}}


def number_axis(title: str, log: bool = False) -> Spec:
    axis = {"title": title} | ({"format": "~g", "tickCount": 5} if log else {"tickMinStep": 1})
    return {
        "field": "when",
        "type": "quantitative",
        "scale": {"type": "log"} if log else {"zero": False, "nice": False},
        "axis": axis,
    }


def correlogram_chart(values: Sequence[float], limit: float, title: str) -> Spec:
    y = {"field": "value", "type": "quantitative", "scale": {"domain": [-1, 1]}, "axis": {"title": title}}
    x = number_axis("Lag") | {"scale": {"domain": [0, len(values) + 1], "nice": False}}
    band = {
        "data": {"values": [{}]},
        "mark": {"type": "rect", "color": BLUE, "opacity": 0.12},
        "encoding": {"y": {"datum": -limit}, "y2": {"datum": limit}},
    }
    bars = {
        "mark": {"type": "bar", "color": INK, "width": 3},
        "encoding": {"x": x, "y": y, "tooltip": _tips(when="Lag", value=title)},
    }
    return _chart([band, bars], 130, data={"values": records(when=range(1, len(values) + 1), value=np.array(values))})


def named_lines(calendar: Calendar, periods: Any, lines: Mapping[str, Floats]) -> list[Spec]:
    return [
        row
        for name, values in lines.items()
        for row in timed(calendar, periods, line=[name] * len(values), value=values)
    ]

"""The charts that go with a model's working."""

from typing import Any

import numpy as np

from . import charts

MAX_TRACED = 8


def with_charts(workings: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    for working in workings.values():
        drawn = working["charts"] = {}
        if found := working.get("correlogram"):
            drawn |= {
                name: charts.correlogram_chart(found[name], found["limit"], name.upper()) for name in ("acf", "pacf")
            }
        if found := working.get("residual_correlogram"):
            drawn["residuals"] = charts.correlogram_chart(found["acf"], found["limit"], "ACF of the residuals")
        if found := working.get("evolution"):
            generations, errors = np.array(found["convergence"]).T
            rows = charts.records(when=generations, value=errors, line=["Best"] * len(errors))
            chart = charts.lines_chart(rows, f"{found['measure']}, %", charts.number_axis("Generation"), zero=False)
            chart["layer"][0]["mark"]["interpolate"] = "step-after"
            drawn["convergence"] = chart
        if (found := working.get("trace")) and found["coefficients"]:
            largest = sorted(found["coefficients"].items(), key=lambda item: -np.abs(item[1]).max())[:MAX_TRACED]
            k = np.array(found["k"])
            rows = [
                row
                for name, path in largest
                for row in charts.records(when=k, value=np.array(path), line=[name] * len(k))
            ]
            drawn["trace"] = charts.lines_chart(
                rows, "Coefficient", charts.number_axis("Damping factor k", log=True), points=False
            )
    return workings

"""Linear regression on lags and drivers, plain or damped."""

import numpy as np

from .base import Prediction, State
from .history import History
from .support.damping import Damping, RidgePath
from .support.lags import LagModel, LagTable, Standardised, standardise

TRACE = np.logspace(-5, 1, 19)


class Ols(LagModel):
    """Least squares on the series' own lags and its drivers."""

    difference: bool | None = False
    """Model the changes, not the levels."""

    def chosen_damping(self) -> Damping:
        return 0.0

    def fit(self, data: History, previous: State | None) -> State:
        layout = self.layout(data, previous)
        table = Standardised(LagTable(self, layout, data))
        path = RidgePath(table.z, table.target)
        k = path.choose(self.chosen_damping())
        coefficients = path.coefficients(k)
        errors = table.target - table.z @ coefficients
        named = {"coefficients": coefficients, "vif": path.vif(k), "vif_before": path.vif(0.0)}
        return (
            layout
            | table.state()
            | {key: dict(zip(table.names, values.tolist(), strict=True)) for key, values in named.items()}
            | {"damping": np.asarray(k).tolist()}
            | {"sigma": float(np.sqrt(errors @ errors / max(len(errors) - len(coefficients) - 1, 1)))}
        )

    def predict(self, state: State, data: History) -> Prediction:
        table, names = LagTable(self, state, data), state["regressors"]
        coefficients = np.array([state["coefficients"][name] for name in names])
        path = table.recurse(names, lambda row: state["centre"] + standardise(state, row) @ coefficients)
        slopes = dict(zip(names, coefficients / np.array(state["spreads"]), strict=True))
        ar = np.array([slopes.get(f"lag {lag}", 0.0) for lag in table.lags])
        psi = np.r_[np.zeros(table.lags.max()), 1.0, np.zeros(data.horizon - 1)]
        for t in range(table.lags.max() + 1, len(psi)):
            psi[t] = np.clip(ar @ psi[t - table.lags], -10, 10)
        weights = np.cumsum(psi[-data.horizon :]) if table.differenced else psi[-data.horizon :]
        sd, shift = state["sigma"] * np.sqrt(np.cumsum(weights**2)), table.drivers.log_shift
        return Prediction(path, sd if shift is None else sd * (path + shift))

    def explain(self, state: State, data: History) -> State:
        table = Standardised(LagTable(self, state, data))
        path = RidgePath(table.z, table.target)
        trace = np.array([path.coefficients(k) for k in TRACE]).T.tolist()
        keys = ("coefficients", "vif_before", "vif")
        return {
            "regression": [[name, *(state[key][name] for key in keys)] for name in state["regressors"]],
            "rule": self.chosen_damping(),
            "damping": state["damping"],
            "differenced": state["differenced"],
            "trace": {"k": TRACE.tolist(), "coefficients": dict(zip(table.names, trace, strict=True))},
        }


class Ridge(Ols):
    """Ridge regression on the series' own lags and its drivers, with a damping factor in closed form."""

    damping: Damping = "hkb"
    """`hkb`, `hoerl-kennard`, `cv` (time-ordered), `vif` (the least that brings every VIF under 5) or a number."""

    def chosen_damping(self) -> Damping:
        return self.damping

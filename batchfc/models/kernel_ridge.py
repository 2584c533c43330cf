"""Ridge regression with a Gaussian kernel."""

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats

from .base import Prediction, State
from .history import History
from .support.damping import Damping, RidgePath
from .support.lags import LagModel, LagTable, Standardised, standardise

MIN_DAMPING = 1e-9
# Keeps the kernel matrix invertible.
MIN_PENALTY = 1e-6


class KernelRidge(LagModel):
    """Kernel ridge regression on the series' own lags and its drivers."""

    damping: Damping = "hkb"
    """As for `ridge`. It is found for the linear model and rescaled to the kernel."""
    width: float = Field(default=3.0, gt=0)
    """The kernel's width, in standard deviations for each regressor. Wider is closer to linear."""
    rows: int = Field(default=600, ge=10, le=5000)
    """How many of the newest rows it learns from. The cost is cubic in this."""

    def fit(self, data: History, previous: State | None) -> State:
        layout = self.layout(data, previous)
        table = Standardised(LagTable(self, layout, data))
        path = RidgePath(table.z, table.target)
        k = path.choose(self.damping)
        # A kernel has no eigenvectors to damp one by one, so several factors give way to their harmonic mean.
        damping = float(1 / np.mean(1 / np.maximum(k, MIN_DAMPING)))
        return {
            **layout,
            **table.state(),
            "damping": damping,
            "vif": table.by_name(path.vif(damping)),
            "fitted_to": data.start + len(data.y) - 1,
        }

    def predict(self, state: State, data: History) -> Prediction:
        from sklearn.kernel_ridge import KernelRidge as Regressor

        table = LagTable(self, state, data)
        names = state["regressors"]
        if not names:
            return Prediction(table.recurse(names, lambda row: state["centre"]))

        seen = table.rows_until(state["fitted_to"])
        rows = slice(max(seen - self.rows, 0), seen)
        z = standardise(state, table.x[rows][:, table.columns(names)])
        target = table.target[rows] - state["centre"]
        gamma = 0.5 / (len(names) * self.width**2)
        # Near its centre the kernel is 2 * gamma times the linear one.
        penalty = max(state["damping"] * len(z) * 2 * gamma, MIN_PENALTY)
        dual = Regressor(alpha=penalty, kernel="rbf", gamma=gamma).fit(z, target).dual_coef_

        def regress(row: Floats) -> float:
            squared_distances = ((z - standardise(state, row)) ** 2).sum(axis=1)
            return state["centre"] + np.exp(-gamma * squared_distances) @ dual

        return Prediction(table.recurse(names, regress))

    def explain(self, state: State, data: History) -> State:
        return {"facts": {"Damping": state["damping"], "Regressors": ", ".join(state["regressors"])}}

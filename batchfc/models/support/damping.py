"""Ridge regression in correlation form, and the ways to choose its damping factor k."""

from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from batchfc.util.arrays import Floats

Damping = Literal["hkb", "hoerl-kennard", "cv", "vif"] | Annotated[float, Field(ge=0)]
VIF_LIMIT = 5.0
CV_GRID = np.logspace(-5, 1, 25)
CV_FOLDS = 5
TINY = 1e-300


class RidgePath:
    """One eigendecomposition of the correlation matrix gives the coefficients and VIFs at every k.

    `z` holds z-scores (divisor n) and `y` is centred. k is one number, or one for each eigenvector.
    """

    def __init__(self, z: Floats, y: Floats) -> None:
        self.z, self.y = z, y
        n, p = z.shape
        eigenvalues, self.vectors = np.linalg.eigh(z.T @ z / n)
        self.eigenvalues = np.maximum(eigenvalues, 1e-14)
        self.projections = (y @ z / n) @ self.vectors
        self.alpha = self.projections / self.eigenvalues
        # Divided by n, as the correlation form scales each column to unit length, not unit variance.
        self.sigma2 = max(y @ y / n - self.alpha @ self.projections, 0.0) / max(n - p - 1, 1)

    def coefficients(self, k: float | Floats) -> Floats:
        return self.vectors @ (self.projections / (self.eigenvalues + k))

    def vif(self, k: float | Floats) -> Floats:
        """Marquardt (1970): the diagonal of (R + kI)^-1 R (R + kI)^-1."""
        return self.vectors**2 @ (self.eigenvalues / (self.eigenvalues + k) ** 2)

    def choose(self, damping: Damping) -> float | Floats:
        if not isinstance(damping, str):
            return damping
        if not len(self.alpha):
            return 0.0
        if damping == "hoerl-kennard":
            return self._hoerl_kennard()
        return {"hkb": self._hkb, "cv": self._cross_validated, "vif": self._least_for_vif}[damping]()

    def _hkb(self) -> float:
        # Hoerl, Kennard and Baldwin (1975). R's MASS uses p - 2, which would turn damping off for two regressors.
        return min(len(self.alpha) * self.sigma2 / max(float(self.alpha @ self.alpha), TINY), 1e12)

    def _hoerl_kennard(self) -> Floats:
        """Hoerl and Kennard (1970): iterate k_i = sigma^2 / alpha_i^2. A weak component's k grows without end."""
        alpha = self.alpha
        for _ in range(200):
            k = self.sigma2 / np.maximum(alpha**2, 1e-12 * self.sigma2 + TINY)
            alpha, before = self.projections / (self.eigenvalues + k), alpha
            if np.abs(alpha - before).max() <= 1e-9 * np.abs(self.alpha).max():
                break
        return k

    def _cross_validated(self) -> float:
        """Each fold is predicted from the rows before it alone."""
        n, errors = len(self.y), np.zeros(len(CV_GRID))
        edges = np.unique(np.linspace(max(n // 3, 2), n, CV_FOLDS + 1).astype(int))
        for start, end in pairwise(edges):
            means, centre = self.z[:start].mean(axis=0), self.y[:start].mean()
            fold = RidgePath(self.z[:start] - means, self.y[:start] - centre)
            paths = np.column_stack([fold.coefficients(k) for k in CV_GRID])
            errors += ((self.y[start:end, None] - centre - (self.z[start:end] - means) @ paths) ** 2).sum(axis=0)
        return float(CV_GRID[errors.argmin()])

    def _least_for_vif(self) -> float:
        if self.vif(0.0).max() < VIF_LIMIT:
            return 0.0
        # No VIF exceeds 1 / (4k), so the upper end always holds.
        low, high = 0.0, 1 / VIF_LIMIT
        for _ in range(45):
            middle = (low + high) / 2
            low, high = (low, middle) if self.vif(middle).max() < VIF_LIMIT else (middle, high)
        return high

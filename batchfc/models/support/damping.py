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
MAX_DAMPING = 1e12
MAX_ITERATIONS = 200
BISECTIONS = 45
# Keeps a divisor above zero.
TINY = 1e-300


class RidgePath:
    """One eigendecomposition of the correlation matrix gives the coefficients and VIFs at every k.

    `z` holds z-scores (divisor n) and `y` is centred. k is one number, or one for each eigenvector.
    """

    def __init__(self, z: Floats, y: Floats) -> None:
        self.z = z
        self.y = y
        n, p = z.shape
        eigenvalues, self.vectors = np.linalg.eigh(z.T @ z / n)
        self.eigenvalues = np.maximum(eigenvalues, 1e-14)
        self.projections = (y @ z / n) @ self.vectors
        # The least-squares coefficients of the principal components.
        self.alpha = self.projections / self.eigenvalues
        # Divided by n, as the correlation form scales each column to unit length, not unit variance.
        self.sigma2 = max(y @ y / n - self.alpha @ self.projections, 0.0) / max(n - p - 1, 1)

    def coefficients(self, k: float | Floats) -> Floats:
        return self.vectors @ (self.projections / (self.eigenvalues + k))

    def vif(self, k: float | Floats) -> Floats:
        """Marquardt (1970): the diagonal of (R + kI)^-1 R (R + kI)^-1."""
        return self.vectors**2 @ (self.eigenvalues / (self.eigenvalues + k) ** 2)

    def choose(self, damping: Damping) -> float | Floats:
        """k, by the rule that `damping` names, or the number that it is."""
        if not isinstance(damping, str):
            return damping
        if not len(self.alpha):
            return 0.0
        match damping:
            case "hkb":
                return self._hkb()
            case "hoerl-kennard":
                return self._hoerl_kennard()
            case "cv":
                return self._cross_validated()
            case "vif":
                return self._least_for_vif()

    def _hkb(self) -> float:
        # Hoerl, Kennard and Baldwin (1975). R's MASS uses p - 2, which would turn damping off for two regressors.
        squared_length = max(float(self.alpha @ self.alpha), TINY)
        return min(len(self.alpha) * self.sigma2 / squared_length, MAX_DAMPING)

    def _hoerl_kennard(self) -> Floats:
        """Hoerl and Kennard (1970): iterate k_i = sigma^2 / alpha_i^2. A weak component's k grows without end."""
        alpha = self.alpha
        tolerance = 1e-9 * np.abs(self.alpha).max()
        for _ in range(MAX_ITERATIONS):
            k = self.sigma2 / np.maximum(alpha**2, 1e-12 * self.sigma2 + TINY)
            previous = alpha
            alpha = self.projections / (self.eigenvalues + k)
            if np.abs(alpha - previous).max() <= tolerance:
                break
        return k

    def _cross_validated(self) -> float:
        """The k that best predicts the last two thirds of the rows, each fold from the rows before it alone."""
        n = len(self.y)
        first_tested = max(n // 3, 2)
        boundaries = np.unique(np.linspace(first_tested, n, CV_FOLDS + 1).astype(int))
        squares = np.zeros(len(CV_GRID))
        for start, end in pairwise(boundaries):
            means = self.z[:start].mean(axis=0)
            centre = self.y[:start].mean()
            fold = RidgePath(self.z[:start] - means, self.y[:start] - centre)
            coefficients = np.column_stack([fold.coefficients(k) for k in CV_GRID])
            errors = self.y[start:end, None] - centre - (self.z[start:end] - means) @ coefficients
            squares += (errors**2).sum(axis=0)
        return float(CV_GRID[squares.argmin()])

    def _least_for_vif(self) -> float:
        if self.vif(0.0).max() < VIF_LIMIT:
            return 0.0
        low = 0.0
        # No VIF exceeds 1 / (4k), so the upper end always holds.
        high = 1 / VIF_LIMIT
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            if self.vif(middle).max() < VIF_LIMIT:
                high = middle
            else:
                low = middle
        return high

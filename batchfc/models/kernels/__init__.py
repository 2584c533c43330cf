"""Compiled inner loops. Each module loads on first use, as importing numba takes most of a second.

Kernels use scalar loops, which compile several times faster than array expressions. They never use fastmath, because
NaN marks a gap, and every loop is bounded, because compiled code does not see signals.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import arima, ces, cleaning, ets, evolution, filters, intermittent, jit, polynomials, seasons, theta, trees

__all__ = [
    "arima",
    "ces",
    "cleaning",
    "ets",
    "evolution",
    "filters",
    "intermittent",
    "jit",
    "polynomials",
    "seasons",
    "theta",
    "trees",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")

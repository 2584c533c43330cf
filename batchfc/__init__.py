"""A forecasting job that you set up once and leave running. From Python, use `forecast` or `open`."""

import importlib
from typing import TYPE_CHECKING, Any

from batchfc.errors import BatchfcError

if TYPE_CHECKING:
    from batchfc.api import Project, forecast, open

__all__ = ["BatchfcError", "Project", "forecast", "open"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `batchfc --help` does not wait for pandas.
    if name not in __all__:
        raise AttributeError(f"module 'batchfc' has no attribute {name!r}")
    return getattr(importlib.import_module("batchfc.api"), name)

"""What the models can tell of a series' forecast, as plain data for the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from batchfc.util.arrays import Floats


@dataclass(frozen=True)
class Explanation:
    contributions: Mapping[str, Floats] = field(default_factory=dict)
    """What each driver, holiday or event adds to each step, in the series' units."""
    diagnostics: Mapping[str, dict[str, Any]] | None = None
    """What each model's `explain` gave. None if they were not worked out for this series."""

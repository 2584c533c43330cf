"""The aggregates under which a stored row's value is the extreme of its `count` rows, and not their sum."""

import numpy as np

EXTREMES: dict[str | None, np.ufunc] = {"max": np.maximum, "min": np.minimum}

"""How small a fitted variance may be, so that a density cannot collapse onto a point."""

import numpy as np

from mlreg import Floats

VARIANCE_FLOOR = 1e-9  # of a column's variance


def rounding_variance(x: Floats) -> float:
    """The variance of rounding to the column's steps, if its values repeat as rounded ones do."""
    distinct = np.unique(some := x[:: len(x) // 5000 + 1])
    return float(np.diff(distinct).min() ** 2 / 12) if 1 < len(distinct) <= len(some) / 2 else 0.0

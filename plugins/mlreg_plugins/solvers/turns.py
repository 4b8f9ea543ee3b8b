"""What methods that take turns share, such as k-means and EM."""

from typing import NamedTuple

import numpy as np

from mlreg import Floats

FLOOR = 1e-9  # of a column's variance


class Step(NamedTuple):
    """What a learner's method `one_more(model, data)` measures afresh, for `fixed-point`."""

    objective: str
    value: float
    gain: float  # from one more step
    allowed: float


def rounding(x: Floats) -> float:
    """The variance of rounding to the column's steps, if its values repeat as rounded ones do."""
    distinct = np.unique(some := x[:: len(x) // 5000 + 1])
    return float(np.diff(distinct).min() ** 2 / 12) if 1 < len(distinct) <= len(some) / 2 else 0.0

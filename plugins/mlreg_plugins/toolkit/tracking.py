"""Limits on errors that follow a sequence, whatever it does."""

import math
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

import mlreg
from mlreg import Floats, Record, Setting

Alpha = Annotated[float, Setting("The share of new rows that may be missed", above=0, below=1)]

_FLOOR = 1e-12  # of the first limit, so that a run of errors of 0 cannot take it to 0


class Tracker(Record):
    """A miss multiplies the limit by exp(step·(1 − alpha)), and any other error by exp(−step·alpha).

    The limit is never infinite, and follows a change of scale in a number of misses that grows with
    its logarithm.
    """

    alpha: float
    step: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 < self.alpha < 1 and 0 < self.step <= 10, "its rates are out of range")

    def limits(self, errors: Floats, first: float, delay: int = 1) -> Floats:
        """For each error and the `delay` that follow, from those at least that much older. NaN is
        not known.
        """
        errors = np.ascontiguousarray(errors, np.float64)
        return _limits(errors, first, self.alpha, self.step / delay, delay)

    def settled(self, errors: Floats, delay: int = 1) -> float:
        """The limit after these errors, from a start at their quantile."""
        finite = np.r_[errors[np.isfinite(errors)], 0]
        first = np.quantile(finite, 1 - self.alpha, method="higher") or finite.max() or 1e-150
        return float(self.limits(errors, first, delay)[-1])


class Track(NamedTuple):
    """Errors in time order, and the limit that the first of them meets."""

    tracker: Tracker
    first: float
    errors: Floats


@runtime_checkable
class Tracked(Protocol):
    def track(self, data: Any) -> Track:
        """For `tracking-bound`, of a model: its errors one step ahead, on these later rows."""


@mlreg.jit
def _limits(errors: Floats, first: float, alpha: float, step: float, delay: int) -> Floats:
    limits = np.full(len(errors) + delay, first)
    up, down, now = math.exp(step * (1 - alpha)), math.exp(-step * alpha), first
    for t, error in enumerate(errors):
        if error == error:
            now = max(now * (up if error > limits[t] else down), _FLOOR * first, 1e-300)
        limits[t + delay] = min(now, 1e300)
    return limits

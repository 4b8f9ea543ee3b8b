"""Models that learn as a signal passes, and the trace that they keep of it."""

import math
from abc import abstractmethod
from collections.abc import Generator
from dataclasses import field, replace
from typing import Annotated, Any, Self

import numpy as np

import mlreg
from mlreg import Floats, Model, Record, Shape
from mlreg_plugins.toolkit import out_of_time

_FRAMES = 1000


class Trace(Record):
    """Sums over equal frames of one signal, in a size that does not grow with its length.

    The columns are: samples; the target's energy and the error's; those two where they measure the
    echo alone; and samples at which the near end spoke. `mark` tells the signal from others.
    """

    mark: int = 0
    span: int = 1
    sums: Annotated[Floats, Shape("frames", "six")] = field(
        default_factory=lambda: np.zeros((0, 6))
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.sums.shape[1] == 6 and self.span > 0, "its frames are malformed")

    @classmethod
    def empty(cls, data: Any, block: int = 1) -> Self:
        """Frames are whole blocks, and a quarter of a second at least."""
        least = max(len(data) / _FRAMES, (data.rate or 0) / 4, min(len(data) / 100, 50))
        span = block * math.ceil(least / block)
        return cls(mark=data.mark, span=span, sums=np.zeros((-(-len(data) // span), 6)))

    def added(self, starts: mlreg.Ints, sums: Floats) -> Self:
        """With the sums of stretches that start at these samples."""
        total = self.sums.copy()
        np.add.at(total, starts // self.span, sums)
        return replace(self, sums=total)

    def settled(self) -> float:
        """Decibels removed over the later half of the frames that measure the echo alone."""
        alone = self.sums[self.sums[:, 3] > 0, 3:5]
        return float(decibels(*alone[len(alone) // 2 :].sum(axis=0)))


def decibels(before: Floats, after: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 * np.log10(np.divide(before, after))


class AdaptiveModel(Model):
    trace: Trace = Trace()

    @abstractmethod
    def run(self, data: Any) -> Generator[Floats, None, Self]:
        """Yield the errors a batch at a time, each made before its sample was learned from.

        Returns the model that has learned from all of them, or from those that there was time for.
        """

    @abstractmethod
    def restarted(self) -> Self:
        """As it was before it had learned anything."""

    def after(self, data: Any, *how: Any) -> Self:
        running = self.run(data, *how)
        while True:
            try:
                next(running)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]

    def trace_on(self, data: Any) -> Trace:
        return self.trace if self.trace.mark == data.mark else self.after(data).trace


CUT_SHORT = out_of_time("the scores cover the start of the signal only")

"""Classifiers made of a hyperplane or a kernel expansion for each pair of classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlreg import Classification, Floats, Kernel
from mlreg.views import Lines, View
from mlreg_plugins.toolkit.multiclass import BinaryClassifier, OneVsOne
from mlreg_plugins.toolkit.score_functions import Hyperplane, KernelExpansion, ScoreFunction


class Machine(BinaryClassifier):
    function: Hyperplane | KernelExpansion

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.function.width == self.width, "its function has another width")

    def scores(self, X: Floats) -> Floats:
        return self.function(X)

    def summary(self, data: Classification) -> dict[str, Any]:
        return self.function.summary(data.columns)

    def views(self, data: Classification) -> Sequence[View]:
        shown = data.thinned()
        margins = np.sort(shown.signs * self.scores(shown.X))
        share = np.arange(1, len(margins) + 1) / len(margins)
        series = {"training rows": (margins, share)}
        title = "Margins" + f" ({len(shown):,} of {len(data):,} shown)" * (len(shown) < len(data))
        return [Lines(title, "margin y·f(x)", "share of rows at or below", series)]


class KernelModel(OneVsOne):
    """`kernel` has every setting that was left to the data filled in."""

    machines: tuple[Machine, ...]
    kernel: Kernel

    def score_functions(self) -> list[ScoreFunction]:
        return [machine.function for machine in self.machines]

    def summary(self, data: Classification) -> dict[str, Any]:
        settings = {f"kernel.{name}": value for name, value in self.kernel.params().items()}
        return super().summary(data) | settings

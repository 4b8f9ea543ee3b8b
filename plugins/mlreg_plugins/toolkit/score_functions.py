"""The two forms that a fitted score takes: a hyperplane, and a sum of kernels."""

from typing import Annotated, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from mlreg import Columns, Floats, Kernel, Record, Shape


class Hyperplane(Record):
    """f(x) = weights·x + bias."""

    weights: Annotated[Floats, Shape("p")]
    bias: float

    @property
    def width(self) -> int:
        return len(self.weights)

    def __call__(self, X: Floats) -> Floats:
        return X @ self.weights + self.bias

    def summary(self, columns: Columns) -> dict[str, Any]:
        return columns.in_file_units(self.weights, self.bias)


class KernelExpansion(Record, stored_as="mlreg_plugins.Expansion"):
    """f(x) = Σ weights[i]·k(centres[i], x) + bias."""

    kernel: Kernel
    centres: Annotated[Floats, Shape("m", "p")]
    weights: Annotated[Floats, Shape("m")]
    bias: float

    @property
    def width(self) -> int:
        return int(np.size(self.centres, 1))

    def __call__(self, X: Floats) -> Floats:
        return self.kernel.times(X, self.centres, self.weights) + self.bias

    def summary(self, columns: Columns) -> dict[str, Any]:
        return {"intercept": self.bias}


ScoreFunction: TypeAlias = Hyperplane | KernelExpansion


@runtime_checkable
class Geometric(Protocol):
    def score_functions(self) -> list[ScoreFunction]:
        """Of a model: one function, one for each class, or in a `OneVsOne` one for each pair.

        Empty if its scores are made otherwise.
        """


def functions_of(model: object) -> list[ScoreFunction]:
    """None are inherited by a subclass that has `scores` of its own."""
    if not isinstance(model, Geometric):
        return []
    writers = (vars(cls).keys() & {"scores", "score_functions"} for cls in type(model).__mro__)
    return model.score_functions() if "score_functions" in next(filter(None, writers)) else []

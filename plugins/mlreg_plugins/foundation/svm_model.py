"""A fitted support vector machine, and the check of its optimality."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from mlreg import Classification, Floats, InputError, Ints, Shape
from mlreg.views import View
from mlreg_plugins.solvers.linear_svm import centred
from mlreg_plugins.toolkit import KernelExpansion, KernelModel, Machine, softmax


class SvmMachine(Machine):
    """`support` holds the positions, among the pair's training rows, of those with α > 0."""

    support: Annotated[Ints, Shape("m")]
    alpha: Annotated[Floats, Shape("m")]

    def objectives(self, data: Classification, costs: Floats) -> tuple[float, float]:
        """P at this machine's function and D at its α, both from scratch."""
        f, rows = self.function, self.support
        if len(rows) and not (0 <= rows[0] <= rows[-1] < len(data) and (np.diff(rows) > 0).all()):
            return math.inf, -math.inf
        beta = data.signs[rows] * self.alpha
        scores = f(data.X)
        if isinstance(f, KernelExpansion):
            if not (np.array_equal(f.centres, data.X[rows]) and np.array_equal(f.weights, beta)):
                return math.inf, -math.inf
            norm2 = dual_norm2 = float(beta @ (scores[rows] - f.bias))
        else:
            w = beta @ centred(data.X[rows])[0] if len(rows) else np.zeros(0)
            norm2, dual_norm2 = float(f.weights @ f.weights), float(w @ w)

        margins, prices = (data.signs * scores)[costs > 0], costs[costs > 0]
        if np.isinf(prices).any():  # f / m is feasible, where m is the least margin
            primal = norm2 / 2 / margins.min() ** 2 if margins.min() > 0 else math.inf
        else:
            primal = norm2 / 2 + float(prices @ np.maximum(0, 1 - margins))
        total = float(self.alpha.sum())
        in_box = (self.alpha >= 0).all() and (self.alpha <= costs[rows]).all()
        feasible = in_box and abs(math.fsum(beta)) <= 1e-12 * total
        return float(primal), total - dual_norm2 / 2 if feasible else -math.inf


class SvmModel(KernelModel):
    machines: tuple[SvmMachine, ...]
    sharpness: float | None = None

    def probabilities(self, X: ArrayLike) -> Floats:
        """A column for each of `classes`. The largest is always that of the predicted class."""
        if self.sharpness is None:
            raise InputError("This model has no probabilities. Fit it with --set probability=true.")
        return softmax(self.scores(self.columns.rows(X)), self.sharpness)

    def support(self, data: Classification) -> Ints:
        """The positions of the training rows that any machine rests on."""
        pairs = zip(self.machines, self.pairs(data), strict=True)
        each = [np.arange(len(data))[rows][machine.support] for machine, (rows, _) in pairs]
        return np.unique(np.concatenate(each))

    def summary(self, data: Classification) -> dict[str, Any]:
        return {"n_support": len(self.support(data))} | super().summary(data)

    def views(self, data: Classification) -> Sequence[View]:
        marked = {"support vectors": self.support(data)}
        return [data.regions(self, levels=(-1, 0, 1), marked=marked), *super().views(data)]

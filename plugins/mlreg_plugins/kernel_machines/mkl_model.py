"""A fitted mixture of kernels, and the check of its optimality."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from mlreg import Array, Classification, Floats, Shape
from mlreg.views import Table, View
from mlreg_plugins.kernel_machines.mixtures import SAMPLE, Candidate, KernelMixture
from mlreg_plugins.toolkit import BinaryClassifier, OneVsOne


def _squares(candidates: Sequence[Candidate], X: Floats, beta: Floats) -> Floats:
    """βᵀKⱼβ for each candidate."""
    X, beta = X[beta != 0], beta[beta != 0]
    return np.array([beta @ each.times(X, X, beta) for each in candidates])


class MklMachine(BinaryClassifier):
    """f = Σⱼ weights[j]·Σᵢ beta[i]·kⱼ(centres[i], ·) + bias.

    `alpha` is a dual point, with a value for each training row. It mixes those of several SVMs,
    because where a kernel is singular the last one's alone need not prove anything.
    """

    candidates: tuple[Candidate, ...]
    weights: Annotated[Floats, Shape("candidates")]
    centres: Annotated[Floats, Shape("m", "width")]
    beta: Annotated[Floats, Shape("m")]
    bias: float
    alpha: Annotated[Floats, Shape("n")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(
            {len(each.origin) for each in self.candidates} == {self.width}, "widths differ"
        )

    def scores(self, X: Floats) -> Floats:
        return (
            KernelMixture.of(self.candidates, self.weights).times(X, self.centres, self.beta)
            + self.bias
        )

    def objectives(self, data: Classification, C: float) -> tuple[float, float]:
        """P at this machine's function and D at its α, both from scratch."""
        norms = np.abs(self.weights) * np.sqrt(
            np.abs(_squares(self.candidates, self.centres, self.beta))
        )
        hinge = np.maximum(0, 1 - data.signs * self.scores(data.X)).sum()
        primal, alpha = float(norms.sum() ** 2 / 2 + C * hinge), self.alpha
        if len(alpha) != len(data) or alpha.min() < 0 or alpha.max() > C:
            return primal, -math.inf
        if abs(math.fsum(beta := data.signs * alpha)) > 1e-12 * alpha.sum():
            return primal, -math.inf
        return primal, float(alpha.sum() - _squares(self.candidates, data.X, beta).max() / 2)

    def summary(self, data: Classification) -> dict[str, Any]:
        names = (each.name for each in self.candidates)
        return {"weights": dict(zip(names, self.weights.tolist(), strict=True))}

    def views(self, data: Classification) -> Sequence[View]:
        shown = data.thinned(SAMPLE)
        signs = shown.signs - shown.signs.mean()
        rows: list[list[Any]] = []
        mixed = np.zeros((len(shown), len(shown)))
        for weight, each in zip(self.weights.tolist(), self.candidates, strict=True):
            K = each.tile(shown.X, shown.X)
            K -= K.mean(axis=0)
            K -= K.mean(axis=1, keepdims=True)
            mixed += weight * K
            rows.append([each.name, weight, _alignment(K, signs)])
        rows.sort(key=lambda row: (-row[1], -row[2]))
        rows.insert(0, ["their mixture", 1.0, _alignment(mixed, signs)])
        return [Table("Kernel-target alignment", ["kernel", "weight", "alignment"], rows)]


def _alignment(K: Floats, y: Array) -> float:
    """The cosine between the centred matrices K and y·yᵀ."""
    return float(y @ K @ y / ((y @ y) * np.linalg.norm(K) or 1))


class MklModel(OneVsOne):
    machines: tuple[MklMachine, ...]

    def views(self, data: Classification) -> Sequence[View]:
        return [data.regions(self, levels=(-1, 0, 1)), *super().views(data)]

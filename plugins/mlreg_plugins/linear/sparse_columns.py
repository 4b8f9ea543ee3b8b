"""Centred columns that stay sparse, and the lasso's descent along them."""

import math
from typing import Any

import numpy as np

import mlreg
from mlreg import Array, Floats, Ints, Out
from mlreg_plugins.solvers import rowwise


class CentredSparse:
    """diag(roots)·(X − means) for a sparse X, as far as products go. It is never formed."""

    __array_ufunc__ = None  # so that NumPy leaves `v @ self` to this class

    def __init__(self, X: Any, roots: Floats, means: Floats) -> None:
        self.X, self.roots, self.means, self.shape = X, roots, means, X.shape

    def __len__(self) -> int:
        return len(self.X)

    def __matmul__(self, W: Floats) -> Floats:
        return np.asarray(((self.X @ W - self.means @ W).T * self.roots).T)

    def __rmatmul__(self, V: Floats) -> Floats:
        V = V * self.roots
        return np.asarray(V @ self.X - V.sum(axis=-1, keepdims=True) * self.means)


class Descent:
    """Coordinate descent on ½‖y − Aw‖² + price·‖w‖₁ by the residuals, so that it needs no Gram matrix.

    The residuals are `partial` + `shift`·roots. A step then touches only its column's own rows.
    """

    def __init__(self, A: CentredSparse, y: Floats) -> None:
        self.A, self.y, self.w = A, y, np.zeros(A.shape[1])
        columns = A.X.T.tocsr()
        columns.data = columns.data * A.roots[columns.indices]
        self.columns, self.mass = rowwise.flat(columns), float(A.roots @ A.roots)
        raw = rowwise.squares(columns)
        self.lengths = np.where((centred := raw - self.mass * A.means**2) > 1e-12 * raw, centred, 0)

    def residuals(self) -> Floats:
        return self.y - self.A @ self.w

    def sweep(self, chosen: Ints, residuals: Floats, price: float, aim: float) -> None:
        """Over these columns until they alone leave a gap within `aim`, or for a while."""
        given = self.lengths, self.A.means, self.mass, chosen[self.lengths[chosen] > 0]
        values, rows, starts = self.columns
        _sweeps(values, rows, starts, *given, price, aim, self.w, residuals.copy())


@mlreg.jit
def _sweeps(
    values: Floats, rows: Array, starts: Ints, lengths: Floats, means: Floats, mass: float,
    chosen: Ints, price: float, aim: float, w: Out[Floats], partial: Out[Floats],
) -> None:  # fmt: skip
    shift = 0.0
    for _ in range(50):
        largest, size = 0.0, 0.0
        for j in chosen:
            product = rowwise.dot(values, rows, starts, j, partial) + shift * mass * means[j]
            pull = product + lengths[j] * w[j]
            moved = math.copysign(max(abs(pull) - price, 0.0), pull) / lengths[j]
            if moved != w[j]:
                rowwise.add(values, rows, starts, j, w[j] - moved, partial)
                shift += (moved - w[j]) * means[j]
                largest, w[j] = max(largest, abs(moved - w[j]) * lengths[j]), moved
            size += abs(moved)
        if largest * size <= aim:
            return

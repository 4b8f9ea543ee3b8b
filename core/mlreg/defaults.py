"""What the four protocols do for a component, given the one method that it writes."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from mlreg.arrays import Array, Floats, is_sparse
from mlreg.component import Component
from mlreg.errors import InputError, listed
from mlreg.runtime.jit import Out, jit
from mlreg.runtime.threads import blocks, parallel
from mlreg.settings import alternatives
from mlreg.task import Task
from mlreg.views import Lines

Tile: TypeAlias = Callable[[Floats, Floats], Array]
LossAt: TypeAlias = Callable[[float, float, Floats], tuple[float, float]]

_TILE = 768  # rows and columns at most; smaller tiles lose more to the GIL than they gain in cache


def type_arguments(learner: type[Any]) -> tuple[tuple[type[Task], ...], tuple[Any, ...]]:
    """The tasks and the model types that a learner names in `Learner[D, M]`."""
    for cls in learner.__mro__:
        for base in vars(cls).get("__orig_bases__", ()):
            data, model = map(alternatives, (*get_args(base), None, None)[:2])
            if all(isinstance(task, type) and issubclass(task, Task) for task in data):
                return data, model
    return (), ()


def guard_fit(learner: type[Any]) -> None:
    """Make `fit` refuse data of another task, weights that it would ignore, and sparse rows."""
    if (fit := vars(learner).get("fit")) is None:
        return

    @wraps(fit)
    def guarded(self: Any, data: Any, *extra: object) -> Any:
        if extra or not isinstance(data, self.tasks()):
            wanted = " or ".join(f"{task.__name__}(...)" for task in self.tasks())
            raise InputError(f"{self.id} fits one argument, {wanted}; got {type(data).__name__}.")
        if getattr(data, "weights", None) is not None and not self.weighted:
            raise InputError(f"{self.id} cannot use row weights. Leave them out.")
        if is_sparse(getattr(data, "X", None)) and not self.takes_sparse:
            raise not_sparse(self)
        return fit(self, data)

    learner.fit = guarded


def not_sparse(learner: Any) -> InputError:
    from mlreg.registry import installed

    able = [cls.id for cls in installed().all(Component) if getattr(cls, "takes_sparse", False)]
    return InputError(
        f"{learner.id} with these settings needs dense rows. Sparse ones and text suit {listed(able)}, "
        "with the linear kernel where there is one and with no basis."
    )


def kernel_times(tile: Tile, A: Floats, B: Floats, v: Floats) -> Floats:
    product = np.zeros(len(A))
    across = blocks(len(B), _TILE)

    def fill(rows: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            for columns in across:
                K = tile(A[rows], B[columns])
                product[rows] += K @ v[columns].astype(K.dtype, copy=False)

    parallel(fill, blocks(len(A), min(max(len(A) // 4, _TILE // 3) + 1, _TILE)))
    if not np.isfinite(product).all():
        raise InputError("The kernel's values overflow or are NaN. Standardise the columns.")
    return product


def kernel_diagonal(tile: Tile, X: Floats) -> Floats:
    diagonal = np.empty(len(X))
    for rows in blocks(len(X), 64):
        diagonal[rows] = np.diagonal(tile(X[rows], X[rows]))
    return diagonal


def kernel_plot(name: str, tile: Tile) -> Lines:
    x = np.linspace(-3, 3, 121, dtype=np.float64)
    series = {f"z = {z}": (x, tile(x[:, None], np.full((1, 1), float(z)))[:, 0]) for z in (0, 1)}
    return Lines(f"{name} in one dimension", "x", "k(x, z)", series)


def loss_theta(params: Mapping[str, float]) -> Floats:
    return np.array(list(params.values()), np.float64)


def loss_over(
    at: LossAt, theta: Floats, margin: bool, y: ArrayLike, f: ArrayLike
) -> tuple[Floats, Floats]:
    truth, score = np.broadcast_arrays(np.asarray(y, np.float64), np.asarray(f, np.float64))
    if np.isnan(truth).any() or np.isnan(score).any():
        raise InputError("A loss is not defined at NaN.")
    if margin and (np.abs(truth) != 1).any():
        raise InputError("This loss is for labels of -1 and +1.")
    out = np.empty((2, truth.size))
    _each_loss(at, theta, truth.reshape(-1), score.reshape(-1), out)
    value, slope = out.reshape(2, *truth.shape)
    return value, slope


@jit
def _each_loss(at: LossAt, theta: Floats, y: Floats, f: Floats, out: Out[Floats]) -> None:
    for i in range(len(y)):
        out[0, i], out[1, i] = at(y[i], f[i], theta)


def loss_plot(name: str, value: Callable[[ArrayLike, ArrayLike], Floats], margin: bool) -> Lines:
    x = np.linspace(-3, 3, 241, dtype=np.float64)
    axis, curve = ("margin y·f", value(1, x)) if margin else ("residual y − f", value(x, 0))
    return Lines(name, axis, "loss", {name: (x, curve)})

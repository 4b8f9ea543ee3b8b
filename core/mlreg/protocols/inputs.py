"""The checks that arrays pass once, where they enter."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mlreg.base.arrays import LARGEST, Array, Floats, is_sparse, read_only
from mlreg.base.errors import InputError
from mlreg.runtime.threads import blocks, parallel, threads

A = TypeVar("A", bound=Array)


def finite(values: ArrayLike, name: str, ndim: int) -> Floats:
    """Finite float64 values in C order, read-only, and not copied if they already are."""
    try:
        given = np.asarray(values)
        if given.dtype.kind in "cmM":
            raise TypeError(f"it holds {given.dtype} values")
        array = np.asarray(given, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a dense array of real numbers ({error}). "
            "For a table with text or gaps, use mlreg.run."
        ) from None
    if array.ndim != ndim:
        shape = "(rows, columns)" if ndim == 2 else "(rows,)"
        raise InputError(f"{name} must have the shape {shape}, not {array.shape}.")
    if not _is_small(array.reshape(-1)) and not (usable := np.abs(array) < LARGEST).all():
        place = np.argwhere(~usable)[0]
        raise InputError(
            f"{name}{place.tolist()} is {array[tuple(place)]}. "
            f"Values must be finite and below {LARGEST:.0e} in size."
        )
    return read_only(array)


def _is_small(flat: Floats) -> bool:
    """One pass at the speed of memory. BLAS's own threads would spin on, and slow the next fit."""

    def check(part: slice) -> bool:
        with np.errstate(all="ignore"):
            return bool(flat[part] @ flat[part] < LARGEST**2)

    if len(flat) < 10_000:
        return check(slice(None))
    with threads():
        return all(parallel(check, blocks(len(flat), max(2**19, len(flat) // 4 + 1))))


def matrix(X: Any) -> Any:
    """Rows, checked: `Floats`, or a `Sparse` if they are sparse."""
    if not is_sparse(X):
        return finite(X, "X", 2)
    from mlreg.base.sparse import Sparse

    return Sparse.of(X)


def one_per_row(values: A, rows: int, name: str) -> A:
    if values.shape != (rows,):
        raise InputError(f"{name} must have one value for each of {rows} rows, not {values.shape}.")
    return values

"""Array types."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

DTYPES: dict[object, type[np.generic]] = {
    Floats: np.float64,
    Ints: np.int64,
    Bools: np.bool_,
}
LARGEST = 1e150  # squares and their sums must stay finite

A = TypeVar("A", bound=Array)


def read_only(array: A) -> A:
    """A view that cannot be written through. The array itself stays as it was."""
    view = array.view()
    view.flags.writeable = False
    return view


def is_sparse(X: object) -> bool:
    """Whether it is one of SciPy's sparse matrices. This does not import SciPy."""
    return hasattr(X, "tocsr")

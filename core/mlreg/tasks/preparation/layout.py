"""The columns of X that the steps make of some variables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlreg.base.arrays import Floats, Ints, is_sparse
from mlreg.base.errors import InputError
from mlreg.io import limits
from mlreg.protocols.inputs import matrix
from mlreg.protocols.model import Columns
from mlreg.tasks.preparation.feature import Feature, described
from mlreg.tasks.preparation.step import Variable, applied

_FOLDS = 5


def laid_out(
    variables: list[Variable], steps: Sequence[str], rows: int
) -> tuple[tuple[Feature, ...], Columns]:
    """`steps` are those that were asked for by name, and X will have up to so many rows."""
    variables = applied(("fill", "encode"), steps, variables)
    features = tuple(map(described, variables))
    origins = tuple(origin for feature in features for origin in feature.origins)
    names = tuple(name for origin in origins for name in origin.names)
    if len(set(names)) < len(names):
        raise InputError("A column is named like a level of another, as in a=b. Rename it.")
    if len(names) * rows > limits.MOST_CELLS:
        raise InputError(
            f"{rows:,} rows × {len(names):,} columns is past the limit of "
            f"{limits.MOST_CELLS:,} cells. Use fewer rows, or --drop columns with many categories."
        )
    scaled = zip(applied(("scale",), steps, variables), features, strict=True)
    pairs = [pair for v, f in scaled for pair in v.scaling or [(0, 1)] * len(f.names)]
    shift, scale = np.array(pairs, np.float64).reshape(len(names), 2).T
    return features, Columns(names=names, shift=shift, scale=scale, origins=origins)


def cross_fitted(
    data: Any, features: Sequence[Feature], values: Mapping[str, Floats], y: Any, fitted: Ints
) -> Any:
    """Training rows, where those that encodings were `fitted` to have values from other folds.

    The features' `values` and the outcomes y are of those rows. Folds keep groups whole.
    """
    units, weights = data.units[fitted], None if data.weights is None else data.weights[fitted]
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS
    X, columns, start = data.X.copy(), data.columns, 0
    for feature in features:
        if feature.uses_outcomes:
            made = feature.out_of_fold(values[feature.name], y, weights, folds)
            own = np.arange(start, start + made.shape[1])
            X = _with_block(X, fitted, own, (made - columns.shift[own]) / columns.scale[own])
        start += len(feature.names)
    return data.changed(X=matrix(X), imputed=True)


def _with_block(X: Any, rows: Ints, columns: Ints, values: Floats) -> Any:
    if not is_sparse(X):
        X[np.ix_(rows, columns)] = values
        return X
    from scipy.sparse import csr_array, hstack

    block = X[:, columns].toarray()
    block[rows] = values
    return hstack([X[:, : columns[0]], csr_array(block), X[:, columns[-1] + 1 :]], "csr")

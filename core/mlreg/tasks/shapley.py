"""Shapley values of a model's scores, against one reference row.

The worth of a set of the file's columns is the score of a row that has its own values in those, and
the reference's in the rest. A column's value is what it adds, on average over all orders of adding.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlreg.base.arrays import Bools, Floats, Ints, is_sparse
from mlreg.protocols.capabilities import Attributing, Contributions
from mlreg.protocols.inputs import matrix
from mlreg.protocols.model import Predictor
from mlreg.runtime.progress import proceed

ORDERS = 16
_ENUMERATED = 8  # columns, up to which every set of them is scored


def mixed(X: Any, other: Any, own: Bools) -> Any:
    """X in the columns that are marked, and `other` in the rest. That may be one dense row."""
    if not is_sparse(X):
        return np.where(own, X, other)
    from scipy.sparse import csr_array, diags_array

    if not is_sparse(other):
        other = csr_array(np.ones((X.shape[0], 1))) @ csr_array(other[None])
    return matrix(X @ diags_array(own * 1.0) + other @ diags_array(~own * 1.0))


def contributions(model: Predictor, X: Floats, reference: Floats, groups: Ints) -> Contributions:
    """For each row, what each group of the columns of X adds to the reference's score.

    They are exact for a model that is `additive` or works them out itself, and for any model of a few
    groups. Otherwise they are the mean over some orders, and still add up to the score.
    """
    if isinstance(model, Attributing) and (own := model.contributions(X, reference, groups)):
        return own

    def worth(taken: Bools) -> Floats:
        proceed(0)
        return model.scores(mixed(X, reference, taken[groups]))

    count = int(groups.max(initial=-1)) + 1
    start = worth(np.zeros(count, bool))
    values = np.zeros((count, *start.shape))
    if model.additive:
        for j in range(count):
            values[j] = worth(np.arange(count) == j) - start
    elif count <= _ENUMERATED:
        _add_all_sets(worth, values)
    else:
        _add_some_orders(worth, start, values)
    return Contributions(values.swapaxes(0, 1), start, model.additive or count <= _ENUMERATED)


def _add_all_sets(worth: Callable[[Bools], Floats], values: Floats) -> None:
    count = len(values)
    for bits in range(2**count):
        score, size = worth(taken := bits >> np.arange(count) & 1 == 1), bits.bit_count()
        if size:
            values[taken] += score / (size * math.comb(count, size))
        if size < count:
            values[~taken] -= score / ((count - size) * math.comb(count, size))


def _add_some_orders(worth: Callable[[Bools], Floats], start: Floats, values: Floats) -> None:
    """Each order comes with its reverse, which makes the effects of pairs of columns exact."""
    rng, count = np.random.default_rng(0), len(values)
    for drawn in (rng.permutation(count) for _ in range(ORDERS // 2)):
        for order in drawn, drawn[::-1]:
            taken, before = np.zeros(count, bool), start
            for j in order:
                taken[j] = True
                after = worth(taken)
                values[j] += (after - before) / ORDERS
                before = after

"""Minimises a convex function of weights that are at least 0 and sum to 1, by the level method.

Each evaluation gives a cut: a linear function, written as its values at the corners, that is nowhere
above the convex one. The cuts' own minimum is a lower bound, and the next weights to try are the
nearest to the best so far at which the cuts promise most of the way to that bound.
"""

import numpy as np

from mlreg import Floats

_AMBITION = 0.6


def lower_bound(cuts: Floats) -> tuple[Floats, Floats]:
    """The weights at which the highest cut is lowest, and the mixture of cuts that proves it."""
    from scipy.optimize import linprog

    count, m = cuts.shape
    cost, bounds = np.r_[np.zeros(m), 1], [*[(0, None)] * m, (None, None)]
    below = np.column_stack([cuts, -np.ones(count)])
    found = linprog(cost, below, np.zeros(count), [[*np.ones(m), 0]], [1], bounds)
    if found.x is None or not found.success:  # any mixture gives a valid bound
        return np.full(m, 1 / m), np.eye(count)[-1]
    return _shares(found.x[:m]), _shares(-found["ineqlin"].marginals)


def level_step(cuts: Floats, best: Floats, corner: Floats) -> Floats:
    """The next weights. `corner` is where the cuts are lowest."""
    from scipy.optimize import nnls

    high, low, m = (cuts @ best).max(), (cuts @ corner).max(), len(best)
    level = high - _AMBITION * (high - low)
    # The shortest step x with G·x ≥ h comes from the residual of one nonnegative least squares.
    G = np.vstack([level - cuts, np.eye(m)])
    h = -G @ best
    G -= G.mean(axis=1, keepdims=True)  # the step sums to 0
    E = np.vstack([G.T, h])
    E /= np.linalg.norm(E, axis=0).clip(1e-300)
    residual = E @ nnls(E, np.eye(m + 1)[m], maxiter=100 * len(G))[0] - np.eye(m + 1)[m]
    return _shares(best - residual[:m] / residual[m]) if residual[m] < -1e-3 else corner


def _shares(values: Floats) -> Floats:
    kept = np.where(values > 1e-12, values, 0)
    return np.asarray(kept / kept.sum())

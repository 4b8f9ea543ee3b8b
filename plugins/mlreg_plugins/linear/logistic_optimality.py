"""What a step of logistic regression proves: how near the optimum is, or that there is none.

A dual point is a table of probabilities q. The gap between it and a fit with probabilities p is

    Σ weight·KL(q‖p) + ½‖E⁻¹g‖²

where g is the gradient with q in place of p. Wherever E is 0, g must be 0. The probabilities that
a linear extrapolation along Newton's step gives are such a q, provided that none is negative.
"""

import math

import numpy as np

from mlreg import Bools, Floats
from mlreg_plugins.solvers.irls import Deviance, Step
from mlreg_plugins.toolkit import OUT_OF_TIME

CURE = " Set a finite C."
ADVICE = {
    "out of time": OUT_OF_TIME,
    "out of precision": "The fit stalled short of tol. Standardise, lower C or raise tol.",
}
_CERTAIN = 1e-7  # a wrong class's probability that no longer counts


def gap(deviance: Deviance, step: Step) -> float:
    """From Newton's step if this is one; else from a step on the intercepts alone."""
    p, M, E, gradient = step.point.probabilities, deviance.M, deviance.E, step.point.gradient
    if step.R is not None:
        change = deviance.scores(step.direction)
        return _divergence(deviance, p, change)[0] + _half_square(E[:, None] * step.direction)
    if not E[1:].all():
        return math.inf
    weighed = p * deviance.weights
    curvature = M @ (np.diag(weighed.sum(axis=1)) - weighed @ p.T) @ M.T
    try:
        shift = np.linalg.solve(curvature, -gradient[0]) @ M
    except np.linalg.LinAlgError:
        return math.inf
    divergence, moved = _divergence(deviance, p, shift[:, None])
    left = gradient + deviance.backpropagated(moved * deviance.weights)
    return divergence + _half_square(left[1:] / deviance.E[1:, None])


def is_near(deviance: Deviance, step: Step, aim: float) -> bool:
    """Whether the gap is within the aim. Most steps can be ruled out without a pass over the rows."""
    gradient, E = step.point.gradient, deviance.E[1:, None]
    if step.R is None and E.all():
        estimate = _half_square(gradient[1:] / E)
    else:
        estimate = -float(np.vdot(gradient, step.direction)) / 2
    return estimate <= aim and gap(deviance, step) <= aim


def _half_square(V: Floats) -> float:
    return float(np.vdot(V, V)) / 2


def _divergence(deviance: Deviance, p: Floats, change: Floats) -> tuple[float, Floats]:
    """Σ weight·KL(q‖p) and q − p, where q extrapolates p along this change of the scores."""
    growth = change - (p * change).sum(axis=0)
    if not growth.min() > -0.5:
        return math.inf, 0 * p
    each = p * ((1 + growth) * np.log1p(growth) - growth)
    return float(each.sum(axis=0) @ deviance.weights), p * growth


def separated(deviance: Deviance, step: Step) -> bool:
    """Whether the fit has every row right, or creeps along a direction that harms no doubtful row."""
    p, rows = step.point.probabilities, np.arange(len(deviance.A))
    own = p[deviance.y, rows]
    if (own > 0.5 + 1e-9).all():
        return True
    fall = -float(np.vdot(step.point.gradient, step.direction))
    if fall > 1e-8 * deviance.weights.mean():
        return False
    change = deviance.scores(step.direction)
    gains = change[deviance.y, rows] - change
    if gains.max() < 0.5:
        return False
    # A far outlier makes the fit creep too. But then ordinary rows move, in their own small way.
    units = _units(deviance.A)
    sizes = np.hypot(1, np.linalg.norm(deviance.A / units[1:], axis=1))
    sizes *= np.linalg.norm(step.direction * units[:, None])
    return not ((gains < -1e-5 * sizes) & (p > _CERTAIN)).any()


def separating_terms(deviance: Deviance, step: Step) -> Bools:
    """The terms along which the weights of a separated fit are growing."""
    sizes = np.linalg.norm(step.direction * _units(deviance.A)[:, None], axis=1)[1:]
    return np.asarray(sizes > 1e-3 * sizes.max(initial=0))


def _units(A: Floats) -> Floats:
    """The constant's size, and each column's usual one, whatever its outliers."""
    return np.array([1, *(np.median(np.abs(column[column != 0])) for column in A.T)])

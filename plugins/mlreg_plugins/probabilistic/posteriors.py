"""The posteriors of linear and logistic regression, as densities.

The columns, and a numeric target, are standardised. On that scale the intercept and each coefficient have
a N(0, 2.5²) prior, and ln σ has a N(0, 2.5²) prior too. Draws are reported in the file's units.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import mlreg
from mlreg import Classification, Floats, InputError, Regression

_PRIOR = 2.5


class Posterior(NamedTuple):
    title: str
    log: Callable[[Floats, Floats], float]
    theta: Floats
    start: Floats
    spread: float
    names: tuple[str, ...]
    report: Callable[[Floats], Floats]
    discrete: bool = False
    conditional: None = None


def of(data: Classification | Regression) -> Posterior:
    from scipy.optimize import minimize

    mean, unit = data.X.mean(axis=0), np.where(np.ptp(data.X, axis=0) > 0, data.X.std(axis=0), 1)
    Z = np.column_stack([np.ones(len(data)), (data.X - mean) / unit])
    shift, scale = data.columns.shift + data.columns.scale * mean, data.columns.scale * unit
    names, p = ("(intercept)", *data.columns.names), Z.shape[1]
    if isinstance(data, Classification):
        if len(data.classes) != 2:
            raise InputError(f"Logistic regression takes two classes; got {len(data.classes)}.")
        title = f"the posterior of logistic regression for {data.classes[1]}"
        log, centre, size = _logistic, 0.0, 1.0
        theta = (Z * data.signs[:, None]).ravel()
    else:
        title = "the posterior of linear regression"
        log, centre, size = _linear, data.y.mean(), data.y.std() or 1
        root = np.asarray(np.linalg.qr(np.column_stack([Z, (data.y - centre) / size]), "r"))
        names, theta = (*names, "(noise deviation)"), np.r_[len(data), root.ravel()]

    def report(draws: Floats) -> Floats:
        slopes = size * draws[..., 1:p] / scale
        intercept = centre + size * draws[..., :1] - slopes @ shift[:, None]
        return np.concatenate([intercept, slopes, size * np.exp(draws[..., p:])], axis=-1)

    def loss(x: Floats) -> float:
        return -log(x, theta)

    mode = minimize(loss, np.zeros(len(names)), method="L-BFGS-B").x
    return Posterior(title, log, theta, mode, 2 / math.sqrt(len(data)), names, report)


@mlreg.jit
def _prior(x: Floats) -> float:
    total = 0.0
    for each in x:
        total -= (each / _PRIOR) ** 2 / 2 + math.log(_PRIOR * math.sqrt(2 * math.pi))
    return total


@mlreg.jit
def _logistic(x: Floats, theta: Floats) -> float:
    """`theta` holds the rows, each times its sign."""
    total, Z = _prior(x), theta.reshape(-1, len(x))
    for i in range(len(Z)):
        margin = 0.0
        for j in range(len(x)):
            margin += Z[i, j] * x[j]
        total += min(margin, 0.0) - math.log1p(math.exp(-abs(margin)))
    return total


@mlreg.jit
def _linear(x: Floats, theta: Floats) -> float:
    """`theta` holds n, and the QR factor R of the rows beside their targets. The last of x is ln σ."""
    R, squares = theta[1:].reshape(-1, len(x)), 0.0
    for i in range(len(R)):
        residual = R[i, -1]
        for j in range(len(x) - 1):
            residual -= R[i, j] * x[j]
        squares += residual**2
    log_normaliser = theta[0] * (x[-1] + math.log(2 * math.pi) / 2)
    return float(_prior(x) - log_normaliser - squares * math.exp(-2 * x[-1]) / 2)

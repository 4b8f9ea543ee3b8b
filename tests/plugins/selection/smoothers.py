"""The simplest learners that offer a smoother matrix or an evidence, in plain NumPy."""

from typing import Annotated

import numpy as np
from scipy.stats import multivariate_normal

import mlreg
from mlreg import Floats, Hat, Learner, Regression, Setting, Shape


def powers(X, degree):
    return np.vander(X[:, 0], degree + 1)


class Curve(mlreg.Predictor):
    w: Annotated[Floats, Shape("terms")]

    def scores(self, X):
        return powers(X, len(self.w) - 1) @ self.w


class Powers(Learner[Regression, Curve], id="powers"):
    """A polynomial in the first column."""

    degree: Annotated[int, Setting("The degree", least=0, search=tuple(range(9)))] = 1

    def fit(self, data):
        if self.degree >= len(data):
            raise mlreg.InputError("The degree must be below the number of rows.")
        return Curve(
            columns=data.columns, w=np.linalg.lstsq(powers(data.X, self.degree), data.y)[0]
        )

    def hat(self, model, data):
        Q = np.linalg.qr(powers(data.X, self.degree))[0]
        return Hat(data.y, model.scores(data.X), (Q * Q).sum(1), lambda: (Q, Q), True)

    def log_evidence(self, model, data):
        """Standard normal coefficients, and noise of standard deviation 0.1."""
        P = powers(data.X, self.degree)
        return multivariate_normal.logpdf(data.y, cov=P @ P.T + 0.01 * np.eye(len(P)))


class Memory(mlreg.Predictor):
    x: Annotated[Floats, Shape("n")]
    y: Annotated[Floats, Shape("n")]
    k: int

    def matrix(self, X):
        return (np.abs(X[:, :1] - self.x).argsort(1).argsort(1) < self.k) / self.k

    def scores(self, X):
        return self.matrix(X) @ self.y


class Neighbours(Learner[Regression, Memory], id="neighbours"):
    """The mean of the nearest targets."""

    k: Annotated[int, Setting("Neighbours", least=1, search=(30, 10, 5, 1))] = 5

    def fit(self, data):
        return Memory(columns=data.columns, x=data.X[:, 0], y=data.y, k=self.k)

    def hat(self, model, data):
        M = model.matrix(data.X)
        return Hat(data.y, M @ data.y, np.diagonal(M), lambda: (M, np.eye(len(M))), False)


@mlreg.hookimpl
def mlreg_components_v1():
    return [Powers, Neighbours]

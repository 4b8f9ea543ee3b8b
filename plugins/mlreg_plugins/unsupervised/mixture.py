"""A fitted mixture of Gaussians."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

import mlreg
from mlreg import Array, Floats, Points, Predictor, Shape, views
from mlreg_plugins.unsupervised import plots
from mlreg_plugins.unsupervised.em import Expectation, Gaussians
from mlreg_plugins.unsupervised.kmeans import weighed
from mlreg_plugins.unsupervised.plots import Scatter


class GmmModel(Predictor, stored_as="mlreg_plugins.Mixture"):
    """`means` and `roots` are as `em` has them, for (x − centre)/unit. A score is a log density."""

    centre: Annotated[Floats, Shape("columns")]
    unit: Annotated[Floats, Shape("columns")]
    shares: Annotated[Floats, Shape("components")]
    means: Annotated[Floats, Shape("components", "columns")]
    roots: Annotated[Floats, Shape("components", "rows", "columns")]
    iterations: int
    collapsed: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(
            len(self.shares) and self.roots.shape[1] in (1, len(self.columns)), "roots is malformed"
        )

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.shares, self.means, self.roots)

    def _expected(self, X: Floats) -> tuple[Floats, Floats]:
        expect, logs, R = (
            Expectation(self.gaussians),
            np.empty(len(X)),
            np.empty((len(X), len(self.shares))),
        )
        for rows in mlreg.blocks(len(X), expect.size):
            logs[rows], own = expect(np.ascontiguousarray(((X[rows] - self.centre) / self.unit).T))
            R[rows] = own.T
        return logs - np.log(self.unit * self.columns.scale).sum(), R

    def scores(self, X: Floats) -> Floats:
        return self._expected(X)[0]

    def log_density(self, X: ArrayLike) -> Floats:
        """In the file's units."""
        return self.scores(self.columns.rows(X))

    def probabilities(self, X: ArrayLike) -> Floats:
        """The responsibilities."""
        return self._expected(self.columns.rows(X))[1]

    def predict(self, X: ArrayLike) -> Array:
        return np.asarray(self.probabilities(X).argmax(axis=1))

    def outputs(self, X: Floats) -> dict[str, Array]:
        logs, R = self._expected(X)
        return {"prediction": R.argmax(axis=1), "log_density": logs}

    def probability_columns(self, X: Floats) -> dict[str, Array]:
        return {f"probability_{k}": own for k, own in enumerate(self.probabilities(X).T)}

    def total(self, data: Points) -> float:
        X, weights = weighed(data)
        return float(weights @ self.scores(X))

    def summary(self, data: Points) -> dict[str, Any]:
        unit = self.unit * self.columns.scale
        covariances = self.gaussians.covariances() * unit * unit[:, None]
        spreads = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)).tolist()
        return {
            "log_likelihood": self.total(data),
            "iterations": self.iterations,
            "weights": {f"component {k}": share for k, share in enumerate(self.shares)},
            "means": plots.by_column(self.centre + self.unit * self.means, data, "component"),
            "standard_deviations": {
                f"component {k}": dict(zip(self.columns.names, own, strict=True))
                for k, own in enumerate(spreads)
            },
        } | ({"covariances": covariances} if len(unit) <= 50 else {})

    def views(self, data: Points) -> Sequence[views.View]:
        plane, covariances = (
            Scatter(data),
            self.gaussians.covariances() * self.unit * self.unit[:, None],
        )
        pairs = enumerate(zip(self.centre + self.unit * self.means, covariances, strict=True))
        rings = {f"component {k}": plane.ellipse(*pair) for k, pair in islice(pairs, 20)}
        points = plane.groups(self.predict(plane.rows.X), "component")
        title = f"Components, to two standard deviations{plane.note}"
        parts = views.Lines(title, plane.names[0], plane.names[1], rings, points=points)
        return [*[parts] * (data.width > 1), *plots.density(self, data)]

"""A fitted sum of products of hinges."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Any

import numpy as np

from mlreg import Floats, Predictor, Regression, Shape
from mlreg.views import HeatMap, View
from mlreg_plugins.smoothers.mars_forward import Hinge, Term, values
from mlreg_plugins.toolkit import effect_plots

_MOST_PAIRS, _GRID = 6, 48  # pictures of interactions, and their cells a side


class MarsModel(Predictor, stored_as="mlreg_plugins.HingeSum"):
    """A term is a product of hinges, each given as its column, its knot and its sign."""

    hinges: tuple[tuple[tuple[int, float, int], ...], ...]
    coefficients: Annotated[Floats, Shape("hinges")]
    intercept: float
    degrees: float  # of freedom that GCV charges for the terms and their knots
    gcv: float
    log_likelihood: float

    def __post_init__(self) -> None:
        super().__post_init__()
        used = (column for term in self.hinges for column, _, _ in term)
        self.require(all(0 <= column < len(self.columns) for column in used), "no such column")

    def _terms(self) -> Iterator[tuple[Term, float]]:
        for hinges, coefficient in zip(self.hinges, self.coefficients.tolist(), strict=True):
            yield tuple(Hinge(*each) for each in hinges), coefficient

    def _sum(self, X: Floats, within: set[int] | None = None) -> Floats:
        """Of all terms, or of those in exactly these columns."""
        total = np.zeros(len(X))
        for term, coefficient in self._terms():
            if within in (None, _columns(term)):
                total += coefficient * values(term, X)
        return total

    def scores(self, X: Floats) -> Floats:
        return self._sum(X) + self.intercept

    def summary(self, data: Regression) -> dict[str, Any]:
        coefficients = {
            "·".join(map(self._written, term)): coefficient
            / math.prod(self.columns.scale[hinge.column] for hinge in term)
            for term, coefficient in self._terms()
        }
        figures = {"terms": len(coefficients) + 1, "gcv": self.gcv, "intercept": self.intercept}
        return figures | {"coefficients": coefficients}

    def _written(self, hinge: Hinge) -> str:
        j, columns = hinge.column, self.columns
        name, knot = columns.names[j], columns.shift[j] + columns.scale[j] * hinge.knot
        if abs(knot) < 1e-14 * abs(columns.shift[j]):  # 0, before it was scaled
            knot = 0.0
        if hinge.sign < 0:
            return f"({knot:.12g} − {name})₊"
        return f"({name} {'+' if knot < 0 else '−'} {abs(knot):.12g})₊"

    def views(self, data: Regression) -> Sequence[View]:
        """Each column's terms alone; then each pair that interacts, with its columns' own terms."""
        groups = [*dict.fromkeys(tuple(sorted(_columns(term))) for term, _ in self._terms())]

        def effect(j: int, x: Floats) -> Floats:
            level = np.average(self._sum(data.X, {j}), weights=data.weights)
            return self._sum(np.broadcast_to(x[:, None], (len(x), data.width)), {j}) - level

        plots = effect_plots(self, data, sorted(g[0] for g in groups if len(g) == 1), effect)
        pairs = islice((group for group in groups if len(group) == 2), _MOST_PAIRS)
        return [*plots, *(self._surface(data, *pair) for pair in pairs)]

    def _surface(self, data: Regression, j: int, k: int) -> HeatMap:
        axes = {c: np.linspace(data.X[:, c].min(), data.X[:, c].max(), _GRID) for c in (j, k)}
        X = np.zeros((_GRID**2, data.width))
        X[:, [j, k]] = np.stack(np.meshgrid(*axes.values()), axis=-1).reshape(-1, 2)
        joint = (self._sum(X, {j}) + self._sum(X, {k}) + self._sum(X, {j, k})).reshape(_GRID, _GRID)
        x, y = (self.columns.names[c] for c in axes)
        xs, ys = (self.columns.shift[c] + self.columns.scale[c] * at for c, at in axes.items())
        return HeatMap(f"Joint effect of {x} and {y}", x, y, xs, ys, joint)


def _columns(term: Term) -> set[int]:
    return {hinge.column for hinge in term}

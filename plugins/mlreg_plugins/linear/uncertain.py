"""Linear models that know how uncertain their coefficients are."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from mlreg import Floats, Regression, Shape
from mlreg.views import View
from mlreg_plugins.linear.models import Affine
from mlreg_plugins.solvers.bands import Banded


class Estimated(Affine):
    """An output's bias and weights have the covariance ZZᵀ, where Z is its slice of `root`.

    A root with no columns says that the covariance is unknown.
    """

    root: Annotated[Floats, Shape("outputs", "parameters", "rank")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(np.size(self.root, 1) == len(self.design) + 1, "root has the wrong length")

    def _root(self) -> Floats | None:
        return self.root[0, 1:] if self.root.size else None

    def standard_errors(self) -> Floats:
        """In the shape of `coefficients`. NaN for one that was not estimated."""
        each = (self.design.in_file_units(Z) for Z in self.root)
        errors = np.array([np.hypot.reduce(Z, axis=1, initial=0) for Z in each]).T
        return np.where((errors > 0) | (self.coefficients() != 0), errors, np.nan)

    def _inference(self, freedom: float, tests: bool = True) -> dict[str, Any]:
        """Standard errors, 95% limits and two-sided p-values, by Student's t."""
        from scipy.special import stdtr, stdtrit

        if not self.root.size:
            return {}
        estimates, errors = self.coefficients(), self.standard_errors()
        half = stdtrit(freedom, 0.975) * errors
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            columns: dict[str, Any] = {"lower_95": estimates - half, "upper_95": estimates + half}
            if tests:
                columns["p_values"] = 2 * stdtr(freedom, -np.abs(estimates) / errors)
        figures = self._tabled(errors, "standard_errors")
        for key, values in columns.items():
            figures |= self._tabled(values, key)
        return figures


class Uncertain(Estimated, Banded):
    def variances(self, X: Floats) -> Floats:
        Z = self.root[0]
        return self.design.mapped(X, lambda A: np.square(Z[0] + A @ Z[1:]).sum(axis=1))

    def views(self, data: Regression) -> Sequence[View]:
        return [*Banded.views(self, data), *Estimated.views(self, data)]


def with_bias(mass: float, means: Floats, root: Floats) -> Floats:
    """For noise of variance 1, the whole root from the weights'. The mean y is independent of them."""
    whole = np.zeros((1, len(root) + 1, root.shape[1] + 1))
    whole[0, 0] = [1 / math.sqrt(mass), *(-means @ root)]
    whole[0, 1:, 1:] = root
    return whole

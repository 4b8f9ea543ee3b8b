"""What row weights mean to a smoother, which must know how many observations it has."""

from typing import Generic, TypeVar

import numpy as np

from mlreg import Classification, Floats, InputError, Rows
from mlreg_plugins.toolkit import row_weights

D = TypeVar("D", bound=Rows)


class Observations(Generic[D]):
    """`data` holds the rows that have weight. They count as `masses` observations, `n` in all.

    For classes, or with `counts`, whole weights count repeated rows. Any others are precisions, and
    leave one observation a row: copies of a number would agree exactly, and pass for a lack of noise.
    """

    def __init__(self, data: D, counts: bool = False) -> None:
        self.data = data = data.without_zero_weights()
        self.weights = row_weights(data)
        counts |= isinstance(data, Classification)
        whole = data.weights is None or (counts and bool((data.weights % 1 == 0).all()))
        self.unit = 1.0 if whole else float(self.weights.mean())
        self.masses = self.weights / self.unit
        self.n = float(self.masses.sum()) if whole else float(len(data))

    @property
    def notes(self) -> tuple[str, ...]:
        if self.n == len(self.data):
            return ()
        return (
            f"Whole weights count as repeated rows, {self.n:,.0f} in all, and more rows are smoothed "
            "less. If the weights are only relative, divide them by their mean.",
        )

    def mean(self, values: Floats) -> Floats:
        """Exact for a constant, which must leave no rounding to be fitted."""
        mean: Floats = values[0] + self.masses @ (values - values[0]) / self.n
        return mean

    def square(self, y: Floats) -> float:
        """The usual squared error of one observation, which makes a tolerance follow y's units."""
        rounding = self.n * (1e-11 * float(np.abs(y).max())) ** 2
        return float(self.mean((y - self.mean(y)) ** 2)) + rounding

    def require_plain_units(self) -> None:
        """For methods that raise a column's range to a power."""
        ranges = np.ptp(self.data.X, axis=0)
        for j in np.flatnonzero((ranges > 1e30) | ((ranges < 1e-30) & (ranges > 0))):
            raise InputError(
                f"The column {self.data.columns.names[j]!r} spans {ranges[j]:.3g}, and its powers "
                "would not fit in float64. Use --scale standard."
            )

"""The fitted form of FIR, ARX, output-error and Box-Jenkins models."""

import math
from typing import Annotated, Any

import numpy as np

from mlreg import Array, Floats, Shape
from mlreg_plugins.signals.dynamics import LinearDynamics
from mlreg_plugins.signals.lags import Lags
from mlreg_plugins.signals.prediction_error import Linearisation, Problem, filtered, monic, slope
from mlreg_plugins.signals.series import Series
from mlreg_plugins.toolkit import ErrorEstimate


class Polynomials(LinearDynamics):
    """y = x + (C/D)·e, where F·x = B·u + a constant, for centred signals. In ARX, `shared`, D is F.

    `theta` is as `prediction_error` orders it, and has the covariance root·rootᵀ, if root has columns.
    """

    na: int
    nb: int
    nc: int
    nd: int
    shared: bool
    theta: Annotated[Floats, Shape("parameters")]
    root: Annotated[Floats, Shape("parameters", "rank")]
    inference: ErrorEstimate | None = None  # None stands for the classical one

    def __post_init__(self) -> None:
        super().__post_init__()
        count = self._linear + self.nc + self.nd + self.na * (not self.shared)
        sound = min(self.na, self.nb, self.nc, self.nd) >= 0 and len(self.outputs) == 1
        self.require(sound and len(self.theta) == count, "theta does not match the orders")

    @property
    def _lags(self) -> Lags:
        return Lags(self.na, self.nb, self.delay)

    @property
    def _linear(self) -> int:
        return self._lags.count(len(self.inputs)) + self.fit_intercept

    def noise_transfer(self) -> tuple[Floats, Floats]:
        """C and D, in order of lag."""
        c, d = np.split(self.theta[self._linear :], [self.nc, self.nc + self.nd])[:2]
        return monic(c), monic(-self.theta[: self.na] if self.shared else -d)

    def transfer(self, output: int = 0, input: int = 0) -> tuple[Floats, Floats]:
        B = self.theta[self.na :][: self.nb * len(self.inputs)].reshape(len(self.inputs), self.nb)
        return np.r_[np.zeros(self.delay), B[input]], monic(-self.theta[: self.na])

    def to_scipy(self, input: int = 0, dt: float = 1.0) -> Any:
        """One input's path as a `scipy.signal.dlti`; with no inputs, the noise's. It has no constant."""
        from scipy.signal import TransferFunction

        both = self.transfer(0, input) if self.inputs else self.noise_transfer()
        numerator, denominator = (np.pad(p, (0, max(map(len, both)) - len(p))) for p in both)
        return TransferFunction(np.trim_zeros(numerator, "f"), denominator, dt=dt)

    def poles(self) -> Array:
        """Of the system; with no inputs, of the noise."""
        return np.roots(self.transfer()[1] if self.inputs else self.noise_transfer()[1])

    def _innovations(self, Z: Floats) -> Floats:
        past = [(self._lags.reach, 0), (0, 0)]
        A = self._lags.matrix(
            np.pad(Z, past, "edge" if self.fit_intercept else "constant"), self.fit_intercept
        )
        r: Floats = Z[:, :1] - A @ self.theta[: self._linear, None]
        if self.shared:
            return r
        C, D = self.noise_transfer()
        return filtered(D, np.convolve(C, monic(-self.theta[: self.na])), r)

    def _coloured(self, e: Floats) -> Floats:
        return filtered(*self.noise_transfer(), e)

    def slope(self, data: Series) -> Linearisation:
        """Measured afresh on the training data."""
        Z = np.hstack([data.y, data.u]) - self.centre
        problem = Problem(Z, self._lags, self.fit_intercept, self.nc, self.nd)
        if self.shared:
            return slope(problem.y - problem.A @ self.theta, problem.A, problem.y)
        return problem.slope(self.theta)

    def _errors(self, data: Series) -> Floats:
        """The errors that were minimised, which allow for the state at the start."""
        Z = np.hstack([data.y, data.u]) - self.centre
        if self.shared:
            return self._innovations(Z)[self.lags :]
        return Problem(Z, self._lags, self.fit_intercept, self.nc, self.nd).errors(self.theta)[
            :, None
        ]

    def _noise_terms(self) -> int:
        return self.na if self.shared else self.nc + self.nd

    def estimates(self) -> dict[str, tuple[float, float]]:
        """Each coefficient in the file's units, with its standard error or NaN."""
        names = self._lags.names(self.outputs[0] if self.shared else "x", self.inputs)
        both = np.column_stack([self.theta, self.root])
        if self.fit_intercept:
            levels = np.repeat(self.centre, [self.na, *[self.nb] * len(self.inputs)])
            both[len(names)] -= levels @ both[: len(names)]
            both[len(names), 0] += self.centre[0]
            names.append("")
        names += [f"e[t-{k + 1}]" for k in range(self.nc)] + [
            f"v[t-{k + 1}]" for k in range(self.nd)
        ]
        errors = np.linalg.norm(both[:, 1:], axis=1)
        pairs = zip(
            both[:, 0].tolist(), np.where(errors > 0, errors, math.nan).tolist(), strict=True
        )
        return dict(zip(names, pairs, strict=False))

    def summary(self, data: Series) -> dict[str, Any]:
        errors, estimates = self._errors(data), self.estimates()
        mean_square = float(np.mean(errors**2))
        figures: dict[str, Any] = {"delay": self.delay} if self.inputs else {}
        figures |= {"samples": len(errors), "mean_squared_residual": mean_square}
        constant = estimates.pop("", None)
        for k, (own, key) in enumerate(
            [("", "coefficients"), ("_standard_error", "standard_errors")]
        ):
            if not k or self.root.size:
                figures |= {f"intercept{own}": constant[k]} if constant else {}
                figures[key] = {name: pair[k] for name, pair in estimates.items()}
        if self.root.size:
            figures |= (self.inference or ErrorEstimate.classical()).figures()
        return figures | super().summary(data)

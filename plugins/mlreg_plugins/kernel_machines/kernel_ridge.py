"""Kernel ridge regression."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mlreg import Regression, Setting
from mlreg_plugins.foundation import Gaussian
from mlreg_plugins.kernel_machines.models import AnyKernel, DualModel, Tol
from mlreg_plugins.kernel_machines.squared_loss import KernelSquares, Solver
from mlreg_plugins.toolkit import target_scale


class KernelRidge(KernelSquares[Regression, DualModel], id="kernel-ridge"):
    """Kernel ridge regression: least squares with a penalty on the function's norm.

    It minimises Σ (y − f(x))² + alpha·‖f‖², which gives f = Kβ with β = (K + alpha·I)⁻¹y. There is
    no intercept, so the fit is drawn towards 0; lssvm is the same with one.
    """

    theorem = (
        "The fit is the LS-SVM's without an intercept at C = 1/alpha, and the mean of a Gaussian "
        "process with covariance k and noise variance alpha."
    )
    formula = r"\min_f\; \sum_i \big(y_i - f(x_i)\big)^2 + \alpha\,\|f\|^2"
    example = "wave"

    alpha: Annotated[
        float,
        Setting(
            "The price of the squared norm",
            least=1e-100,
            most=1e100,
            search=(100, 10, 3, 1, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4),
        ),
    ] = 1.0
    kernel: AnyKernel = Gaussian()
    solver: Solver = "auto"
    tol: Tol = 1e-6

    fit_intercept = False

    @property
    def price(self) -> float:
        return 1 / self.alpha

    @property
    def unit(self) -> float:
        return 2 * self.alpha

    def remarks(self, data: Regression) -> Sequence[str]:
        if abs(np.average(data.y, weights=data.weights)) < target_scale(data.y, data.weights):
            return ()
        return ["The targets lie far from 0, and kernel-ridge has no intercept. lssvm has one."]

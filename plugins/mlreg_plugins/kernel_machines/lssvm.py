"""The least-squares support vector machine."""

from typing import Annotated

from mlreg import Classification, Regression, Setting
from mlreg_plugins.foundation import Gaussian
from mlreg_plugins.kernel_machines.models import AnyKernel, DualModel, Tol
from mlreg_plugins.kernel_machines.squared_loss import KernelSquares, Solver


class Lssvm(KernelSquares[Classification | Regression, DualModel], id="lssvm"):
    """Least-squares SVM: a kernel machine that is one linear system, for classes or numbers.

    For targets y, or labels y = ±1, and f = w·φ(x) + b, it minimises

        P = ½‖w‖² + (C/2)·Σ (y − f(x))²

    With H = K + I/C the solution is f = Kβ + b, where Hβ + b = y and Σβ = 0, and the dual is
    D = yᵀβ − ½βᵀHβ. C is Suykens's γ, and weights multiply a row's C. With several classes each is
    set against the rest, all from one factorisation, and the objectives are their sums.
    """

    theorem = (
        "For a positive semidefinite kernel and Σβ = 0, P − D = (C/2)·‖y − Hβ − b‖². Left out of the "
        "fit, row i has the residual βᵢ / ((H⁻¹)ᵢᵢ − pᵢ²/Σp), where Hp = 1."
    )
    formula = (
        r"\min_{w,b}\; \tfrac12\|w\|^2 + \tfrac{C}{2} \sum_i \big(y_i - w\cdot\phi(x_i) - b\big)^2"
    )
    example = "wdbc"

    C: Annotated[
        float,
        Setting(
            "The price of a squared residual",
            least=1e-100,
            most=1e100,
            search=(0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000, 10_000),
        ),
    ] = 1.0
    kernel: AnyKernel = Gaussian()
    fit_intercept: Annotated[bool, Setting("Fit b, which is not penalised")] = True
    solver: Solver = "auto"
    tol: Tol = 1e-6

    @property
    def price(self) -> float:
        return self.C

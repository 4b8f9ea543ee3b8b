"""What the LS-SVM and kernel ridge regression share: they solve one linear system."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from mlreg import Classifier, Floats, Hat, InputError, NotApplicable, Setting
from mlreg_plugins.kernel_machines import direct, iterative
from mlreg_plugins.kernel_machines.gram import Gram
from mlreg_plugins.kernel_machines.models import DualModel
from mlreg_plugins.kernel_machines.regularised import D, M, Regularised
from mlreg_plugins.kernel_machines.solution import DualSolution
from mlreg_plugins.toolkit import numeric_targets

_DIRECT = 6_000  # rows; K and its factor then take 0.6 GB
_QUICK = 3_000  # rows, up to which leave-one-out is reported unasked

Solver = Annotated[
    Literal["auto", "cholesky", "cg"],
    Setting(f"cg never stores the kernel matrix; auto takes it past {_DIRECT:,} rows"),
]


class KernelSquares(Regularised[D, M]):
    """The loss is ½(y − f)²."""

    if TYPE_CHECKING:
        solver: Solver

    def solve(self, gram: Gram, Y: Floats, near: Sequence[Floats]) -> Sequence[DualSolution]:
        size = min(gram.X.shape) if gram.linear else len(gram)
        if self.solver == "cg" or (self.solver == "auto" and size > _DIRECT):
            return iterative.solve(gram, Y, self.price, self.tol, near)
        return direct.solve(gram, Y, self.price, "Set solver=cg, which does not store it.")

    def terms(self, y: Floats, f: Floats, costs: Floats, alpha: Floats) -> tuple[Floats, Floats]:
        return costs * (y - f) ** 2 / 2, costs * (y - f - alpha / costs) ** 2 / 2

    def hat(self, model: DualModel, data: D) -> Hat:
        gram, Y = Gram(model.learner.kernel, data, self.fit_intercept), numeric_targets(data)
        if len(gram) < len(data):
            raise NotApplicable("some rows have no weight")
        with gram.threads():
            return direct.hat(gram, Y[0] if len(Y) == 1 else Y.T, model.scores(data.X), self.price)

    def log_evidence(self, model: DualModel, data: D) -> float:
        """Of the Gaussian process with this mean, at its best amplitude. Weights are precisions."""
        gram, Y = Gram(model.learner.kernel, data, self.fit_intercept), numeric_targets(data)
        if len(Y) > 1:
            raise NotApplicable("a fit to several classes at once has no likelihood")
        with gram.threads():
            factor = direct.Cholesky.of(gram, self.price, "Choose by --criterion cv.")
            beta, b = factor.solve(y := Y[0, gram.rows])
        misfit = float((y - b) @ beta)
        return factor.log_evidence(misfit, misfit / len(gram))

    def figures(self, model: DualModel, data: D) -> dict[str, Any]:
        figures = super().figures(model, data)
        if data.weights is not None or len(data) > _QUICK or not model.converged:
            return figures
        try:
            y, fitted, leverage, *_ = self.hat(model, data)
        except InputError:  # conjugate gradients can solve what cannot be factorised
            return figures
        figures["effective_parameters"] = float(leverage.sum())
        if leverage.max() < 1 - 1e-8 and data.clusters is None:  # else its like stays in the fit
            errors = ((y - fitted).T / (1 - leverage)).T
            if isinstance(model, Classifier):
                figures["loo_error"] = float(np.mean(model.choice(y - errors) != data.y))
            else:
                figures["loo_mse"] = float(np.mean(errors**2))
        return figures

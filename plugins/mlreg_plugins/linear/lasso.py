"""The lasso."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

import mlreg
from mlreg import Learner, Likelihood, Objectives, Regression, Setting
from mlreg.views import View
from mlreg_plugins.linear.basis import BasisSetting
from mlreg_plugins.linear.centred import CentredProblem
from mlreg_plugins.linear.lasso_solver import LassoSolver, allowed, gap
from mlreg_plugins.linear.models import LinearModel, Tol
from mlreg_plugins.linear.paths import path_plot, penalty_grid
from mlreg_plugins.linear.sparse_lasso import SparseLassoSolver
from mlreg_plugins.toolkit import OUT_OF_TIME, absolute_gap

_USUAL = 1 / 20  # of the alpha that sets every weight to 0
_ADVICE = {
    "out of time": OUT_OF_TIME,
    "out of precision": "float64 cannot reach tol here. Standardise, or raise alpha or tol.",
}


class LassoModel(LinearModel):
    alpha: float

    def summary(self, data: Regression) -> dict[str, Any]:
        figures = {"alpha": self.alpha, "n_nonzero": int(np.count_nonzero(self.weights))}
        return figures | super().summary(data)

    def views(self, data: Regression) -> Sequence[View]:
        if data.columns.sparse:  # a path of so many weights would take longer than the fit
            return super().views(data)
        problem = CentredProblem(self.design, data)
        high, low = _span(problem)
        alphas = np.geomspace(max(high, self.alpha), min(low, self.alpha), 50, dtype=np.float64)
        fits = Lasso()._along(problem, [Lasso(alpha=alpha, tol=1e-6) for alpha in alphas])
        W = np.array([fit.weights[:, 0] for fit in fits])
        return [path_plot(self, self.alpha, alphas, W), *super().views(data)]


class Lasso(Learner[Regression, LassoModel], id="lasso"):
    """The lasso: least squares that sets the weights of needless terms to exactly 0.

    For f = w·φ(x) + b, where φ is the basis, it minimises

        P = Σ weight·(y − f(x))² / 2n + alpha·‖w‖₁

    where n is the total weight. For centred terms A, the dual is D = (y·θ − ½‖θ‖²)/n, over the θ
    with ‖Aᵀθ‖∞ ≤ n·alpha. The residuals, shrunk until they obey that, give one.
    """

    theorem = (
        "Every feasible D is at most every P, and they meet at the optimum. There, a term whose "
        "product with the residuals is below n·alpha in size has the weight 0."
    )
    formula = (
        r"\min_{w,\,b}\ \frac1{2n} \sum_i \big(y_i - w \cdot \varphi(x_i) - b\big)^2"
        r" + \alpha \|w\|_1"
    )
    standardise = True
    weighted = True
    example = "diabetes"

    alpha: Annotated[
        float | None,
        Setting("The price of weights; none is 1/20 of one that allows none", above=0, most=1e150),
    ] = None
    basis: BasisSetting = None
    tol: Tol = 1e-9

    takes_sparse = property(lambda self: self.basis is None)

    def search_space(self, data: Regression) -> dict[str, Sequence[Any]]:
        space = super().search_space(data)
        if self.alpha is None:
            space["alpha"] = penalty_grid(*_span(CentredProblem.of(self.basis, data)), 30)
        return space

    def fit(self, data: Regression) -> LassoModel:
        return next(self.path(data, [self]))

    def path(self, data: Regression, learners: Sequence["Lasso"]) -> Iterator[LassoModel]:
        """Each fit starts from the one before, and they share the products of the terms."""
        for problem, run in CentredProblem.along(learners, data, summed=len(learners) > 3):
            yield from self._along(problem, run)

    @staticmethod
    def _along(problem: CentredProblem, learners: Sequence["Lasso"]) -> Iterator[LassoModel]:
        sparse = problem.columns.sparse
        solver = SparseLassoSolver(problem) if sparse else LassoSolver(problem, len(learners))
        for lasso in learners:
            alpha = lasso.alpha or _USUAL * solver.largest / problem.mass or 1.0
            outcome = solver.solve(alpha * problem.mass, lasso.tol)
            fields = problem.fields(solver.weights())
            model = LassoModel(**fields, alpha=alpha, notes=problem.design.mixing)
            if outcome == "optimal" and solver.is_delicate(lasso.tol):
                primal, dual, tol = lasso._objectives(problem, model)
                outcome = "optimal" if primal - dual <= tol * (1 + primal) else "out of precision"
            if outcome != "optimal":
                model = replace(model, converged=False, notes=(_ADVICE[outcome], *model.notes))
            yield model

    def objectives(self, model: LassoModel, data: Regression) -> Objectives:
        return self._objectives(CentredProblem(model.design, data), model)

    @mlreg.threads()
    def _objectives(self, problem: CentredProblem, model: LassoModel) -> Objectives:
        n, w, (residuals, miss) = problem.mass, model.weights[:, 0], problem.residuals(model)
        penalty, rss = (self.alpha or model.alpha) * n, float(np.vdot(residuals, residuals))
        primal, found = gap(w, residuals[:, 0] @ problem.A, rss, penalty)
        most = allowed(primal, problem.total, self.tol)
        return absolute_gap((primal + miss / 2) / n, (found + miss / 2) / n, most / n)

    def likelihood(self, model: LassoModel, data: Regression) -> Likelihood:
        """The count of non-zero weights is unbiased for the fit's degrees of freedom."""
        terms = int(np.count_nonzero(model.weights))
        return CentredProblem(model.design, data).likelihood(model, terms)


def _span(problem: CentredProblem) -> tuple[float, float]:
    """From the alpha that allows no weight, to one that is nearly least squares."""
    high = float(np.abs(problem.Y.T @ problem.A).max()) / problem.mass or 1.0
    return high, high * (1e-4 if len(problem.A) > 2 * len(problem.design) else 1e-2)

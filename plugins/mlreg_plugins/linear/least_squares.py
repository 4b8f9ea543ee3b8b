"""Least squares."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np

import mlreg
from mlreg import (
    Classification,
    Floats,
    Hat,
    InputError,
    Ints,
    Learner,
    Likelihood,
    NotApplicable,
    Objectives,
    Regression,
    Shape,
)
from mlreg_plugins.linear.basis import BasisSetting
from mlreg_plugins.linear.centred import PRECISIONS, TOL, Centred, gaussian
from mlreg_plugins.linear.design import Design
from mlreg_plugins.linear.models import Affine, AffineClassifier
from mlreg_plugins.linear.tally import Tally
from mlreg_plugins.linear.uncertain import Uncertain, with_bias
from mlreg_plugins.solvers.gaps import within
from mlreg_plugins.solvers.least_squares import Solved

_ILL_CONDITIONED = 1e9


class Tallied(Affine):
    tally: Tally

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(len(self.tally.means) == len(self.design) + len(self.bias), "wrong tally")


class LeastSquaresModel(Tallied, Uncertain):
    """`kept` holds the terms that were fitted. Each of the others repeats earlier ones."""

    kept: Annotated[Ints, Shape("fitted", below="design")]

    def summary(self, data: Regression) -> dict[str, Any]:
        from scipy.special import fdtrc

        tally, terms = self.tally, len(self.kept)
        rss, total = tally.misfit(self.weights), tally.misfit(0 * self.weights)
        left = rss / total if total else math.nan
        figures = super().summary(data) | {"rank": terms + 1, "r_squared": 1 - left}
        if not self.freedom:
            return figures
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            f = np.divide(max(total - rss, 0) * self.freedom, rss * terms)
        return (
            figures
            | self._inference(self.freedom)
            | {
                "adjusted_r_squared": 1 - left * (self.freedom + terms) / self.freedom,
                "residual_standard_deviation": self.noise,
                "degrees_of_freedom": int(self.freedom),
                "f_statistic": float(f),
                "f_p_value": float(fdtrc(terms, self.freedom, f)),
                "log_likelihood": gaussian(rss, total, tally.rows, tally.log_weights, terms).log,
            }
        )


class LeastSquaresClassifier(Tallied, AffineClassifier):
    pass


Fit = LeastSquaresModel | LeastSquaresClassifier


class LeastSquares(Learner[Regression | Classification, Fit], id="least-squares"):
    """Least squares: the best straight fit, with standard errors.

    For f = w·φ(x) + b, where φ is the basis, it minimises

        RSS = Σ weight·(y − f(x))²

    by an orthogonal factorisation of the centred terms. A term that repeats earlier ones is named
    and left out. As a classifier it fits +1 for a class and −1 for the rest.
    """

    theorem = (
        "Gauss-Markov: if y is linear in the terms but for uncorrelated noise of even variance, no "
        "unbiased linear estimate of w varies less. If the noise is normal too, each estimate's "
        "error over its standard error follows Student's t."
    )
    formula = r"\min_{w,\,b}\ \sum_i \big(y_i - w \cdot \varphi(x_i) - b\big)^2"
    weighted = True
    holdout = 0
    example = "diabetes"
    same_in_pieces: ClassVar[dict[str, Any]] = {}
    cumulative = None

    basis: BasisSetting = None

    @mlreg.threads()
    def fit(self, data: Regression | Classification) -> Fit:
        if isinstance(data, Classification):
            data.require_two_classes()
        problem = Centred.of(self.basis, data, summed=True)
        solved = problem.solve()
        return self._model(problem.design, data, Tally.of(problem, solved), solved)

    @mlreg.threads()
    def update(self, model: Fit, data: Regression | Classification) -> Fit:
        """The exact fit to all rows so far, with the basis of the first."""
        if isinstance(model, LeastSquaresClassifier) != isinstance(data, Classification):
            raise InputError("The new rows are of another task than the model's.")
        data = data.matching(model)
        tally = model.tally + Tally.of(Centred(model.design, data))
        return self._model(model.design, data, tally, tally.solve(model.design))

    def _model(
        self, design: Design, data: Regression | Classification, tally: Tally, solved: Solved
    ) -> Fit:
        root, (means, level) = solved.root(), np.split(tally.means, [len(design)])
        notes, W = _notes(design, tally.rows, solved, root), solved.weights
        fields: dict[str, Any] = {"columns": data.columns, "design": design, "tally": tally}
        fields |= {"weights": W, "bias": level - means @ W}
        if isinstance(data, Classification):
            return LeastSquaresClassifier(**fields, classes=data.classes, notes=tuple(notes))

        freedom = max(tally.rows - len(solved.kept) - 1, 0)
        noise = math.sqrt(tally.misfit(W) / freedom) if freedom else 0.0
        if not freedom:
            notes.append("The fit passes through every row, so it has no standard errors.")
        elif data.weights is not None:
            notes.append(PRECISIONS)
        return LeastSquaresModel(
            **fields,
            kept=solved.kept,
            root=noise * with_bias(tally.mass, means, root)
            if freedom
            else np.empty((1, len(root) + 1, 0)),
            noise=noise,
            freedom=freedom,
            notes=tuple(notes),
        )

    def objectives(self, model: Fit, data: Regression | Classification) -> Objectives:
        """The dual point is what is left of the residuals once every term is projected out."""
        problem = Centred(model.design, data)
        if model.tally.rows > len(problem.Y):
            raise NotApplicable("the model has also learned from other rows")
        solved = problem.squares.solve()
        whole = len(solved.kept) == len(model.design)
        if not whole or _condition(solved, solved.root()) > _ILL_CONDITIONED:
            raise NotApplicable("some terms repeat others, or too nearly for float64 to tell")
        residuals, miss = problem.residuals(model)
        gap = solved.excess(problem.A.T @ residuals) + miss
        return within(problem.rss(model), gap, TOL * problem.total)

    def hat(self, model: Fit, data: Regression | Classification) -> Hat:
        problem = Centred(model.design, data)
        return problem.hat(model, problem.A @ problem.squares.solve().root())

    def likelihood(self, model: Fit, data: Regression | Classification) -> Likelihood:
        if isinstance(model, LeastSquaresClassifier):
            raise NotApplicable("least squares gives classes no likelihood; logistic does")
        return Centred(model.design, data).likelihood(model, len(model.kept))


def _condition(solved: Solved, root: Floats) -> float:
    """The most that the other terms inflate a term's standard error."""
    lengths = np.hypot.reduce(solved.R, axis=0, initial=0)
    return float(np.linalg.norm(root[solved.kept] * lengths[:, None], axis=1).max(initial=1))


def _notes(design: Design, rows: int, solved: Solved, root: Floats) -> list[str]:
    notes = design.deficiency(solved.kept, rows)
    if (condition := _condition(solved, root)) > _ILL_CONDITIONED:
        notes.append(
            f"The terms are nearly dependent: rounding may cost the coefficients "
            f"{math.log10(condition):.0f} of their 16 digits. Use fewer terms, or ridge."
        )
    return notes

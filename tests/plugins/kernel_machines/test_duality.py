"""Duality for the LS-SVM, SVR, the one-class SVM and the kernel machine."""

from dataclasses import replace

import cvxpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

import mlreg
from mlreg_plugins.solvers import loss_tangents
from mlreg_plugins.toolkit.score_functions import KernelExpansion
from support import PSD_KERNELS, certificate, column, measured, noisy, ran

kernels, seeds = st.sampled_from(PSD_KERNELS), st.integers(0, 99)
LOSSES = {
    "squared-loss": lambda y, f: cvxpy.square(y - f),
    "absolute-loss": lambda y, f: cvxpy.abs(y - f),
    "huber-loss": lambda y, f: cvxpy.huber(y - f, 1.35) / 2,
    "epsilon-loss": lambda y, f: cvxpy.pos(cvxpy.abs(y - f) - 0.1),
    "pinball-loss": lambda y, f: cvxpy.abs(y - f) / 2,
    "hinge-loss": lambda y, f: cvxpy.pos(1 - cvxpy.multiply(y, f)),
    "squared-hinge-loss": lambda y, f: cvxpy.square(cvxpy.pos(1 - cvxpy.multiply(y, f))),
    "logistic-loss": lambda y, f: cvxpy.logistic(-cvxpy.multiply(y, f)),
    "exponential-loss": lambda y, f: cvxpy.exp(-cvxpy.multiply(y, f)),
}


def gram(run):
    return run.model.learner.kernel.tile(run.train.X, run.train.X)


def moved(run, alpha, bias):
    """The run with a model made from another α on all rows."""
    [found], X = run.model.solutions, run.train.X
    form = {"weights": alpha @ X}
    if isinstance(found.function, KernelExpansion):
        form = {"weights": alpha, "centres": X}
    function = replace(found.function, bias=bias, **form)
    found = replace(found, function=function, dual=alpha, support=np.arange(len(X)))
    return replace(run, model=replace(run.model, solutions=(found,)))


def generic_optimum(K, cost, intercept=True):
    """The least ½‖w‖² + cost(w·φ, b), on explicit features."""
    values, vectors = np.linalg.eigh(K)
    w, b = cvxpy.Variable(len(K)), cvxpy.Variable() if intercept else 0
    total = cvxpy.sum_squares(w) / 2 + cost((vectors * np.sqrt(values.clip(0))) @ w, b)
    return cvxpy.Problem(cvxpy.Minimize(total)).solve(cvxpy.CLARABEL)


def centred(alpha):
    sides = np.array([-alpha[alpha < 0].sum(), alpha[alpha > 0].sum()])
    return alpha * sides.min() / sides[(alpha > 0).astype(int)].clip(1e-300)


def assert_weak_duality(run, other, primal, dual):
    assert other.objectives[:2] == pytest.approx((primal, dual), rel=1e-9, abs=1e-9)
    assert max(dual, run.objectives.dual) <= min(primal, run.objectives.primal) + 1e-9


@given(measured(), kernels, st.sampled_from([0.01, 1, 100]), seeds, st.floats(-3, 3))
@settings(max_examples=50)
def test_lssvm_and_svr_at_random_feasible_points(data, kernel, C, seed, b):
    y = data[1]
    beta = centred(np.random.default_rng(seed).uniform(-C, C, len(y)))
    run = ran("lssvm", mlreg.Regression(*data), kernel=kernel, C=C)
    K = gram(run)
    half, r = beta @ K @ beta / 2, y - K @ beta - b
    dual = y @ beta - half - beta @ beta / (2 * C)
    assert_weak_duality(run, moved(run, beta, b), half + C / 2 * r @ r, dual)

    run = ran("svr", run.train, kernel=kernel, C=C, epsilon=0.3)
    primal = half + C * np.maximum(0, np.abs(r) - 0.3).sum()
    assert_weak_duality(run, moved(run, beta, b), primal, y @ beta - 0.3 * abs(beta).sum() - half)


@given(measured(), st.sampled_from(PSD_KERNELS[1:]), st.floats(0.05, 1), seeds, st.floats(-1, 2))
@settings(max_examples=50)
def test_one_class_at_random_feasible_points(data, kernel, nu, seed, rho):
    run, n = ran("one-class-svm", mlreg.Points(data[0]), kernel=kernel, nu=nu), len(data[0])
    tilt = np.random.default_rng(seed).uniform(size=n)
    alpha = (1 + (tilt - tilt.mean()) * min(1, 1 / nu - 1) * 0.9) / n
    alpha = np.minimum(alpha, 1 / (nu * n))
    f = gram(run) @ alpha
    primal = alpha @ f / 2 - rho + np.maximum(0, rho - f).sum() / (nu * n)
    assert_weak_duality(run, moved(run, alpha, -rho), primal, -alpha @ f / 2)


@given(
    measured(30),
    st.sampled_from(["lssvm", "svr"]),
    kernels,
    st.sampled_from([1e-6, 0.1, 1, 1e3, 1e5]),
    st.sampled_from([1e-9, 1, 1e9]),
)
@settings(max_examples=150)
def test_strong_duality_with_repeats_extreme_c_and_any_units(data, id, kernel, C, unit):
    C *= unit if id == "svr" else 1
    run = ran(id, mlreg.Regression(data[0], data[1] * unit), kernel=kernel, C=C)
    found = certificate(run, "duality-gap")
    assert run.model.converged and found.status == "holds"
    allowed = run.learner.tol + 2e-15  # for the rounding of the two objectives
    assert found.limit == pytest.approx(allowed * run.objectives.primal, rel=1e-9, abs=0)


@given(measured(30), st.sampled_from(PSD_KERNELS[1:]), st.sampled_from([1e-9, 0.1, 0.25, 0.9, 1]))
def test_nu_lies_between_the_shares_of_outliers_and_support_vectors(data, kernel, nu):
    X = data[0]
    run = ran("one-class-svm", mlreg.Points(X), kernel=kernel, nu=nu)
    assert run.model.converged and certificate(run, "duality-gap").status == "holds"
    assert np.mean(run.model.predict(X) == "outlier") <= nu
    assert nu <= len(run.model.solutions[0].support) / len(X)


def test_witness_both_shares_approach_nu():
    X = noisy(1000, 2)[0]
    figures = ran("one-class-svm", data := mlreg.Points(X), nu=0.2).model.summary(data)
    assert 190 <= figures["n_outliers"] <= 200 <= figures["n_support"] <= 210


@given(measured(), kernels, st.sampled_from([0.1, 1, 10]), seeds)
@settings(max_examples=20)
def test_the_optimum_is_a_generic_solvers(data, kernel, C, seed):
    X, y = data
    w = np.random.default_rng(seed).uniform(0.2, 2, len(y))
    rows, points = mlreg.Regression(X, y, weights=w), mlreg.Points(X + 4, weights=w)
    for id, task, own, cost in [
        ("lssvm", rows, {"C": C}, lambda f, b: C / 2 * w @ cvxpy.square(y - f - b)),
        (
            "svr",
            rows,
            {"C": C, "epsilon": 0.1},
            lambda f, b: C * w @ LOSSES["epsilon-loss"](y, f + b),
        ),
        (
            "one-class-svm",
            points,
            {"nu": 0.4},
            lambda f, b: b + w @ cvxpy.pos(-b - f) / (0.4 * w.sum()),
        ),
    ]:
        run = ran(id, task, kernel=kernel, tol=1e-8, **own)
        optimum = generic_optimum(gram(run), cost)
        assert run.objectives[:2] == pytest.approx((optimum, optimum), rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@given(measured(), kernels, st.sampled_from([0.01, 1, 100]), st.booleans(), seeds)
@settings(max_examples=10)
def test_any_convex_loss_reaches_a_generic_solvers_optimum(loss, data, kernel, C, intercept, seed):
    X, y = data
    w = np.random.default_rng(seed).uniform(0.2, 2, len(y))
    task = mlreg.Regression(X, y, weights=w)
    if mlreg.get(loss).margin:
        y = np.where(np.arange(len(y)) == 0, -1.0, np.where(y >= y[-1], 1.0, -1.0))
        task = mlreg.Classification(X, y, weights=w)
    run = ran("kernel-machine", task, kernel=kernel, loss=loss, C=C, fit_intercept=intercept)
    assert run.model.converged and certificate(run, "duality-gap").status == "holds"
    optimum = generic_optimum(gram(run), lambda f, b: C * w @ LOSSES[loss](y, f + b), intercept)
    assert run.objectives[:2] == pytest.approx((optimum, optimum), rel=3e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("loss", "conjugate"),
    [
        ("hinge-loss", lambda a: -a),
        ("logistic-loss", lambda a: xlogy(a, a) + xlogy(1 - a, 1 - a)),
        ("exponential-loss", lambda a: xlogy(a, a) - a),
        ("squared-hinge-loss", lambda a: a * a / 4 - a),
        ("epsilon-loss", lambda a: 0.1 * a - a),
    ],
)
@given(st.floats(0, 1), st.floats(-20, 20))
def test_tangents_give_the_textbook_conjugate(loss, conjugate, a, f):
    """ℓ*(−a) for y = 1. Witness: no slope of these losses is −a for a < −1."""
    loss, one = mlreg.get(loss), np.ones(1)
    exact = float(loss.value(1, f)) + conjugate(a) + a * f
    assert loss_tangents.slack(loss, one, f * one, one, a * one)[0] == pytest.approx(
        exact, 1e-9, 1e-9
    )
    assert loss_tangents.slack(loss, one, f * one, one, (-1.001 - a) * one)[0] == np.inf


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize("id", ["lssvm", "kernel-ridge", "svr", "kernel-machine", "one-class-svm"])
def test_witness_a_perturbed_solution_is_rejected_in_any_units(id, kernel, unit):
    X, y = noisy(80)
    data = mlreg.Regression(X, unit * (y + X[:, 0]))
    if id == "one-class-svm":
        data = mlreg.Points((X + 3) * unit)
    run = ran(id, data, kernel=kernel)
    [found] = run.model.solutions
    alpha, bias = found.alpha(80), found.function.bias
    assert certificate(run, "duality-gap").status == "holds"
    assert certificate(moved(run, alpha, bias), "duality-gap").status == "holds"
    shift = 0.3 * (abs(bias) if id == "one-class-svm" else unit)
    for forged in moved(run, alpha, bias + shift), moved(run, 0.8 * alpha, bias):
        assert certificate(forged, "duality-gap").status == "violated"


@pytest.mark.parametrize("id", ["lssvm", "svr", "kernel-machine"])
def test_a_dual_point_that_is_not_feasible_proves_nothing(id):
    X, y = noisy(80)
    own = {"loss": "absolute-loss"} if id == "kernel-machine" else {}
    run = ran(id, mlreg.Regression(X, y), **own, C=0.1)
    [found] = run.model.solutions
    alpha, bias = found.alpha(80), found.function.bias
    assert moved(run, alpha - 1e-9 * (alpha > 0), bias).objectives.dual == -np.inf
    assert (moved(run, alpha * 1.0001, bias).objectives.dual == -np.inf) == (id != "lssvm")
    for other in {"train": mlreg.Regression(X[::-1], y)}, {"learner": replace(run.learner, C=9)}:
        assert certificate(replace(run, **other), "duality-gap").status == "violated"


def test_worked_values():
    data = mlreg.Classification(column(-1, 1), [-1, 1])
    run = ran("lssvm", data, kernel="linear", C=1, fit_intercept=False)
    assert run.model.solutions[0].dual == pytest.approx([-1 / 3, 1 / 3])
    assert run.model.summary(data)["coefficients"] == {"x1": pytest.approx(2 / 3)}
    for C, w, P in (0.5, 1, 0.5), (0.25, 0.5, 3 / 8):
        run = ran("kernel-machine", data, kernel="linear", loss="hinge-loss", C=C)
        assert run.model.summary(data)["coefficients"] == {"x1": pytest.approx(w)}
        assert run.objectives[:2] == pytest.approx((P, P))
    for loss, best in ("squared-loss", 4), ("absolute-loss", 2):
        run = ran("kernel-machine", mlreg.Regression(column(0, 0, 0), [1, 2, 9]), loss=loss)
        assert run.model.predict([[0]]) == pytest.approx([best])

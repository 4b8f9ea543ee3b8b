"""Duality for COSSO and multiple kernel learning, and the two kernels' identities."""

import math
from dataclasses import replace
from itertools import combinations

import cvxpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlreg
from support import PSD_KERNELS, certificate, column, fitted, labelled, noisy

kernels = st.sampled_from([*PSD_KERNELS, "spline-kernel", "anova-kernel"])
seeds = st.integers(0, 99)


def cosso(X, y, **settings):
    learner, data = mlreg.get("cosso", **settings), mlreg.Regression(X, y)
    return mlreg.Run(learner, learner.fit(data), data)


@st.composite
def measured(draw):
    X, _ = draw(labelled())
    return X, np.array(draw(st.lists(st.integers(-5, 5), min_size=len(X), max_size=len(X))), float)


def root(K):
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(values.clip(0))


@given(measured(), kernels, st.booleans(), st.booleans(), st.sampled_from([None, 0.01, 0.3]))
@settings(max_examples=30)
def test_cosso_reaches_a_generic_solvers_optimum(data, kernel, interactions, adaptive, alpha):
    (X, y), n = data, len(data[1])
    run = cosso(X, y, kernel=kernel, interactions=interactions, adaptive=adaptive, alpha=alpha)
    H = np.eye(n) - 1 / n
    grams = [H @ mlreg.get(kernel).adapted(x).tile(x, x) @ H for x in X.T[:, :, None]]
    fit, penalty = cvxpy.Variable(), 0
    for effect in run.model.effects:
        w = cvxpy.Variable(n)
        fit += root(math.prod(grams[j] for j in effect.columns)) @ w
        penalty += effect.price * cvxpy.norm(w)
    best = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(y - fit) / (2 * n) + penalty)).solve()
    assert run.model.converged and certificate(run, "duality-gap").status == "holds"
    assert run.objectives.dual - 1e-6 <= best <= run.objectives.primal + 1e-6


def shaken(run, rng, size):
    effects = (
        replace(e, weights=e.weights * rng.normal(1, size, len(e.weights)))
        for e in run.model.effects
    )
    return replace(run, model=replace(run.model, effects=tuple(effects)))


@given(measured(), kernels, seeds, st.floats(-3, 3))
@settings(max_examples=40)
def test_cosso_weak_duality_at_random_models(data, kernel, seed, intercept):
    run = cosso(*data, kernel=kernel, alpha=0.05)
    other = shaken(run, np.random.default_rng(seed), 0.5)
    other = replace(other, model=replace(other.model, intercept=intercept)).objectives
    assert max(other.dual, run.objectives.dual) <= min(other.primal, run.objectives.primal) + 1e-9


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_witness_a_shaken_cosso_is_rejected_in_any_units(unit):
    X, y = mlreg.get("additive", rows=80, columns=5).draw(np.random.default_rng(0))
    run, plain = cosso(X, unit * y), cosso(X, y)
    assert run.model.predict(X) / unit == pytest.approx(plain.model.predict(X), rel=1e-6)
    assert certificate(run, "duality-gap").status == "holds"
    other = shaken(run, np.random.default_rng(0), 0.01)
    assert certificate(other, "duality-gap").status == "violated"


def test_witness_all_effects_are_zero_exactly_from_the_critical_alpha():
    X, y = mlreg.get("additive", rows=60, columns=4).draw(np.random.default_rng(0))
    H, kernel = np.eye(60) - 1 / 60, mlreg.get("polynomial", gamma=1)
    grams = [H @ kernel.tile(x, x) @ H for x in X.T[:, :, None]]
    critical = max(math.sqrt(y @ K @ y / (K.trace() / 60)) for K in grams) / 60
    above, below = (
        cosso(X, y, kernel=kernel, adaptive=False, alpha=critical * f).model for f in (1.001, 0.999)
    )
    assert (len(above.kept), len(below.kept)) == (0, 1)


@given(labelled(), kernels, st.booleans(), st.sampled_from([0.1, 1, 30]))
@settings(max_examples=30)
def test_mkl_reaches_a_generic_solvers_optimum(data, kernel, per_column, C):
    X, y = data
    run = fitted("mkl", X, y, kernel=kernel, per_column=per_column, C=C, tol=1e-4)
    H, f, norms = np.eye(len(y)) - 1 / len(y), cvxpy.Variable(), 0
    for each in run.model.machines[0].candidates:
        own = X if each.column is None else X[:, [each.column]]
        if (K := H @ each.kernel.tile(own, own) @ H).trace() > 1e-9:
            w = cvxpy.Variable(len(y))
            f, norms = f + root(K * len(y) / K.trace()) @ w, norms + cvxpy.norm(w)
    hinge = cvxpy.sum(cvxpy.pos(1 - cvxpy.multiply(y, f)))
    best = cvxpy.Problem(cvxpy.Minimize(cvxpy.square(norms) / 2 + C * hinge)).solve(cvxpy.CLARABEL)
    assert run.model.converged and certificate(run, "duality-gap").status == "holds"
    assert run.objectives.dual <= best * (1 + 1e-6) and best <= run.objectives.primal * (1 + 1e-6)


def remade(run, **changes):
    machine = replace(run.model.machines[0], **changes)
    return replace(run, model=replace(run.model, machines=(machine,)))


@given(labelled(), kernels, seeds, st.sampled_from([1e-4, 1, 1e4]))
@settings(max_examples=40)
def test_mkl_weak_duality_at_random_feasible_points(data, kernel, seed, C):
    (X, y), rng = data, np.random.default_rng(seed)
    run = fitted("mkl", X, y, kernel=kernel, C=C)
    assert certificate(run, "duality-gap").status == "holds"
    alpha = rng.uniform(0, C, len(y))
    alpha *= min(alpha[y < 0].sum(), alpha[y > 0].sum()) / ((y[:, None] == y) @ alpha)
    weights = rng.dirichlet(np.ones(len(run.model.machines[0].weights)))
    other = remade(run, alpha=alpha, centres=X, beta=alpha * y, weights=weights).objectives
    assert np.isfinite(other.dual)
    least = min(other.primal, run.objectives.primal)
    assert max(other.dual, run.objectives.dual) <= least * (1 + 1e-9)


@pytest.mark.parametrize("C", [1e-9, 1])
def test_witness_other_weights_or_another_dual_point_are_rejected(C):
    run = fitted("mkl", *noisy(60), C=C, per_column=True)
    machine = run.model.machines[0]
    assert certificate(run, "duality-gap").status == "holds"
    wrong = [{"alpha": machine.alpha * 0.9}, {"alpha": machine.alpha * 1.1}, {"bias": 3.0}]
    for change in wrong + [{"weights": np.full(10, 0.1)}] * (C == 1):
        assert certificate(remade(run, **change), "duality-gap").status == "violated"


@given(
    st.floats(-1, 2), st.sampled_from([1, 30]), st.lists(st.integers(-3, 3), min_size=5, max_size=5)
)
@settings(max_examples=30)
def test_the_spline_kernel_reproduces_functions_that_go_on_straight(x, bend, coefficients):
    f, t = np.polynomial.Polynomial(coefficients), np.linspace(0, 1, 1001)
    k = mlreg.get("spline-kernel", bend=bend).tile(column(x), t[:, None])[0]
    bent = np.diff(k, 2) / 1e-6
    bent = np.r_[2 * bent[0] - bent[1], bent, 2 * bent[-1] - bent[-2]]
    inner = np.trapezoid(k, t) * f.integ()(1) + (k[-1] - k[0]) * (f(1) - f(0))
    inner += np.trapezoid(bent * f.deriv(2)(t), t) / bend
    end = min(max(x, 0), 1)
    assert inner == pytest.approx(f(end) + (x - end) * f.deriv()(end), abs=0.02)


def test_the_spline_kernel_is_wahbas_in_any_units():
    s = np.r_[0, np.random.default_rng(0).random(9), 1][:, None]
    u, B2 = abs(s - s.T), s * s - s + 1 / 6
    K = 1 + (s - 0.5) * (s.T - 0.5) + B2 * B2.T / 4 - (u**4 - 2 * u**3 + u * u - 1 / 30) / 24
    X = np.hstack([s * 1e-9, 1000 + s])
    assert mlreg.get("spline-kernel", bend=1).adapted(X).tile(X, X) == pytest.approx(K * K, 1e-11)


@given(labelled(), kernels, st.integers(1, 4))
@settings(max_examples=40)
def test_the_anova_kernel_sums_over_all_sets_of_columns(data, base, degree):
    X = data[0]
    kernel = mlreg.get("anova-kernel", base=base, degree=degree).adapted(X)
    each = [kernel.base.tile(x, x) for x in X.T[:, :, None]]
    sizes = range(1, min(degree, len(each)) + 1)
    K = sum(np.mean([math.prod(some) for some in combinations(each, d)], axis=0) for d in sizes)
    assert kernel.tile(X, X) == pytest.approx(K)

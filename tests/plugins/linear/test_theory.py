"""The theorems behind the linear family, each with a witness."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import mlreg
from mlreg import Classification, Regression, Run
from support import certificate, fitted, labelled, noisy

seeds = st.integers(0, 10**6)
alphas = st.sampled_from([1e-3, 0.1, 1.0, 30.0])


@st.composite
def regressions(draw):
    """Small whole numbers, so that rows and columns repeat, and columns may outnumber rows."""
    rng, n, p = (
        np.random.default_rng(draw(seeds)),
        draw(st.integers(3, 12)),
        draw(st.integers(1, 7)),
    )
    X, y = rng.integers(-2, 3, (n, p)), rng.integers(-5, 6, n)
    return Regression(X, y, weights=rng.integers(1, 4, n) if draw(st.booleans()) else None)


def primal(id, data, alpha, w, b):
    weights = np.ones(len(data)) if data.weights is None else data.weights
    rss = weights @ (data.y - data.X @ w - b) ** 2
    return (
        rss / 2 / weights.sum() + alpha * np.abs(w).sum() if id == "lasso" else rss + alpha * w @ w
    )


@pytest.mark.parametrize("id", ["lasso", "ridge"])
@given(regressions(), alphas, seeds)
def test_no_dual_value_is_above_any_primal_value(id, data, alpha, seed):
    learner, rng = mlreg.get(id, alpha=alpha), np.random.default_rng(seed)
    model = learner.fit(data)
    assert certificate(Run(learner, model, data), "duality-gap").status == "holds"
    b, *w = model.coefficients()[:, 0]
    best = primal(id, data, alpha, np.array(w), b)
    assert learner.objectives(model, data).primal == pytest.approx(best, abs=1e-12)
    for size in 1e-3, 1:
        other = replace(model, weights=model.weights + rng.normal(0, size, model.weights.shape))
        found = learner.objectives(other, data)
        assert found.dual - 1e-9 <= best <= found.primal + 1e-9


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("id", ["least-squares", "ridge", "lasso", "bayesian-linear"])
@pytest.mark.parametrize("part", ["weights", "bias"])
def test_a_perturbed_fit_is_rejected_in_any_units(id, unit, part):
    X, _ = noisy(50)
    learner, data = mlreg.get(id), Regression(X, unit * (X[:, 0] + np.sin(9 * X[:, 1])))
    model = learner.fit(data)
    assert certificate(Run(learner, model, data), "duality-gap").status == "holds"
    wrong = replace(model, **{part: getattr(model, part) + 1e-3 * unit})
    assert certificate(Run(learner, wrong, data), "duality-gap").status == "violated"


@given(regressions())
def test_the_lasso_is_empty_exactly_from_the_largest_product(data):
    weights = np.ones(len(data)) if data.weights is None else data.weights
    residuals = data.y - np.average(data.y, weights=weights)
    largest = np.abs(weights * residuals @ data.X).max() / weights.sum()
    assume(largest > 1e-9)
    above, below = (mlreg.get("lasso", alpha=largest * k).fit(data) for k in (1.001, 0.999))
    assert (above.weights.any(), below.weights.any()) == (False, True)


def test_the_worked_lasso():
    """X = I, y = (3, −½) and λ = 1, with each row mirrored so that the intercept is 0."""
    data = Regression([[1, 0], [0, 1], [-1, 0], [0, -1]], [3, -0.5, -3, 0.5])
    model = (learner := mlreg.get("lasso", alpha=0.5)).fit(data)
    assert model.weights[:, 0] == pytest.approx([2, 0])
    assert 2 * learner.objectives(model, data).primal == pytest.approx(2.625)


@pytest.mark.parametrize("id", ["least-squares", "ridge", "bayesian-linear"])
@settings(max_examples=30)
@given(seeds, alphas)
def test_leaving_a_row_out_has_a_closed_form(id, seed, alpha):
    rng = np.random.default_rng(seed)
    data = Regression(
        rng.normal(size=(9, 3 if id == "least-squares" else 3 + seed % 9)), rng.normal(size=9)
    )
    learner = mlreg.get(id, **({} if id == "least-squares" else {"alpha": alpha}))
    hat = learner.hat(learner.fit(data), data)
    others = (learner.fit(data.take(np.delete(np.arange(9), i))) for i in range(9))
    refits = [model.predict(data.X)[i] for i, model in enumerate(others)]
    assert data.y - (data.y - hat.fitted) / (1 - hat.diagonal) == pytest.approx(refits, abs=1e-7)


def least_rss(data, terms):
    roots = np.ones(len(data)) if data.weights is None else np.sqrt(data.weights)
    A = np.column_stack([roots, roots[:, None] * data.X[:, terms]])
    return np.square(A @ np.linalg.lstsq(A, roots * data.y)[0] - roots * data.y).sum()


@given(regressions())
def test_branch_and_bound_finds_what_trying_every_subset_does(data):
    model = mlreg.get("best-subset").fit(data)
    for size, (members, rss) in enumerate(zip(model.members, model.rss, strict=True)):
        every = combinations(range(data.width), size)
        assert rss == pytest.approx(min(least_rss(data, [*each]) for each in every), abs=1e-8)
        assert least_rss(data, members) == pytest.approx(rss, abs=1e-8)


def test_the_best_subset_need_not_hold_the_best_single_term():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 18)), rng.normal(size=60)
    X[:, 5] = y - 10 * X[:, 11]
    X[:, 11] *= 10
    X[:, 0] += y
    data = Regression(X, y + rng.normal(0, 0.1, 60))
    one, two, four = (mlreg.get("best-subset", size=k).fit(data) for k in (1, 2, 4))
    assert (one.selected.tolist(), two.selected.tolist()) == ([0], [5, 11])
    best = min(least_rss(data, [*each]) for each in combinations(range(18), 4))
    assert least_rss(data, four.selected) == pytest.approx(best)


def test_limits_cover_the_true_coefficient_as_often_as_they_say():
    """With six rows, normal limits in place of Student's would cover 88%."""
    rng, x, covered = np.random.default_rng(0), np.arange(6.0)[:, None], 0
    for _ in range(1000):
        data = Regression(x, 2 * x[:, 0] + rng.normal(size=6))
        found = mlreg.get("least-squares").fit(data).summary(data)
        covered += found["lower_95"]["x1"] <= 2 <= found["upper_95"]["x1"]
    assert abs(covered - 950) < 3 * np.sqrt(1000 * 0.95 * 0.05)


def is_separable(X, y):
    """Whether some weights put no row on the wrong side, and at least one on the right side."""
    A, classes = np.column_stack([np.ones(len(X)), X]), np.unique(y)
    eye = dict(zip(classes, np.eye(len(classes)), strict=True))
    gains = np.array(
        [np.kron(eye[own] - eye[k], a) for a, own in zip(A, y, strict=True) for k in eye]
    )
    return linprog(-gains.sum(axis=0), -gains, np.zeros(len(gains)), bounds=(-1, 1)).fun < -1e-7


@settings(max_examples=300)
@given(labelled(most=16), st.booleans())
def test_separation_is_reported_exactly_when_there_is_some(case, third):
    X, y = case
    y = np.where(third & (np.arange(len(y)) % 3 == 2), 5, y)
    assume(len(set(y)) > 1)
    model = fitted("logistic", X, y, C=np.inf).model
    assert model.separated == is_separable(X, y) != model.converged


@given(labelled(), st.sampled_from([0.01, 1, 1e4, np.inf]), seeds)
def test_logistic_duality(case, C, seed):
    run = fitted("logistic", *case, C=C)
    assume(not run.model.separated and len(run.model.kept) == run.train.width)
    assert certificate(run, "duality-gap").status == "holds"
    b, *w = run.model.coefficients()[:, 0]
    best = np.logaddexp(0, -case[1] * (case[0] @ w + b)).sum() + np.dot(w, w) / 2 / C
    assert run.objectives.primal == pytest.approx(best)
    for size in 0.01, 1:
        shift = np.random.default_rng(seed).normal(0, size, len(w) + 1)
        other = replace(
            run.model, weights=run.model.weights + shift[1:, None], bias=run.model.bias + shift[0]
        )
        found = run.learner.objectives(other, run.train)
        assert found.dual - 1e-9 <= best <= found.primal + 1e-9


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_perturbed_logistic_fit_is_rejected(C):
    run = fitted("logistic", *noisy(200, 3, 3), C=C)
    wrong = replace(run.model, weights=run.model.weights * 1.001)
    assert certificate(replace(run, model=wrong), "duality-gap").status == "violated"


@pytest.mark.parametrize("id", ["lda", "qda"])
@settings(max_examples=30)
@given(seeds)
def test_discriminants_are_blind_to_linear_changes_unless_shrunk(id, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(45, 3)), np.arange(45) % 3
    Z = X @ (rng.normal(size=(3, 3)) + 4 * np.eye(3)) * [1, 10, 1e3] + 7

    def change(shrinkage):
        one, other = (fitted(id, A, y, shrinkage=shrinkage).model.probabilities(A) for A in (X, Z))
        return np.abs(one - other).max()

    assert change(0) < 1e-9
    assert change(0.5) > 1e-3


def test_the_excess_of_sgd_falls_as_its_theorem_says():
    X, y = noisy(200)
    data, least = Classification(X, y), fitted("logistic", X, y, C=1 / (0.01 * 200)).objectives.dual
    learner = mlreg.get("sgd", loss="logistic-loss", alpha=0.01, tol=0, epochs=256)
    passes, objectives = learner.fit(data).history.T
    excess = objectives - least / 200
    assert (excess >= 0).all()
    assert (excess <= 2 * excess[0] / np.sqrt(passes)).all()


@given(st.integers(1, 6), st.integers(1, 5), seeds)
def test_b_splines_are_shares_and_span_the_polynomials(pieces, degree, seed):
    x = np.random.default_rng(seed).uniform(-2, 2, 60)
    basis = mlreg.get("spline-basis", pieces=pieces, degree=degree)
    B = basis.values(x, basis.landmarks(x))
    assert B.min() >= 0
    assert B.sum(axis=1).max() == pytest.approx(1)
    learner = mlreg.get("least-squares", basis=basis)
    own, beyond = (learner.fit(Regression(x[:, None], x**k)) for k in (degree, degree + 1))
    assert own.predict(x[:, None]) == pytest.approx(x**degree, abs=1e-9)
    assert beyond.predict(x[:, None]) != pytest.approx(x ** (degree + 1), abs=1e-9)


@pytest.mark.parametrize("wavelet", ["sym8", "sym4", "db2", "db4", "coif2", "haar"])
def test_wavelets_are_orthonormal_with_mean_zero(wavelet):
    x = (np.arange(2**16) + 0.5) / 2**16
    W = mlreg.get("wavelet-basis", wavelet=wavelet).values(x, np.array([0.0, 1.0]))
    W[:, 0] = 1
    assert pytest.approx(np.eye(16), abs=1e-9) == W.T @ W / len(x)


@given(seeds, st.integers(1, 5))
def test_constant_pieces_are_means(seed, pieces):
    x, y = np.arange(20.0 * pieces), np.random.default_rng(seed).normal(size=20 * pieces)
    basis = mlreg.get("piecewise-basis", pieces=pieces, shape="constant")
    model = mlreg.get("least-squares", basis=basis).fit(Regression(x[:, None], y))
    assert model.predict(x[:, None]) == pytest.approx(y.reshape(-1, 20).mean(axis=1).repeat(20))

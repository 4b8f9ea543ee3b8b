"""The elastic net, and the certificates of best-subset and sgd."""

from dataclasses import replace
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet

import mlreg
from mlreg import Classification, Regression, Run
from support import certificate, noisy


def numbers(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * (rng.random((n, p)) < 0.7)
    return X, X[:, :4] @ [2, -1, 0.5, 1] + rng.normal(size=n)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("n", "p"), [(200, 10), (40, 300), (30_000, 40)])
@pytest.mark.parametrize("ratio", [0.05, 0.5, 1])
def test_the_elastic_net_against_scikit_learn(form, n, p, ratio):
    X, y = numbers(n, p)
    learners = [mlreg.get("elastic-net", alpha=alpha, l1_ratio=ratio) for alpha in (1, 0.3, 0.1)]
    for learner, model in zip(
        learners, learners[0].path(data := Regression(form(X), y), learners), strict=True
    ):
        peer = ElasticNet(
            learner.alpha, l1_ratio=ratio, tol=1e-12, max_iter=10**5, precompute=n > p
        )
        assert model.weights[:, 0] == approx(peer.fit(X, y).coef_, abs=2e-4)
        assert certificate(Run(learner, model, data), "duality-gap").status == "holds"


@given(st.integers(0, 999), st.floats(0.01, 1), st.floats(0.05, 0.9))
def test_similar_columns_get_similar_weights(seed, alpha, ratio):
    X, y = numbers(30, 5, seed)
    X[:, 4] = X[:, 0] + 0.01 * X[:, 4]
    w = mlreg.get("elastic-net", alpha=alpha, l1_ratio=ratio).fit(Regression(X, y)).weights[:, 0]
    apart = np.linalg.norm((gap := X[:, 0] - X[:, 4]) - gap.mean())
    assert (
        abs(w[0] - w[4]) <= np.linalg.norm(y - y.mean()) * apart / (30 * alpha * (1 - ratio)) + 1e-6
    )


def squares(X, y):
    A = np.column_stack([X, np.ones(len(X))])
    return np.square(y - A @ np.linalg.lstsq(A, y)[0]).sum()


@pytest.mark.parametrize("size", [0, 2, 5])
def test_the_floor_of_best_subset_is_that_of_all_subsets(size):
    X, y = numbers(60, 9)
    data, learner = Regression(X, y), mlreg.get("best-subset", size=size)
    best = min(squares(X[:, [*each]], y) for each in combinations(range(9), size))
    model = learner.fit(data)
    assert learner.bracket(model, data).floor == approx(best)
    assert certificate(Run(learner, model, data), "optimality-gap").status == "holds"
    spoilt = replace(model, bias=model.bias + 0.01)
    assert certificate(Run(learner, spoilt, data), "optimality-gap").status == "violated"


def test_a_stepwise_search_proves_only_the_floor_of_all_terms():
    data, learner = Regression(*numbers(200, 60)), mlreg.get("best-subset", size=3)
    found = certificate(Run(learner, model := learner.fit(data), data), "optimality-gap")
    own = np.square(model.predict(data.X) - data.y).sum()
    assert (found.status, found.observed) == ("vacuous", approx(own - squares(data.X, data.y)))


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", ["hinge-loss", "logistic-loss", "squared-loss", "absolute-loss"])
def test_the_floor_of_sgd_is_just_under_the_optimum(loss, penalty):
    classes = loss in ("hinge-loss", "logistic-loss")
    data = Classification(*noisy(500)) if classes else Regression(*numbers(500, 6))
    y, w, b = data.signs if classes else data.y, cp.Variable(data.width), cp.Variable()
    f = data.X @ w + b
    losses = {
        "hinge-loss": cp.pos(1 - cp.multiply(y, f)),
        "logistic-loss": cp.logistic(-cp.multiply(y, f)),
        "squared-loss": cp.square(y - f),
        "absolute-loss": cp.abs(y - f),
    }[loss]
    size = cp.norm1(w) if penalty == "l1" else cp.sum_squares(w) / 2
    best = cp.Problem(cp.Minimize(cp.mean(losses) + 1e-3 * size)).solve(cp.CLARABEL)
    for epochs in 1, 1024:
        learner = mlreg.get("sgd", loss=loss, penalty=penalty, alpha=1e-3, epochs=epochs)
        found = learner.bracket(model := learner.fit(data), data)
        assert 0.998 * best < found.floor <= best * (1 + 1e-7) and best <= found.value * (1 + 1e-7)
    assert certificate(Run(learner, model, data), "optimality-gap").status == "holds"

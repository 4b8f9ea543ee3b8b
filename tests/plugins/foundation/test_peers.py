import numpy as np
import pandas as pd
import pytest
from scipy.special import huber
from scipy.stats import norm
from sklearn import datasets, metrics
from sklearn.linear_model import SGDClassifier
from sklearn.metrics.pairwise import pairwise_kernels

import mlreg
from support import fitted, noisy


@pytest.mark.parametrize(
    ("id", "metric", "settings"),
    [
        ("linear", "linear", {}),
        ("gaussian", "rbf", {"gamma": 0.3}),
        ("laplacian", "laplacian", {"gamma": 0.3}),
        ("sigmoid", "sigmoid", {"gamma": 0.3, "coef0": 0.5}),
        *[("polynomial", "poly", {"gamma": 0.3, "coef0": 2, "degree": d}) for d in (1, 2, 5, 6)],
    ],
)
def test_kernels(id, metric, settings):
    A, B = noisy(900)[0], noisy(1100, seed=1)[0]
    kernel, K = mlreg.get(id, **settings), pairwise_kernels(A, B, metric=metric, **settings)
    size = np.abs(K).max()
    assert np.abs(kernel.tile(A, B) - K).max() < 1e-14 * size
    assert np.abs(kernel.rough_tile(A, B) - K).max() < 1e-5 * size
    assert np.abs(kernel.times(A, B, B[:, 0]) - K @ B[:, 0]).max() < 1e-12 * size
    assert np.abs(kernel.times(A, B, B[:, 0], rough=True) - K @ B[:, 0]).max() < 1e-4 * size


def test_losses():
    y, f = np.random.default_rng(0).normal(size=(2, 200)) * 2
    s = np.sign(y)
    expected = {
        "zero-one-loss": metrics.zero_one_loss(s, np.sign(f)),
        "hinge-loss": metrics.hinge_loss(s, f),
        "squared-hinge-loss": np.mean((1 - s * f).clip(0) ** 2),
        "logistic-loss": metrics.log_loss(s, 1 / (1 + np.exp(-f))),
        "exponential-loss": np.exp(-s * f).mean(),
        "squared-loss": metrics.mean_squared_error(y, f),
        "absolute-loss": metrics.mean_absolute_error(y, f),
        "huber-loss": huber(1.35, y - f).mean(),
        "epsilon-loss": (np.abs(y - f) - 0.1).clip(0).mean(),
        "pinball-loss": metrics.mean_pinball_loss(y, f, alpha=0.2),
    }
    for id, value in expected.items():
        loss = mlreg.get(id, **{"quantile": 0.2} if id == "pinball-loss" else {})
        assert loss.value(s if loss.margin else y, f).mean() == pytest.approx(value), id


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_perceptron(averaged, intercept):
    X, y = noisy(400)
    rule = {"loss": "perceptron", "penalty": None, "learning_rate": "constant", "eta0": 1}
    peer = SGDClassifier(
        **rule, max_iter=7, tol=None, shuffle=False, average=averaged, fit_intercept=intercept
    )
    model = fitted("perceptron", X, y, epochs=7, averaged=averaged, fit_intercept=intercept).model
    assert model.scores(X) == pytest.approx(peer.fit(X, y).decision_function(X))


def as_frame(id, **settings):
    table = mlreg.get(id, **settings).table()
    return pd.DataFrame(
        {
            name: [column.text(k) or None for k in range(len(table))]
            if column.words
            else column.numbers
            for name, column in table.columns.items()
        }
    )


@pytest.mark.parametrize(
    ("id", "load"),
    [
        ("wdbc", datasets.load_breast_cancer),
        ("iris", datasets.load_iris),
        ("digits", datasets.load_digits),
    ],
)
def test_bundled_data_is_scikit_learns(id, load):
    frame, bunch = as_frame(id), load()
    assert np.array_equal(frame.iloc[:, :-1], bunch.data)
    assert frame.iloc[:, -1].tolist() == bunch.target_names[bunch.target].tolist()


@pytest.mark.parametrize(
    ("id", "file"),
    [
        *[(id, id) for id in ("wdbc", "iris", "digits", "penguins", "diabetes", "gbsg2", "rossi")],
        ("longley", "nist_longley"),
        ("karate", "karate_nodes"),
        ("karate-edges", "karate_edges"),
    ],
)
def test_bundled_data_is_the_public_copy(shared, id, file):
    public = pd.read_csv(shared(file))
    assert as_frame(id).to_csv(float_format="%.10g") == public.to_csv(float_format="%.10g")


def test_breimans_generators_have_their_moments():
    def parts(id):
        frame = as_frame(id, rows=40_000)
        return (frame[frame["class"] == k].iloc[:, :-1].to_numpy() for k in (0, 1))

    a = 2 / np.sqrt(20)
    _, positive = parts("twonorm")
    assert (positive.sum(axis=1) < 0).mean() == pytest.approx(norm.cdf(-2), abs=0.004)
    both, middle = parts("threenorm")
    assert middle.mean(axis=0) == pytest.approx([a, -a] * 10, abs=0.03)
    assert np.abs(both.mean(axis=1)).mean() == pytest.approx(a, abs=0.01)
    wide, narrow = parts("ringnorm")
    moments = wide.mean(), wide.var(), narrow.mean(), narrow.var()
    assert moments == pytest.approx((0, 4, a / 2, 1), abs=0.03)

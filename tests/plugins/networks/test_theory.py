"""The network's slopes, and what it can learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import mlreg
from mlreg_plugins.networks import propagation
from support import fitted, noisy, ran


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
@settings(max_examples=20)
@given(st.lists(st.integers(1, 4), max_size=3), st.sampled_from([1, 2, 4]), st.integers(0, 99))
def test_slopes_by_finite_differences(activation, hidden, outputs, seed):
    rng, widths = np.random.default_rng(seed), [3, *hidden, outputs]
    X, y, weights = rng.normal(size=(6, 3)), rng.integers(0, max(outputs, 2), 6), rng.random(6)
    w, slope = rng.normal(size=(2, propagation.size(widths)))

    def loss(w):
        F = propagation.forward(propagation.layers(w, widths), activation, X)[-1]
        each = (
            (F[:, 0] - y) ** 2 / 2
            if outputs == 1
            else np.log(np.exp(F).sum(axis=1)) - F[np.arange(6), y]
        )
        return weights @ each

    values = propagation.forward(each := propagation.layers(w, widths), activation, X)
    assert propagation.loss(y, weights, values[-1]) == approx(loss(w))
    propagation.backward(each, activation, values, propagation.layers(slope, widths))
    assert slope == approx(
        [(loss(w + h) - loss(w - h)) / 2e-6 for h in 1e-6 * np.eye(len(w))], abs=1e-5
    )


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_it_learns_xor(activation):
    X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [0, 1, 1, 0]
    model = fitted(
        "mlp", X, y, activation=activation, alpha=0, learning_rate=0.03, patience=100, max_iter=3000
    ).model
    assert model.predict(X).tolist() == y


def test_with_no_hidden_layer_it_is_ridge_regression():
    X, _ = noisy(60, 3)
    y = 1000 + X @ [3, -2, 1]
    settings = {
        "hidden_layer_sizes": (),
        "alpha": 20,
        "early_stopping": False,
        "tol": 1e-9,
        "max_iter": 5000,
    }
    model, A = (
        ran("mlp", mlreg.Regression(X, y), learning_rate=0.01, **settings).model,
        X - X.mean(axis=0),
    )
    assert model.predict(X) == approx(
        y.mean() + A @ np.linalg.solve(A.T @ A + 20 * np.eye(3), A.T @ y), abs=0.02
    )


def test_restarts_keep_the_best_and_a_short_run_says_so():
    X, y = noisy(200)
    one, several = (fitted("mlp", X, y, n_init=k, hidden_layer_sizes=[3]).model for k in (1, 6))
    assert several.losses[:, 1].min() < one.losses[:, 1].min()
    assert (several.converged, fitted("mlp", X, y, max_iter=2).model.converged) == (True, False)

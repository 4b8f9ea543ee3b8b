"""Approximate kernel machines."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import mlreg
from support import certificate, measured, noisy, ran


@pytest.mark.parametrize("id", ["nystrom", "random-features"])
def test_the_fit_is_ridge_on_the_features(id):
    X, y = noisy(5000, 4)
    weights = 1.0 + np.arange(5000) % 3
    run = ran(
        id,
        mlreg.Regression(X, y, weights=weights),
        n_components=60,
        alpha=0.5,
        **{"kernel.gamma": 0.3},
    )
    own = run.model.features
    Z = (
        Nystroem(gamma=0.3, n_components=60).fit(own.centres).transform(X)
        if id == "nystrom"
        else own(X)
    )
    peer = Ridge(0.5).fit(Z, y, weights)
    assert run.model.predict(X) == pytest.approx(peer.predict(Z), abs=1e-7)
    least = weights @ (y - peer.predict(Z)) ** 2 + 0.5 * peer.coef_ @ peer.coef_
    assert (certificate(run, "duality-gap").status, run.objectives.primal) == (
        "holds",
        pytest.approx(least),
    )
    off = replace(run, model=replace(run.model, weights=1.01 * run.model.weights))
    assert certificate(off, "duality-gap").status == "violated"
    assert off.objectives.dual <= least < off.objectives.primal


@given(measured(), st.integers(1, 12))
def test_nystroms_kernel_lies_below_the_true_one(rows, count):
    features = ran(
        "nystrom", mlreg.Regression(*rows), n_components=count, **{"kernel.gamma": 0.3}
    ).model.features
    Z = features(rows[0]) @ features.whitening()
    left = np.linalg.eigvalsh(rbf_kernel(rows[0], gamma=0.3) - Z @ Z.T)
    assert left.min() > -1e-8
    assert left.max() < 1e-6 or count < len(Z)


@pytest.mark.parametrize(
    ("kernel", "peer"), [("gaussian", rbf_kernel), ("laplacian", laplacian_kernel)]
)
def test_the_waves_average_to_the_kernel(kernel, peer):
    X, y = noisy(30, 3)
    learner = mlreg.get("random-features", n_components=7000)
    Z = learner.features(
        mlreg.get(kernel, gamma=0.3), mlreg.Regression(X, y), np.random.default_rng(0)
    )(X)
    assert np.abs(Z @ Z.T - peer(X, gamma=0.3)).max() < 0.05

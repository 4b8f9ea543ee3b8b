"""The unsupervised learners against scikit-learn and references."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import decomposition, mixture, neighbors

import mlreg
from mlreg import Points
from support import bundled, ran

SHAPES = ["full", "diag", "tied", "spherical"]


@pytest.mark.parametrize("seed", range(3))
def test_faithful(shared, seed):
    found = mlreg.run("gmm", shared("faithful"), seed=seed).summary
    assert found["log_likelihood"] == approx(-1130.263960, abs=5e-7)
    assert [*found["weights"].values()] == approx([0.3559, 0.6441], abs=5e-5)
    means = [value for each in found["means"].values() for value in each.values()]
    assert means == approx([2.0364, 54.4785, 4.2897, 79.9681], abs=5e-5)
    clusters = mlreg.run(
        mlreg.get("kmeans", n_clusters=2), shared("faithful"), scale="none", seed=seed
    )
    assert clusters.summary["inertia"] == approx(8901.768721, abs=5e-7)


def test_no_component_collapses_onto_the_geysers_rounded_durations(shared):
    rows = pd.read_csv(shared("geyser"))
    for count in 3, 4:
        found = mlreg.run(mlreg.get("gmm", n_components=count), rows)
        least = min(each["duration"] for each in found.summary["standard_deviations"].values())
        assert least > 0.02 or (not found.converged and "collapsed" in found.notes[-1])


@pytest.mark.parametrize("kind", SHAPES)
def test_mixtures(kind):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(4 * k, 1 + k / 3, (150, 3)) @ (np.eye(3) + 0.2) for k in range(3)])
    run = ran("gmm", Points(X), n_components=3, covariance=kind, tol=1e-13)
    peer = mixture.GaussianMixture(
        3, covariance_type=kind, tol=1e-13, reg_covar=0, max_iter=5000, random_state=0
    ).fit(X)
    assert run.model.log_density(X) == approx(peer.score_samples(X), abs=1e-4)
    assert run.model.probabilities(X) == approx(
        peer.predict_proba(X)[:, peer.means_[:, 0].argsort()], abs=1e-4
    )
    fit = run.learner.likelihood(run.model, run.train)
    assert fit.parameters * np.log(450) - 2 * fit.log == approx(peer.bic(X))


@pytest.mark.parametrize("shape", [(200, 6), (5, 40)])
def test_principal_components(shape):
    X = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    model, peer = ran("pca", Points(X + 1e7), n_components=3).model, decomposition.PCA(3).fit(X)
    assert model.predict(X + 1e7) == approx(peer.transform(X), abs=1e-6)
    assert model.variances[:3] / model.total == approx(peer.explained_variance_ratio_)


@pytest.mark.parametrize("rows", [50, 400])
def test_kernel_components(rows):
    X, new = np.split(np.random.default_rng(0).normal(size=(rows + 9, 3)), [rows])
    model = ran("pca", Points(X), n_components=3, kernel=mlreg.get("gaussian", gamma=0.3)).model
    peer = decomposition.KernelPCA(3, kernel="rbf", gamma=0.3).fit(X)
    assert model.predict(new) == approx(peer.transform(new), abs=1e-8)


def test_densities_near_and_far():
    X, w = bundled("iris").iloc[:, :4].to_numpy(), np.arange(1, 151)
    model, peer = (
        ran("kde", Points(X, weights=w), bandwidth=0.3).model,
        neighbors.KernelDensity(bandwidth=0.3),
    )
    assert model.log_density(X) == approx(peer.fit(X, sample_weight=w).score_samples(X))
    alone = ran("kde", Points([[0.0]]), bandwidth=1).model
    assert alone.log_density([[100]]) == approx([-5000 - np.log(2 * np.pi) / 2])


def test_the_bandwidth_is_the_best_for_rows_left_out():
    x = np.random.default_rng(0).gamma(3, size=200)
    grid, squares = np.geomspace(0.1, 2, 600), np.square(x[:, None] - x) + np.diag([np.inf] * 200)
    logs = [np.log(np.exp(-squares / h**2 / 2).sum(axis=1) / h).sum() for h in grid]
    assert ran("kde", Points(x[:, None])).model.bandwidth == approx(grid[np.argmax(logs)], rel=0.01)

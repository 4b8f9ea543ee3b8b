"""Trees, ensembles, the network and the unsupervised learners against scikit-learn and references."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import decomposition, ensemble, mixture, neighbors, tree

import mlreg
from mlreg import Points, Regression
from support import bundled, fitted, noisy, ran

SHAPES = ["full", "diag", "tied", "spherical"]


def rounded(classes):
    """scikit-learn's trees work in float32."""
    X, y = noisy(400, classes=classes)
    return X.astype(np.float32).astype(float), y, np.random.default_rng(0).uniform(0.5, 2, 400)


@pytest.mark.parametrize(
    "settings", [{"max_depth": 3}, {"ccp_alpha": 0.01}, {"min_samples_leaf": 20}]
)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_trees(classes, settings):
    X, y, w = rounded(classes or 5)
    own = {"ccp_alpha": 0} | settings
    if classes:
        model, peer = (
            fitted("tree", X, y, w, **own).model,
            tree.DecisionTreeClassifier(**own).fit(X, y, w),
        )
        assert model.probabilities(X) == approx(peer.predict_proba(X))
    else:
        model = ran("tree", Regression(X, y + w, weights=w), **own).model
        assert model.predict(X) == approx(
            (peer := tree.DecisionTreeRegressor(**own).fit(X, y + w, w)).predict(X)
        )
    if "ccp_alpha" not in settings:  # which leaves nodes so small that columns tie
        shares = model.importances() / model.importances().sum()
        assert shares == approx(peer.feature_importances_)


@pytest.mark.parametrize("classes", [2, 3])
def test_adaboost(classes):
    X, y, w = rounded(classes)
    model = fitted("adaboost", X, y, w, n_estimators=30, **{"learner.max_depth": 1}).model
    peer = ensemble.AdaBoostClassifier(n_estimators=30).fit(X, y, w)
    assert 2 * model.weights == approx(peer.estimator_weights_)
    assert model.predict(X).tolist() == peer.predict(X).tolist()


def test_a_forest_and_its_out_of_bag_error():
    X, y = noisy(6000, classes=3)
    model = fitted("bagging", X[:1000], y[:1000]).model
    peer = ensemble.RandomForestClassifier(random_state=0).fit(X[:1000], y[:1000])
    error = np.mean(model.predict(X[1000:]) != y[1000:])
    assert error == approx(1 - peer.score(X[1000:], y[1000:]), abs=0.015)
    assert model.figures["out_of_bag_error"] == approx(error, abs=0.04)


def test_boosted_trees_on_spam(shared):
    found = mlreg.run("adaboost", shared("spam"), target="spam", split="train")
    assert found.learner.learner.max_depth == 3
    assert found.metrics["test"]["error"] < 0.055


def test_the_network_on_digits():
    """`make bench` tunes it for each seed."""
    learner = mlreg.get("mlp", alpha=0.1, early_stopping=False)
    assert (
        np.mean([mlreg.run(learner, "digits", seed=k).metrics["test"]["error"] for k in range(5)])
        < 0.03
    )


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

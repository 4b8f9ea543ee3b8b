"""Trees and ensembles against scikit-learn and references."""

import numpy as np
import pytest
from pytest import approx
from sklearn import ensemble, tree

import mlreg
from mlreg import Regression
from support import fitted, noisy, ran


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

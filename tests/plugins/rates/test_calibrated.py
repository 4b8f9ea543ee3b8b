"""Probabilities and class weights for any classifier."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import mlreg


def drawn(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    truth = expit(2 * X[:, 0] - 2.5)
    return mlreg.Classification(X, rng.random(n) < truth), truth


@pytest.mark.parametrize("id", ["lssvm", "least-squares", "perceptron"])
def test_probabilities_are_calibrated(id):
    settings = {"kernel": "linear"} if id == "lssvm" else {}
    model = mlreg.get(id, probability=True, **settings).fit(drawn(3000, 0)[0])
    new, truth = drawn(20_000, 1)
    p = model.probabilities(new.X)[:, 1]
    for rows in np.array_split(p.argsort(), 5):
        assert p[rows].mean() == pytest.approx(
            truth[rows].mean(), abs=0.1 if id == "perceptron" else 0.03
        )
    assert (model.predict(new.X) == (p > 0.5)).all()


def test_several_classes_get_their_true_probabilities():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 6000, p=(shares := [0.6, 0.3, 0.1]))
    X = 1.5 * np.eye(3)[y] + rng.normal(size=(6000, 3))
    model = mlreg.get("lda", probability=True).fit(mlreg.Classification(X, y))
    assert np.abs(model.probabilities(X) - softmax(1.5 * X + np.log(shares), axis=1)).mean() < 0.01


def test_class_weights_are_row_weights_where_those_are_taken():
    data, _ = drawn(500, 0)
    model = mlreg.get("logistic", C=1, tol=1e-13, class_weight="balanced").fit(data)
    peer = LogisticRegression(class_weight="balanced", solver="newton-cholesky", tol=1e-12).fit(
        data.X, data.y
    )
    assert model.scores(data.X) == pytest.approx(peer.decision_function(data.X), abs=1e-5)


def test_otherwise_they_move_the_decision_and_not_the_probabilities():
    data, _ = drawn(3000, 0)
    plain = mlreg.get("lda", probability=True).fit(data)
    model = mlreg.get("lda", probability=True, class_weight={"True": 4}).fit(data)
    p = plain.probabilities(data.X)
    assert model.probabilities(data.X) == pytest.approx(p)
    assert (model.predict(data.X) == (p[:, 1] > 0.2)).all()


def test_every_classifier_takes_both(cli):
    ids = [c.id for c in mlreg.components(mlreg.Learner) if mlreg.Classification in c.tasks()]
    data, _ = drawn(150, 0)
    for id in ids:
        plain, heavy = (
            mlreg.get(id, probability=True, class_weight={"True": weight}).fit(data)
            for weight in (1, 30)
        )
        assert plain.probabilities(data.X).sum(axis=1) == pytest.approx(1), id
        assert heavy.predict(data.X).sum() > plain.predict(data.X).sum(), id
    found = cli(
        "run", "knn", "wdbc", "--set", "probability=true", "--set", "n_neighbors=9", "--json"
    )
    assert found["learner"] == "calibrated" and found["params"]["learner.n_neighbors"] == 9

"""Linear classifiers against published counts, statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import discriminant_analysis as da
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import mlreg
from mlreg import Classification
from support import certificate, fitted, noisy, standardised


def test_spam_without_a_penalty(shared, cli):
    options = "--target spam --split train --independent --json"  # as published, with its copies
    found = cli("run", "logistic", shared("spam"), *options.split())
    assert round(found["metrics"]["test"]["error"] * 1536) == 117
    assert found["model"]["log_likelihood"] == pytest.approx(-562.503267, abs=5e-7)
    assert (found["model"]["C"], found["converged"]) == ("inf", True)
    assert found["certificates"][0]["status"] == "holds"


@pytest.mark.parametrize(
    ("name", "target", "lda", "logistic"),
    [
        ("wdbc", "diagnosis", 25, 13),
        ("iris", "species", 3, 7),
        ("sonar", "class", 52, 44),
        ("digits", "digit", 86, 49),
        ("german_credit", "risk", 249, 250),
        ("penguins", "species", 2, 3),
    ],
)
def test_errors_in_ten_folds(shared, name, target, lda, logistic):
    frame = pd.read_csv(shared(name)).dropna()
    y = frame.pop(target).to_numpy().astype(str)
    X, fold = pd.get_dummies(frame, drop_first=True).to_numpy(float), np.arange(len(y)) % 10

    def errors(learner, k):
        Z = standardised(X, X[fold != k])
        model = learner.fit(Classification(Z[fold != k], y[fold != k]))
        return np.count_nonzero(model.predict(Z[fold == k]) != y[fold == k])

    learners = mlreg.get("lda"), mlreg.get("logistic", C=1)
    assert [sum(errors(each, k) for k in range(10)) for each in learners] == [lda, logistic]


@pytest.mark.parametrize("classes", [2, 3])
def test_inference_is_that_of_statsmodels(classes):
    X, y = noisy(300, 3, classes)
    frame = pd.DataFrame(X * [1, 1000, 1e-3] + [50, 0, 1], columns=[*"abc"])
    peer = sm.MNLogit(y, sm.add_constant(frame.to_numpy())).fit(disp=0, tol=1e-9)
    found = mlreg.run("logistic", frame.assign(y=y), target="y", task="classification").summary

    def table(first, key):
        if classes == 2:
            return np.array([[found[first], *found[key].values()]]).T
        return np.array([[found[first][k], *found[key][k].values()] for k in "12"]).T

    assert table("intercept", "coefficients") == pytest.approx(peer.params, rel=1e-7)
    assert table("intercept_standard_error", "standard_errors") == pytest.approx(peer.bse, rel=1e-7)
    assert table("intercept_p_value", "p_values") == pytest.approx(peer.pvalues, rel=1e-5)
    assert found["pseudo_r_squared"] == pytest.approx(peer.prsquared)
    run = fitted("logistic", frame, y)
    log, parameters, *_ = run.learner.likelihood(run.model, run.train)
    assert 2 * parameters - 2 * log == pytest.approx(peer.aic)


@pytest.mark.parametrize("shape", [(80, 4, 2), (80, 4, 4), (20, 90, 3), (3000, 40, 3)])
def test_penalised_probabilities_agree_with_scikit_learn(shape):
    X, y = noisy(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    peer = LogisticRegression(C=0.5, solver="newton-cg", tol=1e-12).fit(X + 2, y, weights)
    run = fitted("logistic", X + 2, y, weights, C=0.5, tol=1e-13)
    assert run.model.probabilities(X + 2) == pytest.approx(peer.predict_proba(X + 2), abs=1e-6)
    assert certificate(run, "duality-gap").status == "holds"


@pytest.mark.parametrize("shrinkage", [0, 0.3])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("id", "peer"),
    [("lda", da.LinearDiscriminantAnalysis), ("qda", da.QuadraticDiscriminantAnalysis)],
)
def test_discriminants_agree_with_scikit_learn(id, peer, classes, shrinkage):
    X, y = noisy(200, 4, classes)
    X = X * [1, 2, 3, 4] + 5
    expected = peer(solver="eigen", shrinkage=shrinkage).fit(X, y).predict_proba(X)
    assert fitted(id, X, y, shrinkage=shrinkage).model.probabilities(X) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_least_squares_classifies_as_a_ridge_classifier_with_no_penalty(classes):
    X, y = noisy(100, 4, classes)
    expected = RidgeClassifier(alpha=0).fit(X, y).decision_function(X)
    assert fitted("least-squares", X, y).model.scores(X) == pytest.approx(expected)


def test_sgd_with_the_logistic_loss_approaches_logistic_regression():
    X, y = noisy(1000)
    peer = LogisticRegression(C=1 / (0.01 * 1000), tol=1e-10).fit(X, y)
    model = fitted("sgd", X, y, loss="logistic-loss", alpha=0.01, tol=0, epochs=200).model
    assert pytest.approx(peer.coef_, abs=0.01) == model.weights.T


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["plain", "shifted", "weighted", "rare column"])
def test_long_tables_reach_the_same_optimum(kind, classes):
    X, y = noisy(51_000, 20, classes)
    X += 3 * (kind == "shifted")
    weights = np.random.default_rng(1).integers(0, 4, len(X)) if kind == "weighted" else None
    if kind == "rare column":
        X[5:, 0] = 0
    run = fitted("logistic", X, y, weights, C=0.1, tol=1e-13)
    peer = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    assert np.abs(run.model.probabilities(X) - peer.predict_proba(X)).max() < 1e-6
    assert certificate(run, "duality-gap").status == "holds"

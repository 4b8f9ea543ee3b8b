"""Sparse rows and text."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import Lasso, LogisticRegression, Perceptron
from sklearn.svm import SVC

import mlreg
from support import certificate, ran

LEARNERS = {"perceptron": {}, "svm": {"kernel": "linear"}, "logistic": {}}


def thin(rows=400, width=1500, classes=2):
    rng = np.random.default_rng(0)
    X = sparse.hstack(
        [
            sparse.random_array((rows, 10), density=0.6, rng=rng),
            sparse.random_array((rows, width - 10), density=0.005, rng=rng),
        ],
        "csr",
    )
    scores = X[:, :10] @ rng.normal(size=(10, classes))
    return (
        X,
        (scores - scores.mean(axis=0)).argmax(axis=1),
        scores[:, 0] + rng.normal(0, 0.1, rows) + 5,
    )


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.csc_array])
def test_the_perceptron_is_scikit_learns(form):
    X, y, _ = thin()
    run = ran("perceptron", mlreg.Classification(form(X), y), epochs=3)
    peer = Perceptron(max_iter=3, tol=None, shuffle=False).fit(X.toarray(), y)
    assert run.model.scores(run.train.X) == pytest.approx(peer.decision_function(X))
    assert certificate(run, "mistake-bound").status != "violated"


@pytest.mark.parametrize("classes", [2, 3])
def test_the_svm_and_logistic_regression_are_scikit_learns(classes):
    X, y, _ = thin(classes=classes)
    weights = 1.0 + np.arange(len(y)) % 3
    data = mlreg.Classification(X, y, weights=weights)
    svm, logistic = ran("svm", data, kernel="linear", tol=1e-9), ran("logistic", data, C=2)
    peer = SVC(kernel="linear", tol=1e-8).fit(X.toarray(), y, weights)
    assert np.abs(svm.model.machines[0].function.weights) == pytest.approx(
        np.abs(peer.coef_[0]), abs=1e-3
    )
    peer = LogisticRegression(C=2, tol=1e-10, max_iter=5000).fit(X, y, weights)
    assert logistic.model.probabilities(X) == pytest.approx(peer.predict_proba(X), abs=1e-4)
    assert (
        certificate(svm, "duality-gap").status
        == certificate(logistic, "duality-gap").status
        == "holds"
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_the_lasso_is_scikit_learns(weighted):
    X, _, y = thin()
    weights = 1.0 + np.arange(len(y)) % 3 if weighted else None
    run = ran("lasso", mlreg.Regression(X, y, weights=weights), alpha=3e-4)
    peer = Lasso(3e-4, tol=1e-12, max_iter=10**5).fit(X.toarray(), y, weights)
    assert run.model.predict(X) == pytest.approx(peer.predict(X), abs=1e-4)
    assert certificate(run, "duality-gap").status == "holds"


@pytest.mark.parametrize("id", [*LEARNERS, "lasso"])
def test_a_wide_file_stays_sparse(id, tmp_path):
    X, labels, numbers = thin(width=200_000 // 100)
    X = sparse.csr_array((X.data, X.indices * 100, X.indptr), (400, 200_000))
    dump_svmlight_file(
        X, numbers if id == "lasso" else labels, str(tmp_path / "t.svm"), zero_based=False
    )
    result = mlreg.run(
        mlreg.get(id, **LEARNERS.get(id, {})), tmp_path / "t.svm", holdout=0.25, cv=2
    )
    metric = "mse" if id == "lasso" else "error"
    assert result.metrics["test"][metric] < result.metrics["baseline"][metric] / 2
    assert not [
        each for each in result.certificates if each.status == "violated" or "failed" in each.claim
    ]
    assert list(result.views())
    result.save(tmp_path / "m")
    (tmp_path / "new.svm").write_text("0 1:0.5 101:0.25 999999:7\n")
    with pytest.warns(UserWarning, match="Values left out"):
        said = mlreg.load(tmp_path / "m").predict(tmp_path / "new.svm")
    row = np.zeros((1, len(result.model.columns)))
    row[0, [0, 100]] = 0.5, 0.25
    assert said == pytest.approx(result.model.predict(row))


def messages(rows=400):
    rng = np.random.default_rng(0)
    spam = rng.random(rows) < 0.4
    usual, own = (
        [f"word{k}" for k in range(300)],
        np.array([["lunch", "Meeting", "grüße"], ["WIN", "prize", "cash"]]),
    )
    texts = [" ".join([*rng.choice(usual, 6), f"{rng.choice(own[int(s)])}!"]) for s in spam]
    return pd.DataFrame(
        {
            "message": texts,
            "hour": rng.integers(24, size=rows),
            "kind": np.where(spam, "spam", "ham"),
        }
    )


@pytest.mark.parametrize("id", LEARNERS)
def test_messages_are_classified_by_their_words(id, cli):
    messages().to_csv("m.csv", index=False)
    settings = [f"--set={k}={v}" for k, v in LEARNERS[id].items()]
    found = cli(
        "run",
        id,
        "m.csv",
        "--target",
        "kind",
        "--text",
        "message",
        "--holdout",
        "0.25",
        "--save",
        "m",
        "--json",
        *settings,
    )
    assert found["metrics"]["test"]["error"] < 0.1
    assert {"message:win", "message:grüsse"} <= {*[*found["model"]["coefficients"]][:8]}
    new = {"Message": ["Win a PRIZE, cash", "meeting; lunch", None], "hour": [1, 1, 1]}
    assert mlreg.load("m").predict(new)[:2].tolist() == ["spam", "ham"]


def test_text_streams():
    table = messages(2000)
    result = mlreg.run(
        "perceptron",
        [table[:500], table[500:]],
        target="kind",
        text="message",
        drop="hour",
        stream=True,
    )
    assert result.metrics["stream"]["error"] < 0.1


def test_what_cannot_be_sparse_says_so():
    X, y, _ = thin()
    with pytest.raises(mlreg.InputError, match="needs dense rows"):
        mlreg.get("svm").fit(mlreg.Classification(X, y))
    with pytest.raises(mlreg.InputError, match=r"tree with these .* dense rows.*logistic"):
        mlreg.run("tree", messages(), target="kind", text="message")
    assert any("--text" in note for note in mlreg.run("tree", messages(), target="kind").notes)
    with pytest.raises(mlreg.InputError, match="finite"):
        mlreg.Classification(X * np.nan, y)
    with pytest.raises(mlreg.InputError, match="malformed"):
        mlreg.Classification(sparse.csr_array(([1.0], [7], [0, 1, 1]), (2, 3)), [0, 1])

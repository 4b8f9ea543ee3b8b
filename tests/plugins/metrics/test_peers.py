"""Every metric against scikit-learn's, with weights, ties and several classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import cross_val_score

import mlreg
from mlreg.sklearn import Classifier
from mlreg.workflow.loading import split_for
from support import noisy


def rare(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    label = np.where(x[:, 0] + rng.normal(size=n) > 2.7, "fraud", "ok")
    return pd.DataFrame(x, columns=[*"abc"]).assign(label=label)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("id", ["logistic", "tree"])
def test_of_classes(id, classes, weighted):
    X, y = noisy(600, classes=classes)
    w = np.random.default_rng(1).exponential(size=300) if weighted else None
    model = mlreg.get(id).fit(mlreg.Classification(X[:300], y[:300]))
    X, y = X[300:], y[300:]
    found = mlreg.Classification(X, y, weights=w).metrics(model)
    said, P, how = model.predict(X), model.probabilities(X), {"sample_weight": w}
    mean = {"average": "binary" if classes == 2 else "macro", "zero_division": 0, **how}
    truth, score = (y, P[:, 1]) if classes == 2 else (np.eye(classes)[y], P)
    expected = {
        "error": 1 - metrics.accuracy_score(y, said, **how),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, said, **how),
        "auc": metrics.roc_auc_score(y, score, multi_class="ovr", **how),
        "average_precision": metrics.average_precision_score(truth, score, **how),
        "log_loss": metrics.log_loss(y, P, **how),
        "brier": metrics.brier_score_loss(y, score, **how),
        "precision": metrics.precision_score(y, said, **mean),
        "recall": metrics.recall_score(y, said, **mean),
        "f1": metrics.f1_score(y, said, **mean),
    }
    assert {k: found[f"weighted_{k}" if weighted else k] for k in expected} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_of_numbers(weighted):
    X, _ = noisy(200)
    y, w = X[:, 0] ** 3 + X[:, 1], np.abs(X[:, 2]) if weighted else None
    model = mlreg.get("ridge").fit(mlreg.Regression(X, y))
    found = mlreg.Regression(X, y, weights=w).metrics(model)
    peers = {
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r_squared": metrics.r2_score,
    }
    for key, peer in peers.items():
        expected = peer(y, model.predict(X), sample_weight=w)
        assert found[f"weighted_{key}" if weighted else key] == pytest.approx(expected)


@pytest.mark.parametrize("positive", [None, "ok"])
def test_a_rare_class_is_the_positive_one_and_the_auc_leads(positive):
    result = mlreg.run("lda", frame := rare(), target="label", positive=positive, holdout=0.25)
    [batch] = result.predictions(frame, scores=True)
    label = positive or "fraud"
    test = split_for(result.learner, frame, target="label", holdout=0.25).test.row_numbers
    truth, found = (frame.label == label)[test], result.metrics["test"]
    assert result.facts["positive"] == label
    assert found["recall"] == metrics.recall_score(
        truth, batch.columns["prediction"][test] == label
    )
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, batch.columns["score"][test]))
    assert (result.certificates[0].id, result.certificates[0].status) == ("auc-bound", "holds")


def test_the_curves_are_scikit_learns():
    result = mlreg.run(
        "lda",
        frame := rare(300).assign(label=lambda f: f.a + f.b**2 > 1),
        target="label",
        holdout=0,
    )
    [batch] = result.predictions(frame, scores=True)
    views = {view.title.partition(",")[0]: view for view in result.views()}
    fpr, recall, _ = metrics.roc_curve(frame.label, batch.columns["score"], drop_intermediate=False)
    drawn = set(zip(*np.round(views["ROC curve"].series["True"], 9), strict=True))
    assert len(drawn) > 200 and drawn <= set(zip(fpr.round(9), recall.round(9), strict=True))
    precision, recall, _ = metrics.precision_recall_curve(frame.label, batch.columns["score"])
    drawn = set(zip(*np.round(views["Precision and recall"].series["True"], 9), strict=True))
    assert drawn <= set(zip(recall.round(9), precision.round(9), strict=True))
    predicted, observed = views["Calibration"].series["observed"]
    assert observed.mean() == pytest.approx(frame.label.mean())
    assert (np.diff(predicted) > 0).all()


@pytest.mark.parametrize(
    ("metric", "scoring"), [("auc", "roc_auc"), ("F1", "f1"), ("log-loss", "neg_log_loss")]
)
def test_tuning_by_a_metric(metric, scoring):
    X, y = noisy(240)
    data, sizes = pd.DataFrame(X).assign(y=y), [3, 15, 61]
    how = {"target": "y", "holdout": 0, "scale": "none"}
    criterion = mlreg.get("cv", repeats=1)
    result = mlreg.run(
        "knn", data, grid={"n_neighbors": sizes}, metric=metric, criterion=criterion, **how
    )
    cuts = list(split_for(result.learner, data, **how).sample.folds(5))
    each = (Classifier(mlreg.get("knn", n_neighbors=k)) for k in sizes)
    expected = np.array(
        [cross_val_score(knn, X, y, cv=cuts, scoring=scoring).mean() for knn in each]
    )
    assert result.tuning.values == pytest.approx(np.abs(expected))
    assert result.learner.n_neighbors == sizes[expected.argmax()]


def test_the_default_metric_follows_the_classes():
    assert (
        mlreg.run("knn", rare(), target="label", grid={"n_neighbors": [1, 51]}).tuning.measure
        == "5-fold auc"
    )
    assert mlreg.compare(["lda"], "wdbc", cv=3).metric == "error"
    found = mlreg.compare(["lda"], rare(), target="label")
    assert (found.metric, found.winner) == ("auc", "lda")
    assert mlreg.compare(["lda"], rare(), target="label", metric="error").winner is None


def test_logistic_regression_beats_the_baseline_on_german_credit(shared):
    path = shared("german_credit")
    target = pd.read_csv(path).columns[-1]
    assert mlreg.compare(["logistic"], path, target=target).winner == "logistic"


def test_a_metric_replaces_a_learners_own_criterion_and_never_reaches_its_fit():
    assert mlreg.run("ridge", "diabetes", tune=True, metric="mae").tuning.measure.endswith(
        "fold mae"
    )
    found = [mlreg.compare(["model-averaging"], "wdbc", cv=2, metric=m) for m in ("error", "auc")]
    one, other = (next(row for row in each.standings if row.learner) for each in found)
    assert one.metrics == other.metrics


@pytest.mark.parametrize(
    ("id", "metric", "message"),
    [
        ("lda", "acu", "Did you mean 'auc'"),
        ("lda", "mse", "Unknown metric"),
        ("svm", "brier", "no brier"),
    ],
)
def test_a_metric_that_does_not_suit(id, metric, message):
    with pytest.raises(mlreg.InputError, match=message):
        mlreg.run(id, "iris", metric=metric, tune=True)


def test_a_stream_reports_only_means_over_rows():
    assert {*mlreg.run("sgd", "wdbc", stream=True).metrics["stream"]} <= {
        "error",
        "log_loss",
        "brier",
    }

"""Each row's reasons, permutation importance and partial dependence."""

import io
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression

import mlreg
from mlreg.workflow.file_units import as_fitted
from mlreg.workflow.loading import split_for


def table(classes=0, n=300, more=0):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, n))
    colour = rng.choice(["red", "green", "blue", "grey"], n, p=[0.4, 0.2, 0.2, 0.2])
    y = 3 * a + b * c * (colour == "blue") + 2 * (colour == "green") + rng.normal(size=n) / 3
    noise = {f"noise{k}": rng.normal(size=n) for k in range(more)}
    frame = pd.DataFrame(
        {"a": 10 + a, "b": np.where(b > 1.5, np.nan, b), "c": c, "colour": colour} | noise
    )
    return frame.assign(
        y=pd.qcut(y, classes, labels=[*"pqr"][:classes]).astype(str) if classes else y
    )


def by_definition(model, x, reference, groups):
    count = groups.max() + 1

    def worth(taken):
        return model.scores(np.where(np.isin(groups, taken), x, reference)[None])[0]

    return [
        sum(
            (worth([*others, j]) - worth(others)) / (count * math.comb(count - 1, size))
            for size in range(count)
            for others in combinations(np.delete(np.arange(count), j), size)
        )
        for j in range(count)
    ]


@pytest.mark.parametrize(
    ("id", "classes", "settings"),
    [
        *(("gradient-boosting", k, {}) for k in (0, 2, 3)),
        *(("tree", k, {"ccp_alpha": 0}) for k in (0, 2, 3)),
        *(("bagging", k, {"n_estimators": 4}) for k in (0, 2, 3)),
        *(("adaboost", k, {"n_estimators": 4}) for k in (2, 3)),
        ("ridge", 0, {}),
        ("logistic", 3, {"C": 1}),
        ("gam", 0, {}),
        ("lssvm", 0, {}),
        ("tree", 2, {"probability": True}),
        ("conformal", 0, {"learner": "tree"}),
        ("auto", 0, {}),
        ("auto", 2, {}),
    ],
)
def test_contributions_are_the_shapley_values(id, classes, settings):
    learner = mlreg.get(id, **settings)
    split = split_for(learner, table(classes), target="y", holdout=0.25)
    model, X = learner.fit(split.train), split.test.X[:6]
    reference, (_, groups) = split.preparation.typical(), split.preparation.sources()
    found = mlreg.contributions(model, X, reference, groups)
    expected = [by_definition(model, x, reference, groups) for x in X]
    assert found.exact and found.values == pytest.approx(np.array(expected), abs=1e-8)
    assert found.start + found.values.sum(axis=1) == pytest.approx(model.scores(X))


@pytest.mark.parametrize(
    ("id", "exact"),
    [("gradient-boosting", True), ("bagging", True), ("gam", True), ("lssvm", False)],
)
def test_with_many_columns_effects_add_up_and_say_whether_they_are_exact(id, exact):
    frame = table(more=8)
    [batch] = mlreg.run(id, frame, target="y").predictions(frame.head(20), explain=True)
    found = pd.DataFrame(batch.columns)
    total = found.filter(like="effect").sum(axis=1) + found.typical_score
    assert total.to_numpy() == pytest.approx(found.prediction.to_numpy())
    assert ("values, exact" in " ".join(batch.notes)) == exact


def test_a_linear_models_reason_is_its_coefficient_times_the_distance_from_the_mean(cli):
    (frame := table().dropna()).to_csv("t.csv", index=False)
    cli("run", "least-squares", "t.csv", "--target", "y", "--save", "m")
    pd.DataFrame(
        {"a": [12], "b": [frame.b.mean()], "c": [frame.c.mean()], "colour": "GREEN"}
    ).to_csv("n.csv")
    [row] = pd.read_csv(io.StringIO(cli("predict", "m", "n.csv", "--explain").stdout)).itertuples()
    X = pd.get_dummies(frame.drop(columns="y")).drop(columns="colour_red")
    slopes = pd.Series(LinearRegression().fit(X, frame.y).coef_, X.columns)
    assert (row.reason_1, row.reason_1_value, row.reason_2, row.reason_2_value) == (
        "a",
        12,
        "colour",
        "GREEN",
    )
    assert row.reason_1_effect == pytest.approx(slopes.a * (12 - frame.a.mean()))
    assert row.reason_2_effect == pytest.approx(slopes.colour_green)


def test_a_threshold_and_a_log_link_are_explained_on_their_own_scales():
    frame = table(2, 1000)
    result = mlreg.run("gradient-boosting", frame, target="y", require={"recall": 0.8})
    found = pd.DataFrame(next(result.predictions(frame, explain=True, scores=True)).columns)
    assert [*found.filter(like="effect").sum(axis=1) + found.typical_score] == pytest.approx(
        [*found.score]
    )
    frame = table().assign(y=lambda f: f.y.clip(0).round())
    result = mlreg.run(
        mlreg.get("gradient-boosting", loss="poisson-loss"), frame, target="y", task="regression"
    )
    found = pd.DataFrame((batch := next(result.predictions(frame, explain=True))).columns)
    total = found.filter(like="effect").sum(axis=1) + found.typical_score
    assert [*np.exp(total)] == pytest.approx([*found.prediction]) and "logarithm" in " ".join(
        batch.notes
    )


def test_importance_is_by_the_files_columns_and_matches_its_expectation():
    """Shuffling a term of a linear model raises the squared error by twice the term's variance."""
    frame = table(n=8000)
    found = mlreg.run("ridge", frame, target="y", explain=True).to_json()["explanation"]
    assert [*found["importances"]][:2] == ["a", "colour"] and found["rows"] == "2,000 held-out rows"
    expected = {"a": 2 * 9, "colour": 2 * 4 * 0.2 * 0.8, "b": 0, "c": 0}
    assert found["importances"] == pytest.approx(expected, rel=0.1, abs=0.01)


def test_partial_dependence_is_scikit_learns():
    from mlreg.sklearn import Classifier

    frame = table(2).dropna().drop(columns="colour")
    X, learner = frame.drop(columns="y"), mlreg.get("gradient-boosting", n_estimators=30)
    result = mlreg.run(learner, frame, target="y", holdout=0, explain=True)
    own = result.explanation.dependences[0]
    peer = partial_dependence(
        Classifier(learner).fit(X, frame.y), X, ["a"], custom_values={"a": own.values}
    )
    assert own.column == "a" and own.means[:, 0] == pytest.approx(peer["average"][0])
    assert as_fitted(result.model).rounds == 30


@pytest.mark.parametrize(
    "arguments", [("svm", "penguins"), ("cox", "rossi"), ("auto", "diabetes"), ("gmm", "iris")]
)
def test_any_learner_on_a_table_is_explained_and_the_model_file_keeps_it(cli, arguments):
    found = cli("run", *arguments, "--explain", "--save", "m", "--json")
    assert max(found["explanation"]["importances"].values()) > 0
    assert mlreg.load("m").to_json()["explanation"] == found["explanation"]
    assert "Permutation importance" in cli("run", *arguments, "--explain", "--plot").stdout


def test_text_is_one_column():
    frame = table(2).assign(
        words=lambda f: np.where(f.y == "p", "so very poor", "all quite good") + f.colour
    )
    result = mlreg.run("logistic", frame.drop(columns="a"), target="y", text="words", explain=True)
    assert result.explanation.columns[0] == "words"
    assert set(next(result.predictions(frame.head(9), explain=True)).columns["reason_1"]) == {
        "words"
    }


def test_what_is_no_table_is_refused(cli):
    assert "--explain is for" in cli("run", "hmm", "--explain", code=2).output

"""Trees and ensembles on users' files, awkward or wrong."""

import numpy as np
import pandas as pd
import pytest

import mlreg
from support import certificate, fitted, noisy


def test_rules_read_as_a_person_would_say_them():
    rows = pd.DataFrame(
        [(a, b) for a in (40_000, 44_000) for b in (4000, 6000)] * 5, columns=["income", "savings"]
    )
    rows["risk"] = np.where((rows.income > 42_000) & (rows.savings > 5000), "low risk", "high risk")
    for scale in "auto", "standard":
        rules = mlreg.run("tree", rows, target="risk", holdout=0, scale=scale).model.rules()
        assert rules[-1] == "income > 42,000 and savings > 5000: low risk"


@pytest.mark.parametrize("id", ["tree", "adaboost", "bagging"])
def test_categories_gaps_and_dates_are_taken_as_they_are(id):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 5, 400) * 2, "D")
    rows = pd.DataFrame(
        {"city": rng.choice([*"abcd"], 400), "x": rng.choice([1, 2, 3, np.nan], 400), "day": days}
    )
    rows["y"] = np.where(
        rows.city.isin([*"bd"]) & rows.x.isna() & (rows.day > "2024-01-02"), "yes", "no"
    )
    found = mlreg.run(id, rows, target="y")
    assert found.metrics["test"]["error"] == 0
    assert not any("Filled" in note for note in found.notes)
    new = {"day": ["2024-01-09"] * 2, "x": [None, 2], "city": ["B", "b"]}
    assert found.predict(new).tolist() == ["yes", "no"]
    if id == "tree":
        [rule] = [each for each in found.model.rules() if each.endswith("yes")]
        assert {*rule[:-5].split(" and ")} == {
            "x is missing",
            "(city is b or d)",
            "day > 2024-01-02",
        }


def test_in_a_comparison_each_learner_has_gaps_its_own_way():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.choice([1, 2, 3, np.nan], 200)})
    found = mlreg.compare(
        ["logistic", "tree"], rows.assign(y=rows.x.isna()), target="y", cv=3, metric="error"
    )
    scores = {each.name: each.score for each in found.standings}
    assert scores["tree"] == 0 < 0.15 < scores["logistic"]


def test_a_tree_that_runs_out_of_time_is_whole_and_says_so():
    X, y = noisy(100_000, 20)
    rows = {"y": y} | {f"x{j}": own for j, own in enumerate(X.T)}
    found = mlreg.run(mlreg.get("tree", ccp_alpha=0), rows, target="y", max_seconds=1e-3)
    assert not found.converged
    assert found.metrics["test"]["error"] < found.metrics["baseline"]["error"]


@pytest.mark.parametrize("id", ["adaboost", "bagging"])
@pytest.mark.parametrize("member", ["lda", "logistic", "mlp"])
def test_any_learner_can_be_a_member(id, member):
    found = mlreg.run(mlreg.get(id, learner=member, n_estimators=3), "iris")
    assert found.metrics["test"]["error"] < 0.2


def test_a_strangers_learner_that_takes_no_weights(plugin):
    plugin(
        "means",
        """
        import numpy as np, mlreg

        class Means(mlreg.Classifier):
            centres: mlreg.Floats

            def scores(self, X):
                return -np.square(X[:, None] - self.centres).sum(axis=2)

        class Nearest(mlreg.Learner[mlreg.Classification, Means], id="nearest-mean"):
            def fit(self, data):
                centres = [data.X[data.y == k].mean(axis=0) for k in range(len(data.classes))]
                return Means(columns=data.columns, classes=data.classes, centres=np.array(centres))

        @mlreg.hookimpl
        def mlreg_components_v1():
            return [Nearest]
        """,
    )
    found = mlreg.run(mlreg.get("adaboost", learner="nearest-mean"), "moons")
    assert any("takes no weights" in note for note in found.notes)
    assert certificate(found, "adaboost-bound").status != "violated"
    assert (
        found.metrics["train"]["error"]
        < mlreg.run("nearest-mean", "moons").metrics["train"]["error"]
    )
    for id, seat in ("bagging", "learner"), ("committee", "fourth"):
        assert (
            mlreg.run(mlreg.get(id, **{seat: "nearest-mean"}), "moons").metrics["test"]["error"]
            < 0.3
        )
        with pytest.raises(mlreg.InputError, match="does classification, not regression"):
            mlreg.run(mlreg.get(id, **{seat: "nearest-mean"}), "diabetes")


def test_boosting_stops_at_a_perfect_member_or_a_useless_one():
    perfect = fitted("adaboost", [[0], [1]], [0, 1])
    assert (len(perfect.model.members), certificate(perfect, "adaboost-bound").status) == (
        1,
        "holds",
    )
    useless = fitted("adaboost", [[0], [0]], [0, 1])
    assert "no better than chance" in useless.model.notes[0]
    assert certificate(useless, "adaboost-bound").status == "vacuous"

"""Trees, ensembles, clusters and baskets on users' files, awkward or wrong."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mlreg
from support import bundled, certificate, fitted, noisy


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
    found = mlreg.compare(["logistic", "tree"], rows.assign(y=rows.x.isna()), target="y", cv=3)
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


@pytest.mark.parametrize(("id", "name"), [("kmeans", "n_clusters"), ("gmm", "n_components")])
def test_clusters_hang_on_neither_seed_nor_units_and_the_bic_counts_them(id, name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) + np.repeat([[0, 0], [7, 0], [0, 7], [7, 7]], 100, axis=0)
    rows = pd.DataFrame(X, columns=[*"ab"])
    found = mlreg.run(id, rows, grid={name: range(1, 8)})
    assert found.tuning.chosen == {name: 4}
    for seed, other in enumerate([rows, rows * [1e-8, 1e8], rows + [1.7e9, 0]], 1):  # noqa: RUF005
        labels = mlreg.run(mlreg.get(id, **{name: 4}), other, seed=seed).predict(other)
        assert labels.tolist() == found.predict(rows).tolist()


@pytest.mark.parametrize("id", ["kmeans", "gmm", "pca", "kde"])
def test_equal_rows_get_a_clear_message(id):
    with pytest.raises(mlreg.InputError, match=r"one distinct row|all equal|rows are equal"):
        mlreg.get(id).fit(mlreg.Points(np.full((30, 2), 0.1)))
    with pytest.raises(mlreg.InputError, match="constant"):
        mlreg.run(id, {"a": [1] * 9})


def test_a_mixture_says_when_it_cannot_avoid_a_collapse():
    x = np.r_[np.random.default_rng(0).normal(size=100), 500]
    found = mlreg.run("gmm", {"x": x})
    assert (found.converged, "collapsed" in found.notes[-1]) == (False, True)
    assert mlreg.run("gmm", {"x": x}, grid={"n_components": [1, 2]}).tuning.chosen == {
        "n_components": 1
    }


def test_what_predict_gives(cli):
    expected = {
        "kmeans": ["prediction", "distance"],
        "gmm": ["prediction", "log_density", "probability_0", "probability_1"],
        "pca": ["prediction_1", "prediction_2"],
        "kde": ["prediction", "log_density"],
    }
    bundled("penguins").to_csv("a.csv", index=False)
    for id, columns in expected.items():
        cli("run", id, "a.csv", "--save", "m")
        out = pd.read_csv(
            io.StringIO(cli("predict", "m", "a.csv", *["--probabilities"] * (id == "gmm")).stdout)
        )
        assert (out.columns.tolist(), len(out)) == (columns, 344)


def test_densities_are_compared_and_the_rest_are_refused(cli):
    assert "log_density" in cli("compare", "moons", "gmm", "kde", "--cv", 3).stdout
    assert "no density" in cli("compare", "moons", "gmm", "kmeans", "--cv", 3, code=2).output


FORMS = {
    "lists": ('n,items\n1,"tea, Milk"\n2,tea; milk\n3,tea\n4,beer\n', ["--item", "items"]),
    "long": (
        "n,what\n1,tea\n2,tea\n1,Milk\n2,milk\n3,tea\n4,beer\n,tea\n",
        ["--item", "what", "--basket", "n"],
    ),
    "ticks": ("tea,Milk,beer\nyes,1,\nYes,1,\nyes,0,\nno,0,x\n", []),
}


@pytest.mark.parametrize("form", FORMS)
def test_baskets_as_people_write_them(cli, form):
    Path("a.csv").write_text(FORMS[form][0])
    found = cli(
        "run", "association-rules", "a.csv", *FORMS[form][1], "--json", "--predictions", "out.csv"
    )
    confidences = {k.lower(): v for k, v in found["model"]["rules"]["confidence"].items()}
    assert confidences == approx({"milk → tea": 1, "tea → milk": 2 / 3})
    assert pd.read_csv("out.csv").prediction.dropna().str.lower().tolist() == ["milk"]


def test_categories_and_numbers_become_items():
    rules = mlreg.run("association-rules", bundled("penguins")).model
    assert (("island=Torgersen",), "species=Adelie") in [*rules.rules()]
    assert "body_mass_g > 4050" in rules.items

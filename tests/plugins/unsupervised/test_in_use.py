"""Clusters, densities and baskets on users' files, awkward or wrong."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mlreg
from support import bundled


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

"""What a reader is shown: the answer, the tables, the notebook and the search."""

import re
from typing import get_type_hints

import numpy as np
import pytest
from pytest import approx
from sklearn.model_selection import cross_val_score

import mlreg
from mlreg import views
from mlreg.base.settings import declared
from mlreg.render import wording
from mlreg.sklearn import Classifier
from mlreg.tasks.options import Options
from mlreg.workflow.run_options import RunOptions


def test_a_model_that_catches_no_fraud_says_so_first():
    x = (rng := np.random.default_rng(0)).normal(size=3000)
    table = {"x": x, "kind": np.where(rng.random(3000) < 0.02 + 0.04 * (x > 0), "fraud", "fine")}
    answer = mlreg.run("logistic", table, target="kind", holdout=0.3).page().answer
    assert answer.tone == "poor" and "catches none of the rows that are 'fraud'" in answer.quality
    assert "--require" in answer.advice


def test_the_terminal_leads_with_the_answer_and_keeps_other_bounds_for_later(cli):
    found = cli("run", "svm", "wdbc", "--json")
    risks = [each for each in found["certificates"] if each["kind"] == "risk"]
    text, detailed = (cli("run", "svm", "wdbc", *more).stdout for more in ([], ["--details"]))
    subject, quality, guarantee, *_ = text.splitlines()
    assert "predicts 'diagnosis'" in subject and guarantee == risks[0]["claim"]
    assert f"wrong {100 * found['metrics']['test']['error']:.3g}% of the time" in quality
    assert all(each["id"] in detailed and each["id"] not in text for each in risks[1:])


def test_figures_have_four_digits_and_no_p_value_is_0():
    table = views.Table(
        "", ["", "estimates", "p values"], [["a", 1234.5678, 0.0], ["b", 123456.7, 0.04321]]
    )
    assert wording.cells(table)[1] == [["a", "1235", "< 1e-300"], ["b", "123,457", "0.0432"]]
    assert wording.cells(views.Figures("", {"f_p_value": 0.0, "mse": 0.0}))[1] == [
        ["f_p_value", "< 1e-300"],
        ["mse", "0"],
    ]
    assert [*map(wording.percent, (0.03521, 0.99991, 1))] == ["3.52%", "over 99.9%", "100%"]


def test_a_picture_of_many_columns_puts_each_row_in_its_predicted_region():
    result = mlreg.run("tree", "penguins", holdout=0)
    [picture] = [view for view in result.views() if isinstance(view, views.HeatMap)]
    misplaced = sum(
        picture.names[
            int(picture.values[abs(picture.ys - y).argmin(), abs(picture.xs - x).argmin()])
        ]
        != name
        for name, at in picture.points.items()
        for x, y in zip(*at, strict=True)
    )
    assert misplaced / result.data.train == approx(result.metrics["train"]["error"], abs=0.02)


def test_in_a_notebook(people, tmp_path):
    people.index = [f"person {k}" for k in range(60, 0, -1)]
    result = mlreg.run("logistic", people, target="outcome", holdout=0.3)
    comparison = mlreg.compare(["lda", "tree"], people, target="outcome", cv=3)
    for outcome in result, comparison, mlreg.evaluate(result, people):
        assert 1 <= len(repr(outcome).splitlines()) <= 5 and len(repr(outcome)) < 700
        assert "ml-answer" in outcome._repr_html_() and "<html" not in outcome._repr_html_()
    assert len(repr(result.model)) < 300
    assert all(re.search("<svg|<table", view._repr_html_()) for view in result.views())
    assert result.tables()["Scores"].loc["error", "held out"] == result.metrics["test"]["error"]
    frame = result.predict_frame(people)
    assert (
        frame.index.equals(people.index)
        and frame.prediction.tolist() == result.predict(people).tolist()
    )
    assert (frame.probability_yes + frame.probability_no).to_numpy() == approx(1)
    result.save_report(tmp_path / "report.html")
    assert result.page().answer.quality.replace("'", "&#x27;") in (
        tmp_path / "report.html"
    ).read_text("utf-8")


def test_every_option_and_role_is_typed():
    roles = {role.name for task in mlreg.components(mlreg.Task) for role in task.roles}
    assert {*get_type_hints(RunOptions)} == {*roles, *declared(Options), *declared(mlreg.Reading)}


@pytest.mark.parametrize("id", ["svm", "gradient-boosting"])
def test_the_adapter_takes_the_frames_that_run_takes(people, id):
    people = people.assign(ratio=people.ratio.mask(people.index % 9 == 0)).drop(columns="joined")
    X, y = people.drop(columns="outcome"), people.outcome
    expected = mlreg.run(id, people, target="outcome", holdout=0)
    assert Classifier(id).fit(X, y).predict(X).tolist() == [
        *next(expected.predictions(X)).columns["prediction"]
    ]
    assert cross_val_score(Classifier(id), X, y, cv=3).mean() > 0.6


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("clustering", "kmeans"),
        ("boosting", "gradient-boosting"),
        ("anomaly", "one-class-svm"),
        ("nearest neighbors", "knn"),
        ("dimensionality reduction", "pca"),
        ("predict time to failure", "cox"),
        ("linear regression", "least-squares"),
        ("survival", "cox"),
        ("Random Forests", "bagging"),
        ("forcast", "arima"),
        ("hoeffding", "hoeffding"),
    ],
)
def test_search_understands_ordinary_words(cli, words, wanted):
    assert wanted in [each["id"] for each in cli("list", *words.split(), "--json")[:2]]


def test_the_list_is_by_goal_with_the_usual_choices_first(cli):
    lines = cli("list", "--kind", "learner").stdout.splitlines()
    first = lines[lines.index("Predict a class") + 1 :][:4]
    assert {"auto", "gradient-boosting", "logistic"} <= {line.split()[0] for line in first}

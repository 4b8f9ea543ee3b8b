"""`auto`, and the shortlist that it shares with `compare` and `list --for`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import mlreg
from mlreg import Offer
from mlreg_plugins.auto.folds import Fold, Score
from mlreg_plugins.auto.race import Race, alone


def table(signal, n=500, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return pd.DataFrame(X * [1, 1000, 1, 1], columns=[*"abcd"]).assign(
        y=signal(*X.T) + rng.normal(size=n) / 2
    )


def line(a, b, c, d):
    return 2 * a - b


def stairs(a, b, c, d):
    return 6.0 * ((a > 0.3) & (b < 0)) - 5 * (c > 1)


def test_it_takes_a_line_for_a_line_and_trees_for_steps():
    assert mlreg.run("auto", table(line), target="y").summary["chosen"].startswith("ridge")
    found = mlreg.run("auto", table(stairs), target="y").summary
    assert "gradient-boosting" in found["chosen"]
    assert found["ranking"]["verdict"]["ridge"].startswith("dropped after")


def test_the_winner_is_the_model_that_its_own_run_gives():
    frame = table(line).assign(kind=[*"uvwxy"] * 100, a=lambda f: f.a.where(f.c < 1.8))
    result = mlreg.run(mlreg.get("auto", average=False), frame, target="y")
    id, *settings = result.summary["chosen"].split()
    alone = mlreg.run(
        mlreg.get(id, **dict(each.split("=") for each in settings)), frame, target="y"
    )
    assert result.metrics["test"] == pytest.approx(alone.metrics["test"])


def test_its_scores_are_cross_validated_ones():
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = table(line)
    data = mlreg.Regression(X := frame.drop(columns="y"), frame.y)
    peer = cross_val_predict(
        make_pipeline(StandardScaler(), Ridge()), X, frame.y, cv=[*data.folds(5, 0)]
    )
    found = mlreg.get("auto").fit(data).figures["ranking"]
    assert found["folds"]["ridge"] == 5
    assert found["mse"]["ridge"] == pytest.approx(np.mean((peer - frame.y) ** 2))


@pytest.mark.parametrize(
    ("behind", "spread", "chosen"), [(0.001, 0.1, 1), (0.001, 0.001, 0), (0.05, 9, 0)]
)
def test_the_simpler_wins_only_where_the_two_cannot_be_told_apart(behind, spread, chosen):
    data = mlreg.Regression(np.arange(40.0)[:, None], np.arange(40.0))
    race = Race([Offer(None, 4), Offer(None, 1)], [Fold(data, data.folds(2, 0)[0], None, 0)], False)
    race.scores[alone(0)] = [Score(1.0, np.ones(8))]
    race.scores[alone(1)] = [Score(1 + behind, 1 + behind + spread * (-1.0) ** np.arange(8))]
    assert race.choice() == (alone(chosen), alone(0))


def test_the_held_out_rows_decide_nothing_and_threads_neither():
    frame = table(stairs).assign(train=np.arange(500) < 300)
    other = frame.assign(y=frame.y.where(frame.train, line(frame.a, 0, 0, 0)))
    one, two = (
        mlreg.run("auto", f, target="y", split="train", jobs=k) for f, k in ((frame, 1), (other, 2))
    )
    assert one.summary == two.summary and np.array_equal(one.predict(frame), two.predict(frame))


def test_on_noise_the_guarantee_holds():
    """Every model errs on half of new rows, however well the folds made it look."""
    limits = []
    for seed in range(12):
        frame = table(lambda *X: 0, 80, seed).assign(y=lambda f: f.y > 0)
        limits.append(mlreg.run("auto", frame, target="y", seed=seed).certificates[0].limit)
    assert sum(limit < 0.5 for limit in limits) <= binom.ppf(0.999, 12, 0.05)


@pytest.mark.parametrize("metric", ["auc", "error", "balanced-error"])
def test_it_chooses_by_the_metric_of_the_run(metric):
    found = mlreg.run(
        "auto", table(line, 200).assign(y=lambda f: f.y > 1), target="y", metric=metric
    ).summary
    scores = found["ranking"][metric.replace("-", "_")]
    assert (scores[found["chosen"]] > 0.9) if metric == "auc" else (scores[found["chosen"]] < 0.2)


def test_groups_stay_whole_in_its_folds():
    rng = np.random.default_rng(0)
    frame = table(lambda *X: 0, 60).loc[np.arange(60).repeat(8)].reset_index(names="patient")
    frame["y"] += rng.normal(size=480) / 100
    scores = mlreg.run("auto", frame, target="y", group="patient").summary["ranking"]["mse"]
    assert min(scores.values()) > 0.7 * frame.y.var()


def test_a_time_limit_gives_a_model_and_says_what_it_cut():
    result = mlreg.run("auto", table(stairs), target="y", max_seconds=1e-6)
    assert "not enough time" in " ".join(result.notes) and result.metrics["test"]["r_squared"] > 0.5


def test_survival_curves_come_through_and_learners_that_refuse_are_left_out():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    time = rng.exponential(np.exp(-x))
    frame = pd.DataFrame({"x": x, "t": time, "e": 1})
    result = mlreg.run("auto", frame, time="t", event="e")
    [batch] = result.predictions(pd.DataFrame({"x": [0.0, 1.0]}), at=[0.5])
    assert batch.columns["survival_at_0.5"] == pytest.approx(
        np.exp(-0.5 * np.exp([0, 1])), abs=0.07
    )
    frame = pd.DataFrame({"x": x, "lo": np.floor(time), "hi": np.floor(time) + 1})
    result = mlreg.run("auto", frame, lower="lo", upper="hi")
    assert result.summary["chosen"].startswith("aft") and "cox alpha=1 was left out" in " ".join(
        result.notes
    )
    assert "aft" in [
        row.name for row in mlreg.compare(None, frame, lower="lo", upper="hi").standings
    ]


def test_a_class_of_one_row_and_weights_stop_nothing():
    frame = table(line, 120).assign(
        y=lambda f: np.where(f.y > 0, "up", "down"), w=np.arange(120) % 3
    )
    frame.loc[1, "y"] = "odd"
    result = mlreg.run("auto", frame, target="y", weights="w", holdout=0)
    assert len(result.summary["ranking"]["log_loss"]) > 3


STRANGER = """
import numpy as np, mlreg
from mlreg import Classification, Classifier, Learner, Offer

class Wave(Classifier):
    def scores(self, X):
        return np.sin(40 * X[:, 0])

class Waves(Learner[Classification, Wave], id="waves"):
    "Knows the answer, and gives no probabilities."
    def fit(self, data):
        return Wave(columns=data.columns, classes=data.classes)
    def offers(self, problem):
        return [Offer(self, complexity=1)]

class Faulty(Waves, id="faulty"):
    "Raises."
    def fit(self, data):
        raise ZeroDivisionError("oh")

@mlreg.hookimpl
def mlreg_components_v1():
    return [Waves, Faulty]
"""


def test_a_third_partys_learner_can_win_and_its_fault_stops_nothing(plugin, cli):
    plugin("stranger", STRANGER)
    table(line, 300).assign(y=lambda f: np.sin(40 * f.a) > 0).to_csv("t.csv", index=False)
    found = cli("run", "auto", "t.csv", "--target", "y", "--save", "m", "--json")
    assert "waves" in found["model"]["chosen"] and found["metrics"]["test"]["error"] < 0.05
    assert "ZeroDivisionError" in " ".join(found["data"]["notes"])
    assert cli("predict", "m", "t.csv").stdout.count("\n") == 301


def test_compare_and_list_start_from_the_same_shortlist(cli):
    table(stairs, 200).to_csv("t.csv", index=False)
    compared = cli("compare", "t.csv", "--target", "y", "--json")
    ranking = cli("run", "auto", "t.csv", "--target", "y", "--holdout", "0", "--json")["model"][
        "ranking"
    ]
    raced = [name.split()[0] for name in ranking["mse"] if "%" not in name]
    assert [row["learner"] for row in compared["standings"]][:2] == raced[:2]
    assert {row["learner"] for row in compared["standings"]} == {*raced, None}
    listed = [each["id"] for each in cli("list", "--for", "t.csv", "--target", "y", "--json")]
    assert listed[:2] == ["auto", "gradient-boosting"] and {*listed[1:6]} == {*raced}

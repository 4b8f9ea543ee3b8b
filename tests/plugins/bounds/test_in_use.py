import io
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import mlreg
from mlreg.registry import installed
from mlreg.workflow.certify_plan import risk_bounds
from support import certificate, noisy

FLAT = mlreg.get("svm", kernel="linear")
ON_TABLES = [id for id in risk_bounds() if not installed().find(id, mlreg.Bound).task_ids()]


def headline(result):
    return next(each for each in result.certificates if each.kind == "risk")


def frame(n=300, classes=2):
    X, y = noisy(n, 3, classes)
    return pd.DataFrame(X, columns=[*"abc"]).assign(y=np.array([*"xyz"])[y])


@pytest.mark.parametrize("id", ON_TABLES)
@pytest.mark.parametrize(
    ("learner", "data"), [("svm", "moons"), ("logistic", "iris"), ("ridge", "diabetes")]
)
def test_the_named_bound_comes_first_with_a_limit_or_a_reason(id, learner, data):
    result = mlreg.run(learner, data, certify=id)
    assert headline(result).id == id
    for each in result.certificates:
        assert "itself failed" not in each.claim
        assert (each.limit is None) == each.claim.startswith("No guarantee: ")


def test_wdbc_is_certified_under_a_tenth_with_no_rows_held_out():
    result = mlreg.run("svm", "wdbc", holdout=0, certify="pick-to-learn")
    assert not result.metrics["test"]
    assert headline(result).status == "holds" and headline(result).limit < 0.1


@pytest.mark.parametrize(
    ("id", "learner", "options", "reason"),
    [
        ("margin-bound", FLAT, {}, "also decided the scaling"),
        ("pac-bayes", "svm", {"scale": "none"}, "kernel was fitted to the rows"),
        ("compression", FLAT, {"scale": "none", "tune": True}, "tuned on the rows"),
        ("massart", FLAT, {"ordered": True}, "order"),
        ("vc-realizable", FLAT, {}, "no training errors"),
        ("stability", "svm", {"scale": "none"}, "unpenalised intercept"),
        ("online-to-batch", "perceptron", {"scale": "none"}, "vote of one pass"),
    ],
)
def test_a_broken_assumption_is_named(id, learner, options, reason):
    found = certificate(mlreg.run(learner, frame(), target="y", **options), id)
    assert found.status == "not-applicable" and reason in found.claim


@pytest.mark.parametrize("id", ["massart", "compression", "pick-to-learn", "conformal"])
def test_of_rows_in_groups_one_each_is_counted(id):
    table = frame().assign(who=np.arange(300) // 3)
    result = mlreg.run(FLAT, table, target="y", group="who", certify=id, holdout=0)
    train = vars(result)["_split"].train
    assert np.bincount(train.counted.clusters).max() == 1
    assert len(train.counted) + len(train.apart) / 3 == 100
    assert "new values of 'who'" in headline(result).claim
    unarranged = mlreg.run(FLAT, table, target="y", group="who", scale="none")
    assert "not independent" in certificate(unarranged, "massart").claim


def test_the_counted_rows_decide_nothing_of_the_preparation():
    table = frame()
    table.loc[::7, "b"] = np.nan

    def prepared(table):
        result = mlreg.run("svm", table, target="y", holdout=0, certify="margin-bound")
        columns = result.model.columns
        return result._split.train.aside, [*columns.shift, *columns.scale, result.model.kernel]

    aside, before = prepared(table)
    table.loc[~aside, ["a", "b"]] *= 50
    assert prepared(table)[1] == before
    table.loc[aside, "a"] += 1
    assert prepared(table)[1] != before


def test_a_grid_is_paid_for_in_delta():
    named = {"target": "y", "holdout": 0, "certify": "compression"}
    tuned = mlreg.run(FLAT, frame(2000), tune=True, **named)
    grid = len(FLAT.search_space(tuned._split.train)["C"])
    alone = mlreg.run(tuned.learner, frame(2000), delta=0.05 / grid, **named)
    assert grid > 1 and headline(tuned).limit == pytest.approx(headline(alone).limit)


def test_each_class_has_its_own_limit(cli):
    frame(600, 3).to_csv("t.csv", index=False)
    found = cli("run", "lda", "t.csv", "--target", "y", "--predictions", "p.csv", "--json")
    held = pd.read_csv("p.csv").assign(y=frame(600, 3).y).query("split == 'test'")
    counts = (held.prediction != held.y).groupby(held.y).agg(["sum", "size"])
    limits = beta.isf(0.05 / 3, counts["sum"] + 1, counts["size"] - counts["sum"])
    [own] = [each for each in found["certificates"] if each["id"] == "per-class"]
    assert own["limit"] == pytest.approx(limits.max())


def test_a_declared_range_bounds_the_capped_loss(cli):
    found = cli(
        "run", "ridge", "diabetes", "--loss-range", 9000, "--predictions", "p.csv", "--json"
    )
    y = mlreg.run("ridge", "diabetes", holdout=0)._split.train.y
    held = pd.read_csv("p.csv").assign(y=y).query("split == 'test'")
    mean = np.minimum((held.prediction - held.y) ** 2, 9000).mean()
    [own] = [each for each in found["certificates"] if each["id"] == "hoeffding"]
    assert own["limit"] == pytest.approx(mean + 9000 * math.sqrt(math.log(20) / 2 / len(held)))


@pytest.mark.parametrize("target", ["y", "a"])
def test_a_saved_conformal_model_gives_sets_or_intervals(cli, target):
    table = frame(5000, 3)
    table[:1000].to_csv("old.csv", index=False)
    (new := table[1000:].reset_index()).drop(columns=target).to_csv("new.csv", index=False)
    named = [
        "--set",
        "conditional=false",
        "--holdout",
        0,
        "--delta",
        0.001,
        "--save",
        "m",
        "--json",
    ]
    found = cli("run", "conformal", "old.csv", "--target", target, *named)
    told = pd.read_csv(io.StringIO(cli("predict", "m", "new.csv").stdout))
    if target == "a":
        covered = new.a.between(told.low, told.high)
    else:
        covered = [y in str(each).split(" | ") for y, each in zip(new.y, told.set, strict=True)]
    [own] = [each for each in found["certificates"] if each["id"] == "conformal-bound"]
    assert 0.02 < 1 - np.mean(covered) <= own["limit"] < 0.1


def test_too_few_calibration_rows_rule_nothing_out():
    def run(calibrating):
        data = mlreg.Regression(*(noisy(30 + calibrating)[0], np.arange(30.0 + calibrating)))
        data.aside = np.arange(len(data)) < 30
        return mlreg.get("conformal").fit(data)

    assert math.isfinite(run(19).threshold) and run(18).threshold == math.inf
    assert "needs 19 calibration rows" in run(18).notes[-1]


def test_an_unknown_bound_is_met_with_the_nearest(cli):
    assert "pac-bayes" in cli("run", "svm", "wdbc", "--certify", "pacbayes", code=2).output
    assert "risk bound" in cli("run", "svm", "wdbc", "--certify", "sauer", code=2).output

"""Categories of many levels, and the parts of dates."""

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg.workflow.loading import split_for

OPTIONS = {"target": "y", "categorical": "town", "independent": True}


def towns(n, levels, effect, seed=0):
    rng = np.random.default_rng(seed)
    town, x = rng.integers(0, levels, n), rng.normal(size=n)
    y = effect * rng.normal(size=levels)[town] + x + rng.normal(size=n)
    return pd.DataFrame({"town": town, "x": x, "y": y})


@pytest.mark.parametrize("id", ["ridge", "least-squares", "gam", "knn", "tree", "auto"])
def test_any_learner_uses_over_a_thousand_levels(id):
    """Without the town the error would be 2.2."""
    result = mlreg.run(id, towns(12_000, 1200, 2), holdout=0.25, **OPTIONS)
    assert result.metrics["test"]["rmse"] < 1.45
    assert "standard_errors" not in result.summary


def test_a_level_is_its_mean_shrunk_as_in_a_model_of_random_effects():
    frame = towns(6000, 300, 0.5)
    [town, _] = mlreg.run("ridge", frame, holdout=0, **OPTIONS).preparation.features
    [prior], by = town.encoding.prior, frame.y.groupby(frame.town.astype(str))
    assert prior == pytest.approx(2 / 0.25, rel=0.25)  # the variance within, over that between
    expected = (by.sum() + prior * frame.y.mean()) / (by.size() + prior)
    assert town.encoding.means[:, 0] == pytest.approx([*expected[[*town.levels]], frame.y.mean()])


@pytest.mark.parametrize("certify", [None, "conformal"])
def test_no_training_row_is_shown_its_own_outcome(certify):
    """The means of all rows would have a correlation of about 0.5 with it."""
    frame = towns(3000, 800, 0).assign(y=lambda f: f.y - f.x)
    data = split_for(mlreg.get("ridge"), frame, certify=certify, **OPTIONS).train
    for part in filter(None, (data.counted, data.apart)):
        assert abs(np.corrcoef(part.X[:, 0], part.y)[0, 1]) < 0.1


def test_each_fold_encodes_afresh():
    frame = towns(2000, 600, 0).assign(y=lambda f: f.y - f.x)
    result = mlreg.run("knn", frame, cv=5, holdout=0, **OPTIONS)
    assert result.metrics["cv"]["r_squared"] < 0


def test_evaluate_still_recognises_the_training_rows(tmp_path):
    frame = towns(3000, 200, 1)
    found = mlreg.evaluate(mlreg.run("ridge", frame, **OPTIONS), frame)
    assert all(each.status == "not-applicable" for each in found.certificates)


def test_no_bound_counts_rows_that_decided_an_encoding():
    frame = towns(1500, 150, 1).assign(y=lambda f: f.y > 0)
    result = mlreg.run(mlreg.get("svm", kernel="linear"), frame, holdout=0, scale="none", **OPTIONS)
    assert not [each.id for each in result.certificates if each.kind == "risk" and each.limit]


def test_standard_errors_keep_a_column_for_each_level_and_plain_does_for_any_learner():
    frame = towns(2000, 120, 1)
    assert len(mlreg.run("least-squares", frame, **OPTIONS).summary["standard_errors"]) == 120
    assert len(mlreg.run("ridge", frame, prepare="plain", **OPTIONS).summary["coefficients"]) == 120


def test_without_outcomes_rare_levels_are_merged():
    result = mlreg.run("pca", towns(3000, 1500, 1), categorical="town", independent=True)
    assert len(result.model.columns) == 30 + 2


def test_a_learner_that_takes_no_codes_refuses_them():
    data = split_for(mlreg.get("gradient-boosting"), towns(100, 5, 1), **OPTIONS).train
    with pytest.raises(mlreg.InputError, match="codes of 'town'"):
        mlreg.get("ridge").fit(data)


def days(weekend, december, n=1500):
    rng = np.random.default_rng(0)
    day = pd.Timestamp("1968-06-01") + pd.to_timedelta(rng.integers(0, 1100, n), "D")
    y = weekend * (day.dayofweek > 4) + december * (day.month == 12) + rng.normal(size=n)
    return pd.DataFrame({"day": day, "y": y})


@pytest.mark.parametrize("id", ["least-squares", "svr", "gradient-boosting", "tree", "auto"])
def test_any_learner_finds_weekends_and_december(id, tmp_path):
    mlreg.run(id, days(3, 4), target="y", independent=True).save(tmp_path / "m")
    new = pd.DataFrame({"day": ["1970-03-04", "1970-03-07", "1969-12-10"]})  # Wed, Sat, Wed
    assert mlreg.load(tmp_path / "m").predict(new) == pytest.approx([0, 3, 4], abs=0.7)


def test_a_part_that_does_not_matter_is_not_added():
    def origins(frame, **more):
        result = mlreg.run("least-squares", frame, target="y", independent=True, **more)
        return [each.name for each in result.model.columns.origins]

    assert origins(days(0, 0)) == origins(days(3, 4), prepare="plain") == ["day"]
    assert origins(days(1, 0)) == ["day (weekday)", "day"]

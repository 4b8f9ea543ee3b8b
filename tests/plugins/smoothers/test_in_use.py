from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg import Classification, InputError
from mlreg.views import HeatMap, Lines
from smoothing import smoothed, wavy
from support import certificate, column

IDS = ["kernel-regression", "knn", "smoothing-spline", "gam", "mars"]
BANDED = ["kernel-regression", "smoothing-spline", "gam"]
OF_HAT = ["gcv", "bic", "mdl", "loss-rank"]


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(
    ("id", "criterion"),
    [
        *((id, each) for id in [*BANDED, "knn"] for each in [*OF_HAT, "loo"]),
        *((id, "evidence") for id in ["smoothing-spline", "gam"]),
        *(("mars", each) for each in ["aic", "bic", "mdl"]),
    ],
)
def test_each_criterion_finds_the_wave(id, criterion):
    X, y = wavy(100)
    result = mlreg.run(id, frame(X, y), target="y", holdout=0, criterion=criterion, jobs=1)
    errors = result.predict(frame(X, y)) - np.sin(7 * X[:, 0]) - X[:, 0]
    assert np.mean(errors**2) < 0.3**2 / 2 and result.tuning.order


@pytest.mark.parametrize("id", [*BANDED, "knn"])
def test_aic_charges_for_the_trace(id):
    X, y = wavy(20)
    result = mlreg.run(id, frame(X, y), target="y", holdout=0, criterion="aic", scale="none")
    given, value = result.tuning.candidates[2], result.tuning.values[2]
    M = np.column_stack([smoothed(id, X, unit, **given).model.predict(X) for unit in np.eye(20)])
    deviance = 20 * np.log(2 * np.pi * np.mean((y - M @ y) ** 2)) + 20
    assert value == pytest.approx(deviance + 2 * (np.trace(M) + 1))


def test_mars_claims_no_smoother_matrix():
    with pytest.raises(InputError, match="needs a smoother matrix"):
        mlreg.run("mars", criterion="gcv")


@pytest.mark.parametrize("id", BANDED)
def test_a_fit_that_chose_its_own_smoothness_claims_none(id):
    run = smoothed(id, *wavy(40))
    with pytest.raises(mlreg.NotApplicable, match="not linear in the targets"):
        run.learner.hat(run.model, run.train)


@pytest.mark.parametrize("id", BANDED)
def test_bands_cover_about_what_they_say(id):
    model, (X, y) = smoothed(id, *wavy(800)).model, wavy(4000, seed=1)
    low, high = model.interval(X)
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.95, abs=0.02)
    low, high = model.interval(X, mean=True)
    mean = np.sin(7 * X[:, 0]) + X[:, 0]
    assert np.mean((low < mean) & (mean < high)) > 0.8 and np.mean(high - low) < 0.2


@pytest.mark.parametrize(
    ("id", "task"), [("knn", mlreg.Regression), ("knn", Classification), ("gam", Classification)]
)
def test_whole_weights_repeat_neighbours_and_classes(id, task):
    X, y = wavy(60)
    y, w = y > 0.5 if task is Classification else y, np.random.default_rng(1).integers(0, 4, 60)
    weighted = mlreg.get(id).fit(task(X, y, weights=w))
    repeated = mlreg.get(id).fit(task(X.repeat(w, axis=0), y.repeat(w)))
    assert weighted.scores(X) == pytest.approx(repeated.scores(X))
    assert "count as repeated rows" in weighted.notes[0]


@pytest.mark.parametrize("id", [*BANDED, "mars"])
def test_means_weighted_by_their_counts_are_not_interpolated(id):
    rng = np.random.default_rng(1)
    X, counts = rng.uniform(size=(80, 1)), rng.integers(5, 50, 80)
    truth, noise = np.sin(7 * X[:, 0]), rng.normal(size=80) / np.sqrt(counts)
    told = smoothed(id, X, truth + noise, counts).model.predict(X)
    assert np.mean((told - truth) ** 2) < np.mean(noise**2) / 2
    assert told == pytest.approx(smoothed(id, X, truth + noise, counts / 7).model.predict(X))


@pytest.mark.parametrize("id", IDS)
def test_other_weights_are_relative(id):
    X, y = wavy(60)
    w = np.random.default_rng(1).integers(0, 4, 60)
    small, large = (smoothed(id, X, y, (w + 1 / 3) * unit).model for unit in (1e-3, 1e3))
    assert small.predict(X) == pytest.approx(large.predict(X))


@pytest.mark.parametrize("id", IDS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e3, 1.7e9)])
def test_units_of_x_and_y_do_not_matter(id, scale, shift):
    X, y = wavy(80)
    run = smoothed(id, X * scale + shift, y * scale + shift)
    told = (run.model.predict(X * scale + shift) - shift) / scale
    assert told == pytest.approx(smoothed(id, X, y).model.predict(X), abs=1e-5)
    assert run.model.converged


def awkward():
    rng = np.random.default_rng(0)
    flags, wide = rng.integers(0, 2, (60, 3)) * 1.0, rng.normal(size=(8, 12))
    skewed = rng.lognormal(sigma=6, size=(200, 1))
    pairs = np.repeat([[0.0], [1.0]], 40, axis=0) + 1e-12 * rng.normal(size=(80, 1))
    return {
        "0/1 columns": (flags, 3 * flags[:, 0]),
        "more columns than rows": (wide, wide[:, 0]),
        "a constant target": (wide, np.full(8, 0.1)),
        "two rows": (column(0, 1), np.array([1.0, 3.0])),
        "skew": (skewed, np.log(skewed[:, 0])),
        "two tight clusters": (pairs, pairs[:, 0] + 0.1 * rng.normal(size=80)),
    }


@pytest.mark.parametrize("id", IDS)
@pytest.mark.parametrize("case", awkward())
def test_awkward_rows_get_a_sound_fit(id, case):
    X, y = awkward()[case]
    run = smoothed(id, X, y)
    told = run.model.predict(X)
    if id == "knn":  # it minimises nothing, and only averages
        assert y.min() - 1e-15 <= told.min() and told.max() <= y.max() + 1e-15
    else:
        assert np.mean((told - y) ** 2) <= y.var() * (1 + 1e-9) + 1e-20
    assert np.isfinite(run.model.predict(X * 7 + 0.3)).all()
    assert all(each.status != "violated" for each in mlreg.certify(run))
    assert run.model.converged


def test_gcv_does_not_fling_the_spline_across_a_gap():
    model = smoothed("smoothing-spline", *awkward()["two tight clusters"]).model
    assert model.predict(column(0.25, 0.75)) == pytest.approx([0.25, 0.75], abs=0.05)


def test_separated_classes_are_fitted_and_named():
    run = smoothed("gam", range(20), np.arange(20) > 9, task=Classification)
    assert certificate(run, "duality-gap").status == "holds"
    assert "perfectly separated" in run.model.notes[0]
    assert run.model.predict(column(-50, 9, 10, 50)).tolist() == [False, False, True, True]


def test_a_spline_of_several_columns_says_which_it_took():
    X, y = wavy(100, 3)
    model = smoothed("smoothing-spline", X[:, ::-1], y).model
    assert model.column == 2 and "took 'x3'" in model.notes[0]


@pytest.mark.parametrize(
    ("id", "shape", "given", "message"),
    [
        ("gam", (50, 200), {"pieces": 100}, r"GB.*fewer columns or pieces"),
        ("gam", (500_000, 2), {"pieces": 500}, r"design of 500,000 × 1,005.*GB"),
        ("mars", (300_000, 1), {"max_terms": 500}, r"GB.*Lower max_terms"),
        ("kernel-regression", (3, 20_000), {"degree": 1}, r"GB.*degree=0"),
        ("smoothing-spline", (1, 1), {}, "two distinct values"),
    ],
)
def test_refusals_name_the_cause_and_the_cure(id, shape, given, message):
    with pytest.raises(InputError, match=message):
        smoothed(id, *wavy(*shape), **given)


@pytest.mark.parametrize("id", [*BANDED, "mars"])
def test_a_time_limit_is_owned_up_to(id):
    result = mlreg.run(id, "wave", max_seconds=1e-6)
    assert not result.converged and "time limit" in " ".join(result.notes)


def test_the_additive_model_finds_each_effect_in_the_files_units():
    rng = np.random.default_rng(0)
    X = rng.uniform(100, 200, (600, 3))
    y = np.sin(X[:, 0] / 10) + X[:, 1] / 50 + 0.1 * rng.normal(size=600)
    result = mlreg.run("gam", frame(X, y), target="y", holdout=0, scale="standard")
    plots = [v for v in result.views() if isinstance(v, Lines) and v.title.startswith("Effect")]
    truths = [lambda x: np.sin(x / 10), lambda x: x / 50, lambda x: 0 * x]
    for plot, truth, own in zip(plots, truths, X.T, strict=True):
        x, effect = plot.series["effect"]
        [(_, low, high)], true = plot.bands.values(), truth(x) - truth(own).mean()
        assert np.std(effect - true) < 0.1 / 4  # of the noise
        assert np.mean((low < true) & (true < high)) > 0.8
    wavy_one, *others = result.summary["effective_parameters_by_column"].values()
    assert wavy_one > 8 and max(others) < 4


def test_mars_writes_out_the_hinges_that_made_the_data():
    X = np.random.default_rng(0).integers(0, 11, (500, 3)) * 10.0
    y = 5 + 2 * (X[:, 0] - 30).clip(0) + 0.1 * (X[:, 0] - 30).clip(0) * (60 - X[:, 1]).clip(0)
    result = mlreg.run("mars", frame(X, y), target="y", holdout=0, scale="standard")
    expected = {"(x0 − 30)₊": 2, "(x0 − 30)₊·(60 − x1)₊": 0.1}
    assert result.summary["coefficients"] == pytest.approx(expected)
    assert result.summary["intercept"] == pytest.approx(5)
    assert any(isinstance(view, HeatMap) for view in result.views())


@pytest.mark.parametrize(
    ("id", "changes"),
    [
        ("knn", {"n_neighbors": 0}),
        ("knn", {"masses": np.zeros(20)}),
        ("kernel-regression", {"masses": np.zeros(20)}),
        ("smoothing-spline", {"column": 1}),
        ("smoothing-spline", {"knots": np.zeros(20)}),
        ("gam", {"terms": ()}),
        ("mars", {"hinges": (((1, 0.0, 1),),), "coefficients": np.ones(1)}),
    ],
)
def test_a_damaged_model_is_refused(id, changes):
    model = smoothed(id, *wavy(20)).model
    with pytest.raises(ValueError, match=type(model).__name__):
        replace(model, **changes)

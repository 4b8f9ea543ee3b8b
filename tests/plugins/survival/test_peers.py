"""Survival against statsmodels and cvxpy, and against figures that other peers printed.

R is its survival package, 3.5-3. lifelines is 0.30.3, and scikit-survival 0.28.
"""

import math

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from statsmodels.duration.hazard_regression import PHReg

import mlreg
from mlreg import Survival
from support import bundled, certificate, ran

ROSSI = {"time": "week", "event": "arrest"}
TIMED = {"time": "time", "event": "event"}


def printed(*values, digits=6):
    return approx(values[0] if len(values) == 1 else values, abs=0.5000001 * 10**-digits)


def lifetimes(n=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    time, end = rng.exponential(np.exp(-X @ [1, 0.5, 0])), rng.exponential(2, n)
    return X, np.minimum(time, end), time <= end


def test_rossi_as_fox_and_weisberg_publish_it():
    found = mlreg.run("cox", "rossi").summary
    names = "fin", "age", "race", "wexp", "mar", "paro", "prio"
    assert tuple(found["coefficients"][name] for name in names) == printed(
        -0.379422, -0.057438, 0.313900, -0.149796, -0.433704, -0.084871, 0.091497
    )
    assert tuple(found["standard_errors"][name] for name in names) == printed(
        0.191379, 0.021999, 0.307993, 0.212224, 0.381868, 0.195757, 0.028649
    )


@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize(
    ("name", "cox", "concordance", "weibull", "median", "column", "effect"),
    [
        ("rossi", -658.747659, 0.640329, -679.916564, None, "fin", (-0.379422, 0.191379)),
        ("gbsg2", -1735.732104, 0.691851, -2579.694836, 1807, "horTh=yes", (-0.346278, 0.129075)),
        ("veteran", -474.397112, 0.736029, -715.551329, 80, "karno", (-0.032815, 0.005508)),
    ],
)
def test_the_clinical_sets(shared, scale, name, cox, concordance, weibull, median, column, effect):
    given = (shared(name), {"time": "time", "event": "status"}) if name == "veteran" else (name, {})
    found, aft, curve = (
        mlreg.run(id, given[0], scale=scale, **given[1]) for id in ("cox", "aft", "kaplan-meier")
    )
    model = found.summary
    assert model["log_likelihood"] == printed(cox)
    assert found.metrics["train"]["concordance"] == printed(concordance)
    assert (model["coefficients"][column], model["standard_errors"][column]) == printed(*effect)
    assert aft.summary["log_likelihood"] == printed(weibull)
    assert curve.summary["median"] == median
    assert {certificate(each, "newton-decrement").status for each in (found, aft)} == {"holds"}


def test_late_entry_on_channing(shared):
    rows = pd.read_csv(shared("channing")).query("entry <= exit")
    found, aft = (
        mlreg.run(id, rows, time="exit", event="event", entry="entry") for id in ("cox", "aft")
    )
    model = found.summary
    assert found.data.train == 457
    figures = model["coefficients"]["sex=Male"], model["standard_errors"]["sex=Male"]
    assert (*figures, model["log_likelihood"]) == printed(0.321904, 0.173316, -795.882813)
    assert aft.summary["log_likelihood"] == approx(-1077.49352, abs=1e-5)  # lifelines
    assert aft.summary["standard_errors"]["sex=Male"] == approx(0.019854, rel=1e-3)


def test_interval_censoring_on_bcdeter(shared):
    rows = pd.read_csv(shared("bcdeter")).eval("treat = treat - 1")
    learner = mlreg.get("aft", standard_errors="classical")
    model = mlreg.run(learner, rows, lower="lower", upper="upper").summary
    assert model["log_likelihood"] == printed(-149.756974)
    assert (model["intercept"], model["coefficients"]["treat"]) == printed(
        3.8872, -0.5664, digits=4
    )
    assert model["shape"] == printed(1.678, digits=3)
    errors = model["intercept_standard_error"], model["standard_errors"]["treat"]
    assert (*errors, model["shape_standard_error"] / model["shape"]) == printed(  # R
        0.134801, 0.167791, 0.117247
    )


def test_what_r_reports_of_a_cox_model():
    found = mlreg.run("cox", "gbsg2")
    model, tests = found.summary, found.summary["proportional_hazards"]
    keys = "hazard_ratios", "ratio_lower_95", "ratio_upper_95", "p_values"
    assert tuple(model[key]["horTh=yes"] for key in keys) == printed(
        0.707316, 0.549218, 0.910923, 0.007301
    )
    assert (model["likelihood_ratio"], model["p_value"]) == approx(
        (104.745266, 1.71990548e-18), rel=1e-8, abs=0
    )
    assert tuple(tests["chi_squared"][name] for name in ("age", "tgrade=III", "(all)")) == printed(
        10.437860, 8.808923, 24.421093
    )
    assert tests["p_value"]["(all)"] == printed(0.003683)
    [(answers, _)] = found.predictions(bundled("gbsg2")[:2], at=[365, 1825])
    assert answers["median_time"].tolist() == [1753, 1977]
    assert (*answers["survival_at_365"], *answers["survival_at_1825"]) == printed(
        0.923226, 0.931307, 0.474441, 0.514645
    )


@pytest.mark.parametrize(
    ("ties", "expected"),
    [
        ("efron", (-0.319701, 0.096875, 0.155163, 0.022579, -943.470359)),
        ("breslow", (-0.319325, 0.096411, 0.155144, 0.022567, -944.066368)),
    ],
)
def test_strata_and_weights_as_in_r(ties, expected):
    rows = bundled("rossi").assign(w=1 + np.arange(432) % 3 / 2)
    options = {"features": ["fin", "age", "prio"], "strata": "wexp", "weights": "w"}
    learner = mlreg.get("cox", ties=ties, standard_errors="classical")
    model = mlreg.run(learner, rows, **ROSSI, **options).summary
    figures = [
        model[key][name] for key in ("coefficients", "standard_errors") for name in ("fin", "prio")
    ]
    assert (*figures, model["log_likelihood"]) == printed(*expected)


def test_strata_are_scored_and_tested_as_in_r():
    found = mlreg.run(
        "cox", bundled("rossi"), **ROSSI, features=["fin", "age", "prio"], strata="wexp"
    )
    assert found.metrics["train"]["concordance"] == printed(0.602987)
    assert found.summary["proportional_hazards"]["chi_squared"]["(all)"] == printed(11.447077)


def test_a_spline_effect_as_in_r():
    """There, bs(age, knots = quantile(unique(age), 1:2 / 3))."""
    learner = mlreg.get("cox", basis=mlreg.get("spline-basis", pieces=3), curved=["age"])
    found = mlreg.run(learner, "gbsg2", features=["horTh", "age"])
    assert found.summary["log_likelihood"] == printed(-1769.781562)
    assert any(getattr(view, "y", "") == "log hazard ratio" for view in found.views())


def test_kaplan_meier_as_in_r():
    model = mlreg.run("kaplan-meier", "gbsg2", horizon=1500).summary
    assert [model[f"median{end}"] for end in ("_lower_95", "", "_upper_95")] == [1528, 1807, 2018]
    assert model["restricted_mean"] == printed(1147.588797)
    assert tuple(column["time 2000"] for column in model["life_table"].values()) == printed(
        75, 0.462431, 0.412597, 0.510728
    )
    grades = mlreg.run("kaplan-meier", bundled("gbsg2"), **TIMED, strata="tgrade").summary
    assert grades["log_rank"] == printed(21.094435)


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("weibull", (-682.041278, 3.773769, 0.249504, 0.358053, 0.137215, 0.714097)),
        ("exponential", (-688.375852, 3.761424, 0.335212, 0.499809, 0.190092, 1)),
        ("log-logistic", (-682.931800, 3.657213, 0.258188, 0.365085, 0.145246, 0.653141)),
        ("log-normal", (-687.441035, 3.978538, 0.322590, 0.393268, 0.166758, 1.325163)),
    ],
)
def test_each_law_as_in_r(law, expected):
    learner = mlreg.get("aft", distribution=law, standard_errors="classical")
    model = mlreg.run(learner, "rossi", features=["fin", "age", "prio"]).summary
    figures = model["log_likelihood"], model["intercept"], model["coefficients"]["fin"]
    errors = model["intercept_standard_error"], model["standard_errors"]["fin"]
    assert (*figures, *errors, model["scale"]) == printed(*expected)


def test_a_b10_life_with_no_columns_as_in_r():
    model = mlreg.run("aft", bundled("rossi")[["week", "arrest"]], **ROSSI).summary
    life = tuple(column["10% failed"] for column in model["life_of_the_average_row"].values())
    assert (*life, model["shape_standard_error"]) == printed(
        23.789014, 19.752960, 28.649741, 0.123190
    )


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_ties_entry_and_strata_together_against_statsmodels(ties):
    X, time, event = lifetimes()
    rng, time = np.random.default_rng(1), np.ceil(10 * time)
    entry, stratum = np.floor(time * rng.random(200)) + 0.5, rng.integers(0, 3, 200)
    peer = PHReg(time, X, event, entry, stratum, ties=ties).fit()
    data = Survival(X, time, event, entry=entry, stratum=stratum)
    estimates, errors = mlreg.get("cox", ties=ties).fit(data).coefficients()
    assert (estimates[1:], errors[1:]) == (approx(peer.params), approx(peer.bse))


def test_the_scores_as_in_scikit_survival():
    """For the true model, in which the cumulative hazard is t·exp(risk)."""

    class True_(mlreg.SurvivalModel):
        def scores(self, X):
            return X @ [1, 0.5, 0]

        def surviving(self, risk, stratum, time):
            return np.exp(-time * np.exp(risk))

        time_by = None

    data = Survival(*lifetimes(), horizon=1)
    assert data.metrics(True_(columns=data.columns)) == approx(
        {
            "concordance": 0.77827508,
            "uno_concordance": 0.77715334,
            "auc": 0.86250429,
            "brier": 0.14703101,
        }
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nsbcd", (0.739, 0.694, 0.810)),
        ("dbcd_top800", (0.788, 0.657, 0.774)),
        ("dlbcl_top900", (0.568, 0.658, 0.658)),
    ],
)
def test_ridge_cox_on_microarrays_as_in_scikit_survival(shared, name, expected):
    rows, learner = pd.read_csv(shared(name)), mlreg.get("cox", alpha=1000)
    folds = (
        pd.concat([rows, pd.Series((rows.index % 3 != k) * 1, name="own")], axis=1)
        for k in range(3)
    )
    found = [mlreg.run(learner, fold, split="own", **TIMED) for fold in folds]
    assert tuple(each.metrics["test"]["concordance"] for each in found) == printed(
        *expected, digits=3
    )


def all_pairs(time, event):
    """A row for each pair whose order is known: +1 at the later row, −1 at the earlier."""
    n = len(time)
    known = (time[:, None] > time) | ((time[:, None] == time) & ~event[:, None])
    late, early = np.nonzero(known & event)
    return np.eye(n)[late] - np.eye(n)[early]


@pytest.mark.parametrize("slack", ["l2", "l1", "none"])
@pytest.mark.parametrize("shape", ["narrow", "wide", "kernel"])
def test_minlip_equals_its_programme_over_all_pairs(slack, shape):
    X, time, event = lifetimes(30)
    time, kernel = np.ceil(4 * time), mlreg.get("linear")
    if shape == "wide":
        X = np.c_[X, np.random.default_rng(2).normal(size=(30, 60))]
    elif slack == "none":
        X = np.c_[X, np.sqrt(time)]
    F = X
    if shape == "kernel":
        kernel = mlreg.get("gaussian", gamma=0.7)
        F = np.linalg.cholesky(kernel.tile(X, X))
    w, e = cp.Variable(F.shape[1]), cp.Variable(30)
    price = {"l2": cp.sum_squares(e), "l1": 2 * cp.norm1(e), "none": 0}[slack]
    rising = all_pairs(time, event) @ (F @ w - time + (slack != "none") * e) >= 0
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + price), [rising]).solve("CLARABEL")

    settings = {"C": math.inf} if slack == "none" else {"C": 2, "slack": slack}
    run = ran("minlip", Survival(X, time, event), kernel=kernel, **settings)
    assert run.model.converged
    assert certificate(run, "duality-gap").status == "holds"
    assert run.objectives.primal == approx(best, rel=1e-6)
    difference = run.model.predict(X) + F @ w.value
    assert np.ptp(difference) < 5e-3 * np.ptp(F @ w.value)


def test_sparse_minlip_equals_its_programme():
    X, time, event = lifetimes(30)
    X = np.c_[X, np.random.default_rng(2).normal(size=(30, 60))]
    run = ran("minlip", Survival(X, time, event), C=1, sparsity=0.3)
    own = run.model.utility
    w, e = cp.Variable(63), cp.Variable(30)
    sizes = cp.multiply(own.signs, w)
    cost = cp.sum_squares(w) / 2 + cp.sum_squares(e) / 2 + own.charge * cp.sum(sizes)
    rules = [all_pairs(time, event) @ (X @ w + e - time) >= 0, sizes >= 0]
    assert run.objectives.primal == approx(cp.Problem(cp.Minimize(cost), rules).solve("CLARABEL"))
    assert own.function.weights == approx(w.value, abs=1e-3)
    assert own.figures()["n_nonzero"] == np.count_nonzero(abs(w.value) > 1e-5) < 40


def test_l1_minlip_as_in_scikit_survival():
    """Its solver stops at about four digits."""
    model = mlreg.get("minlip", slack="l1", C=0.5).fit(Survival(*lifetimes()))
    assert model.predict(np.eye(3)) - model.predict(np.zeros((1, 3))) == approx(
        [0.4740, 0.2330, -0.0078], abs=3e-4
    )

"""Intervals, competing events, and columns that change with time."""

import re
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy.linalg import expm
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight, survdiff

import mlreg
from mlreg import CompetingRisks, InputError, Run, Survival
from support import certificate

KM, AJ = mlreg.get("kaplan-meier"), mlreg.get("aalen-johansen")


def inspected(n, seed):
    """A mix of exact times and of all three kinds of censoring."""
    rng = np.random.default_rng(seed)
    time, visits = rng.weibull(2, n) * 10, np.sort(rng.integers(1, 20, (n, 3)), axis=1) * 1.0
    lower = np.where(visits < time[:, None], visits, 0).max(axis=1)
    upper = np.where(visits >= time[:, None], visits, np.inf).min(axis=1)
    exact = rng.random(n) < 0.2
    return np.where(exact, np.ceil(time), lower), np.where(exact, np.ceil(time), upper)


@pytest.mark.parametrize("seed", range(4))
def test_turnbulls_likelihood_is_the_highest_of_any_masses_on_a_grid(seed):
    (lower, upper), grid = inspected(150, seed), np.arange(0.5, 40, 0.5)
    weights = 1.0 + np.arange(150) % 2 * seed
    inside = ((grid > lower[:, None]) & (grid <= upper[:, None])) | (
        (grid == lower[:, None]) & (lower == upper)[:, None]
    )
    mass = cp.Variable(len(grid), nonneg=True)
    best = cp.Problem(cp.Maximize(weights @ cp.log(inside @ mass)), [cp.sum(mass) == 1]).solve()
    model = KM.fit(data := Survival(None, lower, upper=upper, weights=weights))
    assert KM.objectives(model, data).primal == approx(-best, rel=1e-6)
    times = np.arange(1.0, 15)
    expected = [1 - mass.value[grid <= t].sum() for t in times]
    assert model.survival(np.empty((1, 0)), times)[0] == approx(expected, abs=2e-3)
    assert certificate(Run(KM, model, data), "duality-gap").status == "holds"
    spoilt = replace(model, hazards=replace(model.hazards, logs=model.hazards.logs + 0.01))
    assert certificate(Run(KM, spoilt, data), "duality-gap").status == "violated"


@given(st.lists(st.tuples(st.integers(1, 8), st.booleans()), min_size=2, max_size=40))
def test_with_one_inspection_each_it_is_the_isotonic_regression(rows):
    from sklearn.isotonic import IsotonicRegression

    time, failed = np.array(rows).T
    assume(failed.any())
    model = KM.fit(Survival(None, time * (1 - failed), upper=np.where(failed, time, np.inf)))
    expected = 1 - IsotonicRegression().fit(time, failed).predict(time)
    assert model.survival(np.empty((1, 0)), time)[0] == approx(expected, abs=1e-4)


def test_breast_cosmesis_has_the_published_masses(shared):
    """Gentleman and Geyer (1994), for radiotherapy alone."""
    result = mlreg.run(KM, shared("bcdeter"), lower="lower", upper="upper", strata="treat")
    times = [0, 5, 7, 8, 12, 25, 34, 40, 48]
    curve = result.model.survival(np.empty((1, 0)), times, "1")[0]
    published = [0.0463, 0.0334, 0.0887, 0.0708, 0.0926, 0.0818, 0.1209, 0.4656]
    assert -np.diff(curve) == approx(published, abs=1e-4)


def test_the_log_rank_test_of_intervals_keeps_its_level_and_has_power():
    def rejected(seed, effect):
        (lower, upper), arm = inspected(80, seed), np.arange(80) % 2
        data = Survival(None, lower * effect**arm, upper=upper * effect**arm, stratum=arm)
        return KM.fit(data).summary(data)["p_value"] < 0.1

    assert 0.04 < np.mean([rejected(seed, 1) for seed in range(200)]) < 0.17
    assert all(rejected(seed, 2.5) for seed in range(10))


def competing(n, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.random(n) < 0.5])
    times = rng.exponential(
        [np.full(n, 20), 10 * np.exp(-X @ [0.7, 0]), 15 * np.exp(X @ [0.3, -0.8])]
    )
    return pd.DataFrame(X, columns=["a", "b"]).assign(
        time=np.ceil(times.min(axis=0) * 4) / 4, status=times.argmin(axis=0)
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
def test_aalen_johansen_against_statsmodels():
    frame = competing(400)
    result = mlreg.run(AJ, frame, time="time", event="status", strata="b")
    for k, (_, own) in enumerate(frame.groupby("b")):
        peer, (times, values) = CumIncidenceRight(own.time, own.status), result.model.curves(k)
        places = np.searchsorted(peer.times, times[1:])
        assert values[:, 0, 1:] == approx(np.array(peer.cinc)[:, places])
        errors = result.model.errors[:, result.model.hazards.owners == k]
        assert errors[:, :-1] == approx(np.array(peer.cinc_se)[:, places[:-1]], abs=1e-9)
    expected = survdiff(frame.time, frame.status == 2, frame.b)[1]
    assert result.summary["causes"]["p_value"]["2"] == approx(expected)


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(0, 2)), min_size=1, max_size=30),
    st.integers(1, 6),
)
def test_with_no_censoring_an_incidence_is_the_share_of_rows(rows, t):
    time, cause = np.array(rows).T
    model = AJ.fit(CompetingRisks(None, time, cause >= 0, cause=cause, causes=("a", "b", "c")))
    found = np.ravel([*model.incidences(np.empty((1, 0)), np.zeros(1, int), t).values()])
    assert found == approx([np.mean((time <= t) & (cause == j)) for j in range(3)])
    assert found.sum() + model.survival(np.empty((1, 0)), t)[0, 0] == approx(1)


def test_cause_specific_cox_predicts_the_product_of_matrix_exponentials(tmp_path):
    frame, learner = competing(300), mlreg.get("cox", ties="breslow")
    mlreg.run(learner, frame, time="time", event="status", event_value=2).save(tmp_path / "m")
    [batch] = mlreg.load(tmp_path / "m").predictions(frame[:3], at=[6])
    X = frame[["a", "b"]].to_numpy()
    risks = [np.exp(X @ PHReg(frame.time, X, frame.status == j).fit().params) for j in (1, 2)]
    for row in range(3):
        state = np.array([1.0, 0, 0])
        for t in np.unique(frame.time[frame.time <= 6]):
            events = [np.sum((frame.time == t) & (frame.status == j)) for j in (1, 2)]
            a, b = (
                d * r[row] / r[frame.time >= t].sum() for d, r in zip(events, risks, strict=True)
            )
            state = state @ expm(np.array([[-a - b, a, b], [0, 0, 0], [0, 0, 0]]))
        assert [batch.columns[f"incidence_{j}_at_6"][row] for j in (1, 2)] == approx(state[1:])


def test_censoring_is_never_guessed_among_other_codes():
    frame = competing(60).assign(status=lambda f: np.array(["alive", "ill", "dead"])[f.status])
    with pytest.raises(InputError, match="--censored"):
        mlreg.run(AJ, frame, time="time", event="status")
    result = mlreg.run(AJ, frame, time="time", event="status", censored="Alive")
    assert (
        result.summary["causes"]["events"]
        == frame.status[frame.status != "alive"].value_counts().to_dict()
    )


def stretches(n, seed=0):
    """The hazard is e times as high after a change, which comes at a random time."""
    rng, rows = np.random.default_rng(seed), []
    for id, x in enumerate(rng.normal(size=n)):
        change, (first, second) = rng.exponential(), rng.exponential(np.exp([-x, -x - 1]))
        rows += [(id, 0, min(first, change), int(first < change), x, 0)]
        rows += [(id, change, change + second, 1, x, 1)] if first >= change else []
    return pd.DataFrame(rows, columns=["id", "start", "stop", "event", "x", "changed"])


ROLES = {"entry": "start", "time": "stop", "event": "event"}


def test_changing_columns_are_split_scored_and_certified_by_subject(tmp_path):
    frame = stretches(3000)
    result = mlreg.run("cox", frame, holdout=0.5, **ROLES)
    result.save_predictions(tmp_path / "p.csv")
    frame = frame.join(pd.read_csv(tmp_path / "p.csv"))
    assert frame.groupby("id").split.nunique().max() == 1
    test, right, pairs = frame[frame.split == "test"], 0, 0
    for case in test[test.event == 1].itertuples():
        others = test.prediction[(test.start < case.stop) & (test.stop > case.stop)]
        right, pairs = right + (others < case.prediction).sum(), pairs + len(others)
    assert result.metrics["test"]["concordance"] == approx(right / pairs)
    [bound] = [each for each in result.certificates if each.id == "clopper-pearson"]
    assert re.search(f"of {test.id.nunique() // 2} disjoint", bound.claim)
    assert (
        bound.observed == approx(1 - right / pairs, abs=0.04) and "first event" in bound.assumes[1]
    )


def test_stretches_with_no_subject_get_no_guarantee_and_overlaps_are_named():
    frame = stretches(200)
    result = mlreg.run(
        "cox", frame.drop(columns="id").assign(x=np.sin(frame.index**2)), holdout=0.3, **ROLES
    )
    assert all(
        each.status == "not-applicable" for each in result.certificates if each.kind == "risk"
    )
    frame.loc[frame.start.idxmax(), "start"] = 0.0
    assert any("overlap" in note for note in mlreg.run("cox", frame, **ROLES).notes)


def test_stanford_heart_has_the_published_coefficients(shared):
    """As lifelines' CoxTimeVaryingFitter and R's coxph give them."""
    found = mlreg.run("cox", shared("stanford_heart"), **ROLES).summary["coefficients"]
    expected = {"age": 0.02717, "year": -0.14635, "surgery": -0.63721, "transplant": -0.01025}
    assert found == approx(expected, abs=1e-5)


def test_curves_mark_the_censored_and_count_those_at_risk():
    data = Survival(None, [1, 2, 2, 4, 5, 8], [1, 0, 1, 0, 1, 0])
    plot, table = KM.fit(data).views(data)
    x, y = plot.points["censored"]
    assert (x.tolist(), y) == ([2, 4, 8], approx([2 / 3, 2 / 3, 1 / 3]))
    assert (table.header, table.rows) == (
        ["time", "0", "2", "4", "6", "8"],
        [["all", 6, 5, 3, 1, 1]],
    )

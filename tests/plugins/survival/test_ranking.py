"""MINLIP's and RANKTRON's theorems, each with a case that meets it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

import mlreg
from mlreg import Regression, Survival
from support import certificate, column, measured, ran


@st.composite
def linked(draw):
    """y = h(v·x) for a unit v and a rising h, with h's Lipschitz constant."""
    X, _ = draw(measured())
    v = draw(arrays(np.int64, X.shape[1], elements=st.integers(1, 4)))
    slopes = draw(arrays(np.int64, 6, elements=st.integers(0, 3), fill=st.nothing()))
    y = np.interp(
        X @ v / np.linalg.norm(v), np.arange(-6, 7, 2), np.r_[0, 2 * slopes.cumsum()]
    ).round(12)
    assume(np.ptp(y) > 0)
    return Regression(X, y), slopes.max()


@given(linked())
def test_the_hard_norm_is_at_most_the_lipschitz_constant(case):
    data, steepest = case
    run = ran("minlip", data, C=math.inf)
    assert certificate(run, "duality-gap").status == "holds"
    assert run.model.utility.lipschitz <= steepest * (1 + 1e-6)
    assert run.model.predict(data.X) == approx(data.y, abs=1e-6)


def test_a_straight_link_meets_it():
    x = column(0, 1, 5, 6)
    assert ran("minlip", Regression(x, 3 * x[:, 0]), C=math.inf).model.utility.lipschitz == approx(
        3
    )


def test_the_worked_minlip_values():
    hard = ran("minlip", Regression(column(0, 1, 3), [0, 2, 3]), C=math.inf).model.utility
    assert hard.function.weights == approx([2])
    assert (hard.knots - hard.knots[0], hard.heights) == (approx([0, 2, 6]), approx([0, 2, 3]))
    soft = ran("minlip", Regression(column(0, 1), [0, 1]), C=2)
    assert (*soft.model.utility.function.weights, soft.objectives.primal) == approx((0.5, 0.25))
    assert soft.model.utility.beta / 2 == approx([-0.25, 0.25])


@given(measured(), st.randoms(), st.sampled_from(["l2", "l1"]))
def test_minlip_ignores_order_and_shifts_and_its_link_is_gentle(case, random, slack):
    X, time = case[0], case[1] + 5
    event = np.array([True, *(random.random() < 0.7 for _ in time[1:])])
    order = random.sample(range(len(X)), len(X))
    one, other = (
        ran("minlip", data, C=1, slack=slack, tol=1e-10)
        for data in (Survival(X, time, event), Survival(X[order], time[order] + 1e6, event[order]))
    )
    assert certificate(one, "duality-gap").status == "holds"
    own = one.model.utility
    assert other.model.utility.function.weights == approx(own.function.weights, abs=1e-3)
    assert (np.diff(own.heights) >= 0).all()
    assert (np.diff(own.heights) <= np.diff(own.knots) + 1e-9).all()


def test_a_spoiled_minlip_model_is_caught():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 2))
    run = ran("minlip", Regression(X, X[:, 0] + rng.normal(size=50)))
    own = run.model.utility
    for spoiled in (
        replace(own, function=replace(own.function, weights=own.function.weights * 1.01)),
        replace(own, beta=own.beta + np.linspace(1e-3, -1e-3, 50)),
    ):
        changed = replace(run, model=replace(run.model, utility=spoiled))
        assert certificate(changed, "duality-gap").status == "violated"


def by_hand(X, y, forgetting=1.0):
    """One pass over neighbours: the weights, and the rounds that were mistakes."""
    w, wrong = np.zeros(X.shape[1]), []
    for t, (dx, dy) in enumerate(zip(np.diff(X, axis=0), np.diff(y), strict=True)):
        if dy and dy * (w @ dx) <= 0:
            w, wrong = forgetting * w + dy * dx, [*wrong, t]
    return w, wrong


ONE_PASS = {"epochs": 1, "shuffle": False, "averaged": False}


@given(measured(), st.sampled_from([1.0, 0.5]))
def test_ranktron_follows_its_rule_in_both_forms(case, forgetting):
    X, y = case
    assume(np.ptp(y))
    w, wrong = by_hand(X, y, forgetting)
    for kernel in mlreg.get("linear"), mlreg.get("polynomial", degree=1, gamma=1, coef0=0):
        own = ran(
            "ranktron", Regression(X, y), forgetting=forgetting, kernel=kernel, **ONE_PASS
        ).model.utility
        assert own.function(X) == approx(X @ w)
        assert (own.mistakes.sum(), own.cost) == (len(wrong), np.square(np.diff(y)[wrong]).sum())


@given(measured(), st.data())
def test_the_bound_holds_for_any_path_of_comparators(case, more):
    X, y = case
    dX, dy, (_, wrong) = np.diff(X, axis=0), np.diff(y), by_hand(X, y)
    V = more.draw(arrays(float, dX.shape, elements=st.floats(-2, 2)))
    short = (abs(dy) - np.sign(dy) * (V * dX).sum(axis=1)).clip(0)
    bound = mlreg.get(
        "ranktron-bound",
        diameter=np.linalg.norm(dX, axis=1).max(),
        norm=np.linalg.norm(V[-1]),
        drift=np.linalg.norm(np.diff(V, axis=0), axis=1).sum(),
        slack=np.square(short[wrong]).sum(),
    )
    assert np.square(dy[wrong]).sum() <= bound.limit() * (1 + 1e-12)


@given(linked())
def test_realizable_rows_cost_at_most_the_lipschitz_constant_times_the_diameter(case):
    data, steepest = case
    diameter = np.linalg.norm(data.X[:, None] - data.X, axis=2).max()
    assert ran("ranktron", data, epochs=50).model.utility.cost <= (steepest * diameter) ** 2 + 1e-9


@settings(max_examples=40)
@given(measured(), st.sampled_from(["linear", "gaussian"]), st.booleans())
def test_the_certificate_is_never_violated(case, kernel, shuffle):
    assume(np.ptp(case[1]))
    run = ran("ranktron", Regression(*case), kernel=mlreg.get(kernel), shuffle=shuffle)
    assert certificate(run, "ranktron-bound").status in ("holds", "vacuous")


def test_one_pair_meets_the_bound():
    found = certificate(ran("ranktron", Regression(column(2, -2), [6, -6])), "ranktron-bound")
    assert (found.observed, found.limit) == approx([(2 * 2 * 3) ** 2] * 2)


def test_a_turning_target_gets_the_drifting_bound():
    x = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    run = ran("ranktron", Regression(x, x[:, 0] * np.repeat([1, -1], 200)), **ONE_PASS)
    found = certificate(run, "ranktron-bound")
    assert (found.status, "drifting" in found.claim) == ("holds", True)


@pytest.mark.parametrize("change", [{"forgetting": 0.5}, {"kernel": mlreg.get("sigmoid")}])
def test_what_voids_the_bound(change):
    run = ran("ranktron", Regression(column(0, 1, 2), [0, 1, 2]), **change)
    assert certificate(run, "ranktron-bound").status == "not-applicable"

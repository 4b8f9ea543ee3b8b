"""Trees and their ensembles: brute force, invariances and identities."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

import mlreg
from mlreg import Classification, Regression
from support import certificate, column, fitted, labelled, measured, noisy, ran


def risk(y, w, classes):
    Y = np.eye(3)[y.astype(int)] if classes else y[:, None]
    return w @ np.square(Y - np.average(Y, axis=0, weights=w)).sum(axis=1) if len(y) else 0


def leaf_risk(model):
    return model.risk[model.child == 0].sum()


@given(st.data(), st.sampled_from([0, 2, 3]), st.booleans(), st.integers(1, 3))
def test_a_stump_is_the_best_of_all_questions(more, classes, words, least):
    """With gaps. A parting of levels is sure to be best only for two classes and any leaf size."""
    assume(not words or (classes < 3 and least == 1))
    n = more.draw(st.integers(4, 14))
    x, y, w = (
        np.array(more.draw(st.lists(st.integers(*ends), min_size=n, max_size=n)), float)
        for ends in ((-1, 4), (0, (classes or 9) - 1), (1, 3))
    )
    assume(len({*x} - {-1}) > 1 and len({*y}) >= max(classes, 2) and len({*x}) < n - 1)
    values = sorted({*x} - {-1})
    sides = [x <= v for v in [-1, *values]] + [(x <= v) & (x >= 0) for v in values]
    if words:
        sides = [np.isin(x, own) for k in range(1, 6) for own in combinations({*x}, k)]
    risks = [
        sum(risk(y[s], w[s], classes) for s in (side, ~side))
        for side in sides
        if least <= side.sum() <= n - least
    ]
    rows = {"x": [None if v < 0 else f"level {v}" if words else v for v in x], "y": y, "w": w}
    learner = mlreg.get("tree", max_depth=1, ccp_alpha=0, min_samples_leaf=least)
    task = "classification" if classes else "regression"
    found = mlreg.run(learner, rows, target="y", weights="w", task=task, holdout=0)
    assert leaf_risk(found.model) * w.sum() == approx(min([*risks, risk(y, w, classes)]))
    if not classes:
        assert found.metrics["train"]["weighted_mse"] == approx(leaf_risk(found.model))


@given(
    st.one_of(labelled(), measured()),
    st.sampled_from([np.exp, np.cbrt, lambda x: 1e-9 * x, lambda x: x + 1.7e9]),
)
def test_a_rising_map_leaves_the_partition_as_it_is(case, rising):
    X, y = case
    task, learner = (
        Regression if y.dtype == float else Classification,
        mlreg.get("tree", ccp_alpha=0.01),
    )
    one, other = (learner.fit(task(A, y)).leaves(A) for A in (X, rising(X)))
    assert one.tolist() == other.tolist()


@given(measured(), st.floats(0.01, 3))
def test_pruning_keeps_the_cheapest_of_all_subtrees(case, alpha):
    whole, pruned = (ran("tree", Regression(*case), ccp_alpha=each).model for each in (0, alpha))

    def costs(node):
        left = whole.child[node]
        return [
            whole.risk[node] + alpha,
            *(a + b for a in (costs(left) if left else ()) for b in costs(left + 1)),
        ]

    assert leaf_risk(pruned) + alpha * np.count_nonzero(pruned.child == 0) == approx(min(costs(0)))


@pytest.mark.parametrize(
    ("x", "cut", "words"),
    [
        ([1e-9, 2e-9, 8e-9, 9e-9], 5e-9, "5e-09"),
        (1700000000 + np.arange(0, 40, 10), 1700000015, "1,700,000,015"),
    ],
)
def test_cuts_in_any_units(x, cut, words):
    model = fitted("tree", column(*x), [0, 0, 1, 1]).model
    assert model.cut[0] == approx(cut, rel=1e-15)
    assert model.rules() == [f"x1 ≤ {words}: 0", f"x1 > {words}: 1"]


def test_neighbouring_floats_are_parted():
    X = column(1 + 2.0**-52, 1 + 2.0**-51)
    assert fitted("tree", X, [0, 1]).model.predict(X).tolist() == [0, 1]


@given(labelled(), st.sampled_from([1, 0.5]))
def test_adaboosts_product_identity(case, rate):
    X, y = case
    run = fitted("adaboost", X, y, n_estimators=6, learning_rate=rate, **{"learner.max_depth": 1})
    assume(not run.model.notes)
    weights, F, product = np.full(len(y), 1 / len(y)), 0, 1
    for member, alpha in zip(run.model.members, run.model.weights, strict=True):
        g = member.predict(X)
        error = weights @ (g != y)
        assert alpha == approx(rate * np.log((1 - error) / error) / 2)
        weights, F = weights * np.exp(-alpha * y * g), F + alpha * g
        weights, product = weights / weights.sum(), product * 2 * np.sqrt(error * (1 - error))
        assert rate < 1 or weights @ (g != y) == approx(0.5)
    found = certificate(run, "adaboost-bound")
    assert found.observed <= found.limit == approx(np.exp(-y * F).mean())
    assert rate < 1 or found.limit == approx(product)


def test_the_identity_for_many_classes_and_the_calculator():
    X, y = noisy(200, classes=4)
    run = fitted("adaboost", X, y, n_estimators=20)
    margins = run.model.weights @ [
        np.where(each.predict(X) == y, 1, -1) for each in run.model.members
    ]
    assert certificate(run, "adaboost-bound").limit == approx(np.exp(-margins).mean())
    assert mlreg.get("adaboost-bound", n=2, error=0.1).limit() == approx(0.36)


@given(measured(), st.sampled_from(["bagging", "committee"]))
def test_an_average_errs_less_than_its_members_by_their_spread(case, id):
    X, y = case
    model = ran(id, Regression(X, y), **({"n_estimators": 5} if id == "bagging" else {})).model
    each, mean = np.array([member.predict(X) for member in model.members]), model.predict(X)
    assert (mean - y) ** 2 == approx(((each - y) ** 2).mean(axis=0) - each.var(axis=0), abs=1e-9)


def test_bayesian_weights_are_the_posterior():
    X, _ = noisy(30, 2)
    data = Regression(X, X[:, 0] / 2 + np.random.default_rng(1).normal(size=30))
    seats = {
        "first": mlreg.get("bayesian-linear", alpha=1),
        "second": mlreg.get("bayesian-linear", alpha=30),
    }
    model = mlreg.get("model-averaging", third=None, **seats).fit(data)
    odds = np.exp([each.log_evidence(each.fit(data), data) for each in seats.values()])
    assert (model.weights, model.figures["weighted_by"]) == (approx(odds / odds.sum()), "evidence")

    seats = {
        "first": "least-squares",
        "second": mlreg.get("least-squares", basis=mlreg.get("polynomial-basis", degree=2)),
    }
    model = mlreg.get("model-averaging", third=None, **seats).fit(data)
    errors = [np.mean((each.predict(X) - data.y) ** 2) for each in model.members]
    more = len(model.members[1].weights) - 2
    assert model.weights[1] / model.weights[0] == approx(
        (errors[0] / errors[1]) ** 15 / 30 ** (more / 2)
    )


def test_prim_finds_a_planted_box():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((4000, 3)), columns=[*"abc"]).assign(
        kind=rng.choice([*"pqr"], 4000)
    )
    inside = rows.a.between(0.2, 0.6) & (rows.b > 0.5) & (rows.kind != "q")
    for low, sign in (False, 1), (True, -1):
        table = rows.assign(y=sign * inside + rng.normal(0, 0.3, 4000))
        found = mlreg.run(
            mlreg.get("prim", n_boxes=1, peel=0.05, low=low), table, target="y", holdout=0
        )
        [(answers, _)] = found.predictions(rows)
        assert np.mean(answers["box"] == inside) > 0.985
        assert "kind is p or r" in next(iter(found.summary["boxes"]["rows"]))
    small = mlreg.run(
        mlreg.get("prim", n_boxes=1, support=0.02), table, target="y", holdout=0
    ).model
    assert 80 <= small.rows[0] < 120


def test_a_damaged_tree_is_refused():
    model = fitted("tree", *noisy(50)).model
    for change in (
        {"child": np.roll(model.child, 1)},
        {"column": model.column + 9},
        {"set": model.set - 1},
    ):
        with pytest.raises(ValueError, match="TreeClassifier"):
            replace(model, **change)

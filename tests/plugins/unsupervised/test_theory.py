"""Clusters, densities, projections and rules: their invariants, and brute force."""

from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import multivariate_normal

import mlreg
from mlreg import Points
from mlreg_plugins.unsupervised import Baskets, em, lloyd
from support import certificate, measured, ran

SHAPES = ["full", "diag", "tied", "spherical"]


def inertia(X, centres):
    return np.square(X[:, None] - centres).sum(axis=2).min(axis=1).sum()


@given(measured(), st.data())
def test_k_means_never_gets_worse_from_any_start(case, more):
    X = case[0]
    count = more.draw(st.integers(1, len(np.unique(X, axis=0))))
    start = np.random.default_rng(more.draw(st.integers(0, 99))).normal(0, 4, (count, X.shape[1]))
    steps = [*islice(lloyd.iterations(X, np.ones(len(X)), start), 99)]
    assert (
        np.diff([inertia(X, each) for each in (start, *(own for own, _ in steps))]) <= 1e-9
    ).all()
    assert steps[-1][1]


def test_skipping_rows_changes_no_step():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    plain = X[:7]
    for centres, _ in lloyd.iterations(X, np.ones(3000), plain):
        labels = np.square(X[:, None] - plain).sum(axis=2).argmin(axis=1)
        plain = np.array([X[labels == k].mean(axis=0) for k in range(7)])
        assert centres == approx(plain)


@given(measured(8), st.integers(1, 3))
def test_k_means_ends_at_a_fixed_point_or_refuses(case, count):
    X = case[0]
    if count > len(np.unique(X, axis=0)):
        with pytest.raises(mlreg.InputError, match="too many for"):
            ran("kmeans", Points(X), n_clusters=count)
        return
    run = ran("kmeans", Points(X), n_clusters=count)
    assert certificate(run, "fixed-point").status == "holds"
    assert len({*run.model.predict(X)}) == count
    moved = replace(run, model=replace(run.model, centres=run.model.centres + 1e-3))
    assert certificate(moved, "fixed-point").status == "violated"


def test_restarts_escape_the_worked_fixed_point():
    X = np.array([[2.0, 1], [2, -1], [-2, 1], [-2, -1]])
    *_, (stuck, still) = lloyd.iterations(X, np.ones(4), np.array([[0.0, 1], [0, -1]]))
    assert (inertia(X, stuck), still) == (16, True)
    assert {
        inertia(X, ran("kmeans", Points(X), n_clusters=2, seed=k).model.centres) for k in range(20)
    } == {4}


def climbed(X, R, kind, change=lambda each: each):
    logs, found = [], em.moments(X.T, R, kind in ("diag", "spherical"))
    for _ in range(12):
        found = em.Expectation(change(em.maximised(found, kind))).moments(X.T, np.ones(len(X)))
        logs.append(found.log)
    return np.diff(logs)


@given(measured(), st.sampled_from(SHAPES), st.integers(1, 3), st.integers(0, 99))
def test_em_never_gets_worse_from_any_start(case, kind, count, seed):
    """The rows are few and tied, so the floor often binds."""
    X = 2 * case[0]
    R = np.random.default_rng(seed).dirichlet(np.ones(count), len(X)).T
    assert (climbed(X, R, kind) > -1e-9).all()


def test_adding_to_the_variances_would_get_worse():
    X = np.array([[-2.0], [-1], [1], [2]])
    R = np.array([[1, 1, 0, 0], [0, 0, 1, 1.0]])
    assert (
        climbed(
            X, R, "diag", lambda g: g._replace(roots=(g.variances()[:, None] + 1) ** -0.5)
        ).min()
        < -1e-3
    )


@pytest.mark.parametrize("kind", SHAPES)
@settings(max_examples=15)
@given(measured(), st.integers(1, 2))
def test_a_mixture_is_the_density_that_it_reports(kind, case, count):
    X = case[0]
    assume(len(np.unique(X, axis=0)) > 2 and np.linalg.matrix_rank(X - X[0]) == X.shape[1])
    run = ran("gmm", Points(X), n_components=count, covariance=kind)
    assume(not run.model.collapsed)
    found = run.model.summary(run.train)
    parts = zip(
        found["weights"].values(), found["means"].values(), found["covariances"], strict=True
    )
    expected = sum(
        share * multivariate_normal([*mean.values()], S).pdf(X) for share, mean, S in parts
    )
    assert run.model.log_density(X) == approx(np.log(expected), abs=1e-6)
    assert certificate(run, "fixed-point").status != "violated"


@pytest.mark.parametrize("id", ["gmm", "kde"])
@settings(max_examples=8)
@given(st.integers(1, 2), st.integers(0, 99), st.sampled_from([1e-6, 1, 1e6]))
def test_densities_integrate_to_one_in_the_files_units(id, width, seed, unit):
    X = np.random.default_rng(seed).normal(size=(60, width)) * [unit, 3][:width]
    found = mlreg.run(id, {f"x{j}": own for j, own in enumerate(X.T)})
    axes = np.linspace(-7, 7, 250)[:, None] * X.std(axis=0)
    grid = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, width)
    [(answers, _)] = found.predictions({f"x{j}": own for j, own in enumerate(grid.T)})
    assert np.exp(answers["log_density"]).sum() * np.prod(axes[1] - axes[0]) == approx(1, abs=0.01)


@given(measured(), st.integers(1, 2), st.integers(0, 99))
def test_no_other_directions_rebuild_the_rows_better(case, count, seed):
    X = case[0]
    assume(np.linalg.matrix_rank(X - X[0]) >= count)
    A, model = X - X.mean(axis=0), ran("pca", Points(X), n_components=count).model
    other = np.linalg.qr(np.random.default_rng(seed).normal(size=(X.shape[1], count)))[0]
    lost = np.square(A - model.predict(X) @ model.axes.T).sum()
    assert lost == approx(np.square(np.linalg.svd(A)[1][count:]).sum(), abs=1e-9)
    assert lost <= np.square(A - A @ other @ other.T).sum() + 1e-9


@given(
    st.lists(st.sets(st.sampled_from("abcde"), min_size=1), min_size=1, max_size=70),
    st.sampled_from([10, 25, 50]),
    st.sampled_from([0, 60, 100]),
    st.integers(2, 5),
)
def test_rules_equal_brute_force(baskets, support, confidence, longest):
    def count(items):
        return sum({*items} <= own for own in baskets)

    n, expected = len(baskets), {}
    for own in (own for k in range(2, longest + 1) for own in combinations("abcde", k)):
        for last in own:
            rest, both = tuple(item for item in own if item != last), count(own)
            if 100 * both >= max(support * n, confidence * count(rest)):
                expected[rest, last] = approx(
                    (both / n, both / count(rest), both * n / count(rest) / count(last))
                )
    limits = {
        "min_support": support / 100,
        "min_confidence": confidence / 100,
        "max_length": longest,
    }
    model = ran("association-rules", Baskets(baskets), **limits).model
    figures = zip(model.support, model.confidence, model.lift, strict=True)
    assert dict(zip(model.rules(), figures, strict=True)) == expected

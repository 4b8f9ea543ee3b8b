from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlreg
from mlreg import Classification, Regression
from mlreg_plugins.smoothers.gam_terms import design
from mlreg_plugins.smoothers.mars_forward import Hinge, grow, values
from mlreg_plugins.smoothers.observations import Observations
from smoothing import smoothed, tables, wavy
from support import certificate, column, labelled, noisy

alphas = st.sampled_from([1e-4, 0.1, 1, 30, 1e6])
windows = st.sampled_from(["gaussian", "epanechnikov", "box"])
few = settings(max_examples=40)


def gap(run, **changes):
    return certificate(replace(run, model=replace(run.model, **changes)), "duality-gap").status


def test_the_worked_spline():
    model = smoothed("smoothing-spline", [0, 1, 2], [0, 1, 0], alpha=1).model
    assert model.predict(column(0, 1, 2)) == pytest.approx([0.3, 0.4, 0.3])
    assert (model.degrees, model.gcv) == pytest.approx((2.1, 2))


@few
@given(tables(1), alphas)
def test_the_spline_solves_reinschs_equations(table, alpha):
    run = smoothed("smoothing-spline", *table, alpha=alpha)
    X, y, w = table
    h, g, c = np.diff(run.model.knots), run.model.values, run.model.curvatures
    Gc = (h[:-1] * c[:-2] + 2 * (h[:-1] + h[1:]) * c[1:-1] + h[1:] * c[2:]) / 6
    assert np.diff(np.diff(g) / h) == pytest.approx(Gc, abs=1e-9)
    forces = [w @ ((y - run.model.predict(X)) * (X[:, 0] == x)) for x in run.model.knots]
    assert alpha * np.diff(np.r_[0, np.diff(c) / h, 0]) == pytest.approx(forces, abs=1e-9)
    assert c[0] == c[-1] == 0
    assert gap(run) == "holds"


@few
@given(tables(1), alphas)
def test_the_splines_two_limits_and_lines(table, alpha):
    X, y, w = table
    x = X[:, 0]
    rising = [0, 1e-11, alpha, 2 * alpha, 1e13, np.inf]
    models = [smoothed("smoothing-spline", *table, alpha=each).model for each in rising]
    means = [np.average(y[x == at], weights=w[x == at]) for at in x]
    line = np.polyval(np.polyfit(x, y, 1, w=np.sqrt(w)), x)
    for model, limit in zip(models[:2] + models[-2:], [means, means, line, line], strict=True):
        assert model.predict(X) == pytest.approx(limit, abs=1e-7)
    traces = [model.degrees for model in models]
    assert (traces[0], traces[-1]) == pytest.approx((len(set(x)), 2))
    assert (np.diff(traces) < 1e-12).all()
    straight = smoothed("smoothing-spline", X, 3 - 2 * x, w, alpha=alpha).model
    assert straight.predict(column(-9, 0.5, 9)) == pytest.approx([21, 2, -15])


@few
@given(tables(1), alphas, st.integers(0, 99))
def test_any_spline_is_above_the_optimum_and_its_dual_below(table, alpha, seed):
    run, rng = smoothed("smoothing-spline", *table, alpha=alpha), np.random.default_rng(seed)
    g, c = rng.normal(size=(2, len(run.model.knots)))
    other = replace(run.model, values=run.model.values + g, curvatures=run.model.curvatures + c)
    primal, dual, _ = run.learner.objectives(other, run.train)
    assert dual - 1e-8 <= run.objectives.primal <= primal + 1e-8


def test_a_perturbed_spline_is_rejected():
    X, y = wavy(100)
    run = smoothed("smoothing-spline", X, y, alpha=1e-3)
    nearby = smoothed("smoothing-spline", X, y, alpha=1.1e-3).model
    assert gap(run, values=run.model.values + 1e-3) == "violated"
    assert gap(run, values=run.model.values + 1e-3 * (np.arange(100) == 50)) == "violated"
    assert gap(run, curvatures=run.model.curvatures * 1.001) == "violated"
    assert gap(run, values=nearby.values, curvatures=nearby.curvatures) == "violated"


@pytest.mark.parametrize(
    ("id", "p", "given"),
    [
        ("smoothing-spline", 1, {"alpha": 1e-3}),
        ("kernel-regression", 2, {"bandwidth": 0.3}),
        ("kernel-regression", 2, {"bandwidth": 0.5, "degree": 0, "window": "box"}),
        ("kernel-regression", 1, {"bandwidth": 0.4, "window": "epanechnikov"}),
        ("knn", 2, {"n_neighbors": 4}),
        ("gam", 2, {"alpha": 0.1}),
    ],
)
def test_the_smoother_matrix_and_the_shortcut_where_it_is_claimed(id, p, given):
    X, y = wavy(30, p)
    X = X.round(1)
    run = smoothed(id, X, y, **given)
    hat = run.learner.hat(run.model, run.train)
    L, R = hat.factors()
    M = np.column_stack([smoothed(id, X, unit, **given).model.predict(X) for unit in np.eye(30)])
    assert pytest.approx(M, abs=1e-9) == L @ R.T
    assert hat.diagonal == pytest.approx(np.diag(M))
    assert hat.fitted == pytest.approx(M @ y)
    if id == "gam":  # its terms and their penalty are fixed by all the rows
        A, S = design(run.model.terms, X), np.diag(run.model.prices)
        told = [
            a @ np.linalg.solve(A.T @ A - np.outer(a, a) + S, y @ A - a * t)
            for a, t in zip(A, y, strict=True)
        ]
    else:
        each = (smoothed(id, X, y, 1 - unit, **given).model for unit in np.eye(30))
        told = [model.predict(X)[i] for i, model in enumerate(each)]
    assert np.allclose(y - told, (y - hat.fitted) / (1 - hat.diagonal)) == hat.penalised


def by_sorting(X, y, w, k, x):
    d = np.square(X - x).sum(axis=1)
    radius = np.sort(np.repeat(d, w.astype(int)))[:k][-1]
    inside, rim = w * (d < radius), w * (d == radius)
    return np.average(y, weights=inside + rim * min(1, (k - inside.sum()) / rim.sum()))


@few
@given(tables(), st.integers(1, 20), st.sampled_from([1, 0.1, 1e-9 / 3]))
def test_tied_neighbours_share_the_last_place_in_any_units(table, k, unit):
    X, y, w = table
    model = smoothed("knn", X * unit, y, w, n_neighbors=k).model
    for Q in X, X + 0.5:
        assert model.predict(Q * unit) == pytest.approx([by_sorting(*table, k, x) for x in Q])


@pytest.mark.parametrize("p", [1, 3, 12])
@pytest.mark.parametrize("apart", [0, 1e7])
def test_the_search_is_exact_among_ties_and_distant_clusters(p, apart):
    rng = np.random.default_rng(p)
    X = rng.integers(0, 4, (900, p)) + apart * rng.integers(0, 2, (900, 1))
    y, w = rng.normal(size=900), rng.integers(1, 4, 900)
    model = smoothed("knn", X, y, w, n_neighbors=9).model
    Q = X[:200] + rng.integers(0, 2, (200, p)) / 2
    near = [np.abs(X[:, 0] - x[0]) < 9 for x in Q]
    expected = [by_sorting(X[k], y[k], w[k], 9, x) for k, x in zip(near, Q, strict=True)]
    assert model.predict(Q) == pytest.approx(expected)
    assert model.predict(np.full((1, p), 1e100)) == pytest.approx(np.average(y, weights=w))


def test_one_neighbour_errs_as_cover_and_hart_say():
    """With labels flipped at the rate r, the limit is 2r(1 − r), and r itself for many neighbours."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (40_000, 1))
    y = (X[:, 0] > 0) ^ (rng.random(40_000) < 0.1)
    for k, limit in (1, 0.18), (51, 0.1):
        model = smoothed("knn", X[::2], y[::2], task=Classification, n_neighbors=k).model
        assert np.mean(model.predict(X[1::2]) != y[1::2]) == pytest.approx(limit, abs=0.01)


@few
@given(tables(), windows, st.sampled_from([1e-3, 0.7, 2, 5.5, 1e4]))
def test_nadaraya_watson_is_a_weighted_mean_or_the_nearest_row(table, window, h):
    X, y, w = table
    model = smoothed("kernel-regression", *table, window=window, bandwidth=h, degree=0).model
    for x in np.r_[X + 0.5, X * 40]:
        u = np.square(X - x).sum(axis=1) / h**2
        K = {"gaussian": np.exp((u.min() - u) / 2), "epanechnikov": (1 - u).clip(0), "box": u <= 1}
        expected = np.average(y, weights=w * (K[window] if K[window].any() else u == u.min()))
        assert model.predict([x]) == pytest.approx(expected, abs=1e-5)


@few
@given(tables(), windows)
def test_a_local_line_reproduces_planes_and_a_local_mean_does_not(table, window):
    X, _, w = table
    y = X @ [2, -1, 3][: X.shape[1]] + 4
    line, mean = (
        smoothed("kernel-regression", X, y, w, window=window, bandwidth=25, degree=degree).model
        for degree in (1, 0)
    )
    assert line.predict(X) == pytest.approx(y, abs=1e-5)
    assert mean.predict(X).max() < y.max() or np.ptp(y) == 0


@few
@given(tables(), st.none() | alphas)
def test_the_additive_mean_is_optimal(table, alpha):
    run = smoothed("gam", *table, alpha=alpha, pieces=3)
    A, y, w = design(run.model.terms, table[0]), table[1], table[2] / table[2].mean()
    stacked = np.r_[A * np.sqrt(w)[:, None], np.diag(np.sqrt(run.model.prices))]
    [least] = np.linalg.lstsq(stacked, np.r_[y * np.sqrt(w), 0 * A[0]], rcond=0)[1]
    assert run.objectives[:2] == pytest.approx((least, least), abs=1e-7)
    assert gap(run, coefficients=run.model.coefficients + 0.01, converged=True) == "violated"


@few
@given(labelled(), st.booleans(), st.none() | alphas, st.integers(0, 99))
def test_weak_duality_for_additive_odds(rows, third, alpha, seed):
    X, y = rows
    X, y = np.r_[X, X[:1] + 9], np.r_[y, 2 if third else 1]
    run = smoothed("gam", X, y, task=Classification, alpha=alpha, pieces=2)
    assert gap(run) == "holds"
    B = run.model.coefficients
    for size in 0.05, 3:
        moved = B + size * np.random.default_rng(seed).normal(size=B.shape)
        primal, dual, _ = run.learner.objectives(replace(run.model, coefficients=moved), run.train)
        assert dual <= run.objectives.primal + 1e-9 <= primal + 1e-6
    assert gap(run, coefficients=moved, converged=True) == "violated"


def test_the_additive_models_prices_maximise_its_evidence():
    X, y = wavy(80, 2)
    model = smoothed("gam", X, y + np.cos(5 * X[:, 1]), pieces=6).model
    A, L = design(model.terms, X)[:, 1:], np.linalg.svd(np.ones((1, 80)))[2][1:]
    z = L @ (y + np.cos(5 * X[:, 1]))

    def evidence(prices):
        C = L @ (A / prices @ A.T + np.eye(80)) @ L.T
        variance = z @ np.linalg.solve(C, z) / 79
        return -(79 + np.linalg.slogdet(2 * np.pi * variance * C)[1] + np.log(80)) / 2

    prices = model.prices[1:]
    assert model.log_evidence == pytest.approx(evidence(prices))
    for price, factor in product(set(prices), [0.8, 1.25]):
        assert evidence(np.where(prices == price, factor * price, prices)) < evidence(prices)


def test_a_bends_roughness_is_its_curvature_piece_by_piece():
    x = np.random.default_rng(0).lognormal(size=99)
    [terms] = smoothed("gam", x, x, alpha=1, pieces=4).model.terms
    ends, S = terms.centre + terms.spread * terms.breaks, 0
    for low, high in pairwise(ends):
        second = np.diff(terms.values(np.linspace(low, high, 2001)), 2, axis=0)
        S = S + second.T @ second
    assert S / S[1, 1] == pytest.approx(np.diag([0, 1, 1, 1, 1, 1]), abs=3e-3)


def rss(terms, X, y, w):
    A = np.column_stack([values(term, X) for term in terms]) * np.sqrt(w)[:, None]
    return np.square(y * np.sqrt(w) - A @ np.linalg.lstsq(A, y * np.sqrt(w))[0]).sum()


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(1, 2))
def test_each_forward_step_of_mars_is_the_best_there_is(seed, degree):
    """Rows weigh so much that no knot is too near an end."""
    rng = np.random.default_rng(seed)
    X, w = rng.integers(0, 5, (40, 2)) * 1.0, rng.integers(30, 60, 40) * 1.0
    y = np.sin(X.prod(axis=1)) + rng.normal(size=40)
    grown = grow(Observations(Regression(X, y, weights=w), counts=True), degree, 9, 100)
    assert grown.rss == pytest.approx(rss(grown.terms, X, y, w))
    m = 1
    while m < len(grown.terms) - 1:
        before = grown.terms[:m]
        best = min(
            rss([*before, *((*b, Hinge(j, t, sign)) for sign in (1, -1))], X, y, w)
            for b, j, t in product(before, range(2), range(5))
            if len(b) < degree and all(hinge.column != j for hinge in b)
        )
        *parent, hinge = grown.terms[m]
        m += 1 + (grown.terms[m + 1] == (*parent, hinge._replace(sign=-1)))
        assert rss(grown.terms[:m], X, y, w) == pytest.approx(best)
    assert m > 3


@few
@given(tables(least=8, most=40))
def test_mars_is_least_squares_on_its_terms_and_no_worse_than_the_mean_by_gcv(table):
    X, y, w = table
    model, n, w = smoothed("mars", *table).model, len(y), w / w.mean()
    own, M = w @ (y - model.predict(X)) ** 2, len(model.hinges) + 1
    assert own == pytest.approx(rss([(), *model.hinges], X, y, w), abs=1e-8)
    assert model.gcv == pytest.approx(n * own / (n - M - 1.5 * (M - 1)) ** 2, abs=1e-8)
    assert model.gcv <= n * rss([()], X, y, w) / (n - 1) ** 2 + 1e-9


@pytest.mark.parametrize("id", ["knn", "gam"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_likeliest_class_is_the_predicted_one(id, classes):
    X, y = noisy(120, 2, classes)
    model = smoothed(id, X.round(), y, task=Classification).model
    chances = model.probabilities(X)
    assert chances.sum(axis=1) == pytest.approx(np.ones(120)) and chances.min() >= 0
    assert (model.classes[chances.argmax(axis=1)] == model.predict(X)).all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(("id", "part"), [("smoothing-spline", "values"), ("gam", "coefficients")])
def test_the_gap_rejects_a_perturbed_fit_in_any_units(id, part, unit):
    x = np.linspace(0, 1, 50)
    data, learner = mlreg.Regression(x[:, None], unit * np.sin(40 * x**3)), mlreg.get(id, alpha=0.1)
    model = learner.fit(data)
    wrong = replace(model, **{part: getattr(model, part) * 1.01})
    found = [certificate(mlreg.Run(learner, each, data), "duality-gap") for each in (model, wrong)]
    assert [each.status for each in found] == ["holds", "violated"]

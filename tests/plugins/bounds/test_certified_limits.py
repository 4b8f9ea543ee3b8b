"""A run's limit, worked out again from its rows and its model's scores.

These bounds are so loose that a simulation would not notice if one were halved.
"""

import math
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq
from scipy.special import ndtr, rel_entr
from scipy.stats import beta, binom

import mlreg
from mlreg import Classification, Regression, Sampling
from mlreg.registry import installed
from mlreg_plugins.bounds.geometry import FeatureSpace
from mlreg_plugins.toolkit.score_functions import KernelExpansion
from support import ran

APART, N = 100, 3000
LADDER = [(2 ** (j / 4), 1 / (2 * (abs(j) + 1) * (abs(j) + 2))) for j in range(-120, 121)]
GAUSSIAN = mlreg.get("gaussian", gamma=0.1)


def clouds(n=APART + N, classes=2, gap=4.0, apart=APART):
    y = np.arange(n) % classes
    centres = gap * np.array([[1, 0], [-1, 0.3], [0, 1.5]])
    data = Classification(np.random.default_rng(0).normal(size=(n, 2)) + centres[y], y)
    return data.changed(aside=np.arange(n) < apart) if apart else data


def limit(id, run):
    return installed().find(id, mlreg.Bound).certify(run).limit


def among(run, **values):
    """As if tuning had chosen among these values of one setting."""
    [(name, each)] = values.items()
    rivals = tuple(replace(run.learner, **{name: value}) for value in each)
    return replace(run, tuned=True, rivals=rivals)


def among_three_kernels(run):
    return among(run, kernel=[run.learner.kernel, *map(mlreg.get, ["laplacian", "polynomial"])])


def lifted(model, data, centre=0.0):
    """The counted rows with their constant column, the model's vectors there, and the unit."""
    apart = data.X[data.aside] if data.aside is not None else np.ones((1, 1))
    unit = np.square(apart).sum(axis=1).mean() ** 0.5
    bias, *ends = model.scores(np.r_[np.zeros((1, 2)), np.eye(2)])
    u = np.array([*(ends - bias), (bias - centre) / (unit / 4)])
    return np.c_[data.counted.X, np.full(len(data.counted), unit / 4)], u, unit


def cosines(run):
    Z, u, _ = lifted(run.model, run.train)
    return run.train.counted.signs * (Z @ u) / np.linalg.norm(Z, axis=1) / np.linalg.norm(u)


def ramp(margins):
    return np.clip(1 - margins, 0, 1).mean()


def width(delta, n=N):
    return math.sqrt(math.log(1 / delta) / (2 * n))


@pytest.fixture(scope="module")
def flat():
    return ran("lssvm", clouds(gap=2), kernel="linear")


def test_hyperplanes_are_counted_by_their_bits_and_their_dimension(flat):
    errors = np.count_nonzero(flat.model.predict(flat.train.X)[APART:] != flat.train.y[APART:])
    assert errors
    assert binom.logcdf(errors, N, limit("finite-class", flat)) == approx(math.log(0.05 / 2**192))
    growth = sum(math.comb(N, i) for i in range(4))
    assert limit("massart", flat) == approx(
        errors / N + math.sqrt(2 * math.log(growth) / N) + width(0.05)
    )


def test_the_margin_bound_pays_for_its_ladder_and_for_kernels(flat):
    own = cosines(flat)
    for run, delta in (
        (flat, 0.05),
        (among_three_kernels(flat), 0.05 / 3),
        (among(flat, C=[1, 2]), 0.05),
    ):
        each = (ramp(B * own) + 2 * B / N**0.5 + width(delta * share) for B, share in LADDER)
        assert limit("margin-bound", run) == approx(min(each))


def test_rademacher_for_classes(flat):
    Z, u, unit = lifted(flat.model, flat.train)
    margins = flat.train.counted.signs * (Z @ u) / np.linalg.norm(u)
    each = (
        ramp(B / unit * margins)
        + 2 * B / unit * np.linalg.norm(Z) / N
        + 3 * width(0.05 / 6 * share)
        for B, share in LADDER
    )
    assert limit("rademacher", among_three_kernels(flat)) == approx(min(each))


def test_rademacher_for_numbers():
    X = clouds().X
    y = 50 + X[:, 0] + np.random.default_rng(1).normal(size=len(X))
    data = Regression(X, y).changed(aside=clouds().aside, loss_range=9.0)
    run = ran("lssvm", data, kernel="linear")
    Z, u, unit = lifted(run.model, data, centre=y[:APART].mean())
    loss = np.minimum((run.model.predict(X) - y)[APART:] ** 2, 9).mean()
    # Over its range of 9, the loss has slopes of at most 2/3.
    each = (
        loss / 9 + 2 * (2 / 3) * (3 * B / unit) * np.linalg.norm(Z) / N + 3 * width(0.025 * share)
        for B, share in LADDER
        if np.linalg.norm(u) <= 3 * B / unit
    )
    assert 9 > limit("rademacher", run) == approx(9 * min(each))


def test_covering(flat):
    own, radii = cosines(flat), np.geomspace(1e-5, 1, 3000)
    each = (
        ramp(B * own)
        + (2 * radii + np.sqrt(np.log((1 + 2 * B / radii) ** 3 / 0.05 / share) / (2 * N))).min()
        for B, share in LADDER
        if B >= 1
    )
    assert limit("covering", flat) == approx(min(each), rel=1e-4)


@pytest.mark.parametrize(("classes", "apart"), [(2, 40), (2, 0), (3, 60)])
def test_pac_bayes(classes, apart):
    data = clouds(400, classes, 3, apart)
    run, n = (
        ran(
            "logistic" if classes > 2 else "lssvm",
            data,
            **{"kernel": "linear"} if classes == 2 else {},
        ),
        400 - apart,
    )
    if classes == 2:
        run = among(run, C=[1, 2, 3]) if apart else among_three_kernels(run)

    def duels(model):
        U = lifted(model, data)[1]
        U = np.c_[0 * U, U] if classes == 2 else U
        found = np.array([U[:, b] - U[:, a] for a, b in combinations(range(classes), 2)])
        return found / np.linalg.norm(found, axis=1, keepdims=True)

    Z, y, own = lifted(run.model, data)[0], data.counted.y, duels(run.model)
    Z = Z / np.linalg.norm(Z, axis=1, keepdims=True)
    pairs = zip(combinations(range(classes), 2), own, strict=True)
    leads = np.concatenate([np.r_[Z[y == b] @ u, -Z[y == a] @ u] for (a, b), u in pairs])
    priors = [0 * own]
    if apart:
        priors += [2 ** (j / 4) * duels(run.learner.fit(data.apart)) for j in range(37)]
    delta = 0.05 / (len(run.rivals) or 1) / len(priors) / 5

    def bound(length, lead):
        divergence = min(np.square(length * own - prior).sum() / 2 for prior in priors)
        q, budget = (
            ndtr(lead - length * leads).sum() / n,
            (divergence + math.log(2 * n**0.5 / delta)) / n,
        )
        if q > 0.5 or budget > 1:
            return 1
        return brentq(
            lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) - budget, q, 1 - 1e-12
        ) / ndtr(lead)

    exact = min(bound(2 ** (j / 4), k / 2) for j, k in product(range(-4, 37), range(5)))
    assert exact <= limit("pac-bayes", run) <= 1.005 * exact < 0.5


def test_the_norm_of_a_sum_of_kernels():
    X, weights = np.array([[0.0], [1.0], [3.0]]), np.array([2.0, -3.0, 0.5])
    f = KernelExpansion(kernel=GAUSSIAN, centres=X, weights=weights, bias=0.7)
    square = weights @ np.exp(-0.1 * (X - X.T) ** 2) @ weights + (0.7 / 0.5) ** 2
    assert FeatureSpace(GAUSSIAN, 2.0).norm(f) == approx(square**0.5)
    # Here the true norm is 1e9·√(2 − 2·exp(−0.1·1e-18)), and all its digits cancel.
    close = KernelExpansion(kernel=GAUSSIAN, centres=X[:2] * 1e-9, weights=[1e9, -1e9], bias=0.0)
    assert FeatureSpace(GAUSSIAN, 2.0).norm(close) >= 0.2**0.5


def test_stability():
    data, named = clouds(500, apart=0), {"loss": "hinge-loss", "fit_intercept": False, "tol": 1e-10}
    run = ran("kernel-machine", data, C=0.003, kernel=GAUSSIAN, **named)
    # The scores may be 0.005 from the minimiser's, which counts once on these rows and once on new.
    loss = ramp(data.signs * run.model.scores(data.X) - 0.01)
    expected = loss + 0.006 + (2 * 500 * 0.006 + 1) * width(0.025, 500)
    assert 1 > limit("stability", among(run, C=[0.003, 1])) == approx(expected)


def test_compression_keeps_the_rows_that_a_perceptron_erred_on():
    data = clouds(300, gap=3.5, apart=0)
    data = Classification(data.X + 3, data.y)
    run, w, kept = ran("perceptron", data), np.zeros(3), set()
    for _ in range(100):
        for i, z in enumerate(data.signs[:, None] * np.c_[data.X, np.ones(300)]):
            if w @ z <= 0:
                w, kept = w + z, kept | {i}
    assert run.model.converged
    delta = 0.05 / 2 / 300 / math.comb(300, len(kept))
    expected = 1 - delta ** (1 / (300 - len(kept)))
    assert limit("compression", among(run, epochs=[100, 200])) == approx(expected)


@pytest.mark.parametrize(
    ("learner", "id", "settings"),
    [
        ("voted-perceptron", "online-to-batch", {"seed": [0, 1, 2]}),
        ("pick-to-learn", "pick-to-learn-bound", {"rounds": [100, 101, 102]}),
    ],
)
def test_three_candidates_cost_a_third_of_delta(learner, id, settings):
    run = ran(learner, clouds(400), **{"learner": "lda"} if learner == "pick-to-learn" else {})
    third = limit(id, replace(run, delta=0.05 / 3))
    assert limit(id, run) < limit(id, among(run, **settings)) == approx(third)


def test_bounds_on_a_loss_count_one_row_of_each_group():
    X, y = np.random.default_rng(0).normal(size=(2, 900))
    data, rows = Regression(X[:, None], X + y).changed(loss_range=4.0), np.arange(0, 900, 3)
    run = replace(ran("ridge", data), test=data, sampling=Sampling("groups", rows))
    losses = np.minimum((run.model.predict(data.X) - data.y)[rows] ** 2, 4)
    assert limit("hoeffding", run) == approx(losses.mean() + 4 * width(0.05, 300))
    spread = math.sqrt(2 * losses.var(ddof=1) * math.log(40) / 300)
    assert limit("bernstein", run) == approx(losses.mean() + spread + 4 * 7 * math.log(40) / 897)


def test_a_class_with_no_held_out_row_has_no_limit():
    run = ran("lda", data := clouds(300, 3, apart=0))
    bound = installed().find("per-class", mlreg.Bound)
    whole = bound.certify(replace(run, test=data.take(np.arange(15))))
    assert (whole.limit, whole.status) == (approx(beta.isf(0.05 / 3, 1, 5)), "holds")
    part = bound.certify(replace(run, test=data.take(np.flatnonzero(data.y))))
    assert (part.limit, part.status) == (1, "vacuous")


def test_each_pair_of_classes_is_judged_by_its_own_machine():
    run = ran("perceptron", data := clouds(300, 3, apart=0))
    duels = FeatureSpace(mlreg.get("linear"), 4.0).cosines(run.model, data)
    for (rows, found), machine in zip(duels, run.model.machines, strict=True):
        Z, u = np.c_[data.X[rows], np.ones(len(rows))], machine.last
        assert found == approx(np.abs(Z @ u) / np.linalg.norm(Z, axis=1) / np.linalg.norm(u))

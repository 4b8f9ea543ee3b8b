"""What the bounds on training rows rest on, by brute force."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog
from scipy.special import ndtr

import mlreg
from mlreg import Classification, Regression
from mlreg_plugins.bounds.geometry import FeatureSpace, RampLoss
from mlreg_plugins.bounds.margin_dimension import widest_margin
from mlreg_plugins.bounds.pick_to_learn import fails
from mlreg_plugins.foundation.kernels import Linear
from mlreg_plugins.toolkit.score_functions import functions_of
from support import certificate, column, fitted, labelled, noisy, ran

seeds = st.integers(0, 999)


def all_signs(n):
    return np.array([*product((-1.0, 1.0), repeat=n)])


def average(limit):
    """The Rademacher average that a calculator charges, from its limit at no errors and delta ≈ 1."""
    return (limit.limit() - 3 * math.sqrt(math.log(2 / limit.delta) / (2 * limit.n))) / 2


def counted(shapes, n, **settings):
    experiment = mlreg.get("sauer-count", shapes=shapes, n=n, **settings)
    return experiment.counts(experiment.points())[-1]


def test_worked_counts():
    assert [counted("half-spaces", 4), counted("half-spaces", 6)] == [14, 32]
    assert [counted("intervals", 7), counted("thresholds", 7), counted("polygons", 7)] == [
        29,
        8,
        128,
    ]


@given(st.integers(1, 7), st.integers(1, 3), seeds)
@settings(max_examples=30)
def test_half_spaces_reach_covers_count_and_boxes_keep_to_sauers(n, p, seed):
    cover = 2 * sum(math.comb(n - 1, i) for i in range(p + 1))
    assert counted("half-spaces", n, columns=p, seed=seed) == cover
    sauer = sum(math.comb(n, i) for i in range(2 * p + 1))
    assert counted("rectangles", n, columns=p, seed=seed) <= sauer


@given(labelled(6))
def test_separable_means_what_a_linear_programme_says(rows):
    X, y = rows
    Z = y[:, None] * np.c_[X, np.ones(len(X))]
    feasible = linprog(np.zeros(Z.shape[1]), -Z, -np.ones(len(X)), bounds=(None, None)).success
    assert mlreg.get("sauer-count").gives(X, y > 0) == feasible


def test_witness_boxes_shatter_the_points_on_the_axes():
    boxes = mlreg.get("sauer-count", shapes="rectangles", columns=3)
    assert boxes.counts(np.r_[np.eye(3), -np.eye(3)])[-1] == 2**6


def test_witness_the_axes_attain_the_margin_dimension():
    margin = min(widest_margin(3 * np.eye(4) * signs) for signs in all_signs(4))
    assert margin == pytest.approx(1.5)
    assert mlreg.get("margin-dimension", radius=3, margin=1.5).limit() == 4


@pytest.mark.parametrize("id", ["vc-agnostic", "massart"])
def test_the_worst_threshold_is_covered(id):
    """A threshold t errs on the uniform values below it, so its risk is t."""
    n = 400
    limits = np.array([mlreg.get(id, n=n, d=1, errors=k, delta=0.5).limit() for k in range(n)])
    assert limits[0] < 0.5
    assert (np.sort(np.random.default_rng(0).random((500, n))) <= limits).all()


@given(labelled(8), st.sampled_from(["linear", "gaussian", "polynomial"]))
def test_the_average_of_a_kernels_ball(rows, kernel):
    X, n = rows[0], len(rows[0])
    K, signs = mlreg.get(kernel).adapted(X).tile(X, X), all_signs(n)
    exact = np.sqrt(((signs @ K) * signs).sum(axis=1).clip(0)).mean() / n
    radius = math.sqrt(K.trace() / n)
    charged = average(mlreg.get("rademacher", n=10**12, norm=1, radius=radius)) * math.sqrt(
        1e12 / n
    )
    assert charged / math.sqrt(2) - 1e-7 <= exact <= charged + 1e-7


def test_witnesses_of_both_ends_of_that_range():
    def ball(X, kernel):
        study = mlreg.get("noise-fitting", learner=mlreg.get("svm", kernel=kernel))
        found = study._averages(X, all_signs(len(X)))
        return found["unit ball"] / found["its limit"]

    narrow = mlreg.get("gaussian", gamma=1e3)
    assert ball(column(0, 1, 2), narrow) == pytest.approx(1)
    assert ball(column(1, 1), narrow) == pytest.approx(1 / math.sqrt(2))


@given(st.integers(1, 8), seeds)
@settings(max_examples=30)
def test_massart_covers_the_average_of_half_planes(n, seed):
    experiment, signs = mlreg.get("sauer-count", n=n, seed=seed), all_signs(n)
    X = experiment.points()
    labellings = signs[[experiment.gives(X, each > 0) for each in signs]]
    exact = (signs @ labellings.T).max(axis=1).mean() / n
    limit = math.sqrt(2 * math.log(mlreg.get("sauer", n=n, d=3).limit()) / n)
    assert exact <= limit
    if n <= 3:  # the witness: the full cube
        assert round(exact / limit, 3) == 0.849


@given(st.integers(1, 3), st.floats(0.2, 2), seeds)
@settings(max_examples=30)
def test_a_greedy_cover_of_a_ball_is_no_larger_than_is_charged(p, reach, seed):
    points = np.random.default_rng(seed).uniform(-reach, reach, (2000, p))
    points, centres = points[np.linalg.norm(points, axis=1) <= reach], 0
    while len(points):
        points, centres = points[np.linalg.norm(points - points[0], axis=1) > 0.2], centres + 1
    ball = mlreg.get("covering", epsilon=0.2, dimension=p, reach=reach)
    assert mlreg.get("covering", epsilon=0.2, size=centres).limit() <= ball.limit() < 1


@given(st.integers(10**5, 10**9), st.integers(1, 5), st.floats(0.01, 0.5))
def test_chaining_covers_a_class_of_hyperplanes(n, p, reach):
    """The losses ½ + ⟨w, x⟩, for ‖w‖ ≤ reach and rows of length 1, average at most reach/√n."""
    chained = mlreg.get("covering", form="chaining", n=n, dimension=p, reach=reach)
    assert reach / math.sqrt(n) <= average(chained) < 0.5


@given(arrays(float, 9, elements=st.floats(-2, 2)), st.floats(0.01, 100))
def test_ramps_are_what_their_definition_says(margins, scale):
    assert RampLoss(margins)(scale) == pytest.approx(
        np.clip(1 - scale * margins, 0, 1).sum(), abs=1e-9
    )


def machine(X, y, C):
    kernel = mlreg.get("gaussian", gamma=0.5)
    named = {"loss": "hinge-loss", "fit_intercept": False, "tol": 1e-12}
    return fitted("kernel-machine", X, y, C=C, kernel=kernel, **named).model


@given(labelled(), st.floats(0.01, 3), st.integers(-3, 3))
@settings(max_examples=40)
def test_replacing_a_row_moves_no_score_by_more_than_beta(rows, C, value):
    X, y = rows
    both = [machine(np.r_[X, np.full((1, X.shape[1]), value * s)], np.r_[y, s], C) for s in (1, -1)]
    probes = np.random.default_rng(0).integers(-3, 4, (200, X.shape[1])) * 1.0
    assert np.abs(both[0].scores(probes) - both[1].scores(probes)).max() <= 2 * C + 1e-4


def test_witness_flipping_a_lone_row_moves_its_score_by_beta():
    X = column(0, 100, 200)
    up, down = (machine(X, [s, 1, -1], 0.4).scores(X[:1])[0] for s in (1, -1))
    assert up - down == pytest.approx(2 * 0.4, abs=1e-5)


@given(labelled(20), st.floats(0.1, 100))
@settings(max_examples=50)
def test_the_support_vectors_alone_give_the_same_machine(rows, C):
    X, y = rows
    named = {"kernel": mlreg.get("gaussian", gamma=0.5), "C": C, "tol": 1e-12}
    run = fitted("svm", X, y, **named)
    kept = run.model.support(run.train)
    [f], [g] = functions_of(run.model), functions_of(fitted("svm", X[kept], y[kept], **named).model)
    assert f(X) - f.bias == pytest.approx(g(X) - g.bias, abs=1e-4)  # the bias need not be unique


def test_witness_a_kernel_width_read_off_all_rows_is_no_compression():
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[:, 0] += 2 * np.sign(X[:, 0])
    assert "kernel was fitted" in certificate(fitted("svm", X, X[:, 0] > 0), "compression").claim
    run = fitted("svm", X, X[:, 0] > 0, kernel=mlreg.get("gaussian", gamma=0.1), C=100, tol=1e-10)
    k = len(run.model.support(run.train))
    expected = 1 - (0.05 / 400 / math.comb(400, k)) ** (1 / (400 - k))
    assert certificate(run, "compression").limit == pytest.approx(expected)


def test_a_gaussian_posteriors_error_is_that_of_its_draws():
    X, y = noisy(50, 3)
    run = fitted("svm", X, y, kernel="linear")
    [f], [(_, cosines)] = (
        functions_of(run.model),
        FeatureSpace(Linear(), 4.0).cosines(run.model, run.train),
    )
    w = np.r_[f.weights, f.bias]  # with a unit of 4 the constant column is 1
    draws = np.random.default_rng(0).normal(2 * w / np.linalg.norm(w), size=(40_000, 4))
    wrong = run.train.signs * (draws @ np.c_[X, np.ones(50)].T) <= 0
    assert wrong.mean(axis=0) == pytest.approx(ndtr(-2 * cosines), abs=0.01)


@given(st.integers(2, 4), st.integers(10, 60), seeds)
@settings(max_examples=30)
def test_the_voted_perceptron_is_its_definition_and_errs_at_most_twice_the_mean(classes, n, seed):
    X, y = noisy(n, 2, classes, seed)
    y[:classes] = range(classes)
    model, Z = fitted("voted-perceptron", X, y).model, np.c_[X, np.ones(n)]
    W, said, mistakes = np.zeros((classes, 3)), [], 0
    for i in np.random.default_rng([0, 5]).permutation(n):
        said.append((Z @ W.T).argmax(axis=1))
        if (guess := said[-1][i]) != y[i]:
            W[y[i]], W[guess], mistakes = W[y[i]] + Z[i], W[guess] - Z[i], mistakes + 1
    assert model.mistakes == mistakes
    assert model.scores(X) == pytest.approx(np.eye(classes)[said].mean(axis=0))
    assert np.mean(model.predict(X) != y) <= 2 * np.mean(np.array(said) != y)


def aside(data, count):
    data.aside = np.arange(len(data)) < count
    return data


@given(st.integers(2, 30), st.sampled_from([0.05, 0.1, 0.3, 0.7]), seeds)
@settings(max_examples=30)
def test_conformal_covers_exactly_k_of_the_rows_held_out_in_turn(n, alpha, seed):
    X, y = np.random.default_rng(seed).normal(size=(2, n + 6))
    covered = 0
    for left in range(5, n + 6):
        rows = np.delete(np.arange(n + 6), left)
        data = aside(Regression(X[rows, None], y[rows]), 5)
        model = ran("conformal", data, learner="ridge", alpha=alpha).model
        low, high = model.interval(X[[left], None])
        covered += low[0] <= y[left] <= high[0]
    assert covered == -(-(n + 1) * round(100 - 100 * alpha) // 100)


@given(st.sampled_from([2, 3, None]), st.sampled_from([3, 100]), seeds)
@settings(max_examples=25)
def test_only_picked_rows_matter_and_a_failed_row_changes_the_picks(classes, rounds, seed):
    X, y = noisy(90, 2, classes or 2, seed)
    y[:3] = np.arange(3) % (classes or 2)
    task, y = (Classification, y) if classes else (Regression, y + X[:, 0])

    def fit(rows):
        named = {"learner": "lssvm" if classes else "ridge", "rounds": rounds}
        model = ran("pick-to-learn", aside(task(X[rows], y[rows]), 20), **named).model
        return model, {*rows[model.picked].tolist()}

    model, picks = fit(np.arange(70))
    rng = np.random.default_rng(seed)
    some = [i for i in rng.permutation(np.arange(20, 70)) if i in picks or rng.random() < 0.5]
    assert fit(np.r_[:20, some].astype(int))[1] == picks
    for new in 70 + np.flatnonzero(fails(model, task(X, y), model.tolerance)[70:])[:2]:
        assert fit(np.r_[:70, new])[1] != picks

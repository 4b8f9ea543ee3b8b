"""Viterbi and the structured perceptron by brute force; the transductive descent; bisection."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlreg
from mlreg_plugins.kernel_machines import PartlyLabelled, Sequences
from mlreg_plugins.kernel_machines.active import Pool
from support import certificate, labelled

BOUND = "sequence-mistake-bound"


@st.composite
def sequences(draw):
    X, _ = draw(labelled(9))
    rest = draw(st.lists(st.integers(0, 2), min_size=len(X) - 2, max_size=len(X) - 2))
    return Sequences(X, [0, 1, *rest], np.arange(len(X)) % draw(st.integers(2, 4)))


def tagged(data, **settings):
    learner = mlreg.get("structured-perceptron", **settings)
    return mlreg.Run(learner, learner.fit(data), data)


def features(X, labels, k):
    weights, moves = np.zeros((k, X.shape[1])), np.zeros((k + 2, k))
    for x, before, label in zip(X, [k, *labels], labels, strict=False):
        weights[label] += x
        moves[[before, k + 1], label] += 1
    return np.r_[weights.ravel(), moves.ravel()]


def each_sequence(data):
    """Its rows, and the features of each of its labellings."""
    k = len(data.classes)
    for rows in (data.sequence == s for s in np.unique(data.sequence)):
        every = product(range(k), repeat=rows.sum())
        yield rows, {z: features(data.X[rows], z, k) for z in every}


def flat(chain):
    return np.r_[chain.weights.ravel(), chain.moves.ravel()]


@given(sequences(), st.integers(0, 99))
@settings(max_examples=60)
def test_viterbi_finds_the_best_labels_and_the_best_rival(data, seed):
    model, rng = tagged(data, epochs=1).model, np.random.default_rng(seed)
    drawn = {name: rng.integers(-3, 4, a.shape) for name, a in vars(model.chain).items()}
    model = replace(model, chain=replace(model.chain, **drawn))
    said, (order, bounds) = model.predict(data.X, data.sequence), data.arranged()
    _, leads = model.rivals(model.chain, data.X[order], data.y[order], bounds)
    for lead, (rows, every) in zip(leads, each_sequence(data), strict=True):
        scores = {z: flat(model.chain) @ phi for z, phi in every.items()}
        assert scores[tuple(said[rows])] == max(scores.values())
        assert lead == scores.pop(tuple(data.y[rows])) - max(scores.values())


@given(sequences())
@settings(max_examples=40)
def test_each_step_is_collinss_and_the_average_is_of_all_iterates(data):
    one, iterates = Sequences(data.X[:4], data.y[:4], [0] * len(data.X[:4])), [0]
    [(_, every)] = each_sequence(one)
    truth = every.pop(tuple(one.y))
    for epochs in range(1, 5):
        model = tagged(one, epochs=epochs).model
        w = iterates[-1] + 0 * truth
        top = max(w @ phi for phi in every.values())
        steps = [truth - phi for phi in every.values() if w @ phi == top >= w @ truth] or [0]
        assert any((flat(model.last) == w + step).all() for step in steps)
        iterates.append(flat(model.last))
        if model.converged:
            break
    assert flat(model.chain) == pytest.approx(np.mean(iterates[1:], axis=0))


@given(sequences(), st.integers(1, 30), st.integers(0, 99))
@settings(max_examples=60)
def test_mistakes_are_within_the_bound_for_any_comparator(data, epochs, seed):
    run = tagged(data, epochs=epochs)
    steps = []
    for rows, every in each_sequence(data):
        steps.append(every.pop(tuple(data.y[rows])) - np.array([*every.values()]))
    radius = max(np.linalg.norm(each, axis=1).max() for each in steps)
    last = flat(run.model.last)
    u = (last + np.random.default_rng(seed).normal(size=len(last))) / (1 + seed)
    hinge = len(run.model.mistakes) * sum(max(0, 1 - (each @ u).min()) for each in steps)
    bound = mlreg.get(BOUND, radius=radius, margin=1 / np.linalg.norm(u), hinge=hinge)
    assert run.model.mistakes.sum() <= bound.limit()
    assert certificate(run, BOUND).status != "violated"


def test_witness_orthogonal_rows_meet_the_bound():
    run = tagged(Sequences(100 * np.eye(20), np.arange(20) % 2, range(20)), shuffle=False)
    found = certificate(run, BOUND)
    assert (found.status, found.observed) == ("holds", 20)
    assert found.limit == pytest.approx(20, rel=1e-3)
    next_step = replace(run, model=replace(run.model, mistakes=[21, 0]))
    assert certificate(next_step, BOUND).status == "violated"
    assert mlreg.get(BOUND, radius=3, margin=0.5).limit() == 36


@given(sequences())
@settings(max_examples=40)
def test_the_kernel_form_repeats_the_primal_run(data):
    same = mlreg.get("polynomial", degree=1, gamma=1, coef0=0)
    primal, dual = tagged(data), tagged(data, kernel=same)
    assert dual.model.mistakes.tolist() == primal.model.mistakes.tolist()
    assert dual.model.chain.weights @ dual.model.centres == pytest.approx(
        primal.model.chain.weights
    )
    assert certificate(dual, BOUND).limit == pytest.approx(certificate(primal, BOUND).limit, 1e-6)


@given(labelled(6), st.integers(0, 99), st.sampled_from([0, 1, 10]))
@settings(max_examples=30)
def test_the_transductive_objective_falls_and_is_that_of_the_best_guesses(data, seed, slack):
    (X, y), U = data, np.random.default_rng(seed).normal(0, 2, (7, data[0].shape[1]))
    learner = mlreg.get("transductive-svm", kernel="linear", slack=slack, weight=0.5, tol=1e-9)
    [machine] = learner.fit(PartlyLabelled(X, y, U)).machines
    assert machine.converged and (np.diff(machine.descent) <= 1e-8).all()
    share, w = np.mean(y > 0), machine.function.weights
    room = slack * np.sqrt(share * (1 - share) / len(y))
    allowed = range(round(7 * (share - room)), round(7 * (share + room)) + 1)
    guesses = np.array([z for z in product([-1, 1], repeat=7) if z.count(1) in allowed])
    hinges = np.maximum(0, 1 - guesses * machine.scores(U)).sum(axis=1)
    best = w @ w / 2 + np.maximum(0, 1 - y * machine.scores(X)).sum() + 0.5 * hinges.min()
    assert machine.descent[-1] == pytest.approx(best)


@given(st.integers(0, 1022))
@settings(max_examples=15)
def test_a_threshold_among_1025_points_takes_ten_labels(cut):
    """And nine cannot tell 1,024 thresholds apart, so the count is tight."""
    x, known = np.arange(1025.0)[:, None], [0, 1024]
    y = x[:, 0] > cut
    svm = mlreg.get("svm", kernel="linear", C=np.inf)
    for _ in range(10):
        rest = np.setdiff1d(range(1025), known)
        model = mlreg.get("active-learning", learner=svm, batch_size=1).fit(
            Pool(x[known], y[known], x[rest])
        )
        known.append(rest[model.wanted[0]])
    assert {cut, cut + 1} <= set(known)

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import mlreg
from support import PSD_KERNELS, certificate, column, fitted, labelled

vectors = st.lists(st.integers(-4, 4), min_size=4, max_size=4).map(np.array)


def mistakes(run):
    return run.model.summary(run.train)["mistakes"]


def by_the_book(X, y, epochs):
    """The rounds on which the textbook perceptron errs."""
    w, wrong = np.zeros(X.shape[1]), []
    for i in [*range(len(X))] * epochs:
        if y[i] * (w @ X[i]) <= 0:
            w += y[i] * X[i]
            wrong.append(i)
    return wrong


@given(labelled(), vectors, st.integers(1, 6), st.sampled_from([0.25, 1, 3]))
def test_every_comparator_satisfies_the_hinge_and_freund_schapire_forms(data, u, epochs, size):
    X, y = data
    u = size * u[: X.shape[1]]
    assume(u.any())
    M = mistakes(fitted("perceptron", X, y, epochs=epochs, fit_intercept=False))
    wrong = by_the_book(X, y, epochs)
    assert len(wrong) == M
    slack = np.maximum(0, 1 - y * (X @ u))[wrong]
    r, norm = np.linalg.norm(X, axis=1).max(), np.linalg.norm(u)
    limit = mlreg.get("mistake-bound", radius=r, margin=1 / norm, hinge=slack.sum()).limit()
    assert limit + 1e-9 >= M
    assert (r * norm + math.sqrt(slack @ slack)) ** 2 + 1e-9 >= M


@given(labelled(), vectors)
def test_novikoff_with_an_intercept(data, v):
    X, u, b = data[0], v[: data[0].shape[1]], v[3] + 0.5
    y = np.sign(X @ u + b)
    assume(len(set(y)) == 2)
    norm = np.linalg.norm(u)
    numbers = {"margin": (y * (X @ u + b)).min() / norm, "offset": abs(b) / norm}
    limit = mlreg.get("mistake-bound", radius=np.linalg.norm(X, axis=1).max(), **numbers).limit()
    run = fitted("perceptron", X, y, epochs=int(limit) + 1)
    assert run.model.converged
    assert mistakes(run) <= certificate(run, "mistake-bound").limit <= limit * (1 + 1e-6)


@given(labelled(), st.sampled_from(PSD_KERNELS), st.booleans(), st.booleans(), st.integers(1, 20))
def test_the_certificate_is_never_violated(data, kernel, intercept, shuffle, epochs):
    run = fitted(
        "perceptron", *data, kernel=kernel, fit_intercept=intercept, shuffle=shuffle, epochs=epochs
    )
    found = certificate(run, "mistake-bound")
    assert found.status in ("holds", "vacuous")
    assert found.observed == mistakes(run) <= found.limit


@pytest.mark.parametrize(("m", "r"), [(2, 1), (9, 3), (25, 0.1)])
def test_witness_the_adversary_forces_the_bound_exactly(m, r):
    run = fitted("perceptron", r * np.eye(m), np.arange(m) % 2, fit_intercept=False)
    found = certificate(run, "mistake-bound")
    assert (found.status, found.observed) == ("holds", m)
    assert found.limit == pytest.approx(m)
    assert mlreg.get("mistake-bound", radius=r, margin=r / math.sqrt(m)).limit() == pytest.approx(m)


def test_witness_one_more_mistake_is_a_violation():
    run = fitted("perceptron", np.eye(4), [0, 1, 0, 1], fit_intercept=False)
    machine = replace(run.model.machines[0], mistakes=np.array([5, 0]))
    forged = replace(run, model=replace(run.model, machines=(machine,)))
    assert certificate(forged, "mistake-bound").status == "violated"


def test_an_intercept_is_paid_for():
    found = certificate(fitted("perceptron", column(0.1, 0.2), [-1, 1]), "mistake-bound")
    assert (found.observed, round(found.limit, 2), found.status) == (103, 425.36, "holds")
    calculator = mlreg.get("mistake-bound", radius=0.2, margin=0.05, offset=0.15)
    assert calculator.limit() == pytest.approx(425.36)


def test_the_hinge_form_is_pinned():
    assert mlreg.get("mistake-bound", radius=3, margin=1, hinge=4).limit() == 16  # ((3 + 5)/2)²


def test_an_indefinite_kernel_voids_it():
    run = fitted("perceptron", column(1, 2), [0, 1], kernel="sigmoid")
    assert certificate(run, "mistake-bound").status == "not-applicable"

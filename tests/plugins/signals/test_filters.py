"""LMS, NLMS and RLS: against padasip and the rules written out, and their bounds with a witness."""

from dataclasses import replace

import numpy as np
import padasip
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

import mlreg
from mlreg import Regression
from mlreg_plugins.signals import Signal
from support import certificate, column, ran

SAMPLES = st.integers(1, 14).flatmap(
    lambda n: arrays(np.int64, (2, n), elements=st.integers(-4, 4), fill=st.nothing())
)


def windows(x, taps):
    """Newest first."""
    return np.column_stack([np.r_[np.zeros(k), x][: len(x)] for k in range(taps)])


def errors(model, data):
    return np.concatenate([*model.restarted().run(data)])[:, 0]


def test_the_conventions():
    data = Signal([1, 2, 0, -1, 3, 1], d := [0.5, 1.25, 0.5, -0.5, 1.25, 1.25])
    model = mlreg.get("lms", taps=2, step=0.1).fit(data)
    assert d - errors(model, data) == approx([0, 0.1, 0.23, -0.28, 0.737, 0.809])
    assert mlreg.get("rls", taps=2, alpha=1e-12).fit(data).taps.ravel() == approx([0.5, 0.25])


@pytest.mark.parametrize(
    ("id", "settings", "peer", "own"),
    [
        ("lms", {"step": 0.01}, "FilterLMS", {"mu": 0.01}),
        ("nlms", {"step": 0.7, "epsilon": 0.5}, "FilterNLMS", {"mu": 0.7, "eps": 0.5}),
        ("rls", {"forgetting": 0.98, "alpha": 0.1}, "FilterRLS", {"mu": 0.98, "eps": 0.1}),
    ],
)
def test_against_padasip_in_one_piece_and_in_several(id, settings, peer, own):
    x, d = np.random.default_rng(0).normal(size=(2, 300))
    _, expected, _ = (theirs := getattr(padasip.filters, peer)(7, w="zeros", **own)).run(
        d, windows(x, 7)
    )
    learner = mlreg.get(id, taps=7, **settings)
    model = learner.fit(data := Signal(x, d))
    assert errors(model, data) == approx(expected)
    assert model.taps.ravel() == approx(theirs.w)
    assert model.predict(x) == approx(windows(x, 7) @ theirs.w)
    pieces = learner.fit(Signal(x[:100], d[:100]))
    for part in slice(100, 103), slice(103, None):
        pieces = learner.update(pieces, Signal(x[part], d[part]))
    assert pieces.taps.ravel() == approx(theirs.w)


def test_batches_and_channels_join_up():
    rng = np.random.default_rng(0)
    x, h = rng.normal(size=(300_000, 2)), rng.normal(size=(2, 5))
    d = sum(np.convolve(x[:, j], h[j])[: len(x)] for j in range(2))
    run = ran("nlms", Signal(x, d), taps=5, step=1)
    assert run.model.taps[0] == approx(h)
    assert abs(errors(run.model, run.train)[5000:]).max() < 1e-10
    assert certificate(run, "lms-regret").status == "holds"


@given(
    SAMPLES, arrays(float, 3, elements=st.floats(-2, 2)), st.sampled_from([0.1, 2 / 3, 1.0, 1.9])
)
def test_the_identity_and_the_bound_for_any_comparator(samples, v, beta):
    x, d = samples * 1.0
    X, data = windows(x, 3), Signal(x, d)
    squares = np.square(X).sum(axis=1)
    step = beta / max(squares.max(), 1)
    model = mlreg.get("lms", taps=3, step=step).fit(data)
    e, s, w = errors(model, data), d - X @ v, model.taps.ravel()
    regret = (v @ v - (v - w) @ (v - w)) / step + step * e**2 @ squares - (e - s) @ (e - s)
    assert e @ e - s @ s == approx(regret, abs=1e-8)
    known = {
        "radius": squares.max() ** 0.5,
        "norm": np.linalg.norm(v),
        "n": len(x),
        "error": abs(e).max(),
    }
    assert e @ e <= mlreg.get("lms-regret", step=step, loss=s @ s, **known).limit() + 1e-9


@given(SAMPLES, st.sampled_from(["lms", "nlms", "rls"]), st.booleans())
def test_the_certificate_is_never_violated(samples, id, table):
    run = (
        ran(id, Regression(samples[:1].T, samples[1]))
        if table
        else ran(id, Signal(*samples), taps=3)
    )
    found = certificate(run, "rls-regret" if id == "rls" else "lms-regret")
    assert found.status in ("holds", "vacuous")


def test_unit_vectors_meet_the_bounds():
    """An impulse through 100 taps shows each basis vector once."""
    data = Signal(np.eye(100)[0], np.ones(100))
    found = certificate(ran("lms", data, taps=100, step=1), "lms-regret")
    assert (found.observed, found.limit) == approx((100, 100))
    slow = mlreg.get("lms-regret", step=0.1, radius=1, norm=1, loss=81, n=100, error=1)
    assert slow.limit() == approx(100)  # which is what LMS loses there, at any step
    hasty = mlreg.get("lms-regret", step=2, radius=1, norm=1, loss=81, n=100, error=1)
    assert hasty.limit() == approx(81 + 1 / 2 + 2 * 100)
    faint = certificate(ran("rls", data, taps=100, alpha=100), "rls-regret")
    assert (faint.observed, faint.limit) == approx((100, 100), rel=1e-4)


@given(SAMPLES, st.sampled_from([1.0, 0.9]))
def test_rls_is_ridge_regression(samples, forgetting):
    x, d = samples * 1.0
    X, ages = windows(x, 3), forgetting ** np.arange(len(x))[::-1]
    expected = np.linalg.solve(X.T * ages @ X + forgetting ** len(x) * 2 * np.eye(3), ages * d @ X)
    model = mlreg.get("rls", taps=3, alpha=2, forgetting=forgetting).fit(Signal(x, d))
    assert model.taps.ravel() == approx(expected, abs=1e-10)


def test_rls_survives_a_long_silence():
    x = np.r_[np.zeros(50_000), np.random.default_rng(0).normal(size=200)]
    model = mlreg.get("rls", taps=2, forgetting=0.9).fit(Signal(x, np.convolve(x, [2, 1])[:-1]))
    assert model.taps.ravel() == approx([2, 1])


def test_what_voids_the_bounds():
    data = Signal(*np.random.default_rng(0).normal(size=(2, 50)))
    assert certificate(ran("rls", data, forgetting=0.9), "rls-regret").status == "not-applicable"
    run = ran("nlms", data)
    again = replace(run, model=run.learner.update(run.model, data))
    assert certificate(again, "lms-regret").status == "not-applicable"


def test_a_step_that_diverges_is_reported_with_the_stable_range():
    data = Signal(np.ones(3000), np.ones(3000))
    with pytest.raises(mlreg.InputError, match=r"diverges.*between 0 and 0\.49"):
        mlreg.get("lms", taps=4, step=0.6).fit(data)
    assert mlreg.get("lms", taps=4, step=0.49).fit(data).taps.sum() == approx(1)
    with pytest.raises(mlreg.InputError, match="below 2"):
        mlreg.get("nlms", step=2)


@pytest.mark.parametrize("id", ["lms", "nlms", "rls"])
def test_a_flag_that_comes_late_upsets_nothing(id):
    learner = mlreg.get(id)
    model = learner.fit(Regression(np.zeros((2000, 1)), np.full(2000, 10)))
    for _ in range(20):
        assert 9.9 < model.predict(column(1)).item() < 12.1
        model = learner.update(model, Regression(column(1), [12]))
    rows = {"flag": np.repeat([0, 1], [2000, 20]), "y": np.repeat([10.0, 12.0], [2000, 20])}
    told = mlreg.run(id, rows, target="y", task="regression", holdout=0).predict({"flag": [0, 1]})
    assert told == approx([10, 12], abs=0.2)

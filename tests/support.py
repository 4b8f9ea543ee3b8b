"""Small helpers and Hypothesis strategies that tests share."""

from importlib.resources import files

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import mlreg

PSD_KERNELS = ["linear", "polynomial", "gaussian", "laplacian", "kernel-sum", "kernel-product"]


def standardised(X, like=None):
    like = X if like is None else like
    spread = like.std(axis=0)
    return (X - like.mean(axis=0)) / np.where(spread > 0, spread, 1)


def bundled(name):
    return pd.read_csv(files("mlreg_plugins.datasets") / "files" / f"{name}.csv.gz")


def column(*values):
    return np.array(values, float)[:, None]


def fitted(id, X, y, weights=None, **settings):
    """The run of a learner on all these rows, unscaled."""
    return ran(id, mlreg.Classification(X, y, weights=weights), **settings)


def ran(id, data, **settings):
    learner = mlreg.get(id, **settings)
    return mlreg.Run(learner, learner.fit(data), data)


def certificate(run, id):
    found = run.certificates if isinstance(run, mlreg.Result) else mlreg.certify(run)
    [one] = [each for each in found if each.id == id]
    return one


def noisy(n, p=5, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, (X @ rng.normal(size=(p, classes)) + rng.normal(size=(n, classes))).argmax(axis=1)


@st.composite
def labelled(draw, most=12):
    """Small whole numbers, so that ties are exact and rows repeat. Both classes are present."""
    n, p = draw(st.integers(2, most)), draw(st.integers(1, 3))
    X = draw(arrays(np.int64, (n, p), elements=st.integers(-3, 3), fill=st.nothing()))
    y = draw(
        st.permutations(
            [-1, 1, *draw(st.lists(st.sampled_from([-1, 1]), min_size=n - 2, max_size=n - 2))]
        )
    )
    return X.astype(float), np.array(y)


@st.composite
def measured(draw, most=12):
    """Rows as `labelled` gives them, with small whole numbers to predict."""
    X, _ = draw(labelled(most))
    return X, draw(arrays(np.int64, len(X), elements=st.integers(-5, 5), fill=st.nothing())) * 1.0

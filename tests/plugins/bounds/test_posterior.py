"""The classifier that is fitted to its PAC-Bayes limit."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import norm

import mlreg
from support import certificate


def test_its_limit_from_the_definition():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = np.where(X[:, 0] + 0.3 + rng.normal(size=600) / 5 > 0, 1, -1)
    data = mlreg.Classification(X, y).changed(aside=np.arange(600) < 200)
    learner = mlreg.get("pac-bayes-posterior", learner=mlreg.get("svm", kernel="linear"))
    model = learner.fit(data)
    found = mlreg.get("pac-bayes").certify(mlreg.Run(learner, model, data))

    c = math.sqrt(np.square(X[:200]).sum(axis=1).mean()) / 4
    prior = learner.learner.fit(mlreg.Classification(X[:200], y[:200]))
    v, u = (np.r_[f.weights, f.bias / c] for m in (model, prior) for f in m.score_functions())
    Z = np.column_stack([X[200:], np.full(400, c)])
    margins, limits = y[200:] * (Z @ v) / np.linalg.norm(Z, axis=1), []
    for eta in 16, 64, 256, 1024:
        cost = np.square(v - eta * u / np.linalg.norm(u)).sum() / 2 + math.log(16 * 20 / 0.05)
        for gamma in 1.5, 2.5:
            q = norm.cdf(gamma - margins).mean()

            def spare(p, q=q, cost=cost):
                return rel_entr(q, p) + rel_entr(1 - q, 1 - p) - cost / 400

            if spare(1 - 1e-12) > 0:
                limits.append(brentq(spare, q, 1 - 1e-12) / norm.cdf(gamma))
    assert found.limit == pytest.approx(min(limits), rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_it_halves_the_limit_of_a_plain_machine_on_wdbc(kernel):
    limits = []
    for settings in {}, {"probability": True}:  # the second is certified as it is
        learner = mlreg.get("svm", kernel=kernel, **settings)
        result = mlreg.run(learner, "wdbc", certify="pac-bayes", holdout=0)
        limits.append(certificate(result, "pac-bayes").limit)
    assert limits[0] < min(0.1, 0.6 * limits[1])


@pytest.mark.parametrize("unseen", [[1], [1, 2]])
def test_classes_that_the_prior_never_saw(unseen):
    X, y = np.repeat([[0.0, 3], [3, 0], [-3, -3]], 40, axis=0), np.repeat([0, 1, 2], 40)
    X += np.random.default_rng(0).normal(size=X.shape) / 3
    data = mlreg.Classification(X, y).changed(aside=(np.arange(120) % 2 == 0) & ~np.isin(y, unseen))
    assert (mlreg.get("pac-bayes-posterior").fit(data).predict(X) == y).mean() > 0.95

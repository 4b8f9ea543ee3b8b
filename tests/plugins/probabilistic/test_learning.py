"""Gaussian mean field, and the coupling of a Markov field."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_expit, logsumexp
from scipy.stats import norm

import mlreg
from mlreg import Classification, InputError
from mlreg_plugins.probabilistic import Field, Target

VARIATIONAL = mlreg.get("variational")


def test_for_a_gaussian_the_factors_have_the_precisions_diagonal():
    rng = np.random.default_rng(0)
    mean, root = rng.normal(size=6) * 3, rng.normal(size=(6, 9))
    precision = root @ root.T
    target = Target(lambda x: -(x - mean) @ precision @ (x - mean) / 2, np.zeros(6))
    model = VARIATIONAL.fit(target)
    assert model.converged and model.figures["means"] == approx(mean, abs=1e-3)
    assert model.figures["standard_deviations"] == approx(np.diag(precision) ** -0.5, rel=1e-3)
    assert model.figures["corrected_deviations"] == approx(
        np.diag(np.linalg.inv(precision)) ** 0.5, rel=1e-3
    )
    best = np.log(2 * np.pi / np.diag(precision)).sum() / 2
    evidence = (6 * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]) / 2
    assert model.bounds[-1] == approx(best) and best - 0.5 < model.certified(target) < evidence


def test_a_logistic_posterior_against_a_sum_over_a_grid():
    x = (rng := np.random.default_rng(1)).normal(size=300)
    x, signs = (x - x.mean()) / x.std(), np.sign(x + 0.3 + rng.logistic(size=300))
    a, b = np.meshgrid(*[np.arange(-2, 3, 0.04)] * 2)
    log = sum(log_expit(s * (a + b * v)) for s, v in zip(signs, x, strict=True))
    log += norm.logpdf(a, 0, 2.5) + norm.logpdf(b, 0, 2.5)
    p, evidence = np.exp(log - logsumexp(log)), logsumexp(log) + 2 * np.log(0.04)
    model = VARIATIONAL.fit(target := Target.of(Classification(x[:, None], signs)))
    means = [(p * each).sum() for each in (a, b)]
    deviations = [(p * (each - m) ** 2).sum() ** 0.5 for each, m in zip((a, b), means, strict=True)]
    assert model.figures["means"] == approx(means, abs=0.005)
    assert model.figures["corrected_deviations"] == approx(deviations, rel=0.02)
    assert evidence - 0.15 < model.certified(target) < evidence


def test_a_linear_posterior_is_near_least_squares():
    ours, plain = (
        mlreg.run(id, "diabetes").summary
        for id in ("variational", mlreg.get("least-squares", standard_errors="classical"))
    )
    for name, error in plain["standard_errors"].items():
        assert ours["means"][name] == approx(plain["coefficients"][name], abs=0.1 * error)
        assert ours["corrected_deviations"][name] == approx(error, rel=0.03)


def test_a_bounded_density_is_refused():
    with pytest.raises(InputError, match="unbounded scale"):
        VARIATIONAL.fit(Target(lambda x: -x.sum() if (x > 0).all() else -np.inf, np.ones(5)))


@pytest.mark.parametrize("coupling", [-0.5, 0.0, 0.7, 1.5])
def test_the_coupling_of_a_chain_is_learned(coupling):
    """On a path, neighbours agree independently, with the probability e^β/(e^β + 1)."""
    rng, n = np.random.default_rng(2), 20_000
    clean = np.cumsum(rng.random(n) < 1 / (1 + np.exp(coupling))) % 2
    field = Field(clean ^ (rng.random(n) < 0.1), "ab", np.c_[np.arange(n - 1), np.arange(1, n)])
    assert mlreg.get("markov-field").fit(field).coupling == approx(coupling, abs=0.08)

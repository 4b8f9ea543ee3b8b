"""Samplers, against moments that are known."""

import math

import numba
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import genpareto

import mlreg
from mlreg_plugins.probabilistic import Target, diagnostics, mcmc_steps
from support import bundled

SAMPLERS = ["metropolis", "slice", "gibbs", "rejection", "importance"]
MOMENTS = {
    "banana": ([0, 0], [1, 1.5]),
    "correlated": ([0, 0], [1, 1]),
    "two-peaks": ([0.8], [5 - 0.8**2]),
    "islands": ([5], [3]),
}


def sampled(id, density, **settings):
    return mlreg.get(id, **settings).fit(
        Target.of(mlreg.get(density) if isinstance(density, str) else density)
    )


@pytest.mark.parametrize("density", MOMENTS)
@pytest.mark.parametrize("id", SAMPLERS)
def test_moments_are_within_the_reported_error(id, density):
    if density == "islands" and id not in ("metropolis", "gibbs"):
        with pytest.raises(mlreg.InputError, match="discrete"):
            sampled(id, density)
        return
    model, (means, variances) = sampled(id, density), MOMENTS[density]
    assert model.converged
    assert (np.abs(model.means - means) < 3.5 * model.errors).all()
    assert np.average((model.pooled - means) ** 2, 0, model.weights) == pytest.approx(
        variances, rel=0.1
    )


@pytest.mark.parametrize("id", SAMPLERS)
def test_the_errors_are_neither_too_small_nor_too_large(id):
    runs = (sampled(id, "correlated", draws=1500, seed=seed) for seed in range(60))
    assert 0.75 < math.sqrt(np.mean([(run.means[0] / run.errors[0]) ** 2 for run in runs])) < 1.3


def threshold(holds, high):
    low = 0.0
    for _ in range(55):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


@given(st.lists(st.integers(1, 9), min_size=2, max_size=4))
def test_detailed_balance_is_exact(weights):
    """Each chance is found as the share of random numbers at which the real step makes that move."""
    data = Target(
        lambda x: math.log(weights[int(x[0])]) if 0 <= x[0] < len(weights) else -np.inf,
        [0],
        discrete=True,
    )

    def after(loop, x, *randoms):
        data.run(loop, *map(np.array, randoms), out := np.array([[x], [0.0]]))
        return out[1, 0]

    def accepted(x, y):
        return math.exp(
            -threshold(lambda e: after(mcmc_steps.metropolis, x, [[y - x]], [e]) == y, 10)
        )

    def reaching(x, y):
        return threshold(lambda u: after(mcmc_steps.discrete_gibbs, x, [[u]]) >= y, 1)

    for chance in accepted, lambda x, y: reaching(x, y + 1) - reaching(x, y):
        T = np.array([[chance(x, y) for y in range(len(weights))] for x in range(len(weights))])
        flows = np.array(weights)[:, None] * T
        assert flows == pytest.approx(flows.T, abs=1e-12)
        assert flows.min() > 0


def test_the_effective_size_of_an_autoregression():
    chains = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 50_000)))
    assert diagnostics.effective_size(chains) == pytest.approx(chains.size * 0.2 / 1.8, rel=0.06)
    assert diagnostics.r_hat(chains) < 1.001
    assert diagnostics.r_hat(chains * [[1], [1], [1], [2]]) > 1.02
    assert diagnostics.r_hat(chains + np.linspace(0, 2, 50_000)) > 1.02


@pytest.mark.parametrize("shape", [-0.3, 0.3, 0.9])
def test_the_shape_of_a_tail(shape):
    assert diagnostics.tail_shape(
        genpareto.rvs(shape, size=10**6, random_state=0)
    ) == pytest.approx(shape, abs=0.07)


@pytest.mark.parametrize(
    ("id", "density", "settings", "words"),
    [
        ("metropolis", mlreg.get("two-peaks", gap=30), {"chains": 8}, "mix poorly"),
        ("metropolis", "banana", {"step": 0.01}, "mix poorly"),
        ("metropolis", "banana", {"step": 1e6}, "mix poorly"),
        ("gibbs", mlreg.get("correlated", rho=0.9999), {}, "mix poorly"),
        ("rejection", "banana", {"log_envelope": 0}, "envelope is too low"),
        ("importance", "two-peaks", {"scale": 0.05}, "degenerate"),
    ],
)
def test_trouble_is_reported(id, density, settings, words):
    model = sampled(id, density, **settings)
    assert not model.converged
    assert words in model.notes[0]
    assert model.views(None)


def test_the_evidence_and_the_acceptance():
    figures = sampled("importance", "banana").figures
    assert abs(figures["log_evidence"]) < 3 * figures["log_evidence_standard_error"]
    figures = sampled("rejection", "banana").figures
    assert figures["acceptance"] == pytest.approx(math.exp(-figures["log_envelope"]), rel=0.02)


def gamma(x):
    return 2 * math.log(x[0]) - x[0] if x[0] > 0 else -math.inf


@pytest.mark.parametrize("id", SAMPLERS)
def test_a_function_gives_the_same_draws_compiled_or_not(id):
    plain, quick = (
        mlreg.get(id, draws=1000).fit(Target(f, [1])) for f in (gamma, numba.njit(gamma))
    )
    assert plain.draws == pytest.approx(quick.draws, rel=1e-6)
    assert abs(plain.means[0] - 3) < 3.5 * plain.errors[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [1e-8, 1e-6, 1e4, 1e8])
@pytest.mark.parametrize(("id", "draws"), [("metropolis", 10_000), ("slice", 1000)])
def test_the_warm_up_finds_the_scale(id, draws, size, seed):
    model = mlreg.get(id, draws=draws, seed=seed).fit(
        Target(lambda x: -((x[0] / size) ** 2 + x[1] ** 2) / 2, [0, 0])
    )
    assert model.converged and model.sizes.min() > 2000
    assert model.pooled.std(axis=0) / [size, 1] == pytest.approx([1, 1], rel=0.05)


@pytest.mark.parametrize("id", SAMPLERS)
def test_a_faulty_function_is_named(id):
    with pytest.raises(mlreg.InputError, match="NaN"):
        mlreg.get(id).fit(
            Target(lambda x: -(x[0] ** 2) if x[0] < 2.2 else math.nan, [0], spread=0.1)
        )
    with pytest.raises(mlreg.InputError, match="0 at the start"):
        Target(gamma, [-1])
    with pytest.raises(mlreg.InputError, match="one number"):
        Target(lambda x: -(x**2), [0, 0])


def test_a_function_comes_from_the_command_line_and_is_not_saved(cli, tmp_path):
    (tmp_path / "mine.py").write_text("def bell(x):\n    return -((x[0] - 4) ** 2) / 2\n")
    asked = ["run", "slice", "--log-density", f"{tmp_path}/mine.py:bell", "--start", "0"]
    found = cli(*asked, "--json", "--save", tmp_path / "m")
    assert found["model"]["means"]["x1"] == pytest.approx(4, abs=0.05)
    (tmp_path / "mine.py").unlink()
    assert mlreg.load(tmp_path / "m").model.means[0] == found["model"]["means"]["x1"]
    assert b"mine.py" not in (tmp_path / "m").read_bytes()


def test_a_posterior_is_near_least_squares():
    frame = bundled("diabetes")
    found = mlreg.run("slice", "diabetes", features=["bmi", "bp"]).summary
    peer = sm.OLS(frame.iloc[:, -1], sm.add_constant(frame[["bmi", "bp"]])).fit()
    assert np.abs(([*found["means"].values()][:3] - peer.params) / peer.bse).max() < 0.05
    assert [*found["standard_deviations"].values()][:3] == pytest.approx(peer.bse, rel=0.04)

"""System identification on systems whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import signal
from scipy.signal import lfilter

import mlreg
from mlreg_plugins.signals import Series
from mlreg_plugins.signals.lags import Lags
from mlreg_plugins.signals.prediction_error import Problem, _inside
from support import certificate, ran

LEARNERS = ["fir", "arx", "output-error", "box-jenkins", "state-space", "narx"]
B, F, C, D = [0, 0, 1, 0.5], [1, -1.5, 0.7], [1, 0.5], [1, -0.85]
TRUTH = {"x[t-1]": 1.5, "x[t-2]": -0.7, "u[t-2]": 1, "u[t-3]": 0.5, "e[t-1]": 0.5, "v[t-1]": 0.85}
ORDERS = {"na": 2, "nb": 2, "delay": 2}


@st.composite
def systems(draw):
    """Poles well inside the circle, and a zero that cancels none of them."""
    size, turn = draw(st.floats(0.3, 0.95)), draw(st.floats(0.2, 2.9))
    delay = draw(st.integers(0, 3))
    return [0] * delay + [1, draw(st.floats(0.2, 2))], [1, -2 * size * np.cos(turn), size**2], delay


def simulated(seed, n=2000, feedback=0.0):
    """With feedback, u[t] = r[t] − feedback·y[t]."""
    r, e = np.random.default_rng(seed).normal(size=(2, n + 200))
    v = lfilter(C, D, e)
    u = lfilter(F, np.r_[F, 0] + feedback * np.array(B), r - feedback * v)
    return Series((lfilter(B, F, u) + v + 100)[200:], u[200:] - 7)


@pytest.mark.parametrize("id", ["arx", "output-error", "state-space"])
@settings(max_examples=25)
@given(systems(), st.integers(0, 9), st.sampled_from([1e-6, 1, 1e6]))
def test_with_no_noise_the_system_is_recovered_exactly(id, system, seed, unit):
    """Though it did not start at rest."""
    b, a, delay = system
    u = np.random.default_rng(seed).normal(size=400)
    data = Series(unit * (lfilter(b, a, u)[100:] + 50), u[100:] + 3)
    run = ran(id, data, **({} if id == "state-space" else {"delay": delay}))
    pulse = np.eye(40)[0]
    assert lfilter(*run.model.transfer(), pulse) / unit == approx(lfilter(b, a, pulse), abs=1e-7)
    assert np.ravel(run.model.to_scipy().impulse(n=40)[1]) / unit == approx(
        lfilter(b, a, pulse), abs=1e-7
    )
    assert run.model.converged
    assert id == "state-space" or certificate(run, "orthogonality").status == "holds"


@settings(max_examples=25)
@given(systems(), st.integers(0, 9))
def test_the_true_models_errors_are_the_noise(system, seed):
    (b, a, delay), (u, e) = system, np.random.default_rng(seed).normal(size=(2, 100))
    y = lfilter(b, a, u) + lfilter(C, D, e)
    model = mlreg.get("box-jenkins", delay=delay, nd=1, fit_intercept=False).fit(Series(y, u))
    true = replace(model, theta=np.r_[-a[1], -a[2], b[delay:], 0.5, 0.85, 0, 0])
    assert y - true.predict(y, u) == approx(e)
    assert true.simulate(u) == approx(lfilter(b, a, u))


@given(st.lists(st.floats(-0.4, 0.4), min_size=11, max_size=11))
def test_the_slopes_by_finite_differences(theta):
    Z, theta = np.random.default_rng(0).normal(size=(30, 2)), np.array(theta)
    problem = Problem(Z, Lags(2, 2, 1), True, 2, 2)
    each = [problem.errors(theta - h) - problem.errors(theta + h) for h in 1e-6 * np.eye(11)]
    assert problem._system(theta)[:, :-1] == approx(np.transpose(each) / 2e-6, abs=1e-6)


@given(st.lists(st.integers(-12, 12), max_size=5))
def test_the_test_of_stability(tenths):
    weights = np.array(tenths) / 10
    assert _inside(weights, 0.987) == (abs(np.roots(np.r_[1, -weights])) < 0.987).all()


def test_measurement_noise_biases_arx_and_not_output_error():
    u, e = np.random.default_rng(0).normal(size=(2, 100_000))
    data = Series(lfilter([0, 1], [1, -0.8], u) + e, u)
    poles = [mlreg.get(id, na=1, nb=1).fit(data).poles()[0] for id in ("arx", "output-error")]
    assert poles == approx([0.588, 0.8], abs=0.005)


@pytest.mark.parametrize("feedback", [0, 0.1])
def test_box_jenkins_is_within_its_standard_errors_where_arx_is_not(feedback):
    scores, biased = [], []
    for seed in range(40):
        run = ran("box-jenkins", data := simulated(seed, feedback=feedback), nd=1, **ORDERS)
        assert certificate(run, "orthogonality").status == "holds"
        found = run.model.estimates()
        truth = TRUTH | {"": 100 * sum(F) + 7 * sum(B)}
        scores.append([(found[name][0] - true) / found[name][1] for name, true in truth.items()])
        pole, error = mlreg.get("arx", **ORDERS).fit(data).estimates()["y[t-2]"]
        biased.append(abs(pole + 0.7) / error)
    assert abs(np.mean(scores, axis=0)).max() < 0.5  # three standard errors of that mean
    assert 0.85 < np.std(scores) < 1.15
    assert np.mean(biased) > 3


def test_tuning_finds_the_orders_and_the_delay():
    data = simulated(0, 1000)
    found = mlreg.run(
        "box-jenkins", {"y": data.y[:, 0], "u": data.u[:, 0]}, target="y", tune=True, jobs=1
    )
    assert found.tuning.chosen == ORDERS | {"nc": 1, "nd": 1}


def test_tuning_does_not_hang_on_the_units():
    data = simulated(1, 300)
    each = [{"y": unit * data.y[:, 0], "u": data.u[:, 0]} for unit in (1e-6, 1e6)]
    one, other = (
        mlreg.run("arx", rows, target="y", criterion="aic").tuning.chosen for rows in each
    )
    assert one == other


@pytest.mark.parametrize("id", ["arx", "box-jenkins"])
def test_a_spoiled_fit_is_caught(id):
    run = ran(id, simulated(0, 300))
    spoiled = replace(run, model=replace(run.model, theta=run.model.theta * 1.001))
    assert certificate(spoiled, "orthogonality").status == "violated"


def test_the_gain_is_exact_for_a_linear_predictor():
    run = ran("arx", simulated(0, 300))
    spoiled = replace(run.model, theta=run.model.theta + 0.01)
    before, after = (np.square(each._errors(run.train)).sum() for each in (run.model, spoiled))
    assert certificate(replace(run, model=spoiled), "orthogonality").observed == approx(
        after - before
    )


def test_two_inputs_and_two_outputs():
    rng = np.random.default_rng(0)
    A = [[0.7, 0.4, 0], [-0.4, 0.7, 0], [0, 0, 0.9]]
    true = signal.dlti(A, *(rng.normal(size=shape) for shape in ((3, 2), (2, 3), (2, 2))))
    u, e = rng.normal(size=(2, 5000, 2))
    y = (
        true.output(u, None)[1]
        + 0.3 * lfilter([1], [1, -0.9], e[:, :1], axis=0) * true.C[:, 2]
        + 0.1 * e
    )
    model = mlreg.get("state-space").fit(Series(np.add(y, [10, -5]), u))
    assert len(model.A) == 3
    expected = np.array(true.impulse(n=40)[1])
    assert np.array(model.to_scipy().impulse(n=40)[1]) == approx(
        expected, abs=0.02 * abs(expected).max()
    )


@pytest.mark.parametrize("id", LEARNERS)
def test_each_kind_of_prediction_sees_only_what_it_may(id):
    data = simulated(0, 200)
    model, y, u = mlreg.get(id).fit(data), data.y[:, 0], data.u[:, 0]
    hidden = np.r_[y[:150], np.zeros(50)]
    free = model.continued(y, u, 150)
    assert model.continued(hidden, u, 150) == approx(free)
    fed = hidden.copy()
    for t in range(150, 160):  # a free run is one-step predictions fed back
        fed[t] = model.predict(fed, u)[t]
        assert (model.predict(y, u, t - 149)[t], free[t]) == approx((fed[t], fed[t]))
    assert model.forecast(y[:150], 10, u[:160]) == approx(fed[150:160])
    later = np.r_[u[:150], np.zeros(50)]
    assert model.predict(y, later)[: 150 + model.delay] == approx(
        model.predict(y, u)[: 150 + model.delay]
    )


@pytest.mark.parametrize("id", ["box-jenkins", "state-space"])
def test_limits_cover_as_often_as_they_say(id):
    model, new = mlreg.get(id).fit(simulated(0, 5000)), simulated(1, 20_000)
    for steps, [half] in enumerate(model.half_widths(4), 1):
        covered = abs(new.y[:, 0] - model.predict(new.y, new.u, steps)) < half
        assert covered.mean() == approx(0.95, abs=0.015)


def test_narx_around_least_squares_is_arx():
    data = simulated(0, 300)
    one, other = (
        data.metrics(mlreg.get(id, **own).fit(data))
        for id, own in [("arx", {}), ("narx", {"learner": "least-squares"})]
    )
    assert one == approx(other)


def test_the_test_of_inputs_seldom_cries_wolf_and_finds_a_missing_lag():
    def p_value(seed, nb):
        u, e = np.random.default_rng(seed).normal(size=(2, 500))
        u = lfilter([1], [1, -0.8], u)
        data = Series(lfilter([0, 1, 0, 0.5], [1], u) + e, u)
        tests = mlreg.get("fir", nb=nb, delay=1).fit(data).summary(data)["residual_tests"]
        return tests["p_value"]["free of inputs"]

    assert np.mean([p_value(seed, 3) < 0.05 for seed in range(100)]) <= 0.05
    assert p_value(0, 2) < 1e-4

"""Survival's identities and invariances, against brute force and worked values."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx
from scipy import optimize, stats

import mlreg
from mlreg import Survival
from mlreg.tasks.survival.scores import Censoring
from mlreg_plugins.survival.full_likelihood import FullLikelihood
from mlreg_plugins.survival.noise_distributions import DISTRIBUTIONS
from mlreg_plugins.survival.partial_likelihood import PartialLikelihood
from support import certificate, column, ran

PEERS = {
    "weibull": stats.gumbel_l,
    "extreme-value": stats.gumbel_r,
    "log-logistic": stats.logistic,
    "log-normal": stats.norm,
}
WEIGHTS = arrays(float, 2, elements=st.floats(-1, 1))


@st.composite
def followed(draw, extras=True, intervals=False):
    """Small whole numbers, so that ties of every kind are common. The first row has an event."""
    n = draw(st.integers(2, 12))

    def whole(low, high, *more):
        return draw(
            arrays(np.int64, (n, *more), elements=st.integers(low, high), fill=st.nothing())
        )

    X, time, more = whole(-2, 2, 2) * 1.0, whole(1, 6) * 1.0, {}
    upper = np.where(whole(0, 2) > 0, time, math.inf)
    upper[0] = time[0]
    if intervals:
        time = np.where(upper < math.inf, np.maximum(time - whole(0, 2), 0), time)
    if extras:
        more = {"entry": np.minimum(whole(0, 3), time - 1).clip(0), "weights": whole(1, 3) / 2}
        more |= {} if intervals else {"stratum": whole(0, 1)}
    return Survival(X, time, upper=upper, **{k: v for k, v in more.items() if draw(st.booleans())})


def parts(data):
    given = data.entry, data.stratum, data.weights
    return [np.full(len(data), k // 2) if each is None else each for k, each in enumerate(given)]


def slope(f, w, step=1e-5):
    return np.array([(f(w + step * e) - f(w - step * e)) / (2 * step) for e in np.eye(len(w))])


def by_the_formula(data, w, efron):
    (entry, stratum, weights), scores, total = parts(data), data.X @ w, 0
    for s, t in {*zip(stratum[data.event], data.time[data.event], strict=True)}:
        risks = weights * np.exp(scores) * (stratum == s) * (entry < t) * (t <= data.time)
        own = data.event & (data.time == t) & (stratum == s)
        shares = np.arange(own.sum()) / own.sum() * efron
        logs = np.log(risks.sum() - shares * risks[own].sum())
        total += weights[own] @ scores[own] - weights[own].mean() * logs.sum()
    return total


@given(followed(), WEIGHTS, st.booleans())
def test_the_partial_likelihood_and_its_slopes(data, w, efron):
    loss = PartialLikelihood(data.X, data, efron)
    value, found = loss.at(w)
    gradient, hessian = loss.slopes(found)
    assert -value == approx(by_the_formula(data, w, efron), abs=1e-10)
    assert gradient == approx(-slope(lambda v: by_the_formula(data, v, efron), w), abs=1e-6)
    assert hessian == approx(slope(lambda v: loss.slopes(loss.at(v)[1])[0], w), abs=1e-6)


@given(followed(extras=False), st.integers(1, 5))
def test_cox_ignores_the_clock_shifts_and_a_row_cut_in_two(data, cut):
    def weights(*given, **more):
        return mlreg.get("cox", alpha=1).fit(Survival(*given, **more)).weights

    X, time, event, long = data.X, data.time, data.event, data.time > cut
    expected = approx(weights(X, time, event), abs=1e-6)
    assert weights(X + 1e6, np.exp(time), event) == expected
    halves = np.r_[X, X[long]], np.r_[time, [cut] * long.sum()], np.r_[event, [0] * long.sum()]
    assert weights(*halves, entry=np.r_[cut * long, [0] * long.sum()]) == expected


def test_the_worked_cox_values():
    data = Survival(column(1, 0, 1), [1, 2, 3], [1, 1, 1])
    for ties in "efron", "breslow":
        found = mlreg.get("cox", ties=ties).fit(data).summary(data)
        assert found["coefficients"]["x1"] == approx(-math.log(2) / 2)
        assert found["log_likelihood"] == approx(-math.log(3 + 2 * math.sqrt(2)))
    tied = Survival(column(0, 0, 0), [1, 1, 2], [1, 1, 1])
    values = [PartialLikelihood(tied.X, tied, efron).at(np.zeros(1))[0] for efron in (True, False)]
    assert values == approx([math.log(6), math.log(9)])


@given(followed(), WEIGHTS, st.sampled_from([0.001, 0.03, 0.3]))
def test_the_decrement_covers_what_is_left_to_gain(data, away, size):
    def cost(w):
        return w @ w / 20 - by_the_formula(data, w, True)

    run = ran("cox", data, alpha=0.1)
    least = optimize.minimize(cost, np.zeros(2), tol=1e-10).fun
    assert certificate(run, "newton-decrement").status == "holds"
    assert cost(run.model.weights) <= least + 1e-9
    moved = replace(run, model=replace(run.model, weights=run.model.weights + size * away))
    found, gap = certificate(moved, "newton-decrement"), cost(moved.model.weights) - least
    assert found.observed >= gap - 1e-10
    assert found.status == "violated" or gap < 1e-7


def test_the_decrement_is_met_by_an_exponential_less_a_line():
    """f(t) = exp(−t) + t/2 has the least curvature that the theorem allows, with R = 1."""
    gain = 1 - (1 + math.log(2)) / 2
    assert mlreg.get("newton-decrement", decrement=0.5, reach=1).limit() == approx(gain)


@given(followed(intervals=True), WEIGHTS, st.sampled_from([*PEERS]))
def test_the_full_likelihood_and_its_slopes(data, gamma, law):
    loss, w = FullLikelihood(data.X, data, DISTRIBUTIONS[law]), np.r_[gamma / 4, 0.2, 0.8]
    noise = PEERS[law]((data.X @ w[:2] + w[2]) / w[3] + loss.centre, 1 / w[3])
    entry, _, weights = parts(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high, entry = np.log([data.time, data.upper, entry])
        between = noise.sf(low) - noise.sf(high)
        factors = np.where(data.event, noise.pdf(low) / data.time, between) / noise.sf(entry)
    value, found = loss.at(w)
    gradient, hessian = loss.slopes(found)
    assert -value == approx(weights @ np.log(factors), abs=1e-7)
    assert gradient == approx(slope(lambda v: loss.at(v)[0], w), abs=1e-5)
    assert hessian == approx(slope(lambda v: loss.slopes(loss.at(v)[1])[0], w), abs=1e-5)


@pytest.mark.parametrize("law", PEERS)
@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([1e-9, 1 / 365, 3.6e12]))
def test_the_unit_of_time_moves_the_intercept_alone(law, seed, unit):
    rng, learner = np.random.default_rng(seed), mlreg.get("aft", distribution=law)
    X, event = rng.normal(size=(40, 2)), rng.random(40) < 0.8
    time = np.exp(X[:, 0] + PEERS[law].rvs(size=40, random_state=rng))
    one, other = (learner.fit(Survival(X, time * k, event)) for k in (1, unit))
    assert (other.bias - math.log(unit), other.scale, *other.weights) == approx(
        (one.bias, one.scale, *one.weights), abs=1e-6
    )
    narrow = Survival(X, time * (1 - 1e-6), upper=np.where(event, time, math.inf))
    assert learner.fit(narrow).weights == approx(one.weights, abs=1e-4)
    noise = PEERS[law](one.coefficients()[0] @ [1, *X[0]], one.scale)
    assert one.survival(X[:1], [0, 2, 1e100])[0] == approx([1, noise.sf(math.log(2)), 0])
    assert one.median(X[:1])[0] == approx(math.exp(noise.median()))


@given(followed())
def test_the_product_limit(data):
    (entry, stratum, weights), model = parts(data), mlreg.get("kaplan-meier").fit(data)
    for row, time in enumerate(data.time):
        own, expected = weights * (stratum == stratum[row]), 1
        for t in {*data.time[data.event & (data.time <= time) & (own > 0)]}:
            events, at_risk = data.event & (data.time == t), (entry < t) & (t <= data.time)
            expected *= 1 - own @ events / (own @ at_risk)
        level = data.levels[stratum[row]] if data.levels else None
        assert model.survival(data.X[:1], time, level).item() == approx(expected)


@given(st.one_of(followed(), followed(intervals=True)))
def test_the_tree_counts_what_every_pair_does(data):
    (entry, stratum, weights), risk, right, pairs = parts(data), data.X[:, 0], 0, 0
    for i, j in product(range(len(data)), repeat=2):
        outlasts = data.time[j] > data.upper[i] or (
            data.time[j] == data.upper[i] and not data.event[j]
        )
        if outlasts and entry[j] < data.upper[i] and stratum[i] == stratum[j]:
            pairs += weights[i] * weights[j]
            right += weights[i] * weights[j] * (1 + np.sign(risk[i] - risk[j])) / 2
    if not pairs:
        with pytest.raises(mlreg.InputError, match="undefined"):
            data.concordance(risk)
        return
    assert data.concordance(risk) == approx(right / pairs)
    assert data.concordance(-risk) == approx(1 - right / pairs)
    assert data.concordance(0 * risk) == approx(0.5)


def test_the_worked_concordance_and_censoring_weights():
    assert Survival(None, [1, 2, 2, 3], [1, 1, 0, 1]).concordance([3, 1, 1, 2]) == approx(0.7)
    weights = Censoring(Survival(None, [3, 5, 8, 12, 12], [1, 0, 1, 1, 0])).weights
    assert weights == approx([1, 0, 4 / 3, 4 / 3, 0])


@given(followed(extras=False), st.integers(1, 5))
def test_without_censoring_the_auc_is_the_usual_one(data, time):
    risk, cases = data.X[:, 0], data.time <= time
    assume(0 < cases.sum() < len(data))
    expected = (1 + np.sign(risk[cases][:, None] - risk[~cases])).mean() / 2
    assert Censoring(Survival(None, data.time, data.time > 0)).auc(risk, time) == approx(expected)


def test_the_bound_on_misordered_pairs_keeps_its_confidence():
    """Scores with many ties, where a wrong rule for ties would show."""
    rng = np.random.default_rng(0)

    def drawn(n):
        x = rng.integers(0, 2, (n, 1))
        time, end = np.ceil(rng.exponential(4 / (1 + 2 * x[:, 0]))), rng.integers(1, 9, n)
        return Survival(x, np.minimum(time, end), time <= end)

    run, population = ran("cox", drawn(500)), drawn(200_000)
    truth = 1 - population.score(run.model)
    assert population.failures(run.model, run.train).model.mean() == approx(truth, abs=0.005)
    bound = type(mlreg.get("clopper-pearson"))
    limits = np.array(
        [bound.certify(replace(run, test=drawn(200), delta=0.2)).limit for _ in range(400)]
    )
    assert 0.1 < np.mean(limits < truth) < 0.2 + 2 * 0.02

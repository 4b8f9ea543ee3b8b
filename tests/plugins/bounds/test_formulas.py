"""Calculators against their theorems' formulas, written out again at numbers where each term counts."""

import math
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import beta, ks_2samp

import mlreg
from mlreg_plugins.graphs.hypergeometric import log_tail
from mlreg_plugins.toolkit import duality_gaps
from mlreg_plugins.toolkit.tails import binomial_limit, kl_inverse, log_growth

LMS = {"step": 0.2, "radius": 1.5, "norm": 3, "loss": 7, "n": 50}  # β = 0.45 and ‖v‖²/η = 45
UCB = 1 + math.pi**2 / 3


def kl_root(q, budget):
    return brentq(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) - budget, q, 1 - 1e-12)


@pytest.mark.parametrize(
    ("id", "settings", "value"),
    [
        ("finite-class", {"n": 500, "errors": 50, "tail": "kl"}, kl_root(0.1, math.log(2e4) / 500)),
        ("conformal-bound", {"n": 19}, beta.isf(0.05, 1, 19)),
        ("margin-dimension", {"radius": 1, "margin": 0.3}, 11),
        ("ucb-regret", {"n": 10**4, "gaps": (0, 0.5)}, 16 * math.log(1e4) + UCB / 2),
        ("ucb-regret", {"n": 10**4, "gaps": (0.01, 0.5)}, 100 + 16 * math.log(1e4) + UCB / 2),
        ("ucb-regret", {"n": 10, "gaps": (0.2, 0.5)}, 5),
        ("never-loses", {"branching": 3, "length": 5}, 27 + 9),
        ("bellman-residual", {"residual": 0.3, "discount": 0.8}, 2.4),
        ("duality-gap", {"primal": 5, "dual": 3.5}, 1.5),
        ("fixed-point", {"gain": 3, "rate": 0.25}, sum(3 * 0.25**t for t in range(40))),
        ("orthogonality", {"squares": 8, "cosine": 0.25}, 0.5),
        ("adaboost-bound", {"n": 7, "error": 0.2}, 0.8**7),
        ("lms-regret", LMS, ((7**0.5 + (7 + 1.55 * 45) ** 0.5) / 1.55) ** 2),
        ("lms-regret", LMS | {"error": 0.1}, 7 + 45 + 0.45 * 50 * 0.01),
        ("lms-regret", LMS | {"step": 1, "error": 2}, 7 + 9 + 2.25 * 50 * 4),
        ("lms-regret", LMS | {"step": 1}, math.inf),
        ("rls-regret", {"alpha": 2, "norm": 3, "loss": 5, "error": 4, "volume": 7}, 5 + 18 + 112),
        ("sequence-mistake-bound", {"radius": 0.03, "margin": 0.01, "hinge": 4}, 16),
        ("selective-mistakes", {"radius": 2, "margin": 0.5, "hinge": 3, "b": 4}, (18 + 72) / 4),
        ("ranktron-bound", {"diameter": 2, "norm": 3, "drift": 4, "slack": 9}, 17**2),
        ("false-alarms", {"threshold": 40, "sequences": 3}, 0.075),
    ],
)
def test_the_formula(id, settings, value):
    assert mlreg.get(id, **settings).limit() == approx(value, rel=1e-9)


@pytest.mark.parametrize(
    ("id", "settings", "message"),
    [
        ("hoeffding", {"n": 5, "errors": 6}, "cannot exceed"),
        ("finite-class", {"errors": 1.5, "tail": "clopper-pearson"}, "whole number"),
        ("compression", {"n": 10, "kept": 6, "errors": 5}, "cannot exceed"),
        ("covering", {"size": 9}, "give epsilon"),
        ("covering", {"form": "chaining", "epsilon": 0.1}, "every width"),
        ("pick-to-learn-bound", {"n": 5, "picked": 6}, "cannot exceed"),
        ("duality-gap", {"primal": 1, "dual": 2}, "not feasible"),
        ("duality-gap", {"primal": math.nan}, "primal"),
        ("transductive-bound", {"n": 5, "errors": 6}, "cannot exceed"),
        ("transductive-bound", {"n": 5, "hidden": 5, "cut": 10}, "no more edges"),
        ("transductive-bound", {"delta": 2}, "delta"),
        ("false-discovery-rate", {"tests": 5, "nulls": 6}, "cannot exceed"),
        ("false-discovery-rate", {"q": 2}, "q"),
        ("box-mass", {"n": 5, "outside": 6}, "cannot exceed"),
    ],
)
def test_numbers_that_no_run_could_give_are_refused(id, settings, message):
    with pytest.raises(mlreg.InputError, match=message):
        mlreg.get(id, **settings)


def test_more_rows_never_lower_the_rate_of_errors():
    assert mlreg.get("clopper-pearson", n=100, errors=5).resized(250).errors == 13


@pytest.mark.parametrize(("p", "reach"), [(3, 10), (10**7, 3e-5)])
def test_chaining_is_dudleys_integral_rounded_up(p, reach):
    n = 10**7

    def average(a):
        area = quad(lambda t: math.exp(t) * (p * math.log1p(2 * reach / math.exp(t))) ** 0.5, a, 0)
        return 4 * math.exp(a) + 12 / n**0.5 * area[0]

    exact = 2 * min(map(average, np.linspace(-20, -2, 100))) + 3 * (math.log(40) / 2 / n) ** 0.5
    found = mlreg.get("covering", form="chaining", n=n, dimension=p, reach=reach).limit()
    assert 0.9999 * exact < found < 1.02 * exact


@pytest.mark.parametrize(("n", "m"), [(7, 12), (30, 20)])
def test_the_exact_level_of_two_samples_is_scipys(n, m):
    rng = np.random.default_rng(n)
    peer = ks_2samp(rng.normal(size=n), rng.normal(0.8, size=m), method="exact")
    bound = mlreg.get("two-sample-level", n=n, m=m, gap=peer.statistic, method="exact")
    assert bound.limit() == approx(peer.pvalue)


def hypergeometric_tail(n, k, hidden, e):
    ways = (math.comb(n, i) * math.comb(hidden, k + e - i) for i in range(k + 1))
    return Fraction(sum(ways), math.comb(n + hidden, k + e))


@pytest.mark.parametrize(
    "numbers", [(100, 3, 100, 20), (1200, 500, 1300, 560), (900, 300, 400, 150), (5, 5, 9, 2)]
)
def test_the_hypergeometric_tail_in_whole_numbers(numbers):
    assert log_tail(*numbers) == approx(math.log(hypergeometric_tail(*numbers)), abs=1e-10)


@pytest.mark.parametrize(("errors", "cut", "classes"), [(0, 2, 2), (3, 1, 4), (60, 0, 2)])
def test_a_cut_is_paid_for_by_counting_the_labellings(errors, cut, classes):
    share = Fraction(1, 20 * classes * 100 * math.comb(99, cut) * (classes - 1) ** cut)
    most = max(e for e in range(41) if hypergeometric_tail(60, errors, 40, e) > share)
    named = {"errors": errors, "cut": cut, "classes": classes}
    assert mlreg.get("transductive-bound", n=60, hidden=40, **named).limit() == most / 40


def test_a_vast_dimension_gets_sauers_closed_form():
    n, d = 10**9, 10**6
    assert log_growth(n, d) == approx(d * (1 + math.log(1000)))
    assert log_growth(d + 1, d) == approx((d + 1) * math.log(2))


@pytest.mark.parametrize(("q", "budget"), [(0.05, 1e-4), (0.5, 0.01), (0.9, 0.2)])
def test_the_inverse_of_kl(q, budget):
    assert kl_inverse(q, budget) == approx(kl_root(q, budget), rel=1e-9)


def test_far_out_the_series_is_a_hair_above_the_binomial_tail():
    limit = Fraction(binomial_limit(100, 400, -201))
    tail = sum(math.comb(400, k) * limit**k * (1 - limit) ** (400 - k) for k in range(101))
    assert -201.001 < math.log(tail) <= -201


def test_a_gap_is_never_claimed_below_rounding():
    primal, dual, tol = duality_gaps.absolute_gap(1e6, 0.0, 0.0)
    assert 0 < primal - dual <= tol * (1 + primal)
    primal, dual, tol = duality_gaps.absolute_gap(math.nan, 0.0, 1.0)
    assert (primal, dual, tol) == (math.inf, -math.inf, 0)


def test_limits_in_words():
    shown = [mlreg.at_most(value) for value in (math.inf, 1234.5, -1234.5, 1.231e-7)]
    assert shown == ["inf", "1,240", "-1,230", "1.24e-07"]
    assert mlreg.at_most(0.07261, percent=True) == "7.27%"

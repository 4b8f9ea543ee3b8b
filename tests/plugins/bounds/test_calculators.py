"""Each bound's numbers: worked values, exact chances of failure, and the extremes."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

import mlreg
from mlreg.workflow.sample_size import with_enough_rows
from mlreg_plugins import bounds
from mlreg_plugins.bounds.conformal.threshold import rank
from mlreg_plugins.bounds.geometry import norm_levels
from mlreg_plugins.toolkit.tails import binomial_limit, log_growth

RISK = [c.id for c in bounds.mlreg_components_v1() if getattr(c, "guarantee", "") == "risk"]
RISK += ["clopper-pearson", "hoeffding"]
sizes, deltas, chances = st.integers(1, 60), st.floats(1e-6, 0.5), st.floats(1e-9, 1)


def limit(id, **settings):
    return mlreg.get(id, **settings).limit()


def failure(limits, p):
    """The exact chance that the limit comes out below the true error p."""
    n = len(limits) - 1
    return binom.pmf(np.arange(n + 1), n, p)[np.array(limits) < p].sum()


def growth(n, d):
    return sum(math.comb(n, i) for i in range(d + 1))


@pytest.mark.parametrize(
    ("id", "settings", "value"),
    [
        ("kl-bound", {"n": 100}, 0.029513),
        ("kl-bound", {"n": 100, "errors": 5}, 0.121527),
        ("bernstein", {"n": 100}, 0.086943),
        ("bernstein", {"n": 100, "errors": 5}, 0.196440),
        ("vc-agnostic", {"n": 200, "d": 1}, 0.644236),
    ],
)
def test_worked_values(id, settings, value):
    assert round(limit(id, **settings), 6) == value


N, R, LOG = 50_000, 0.02, math.log(20)  # rows, their error, and ln(1/delta)
C, WIDTH = math.log(4 * growth(2 * N, 7) / 0.05) / N, math.sqrt(LOG / (2 * N))


@pytest.mark.parametrize(
    ("id", "settings", "value"),
    [
        ("finite-class", {"size": 1e6}, R + math.sqrt(math.log(1e6 / 0.05) / (2 * N))),
        ("vc-realizable", {"d": 7, "errors": 0}, 2 / N * math.log2(2 * growth(2 * N, 7) / 0.05)),
        ("vc-agnostic", {"d": 7}, R + math.sqrt(8 * C)),
        ("vc-agnostic", {"d": 7, "form": "relative"}, R + 2 * math.sqrt(R * C) + 4 * C),
        ("massart", {"d": 7}, R + math.sqrt(2 * math.log(growth(N, 7)) / N) + WIDTH),
        ("margin-bound", {"radius": 3, "margin": 0.5}, R + 12 / math.sqrt(N) + WIDTH),
        (
            "rademacher",
            {"norm": 4, "radius": 2},
            R + 16 / math.sqrt(N) + 3 * math.sqrt(math.log(40) / (2 * N)),
        ),
        (
            "covering",
            {"epsilon": 0.01, "dimension": 3, "reach": 2},
            R + 0.02 + math.sqrt(math.log(401**3 / 0.05) / (2 * N)),
        ),
        (
            "covering",
            {"form": "brackets", "epsilon": 0.01, "size": 500},
            R + 0.01 + math.sqrt(math.log(500 / 0.05) / (2 * N)),
        ),
        ("stability", {"penalty": 0.5, "radius": 2}, R + 8 / N + 17 * WIDTH),
        ("online-to-batch", {}, R + WIDTH),
        ("online-to-batch", {"vote": True}, 2 * (R + WIDTH)),
        ("per-class", {"classes": 10}, beta.isf(0.005, 1001, N - 1000)),
        ("compression", {"kept": 9}, beta.isf(0.05 / N / math.comb(N, 9), 1001, N - 1009)),
        (
            "compression",
            {"kept": 9, "ordered": True},
            beta.isf(0.05 / N / math.perm(N, 9), 1001, N - 1009),
        ),
    ],
)
def test_the_published_formulas(id, settings, value):
    assert value < 0.5
    assert limit(id, **{"n": N, "errors": 1000} | settings) == pytest.approx(value, rel=1e-9)


@given(st.sampled_from(["kl-bound", "bernstein"]), sizes, deltas, chances)
def test_exact_coverage(id, n, delta, p):
    limits = [limit(id, n=n, errors=k, delta=delta) for k in range(n + 1)]
    assert failure(limits, p) <= delta * (1 + 1e-9)


@given(sizes, deltas, st.data())
def test_kl_lies_between_clopper_pearson_and_hoeffding(n, delta, data):
    numbers = {"n": n, "errors": data.draw(st.integers(0, n)), "delta": delta}
    exact, kl, wide = (limit(id, **numbers) for id in ("clopper-pearson", "kl-bound", "hoeffding"))
    assert exact * (1 - 1e-12) <= kl <= wide * (1 + 1e-12)


@given(st.sampled_from(["hoeffding", "kl", "clopper-pearson"]), sizes, st.integers(1, 999), chances)
def test_no_member_of_a_finite_class_fails(tail, n, size, p):
    limits = [limit("finite-class", n=n, errors=k, size=size, tail=tail) for k in range(n + 1)]
    assert 1 - (1 - failure(limits, p)) ** size <= 0.05 * (1 + 1e-9)


def test_witness_the_best_of_twenty_coins_breaks_a_bound_for_one():
    limits = [limit("clopper-pearson", n=100, errors=k) for k in range(101)]
    assert round(1 - (1 - failure(limits, 0.5)) ** 20, 1) == 0.6


@pytest.mark.parametrize(("n", "delta"), [(20, 0.3), (60, 0.05)])
def test_no_learner_can_steer_its_risks_past_online_to_batch(n, delta):
    """By dynamic programming: each round's risk, in tenths, is chosen knowing all earlier losses."""

    def worst(width):
        excess = np.arange(-10 * n, 10 * n + 1)  # the summed risks less the summed losses
        chance = (excess > 10 * n * width) * 1.0
        for _ in range(n):
            wide = np.pad(chance, 10, "edge")
            each = (
                r * wide[r : r - 20] + (10 - r) * wide[r + 10 :][: len(excess)] for r in range(11)
            )
            chance = np.max([*each], axis=0) / 10
        return chance[10 * n]

    width = limit("online-to-batch", n=n, delta=delta)
    assert worst(width) <= delta < worst(width / 2)


def test_the_ladder_of_norms_spends_no_more_than_delta():
    assert 0.7 < sum(math.exp(share) for _, share in norm_levels()) < 1


def test_maurers_lemma_is_tight_at_one_row():
    def moment(n):
        return sum(
            math.comb(n, k) * Fraction(k**k * (n - k) ** (n - k), n**n) for k in range(n + 1)
        )

    assert moment(1) == 2
    assert all(moment(n) ** 2 <= 4 * n for n in range(1, 200))


@given(st.integers(1, 10**9), st.floats(0, 0.9), st.floats(0, 50), deltas)
def test_pac_bayes_spends_its_budget(n, rate, divergence, delta):
    numbers = {"n": n, "errors": rate * n, "divergence": divergence, "delta": delta}
    p, budget = limit("pac-bayes", **numbers), (divergence + math.log(2 * n**0.5 / delta)) / n
    with mpmath.workdps(50):
        q = mpmath.mpf(rate * n / n)

        def kl(p):
            return (q and q * mpmath.log(q / p)) + (1 - q) * mpmath.log((1 - q) / (1 - p))

        assert kl(p * (1 - mpmath.mpf("1e-10"))) < budget
        assert p > 1 - 1e-10 or budget < kl(p * (1 + mpmath.mpf("1e-10")))
    assert limit("pac-bayes", **numbers, vote=True) == min(1, 2 * p)


@given(sizes, deltas, st.data())
def test_pick_to_learn_solves_its_polynomial(n, delta, data):
    k = data.draw(st.integers(0, n - 1))
    found = limit("pick-to-learn-bound", n=n, picked=k, delta=delta)

    def excess(e):
        rest = sum(math.comb(m, k) * (1 - e) ** (m - k) for m in range(k, n))
        return math.comb(n, k) * (1 - e) ** (n - k) - Fraction(delta) / n * rest

    assert excess(Fraction(found * (1 + 1e-10))) < 0 < excess(Fraction(found * (1 - 1e-10)))
    # The k largest of n uniform values are picked by a rule whose risk is Beta(k, n + 1 − k).
    assert k == 0 or beta.sf(found, k, n + 1 - k) <= delta


def test_the_conformal_rank():
    assert [rank(19, 0.05), rank(18, 0.05), rank(9, 0.7)] == [19, 19, 3]
    assert limit("conformal-bound", n=18) == 1
    assert limit("conformal-bound", n=99, alpha=0.1) == pytest.approx(beta.isf(0.05, 10, 90))


@pytest.mark.parametrize("id", RISK)
@pytest.mark.parametrize("n", [1, 2, 10**9])
@pytest.mark.parametrize("delta", [0.05, 1e-12, 1e-280])
def test_the_extremes(id, n, delta):
    names = mlreg.get(id).params()
    numbers = {"n": n, "delta": delta} | {name: 0 for name in ("kept", "picked") if name in names}
    none = limit(id, **numbers)
    assert 0 < none <= 1
    assert none <= limit(id, **numbers | {"delta": delta / 2})
    if n > 2:
        assert none < min(0.051, limit(id, **numbers | {"n": 1000}) + 0.001)
    elif id != "conformal-bound":  # nothing can say more than the exact limit for one fixed model
        assert none >= (1 - delta ** (1 / n)) * (1 - 1e-12)
    if id not in ("vc-realizable", "conformal-bound"):
        assert limit(id, **numbers | {"errors" if "errors" in names else "picked": n}) == 1


@pytest.mark.parametrize("n", [31, 1000, 10**9])
@pytest.mark.parametrize("errors", [0, 1, 30])
@pytest.mark.parametrize("log_delta", [-30, -199, -201, -599, -5000])
def test_a_tail_beyond_the_range_of_floats(n, errors, log_delta):
    p = binomial_limit(errors, n, log_delta)
    with mpmath.workdps(60):

        def log_tail(q):
            terms = (math.comb(n, k) * q**k * (1 - q) ** (n - k) for k in range(errors + 1))
            return mpmath.log(sum(terms))

        assert p > 1 - 1e-9 or log_tail(p * mpmath.mpf(1 + 1e-9)) <= log_delta
        assert log_tail(p * mpmath.mpf(0.9999)) > log_delta


@given(st.integers(1, 300), st.integers(0, 300))
def test_the_logarithm_of_the_growth_function(n, d):
    assert log_growth(n, d) == pytest.approx(math.log(growth(n, d)), rel=1e-12)


@pytest.mark.parametrize("id", RISK)
def test_the_rows_needed_reach_the_limit_and_one_fewer_does_not(id):
    found = with_enough_rows(mlreg.get(id), 0.1, {})
    assert found.limit() <= 0.1 < limit(id, **found.params() | {"n": found.n - 1})


@pytest.mark.parametrize("id", RISK)
@pytest.mark.parametrize("delta", [0, 1, -0.1, math.nan])
def test_delta_is_a_chance(id, delta):
    with pytest.raises(mlreg.InputError, match="delta"):
        mlreg.get(id, delta=delta)


def test_a_hundred_fair_flips():
    tails = mlreg.get("concentration").tails(0.1)
    assert [round(tails[name], 6) for name in ("exact", "Hoeffding")] == [0.056888, 0.270671]


@given(sizes, st.integers(1, 99), st.integers(1, 100))
def test_no_inequality_is_below_the_exact_tail(n, p, epsilon):
    tails = mlreg.get("concentration", n=n, p=p / 100).tails(epsilon / 100)
    far = [k for k in range(n + 1) if abs(100 * k - p * n) >= epsilon * n]
    assert tails["exact"] == pytest.approx(binom.pmf(far, n, p / 100).sum(), rel=1e-9, abs=0)
    assert min(tails.values()) >= tails["exact"] * (1 - 1e-9)

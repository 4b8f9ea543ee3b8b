import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import mlreg
from mlreg.workflow.sample_size import with_enough_rows

ids = st.sampled_from(["clopper-pearson", "hoeffding"])
sizes, deltas = st.integers(1, 60), st.floats(1e-6, 0.5)


def limit(id, n, errors, delta=0.05):
    return mlreg.get(id, n=n, errors=errors, delta=delta).limit()


def failure(limits, p):
    """The exact chance that the limit comes out below the true error p."""
    n = len(limits) - 1
    return binom.pmf(np.arange(n + 1), n, p)[np.array(limits) < p].sum()


@given(ids, sizes, deltas, st.floats(1e-9, 1))
def test_exact_coverage(id, n, delta, p):
    assert failure([limit(id, n, k, delta) for k in range(n + 1)], p) <= delta * (1 + 1e-9)


@given(sizes, deltas, st.data())
def test_witness_clopper_pearson_spends_all_of_delta(n, delta, data):
    limits = [limit("clopper-pearson", n, k, delta) for k in range(n + 1)]
    just_above = np.nextafter(limits[data.draw(st.integers(0, n - 1))], 2)
    assert failure(limits, just_above) == pytest.approx(delta, rel=1e-6)


def test_witness_hoeffding_at_half_width_fails():
    halved = [(k / 100 + limit("hoeffding", 100, k)) / 2 for k in range(101)]
    assert failure(halved, 0.5) > 0.05


@given(sizes, deltas, st.data())
def test_order(n, delta, data):
    k = data.draw(st.integers(0, n - 1))
    assert k / n < limit("clopper-pearson", n, k, delta) <= limit("hoeffding", n, k, delta)
    for id in "clopper-pearson", "hoeffding":
        assert limit(id, n, k, delta) <= limit(id, n, k + 1, delta) <= 1
        assert limit(id, n, k, delta) <= limit(id, n, k, delta / 2)


@pytest.mark.parametrize(
    ("id", "errors", "value"),
    [
        ("clopper-pearson", 0, 0.029513),
        ("clopper-pearson", 5, 0.102253),
        ("hoeffding", 0, 0.122387),
        ("hoeffding", 5, 0.172387),
    ],
)
def test_worked_values(id, errors, value):
    assert round(limit(id, 100, errors), 6) == value


@pytest.mark.parametrize("n", [1, 10, 10**9, 10**15])
@pytest.mark.parametrize("errors", [0, 1, 7])
@pytest.mark.parametrize("delta", [0.05, 1e-12])
def test_clopper_pearson_at_the_extremes(n, errors, delta):
    p = limit("clopper-pearson", n, min(errors, n), delta)
    if errors >= n:
        assert p == 1
        return
    with mpmath.workdps(60):

        def tail(q):
            return sum(math.comb(n, k) * q**k * (1 - q) ** (n - k) for k in range(errors + 1))

        slack = min(p, 1 - p) * mpmath.mpf("1e-7") + p * mpmath.mpf("3e-16")
        assert tail(p + slack) <= delta <= tail(p - slack)


def test_the_rows_needed_are_the_fewest_that_do():
    def needed(id, wanted, **settings):
        return with_enough_rows(mlreg.get(id), wanted, settings).n

    assert needed("clopper-pearson", 0.01) == math.ceil(math.log(0.05) / math.log(0.99))
    assert needed("hoeffding", 0.01) == math.ceil(math.log(20) / (2 * 0.01**2))
    n = needed("clopper-pearson", 0.1, errors=500)
    assert binom.cdf(500, n, 0.1) <= 0.05 < binom.cdf(500, n - 1, 0.1)


@given(st.floats(1e-9, 1))
def test_words_never_round_a_limit_down(value):
    shown = float(mlreg.at_most(value, percent=True).removesuffix("%")) / 100
    assert value * (1 - 1e-15) <= shown <= value * 1.01


def test_words_never_round_confidence_up():
    shown = [mlreg.confidence(delta) for delta in (0.05, 0.1, 1e-12)]
    assert shown == ["95%", "90%", "99.9999999999%"]


def test_the_whole_run_covers_its_true_risk():
    """On twonorm a hyperplane's risk is known exactly. With delta = 0.3 failures are countable."""
    runs, failures = 200, 0
    for seed in range(runs):
        data = mlreg.get("twonorm", rows=240, columns=4, seed=seed)
        result = mlreg.run(mlreg.get("svm", kernel="linear"), data, seed=seed, delta=0.3)
        w = np.array(list(result.summary["coefficients"].values()))
        margins = (w.sum() + np.array([1, -1]) * result.summary["intercept"]) / np.linalg.norm(w)
        risk = np.mean([math.erfc(margin / math.sqrt(2)) / 2 for margin in margins])
        failures += result.certificates[1].limit < risk
    assert 0 < failures <= binom.isf(0.001, runs, 0.3)

"""Inference against SciPy, NumPy and statsmodels."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.discrete.discrete_model import NegativeBinomial

import mlreg
from mlreg_plugins.inference import PValues, TwoSamples, Values

rng = np.random.default_rng


def fit(id, data, **settings):
    return mlreg.get(id, **settings).fit(data)


def test_the_distribution_function_with_ties_and_weights():
    x, weights, new = (
        rng(0).integers(20, size=99),
        rng(1).integers(4, size=99),
        np.arange(-1, 21, 0.5),
    )
    own = fit("ecdf", Values(x, weights=weights)).predict(new[:, None])
    assert own == pytest.approx(stats.ecdf(np.repeat(x, weights)).cdf.evaluate(new))


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1.7e9, 1), (0, 1e-9)])
@pytest.mark.parametrize("bins", [None, 1, 30])
def test_the_histogram_in_any_units(bins, shift, unit):
    x = shift + unit * rng(0).normal(size=999).round(1)
    model, (counts, edges) = fit("histogram", Values(x), bins=bins), np.histogram(x, bins or "auto")
    assert (model.edges == edges).all() and (model.totals == counts).all()
    middles = (edges[1:] + edges[:-1])[:, None] / 2
    assert model.predict(middles) == pytest.approx(np.histogram(x, edges, density=True)[0])


@pytest.mark.parametrize(
    ("n", "m", "shift"), [(1, 1, 0), (7, 300, 1), (800, 500, 0), (500, 500, 1)]
)
def test_the_two_sample_test(n, m, shift):
    a, b = rng(0).normal(size=n), rng(1).normal(shift, size=m)
    own, peer = (
        fit("two-sample", TwoSamples(np.r_[a, b], np.arange(n + m) >= n)),
        stats.ks_2samp(a, b),
    )
    assert (own.gap, own.p_value) == pytest.approx((peer.statistic, peer.pvalue), rel=1e-9, abs=0)


@pytest.mark.parametrize(("dependence", "method"), [("independent", "bh"), ("any", "by")])
def test_adjusted_p_values_count_the_tests_that_have_no_row(dependence, method):
    p = (rng(0).random(300) ** 6).round(4)
    model = fit("benjamini-hochberg", PValues(p), dependence=dependence, tests=400)
    peer = stats.false_discovery_control(np.r_[p, np.ones(100)], method=method)[:300]
    assert model.adjusted(p) == pytest.approx(peer) and model.count == (peer <= 0.05).sum()


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
@pytest.mark.parametrize(
    ("family", "law"),
    {
        "normal": stats.norm(5),
        "laplace": stats.laplace(),
        "logistic": stats.logistic(),
        "uniform": stats.uniform(),
        "exponential": stats.expon(),
        "gamma": stats.gamma(3),
        "weibull": stats.weibull_min(2),
        "log-normal": stats.lognorm(0.7),
    }.items(),
)
def test_each_density_is_recognised_and_fitted_in_any_units(family, law, unit):
    x = law.rvs(4000, random_state=1)
    peer = law.dist(*law.dist.fit(x, **{"floc": 0} if law.support() == (0, np.inf) else {}))
    model = fit("maximum-likelihood", Values(x * unit))
    assert model.ranked[0].family == family
    assert model.ranked[0].log_likelihood + 4000 * np.log(unit) == pytest.approx(
        peer.logpdf(x).sum()
    )
    assert model.predict(x[:50, None] * unit) * unit == pytest.approx(peer.pdf(x[:50]), rel=1e-3)


def test_the_families_of_counts():
    x = rng(0).negative_binomial(3, 0.4, 500)
    own = {law.family: law.log_likelihood for law in fit("maximum-likelihood", Values(x)).ranked}
    peers = {
        "negative-binomial": NegativeBinomial(x, np.ones(500)).fit(disp=0).llf,
        "geometric": stats.geom.logpmf(x + 1, 1 / (1 + x.mean())).sum(),
        "poisson": stats.poisson.logpmf(x, x.mean()).sum(),
    }
    assert own == pytest.approx(peers) and next(iter(own)) == "negative-binomial"

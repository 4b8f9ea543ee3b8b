"""Distribution-free inference: worked values, theorems with their witnesses, and coverage."""

import math
from fractions import Fraction
from itertools import combinations, pairwise, permutations, product

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mlreg
from mlreg_plugins.inference import Flips, Measurements, PValues, TwoSamples, Values
from mlreg_plugins.inference.change_alert import martingale, p_values
from support import certificate, ran

small = st.lists(st.integers(-9, 9), min_size=1, max_size=10)


def limit(id, **settings):
    return mlreg.get(id, **settings).limit()


def fit(id, data, **settings):
    return mlreg.get(id, **settings).fit(data)


def summary(id, data, **settings):
    return fit(id, data, **settings).summary(data)


def runs(id, draw, count, delta=0.2, **settings):
    """Whole runs, from a table to the certificate, on fresh draws."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        result = mlreg.run(mlreg.get(id, **settings), mlreg.Table.of(draw(rng)), delta=delta)
        [own] = result.certificates
        assert own.status == "holds"
        yield result.model, own


def allowed(failures, chance, least=0.0):
    """No more often than the chance allows, and for a sharp bound no less than `least` of it."""
    low, high = stats.binom.ppf([1e-4, 1 - 1e-4], len(failures), [least * chance, chance])
    return low <= sum(failures) <= high


def test_the_best_constants():
    found = summary("location", Values([1, 2, 9]))
    assert (found["mean"], found["median"], found["mode"]) == (4, 2, None)
    assert summary("location", Values([1, 2, 9, 9]))["median"] == 5.5


@given(small, st.data())
def test_each_centre_minimises_its_loss(x, data):
    weights = data.draw(st.lists(st.integers(1, 3), min_size=len(x), max_size=len(x)))
    model, rows = fit("location", Values(x, weights=weights)), np.repeat(x, weights)
    others = np.arange(-9, 9.25, 0.25)[:, None]
    for centre, loss in (model.mean, np.square), (model.median, abs), (model.mode, np.bool_):
        assert loss(rows - centre).sum() <= loss(rows - others).sum(axis=1).min() + 1e-9
    assert model.median == np.median(rows)


def test_nineteen_values_cover_the_next_nine_times_in_ten():
    run = ran("location", Values(np.arange(19.0), delta=0.1))
    assert run.model.window == (0, 18) and not run.model.notes
    assert certificate(run, "next-point").limit == 0.1
    fewer = ran("location", Values(np.arange(18.0), delta=0.1))
    assert certificate(fewer, "next-point").limit == 2 / 19
    assert "takes 19 rows" in fewer.model.notes[0]


@given(st.integers(2, 40), st.sampled_from([0.05, 0.1, 0.3, 0.6, 0.7, 0.99]))
def test_exactly_the_stated_share_of_distinct_values_fall_outside_the_others(n, delta):
    fits = [
        fit("location", Values(np.delete(np.arange(n + 1), k), delta=delta)) for k in range(n + 1)
    ]
    missed = sum(not f.window[0] <= k <= f.window[1] for k, f in enumerate(fits))
    assert missed / (n + 1) == limit("next-point", n=n, trim=fits[0].trim)
    wanted = Fraction(str(delta))
    assert missed <= max(2, wanted * (n + 1)) < missed + 2


def test_the_next_value_is_covered_in_whole_runs():
    found = list(runs("location", lambda rng: {"x": rng.exponential(size=29)}, 400))
    missed = [1 - np.diff(stats.expon.cdf(model.window))[0] for model, _ in found]
    assert {own.limit for _, own in found} == {0.2}
    assert np.mean(missed) == pytest.approx(0.2, abs=4 * stats.beta.std(6, 24) / 20)


def test_the_band_against_kolmogorovs_law():
    assert limit("dkw", n=200, delta=0.05) == pytest.approx(0.096032, abs=5e-7)
    assert stats.kstwo.sf(limit("dkw", n=200, delta=0.05), 200) == pytest.approx(0.0467, abs=5e-5)


@given(st.integers(1, 100), st.floats(1e-6, 0.99))
def test_the_band_fails_no_more_often_than_delta(n, delta):
    assert stats.kstwo.sf(limit("dkw", n=n, delta=delta), n) <= delta


def test_the_band_and_the_quantiles_limits_cover_in_whole_runs():
    failures = []
    for model, own in runs("ecdf", lambda rng: {"x": rng.random(100)}, 400):
        x = np.r_[model.steps.values, np.nextafter(model.steps.values, 0)]
        band = model.probability_columns(x[:, None])
        failures.append(((x < band["lower"]) | (x > band["upper"])).any())
        assert failures[-1] == (np.abs(model.predict(x[:, None]) - x).max() > own.limit)
        table = model.summary(None)["quantiles"]
        for name, low in table["at least"].items():
            assert failures[-1] or low <= float(name[:-1]) / 100 <= table["at most"][name]
    assert allowed(failures, 0.2, least=0.8)


def test_every_run_of_bins_is_covered_in_whole_runs():
    failures = []
    for model, own in runs("histogram", lambda rng: {"x": rng.random(100)}, 200, 0.5, bins=50):
        errors = np.r_[0, model.totals.cumsum()] / 100 - model.edges
        failures.append(np.ptp(errors) > own.limit)
    assert allowed(failures, 0.5) and any(failures)


@pytest.mark.parametrize("id", ["ecdf", "histogram", "minimum-volume"])
def test_the_coverage_experiment_measures_what_each_certificate_limits(id):
    """The sample is the lower half of its source."""
    result = mlreg.run(id, {"x": np.arange(100.0) ** 2})
    [truth] = result.truths({"x": np.arange(200.0) ** 2}).values()
    assert truth == pytest.approx(0.5 + result.summary.get("rows_outside", 0) / 200)
    [[*_, verdict]] = mlreg.get("coverage", learner=id, population="waits").views()[-1].rows
    assert verdict == "within delta"


def test_a_limit_on_an_average_is_not_judged_run_by_run():
    with pytest.raises(mlreg.InputError, match="average over samples"):
        mlreg.get("coverage", learner="location", population="waits").views()


@given(small.filter(lambda x: len(x) <= 5), small.filter(lambda x: len(x) <= 6))
def test_the_exact_p_value_counts_the_deals_even_with_ties(a, b):
    def gap(first):
        marks = np.isin(np.arange(len(pooled)), first)
        below = pooled[:, None] <= pooled
        return np.abs(below[marks].sum(0) * len(b) - below[~marks].sum(0) * len(a)).max()

    pooled = np.array(a + b)
    gaps = np.array([gap(first) for first in combinations(range(len(pooled)), len(a))])
    data = TwoSamples(pooled, np.arange(len(pooled)) >= len(a))
    exact, bands = (fit("two-sample", data, method=m).p_value for m in ("exact", "bands"))
    assert exact == pytest.approx(np.mean(gaps >= gaps[0])) and exact <= bands + 1e-12


def test_samples_that_do_not_overlap_and_bands_that_just_touch():
    apart = fit("two-sample", TwoSamples(np.arange(400), np.arange(400) >= 200))
    assert apart.p_value == pytest.approx(2 / math.comb(400, 200), rel=1e-10, abs=0)
    gap = limit("dkw", n=200, delta=0.025) + limit("dkw", n=50, delta=0.025)
    assert limit("two-sample-level", n=200, m=50, gap=gap) == pytest.approx(0.05)


def test_one_source_is_called_two_no_more_often_than_delta_in_whole_runs():
    def draw(rng):
        return {"x": rng.poisson(50, 70), "arm": ["a"] * 30 + ["b"] * 40}

    failures = [own.limit <= own.delta for _, own in runs("two-sample", draw, 400)]
    assert allowed(failures, 0.2, least=0.8)


@given(st.lists(st.integers(0, 99), min_size=8, max_size=16), st.floats(0.1, 0.5))
def test_the_sliding_window_is_the_shortest_interval(x, mass):
    model, x = fit("minimum-volume", Measurements(x, delta=0.3), mass=mass), np.array(x)
    held = [b - a for a, b in product(x, x) if ((a <= x) & (x <= b)).sum() >= len(x) - model.spare]
    assert model.spare >= 0 and model.high - model.low == min(held)
    assert (model.predict(x[:, None]) == "outside").sum() <= model.spare


@pytest.mark.parametrize("p", [1, 3])
def test_the_box_holds_its_mass_in_whole_runs_and_the_empirical_share_does_not(p):
    def draw(rng):
        return {f"x{j}": rng.random(150) for j in range(p)}

    found = list(runs("minimum-volume", draw, 300, mass=0.7))
    assert all(own.limit <= 0.3 for _, own in found)
    assert allowed([1 - np.prod(m.high - m.low) > own.limit for m, own in found], 0.2)
    naive = [1 - np.prod(m.high - m.low) > own.observed for m, own in found]
    assert np.mean(naive) > 0.9


def test_the_range_of_93_values_is_wilks_tolerance_interval():
    def confidence(n):
        return 1 - n * 0.95 ** (n - 1) + (n - 1) * 0.95**n

    assert confidence(92) < 0.95 < confidence(93)
    assert limit("box-mass", n=93) < 0.05 < limit("box-mass", n=92)


@pytest.mark.parametrize("n", [1000, 100_000])
def test_the_interval_needs_fewer_rows_inside_than_the_band_would(n):
    spare = fit("minimum-volume", Measurements(np.arange(n)), mass=0.8).spare
    assert 0.2 - 2 * limit("dkw", n=n) < spare / n < 0.2


@pytest.mark.parametrize(
    ("n", "columns", "outside", "delta"),
    [(2, 1, 0, 1e-12), (500, 2, 30, 0.05), (10**9, 1, 0, 1e-12), (10**9, 3, 500, 1e-12)],
)
def test_the_mass_outside_a_box_solves_its_equation(n, columns, outside, delta):
    def chance(r):
        k, r = outside + 2 * columns, mpmath.mpf(r)
        tail = sum(mpmath.binomial(n, i) * r**i * (1 - r) ** (n - i) for i in range(k))
        return math.comb(k - 1, outside) * tail

    with mpmath.workdps(50):
        r = limit("box-mass", n=n, columns=columns, outside=outside, delta=delta)
        assert chance(min(1, r * (1 + 1e-8))) <= delta <= chance(r * (1 - 1e-8))


def test_a_level_too_small_for_the_beta_quantile_is_still_covered():
    r = limit("box-mass", n=20_000, columns=100, outside=1000)
    tail = np.logaddexp.reduce(stats.binom.logpmf(np.arange(1200), 20_000, r))
    assert -6 < tail + math.log(math.comb(1199, 1000)) - math.log(0.05) <= 0


def test_three_rejections():
    model = fit("benjamini-hochberg", PValues([0.02, 0.03, 0.035, 0.5]))
    assert model.count == 3


@given(st.lists(st.integers(0, 100), min_size=1, max_size=10), st.integers(1, 99), st.booleans())
def test_discoveries_follow_the_definition_and_include_bonferronis(hundredths, q, dependent):
    m, p = len(hundredths), np.array(hundredths) / 100
    level = Fraction(q, m) / (sum(Fraction(1, i + 1) for i in range(m)) if dependent else 1)
    count = max(k for k in range(m + 1) if sum(h <= k * level for h in hundredths) >= k)
    how = {"q": q / 100, "dependence": "any" if dependent else "independent"}
    model = fit("benjamini-hochberg", PValues(p), **how)
    found = model.predict(p[:, None]) == "discovery"
    assert model.count == count == found.sum() == (p <= model.threshold).sum()
    assert all(found[i] for i, h in enumerate(hundredths) if h <= level)


def test_uniform_nulls_attain_the_false_discovery_rate():
    grid = np.arange(1, 9) / 8  # on which every threshold k·q/m lies
    counts = [
        fit("benjamini-hochberg", PValues([0, *p]), q=0.5).count for p in product(grid, repeat=3)
    ]
    rate = np.mean([(count - 1) / count for count in counts])
    assert rate == pytest.approx(limit("false-discovery-rate", tests=4, nulls=3, q=0.5))
    assert rate == pytest.approx(0.5 * 3 / 4)


def test_dependent_p_values_can_attain_the_harmonic_price():
    """With a chance of q/k, a random k of the m p-values are kq/m. Each is then valid."""
    m, q = 4, 0.2
    outcomes = [([k * q / m] * k + [1] * (m - k), q / k) for k in range(1, m + 1)]
    for t in np.arange(1, m + 1) * q / m:
        assert sum(w * np.mean(np.array(p) <= t) for p, w in outcomes) == pytest.approx(t)
    for dependence, wanted in ("independent", q * 25 / 12), ("any", 0):
        how = {"q": q, "dependence": dependence}
        rate = sum(w for p, w in outcomes if fit("benjamini-hochberg", PValues(p), **how).count)
        assert rate == pytest.approx(wanted)
    assert limit("false-discovery-rate", tests=m, q=q, dependence="any") == pytest.approx(
        q * 25 / 12
    )


def test_with_nothing_to_find_whole_runs_discover_with_the_chance_q():
    found = runs("benjamini-hochberg", lambda rng: {"p": rng.random(40)}, 400, q=0.2)
    assert allowed([model.count > 0 for model, _ in found], 0.2, least=1)


def test_over_all_orders_the_ranks_are_independent_and_uniform():
    t = np.arange(1, 6)
    ranks = {tuple((p_values(np.array(x, float), 0) * t).astype(int)) for x in permutations(t)}
    assert ranks == set(product(*map(range, t)))


@given(small)
def test_a_p_value_lies_among_the_ranks_of_its_ties(x):
    for t, p in enumerate(p_values(np.array(x, float), 1), 1):
        assert sum(v < x[t - 1] for v in x[:t]) <= p * t <= sum(v <= x[t - 1] for v in x[:t])


@given(st.lists(st.floats(0, 1), max_size=6))
def test_the_bets_are_fair(past):
    """The next capital is a polynomial in each half of p's range, so the quadrature is exact."""
    nodes, weights = np.polynomial.legendre.leggauss(5)
    after = [martingale(np.array([*past, p]), 1e-9)[0] for p in np.r_[nodes + 1, nodes + 3] / 4]
    mean = np.r_[weights, weights] @ [capital[-1] for capital in after] / 4
    assert mean == pytest.approx(after[0][-2] if past else 1)


@pytest.mark.parametrize("law", ["normal", "poisson"])
def test_false_alarms_in_whole_runs(law):
    found = runs("change-alert", lambda rng: {"x": getattr(rng, law)(size=300)}, 300, 0.5)
    assert allowed([model.alarm >= 0 for model, _ in found], 0.5, least=0.2)


@pytest.mark.parametrize(
    ("mean", "spread", "kind"),
    [
        (1, 1, "higher values"),
        (-1, 1, "lower values"),
        (0, 3, "more spread"),
        (0, 0.3, "less spread"),
    ],
)
def test_a_late_change_is_found_and_named(mean, spread, kind):
    rng = np.random.default_rng(0)
    model = fit("change-alert", Values(np.r_[rng.normal(size=5000), rng.normal(mean, spread, 300)]))
    assert model.alarm > 5000 and abs(model.onset - 5000) < 30 and model.kind == kind


def test_the_coin_1101():
    found = summary("beta-bernoulli", Flips([1, 1, 0, 1]))
    wanted = {"maximum_likelihood": 3 / 4, "map": 3 / 4, "evidence": 1 / 20, "predictive": 2 / 3}
    wanted |= {"posterior_a": 4, "posterior_b": 2, "variance": 2 / 63}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
    ends = found["credible_from"], found["credible_to"]
    assert [5 * x**4 - 4 * x**5 for x in ends] == pytest.approx([0.025, 0.975])


@given(st.lists(st.integers(0, 1), min_size=1, max_size=12), st.integers(1, 9), st.integers(1, 9))
def test_the_evidence_is_the_product_of_the_predictive_chances(x, a, b):
    found = [summary("beta-bernoulli", Flips(x[: t + 1]), a=a / 2, b=b / 2) for t in range(len(x))]
    chances = [a / (a + b), *(each["predictive"] for each in found[:-1])]
    assert found[-1]["evidence"] == pytest.approx(
        np.where(x, chances, 1 - np.array(chances)).prod()
    )


@given(st.lists(st.integers(1, 60), min_size=3, max_size=10, unique=True), st.booleans())
def test_no_nearby_estimate_is_likelier(x, counts):
    from mlreg_plugins.inference.distributions import DISTRIBUTIONS

    x = np.array(x, float)
    ranked = fit("maximum-likelihood", Values(x), family="counts" if counts else "densities").ranked
    assert all(one.aic <= other.aic for one, other in pairwise(ranked))
    for law in ranked:
        for change in product([0.999, 1, 1.001], repeat=len(law.estimate)):
            other = DISTRIBUTIONS[law.family].log(x, *np.multiply(law.estimate, change)).sum()
            assert other <= law.log_likelihood + 1e-9


@pytest.mark.parametrize(
    ("id", "settings", "wanted"),
    [
        ("dkw", {"n": 1}, 1),
        ("dkw", {"n": 10**9, "delta": 1e-12}, math.sqrt(math.log(2e12) / 2e9)),
        ("next-point", {"n": 1}, 1),
        ("next-point", {"n": 10**9}, 2 / (10**9 + 1)),
        ("two-sample-level", {"n": 1, "gap": 1, "method": "exact"}, 1),
        ("two-sample-level", {"n": 10**9, "gap": 2e-4, "method": "exact"}, 4 * math.exp(-20)),
        ("box-mass", {"n": 1, "delta": 1e-12}, 1),
        ("box-mass", {"n": 10**9, "outside": 10**9}, 1),
        ("false-discovery-rate", {"tests": 1, "dependence": "any"}, 0.05),
        ("false-discovery-rate", {"tests": 10**9, "q": 1e-12, "dependence": "any"}, 21.3004815e-12),
        ("false-alarms", {"threshold": 1e12, "sequences": 10**9}, 1e-3),
    ],
)
def test_the_extremes(id, settings, wanted):
    assert limit(id, **settings) == pytest.approx(wanted, rel=1e-8, abs=0)


def test_a_box_on_a_billion_rows_is_near_the_normal_limit():
    n, outside = 10**9, 10**8
    z = stats.norm.isf(1e-12 / (outside + 1))
    excess = limit("box-mass", n=n, outside=outside, delta=1e-12) - 0.1
    assert excess == pytest.approx(z * math.sqrt(0.09 / n), rel=1e-3)

"""Each limit against exact probabilities or a simulation, with a witness that a narrower one fails."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom, norm

import mlreg
from mlreg_plugins.rates import checks
from mlreg_plugins.rates.betting import betting_limit
from mlreg_plugins.rates.thresholds import RateBound
from support import certificate


@pytest.mark.parametrize(
    "id", ["recall-bound", "precision-bound", "fpr-bound", "answered-error-bound"]
)
@given(n=st.integers(1, 60), rate=st.floats(0.01, 0.99), delta=st.floats(0.01, 0.5))
def test_a_rate_is_covered_exactly_and_no_narrower_limit_is(id, n, rate, delta):
    bounds = [mlreg.get(id, n=n, errors=k, delta=delta) for k in range(n + 1)]
    limits = np.array([1 - b.limit() if b.side == "lower" else b.limit() for b in bounds])
    assert binom.pmf(np.arange(n + 1), n, rate)[limits < rate].sum() <= delta * (1 + 1e-9)
    assert binom.cdf(0, n, 0.999 * limits[0]) > delta


def test_a_runs_limits_are_those_of_its_confusion_matrix():
    counts = {(1, 1): 80, (1, 0): 20, (0, 1): 30, (0, 0): 370}
    y, said = np.repeat([*counts], [*counts.values()], axis=0).T
    result = mlreg.certify_predictions({"y": y, "p": said}, target="y", prediction="p")
    limits = {id: certificate(result, f"{id}-bound").limit for id in ("recall", "precision", "fpr")}
    expected = beta.ppf(0.05, 80, 21), beta.ppf(0.05, 80, 31), beta.ppf(0.95, 31, 370)
    assert tuple(limits.values()) == pytest.approx(expected)
    assert "auc" not in result.metrics["test"]


def test_the_auc_is_covered_and_half_the_width_is_not():
    """Negatives all score alike, so the smaller class carries all the variance."""
    misses = np.zeros(2)
    for k, weight in enumerate(binom.pmf(np.arange(31), 30, 0.7)):
        y, score = np.repeat([1, 0], [30, 90]), np.repeat([1, -1, 0], [k, 30 - k, 90])
        how = {"target": "y", "score": "s", "positive": 1, "independent": True}
        found = certificate(mlreg.certify_predictions({"y": y, "s": score}, **how), "auc-bound")
        assert found.observed == pytest.approx(k / 30)
        misses += weight * (np.array([found.limit, (found.limit + k / 30) / 2]) > 0.7)
    assert misses[0] <= 0.05 < misses[1]


@pytest.mark.parametrize("shape", [(0.1, 0.9), (2, 8), (50, 50)])
def test_betting_covers_a_mean_and_half_the_width_does_not(shape):
    samples, mean = np.random.default_rng(0).beta(*shape, (1000, 150)), shape[0] / sum(shape)
    limits = np.array([betting_limit(sample, 0.1) for sample in samples])
    assert (limits < mean).sum() <= binom.isf(1e-3, 1000, 0.1)
    if shape[0] < 1:
        assert ((limits + samples.mean(axis=1)) / 2 < mean).sum() > binom.isf(1e-3, 1000, 0.1)


def test_betting_against_its_definition_on_a_grid():
    x, delta = np.random.default_rng(1).beta(1, 5, 80), 0.05

    def ever_reaches(m):
        capital, total, squares = 1.0, 0.5, 0.25
        for i, loss in enumerate(x, 1):
            stake = math.sqrt(2 * math.log(1 / delta) / (len(x) * squares / i))
            if (capital := capital * (1 + min(stake, 0.9 / (1 - m)) * (m - loss))) >= 1 / delta:
                return True
            total += loss
            squares += (loss - total / (i + 1)) ** 2
        return False

    least = next(filter(ever_reaches, np.arange(1, 10_000) / 10_000))
    assert betting_limit(x, delta) == pytest.approx(least, abs=1e-4)


def test_betting_beats_the_baseline_on_diabetes_and_leads_for_a_cost():
    result = mlreg.run("ridge", "diabetes", loss_range=40_000, holdout=0.25)
    assert certificate(result, "betting-bound").limit < result.metrics["baseline"]["mse"]
    first = mlreg.run("bayes-decision", "wdbc", holdout=0.25).certificates[0]
    assert first.id == "betting-bound" and "the mean cost" in first.claim


@pytest.mark.parametrize("bound", mlreg.components(RateBound), ids=lambda bound: bound.id)
def test_the_check_of_a_requirement_catches_a_laxer_choice(bound):
    assert checks.failures(bound, delta=0.9) > binom.isf(1e-5, 150, 0.2)


@pytest.mark.parametrize(("rate", "level", "fewest"), [("fpr", 0.05, 59), ("recall", 0.9, 29)])
def test_the_fewest_rows_that_can_certify_a_rate(rate, level, fewest):
    def certified(rows):
        y = np.repeat([rate == "recall", rate != "recall"], [rows, 200])
        data = {"y": y, "s": y + np.random.default_rng(0).normal(size=len(y))}
        return mlreg.certify_predictions(data, target="y", score="s", require={rate: level})

    assert certified(fewest).certificates[0].limit == level
    with pytest.raises(mlreg.Unmet, match=r"can certify.*would take about 2[3-7]0 "):
        certified(fewest - 1)


def test_requirements_hold_together_and_keep_most_of_the_best_recall():
    rng, missed, recalls = np.random.default_rng(2), 0, []
    for seed in range(100):
        y = rng.random(4000) < 0.3
        data, required = {"y": y, "s": rng.normal(2.5 * y)}, "recall=70%, precision=0.85"
        found = mlreg.certify_predictions(
            data, target="y", score="s", require=required, seed=seed, delta=0.2
        )
        recall, fpr = norm.sf(found.summary["threshold"] - np.array([2.5, 0]))
        missed += recall < 0.7 or 0.3 * recall / (0.3 * recall + 0.7 * fpr) < 0.85
        recalls.append(recall)
    assert missed <= 20
    assert np.mean(recalls) > 0.77  # the threshold whose true precision is 0.85 has 0.825

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta

import mlreg
from mlreg.checks import assert_conforms
from mlreg_rules import RuleCoverage, RuleError, SequentialCovering


@pytest.mark.parametrize("component", [SequentialCovering, RuleCoverage, RuleError])
def test_it_conforms(component):
    assert_conforms(component)


def test_it_finds_the_rule_that_made_the_labels():
    X = np.indices((10, 10)).reshape(2, -1).T
    data = mlreg.Classification(X, (X[:, 0] > 6) & (X[:, 1] <= 3))
    assert (SequentialCovering().fit(data).predict(X) == data.labels).all()


@given(st.integers(0, 999), st.integers(1, 9))
@settings(derandomize=True, deadline=None, max_examples=30)
def test_each_rule_decides_at_least_min_rows(seed, least):
    rng = np.random.default_rng(seed)
    data = mlreg.Classification(rng.normal(size=(40, 2)), rng.permutation(40) % 3)
    model = SequentialCovering(min_rows=least, max_rules=99).fit(data)
    assert model.rules
    assert np.bincount(model.deciding(data.X))[: len(model.rules)].min() >= least


def test_the_limit_is_the_beta_quantile():
    assert RuleError(n=80, errors=3).limit() == pytest.approx(beta.ppf(0.95, 4, 77))

"""The multinomial Hessian against differences of the gradient."""

import numpy as np
import pytest
from scipy.linalg import helmert

from mlreg_plugins.solvers.irls import Deviance


@pytest.mark.parametrize("contrasts", [helmert, lambda k: np.eye(k)[1:]])
@pytest.mark.parametrize("k", [3, 7])
def test_it_is_the_derivative_of_the_gradient(k, contrasts):
    rng = np.random.default_rng(0)
    A, y, weights = rng.normal(size=(300, 2)), rng.integers(k, size=300), rng.random(300)
    deviance = Deviance(A, y, weights, contrasts(k), np.array([0, 0.5, 0.5]))
    B = rng.normal(size=deviance.shape)
    steps = 1e-5 * np.eye(B.size).reshape(-1, k - 1, 3).transpose(0, 2, 1)
    rows = [(deviance.at(B + h).gradient - deviance.at(B - h).gradient).T.ravel() for h in steps]
    expected = np.array(rows) / 2e-5
    assert deviance.hessian(deviance.at(B).probabilities) == pytest.approx(expected, abs=1e-7)

"""The fused Gaussian kernel against SciPy's distances, at the edges of its panels and groups."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mlreg_plugins.solvers.distances import gaussian_tile, gaussian_times

SHAPES = [(1, 1, 1), (5, 7, 2), (16, 6, 3), (17, 15, 1), (193, 481, 9), (400, 33, 70)]


def agrees(A, B, rough):
    v = np.random.default_rng(1).normal(size=len(B))
    gamma, within = 1 / A.shape[1], 1e-5 if rough else 1e-13
    K = np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    assert np.abs(gaussian_tile(A, B, gamma, rough) - K).max() < within
    assert np.abs(gaussian_times(A, B, v, gamma, rough) - K @ v).max() < within * len(B) ** 0.5


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize(("n", "m", "p"), SHAPES)
def test_tiles_and_sums(n, m, p, rough):
    rng = np.random.default_rng(0)
    agrees(rng.normal(size=(n, p)), rng.normal(size=(m, p)), rough)


@pytest.mark.parametrize("rough", [False, True])
def test_rows_against_themselves_with_a_few_far_away(rough):
    X = np.random.default_rng(0).normal(size=(4037, 3))
    X[[1, 2000, 4036]] += 1e3
    agrees(X, X, rough)


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_another_processor_and_plain_python_agree(setting, tmp_path):
    env = os.environ | setting | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, __file__], env=env, check=True)


if __name__ == "__main__":
    for rough in False, True:
        test_tiles_and_sums(*SHAPES[4], rough)
        test_rows_against_themselves_with_a_few_far_away(rough)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import mlreg
from mlreg.registry import installed
from support import PSD_KERNELS, column

rows = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.floats(-9, 9, width=16)
)
losses = st.sampled_from([cls.id for cls in installed().all(mlreg.Loss)]).map(mlreg.get)
numbers = st.floats(-8, 8)


@given(st.sampled_from(PSD_KERNELS), rows)
def test_kernels_are_symmetric_and_positive_semidefinite(id, X):
    kernel = mlreg.get(id).adapted(X)
    K = kernel.tile(X, X)
    size = np.abs(K).max()
    assert kernel.psd
    assert np.abs(K - K.T).max() <= 1e-12 * size
    assert np.linalg.eigvalsh(K).min() >= -1e-11 * size
    assert kernel.diagonal(X) == pytest.approx(np.diag(K))


@pytest.mark.parametrize(
    "kernel",
    [
        mlreg.get("sigmoid", gamma=1),
        mlreg.get("polynomial", coef0=-1, gamma=1),
        mlreg.get("kernel-sum", left="sigmoid", weight=0),
        mlreg.get("kernel-product", left="sigmoid", **{"right.coef0": 9}),
    ],
)
def test_witness_indefinite_kernels_say_so(kernel):
    assert not kernel.psd
    assert np.linalg.eigvalsh(kernel.tile(column(1, 2), column(1, 2))).min() < -0.01


def test_the_sigmoids_determinant():
    K = mlreg.get("sigmoid", gamma=1).tile(column(1, 2), column(1, 2))
    assert round(np.linalg.det(K), 3) == -0.168


@given(losses, numbers, numbers, numbers)
def test_slope_range_and_lipschitz_constant(loss, y, f, other):
    y = (1.0 if y > 0 else -1.0) if loss.margin else y
    value, slope = loss.value(y, f), loss.slope(y, f)
    assert loss.range[0] <= value <= loss.range[1]
    assert abs(slope) <= loss.lipschitz
    if loss.convex:  # at a corner too, the tangent lies below the whole curve
        assert loss.value(y, other) >= value + slope * (other - f) - 1e-9 * (1 + value)
        left, right = np.diff(loss.value(y, [f - 1e-5, f, f + 1e-5])) / 1e-5
        assert left - 1e-6 <= slope <= right + 1e-6


@given(losses.filter(lambda loss: np.isfinite(loss.lipschitz)))
def test_witness_each_lipschitz_constant_is_reached(loss):
    assert np.abs(loss.slope(1, [-50, 50])).max() == pytest.approx(loss.lipschitz)


@pytest.mark.parametrize(
    ("id", "settings", "best"),
    [("squared-loss", {}, 4), ("absolute-loss", {}, 2), ("pinball-loss", {"quantile": 0.9}, 9)],
)
def test_the_best_constant_for_1_2_9(id, settings, best):
    grid = np.arange(0, 10.5, 0.5)
    assert grid[mlreg.get(id, **settings).value(column(1, 2, 9), grid).sum(axis=0).argmin()] == best


def test_the_logistic_loss_does_not_overflow():
    loss = mlreg.get("logistic-loss")
    assert loss.value(1, [-1000, 1000]).tolist() == [1000, 0]
    assert loss.slope(1, [-1000, 1000]).tolist() == [-1, 0]


def test_a_margin_loss_refuses_labels_of_0_and_1():
    with pytest.raises(mlreg.InputError, match=r"-1 and \+1"):
        mlreg.get("hinge-loss").value([0, 1], [0.5, 0.5])

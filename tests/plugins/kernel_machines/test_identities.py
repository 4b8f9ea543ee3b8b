"""The representer identity, leave-one-out in closed form, and three names for one fit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlreg
from mlreg_plugins.toolkit.score_functions import KernelExpansion
from support import PSD_KERNELS, certificate, column, measured, noisy, ran

kernels, prices = st.sampled_from(PSD_KERNELS), st.sampled_from([0.01, 1, 100])


@given(measured(), st.sampled_from(["gaussian", "laplacian"]), st.integers(0, 99))
def test_every_interpolant_has_the_least_norm_plus_its_distance(data, name, seed):
    X, first = np.unique(data[0], axis=0, return_index=True)
    y, rng, kernel = data[1][first], np.random.default_rng(seed), mlreg.get(name, gamma=0.7)
    run = ran("interpolation", mlreg.Regression(X, y), kernel=kernel)
    assert certificate(run, "representer").status == "holds"

    Z = np.vstack([X, rng.uniform(-3, 3, (4, X.shape[1]))])  # g has four more centres
    K, n, extra = kernel.tile(Z, Z), len(X), rng.normal(size=4)
    g = np.r_[np.linalg.solve(K[:n, :n], y - K[:n, n:] @ extra), extra]
    f = np.r_[run.model.solutions[0].alpha(n), np.zeros(4)]
    assert f @ K @ f == pytest.approx(y @ np.linalg.solve(K[:n, :n], y))
    norms = {"norm": np.sqrt(f @ K @ f), "distance": np.sqrt((g - f) @ K @ (g - f))}
    assert mlreg.get("representer", **norms).limit() == pytest.approx(np.sqrt(g @ K @ g))

    # Witness: g passes through every row too, and is not certified.
    function = KernelExpansion(kernel=kernel, centres=Z, weights=g, bias=0.0)
    assert function(X) == pytest.approx(y, abs=1e-8)
    forged = replace(run.model, solutions=(replace(run.model.solutions[0], function=function),))
    assert certificate(replace(run, model=forged), "representer").status == "violated"


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_witness_an_interpolant_of_other_targets_is_rejected(unit):
    X, y = noisy(30)
    run = ran("interpolation", mlreg.Regression(X, y * unit))
    assert certificate(run, "representer").status == "holds"
    other = replace(run, train=mlreg.Regression(X, y * unit * 1.00001))
    assert certificate(other, "representer").status == "violated"


@pytest.mark.parametrize("id", ["kernel-ridge", "gaussian-process", "interpolation"])
def test_witness_a_hyperplane_with_a_part_that_no_row_sees_is_rejected(id):
    X = noisy(5, 9)[0]
    run = ran(id, mlreg.Regression(X, X[:, 0] * 9 + X[:, 1]), kernel="linear")
    assert certificate(run, "representer").status == "holds"
    [found], unseen = run.model.solutions, np.linalg.svd(X)[2][-1]
    w = found.function.weights
    function = replace(found.function, weights=w + 0.01 * np.linalg.norm(w) * unseen)
    forged = replace(run.model, solutions=(replace(found, function=function),))
    assert forged.predict(X) == pytest.approx(run.model.predict(X))
    assert certificate(replace(run, model=forged), "representer").observed == pytest.approx(
        1e-4, 1e-3
    )


@given(measured(), kernels, prices, st.booleans(), st.booleans())
@settings(max_examples=40)
def test_leave_one_out_in_closed_form_equals_n_refits(data, kernel, C, intercept, weighed):
    X, y = data
    rows = mlreg.Regression(X, y, weights=1.0 + np.arange(len(y)) % 3 if weighed else None)
    run = ran("lssvm", rows, kernel=kernel, C=C, fit_intercept=intercept)
    hat, fixed = run.learner.hat(run.model, rows), run.model.learner
    refits = [fixed.fit(rows.take(np.delete(np.arange(len(y)), i))) for i in range(len(y))]
    residuals = y - np.array([model.predict(X)[i] for i, model in enumerate(refits)])
    assert (y - hat.fitted) / (1 - hat.diagonal) == pytest.approx(residuals, abs=1e-7)
    L, R = hat.factors()
    assert L @ R.T @ y == pytest.approx(hat.fitted, abs=1e-8)
    if not weighed:
        assert run.model.summary(rows)["loo_mse"] == pytest.approx(np.mean(residuals**2))


@pytest.mark.parametrize("classes", [2, 4])
def test_leave_one_out_errors_equal_n_refits(classes):
    data = mlreg.Classification(*noisy(60, classes=classes))
    model = ran("lssvm", data, C=30).model
    wrong = [
        model.learner.fit(data.take(np.delete(np.arange(60), i))).predict(data.X)[i] != data.y[i]
        for i in range(60)
    ]
    assert model.summary(data)["loo_error"] == np.mean(wrong)
    assert np.mean(wrong) > data.metrics(model)["error"] + 0.1  # witness: it is no training error


@given(measured(), kernels, prices, st.sampled_from([0.1, 7]))
@settings(max_examples=50)
def test_kernel_ridge_is_the_process_mean_and_the_lssvm_without_bias(data, name, alpha, amplitude):
    (X, y), rows = data, mlreg.Regression(*data)
    kernel, new = mlreg.get(name).adapted(X), X + 0.4
    expected = kernel.tile(new, X) @ np.linalg.solve(kernel.tile(X, X) + alpha * np.eye(len(y)), y)
    for id, own in [
        ("kernel-ridge", {"alpha": alpha}),
        ("kernel-ridge", {"alpha": alpha, "solver": "cg", "tol": 1e-14}),
        ("lssvm", {"C": 1 / alpha, "fit_intercept": False}),
        ("gaussian-process", {"alpha": alpha * amplitude, "amplitude": amplitude, "mean": 0}),
    ]:
        found = ran(id, rows, kernel=kernel, **own).model.predict(new)
        assert found == pytest.approx(expected, abs=1e-5 if "solver" in own else 1e-8)


def test_witness_the_bias_parts_them_and_a_fitted_mean_is_that_bias():
    data, kernel = mlreg.Regression(column(0, 1), [10, 12]), mlreg.get("gaussian", gamma=1)
    far = {
        id: ran(id, data, kernel=kernel, **own).model.predict([[99]])[0]
        for id, own in [("kernel-ridge", {}), ("lssvm", {}), ("gaussian-process", {"alpha": 1})]
    }
    assert far == pytest.approx({"kernel-ridge": 0, "lssvm": 11, "gaussian-process": 11})

from dataclasses import replace

import cvxpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import mlreg
from support import PSD_KERNELS, certificate, column, fitted, labelled, noisy

kernels = st.sampled_from(PSD_KERNELS)


def moved(run, alpha, bias):
    """The run with a model made from another α on all rows."""
    machine, X, y = run.model.machines[0], run.train.X, run.train.signs
    form = {"weights": alpha * y, "centres": X}
    if not hasattr(machine.function, "centres"):
        form = {"weights": (alpha * y) @ X}
    function = replace(machine.function, bias=bias, **form)
    machine = replace(machine, function=function, alpha=alpha, support=np.arange(len(X)))
    return replace(run, model=replace(run.model, machines=(machine,)))


def generic_optimum(K, y, costs):
    values, vectors = np.linalg.eigh(K)
    root = vectors * np.sqrt(values.clip(0))
    alpha = cvxpy.Variable(len(y))
    gain = cvxpy.sum(alpha) - cvxpy.sum_squares((root.T * y) @ alpha) / 2
    problem = cvxpy.Problem(cvxpy.Maximize(gain), [alpha >= 0, alpha <= costs, y @ alpha == 0])
    return problem.solve(cvxpy.CLARABEL)


@given(labelled(), kernels, st.sampled_from([0.01, 1, 100]), st.integers(0, 99), st.floats(-3, 3))
def test_weak_duality_at_random_feasible_points(data, kernel, C, seed, bias):
    run, y = fitted("svm", *data, kernel=kernel, C=C), data[1]
    alpha = np.random.default_rng(seed).uniform(0, C, len(y))
    totals = np.array([alpha[y < 0].sum(), alpha[y > 0].sum()])
    alpha *= totals.min() / totals[(y > 0).astype(int)]
    other = moved(run, alpha, bias).objectives
    assert np.isfinite([other.primal, other.dual]).all()
    assert max(other.dual, run.objectives.dual) <= min(other.primal, run.objectives.primal) + 1e-9


@given(labelled(30), kernels, st.sampled_from([1e-6, 0.1, 1, 1e3, 1e6]))
@settings(max_examples=300)
def test_strong_duality_with_repeats_and_extreme_c(data, kernel, C):
    run = fitted("svm", *data, kernel=kernel, C=C)
    assert run.model.converged
    assert certificate(run, "duality-gap").status == "holds"


@given(labelled(), kernels, st.sampled_from([0.1, 1, 10]), st.integers(0, 99))
@settings(max_examples=60)
def test_the_optimum_is_a_generic_solvers(data, kernel, C, seed):
    X, y = data
    weights = np.random.default_rng(seed).uniform(0.2, 2, len(y))
    run = fitted("svm", X, y, weights, kernel=kernel, C=C, tol=1e-8)
    optimum = generic_optimum(run.model.kernel.tile(X, X), y, C * weights)
    assert run.objectives[:2] == pytest.approx((optimum, optimum), rel=1e-6, abs=1e-7)


@given(labelled())
def test_a_hard_margin_is_found_exactly_when_there_is_one(data):
    X, y = data
    lifted = y[:, None] * np.column_stack([X, np.ones(len(y))])
    if linprog([0] * lifted.shape[1], -lifted, -np.ones(len(y)), bounds=(None, None)).success:
        run = fitted("svm", X, y, kernel="linear", C="inf", tol=1e-9)
        [machine] = run.model.machines
        assert certificate(run, "duality-gap").status == "holds"
        assert (y * machine.scores(X)).min() == pytest.approx(1)
        assert machine.alpha.sum() == pytest.approx(np.sum(machine.function.weights**2))
    else:
        with pytest.raises(mlreg.InputError, match="No margin separates"):
            fitted("svm", X, y, kernel="linear", C="inf")


@pytest.mark.parametrize(
    ("C", "w", "P"), [(0.5, 1, 0.5), (9, 1, 0.5), ("inf", 1, 0.5), (0.25, 0.5, 3 / 8)]
)
def test_worked_values(C, w, P):
    run = fitted("svm", column(-1, 1), [-1, 1], kernel="linear", C=C)
    assert run.model.summary(run.train)["coefficients"] == {"x1": pytest.approx(w)}
    assert run.model.summary(run.train)["intercept"] == pytest.approx(0)
    assert run.objectives[:2] == pytest.approx((P, P))


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda alpha, bias: (alpha, bias + 0.3),
        lambda alpha, bias: (alpha * 0.8, bias),
        lambda alpha, bias: (alpha * 1.0001, bias),  # out of the box
        lambda alpha, bias: (alpha - 1e-6 * (np.arange(len(alpha)) == alpha.argmax()), bias),
    ],
)
def test_witness_a_perturbed_solution_is_rejected(kernel, damage):
    run = fitted("svm", *noisy(80), kernel=kernel)
    [machine], alpha = run.model.machines, np.zeros(80)
    alpha[machine.support] = machine.alpha
    assert certificate(moved(run, alpha, machine.function.bias), "duality-gap").status == "holds"
    forged = moved(run, *damage(alpha, machine.function.bias))
    assert certificate(forged, "duality-gap").status == "violated"


def test_a_model_is_not_certified_on_other_rows():
    run = replace(fitted("svm", *noisy(80)), train=mlreg.Classification(*noisy(80, seed=1)))
    assert certificate(run, "duality-gap").status == "violated"


def test_an_indefinite_kernel_voids_it():
    found = certificate(fitted("svm", *noisy(50), kernel="sigmoid"), "duality-gap")
    assert found.status == "not-applicable"
    assert "not positive semidefinite" in found.claim

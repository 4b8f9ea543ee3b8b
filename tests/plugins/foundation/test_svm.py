import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mlreg
from mlreg.runtime.progress import doing
from support import certificate, column, fitted, noisy


class Cauchy(mlreg.Kernel, id="cauchy"):
    psd = True

    def tile(self, A, B):
        return 1 / (1 + (A**2).sum(1)[:, None] + (B**2).sum(1) - 2 * A @ B.T)


def test_large_units():
    y = np.array([-1, -1, 1, -1, 1, 1])
    run = fitted("svm", column(*range(1, 7)) * 1e5, y, kernel="linear")
    f = run.model.machines[0].function
    assert run.model.converged
    assert (f.weights[0], f.bias) == pytest.approx((6.6667e-6, -7 / 3), rel=1e-4)
    assert np.maximum(0, 1 - y * f(run.train.X)).sum() == pytest.approx(8 / 3, rel=1e-5)


@pytest.mark.parametrize("others", [[], [0.0, 1.0]])
def test_the_gaussian_kernel_survives_large_offsets(others):
    X, kernel = (
        column(*(1_700_000_000 + np.array([0, 3, 10])), *others),
        mlreg.get("gaussian", gamma=0.1),
    )
    for tile in kernel.tile, kernel.rough_tile:
        assert tile(X[:1], X)[0, :3] == pytest.approx([1, 0.406570, 4.53999e-5], rel=3e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian", "linear"])
def test_an_offset_changes_nothing(kernel):
    X, y = noisy(200)
    near, far = (fitted("svm", X + shift, y, kernel=kernel, tol=1e-6) for shift in (0, 1e7))
    assert far.model.scores(X + 1e7) == pytest.approx(near.model.scores(X), abs=1e-4)
    assert certificate(far, "duality-gap").status == "holds"


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_default_kernel_follows_the_units(unit):
    X, y = noisy(200)
    plain, scaled = (fitted("svm", X * u, y, tol=1e-8).model.scores(X * u) for u in (1, unit))
    assert scaled == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize(("n", "C"), [(600, 1e6), (5000, 0.01), (5000, 1e4)])
def test_ill_conditioned_linear_problems_are_solved(n, C):
    X, y = noisy(n, 20)
    run = fitted("svm", X * np.geomspace(0.01, 100, 20), y, kernel="linear", C=C)
    assert run.model.converged
    assert certificate(run, "duality-gap").status == "holds"


def test_a_kernel_in_plain_numpy_needs_no_square_matrix():
    X, y = noisy(8000)
    fitted("svm", X[:50], y[:50], kernel=Cauchy())  # the compiler's memory is not the fit's
    tracemalloc.start()
    run = fitted("svm", X, y, kernel=Cauchy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert certificate(run, "duality-gap").status == "holds"
    assert peak < len(X) ** 2 * 4 / 2


def test_probabilities_never_contradict_the_label():
    model = fitted("svm", column(1, 2, 3, 4), [0, 0, 1, 1], probability=True).model
    grid = column(*np.linspace(-3, 8, 50))
    assert (model.probabilities(grid).argmax(axis=1) == model.predict(grid)).all()
    with pytest.raises(mlreg.InputError, match="two rows of each class"):
        fitted("svm", column(1, 2, 3), [0, 0, 1], probability=True)


@pytest.mark.parametrize("labels", [[0.2, 0.7], ["b", "a"], [True, False], [10**17, 10**17 + 1]])
def test_labels_come_back_as_given(labels):
    y = [labels[0]] * 2 + [labels[1]] * 2
    predicted = fitted("svm", column(1, 2, 8, 9), y).model.predict(column(1, 9)).tolist()
    assert predicted == labels
    assert type(predicted[0]) is type(labels[0])


def test_a_whole_weight_is_as_many_copies():
    X, y = noisy(60)
    weights, settings = np.arange(60) % 3, {"kernel.gamma": 0.2, "tol": 1e-9}
    weighted = fitted("svm", X, y, weights, **settings)
    copied = fitted("svm", X.repeat(weights, 0), y.repeat(weights), **settings)
    assert weighted.model.scores(X) == pytest.approx(copied.model.scores(X), abs=1e-6)
    assert weighted.objectives.primal == pytest.approx(copied.objectives.primal)


def test_renaming_the_classes_changes_no_prediction():
    (X, y), new = noisy(200, classes=5), noisy(3000, seed=1)[0]
    one, other = (fitted("svm", X, labels, tol=1e-8).model.predict(new) for labels in (y, 4 - y))
    assert (one == 4 - other).all()


def test_a_fit_that_stops_early_says_so():
    run = fitted("svm", *noisy(500), max_iter=5)
    found = certificate(run, "duality-gap")
    assert not run.model.converged
    assert "max_iter" in run.model.notes[0]
    assert (found.status, found.observed > found.limit) == ("vacuous", True)


def test_an_overflowing_kernel_is_named():
    X, y = noisy(30)
    with pytest.raises(mlreg.InputError, match="overflow"):
        fitted("svm", X * 1e100, y, kernel=mlreg.get("polynomial", gamma=1))


def test_the_answer_does_not_depend_on_threads():
    X, y = noisy(4000, 20)
    with mlreg.threads(1):
        alone = fitted("svm", X, y).model.scores(X)
    with ThreadPoolExecutor(3) as pool:
        for scores in pool.map(lambda _: fitted("svm", X, y).model.scores(X), range(3)):
            assert np.array_equal(scores, alone)


def test_the_model_owns_its_arrays_and_the_data_is_not_copied():
    X, y = noisy(50)
    run = fitted("svm", X, y)
    centres = run.model.machines[0].function.centres
    assert np.shares_memory(run.train.X, X)
    assert X.flags.writeable
    assert not (centres.flags.writeable or np.shares_memory(centres, X))


def test_a_path_goes_on_after_a_fit_that_had_no_time():
    data = mlreg.Classification(np.arange(6.0)[:, None], np.arange(6) % 2)
    line = [mlreg.get("svm", C=C) for C in (1, 10)]
    with doing("Fitting", max_seconds=0):
        assert [model.converged for model in line[0].path(data, line)] == [False, False]

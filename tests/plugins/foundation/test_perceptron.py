import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlreg
from support import certificate, column, fitted, labelled, noisy

INNER_PRODUCT = mlreg.get("polynomial", degree=1, gamma=1, coef0=0)


@given(labelled(), st.booleans(), st.booleans(), st.booleans())
def test_the_kernel_form_repeats_the_primal_run(data, averaged, intercept, shuffle):
    settings = {"averaged": averaged, "fit_intercept": intercept, "shuffle": shuffle, "epochs": 5}
    primal = fitted("perceptron", *data, **settings).model
    dual = fitted("perceptron", *data, kernel=INNER_PRODUCT, **settings).model
    assert dual.machines[0].mistakes.tolist() == primal.machines[0].mistakes.tolist()
    assert dual.scores(data[0]) == pytest.approx(primal.scores(data[0]))


def test_the_kernel_form_across_blocks():
    X, y = noisy(1500)
    runs = (
        fitted("perceptron", X.round(), y, kernel=k, epochs=3) for k in ("linear", INNER_PRODUCT)
    )
    primal, dual = (run.model.scores(X.round()) for run in runs)
    assert np.array_equal(primal, dual)


def test_convergence_is_never_claimed_falsely():
    X, y = column(10, 11), [-1, 1]
    assert not fitted("perceptron", X, y).model.converged
    patient = fitted("perceptron", X, y, epochs=10_000).model
    assert patient.converged
    assert patient.predict(X).tolist() == y


@pytest.mark.parametrize("kernel", ["linear", mlreg.get("gaussian", gamma=0.3)])
@pytest.mark.parametrize("averaged", [False, True])
def test_updates_in_pieces_equal_one_pass(kernel, averaged):
    X, y = noisy(120, classes=3)
    whole = fitted("perceptron", X, y, kernel=kernel, averaged=averaged, epochs=1)
    model = whole.learner.fit(mlreg.Classification(X[:40], y[:40]))
    for rows in slice(40, 41), slice(41, 120):
        model = whole.learner.update(model, mlreg.Classification(X[rows], y[rows]))
    assert model.scores(X) == pytest.approx(whole.model.scores(X))
    last = mlreg.Run(whole.learner, model, mlreg.Classification(X[41:], y[41:]))
    assert certificate(last, "mistake-bound").status == "not-applicable"


def test_an_update_refuses_a_new_class():
    run = fitted("perceptron", *noisy(30))
    with pytest.raises(mlreg.InputError, match="class 7"):
        run.learner.update(run.model, mlreg.Classification(np.ones((1, 5)), [7]))


def test_the_last_step_is_the_fit():
    X, y = noisy(60, classes=3)
    run = fitted("perceptron", X, y, epochs=4, shuffle=True)
    steps = list(run.learner.steps(run.train))
    assert len(steps) == 4
    assert np.array_equal(steps[-1].scores(X), run.model.scores(X))


def test_weights_are_refused_not_ignored():
    with pytest.raises(mlreg.InputError, match="cannot use row weights"):
        fitted("perceptron", *noisy(30), np.ones(30))


def test_rows_sorted_by_class_are_pointed_out():
    X, y = noisy(200)
    model = fitted("perceptron", X[y.argsort()], np.sort(y)).model
    assert "shuffle=true" in model.notes[-1]

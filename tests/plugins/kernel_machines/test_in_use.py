import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg.runtime.progress import doing
from support import certificate, column, noisy, ran

REGRESSORS = ["lssvm", "svr", "kernel-ridge", "gaussian-process", "interpolation", "kernel-machine"]


def curve(n=60, p=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, np.sin(2 * X[:, 0]) + 0.2 * rng.normal(size=n)


def proved(run):
    found = {each.status for each in mlreg.certify(run) if each.kind != "risk"}
    return run.model.converged and found == {"holds"}


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("id", REGRESSORS)
def test_the_targets_units_change_nothing(id, unit):
    X, y = curve()
    plain, scaled = (ran(id, mlreg.Regression(X, y * factor)) for factor in (1, unit))
    assert proved(scaled)
    assert scaled.model.predict(X + 0.1) / unit == pytest.approx(
        plain.model.predict(X + 0.1), abs=1e-5
    )


@pytest.mark.parametrize("id", ["lssvm", "svr", "gaussian-process", "kernel-machine"])
def test_an_intercept_takes_up_an_offset(id):
    X, y = curve()
    plain, shifted = (ran(id, mlreg.Regression(X, y + offset)) for offset in (0, 1e9))
    assert proved(shifted)
    assert shifted.model.predict(X) - 1e9 == pytest.approx(plain.model.predict(X), abs=1e-4)
    constant = ran(id, mlreg.Regression(X, np.full(len(X), 0.1)))
    assert proved(constant) and set(constant.model.predict(X + 1)) == {0.1}


def test_kernel_ridge_warns_of_an_offset():
    X, y = curve()
    assert not ran("kernel-ridge", mlreg.Regression(X, y)).model.notes
    assert "no intercept" in ran("kernel-ridge", mlreg.Regression(X, y + 100)).model.notes[0]


@pytest.mark.parametrize("id", REGRESSORS)
def test_more_columns_than_rows_with_coefficients_in_the_files_units(id):
    X, y = curve(15, 40)
    frame = pd.DataFrame(X * np.arange(1, 41) + 100).add_prefix("c")
    y -= y.mean() * (id == "interpolation")  # no sum of centred columns has another mean
    result = mlreg.run(mlreg.get(id, kernel="linear"), frame.assign(y=y), target="y", holdout=0)
    by_hand = frame @ pd.Series(result.summary["coefficients"]) + result.summary["intercept"]
    assert result.predict(frame) == pytest.approx(by_hand.to_numpy())
    assert result.converged


def test_interpolation_takes_the_mean_at_a_repeated_input_and_says_so():
    run = ran("interpolation", mlreg.Regression(column(2, 0, 1, 0, 2), [5, 1, 7, 2, 5]))
    assert run.model.predict(column(0, 1, 2)) == pytest.approx([1.5, 7, 5])
    assert proved(run) and "their means" in run.model.notes[0]
    assert not ran("interpolation", mlreg.Regression(column(2, 0, 2), [5, 1, 5])).model.notes


def test_a_singular_kernel_interpolates_what_it_can_and_names_the_cause_otherwise():
    X, y = curve()
    model = ran("interpolation", mlreg.Regression(X, X @ [2, -1]), kernel="linear").model
    assert model.solutions[0].function.weights == pytest.approx([2, -1])
    with pytest.raises(mlreg.InputError, match="60 distinct rows has rank 2 "):
        ran("interpolation", mlreg.Regression(X, y), kernel="linear")


@pytest.mark.parametrize("power", range(8, 22, 2))
@pytest.mark.parametrize("id", ["lssvm", "gaussian-process"])
def test_too_little_regularisation_is_never_passed_off_as_a_fit(id, power):
    X, y = curve(200, 1)
    own = {"C": 10.0**power} if id == "lssvm" else {"alpha": 10.0**-power, "amplitude": 1}
    try:
        run = ran(id, mlreg.Regression(X, y), **own, **{"kernel.gamma": 0.5})
    except mlreg.InputError as refusal:
        assert "singular" in str(refusal) and power > 12
    else:
        assert proved(run) if power == 8 else power == 10 or "float64" in run.model.notes[0]
        assert "violated" not in {each.status for each in mlreg.certify(run)}


def test_a_process_without_noise_says_so_and_interpolates():
    X = np.linspace(0, 3, 30)[:, None]
    model = ran("gaussian-process", mlreg.Regression(X, np.sin(X[:, 0]))).model
    assert "no noise" in model.notes[0]
    assert model.predict(X[:-1] + 0.05) == pytest.approx(np.sin(X[:-1, 0] + 0.05), abs=1e-4)


def test_the_default_bands_cover_about_95_in_100_new_rows():
    X, y = curve(2300, 1)
    low, high = ran("gaussian-process", mlreg.Regression(X[:300], y[:300])).model.interval(X[300:])
    assert 0.92 < np.mean((low < y[300:]) & (y[300:] < high)) < 0.98


@pytest.mark.parametrize("id", [*REGRESSORS, "one-class-svm"])
def test_an_indefinite_kernel_gets_no_certificate_or_a_refusal(id):
    X, y = curve(200)
    data = mlreg.Points(X) if id == "one-class-svm" else mlreg.Regression(X, y)
    if id in ("svr", "one-class-svm"):
        found = mlreg.certify(ran(id, data, kernel="sigmoid"))
        assert {each.status for each in found} == {"not-applicable"}
    else:
        with pytest.raises(mlreg.InputError, match="not positive semidefinite"):
            ran(id, data, kernel="sigmoid")


class Undeclared(mlreg.Kernel, id="undeclared"):
    def tile(self, A, B):
        return 1 / (1 + np.square(A[:, None] - B).sum(axis=2))


class LogCosh(mlreg.Loss, id="log-cosh"):
    convex = True

    @staticmethod
    @mlreg.jit
    def at(y: float, f: float, theta: mlreg.Floats) -> tuple[float, float]:
        r = abs(f - y)
        return r + math.log1p(math.exp(-2 * r)) - math.log(2), math.tanh(f - y)


@pytest.mark.parametrize("id", REGRESSORS)
def test_a_strangers_kernel_fits_but_earns_no_certificate_until_it_claims_one(id):
    run = ran(id, data := mlreg.Regression(*curve()), kernel=Undeclared())
    assert run.model.converged and data.cost(run.model) < data.cost(data.baseline()) / 2
    assert certificate(run, "representer").status == "not-applicable"


def test_a_strangers_loss_is_solved_and_unfit_ones_are_refused():
    data = mlreg.Regression(*curve())
    run = ran("kernel-machine", data, loss=LogCosh(), C=10)
    assert proved(run)
    pull = 10 * np.tanh(data.y - run.model.predict(data.X))
    assert run.model.solutions[0].function.weights == pytest.approx(pull, abs=1e-6)
    for loss, cause in ("zero-one-loss", "not convex"), ("hinge-loss", "is for classes"):
        with pytest.raises(mlreg.InputError, match=cause):
            ran("kernel-machine", data, loss=loss)


@pytest.mark.parametrize(
    ("id", "own", "way_out"),
    [
        ("lssvm", {"solver": "cholesky"}, "solver=cg"),
        ("kernel-ridge", {"solver": "cholesky"}, "solver=cg"),
        ("gaussian-process", {}, "lssvm"),
        ("interpolation", {}, "kernel-ridge"),
        ("kernel-machine", {}, "svr"),
    ],
)
def test_too_many_rows_are_refused_before_allocating(id, own, way_out):
    data = mlreg.Regression(*curve(50_000))
    ran(id, data.thinned(10))  # imports are not the fit's memory
    tracemalloc.start()
    try:
        with pytest.raises(mlreg.InputError, match=f"50,000 rows would need [46]0.0 GB.*{way_out}"):
            ran(id, data, **own)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("id", "own"),
    [("lssvm", {"solver": "cg"}), ("svr", {}), ("kernel-machine", {}), ("gaussian-process", {})],
)
def test_a_time_limit_gives_an_honest_model(id, own):
    with doing("Fitting", 0):
        run = ran(id, mlreg.Regression(*curve(150)), **own)
    assert not run.model.converged and "time limit" in run.model.notes[0]
    assert "violated" not in {each.status for each in mlreg.certify(run)}


@pytest.mark.parametrize(
    "criterion", ["cv", "loo", "gcv", "aic", "bic", "mdl", "evidence", "loss-rank"]
)
@pytest.mark.parametrize("id", ["lssvm", "kernel-ridge", "gaussian-process"])
def test_every_criterion_rejects_a_kernel_that_is_too_flat(id, criterion):
    X, y = curve(50, 1)
    frame, grid = pd.DataFrame({"x": X[:, 0], "y": y}), {"kernel.gamma": [1e-5, 1]}
    learner = mlreg.get(id, alpha=0.1, amplitude=1) if id == "gaussian-process" else id
    result = mlreg.run(learner, frame, target="y", criterion=criterion, grid=grid)
    assert result.tuning.chosen == {"kernel.gamma": 1}


def test_tuning_leaves_a_process_to_its_evidence():
    plain, tuned = (
        mlreg.run("gaussian-process", mlreg.get("wave", rows=80), tune=t) for t in (False, True)
    )
    assert tuned.summary == plain.summary


def test_a_saved_process_holds_no_matrix_and_keeps_its_bands(tmp_path):
    result = mlreg.run("gaussian-process", "wave")
    bands = result.model.interval(column(0, 1))
    result.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 30_000
    assert mlreg.load(tmp_path / "m").model.interval(column(0, 1)) == pytest.approx(bands)


def test_the_strangest_row_is_named_with_its_column(cli):
    frame = pd.DataFrame(noisy(200, 3)[0] * [1, 100, 5], columns=["age", "amount", "calls"])
    frame.loc[41, "amount"] = 900
    frame.to_csv("rows.csv", index=False)
    found = cli("run", "one-class-svm", "rows.csv", "--json", "--predictions", "out.csv")
    first = {
        name: next(iter(row.items()))
        for name, row in found["model"]["strangest_training_rows"].items()
    }
    assert first["most unusual column"] == ("row 43", "amount")  # the header is row 1
    assert first["its value"][1] == pytest.approx(900)
    out = pd.read_csv("out.csv")
    assert out.outlier_score.argmax() == 41
    assert list(out.prediction == "outlier") == list(out.outlier_score > 0)


def test_rows_around_the_origin_have_no_linear_one_class_boundary():
    with pytest.raises(mlreg.InputError, match="surround the origin"):
        ran("one-class-svm", mlreg.Points(noisy(100)[0] + 0.1), kernel="linear")


@pytest.mark.parametrize("criterion", ["aic", "bic", "mdl"])
@pytest.mark.parametrize("id", ["lssvm", "kernel-ridge"])
def test_a_likelihood_does_not_choose_to_interpolate_noise(id, criterion):
    rng = np.random.default_rng(0)
    frame = {f"x{j}": rng.normal(size=120) for j in range(6)}
    frame["y"] = frame["x0"] + 0.2 * rng.normal(size=120)
    result = mlreg.run(id, frame, target="y", criterion=criterion)
    assert result.metrics["test"]["mse"] < 3 * 0.2**2
    assert "more than half of the rows" in " ".join(result.notes)


@pytest.mark.parametrize("loss", ["absolute-loss", "huber-loss", "pinball-loss"])
@pytest.mark.parametrize("id", ["kernel-machine", "sgd"])
def test_the_usual_penalty_follows_the_targets_units(id, loss):
    x = np.random.default_rng(0).normal(size=(80, 1))
    model = ran(id, mlreg.Regression(x, 3e5 + 1e5 * x[:, 0]), loss=loss).model
    assert model.predict([[-1], [1]]) == pytest.approx([2e5, 4e5], rel=0.05)

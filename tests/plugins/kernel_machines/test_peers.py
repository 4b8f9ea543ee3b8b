import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR, OneClassSVM

import mlreg
from support import certificate, noisy, ran, standardised

GAUSSIAN = mlreg.get("gaussian", gamma=0.2)


def made(n, p=5):
    X, y = make_friedman1(n + 50, p, noise=1, random_state=0)
    return standardised(X)[:n], y[:n], standardised(X)[n:]


@pytest.mark.parametrize(("n", "kernel"), [(1100, "rbf"), (300, "linear"), (1100, "linear")])
def test_svr(n, kernel):
    (X, y, new), w = made(n), 1.0 + np.arange(n) % 2
    own = GAUSSIAN if kernel == "rbf" else "linear"
    run = ran("svr", mlreg.Regression(X, y, weights=w), kernel=own, C=2, epsilon=0.5, tol=1e-7)
    peer = SVR(kernel=kernel, gamma=0.2, C=2, epsilon=0.5, tol=1e-6).fit(X, y, w)
    assert run.model.predict(new) == pytest.approx(peer.predict(new), abs=5e-3)
    assert certificate(run, "duality-gap").status == "holds"


@pytest.mark.parametrize("n", [300, 2100])
def test_one_class(n):
    X, _, new = made(n)
    model = ran("one-class-svm", mlreg.Points(X), kernel=GAUSSIAN, nu=0.2, tol=1e-8).model
    peer = OneClassSVM(gamma=0.2, nu=0.2, tol=1e-8).fit(X)
    assert model.scores(new) == pytest.approx(-peer.decision_function(new) / peer.offset_, abs=1e-5)
    assert list(model.predict(new) == "outlier") == list(peer.predict(new) < 0)


@pytest.mark.parametrize(("solver", "close"), [("cholesky", 1e-9), ("cg", 1e-5)])
def test_kernel_ridge(solver, close):
    (X, y, new), w = made(900), np.arange(900) % 4 * 1.0
    data = mlreg.Regression(X, y, weights=w)
    run = ran("kernel-ridge", data, kernel=GAUSSIAN, alpha=0.3, solver=solver, tol=1e-13)
    peer = KernelRidge(kernel="rbf", gamma=0.2, alpha=0.3).fit(X, y, w)
    assert run.model.predict(new) == pytest.approx(peer.predict(new), abs=close)
    objective = w @ (y - peer.predict(X)) ** 2 + 0.3 * peer.dual_coef_ @ peer.predict(X)
    assert run.objectives.primal == pytest.approx(objective)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_lssvm_solves_the_bordered_system(solver):
    X, y, new = made(900)
    H, ones = rbf_kernel(X, gamma=0.2) + np.eye(900) / 50, np.ones((900, 1))
    *beta, b = np.linalg.solve(np.block([[H, ones], [ones.T, 0]]), np.r_[y, 0])
    run = ran("lssvm", mlreg.Regression(X, y), kernel=GAUSSIAN, C=50, solver=solver, tol=1e-12)
    assert run.model.converged
    assert run.model.predict(new) == pytest.approx(rbf_kernel(new, X, 0.2) @ beta + b, abs=1e-4)


@pytest.mark.parametrize(("rough", "close"), [(False, 1e-11), (True, 1e-3)])
def test_a_product_of_many_rows_with_themselves(rough, close):
    X, v = noisy(4321, 3)[0], np.sin(np.arange(4321))
    X[[7, 8, 4000]] += 1e4  # too far from the others to be lifted with them
    X[8] = X[7] + 0.5
    expected = np.concatenate(
        [np.exp(-0.2 * cdist(A, X, "sqeuclidean")) @ v for A in np.split(X, 29)]
    )
    assert GAUSSIAN.times(X, X, v, rough=rough) == pytest.approx(expected, abs=close)


@pytest.mark.parametrize("shape", [(200, 5), (20, 300)])
def test_linear_lssvm_is_ridge(shape):
    X, labels = noisy(*shape, classes=3)
    X, y = X + 1000, X[:, 0] + labels
    model, peer = (
        ran("lssvm", mlreg.Regression(X, y), kernel="linear", C=0.5).model,
        Ridge(2).fit(X, y),
    )
    assert model.solutions[0].function.weights == pytest.approx(peer.coef_)
    assert model.predict(X + 1) == pytest.approx(peer.predict(X + 1))
    model = ran("lssvm", mlreg.Classification(X, labels), kernel="linear", C=0.5).model
    assert model.scores(X) == pytest.approx(RidgeClassifier(2).fit(X, labels).decision_function(X))


def test_the_kernel_machine_is_the_svm_logistic_and_quantile_regression():
    X, y = noisy(200)
    data, settings = mlreg.Classification(X, y), {"C": 3, "tol": 1e-10}
    model = ran("kernel-machine", data, kernel=GAUSSIAN, loss="hinge-loss", **settings).model
    peer = SVC(gamma=0.2, **settings).fit(X, y)
    assert model.scores(X) == pytest.approx(peer.decision_function(X), abs=1e-4)
    assert model.summary(data)["n_support"] == len(peer.support_)
    model = ran("kernel-machine", data, kernel="linear", **settings).model
    peer = LogisticRegression(**settings).fit(X, y)
    assert model.scores(X) == pytest.approx(peer.decision_function(X), abs=1e-4)
    X, y, new = made(201)
    loss = mlreg.get("pinball-loss", quantile=0.8)
    model = ran("kernel-machine", mlreg.Regression(X, y), kernel="linear", loss=loss, C=1e4).model
    peer = QuantileRegressor(quantile=0.8, alpha=0).fit(X, y)
    assert model.predict(new) == pytest.approx(peer.predict(new), abs=1e-3)


def test_interpolation():
    X, y, new = made(100)
    peer = RBFInterpolator(X, y, kernel="gaussian", epsilon=0.2**0.5, degree=-1)
    model = ran("interpolation", mlreg.Regression(X, y), kernel=GAUSSIAN).model
    assert model.predict(new) == pytest.approx(peer(new))


def test_the_process_on_mcycle_from_the_command_line(cli, shared):
    given = ["kernel.gamma=0.02", "amplitude=2000", "alpha=500", "mean=0"]
    words = ["--target", "accel", "--holdout", 0, "--scale", "none", "--save", "m", "--json"]
    words += [word for setting in given for word in ("--set", setting)]
    found = cli("run", "gaussian-process", shared("mcycle"), *words)
    assert found["model"]["log_evidence"] == pytest.approx(-621.203397, abs=5e-7)
    means = mlreg.load("m").predict(pd.DataFrame({"times": [10, 20, 30]}))
    assert means == pytest.approx([1.866192, -114.771295, 30.842211], abs=5e-7)


@pytest.mark.parametrize(
    "fixed", [{}, {"alpha": 2.0}, {"amplitude": 50.0}, {"alpha": 2.0, "amplitude": 50.0}]
)
def test_the_evidence_is_maximised_and_the_bands_are_the_posteriors(fixed):
    X, y, new = made(120)

    def part(kind, name):
        return kind(fixed[name], "fixed") if name in fixed else kind(10.0)

    prior = part(ConstantKernel, "amplitude") * RBF(3.0) + part(WhiteKernel, "alpha")
    peer = GaussianProcessRegressor(prior).fit(X, y)
    model = ran("gaussian-process", mlreg.Regression(X, y), mean=0, **fixed).model
    assert model.converged
    assert model.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-4)
    mean, deviation = peer.predict(new, return_std=True)
    assert model.interval(new) == pytest.approx(
        mean + np.outer([-1, 1], 1.959964 * deviation), 1e-3, 1e-2
    )


def test_a_fitted_mean_widens_the_bands_as_a_flat_prior_on_it_does():
    X, y, new = made(40)
    model = ran(
        "gaussian-process", mlreg.Regression(X, y), kernel=GAUSSIAN, alpha=1, amplitude=9
    ).model
    prior = ConstantKernel(9) * RBF(0.4**-0.5) + ConstantKernel(1e7)
    peer = GaussianProcessRegressor(prior, alpha=1, optimizer=None).fit(X, y)
    mean, deviation = peer.predict(3 * new, return_std=True)
    assert model.predict(3 * new) == pytest.approx(mean, 1e-5)
    assert model.variances(3 * new) == pytest.approx(deviation**2, 1e-5)


def test_the_lssvms_evidence_is_the_best_normal_density():
    X, y, _ = made(30)
    run, H = ran("lssvm", mlreg.Regression(X, y), kernel=GAUSSIAN, C=4), rbf_kernel(X, gamma=0.2)
    H += np.eye(30) / 4
    best = minimize(lambda v: -multivariate_normal.logpdf(y - v[0], cov=np.exp(v[1]) * H), [14, 3])
    assert run.learner.log_evidence(run.model, run.train) == pytest.approx(-best.fun)

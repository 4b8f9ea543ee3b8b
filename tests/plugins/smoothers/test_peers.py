import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from scipy.interpolate import BSpline, make_smoothing_spline
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from statsmodels.nonparametric.kernel_regression import KernelReg

import mlreg
from mlreg import Classification
from smoothing import smoothed, wavy
from support import certificate, noisy, standardised


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("p", [2, 20], ids=["tree", "products"])
@pytest.mark.parametrize("k", [1, 7, 90])
def test_neighbours_agree_with_scikit_learn(p, k, weights):
    X, y = noisy(1500, p, classes=3)
    new, X, y = X[:300], X[300:], y[300:]
    votes = mlreg.get("knn", n_neighbors=k, weights=weights).fit(Classification(X, y))
    peer = KNeighborsClassifier(k, weights=weights).fit(X, y)
    assert votes.probabilities(new) == pytest.approx(peer.predict_proba(new), abs=1e-11)
    assert (votes.predict(new) == peer.predict(new)).all()
    means = mlreg.get("knn", n_neighbors=k, weights=weights).fit(mlreg.Regression(X, X[:, 0]))
    peer = KNeighborsRegressor(k, weights=weights).fit(X, X[:, 0])
    assert means.predict(new) == pytest.approx(peer.predict(new), abs=1e-11)


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("degree", [0, 1])
def test_kernel_regression_agrees_with_statsmodels(degree, p):
    (X, y), (new, _) = wavy(150, p), wavy(20, p, seed=1)
    model = smoothed("kernel-regression", X, y, bandwidth=0.2, degree=degree).model
    peer = KernelReg(y, X, "c" * p, ["lc", "ll"][degree], bw=[0.2] * p)
    assert model.predict(new) == pytest.approx(peer.fit(new)[0], abs=1e-8)


def test_the_chosen_bandwidth_is_statsmodels_leave_one_out_choice():
    X, y = wavy(80)
    [theirs] = KernelReg(y, X, "c", "ll", bw="cv_ls").bw
    assert smoothed("kernel-regression", X, y).model.bandwidth == pytest.approx(theirs, rel=0.1)


def test_the_spline_agrees_with_scipy():
    x = np.linspace(0, 30, 100) + np.random.default_rng(0).uniform(0, 0.2, 100)
    y, w = np.sin(x / 2) + wavy(100)[1], np.linspace(0.5, 2, 100)
    along = np.linspace(x[0], x[-1], 333)
    model, peer = (
        smoothed("smoothing-spline", x, y, w, alpha=3).model,
        make_smoothing_spline(x, y, w, 3),
    )
    assert model.predict(along[:, None]) == pytest.approx(peer(along), abs=1e-10)
    beyond = peer(x[[0, -1]]) + [-5, 5] * peer(x[[0, -1]], nu=1)
    assert model.predict([[x[0] - 5], [x[-1] + 5]]) == pytest.approx(beyond)
    by_gcv = smoothed("smoothing-spline", x, y).model.predict(x[:, None])
    assert by_gcv == pytest.approx(make_smoothing_spline(x, y)(x), abs=5e-3)


@mpmath.workdps(120)
def reinsch(x, y, alpha):
    """The fitted values from the banded system, by elimination in 120 digits."""
    x, y, alpha = [*map(mpmath.mpf, x)], [*map(mpmath.mpf, y)], mpmath.mpf(alpha)
    h, m = np.diff(x), len(x) - 2
    B = [np.array([1 / h[j], -1 / h[j] - 1 / h[j + 1], 1 / h[j + 1]]) for j in range(m)]
    band = [
        [
            (h[j] + h[j + 1]) / 3 + alpha * (B[j] @ B[j]),
            h[j + 1] / 6 + alpha * (B[j][1:] @ B[j + 1][:2]) if j + 1 < m else 0,
            alpha * B[j][2] * B[j + 2][0] if j + 2 < m else 0,
        ]
        for j in range(m)
    ]
    c = [B[j] @ y[j : j + 3] for j in range(m)] + [0, 0]
    for j in range(m):
        for d in range(1, min(3, m - j)):
            share = band[j][d] / band[j][0]
            c[j + d] -= share * c[j]
            for e in range(d, 3):
                band[j + d][e - d] -= share * band[j][e]
    g = np.array(y)
    for j in reversed(range(m)):
        c[j] = (c[j] - band[j][1] * c[j + 1] - band[j][2] * c[j + 2]) / band[j][0]
        g[j : j + 3] -= B[j] * alpha * c[j]
    return g.astype(float), np.array([0, *c[:-1]], float)


@pytest.mark.parametrize("alpha", [1e-12, 1e-3, 1e8])
def test_the_spline_keeps_its_digits_when_inputs_nearly_tie(alpha):
    X, y = wavy(600)
    x = np.sort(np.r_[X[:400, 0], X[:200, 0] + np.geomspace(1e-15, 1e-6, 200)])
    run = smoothed("smoothing-spline", x, y, alpha=alpha)
    values, curvatures = reinsch(x, y, alpha)
    assert run.model.predict(x[:, None]) == pytest.approx(values, abs=1e-11)
    assert run.model.curvatures == pytest.approx(curvatures, abs=1e-10 * np.abs(curvatures).max())
    assert certificate(run, "duality-gap").status == "holds"


def bending(s, t):
    """The covariance of twice integrated white noise that starts at 0."""
    low, high = np.minimum.outer(s, t), np.maximum.outer(s, t)
    return low**2 * (3 * high - low) / 6


def test_the_splines_bands_and_evidence_are_its_gaussian_processs():
    X, y = wavy(30)
    x, new, alpha = np.sort(X[:, 0]), np.array([0.0, 0.31, 1.4]), 0.01
    run = smoothed("smoothing-spline", x, y, alpha=alpha)

    def prior(s, t):
        return bending(s, t) / alpha + 1e7 * (1 + np.outer(s, t))

    K, k = prior(x, x) + np.eye(30), prior(x, new)
    posterior = np.diag(prior(new, new) - k.T @ np.linalg.solve(K, k))
    assert run.model.variances(new[:, None]) == pytest.approx(run.model.noise**2 * posterior, 1e-4)

    # What the line through the first two rows leaves of the others is free of the flat prior.
    t = (x[2:] - x[0]) / (x[1] - x[0])
    L = np.c_[t - 1, -t, np.eye(28)]
    C = L @ (bending(x, x) / alpha + np.eye(30)) @ L.T
    likeliest = L @ y @ np.linalg.solve(C, L @ y) / 28
    expected = multivariate_normal.logpdf(L @ y, cov=likeliest * C)
    assert run.learner.log_evidence(run.model, run.train) == pytest.approx(expected)


def test_a_gam_of_lines_is_least_squares_with_its_intervals():
    X, y = wavy(60, 3)
    run, peer = smoothed("gam", X * 50, y, alpha="inf"), sm.OLS(y, sm.add_constant(X * 50)).fit()
    summary = run.model.summary(run.train)
    assert [*summary["coefficients"].values()] == pytest.approx(peer.params[1:])
    assert summary["log_likelihood"] == pytest.approx(peer.llf)
    assert pytest.approx(peer.get_prediction().conf_int(obs=True)) == run.model.interval(X * 50).T


@pytest.mark.parametrize("classes", [2, 4])
def test_a_gam_of_lines_is_logistic_regression(classes):
    X, y = noisy(200, 3, classes)
    model = smoothed("gam", X, y, task=Classification, alpha="inf").model
    peer = LogisticRegression(C=1000, tol=1e-12, solver="newton-cholesky").fit(standardised(X), y)
    assert model.probabilities(X) == pytest.approx(peer.predict_proba(standardised(X)), abs=1e-5)


def test_an_unpenalised_gam_is_a_regression_on_b_splines():
    X, y = wavy(200, 2)
    knots = [np.pad(np.quantile(x, [0, 1 / 3, 2 / 3, 1]), 3, "edge") for x in X.T]
    A = np.hstack([BSpline(t, np.eye(6), 3)(x) for x, t in zip(X.T, knots, strict=True)])
    model = smoothed("gam", X, y, alpha=1e-12, pieces=3).model
    assert model.predict(X) == pytest.approx(A @ np.linalg.lstsq(A, y)[0], abs=1e-4)


def test_the_additive_model_on_spam(shared):
    """The book reports 5.5%, with a standard error of 0.6%, against 7.6% for a linear model."""
    result = mlreg.run("gam", shared("spam"), target="spam", split="train")
    assert result.metrics["test"]["error"] == pytest.approx(0.055, abs=0.006)
    assert certificate(result, "duality-gap").status == "holds" and result.converged

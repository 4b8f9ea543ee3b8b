"""Linear regressions against NIST, a textbook, mpmath, statsmodels and scikit-learn."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.interpolate import LSQUnivariateSpline
from scipy.stats import multivariate_normal
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import mlreg
from mlreg import Regression
from support import certificate, standardised

NIST = {
    "intercept": (-3482258.63459582, 890420.383607373),
    "x1": (15.0618722713733, 84.9149257747669),
    "x2": (-0.0358191792925910, 0.0334910077722432),
    "x3": (-2.02022980381683, 0.488399681651699),
    "x4": (-1.03322686717359, 0.214274163161675),
    "x5": (-0.0511041056535807, 0.226073200069370),
    "x6": (1829.15146461355, 455.478499142212),
}


def column(summary, key="coefficients", first="intercept"):
    return np.array([summary[first], *summary[key].values()])


def summary(id, X, y, weights=None, **settings):
    data = Regression(X, y, weights=weights)
    return mlreg.get(id, **settings).fit(data).summary(data)


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1)) + rng.normal(size=p)
    return X, X[:, :3] @ [2, -1, 0.5] + 3 + rng.normal(size=n), rng.uniform(0.2, 3, n)


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_longley_to_twelve_digits(cli, scale):
    found = cli("run", "least-squares", "longley", "--scale", scale, "--json")
    model, (estimates, errors) = found["model"], zip(*NIST.values(), strict=True)
    assert column(model) == pytest.approx(estimates, rel=1e-12, abs=0)
    own = column(model, "standard_errors", "intercept_standard_error")
    assert own == pytest.approx(errors, rel=1e-12, abs=0)
    assert model["residual_standard_deviation"] == pytest.approx(304.854073561965, rel=1e-12)
    assert model["r_squared"] == pytest.approx(0.995479004577296, rel=1e-13)
    assert found["certificates"][0]["status"] == "holds"


@pytest.mark.parametrize("weighted", [False, True])
def test_inference_is_that_of_statsmodels(weighted):
    X, y, weights = problem(40, 4)
    weights = weights if weighted else None
    peer = sm.WLS(y, sm.add_constant(X), 1 if weights is None else weights).fit()
    found = summary("least-squares", X, y, weights, standard_errors="classical")
    assert column(found) == pytest.approx(peer.params)
    assert column(found, "p_values", "intercept_p_value") == pytest.approx(peer.pvalues)
    assert column(found, "lower_95", "intercept_lower_95") == pytest.approx(peer.conf_int()[:, 0])
    names = "adjusted_r_squared", "f_statistic", "f_p_value", "log_likelihood"
    expected = peer.rsquared_adj, peer.fvalue, peer.f_pvalue, peer.llf
    assert [found[name] for name in names] == pytest.approx(expected)

    learner = mlreg.get("least-squares", standard_errors="classical")
    model = learner.fit(Regression(X, y, weights=weights))
    new = peer.get_prediction(sm.add_constant(X + 1), weights=1)
    assert pytest.approx(new.conf_int(obs=True, alpha=0.1)) == model.interval(X + 1, 0.9).T
    assert pytest.approx(new.conf_int()) == model.interval(X + 1, mean=True).T


@pytest.mark.parametrize(
    ("low", "high", "degree"), [(-9, -3, 10), (0, 20, 10), (1e6, 1e6 + 50, 3), (9e5, 1.1e6, 10)]
)
@pytest.mark.parametrize("scale", ["none", "standard"])
def test_hard_polynomials_are_as_accurate_as_qr(low, high, degree, scale):
    rng = np.random.default_rng(degree)
    x = rng.uniform(low, high, 80)
    y = np.sin(6 * (x - low) / (high - low)) + rng.normal(0, 0.01, 80)
    with mpmath.workdps(200):
        V = mpmath.matrix([[mpmath.mpf(t) ** k for k in range(degree + 1)] for t in x])
        inverse = (V.T * V) ** -1
        w = inverse * V.T * mpmath.matrix(y)
        noise = mpmath.norm(V * w - mpmath.matrix(y)) / mpmath.sqrt(80 - degree - 1)
        exact, fitted = np.array(list(w), float), np.array(list(V * w), float)
        errors = [float(noise * mpmath.sqrt(inverse[k, k])) for k in range(degree + 1)]
    Q, R = np.linalg.qr(np.vander(x, degree + 1, increasing=True))
    plain = np.abs(np.linalg.solve(R, Q.T @ y) / exact - 1).max()

    basis = mlreg.get("polynomial-basis", degree=degree)
    learner = mlreg.get("least-squares", basis=basis, standard_errors="classical")
    frame = pd.DataFrame({"x": x, "y": y})
    result = mlreg.run(learner, frame, target="y", scale=scale)
    assert np.abs(column(result.summary) / exact - 1).max() <= min(plain, 1e-10)
    own = column(result.summary, "standard_errors", "intercept_standard_error")
    assert own == pytest.approx(errors, rel=1e-10, abs=0)
    assert result.predict(frame) == pytest.approx(fitted, abs=1e-11)


@pytest.mark.parametrize(
    ("id", "settings", "expected", "error"),
    [
        (
            "least-squares",
            {},
            [2.4649, 0.6795, 0.2631, -0.1415, 0.2101, 0.3052, -0.2885, -0.0213, 0.2670],
            0.5213,
        ),
        ("best-subset", {"size": 2}, [2.4774, 0.7397, 0.3163, 0, 0, 0, 0, 0, 0], 0.4925),
        (
            "ridge",
            {"alpha": 24},
            [2.4642, 0.4210, 0.2388, -0.0480, 0.1623, 0.2271, -0.0001, 0.0411, 0.1324],
            0.4904,
        ),
        ("lasso", {"alpha": 0.21}, [2.4684, 0.5383, 0.1871, 0, 0, 0.0847, 0, 0, 0.0048], 0.4801),
    ],
)
def test_the_prostate_table(shared, id, settings, expected, error):
    frame = pd.read_csv(shared("prostate"))
    columns = frame.columns.drop(["lpsa", "train"])
    frame[columns] = (frame[columns] - frame[columns].mean()) / frame[columns].std()
    result = mlreg.run(mlreg.get(id, **settings), frame, target="lpsa", split="train", scale="none")
    assert column(result.summary) == pytest.approx(expected, abs=5e-5)
    assert result.metrics["test"]["mse"] == pytest.approx(error, abs=5e-5)
    assert result.metrics["baseline"]["mse"] == pytest.approx(1.0567, abs=5e-5)


def test_the_lasso_on_diabetes():
    result = mlreg.run(mlreg.get("lasso", alpha=1), "diabetes", holdout=0)
    assert result.summary["objective"] == pytest.approx(1533.768717, abs=5e-7)
    expected = [0, -9.3193, 24.8315, 14.0890, -4.8389, 0, -10.6228, 0, 24.4209, 2.5619]
    spreads = load_diabetes(scaled=False).data.std(axis=0)
    assert column(result.summary)[1:] * spreads == pytest.approx(expected, abs=5e-5)
    assert certificate(result, "duality-gap").status == "holds"


def test_terms_enter_the_lasso_in_the_order_of_least_angle_regression():
    frame, y = load_diabetes(scaled=False, as_frame=True, return_X_y=True)
    line = [mlreg.get("lasso", alpha=alpha) for alpha in np.geomspace(46, 0.2, 300)]
    models = line[0].path(Regression(standardised(frame.to_numpy()), y), line)
    first = np.array([model.weights[:, 0] != 0 for model in models]).argmax(axis=0)
    assert " ".join(frame.columns[first.argsort()]) == "bmi s5 bp s3 sex s6 s1 s4 s2 age"


@pytest.mark.parametrize("shape", [(60, 8), (30, 200), (700, 300)])
@pytest.mark.parametrize(
    ("id", "peer"),
    [
        ("ridge", linear_model.Ridge(3.0)),
        ("lasso", linear_model.Lasso(0.02, tol=1e-13, max_iter=10**6)),
    ],
)
def test_weighted_fits_agree_with_scikit_learn(shape, id, peer):
    X, y, weights = problem(*shape)
    peer.fit(X, y, sample_weight=weights)
    found = summary(id, X, y, weights, alpha=peer.alpha)
    assert column(found) == pytest.approx([peer.intercept_, *peer.coef_], abs=1e-7)


@pytest.mark.parametrize("shape", [(25, 4), (8, 12)])
def test_the_posterior_and_evidence_are_those_of_the_joint_normal_law(shape):
    X, y, weights = problem(*shape)
    learner, data = (
        mlreg.get("bayesian-linear", alpha=2, noise=1.5),
        Regression(X, y, weights=weights),
    )
    model, vague = learner.fit(data), 1e7  # the variance of an intercept that is all but flat

    def prior(A, B):
        return A @ B.T * 1.5**2 / 2 + vague

    K, new = prior(X, X) + np.diag(1.5**2 / weights), X[:5] + 1
    evidence = multivariate_normal.logpdf(y, cov=K) + np.log(2 * np.pi * vague) / 2
    assert model.log_evidence == pytest.approx(evidence, abs=1e-5)
    mean = prior(new, X) @ np.linalg.solve(K, y)
    variance = np.diag(prior(new, new) - prior(new, X) @ np.linalg.solve(K, prior(X, new)))
    assert model.interval(new)[1] == pytest.approx(
        mean + 1.959964 * np.sqrt(variance + 1.5**2), 1e-5
    )


def test_the_evidence_is_maximised_as_in_scikit_learn():
    X, y, _ = problem(2000, 10)
    peer, found = linear_model.BayesianRidge(tol=1e-12).fit(X, y), summary("bayesian-linear", X, y)
    # It counts n rows where a flat prior on the intercept leaves n − 1.
    assert found["noise"] == pytest.approx(peer.alpha_**-0.5, rel=1 / 2000)
    assert found["alpha"] == pytest.approx(peer.lambda_ / peer.alpha_, rel=2 / 2000)


@pytest.mark.parametrize(
    ("basis", "degree"),
    [(mlreg.get("spline-basis", pieces=5), 3), (mlreg.get("piecewise-basis", pieces=5), 1)],
)
def test_spline_fits_agree_with_fitpack(basis, degree):
    x = np.linspace(0, 10, 101)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.2, 101)
    model = mlreg.get("least-squares", basis=basis).fit(Regression(x[:, None], y))
    peer = LSQUnivariateSpline(x, y, [2, 4, 6, 8], k=degree)
    assert model.predict(x[1:, None] - 0.05) == pytest.approx(peer(x[1:] - 0.05))


@pytest.mark.parametrize(
    ("loss", "penalty", "peer"),
    [
        ("squared-loss", "l2", linear_model.Ridge(0.1 * 2000 / 2)),
        ("squared-loss", "l1", linear_model.Lasso(0.1 / 2)),
        (
            mlreg.get("pinball-loss", quantile=0.8),
            "l1",
            linear_model.QuantileRegressor(quantile=0.8, alpha=0.1),
        ),
    ],
)
def test_sgd_approaches_the_exact_fit(loss, penalty, peer):
    X, y, _ = problem(2000, 6)
    X = standardised(X)
    peer.fit(X, y)
    found = summary("sgd", X, y, loss=loss, penalty=penalty, alpha=0.1, tol=0, epochs=200)
    assert column(found) == pytest.approx([peer.intercept_, *peer.coef_], abs=0.02)
    assert [*(column(found)[1:] == 0)] == [*(peer.coef_ == 0)]


@pytest.mark.parametrize("kind", ["plain", "shifted", "nearly dependent", "nearly exact"])
def test_long_tables_lose_no_digits(kind):
    rng = np.random.default_rng(0)
    X = rng.integers(-(2**20), 2**20, (12_000, 30)) / 2**20  # so that a shift rounds nothing
    if kind == "nearly dependent":
        X[:, 1] = X[:, 0] + X[:, 1] / 2**13
    y = X.sum(axis=1) + rng.normal(size=len(X)) * (1e-6 if kind == "nearly exact" else 1)
    data = Regression(X + 2**30 * (kind == "shifted"), y)
    # statsmodels' QR method inverts RᵀR for its standard errors, which squares the condition.
    model, peer = mlreg.get("least-squares").fit(data), sm.OLS(y, sm.add_constant(X)).fit("pinv")
    assert model.coefficients()[1:, 0] == pytest.approx(peer.params[1:], rel=1e-9)
    assert model.standard_errors()[1:, 0] == pytest.approx(peer.bse[1:], rel=1e-9)
    ridge = linear_model.Ridge(solver="svd").fit(X, y)
    assert mlreg.get("ridge").fit(data).weights[:, 0] == pytest.approx(ridge.coef_, rel=1e-9)
    line = [mlreg.get("lasso", alpha=alpha) for alpha in np.geomspace(0.5, 0.01, 8)]
    for lasso, fit in zip(line, line[0].path(data, line), strict=True):
        assert certificate(mlreg.Run(lasso, fit, data), "duality-gap").status == "holds"

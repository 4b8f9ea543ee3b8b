"""Each criterion's value against its definition or a peer, on learners written for the purpose."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr
from scipy.stats import binom
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import mlreg
from mlreg import Hat
from mlreg.workflow.loading import split_for
from mlreg_plugins.selection.loss_rank import log_volume

N = 60


@pytest.fixture(autouse=True)
def smoothers(plugin):
    plugin("smoothers", Path(__file__).with_name("smoothers.py").read_text(encoding="utf-8"))


def cubic(seed=0, n=N):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    return {"x": x, "y": 1 - x + 2 * x**3 + rng.normal(0, 0.1, n)}


def values(learner, criterion, data, **options):
    options = {"target": "y", "holdout": 0, "criterion": criterion} | options
    return mlreg.run(learner, data, **options).tuning.values


def refitted(estimator, X, y, cuts):
    return -cross_val_score(estimator, X, y, cv=cuts, scoring="neg_mean_squared_error")


def test_the_penalised_criteria_equal_their_formulas():
    x, y = (data := cubic()).values()
    p = np.arange(9) + 1
    rss = np.array([np.square(np.polyval(np.polyfit(x, y, d), x) - y).sum() for d in range(9)])
    deviance = N * np.log(2 * np.pi * rss / N) + N
    assert values("powers", "gcv", data) == pytest.approx(N * rss / (N - p) ** 2)
    assert values("powers", "aic", data) == pytest.approx(deviance + 2 * (p + 1))
    assert values("powers", "bic", data) == pytest.approx(deviance + math.log(N) * (p + 1))
    assert values("powers", "mdl", data) == pytest.approx((deviance + math.log(N) * (p + 1)) / 2)


def test_leaving_one_out_equals_n_refits_with_and_without_the_closed_form():
    x, y = (data := cubic()).values()
    each = [refitted(LinearRegression(), np.vander(x, d + 1), y, LeaveOneOut()) for d in range(9)]
    assert values("powers", "loo", data) == pytest.approx(np.mean(each, axis=1))
    each = [refitted(KNeighborsRegressor(k), x[:, None], y, LeaveOneOut()) for k in (30, 10, 5, 1)]
    assert values("neighbours", "loo", data) == pytest.approx(np.mean(each, axis=1))


def test_the_bootstrap_scores_the_rows_that_were_not_drawn():
    x, y = (data := cubic()).values()
    cuts = split_for(mlreg.get("powers"), data, target="y", holdout=0).sample.bootstrap(25)
    assert all(len(train) == N and set(test) == set(range(N)) - set(train) for train, test in cuts)
    X, sizes = np.vander(x, 3), [len(test) for _, test in cuts]
    out = np.average(refitted(LinearRegression(), X, y, cuts), weights=sizes)
    training = np.mean((LinearRegression().fit(X, y).predict(X) - y) ** 2)
    assert values("powers", "bootstrap", data)[2] == pytest.approx(out)
    mixed = values("powers", mlreg.get("bootstrap", estimate="0.632"), data)[2]
    assert mixed == pytest.approx(0.632 * out + 0.368 * training)


@pytest.mark.parametrize(
    "criterion",
    [cls.id for cls in mlreg.registry.installed().all(mlreg.Criterion) if cls.id != "silhouette"],
)
def test_every_criterion_finds_the_true_degree_as_often_as_theory_says(criterion):
    """AIC and its kin find it about 7 times in 10 however many rows there are; BIC's, nearly always."""
    rate = 0.95 if criterion in ("bic", "mdl", "evidence", "loss-rank") else 0.7
    options = {"target": "y", "holdout": 0, "criterion": criterion, "jobs": 1}
    degrees = [mlreg.run("powers", cubic(k, 150), **options).learner.degree for k in range(24)]
    assert min(degrees) == 3
    assert degrees.count(3) >= binom.ppf(1e-3, 24, rate)


def test_the_loss_rank_of_the_two_point_example():
    """Ranks 8, 7, 9 and volumes 3.609, 3, 4, so the mean wins."""
    [table] = mlreg.get("loss-rank").views()
    assert [row[:3] for row in table.rows] == [["zero", 8, 3.609], ["mean", 7, 3], ["line", 9, 4]]
    assert min(table.rows, key=lambda row: row[3])[0] == "mean"


def hat_of(L, R, y):
    return Hat(y, L @ (R.T @ y), (L * R).sum(1), lambda: (L, R), False)


@given(st.integers(0, 10**6), st.integers(1, 11), st.floats(0, 30), st.floats(0.01, 100))
def test_the_loss_rank_of_a_projection_has_its_closed_form(seed, d, signal, c):
    n, rng = 12, np.random.default_rng(seed)
    Q = np.linalg.qr(rng.normal(size=(n, d)))[0]
    y = signal * Q[:, 0] + rng.normal(size=n)
    fitted = np.square(Q.T @ y).sum() / (y @ y)
    kl = rel_entr([d / n, 1 - d / n], [fitted, 1 - fitted]).sum() if fitted > d / n else 0
    assert log_volume(hat_of(Q, Q, y)) == pytest.approx(n / 2 * (math.log(y @ y) - kl), abs=1e-7)
    shift = log_volume(hat_of(Q, Q, c * y)) - log_volume(hat_of(Q, Q, y))
    assert shift == pytest.approx(n * math.log(c), abs=1e-7)


def test_the_loss_rank_of_neighbours_equals_a_search_over_determinants():
    x, y = (data := cubic()).values()
    found = values("neighbours", "loss-rank", data)
    for k, value in zip((30, 10, 5, 1), found, strict=True):
        A = np.eye(N) - KNeighborsRegressor(k).fit(x[:, None], np.eye(N)).predict(x[:, None])
        every = (A.T @ A + alpha * np.eye(N) for alpha in np.geomspace(1e-6, 1e3, 1500))
        least = min(N / 2 * math.log(y @ S @ y) - np.linalg.slogdet(S)[1] / 2 for S in every)
        assert value == pytest.approx(least, abs=1e-3)
    assert found[3] == max(found)  # one neighbour fits every target perfectly, and so says nothing


@pytest.mark.parametrize("criterion", ["gcv", "aic", "bic", "loss-rank"])
def test_a_fit_through_every_row_does_not_win(criterion):
    assert mlreg.run("neighbours", cubic(), target="y", criterion=criterion).learner.k > 1


@pytest.mark.parametrize("criterion", ["gcv", "bic", "loss-rank"])
def test_exact_fits_tie_and_the_simplest_wins(criterion):
    x = np.linspace(-1, 1, 40)
    assert (
        mlreg.run("powers", {"x": x, "y": x**2}, target="y", criterion=criterion).learner.degree
        == 2
    )


@pytest.mark.parametrize(
    ("learner", "criterion", "options", "cause"),
    [
        ("svm", "gcv", {}, "needs a smoother matrix, and svm has none. Choose from: cv, loo, boot"),
        ("svm", "aic", {}, "needs a likelihood"),
        ("neighbours", "evidence", {}, "needs a prior"),
        ("powers", "gcv", {"group": "g"}, "not groups"),
        ("powers", "loo", {"ordered": True}, "later rows"),
        ("powers", "bootstrap", {"ordered": True}, "time order"),
        ("powers", "gvc", {}, "Did you mean 'gcv'"),
    ],
)
def test_a_criterion_that_cannot_serve_says_why(learner, criterion, options, cause):
    with pytest.raises(mlreg.InputError, match=cause):
        values(learner, criterion, cubic() | {"g": np.arange(N) // 3}, **options)


def test_a_candidate_that_refuses_the_data_is_left_out_by_name():
    result = mlreg.run("powers", cubic(n=10), target="y", holdout=0, grid={"degree": [1, 3, 20]})
    assert result.tuning.values[2] is None
    assert "left out 1 candidate. The degree must be below" in " ".join(result.notes)


def test_the_bias_and_the_variance_of_a_smoother():
    """A constant has variance Var(y)/n for n rows drawn, and the parts add up to the error."""
    data = cubic(n=300)
    study = mlreg.get("bias-variance", learner="powers", values=(0, 3, 8), draws=400)
    error, bias, variance = np.array(study.on(data, target="y")[1].rows)[:, 1:].T
    assert error == pytest.approx(bias + variance)
    assert variance[0] == pytest.approx(data["y"].var() / 200, rel=0.25)
    assert variance[2] > variance[1]
    assert bias[1] == pytest.approx(0.1**2, rel=0.3)

"""Identification and forecasting against statsmodels and published values."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.signal import lfilter
from statsmodels.api import OLS, add_constant
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima.model import ARIMA

import mlreg
from mlreg_plugins.signals import Series


@pytest.mark.parametrize(
    ("name", "target", "nb", "rows", "expected", "residual"),
    [
        (
            "gas_furnace",
            "co2",
            3,
            291,
            [4.866932, 1.469761, -0.560927, -0.486364, -0.183495, 0.390283],
            approx(0.061336, abs=5e-7),
        ),
        (
            "hair_dryer",
            "y",
            2,
            996,
            [0.030510, 1.288719, -0.406651, 0.065519, 0.043828],
            approx(0.00163311, abs=5e-9),
        ),
    ],
)
def test_the_reference_fits(shared, name, target, nb, rows, expected, residual):
    found = mlreg.run(mlreg.get("arx", na=2, nb=nb, delay=3), shared(name), target=target)
    model = found.summary
    assert [model["intercept"], *model["coefficients"].values()] == approx(expected, abs=5e-7)
    assert (model["samples"], model["mean_squared_residual"]) == (rows, residual)
    assert found.metrics["train"]["mse"] == residual


def test_box_and_jenkins_own_model_of_the_gas_furnace(shared):
    """Their section 11.4 prints two digits, from a fit that starts otherwise."""
    learner = mlreg.get("box-jenkins", na=1, nb=3, nc=0, nd=2)
    model = mlreg.run(learner, shared("gas_furnace"), target="co2").summary
    assert model["delay"] == 3
    assert [*model["coefficients"].values()] == approx(
        [0.57, -0.53, -0.37, -0.51, 1.53, -0.63], abs=0.025
    )


def test_the_worked_arx():
    u, y = (
        [1, 0, 0, 1, 1, 0, 1, 0, 0, 0, 1, 1],
        [0, 1, 0.9, 0.8, 1.7, 2.6, 3.4, 4, 3.6, 3.2, 2.9, 3.6],
    )
    found = mlreg.run(
        mlreg.get("arx", na=1, nb=1, delay=1, fit_intercept=False), {"u": u, "y": y}, target="y"
    )
    assert found.summary["coefficients"] == approx(
        dict(zip(["y[t-1]", "u[t-1]"], OLS(y[1:], np.c_[y, u][:-1]).fit().params, strict=True))
    )
    assert [*found.summary["coefficients"].values()] == approx([0.946112, 0.9148435], abs=5e-7)
    scores = found.metrics["train"]
    assert (scores["one_step_rmse"], scores["simulation_rmse"]) == approx(
        (0.290977, 0.440773), abs=5e-7
    )


def test_standard_errors_and_whiteness_with_two_inputs():
    rows = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (200, 3)), columns=[*"yab"])
    lags = {
        f"{c}[t-{k}]": rows[c].shift(k)
        for c, ks in zip("yab", [(1, 2), (3, 4), (3, 4)], strict=True)
        for k in ks
    }
    peer = OLS(rows.y, add_constant(pd.DataFrame(lags)), missing="drop").fit()
    model = mlreg.run(mlreg.get("arx", delay=3), rows, target="y").summary
    assert {"const": model["intercept"], **model["coefficients"]} == approx(peer.params.to_dict())
    assert {"const": model["intercept_standard_error"], **model["standard_errors"]} == approx(
        peer.bse.to_dict()
    )
    white = acorr_ljungbox(peer.resid, [20], model_df=2).iloc[0]
    assert [model["residual_tests"][key]["white"] for key in ("chi_squared", "p_value")] == approx(
        [*white]
    )


def test_forecasts_with_no_input():
    y = 20 + lfilter([1, 0.5], [1, -1.1, 0.3], np.random.default_rng(0).normal(size=3000))
    model, peer = (
        mlreg.get("arx", na=3).fit(Series(y)),
        AutoReg(y, 3).fit().get_prediction(3000, 3009),
    )
    assert model.forecast(y, 10) == approx(peer.predicted_mean)
    assert model.half_widths(10)[:, 0] == approx(1.959964 * peer.se_mean * (2997 / 2993) ** 0.5)

    # statsmodels maximises the exact likelihood, which differs from ours in the first samples.
    model, peer = (
        mlreg.get("box-jenkins").fit(Series(y)),
        ARIMA(y, order=(2, 0, 1)).fit(cov_type="oim"),
    )
    own = np.array([model.estimates()[name] for name in ("", "v[t-1]", "v[t-2]", "e[t-1]")])
    assert (abs(own[:, 0] - peer.params[:4]) < 0.1 * peer.bse[:4]).all()
    assert own[:, 1] == approx(peer.bse[:4], rel=0.03)
    assert model.forecast(y, 10) == approx(peer.forecast(10), abs=0.02)


def test_ozone_is_forecast_better_than_by_persistence(shared):
    """The worked example of docs/families/systems.md."""
    rows = pd.read_csv(shared("la_pollution"))
    options = {"target": "o3", "features": ["o3"], "holdout": 0.25, "ahead": 4}
    scores = mlreg.run(
        "arx", rows, grid={"na": [2, 4, 8, 13, 26, 52]}, criterion="aic", **options
    ).metrics
    for name, steps in ("one_step_rmse", 1), ("k_step_rmse", 4):
        assert scores["baseline"][name] == approx(np.sqrt(np.mean(rows.o3.diff(steps)[381:] ** 2)))
        assert scores["test"][name] < scores["baseline"][name]

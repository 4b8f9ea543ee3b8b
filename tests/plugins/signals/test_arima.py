"""Seasonal ARIMA, against statsmodels' Kalman filter."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import kpss

import mlreg
from mlreg import InputError, Run
from mlreg_plugins.signals import Series, seasons
from support import certificate


def drawn(n, ar, ma, seed=0):
    return lfilter(ma, ar, np.random.default_rng(seed).normal(size=n + 50))[50:]


def airline(n, seed=0, season=4, seasonal=-0.6):
    year = np.eye(season + 1)[[0, season]]
    return drawn(
        n, np.convolve([1, -1], [1, -1] @ year), np.convolve([1, -0.4], [1, seasonal] @ year), seed
    )


def both(y, order, seasonal=(0, 0, 0, 1), u=None, mean=False):
    names = dict(zip(["p", "d", "q", "P", "D", "Q", "season"], order + seasonal, strict=True))
    learner, data = mlreg.get("arima", fit_intercept=mean, **names), Series(y, u)
    exog = np.column_stack([data.u, np.ones((len(y), int(mean)))])
    seasonal = seasonal if seasonal[3] > 1 else (0, 0, 0, 0)
    return (
        learner,
        data,
        {
            "endog": y,
            "exog": exog if exog.size else None,
            "order": order,
            "seasonal_order": seasonal,
        },
    )


U = np.random.default_rng(9).normal(size=(160, 2)).cumsum(axis=0)
CASES = [
    (50 + drawn(160, [1, -0.5, 0.3], [1, 0.4]), (2, 0, 1), (0, 0, 0, 1), None, True),
    (airline(160), (0, 1, 1), (0, 1, 1, 4), None, False),
    (airline(60, season=12), (1, 1, 0), (1, 1, 0, 12), None, False),
    (U @ [2, -1] + drawn(160, [1, -1], [1, 0.5]), (0, 1, 1), (0, 0, 0, 1), U, False),
    (U @ [2, -1] + 9 + drawn(160, [1, -0.7], [1]), (1, 0, 0), (0, 0, 0, 1), U, True),
]


@pytest.mark.parametrize("case", CASES)
def test_the_fit_its_forecasts_and_bands(case):
    learner, data, model = both(*case)
    found = (ours := learner.fit(data)).summary(data)
    count = len(ours.free)
    own = np.roll([*found["coefficients"].values()], -count)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exact = SARIMAX(**model, simple_differencing=True)
        peer = exact.fit(disp=0, maxiter=500, cov_type="approx")
    params = np.r_[own, ours.variance]
    assert (
        ours.log_likelihood == approx(exact.loglike(params))
        and ours.log_likelihood >= peer.llf - 1e-6
    )
    assert own == approx(peer.params[:-1], abs=5e-3)
    assert np.roll(ours.errors, -count) == approx(peer.bse[:-1], rel=0.1)
    assert certificate(Run(learner, ours, data), "newton-decrement").status == "holds"

    filtered, start = SARIMAX(**model, use_exact_diffuse=True).filter(params), len(data) - 9
    lost = ours.lags if case[1][1] else 0
    assert ours.predict(data.y, data.u)[lost:] == approx(filtered.fittedvalues[lost:], abs=1e-6)
    ahead = filtered.get_prediction(start, dynamic=True)
    assert ours.continued(data.y, data.u, start)[start:] == approx(ahead.predicted_mean, abs=1e-6)
    assert ours.half_widths(9)[:, 0] == approx(1.959964 * ahead.se_mean, rel=1e-3)
    for origin in lost + 2, start:
        third = filtered.get_prediction(origin, origin + 2, dynamic=True).predicted_mean[-1]
        assert ours.predict(data.y, data.u, 3)[origin + 2] == approx(third, abs=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(1, 6), st.integers(10, 50))
def test_no_forecast_sees_the_future(seed, steps, cut):
    y = airline(60, seed)
    model, other = (
        mlreg.get("arima", p=0, d=1, season=4).fit(Series(y)),
        y + 100 * (np.arange(60) >= cut),
    )
    assert model.predict(y, None, steps)[: cut + steps] == approx(
        model.predict(other, None, steps)[: cut + steps]
    )


def test_the_errors_of_far_forecasts_have_the_variance_of_the_bands():
    y = airline(20_000)
    model = mlreg.get("arima", p=0, d=1, season=4).fit(Series(y))
    for steps, half in enumerate(model.half_widths(9)[:, 0], 1):
        assert np.mean(abs(y - model.predict(y, None, steps))[50:] <= half) == approx(
            0.95, abs=0.01
        )


def test_a_fixed_season_is_forecast_although_its_zero_is_on_the_unit_circle():
    pattern = np.tile([0, 30, 10, -20, 5, 50, -40], 31)
    y = pattern[:210] + drawn(210, [1, -0.5], [1])
    model = mlreg.get("arima").fit(Series(y))
    assert model.converged and model.seasonal_order[3] == 7
    assert model.forecast(y, 7)[3:] == approx(pattern[213:], abs=1)


def test_seasons_and_differences_are_found():
    assert [seasons.found_season(airline(300, k, 12)) for k in range(5)] == [12] * 5
    plain = [
        drawn(300, ar, [1], k) for k in range(5) for ar in ([1], [1, -1], [1, 0.9], [1, -1.3, 0.6])
    ]
    assert {seasons.found_season(y) for y in plain} == {1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert seasons.kpss(plain[1]) == approx(kpss(plain[1], nlags=5)[0])


def test_tuning_finds_the_orders_of_the_example():
    result = mlreg.run(mlreg.get("arima", d=1), "sales", tune=True)
    assert result.summary["order"] == "(0, 1, 1)(0, 1, 1)[12]"


@pytest.mark.parametrize(
    ("y", "u", "said"),
    [(np.arange(50.0), None, "no noise"), (airline(50), np.arange(50.0), "constant or repeats")],
)
def test_what_differencing_takes_away_is_named(y, u, said):
    with pytest.raises(InputError, match=said):
        mlreg.get("arima", d=1, season=1).fit(Series(y, u))

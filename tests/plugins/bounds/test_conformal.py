"""Sets for each class, intervals that follow the noise or a drift, and lower limits."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom

import mlreg
from mlreg_plugins.toolkit import Tracker
from support import certificate


def told(result, table, **options):
    return pd.concat(pd.DataFrame(each.columns) for each in result.predictions(table, **options))


def rare(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.03
    return pd.DataFrame({"x": rng.normal(1.5 * y), "y": np.where(y, "fraud", "ok")})


def test_sets_cover_a_rare_class_and_sets_on_average_do_not():
    new, covered = rare(40_000, 1).query("y == 'fraud'"), {}
    for conditional in True, False:
        learner = mlreg.get("conformal", learner="lda", conditional=conditional)
        result = mlreg.run(learner, rare(30_000, 0), target="y")
        covered[conditional] = told(result, new).set.str.contains("fraud").mean()
        if conditional:
            n = result.summary["class_rows"]["fraud"]
            k = -(-(n + 1) * 95 // 100)
            limit = certificate(result, "conformal-bound").limit
            assert limit == pytest.approx(beta.isf(0.025, n + 1 - k, k))
    assert covered[True] > 1 - limit and covered[False] < 0.1


def test_a_class_with_too_few_rows_is_in_every_set():
    result = mlreg.run("lda", rare(800, 0), target="y", certify="conformal")
    assert told(result, rare(300, 1)).set.str.contains("fraud").all()
    assert any("every set holds 'fraud'" in note for note in result.notes)


@pytest.mark.parametrize(
    ("learner", "population"), [("lda", "twonorm"), ("ridge", "diabetes"), ("cox", "gbsg2")]
)
def test_the_limit_holds_and_alpha_itself_is_too_narrow(learner, population):
    settings = {"learner": learner, "population": population, "rows": 400, "runs": 80, "holdout": 0}
    outcomes = mlreg.get("coverage", certify="conformal", independent=True, **settings).outcomes()
    limits, truths = np.transpose(outcomes["conformal-bound"])
    alpha, allowed = 0.1 if learner == "cox" else 0.05, binom.isf(1e-3, 80, 0.2)
    assert len(limits) == 80 and (truths > limits).sum() <= allowed
    assert (truths > 0.8 * alpha).sum() > allowed


def uneven(n, seed, power=1):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(0.1, 1, (2, n))
    return pd.DataFrame({"a": a, "b": b, "y": 5 * a + b**power * rng.normal(size=n)})


def test_intervals_are_as_wide_as_the_noise():
    result = mlreg.run("ridge", uneven(8000, 0), target="y", certify="conformal")
    found = told(result, new := uneven(5000, 1))
    ratios = (found.high - found.prediction) / (1.96 * new.b)
    assert 0.8 < ratios.quantile(0.05) < ratios.quantile(0.95) < 1.25
    assert new.y.between(found.low, found.high)[new.b > 0.9].mean() > 0.9


def test_even_noise_gets_one_width():
    result = mlreg.run("ridge", uneven(2000, 0, 0), target="y", certify="conformal")
    found = told(result, uneven(100, 1, 0))
    assert (found.high - found.prediction).to_numpy() == pytest.approx(1.96, rel=0.1)
    assert np.ptp(found.high - found.low) < 1e-9


def test_the_dearest_houses_are_covered(shared):
    old, new = shared("../cases/price"), pd.read_csv(shared("../cases/price_new"))
    found = told(mlreg.run("least-squares", old, target="price", certify="conformal"), new)
    dearest = found.prediction > found.prediction.quantile(0.9)
    assert new.price.between(found.low, found.high)[dearest].mean() > 0.9


def test_the_tracker_by_hand():
    limits = Tracker(alpha=0.25, step=1).limits(np.array([2, np.nan, 2, 0]), 1.0)
    assert np.log(limits) == pytest.approx([0, 0.75, 0.75, 0.5, 0.25])
    late = Tracker(alpha=0.25, step=2).limits(np.array([2.0, 2, 2]), 1.0, 2)
    assert np.log(late) == pytest.approx([0, 0, 0.75, 1.5, 1.25])


def test_an_adversary_comes_within_one_miss_of_the_tracking_bound():
    """Each error lies just above its limit. The bound for a largest error two rows lower fails."""
    errors = 1.001 * np.exp(0.2 * 0.95 * np.arange(20))
    missed = np.mean(errors > Tracker(alpha=0.05).limits(errors, 1.0)[:-1])
    assert missed == 1 and mlreg.get("tracking-bound", n=20, ratio=errors.max()).limit() == 1
    assert mlreg.get("tracking-bound", n=20, ratio=errors[-3]).limit() < missed


def growing(n=3000):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, n))
    return pd.DataFrame({"x": x, "y": x + np.exp(np.arange(n) / 600) * noise})


def test_intervals_follow_rows_in_time_order(cli):
    table = growing()
    table[:1500].to_csv("old.csv", index=False)
    (new := table[1500:].reset_index(drop=True)).to_csv("new.csv", index=False)
    how = "--target", "y", "--ordered", "--certify", "conformal", "--predictions", "own.csv"
    found = cli("run", "ridge", "old.csv", *how, "--save", "m", "--json")
    [own] = [each for each in found["certificates"] if each["id"] == "tracking-bound"]
    held = pd.read_csv("own.csv").query("split == 'test'")
    missed = 1 - table.y[held.index].between(held.low, held.high).mean()
    assert missed == pytest.approx(own["observed"]) and missed <= own["limit"] < 0.09

    later = pd.read_csv(io.StringIO(cli("predict", "m", "new.csv").stdout))
    assert new.y.between(later.low, later.high).mean() > 0.93
    fixed = told(model := mlreg.load("m"), new[["x"]])
    assert new.y.between(fixed.low, fixed.high).mean() < 0.5
    # No interval depends on its own row's outcome, or on a later one.
    other = told(model, new.assign(y=new.y.where(new.index < 700, 1e6)))
    assert other.high[:701].to_numpy() == pytest.approx(later.high[:701])
    assert other.high.iloc[720] > 2 * later.high[720]


def test_forecasts_cover_noise_that_grows_and_gaussian_limits_do_not():
    from scipy.signal import lfilter

    series = pd.DataFrame({"y": lfilter([1], [1, -0.7], (growing().y - growing().x))})
    plain, result = (
        mlreg.run("arx", series[:1200], target="y", certify=c) for c in (None, "conformal")
    )
    found, usual = told(result, series), told(plain, series, probabilities=True)
    assert certificate(result, "tracking-bound").status == "holds"
    assert series.y.between(found.low, found.high)[1200:].mean() > 0.93
    assert series.y.between(usual.lower_95, usual.upper_95)[1200:].mean() < 0.5
    covered = []
    for end in range(1500, 2990, 10):
        last = told(result, series[:end], ahead=3).iloc[-1]
        covered.append(last.low <= series.y[end + 2] <= last.high)
    assert np.mean(covered) > 0.87


def test_lower_limits_hold_for_times_that_censoring_hid():
    rng = np.random.default_rng(0)
    x = rng.normal(size=12_000)
    event = np.exp(x + rng.normal(size=len(x)) / 2)
    end = event * np.exp(rng.normal(0.5, 0.5, len(x)))  # it depends on the event
    table = pd.DataFrame({"x": x, "time": np.minimum(event, end), "event": event < end})
    result = mlreg.run("cox", table[:4000], time="time", event="event", certify="conformal")
    found = told(result, table[4000:], at=[1])
    assert 0.9 <= np.mean(event[4000:] >= found.low) < 0.96
    assert np.polyfit(x[4000:], np.log(found.low), 1)[0] == pytest.approx(1, abs=0.1)
    assert {"median_time", "survival_at_1"} < {*found}


def test_late_entry_gets_no_lower_limit():
    data = mlreg.Survival(np.arange(9.0)[:, None], np.arange(2, 11), [1] * 9, entry=[1] * 9)
    with pytest.raises(mlreg.InputError, match="late entry"):
        mlreg.get("conformal-survival").fit(data)


@pytest.mark.parametrize("step", [3, 9, 10, 11])
def test_rounding_lifts_no_limit_above_tied_times(step):
    rng = np.random.default_rng(0)
    data = mlreg.Survival(np.zeros((400, 1)), step * rng.integers(1, 5, 400), np.ones(400))
    low = mlreg.get("conformal-survival", learner="kaplan-meier").fit(data).outputs(data.X)["low"]
    assert (low < step).all() and low == pytest.approx(step)


@pytest.mark.parametrize("conditional", [True, False])
def test_rounding_leaves_no_tied_outcome_outside_its_interval(conditional):
    """In each group three rows in ten lie at the lower end, so the intervals hold every row."""
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.integers(2, size=1000)
        y = np.where(rng.random(1000) < 0.3, 0.1, 10.7 * (1 + 2 * x))
        learner = mlreg.get("conformal", learner="ridge", conditional=conditional)
        low, high = learner.fit(mlreg.Regression(x[:, None], y)).interval(x[:, None])
        assert ((low <= y) & (y <= high)).all()

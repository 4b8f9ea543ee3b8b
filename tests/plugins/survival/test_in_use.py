"""Lifetimes as users bring them, awkward or wrong."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mlreg
from mlreg import Survival, views
from support import bundled, certificate, column, ran

RANKING = ["cox", "aft", "minlip", "ranktron"]
TIMES, X = [2, 3, 5, 7, 11, 13, 17, 19], [1, 0, 1, 1, 0, 0, 1, 0]
EVENTS = [1, 1, 0, 1, 1, 0, 1, 0]
TIMED = "--time", "time", "--event", "status"


@pytest.fixture
def run(cli):
    def call(id, *options, code=0, **columns):
        pd.DataFrame({"time": TIMES, "status": EVENTS, "x": X} | columns).to_csv(
            "a.csv", index=False
        )
        roles = () if "--lower" in options else TIMED
        found = cli("run", id, "a.csv", *roles, "--holdout", 0, "--json", *options, code=code)
        return " ".join(found.output.split()) if code else found

    return call


@pytest.mark.parametrize("coding", [("0", "1"), ("FALSE", "True"), ("no", "Yes"), ("0.0", "1.0")])
def test_codings_that_need_no_telling(run, coding):
    found = run("cox", status=[coding[k] for k in EVENTS])
    assert found["model"]["coefficients"]["x"] == approx(0.775156, abs=5e-7)


@pytest.mark.parametrize("coding", [("1", "2"), ("alive", "Dead"), ("-1", "1")])
def test_any_other_coding_is_asked_about(run, coding):
    status = [coding[k] for k in EVENTS]
    assert "--event-value" in run("cox", status=status, code=2)
    found = run("cox", "--event-value", coding[1].lower(), status=status)
    assert found["model"]["coefficients"]["x"] == approx(0.775156, abs=5e-7)
    assert "'9'" in run("cox", "--event-value", 9, status=status, code=2)


@pytest.mark.parametrize("id", RANKING)
def test_a_higher_risk_is_an_earlier_event(id):
    data = Survival(column(1, 2, 3, 4, 5, 6), [2, 5, 7, 19, 30, 71], [1, 1, 0, 1, 1, 1])
    model = mlreg.get(id).fit(data)
    assert data.score(model) == 1
    assert (np.diff(model.predict(data.X)) < 0).all()
    assert model.converged == (id != "cox")
    assert any("No finite optimum" in note for note in model.notes) == (id == "cox")


@pytest.mark.parametrize("id", ["cox", "aft"])
def test_a_group_with_no_events_has_no_finite_effect(run, id):
    found = run(id, spared=[0, 0, 1, 0, 0, 1, 0, 1])
    assert not found["converged"]
    assert "standard_errors" not in found["model"]
    assert any("No finite optimum" in note and "spared" in note for note in found["data"]["notes"])
    assert run(id, "--set", "alpha=1", spared=[0, 0, 1, 0, 0, 1, 0, 1])["converged"]


@pytest.mark.parametrize("id", ["cox", "aft"])
def test_skewed_columns_in_any_units(id):
    rng = np.random.default_rng(0)
    skewed = rng.lognormal(0, 3, (300, 2))
    time = rng.exponential(1 / (1 + np.log1p(skewed[:, 0])))
    plain, wild = (
        ran(id, Survival(A, time, time > 0)) for A in (skewed, skewed * [1e8, 1e-8] + [1e9, 0])
    )
    assert certificate(wild, "newton-decrement").status == "holds"
    assert wild.model.weights * [1e8, 1e-8] == approx(plain.model.weights, rel=1e-6)


@pytest.mark.parametrize("id", ["cox", "aft"])
def test_a_column_that_adds_nothing_is_named(run, id):
    z = np.array([3, 1, 4, 1, 5, 9, 2, 6])
    whole, padded = run(id, z=z), run(id, z=z, total=z + X, same=7)
    assert padded["model"]["log_likelihood"] == approx(whole["model"]["log_likelihood"])
    assert all(name in " ".join(padded["data"]["notes"]) for name in ("total", "same"))


@pytest.mark.parametrize(
    ("options", "columns", "words"),
    [
        ([], {"status": 0}, "There are no events: all 8 rows are censored"),
        (
            [],
            {"time": [2, -3, 5, 7, -1, 13, 17, 19]},
            "row 3: a time is negative (2 rows are like it: 3, 6)",
        ),
        (
            ["--entry", "e"],
            {"e": [0, 0, 6, 0, 0, 0, 0, 0]},
            "row 4: the exit comes before the entry",
        ),
        (
            ["--lower", "time", "--upper", "u"],
            {"u": 18},
            "row 9: the upper time is below the lower",
        ),
        ([], {"time": pd.date_range("2020-01-01", periods=8)}, "holds dates"),
        (["--entry", "time"], {}, "must be different columns"),
        (["--features", "x,time"], {}, "cannot be a feature too"),
    ],
)
def test_impossible_rows_are_named(run, options, columns, words):
    assert words in run("cox", *options, code=2, **columns)


KINDS = {
    "interval-censored": (["--lower", "time", "--upper", "u"], {"u": np.add(TIMES, 1)}),
    "left-censored": (["--lower", "l", "--upper", "time"], {"l": [None, *TIMES[1:]]}),
    "late entry": (["--entry", "e"], {"e": 1}),
    "strata": (["--strata", "s"], {"s": [*"aaaabbbb"]}),
}
USES = {
    "cox": {"late entry", "strata"},
    "kaplan-meier": set(KINDS),
    "aft": {"late entry", "interval-censored", "left-censored"},
    "minlip": set(),
    "ranktron": set(KINDS),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("id", USES)
def test_a_kind_of_censoring_is_used_or_refused_by_name(run, id, kind):
    options, columns = KINDS[kind]
    if kind in USES[id]:
        assert run(id, *options, **columns)["data"]["train"] == 8
    else:
        said = run(id, *options, code=2, **columns)
        assert kind in said
        assert f"{id} cannot use" in said


def test_a_row_that_can_be_made_certain_leaves_no_optimum():
    """The second row is left-censored, and its columns can put its failure ever earlier."""
    X = [[0.9730437446955138, 1.027031898505565], [1.467316715910044, -0.97], [0.35520253, -0.97]]
    run = ran(
        "aft", Survival(X, [3500, 0, 3000], upper=[4000, 500, 3500]), distribution="exponential"
    )
    assert (run.model.converged, certificate(run, "newton-decrement").status) == (False, "vacuous")


def test_a_mistyped_stratum_is_named(run):
    found = run("cox", "--strata", "s", s=[*"aaaabbb", "b."])
    assert any("one row" in note and "'b.'" in note for note in found["data"]["notes"])


def test_an_open_end_is_a_blank_or_inf(run):
    expected = run("aft")["model"]["log_likelihood"]
    for end in None, "Inf", "NA":
        upper = [t if seen else end for t, seen in zip(TIMES, EVENTS, strict=True)]
        found = run("aft", "--lower", "time", "--upper", "status", status=upper)
        assert found["model"]["log_likelihood"] == approx(expected)


def test_predictions_by_stratum_say_what_they_cannot_know(cli):
    rows = bundled("gbsg2")
    rows.to_csv("a.csv", index=False)
    cli(
        "run",
        "kaplan-meier",
        "a.csv",
        "--time",
        "time",
        "--event",
        "event",
        "--strata",
        "horTh",
        "--save",
        "m",
    )
    Path("new.csv").write_text("id,horTh\n1,YES\n2,no\n3,maybe\n")
    said = cli("predict", "m", "new.csv", "--at", "100,9000")
    found = pd.read_csv(io.StringIO(said.stdout))
    assert found.median_time.tolist() == approx([2018, 1528, np.nan], nan_ok=True)  # R
    assert found.survival_at_100.notna().tolist() == [True, True, False]
    assert found.survival_at_9000.isna().all()
    assert "'maybe'" in said.stderr
    assert "beyond the last time" in said.stderr


@pytest.mark.parametrize(
    ("id", "words"), [("minlip", "only ranks rows"), ("svm", "does not apply")]
)
def test_times_are_asked_only_of_curves(cli, id, words):
    cli("run", id, "--save", "m")
    assert words in cli("predict", "m", "gbsg2", "--at", 5, code=2).output


def test_a_forest_plot_gives_ratios_for_telling_steps():
    found = mlreg.run("cox", "gbsg2")
    [forest] = [view for view in found.views() if isinstance(view, views.Intervals)]
    ratios = dict(zip(forest.names, forest.estimates, strict=True))
    assert ratios["horTh=yes"] == approx(np.exp(-0.346278), abs=1e-6)
    assert ratios["age, per 10"] == approx(np.exp(10 * found.summary["coefficients"]["age"]))


@pytest.mark.parametrize("id", ["minlip", "ranktron"])
def test_grades_in_words_need_their_order(id):
    x = np.linspace(0, 3, 60, endpoint=False)
    rows = pd.DataFrame({"x": x, "grade": np.array(["Low", "Mid", "High"])[x.astype(int)]})
    with pytest.raises(mlreg.InputError, match="order"):
        mlreg.run(id, rows, target="grade")
    found = mlreg.run(mlreg.get(id, order=["low", "mid", "high"]), rows, target="grade")
    assert found.predict(pd.DataFrame({"x": [0.3, 1.5, 2.7]})).tolist() == ["Low", "Mid", "High"]


def test_a_file_of_lifetimes_is_offered_the_survival_learners(cli):
    bundled("rossi").to_csv("a.csv", index=False)
    offered = {each["id"]: each["roles"] for each in cli("list", "--for", "a.csv", "--json")}
    assert offered["cox"] == {"survival": [{"time": "week", "event": "arrest"}]}
    assert "cox" not in {each["id"] for each in cli("list", "--for", "iris", "--json")}

"""Data that is not rows with a label needs no change to core or to the command line."""

import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import mlreg


@pytest.fixture(autouse=True)
def others(plugin):
    plugin("others", Path(__file__).with_name("other_tasks.py").read_text(encoding="utf-8"))


def test_a_tasks_roles_become_options(cli):
    Path("d.csv").write_text("x,t,e\n1,2,1\n5,3,0\n2,5,1\n")
    found = cli("run", "hazard", "d.csv", "--until", "t", "--ended", "e", "--save", "m", "--json")
    assert (found["model"], found["data"]["test"], found["certificates"]) == ({"value": 0.2}, 0, [])
    assert cli("predict", "m", "d.csv").stdout.split() == ["prediction", "0.2", "0.2", "0.2"]
    assert "--ended COL" in cli("run", "hazard", "d.csv", "--until", "t", code=2).stderr
    assert "until" in cli("run", "svm", "iris", "--until", "t", code=2).stderr


def test_a_graph(cli):
    output = cli(
        "run", "degree", "karate", "--links", "karate-edges", "--plot", "--save", "m"
    ).stdout
    assert "34 nodes, 78 edges" in output
    assert mlreg.load("m").summary == {"largest": 17}  # the club's president
    assert "makes no predictions" in cli("predict", "m", "karate", code=2).stderr


def test_a_signal_gets_no_bound_for_independent_rows(cli):
    with wave.open("s.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.arange(1, 401, dtype="<i2").tobytes())
    found = cli("run", "peak", "s.wav", "--json")
    assert found["metrics"]["test"] == {"peak": 400 / 300}
    assert {certificate["status"] for certificate in found["certificates"]} == {"not-applicable"}


def test_a_sampler_has_no_data_and_a_kind_of_its_own(cli):
    found = cli("run", "sampler", "--set", "density.centre=50", "--seed", 7, "--json")
    assert found["model"]["value"] == np.random.default_rng(7).normal(50)
    assert [entry["id"] for entry in cli("list", "--kind", "density", "--json")] == ["normal"]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([0.2, 0.7], "classification"),
        ([0.5, 1.5, 2.5], "regression"),
        (range(21), "regression"),
        (range(3), None),
        (range(20), None),
    ],
)
def test_the_target_chooses_the_task_or_the_user_is_asked(values, task):
    frame = pd.DataFrame({"x": range(len(values) * 4), "y": [*values] * 4})
    if task:
        assert mlreg.run("either", frame, target="y").task == task
    else:
        with pytest.raises(mlreg.InputError, match="--task classification or --task regression"):
            mlreg.run("either", frame, target="y")
        assert mlreg.run("either", frame, target="y", task="regression").task == "regression"


def test_regression_is_certified_for_a_width_from_the_held_out_rows():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    y, train = 5 * x + noise, np.arange(400) < 300
    result = mlreg.run("either", {"x": x, "y": y, "train": train}, target="y", split="train")
    errors = np.abs(y - x * (x[train] @ y[train]) / (x[train] @ x[train]))
    k = max(k for k in range(100) if beta.isf(0.05, k + 1, 100 - k) <= 0.1)
    assert result.certificates[0].limit == pytest.approx(width := np.sort(errors[~train])[-1 - k])
    assert f"within ±{np.ceil(100 * width) / 100}." in result.certificates[0].claim
    assert result.metrics["test"]["mse"] == pytest.approx(np.mean(errors[~train] ** 2))
    assert result.metrics["baseline"]["mse"] == pytest.approx(
        np.mean((y[~train] - y[train].mean()) ** 2)
    )

"""Experts on files as people keep them."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg_plugins.online import Advice

TIPS = """day,Ann,Bob,Cy,rain
2024-01-01,yes,no,Yes,yes
2024-01-02,no,no,yes,NO
2024-01-03,yes,,no,yes
2024-01-04,no,yes,yes,no
2024-01-05,yes,no,no,
"""


def saved(text):
    Path("d.csv").write_text(text, encoding="utf-8")
    return "d.csv"


def columns(text):
    return {name: cells for name, *cells in zip(*csv.reader(text.splitlines()), strict=True)}


def test_advice_with_gaps_and_a_round_that_is_still_open(cli):
    options = "--target", "rain", "--predictions", "p.csv", "--save", "m", "--json"
    found = cli("run", "halving", saved(TIPS), *options)
    assert found["model"]["experts"]["loss"] == {"Ann": 0, "Bob": 2, "Cy": 2}
    said = columns(Path("p.csv").read_text())
    assert [word.lower() for word in said["prediction"]] == ["yes", "no", "", "no", "yes"]
    assert cli("predict", "m", saved("Cy,Ann,Bob\nno,YES,no\n")).stdout.split()[1] == "yes"
    assert "'maybe'" in cli("predict", "m", saved("Cy,Ann,Bob\nno,maybe,no\n"), code=2).stderr


def test_forecasts_use_only_the_rounds_before(cli):
    path = saved("week,a,b,sales\n1,10.5,12,11\n2,13,11.5,12.5\n3,10,15,\n")
    options = "--target", "sales", "--set", "eta=2", "--predictions", "p.csv", "--json"
    found = cli("run", "hedge", path, *options)
    wanted = [11.25, (13 + 11.5 / np.e) / (1 + 1 / np.e), (10 + 15 / np.e**2) / (1 + np.e**-2)]
    assert [*map(float, columns(Path("p.csv").read_text())["prediction"])] == pytest.approx(wanted)
    assert found["model"]["prediction_loss"] == pytest.approx(0.25 + abs(wanted[1] - 12.5))


def test_advice_from_a_frame_keeps_its_labels_and_names():
    frame = pd.DataFrame({"a": ["up", "down"], "b": ["flat", "down"]})
    model = mlreg.get("halving").fit(Advice(frame, pd.Series(["flat", "down"])))
    assert model.predict(frame).tolist() == ["flat", "down"]
    assert model.predict(frame[["b", "a"]]).tolist() == ["flat", "down"]


def test_a_table_with_no_expert_gets_its_cause(cli):
    refused = cli("run", "halving", saved("a,y\n1.5,2\n3,7\n"), "--target", "y", code=2)
    assert "No column is an expert" in " ".join(refused.stderr.split())

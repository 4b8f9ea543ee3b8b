"""Inference on files as people keep them."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlreg
from mlreg_plugins.inference import Values


def saved(text):
    Path("d.csv").write_text(text, encoding="utf-8")
    return "d.csv"


def columns(text):
    return {name: cells for name, *cells in zip(*csv.reader(text.splitlines()), strict=True)}


def test_a_gap_is_left_out_of_the_count_and_never_filled_in(cli):
    found = cli("run", "ecdf", saved("id,x\n1,3\n2,NA\n3,9\n4,\n5,4\n"), "--save", "m", "--json")
    [band] = found["certificates"]
    assert (found["data"]["train"], found["data"]["dropped"]) == (3, 2)
    assert band["limit"] == pytest.approx(np.sqrt(np.log(40) / 6))
    assert "It covers values like those that were recorded." in band["assumes"]
    said = columns(cli("predict", "m", "d.csv", "--keep", "id").stdout)
    assert said["prediction"] == [str(1 / 3), "", "1.0", "", str(2 / 3)]
    assert "row 3" in cli("run", "ecdf", "d.csv", "--missing", "error", code=2).stderr


@pytest.mark.parametrize("option", [{"ordered": True}, {"group": "g"}, {"weights": "g"}])
@pytest.mark.parametrize("id", ["location", "ecdf", "histogram", "two-sample", "minimum-volume"])
def test_dependent_or_weighted_rows_get_no_guarantee_and_no_interval(id, option):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(90), "g": np.arange(90) % 9, "arm": ["a", "b"] * 45})
    if "weights" in option and not mlreg.get(id).weighted:
        with pytest.raises(mlreg.InputError, match="weights"):
            mlreg.run(id, frame, column="x", **option)
        return
    result = mlreg.run(id, frame, column="x", **option)
    assert [each.status for each in result.certificates] == ["not-applicable"]
    assert "next_at_most" not in result.summary and result.summary.get("p_value") is None
    assert "at most" not in result.summary.get("quantiles", {})


def test_time_order_suits_the_alert_and_any_dependence_suits_the_discoveries():
    for learner, status in [
        (mlreg.get("change-alert"), "holds"),
        (mlreg.get("benjamini-hochberg"), "not-applicable"),
        (mlreg.get("benjamini-hochberg", dependence="any"), "holds"),
    ]:
        assert [each.status for each in mlreg.run(learner, ordered=True).certificates] == [status]


def test_the_words_round_an_interval_outwards():
    x = np.r_[-1.23456, np.zeros(37), 7.65412]
    [own] = mlreg.run("location", pd.DataFrame({"x": x})).certificates
    assert "between -1.235 and 7.655" in own.claim


@pytest.mark.parametrize("low", [-2.5, 0.0, 2.5])
def test_the_shortest_interval_is_put_in_words(low):
    [own] = mlreg.run("minimum-volume", {"x": [low, 7.5] * 50}).certificates
    assert own.status == "holds" and f"between {low:g} and 7.5" in own.claim


def test_p_values_as_studies_report_them(cli):
    text = "gene;p value;padj\nA;<0,001;1\n=B;0,02;1\nC;;1\nD;0,5;1\n"
    found = cli("run", "benjamini-hochberg", saved(text), "--predictions", "p.csv", "--json")
    assert (found["model"]["tests"], found["model"]["n_discoveries"]) == (4, 2)
    said = columns(Path("p.csv").read_text())
    assert said["name"] == ["A", "'=B", "C", "D"]
    assert [*map(float, said["adjusted_p_value"])] == pytest.approx([0.004, 0.04, 1, 2 / 3])
    dropped = cli("run", "benjamini-hochberg", "d.csv", "--missing", "drop", "--json")
    assert dropped["model"]["tests"] == 3


def test_two_samples_side_by_side_or_one_below_the_other(cli):
    a, b = [1.2, 2.2, 0.3, 3.9], [3.4, 4.1, 5.5]
    long = "arm,x\nc,7\n" + "".join(f"{k},{v}\n" for k, x in (("a", a), ("B", b)) for v in x)
    one = cli("run", "two-sample", saved(long), "--between", "A,b", "--json")
    other = cli("run", "two-sample", saved("a,b\n1.2,3.4\n2.2,4.1\n0.3,5.5\n3.9,\n"), "--json")
    peer = stats.ks_2samp(a, b).pvalue
    assert one["model"]["p_value"] == other["model"]["p_value"] == pytest.approx(peer)


def test_with_ties_the_exact_chance_is_claimed_of_these_values_only():
    """Without ties, one source gives this gap far more often."""
    table = {"arm": ["a", "b"] * 20, "x": [0, 1] * 6 + [0] * 28}
    [own] = mlreg.run("two-sample", table, by="arm").certificates
    assert own.limit == pytest.approx(stats.fisher_exact([[0, 20], [6, 14]]).pvalue)
    assert own.limit < mlreg.get("two-sample-level", n=20, gap=0.3, method="exact").limit() / 10
    assert "these values" in own.claim


@pytest.mark.parametrize(
    ("cells", "options", "positives"),
    [("H h T H", ["--positive", "h"], 3), ("0 0", [], 0), ("yes Yes", [], 2), ("no", [], 0)],
)
def test_two_outcomes_however_they_are_typed(cli, cells, options, positives):
    path = saved("\n".join(["toss", *cells.split()]))
    assert cli("run", "beta-bernoulli", path, *options, "--json")["model"]["positives"] == positives


def test_a_saved_alert_goes_on_where_it_stopped(tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).poisson(3 + 3 * (np.arange(400) > 250))})
    mlreg.run("change-alert", frame[:200]).save(tmp_path / "m")
    [later] = mlreg.load(tmp_path / "m").predictions(frame[200:])
    whole = mlreg.run("change-alert", frame).model
    assert (later.columns["martingale"] == whole.capital[200:]).all()
    assert 250 < list(later.columns["prediction"]).index("alarm") + 200 == whole.alarm


def test_too_few_rows_give_the_whole_space_and_the_command_for_enough(cli):
    def run(n):
        return mlreg.run("minimum-volume", pd.DataFrame({"x": np.arange(n) ** 2}))

    few = run(10)
    assert few.summary["volume"] == "inf" and few.certificates[0].status == "vacuous"
    n = cli(*few.notes[-1].partition(": mlreg ")[2].split(), "--json")["n"]
    assert [run(k).certificates[0].status for k in (n - 1, n)] == ["vacuous", "holds"]


@pytest.mark.parametrize(
    ("id", "want", "n"), [("dkw", 0.01, 18_445), ("next-point", 0.05, 39), ("box-mass", 0.05, 93)]
)
def test_how_many_rows(cli, id, want, n):
    assert cli("bound", id, "--want", want, "--json")["n"] == n


def test_whole_numbers_get_bins_of_a_whole_width():
    model = mlreg.get("histogram").fit(Values(np.arange(6000) % 6))
    assert model.totals.tolist() == [1000] * 6


@pytest.mark.parametrize(
    ("id", "text", "options", "words"),
    [
        ("ecdf", "a,b\n1.5,2\n3,7\n", [], "Choose with --column"),
        ("ecdf", "a\n1.5\n3\n12 kg\n4\n", [], "row 4"),
        ("ecdf", "a\n1.5\n3\n", ["--holdout", 0.5], "uses every row"),
        ("ecdf", "a\n1.5\n3\n", ["--delta", 1], "below 1"),
        ("benjamini-hochberg", "p\n0.5\n3\n", [], "row 3"),
        ("benjamini-hochberg", "p\n0.5\n0.1\n", ["--set", "tests=1"], "2 p-values"),
        ("beta-bernoulli", "a\nx\ny\nz\n", ["--column", "a"], "3 outcomes"),
        ("two-sample", "g,x\na,1.5\nb,2\nc,7\n", ["--by", "g"], "--between"),
        ("two-sample", "g,x\na,1.5\nb,2\nb.,7\n", [], "'g' has 'a', 'b', 'b.'"),
        ("maximum-likelihood", "a\n-1\n3\n", ["--set", "family=gamma"], "above 0"),
    ],
)
def test_a_mistake_gets_its_cause(cli, id, text, options, words):
    assert words in " ".join(cli("run", id, saved(text), *options, code=2).stderr.split())

"""Graphs as users bring them: two files or one table, awkward or wrong."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg import InputError, views
from mlreg.render.graph_layout import layout
from mlreg_plugins.graphs.graph import Graph
from support import certificate, ran

LEARNERS = ["mincut", "harmonic", "graph-perceptron", "graphtron"]
NODES = "name,side\nann,left\nbob,\ncy,\ndee,right\neve,\nflo,\n"
EDGES = "source,target,weight\nann,bob,3\nbob,cy,1\ncy,dee,3\neve,flo,2\n"
ANSWERS = ["left", "left", "right", "right", "", ""]


@pytest.fixture
def run(cli):
    def call(*more, id="mincut", nodes=NODES, edges=EDGES, code=0):
        Path("nodes.csv").write_text(nodes)
        Path("edges.csv").write_text(edges)
        files = "nodes.csv", "--edges", "edges.csv", "--predictions", "out.csv"
        return cli("run", id, *files, "--target", "side", *more, code=code)

    return call


def written(column="prediction"):
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)[column].tolist()


@pytest.mark.parametrize("id", LEARNERS)
def test_nodes_with_no_path_to_a_label_are_undecided(run, id):
    found = run("--json", id=id)
    assert written() == ANSWERS
    assert (found["model"]["cut"], found["model"]["undecided"]) == (1, 2)
    assert any("no path leads to a labelled node: 2" in note for note in found["data"]["notes"])


@pytest.mark.parametrize(
    "edges",
    [
        "ann bob 3\nbob cy 1\ncy dee 3\neve flo 2\n",
        "Weight;To;From\n3,0;ANN;Bob\n1,0;bob;cy\n\n3,0;cy;dee\n2,0;eve;flo\n",
        ",a,b,w\n0,ann,bob,3\n1,bob,cy,1\n2,cy,dee,3\n3,eve,flo,2\n",
        "Friends\n\n" + EDGES,
        EDGES + "bob,ann,3\ncy,bob,1\nbob,bob,9\ndee,eve,0\n",
    ],
)
def test_edge_lists_as_people_write_them(run, edges):
    found = run("--json", edges=edges)["model"]
    assert (found["cut"], found["edges"], written()) == (1, 4, ANSWERS)


@pytest.mark.parametrize(
    "names",
    [
        ["7", "07", "007", "7.0", "8", "9"],
        [str(10**18 + k) for k in range(6)],
        ["NA", "null", "a", "A", "?", "true"],
        ["5", "4", "3", "2", "1", "0"],
    ],
)
@pytest.mark.parametrize("header", ["u,v,w\n", ""])
def test_names_keep_their_spelling(run, names, header):
    nodes = "id,side\n" + "".join(map("{},{}\n".format, names, ["left", "", "", "right", "", ""]))
    run(nodes=nodes, edges=header + "{0},{1},3\n{1},{2},1\n{2},{3},3\n{4},{5},2\n".format(*names))
    assert (written("id"), written()) == (names, ANSWERS)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"edges": EDGES + "ann,cy,-1\n"}, "row 6, column 'weight': an edge's weight must be"),
        ({"edges": EDGES + "ann,cy,\n"}, "got a blank"),
        ({"edges": EDGES + "ann,zed,1\n"}, "row 6, column 'target': 'zed' is not among the nodes"),
        ({"edges": EDGES + "ann,,1\n"}, "row 6, column 'target' is blank"),
        ({"edges": "source\nann\n"}, "needs two columns"),
        ({"nodes": NODES + "bob,\n"}, "'bob' is in row 3 too"),
        ({"nodes": NODES.replace("left", "").replace("right", "")}, "'side' has no values"),
        ({"nodes": NODES.replace("right", "")}, "one class only"),
        ({"nodes": NODES.replace("eve,", "eve,third")}, "Use harmonic"),
    ],
)
def test_bad_files_get_a_message(run, given, message):
    assert message in " ".join(run(**given, code=2).stderr.split())


@pytest.mark.parametrize(
    "option", ["--delta=1", "--test=nodes.csv", "--features=name", "--missing=drop"]
)
def test_options_that_mean_nothing_are_refused(run, option):
    assert option.partition("=")[0].strip("-") in run(option, code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "named", "message"),
    [
        (([(0, 5)], [0], [1]), {"nodes": 3}, "node 5"),
        (([(0, -1)], [0], [1]), {}, "node -1"),
        (([(0, 1)], [0, 0], [1, 0]), {}, "none twice"),
        (([(0, 1)], [0], [1]), {"weights": [-1]}, "negative"),
        (([(0, 1)], [0], [1]), {"weights": [1e300]}, "weights"),
        (([("a", "b")], [0], [1]), {}, "whole numbers"),
    ],
)
def test_bad_arrays_get_a_message(arguments, named, message):
    with pytest.raises(InputError, match=message):
        Graph(*arguments, **named)


def test_a_saved_model_answers_by_name_in_a_new_process(run, cli):
    run("--save", "m", id="harmonic")
    Path("ask.csv").write_text("name\nCy\nflo\nbob\n")
    command = [sys.executable, "-m", "mlreg_cli", "predict", "m", "ask.csv", "--probabilities"]
    subprocess.run([*command, "--out", "out.csv"], check=True)
    assert written() == ["right", "", "left"]
    # The path's resistances are 1/3, 1 and 1/3.
    assert [float(written("probability_right")[k]) for k in (0, 2)] == pytest.approx([0.8, 0.2])
    assert written("probability_right")[1] == ""
    Path("ask.csv").write_text("name\nzed\n")
    assert "knows its own graph only" in " ".join(
        cli("predict", "m", "ask.csv", code=2).stderr.split()
    )


def test_the_node_table_can_be_piped_in(run, cli):
    run()
    found = cli(
        "run", "mincut", "-", "--target", "side", "--edges", "edges.csv", "--json", input=NODES
    )
    assert found["model"]["cut"] == 1


@pytest.mark.parametrize("id", LEARNERS)
def test_a_table_is_joined_to_its_neighbours_and_new_rows_get_their_vote(id, tmp_path):
    mlreg.run(id, mlreg.get("moons", rows=200, noise=0.1)).save(tmp_path / "m")
    X, y = mlreg.get("moons", noise=0.1).draw(np.random.default_rng(7))
    said = mlreg.load(tmp_path / "m").predict({"x1": X[:, 0], "x2": X[:, 1]})
    assert (said == y).mean() > 0.9


@pytest.mark.parametrize("id", LEARNERS)
def test_held_out_labels_change_nothing(id):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "part": np.arange(60) % 2})
    y = np.where(table.x > 0, "a", "b")
    other = np.where(table.part, y, rng.permutation(y))
    one, two = (mlreg.run(id, table.assign(y=y), target="y", split="part") for y in (y, other))
    assert (one.model.assigned == two.model.assigned).all()
    assert one.metrics["test"]["error"] < two.metrics["test"]["error"]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ("few-labels", {}, "460 unlabelled nodes"),
        ("few-labels", {"holdout": 0}, "from the fitted nodes alone"),
        ("karate", {}, "8 held-out nodes"),
        ("karate", {"holdout": 0}, "No guarantee: every node's label was fitted"),
        ("few-labels", {"ordered": True}, "No guarantee: the nodes are in time order"),
    ],
)
def test_only_the_transductive_bound_speaks_of_risk(data, options, words):
    found = mlreg.run("harmonic", data, **options).certificates
    assert all(c.limit is None for c in found if c.kind == "risk" and c.id != "transductive-bound")
    assert any(words in c.claim for c in found if c.id == "transductive-bound")


def test_tuning_and_comparing_hide_labels_and_keep_nodes(cli):
    tuned = mlreg.run("mincut", mlreg.get("moons", rows=80), tune=True, cv=2)
    assert set(tuned.tuning.chosen) == {"gamma", "n_neighbors"}
    assert set(mlreg.run("mincut", "karate", tune=True).tuning.chosen) == {"gamma"}
    assert "graphtron" in cli("compare", "karate", *LEARNERS).stdout


@pytest.mark.parametrize("unit", [1e-90, 1e90])
@pytest.mark.parametrize("id", LEARNERS)
def test_the_unit_of_weight_changes_nothing(id, unit):
    rng = np.random.default_rng(0)
    edges, weights = rng.integers(40, size=(90, 2)), rng.random(90)
    one, two = (
        ran(id, Graph(edges, range(12), [0, 1] * 6, weights=w, nodes=40))
        for w in (weights, unit * weights)
    )
    assert two.model.converged and (one.model.assigned == two.model.assigned).all()
    assert [c.status for c in mlreg.certify(one)] == [c.status for c in mlreg.certify(two)]


@pytest.mark.parametrize("light", [1e-6, 1e-12, 1e-17, 1e-200])
def test_a_cluster_that_hangs_by_light_edges_is_right_or_says_that_it_is_not(light):
    edges, weights = [(0, 2), (1, 3), (2, 3), (3, 4), (4, 2)], [light, 3 * light, 1, 1, 1]
    data = Graph(edges, [0, 1], [0, 1], weights=weights)
    assert ran("mincut", data).model.predict().tolist() == [0, 1, 1, 1, 1]
    model = ran("harmonic", data).model
    assert model.converged or light < 1e-6
    assert not model.converged or model.shares()[2:, 1] == pytest.approx(0.75, abs=1e-4)
    assert 0 not in model.assigned[2:]


@pytest.mark.parametrize("id", LEARNERS)
def test_no_edges_and_identical_rows(id):
    assert ran(id, Graph([], [0, 2], ["a", "b"])).model.predict().tolist() == ["a", None, "b"]
    run = ran(id, Graph.of_rows(np.ones((30, 2)), [0, 29], ["a", "b"]))
    assert run.model.predict([0, 29]).tolist() == ["a", "b"]
    assert "violated" not in [each.status for each in mlreg.certify(run)]


def test_a_cut_that_only_fences_off_a_label_says_so():
    clique = np.argwhere(np.triu(np.ones((40, 40)), 1))
    assert (
        "fence off the labels of 'b'"
        in ran("mincut", Graph(clique, [0, 1], ["a", "b"])).model.notes[-1]
    )


def test_the_graph_perceptron_on_100000_nodes():
    """The dense inverse would take 80 GB."""
    n = 100_000
    tree = np.c_[1:n, (np.arange(1, n) - 1) // 2]
    run = ran("graph-perceptron", Graph(tree, [3, 4, 5, 6], ["a", "a", "b", "b"]))
    assert run.model.predict([2**16 - 1, 2**16 - 2]).tolist() == ["a", "b"]
    assert certificate(run, "cut-bound").status == "holds"


def test_the_picture_marks_the_cut(run):
    picture = run("--plot").stdout.partition("6 nodes, 4 edges, 1 marked")[2]
    drawing, _, key = picture.partition("o (undecided)")
    assert "(x)" in drawing and "(*)" in drawing and "/" in drawing and drawing.count("o") == 2
    assert "bob (left) cy (right)" in " ".join(key.split())


def test_a_large_graph_is_drawn_around_its_cut():
    names = [*map(str, range(5000))]
    drawn = layout(views.Graph("", names, names, np.c_[:4999, 1:5000], [3000], [7, 3002]), 21)
    assert drawn.names == names[2990:3011]
    assert drawn.edges[drawn.marked].tolist() == [[10, 11]]
    assert np.flatnonzero(drawn.ringed).tolist() == [12]
    assert abs(np.corrcoef(drawn.places[:, 0], range(21))[0, 1]) > 0.99

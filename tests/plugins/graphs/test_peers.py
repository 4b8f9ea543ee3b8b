"""Learners on graphs, beside NetworkX, scikit-learn and the values that those give on real graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.semi_supervised import LabelPropagation

import mlreg
from mlreg_plugins.graphs import flow
from mlreg_plugins.graphs.graph import Graph
from mlreg_plugins.solvers.neighbours import Index
from support import certificate, ran

SHAPES = {
    "grid": lambda seed: nx.grid_2d_graph(22, 22),
    "hubs": lambda seed: nx.barabasi_albert_graph(400, 3, seed),
    "pieces": lambda seed: nx.gnm_random_graph(400, 450, seed),
    "dense": lambda seed: nx.gnp_random_graph(60, 0.6, seed),
    "ring": lambda seed: nx.watts_strogatz_graph(400, 4, 0.02, seed),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_mincut_is_networkxs_whatever_the_range_of_weights(shape, seed):
    """Weights are whole numbers, which the peer handles exactly."""
    graph, rng = (
        nx.convert_node_labels_to_integers(SHAPES[shape](seed)),
        np.random.default_rng(seed),
    )
    edges, n, price = np.array(graph.edges), len(graph), [None, 8][seed % 2]
    weights = np.ceil(10 ** rng.uniform(0, [1, 3, 15][seed % 3], len(edges)))
    labelled = rng.permutation(n)[: n // [2, 30][seed // 3]]
    y = np.arange(len(labelled)) % 2
    peer = nx.Graph()
    peer.add_weighted_edges_from(zip(*edges.T.tolist(), map(int, weights), strict=True), "capacity")
    for node, label in zip(labelled.tolist(), y, strict=True):
        peer.add_edge("ts"[label], node, capacity=price or 10**30)
    data = Graph(edges, labelled, y, weights=weights / 7, nodes=n)
    run = ran("mincut", data, gamma=price and 3.5 / price)
    cost, carried = run.model.cost_and_flow(data)
    assert cost == pytest.approx(nx.minimum_cut_value(peer, "s", "t") / 7, rel=1e-12)
    assert carried == pytest.approx(cost, rel=1e-12)


def test_a_flow_that_is_stopped_says_so_and_claims_no_more_than_it_carries(monkeypatch):
    grow = flow._grow
    monkeypatch.setattr(flow, "_grow", lambda *state: False)
    stopped = mlreg.run("mincut", max_seconds=1e-9)
    monkeypatch.setattr(flow, "_grow", grow)
    assert not stopped.converged and "time limit" in stopped.notes[-1]
    assert certificate(stopped, "duality-gap").status == "vacuous"
    assert stopped.summary["flow"] <= mlreg.run("mincut").summary["cut"]


def test_the_bundled_karate_club_is_networkxs():
    club, result = nx.karate_club_graph(), mlreg.run("mincut", "karate", holdout=0)
    loyal = [node for node, side in club.nodes(data="club") if side == "Mr. Hi"]
    assert result.summary["cut"] == nx.cut_size(club, loyal, weight="weight")


def blanked(nodes, target, known):
    return nodes.assign(**{target: nodes[target].where(known)})


def test_the_karate_club_from_its_two_leaders():
    nodes = pd.DataFrame(nx.karate_club_graph().nodes(data="club"), columns=["node", "club"])
    given = {"target": "club", "edges": "karate-edges", "drop": ["weight"]}
    table = blanked(nodes, "club", nodes.node.isin([0, 33]))
    cut, harmonic = (mlreg.run(id, table, **given) for id in ("mincut", "harmonic"))
    assert cut.summary["cut"] == cut.summary["flow"] == 10
    assert np.flatnonzero(harmonic.predict(nodes) != nodes.club).tolist() == [8]


def test_political_blogs_from_every_tenth(shared):
    nodes = pd.read_csv(shared("polblogs_nodes"))
    given = {"target": "leaning", "edges": shared("polblogs_edges"), "holdout": 0}
    table = blanked(nodes, "leaning", nodes.node % 10 == 0)
    cut, harmonic = (mlreg.run(id, table, **given) for id in ("mincut", "harmonic"))
    assert cut.summary["cut"] == cut.summary["flow"] == 1316
    assert (harmonic.predict(nodes) != nodes.leaning).sum() == 52


def test_harmonic_on_a_table_is_label_propagation_on_its_neighbours():
    X, y = make_blobs(150, centers=3, cluster_std=3, random_state=1)
    squares = cdist(X, X, "sqeuclidean")
    farthest = np.sort(squares)[:, [7]]
    A = np.exp(-squares / farthest) * (squares <= farthest) * (squares > 0)
    A = np.maximum(A, A.T)
    peer = LabelPropagation(lambda *_: A / A.sum(axis=1, keepdims=True), max_iter=10**5, tol=1e-11)
    peer.fit(X, np.where(np.arange(150) < 20, y, -1))
    model = mlreg.get("harmonic", n_neighbors=7).fit(Graph.of_rows(X, range(20), y[:20]))
    assert model.shares() == pytest.approx(peer.label_distributions_, abs=1e-8)


@pytest.mark.parametrize(("n", "width", "k"), [(700, 2, 6), (300, 9, 11), (4, 3, 10)])
def test_the_nearest_rows_are_those_of_a_full_sort(n, width, k):
    X = np.random.default_rng(0).integers(0, 6, (n, width)).astype(float)
    squares, (near, found) = cdist(X, X, "sqeuclidean"), Index.of(X).nearest(X, k)
    assert (near == squares.argsort(kind="stable")[:, :k]).all()
    assert (found == np.sort(squares)[:, :k]).all()

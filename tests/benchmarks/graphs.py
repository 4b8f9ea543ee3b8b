"""Learners on graphs. Every contestant starts from the same arrays of edges, weights and labels."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Peer, race
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import cg
from sklearn.datasets import make_moons
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelPropagation

import mlreg
from mlreg_plugins.graphs import Graph

try:
    import maxflow
except ImportError:
    maxflow = None


def communities(nodes, edges, share, seed=0):
    """Two of them, with one edge in ten between them. That share of the nodes is labelled."""
    rng, half = np.random.default_rng(seed), nodes // 2
    ends = rng.integers(half, size=(edges, 2))
    side = rng.integers(2, size=edges)
    ends += half * np.c_[side, side ^ (rng.random(edges) < 0.1)]
    ends = np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0)
    labelled = rng.choice(nodes, int(share * nodes), replace=False)
    return rng.permutation(ends), rng.uniform(0.1, 1, len(ends)), labelled, labelled >= half, nodes


def picture(side, share, seed=0):
    """A grid of pixels with a noisy disc on it. Edges are light where the brightness changes."""
    rng, at = np.random.default_rng(seed), np.arange(side * side).reshape(side, side)
    ends = np.r_[
        np.c_[at[:-1].ravel(), at[1:].ravel()], np.c_[at[:, :-1].ravel(), at[:, 1:].ravel()]
    ]
    inside = np.hypot(*(np.indices(at.shape) / side - 0.5)).ravel() < 0.3
    light = inside + rng.normal(0, 0.4, side * side)
    labelled = rng.choice(side * side, int(share * side * side), replace=False)
    return ends, np.exp(-(np.diff(light[ends])[:, 0] ** 2)), labelled, inside[labelled], side * side


def fit(id, ends, weights, labelled, y, nodes, **settings):
    data = Graph(ends, labelled, y, weights=weights, nodes=nodes)
    return mlreg.get(id, **settings).fit(data)


def pymaxflow(ends, weights, labelled, y, nodes, price=1e9):
    graph = maxflow.Graph[float](nodes, len(ends))
    every = graph.add_nodes(nodes)
    graph.add_edges(ends[:, 0], ends[:, 1], weights, weights)
    graph.add_grid_tedges(labelled, price * y, price * ~y)
    graph.maxflow()
    return ~graph.get_grid_segments(every)


def mincut_race(title, case, gamma=None):
    if maxflow is None:
        print(f"| `mincut`, {title} | left out: PyMaxflow is not installed | | | | |")
        return True
    (ends, weights, labelled, y, _), price = case, 1e9 if gamma is None else 0.5 / gamma

    def check(model, theirs):
        own, other = (
            weights[np.diff(q[ends])[:, 0]].sum() + price * (q[labelled] != y).sum()
            for q in (model.assigned == 1, theirs)
        )
        return abs(own - other) <= 1e-9 * other, f"cut {own:.8g}, {other:.8g}"

    peers = [Peer("PyMaxflow", lambda: pymaxflow(*case, price), 1)]
    return race(f"`mincut`, {title}", lambda: fit("mincut", *case, gamma=gamma), peers, check, 3)


def mincut_communities():
    return mincut_race("1,000,000 edges in two communities", communities(100_000, 10**6, 0.1))


def mincut_grid():
    return mincut_race("1,000,000 edges in a grid, 1% labelled", picture(708, 0.01))


def mincut_soft():
    ends, weights, labelled, y, nodes = picture(708, 1)
    noisy = y ^ (np.random.default_rng(1).random(nodes) < 0.2)
    case = ends, weights, labelled, noisy, nodes
    return mincut_race("the grid, all labelled, a fifth wrongly", case, gamma=0.5)


def harmonic_communities():
    ends, weights, labelled, y, nodes = case = communities(100_000, 10**6, 0.1)

    def by_scipy():
        A = coo_array((weights, tuple(ends.T)), (nodes, nodes)).tocsr()
        A, f, free = A + A.T, np.zeros(nodes), np.ones(nodes, bool)
        f[labelled], free[labelled] = y, False
        degrees, rows = A.sum(axis=1)[free], A[free]
        system = diags_array(degrees) - rows[:, free]
        f[free] = cg(system, rows @ f, rtol=1e-12, M=diags_array(1 / degrees))[0]
        return f

    def check(model, theirs):
        apart = np.abs(model.shares()[:, 1] - theirs).max()
        return apart < 1e-8, f"shares within {apart:.0e}"

    title = "`harmonic`, 1,000,000 edges in two communities"
    return race(title, lambda: fit("harmonic", *case), [Peer("SciPy's cg", by_scipy, 1)], check, 3)


def harmonic_table():
    X, y = make_moons(10_000, noise=0.15, random_state=0)
    shown = np.where(np.arange(len(y)) < 200, y, -1)

    def same_graph(rows, _):
        A = kneighbors_graph(rows, 10, mode="distance", n_jobs=-1)
        squares = A.data.reshape(-1, 10) ** 2
        A.data = np.exp(-squares / squares.max(axis=1, keepdims=True)).ravel()
        return normalize(A.maximum(A.T), "l1")

    def ours():
        return mlreg.get("harmonic").fit(Graph.of_rows(X, np.arange(200), y[:200])).assigned

    def theirs():
        return LabelPropagation(same_graph, max_iter=10**5).fit(X, shown).transduction_

    def check(own, other):
        return (own == other).mean() >= 0.999, f"{(own != other).sum()} labels differ"

    peers = [Peer("LabelPropagation", theirs, 1)]
    return race("`harmonic`, 10,000 rows, 200 labelled", ours, peers, check, 3)


_WHOLE = """
import json, sys, time, mlreg
start = time.perf_counter()
result = mlreg.run(sys.argv[1], sys.argv[2], target="side", edges=sys.argv[3])
seconds = time.perf_counter() - start
peak = next(int(l.split()[1]) for l in open("/proc/self/status") if l.startswith("VmHWM")) * 1024e-6
print(json.dumps([seconds, peak, result.certificates[0].status, result.metrics["test"]["error"]]))
"""


def whole_run(id, title, ends, weights, labelled, y, nodes):
    """The peak of a process that reads two CSV files, fits, scores and certifies."""
    if not Path("/proc/self/status").exists():
        print(f"| `{id}`, whole run | left out: peak memory is read from Linux's /proc | | | | |")
        return True
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/nodes.csv", f"{folder}/edges.csv"]
        sides = pd.Series(np.where(y, "b", "a"), labelled).reindex(range(nodes))
        sides.rename("side").to_csv(files[0], index_label="node")
        edges = pd.DataFrame({"source": ends[:, 0], "target": ends[:, 1], "weight": weights})
        edges.to_csv(files[1], index=False)
        for _ in range(2):  # the first may compile
            said = subprocess.check_output([sys.executable, "-c", _WHOLE, id, *files])
    seconds, peak, status, error = json.loads(said)
    print(
        f"| `{id}`, {title}, whole run | {peak:.0f} MB, {seconds:.1f} s | | "
        f"| 1000 MB {'reached' if peak < 1000 else 'MISSED'} | {status}; error {error:.3f} |"
    )
    return status == "holds"


def mincut_memory():
    return whole_run("mincut", "1,000,000 edges", *communities(100_000, 10**6, 0.1))


def graph_perceptron_memory():
    return whole_run("graph-perceptron", "100,000 nodes", *communities(100_000, 500_000, 0.005))


ROWS = [
    mincut_communities,
    mincut_grid,
    mincut_soft,
    mincut_memory,
    harmonic_communities,
    harmonic_table,
    graph_perceptron_memory,
]

"""The theorems about graphs, against brute force and dense algebra, each with a case that meets it."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, hypergeom

import mlreg
from mlreg_plugins.graphs import cut_bound, grounded_laplacian
from mlreg_plugins.graphs.graph import Graph
from mlreg_plugins.graphs.nodes import NodeLabels
from mlreg_plugins.graphs.transductive_bound import spanning_tree
from support import certificate, ran


@st.composite
def graphs(draw, most=12, connected=False, classes=2):
    """Weights in quarters, so that ties are exact. Every class has a label."""
    n = draw(st.integers(max(classes, 2), most))
    node = st.integers(0, n - 1)
    edges = [(draw(st.integers(0, v - 1)), v) for v in range(1, n) if connected]
    edges += draw(st.lists(st.tuples(node, node), max_size=3 * n))
    weights = [draw(st.integers(1, 12)) / 4 for _ in edges]
    labelled = draw(st.permutations(range(n)))[: draw(st.integers(classes, n))]
    y = [*range(classes), *(draw(st.integers(0, classes - 1)) for _ in labelled[classes:])]
    return Graph(edges, labelled, y, weights=weights, nodes=n)


def laplacian(data):
    A = np.zeros((data.nodes, data.nodes))
    A[tuple(data.edges.T)] = data.strengths
    return np.diag((A + A.T).sum(axis=1)) - A - A.T


def every_labelling(data):
    """Each as a row of 0 and 1, with its cut and its errors."""
    Q = np.array([*product((0, 1), repeat=data.nodes)])
    cuts = (Q[:, data.edges[:, 0]] != Q[:, data.edges[:, 1]]) @ data.strengths
    return Q, cuts, (Q[:, data.labelled] != data.y).sum(axis=1)


@settings(max_examples=300)
@given(graphs(), st.sampled_from([None, 0.0625, 0.25, 1.0]))
def test_mincut_is_the_least_of_all_labellings_and_its_flow_proves_it(data, gamma):
    run, (Q, cuts, errors) = ran("mincut", data, gamma=gamma), every_labelling(data)
    costs = np.where(errors, np.inf, cuts)
    if gamma:
        costs = 2 * errors + 4 * gamma * cuts - len(data.y)
    assert run.objectives[:2] == pytest.approx((costs.min(),) * 2, abs=1e-12)
    assert ((run.model.assigned == 1) == Q[costs == costs.min()].all(axis=0)).all()
    assert certificate(run, "duality-gap").status == "holds"


@pytest.mark.parametrize(
    ("gamma", "labels", "flow", "objective"), [(0.25, [1, 1, -1, -1], 1, -1), (1, [-1] * 4, 2, 0)]
)
def test_mincut_on_a_path_with_a_light_middle(gamma, labels, flow, objective):
    data = Graph([(0, 1), (1, 2), (2, 3)], [0, 3], [1, -1], weights=[3, 1, 3])
    run = ran("mincut", data, gamma=gamma)
    assert run.model.predict().tolist() == labels
    assert (run.model.summary(data)["flow"], run.objectives.primal) == (flow, objective)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("id", ["mincut", "harmonic"])
def test_a_labelling_that_is_not_the_best_gets_no_certificate(id, unit):
    path = [(0, 1), (1, 2), (2, 3)]
    data, other = (
        Graph(path, [0, 3], [1, 0], weights=unit * np.array(w)) for w in ([3, 1, 3], [1, 2, 2])
    )
    learner = mlreg.get(id)
    for fitted, status in (data, "holds"), (other, "violated"):
        run = mlreg.Run(learner, learner.fit(fitted), data)
        assert certificate(run, "duality-gap").status == status


@given(st.integers(1, 4).flatmap(lambda k: graphs(connected=True, classes=k)))
def test_harmonic_shares_solve_the_dense_system(data):
    run, L = ran("harmonic", data), laplacian(data)
    free = np.setdiff1d(range(data.nodes), data.labelled)
    given = np.eye(len(data.classes))[data.y]
    exact = np.linalg.solve(L[free][:, free], -L[free][:, data.labelled] @ given)
    assert run.model.shares()[free] == pytest.approx(exact, abs=1e-10)
    leads = exact >= exact.max(axis=1, keepdims=True) - 1e-10
    assert (run.model.assigned[free] == np.where(leads.sum(1) == 1, leads.argmax(1), -1)).all()
    assert run.model.converged and certificate(run, "duality-gap").status == "holds"


@given(graphs())
def test_the_harmonic_energy_is_at_most_the_least_cut(data):
    energy, cut = (ran(id, data).objectives.primal for id in ("harmonic", "mincut"))
    assert energy <= cut + 1e-12
    if len(data.y) == data.nodes:  # the witness: nothing is left to relax
        assert energy == pytest.approx(cut)


@given(graphs(connected=True), st.sampled_from([None, 0.3, 7.0]))
def test_the_graph_perceptron_is_the_kernel_perceptron_and_keeps_its_bound(data, c):
    run = ran("graph-perceptron", data, c=c, shuffle=False, epochs=8)
    [c], inverse = run.model.constants, np.linalg.pinv(laplacian(data), 1e-10, hermitian=True)
    K, updates = inverse + c, np.zeros(data.nodes)
    for _, (node, y) in product(range(8), zip(data.labelled, data.known.signs, strict=True)):
        updates[node] += y * (y * K[node] @ updates <= 1e-10)
    assert run.model.updates.tolist() == updates.tolist()

    Q, cuts, errors = every_labelling(data)
    limits = (inverse.diagonal()[updates != 0].max() + c) * (
        4 * cuts + (2 * Q - 1).mean(1) ** 2 / c
    )
    found = certificate(run, "cut-bound")
    assert found.observed == np.abs(updates).sum() <= limits[errors == 0].min() + 1e-9
    assert np.isclose(found.limit, limits[errors == 0]).any()


@given(graphs())
def test_the_cut_bound_holds_by_components_and_with_paths_for_resistances(data):
    run = ran("graph-perceptron", data)
    exact = certificate(run, "cut-bound")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cut_bound, "_AFFORDABLE", 0)
        rough = certificate(run, "cut-bound")
    assert exact.observed <= exact.limit <= rough.limit * (1 + 1e-9)


def test_one_edge_meets_the_perceptrons_bound():
    run = ran("graph-perceptron", Graph([(0, 1)], [0, 1], [1, -1]), c=0.25)
    found = certificate(run, "cut-bound")
    assert (found.observed, found.limit, found.status) == (2, pytest.approx(2), "holds")
    assert mlreg.get("cut-bound", cut=1, resistance=0.25, mean=0).limit() == 2


@given(graphs())
def test_graphtrons_mistakes_are_light(data):
    run, L, mistaken = ran("graphtron", data, shuffle=False), laplacian(data), {}
    for node, y in zip(data.labelled.tolist(), data.known.signs, strict=True):
        if y * sum(-L[node, other] * sign for other, sign in mistaken.items()) <= 0:
            mistaken[node] = y
    assert np.flatnonzero(run.model.mistaken).tolist() == sorted(mistaken)
    _, cuts, errors = every_labelling(data)
    weight = -sum(L[i, j] for i in mistaken for j in mistaken if i != j)
    found = certificate(run, "cut-bound")
    assert found.observed == weight <= found.limit == 4 * cuts[errors == 0].min()


def test_a_path_shown_ends_first_meets_graphtrons_bound():
    run = ran("graphtron", Graph([(0, 1), (1, 2)], [0, 2, 1], [1, -1, 1]), shuffle=False)
    found = certificate(run, "cut-bound")
    assert found.observed == found.limit == 4


@pytest.mark.parametrize("patience", [150, 10**9])
def test_a_long_path_is_solved_with_or_without_a_factorisation(monkeypatch, patience):
    monkeypatch.setattr(grounded_laplacian, "_PATIENCE", patience)
    weights = np.random.default_rng(0).uniform(0.5, 2, 999)
    data = Graph(np.c_[:999, 1:1000], [0, 999], [0, 1], weights=weights)
    resistance = np.r_[0, np.cumsum(1 / weights)]
    model = mlreg.get("harmonic").fit(data)
    assert model.converged
    assert model.shares()[:, 1] == pytest.approx(resistance / resistance[-1], abs=1e-8)


def bound(**settings):
    return mlreg.get("transductive-bound", **settings)


@given(st.data(), st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.37, 0.051, 1e-12]))
def test_the_transductive_bound_inverts_the_exact_tail(data, n, hidden, delta):
    errors, N, k = data.draw(st.integers(0, n)), n + hidden, data.draw(st.integers(2, 4))
    cut = data.draw(st.none() | st.integers(0, N - 1))
    weight = 1 if cut is None else Fraction(1, k * N * math.comb(N - 1, cut) * (k - 1) ** cut)

    def tail(J):
        ways = sum(math.comb(J, i) * math.comb(N - J, n - i) for i in range(errors + 1))
        return Fraction(ways, math.comb(N, n))

    most = max(J for J in range(errors, errors + hidden + 1) if tail(J) > Fraction(delta) * weight)
    found = bound(n=n, errors=errors, hidden=hidden, cut=cut, classes=k, delta=delta)
    assert found.limit() == (most - errors) / hidden


@pytest.mark.parametrize(
    ("n", "errors", "hidden", "delta"),
    [(5000, 2000, 3000, 0.05), (10**5, 900, 10**6, 1e-12), (1, 0, 10**6, 0.0512345)],
)
def test_the_transductive_bound_at_size(n, errors, hidden, delta):
    J = errors + bound(n=n, errors=errors, hidden=hidden, delta=delta).most_wrong()
    inside, outside = hypergeom.cdf(errors, n + hidden, [J, J + 1], n)
    assert inside > delta >= outside


def test_the_transductive_bound_at_the_extremes():
    assert bound(n=100, errors=5, hidden=10**10).limit() == pytest.approx(beta.ppf(0.95, 6, 95))
    assert bound(n=10**9, errors=10**9, hidden=7, delta=1e-12).limit() == 1
    # With equal parts each further error halves the chance of seeing none, and 2⁻³⁹ > 10⁻¹² > 2⁻⁴⁰.
    assert bound(n=10**9, hidden=10**9, delta=1e-12).most_wrong() == 39
    wide = bound(n=10**9, errors=10**8, hidden=10**9, delta=1e-12).limit()
    assert wide - 0.1 == pytest.approx(7.0345 * math.sqrt(2 * 0.09 / 10**9), rel=1e-3)


def test_a_held_out_sample_spends_all_of_delta():
    """The witness: 3 wrong nodes of 10 hide from a sample of 5 with the chance 1/12."""
    assert bound(n=5, hidden=5, delta=1 / 12 - 1e-6).most_wrong() == 3
    assert bound(n=5, hidden=5, delta=1 / 12 + 1e-6).most_wrong() == 2


@given(graphs(most=7), st.sampled_from([2, 3]))
@settings(max_examples=25)
def test_the_weights_of_all_labellings_sum_to_one(data, k):
    tree, N = spanning_tree(data), data.nodes
    Q = np.array([*product(range(k), repeat=N)])
    counts = Counter((Q[:, tree[:, 0]] != Q[:, tree[:, 1]]).sum(axis=1).tolist())
    assert counts == {c: k * math.comb(N - 1, c) * (k - 1) ** c for c in range(N)}


@given(graphs(most=10), st.data(), st.sampled_from([0.9, 0.3]))
@settings(max_examples=40)
def test_the_tree_bound_holds_for_all_labellings_at_once(graph, data, delta):
    N, tree, (Q, *_) = graph.nodes, spanning_tree(graph), every_labelling(graph)
    wrong, n = Q[data.draw(st.integers(0, len(Q) - 1))] != Q, data.draw(st.integers(1, N - 1))
    cuts = (Q[:, tree[:, 0]] != Q[:, tree[:, 1]]).sum(axis=1)
    most = [
        [bound(n=n, errors=k, hidden=N - n, cut=c, delta=delta).most_wrong() for c in range(N)]
        for k in range(n + 1)
    ]
    seen = np.array([wrong[:, shown].sum(axis=1) for shown in combinations(range(N), n)])
    assert (wrong.sum(axis=1) - seen > np.array(most)[seen, cuts]).any(axis=1).mean() <= delta


@pytest.mark.parametrize("holdout", [0, 0.5])
def test_whole_runs_cover_the_unlabelled_nodes(holdout):
    """A path in two halves, with a fifth of its true classes flipped."""
    rng, N, delta, runs = np.random.default_rng(0), 300, 0.2, 100
    truth = np.where((np.arange(N) < N / 2) ^ (rng.random(N) < 0.2), "a", "b")
    edges, failures, limits = {"from": range(N - 1), "to": range(1, N)}, 0, []
    for seed in range(runs):
        blank = rng.permutation(N) < N / 2
        nodes = {"node": range(N), "y": np.where(blank, "", truth)}
        learner, options = mlreg.get("mincut", gamma=2), {"holdout": holdout, "delta": delta}
        result = mlreg.run(learner, nodes, target="y", edges=edges, seed=seed, **options)
        limits.append(certificate(result, "transductive-bound").limit)
        failures += (result.model.predict() != truth)[blank].mean() > limits[-1]
    assert failures <= delta * runs + 3 * math.sqrt(delta * (1 - delta) * runs)
    assert np.median(limits) < (0.3 if holdout else 0.7)


def test_undecided_nodes_count_against_the_bound():
    data = Graph(np.c_[:199, 1:200], np.arange(0, 200, 2), ["a"] * 99 + ["b"])
    everywhere, gaps = np.zeros(200, int), -(np.arange(200) % 4 == 1).astype(int)
    models = (NodeLabels(classes=data.classes, assigned=each) for each in (everywhere, gaps))
    runs = (mlreg.Run(mlreg.get("harmonic"), model, data) for model in models)
    low, high = (certificate(run, "transductive-bound").limit for run in runs)
    assert high == pytest.approx(low + 0.5)

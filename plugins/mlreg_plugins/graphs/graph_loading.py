"""From a node table and an edge list, or from any table, to a graph with some labels held out.

A held-out node stays in the graph. Only its label is hidden.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mlreg import (
    Array,
    Classification,
    Counts,
    Cut,
    Floats,
    Fold,
    Holdout,
    InputError,
    Ints,
    Meaning,
    Predictions,
    Preparation,
    Request,
    Sample,
    Sampling,
    Split,
    Table,
    counted,
    listed,
)
from mlreg_plugins.graphs import edge_list
from mlreg_plugins.graphs.graph import Graph
from mlreg_plugins.graphs.nodes import NodeLabels, NodeNames, node_column

_FEW = 20  # labels, below which none is held out unless that is asked for
_PICKED = 0.001  # the chance that labels drawn at random are taken for picked ones


def load(request: Request) -> Split:
    options, joined = request.options, "edges" in request.roles
    _refuse_what_has_no_meaning(request, joined)
    if joined:
        request = replace(request, source=_node_table(request))
    meaning = request.meaning
    notes = list(meaning.table.notes)
    outcomes, known = Classification.outcomes(meaning, request, notes)
    labelled = np.flatnonzero(known)
    if len(labelled) < _FEW and options.holdout is None and options.split is None:
        request = request.changed(holdout=0)
        notes.append(f"With fewer than {_FEW} labels, none is held out unless --holdout asks.")
    held, how = Holdout.of(request, labelled)
    train, test = labelled[~held], labelled[held]
    if not len(train):
        raise InputError("No labelled node is left to fit. Hold out less, as with --holdout 0.")

    y = outcomes["y"]
    build = _with_edges if joined else _of_rows
    graph, preparation, first = build(request, meaning, train, y[train], notes)
    graph = graph.knowing(graph.known.as_asked(request))
    scored = graph.knowing(Classification(test[:, None], y[test])) if len(test) else None
    notes += [*meaning.notes, *graph.known.cautions(scored.known if scored else None)]
    edges = f" and {counted(len(graph.edges), 'edge')}" if joined else ", one for each row"
    fitted = f"{counted(len(train), 'label')} on a graph of {graph.nodes:,} nodes{edges}"
    picked = None if options.independent else _picked(request, graph, train, test)
    found = picked and (
        f"Found that {picked}, so they were not drawn at random, and no score speaks of the other "
        "nodes. --independent overrules that."
    )
    notes = [found, *notes] if found else notes
    counts = Counts(
        found=found or "",
        rows=graph.nodes,
        train=len(train),
        test=len(test),
        fitted=fitted + f"; {len(test):,} {how}" * bool(len(test)),
        notes=tuple(dict.fromkeys(notes)),
    )
    sample = _sample(graph, Holdout.units(request, train), request)
    answers = partial(_answers, first, train, test)
    return Split(graph, counts, scored, preparation, _sampling(request, picked), answers, sample)


def _refuse_what_has_no_meaning(request: Request, joined: bool) -> None:
    options = request.options
    refusals = {
        "A graph's held-out nodes belong in its own table. Mark them with --split, not --test.": (
            request.test is not None
        ),
        "--missing drop would cut nodes out of the graph. Use --missing impute.": (
            options.missing == "drop"
        ),
        "With --edges, a fit uses the edges alone. Leave out --features.": (
            joined and bool(options.features)
        ),
        "For a graph, --weights names a column of the edge list, so it needs --edges.": (
            not joined and options.weights is not None
        ),
        "--node names the nodes of an edge list, so it needs --edges.": (
            not joined and "node" in request.roles
        ),
    }
    for message, holds in refusals.items():
        if holds:
            raise InputError(message)


def _node_table(request: Request) -> Table:
    """Read so that 007, or an id of 19 digits, keeps its spelling."""
    named = ["node", request.roles["target"], request.roles.get("node"), request.options.group]
    return request.spelled([str(name) for name in named if name is not None], leading=2)


def _with_edges(
    request: Request, meaning: Meaning, train: Ints, y: Array, notes: list[str]
) -> tuple[Graph, Preparation, dict[str, Array]]:
    options, table = request.options, meaning.table
    parts = request.roles["target"], options.split, options.group
    taken = [table.find(name) for name in parts if name is not None]
    column = node_column(table, request.roles.get("node"), taken)
    if unused := [name for name in table.columns if name not in (column, *taken)]:
        notes.append(f"Nodes are named by {column!r}. Unused columns: {listed(unused)}.")
    names = NodeNames.of(table, column, options.match_case)
    ends, weights = edge_list.read(request, names, table, notes)
    graph = Graph(ends, train, y, weights=weights, nodes=len(table))
    graph.names = names.names
    loops = ends[:, 0] == ends[:, 1]
    idle = loops if weights is None else loops | (weights == 0)
    if idle.any():
        notes.append(
            f"Left out {counted(int(idle.sum()), 'edge')} of weight 0 or to the same node."
        )
    if repeats := int(np.count_nonzero(~idle)) - len(graph.edges):
        notes.append(
            f"An edge that is listed again, in either direction, counts once"
            f"{', with its largest weight' * (weights is not None)} ({counted(repeats, 'row')})."
        )
    return graph, names, names.first_column()


def _of_rows(
    request: Request, meaning: Meaning, train: Ints, y: Array, notes: list[str]
) -> tuple[Graph, Preparation, dict[str, Array]]:
    """Every row is prepared alike, so the graph does not depend on which rows are labelled."""
    try:
        prepared = Classification.features_of_all(request, notes)
    except InputError as error:
        raise InputError(f"{error} If this is a table of nodes, give --edges FILE.") from None
    X: Floats = prepared.matrix(meaning, np.arange(len(meaning.table)), notes)
    graph = Graph.of_rows(X, train, y)
    graph.names = [f"row {line}" for line in meaning.table.lines.tolist()]
    used = listed(feature.name for feature in prepared.features)
    notes.append(f"With no --edges, rows are joined to their nearest by {used}.")
    return graph, prepared, {}


def _picked(request: Request, graph: Graph, train: Ints, test: Ints) -> str | None:
    """How the labelled nodes, or those of --split, clearly differ from the rest, if they do."""
    blank = np.setdiff1d(np.arange(graph.nodes), np.r_[train, test])
    sides = {"the labelled nodes": (np.r_[train, test], blank)}
    if request.options.split is not None:
        sides["the held-out nodes"] = test, np.r_[train, blank]
    for who, (one, other) in sides.items():
        if len(one) and len(other):
            from scipy.stats import mannwhitneyu

            degrees = np.bincount(graph.edges.ravel(), minlength=graph.nodes)
            what, values = ("number of links", degrees) if graph.X is None else ("values", graph.X)
            p = np.nan_to_num(mannwhitneyu(values[one], values[other]).pvalue, nan=1.0)
            if np.min(p) * np.size(p) < _PICKED:
                return f"{who} differ from the others in their {what}"
    return None


def _sampling(request: Request, picked: str | None) -> Sampling:
    options = request.options
    if picked:
        return Sampling("nodes", fault=f"{picked}, so they were not drawn at random")
    if options.ordered or options.group is not None:
        how = "are in time order" if options.ordered else "come in groups"
        return Sampling(
            "nodes", fault=f"the nodes {how}, so they were not drawn one by one at random"
        )
    chosen = "You drew the held-out nodes at random from the labelled ones."
    return Sampling("nodes", assumes=(chosen,) * (options.split is not None))


def _sample(graph: Graph, units: Ints, request: Request) -> Sample:
    def prepare(cut: Cut) -> Fold:
        shown = np.unique(cut.train)  # a label that the bootstrap drew twice says no more
        train, test = (graph.knowing(graph.known.take(part)) for part in (shown, cut.test))
        return Fold(_sample(train, np.unique(units[shown], return_inverse=True)[1], request), test)

    return Sample(graph, request.options.seed, prepare, units, request.options.ordered, graph.y)


def _answers(
    first: dict[str, Array], train: Ints, test: Ints, model: NodeLabels
) -> list[Predictions]:
    used = np.full(len(model.assigned), "unlabelled")
    used[train], used[test] = "train", "test"
    outputs = first | {"prediction": model.predict()}
    with suppress(InputError):
        outputs |= model.by_class(model.shares())
    return [Predictions(outputs | {"split": used})]

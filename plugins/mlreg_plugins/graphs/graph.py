"""The nodes of one fixed graph, some of which have a known class."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlreg import (
    Array,
    Bools,
    Classification,
    Floats,
    InputError,
    Ints,
    Out,
    Request,
    Role,
    Split,
    Task,
    finite,
    jit,
    one_per_row,
    read_only,
)
from mlreg.views import View
from mlreg_plugins.graphs.nodes import NodeLabels, numbered

_MOST_CLASSES_SHOWN = 20
_MOST = 10**9  # nodes or edges, so that 32 bits can number both directions of every edge


class Graph(Task, id="graph"):
    """Nodes to classify, some of them labelled: `Graph(edges, labelled, y)`.

    Nodes are numbered from 0. `edges` holds pairs of them, and `y` the classes of the `labelled`
    ones. Edges have no direction: one that is listed again counts once, with its largest weight.
    Loops and edges of weight 0 are left out. An undecided node counts as an error.
    """

    roles = (
        *Classification.roles,
        Role("edges", "The edge list; without it, rows join their neighbours", "FILE", False),
        Role("node", "The column that names the nodes; by default the first", required=False),
    )
    metric = "error"
    also_loads = ("classification", "partly-labelled")

    def __init__(
        self,
        edges: ArrayLike,
        labelled: ArrayLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        nodes: int | None = None,
    ) -> None:
        ends = numbered(edges, nodes or _MOST, "edges")
        known = numbered(labelled, nodes or _MOST, "labelled")
        if ends.size and (ends.shape[1:] != (2,) or len(ends) > _MOST):
            raise InputError(f"edges must be at most {_MOST:,} pairs; got the shape {ends.shape}.")
        if known.ndim != 1 or not len(known) or np.bincount(known).max() > 1:
            raise InputError("labelled must list at least one node, and none twice.")
        self.nodes = nodes or int(max(ends.max(initial=0), known.max())) + 1
        self.edges, self.strengths = _distinct(ends.reshape(-1, 2), weights, self.nodes)
        self.known = Classification(known[:, None], y)  # a row for each label, holding its node
        self.X: Floats | None = None  # the nodes as rows, if a learner is to join them
        self.names: Sequence[str] = ()
        self.derived: dict[object, Any] = {}  # what is worked out without labels, for every fold

    @classmethod
    def of_rows(cls, X: ArrayLike, labelled: ArrayLike, y: ArrayLike) -> Self:
        """A node for each row of X. The learner joins each to its nearest neighbours."""
        rows = finite(X, "X", 2)
        if not rows.size:
            raise InputError(f"X is empty: it has the shape {rows.shape}.")
        graph = cls([], labelled, y, nodes=len(rows))
        graph.X = rows
        return graph

    @property
    def labelled(self) -> Ints:
        return self.known.X[:, 0].astype(np.int64)

    @property
    def classes(self) -> Array:
        return self.known.classes

    @property
    def y(self) -> Ints:
        """For each labelled node, a position in `classes`."""
        return self.known.y

    def knowing(self, known: Classification) -> Self:
        """The same graph with other labels."""
        other = copy.copy(self)
        other.known = known
        return other

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        return Classification.guesses(request)

    @classmethod
    def load(cls, request: Request) -> Split:
        from mlreg_plugins.graphs.graph_loading import load

        return load(request)

    def facts(self) -> dict[str, object]:
        return self.known.facts()

    def wrong(self, model: NodeLabels) -> Bools:
        """For each labelled node, whether the model gives it another class or none."""
        if len(model.assigned) != self.nodes:
            raise InputError(f"The model has {len(model.assigned):,} nodes, not {self.nodes:,}.")
        said = model.assigned[self.labelled]
        wrong: Bools = (said < 0) | (model.classes[said] != self.known.labels)
        return wrong

    def metrics(self, model: NodeLabels) -> dict[str, float]:
        return {"error": float(self.wrong(model).mean())}

    def baseline(self) -> NodeLabels:
        commonest = self.known.baseline().commonest
        return NodeLabels(classes=self.classes, assigned=np.full(self.nodes, commonest))

    def views(self, model: NodeLabels) -> Sequence[View]:
        if (k := len(model.classes)) > _MOST_CLASSES_SHOWN:
            return ()
        said = model.assigned[self.labelled] % (k + 1)
        names = [*map(str, model.classes.tolist()), *["(undecided)"] * bool((said == k).any())]
        return [self.known.confusion(said, names)]


def _distinct(ends: Ints, weights: ArrayLike | None, nodes: int) -> tuple[Ints, Floats]:
    """Each edge once, with its lower end first, in the order of those ends."""
    given = np.ones(len(ends)) if weights is None else finite(weights, "weights", 1)
    if one_per_row(given, len(ends), "weights").min(initial=0) < 0:
        raise InputError(f"weights[{given.argmin()}] is negative. Weights must be at least 0.")
    edges, strengths = np.empty(ends.shape, np.int64), np.empty(len(ends))
    count = 0
    if len(ends):
        count = _merge(ends, given, np.zeros((2, nodes + 1), np.int32), edges, strengths)
    return read_only(edges[:count]), read_only(strengths[:count])


@jit
def _merge(
    ends: Ints, weights: Floats, room: Out[Array], edges: Out[Ints], strengths: Out[Floats]
) -> int:
    """A counting sort by the lower end. Within its run, `after` finds a higher end's earlier edge."""
    starts, after = room[0], room[1]
    for e in range(len(ends)):
        starts[min(ends[e, 0], ends[e, 1]) + 1] += 1
    for v in range(1, len(starts)):
        starts[v] += starts[v - 1]
    for e in range(len(ends)):
        low = min(ends[e, 0], ends[e, 1])
        edges[starts[low], 1], strengths[starts[low]] = max(ends[e, 0], ends[e, 1]), weights[e]
        starts[low] += 1
    count = begin = 0
    for low in range(len(starts) - 1):
        first = count
        for e in range(begin, starts[low]):
            high, weight = edges[e, 1], strengths[e]
            if after[high] > first:
                strengths[after[high] - 1] = max(strengths[after[high] - 1], weight)
            elif high != low and weight > 0:
                edges[count, 0], edges[count, 1], strengths[count] = low, high, weight
                count += 1
                after[high] = count
        begin = starts[low]
    return count

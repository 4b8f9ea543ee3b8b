"""The simplest online learner on a graph: remember the mistakes, and ask those next door."""

from typing import Annotated, Any

import numpy as np

from mlreg import Array, Bools, Floats, Ints, Out, Shape, jit
from mlreg_plugins.graphs.base import GraphModel, OnlineGraphLearner, by_sign
from mlreg_plugins.graphs.graph import Graph

_TIE = 1e-12  # of the weight that votes: rounding must not settle a tie


class GraphtronModel(GraphModel, stored_as="mlreg_plugins.Remembered"):
    mistaken: Annotated[Bools, Shape("n")]

    def summary(self, data: Graph) -> dict[str, Any]:
        return {"mistakes": int(self.mistaken.sum())} | super().summary(data)


class Graphtron(OnlineGraphLearner[GraphtronModel], id="graphtron"):
    """Graphtron: label each node by a vote of its neighbours on which a mistake was made.

    Each labelled node is shown once and then keeps its label. A tie is a mistake. Nothing travels
    further than one edge, so it needs many labels: a node with no mistaken neighbour is undecided.
    """

    theorem = (
        "The edges among the mistaken nodes, counted both ways, weigh at most 4 times the cut of any "
        "labelling that agrees with the labels shown. That limits their weight, not their number."
    )
    formula = r"\hat y_i = \operatorname{sign} \sum_{j \text{ mistaken}} a_{ij}\, y_j"

    def fit(self, data: Graph) -> GraphtronModel:
        order, (votes, voters) = self.order(data), np.zeros((2, data.nodes))
        nodes, y = data.labelled[order], self.signs(data)[order]
        mistaken = np.zeros(data.nodes, bool)
        _online_pass(*self.links(data).arcs[:3], nodes, y, votes, voters, mistaken)
        assigned = by_sign(votes, _TIE * voters)
        assigned[data.labelled] = data.y
        why = "their mistaken neighbours are none, or level"
        return GraphtronModel(mistaken=mistaken, **self.labelling(data, assigned, why=why))


@jit
def _online_pass(
    starts: Array,
    heads: Array,
    weights: Floats,
    nodes: Ints,
    y: Floats,
    votes: Out[Floats],
    voters: Out[Floats],
    mistaken: Out[Bools],
) -> None:
    for t, v in enumerate(nodes):
        if y[t] * votes[v] <= _TIE * voters[v]:
            mistaken[v] = True
            for a in range(starts[v], starts[v + 1]):
                votes[heads[a]] += y[t] * weights[a]
                voters[heads[a]] += weights[a]

"""The labelling that cuts the least weight of edges."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np

from mlreg import Array, Floats, Objectives, Setting, Shape
from mlreg_plugins.graphs import flow
from mlreg_plugins.graphs.adjacency import Adjacency
from mlreg_plugins.graphs.base import GraphLearner, GraphModel
from mlreg_plugins.graphs.graph import Graph
from mlreg_plugins.toolkit import OUT_OF_TIME, absolute_gap

_TOL = 1e-10  # of the cut: room for rounding, as the method is exact


class MincutModel(GraphModel, stored_as="mlreg_plugins.LeastCut"):
    """`flow` runs along each edge towards its second end, in the units of the weights."""

    flow: Annotated[Floats, Shape("edges")]
    gamma: float | None

    def cost_and_flow(self, data: Graph) -> tuple[float, float]:
        """The cut plus the penalty for the labels that it overrules, and what the flow proves of it.

        The cut around any set of nodes is at least what flows out of them. So each node adds at
        least the cheaper of its two sides, even if rounding has left it out of balance.
        """
        links, penalty, labelled = self.links(data), _penalty(self.gamma), data.labelled
        errors = np.count_nonzero(data.wrong(self))
        cost = float(links.weights[links.crossing(self.assigned == 1)].sum())
        cost += penalty * errors if errors else 0
        if len(self.flow) != len(links.edges) or (np.abs(self.flow) > links.weights).any():
            return cost, -math.inf
        inside, outside = links.at_ends(self.flow, -1), np.zeros(data.nodes)
        inside[labelled[data.y == 0]] += penalty
        outside[labelled[data.y == 1]] = penalty
        return cost, float(np.minimum(inside, outside).sum())

    def summary(self, data: Graph) -> dict[str, Any]:
        return super().summary(data) | {"flow": _unit(self.gamma) * self.cost_and_flow(data)[1]}


class Mincut(GraphLearner[MincutModel], id="mincut"):
    """Minimum cut: label the nodes so that the edges between the two classes weigh least.

    Exact for any real weights, by a maximum flow, which is also the certificate. The given labels
    are kept unless gamma is set, and then 2·errors + 4·gamma·cut − labels is minimised. Where
    several cuts are least, the positive class gets the fewest nodes. With few labels the least cut
    may just fence them off; harmonic does not do that.
    """

    theorem = (
        "No flow from one class's nodes to the other's exceeds any cut between them, and the largest "
        "flow equals the least cut. So a flow as large as a cut proves that the cut is least."
    )
    formula = (
        r"\min_{q \in \{\pm 1\}^N} \; -\sum_{i \text{ labelled}} q_i y_i "
        r"+ \gamma \sum_{i<j} a_{ij} (q_i - q_j)^2"
    )
    also_called = ("graph cut", "max flow")

    gamma: Annotated[
        float | None,
        Setting(
            "The price of the cut against wrong labels; none keeps them", least=1e-100, most=1e100
        ),
    ] = None

    def fit(self, data: Graph) -> MincutModel:
        links, supply = self.links(data), np.zeros(data.nodes)
        supply[data.labelled] = self.signs(data) * _penalty(self.gamma)
        found = flow.maximum(links, supply)
        notes = _cautions(data, links, found.sides) if found.finished else [OUT_OF_TIME]
        shared = self.labelling(data, (found.sides > 0).astype(np.int64), *notes)
        return MincutModel(flow=found.along, gamma=self.gamma, converged=found.finished, **shared)

    def objectives(self, model: MincutModel, data: Graph) -> Objectives:
        cost, carried = (_unit(self.gamma) * value for value in model.cost_and_flow(data))
        offset = 0 if self.gamma is None else len(data.y)
        return absolute_gap(cost - offset, cost - carried, _TOL * cost)

    def search_space(self, data: Graph) -> dict[str, Sequence[Any]]:
        """A label gives way to all its neighbours once gamma is above 1/(2·degree)."""
        space, degree = super().search_space(data), float(self.links(data).degrees.mean())
        if self.gamma is None and 1e-90 < degree < 1e90:
            space["gamma"] = [None, *(float(f"{2**k / degree:.2g}") for k in range(-1, 4))]
        return space


def _cautions(data: Graph, links: Adjacency, sides: Array) -> Iterator[str]:
    first, second = map(repr, data.classes.tolist())
    unlabelled = links.reached(data.labelled)
    if tied := np.count_nonzero((sides == 0) & unlabelled):
        yield (
            f"Nodes that another cut of the same cost puts in the other class: {tied:,}. "
            f"They were given {first}."
        )
    unlabelled[data.labelled] = False
    count, share = np.count_nonzero(unlabelled), data.y.mean()
    positive = np.count_nonzero(unlabelled & (sides > 0))
    for name, got, due in (first, count - positive, 1 - share), (second, positive, share):
        if 10 * (got + 1) < due * count:
            yield (
                f"The cut does little but fence off the labels of {name}, which gets {got:,} of the "
                f"{count:,} other nodes. harmonic may do better."
            )


def _unit(gamma: float | None) -> float:
    """What a unit of weight counts for in the objective."""
    return 1.0 if gamma is None else 4 * gamma


def _penalty(gamma: float | None) -> float:
    """For overruling a label, in units of weight."""
    return math.inf if gamma is None else 2 / _unit(gamma)

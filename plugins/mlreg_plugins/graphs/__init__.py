"""Labelling the nodes of a graph."""

import mlreg
from mlreg_plugins.graphs.cut_bound import CutBound
from mlreg_plugins.graphs.graph import Graph
from mlreg_plugins.graphs.graph_perceptron import GraphPerceptron
from mlreg_plugins.graphs.graphtron import Graphtron
from mlreg_plugins.graphs.harmonic import Harmonic
from mlreg_plugins.graphs.mincut import Mincut
from mlreg_plugins.graphs.transductive_bound import TransductiveBound

__all__ = ["Graph", "GraphPerceptron", "Graphtron", "Harmonic", "Mincut"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Graph, Mincut, Harmonic, GraphPerceptron, Graphtron, CutBound, TransductiveBound]

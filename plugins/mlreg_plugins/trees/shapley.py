"""Exact Shapley values of trees, against one reference row.

Only where a row and the reference part does a column matter. A leaf that needs a columns from the row
and b from the reference gives each of the first (a − 1)!·b!/(a + b)! of its value, and takes
a!·(b − 1)!/(a + b)! from each of the others.
"""

from typing import NamedTuple

import numpy as np

import mlreg
from mlreg import Bools, Floats, Ints, Out


class Nodes(NamedTuple):
    """Trees as `TreeModel` describes them. One starts at each root, and adds to the outputs from
    its own.
    """

    roots: Ints
    outputs: Ints
    levels: Ints
    column: Ints
    child: Ints
    cut: Floats
    gap_right: Bools
    set: Ints
    sets: Bools
    values: Floats


@mlreg.inner
def next_node(
    z: Floats, node: int, levels: Ints, column: Ints, child: Ints, cut: Floats,
    gap_right: Bools, set: Ints, sets: Bools,
) -> int:  # fmt: skip
    value = z[column[node]]
    if value != value:
        return int(child[node] + gap_right[node])
    if levels[column[node]]:
        return int(child[node] + sets[set[node] + int(value)])
    return int(child[node] + (value > cut[node]))


def add_contributions(
    nodes: Nodes, Z: Floats, reference: Floats, groups: Ints, sums: Floats
) -> None:
    """To `sums`, by row, group and output. `groups` has the group of each column of Z."""
    mlreg.parallel(
        lambda rows: _add(*nodes, Z[rows], reference, groups, sums[rows]), mlreg.blocks(len(Z), 256)
    )


@mlreg.jit
def _add(
    roots: Ints, outputs: Ints, levels: Ints, column: Ints, child: Ints, cut: Floats,
    gap_right: Bools, set: Ints, sets: Bools, values: Floats,
    Z: Floats, reference: Floats, groups: Ints, sums: Out[Floats],
) -> None:  # fmt: skip
    count = sums.shape[1]
    side, path = (
        np.zeros(count, np.int64),
        np.empty(count, np.int64),
    )  # 1 for the row, −1 for the other
    waiting = np.empty(count, np.int64)  # at each place of the path, where the reference goes
    for tree, root in enumerate(roots):
        for i in range(len(Z)):
            node, depth = root, 0
            while True:
                while child[node]:
                    own = next_node(Z[i], node, levels, column, child, cut, gap_right, set, sets)
                    other = next_node(
                        reference, node, levels, column, child, cut, gap_right, set, sets
                    )
                    group = groups[column[node]]
                    if own != other and not side[group]:
                        side[group], path[depth], waiting[depth] = 1, group, other
                        depth += 1
                    node = other if side[group] < 0 else own
                taken, share = 0, 1.0  # a!·b!/(a + b)!
                for k in range(depth):
                    taken += side[path[k]] > 0
                    share *= (taken if side[path[k]] > 0 else k + 1 - taken) / (k + 1)
                for k in range(depth):
                    weight = share / taken if side[path[k]] > 0 else -share / (depth - taken)
                    for v in range(values.shape[1]):
                        sums[i, path[k], outputs[tree] + v] += weight * values[node, v]
                while depth and side[path[depth - 1]] < 0:
                    depth -= 1
                    side[path[depth]] = 0
                if not depth:
                    break
                side[path[depth - 1]], node = -1, waiting[depth - 1]

"""Learning a discrete Bayesian network: its tables, and perhaps its structure."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Annotated

import numpy as np

import mlreg
from mlreg import Floats, InputError, Ints, Learner, Likelihood, Setting
from mlreg_plugins.probabilistic import factors
from mlreg_plugins.probabilistic.belief_network import BeliefNetwork, generations_of, position_of
from mlreg_plugins.probabilistic.variables import Variables
from mlreg_plugins.toolkit import normalised_counts, quoted


class BayesianNetwork(Learner[Variables, BeliefNetwork], id="bayesian-network"):
    """Bayesian network: a table of chances for each variable given its parents, and exact queries.

    The arrows come from `structure` or --edges. Without them they are Chow and Liu's: the tree with the
    most mutual information, whose directions say nothing of causes. Each table is counted from the rows
    in which its variables are all known.
    """

    theorem = (
        "On complete rows and with alpha = 0, no tree has a higher likelihood than Chow and Liu's."
    )
    formula = r"p(x) = \prod_v p(x_v \mid x_{\mathrm{parents}(v)})"
    holdout = 0
    example = "lawn"
    criterion = "bic"

    structure: Annotated[
        tuple[str, ...], Setting("Arrows, as in cloudy>rain>wet,sprinkler>wet; or none")
    ] = ()
    query: Annotated[
        tuple[str, ...], Setting("Variables to ask about; else the target, or the last")
    ] = ()
    evidence: Annotated[tuple[str, ...], Setting("What is known, as in wet=yes,cloudy=no")] = ()
    alpha: Annotated[float, Setting("Added to every count", least=0, most=1e9)] = 1.0

    def fit(self, data: Variables) -> BeliefNetwork:
        def place(name: str) -> int:
            return position_of(name, data.names, "The table of discrete variables")

        query = tuple(map(place, self.query or [data.target or data.names[-1]]))
        if (arrows := self._arrows(data)) is None:
            parents = _chow_liu(data, place(data.target) if data.target else 0)
        else:
            pairs = dict.fromkeys((place(u), place(v)) for u, v in arrows)
            parents = [tuple(u for u, child in pairs if child == v) for v in range(len(data.names))]
        generations_of(data.names, parents)
        counts = [_counts(data, (*own, v)) for v, own in enumerate(parents)]
        notes = []
        if bare := [
            n for n, own in zip(data.names, counts, strict=True) if not own.sum(axis=-1).all()
        ]:
            notes.append(
                f"Some cases of their parents are in no row, and get equal chances: {quoted(bare)}."
            )
        if (data.codes < 0).any():
            notes.append(
                "Each table rests on its complete rows, which is sound if gaps fall at random."
            )
        return BeliefNetwork(
            names=data.names,
            levels=data.levels,
            parents=tuple(parents),
            tables=tuple(normalised_counts(own + self.alpha) for own in counts),
            query=query,
            evidence=tuple(map(_observation, self.evidence)),
            notes=tuple(notes),
        )

    def _arrows(self, data: Variables) -> Sequence[tuple[str, str]] | None:
        if not self.structure:
            return data.arrows
        if [own.casefold() for own in self.structure] == ["none"]:
            return []
        lines = [
            [name.strip() for name in own.replace("->", ">").split(">")] for own in self.structure
        ]
        if lone := [line[0] for line in lines if len(line) < 2]:
            raise InputError(
                f"structure takes arrows, as in rain>wet; got {lone[0]!r}. In a shell, quote them."
            )
        return [arrow for line in lines for arrow in pairwise(line)]

    def likelihood(self, model: BeliefNetwork, data: Variables) -> Likelihood:
        free = sum(table.size - table.size // table.shape[-1] for table in model.tables)
        return Likelihood(model.log_likelihood(data), free, len(data))


def _observation(text: str) -> tuple[str, str]:
    name, equals, level = text.partition("=")
    if not equals:
        raise InputError(f"evidence takes name=level, as in wet=yes; got {text!r}.")
    return name.strip(), level.strip()


def _counts(data: Variables, family: Sequence[int]) -> Floats:
    shape = [len(data.levels[v]) for v in family]
    if (cells := math.prod(shape)) > factors.MOST_CELLS:
        raise InputError(
            f"The table of {data.names[family[-1]]!r} would have {cells:.3g} cells, and the limit is "
            f"{factors.MOST_CELLS:,}. Give it fewer parents."
        )
    return _tally(data.codes.T, np.array(family), np.array(shape)).reshape(shape)


@mlreg.jit
def _tally(columns: Ints, family: Ints, shape: Ints) -> Floats:
    counts = np.zeros(shape.prod())
    for i in range(columns.shape[1]):
        cell, whole = 0, True
        for a in range(len(family)):
            cell = cell * shape[a] + columns[family[a], i]
            whole &= columns[family[a], i] >= 0
        if whole:
            counts[cell] += 1
    return counts


def _chow_liu(data: Variables, root: int) -> list[tuple[int, ...]]:
    """Prim's spanning tree of the most mutual information, with its arrows away from the root."""
    if (p := len(data.names)) > 1000:
        raise InputError(f"A tree is learned for at most 1,000 variables; got {p:,}. Give --edges.")
    information = np.zeros((p, p))
    for u, v in combinations(range(p), 2):
        joint = (counts := _counts(data, (u, v))) / max(counts.sum(), 1)
        apart, on = np.outer(joint.sum(axis=1), joint.sum(axis=0)), joint > 0
        information[u, v] = information[v, u] = joint[on] @ np.log(joint[on] / apart[on])
    parents: list[tuple[int, ...]] = [()] * p
    nearest, outside = np.full(p, root), np.arange(p) != root
    while outside.any():
        best = information[nearest, np.arange(p)]
        v = int(np.where(outside, best, -np.inf).argmax())
        parents[v], outside[v] = (int(nearest[v]),), False
        nearest[information[v] > best] = v
    return parents

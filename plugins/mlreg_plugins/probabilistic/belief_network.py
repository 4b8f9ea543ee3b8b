"""A discrete Bayesian network, and its answers to queries."""

import math
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import mlreg
from mlreg import Array, Floats, InputError, Ints, Model, views
from mlreg_plugins.probabilistic import factors
from mlreg_plugins.probabilistic.factors import Factor
from mlreg_plugins.probabilistic.variables import Variables
from mlreg_plugins.toolkit import checked_probabilities, log_probabilities, quoted

_SHOWN = 256  # cells of a table in a summary


def position_of(typed: object, among: Sequence[str], what: str) -> int:
    if str(typed) in among:
        return among.index(str(typed))
    near = [k for k, own in enumerate(among) if own.casefold() == str(typed).strip().casefold()]
    if len(near) != 1:
        raise InputError(f"{what} has no {str(typed)!r}. It has {quoted(among)}.")
    return near[0]


def generations_of(names: Sequence[str], parents: Sequence[Sequence[int]]) -> list[int]:
    """For each variable, the longest line of its ancestors."""
    depths = [0] * len(names)
    try:
        for v in TopologicalSorter(dict(enumerate(parents))).static_order():
            depths[v] = max((depths[u] + 1 for u in parents[v]), default=0)
    except CycleError as error:
        ring = " > ".join(names[v] for v in error.args[1])
        raise InputError(f"The arrows form a cycle: {ring}. Remove or turn one.") from None
    return depths


def _checked(table: ArrayLike, name: str) -> Floats:
    own = checked_probabilities(np.array(table, float), lambda _: f"The chances of {name!r}")
    own.flags.writeable = False
    return own


class BeliefNetwork(Model):
    """`tables[v]` has an axis for each of v's parents, and a last one for v.

    `query` and `evidence` are what the summary answers. Predictions are of the first in `query`.
    """

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    parents: tuple[tuple[int, ...], ...]
    tables: tuple[Floats, ...]
    query: tuple[int, ...] = (0,)
    evidence: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        every = range(len(self.names))
        self.require(
            len(self.levels) == len(self.parents) == len(self.tables) == len(every), "it is uneven"
        )
        self.require(
            self.query and all(v in every for own in (*self.parents, self.query) for v in own),
            "no such variable",
        )
        generations_of(self.names, self.parents)
        tables = []
        for v, name in enumerate(self.names):
            shape = tuple(len(self.levels[u]) for u in (*self.parents[v], v))
            if np.shape(self.tables[v]) != shape:
                raise InputError(f"The table of {name!r} must have the shape {shape}.")
            tables.append(_checked(self.tables[v], name))
        vars(self)["tables"] = tuple(tables)

    @classmethod
    def of(cls, variables: Mapping[str, tuple[Sequence[str], Sequence[str], ArrayLike]]) -> Self:
        """From known chances. For each name: its levels, its parents and its table."""
        names, (levels, parents, tables) = tuple(variables), zip(*variables.values(), strict=True)
        places = tuple(tuple(position_of(u, names, "The network") for u in own) for own in parents)
        return cls(names=names, levels=tuple(map(tuple, levels)), parents=places, tables=tables)

    def level(self, v: int, label: object) -> int:
        return position_of(label, self.levels[v], f"The variable {self.names[v]!r}")

    def ask(self, *names: str, given: Mapping[str, object] = {}) -> Floats:
        """The exact distribution of these variables, an axis for each, given the levels of others."""
        asked = [position_of(name, self.names, "The network") for name in names]
        return self._ask(asked, given.items())[0]

    def _ask(
        self, asked: Sequence[int], given: Iterable[tuple[str, object]]
    ) -> tuple[Floats, float]:
        """The distribution, and ln of the evidence's chance."""
        codes, pairs = np.full((1, len(self.names)), -1), list(given)
        for name, label in pairs:
            v = position_of(name, self.names, "The network")
            if v in asked or codes[0, v] >= 0:
                raise InputError(f"{name!r} is named twice in the query and the evidence.")
            codes[0, v] = self.level(v, label)
        if len(set(asked)) < len(asked):
            raise InputError("The query names a variable twice.")
        joint = self._joint(codes, asked)[0]
        if (total := float(factors.log_sum(joint.reshape(1, -1), 1)[0])) == -np.inf:
            said = ", ".join(f"{name}={label}" for name, label in pairs)
            raise InputError(
                f"The evidence {said} is impossible in this network. With alpha above 0, none is."
            )
        return np.exp(joint - total), total

    def _joint(self, codes: Ints, asked: Sequence[int]) -> Floats:
        """ln p(asked, each row's evidence). Rows with the same gaps are summed side by side."""
        sizes = dict(enumerate(map(len, self.levels)))
        factors.plan([], sizes, asked)
        joint = np.empty((len(codes), *(sizes[v] for v in asked)))
        packed = np.ascontiguousarray(np.packbits(codes >= 0, axis=1))
        _, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
        for rows in np.split(which.argsort(kind="stable"), np.cumsum(np.bincount(which))[:-1]):
            seen = set(np.flatnonzero(codes[rows[0]] >= 0).tolist())
            families = [(*self.parents[v], v) for v in self._ancestors([*seen, *asked])]
            scopes = [tuple(u for u in family if u not in seen) for family in families]
            order, cells = factors.plan(scopes, sizes, asked)
            for part in mlreg.blocks(len(rows), max(1, 2**22 // max(cells, len(families)))):
                each = [
                    *map(
                        Factor, scopes, (self._given(f, seen, codes[rows[part]]) for f in families)
                    )
                ]
                joint[rows[part]] = factors.summed(each, order, asked)
        return joint

    def _ancestors(self, some: list[int]) -> list[int]:
        """The other variables sum to 1, whatever these are."""
        found: set[int] = set()
        while some:
            if (v := some.pop()) not in found:
                found.add(v)
                some += self.parents[v]
        return sorted(found)

    def _given(self, family: tuple[int, ...], seen: set[int], codes: Ints) -> Floats:
        axes = [a for a, u in enumerate(family) if u in seen]
        table = np.moveaxis(self.tables[family[-1]], axes, range(len(axes)))
        return log_probabilities(
            table[tuple(codes[:, family[a]] for a in axes)] if axes else table[None]
        )

    def log_likelihood(self, data: Variables) -> float:
        """Of what was observed, with the gaps summed out."""
        if (data.names, data.levels) != (self.names, self.levels):
            raise InputError("The data must have the network's variables, with the same levels.")
        return float(self._joint(data.codes, ()).sum())

    def outputs(self, codes: Ints, chances: bool) -> dict[str, Array]:
        joint = self._joint(codes, self.query[:1])
        if not (sound := (total := factors.log_sum(joint, 1)) > -np.inf).all():
            raise InputError(
                f"The evidence of data row {sound.argmin() + 1:,} is impossible in this network. With "
                "alpha above 0, none is."
            )
        levels = self.levels[self.query[0]]
        pairs = zip(levels, np.exp(joint - total[:, None]).T, strict=True) if chances else ()
        return {"prediction": np.array(levels)[joint.argmax(axis=1)]} | {
            f"probability_{k}": p for k, p in pairs
        }

    def _cases(self, some: Sequence[int]) -> list[str]:
        each = ([f"{self.names[v]}={level}" for level in self.levels[v]] for v in some)
        return [", ".join(case) for case in product(*each)]

    def summary(self, data: Variables) -> dict[str, Any]:
        answer, total = self._ask(self.query, self.evidence)
        top = np.sort(np.argsort(-answer.ravel(), kind="stable")[:_SHOWN])
        cases = (zip(self.query, np.unravel_index(k, answer.shape), strict=True) for k in top)
        names = (
            ", ".join(f"{self.names[v]}={self.levels[v][k]}" for v, k in case) for case in cases
        )
        found: dict[str, Any] = {
            "log_likelihood": self.log_likelihood(data),
            "chance_of_evidence": math.exp(total) if self.evidence else None,
            "answer": dict(zip(names, answer.ravel()[top].tolist(), strict=True)),
            "parents": {
                n: ", ".join(self.names[u] for u in own)
                for n, own in zip(self.names, self.parents, strict=True)
            },
        }
        return {key: value for key, value in found.items() if value is not None}

    def views(self, data: Variables) -> Sequence[views.View]:
        depths = np.array(generations_of(self.names, self.parents))
        across = [
            (np.sum(depths[:v] == d) + 0.5) / np.sum(depths == d) for v, d in enumerate(depths)
        ]
        edges = np.array(
            [(u, v) for v, own in enumerate(self.parents) for u in own], np.int64
        ).reshape(-1, 2)
        seen = {position_of(name, self.names, "") for name, _ in self.evidence}
        groups = [
            "asked" if v in self.query else "given" if v in seen else "other"
            for v in range(len(depths))
        ]
        places = np.column_stack([across, -depths / max(depths.max(), 1)])
        found: list[views.View] = [
            views.Graph("The network: arrows point down", self.names, groups, edges, places=places)
        ]
        for v, table in enumerate(self.tables[:12]):
            if table.size <= _SHOWN:
                pairs = zip(
                    self._cases(self.parents[v]),
                    table.reshape(-1, table.shape[-1]).tolist(),
                    strict=True,
                )
                rows: list[Any] = [[case or "always", *own] for case, own in pairs]
                found.append(
                    views.Table(f"The chances of {self.names[v]}", ["", *self.levels[v]], rows)
                )
        return found

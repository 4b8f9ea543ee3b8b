"""Several classes from two: one machine for each pair of classes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from mlreg import Classification, Classifier, Floats, InputError, Ints, Model, part, threads
from mlreg.views import View

MOST_CLASSES = 200  # about 20,000 machines


class BinaryClassifier(Model):
    """A machine for two classes, over rows of `width` columns."""

    width: int

    @abstractmethod
    def scores(self, X: Floats) -> Floats:
        """Positive for the second class."""


class OneVsOne(Classifier, stored_as="mlreg.OneVsOne"):
    """Scores a class by its margin against its strongest rival.

    A class that wins all its duels is therefore chosen, as in a vote. Where none does, the
    narrowest worst defeat wins, which unlike a tied vote does not depend on the classes' names.
    """

    machines: tuple[BinaryClassifier, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        k = len(self.classes)
        self.require(len(self.machines) == k * (k - 1) // 2, "a machine is missing or spare")
        self.require({m.width for m in self.machines} == {len(self.columns)}, "widths differ")

    @classmethod
    def fit(
        cls,
        data: Classification,
        separate: Callable[[Classification], BinaryClassifier],
        **rest: Any,
    ) -> Self:
        """Call `separate` on the rows of each pair of classes."""
        k = len(data.classes)
        data.require_two_classes()
        if k > MOST_CLASSES:
            raise InputError(f"There are {k:,} classes, and the limit is {MOST_CLASSES}.")
        machines = []
        with threads():
            for index, (_, pair) in enumerate(cls.pairs(data)):
                with part(index, k * (k - 1) // 2):
                    machines.append(separate(pair))
        return cls.of(data, machines, **rest)

    @classmethod
    def of(cls, data: Classification, machines: Sequence[BinaryClassifier], **rest: Any) -> Self:
        """Assemble machines that were fitted to `pairs(data)`, in that order."""
        return cls(
            classes=data.classes,
            columns=data.columns,
            machines=tuple(machines),
            converged=all(machine.converged for machine in machines),
            notes=tuple(dict.fromkeys(note for machine in machines for note in machine.notes)),
            **rest,
        )

    @staticmethod
    def pairs(data: Classification) -> Iterator[tuple[Ints | slice, Classification]]:
        """For each machine in order: which rows are its own, and those rows."""
        if len(data.classes) == 2:
            yield slice(None), data
            return
        for first, second in combinations(range(len(data.classes)), 2):
            rows = np.flatnonzero((data.y == first) | (data.y == second))
            yield rows, data.take(rows).relabelled(data.classes[[first, second]])

    def duels(self, X: Floats) -> Iterator[Floats]:
        """Each machine's scores, in order."""
        return (machine.scores(X) for machine in self.machines)

    def scores(self, X: Floats) -> Floats:
        if len(self.machines) == 1:
            return self.machines[0].scores(X)
        worst = np.full((len(self.classes), len(X)), np.inf)
        pairs = combinations(range(len(self.classes)), 2)
        with threads():
            for (first, second), f in zip(pairs, self.duels(X), strict=True):
                np.minimum(worst[first], -f, out=worst[first])
                np.minimum(worst[second], f, out=worst[second])
        return worst.T

    def summary(self, data: Classification) -> dict[str, Any]:
        """With several machines, counts are added up and the rest nests under "b vs a"."""
        if len(self.machines) == 1:
            return self.machines[0].summary(data)
        merged: dict[str, Any] = {}
        for machine, (_, pair) in zip(self.machines, self.pairs(data), strict=True):
            for key, value in machine.summary(pair).items():
                if isinstance(value, int):
                    merged[key] = merged.get(key, 0) + value
                else:
                    merged.setdefault(key, {})[f"{pair.classes[1]} vs {pair.classes[0]}"] = value
        return merged

    def views(self, data: Classification) -> Sequence[View]:
        """The machines' own views, while there are few enough to look at."""
        if len(self.machines) > 3:
            return ()
        return [
            replace(view, title=f"{view.title}: {pair.classes[1]} vs {pair.classes[0]}")
            for machine, (_, pair) in zip(self.machines, self.pairs(data), strict=True)
            for view in machine.views(pair)
        ]

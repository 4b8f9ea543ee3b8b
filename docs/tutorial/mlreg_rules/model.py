"""The fitted model: rules in order, of which the first that matches a row decides it."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

import mlreg
from mlreg import Bools, Classification, Columns, Floats, Ints, Shape, views


class Rule(mlreg.Record):
    """It matches a row if low < x ≤ high in every column."""

    low: Annotated[Floats, Shape("columns")]
    high: Annotated[Floats, Shape("columns")]

    def matches(self, X: Floats) -> Bools:
        return np.asarray(((self.low < X) & (self.high >= X)).all(axis=1))

    def in_words(self, columns: Columns) -> str:
        parts = []
        levels = {name for each in columns.origins if each.levels for name in each.names}
        lows, highs = (columns.shift + columns.scale * ends for ends in (self.low, self.high))
        for name, low, high in zip(columns.names, lows, highs, strict=True):
            if low > -np.inf:
                parts.append(name if name in levels else f"{name} > {low:.15g}")
            if high < np.inf:
                parts.append(f"not {name}" if name in levels else f"{name} ≤ {high:.15g}")
        return " and ".join(parts)


class RuleList(mlreg.Classifier):
    """`shares` holds the classes' shares for each rule, and then for rows that none matches."""

    rules: tuple[Rule, ...]
    shares: Annotated[Floats, Shape("outcomes", "classes")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(len(self.shares) == len(self.rules) + 1, "a rule has no shares")

    def deciding(self, X: Floats) -> Ints:
        """For each row, the position of the first rule that matches, or the number of rules."""
        matches = [*(rule.matches(X) for rule in self.rules), np.ones(len(X), bool)]
        return np.asarray(np.argmax(matches, axis=0))

    def covered(self, X: Floats) -> Bools:
        return self.deciding(X) < len(self.rules)

    def scores(self, X: Floats) -> Floats:
        return self.shares[self.deciding(X)]

    def probabilities(self, X: ArrayLike) -> Floats:
        return self.scores(self.columns.rows(X))

    def summary(self, data: Classification) -> dict[str, Any]:
        return {"n_rules": len(self.rules)}

    def views(self, data: Classification) -> Sequence[views.View]:
        conditions = [*(rule.in_words(self.columns) for rule in self.rules), "otherwise"]
        counts = np.bincount(self.deciding(data.X), minlength=len(conditions))
        rows: list[list[views.Cell]] = [
            [condition, str(self.classes[shares.argmax()]), int(count), round(shares.max(), 3)]
            for condition, shares, count in zip(conditions, self.shares, counts, strict=True)
        ]
        return [views.Table("Rules", ["if", "then", "rows", "share"], rows)]

"""The file's own columns behind a matrix, and conditions on them in words."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlreg import Columns, Floats, Ints, Origin


def origins(columns: Columns) -> tuple[Origin, ...]:
    return columns.origins or tuple(Origin(name=name) for name in columns.names)


def level_counts(columns: Columns) -> Ints:
    """For each origin; 0 if it holds numbers."""
    counts = [len(each.levels) for each in columns.origins]
    return np.array(counts or np.zeros(len(columns)), np.int64)


def _firsts(columns: Columns) -> list[int]:
    return np.cumsum([0, *(len(each.names) for each in origins(columns))]).tolist()  # type: ignore[no-any-return]


def decoded(X: Floats, columns: Columns) -> Floats:
    """A column for each origin. A category is the position of its level, and a gap is NaN."""
    if not any(each.levels or each.flagged for each in columns.origins):
        return X
    Z, firsts = np.empty((len(X), len(columns.origins))), _firsts(columns)
    for j, origin in enumerate(columns.origins):
        own = slice(firsts[j], firsts[j + 1])
        on = columns.shift[own] + columns.scale[own] * X[:, own] > 0.5
        levels = len(origin.levels)
        if levels:
            Z[:, j] = (on[:, : levels - 1] * np.arange(1, levels)).max(axis=1, initial=0)
        else:
            Z[:, j] = X[:, own.start]
        if origin.flagged:
            Z[on[:, -1], j] = math.nan
    return Z


class Condition(NamedTuple):
    """A number in (low, high], or a category among `levels`; or else, with `gap`, no value."""

    low: float = -math.inf
    high: float = math.inf
    levels: frozenset[int] | None = None
    gap: bool = True

    def __and__(self, other: "Condition") -> "Condition":
        both = [each.levels for each in (self, other) if each.levels is not None]
        levels = frozenset.intersection(*both) if both else None
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Condition(low, high, levels, self.gap and other.gap)


def in_words(conditions: Mapping[int, Condition], columns: Columns) -> str:
    """'income > 42,000 and city is Lyon or Paris'."""
    each, firsts, parts = origins(columns), _firsts(columns), []
    for j, (low, high, levels, gap) in conditions.items():
        name, gap = each[j].name, gap and each[j].flagged
        if levels is not None:
            names = [each[j].levels[k] for k in sorted(levels)] + (["missing"] if gap else [])
            words = f"{name} is {' or '.join(names)}"
            parts.append(words if len(names) == 1 else f"({words})")
        elif low == math.inf or (low, high) == (-math.inf, math.inf):
            parts.append(f"{name} is {'missing' if gap else 'known'}")
        else:
            shift, scale = columns.shift[firsts[j]], columns.scale[firsts[j]]
            start, end = (_shown(shift + scale * value, each[j].dated) for value in (low, high))
            if start and end:
                words = f"{start} < {name} ≤ {end}"
            else:
                words = f"{name} > {start}" if start else f"{name} ≤ {end}"
            parts.append(f"({words} or missing)" if gap else words)
    return " and ".join(parts) or "any row"


def _shown(value: float, dated: bool) -> str:
    if math.isinf(value):
        return ""
    if dated:
        moment = str(np.datetime64(round(value * 86400), "s"))
        return moment.removesuffix("T00:00:00").replace("T", " ")
    return f"{value:,.{12 if abs(value) < 1e9 else 17}g}" if abs(value) >= 1e4 else f"{value:.12g}"

"""Two samples of numbers, from one column that another divides, or from two columns."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlreg import Columns, InputError, Request, Role, Rows, Split
from mlreg_plugins.answering import Answering
from mlreg_plugins.inference.tasks import COLUMN, Observed
from mlreg_plugins.sheet import Sheet, named

_FEW = 12


class TwoSamples(Observed, id="two-samples"):
    """Two samples of numbers: `TwoSamples(x, second)`, where `second` marks the second one's rows."""

    roles = (
        COLUMN,
        Role("by", "The column that says which sample a row is in", required=False),
        Role("between", "The two values of that column to compare, as A,B", "LABEL", False),
    )
    per_row = (*Rows.per_row, "second")

    def __init__(
        self,
        X: ArrayLike,
        second: ArrayLike,
        names: tuple[str, str] = ("first", "second"),
        **rest: Any,
    ) -> None:
        super().__init__(X, **rest)
        marks = np.asarray(second)
        if marks.shape != (len(self),) or not ((marks == 0) | (marks == 1)).all():
            raise InputError(f"second must be true or false for each of {len(self):,} rows.")
        self.second, self.names = marks.astype(bool), names

    def facts(self) -> dict[str, object]:
        return super().facts() | {"samples": list(self.names)}

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        sheet = Sheet(request)
        if not (dividers := _dividers(sheet)):
            return [{}] * (len(sheet.numeric()) == 2)
        return [{"column": name, "by": by} for by in dividers[:3] for name in sheet.numeric(by)]

    @classmethod
    def load(cls, request: Request) -> Split:
        sheet = Sheet(request)
        group, numeric = sheet.options.group, sheet.numeric()
        if group and "by" not in request.roles and sheet.distinct(sheet.table.find(group)) == 2:
            roles, options = {**request.roles, "by": group}, replace(sheet.options, group=None)
            sheet = Sheet(request.changed(roles=roles, options=options))
            sheet.notes.append(f"Took --group, which marks dependent rows, for --by {group}.")
        if sheet.request.roles.keys() & {"by", "column", "between"} or len(numeric) != 2:
            return cls._divided(sheet)
        if not sheet.options.features and (dividers := _dividers(sheet)):
            raise InputError(
                f"The samples could be divided by {named(dividers)}, or be the columns "
                f"{named(numeric)}. Give --by for the first, or --features A,B for the second."
            )
        return cls._side_by_side(sheet, *numeric)

    @classmethod
    def _divided(cls, sheet: Sheet) -> Split:
        between = sheet.request.roles.get("between")
        words = [name for name in sheet.offered if not sheet.is_numeric(name)]
        what = "two values that divide the samples (for two columns, give --features A,B)"
        near = [name for name in words if sheet.distinct(name) <= _FEW]  # to be told of its values
        by = sheet.one("by", lambda: words if between else _dividers(sheet) or near, what)
        name = sheet.one("column", lambda: sheet.numeric(by), "numbers")
        if name == by:
            raise InputError("--column and --by must be different columns.")
        found, pair = sheet.meaning.categories(by), [0, 1]
        sheet.notes += found.notes(by, sheet.options.match_case, True)
        if between:
            labels = between.split(",") if isinstance(between, str) else between
            pair = [sheet.level(by, label) for label in labels]
        if len(pair) != 2 or pair[0] == pair[1] or (not between and len(found.levels) != 2):
            raise InputError(
                f"Two samples are needed, and {by!r} has {named(found.levels)}."
                + " Choose two with --between A,B." * (len(found.levels) > 1)
            )
        x, chosen = sheet.numbers(name), np.isin(found.codes, pair)
        gaps = {name: np.where(chosen, x, 0), by: np.where(found.codes < 0, np.nan, 0)}
        rows = sheet.complete(gaps) & chosen
        names = found.levels[pair[0]], found.levels[pair[1]]
        second, weights = found.codes[rows] == pair[1], sheet.weights(rows)
        rest = {"columns": _one(name), "weights": weights, **sheet.terms(rows, [name, by])}
        return sheet.split(cls(x[rows], second, names, **rest), rows, Answering(names=(name,)))

    @classmethod
    def _side_by_side(cls, sheet: Sheet, first: str, second: str) -> Split:
        if sheet.options.weights is not None:
            raise InputError("Two columns cannot share row weights. Leave them out.")
        one, other = (sheet.numbers(name) for name in (first, second))
        has_one, has_other = sheet.complete({first: one}), sheet.complete({second: other})
        if (has_one == has_other).all():
            sheet.notes.append("If a row's two values belong together, set method=bands.")
        x = np.r_[one[has_one], other[has_other]]
        marks = np.arange(len(x)) >= has_one.sum()
        terms = sheet.terms(has_one | has_other, [first, second])
        data = cls(x, marks, (first, second), columns=_one("value"), **terms)
        return sheet.split(data, has_one | has_other, Answering(names=(first,)))


def _dividers(sheet: Sheet) -> list[str]:
    return [name for name in sheet.offered if sheet.distinct(name) == 2]


def _one(name: str) -> Columns:
    return Columns(names=(name,), shift=np.zeros(1), scale=np.ones(1))

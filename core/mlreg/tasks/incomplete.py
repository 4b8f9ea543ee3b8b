"""Which rows with missing values are left out.

A filled-in value carries none of its column's effect, which then passes to the columns that go with
it: their p-values are tiny and false. So a fit that reports standard errors gets complete rows.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import numpy as np

from mlreg.arrays import Bools, Ints
from mlreg.errors import InputError, counted, listed
from mlreg.request import Request
from mlreg.tables.meaning import Kind, Meaning
from mlreg.tasks.feature import values


class Gaps(NamedTuple):
    """`estimates` says what standard errors rest on: complete rows, or nothing, if those are too few."""

    dropped: Bools | None = None  # for every row of the table
    estimates: Literal["as asked", "complete", "none"] = "as asked"
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, request: Request, meaning: Meaning, kinds: Mapping[str, Kind], train: Ints, test: Ints
    ) -> Self:
        asked = request.options.missing == "drop"
        if not (asked or request.complete):
            return cls()
        dropped, rows = np.zeros(len(meaning.table), bool), np.r_[train, test] if asked else train
        counts = {}
        for name, kind in kinds.items():
            dropped[gaps := rows[np.isnan(values(meaning, name, kind))[rows]]] = True
            counts[name] = len(gaps)
        lost, left = int(dropped.sum()), int(np.count_nonzero(~dropped[train]))
        if asked and not left:
            raise InputError("Every training row has a missing value. Use --missing impute.")
        if asked:
            return cls(dropped, notes=(f"Left out {counted(lost, 'row')} with missing values.",))
        if not lost:
            return cls(estimates="complete")
        worst = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
        where = listed(f"{name} ({counts[name]:,})" for name in worst)
        if left <= len(kinds) + 1:
            note = (
                f"With {counted(left, 'complete row')}, missing values had to be filled in, so there "
                f"are no standard errors. To get them, --drop some of: {where}."
            )
            return cls(None, "none", (note,))
        note = (
            f"Fitted the {left:,} complete rows, as filled-in values would give false p-values. That "
            f"left out {lost:,} for missing values in {where}. To keep them, --drop those columns, "
            "or give --missing impute."
        )
        return cls(dropped, "complete", (note,))

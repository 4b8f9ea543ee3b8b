"""A model's answers for the rows of a sheet."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mlreg import (
    Array,
    Bools,
    Extras,
    Floats,
    InputError,
    Predictions,
    Preparation,
    Request,
)
from mlreg_plugins.sheet import Sheet


class Answering(Preparation):
    """The columns that a model reads. A row with a gap gets a blank answer, unless `fill` is set."""

    names: tuple[str, ...]
    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    fill: float | None = None
    match_case: bool = False

    @staticmethod
    def opened(request: Request) -> Sheet:
        return Sheet(request)

    def column(self, sheet: Sheet, name: str) -> Floats:
        values = sheet.meaning.numbers(name)
        return values if self.fill is None else np.nan_to_num(values, nan=self.fill)

    def matrix(self, sheet: Sheet) -> Floats:
        found = [self.column(sheet, name) for name in sheet.table.find_all(self.names)]
        return np.column_stack(found) if found else np.empty((len(sheet.table), 0))

    def answers(self, model: Any, sheet: Sheet, chances: bool | None = None) -> dict[str, Array]:
        """With the model's chances if asked for, or with None if it has any."""
        X = self.matrix(sheet)
        whole = filled(X)
        outputs = model.outputs(X[whole])
        if chances is not False:
            with suppress(*[InputError] * (chances is None)):
                outputs |= model.chances(X[whole])
        return with_blanks(outputs, whole)

    def predictions(
        self, model: Any, source: Any, reading: Any, extras: Extras
    ) -> Iterator[Predictions]:
        reading = replace(reading, na=self.na + reading.na, not_na=self.not_na + reading.not_na)
        verbatim = {f"kept {name}": name for name in extras.keep}
        request = Request(source, verbatim, reading=reading, holdout=0)
        sheet = self.opened(
            replace(request, options=replace(request.options, match_case=self.match_case))
        )
        outputs = self.answers(model, sheet, extras.probabilities)
        outputs = sheet.kept(extras.keep, outputs)
        notes = [*sheet.notes, *sheet.meaning.notes, *getattr(model, "about_new_rows", ())]
        if gaps := np.count_nonzero(~filled(self.matrix(sheet))):
            notes.append(f"Rows that have a missing value, and so no answer: {gaps:,}.")
        if len(sheet.table.gaps):
            notes.append("Empty rows were left out. --keep can carry an id.")
        yield Predictions(outputs, notes)


def filled(X: Floats) -> Bools:
    """The rows with no gap."""
    return np.asarray(~np.isnan(X).any(axis=1))


def with_blanks(outputs: Mapping[str, Array], rows: Bools) -> dict[str, Array]:
    """The outputs in these rows, and blanks in the rest."""
    if rows.all():
        return dict(outputs)
    whole = {}
    for name, values in outputs.items():
        numeric = values.dtype.kind == "f"
        whole[name] = np.full(len(rows), np.nan) if numeric else np.full(len(rows), "", object)
        whole[name][rows] = values
    return whole

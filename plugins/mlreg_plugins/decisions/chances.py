"""Decisions on rows that already hold the chance of each outcome."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mlreg import (
    Array,
    Floats,
    InputError,
    Request,
    Role,
    Split,
    Task,
)
from mlreg_plugins.answering import Answering, filled, with_blanks
from mlreg_plugins.decisions.stakes import LOSSES, Given, Stakes
from mlreg_plugins.sheet import Sheet, named
from mlreg_plugins.solvers.chances import distributions


class Chances(Task, id="chances"):
    """Any model's probabilities, and a loss table: `Chances(P, losses={action: {outcome: loss}})`.

    P has a column for each outcome, in the table's order. In a file each is named as the outcome is, or
    as `mlreg predict --probabilities` writes it. Of two outcomes, one column is enough.
    """

    roles: ClassVar[tuple[Role, ...]] = (
        replace(LOSSES, required=True),
        Role("target", "The column to predict", required=False),
    )

    def __init__(
        self, P: ArrayLike, *, losses: Given | Stakes, happened: Sequence[object] | None = None
    ) -> None:
        self.stakes = losses if isinstance(losses, Stakes) else Stakes.of(losses)
        self.P, self.happened = checked(P, self.stakes), happened

    def __len__(self) -> int:
        return len(self.P)

    def metrics(self, model: Any) -> dict[str, float]:
        expected = self.P @ self.stakes.table.T
        found = {"expected_cost": float(expected.min(axis=1).mean())}
        if self.happened is not None:
            outcomes, y = np.unique(np.array(self.happened, str), return_inverse=True)
            table, plain = self.stakes.under(outcomes.tolist()), self.stakes.table.argmin(axis=0)
            found["cost"] = float(table[expected.argmin(axis=1), y].mean())
            found["plain_cost"] = float(table[plain[self.P.argmax(axis=1)], y].mean())
        return found

    @classmethod
    def suits(cls, request: Request) -> bool:
        if "losses" not in request.roles:
            return False
        outcomes = Stakes.read(request).outcomes
        return (
            "target" not in request.roles
            or len(_columns(Sheet(request), outcomes)) >= len(outcomes) - 1
        )

    @classmethod
    def load(cls, request: Request) -> Split:
        sheet = Sheet(request.changed(holdout=request.options.holdout or 0))  # nothing is learned
        stakes, target = Stakes.read(request), sheet.role("target")
        found = _columns(sheet, stakes.outcomes)
        if len(found) < len(stakes.outcomes) - (len(stakes.outcomes) == 2):
            raise InputError(
                f"No column holds the chance of {named([k for k in stakes.outcomes if k not in found])}. "
                "Name one after each outcome, or give --target COL to have a classifier learn them."
            )
        if request.options.weights is not None:
            raise InputError("Each row is decided alone. Leave out --weights.")
        prepared = Weighing(names=tuple(found.values()), outcomes=tuple(found))
        columns = {name: sheet.numbers(name) for name in prepared.names}
        codes = sheet.meaning.categories(target).codes if target else None
        rows = sheet.complete(
            columns | ({str(target): np.where(codes < 0, np.nan, 0)} if codes is not None else {})
        )
        happened = (
            None
            if codes is None
            else np.array(sheet.spelled(str(target), stakes.outcomes))[codes[rows]].tolist()
        )
        sheet.notes.append(f"The chances are those in {named(prepared.names)}.")
        data = cls(prepared.chances(sheet, stakes)[rows], losses=stakes, happened=happened)
        return sheet.split(data, rows, prepared)


def checked(P: ArrayLike, stakes: Stakes) -> Floats:
    table = np.atleast_2d(np.asarray(P, float))
    if table.ndim != 2 or table.shape[1] != len(stakes.outcomes):
        raise InputError(f"Give a probability for each of {named(stakes.outcomes)}.")
    return distributions(table, lambda k: f"The probabilities of row {k + 1:,}")


def _columns(sheet: Sheet, outcomes: Sequence[str]) -> dict[str, str]:
    """The column for each outcome that has one, among those of the first prefix that any has."""
    for prefix in "forecast_", "filtered_", "probability_", "p_", "":
        near = {k: set(sheet.table.matches(prefix + k)) & set(sheet.offered) for k in outcomes}
        if found := {k: min(own) for k, own in near.items() if own}:
            return found
    return {}


class Weighing(Answering):
    outcomes: tuple[str, ...]  # one for each name

    def chances(self, sheet: Sheet, stakes: Stakes) -> Floats:
        """NaN in rows with a gap."""
        given = self.matrix(sheet)
        own = dict(zip(self.outcomes, given.T, strict=True))
        P = np.column_stack([own.get(k, 1 - given[:, 0]) for k in stakes.outcomes])
        whole = np.flatnonzero(~np.isnan(P).any(axis=1))
        P[whole] = distributions(
            P[whole], lambda k: f"{sheet.table.place(whole[k])}: the probabilities"
        )
        return P

    def answers(self, model: Any, sheet: Sheet, chances: bool | None = None) -> dict[str, Array]:
        whole = filled(P := self.chances(sheet, model.stakes))
        return with_blanks(model.outputs(P[whole]), whole)

"""A table of discrete variables, perhaps with arrows between them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from mlreg import Array, Floats, InputError, Request, Role, Split, Task
from mlreg_plugins.answering import Answering
from mlreg_plugins.probabilistic.tracks import Symbols
from mlreg_plugins.sheet import Sheet, named

_MOST_NUMBERS, _MOST_LEVELS = 12, 200  # that a column may have and still be a variable unasked
_ENDS = ("parent", "child"), ("from", "to"), ("source", "target")


class Variables(Task, id="variables"):
    """Discrete variables: `Variables({"rain": ["yes", "no"], "wet": ["yes", None]}, arrows=None)`.

    `codes` has a column for each, of positions in its `levels`, with −1 for a gap.
    """

    roles: ClassVar[tuple[Role, ...]] = (
        Role("edges", "A table of arrows, from its first column to its second", "FILE", False),
        Role("target", "The column to predict", required=False),
    )
    metric = "log_loss"

    def __init__(
        self,
        columns: Mapping[str, Iterable[object] | Symbols],
        arrows: Sequence[tuple[str, str]] | None = None,
        target: str | None = None,
    ) -> None:
        each = [v if isinstance(v := columns[name], Symbols) else Symbols([v]) for name in columns]
        if len({len(one) for one in each}) != 1:
            raise InputError("Give one or more columns, all of one length.")
        self.names, self.levels = tuple(map(str, columns)), tuple(one.alphabet for one in each)
        self.codes = np.array([one.values for one in each]).T
        self.arrows, self.target = arrows, target

    def __len__(self) -> int:
        return len(self.codes)

    def facts(self) -> dict[str, object]:
        return {"variables": list(self.names)}

    def metrics(self, model: Any) -> dict[str, float]:
        return {"log_loss": -model.log_likelihood(self) / len(self)}

    def baseline(self) -> Any:
        from mlreg_plugins.probabilistic.network import BayesianNetwork

        return BayesianNetwork(structure=("none",)).fit(self)

    @classmethod
    def _able(cls, sheet: Sheet) -> list[str]:
        asked = {*map(sheet.table.find, sheet.options.features), *sheet.request.categorical}
        most = {
            True: _MOST_NUMBERS,
            False: min(_MOST_LEVELS, max(_MOST_NUMBERS, len(sheet.table) / 2)),
        }
        return [
            n
            for n in sheet.offered
            if n in asked or 1 < sheet.distinct(n) <= most[sheet.is_numeric(n)]
        ]

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        return [{}] * (len(cls._able(Sheet(request))) > 1)

    @classmethod
    def load(cls, request: Request) -> Split:
        sheet = Sheet(request)
        if request.options.weights is not None:
            raise InputError("A network takes no --weights. Repeat the rows instead.")
        names = cls._able(sheet)
        if unused := [name for name in sheet.offered if name not in names]:
            sheet.notes.append(
                f"Columns left out for having one value or very many: {named(unused)}. "
                "--features keeps one."
            )
        if not names:
            raise InputError(" ".join(["No column holds a discrete variable.", *sheet.notes]))
        columns = {}
        for name in names:
            found = sheet.meaning.categories(name)
            sheet.notes += found.notes(name, request.options.match_case, True)
            columns[name] = Symbols.coded(found.codes, found.levels, [len(found.codes)])
        data = cls(
            columns, _arrows(request) if "edges" in request.roles else None, sheet.role("target")
        )
        if request.options.missing == "error":
            sheet.complete({n: np.where(one.known, 0, np.nan) for n, one in columns.items()})
        prepared = Findings(names=())
        return sheet.split(data, np.ones(len(data), bool), prepared)


def _arrows(request: Request) -> list[tuple[str, str]]:
    sheet = Sheet(request.beside("edges"))
    table, header = sheet.table, [*sheet.table.columns]
    if len(header) < 2:
        raise InputError(f"{table.origin} needs two columns: parent and child.")
    ends = next((pair for pair in _ENDS if all(map(table.matches, pair))), header[:2])
    arrows = [*zip(*(sheet.texts(table.find(end)).tolist() for end in ends), strict=True)]
    headless = all(map(request.meaning.table.matches, header[:2]))
    return [(header[0], header[1])] * headless + arrows


class Findings(Answering):
    """A cell that is blank, or a column that is absent, is a variable that was not observed."""

    def matrix(self, sheet: Sheet) -> Floats:
        return np.empty((len(sheet.table), 0))

    def answers(self, model: Any, sheet: Sheet, chances: bool | None = None) -> dict[str, Array]:
        codes = np.full((len(sheet.table), len(model.names)), -1)
        absent = [name for name in model.names if not sheet.table.matches(name)]
        if len(absent) == len(model.names):
            raise InputError(f"{sheet.table.origin} has none of the variables {named(absent)}.")
        if absent := [name for name in absent if name != model.names[model.query[0]]]:
            sheet.notes.append(f"Taken as unobserved, since they have no column: {named(absent)}.")
        for v, (name, levels) in enumerate(zip(model.names, model.levels, strict=True)):
            if sheet.table.matches(name) and v != model.query[0]:
                own = sheet.table.find(name)
                places = [model.level(v, level) for level in sheet.spelled(own, levels)]
                codes[:, v] = np.array([*places, -1])[sheet.meaning.categories(own).codes]
        return dict(model.outputs(codes, chances is not False))

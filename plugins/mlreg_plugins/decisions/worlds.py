"""Reading a decision process: from a table, a maze, Gymnasium or a named world."""

from abc import abstractmethod
from typing import Any

import numpy as np

from mlreg import Array, Counts, Dataset, Floats, InputError, Predictions, Request, Split, Table
from mlreg_plugins.answering import Answering
from mlreg_plugins.decisions.gym import from_gym
from mlreg_plugins.decisions.mazes import maze
from mlreg_plugins.decisions.mdp import Mdp
from mlreg_plugins.sheet import Sheet, named

_NAMES = {
    "state": ("state", "from", "s"),
    "action": ("action", "a"),
    "next": ("next", "next_state", "to", "s'"),
    "probability": ("probability", "prob", "p", "chance"),
    "reward": ("reward", "r"),
}


class World(Dataset):
    """A named decision process."""

    task = "mdp"

    @abstractmethod
    def mdp(self) -> Mdp: ...

    def table(self) -> Table:
        return Table.of(self.mdp().table(), self.id)


def _drawing(request: Request) -> str | None:
    text = request.text(".txt", ".maze")
    return None if text is None or "action" in text.casefold() else text


def _column(table: Table, role: str) -> str | None:
    return next((table.find(name) for name in _NAMES[role] if table.matches(name)), None)


def could_be(request: Request) -> bool:
    return _drawing(request) is not None or all(
        _column(request.meaning.table, k) for k in ("state", "action", "next")
    )


def load(request: Request) -> Split:
    roles, options = request.roles, request.options
    if request.holdout or request.test is not None or options.split or options.weights:
        raise InputError(
            "A decision process is used whole. Leave out --holdout, --split, --test and --weights."
        )
    notes: list[str] = []
    drawn = None if "gym" in roles else _drawing(request)
    if drawn is not None:
        try:
            slip = float(str(roles.get("slip", 0)).replace(",", "."))
        except ValueError:
            raise InputError(
                f"--slip must be a number from 0 to 1; got {roles['slip']!r}."
            ) from None
        data = maze(drawn, slip)
    elif "slip" in roles:
        raise InputError("--slip is for a maze in a file whose name ends in .txt or .maze.")
    elif "gym" in roles:
        data = from_gym(roles["gym"])
    else:
        data = (
            request.source.mdp() if isinstance(request.source, World) else _tabled(request, notes)
        )
    if "start" in roles:
        if data.simulator is not None:
            raise InputError("This environment chooses its own start. Leave out --start.")
        data.begin_at(str(roles["start"]))
    rows = len(data.moves.nexts) * (data.simulator is None)
    words = f"{len(data):,} states" + f" with {rows:,} transitions" * bool(rows)
    counts = Counts(rows=rows, train=rows, fitted=words, notes=tuple(notes))
    prepared = Consulting(names=("state",), match_case=options.match_case)
    return Split(
        data, counts, preparation=prepared, answers=lambda model: [Predictions(model.table())]
    )


def _tabled(request: Request, notes: list[str]) -> Mdp:
    spellings = {
        f"{role} {name}": name for role in ("state", "action", "next") for name in _NAMES[role]
    }
    sheet = Sheet(
        Request(request.source, spellings, options=request.options, reading=request.reading)
    )
    table = sheet.table
    found = {role: name for role in _NAMES if (name := _column(table, role))}
    if absent := [role for role in _NAMES if role not in found and role != "probability"]:
        raise InputError(
            f"{table.origin} has no column {named(absent)}; it has {named([*table.columns])}. A table of "
            "transitions has state, action, next, probability and reward. A maze's name ends in .txt."
        )
    own, action, after = (
        sheet.meaning.categories(found[role]) for role in ("state", "action", "next")
    )
    numbers = {
        role: sheet.numbers(found[role]) for role in ("probability", "reward") if role in found
    }
    gaps = {"state": own.codes < 0, "action": action.codes < 0, "next": after.codes < 0}
    for role, lacking in (gaps | {role: np.isnan(x) for role, x in numbers.items()}).items():
        if lacking.any():
            place = table.place(int(lacking.argmax()), found[role])
            raise InputError(
                f"{place} has no value. If a word such as 'none' is a name, give --not-na none."
            )
    names = dict(zip(own.keys, own.levels, strict=True))
    ends = {
        key: level for key, level in zip(after.keys, after.levels, strict=True) if key not in names
    }
    places = {key: k for k, key in enumerate(names | ends)}
    notes += [*sheet.notes, *sheet.meaning.notes]
    if ends:
        notes.append(
            f"States with no row of their own, which end an episode: {named([*ends.values()])}."
        )
    nexts = np.array([places[key] for key in after.keys])[after.codes]
    states = [*(names | ends).values()]
    return Mdp.coded(
        states,
        action.levels,
        own.codes,
        action.codes,
        nexts,
        numbers.get("probability", 1.0),
        numbers["reward"],
    )


class Consulting(Answering):
    """Looks up each row's state."""

    def matrix(self, sheet: Sheet) -> Floats:
        return np.empty((len(sheet.table), 0))

    def answers(self, model: Any, sheet: Sheet, chances: bool | None = None) -> dict[str, Array]:
        name = _column(sheet.table, "state") or sheet.table.find_all(self.names)[0]
        if (codes := sheet.meaning.categories(name).codes).min() < 0:
            raise InputError(f"{sheet.table.place(int(codes.argmin()), name)} names no state.")
        rows = model.positions(sheet.spelled(name, model.states.tolist()))[codes]
        return {key: own[rows] for key, own in model.table().items() if key != "state"}

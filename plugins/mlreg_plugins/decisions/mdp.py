"""Finite Markov decision processes."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mlreg import (
    Array,
    Counts,
    Dataset,
    Floats,
    InputError,
    Ints,
    Predictions,
    Request,
    Role,
    Split,
    Table,
    Task,
)
from mlreg_plugins.decisions import gym, mazes
from mlreg_plugins.toolkit import TableLoader, TablePredictor, quoted, require_unit_sums

_NAMES = {
    "state": ("state", "from", "s"),
    "action": ("action", "a"),
    "next": ("next", "next_state", "to", "s'"),
    "probability": ("probability", "prob", "p", "chance"),
    "reward": ("reward", "r"),
}


class Transitions(NamedTuple):
    """State s has the choices from `choices[s]` up to `choices[s + 1]`; none if it ends the episode.

    Choice c has the outcomes from `outcomes[c]` up to `outcomes[c + 1]`.
    """

    choices: Ints
    outcomes: Ints
    nexts: Ints
    chances: Floats
    rewards: Floats


class Mdp(Task, id="mdp"):
    """A decision process: `Mdp(state, action, next, probability, reward, start=None)`.

    Each argument has an entry for each transition, and a file has those five columns. A state with no row
    of its own ends the episode. Episodes begin at `start`, or else anywhere. A text file is a maze, and
    --gym names a Gymnasium environment.
    """

    roles: ClassVar[tuple[Role, ...]] = (
        Role("start", "Where to start: a point such as 0,0, or a state", "LABEL", False),
        Role("slip", "The chance that a step in a maze goes sideways", "LABEL", False),
        Role("gym", "A Gymnasium environment with discrete states and actions", "CODE", False),
    )
    metric = "value"
    higher_is_better = True
    plan: tuple[str, ...] = ()  # a maze's rows
    cells: Ints  # for each state of a maze, its row and its column
    simulator: Any = None  # an environment, where no table of transitions is known

    def __init__(
        self,
        state: ArrayLike,
        action: ArrayLike,
        next: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        start: object = None,
    ) -> None:
        own, acts, after = (np.asarray(each) for each in (state, action, next))
        if not (own.ndim == 1 and own.size and own.shape == acts.shape == after.shape):
            raise InputError("state, action and next must be lists of one length.")
        states, codes = np.unique(np.r_[own, after], return_inverse=True)
        actions, taken = np.unique(acts, return_inverse=True)
        self._build(
            states, actions, codes[: len(own)], taken, codes[len(own) :], probability, reward
        )
        if start is not None:
            self.begin_at(str(start))

    @classmethod
    def coded(cls, states: ArrayLike, actions: ArrayLike, *transitions: Any) -> Self:
        """With the names first, and then positions among them in place of names."""
        made = cls.__new__(cls)
        made._build(states, actions, *transitions)
        return made

    def _build(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        state: Ints,
        action: Ints,
        after: Ints,
        probability: ArrayLike,
        reward: ArrayLike,
    ) -> None:
        self.states, self.actions = np.asarray(states).astype(str), np.asarray(actions).astype(str)
        pairs = state * len(self.actions) + action
        order = pairs.argsort(kind="stable")
        try:
            chances, rewards = (
                np.broadcast_to(np.asarray(x, float), order.shape)[order]
                for x in (probability, reward)
            )
        except ValueError:
            raise InputError("probability and reward need a number for each transition.") from None
        if not (np.abs(rewards) < 1e100).all():
            raise InputError("Each reward must be a number within ±1e100.")
        firsts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        owners, self.chosen = divmod(pairs[order[firsts]], len(self.actions))  # for each choice

        def what(c: int) -> str:
            return (
                f"The probabilities of {str(self.actions[self.chosen[c]])!r} in "
                f"{str(self.states[owners[c]])!r}"
            )

        require_unit_sums(
            totals := np.add.reduceat(chances, firsts), np.minimum.reduceat(chances, firsts), what
        )
        choices, outcomes = (
            np.searchsorted(owners, np.arange(len(self.states) + 1)),
            np.r_[firsts, len(order)],
        )
        self.moves = Transitions(
            choices, outcomes, after[order], chances / totals.repeat(np.diff(outcomes)), rewards
        )
        self.start: Floats = self.live / self.live.sum()

    def begin_at(self, name: str) -> None:
        names = self.states.tolist()
        near = [k for k, own in enumerate(names) if own.casefold() == name.strip().casefold()]
        if name not in names and len(near) != 1:
            raise InputError(f"--start must name a state, such as {names[0]!r}; got {name!r}.")
        self.start = 1.0 * (
            np.arange(len(self)) == (names.index(name) if name in names else near[0])
        )

    def __len__(self) -> int:
        return len(self.states)

    @property
    def live(self) -> Array:
        """The states that have a choice."""
        return np.diff(self.moves.choices) > 0

    def known(self) -> Transitions:
        if self.simulator is not None:
            raise InputError(
                "This environment has no table of transitions to plan with. Use q-learning."
            )
        return self.moves

    def facts(self) -> dict[str, object]:
        return {"states": len(self), "actions": self.actions.tolist()[:100]}

    def metrics(self, model: Any) -> dict[str, float]:
        """The discounted reward that the policy earns from the start."""
        return {"value": model.worth(self)}

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        return [{}] * _could_be(request)

    @classmethod
    def load(cls, request: Request) -> Split:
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
                request.source.mdp()
                if isinstance(request.source, MdpDataset)
                else _tabled(request, notes)
            )
        if "start" in roles:
            if data.simulator is not None:
                raise InputError("This environment chooses its own start. Leave out --start.")
            data.begin_at(str(roles["start"]))
        rows = len(data.moves.nexts) * (data.simulator is None)
        words = f"{len(data):,} states" + f" with {rows:,} transitions" * bool(rows)
        counts = Counts.of(words, rows, notes=notes)
        prepared = StatePredictor(names=("state",))
        return Split(
            data, counts, preparation=prepared, answers=lambda model: [Predictions(model.table())]
        )

    def table(self) -> dict[str, Sequence[Any] | Array]:
        choices, outcomes, nexts, chances, rewards = self.known()
        return {
            "state": self.states.repeat(np.diff(outcomes[choices])),
            "action": self.actions[self.chosen].repeat(np.diff(outcomes)),
            "next": self.states[nexts],
            "probability": chances,
            "reward": rewards,
        }


class MdpDataset(Dataset):
    """A named decision process."""

    task = "mdp"

    @abstractmethod
    def mdp(self) -> Mdp: ...

    def table(self) -> Table:
        return Table.of(self.mdp().table(), self.id)


def maze(text: str, slip: float = 0.0) -> Mdp:
    """A goal pays 1 and a hole −1, and both end the episode. A step into a wall or off the edge stays.

    With the chance `slip`, a step goes to one side or the other instead. States are named like r2c5.
    """
    return cast(Mdp, mazes.read(Mdp, text, slip))


def from_gym(environment: Any) -> Mdp:
    """An environment, or its id. Its own table of transitions is used if it has one, with no time limit.

    Any other is learned by stepping through it. So is one in a wrapper that may change what happens.
    """
    return cast(Mdp, gym.read(Mdp, environment))


def _drawing(request: Request) -> str | None:
    text = request.text(".txt", ".maze")
    return None if text is None or "action" in text.casefold() else text


def _column(table: Table, role: str) -> str | None:
    return next((table.find(name) for name in _NAMES[role] if table.matches(name)), None)


def _could_be(request: Request) -> bool:
    return _drawing(request) is not None or all(
        _column(request.meaning.table, k) for k in ("state", "action", "next")
    )


def _tabled(request: Request, notes: list[str]) -> Mdp:
    spellings = {
        f"{role} {name}": name for role in ("state", "action", "next") for name in _NAMES[role]
    }
    loader = TableLoader(
        Request(request.source, spellings, options=request.options, reading=request.reading)
    )
    table = loader.table
    found = {role: name for role in _NAMES if (name := _column(table, role))}
    if absent := [role for role in _NAMES if role not in found and role != "probability"]:
        raise InputError(
            f"{table.origin} has no column {quoted(absent)}; it has {quoted([*table.columns])}. "
            "A table of transitions has state, action, next, probability and reward. "
            "A maze's name ends in .txt."
        )
    own, action, after = (
        loader.meaning.categories(found[role]) for role in ("state", "action", "next")
    )
    numbers = {
        role: loader.numbers(found[role]) for role in ("probability", "reward") if role in found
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
    notes += [*loader.notes, *loader.meaning.notes]
    if ends:
        notes.append(
            f"States with no row of their own, which end an episode: {quoted([*ends.values()])}."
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


class StatePredictor(TablePredictor, stored_as="mlreg_plugins.Consulting"):
    """Looks up each row's state."""

    def matrix(self, loader: TableLoader) -> Floats:
        return np.empty((len(loader.table), 0))

    def answers(
        self, model: Any, loader: TableLoader, chances: bool | None = None
    ) -> dict[str, Array]:
        name = _column(loader.table, "state") or loader.table.find_all(self.names)[0]
        if (codes := loader.meaning.categories(name).codes).min() < 0:
            raise InputError(f"{loader.table.place(int(codes.argmin()), name)} names no state.")
        rows = model.positions(loader.spelled(name, model.states.tolist()))[codes]
        return {key: own[rows] for key, own in model.table().items() if key != "state"}

"""Finite Markov decision processes."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mlreg import Array, Floats, InputError, Ints, Request, Role, Split, Task
from mlreg_plugins.solvers.chances import require_sums


class Moves(NamedTuple):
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

        require_sums(
            totals := np.add.reduceat(chances, firsts), np.minimum.reduceat(chances, firsts), what
        )
        choices, outcomes = (
            np.searchsorted(owners, np.arange(len(self.states) + 1)),
            np.r_[firsts, len(order)],
        )
        self.moves = Moves(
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

    def known(self) -> Moves:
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
        from mlreg_plugins.decisions import worlds

        return [{}] * worlds.could_be(request)

    @classmethod
    def load(cls, request: Request) -> Split:
        from mlreg_plugins.decisions import worlds

        return worlds.load(request)

    def table(self) -> dict[str, Sequence[Any] | Array]:
        choices, outcomes, nexts, chances, rewards = self.known()
        return {
            "state": self.states.repeat(np.diff(outcomes[choices])),
            "action": self.actions[self.chosen].repeat(np.diff(outcomes)),
            "next": self.states[nexts],
            "probability": chances,
            "reward": rewards,
        }

"""Planning with a known table of transitions."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

import mlreg
from mlreg import Floats, Ints, Learner, Setting
from mlreg_plugins.decisions import bellman
from mlreg_plugins.decisions.mdp import Mdp, Transitions
from mlreg_plugins.decisions.policy import Discount, Policy, ValueEstimates, losses


class _Round(NamedTuple):
    values: Floats
    policy: Ints
    loss: float


class Planner(Learner[Mdp, Policy]):
    holdout = 0
    example = "maze"

    discount: Discount = 0.99
    tol: Annotated[
        float, Setting("The loss at which to stop, as a share of the largest reward", above=0)
    ] = 1e-6
    max_iter: Annotated[int, Setting("Most rounds", least=1)] = 1_000_000

    @abstractmethod
    def rounds(self, moves: Transitions, allowed: float) -> Iterator[_Round]: ...

    def _allowed(self, data: Mdp) -> float:
        return self.tol * float(np.abs(data.known().rewards).max())

    def _until(self, data: Mdp) -> Iterator[tuple[_Round, list[float]]]:
        allowed, trace = self._allowed(data), []
        for state in self.rounds(data.moves, allowed):
            trace.append(state.loss)
            yield state, trace
            done = 1.0
            if state.loss > allowed:
                done = np.log(trace[0] / state.loss) / np.log(2 * trace[0] / allowed)
            if state.loss <= allowed / 2 or len(trace) >= self.max_iter or not mlreg.proceed(done):
                return

    def fit(self, data: Mdp) -> Policy:
        [last] = deque(self._until(data), maxlen=1)
        return self._model(data, *last)

    def steps(self, data: Mdp) -> Iterator[Policy]:
        return (self._model(data, *each) for each in self._until(data))

    def _model(self, data: Mdp, state: _Round, trace: list[float]) -> Policy:
        loss = losses(data.moves, self.discount, state.policy, state.values, state.values).max()
        converged = bool(loss <= self._allowed(data))
        shown = slice(None, None, len(trace) // 1000 + 1)
        faint = data.plan and 0 <= data.start @ state.values <= self._allowed(data)
        notes = {
            "It stopped short of tol. Raise max_iter or tol, or allow more time.": not converged,
            "The start is worth next to nothing: no goal can be reached, or the way is too long for this "
            "discount. Raise the discount, or lower tol.": faint and converged,
        }
        return Policy.of(
            data,
            state.policy,
            values=state.values,
            discount=self.discount,
            figures={"iterations": len(trace)},
            times=np.arange(1.0, len(trace) + 1)[shown],
            trace=np.array(trace[shown]),
            traced=("round", "limit on the loss"),
            converged=converged,
            notes=tuple(note for note, holds in notes.items() if holds),
        )

    def value_estimates(self, model: Policy, data: Mdp) -> ValueEstimates:
        return ValueEstimates(model.values, model.values, self._allowed(data), everywhere=True)


class ValueIteration(Planner, id="value-iteration"):
    """Value iteration: each state takes the worth of its best action, until nothing changes.

    It stops once the spread of the changes proves that the greedy policy loses less than `tol`.
    """

    theorem = (
        "The backup T contracts by the discount, so its rounds tend to the best values from "
        "anywhere."
    )
    formula = r"V(s) \leftarrow \max_a \sum_{s'} P(s' \mid s, a)\,[\,r + \gamma V(s')\,]"
    also_called = ("dynamic programming", "bellman")
    popularity = 1

    def rounds(self, moves: Transitions, allowed: float) -> Iterator[_Round]:
        V, live, last = np.zeros(len(moves.choices) - 1), np.diff(moves.choices) > 0, np.inf
        while True:
            after, policy = bellman.greedy_backup(*moves, self.discount, V)
            step = after - V
            high, low = step.max(), step.min()
            loss = float(high - low) / (1 - self.discount)
            # With no end state, adding one number to all values changes no choice, and makes them right.
            values = V + (high + low) / 2 / (1 - self.discount) if live.all() else V
            yield _Round(values, policy, loss)
            if loss >= last and high - low < 1e-14 * np.abs(after).max():  # only rounding is left
                return
            V, last = after, loss


class PolicyIteration(Planner, id="policy-iteration"):
    """Policy iteration: work out what the policy earns, then let each state take its best action.

    It takes far fewer rounds than value iteration, and each costs more.
    """

    theorem = (
        "Each round's policy is at least as good in every state, and one that stays the same is "
        "best."
    )
    formula = r"\pi(s) \leftarrow \arg\max_a \sum_{s'} P(s' \mid s, a)\,[\,r + \gamma V^\pi(s')\,]"
    also_called = ("dynamic programming", "planning")
    popularity = 1

    def rounds(self, moves: Transitions, allowed: float) -> Iterator[_Round]:
        V = np.zeros(len(moves.choices) - 1)
        policy = bellman.greedy_backup(*moves, self.discount, V)[1]
        within = allowed * (1 - self.discount) / 8
        while True:
            V = bellman.policy_values(moves, self.discount, policy, V, within)
            best, better = bellman.greedy_backup(*moves, self.discount, V)
            own = bellman.policy_backup(moves, self.discount, policy, V)
            yield _Round(V, policy, float((best - V).max() - (own - V).min()) / (1 - self.discount))
            if not (gains := best - own > 1e-14 * np.abs(V).max()).any():  # a tie must not cycle
                return
            policy = np.where(gains, better, policy)

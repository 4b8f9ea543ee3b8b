"""What a learner may offer to the built-in bounds. It offers one by having the method.

Each measures afresh, from the model and the data, and never from a solver's state.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from mlreg import Ints


class NextStep(NamedTuple):
    objective: str
    value: float
    gain: float  # from one more step
    allowed: float


class Stationarity(NamedTuple):
    value: float  # the negative log-likelihood, with any penalty
    decrement: float  # inf unless the Hessian is positive definite
    unit: float  # the weight of a typical row
    spare: float  # a penalty that the weights need not have paid
    reach: float | None  # None if no limit on the third derivative is known
    concave: bool = True
    objective: str = "the log-likelihood less any penalty"  # which is −`value`


class Bracket(NamedTuple):
    objective: str  # begins a sentence
    among: str  # ends "within 0.1 of the least"
    value: float
    floor: float  # that no rival is below
    allowed: float
    promised: bool  # whether the fit claims to be within that


@runtime_checkable
class Bracketing(Protocol):
    def bracket(self, model: Any, data: Any) -> Bracket:
        """For `optimality-gap`."""


@runtime_checkable
class Iterative(Protocol):
    def next_step(self, model: Any, data: Any) -> NextStep:
        """For `fixed-point`: what one more iteration would gain."""


@runtime_checkable
class Newtonian(Protocol):
    def stationarity(self, model: Any, data: Any) -> Stationarity:
        """For `newton-decrement`."""


@runtime_checkable
class LowerBounded(Protocol):
    def evidence_bound(self, model: Any, data: Any) -> tuple[float, float | None] | None:
        """For `evidence-bound`: the ELBO, and the exact log evidence if it can be summed."""


@runtime_checkable
class Compressing(Protocol):
    def support(self, model: Any, data: Any) -> Ints:
        """For `compression`: the positions of rows from which `fit` gives the same model again."""

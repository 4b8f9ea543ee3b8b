"""What a learner or a model may offer besides. It offers one by having the method."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from mlreg.base.arrays import Floats, Ints


class Objectives(NamedTuple):
    """A feasible primal and dual value, and the relative gap that the learner aims for."""

    primal: float
    dual: float
    tol: float


@runtime_checkable
class Dual(Protocol):
    def objectives(self, model: Any, data: Any) -> Objectives | None:
        """Both values in float64, from the data and the model alone, never from solver state.

        The primal is inf, or the dual -inf, at a point that is not feasible. Raises NotApplicable
        if the problem is not convex. None says that this fit needed no solver.
        """


@runtime_checkable
class Online(Protocol):
    def update(self, model: Any, data: Any) -> Any:
        """The model after one more pass, over these rows.

        A kernel's setting that is left to the data is fixed by the first piece.
        """


@runtime_checkable
class Stepwise(Protocol):
    def steps(self, data: Any) -> Iterator[Any]:
        """The model after each step of learning. The last one is what `fit` returns."""


@runtime_checkable
class Paths(Protocol):
    def path(self, data: Any, learners: Sequence[Any]) -> Iterator[Any]:
        """For each learner, a model that predicts as its `fit` would, from shared or warm work.

        They are of this class, and differ in one setting.
        """


class Hat(NamedTuple):
    """A fit that is linear in the targets: fitted = M·y, where M does not depend on y."""

    y: Floats
    fitted: Floats
    diagonal: Floats  # of M
    factors: Callable[[], tuple[Floats, Floats]]  # L and R with M = L·Rᵀ, as narrow as they come
    penalised: bool  # least squares with a fixed penalty: leaving a row out has a closed form


@runtime_checkable
class Smoother(Protocol):
    def hat(self, model: Any, data: Any) -> Hat:
        """Raises NotApplicable if this fit is not linear in the targets."""


class Likelihood(NamedTuple):
    log: float  # the maximised total
    parameters: float  # that were fitted, a noise level included
    observations: int
    width: int = 1  # the numbers in an observation


@runtime_checkable
class Parametric(Protocol):
    def likelihood(self, model: Any, data: Any) -> Likelihood:
        """Of the training data. Raises NotApplicable if this fit has none."""


@runtime_checkable
class Bayesian(Protocol):
    def log_evidence(self, model: Any, data: Any) -> float:
        """The log probability of the training targets, with the parameters integrated out."""


@runtime_checkable
class Probabilistic(Protocol):
    def probabilities(self, X: Any) -> Floats:
        """Of a model: a row for each row, and a column for each class."""


@runtime_checkable
class DensityModel(Protocol):
    def log_density(self, X: Any) -> Floats:
        """Of a model: at each row."""


@runtime_checkable
class Adapting(Protocol):
    def tracked(self, X: Any, y: Floats) -> tuple[dict[str, Any], Any]:
        """Of a regression: its outputs for rows in time order, each from the outcomes above it, and the
        model after them all. An outcome that is not known is NaN.
        """


@runtime_checkable
class Transformed(Protocol):
    """A model whose `inner` was fitted to a transformed target."""

    @property
    def inner(self) -> Any: ...

    def working(self, data: Any) -> Any:
        """These rows, on the scale of `inner`."""


class Contributions(NamedTuple):
    """For each row, `start` plus the sum of its `values` is its score, or what `of` names."""

    values: Floats  # by row, by group of columns, and as `scores` is by class
    start: Floats  # by row: the reference's
    exact: bool = True
    of: str = "the prediction"

    def mapped(self, linear: Callable[[Floats], Floats], shift: Any = 0.0) -> "Contributions":
        """Those of linear(scores) + shift."""
        rows, groups, *classes = self.values.shape
        values = linear(self.values.reshape(rows * groups, *classes))
        values = values.reshape(rows, groups, *values.shape[1:])
        return self._replace(values=values, start=linear(self.start) + shift)


@runtime_checkable
class Attributing(Protocol):
    def contributions(self, X: Any, reference: Floats, groups: Ints) -> Contributions | None:
        """Of a model: what `mlreg.contributions` gives, if it has a quicker or more exact way."""


class Offer(NamedTuple):
    """Settings that are worth trying on a problem."""

    learner: Any
    complexity: float  # 1 for a linear model, 2 an additive one, 3 a kernel machine, 4 an ensemble
    rank: float = 10.0  # those that are most often best, or nearly, come first


class Problem(NamedTuple):
    """What a learner may make its offers by. `width` counts a 0/1 column for each level."""

    task: type[Any]
    rows: int
    width: int
    classes: int = 0


@runtime_checkable
class Offering(Protocol):
    def offers(self, problem: Problem) -> Sequence[Offer]:
        """For `auto` and `compare`. None where a fit would be slow, as beyond a few seconds."""

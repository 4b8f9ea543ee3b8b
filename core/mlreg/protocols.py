"""The four protocols: Learner, Kernel, Loss and Bound."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Self,
    TypeAlias,
    TypeVar,
)

from numpy.typing import ArrayLike

from mlreg import defaults
from mlreg.arrays import Array, Floats
from mlreg.component import Component
from mlreg.model import Model
from mlreg.task import Task
from mlreg.views import View

if TYPE_CHECKING:
    from mlreg.certificates import Certificate
    from mlreg.evidence import Run

Guarantee: TypeAlias = Literal["optimality", "theorem", "risk"]
D = TypeVar("D", bound=Task)
M = TypeVar("M", bound=Model)


class Learner(Component, Generic[D, M], kind="learner"):
    """Frozen settings in, frozen model out. Its tasks are the members of `D`."""

    standardise: ClassVar[bool] = False  # whether the units of a column change the fit
    weighted: ClassVar[bool] = False  # whether `fit` honours row weights; if not, they are refused
    takes_gaps: ClassVar[bool] = False  # whether X should flag the values that were filled in
    takes_sparse: ClassVar[bool] = False  # whether X may be one of SciPy's sparse matrices
    reports_errors: ClassVar[bool] = False  # whether it gives standard errors, from complete rows
    uses_columns: ClassVar[bool] = True  # False for a learner that looks at outcomes alone
    holdout: ClassVar[float] = 0.25  # 0 for a learner that is read for its estimates
    example: ClassVar[str] = ""  # the id of a data set that shows it well
    criterion: ClassVar[str] = ""  # the id of the criterion to tune it by, if not the usual one
    bound: ClassVar[str] = ""  # the id of the risk bound that it is made for: its `--certify`

    @abstractmethod
    def fit(self, data: D) -> M: ...

    def __init_subclass__(cls, **rest: Any) -> None:
        super().__init_subclass__(**rest)
        defaults.guard_fit(cls)

    @classmethod
    def tasks(cls) -> tuple[type[Task], ...]:
        return defaults.type_arguments(cls)[0]

    @classmethod
    def task_ids(cls) -> tuple[str, ...]:
        return tuple(task.id for task in cls.tasks())

    def serves(self, task: type[Task]) -> bool:
        """False for one of its tasks that these settings rule out."""
        return True


class Kernel(Component, kind="kernel"):
    """A similarity k(x, z). Only `tile` is needed, and plain NumPy is enough to write it."""

    @abstractmethod
    def tile(self, A: Floats, B: Floats) -> Floats:
        """k(a, b) for each row of A and each row of B."""

    @property
    def psd(self) -> bool:
        """Whether every Gram matrix is positive semidefinite. Certificates rely on it."""
        return False

    def rough_tile(self, A: Floats, B: Floats) -> Array:
        """`tile`, or the same to float32's precision where that is faster."""
        return self.tile(A, B)

    def adapted(self, X: Floats, weights: Floats | None = None) -> Self:
        """The kernel with any setting that was left to the data filled in from these rows."""
        return self

    def times(self, A: Floats, B: Floats, v: Floats, *, rough: bool = False) -> Floats:
        """K(A, B) @ v, a tile at a time and on all cores."""
        return defaults.kernel_times(self.rough_tile if rough else self.tile, A, B, v)

    def diagonal(self, X: Floats) -> Floats:
        return defaults.kernel_diagonal(self.tile, X)

    def views(self) -> Sequence[View]:
        return [defaults.kernel_plot(self.id, self.tile)]


class Loss(Component, kind="loss"):
    """The price of the score f when the truth is y. Only `at` is needed."""

    margin: ClassVar[bool] = False  # whether y is ±1 and the loss depends on y·f alone
    convex: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def at(y: float, f: float, theta: Floats) -> tuple[float, float]:
        """Jitted: the value and its slope in f. `theta` holds the settings, in order."""

    @property
    def range(self) -> tuple[float, float]:
        return 0.0, math.inf

    @property
    def lipschitz(self) -> float:
        """The largest size of the slope."""
        return math.inf

    @property
    def theta(self) -> Floats:
        return defaults.loss_theta(self.params())

    def value(self, y: ArrayLike, f: ArrayLike) -> Floats:
        return defaults.loss_over(self.at, self.theta, self.margin, y, f)[0]

    def slope(self, y: ArrayLike, f: ArrayLike) -> Floats:
        return defaults.loss_over(self.at, self.theta, self.margin, y, f)[1]

    def views(self) -> Sequence[View]:
        return [defaults.loss_plot(self.id, self.value, self.margin)]


class Plan(NamedTuple):
    """What a run does for a bound that is named in `--certify`."""

    learner: Learner[Any, Any]
    aside: float = 0.0  # the share of training rows that fix all that the bound needs fixed
    blind: bool = False  # whether tuning sees only those; else the bound pays for the candidates


class Bound(Component, kind="bound"):
    """A theorem. Its settings are the numbers in its statement, and a sample size is called `n`."""

    guarantee: ClassVar[Guarantee]
    headline: ClassVar[bool] = False  # the one risk bound that is chosen before the data is seen
    iid: ClassVar[bool] = True  # whether, as a risk bound, it needs independent rows
    weighted: ClassVar[bool] = False  # whether, as a risk bound, it counts rows by their weights

    @abstractmethod
    def limit(self) -> float: ...

    def claim(self) -> str:
        """What the limit means, in words that a non-specialist can repeat."""
        return f"The limit is {self.limit():.6g}."

    @classmethod
    def cases(cls) -> Any:
        """For `mlreg check`: a Hypothesis strategy of (bound, a value it must cover, the case)."""
        return None

    @classmethod
    def certify(cls, run: "Run") -> "Certificate | None":
        """None if the theorem is about other runs. Raises NotApplicable if an assumption failed."""
        return None

    @classmethod
    def plan(cls, learner: Learner[Any, Any]) -> Plan:
        """How to meet the assumptions. Planning for the planned learner must change nothing."""
        return Plan(learner)

    @classmethod
    def truth(cls, run: "Run", population: Any) -> float:
        """What a risk certificate's limit is a limit on, measured on this data."""
        return float(population.failures(run.model, run.train).model.mean())

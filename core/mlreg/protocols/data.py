"""Typed data, as learners, metrics and bounds see it. `Task` adds how it is loaded."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, get_args

from mlreg.base.arrays import Bools, Floats, Ints
from mlreg.base.settings import alternatives
from mlreg.protocols.component import Registered
from mlreg.protocols.model import Model
from mlreg.views import View


@dataclass(frozen=True)
class Sampling:
    """How the rows came about, which decides what they can prove."""

    unit: str = "rows"
    independent: Ints | None = None  # one held-out row for each unit, where not all rows count
    assumes: tuple[str, ...] = (
        "The held-out rows and the new rows are independent draws from one source.",
        "Nothing about the model was chosen by looking at the held-out rows.",
    )
    fault: str = ""  # why no bound for independent rows applies
    scope: tuple[str, ...] = ()  # sentences on which new rows any claim covers
    learned: tuple[str, ...] = ()  # what preparation took from training rows that are not set aside
    covers: tuple[str, ...] = ()  # sentences that end the claim of every risk bound
    thinned: bool = False  # whether each unit has one training row, but for those set aside


class Failures(NamedTuple):
    """For each row, whether the model failed on it and whether the baseline did."""

    event: str  # as in "the error on new rows"
    model: Bools
    baseline: Bools


class Losses(NamedTuple):
    """For each row, the model's loss and the baseline's, between 0 and `most`."""

    name: str  # as in "the mean squared error on new rows"
    model: Floats
    baseline: Floats
    most: float


class Counted(NamedTuple):
    """The training rows that a bound may count, and those that were set aside beforehand."""

    rows: Any
    apart: Any | None
    assumes: tuple[str, ...]


class Data(Registered, kind="task"):
    """A type of data with all that depends on the type, so that nothing else asks which it is."""

    metric: ClassVar[str] = ""  # the key of the metric by which models are compared
    goal: ClassVar[str] = "Other"  # what a user wants to do with it, as in "Predict a class"
    higher_is_better: ClassVar[bool] = False
    smooth_metric: ClassVar[str] = ""  # the key of one that tells models apart with fewer rows
    trial_note: ClassVar[str] = ""  # says what a bound counted, if not rows: "{errors} of {n} …"

    weights: Floats | None = None

    @classmethod
    def task_ids(cls) -> tuple[str, ...]:
        return (cls.id,)

    def scored_by(self, metric: type[Any] | None) -> Self:
        """A copy whose `score` is this Metric's. None gives the task's own, as every learner sees it."""
        if metric is None and "metric" not in vars(self):
            return self
        own = vars(other := copy.copy(self))
        if metric is None:
            del own["metric"], own["higher_is_better"]
        else:
            own.update(metric=metric.key, higher_is_better=metric.higher_is_better)
        return other

    def predicted(self, model: Any) -> Any:
        raise NotImplementedError

    def shared_predictions(self, scored: Any) -> Any:
        """`predicted`, from what a `Scored` has already worked out if that is possible."""
        return self.predicted(scored.model)

    def metrics(self, model: Any) -> dict[str, float]:
        return {}

    def reported(self, model: Any, scored: Any = None) -> dict[str, float]:
        """All that a run reports."""
        return self.metrics(model)

    @abstractmethod
    def score(self, model: Any) -> float:
        """The one of them that `metric` names."""

    def baseline(self) -> Model | None:
        """The model that anyone could fit to this data without learning."""
        return None

    def failures(self, model: Any, train: Self) -> Failures | None:
        """What a risk bound counts on this held-out data. The event may depend on `train` only."""
        return None

    def failures_among(self, rows: Ints | slice, model: Any, train: Self) -> Failures | None:
        """The same for the independent rows alone. Override it if a trial is not one row."""
        if (found := self.failures(model, train)) is None:
            return None
        return Failures(found.event, found.model[rows], found.baseline[rows])

    def losses(self, model: Any, train: Self) -> Losses | None:
        """What a bound for any bounded loss averages in place of failures, if one is declared."""
        return None

    def absolute_errors(self, model: Any) -> Floats | None:
        """For predictions of a number. Bounds on held-out rows then give a width for them."""
        return None

    def why_uncountable(self, sampling: Sampling) -> str:
        """Why no bound may count these training rows. Empty if one may, by `countable`."""
        return "the training rows are not independent of each other"

    def countable(self, sampling: Sampling) -> Counted:
        raise NotImplementedError

    def views(self, model: Any) -> Sequence[View]:
        """What there is to see of any model on this data."""
        return ()


def type_arguments(cls: type[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The tasks and the model types that a class names, as in `Learner[D, M]`."""
    for each in cls.__mro__:
        for base in vars(each).get("__orig_bases__", ()):
            data, model = map(alternatives, (*get_args(base), None, None)[:2])
            if all(isinstance(task, type) and issubclass(task, Data) for task in data):
                return data, model
    return (), ()


class ForTasks(Registered):
    """It names its tasks as its first type argument."""

    @classmethod
    def tasks(cls) -> tuple[type[Any], ...]:
        return type_arguments(cls)[0]

    @classmethod
    def task_ids(cls) -> tuple[str, ...]:
        return tuple(task.id for task in cls.tasks())

    @classmethod
    def _validate(cls) -> None:
        super()._validate()
        if not cls.tasks():
            raise TypeError("it names no task, as in Learner[Classification, MyModel]")

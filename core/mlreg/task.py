"""A task is a type of data together with all that depends on the type.

It names its roles, loads and splits itself, and gives its metrics and baseline. Nothing else in
mlreg asks which task it is dealing with.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from mlreg.arrays import Array, Bools, Floats, Ints
from mlreg.component import Listed
from mlreg.errors import InputError
from mlreg.model import Model
from mlreg.options import Extras
from mlreg.record import Record
from mlreg.sample import Sample
from mlreg.tables.writing import write_csv
from mlreg.views import View

if TYPE_CHECKING:
    from mlreg.request import Request
    from mlreg.tables.reading import Reading
    from mlreg.tables.sources import Source


@dataclass(frozen=True)
class Role:
    """Something that the user points out in the data. It becomes an option of `mlreg run`.

    One that holds CODE names something to import or call, and stands in for the data. It is given from
    Python or the command line only: no web page offers it, and no model file keeps it.
    """

    name: str
    help: str
    holds: str = "COL"  # or FILE, LABEL, CODE
    required: bool = True
    numeric: bool = False  # a column of quantities, which need not keep their spelling as names do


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


class Predictions(NamedTuple):
    """The answers for one batch of rows."""

    columns: dict[str, Array]
    notes: Sequence[str] = ()


class Preparation(Record):
    """What is saved beside a model to take new data the way that the training data took."""

    suffix: ClassVar[str] = ".csv"  # of the files that `write` makes
    offers: ClassVar[tuple[str, ...]] = ()  # of the options of `predict` that suit few tasks

    stated_types: bool = True  # whether it reads durations and ARFF's dates as they are declared

    def predictions(
        self, model: Any, source: "Source", reading: "Reading", extras: Extras
    ) -> Iterator[Predictions]:
        raise InputError("This model makes no predictions for new data.")

    def write(self, batches: Iterable[Predictions], file: IO[bytes]) -> None:
        """Predictions as a file: CSV, unless the task has a format of its own."""
        write_csv((batch.columns for batch in batches), file)


class Counts(Record):
    """What became of the rows. `fitted` says in words which ones the model saw, and `found` how
    they were seen to depend on each other.
    """

    rows: int
    train: int
    test: int = 0
    dropped: int = 0
    fitted: str = ""
    found: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Split:
    """Data that is ready to fit. `answers` gives a model's predictions for all that was read."""

    train: "Task"
    counts: Counts
    test: "Task | None" = None
    preparation: Preparation | None = None
    sampling: Sampling = Sampling(fault="the task does not say that its rows are independent")
    answers: Callable[[Any], Iterable[Predictions]] | None = None
    sample: Sample | None = None  # `train`, with the means to cut it into folds
    fresh: "Callable[[Source], Task] | None" = None  # other data, prepared as `test` was


class Task(Listed, kind="task"):
    roles: ClassVar[tuple[Role, ...]] = ()
    metric: ClassVar[str] = ""  # the one of `metrics` by which models are compared
    higher_is_better: ClassVar[bool] = False
    example: ClassVar[str] = ""  # a data set to fall back on, if none is made for this task
    trial_note: ClassVar[str] = ""  # says what a bound counted, if not rows: "{errors} of {n} …"
    needs_data: ClassVar[bool] = True  # False where the settings are the whole problem
    also_loads: ClassVar[tuple[str, ...]] = ()  # the ids of other tasks whose data sets suit it

    @classmethod
    def task_ids(cls) -> tuple[str, ...]:
        return (cls.id,)

    @classmethod
    def suits(cls, request: "Request") -> bool:
        """Whether the data could be meant as this task, for learners that have several."""
        return all(role.name in request.roles for role in cls.roles if role.required)

    @classmethod
    def guesses(cls, request: "Request") -> list[dict[str, str]]:
        """Ways to fill in the missing roles so that the data suits the task, for `list --for`."""
        return [{}] if cls.needs_data and cls.suits(request) else []

    @classmethod
    @abstractmethod
    def load(cls, request: "Request") -> Split:
        """Read the data, hold out a part, and prepare both as the training part alone suggests."""

    @classmethod
    def continued(
        cls, request: "Request", preparation: Any, model: Any, notes: list[str]
    ) -> Self | None:
        """The next piece of a stream, prepared as the first was. None if no row of it is usable.

        A task that streams also has `take(rows)`.
        """
        raise NotImplementedError

    def trial(self, model: Any) -> dict[str, float]:
        """How a model does on a batch that it is about to learn. The chief figure comes first."""
        return self.metrics(model)

    def facts(self) -> dict[str, object]:
        """What the report should state about the training data, such as the positive class."""
        return {}

    def metrics(self, model: Any) -> dict[str, float]:
        return {}

    @classmethod
    def deciding(cls, metrics: dict[str, float]) -> str:
        """The name of the metric that models are compared by: the weighted one, if it is there."""
        return weighted if (weighted := f"weighted_{cls.metric}") in metrics else cls.metric

    def score(self, model: Any) -> float:
        if not self.metric:
            raise InputError(f"The task {self.id} has no score for rows that were left out.")
        found = self.metrics(model)
        return found[self.deciding(found)]

    def cost(self, model: Any) -> float:
        """The score, turned so that lower is better."""
        return -self.score(model) if self.higher_is_better else self.score(model)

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

    def views(self, model: Any) -> Sequence[View]:
        """What there is to see of any model on this data."""
        return ()

"""A task is a type of data that names its roles, and loads and splits itself."""

import copy
import keyword
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, ClassVar, NamedTuple, Self

from mlreg.base.arrays import Array
from mlreg.base.errors import InputError, unknown
from mlreg.base.record import Record
from mlreg.io.reading import Reading
from mlreg.io.sources import Source
from mlreg.io.writing import write_csv
from mlreg.protocols.data import Data, Sampling
from mlreg.protocols.metric import Metric, Scored
from mlreg.registry import components
from mlreg.tasks.options import Extras, Options
from mlreg.tasks.request import Request
from mlreg.tasks.sample import Sample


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


class Predictions(NamedTuple):
    """The answers for one batch of rows."""

    columns: dict[str, Array]
    notes: Sequence[str] = ()


class Preparation(Record):
    """What is saved beside a model to take new data the way that the training data took."""

    suffix: ClassVar[str] = ".csv"  # of the files that `write` makes
    offers: ClassVar[tuple[str, ...]] = ()  # of the options of `predict` that suit few tasks

    # How the training data was read. A run fills these in, and `predictions` is given them.
    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    match_case: bool = False
    stated_types: bool = True  # whether it reads durations and ARFF's dates as they are declared

    def reading(self, reading: Reading) -> Reading:
        return replace(reading, na=self.na + reading.na, not_na=self.not_na + reading.not_na)

    def request(self, source: Source, reading: Reading, verbatim: Iterable[object]) -> Request:
        """For new data, in which these columns keep their spelling."""
        roles = {f"kept {name}": name for name in verbatim}
        return Request(source, roles, None, Options(match_case=self.match_case), reading, 0)

    def predictions(
        self, model: Any, source: Source, reading: Reading, extras: Extras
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

    @classmethod
    def of(
        cls,
        fitted: str,
        train: int,
        test: int = 0,
        dropped: int = 0,
        *,
        notes: Iterable[str] = (),
        found: str = "",
    ) -> Self:
        """With the rows added up, and each note once."""
        parts = {"train": train, "test": test, "dropped": dropped}
        once = tuple(dict.fromkeys(notes))
        return cls(rows=sum(parts.values()), fitted=fitted, found=found, notes=once, **parts)


_UNSTATED = Sampling(fault="the task does not say that its rows are independent")


@dataclass(frozen=True)
class Split:
    """Data that is ready to fit. `answers` gives a model's predictions for all that was read."""

    train: "Task"
    counts: Counts
    test: "Task | None" = None
    preparation: Preparation | None = None
    sampling: Sampling = _UNSTATED
    answers: Callable[[Any], Iterable[Predictions]] | None = None
    sample: Sample | None = None  # `train`, with the means to cut it into folds
    fresh: "Callable[[Source], Task] | None" = None  # other data, prepared as `test` was


class Task(Data):
    """Only `load` is needed. Its `metrics` are the installed ones, unless it writes its own."""

    roles: ClassVar[tuple[Role, ...]] = ()
    example: ClassVar[str] = ""  # a data set to fall back on, if none is made for this task
    needs_data: ClassVar[bool] = True  # False where the settings are the whole problem
    takes_formula: ClassVar[bool] = False
    also_loads: ClassVar[tuple[str, ...]] = ()  # the ids of other tasks whose data sets suit it

    @classmethod
    def _validate(cls) -> None:
        for role in cls.roles:
            if not (isinstance(role, Role) and role.name.isidentifier()) or keyword.iskeyword(
                role.name
            ):
                raise TypeError("each of its roles must be a Role, named like a Python argument")

    @classmethod
    def suits(cls, request: Request) -> bool:
        """Whether the data could be meant as this task, for learners that have several."""
        return all(role.name in request.roles for role in cls.roles if role.required)

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        """Ways to fill in the missing roles so that the data suits the task, for `list --for`."""
        return [{}] if cls.needs_data and cls.suits(request) else []

    @classmethod
    @abstractmethod
    def load(cls, request: Request) -> Split:
        """Read the data, hold out a part, and prepare both as the training part alone suggests."""

    @classmethod
    def continued(
        cls, request: Request, preparation: Any, model: Any, notes: list[str]
    ) -> Self | None:
        """The next piece of a stream, prepared as the first was. None if no row of it is usable.

        A task that streams also has `take(rows)`.
        """
        raise NotImplementedError

    def trial(self, model: Any) -> dict[str, float]:
        """How a model does on a batch that it is about to learn. The chief figure comes first."""
        if type(self).metrics is not Task.metrics:
            return self.metrics(model)
        return self.measured(Scored(model, self), lambda metric: metric.additive)

    def facts(self) -> dict[str, object]:
        """What the report should state about the training data, such as the positive class."""
        return {}

    def metrics(self, model: Any) -> dict[str, float]:
        return self.measured(Scored(model, self))

    def reported(self, model: Any, scored: Scored[Any] | None = None) -> dict[str, float]:
        """`metrics` and, if the task writes those itself, the installed ones that name it."""
        own = {} if type(self).metrics is Task.metrics else self.metrics(model)
        return own | self.measured(scored or Scored(model, self), lambda each: each.key not in own)

    def installed_metrics(self) -> list[type[Metric[Any]]]:
        """Those for a base class are left out if the task has replaced them with its own."""
        writer = next(cls for cls in type(self).__mro__ if "metrics" in vars(cls))
        found: dict[str, type[Metric[Any]]] = {}
        for metric in components(Metric):
            if any(isinstance(self, task) and issubclass(task, writer) for task in metric.tasks()):
                found.setdefault(metric.key, metric)
        return [*found.values()]

    def metric_named(self, name: str) -> type[Metric[Any]] | None:
        """For `scored_by`. None for the task's own."""
        offered = {metric.key: metric for metric in self.installed_metrics()}
        if (key := name.strip().casefold().replace("-", "_")) == type(self).metric:
            return None
        if key not in offered:
            known = dict.fromkeys(filter(None, [self.metric, *offered]))
            raise unknown(f"metric for {self.id}:", key, known)
        return offered[key]

    def measured(
        self, scored: Scored[Any], wanted: Callable[[type[Metric[Any]]], bool] = lambda _: True
    ) -> dict[str, float]:
        """Rows count equally, as they do in a bound. Weights give a second figure."""
        ways = {"": scored}
        if self.weights is not None:
            (plain := copy.copy(self)).weights = None
            ways = {"": replace(scored, data=plain), "weighted_": scored}
        found = {}
        for metric in filter(wanted, self.installed_metrics()):
            for prefix, way in [*ways.items()][: 1 + metric.weighted]:
                try:
                    if (value := metric().value(way)) is not None:
                        found[prefix + metric.key] = float(value)
                except Exception as error:  # one faulty plugin must not cost the user a fit
                    if metric.key == self.metric or isinstance(error, InputError):
                        raise
                    fault = f"The metric {metric.id} failed ({type(error).__name__}: {error})."
                    warnings.warn(fault, RuntimeWarning, stacklevel=1)
        return found

    def usual_metric(self, comparing: bool) -> str:
        """What tuning or `compare` goes by without --metric, judged from these training rows."""
        return self.metric

    def deciding(self, metrics: dict[str, float]) -> str:
        """The key of the metric that models are compared by: the weighted one, if it is there."""
        return weighted if (weighted := f"weighted_{self.metric}") in metrics else self.metric

    def score(self, model: Any) -> float:
        if type(self).metrics is Task.metrics:
            found = self.measured(Scored(model, self), lambda metric: metric.key == self.metric)
        else:
            found = self.reported(model)
        if (key := self.deciding(found)) not in found:
            lacks = f"{self.metric.removeprefix('log_')} for this model" if self.metric else "score"
            raise InputError(
                f"The task {self.id} has no {lacks}, so left-out rows cannot score it."
            )
        return found[key]

    def cost(self, model: Any) -> float:
        """The score, turned so that lower is better."""
        return -self.score(model) if self.higher_is_better else self.score(model)

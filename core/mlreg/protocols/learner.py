"""The Learner protocol."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ClassVar, Generic, TypeVar

from mlreg.base.arrays import is_sparse
from mlreg.base.errors import InputError
from mlreg.protocols.component import Component
from mlreg.protocols.data import Data, ForTasks
from mlreg.protocols.model import Model

D = TypeVar("D", bound=Data)
M = TypeVar("M", bound=Model)


class Learner(Component, ForTasks, Generic[D, M], kind="learner"):
    """Frozen settings in, frozen model out. Its tasks are the members of `D`. Only `fit` is needed."""

    standardise: ClassVar[bool] = False  # whether the units of a column change the fit
    weighted: ClassVar[bool] = False  # whether `fit` honours row weights; if not, they are refused
    takes_gaps: ClassVar[bool] = False  # whether X should flag the values that were filled in
    coded_levels: ClassVar[int | None] = None  # with so many, a category is one column of codes
    takes_sparse: ClassVar[bool] = False  # whether X may be one of SciPy's sparse matrices
    reports_errors: ClassVar[bool] = False  # whether it gives standard errors, from complete rows
    log_link: ClassVar[bool] = False  # whether it models ln(mean), and so takes `data.exposure`
    uses_columns: ClassVar[bool] = True  # False for a learner that looks at outcomes alone
    holdout: ClassVar[float] = 0.25  # 0 for a learner that is read for its estimates
    example: ClassVar[str] = ""  # the id of a data set that shows it well
    criterion: ClassVar[str] = ""  # the id of the criterion to tune it by, if not the usual one
    bound: ClassVar[str] = ""  # the id of the risk bound that it is made for: its `--certify`

    # For the playground's first page: a title, and the query of a link that shows something at work.
    lessons: ClassVar[Mapping[str, str]] = {}

    selects: ClassVar[bool] = False  # whether it chooses among others, by its setting `metric`
    lends: ClassVar[tuple[str, ...]] = ()  # of a wrapper: settings that it adds to any `learner`

    # With `update`: the settings under which updates in pieces equal one fit, if any do, and the
    # figures of its summary that cover all the pieces. None there means all.
    same_in_pieces: ClassVar[Mapping[str, Any] | None] = None
    cumulative: ClassVar[tuple[str, ...] | None] = ("intercept", "coefficients")

    @abstractmethod
    def fit(self, data: D) -> M: ...

    def serves(self, task: type[Any]) -> bool:
        """Return False if these settings do not support the task."""
        return True

    def __init_subclass__(cls, **rest: Any) -> None:
        super().__init_subclass__(**rest)
        if "fit" in vars(cls):
            cls.fit = _guarded(cls.fit)  # type: ignore[method-assign]


def _guarded(fit: Callable[[Any, Any], Any]) -> Any:
    """Make `fit` refuse data of another task, weights that it would ignore, sparse rows and codes."""

    @wraps(fit)
    def guarded(self: Learner[Any, Any], data: Any, *extra: object) -> Any:
        if extra or not isinstance(data, self.tasks()):
            wanted = " or ".join(f"{task.__name__}(...)" for task in self.tasks())
            raise InputError(f"{self.id} fits one argument, {wanted}; got {type(data).__name__}.")
        if data.weights is not None and not self.weighted:
            raise InputError(f"{self.id} cannot use row weights. Leave them out.")
        if is_sparse(getattr(data, "X", None)) and not self.takes_sparse:
            raise InputError(f"{self.id} with these settings needs dense rows. Give X.toarray().")
        origins = getattr(getattr(data, "columns", None), "origins", ())
        if self.coded_levels is None and (coded := [each.name for each in origins if each.coded]):
            raise InputError(
                f"{self.id} would take the codes of {coded[0]!r} for numbers. Fit it in a run of "
                "its own, or give --prepare plain."
            )
        return fit(self, data.scored_by(None))

    return guarded

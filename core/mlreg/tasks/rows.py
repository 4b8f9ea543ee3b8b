"""The base of all tasks whose data is independent rows of features."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from mlreg.base.arrays import Array, Bools, Floats, Ints, is_sparse, read_only
from mlreg.base.errors import InputError, counted, listed
from mlreg.io.meaning import Meaning
from mlreg.protocols.data import Counted, Sampling
from mlreg.protocols.inputs import finite, matrix, one_per_row
from mlreg.protocols.model import Columns
from mlreg.tasks import new_rows, row_loader
from mlreg.tasks.dependence.duplicates import first_occurrences, row_hashes
from mlreg.tasks.dependence.inspection import indicators
from mlreg.tasks.preparation.features import Features
from mlreg.tasks.request import Request
from mlreg.tasks.response import Response
from mlreg.tasks.sample import Cut, Sample
from mlreg.tasks.task import Split, Task

T = TypeVar("T")
Outcomes = tuple[Mapping[str, Any], Bools]
"""The constructor's arguments beside X, each array for every row; and whether a row has them."""


class Rows(Task):
    """Checked once, and neither copied nor changed. A subclass adds what is known of each row."""

    # What `take` selects from.
    per_row: ClassVar[tuple[str, ...]] = (
        "X",
        "weights",
        "row_numbers",
        "aside",
        "clusters",
        "periods",
    )
    takes_formula = True
    uses_unlabelled: ClassVar[bool] = False  # whether rows with no outcome go to `with_unlabelled`
    needs_columns: ClassVar[bool] = True  # False where the outcomes alone are worth fitting
    censored: ClassVar[bool] = False  # whether `responses` are residuals of censored outcomes

    def __init__(
        self, X: ArrayLike, *, weights: ArrayLike | None = None, columns: Columns | None = None
    ) -> None:
        self.X: Floats = matrix(X)  # sparse only for a learner that says `takes_sparse`
        if not (len(self.X) and (self.width or not self.needs_columns)):
            raise InputError(f"X is empty: it has the shape {self.X.shape}.")
        self.columns = columns or Columns.of(X, self.width)
        self.row_numbers: Ints | None = None  # as the source counts them, if there was one
        self.aside: Bools | None = None  # the rows that decided the preparation, if not all did
        self.clusters: Ints | None = None  # equal for rows that depend on each other
        self.clustered_by = ""  # what those are, as in "values of 'id'"
        self.periods: Ints | None = None  # a second clustering, where units move together in time
        self.ordered = False  # whether the rows are in time order
        self.imputed = False  # whether filled-in or encoded values rule out standard errors
        self._memo: dict[str, Any] | None = None
        self.weights: Floats | None = None
        if weights is not None:
            self.weights = one_per_row(finite(weights, "weights", 1), len(self), "weights")
            if self.weights.min() < 0 or not self.weights.any():
                raise InputError("Weights must be at least 0, and not all 0.")

    def __len__(self) -> int:
        return len(self.X)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def strata(self) -> Ints | None:
        """Kinds of row that every fold should have its share of."""
        return None

    @property
    def units(self) -> Ints:
        """Each row's cluster, or itself, numbered from 0. A learner's own splits keep these whole."""
        if self.clusters is None:
            return np.arange(len(self))
        return np.unique(self.clusters, return_inverse=True)[1]

    def folds(self, count: int, seed: int) -> Sequence[Cut]:
        """For a learner's own validation: as in tuning, groups stay whole, and in time order later
        rows are scored. There are fewer, or none, if the units are too few.
        """
        units = self.units
        if self.ordered and self.clusters is not None:  # numbered as they first appear
            units = np.argsort(np.argsort(np.unique(units, return_index=True)[1]))[units]
        sample = Sample(self, seed, None, units, self.ordered, self.strata, self.weights)
        count = min(count, len(sample) - self.ordered)
        return sample.folds(count) if count >= 2 - self.ordered else ()

    def changed(self, **changes: Any) -> Self:
        """A copy with other values for some attributes. They are not checked."""
        changed = copy.copy(self)
        vars(changed).update({"_memo": None} if "X" in changes else {}, **changes)
        return changed

    def with_weights(self, weights: Floats | None) -> Self:
        """The same rows, with these weights in place of any others."""
        return self.changed(weights=None if weights is None else read_only(weights))

    def without_zero_weights(self) -> Self:
        """Without the rows of no weight."""
        weights = self.weights
        return self if weights is None or weights.all() else self.take(np.flatnonzero(weights))

    def with_cache(self) -> Self:
        """For many fits to one X: this copy and those that are made of it share `remembered`."""
        return self.changed(_memo={})

    def cached(self, name: str, work: Callable[[], T]) -> T:
        """Work that depends on X alone, such as sorting it."""
        memo = {} if self._memo is None else self._memo
        if name not in memo:
            memo[name] = work()
        return cast(T, memo[name])

    def take(self, rows: Ints) -> Self:
        arrays = {name: getattr(self, name) for name in self.per_row}
        rows = np.arange(len(self))[rows]  # `take` is quicker than indexing, but misreads a mask
        taken = {
            name: a[rows] if is_sparse(a) else read_only(a.take(rows, axis=0))
            for name, a in arrays.items()
            if a is not None
        }
        return self.changed(**taken)

    @property
    def apart(self) -> Self | None:
        """The rows that were set aside. A model may learn from them, but no bound counts them."""
        return None if self.aside is None else self._part(self.aside)

    @property
    def counted(self) -> Self:
        return self if self.aside is None else self._part(~self.aside)

    def _part(self, which: Bools) -> Self:
        return self.changed(aside=None).take(np.flatnonzero(which))

    def why_uncountable(self, sampling: Sampling) -> str:
        if sampling.unit != "rows" and not sampling.thinned:
            return f"{super().why_uncountable(sampling)}; --certify BOUND keeps one of each group"
        if self.columns.sparse:
            return "bounds on training rows are worked out for dense rows only"
        return ""

    def countable(self, sampling: Sampling) -> Counted:
        rows, apart = self.counted, self.apart
        assumes = [
            f"The training {sampling.unit} and the new ones are independent draws from one source.",
            "No column, setting or seed was chosen by trying it on these rows before this run.",
            *sampling.scope,
        ]
        if apart is None:
            assumes.append("The source has no missing values.")
        if repeats := int(
            np.count_nonzero(first_occurrences(row_hashes(rows.X)) != np.arange(len(rows)))
        ):
            assumes.append(f"Chance alone made {counted(repeats, 'training row')} repeat another.")
        return Counted(rows, apart, tuple(assumes))

    def predicted(self, model: Any) -> Array:
        return np.asarray(model.predict(self.X))

    def matching(self, model: Any) -> Self:
        """More rows for a predictor, with its columns."""
        if self.width != len(model.columns):
            raise InputError(f"X has {self.width} columns; the model takes {len(model.columns)}.")
        if self.columns.named and model.columns.named and self.columns.names != model.columns.names:
            raise InputError(f"X must have the model's columns: {listed(model.columns.names)}.")
        if model.columns.scaled and not self.columns.scaled:
            raise InputError(
                "This model was fitted to scaled columns, and these rows are not scaled. Go on from "
                "its result with mlreg.run(..., resume=result)."
            )
        return self.changed(columns=model.columns)

    def thinned(self, most: int = 2000) -> Self:
        """At most so many rows, always the same ones and in their order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    def mean(self, name: str, values: Array) -> dict[str, float]:
        """A metric. It counts rows equally, as a bound does; weights give a second figure."""
        means = {name: float(values.mean())}
        if self.weights is not None:
            means[f"weighted_{name}"] = float(np.average(values, weights=self.weights))
        return means

    @classmethod
    def outcomes(cls, meaning: Meaning, request: Request, notes: list[str]) -> Outcomes:
        """Read the columns that the roles name."""
        return {}, np.ones(len(meaning.table), bool)

    @classmethod
    def responses(cls, outcomes: Mapping[str, Any], rows: Ints) -> Floats | None:
        """The outcomes of these rows as columns of numbers, in which to look for drift."""
        if not isinstance(y := outcomes.get("y"), np.ndarray) or y.ndim != 1:
            return None
        return y[rows, None] if y.dtype.kind == "f" else indicators(y[rows])

    @classmethod
    def outcome_classes(cls, outcomes: Mapping[str, Any]) -> Array | None:
        """For every row, a kind of outcome that a fit must not lose."""
        return None

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        """If one column is still to be named: each that could be it, from the last."""
        match [role for role in cls.roles if role.required and role.name not in request.roles]:
            case []:
                tries: list[dict[str, str]] = [{}]
            case [role] if role.holds == "COL":
                tries = [{role.name: name} for name in reversed([*request.meaning.table.columns])]
            case _:
                return []
        meaning, found = request.meaning, []
        for roles in tries:
            with suppress(InputError):
                if cls.suits(tried := request.changed(roles={**request.roles, **roles})):
                    cls.outcomes(meaning, tried, [])
                    found.append(roles)
        return found

    def with_roles(self, request: Request) -> Self:
        """The training data, with any role applied that is not a column."""
        return self

    def on_working_scale(self, response: Response) -> Self:
        """As a formula's transform of the target, or its offset, leaves these rows."""
        raise InputError(
            f"An offset or a transformed target needs a number to predict, and this is {self.id}."
        )

    def settled_roles(self) -> dict[str, Any]:
        """What these training rows have decided, so that no fold decides otherwise."""
        return {}

    def with_unlabelled(self, X: Floats, lines: Ints) -> Self:
        """The training data, with rows that have no outcome and their numbers in the source."""
        return self

    @classmethod
    def preparation(cls, prepared: Features, request: Request) -> Features:
        """What is saved beside the model, for a task whose predictions need more than X."""
        return prepared

    def cautions(self, test: Self | None) -> list[str]:
        """Notes on what looks like a slip in these training rows, or in the held-out ones."""
        return []

    @classmethod
    def features_of_all(cls, request: Request, notes: list[str]) -> Features:
        """A preparation from every row. It suits a task whose fit may see the held-out rows."""
        return row_loader.features_of_all(cls, request, notes)

    @classmethod
    def load(cls, request: Request) -> Split:
        return row_loader.Loader(cls, request).split()

    @classmethod
    def continued(
        cls, request: Request, preparation: Features, model: Any, notes: list[str]
    ) -> Self | None:
        return cast(Self | None, new_rows.continued(cls, request, preparation, model, notes))

    def with_labels_of(self, model: Any) -> Self:
        """With its outcomes named as the model names them."""
        return self

"""Fitted models. They are records: frozen, checked and saved without any code of their own."""

import inspect
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mlreg.base.arrays import Array, Floats, is_sparse
from mlreg.base.errors import InputError, listed
from mlreg.base.frozen import contents
from mlreg.base.record import Record, Shape
from mlreg.protocols.capabilities import Probabilistic
from mlreg.protocols.inputs import finite, matrix
from mlreg.runtime.memo import once
from mlreg.views import View


class Model(Record):
    converged: bool = True
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {listed((name for name, _ in contents(self)), 20)}>"

    def summary(self, data: Any) -> dict[str, Any]:
        """Named figures about the fit to the training `data`: the "model" part of a result."""
        return {}

    def cautions(self, summary: dict[str, Any]) -> Sequence[str]:
        """Notes on those of its figures that could mislead."""
        return ()

    def views(self, data: Any) -> Sequence[View]:
        """Pictures of the fit to the training `data`. They are made only when asked for."""
        return ()


class Origin(Record):
    """A column of the file, or one that a step made from it.

    If it is `flagged`, X also has a column that is 1 where its value was missing.
    """

    name: str
    levels: tuple[str, ...] = ()
    flagged: bool = False
    dated: bool = False  # its numbers are days since 1970
    coded: bool = False  # its one column of X holds positions in `levels`; any other is unknown
    term: str = ""  # of a formula, if this is one of the columns that it makes

    @property
    def names(self) -> list[str]:
        """Its columns in X. A category that is not coded has a 0/1 column for each level but the
        first.
        """
        one_hot = self.levels and not self.coded
        own = [f"{self.name}={level}" for level in self.levels[1:]] if one_hot else [self.name]
        return own + ([f"{self.name} is missing"] if self.flagged else [])


@lru_cache(maxsize=2)
def numbered(width: int, first: int = 1) -> tuple[str, ...]:
    return tuple(f"x{k}" for k in range(first, first + width))


class Columns(Record):
    """The columns of X, and their units: a value in the file is `shift + scale * x`."""

    names: tuple[str, ...]
    shift: Annotated[Floats, Shape("names")]
    scale: Annotated[Floats, Shape("names")]
    named: bool = True
    origins: tuple[Origin, ...] = ()  # none if X did not come from a table
    sparse: bool = False  # whether X was

    def __post_init__(self) -> None:
        super().__post_init__()
        names = tuple(name for origin in self.origins for name in origin.names)
        self.require(names == self.names or not self.origins, "its origins give other columns")

    @staticmethod
    def of(X: object, width: int) -> "Columns":
        """Unscaled columns, with a frame's own names or else x1, x2, …"""
        if (given := getattr(X, "columns", None)) is None:
            return _unnamed(width, is_sparse(X))
        return Columns(names=tuple(map(str, given)), shift=np.zeros(width), scale=np.ones(width))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def scaled(self) -> bool:
        return bool(self.shift.any() or (self.scale != 1).any())

    @cached_property
    def spans(self) -> list[tuple[Origin, slice]]:
        """Each origin and its columns. Without a table, each column is its own origin."""
        origins = self.origins or [Origin(name=name) for name in self.names]
        starts = [0, *accumulate(len(origin.names) for origin in origins)]
        return [*zip(origins, (slice(*pair) for pair in pairwise(starts)), strict=True)]

    @once
    def decoded(self, X: Floats) -> Floats:
        """A column for each origin. A category is the position of its level, and what is missing or
        unknown is NaN. Numbers stay in the units of X.
        """
        if not any(each.levels or each.flagged for each in self.origins):
            return X
        Z = X[:, [min(own.start, len(self) - 1) for _, own in self.spans]]
        for j, (origin, own) in enumerate(self.spans):
            if not (origin.levels or origin.flagged):
                continue
            values, levels = self.shift[own] + self.scale[own] * X[:, own], len(origin.levels)
            if origin.coded:
                codes = values[:, 0].round()
                Z[:, j] = np.where((codes >= 0) & (codes < levels), codes, np.nan)
            elif levels:
                on = values[:, : levels - 1] > 0.5
                Z[:, j] = (on * np.arange(1, levels)).max(axis=1, initial=0)
            if origin.flagged:
                Z[values[:, -1] > 0.5, j] = np.nan
        return np.ascontiguousarray(Z)

    def in_file_units(self, w: Floats, b: float) -> dict[str, Any]:
        """The intercept and coefficients of w·x + b, for a summary."""
        slopes = w / self.scale
        return {"intercept": float(b - slopes @ self.shift), "coefficients": self.by_name(slopes)}

    def by_name(self, values: Floats) -> dict[str, float]:
        """A value for each column. Of sparse columns: the 1,000 largest in size that are not 0."""
        if not self.sparse:
            return dict(zip(self.names, values.tolist(), strict=True))
        largest = np.argsort(-np.abs(values), kind="stable")[: min(1000, np.count_nonzero(values))]
        return {self.names[j]: float(values[j]) for j in largest}

    def rows(self, X: ArrayLike) -> Floats:
        """New rows, checked. A frame's columns are matched by name where the model has names."""
        if hasattr(X, "columns") and self.scaled:
            raise InputError(
                "This model takes scaled rows. Give the frame to the result's predict."
            )
        rows = matrix(X) if self.sparse else finite(X, "X", 2)
        given = [str(name) for name in getattr(X, "columns", ())]
        if self.named and given and tuple(given) != self.names:
            if absent := [name for name in self.names if name not in given]:
                raise InputError(f"X lacks columns that the model uses: {listed(absent)}.")
            rows = rows[:, [given.index(name) for name in self.names]]
        if rows.shape[1] != len(self):
            raise InputError(f"X has {rows.shape[1]} columns; the model takes {len(self)}.")
        return rows if is_sparse(rows) else np.ascontiguousarray(rows)


@lru_cache(maxsize=2)
def _unnamed(width: int, sparse: bool) -> Columns:
    """Kept, because making a million columns takes as long as a pass over sparse rows."""
    shift, scale = np.zeros(width), np.ones(width)
    return Columns(names=numbered(width), shift=shift, scale=scale, named=False, sparse=sparse)


class Predictor(Model):
    """A model that answers for each row of a table."""

    columns: Columns

    def __init_subclass__(cls, **rest: Any) -> None:
        super().__init_subclass__(**rest)
        for name in vars(cls).keys() & {"scores", "probabilities"}:
            if inspect.isfunction(method := vars(cls)[name]):
                setattr(cls, name, once(method, of_model=True))

    @property
    def additive(self) -> bool:
        """Whether its scores are a sum with a term for each column."""
        return False

    @abstractmethod
    def scores(self, X: Floats) -> Floats:
        """The raw answers, for rows that are already checked."""

    def predict(self, X: ArrayLike) -> Array:
        return self.scores(self.columns.rows(X))

    def outputs(self, X: Floats) -> dict[str, Array]:
        """The columns of a predictions file."""
        return {"prediction": self.predict(X)}

    def probability_columns(self, X: Floats) -> dict[str, Array]:
        """The columns that `--probabilities` adds."""
        raise InputError("This model gives no probabilities.")


class Classifier(Predictor):
    """Its `scores` has a column for each class, or is one number that is positive for the last."""

    ranks: ClassVar[bool] = True  # False if its scores say no more than its predictions

    classes: Annotated[Array, Shape("k")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(len(self.classes), "no classes")

    def predict(self, X: ArrayLike) -> Array:
        """The labels, as they were given."""
        labels: Array = self.classes[self.choice(self.scores(self.columns.rows(X)))]
        return labels

    def probability_columns(self, X: Floats) -> dict[str, Array]:
        if not isinstance(self, Probabilistic):
            return super().probability_columns(X)
        names = (f"probability_{label}" for label in self.classes)
        return dict(zip(names, self.probabilities(X).T, strict=True))

    def score_columns(self, X: Floats) -> dict[str, Array]:
        """The columns that `--scores` adds."""
        if (scores := self.scores(X)).ndim == 1 or scores.shape[1] == 2:
            return {"score": self.margin(scores)}
        return dict(zip((f"score_{label}" for label in self.classes), scores.T, strict=True))

    @staticmethod
    def margin(scores: Floats) -> Floats:
        """Of two classes: one number for each row, which is positive for the last."""
        return scores if scores.ndim == 1 else scores[:, 1] - scores[:, 0]

    @staticmethod
    def choice(scores: Floats) -> Array:
        """The position in `classes` that each row's scores point to. Ties go to the first."""
        return (scores > 0).astype(np.int64) if scores.ndim == 1 else scores.argmax(axis=1)

"""Preparation steps, which decide how each column of a table becomes columns of X."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from mlreg.base.arrays import Array, Bools, Floats
from mlreg.base.record import Record
from mlreg.io.meaning import Kind
from mlreg.protocols.component import Registered
from mlreg.protocols.model import Origin
from mlreg.registry import components, installed

MANY_LEVELS = 100  # past this, most levels have too few rows for a column each


class Encoding(Record):
    """What a step has learned of one column. It is saved with the model, and applied to new rows."""

    uses_outcomes: ClassVar[bool] = (
        False  # if so, it has `fitted`, and there are no standard errors
    )

    @abstractmethod
    def names(self, column: str) -> Sequence[str]:
        """Of the columns of X that it makes."""

    @abstractmethod
    def apply(self, values: Floats) -> Iterable[Array]:
        """Those columns, for values as a `Variable` holds them, with none missing."""

    def origins(self, column: str) -> Sequence[Origin]:
        """Override it if some of those columns are a category or a date."""
        return [Origin(name=name) for name in self.names(column)]

    def note(self, column: str) -> str:
        """What a run tells the user of it, if anything."""
        return ""

    def fitted(self, values: Floats, outcomes: Floats, weights: Floats | None) -> "Encoding":
        """The same encoding, learned from fewer rows. A training row gets one that did not see it."""
        raise NotImplementedError


def encoded(
    values: Floats, levels: Sequence[str], encoding: Encoding | None, flags: Bools | None
) -> Iterator[Array]:
    """With no encoding a number stays as it is, and each of `levels` but the first has a 0/1 column."""
    if encoding:
        yield from encoding.apply(values)
    else:
        yield from (values == k for k in range(1, len(levels))) if levels else [values]
    if flags is not None:
        yield flags


@dataclass(frozen=True, kw_only=True)
class Variable:
    """One column of the training rows, and what the steps so far have decided for it.

    `values` holds numbers, days since 1970, or positions in `levels`. NaN is missing. `outcomes()`
    gives the rows' outcomes as columns of numbers, or None if some row has none.
    """

    name: str
    kind: Kind
    values: Floats
    levels: tuple[str, ...]
    weights: Floats | None
    outcomes: Callable[[], Floats | None] = lambda: None
    wants_flags: bool  # as the learner or the user asks
    wants_scaling: bool
    coded_levels: int | None = None
    most_levels: int = MANY_LEVELS  # that get a 0/1 column each

    plain: bool = False  # whether automatic steps leave it as one number, or as 0/1 columns
    fill: float | None = None  # for what is missing or new; one past the last level is "unknown"
    flagged: bool = False  # whether one more column marks the missing values
    coded: bool = False
    encoding: Encoding | None = None
    scaling: Sequence[tuple[float, float]] = ()  # the shift and the scale of each of `columns`

    @property
    def filled(self) -> Floats:
        fill = self.fill
        return self.values if fill is None else np.where(np.isnan(self.values), fill, self.values)

    def columns(self) -> Iterator[Array]:
        """The training rows of its columns of X, as decided so far and before scaling."""
        flags = np.isnan(self.values) if self.flagged else None
        return encoded(self.filled, () if self.coded else self.levels, self.encoding, flags)


class Step(Registered, kind="step"):
    """It sees training rows only, and is fitted anew in each fold. Only `fit` is needed.

    Steps run stage by stage: first those of `--prepare`, and then the automatic ones.
    """

    stage: ClassVar[Literal["fill", "encode", "scale"]] = "encode"
    automatic: ClassVar[bool] = False  # whether it runs without being named in --prepare

    @abstractmethod
    def fit(self, variable: Variable) -> Variable:
        """With what this step decides. Leave alone what an earlier step has decided."""

    @classmethod
    def _validate(cls) -> None:
        if cls.stage not in ("fill", "encode", "scale"):
            raise TypeError("its `stage` must be fill, encode or scale")


def applied(
    stages: Sequence[str], named: Sequence[str], variables: list[Variable]
) -> list[Variable]:
    asked = [installed().find(id, Step) for id in named]
    steps = dict.fromkeys([*asked, *(step for step in components(Step) if step.automatic)])
    for step in (step for stage in stages for step in steps if step.stage == stage):
        variables = [*map(step().fit, variables)]
    return variables

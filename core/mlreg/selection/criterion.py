"""Criteria, by which tuning ranks its candidates."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from mlreg.protocols.component import Component
from mlreg.protocols.learner import Learner
from mlreg.selection.search import Search
from mlreg.tasks.sample import Sample


class Ranking(NamedTuple):
    """A value for each candidate; None or NaN for one that has none."""

    measure: str  # "5-fold error"
    values: Sequence[float | None]
    higher_is_better: bool = False


class Criterion(Component, kind="criterion"):
    """It is given training rows only, so a bound on held-out rows survives any criterion."""

    usual: ClassVar[bool] = False  # used when neither the user nor the learner names one

    @abstractmethod
    def rank(self, search: Search, sample: Sample) -> Ranking: ...

    def lacking(self, learner: Learner[Any, Any]) -> str:
        """What the criterion needs and the learner does not offer, if anything."""
        return ""

"""The Metric protocol."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from mlreg.base.arrays import Array, Floats
from mlreg.base.errors import InputError
from mlreg.protocols.capabilities import Probabilistic
from mlreg.protocols.data import Data, ForTasks
from mlreg.views import View

D = TypeVar("D", bound=Data)


@dataclass(frozen=True)
class Scored(Generic[D]):
    """A model on some data. What the model gives is worked out once, for all the metrics."""

    model: Any
    data: D
    _cache: dict[str, Any] = field(default_factory=dict, repr=False)

    def once(self, name: str, work: Callable[[Any], Any]) -> Any:
        """`work(data)`, shared by name between metrics. It must not depend on the weights."""
        if name not in self._cache:
            self._cache[name] = work(self.data)
        return self._cache[name]

    @property
    def predictions(self) -> Array:
        return np.asarray(self.once("predictions", lambda data: data.shared_predictions(self)))

    @property
    def scores(self) -> Floats:
        return np.asarray(self.once("scores", lambda data: self.model.scores(data.X)))

    @property
    def probabilities(self) -> Floats | None:
        """None if the model has none."""

        def given(data: Any) -> Floats | None:
            with suppress(InputError):
                if isinstance(self.model, Probabilistic):
                    return self.model.probabilities(data.X)
            return None

        return cast(Floats | None, self.once("probabilities", given))

    def mean(self, values: Array) -> float:
        """Of a value for each row, by the data's weights if it has any."""
        return float(np.average(values, weights=self.data.weights))


class Metric(ForTasks, Generic[D], kind="metric"):
    """A score that every run on the tasks in `D` reports. Only `value` is needed."""

    key: ClassVar[str] = ""  # its name in results; by default its id, with underscores
    higher_is_better: ClassVar[bool] = False
    weighted: ClassVar[bool] = False  # whether to ask again with row weights, for `weighted_KEY`
    additive: ClassVar[bool] = (
        False  # whether it is a mean over rows, so that a stream can report it
    )

    def __init_subclass__(cls, **rest: Any) -> None:
        super().__init_subclass__(**rest)
        cls.key = vars(cls).get("key") or cls.id.replace("-", "_")

    @abstractmethod
    def value(self, scored: Scored[D]) -> float | None:
        """None if it does not apply to this model, and NaN if these rows leave it undefined."""

    def views(self, scored: Scored[D]) -> Sequence[View]:
        """The curve behind it, if it has one."""
        return ()

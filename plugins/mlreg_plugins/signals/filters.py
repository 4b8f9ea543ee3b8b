"""LMS, NLMS and RLS."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from mlreg import InputError, Learner, Regression, Setting, Task
from mlreg_plugins.signals.filter_models import AdaptiveFilter, RunningRegression
from mlreg_plugins.signals.signal_tasks import Recording, Signal
from mlreg_plugins.signals.update_rules import Rounds, UpdateRule, rounds

Running: TypeAlias = RunningRegression | AdaptiveFilter

_MOST_RECURSIVE = 2048  # weights


class _Filter(Learner[Regression | Signal | Recording, Running]):
    standardise = True
    example = "unknown-filter"

    taps: Annotated[
        int | None,
        Setting("Samples of each input to weigh; it makes a table a signal", least=1, most=2**17),
    ] = None

    def serves(self, task: type[Task]) -> bool:
        return self.taps is None or task is not Regression

    @abstractmethod
    def _rule(self, batches: Iterator[Rounds]) -> UpdateRule: ...

    def _usual_taps(self, data: Signal) -> int:
        return (data.rate or 0) // 4 or 32

    def fit(self, data: Regression | Signal | Recording) -> Running:
        if isinstance(data, Regression):
            if self.taps is not None:
                raise InputError("taps is for signals. Give Signal(x, d), or --task signal.")
            rule, width = self._rule(rounds(data, 1)), data.width + 1
            weights, root = np.zeros((1, width)), _root(rule, width)
            start = RunningRegression(columns=data.columns, rule=rule, weights=weights, root=root)
            return start.after(data)
        taps, inputs = self.taps or self._usual_taps(data), data.reference.width
        return AdaptiveFilter(
            rule=(rule := self._rule(rounds(data, taps))),
            weights=np.zeros((data.target.width, taps * inputs)),
            root=_root(rule, taps * inputs),
            names=data.names,
            past=np.zeros((taps - 1, inputs)),
        ).after(data)

    def update(self, model: Running, data: Regression | Signal) -> Running:
        """A signal is taken to follow on from the last one."""
        if isinstance(model, AdaptiveFilter) and isinstance(data, Signal):
            return model.after(data, True)
        if isinstance(model, RunningRegression) and isinstance(data, Regression):
            if data.weights is not None:
                raise InputError(f"{self.id} cannot use row weights. Leave them out.")
            return model.after(data.matching(model))
        raise InputError("An update needs data of the task that the model was fitted to.")


def _root(rule: UpdateRule, width: int) -> Any:
    if rule.kind == "rls" and width > _MOST_RECURSIVE:
        raise InputError(
            f"rls takes {_MOST_RECURSIVE:,} weights, and this needs {width:,}. Use nlms."
        )
    return rule.first_root(width)


def _largest(batches: Iterator[Rounds]) -> float:
    return max(float(batch.squares().max()) for batch in batches) or 1.0


class Lms(_Filter, id="lms"):
    """Least mean squares: one step down the slope of each squared error.

    From w = 0, it predicts w·x, meets the error e = y − w·x, and sets w ← w + step·e·x. In a signal,
    x holds the last `taps` samples of each input; in a table, it is the row and a 1.
    """

    theorem = (
        "With step = β/r², where no x is longer than r and 0 < β < 2, its squared errors sum to at "
        "most 4L/(2 − β)² + 2r²‖v‖²/(β(2 − β)), for any fixed weights v whose own sum to L."
    )
    formula = r"w \leftarrow w + \eta\,(y - w \cdot x)\,x"
    same_in_pieces: ClassVar = {"step": 0.001}
    also_called = ("adaptive filter", "widrow-hoff")

    step: Annotated[
        float | None, Setting("η; none is 2/(3r²) for the longest x, which is stable", above=0)
    ] = None

    def _rule(self, batches: Iterator[Rounds]) -> UpdateRule:
        return UpdateRule(kind="lms", step=self.step or 2 / 3 / _largest(batches))

    def update(self, model: Running, data: Regression | Signal) -> Running:
        """A step that was left to the data shrinks to suit these rows."""
        if self.step is None:
            step = min(model.rule.step, self._rule(model.batches(data)).step)
            model = replace(model, rule=replace(model.rule, step=step))
        return super().update(model, data)

    def search_space(self, data: Any) -> dict[str, Sequence[Any]]:
        if self.step is not None:
            return {}
        taps = 1 if isinstance(data, Regression) else self.taps or self._usual_taps(data)
        usual = self._rule(rounds(data, taps)).step
        return {"step": [float(f"{usual * k:.2g}") for k in (0.01, 0.03, 0.1, 0.3, 1, 2.5)]}


class Nlms(_Filter, id="nlms"):
    """Normalised LMS: a step that suits each input, however loud.

    From w = 0, it meets the error e = y − w·x, and sets w ← w + step·e·x/(epsilon + ‖x‖²). In a signal,
    x holds the last `taps` samples of each input; in a table, it is the row and a 1.
    """

    theorem = (
        "It is LMS on x and y divided by √(epsilon + ‖x‖²). So it is stable for any step between 0 "
        "and 2, and LMS's bound holds for the errors so divided."
    )
    formula = r"w \leftarrow w + \frac{\beta\,(y - w \cdot x)\,x}{\epsilon + \|x\|^2}"
    same_in_pieces: ClassVar = {"epsilon": 0.001}
    also_called = ("adaptive filter",)
    popularity = 1

    step: Annotated[
        float,
        Setting(
            "β; it is stable below 2", above=0, below=2, search=(0.01, 0.03, 0.1, 0.25, 0.5, 1.0)
        ),
    ] = 0.25
    epsilon: Annotated[
        float | None, Setting("Calms quiet passages; none is 1% of the largest ‖x‖²", least=0)
    ] = None

    def _rule(self, batches: Iterator[Rounds]) -> UpdateRule:
        floor = _largest(batches) / 100 if self.epsilon is None else self.epsilon
        return UpdateRule(kind="nlms", step=self.step, floor=floor)


class Rls(_Filter, id="rls"):
    """Recursive least squares: after each round, the ridge fit to all rounds so far.

    After t rounds, w minimises Σ λ^(t−s)·(yₛ − w·xₛ)² + λ^t·alpha·‖w‖², where λ is `forgetting`. A round
    costs the square of the number of weights. While the input is idle, the forgetting comes to a stop.
    """

    theorem = (
        "With no forgetting, its squared errors sum to at most those of any fixed weights v, plus "
        "alpha·‖v‖², plus its largest squared error times ln det(I + XᵀX/alpha)."
    )
    formula = (
        r"\min_w \sum_{s \le t} \lambda^{t-s} (y_s - w \cdot x_s)^2 + \lambda^t \alpha \|w\|^2"
    )
    same_in_pieces: ClassVar = {"alpha": 0.01}
    also_called = ("adaptive filter",)

    forgetting: Annotated[
        float,
        Setting(
            "λ; it remembers about 1/(1 − λ) rounds",
            least=0.5,
            most=1,
            search=(1.0, 0.9999, 0.999, 0.99),
        ),
    ] = 1.0
    alpha: Annotated[
        float | None,
        Setting("The penalty; none is 1% of an input's largest mean square", least=1e-100),
    ] = None

    def _usual_taps(self, data: Signal) -> int:
        return 128 if data.rate else 32

    def _rule(self, batches: Iterator[Rounds]) -> UpdateRule:
        each = (batch.squares().max() / batch.width for batch in batches)
        floor = self.alpha or float(max(each)) / 100 or 1.0
        return UpdateRule(kind="rls", floor=floor, forgetting=self.forgetting)

"""The metrics of survival. All but the first are taken at the horizon."""

from abc import abstractmethod
from typing import Any

from mlreg.base.arrays import Floats
from mlreg.protocols.metric import Metric, Scored
from mlreg.tasks.survival import scores
from mlreg.tasks.survival.models import SurvivalModel
from mlreg.tasks.survival.task import Survival


def _weighted_rows(scored: Scored[Survival]) -> tuple[Survival, Floats]:
    """Those that have weight, and their risks."""
    data, risk = scored.data, scored.scores
    return data.without_zero_weights(), risk if data.weights is None else risk[data.weights > 0]


class Concordance(Metric[Survival], id="concordance"):
    """Harrell's C: of the pairs whose order is known, the share that the risks have right."""

    higher_is_better = weighted = True

    def value(self, scored: Scored[Survival]) -> float:
        return scores.concordance(*_weighted_rows(scored))


class _AtHorizon(Metric[Survival]):
    """It weighs rows by the inverse of their probability to be uncensored."""

    higher_is_better = weighted = True

    @abstractmethod
    def at(self, model: Any, data: Survival, risk: Floats, censoring: scores.Censoring) -> Any: ...

    def value(self, scored: Scored[Survival]) -> Any:
        data, risk = _weighted_rows(scored)
        if not data.can_weigh_censoring:
            return None
        censoring = scored.once(
            f"censoring {data.weights is None}", lambda _: scores.Censoring(data)
        )
        return self.at(scored.model, data, risk, censoring)


class UnoConcordance(_AtHorizon, id="uno-concordance"):
    """Uno's C: the concordance up to the horizon, corrected for censoring."""

    def at(self, model: Any, data: Survival, risk: Floats, censoring: scores.Censoring) -> float:
        return scores.concordance(data, risk, censoring.weights**2 * (data.time <= data.horizon))


class SurvivalAuc(_AtHorizon, id="survival-auc"):
    """How often a row with its event by the horizon has a higher risk than one without."""

    key = "auc"

    def at(self, model: Any, data: Survival, risk: Floats, censoring: scores.Censoring) -> float:
        return censoring.auc(risk, data.horizon)


class SurvivalBrier(_AtHorizon, id="survival-brier"):
    """The mean squared error of each row's probability to outlast the horizon."""

    key, higher_is_better = "brier", False

    def at(self, model: Any, data: Survival, risk: Floats, censoring: scores.Censoring) -> Any:
        if not isinstance(model, SurvivalModel):
            return None
        return censoring.brier(data.surviving(model, risk, data.horizon), data.horizon)

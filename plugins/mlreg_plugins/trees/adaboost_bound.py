"""AdaBoost's bound on its training error."""

from typing import Annotated, Any

import numpy as np

from mlreg import Bound, Certificate, Run, Setting, Status, at_most
from mlreg_plugins.trees.adaboost import AdaBoostModel, error_bounds

_ROUNDING = 1 + 1e-9


class AdaBoostBound(Bound, id="adaboost-bound"):
    """AdaBoost's bound: how fast its training error must fall.

    (2√(ε(1 − ε)))^n, for n members that each have the weighted error ε. A certificate uses each round's
    own ε and α, and checks every round. It says nothing of new rows.
    """

    theorem = (
        "A row that the vote gets wrong has exp(−margin) ≥ 1. The mean of exp(−margin) equals the "
        "product of the rounds' factors (1 − ε)·exp(−α) + ε·exp(α), for any number of classes."
    )
    formula = (
        r"\frac1n \sum_i e^{-y_i F(x_i)} \;=\; \prod_m 2\sqrt{\varepsilon_m (1 - \varepsilon_m)}"
    )
    guarantee = "theorem"

    n: Annotated[int, Setting("Rounds", least=1)] = 100
    error: Annotated[float, Setting("ε", least=0, most=0.5)] = 0.4

    def limit(self) -> float:
        return float((4 * self.error * (1 - self.error)) ** (self.n / 2))

    def claim(self) -> str:
        return f"The training error is at most {at_most(self.limit(), percent=True)}."

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        if not isinstance(model := run.model, AdaBoostModel):
            return None
        train: Any = run.train
        weak, errors = np.array([*model.rounds(train)]).T
        limits = error_bounds(weak, model.weights) * _ROUNDING
        chance = train.score(train.baseline())
        status: Status = "holds" if limits[-1] < chance else "vacuous"
        held, limit, error = errors <= limits, float(limits[-1]), float(errors[-1])
        claim = (
            f"After {len(weak):,} rounds the training error is {error:.3g}, and the bound allows "
            f"{at_most(limit)}. It held in {held.sum():,} of those rounds."
        )
        assumes = ["Nothing about how the rows arose. It does not cover new rows."]
        return cls.certificate(claim, status if held.all() else "violated", limit, error, assumes)

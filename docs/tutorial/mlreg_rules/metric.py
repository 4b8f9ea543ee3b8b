"""A metric that only a list of rules has."""

import mlreg
from mlreg import Classification, Scored
from mlreg_rules.model import RuleList


class RuleCoverage(mlreg.Metric[Classification], id="rule-coverage"):
    """The share of rows that a rule decides, and that are not left to the default."""

    higher_is_better = weighted = True

    def value(self, scored: Scored[Classification]) -> float | None:
        if not isinstance(scored.model, RuleList):
            return None
        return scored.mean(scored.model.covered(scored.data.X))

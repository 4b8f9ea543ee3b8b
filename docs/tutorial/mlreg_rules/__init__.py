"""Rules by sequential covering, with a metric and a certificate for the rows that they decide."""

import mlreg
from mlreg_rules.bound import RuleError
from mlreg_rules.learner import SequentialCovering
from mlreg_rules.metric import RuleCoverage
from mlreg_rules.model import Rule, RuleList

__all__ = ["Rule", "RuleCoverage", "RuleError", "RuleList", "SequentialCovering"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [SequentialCovering, RuleCoverage, RuleError]

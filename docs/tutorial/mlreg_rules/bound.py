"""A guarantee for the rows that a rule decides."""

import math
from typing import Annotated, Any

from mlreg import Certificate, NotApplicable, Run, Setting
from mlreg_plugins.toolkit import ErrorBound, binomial_limit, risk_certificate
from mlreg_rules.model import RuleList


class RuleError(ErrorBound, id="rule-error"):
    """The error among new rows that a rule decides, from the held-out rows that one does."""

    theorem = (
        "Given which held-out rows a fixed list of rules covers, those rows are independent draws "
        "from the covered part of the source. So Clopper and Pearson's limit holds for it."
    )

    errors: Annotated[int, Setting("Errors among them", least=0)] = 0

    def limit(self) -> float:
        return binomial_limit(self.errors, self.n, math.log(self.delta))

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        if not isinstance(model := run.model, RuleList):
            return None
        test, independent = run.held_out  # raises NotApplicable if those rows prove nothing
        covered = model.covered(test.X)[independent]
        if not covered.any():
            raise NotApplicable("no rule matches a held-out row")
        failures = test.failures_among(independent, model, run.train)
        wrong, baseline = failures.model[covered], failures.baseline[covered].mean()
        bound = cls(n=len(wrong), errors=int(wrong.sum()), delta=run.delta)
        claim = bound.claim(f"the error where a rule matches, on new {run.sampling.unit}")
        assumes = run.sampling.assumes
        return risk_certificate(cls, run, claim, assumes, bound.limit(), bound.rate, baseline)

    @classmethod
    def truth(cls, run: Run, population: Any) -> float:
        assert isinstance(run.model, RuleList)
        wrong = population.failures(run.model, run.train).model
        return float(wrong[run.model.covered(population.X)].mean())

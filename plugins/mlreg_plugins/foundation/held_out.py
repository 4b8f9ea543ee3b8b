"""Bounds on the risk of one fixed model, from rows that it has never seen."""

import math
from bisect import bisect_left
from typing import Annotated, Any, Self

import numpy as np

from mlreg import Certificate, Floats, NotApplicable, Run, Setting
from mlreg_plugins.foundation.risk import (
    OUTSIDE,
    ErrorBound,
    mean_claim,
    ninth_decile,
    stated,
    width_claim,
)
from mlreg_plugins.solvers.tails import binomial_limit


class HeldOutBound(ErrorBound):
    """It counts the failures of the held-out rows. For a number, it gives the width that few exceed."""

    n: Annotated[int, Setting("Independent held-out rows", least=1, most=1e15)] = 100

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        if (both := run.absolute_errors) is not None:
            return cls._width(run, *both)
        if (trials := run.trials) is None:
            return None
        bound = cls(n=trials.n, errors=trials.errors, delta=run.delta)
        claim, observed = bound.claim(trials.subject), trials.errors / trials.n
        if note := run.train.trial_note:
            claim += " " + note.format(errors=trials.errors, n=trials.n)
        return stated(
            cls, run, claim, run.sampling.assumes, bound.limit(), observed, trials.baseline
        )

    @classmethod
    def _width(cls, run: Run, errors: Floats, baseline: Floats) -> Certificate:
        """If more than a tenth of all rows exceeded the (k + 1)-th largest error, then at most k
        held-out ones would exceed the true ninth decile, which the limit for k errors rules out.
        """

        def too_many(k: int, n: int = len(errors)) -> bool:
            return cls(n=n, errors=k, delta=run.delta).limit() > OUTSIDE

        if not (place := bisect_left(range(len(errors)), True, key=too_many)):
            needed = bisect_left(range(10**6), True, lo=1, key=lambda n: not too_many(0, n))
            raise NotApplicable(
                f"a width for nine in ten takes {needed:,} held-out {run.sampling.unit}, and there "
                f"are {len(errors):,}"
            )
        width, usual = (float(np.sort(each)[-place]) for each in (errors, baseline))
        claim = width_claim(run, width)
        return stated(cls, run, claim, run.sampling.assumes, width, ninth_decile(errors), usual)

    @classmethod
    def truth(cls, run: Run, population: Any) -> float:
        errors = population.absolute_errors(run.model)
        return super().truth(run, population) if errors is None else ninth_decile(errors)


class MeanBound(HeldOutBound):
    """It holds for any loss between 0 and 1, so it takes the task's own if one is declared."""

    @classmethod
    def of(cls, losses: Floats, delta: float) -> Self:
        return cls(n=len(losses), errors=min(losses.sum(), len(losses)), delta=delta)

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        if (losses := run.losses) is None:
            return super().certify(run)
        limit = losses.most * cls.of(losses.model / losses.most, run.delta).limit()
        claim = mean_claim(f"{losses.name} on new {run.sampling.unit}", limit, run.delta)
        observed, baseline = losses.model.mean(), losses.baseline.mean()
        return stated(cls, run, claim, run.sampling.assumes, limit, observed, baseline)

    @classmethod
    def truth(cls, run: Run, population: Any) -> float:
        losses = population.losses(run.model, run.train)
        return super().truth(run, population) if losses is None else float(losses.model.mean())


class ClopperPearson(HeldOutBound, id="clopper-pearson"):
    """Clopper-Pearson: the exact limit on an error rate, from held-out rows.

    The largest p for which P(Binomial(n, p) ≤ errors) ≥ delta. No valid limit that rises with the
    errors is smaller. For a regression it gives the width within which nine in ten are predicted.
    """

    theorem = (
        "If a fixed model errs on k of n independent rows, then with probability at least 1 − δ its "
        "true error is at most the upper-δ quantile of Beta(k + 1, n − k)."
    )
    formula = (
        r"R \;\le\; \max \Big\{ p : \sum_{i=0}^{k} \binom{n}{i}\, p^i (1 - p)^{n-i} "
        r"\ge \delta \Big\}"
    )
    headline = True

    errors: Annotated[int, Setting("Errors among them", least=0)] = 0

    def limit(self) -> float:
        return binomial_limit(self.errors, self.n, math.log(self.delta))


class Hoeffding(MeanBound, id="hoeffding"):
    """Hoeffding: a limit on the mean of any loss between 0 and 1, from held-out rows.

    errors/n + √(ln(1/delta) / 2n), and never more than 1. For counts of errors it is looser than
    Clopper-Pearson.
    """

    theorem = (
        "The mean of n independent values in [0, 1] falls short of its expectation by ε or more "
        "with probability at most exp(−2nε²)."
    )
    formula = r"R \;\le\; \frac{k}{n} + \sqrt{\frac{\ln(1/\delta)}{2n}}"

    def limit(self) -> float:
        return min(1.0, self.errors / self.n + math.sqrt(-math.log(self.delta) / (2 * self.n)))

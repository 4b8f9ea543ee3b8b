"""A limit on the mean of any bounded loss, by betting."""

import math
from dataclasses import replace
from typing import Annotated, Any, cast

import numpy as np

from mlreg import (
    Certificate,
    Classification,
    Floats,
    Losses,
    Probabilistic,
    Run,
    Scored,
    Setting,
    Tally,
    is_plain_classification,
)
from mlreg_plugins.toolkit import ErrorBound, kl_inverse, mean_claim, risk_certificate

_MOST_STAKED = 0.9  # of the capital, on one row
_MOST_IMAGINED = 10**5  # rows that the calculator lays out


def betting_limit(losses: Floats, delta: float) -> float:
    """For losses between 0 and 1 that are in random order."""
    n, goal = len(losses), -math.log(delta)
    seen = np.arange(2, n + 2)
    means = (0.5 + losses.cumsum()) / seen
    variances = np.r_[0.25, ((0.25 + np.square(losses - means).cumsum()) / seen)[:-1]]
    stakes = np.sqrt(2 * goal / (n * variances))

    def surplus(m: float) -> float:
        capital = np.log1p(np.minimum(stakes, _MOST_STAKED / (1 - m)) * (m - losses))
        return float(capital.cumsum().max()) - goal

    from scipy.optimize import brentq

    if surplus(high := 1 - 1e-9) < 0:
        return 1.0
    low, guess = 0.0, min(high, float(losses.mean()) + 2 * math.sqrt(goal / n) + 3 * goal / n)
    low, high = (low, guess) if surplus(guess) >= 0 else (guess, high)
    return min(1.0, float(brentq(surplus, low, high, xtol=1e-8)) + 2e-8)


def _shuffled(losses: Floats) -> Floats:
    return np.random.default_rng([0, 10]).permutation(losses.clip(0, 1))


class BettingBound(ErrorBound, id="betting-bound"):
    """Betting: a limit on the mean of any bounded loss or cost, which is tight where losses vary little.

    A gambler bets row by row that the mean is below m, with stakes that follow the variance so far. The
    limit is the least m at which the capital ever grows 1/delta times. It certifies a regression with
    --loss-range, and leads for the cost of a decision. The calculator takes each loss for 0 or 1.
    """

    theorem = (
        "Waudby-Smith and Ramdas: if the mean is at least m, the capital is a supermartingale, and by "
        "Ville's inequality it ever reaches 1/δ with probability at most δ."
    )
    formula = (
        r"R \;\le\; \min\Big\{m : \max_t \prod_{i \le t} \big(1 + \lambda_i (m - \ell_i)\big) "
        r"\ge 1/\delta\Big\}"
    )

    n: Annotated[int, Setting("Independent held-out rows", least=1, most=1e15)] = 100

    def limit(self) -> float:
        """The losses are spread evenly. Beyond the rows that it can lay out, the stake is constant."""
        if self.n <= _MOST_IMAGINED:
            totals = np.ceil(np.arange(self.n + 1) * self.rate).clip(max=self.errors)
            return betting_limit(np.diff(totals), self.delta)
        return kl_inverse(self.rate, -math.log(self.delta) / self.n)

    def claim(self, subject: str = "the mean loss on new rows") -> str:
        return mean_claim(subject, self.limit(), self.delta)

    @classmethod
    def _losses(cls, run: Run) -> Losses | None:
        return run.losses

    @classmethod
    def leads(cls, run: Run) -> bool:
        return run.train.metric == "cost" and not run.weighted and cls._losses(run) is not None

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        if (losses := cls._losses(run)) is None:
            return None
        limit = losses.most * betting_limit(_shuffled(losses.model / losses.most), run.delta)
        claim = mean_claim(f"{losses.name} on new {run.sampling.unit}", limit, run.delta)
        observed, baseline = losses.model.mean(), losses.baseline.mean()
        return risk_certificate(cls, run, claim, run.sampling.assumes, limit, observed, baseline)

    @classmethod
    def truth(cls, run: Run, population: Any) -> float:
        losses = cls._losses(Run(run.learner, run.model, run.train, population))
        return float(losses.model.mean()) if losses else math.nan

    @classmethod
    def tally(cls, certificate: Certificate, run: Run) -> Tally | None:
        if (losses := cls._losses(run)) is None:
            return None
        total = float(losses.model.sum()) / losses.most
        return Tally(len(losses.model), total, (certificate.limit or 0) / losses.most)


class BrierBound(BettingBound, id="brier-bound"):
    """The same limit for the Brier score of a classifier that gives probabilities of two classes."""

    @classmethod
    def _losses(cls, run: Run) -> Losses | None:
        model, train = run.model, cast(Classification, run.train)
        if not is_plain_classification(train, model) or len(train.classes) != 2:
            return None
        if (
            not isinstance(model, Probabilistic)
            or Scored(model, train.thinned(1)).probabilities is None
        ):
            return None
        test, rows = replace(run, required={}).held_out
        positive = (test.classes == train.classes[-1])[test.y[rows]]
        own = cast(Floats, run.scored.probabilities)[rows, 1]
        usual = train.baseline().shares[1]
        return Losses("the Brier score", (own - positive) ** 2, (usual - positive) ** 2, 1.0)

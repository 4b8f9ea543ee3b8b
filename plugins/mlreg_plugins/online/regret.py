"""The mistake and regret bounds of prediction with experts."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

import mlreg
from mlreg import Bound, Certificate, NotApplicable, Run, Setting, Status, at_most
from mlreg_plugins.online.tasks import Advice, ExpertLosses, Forecasts, Rounds

Beta = Annotated[float, Setting("What a mistake multiplies a weight by", above=0, below=1)]
Eta = Annotated[
    float | None, Setting("How fast weights follow losses; none is best for the rounds", above=0)
]

_ROUNDING = 1 + 1e-9  # the bounds can be met exactly, so they must not be rounded below the count


def tuned_eta(experts: int, rounds: int, width: float) -> float:
    """It minimises the bound. One expert needs none, and gets that of two."""
    return min(math.sqrt(8 * math.log(max(experts, 2)) / rounds) / width, 1e300)


class ExpertRegret(Bound, id="expert-regret"):
    """Prediction with experts: the most regret of Hedge, or mistakes of a vote, on any sequence.

    For N experts, n rounds and a best expert who loses `best`:

        hedge              regret ≤ ln N/eta + eta·n·loss_range²/8, and with `best` also
                           best + regret ≤ loss_range·(eta·best + ln N)/(1 − exp(−eta·loss_range))
        weighted-majority  mistakes ≤ (best·ln(1/beta) + ln N)/ln(2/(1 + beta))
        halving            mistakes ≤ (best + 1)⌊log₂N⌋ + best

    The last holds because, while the fewest mistakes of any expert stay the same, each mistake of
    the vote halves those who have them, and one more may end that stretch.
    """

    theorem = (
        "The total weight starts at N and never falls below the best expert's, yet shrinks whenever "
        "the learner loses. So the learner cannot lose much more than the best expert."
    )
    formula = r"L - L^* \;\le\; \frac{\ln N}{\eta} + \frac{\eta\, T}{8}"
    guarantee = "theorem"

    algorithm: Annotated[
        Literal["hedge", "weighted-majority", "halving"], Setting("The learner")
    ] = "hedge"
    experts: Annotated[int, Setting("Experts", least=1, most=1e15)] = 10
    n: Annotated[int, Setting("Rounds", least=1, most=1e15)] = 100
    best: Annotated[
        float | None,
        Setting("The best expert's loss; none is unknown for hedge, and else 0", least=0),
    ] = None
    eta: Eta = None
    beta: Beta = 0.5
    loss_range: Annotated[float, Setting("For hedge, losses are from 0 to this", above=0)] = 1.0

    @classmethod
    def task_ids(cls) -> tuple[str, ...]:
        return Advice.id, Forecasts.id, ExpertLosses.id

    @property
    def mixes(self) -> bool:
        """Whether the limit is on regret, not on mistakes."""
        return self.algorithm == "hedge"

    def limit(self) -> float:
        log, best = math.log(self.experts), self.best or 0.0
        if self.algorithm == "halving":
            return (best + 1) * (self.experts.bit_length() - 1) + best
        if self.algorithm == "weighted-majority":
            return (log - best * math.log(self.beta)) / -math.log1p((self.beta - 1) / 2)
        if self.experts == 1:
            return 0.0
        rate = max(
            (self.eta or tuned_eta(self.experts, self.n, self.loss_range)) * self.loss_range, 1e-300
        )
        limit = self.loss_range * (log / rate + rate * self.n / 8)
        if self.best is None:
            return limit
        shrink = -math.expm1(-rate)
        return min(limit, (self.loss_range * log + best * (rate - shrink)) / shrink)

    def after(self, rounds: int, best: float) -> float:
        """The limit at an earlier round of the same run."""
        return replace(self, n=int(rounds), best=max(0.0, float(best))).limit()

    def claim(self) -> str:
        if self.mixes:
            return f"Hedge loses at most {at_most(self.limit(), 4)} more than the best expert."
        return f"The vote makes at most {at_most(self.limit(), 5)} mistakes."

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        model: Any = run.model
        if not (isinstance(run.train, Rounds) and isinstance(getattr(model, "bound", 0), cls)):
            return None
        data, n = run.train, len(run.train)
        if getattr(model, "earlier_rounds", 0) or data.lost.shape != (
            len(model.losses),
            len(model.names),
        ):
            raise NotApplicable("the model played other rounds")
        best, total = float(data.lost.sum(axis=0).min()), float(model.losses.sum())
        limit = model.bound.after(n, best - n * data.span[0])
        if model.bound.mixes:
            observed, most = total - best, n * model.bound.loss_range
            doubt = 1e-12 * n * max(map(abs, data.span))  # of the two sums
            claim = (
                f"Hedge lost {total:.6g} and the best expert {best:.6g}: a regret of {observed:.4g}. "
                f"The theorem allows at most {at_most(limit, 4)}."
            )
        else:
            observed, most, doubt = total, n, 0.0
            limit = max(limit, math.floor(limit * _ROUNDING))
            claim = (
                f"The vote made {total:,.0f} mistakes and the best expert {best:,.0f}. The theorem "
                f"allows at most {math.floor(limit):,}."
            )
        status: Status = "holds" if limit < most else "vacuous"
        return cls.certificate(
            claim=claim,
            assumes=("Nothing about how the rounds arose or their order.",),
            limit=limit,
            observed=min(observed, limit) if observed <= limit + doubt else observed,
            status=status if observed <= limit * _ROUNDING + doubt else "violated",
        )

    @classmethod
    def cases(cls) -> Any:
        """Any advice on a few rounds, for each of the three learners."""
        from hypothesis import strategies as st

        def case(rows: list[list[int]], learner: Any) -> tuple[ExpertRegret, float, object]:
            table = np.array(rows)
            model = learner.fit(Advice(table[:, 1:], table[:, 0]))
            lost = model.losses.sum() - model.bound.mixes * model.totals.min()
            return model.bound, float(lost), f"{learner} on outcomes and advice {rows}"

        def rounds(width: int) -> Any:
            row = st.lists(st.integers(0, 2), min_size=width, max_size=width)
            return st.lists(row, min_size=1, max_size=20)

        learners = st.one_of(
            st.just(mlreg.get("halving")),
            st.builds(partial(mlreg.get, "weighted-majority"), beta=st.floats(0.01, 0.99)),
            st.builds(partial(mlreg.get, "hedge"), eta=st.none() | st.floats(0.01, 10)),
        )
        return st.builds(case, st.integers(2, 7).flatmap(rounds), learners)

"""Halving, weighted majority and Hedge: one loop, with weights exp(−eta·past loss)."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from mlreg import InputError, Learner
from mlreg_plugins.online.panel import Beta, Eta, ExpertRegret, Panel, play, tuned_eta
from mlreg_plugins.online.tasks import Advice, ExpertLosses, Forecasts, Rounds


class ExpertUpdates:
    cumulative: ClassVar[tuple[str, ...] | None] = None

    def update(self, model: Panel, data: Rounds) -> Panel:
        """Plays on. An eta that was left to the data falls as the rounds add up."""
        if len(data.names) != len(model.names) or data.classes.tolist() != model.classes.tolist():
            raise InputError("The new rounds must have the model's experts and labels.")
        before = model.earlier_rounds + len(model.losses)
        totals, eta = model.totals.copy(), model.eta
        if isinstance(self, Hedge) and self.eta is None:
            eta = min(eta, tuned_eta(len(totals), before + len(data), data.span[1] - data.span[0]))
        said, mixed, _ = play(data.X, data.lost, eta, len(data.classes), totals)
        own, sofar = data.cost_of(said), model.prediction_loss
        return replace(
            model,
            totals=totals,
            losses=mixed if model.bound.mixes or own is None else own,
            eta=eta,
            prediction_loss=None if sofar is None or own is None else sofar + float(own.sum()),
            earlier_rounds=before,
            earlier_loss=model.earlier_loss + float(model.losses.sum()),
        )


class Halving(ExpertUpdates, Learner[Advice, Panel], id="halving"):
    """Halving: follows the vote of the experts who have never erred.

    When none is left, those with the fewest mistakes vote. A drawn vote goes to the first label.
    """

    theorem = (
        "Each mistake removes at least half of the voters. With a perfect expert among N, there are "
        "at most ⌊log₂N⌋ mistakes; if the best errs m times, at most (m + 1)⌊log₂N⌋ + m."
    )
    formula = r"M \;\le\; \lfloor \log_2 N \rfloor"
    holdout = 0
    example = "oracle"

    def fit(self, data: Advice) -> Panel:
        flawed = "No expert is perfect. weighted-majority has a better bound for that."
        notes = [flawed] if data.lost.any(axis=0).all() else []
        return _fit_panel(data, math.inf, *notes, algorithm="halving")


class WeightedMajority(ExpertUpdates, Learner[Advice, Panel], id="weighted-majority"):
    """Weighted majority: a vote in which each mistake multiplies an expert's weight by beta.

    A drawn vote goes to the first label.
    """

    theorem = (
        "If the best of N experts errs m times, the vote errs at most "
        "(m·ln(1/β) + ln N) / ln(2/(1 + β)) times, on any sequence."
    )
    formula = r"\hat y_t = \arg\max_y \sum_{i :\, x_{ti} = y} \beta^{\,\text{mistakes of } i}"
    holdout = 0
    example = "tipsters"

    beta: Beta = 0.5

    def fit(self, data: Advice) -> Panel:
        return _fit_panel(data, -math.log(self.beta), algorithm="weighted-majority", beta=self.beta)


class Hedge(ExpertUpdates, Learner[Advice | Forecasts | ExpertLosses, Panel], id="hedge"):
    """Hedge: spreads its trust over the experts, and loses little more than the best.

    An expert's weight is proportional to exp(−eta·its past loss), and Hedge's loss in a round is the
    weighted mean of theirs: the expected loss of following one at random. For forecasts it predicts
    their weighted mean, which loses no more. For labels it predicts the heaviest, which may.
    """

    theorem = (
        "For N experts and T rounds of losses in [0, 1], the regret is at most ln N/η + ηT/8 on any "
        "sequence. At η = √(8 ln N / T) that is √(T ln N / 2)."
    )
    formula = r"p_{ti} \;\propto\; \exp\Big( -\eta \sum_{s<t} \ell_{si} \Big)"
    holdout = 0
    example = "tipsters"
    also_called = ("exponential weights", "online learning", "combine forecasts")
    popularity = 1

    eta: Eta = None

    def fit(self, data: Advice | Forecasts | ExpertLosses) -> Panel:
        width = data.span[1] - data.span[0]
        eta = self.eta or tuned_eta(len(data.names), len(data), width)
        peeked = f"eta was scaled to the range of the losses in all rounds, {width:.6g}."
        notes = [peeked] if self.eta is None and data.span != (0, 1) else []
        return _fit_panel(data, eta, *notes, algorithm="hedge", eta=eta)


def _fit_panel(data: Rounds, rate: float, /, *notes: str, **settings: Any) -> Panel:
    totals, (low, high) = np.zeros(len(data.names)), data.span
    said, mixed, _ = play(data.X, data.lost, rate, len(data.classes), totals)
    best = max(0.0, float(totals.min()) - len(data) * low)
    bound = ExpertRegret(
        experts=len(totals), n=len(data), best=best, loss_range=high - low, **settings
    )
    own = data.cost_of(said)
    return Panel(
        names=data.names,
        totals=totals,
        losses=mixed if bound.mixes or own is None else own,
        classes=data.classes,
        eta=rate,
        task=data.id,
        bound=bound,
        prediction_loss=float(own.sum()) if bound.mixes and own is not None else None,
        notes=notes,
    )

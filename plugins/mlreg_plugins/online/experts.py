"""Halving, weighted majority and Hedge: one loop, with weights exp(−eta·past loss)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

import mlreg
from mlreg import Array, Bools, Floats, InputError, Ints, Learner, Model, Out, Shape, jit
from mlreg.views import Lines, View
from mlreg_plugins.online.regret import Beta, Eta, ExpertRegret, tuned_eta
from mlreg_plugins.online.tasks import Advice, ExpertLosses, Forecasts, Rounds
from mlreg_plugins.sheet import named

_DRAWN = 6  # experts
_NEGLIGIBLE = 700.0  # exp(−700) is near the least float


class Panel(Model):
    """The experts' total losses after the last round, and the learner's own loss in each round.

    `bound` is the theorem for this learner and these rounds. For losses alone there is nothing to
    predict, and the answer is the expert to follow.
    """

    names: tuple[str, ...]
    totals: Annotated[Floats, Shape("names")]
    losses: Annotated[Floats, Shape("rounds")]
    classes: Annotated[Array, Shape("k")]
    eta: float
    task: str
    bound: ExpertRegret
    prediction_loss: float | None = None  # of Hedge's one answer a round, where it gives one
    earlier_rounds: int = 0  # before those of `losses`, if it has been updated
    earlier_loss: float = 0.0

    def weights(self, totals: Floats | None = None) -> Floats:
        """Along the last axis, for these totals or else the final ones."""
        totals = self.totals if totals is None else totals
        lag = totals - totals.min(axis=-1, keepdims=True)
        weights: Floats = (lag == 0) * 1.0 if math.isinf(self.eta) else np.exp(-self.eta * lag)
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights

    def _said(self, X: Floats, losses: Floats, totals: Floats) -> dict[str, Array]:
        if X.shape[1] != len(self.names):
            raise InputError(f"X has {X.shape[1]} columns; the model takes {len(self.names)}.")
        if len(self.classes) and not ((X >= 0) & (len(self.classes) > X)).all():
            raise InputError(f"The labels are {self.classes.tolist()}.")
        said, _, leaders = play(X, losses, self.eta, len(self.classes), totals)
        if self.task == "losses":
            return {"prediction": np.array(self.names)[leaders]}
        return {"prediction": self.classes[said.astype(np.int64)] if len(self.classes) else said}

    def outputs(self, X: Floats) -> dict[str, Array]:
        """By the final weights, which new rows do not change."""
        return self._said(X, np.zeros(X.shape), self.totals.copy())

    def replayed(self, X: Floats, learned: Bools, data: Rounds) -> dict[str, Array]:
        """What was said in each round before its outcome, where only some rounds had one."""
        losses = np.zeros(X.shape)
        losses[learned] = data.lost
        return self._said(X, losses, np.zeros(len(self.names)))

    def predict(self, X: ArrayLike) -> Array:
        """For rows of advice or forecasts. A frame's columns are matched to named experts."""
        rows, given = np.asarray(X), [*map(str, getattr(X, "columns", ()))]
        if given and self.names != mlreg.Columns.of(None, len(self.names)).names:
            if absent := [name for name in self.names if name not in given]:
                raise InputError(f"X lacks experts that the model uses: {named(absent)}.")
            rows = rows[:, [*map(given.index, self.names)]]
        if len(self.classes):
            matches = rows[..., None] == self.classes
            if not matches.any(axis=-1).all():
                raise InputError(f"The labels are {self.classes.tolist()}.")
            rows = matches.argmax(axis=-1)
        return self.outputs(mlreg.Points(rows).X)["prediction"]

    def chances(self, X: Floats) -> dict[str, Array]:
        """The weight behind each label, or for losses alone each expert's weight."""
        weights = self.weights()
        if self.task == "losses":
            pairs = zip(self.names, weights, strict=True)
            return {f"weight_{name}": np.full(len(X), weight) for name, weight in pairs}
        if not len(self.classes):
            raise InputError("This model gives no probabilities.")
        return {f"weight_{c}": np.equal(X, k) @ weights for k, c in enumerate(self.classes)}

    def summary(self, data: Rounds) -> dict[str, Any]:
        order, total = self.totals.argsort(kind="stable"), self.earlier_loss + self.losses.sum()
        names = [self.names[i] for i in order]
        table = {"loss": self.totals[order], "weight": self.weights()[order]}
        own: dict[str, float] = (
            {"loss": total, "eta": self.eta} if self.bound.mixes else {"mistakes": int(total)}
        )
        if self.prediction_loss is not None:
            own["prediction_loss"] = self.prediction_loss
        return own | {
            "best_expert": names[0],
            "best_loss": self.totals.min(),
            "regret": total - self.totals.min(),
            "experts": {k: dict(zip(names, v.tolist(), strict=True)) for k, v in table.items()},
        }

    def curves(self, data: Rounds) -> tuple[Floats, Floats, Floats, Floats]:
        """Some rounds, and after each: every expert's total, the regret and the most it can be."""
        ends = np.unique(np.linspace(1, len(data), 500).round().astype(np.int64))
        totals = np.add.reduceat(data.lost, np.r_[0, ends[:-1]]).cumsum(axis=0)
        best = totals.min(axis=1)
        limits = np.array(
            [self.bound.after(t, b - t * data.span[0]) for t, b in zip(ends, best, strict=True)]
        )
        regret = self.losses.cumsum()[ends - 1] - best
        return ends.astype(float), totals, regret, limits if self.bound.mixes else limits - best

    def views(self, data: Rounds) -> Sequence[View]:
        t, totals, regret, limits = self.curves(data)
        weights = self.weights(totals)
        shown = np.argsort(-weights.mean(axis=0), kind="stable")[:_DRAWN]
        series = {"regret": (t, regret), "bound": (t, limits)}
        return [
            Lines("Regret against its bound", "round", "loss above the best expert's", series),
            Lines(
                "The heaviest experts",
                "round",
                "weight",
                {self.names[i]: (t, weights[:, i]) for i in shown},
            ),
        ]


class Playing:
    cumulative = None

    def update(self, model: Panel, data: Rounds) -> Panel:
        """Plays on. An eta that was left to the data falls as the rounds add up."""
        if len(data.names) != len(model.names) or data.classes.tolist() != model.classes.tolist():
            raise InputError("The new rounds must have the model's experts and labels.")
        before, totals, eta = (
            model.earlier_rounds + len(model.losses),
            model.totals.copy(),
            model.eta,
        )
        if getattr(self, "eta", eta) is None:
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


class Halving(Playing, Learner[Advice, Panel], id="halving"):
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
        notes = [flawed] * bool(data.lost.any(axis=0).all())
        return _played(data, math.inf, *notes, algorithm="halving")


class WeightedMajority(Playing, Learner[Advice, Panel], id="weighted-majority"):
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
        return _played(data, -math.log(self.beta), algorithm="weighted-majority", beta=self.beta)


class Hedge(Playing, Learner[Advice | Forecasts | ExpertLosses, Panel], id="hedge"):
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

    eta: Eta = None

    def fit(self, data: Advice | Forecasts | ExpertLosses) -> Panel:
        width = data.span[1] - data.span[0]
        eta = self.eta or tuned_eta(len(data.names), len(data), width)
        peeked = f"eta was scaled to the range of the losses in all rounds, {width:.6g}."
        notes = [peeked] * (self.eta is None and data.span != (0, 1))
        return _played(data, eta, *notes, algorithm="hedge", eta=eta)


def _played(data: Rounds, rate: float, /, *notes: str, **settings: Any) -> Panel:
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


def play(
    X: Floats, losses: Floats, eta: float, labels: int, totals: Floats
) -> tuple[Floats, Floats, Array]:
    """For each round: the vote or the mean forecast, the mean loss, and the leading expert."""
    said, mixed, leaders = np.empty(len(X)), np.empty(len(X)), np.empty(len(X), np.int64)
    for part in mlreg.blocks(len(X), 2**22 // len(totals) + 1):
        _play(X[part], losses[part], eta, labels, totals, said[part], mixed[part], leaders[part])
        mlreg.proceed(part.stop / len(X))
    return said, mixed, leaders


@jit
def _play(
    X: Floats,
    losses: Floats,
    eta: float,
    labels: int,
    totals: Out[Floats],
    said: Out[Floats],
    mixed: Out[Floats],
    leaders: Out[Ints],
) -> None:
    """Weights are taken relative to the leader's, so they cannot all vanish."""
    votes = np.zeros(labels)
    for t in range(len(X)):
        leader = 0
        for i in range(len(totals)):
            leader = i if totals[i] < totals[leader] else leader
        least, mass, loss, mean = totals[leader], 0.0, 0.0, 0.0
        for i in range(len(totals)):
            lag = eta * (totals[i] - least) if totals[i] > least else 0.0
            if lag < _NEGLIGIBLE:
                weight = math.exp(-lag)
                mass, loss = mass + weight, loss + weight * losses[t, i]
                mean += weight * X[t, i]
                if labels:
                    votes[int(X[t, i])] += weight
            totals[i] += losses[t, i]
        leaders[t], mixed[t], said[t] = leader, loss / mass, mean / mass
        heaviest = 0.0
        for k in range(labels):
            if votes[k] > heaviest:
                heaviest, said[t] = votes[k], k
            votes[k] = 0.0

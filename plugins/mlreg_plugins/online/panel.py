"""A weighted panel of experts, and the loop that plays its rounds."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

import mlreg
from mlreg import Array, Bools, Floats, InputError, Ints, Model, Out, Shape, jit
from mlreg.views import Lines, View
from mlreg_plugins.online.regret import ExpertRegret
from mlreg_plugins.online.tasks import Rounds
from mlreg_plugins.toolkit import quoted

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
                raise InputError(f"X lacks experts that the model uses: {quoted(absent)}.")
            rows = rows[:, [*map(given.index, self.names)]]
        if len(self.classes):
            matches = rows[..., None] == self.classes
            if not matches.any(axis=-1).all():
                raise InputError(f"The labels are {self.classes.tolist()}.")
            rows = matches.argmax(axis=-1)
        return self.outputs(mlreg.Points(rows).X)["prediction"]

    def probability_columns(self, X: Floats) -> dict[str, Array]:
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

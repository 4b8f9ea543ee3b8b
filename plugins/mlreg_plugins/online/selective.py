"""A perceptron that asks for few labels."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

import mlreg
from mlreg import Classification, Classifier, Floats, Ints, Learner, Out, Setting, Shape, jit
from mlreg.views import Lines, View
from mlreg_plugins.toolkit import OUT_OF_TIME

_SORTED = "The rows are sorted by class, which misleads a perceptron. Set shuffle=true."


class SelectiveModel(Classifier, stored_as="mlreg_plugins.Asker"):
    """`weights` has a row for each class, with the bias last.

    `asked` and `wrong` are rounds, `chosen` the rows whose labels were asked for. `estimate` sums
    1/chance over the mistakes among those, and so has the mean of the number of all mistakes.
    """

    weights: Annotated[Floats, Shape("classes", "terms")]
    b: float
    rounds: int
    asked: Annotated[Ints, Shape("labels", below="rounds")]
    chosen: Annotated[Ints, Shape("labels")]
    wrong: Annotated[Ints, Shape("mistakes", below="rounds")]
    estimate: float

    def __post_init__(self) -> None:
        super().__post_init__()
        width = self.weights.shape[1]
        self.require(width == len(self.columns) + 1, "its weights have another width")

    def scores(self, X: Floats) -> Floats:
        w = self.weights[1] - self.weights[0] if len(self.classes) == 2 else self.weights.T
        scores: Floats = X @ w[:-1] + w[-1]
        return scores

    def summary(self, data: Classification) -> dict[str, Any]:
        figures = {
            "labels_asked": len(self.asked),
            "share_asked": len(self.asked) / self.rounds,
            "mistakes": len(self.wrong),
            "b": self.b,
        }
        if len(self.classes) != 2:
            return figures
        w = self.weights[1] - self.weights[0]
        return figures | self.columns.in_file_units(w[:-1], w[-1])

    def views(self, data: Classification) -> Sequence[View]:
        t = np.unique(np.linspace(0, self.rounds, 500).round())
        counted = {"labels asked for": self.asked, "mistakes": self.wrong}
        series = {name: (t, np.searchsorted(own, t).astype(float)) for name, own in counted.items()}
        return [
            data.regions(self, marked={"asked": self.chosen}),
            Lines("Labels and mistakes so far", "round", "count", series),
        ]


class SelectiveSampling(Learner[Classification, SelectiveModel], id="selective-sampling"):
    """Selective sampling: a perceptron that asks for a label mostly when it is unsure.

    It passes once over the rows. With a lead m of the best class's score over the next, it asks with
    the chance b/(b + m). If it asked and the true class was not strictly ahead, it adds x/2 to that
    class's weights and takes x/2 from its strongest rival's: for two classes, the perceptron's rule.
    Labels that it did not ask for serve only to count its mistakes. The rule is that of
    Cesa-Bianchi, Gentile and Zaniboni.
    """

    theorem = (
        "For any comparator u with hinge loss H on rows of length at most r, put a = b + r²/2. The "
        "expected number of mistakes, asked or not, is at most (a·H + a²‖u‖²/2)/b."
    )
    formula = r"P(\text{ask}) = \frac{b}{b + |w \cdot x|}"
    standardise = True
    example = "corridor"

    b: Annotated[
        float | None,
        Setting(
            "More asks more; none is a tenth of the mean squared row", least=1e-100, most=1e100
        ),
    ] = None
    averaged: Annotated[bool, Setting("Predict with the mean of all iterates: steadier")] = True
    shuffle: Annotated[bool, Setting("Take the rows in a random order")] = False
    seed: Annotated[int, Setting("For the choice to ask, and for shuffle", least=0)] = 0

    def fit(self, data: Classification) -> SelectiveModel:
        data.require_two_classes()
        n, rng = len(data), np.random.default_rng([self.seed, *b"asks"])
        b = self.b or (float(np.einsum("ij,ij->", data.X, data.X)) / n + 1) / 10
        coins, order = rng.random(n), rng.permutation(n) if self.shuffle else np.arange(n)
        w, lag = np.zeros((2, len(data.classes), data.width + 1))
        marks, estimate, done = np.zeros(n, np.int64), 0.0, 0
        for part in mlreg.blocks(n, 2**22 // w.size + 1):
            rows = order[part]
            estimate += _visit(data.X, data.y, rows, coins[part], b, done, w, lag, marks[part])
            if not mlreg.proceed((done := part.stop) / n):
                break
        notes = (_SORTED,) if data.sorted_by_class and not self.shuffle else ()
        return SelectiveModel(
            columns=data.columns,
            classes=data.classes,
            weights=w - lag / done if self.averaged else w,
            b=b,
            rounds=done,
            asked=(asked := np.flatnonzero(marks & 1 > 0)),
            chosen=order[asked],
            wrong=np.flatnonzero(marks > 1),
            estimate=estimate,
            converged=done == n,
            notes=notes if done == n else (*notes, OUT_OF_TIME),
        )

    def search_space(self, data: Any) -> dict[str, Sequence[Any]]:
        """More labels always score better, so b is the user's to choose."""
        return {}


@jit
def _visit(
    X: Floats,
    y: Ints,
    rows: Ints,
    coins: Floats,
    b: float,
    start: int,
    w: Out[Floats],
    lag: Out[Floats],
    marks: Out[Ints],
) -> float:
    """Marks a round with 1 if it asked, plus 2 if it erred. `lag` sums each change times its round."""
    p, estimate = X.shape[1], 0.0
    for t in range(len(rows)):
        x, truth = X[rows[t]], y[rows[t]]
        own, first, second, strongest, rival = 0.0, -math.inf, -math.inf, -math.inf, 0
        for k in range(len(w)):
            f = w[k, p]
            for j in range(p):
                f += w[k, j] * x[j]
            first, second = max(first, f), max(second, min(first, f))
            if k == truth:
                own = f
            elif f > strongest:
                strongest, rival = f, k
        chance = b / (b + (first - second))
        marks[t] = (coins[t] < chance) + 2 * (own <= strongest)
        if marks[t] == 3:
            estimate += 1 / chance
            for k, step in (truth, 0.5), (rival, -0.5):
                for j in range(p + 1):
                    change = step * (x[j] if j < p else 1.0)
                    w[k, j] += change
                    lag[k, j] += change * (start + t)
    return estimate

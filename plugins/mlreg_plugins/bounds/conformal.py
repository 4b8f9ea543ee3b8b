"""Split conformal prediction: sets and intervals around any learner."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Any

import numpy as np

from mlreg import (
    Array,
    Bools,
    Certificate,
    Classification,
    Classifier,
    Floats,
    Learner,
    NotApplicable,
    Plan,
    Run,
    Setting,
    at_most,
    confidence,
)
from mlreg.views import Lines, View
from mlreg_plugins.bounds.training_bound import require_unrefuted
from mlreg_plugins.bounds.wrappers import WrappedModel, Wrapper, can_wrap, misses, nonconformity
from mlreg_plugins.toolkit import RiskBound, Supervised, binomial_limit, ecdf, risk_certificate

Alpha = Annotated[float, Setting("The share of new rows that may be missed", above=0, below=1)]


def rank(n: int, alpha: float) -> int:
    """⌈(n + 1)(1 − alpha)⌉, in fractions: in floats 10·(1 − 0.7) is above 3."""
    return math.ceil((n + 1) * (1 - Fraction(repr(alpha))))


class ConformalIntervals(WrappedModel, stored_as="mlreg_plugins.Intervals"):
    """It covers each outcome that it misses by at most `threshold`, which `n` rows decided."""

    threshold: float
    n: int

    def interval(self, X: Floats) -> tuple[Floats, Floats]:
        middle = self.predict(X)
        return middle - self.threshold, middle + self.threshold

    def covers(self, data: Any) -> Bools:
        return misses(self.inner, data) <= self.threshold

    def outputs(self, X: Floats) -> dict[str, Array]:
        return super().outputs(X) | dict(zip(("low", "high"), self.interval(X), strict=True))

    def summary(self, data: Any) -> dict[str, Any]:
        return {"calibration_rows": self.n, "half_width": self.threshold}

    def views(self, data: Any) -> Sequence[View]:
        shown = data.thinned()
        if math.isinf(self.threshold):
            return ()
        f = self.predict(shown.X)
        name, x, along = "prediction", f, np.sort(f)
        curve = along
        if data.width == 1:
            grid = np.linspace(data.X.min(), data.X.max(), 400)
            x, along = (self.columns.shift + self.columns.scale * v for v in (shown.X[:, 0], grid))
            name, curve = self.columns.names[0], self.predict(grid[:, None])
        band = {"interval": (along, curve - self.threshold, curve + self.threshold)}
        series, rows = {"prediction": (along, curve)}, {"training rows": (x, shown.y)}
        return [Lines("Conformal intervals", name, "target", series, points=rows, bands=band)]


class ConformalSets(WrappedModel, Classifier, stored_as="mlreg_plugins.Sets"):
    """Its set holds each class that falls short by at most `threshold`, which `n` rows decided.

    `unfitted` of those were of classes that the inner model never saw, and count as missed.
    """

    threshold: float
    n: int
    unfitted: int = 0

    def members(self, X: Floats) -> Bools:
        """A column for each of `classes`."""
        return nonconformity(self.scores(self.columns.rows(X))) <= self.threshold

    def covers(self, data: Any) -> Bools:
        own = data.labels[:, None] == self.classes
        return np.asarray((own & self.members(data.X)).any(axis=1))

    def outputs(self, X: Floats) -> dict[str, Array]:
        members = self.members(X)
        kinds, kind = np.unique(members, axis=0, return_inverse=True)
        names = np.array([" | ".join(map(str, self.classes[each].tolist())) for each in kinds], "O")
        return super().outputs(X) | {"set": names[kind.ravel()], "set_size": members.sum(axis=1)}

    def summary(self, data: Classification) -> dict[str, Any]:
        sizes = self.members(data.counted.thinned(20_000).X).sum(axis=1)
        shares = {"mean_set_size": sizes.mean(), "empty_sets": (sizes == 0).mean()}
        return {"calibration_rows": self.n, "threshold": self.threshold} | shares

    def views(self, data: Classification) -> Sequence[View]:
        series = {"rows": ecdf(misses(self.inner, data.counted.thinned()))}
        if math.isfinite(self.threshold):
            series["threshold"] = np.full(2, self.threshold), np.array([0.0, 1.0])
        axes = "how far the true class falls short", "share of rows at or below"
        return [Lines("Calibration", *axes, series), data.regions(self)]


ConformalModel = ConformalIntervals | ConformalSets


class Conformal(Wrapper[ConformalModel], id="conformal"):
    """Conformal prediction: sets of classes, or intervals, that miss no more often than you ask.

    It fits any learner to some rows and measures how badly that misses each of the others. A new
    row's set holds every outcome that would be missed no worse than a share 1 − alpha of those. The
    predictions gain the columns set and set_size, or low and high. A set may be empty.
    """

    theorem = (
        "If the n calibration rows and a new one are exchangeable, its score is at most the "
        "⌈(n + 1)(1 − α)⌉-th smallest of theirs with probability at least 1 − α."
    )
    formula = r"C(x) = \{y : s(x, y) \le s_{(\lceil (n+1)(1-\alpha) \rceil)}\}"
    bound = "conformal-bound"

    alpha: Alpha = 0.05
    calibration: Annotated[
        float, Setting("The share of training rows that calibrate", above=0, below=1)
    ] = 0.3

    def fit(self, data: Supervised) -> ConformalModel:
        aside = self.split(data, 1 - self.calibration)
        inner = self.fitted(data, np.flatnonzero(aside))
        others = data.take(np.flatnonzero(~aside))
        scores, unfitted = misses(inner, others), np.zeros(len(others), bool)
        if isinstance(others, Classification) and isinstance(inner, Classifier):
            unfitted = ~np.isin(others.labels, inner.classes)
        scores = np.sort(np.where(unfitted, math.inf, scores))
        n, k = len(scores), rank(len(scores), self.alpha)
        needed = math.ceil(1 / Fraction(repr(self.alpha))) - 1
        few = f"alpha={self.alpha:g} needs {needed:,} calibration rows, and there are {n:,}. "
        if rare := k <= n and math.isinf(scores[k - 1]):
            few = (
                f"{unfitted.sum():,} of {n:,} calibration rows are of classes that the fit never saw, "
                f"more than alpha={self.alpha:g} allows. Merge rare classes, or raise alpha. "
            )
        notes = (f"{few}So no outcome is ruled out.",) if rare or k > n else ()
        fields: dict[str, Any] = {"columns": data.columns, "inner": inner, "n": n}
        fields |= {"converged": inner.converged, "notes": inner.notes + notes}
        fields["threshold"] = float(scores[k - 1]) if k <= n else math.inf
        if isinstance(data, Classification):
            return ConformalSets(classes=data.classes, unfitted=int(unfitted.sum()), **fields)
        return ConformalIntervals(**fields)


class ConformalBound(RiskBound, id="conformal-bound"):
    """Conformal coverage: how often the sets or intervals of one calibrated model can miss.

    On average over calibration samples they miss at most alpha. For the sample that was drawn, the
    limit is Clopper-Pearson's for the n − ⌈(n + 1)(1 − alpha)⌉ calibration rows that are missed.
    Rows of classes that the fit never saw are missed too. Neither is a promise for any one kind of row.
    """

    theorem = (
        "For independent rows, the chance of a score above the k-th smallest of n is at most a "
        "Beta(n + 1 − k, k) variable."
    )
    formula = r"P\big(y \notin C(x)\big) \;\le\; \mathrm{CP}(n - k,\; n,\; \delta)"

    n: Annotated[int, Setting("Calibration rows", least=1, most=1e15)] = 100
    alpha: Alpha = 0.05
    unfitted: Annotated[int, Setting("Those of classes that the fit never saw", least=0)] = 0

    def limit(self) -> float:
        """With too few rows the sets hold everything, and 1 says that they are of no use."""
        if (missed := self.n - rank(self.n, self.alpha)) < 0:
            return 1.0
        return binomial_limit(max(missed, self.unfitted), self.n, math.log(self.delta))

    def claim(self, subject: str = "sets", unit: str = "rows") -> str:
        if rank(self.n, self.alpha) > self.n:
            return f"The {subject} rule out nothing: {self.n:,} calibration rows are too few."
        rows = f"new {unit}" if unit.endswith("rows") else f"the rows of new {unit}"
        if self.unfitted:
            return (
                f"With {confidence(self.delta)} confidence, the {subject} miss at most "
                f"{at_most(self.limit(), percent=True)} of {rows} from the same source. That allows "
                "for classes too rare to have been fitted."
            )
        return (
            f"The {subject} cover {confidence(self.alpha)} or more of {rows} from the same source, "
            f"on average over calibration samples. With {confidence(self.delta)} confidence, those "
            f"of this model miss at most {at_most(self.limit(), percent=True)}."
        )

    @classmethod
    def plan(cls, learner: Learner[Any, Any]) -> Plan:
        if not can_wrap(learner):
            return Plan(learner)
        wrapped = learner if isinstance(learner, Conformal) else Conformal(learner=learner)
        return Plan(wrapped, 1 - wrapped.calibration, blind=True)

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        learner, model = run.learner, run.model
        if not (isinstance(learner, Conformal) and isinstance(model, ConformalModel)):
            return None
        counted = run.counted()
        if run.tuned:
            raise NotApplicable("the settings were tuned on the calibration rows")
        unfitted = model.unfitted if isinstance(model, ConformalSets) else 0
        bound = cls(n=model.n, alpha=learner.alpha, unfitted=unfitted, delta=run.delta)
        require_unrefuted(cls, run, bound.limit())
        subject = "sets" if isinstance(model, ConformalSets) else "intervals"
        claim = bound.claim(subject, run.sampling.unit)
        useless = 0.0 if math.isinf(model.threshold) else 1.0  # sets that hold everything
        missed = cls.truth(run, counted.rows if run.test is None else run.test)
        return risk_certificate(cls, run, claim, counted.assumes, bound.limit(), missed, useless)

    @classmethod
    def truth(cls, run: Run, population: Any) -> float:
        assert isinstance(run.model, ConformalModel)
        return 1 - float(run.model.covers(population).mean())

"""Classifiers whose decisions were moved to meet a requirement."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlreg.base.arrays import Array, Bools, Floats, Ints
from mlreg.base.errors import InputError
from mlreg.protocols.capabilities import Contributions, Probabilistic
from mlreg.protocols.model import Classifier
from mlreg.tasks.shapley import contributions
from mlreg.views import View


def lead(scores: Floats) -> Floats:
    """By how much each row's best class outscores the next."""
    if scores.ndim == 1:
        return np.abs(scores)
    top = np.partition(scores, -2, axis=1)
    return np.asarray(top[:, -1] - top[:, -2])


class WithThreshold(Classifier):
    inner: Classifier
    threshold: float

    def __post_init__(self) -> None:
        super().__post_init__()
        same = self.classes.tolist() == self.inner.classes.tolist()
        self.require(same and len(self.columns) == len(self.inner.columns), "inner differs from it")
        self.require(not math.isnan(self.threshold), "its threshold is NaN")

    @classmethod
    def of(cls, inner: Classifier, threshold: float) -> Self:
        kept = {name: getattr(inner, name) for name in ("columns", "classes", "converged", "notes")}
        return cls(inner=inner, threshold=threshold, **kept)

    def probabilities(self, X: ArrayLike) -> Floats:
        if not isinstance(self.inner, Probabilistic):
            raise InputError("This model gives no probabilities.")
        return self.inner.probabilities(X)


class Thresholded(WithThreshold):
    """It predicts the positive class where the inner model's score is above the threshold."""

    def scores(self, X: Floats) -> Floats:
        return self.margin(self.inner.scores(X)) - self.threshold

    def contributions(self, X: Floats, reference: Floats, groups: Ints) -> Contributions:
        return contributions(self.inner, X, reference, groups).mapped(self.margin, -self.threshold)

    def views(self, data: Any) -> Sequence[View]:
        return [data.regions(self)]


class Declining(WithThreshold):
    """It answers where the inner model's best class leads by more than the threshold."""

    def scores(self, X: Floats) -> Floats:
        return self.inner.scores(X)

    def contributions(self, X: Floats, reference: Floats, groups: Ints) -> Contributions:
        return contributions(self.inner, X, reference, groups)

    def answers(self, scores: Floats) -> Bools:
        return lead(scores) > self.threshold

    def predict(self, X: ArrayLike) -> Array:
        """None where it declines."""
        rows = self.columns.rows(X)
        labels = self.inner.predict(rows).astype(object)
        labels[~self.answers(self.scores(rows))] = None
        return labels

    def views(self, data: Any) -> Sequence[View]:
        return self.inner.views(data)

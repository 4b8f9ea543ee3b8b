"""The learner of sets and intervals."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import numpy as np

import mlreg
from mlreg import Classification, Classifier, InputError, Ints, Predictor, Regression, Setting
from mlreg_plugins.bounds.conformal.intervals import ConformalIntervals, TrackedIntervals
from mlreg_plugins.bounds.conformal.noise_scale import NoiseScale
from mlreg_plugins.bounds.conformal.sets import ConformalSets
from mlreg_plugins.bounds.conformal.threshold import Calibration, threshold, too_few
from mlreg_plugins.bounds.wrappers import Wrapper
from mlreg_plugins.toolkit import Alpha, Supervised, Tracker

_FEWEST, _MOST = 40, 5000  # rows to learn a scale from


class Conformal(Wrapper[Supervised, ConformalSets | ConformalIntervals], id="conformal"):
    """Conformal prediction: sets of classes, or intervals, that miss no more often than you ask.

    It fits any learner to some rows and measures how badly that misses each of the others. A new
    row's set holds every outcome that would be missed no worse than a share 1 − alpha of those. The
    predictions gain the columns set and set_size, or low and high. A set may be empty.

    Each class is calibrated on its own rows, and errors are divided by a fitted scale, so that
    intervals are wide where the noise is. For rows in time order, each outcome also moves the
    intervals after it.
    """

    theorem = (
        "If the n calibration rows and a new one are exchangeable, its score is at most the "
        "⌈(n + 1)(1 − α)⌉-th smallest of theirs with probability at least 1 − α."
    )
    formula = r"C(x) = \{y : s(x, y) \le s_{(\lceil (n+1)(1-\alpha) \rceil)}\}"
    bound = "conformal-bound"
    also_called = ("conformal prediction", "prediction intervals", "prediction sets", "uncertainty")
    popularity = 1

    alpha: Alpha = 0.05
    calibration: Calibration = 0.3
    conditional: Annotated[bool, Setting("Cover each class, and follow the noise")] = True

    def fit(self, data: Supervised) -> ConformalSets | ConformalIntervals:
        aside = self.split(data, 1 - self.calibration)
        rows, others = np.flatnonzero(aside), data.take(np.flatnonzero(~aside))
        with mlreg.part(0, 2):
            inner = self.fitted(data, rows)
        if isinstance(others, Classification):
            assert isinstance(inner, Classifier)
            sets = ConformalSets.for_each_class if self.conditional else ConformalSets.on_average
            return sets(inner, others, self.alpha)
        assert isinstance(data, Regression)
        with mlreg.part(1, 2):
            scale = self._scale(data, rows, inner) if self.conditional else None
        fields = {"n": len(others), "scale": scale, "threshold": 0.0}
        model = ConformalIntervals.around(inner, too_few(len(others), self.alpha), **fields)
        errors = model.scaled_errors(others)
        if not data.ordered:
            return replace(model, threshold=threshold(errors, self.alpha))
        tracker = Tracker(alpha=self.alpha)
        fields["threshold"] = tracker.settled(errors)
        return TrackedIntervals.around(inner, (), tracker=tracker, **fields)

    def _scale(self, data: Regression, rows: Ints, inner: Predictor) -> NoiseScale | None:
        """From the errors of two more fits, each on the half of the rows that the other scores."""
        if len(rows) < _FEWEST:
            return None
        rng = np.random.default_rng([self.seed, 11])
        data = data.take(np.sort(rng.choice(rows, min(len(rows), _MOST), replace=False)))
        first = rng.permutation(data.units.max() + 1)[data.units] % 2 == 0
        X, errors = data.X, data.y.copy()
        with suppress(InputError):  # half of the rows are too few for the learner
            for half in first, ~first:
                errors[half] -= self.fitted(data, np.flatnonzero(~half)).predict(X[half])
            return NoiseScale.fit(X, inner.predict(X), np.abs(errors))
        return None

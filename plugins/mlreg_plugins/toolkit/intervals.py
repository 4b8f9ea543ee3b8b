"""Regressions that know how uncertain they are."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mlreg import Array, Floats, InputError, Predictor, Regression
from mlreg.views import Lines, View


class IntervalPredictor(Predictor):
    """`noise` is the deviation of a row about its expected value. Errors over their deviations
    follow Student's t with `freedom` degrees: inf if the noise is known, 0 if nothing is known of it.
    """

    noise: float
    freedom: float

    @abstractmethod
    def variances(self, X: Floats) -> Floats:
        """Of the estimate of each row's expected value, for rows that are already checked."""

    def noises(self, X: Floats) -> Floats:
        """The deviation of each of these rows, which are already checked."""
        return np.full(len(X), self.noise)

    def interval(self, X: ArrayLike, level: float = 0.95, mean: bool = False) -> Floats:
        """The low and the high end for each row's target, or with `mean` for its expected value.

        They hold if the model is true and its noise is independent and normal.
        """
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise InputError(f"level must be above 0 and below 1; got {level}.")
        if not self.freedom:
            raise InputError("The fit passes through every row, so its noise is unknown.")
        rows = self.columns.rows(X)
        spread = np.sqrt(self.variances(rows) + (0 if mean else self.noises(rows) ** 2))
        half = stdtrit(self.freedom, (1 + level) / 2) * spread
        return np.asarray(self.scores(rows) + np.outer([-1, 1], half))

    def probability_columns(self, X: Floats) -> dict[str, Array]:
        return dict(zip(("model_low_95", "model_high_95"), self.interval(X), strict=True))

    def views(self, data: Regression) -> Sequence[View]:
        if data.width > 1 or not self.freedom:
            return ()
        shown, along = data.thinned(), np.linspace(data.X.min(), data.X.max(), 400)[:, None]
        x, rows = (self.columns.shift + self.columns.scale * at[:, 0] for at in (along, shown.X))
        ends = {"a new row": self.interval(along), "mean": self.interval(along, mean=True)}
        sight = shown.y.min() - np.ptp(shown.y) / 2, shown.y.max() + np.ptp(shown.y) / 2
        bands = {
            name: (x, low.clip(*sight), high.clip(*sight)) for name, (low, high) in ends.items()
        }
        title = "95% bands at each point, if the model is true"
        series, points = (
            {
                "mean": (
                    x,
                    np.where((mean := self.predict(along)) == mean.clip(*sight), mean, np.nan),
                )
            },
            {"rows": (rows, shown.y)},
        )
        return [Lines(title, self.columns.names[0], "target", series, points=points, bands=bands)]

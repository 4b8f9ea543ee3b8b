"""Metrics of regression."""

from mlreg import Metric, Regression, Scored


class Mse(Metric[Regression], id="mse"):
    """The mean squared error."""

    weighted = True

    def value(self, scored: Scored[Regression]) -> float:
        return scored.mean((scored.predictions - scored.data.y) ** 2)


class Mae(Metric[Regression], id="mae"):
    """The mean absolute error."""

    weighted = True

    def value(self, scored: Scored[Regression]) -> float:
        return scored.mean(abs(scored.predictions - scored.data.y))

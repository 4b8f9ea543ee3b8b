"""Metrics of classification."""

from mlreg import Classification, Metric, Scored


class Error(Metric[Classification], id="error"):
    """The share of rows whose class is predicted wrongly."""

    weighted = True

    def value(self, scored: Scored[Classification]) -> float:
        return scored.mean(scored.predictions != scored.data.labels)

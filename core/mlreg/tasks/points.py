"""Rows with nothing to predict."""

from typing import Any

from mlreg.errors import InputError
from mlreg.tasks.rows import Rows


class Points(Rows, id="points"):
    """Rows without a target, for clusters, densities and projections: `Points(X)`.

    A model with a method `log_density` is scored by its mean.
    """

    example = "iris"
    metric = "log_density"
    higher_is_better = True

    def metrics(self, model: Any) -> dict[str, float]:
        if not hasattr(model, "log_density"):
            return {}
        return self.mean(self.metric, model.log_density(self.X))

    def trial(self, model: Any) -> dict[str, float]:
        """Without a density, a model's score is taken for minus a distance."""
        return self.metrics(model) or self.mean("squared_distance", model.scores(self.X) ** 2)

    def score(self, model: Any) -> float:
        if not hasattr(model, "log_density"):
            raise InputError(
                "This model has no density, so rows that were left out cannot score it."
            )
        return super().score(model)

"""Rows with nothing to predict."""

from typing import Any

from mlreg.tasks.rows import Rows


class Points(Rows, id="points"):
    """Rows without a target, for clusters, densities and projections: `Points(X)`.

    A model with a method `log_density` is scored by its mean.
    """

    example = "iris"
    metric = "log_density"
    higher_is_better = True
    goal = "Find structure, with no target"
    also_called = ("unsupervised",)

    def trial(self, model: Any) -> dict[str, float]:
        """Without a density, a model's score is taken for minus a distance."""
        return super().trial(model) or self.mean("squared_distance", model.scores(self.X) ** 2)

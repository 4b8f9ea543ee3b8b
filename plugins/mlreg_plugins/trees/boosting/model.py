"""Fitted boosted trees."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

import mlreg
from mlreg import Classification, Classifier, Floats, Predictor, ProportionalHazards, Shape, views
from mlreg_plugins.toolkit import LogOdds
from mlreg_plugins.trees.boosting.bins import BLOCK, Binning, categories, numbers, padded
from mlreg_plugins.trees.boosting.forest import Forest, category_bins
from mlreg_plugins.trees.conditions import level_counts
from mlreg_plugins.trees.tree_model import importance_table


class BoostedTrees(Predictor):
    """Its raw scores are start + scale·(the sum of the forests).

    `curve` is the mean of the loss named `loss` by round: on rows that were left out if it was
    `validated`, and else on the training rows. `gains` has what each origin's splits took off it.
    """

    binning: Binning
    forests: tuple[Forest, ...]
    start: Annotated[Floats, Shape("outputs")]
    scale: float
    log_link: bool
    rounds: int
    loss: str
    validated: bool
    curve: Annotated[Floats, Shape("points", "pair")]
    gains: Annotated[Floats, Shape("origins")]

    def __post_init__(self) -> None:
        super().__post_init__()
        levels, own = level_counts(self.columns)[categories(self.columns)], len(self.binning.counts)
        self.require(own == len(numbers(self.columns)), "it bins other columns")
        self.require(len(self.start) == self._outputs() and self.forests, "it has other outputs")
        self.require(len(self.gains) == len(self.columns.spans), "it has other gains")
        each = (self.forests[0].width - own) // max(len(levels), 1)
        for forest in self.forests:
            fits = len(forest.tables) == each * (levels + 1).sum()
            self.require(fits and forest.width == own + each * len(levels), "it has other tables")

    def _outputs(self) -> int:
        return 1

    def raw_scores(self, X: Floats) -> Floats:
        """A column for each output."""
        levels, found = level_counts(self.columns)[categories(self.columns)], np.empty((len(X), len(self.start)))

        def block(rows: slice) -> None:
            bins = np.zeros((self.forests[0].width, padded(count := len(own := X[rows]))), np.uint8)
            codes, sums = self.binning.write(own, self.columns, bins), np.zeros((len(self.start), bins.shape[1]))
            for forest in self.forests:
                category_bins(forest.tables, levels, codes, bins)
                forest.add(bins, sums)
            found[rows] = self.start + self.scale * sums[:, :count].T

        mlreg.parallel(block, mlreg.blocks(len(X), min(BLOCK, max(len(X) // 2 + 1, 1024))))
        return found

    def scores(self, X: Floats) -> Floats:
        raw = self.raw_scores(X)
        return raw if raw.shape[1] > 1 else np.exp(raw[:, 0]) if self.log_link else raw[:, 0]

    def summary(self, data: Any) -> dict[str, Any]:
        trees = sum(len(forest.sizes) for forest in self.forests)
        figures = {"rounds": self.rounds, "trees": trees, "loss": self.loss}
        return figures | importance_table(self.gains, self)

    def views(self, data: Any) -> Sequence[views.View]:
        (rounds, losses), name = self.curve.T, "left-out rows" if self.validated else "training rows"
        chosen = {"chosen": (np.array([self.rounds]), np.interp([self.rounds], rounds, losses))}
        return [views.Lines("Round by round", "round", self.loss, {name: (rounds, losses)}, points=chosen)]


class BoostedClassifier(BoostedTrees, Classifier):
    def _outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def views(self, data: Classification) -> Sequence[views.View]:
        return [data.regions(self), *super().views(data)]


class BoostedOdds(BoostedClassifier, LogOdds):
    """Of the logistic loss."""


class BoostedHazards(BoostedTrees, ProportionalHazards):
    """Its scores are log hazard ratios."""

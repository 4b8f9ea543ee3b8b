"""Bayes's decision rule."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from mlreg import Array, Classification, Floats, InputError, Learner, Model, Setting, views
from mlreg_plugins.decisions.given_probabilities import Chances, checked
from mlreg_plugins.decisions.known_outcomes import Decisions, LearnedDecision
from mlreg_plugins.decisions.loss_table import LossTable
from mlreg_plugins.linear import Logistic


class DecisionRule(Model, stored_as="mlreg_plugins.Ruling"):
    stakes: LossTable

    def predict(self, P: ArrayLike) -> Array:
        return self.outputs(checked(P, self.stakes))["prediction"]

    def outputs(self, P: Floats) -> dict[str, Array]:
        return self.stakes.decided(P @ self.stakes.table.T)

    def summary(self, data: Chances) -> dict[str, Any]:
        return self.stakes.summary((data.P @ self.stakes.table.T).argmin(axis=1))

    def views(self, data: Chances) -> Sequence[views.View]:
        return self.stakes.views()


class BayesDecision(
    Learner[Decisions | Chances, LearnedDecision | DecisionRule], id="bayes-decision"
):
    """Bayes's decision: the action with the least expected loss.

    The probabilities come from a classifier that is fitted first, or from the data's own columns, such
    as those that any model of a sequence writes for each step. `plain_cost` is what it costs to act as
    if the likeliest outcome were certain.
    """

    theorem = "If the probabilities are right, no rule has a lower expected loss."
    formula = r"a(x) = \arg\min_a \sum_y L(a, y)\, P(y \mid x)"
    example = "umbrella"
    also_called = ("cost-sensitive classification",)

    learner: Annotated[
        Learner[Any, Any], Setting("The classifier that gives the probabilities")
    ] = Logistic()

    standardise = property(lambda self: self.learner.standardise)
    weighted = property(lambda self: self.learner.weighted)
    takes_gaps = property(lambda self: self.learner.takes_gaps)
    coded_levels = property(lambda self: self.learner.coded_levels)

    def fit(self, data: Decisions | Chances) -> LearnedDecision | DecisionRule:
        if isinstance(data, Chances):
            return DecisionRule(stakes=data.stakes)
        if Classification not in self.learner.tasks():
            raise InputError(
                f"{self.learner.id} is no classifier. Set learner to one, such as logistic."
            )
        data.stakes.under(data.classes)
        rows = Classification(data.X, data.labels, weights=data.weights, columns=data.columns)
        fitted = self.learner.fit(rows)
        fitted.probability_columns(data.X[:1])  # one that has none says so now
        return LearnedDecision(
            columns=data.columns,
            classes=np.array(data.stakes.actions),
            stakes=data.stakes,
            classifier=fitted,
            converged=fitted.converged,
            notes=fitted.notes,
        )

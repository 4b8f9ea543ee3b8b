"""Trees, boosting and committees."""

import mlreg
from mlreg_plugins.trees.adaboost import AdaBoost, AdaBoostBound
from mlreg_plugins.trees.bagging import Bagging
from mlreg_plugins.trees.boosting.learner import GradientBoosting
from mlreg_plugins.trees.committee import Committee, ModelAveraging
from mlreg_plugins.trees.prim import Prim
from mlreg_plugins.trees.tree import Tree

__all__ = ["AdaBoost", "Bagging", "Committee", "GradientBoosting", "ModelAveraging", "Prim", "Tree"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [
        GradientBoosting,
        Tree,
        Prim,
        AdaBoost,
        AdaBoostBound,
        Bagging,
        Committee,
        ModelAveraging,
    ]

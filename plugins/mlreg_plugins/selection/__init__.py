"""Model selection: criteria for tuning, and experiments on any learner."""

import mlreg
from mlreg_plugins.selection.bias_variance import BiasVariance
from mlreg_plugins.selection.curves import LearningCurve, ValidationCurve
from mlreg_plugins.selection.information_criteria import Aic, Bic, Evidence, Gcv, Mdl
from mlreg_plugins.selection.loss_rank import LossRank
from mlreg_plugins.selection.resampling import Bootstrap, CrossValidation, LeaveOneOut
from mlreg_plugins.selection.silhouette import Silhouette

__all__: list[str] = []


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    criteria = [CrossValidation, LeaveOneOut, Bootstrap, Gcv, Aic, Bic, Mdl, Evidence, LossRank]
    return [*criteria, Silhouette, ValidationCurve, LearningCurve, BiasVariance]

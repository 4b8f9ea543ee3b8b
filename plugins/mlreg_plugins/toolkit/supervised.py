"""For learners that serve both classes and numbers."""

from typing import Any, TypeAlias, TypeVar

from mlreg import Classification, Classifier, Predictor, Regression

Supervised: TypeAlias = Classification | Regression
R = TypeVar("R", bound=Predictor)
C = TypeVar("C", bound=Classifier)


def model_for(data: Supervised, regressor: type[R], classifier: type[C], /, **fields: Any) -> R | C:
    """The model that suits the task, with the data's columns and any classes."""
    if isinstance(data, Classification):
        return classifier(columns=data.columns, classes=data.classes, **fields)
    return regressor(columns=data.columns, **fields)

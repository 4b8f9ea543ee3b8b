"""Targets for learners that fit a number to each row, and their weights."""

import numpy as np

from mlreg import Classification, Floats, InputError, Loss, Regression, Rows


def numeric_targets(data: Classification | Regression) -> Floats:
    """A row for each function to fit: the numbers, or ±1 for a class against the rest.

    Two classes need only one.
    """
    if isinstance(data, Regression):
        return data.y[None]
    if len(data.classes) == 2:
        return data.signs[None]
    return np.where(data.y == np.arange(len(data.classes))[:, None], 1.0, -1.0)


def row_weights(data: Rows) -> Floats:
    """Ones if the rows have no weights."""
    return np.ones(len(data)) if data.weights is None else data.weights


def target_scale(y: Floats, weights: Floats | None = None) -> float:
    """The standard deviation, and 1 for a constant."""
    y = y - y[0 if weights is None else weights.argmax()]
    y -= np.average(y, weights=weights)
    return float(np.sqrt(np.average(y * y, weights=weights))) or 1.0


def require_identity_link(loss: Loss, learner: str) -> None:
    """For a learner that predicts its score as it is."""
    if loss.log_link:
        raise InputError(
            f"The {loss.id} scores the logarithm of the mean, which {learner} cannot use. "
            "gradient-boosting can."
        )


def loss_unit(loss: Loss, data: Classification | Regression, power: int = 2) -> float:
    """The loss of a typical miss over that miss to a power, which a penalty of that power must match.

    It is 1 for classes, and for the squared loss against a squared norm.
    """
    if isinstance(data, Classification):
        return 1.0
    size, level = target_scale(data.y, data.weights), np.average(data.y, weights=data.weights)
    usual = float(loss.value(level, level + np.array([-size, size])).mean()) / size**power
    return float(f"{usual:.2g}") if 1e-100 < usual < 1e90 else 1.0

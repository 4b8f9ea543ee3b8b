"""Choosing the learner from the data."""

import mlreg
from mlreg_plugins.auto.learner import Auto

__all__ = ["Auto"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Auto]

"""The metrics of classes, numbers and densities."""

import mlreg
from mlreg_plugins.metrics.classes import Error
from mlreg_plugins.metrics.densities import LogDensity
from mlreg_plugins.metrics.numbers import Mae, Mse

__all__: list[str] = []


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Error, Mse, Mae, LogDensity]
